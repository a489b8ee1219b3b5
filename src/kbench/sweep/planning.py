"""Expands a config and its datasets into the jobs of a sweep."""

import math
from collections.abc import Container, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import product

from kbench.backends.spec import BackendSpec
from kbench.config.schema import Config, Settings
from kbench.errors import DatasetLoadError, InputError
from kbench.execution.jobs import MAX_BACKEND_PROCESSES, JobGroup, JobSpec
from kbench.initializers.tracker_selection import NUMBA_LOAD_SECONDS, estimate_saved_seconds
from kbench.process.shared_memory import SharedArrayStore
from kbench.storage.journal import JobKey
from kbench.sweep.dataset_loading import LoadedDataset, load_dataset
from kbench.sweep.failed_datasets import FailedDataset
from kbench.sweep.loader_process import LoaderProcess
from kbench.utils.formatting import format_count

MAX_TRIALS = 1_000_000
MAX_FITS = 5_000_000

# The figure of a metric with one of these names would replace that of the report.
_FIGURE_NAMES = ("clusters", "pareto", "critical_difference", "performance_profile")


@dataclass(frozen=True)
class Plan:
    """A config with its loaded datasets, which together determine every job."""

    config: Config
    datasets: tuple[LoadedDataset, ...]
    failed_datasets: tuple[FailedDataset, ...] = ()

    @property
    def job_count(self) -> int:
        k_count = sum(len(dataset.info.k_values) for dataset in self.datasets)
        return k_count * _count_jobs_per_k(self.config.settings, len(self.config.backends))

    def describe_size(self) -> str:
        settings = self.config.settings
        trials = format_count(self.job_count * _count_trials_per_job(settings), "trial")
        jobs = format_count(self.job_count, "job")
        if settings.time_budget:
            return f"{trials} in {jobs}, with a budget of up to {settings.time_budget[-1]:g} s"
        fits = format_count(self.job_count * settings.n_init[-1], "fit")
        return f"{trials} from {fits} in {jobs}"

    def iter_job_specs(self) -> Iterator[JobSpec]:
        settings = self.config.settings
        seeds = range(settings.seeds)
        initializers = {initializer.name: initializer for initializer in self.config.initializers}
        built_in_metrics = [metric.name for metric in self.config.metrics if metric.is_built_in]
        uses_compiled_seeding = self._estimate_saved_seeding_seconds() > NUMBA_LOAD_SECONDS
        for dataset in self.datasets:
            grid = product(dataset.info.k_values, seeds, settings.init, settings.threads)
            for (k, seed, init, threads), max_iter, tol in product(
                grid, settings.max_iter, settings.tol
            ):
                yield JobSpec(
                    dataset=dataset.info.name,
                    X=dataset.X,
                    y=dataset.y,
                    X_holdout=dataset.X_holdout,
                    k=k,
                    init=init,
                    seed=seed,
                    threads=threads,
                    n_inits=settings.n_init,
                    time_budgets=settings.time_budget or (),
                    max_iter=max_iter,
                    tol=tol,
                    distance=settings.distance,
                    timeout=settings.timeout,
                    centers=dataset.centers,
                    iteration_reference_backend=self.config.iteration_reference_backend,
                    metrics=tuple(built_in_metrics),
                    plugin_metrics=self.config.plugin_metrics,
                    initializer=initializers.get(init),
                    measure_memory=seed == 0,
                    local_worker_count=None if settings.scheduler else settings.workers,
                    uses_compiled_seeding=uses_compiled_seeding,
                )

    def _estimate_saved_seeding_seconds(self) -> float:
        """Return the time that Numba would save the sweep. Under a budget, all time counts."""
        settings = self.config.settings
        if settings.time_budget:
            return math.inf
        seconds_per_start = sum(
            estimate_saved_seconds(dataset.data.X, k, initializer.strategy)
            for dataset in self.datasets
            for k, initializer in product(dataset.info.k_values, self.config.initializers)
            if initializer.strategy
        )
        return seconds_per_start * settings.seeds * settings.n_init[-1]

    def iter_job_groups(self, completed_keys: Container[JobKey] = ()) -> Iterator[JobGroup]:
        """Yield the jobs that are not in `completed_keys`, grouped by their spec.

        Many backends run in batches, which bounds the number of processes. On a cluster they do
        not, because all jobs on the same starts must run on one host.
        """
        backends = self.config.backends
        batch_size = len(backends) if self.config.settings.scheduler else MAX_BACKEND_PROCESSES
        for batch_start in range(0, len(backends), batch_size):
            batch = backends[batch_start : batch_start + batch_size]
            for spec in self.iter_job_specs():
                pending_backends = _select_pending_backends(spec, batch, completed_keys)
                if pending_backends:
                    yield JobGroup(spec, pending_backends)


def build_plan(config: Config, array_store: SharedArrayStore, keep_going: bool = False) -> Plan:
    """Load each dataset into `array_store`, and validate the settings against it.

    Args:
        keep_going: Whether a `DatasetLoadError` is added to the plan instead of being raised.
    """
    settings = config.settings
    k_count = len(config.datasets) * (len(settings.k) if settings.k else 1)
    job_count = k_count * _count_jobs_per_k(settings, len(config.backends))
    _check_size_limit(job_count * _count_trials_per_job(settings), MAX_TRIALS, "trials")
    _check_size_limit(job_count * settings.n_init[-1], MAX_FITS, "fits")
    for metric in config.plugin_metrics:
        _check_metric_name(metric.name)
    datasets = []
    failed_datasets = []
    with closing(LoaderProcess(settings.timeout)) as loader_process:
        for dataset in config.datasets:
            try:
                datasets.append(load_dataset(dataset, settings, array_store, loader_process))
            except DatasetLoadError as error:
                if not keep_going:
                    raise
                failed_datasets.append(FailedDataset.from_error(dataset, settings, error))
    return Plan(config, tuple(datasets), tuple(failed_datasets))


def _select_pending_backends(
    spec: JobSpec, backends: Sequence[BackendSpec], completed_keys: Container[JobKey]
) -> tuple[BackendSpec, ...]:
    """Return the backends that have yet to run `spec`, rotated so that none is always first."""
    first_index = (spec.seed + spec.k) % len(backends)
    pending_backends = []
    for backend in (*backends[first_index:], *backends[:first_index]):
        key = JobKey(
            spec.dataset,
            backend.name,
            spec.k,
            spec.init,
            spec.seed,
            spec.threads,
            spec.max_iter,
            spec.tol,
        )
        if key not in completed_keys:
            pending_backends.append(backend)
    return tuple(pending_backends)


def _count_jobs_per_k(settings: Settings, backend_count: int) -> int:
    swept_values = (settings.init, settings.threads, settings.max_iter, settings.tol)
    return backend_count * settings.seeds * math.prod(map(len, swept_values))


def _count_trials_per_job(settings: Settings) -> int:
    return len(settings.time_budget or settings.n_init)


def _check_metric_name(name: str) -> None:
    from kbench.storage.results import RESERVED_COLUMNS  # It imports pandas, which is slow.

    if name in RESERVED_COLUMNS or name in _FIGURE_NAMES:
        raise InputError(
            f"metrics: {name} is one of kbench's own columns or figures. Rename the function, or "
            "give it another name with a file conf/metric/NAME.yaml."
        )


def _check_size_limit(count: int, max_count: int, unit: str) -> None:
    if count > max_count:
        raise InputError(
            f"This sweep has {count:,} {unit}, more than the limit of {max_count:,}. "
            "Use fewer values of k, n_init, max_iter or seeds, or split it."
        )
