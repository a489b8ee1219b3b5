"""Runs a plan's pending jobs, and records the plan and the jobs in an output directory."""

import json
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from kbench.backends.spec import BackendSpec
from kbench.contract import Array
from kbench.core.objectives import label_rows, prepare_centers
from kbench.core.threads import limit_threads
from kbench.datasets.projection import Projection2D, compute_projection
from kbench.errors import InputError
from kbench.execution.executor import Executor
from kbench.execution.jobs import BackendProbe
from kbench.initializers.base import SEEDING_VERSION, InitializerSpec
from kbench.storage.file_names import (
    CONFIG_NAME,
    ENVIRONMENT_NAME,
    JOURNAL_NAME,
    MANIFEST_NAME,
    SAMPLES_NAME,
)
from kbench.storage.journal import (
    JobKey,
    JobRecord,
    append_record,
    read_records,
    terminate_partial_line,
)
from kbench.storage.manifest import BackendInfo, DatasetInfo, Manifest, read_manifest
from kbench.storage.output_directory import OutputDirectory
from kbench.storage.samples import build_sample, serialize_samples
from kbench.storage.secret_removal import redact_output_directory
from kbench.sweep.dataset_loading import compute_input_hash
from kbench.sweep.failed_datasets import iter_failed_records
from kbench.sweep.planning import Plan
from kbench.utils.console import print_message, show_progress
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_command, format_count
from kbench.utils.hashing import compute_hash
from kbench.utils.system_info import get_git_state

logger = get_logger(__name__)

# For each worker, its probes by backend name.
WorkerProbes = Sequence[Mapping[str, BackendProbe]]


def run_pending_jobs(plan: Plan, executor: Executor, output_directory: OutputDirectory) -> None:
    """Write the plan, then run each job that has no current record or whose record failed."""
    path = output_directory.path
    is_resumed = (path / MANIFEST_NAME).exists()
    stored_manifest = None
    if is_resumed:
        stored_manifest = read_manifest(path)
        redact_output_directory(output_directory)
    manifest = _build_manifest(plan, executor.get_probes(), stored_manifest)
    completed_keys = _find_completed_keys(manifest, path)
    if is_resumed:
        planned_jobs = format_count(plan.job_count, "job")
        print_message(f"Resuming: {len(completed_keys):,} of {planned_jobs} already done.")

    input_hashes = {info.name: info.input_hash for info in manifest.datasets}
    datasets = {dataset.info.name: dataset.data for dataset in plan.datasets}
    projections = {name: compute_projection(data) for name, data in datasets.items()}
    samples = {name: build_sample(data, projections[name]) for name, data in datasets.items()}
    output_directory.write_file(CONFIG_NAME, plan.config.to_yaml())
    output_directory.write_file(SAMPLES_NAME, serialize_samples(samples))
    _write_manifest(output_directory, manifest)

    pending_count = plan.job_count - len(completed_keys)
    logger.debug("Running %d jobs of sweep %s in %s", pending_count, manifest.sweep_id, path)
    with (
        output_directory.open_for_append(JOURNAL_NAME) as journal,
        show_progress(pending_count, "jobs") as progress,
    ):
        terminate_partial_line(journal)
        for record in iter_failed_records(plan.failed_datasets, manifest):
            append_record(journal, record)
        job_groups = plan.iter_job_groups(completed_keys)
        for result in executor.run_job_groups(job_groups, progress.set_step_fraction):
            name = result.record.dataset
            init_hash = manifest.init_hashes.get(result.record.init, "")
            hashes = {"input_hash": input_hashes[name], "init_hash": init_hash}
            record = result.record.model_copy(update=hashes)
            _check_backend_unchanged(record, executor.get_probes(), path)
            if record.seed == 0 and record.status == "ok" and result.centers is not None:
                X = datasets[name].X
                record = _add_sample_clusters(
                    record, X, result.centers, projections[name], manifest.distance
                )
            append_record(journal, record)
            progress.complete_step()
    # A cluster may have gained workers with other backend hashes.
    _write_manifest(output_directory, _build_manifest(plan, executor.get_probes(), manifest))


def _find_completed_keys(manifest: Manifest, output_path: Path) -> set[JobKey]:
    records = manifest.select_current_records(read_records(output_path / JOURNAL_NAME))
    return {key for key, record in records.items() if not record.has_failure}


def _check_backend_unchanged(
    record: JobRecord, worker_probes: WorkerProbes, output_path: Path
) -> None:
    if record.backend_hash not in _get_backend_hashes(record.backend, worker_probes):
        raise InputError(
            f"The code of {record.backend} changed during the sweep, and its results would "
            f"mix two versions. Run the command again with output_dir={output_path}."
        )


def _get_backend_hashes(backend_name: str, worker_probes: WorkerProbes) -> set[str]:
    return {probes[backend_name].backend_hash for probes in worker_probes}


def _add_sample_clusters(
    record: JobRecord, X: Array, centers: Array, projection: Projection2D, distance: str
) -> JobRecord:
    """Return `record` with the projected `centers` and the labels of the sampled rows."""
    with limit_threads(1):  # Idle BLAS threads would busy-wait during the next timed fit.
        centers = prepare_centers(centers, distance)
        labels = label_rows(X[projection.row_indices], centers, distance)
        projected_centers = projection.project(centers)
    clusters = {"centers": projected_centers.tolist(), "labels": labels.tolist()}
    return record.model_copy(update=clusters)


def _write_manifest(output_directory: OutputDirectory, manifest: Manifest) -> None:
    output_directory.write_file(ENVIRONMENT_NAME, json.dumps(manifest.environment, indent=2) + "\n")
    output_directory.write_file(MANIFEST_NAME, manifest.model_dump_json(indent=2) + "\n")


def _build_manifest(plan: Plan, worker_probes: WorkerProbes, previous: Manifest | None) -> Manifest:
    """Return the manifest of `plan`, which continues the sweep of `previous` if there is one."""
    config = plan.config
    settings = config.settings
    initial_max_iter = previous.initial_max_iter if previous else settings.max_iter[0]
    initial_tol = previous.initial_tol if previous else settings.tol[0]
    datasets = []
    for dataset in plan.datasets:
        input_hash = compute_input_hash(dataset, settings, initial_max_iter, initial_tol)
        datasets.append(dataset.info.model_copy(update={"input_hash": input_hash}))
    datasets += [dataset.info for dataset in plan.failed_datasets]
    if config.iteration_reference_backend:
        # Its code determines the other backends' iteration counts, so it is one of their inputs.
        reference_probe = worker_probes[0][config.iteration_reference_backend.name]
        datasets = [_extend_input_hash(info, reference_probe.backend_hash) for info in datasets]
    for metric in config.plugin_metrics:
        metric_hash = worker_probes[0][metric.key].backend_hash
        datasets = [_extend_input_hash(info, metric_hash) for info in datasets]
    all_probes = [probe for probes in worker_probes for probe in probes.values()]
    environment = _merge_system_info([probe.system_info for probe in all_probes])
    environment["threads"] = ",".join(map(str, settings.threads))
    environment.update(get_git_state())
    return Manifest(
        seeding_version=SEEDING_VERSION,
        sweep_id=previous.sweep_id if previous else uuid.uuid4().hex[:12],
        experiment=config.experiment,
        command=format_command(*config.get_arguments_without_output_dir()),
        datasets=tuple(datasets),
        backends=tuple(
            _build_backend_info(backend, worker_probes, settings.distance)
            for backend in config.backends
        ),
        inits=settings.init,
        n_inits=settings.n_init,
        seeds=settings.seeds,
        threads=settings.threads,
        initial_max_iter=initial_max_iter,
        initial_tol=initial_tol,
        max_iters=settings.max_iter,
        tols=settings.tol,
        time_budgets=settings.time_budget or (),
        distance=settings.distance,
        experiment_name=settings.experiment_name,
        init_hashes=_collect_init_hashes(config.initializers, worker_probes[0]),
        plugin_metrics=tuple(metric.describe() for metric in config.plugin_metrics),
        match_iterations=settings.match_iterations,
        figure_formats=settings.figure_formats,
        environment=environment,
    )


def _collect_init_hashes(
    initializers: Sequence[InitializerSpec], probes: Mapping[str, BackendProbe]
) -> dict[str, str]:
    hashes = {
        spec.name: spec.compute_version_hash() if spec.strategy else probes[spec.key].backend_hash
        for spec in initializers
    }
    return {name: init_hash for name, init_hash in hashes.items() if init_hash}


def _extend_input_hash(info: DatasetInfo, backend_hash: str) -> DatasetInfo:
    return info.model_copy(update={"input_hash": compute_hash(info.input_hash, backend_hash)})


def _build_backend_info(
    backend: BackendSpec, worker_probes: WorkerProbes, distance: str
) -> BackendInfo:
    ignores = worker_probes[0][backend.name].ignores
    if distance not in backend.distances:
        ignores = (*ignores, "distance")
    return BackendInfo(
        name=backend.name,
        target=backend.target,
        options=backend.options,
        is_lloyd=backend.lloyd,
        is_anytime=backend.anytime,
        ignores=ignores,
        draws_boxes=backend.show_bounding_boxes,
        backend_hashes=tuple(sorted(_get_backend_hashes(backend.name, worker_probes))),
        environment=_merge_system_info([probes[backend.name].software for probes in worker_probes]),
    )


def _merge_system_info(system_infos: list[dict[str, str]]) -> dict[str, str]:
    """Return each key of the probes' system information, with its distinct values joined."""
    values_by_key: dict[str, set[str]] = {}
    for system_info in system_infos:
        for key, value in system_info.items():
            values_by_key.setdefault(key, set()).add(value)
    return {key: "; ".join(sorted(values)) for key, values in values_by_key.items()}
