"""The journal: an append-only file with one JSON line for each finished job."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, BinaryIO, NamedTuple

from pydantic import Field, ValidationError

from kbench.contract import Task
from kbench.storage.stored_model import FORMAT_VERSION, StoredModel

FAILED_STATUSES = ("error", "crash", "timeout")
# The status of a trial in which no start finished within `time_budget`. It is no failure.
OVER_BUDGET_STATUS = "over_budget"


class JobKey(NamedTuple):
    """Identifies a job within a sweep."""

    dataset: str
    backend: str
    k: int
    init: str
    seed: int
    threads: int
    max_iter: int
    tol: float


class JobRecord(StoredModel):
    """The results of one backend's starts for one `JobKey`.

    Attributes:
        max_iter, tol: If a line omits them, `Manifest.select_current_records` supplies them.
        backend_hash: Of the backend's options, source and libraries, and of the CPU model.
        status, error: ``ok``, or the reason why the first start that is not listed failed.
        inertia, n_iter, time_s, init_time_s: One entry for each finished start. Under
            `time_budget`, the last one may have exceeded the largest budget.
        anytime_budgets: The budget of each start of an anytime backend. None for restarts.
        scores: For each start, the metrics of the best start so far. An entry is None if they
            are unchanged, or if no trial ends at that start.
        extras: Each start's `Fit.extra`. The list is empty if no start has any.
        metric_errors: For each entry of `scores`, why metrics failed. Empty if none did.
        init_hash: Of the initializer's version, or of its source and options.
        input_hash: Of the data and the settings that the job ran with.
        peak_memory_mb: Of one untimed fit. Only seed 0 has it.
        is_process_timed: Whether a `command` printed no `time_s`, so its whole process was timed.
        centers, labels: Of the best start, for the dataset's 2-D sample. Only seed 0 has them.
        output: The end of the backend's stdout and stderr.
    """

    format: Annotated[int, Field(le=FORMAT_VERSION)] = FORMAT_VERSION
    dataset: str
    backend: str
    k: int
    init: str
    seed: int
    threads: int
    max_iter: int = Task.max_iter
    tol: float = Task.tol
    backend_hash: Annotated[str, Field(alias="conditions")]
    host: str
    status: str
    error: str
    inertia: list[float]
    n_iter: list[int | None]
    time_s: list[float]
    init_time_s: list[float]
    scores: list[dict[str, float | int | None] | None]  # A count is stored as an integer.
    input_hash: Annotated[str, Field(alias="recipe")] = ""
    extras: list[dict[str, float]] = Field(default_factory=list)
    metric_errors: list[str] = Field(default_factory=list)
    init_hash: str = ""
    anytime_budgets: list[float] | None = None
    peak_memory_mb: float | None = None
    is_process_timed: bool = False
    centers: list[list[float]] | None = None
    labels: list[int] | None = None
    output: str = ""

    @property
    def has_failure(self) -> bool:
        """Whether a start or a metric failed, so that a resumed sweep runs the job again."""
        return self.status in FAILED_STATUSES or any(self.metric_errors)

    @property
    def key(self) -> JobKey:
        return JobKey._make(getattr(self, name) for name in JobKey._fields)


def append_record(file: BinaryIO, record: JobRecord) -> None:
    line = json.dumps(record.model_dump(), separators=(",", ":"))
    file.write(f"{line}\n".encode())
    file.flush()


def terminate_partial_line(file: BinaryIO) -> None:
    """Append a newline if a kill or a full disk truncated the last line of `file`."""
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        return
    file.seek(size - 1)
    if file.read(1) != b"\n":
        file.write(b"\n")


def read_records(path: Path) -> Iterator[JobRecord]:
    """Yield the records in `path`. A partial line is skipped, so its job counts as not run."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for line in file:
            try:
                yield JobRecord.model_validate_json(line)
            except ValidationError:
                # This slower parser names a newer format, and accepts the lone surrogates that
                # an undecodable file name leaves in an error message.
                if _is_complete_json(line):
                    yield JobRecord.parse_versioned_json(line, path)


def _is_complete_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True
