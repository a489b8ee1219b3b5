"""Initialization and scoring. They run in the evaluator process, which imports no backend."""

import time
import zlib
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from importlib import import_module

import numpy as np
from numpy.random import default_rng  # Imported now, so that no `init_time_s` includes it.

from kbench.contract import THREAD_LIMIT, Array, Task
from kbench.core.assignment import assign_labels, assign_labels_in_chunks
from kbench.core.matrix import Matrix, take_dense_rows
from kbench.core.objectives import prepare_centers, score_centers
from kbench.core.restarts import BestInertiaTracker, create_task, derive_task_seed
from kbench.core.threads import limit_threads
from kbench.execution.jobs import JobSpec
from kbench.execution.messages import InitializedStart, StartScore
from kbench.execution.numba_cache import select_evaluator_cache_directory
from kbench.initializers.builtin import select_initial_indices
from kbench.initializers.tracker_selection import load_compiled_tracker
from kbench.metrics.builtin import compute_metrics
from kbench.process.shared_memory import map_array

# Shorter scoring does not repay the import of joblib and the start of threads.
_MIN_PARALLEL_NANOSECONDS = 5_000_000

# An untimed call's centers move by a fraction in this range toward this many random rows.
_PERTURBATION_RANGE = (0.1, 0.2)
_PERTURBATION_ROW_COUNT = 4


@dataclass(frozen=True)
class _InitialSelection:
    row_indices: Array
    seconds: float


@dataclass(frozen=True)
class _LabeledCenters:
    centers: Array
    labels: Array


@dataclass
class _JobState:
    best_inertia: BestInertiaTracker
    unscored_best: _LabeledCenters | None = None


def prepare_evaluator() -> None:
    """Set up the process, and import now what would otherwise count toward an `init_time_s`."""
    select_evaluator_cache_directory()
    THREAD_LIMIT.set(1)  # Other workers may be timing fits, so each step must ask for its threads.
    import_module("scipy.spatial.distance")


def initialize_starts(spec: JobSpec, start_indices: Sequence[int]) -> list[InitializedStart]:
    with limit_threads(spec.threads):
        return [_initialize_start(spec, start_index) for start_index in start_indices]


def create_untimed_task(spec: JobSpec, start_index: int) -> Task:
    """Return a task that resembles start 0, with a seed and centers that no timed call has.

    Each center moves toward a weighted mean of random rows. Another initialization would not be
    enough, because given centers, `maxmin` and k=1 can repeat.
    """
    first_task = _initialize_start(spec, 0).task
    task = replace(first_task, seed=derive_task_seed(spec.seed, start_index))
    if task.centers is None:
        return task
    X = map_array(spec.X)
    generator = default_rng([task.seed, zlib.crc32(spec.init.encode())])
    shape = (_PERTURBATION_ROW_COUNT, spec.k)
    row_indices = generator.integers(X.shape[0], size=shape)
    weights = generator.uniform(*_PERTURBATION_RANGE, size=(*shape, 1)) / _PERTURBATION_ROW_COUNT
    centers = task.centers * (1 - weights.sum(axis=0))
    for indices, row_weights in zip(row_indices, weights, strict=True):
        centers += row_weights * take_dense_rows(X, indices)
    return replace(task, centers=prepare_centers(centers, spec.distance).astype(X.dtype))


def score_starts(
    spec: JobSpec,
    first_index: int,
    all_centers: Sequence[Array],
    trial_start_counts: Container[int],
) -> list[StartScore]:
    """Score consecutive starts of one job. The list ends before an inertia that overflows.

    The metrics are computed where the number of starts is in `trial_start_counts`.
    """
    if first_index == 0:
        _get_job_state.cache_clear()
    state = _get_job_state()
    X = map_array(spec.X)
    y = None if spec.y is None else map_array(spec.y)
    start_scores = []
    for start_count, centers in enumerate(all_centers, first_index + 1):
        labels, inertia = _score_centers(spec, X, centers)
        if not np.isfinite(inertia):
            break
        is_best = state.best_inertia.update(inertia)
        if is_best:
            state.unscored_best = _LabeledCenters(centers, labels)
        scores = None
        best = state.unscored_best
        if best is not None and spec.metrics is not None and start_count in trial_start_counts:
            scores = compute_metrics(X, y, best.centers, best.labels, spec.metrics, spec.distance)
            if spec.X_holdout is not None:
                X_holdout = map_array(spec.X_holdout)
                _, scores["holdout_inertia"] = _score_centers(spec, X_holdout, best.centers)
            state.unscored_best = None
        start_scores.append(StartScore(inertia, is_best, scores))
    return start_scores


def _score_centers(spec: JobSpec, X: Matrix, centers: Array) -> tuple[Array, float]:
    assign_nearest = partial(_assign_labels_in_parallel, spec)
    return score_centers(X, centers, spec.distance, assign_nearest=assign_nearest)


def _assign_labels_in_parallel(spec: JobSpec, X: Matrix, centers: Array) -> Array:
    """Label chunks of rows on the job's share of the cores."""
    row_count = X.shape[0]
    # A multiply-add takes about 1/32 ns, and each row and center about 1 ns besides.
    estimated_nanoseconds = X.size * len(centers) // 32 + X.size + row_count * len(centers)
    if estimated_nanoseconds < _MIN_PARALLEL_NANOSECONDS:
        return assign_labels(X, centers)
    thread_count = spec.threads
    if spec.local_worker_count:
        thread_count = max(_count_available_cores() // spec.local_worker_count, 1)
    return assign_labels_in_chunks(X, centers, estimated_nanoseconds, thread_count)


@cache
def _count_available_cores() -> int:
    """Apply a container's CPU quota, since exceeding it would throttle the next timed fit."""
    from joblib import cpu_count

    return int(cpu_count())


@lru_cache(maxsize=1)
def _get_job_state() -> _JobState:
    return _JobState(BestInertiaTracker())


def _initialize_start(spec: JobSpec, start_index: int) -> InitializedStart:
    X = map_array(spec.X)
    centers = spec.centers
    seconds = 0.0
    if spec.init not in ("given", "native"):
        selection = _select_initial_rows(spec, start_index)
        centers = take_dense_rows(X, selection.row_indices)
        seconds = selection.seconds
    task = create_task(
        X, spec.k, centers, spec.seed, start_index, spec.max_iter, spec.tol, distance=spec.distance
    )
    return InitializedStart(task, seconds)


def _select_initial_rows(spec: JobSpec, start_index: int) -> _InitialSelection:
    selections = _get_selection_cache(spec.X, spec.k, spec.init, spec.seed)
    if start_index not in selections:
        X = map_array(spec.X)
        load_compiled_tracker(X, spec.k, spec.init, spec.uses_compiled_seeding)  # untimed
        start_time = time.perf_counter()
        row_indices = select_initial_indices(X, spec.k, spec.init, spec.seed, [start_index])[0]
        selections[start_index] = _InitialSelection(row_indices, time.perf_counter() - start_time)
    return selections[start_index]


@lru_cache(maxsize=1)
def _get_selection_cache(*job_group_key: object) -> dict[int, _InitialSelection]:
    """Return the current job group's selections by start index. All its backends share them."""
    return {}
