"""Logs to MLflow in the background, so that a failure there affects only the logging."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from kbench.process.supervisor import SupervisedProcess
from kbench.tracking import mlflow_client
from kbench.tracking.ownership import RunOwner
from kbench.tracking.runs import RunData
from kbench.tracking.tracking_uri import (
    RunSelection,
    TrackingStore,
    build_dashboard_url,
    build_mlflow_environment,
)
from kbench.utils.diagnostics import get_logger
from kbench.utils.redaction import redact

logger = get_logger(__name__)

_MAX_ERROR_LENGTH = 600
_NAME_SUFFIX_LENGTH = 4


class Tracker:
    """Queues calls to MLflow, which run in order in a child process. Only `finish` blocks.

    No method raises: the first error skips the later calls, and `finish` returns it.
    The child takes over a second to import MLflow and create a store, so construct this early.

    Attributes:
        dashboard_url: Of the logged runs, after `finish`, if the store is an MLflow server.
    """

    def __init__(self) -> None:
        self.store = TrackingStore.from_environment()
        self.dashboard_url: str | None = None
        self._task_queue = ThreadPoolExecutor(max_workers=1)
        self._error: str | None = None
        self._summary_run_id = ""
        self._replaced_run_ids: list[str] = []
        with self.capture_errors():
            environment = build_mlflow_environment() | {"OPENBLAS_NUM_THREADS": "1"}
            self._process = SupervisedProcess(environment)
        self._is_started = self._error is None
        self._submit_task(lambda: self._process.call(mlflow_client.import_mlflow, self.store))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_started:
            self._process.kill()
            self._task_queue.shutdown()
            self._process.close()

    @contextmanager
    def capture_errors(self) -> Iterator[None]:
        """Make an exception in the block the result of `finish`, instead of raising it."""
        try:
            yield
        except Exception as error:
            self._error = self._error or _format_error(error)

    def create_store(self) -> None:
        """Create the store, if it is a SQLite file that does not exist."""
        self._submit_task(lambda: self._process.call(mlflow_client.open_local_store, self.store))

    def log_runs(
        self,
        experiment: str,
        sweep_id: str,
        summary: RunData,
        curves: Sequence[RunData] = (),
        owner: RunOwner | None = None,
    ) -> None:
        """Log `summary`, and `curves` that link to its files, to replace the runs of `owner`."""
        logger.debug("Logging %d runs to %s in %s", 1 + len(curves), experiment, self.store)
        self._submit_task(lambda: self._send_runs(experiment, sweep_id, summary, curves, owner))

    def upload_files(self, files: Mapping[str, bytes | Path]) -> None:
        """Add `files` to the summary run that was logged last."""

        def send_files() -> None:
            self._process.call(mlflow_client.log_files, self.store, self._summary_run_id, files)

        self._submit_task(send_files)

    def finish(self) -> str | None:
        """Wait for all calls, then delete the replaced runs. Return the first error, if any."""

        def delete_replaced_runs() -> None:
            self._process.call(mlflow_client.delete_runs, self.store, self._replaced_run_ids)

        self._submit_task(delete_replaced_runs).result()
        return self._error

    def _send_runs(
        self,
        experiment: str,
        sweep_id: str,
        summary: RunData,
        curves: Sequence[RunData],
        owner: RunOwner | None,
    ) -> None:
        store = self.store
        call = self._process.call
        experiment_id = call(mlflow_client.get_or_create_experiment, store, experiment)
        tags = {"sweep": sweep_id}
        if owner:
            sweep_tag, self._replaced_run_ids = call(
                mlflow_client.find_owned_runs, store, sweep_id, owner
            )
            tags = owner.tags | {"sweep": sweep_tag}
        tagged_summary = replace(summary, tags=summary.tags | tags)
        self._summary_run_id = call(mlflow_client.log_run, store, experiment_id, tagged_summary)
        if store.server_url:
            selection = RunSelection(experiment_id, tags["sweep"])
            self.dashboard_url = build_dashboard_url(store.server_url, selection)
        summary_url = f"#/experiments/{experiment_id}/runs/{self._summary_run_id}"
        report_url = f"{summary_url}/artifacts/report.html"
        report_link = f"[Open the report of this sweep]({report_url})"
        # Two output directories can have the same name, but not the same tag.
        name_suffix = "#" + tags["sweep"][-_NAME_SUFFIX_LENGTH:]
        # The dashboard lists the newest run first.
        for curve in reversed(curves):
            tagged_curve = replace(
                curve,
                name=f"{curve.name} {name_suffix}",
                tags=curve.tags | tags,
                description=f"{report_link}\n\n{curve.description}",
            )
            call(mlflow_client.log_run, store, experiment_id, tagged_curve)

    def _submit_task(self, task: Callable[[], object]) -> Future[None]:
        def run_task() -> None:
            if self._error is None:
                with self.capture_errors():
                    task()

        return self._task_queue.submit(run_task)


def _format_error(error: Exception) -> str:
    message = str(error)
    # An error in the child process arrives as a RuntimeError whose message names its type.
    if not isinstance(error, RuntimeError):
        message = f"{type(error).__name__}: {message}"
    single_line = " ".join(message.split())
    return redact(single_line)[:_MAX_ERROR_LENGTH]
