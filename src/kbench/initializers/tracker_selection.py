"""Selects the fastest tracker, by models of measured times. All trackers give the same rows."""

import math
import sys
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from kbench.core.matrix import Matrix, is_sparse
from kbench.initializers.candidate_pool import MAX_UNPOOLED_K, count_candidates
from kbench.initializers.distance_tracker import DistanceTrackerFactory, ExactDistanceTracker
from kbench.initializers.pruned_tracker import PrunedDistanceTracker, ScreenedDistanceTracker

# The time to import Numba and to load the cached kernels.
NUMBA_LOAD_SECONDS = 0.6
_MIN_NUMBA_VERSION = (0, 61)  # as in the extra `fast`
_COMPILED_DTYPES = np.dtype(np.float64), np.dtype(np.float32)

# The starts of a batch share each pass over X. A batch may use as much memory as X, or this much.
_MIN_BATCH_BYTES = 1 << 25
_TRACKER_BYTES_PER_ROW = 24  # for each start
_POOL_BYTES_PER_ROW = 48
# Below this value of n (d + 4) times the start count, screening costs more time than it saves.
_MIN_SCREENING_COST = 1 << 17
# A longer step of one start is divided among the threads by rows, instead of by starts.
_MAX_UNDIVIDED_STEP_NANOSECONDS = 10_000_000


@dataclass(frozen=True)
class TrackerPlan:
    """How to compute the distances of several starts.

    Attributes:
        factory: Creates the tracker of a batch.
        batch_size: The maximum number of starts in a batch.
        parallel_nanoseconds: For `map_row_chunks` over the starts. 0 runs them on one thread.
    """

    factory: DistanceTrackerFactory
    batch_size: int
    parallel_nanoseconds: int = 0


def plan_trackers(X: Matrix, k: int, init: str, start_count: int) -> TrackerPlan:
    """Return the fastest plan. It imports Numba only if these starts alone repay that."""
    if is_sparse(X):
        return TrackerPlan(ExactDistanceTracker, 1)  # Sparse products share no work.
    n, d = X.shape
    batch_bytes = max(X.nbytes, _MIN_BATCH_BYTES)
    should_import_numba = start_count * estimate_saved_seconds(X, k, init) > NUMBA_LOAD_SECONDS
    if compiled_tracker := load_compiled_tracker(X, k, init, should_import_numba):
        start_bytes = 8 * n * (_count_step_candidates(k, init) + 2)
        batch_size = max(1, batch_bytes // start_bytes)
        step_nanoseconds = int(n * _estimate_compiled_time(d, k, init))
        if step_nanoseconds > _MAX_UNDIVIDED_STEP_NANOSECONDS:
            return TrackerPlan(compiled_tracker, batch_size)
        # Threads contend for the GIL between the steps, so it is a step that must be long enough.
        return TrackerPlan(compiled_tracker, batch_size, start_count * step_nanoseconds)
    bytes_per_row = _TRACKER_BYTES_PER_ROW + (_POOL_BYTES_PER_ROW if k > MAX_UNPOOLED_K else 0)
    batch_size = max(1, batch_bytes // (bytes_per_row * n))
    factory = _choose_numpy_tracker(n, d, k, init, max(1, min(batch_size, start_count)))
    return TrackerPlan(factory, batch_size)


def estimate_saved_seconds(X: Matrix, k: int, init: str) -> float:
    """Return the time that the compiled tracker saves in one start, or 0 if it does not apply."""
    if init not in ("k-means++", "maxmin") or is_sparse(X):
        return 0.0
    if X.dtype not in _COMPILED_DTYPES or not (X.flags.c_contiguous and X.flags.aligned):
        return 0.0
    n, d = X.shape
    # In nanoseconds for each row and step.
    compiled_time = _estimate_compiled_time(d, k, init)
    numpy_time = 10 + 100_000 / n + 0.45 * d
    if k <= MAX_UNPOOLED_K:
        numpy_time = 40_000 / n + 2 * compiled_time
    return float(max(0, numpy_time - compiled_time) * n * (k - 1) / 1e9)


def load_compiled_tracker(
    X: Matrix, k: int, init: str, should_import_numba: bool
) -> DistanceTrackerFactory | None:
    """Return the compiled tracker, with its kernels loaded, if it is usable and the fastest.

    Without `should_import_numba`, it is usable only if this process has imported Numba.
    """
    may_use_numba = should_import_numba or "numba" in sys.modules
    if not (may_use_numba and estimate_saved_seconds(X, k, init)):
        return None
    try:
        numba = import_module("numba")
    except ImportError:
        return None
    if numba.config.DISABLE_JIT or numba.version_info.short < _MIN_NUMBA_VERSION:
        return None
    from kbench.initializers.compiled_tracker import CompiledDistanceTracker
    from kbench.initializers.distance_kernel import compile_kernels

    compile_kernels(X.dtype.char)
    return CompiledDistanceTracker


def _count_step_candidates(k: int, init: str) -> int:
    return 1 if init == "maxmin" else count_candidates(k)


def _estimate_compiled_time(d: int, k: int, init: str) -> float:
    """Return the nanoseconds of the compiled tracker for each row, start and step."""
    return (d + 4) * (_count_step_candidates(k, init) + 3) / 8


def _choose_numpy_tracker(
    n: int, d: int, k: int, init: str, start_count: int
) -> DistanceTrackerFactory:
    if n * start_count * (d + 4) < _MIN_SCREENING_COST:
        return ExactDistanceTracker
    # Both are in nanoseconds for each row, start and step, without the work that they share.
    screened_time = 2.5 + 0.4 * d + 0.2 * d / start_count
    improved_fraction = math.log(k) / k
    pruned_time = 80_000 / n + improved_fraction * (20 + d)
    if init == "k-means++" and k > MAX_UNPOOLED_K:
        screened_time += count_candidates(k) * (0.5 + 0.03 * d)
        pruned_time += count_candidates(k) * improved_fraction * 25
    if pruned_time < screened_time:
        return PrunedDistanceTracker
    return ExactDistanceTracker if init == "maxmin" else ScreenedDistanceTracker
