"""The manifest, sweep.json: the plan that selects the journal's current records."""

import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, computed_field

from kbench.errors import InputError
from kbench.metrics.registry import MetricInfo
from kbench.storage.file_names import MANIFEST_NAME
from kbench.storage.journal import JobKey, JobRecord
from kbench.storage.stored_model import FORMAT_VERSION, StoredModel
from kbench.utils.redaction import redact, redact_command, register_secrets


def _redact_options(options: dict[str, Any]) -> dict[str, Any]:
    """Runs on reading too: a stored secret may also be part of a backend's name or errors."""
    register_secrets(options)
    return redact(options)


_RedactedValues = Annotated[dict[str, Any], AfterValidator(_redact_options)]


def select_swept_options(backend_name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options` that a name such as ``minibatch[batch_size=64]`` lists."""
    keys = re.findall(r"[\[,]([\w-]+)=", backend_name)
    return {key: options[key] for key in keys if key in options}


class DatasetInfo(StoredModel):
    """A dataset of a sweep.

    Attributes:
        content_hash: Of the points and their true labels.
        input_hash: Of the data and of the settings that all its jobs share.
        distinct_row_count: None unless it is below the largest k.
        is_private: Whether the points come from the user's file or database.
        base_name: `name` without the suffix that lists `swept_values`.
        swept_values: This dataset's value of each swept key.
        best_known: The lowest known inertia, by k.
        dominant_feature: The feature that has nearly all the variance, if there is one. Its name
            is as private as `description`.
        dominant_variance_share: That feature's fraction of the total variance.
    """

    name: str
    description: str
    content_hash: Annotated[str, Field(alias="digest")]
    input_hash: Annotated[str, Field(alias="recipe")]
    n_samples: Annotated[int, Field(alias="n")]
    n_features: Annotated[int, Field(alias="d")]
    k_values: Annotated[tuple[int, ...], Field(alias="ks")]
    is_labeled: Annotated[bool, Field(alias="labelled")]
    distinct_row_count: Annotated[int | None, Field(alias="distinct")]
    is_private: Annotated[bool, Field(alias="private")]
    base_name: str = Field(default_factory=lambda fields: fields.get("name"))
    swept_values: _RedactedValues = Field(default_factory=dict)
    best_known: dict[int, float] = Field(default_factory=dict)
    dominant_feature: str | None = None
    dominant_variance_share: float | None = None


class BackendInfo(StoredModel):
    """A backend of a sweep.

    Attributes:
        backend_hashes: The values of `JobRecord.backend_hash` that are current. A cluster has
            one for each kind of worker.
        environment: The versions of its own interpreter, libraries and BLAS, or its program.
    """

    name: str
    target: str
    options: _RedactedValues
    is_lloyd: Annotated[bool, Field(alias="lloyd")]
    ignores: tuple[str, ...]
    draws_boxes: Annotated[bool, Field(alias="boxes")]
    backend_hashes: Annotated[tuple[str, ...], Field(alias="conditions")]
    is_anytime: bool = False
    environment: dict[str, str] = Field(default_factory=dict)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def base_name(self) -> str:
        """`name` without the suffix that lists `swept_values`."""
        return self.name.partition("[")[0]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def swept_values(self) -> dict[str, Any]:
        """This backend's value of each swept option."""
        return select_swept_options(self.name, self.options)


class Manifest(StoredModel):
    """The plan of the latest command that ran in an output directory.

    Attributes:
        sweep_id: Unchanged when the sweep is resumed. MLflow's runs have it as the tag `sweep`.
        command: Reproduces the sweep in a new output directory.
        time_budgets: If there are any, they replace `n_inits`.
        initial_max_iter, initial_tol: The first of `max_iters` and of `tols` when the directory
            was created. The input hashes include these two and no other values, so they survive
            a change of either list. They also apply to records that omit their own.
        experiment_name: The setting of that name, or else MLFLOW_EXPERIMENT_NAME.
        init_hashes: The current `JobRecord.init_hash` of each init for which it is not empty.
        plugin_metrics: Describes the columns of users' metrics, whose code a report never needs.
        match_iterations: The backend whose `n_iter` capped the backends that ignore `tol`.
    """

    format: int = FORMAT_VERSION
    seeding_version: Annotated[int, Field(alias="seeding")]
    sweep_id: Annotated[str, Field(alias="id")]
    experiment: str
    command: Annotated[str, AfterValidator(redact_command)]
    datasets: tuple[DatasetInfo, ...]
    backends: tuple[BackendInfo, ...]
    inits: tuple[str, ...]
    n_inits: tuple[int, ...]
    seeds: int
    threads: tuple[int, ...]
    initial_max_iter: Annotated[int, Field(alias="max_iter")]
    initial_tol: Annotated[float, Field(alias="tol")]
    max_iters: tuple[int, ...] = Field(
        default_factory=lambda fields: (fields.get("initial_max_iter"),)
    )
    tols: tuple[float, ...] = Field(default_factory=lambda fields: (fields.get("initial_tol"),))
    time_budgets: tuple[float, ...] = ()
    distance: str = "euclidean"
    experiment_name: str | None = None
    init_hashes: dict[str, str] = Field(default_factory=dict)
    plugin_metrics: tuple[MetricInfo, ...] = ()
    match_iterations: str | None
    figure_formats: tuple[str, ...]
    environment: dict[str, str]

    def list_job_keys(self) -> list[JobKey]:
        """Return the keys of all planned jobs, in the order of the rows of results.csv."""
        keys: list[JobKey] = []
        for dataset, backend in product(self.datasets, self.backends):
            grid = product(dataset.k_values, self.inits, self.threads, self.max_iters, self.tols)
            for (k, init, threads, max_iter, tol), seed in product(grid, range(self.seeds)):
                key = JobKey(dataset.name, backend.name, k, init, seed, threads, max_iter, tol)
                keys.append(key)
        return keys

    def select_current_records(self, records: Iterable[JobRecord]) -> dict[JobKey, JobRecord]:
        """Return, in the plan's order, each planned job's latest record with current hashes."""
        input_hashes = {dataset.name: dataset.input_hash for dataset in self.datasets}
        backend_hashes = {backend.name: backend.backend_hashes for backend in self.backends}
        initial_values = {"max_iter": self.initial_max_iter, "tol": self.initial_tol}
        latest_records = {}
        for record in records:
            if "max_iter" not in record.model_fields_set:
                record = record.model_copy(update=initial_values)
            has_same_input = record.input_hash == input_hashes.get(record.dataset)
            has_same_backend = record.backend_hash in backend_hashes.get(record.backend, ())
            has_same_init = record.init_hash == self.init_hashes.get(record.init, "")
            if has_same_input and has_same_backend and has_same_init:
                latest_records[record.key] = record
        return {key: latest_records[key] for key in self.list_job_keys() if key in latest_records}


def read_manifest(output_directory: Path) -> Manifest:
    path = output_directory / MANIFEST_NAME
    if not path.is_file():
        raise InputError(
            f"{output_directory} is not a sweep's output directory: it has no {MANIFEST_NAME}."
        )
    return Manifest.parse_versioned_json(path.read_bytes(), path)
