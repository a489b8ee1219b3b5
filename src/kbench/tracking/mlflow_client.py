"""The calls to MLflow's client. They run in a child process: see `Tracker`."""

import gc
import json
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from filelock import FileLock

from kbench.tracking.artifacts import EXPERIMENT_TAGS, relocate_artifacts
from kbench.tracking.ownership import RunOwner
from kbench.tracking.runs import RunData, RunDataset
from kbench.tracking.schema import check_schema_version, create_sqlite_store, format_sqlite_uri
from kbench.tracking.tracking_uri import PROXIED_ROOT, RunSelection, TrackingStore
from kbench.utils.formatting import truncate_middle

if TYPE_CHECKING:
    from mlflow import MlflowClient, entities

_MAX_NAME_LENGTH = 250  # MLflow's limit for keys, which is also within its limit for run names.
_MAX_DIGEST_LENGTH = 36
_MAX_BATCH_SIZE = 100  # Of the experiments in one search, and the datasets in one request.
# MLflow imports these if they are installed, for features that kbench does not use.
_UNUSED_MODULE_NAMES = ("numpy", "pandas", "polars", "pyarrow", "scipy")


def import_mlflow(store: TrackingStore) -> None:
    """Import what `store` needs. For a server, that excludes SQLAlchemy."""
    gc.disable()  # Importing creates many objects and little garbage.
    # None in sys.modules raises ImportError, as if only mlflow-skinny were installed.
    # Other stores may be plug-ins, which could need these modules.
    hidden_names = _UNUSED_MODULE_NAMES if store.is_sql or store.server_url else ()
    module_name = "mlflow.store.tracking.sqlalchemy_store" if store.is_sql else "mlflow"
    sys.modules.update(dict.fromkeys(hidden_names))  # type: ignore[arg-type]
    import_module(module_name)
    for name in hidden_names:
        del sys.modules[name]
    gc.freeze()
    gc.enable()


def open_local_store(store: TrackingStore) -> None:
    """Create a local store if there is none. A remote one is not contacted until it is needed."""
    if store.file:
        _get_client(store)


def get_store_uri(store: TrackingStore) -> str:
    return format_sqlite_uri(store.file) if store.file else str(store.uri)


def get_or_create_experiment(store: TrackingStore, name: str) -> str:
    """Return the id of the active experiment `name`, or of `name (2)` if that was deleted."""
    from mlflow.exceptions import MlflowException

    client = _get_client(store)
    candidate_name = name
    attempt = 1
    while True:
        experiment = client.get_experiment_by_name(candidate_name)
        if experiment is None:
            try:
                return client.create_experiment(
                    candidate_name, store.artifact_root, EXPERIMENT_TAGS
                )
            except MlflowException:
                experiment = client.get_experiment_by_name(candidate_name)
                if experiment is None:  # Otherwise another process created it first.
                    raise
        if experiment.lifecycle_stage == "active":
            return str(experiment.experiment_id)
        # A deleted experiment keeps its name, and restoring it would also restore its runs.
        attempt += 1
        candidate_name = f"{name} ({attempt})"


def find_owned_runs(store: TrackingStore, sweep_id: str, owner: RunOwner) -> tuple[str, list[str]]:
    """Return the `sweep` tag for the new runs of `owner`, and the ids of its earlier runs.

    The tag is `sweep_id`, with a suffix if another copy of the directory already uses that.
    The earlier runs may be in any experiment, since a resumed sweep can have another name.
    """
    runs = _search_runs(store, f"tags.sweep LIKE '{sweep_id}%'")
    owned_groups = [_get_group_key(run) for run in runs if _is_owned_summary(run, owner)]
    owned_runs = [run for run in runs if _get_group_key(run) in owned_groups]
    if owned_runs:
        return owned_runs[0].data.tags["sweep"], [run.info.run_id for run in owned_runs]
    if any(run.data.tags["sweep"] == sweep_id for run in runs):
        return f"{sweep_id}-{owner.tags['directory_id'][:6]}", []
    return sweep_id, []


def find_sweep_runs(
    store: TrackingStore, sweep_id: str, owner: RunOwner
) -> tuple[RunSelection | None, bool]:
    """Return the runs of `owner` and True, or else those of the original sweep and False."""
    summaries = _search_runs(store, f"tags.sweep LIKE '{sweep_id}%' AND tags.kind = 'summary'")
    owned_summaries = [run for run in summaries if _is_owned_summary(run, owner)]
    original_summaries = [run for run in summaries if run.data.tags["sweep"] == sweep_id]
    for run in owned_summaries or original_summaries:
        return RunSelection(run.info.experiment_id, run.data.tags["sweep"]), bool(owned_summaries)
    return None, False


def delete_runs(store: TrackingStore, run_ids: Sequence[str]) -> None:
    """Delete the runs in order. The summary is the oldest, so a retry still finds the rest."""
    for run_id in run_ids:
        _get_client(store).delete_run(run_id)


def log_run(store: TrackingStore, experiment_id: str, run: RunData) -> str:
    """Log `run` as a terminated run, and return its id."""
    from mlflow.entities import Metric, Param
    from mlflow.utils.validation import MAX_PARAM_VAL_LENGTH, MAX_TAG_VAL_LENGTH

    client = _get_client(store)
    timestamp_ms = int(time.time() * 1000)
    tags = {_sanitize_key(key): value for key, value in run.tags.items()}
    if run.description:
        tags["mlflow.note.content"] = run.description[:MAX_TAG_VAL_LENGTH]
    run_name = truncate_middle(run.name, _MAX_NAME_LENGTH)
    created_run = client.create_run(experiment_id, tags=tags, run_name=run_name)
    run_id: str = created_run.info.run_id
    metrics = []
    for name, points in run.metrics.items():
        key = _sanitize_key(name)
        for step, value in points:
            metrics.append(Metric(key, value, timestamp_ms, step))
    # A dict, because two keys can be equal after sanitizing, and MLflow rejects duplicates.
    params = {_sanitize_key(key): text[:MAX_PARAM_VAL_LENGTH] for key, text in run.params.items()}
    client.log_batch(run_id, metrics, [Param(key, text) for key, text in params.items()])
    inputs = [_build_dataset_input(dataset) for dataset in run.datasets]
    for start in range(0, len(inputs), _MAX_BATCH_SIZE):
        client.log_inputs(run_id, inputs[start : start + _MAX_BATCH_SIZE])
    client.set_terminated(run_id, "FAILED" if run.failed else "FINISHED")
    return run_id


def log_files(store: TrackingStore, run_id: str, files: Mapping[str, bytes | Path]) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    with tempfile.TemporaryDirectory() as staging_directory:
        for name, content in files.items():
            path = Path(staging_directory, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.read_bytes())
        client = _get_client(store)
        artifact_uri = client.get_run(run_id).info.artifact_uri
        if store.is_sql and artifact_uri.startswith(PROXIED_ROOT):
            # No server receives the upload, so write where a server would.
            repository = get_artifact_repository(store.artifact_destination)
            relative_path = urlsplit(artifact_uri).path.lstrip("/")
            repository.log_artifacts(staging_directory, relative_path)  # type: ignore[no-untyped-call]
        else:
            client.log_artifacts(run_id, staging_directory)


def find_latest_runs(store: TrackingStore) -> RunSelection | None:
    """Return the runs of the latest sweep, or else the experiment of the latest check."""
    client = _get_client(store)
    experiment_ids = [experiment.experiment_id for experiment in client.search_experiments()]
    for run in client.search_runs(experiment_ids, "tags.kind = 'summary'", max_results=1):
        return RunSelection(run.info.experiment_id, run.data.tags["sweep"])
    for run in client.search_runs(experiment_ids, "tags.kind = 'check'", max_results=1):
        return RunSelection(run.info.experiment_id, None)
    return None


@cache
def _get_client(store: TrackingStore) -> "MlflowClient":
    from mlflow import MlflowClient
    from sqlalchemy import NullPool, create_engine

    uri = get_store_uri(store)
    if not store.is_sql or _create_missing_store(store):
        return MlflowClient(uri)
    engine = create_engine(uri, poolclass=NullPool)
    with engine.connect() as connection:
        check_schema_version(connection)
    client = MlflowClient(uri)  # Creates the tables in an empty database.
    with engine.begin() as connection:
        relocate_artifacts(connection, store)
    return client


def _create_missing_store(store: TrackingStore) -> bool:
    """Create `store` if it is a SQLite file that is missing or empty, and return whether it was."""
    from mlflow import MlflowClient

    if store.file is None:
        return False
    store.file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{store.file}.lock"):
        is_missing = not store.file.exists() or not store.file.stat().st_size
        if is_missing:
            create_sqlite_store(store.file)
            MlflowClient(get_store_uri(store))  # Adds the default experiment, under the lock.
    return is_missing


def _search_runs(store: TrackingStore, filter_string: str) -> list["entities.Run"]:
    """Return the matching runs of all active experiments, the newest first."""
    client = _get_client(store)
    experiments = _iter_pages(client.search_experiments)
    experiment_ids = [experiment.experiment_id for experiment in experiments]
    runs: list[entities.Run] = []
    for start in range(0, len(experiment_ids), _MAX_BATCH_SIZE):
        batch_ids = experiment_ids[start : start + _MAX_BATCH_SIZE]
        runs.extend(_iter_pages(partial(client.search_runs, batch_ids, filter_string)))
    return sorted(runs, key=lambda run: run.info.start_time, reverse=True)


def _iter_pages(search: Callable[..., Any]) -> Iterator[Any]:
    """Yield the items of all pages that `search` returns."""
    token = None
    while True:
        page = search(page_token=token)
        yield from page
        token = page.token
        if not token:
            return


def _is_owned_summary(run: "entities.Run", owner: RunOwner) -> bool:
    is_summary = run.data.tags.get("kind") == "summary"
    return is_summary and owner.owns_sweep(run.data.tags, run.info.start_time / 1000)


def _get_group_key(run: "entities.Run") -> tuple[str, str, str | None]:
    return run.info.experiment_id, run.data.tags["sweep"], run.data.tags.get("directory_id")


def _build_dataset_input(dataset: RunDataset) -> "entities.DatasetInput":
    from mlflow.entities import Dataset, DatasetInput

    entity = Dataset(
        name=truncate_middle(dataset.name, _MAX_NAME_LENGTH),
        digest=dataset.content_hash[:_MAX_DIGEST_LENGTH],
        source_type="code",
        source=json.dumps({"tags": {}}),
        profile=json.dumps({"num_rows": dataset.n_samples, "num_features": dataset.n_features}),
    )
    return DatasetInput(entity)


def _sanitize_key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)[:_MAX_NAME_LENGTH]
