"""Runs of Lloyd's algorithm on one X, with the stopping and empty-cluster rules of `numpy`."""

from functools import cache
from threading import Thread
from typing import Any

import numba
import numpy as np

from kbench.contract import Array, Fit, Unsupported

from ..lloyd_common import compute_shift_threshold, relocate_empty_clusters, run_iterations
from .center_groups import NO_GROUPS, reset_row_bounds, sort_centers_into_groups
from .iteration import (
    DISTINCT_ROWS,
    NO_ROW,
    compute_relocation_distances,
    recompute_dirty_sums,
    run_iteration,
)
from .jit import compile_entry_point
from .quantization import compute_mean_variance
from .state import IS_LABELED, IS_SPHERICAL, WEIGHT_COLUMN, FitState, create_state
from .thread_count import get_thread_count
from .work_queue import CHUNK_STRIDE, IS_CLOSED
from .workspace import allocate_scratch_buffer


class LloydSolver:
    """Runs Lloyd's algorithm on `X` any number of times, and quantizes the rows only once.

    A run with the same k as the previous run also keeps the labels, the sums and the bounds, so
    its cost depends on how many centers differ from the previous result.

    Attributes:
        state: The state at the end of the last run.
    """

    state: FitState

    def __init__(self, X: Array, weights: Array | None = None, distance: str = "euclidean") -> None:
        if len(X) >= 2**31:
            raise Unsupported(
                f"fast supports fewer than 2**31 rows, but X has {len(X):,}; use numpy"
            )
        self._X = X
        self._weights = weights
        self._is_spherical = distance == "cosine"
        self._moments: Array | None = None  # of the pass that quantized the rows

    def run(self, centers: Array, max_iter: int, tol: float) -> Fit:
        """Iterate from a copy of `centers`. With `max_iter=0`, only assign the rows."""
        state = self._load_centers(centers)
        del centers  # This keeps a temporary argument out of the peak memory.
        is_first_run = not state.flags[IS_LABELED]
        run_compiled_iteration = _compile_iteration(state.X.dtype.char)
        scratch_buffer = allocate_scratch_buffer(state)
        chunk_count = len(state.moments)
        thread_count = min(get_thread_count(), chunk_count) if chunk_count > 1 else 1
        state.counters[CHUNK_STRIDE] = chunk_count // thread_count
        workers = []
        for _ in range(thread_count - 1):
            arguments = state, allocate_scratch_buffer(state), False
            workers.append(Thread(target=run_compiled_iteration, args=arguments))
        has_empty_cluster = False

        def run_step() -> tuple[float, bool]:
            nonlocal has_empty_cluster
            if has_empty_cluster:
                self._fill_empty_clusters()
            result = run_compiled_iteration(state, scratch_buffer, True)
            squared_shift, labels_changed, has_empty_cluster = result
            return squared_shift, labels_changed

        n_iter = 0
        try:
            for worker in workers:
                worker.start()
            run_step()  # The first pass only assigns the rows to `centers`.
            if is_first_run and state.groups is not NO_GROUPS:
                sort_centers_into_groups(state.groups, state.sums[:, WEIGHT_COLUMN])
            if self._moments is None:
                self._moments = state.moments
            if max_iter:
                n_iter = run_iterations(run_step, max_iter, self._get_shift_threshold(tol))
        finally:
            state.counters[IS_CLOSED] = 1
            for worker in filter(Thread.is_alive, workers):
                worker.join()
        return Fit(state.centers.copy(), n_iter, state.labels.copy())

    def compute_distances(self) -> Array:
        """Return the squared distance from each row to its center, in float64."""
        return _compute_distances(self.state, DISTINCT_ROWS)

    def _load_centers(self, centers: Array) -> FitState:
        has_run = self._moments is not None
        if has_run and len(centers) == len(self.state.centers):
            self.state.drift[:] = np.linalg.norm(centers - self.state.centers, axis=1)
            self.state.centers[:] = centers
            self.state.counters[:] = 0
        else:
            previous_state = self.state if has_run else None
            centers = np.array(centers, np.float64, order="C")
            self.state = create_state(self._X, self._weights, centers, previous_state)
            self.state.flags[IS_SPHERICAL] = self._is_spherical
        return self.state

    def _get_shift_threshold(self, tol: float) -> float:
        """Return `compute_shift_threshold`, from the moments of the first pass where they apply."""
        if tol and self._moments is not None and len(self.state.origins) == 1:
            return tol * compute_mean_variance(self._moments, *self.state.X.shape)
        return compute_shift_threshold(self.state.X, tol)

    def _fill_empty_clusters(self) -> None:
        """Reassign rows to the empty clusters, and update the bounds and the sums."""
        state = self.state
        distances = _compute_distances(state, NO_ROW)
        if not distances.any():
            return
        previous_labels = state.labels.copy()
        empty_clusters = np.flatnonzero(state.sums[:, WEIGHT_COLUMN] == 0)
        moved_rows = relocate_empty_clusters(
            state.X, self._weights, distances, state.labels, empty_clusters
        )
        new_labels = state.labels[moved_rows]
        # These bounds make the rows stale.
        state.drift_limit[moved_rows] = state.cumulative_drift[new_labels]
        if len(state.groups.members):
            reset_row_bounds(state.groups, moved_rows, new_labels)
        if len(state.summed_labels):
            state.summed_labels[moved_rows] = new_labels
        state.is_dirty[0, previous_labels[moved_rows]] = True
        state.is_dirty[0, new_labels] = True
        compile_entry_point(recompute_dirty_sums, state.X.dtype.char)(state)


def _compute_distances(state: FitState, sentinel: int) -> Array:
    """Run `compute_relocation_distances`, with `first_rows` filled with `sentinel`."""
    distances = np.empty(len(state.X))
    first_rows = np.full(len(state.centers), sentinel)
    entry_point = compile_entry_point(compute_relocation_distances, state.X.dtype.char)
    entry_point(state, distances, first_rows)
    return distances


@cache
def _compile_iteration(dtype_code: str) -> Any:
    """Return the compiled `run_iteration` without type dispatch. `create_state` fixes the types.

    The dispatch takes longer than an iteration on a thousand rows.
    """
    state = create_state(np.zeros((1, 1), dtype_code), None, np.zeros((1, 1)))
    # A warm-up may have no empty cluster, and a later, timed fit must not compile these.
    state.labels[:] = 0
    _compute_distances(state, NO_ROW)
    compile_entry_point(recompute_dirty_sums, dtype_code)(state)
    arguments = state, allocate_scratch_buffer(state), True
    signature = tuple(map(numba.typeof, arguments))
    return compile_entry_point(run_iteration, dtype_code).compile(signature)
