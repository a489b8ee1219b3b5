"""`LloydSolver` for a CSR matrix."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from kbench.contract import Array, Fit

from ..lloyd_common import compute_shift_threshold, relocate_empty_clusters, run_iterations
from ..sparse_rows import compute_relative_error, compute_sparse_distances
from .jit import compile_entry_point
from .sparse_assign import TIED, allocate_workspace, assign_rows, resolve_ties
from .sparse_state import SparseRows, SparseState, create_sparse_state, view_sparse_rows
from .sparse_update import compute_row_norms, load_centers, update_centers
from .thread_count import get_thread_count

_MIN_CHUNK_NONZEROS = 1 << 16
_MAX_SCALE_EXPONENT = 500  # The square of the scale must fit float64.


class SparseLloydSolver:
    """Runs Lloyd's algorithm on the CSR matrix `X` any number of times.

    A run with the same k as the previous run keeps the labels, the sums and the bounds.

    Attributes:
        state: The state at the end of the last run.
    """

    state: SparseState

    def __init__(self, X: Any, weights: Array | None = None, distance: str = "euclidean") -> None:
        self._X = X
        self._rows = view_sparse_rows(X)
        self._weights = np.ones(X.shape[0]) if weights is None else np.array(weights, np.float64)
        self._is_spherical = distance == "cosine"
        self._row_norms = np.empty(X.shape[0])
        self._call(compute_row_norms, self._rows, self._row_norms)
        self._row_masses = self._weights * np.sqrt(self._row_norms)
        self._has_run = False
        self._mean_variance: float | None = None

    def run(self, centers: Array, max_iter: int, tol: float) -> Fit:
        """Iterate from a copy of `centers`. With `max_iter=0`, only assign the rows."""
        self._load_centers(centers)
        if tol and max_iter and self._mean_variance is None:
            self._mean_variance = compute_shift_threshold(self._X, 1)
        chunk_count = max(1, min(get_thread_count(), self._X.nnz // _MIN_CHUNK_NONZEROS))
        n_iter = 0
        with ThreadPoolExecutor(chunk_count) as pool:

            def run_step() -> tuple[float, bool]:
                squared_shift = self._update_centers()
                self._assign_labels(pool, chunk_count)
                is_unchanged = np.array_equal(self.state.labels, self.state.summed_labels)
                return squared_shift, not is_unchanged

            self._assign_labels(pool, chunk_count)
            if max_iter:
                n_iter = run_iterations(run_step, max_iter, tol * (self._mean_variance or 0.0))
        return Fit(self.state.centers.copy(), n_iter, self.state.labels.copy())

    def compute_distances(self) -> Array:
        """Return the squared distance from each row to its center, in float64."""
        return compute_sparse_distances(self._X, self.state.centers, self.state.labels)

    def _call(self, kernel: Callable[..., Any], *arguments: object) -> Any:
        dtype_code = "".join(array.dtype.char for array in self._rows)
        return compile_entry_point(kernel, dtype_code)(*arguments)

    def _load_centers(self, centers: Array) -> None:
        centers = np.require(centers, np.float64, ["C", "W"])
        magnitude = max(math.sqrt(self._row_norms.max()), centers.max(), -centers.min())
        scale = 2.0 ** min(-math.frexp(magnitude)[1], _MAX_SCALE_EXPONENT)
        has_same_k = self._has_run and len(centers) == len(self.state.centers)
        if not has_same_k or scale < self.state.scale:
            relative_error = compute_relative_error(self._X)
            self.state = create_sparse_state(
                self._rows, self._weights, self._row_norms, relative_error, scale, centers.shape
            )
        self._has_run = True
        self._call(load_centers, self.state, centers)
        self.state.is_dirty[self.state.drift > 0] = True

    def _assign_labels(self, pool: ThreadPoolExecutor, chunk_count: int) -> None:
        state = self.state
        k = len(state.centers)
        group_drift = np.zeros(state.lower_bounds.shape[1])
        np.maximum.at(group_drift, state.center_groups, state.drift)
        boundaries = np.linspace(0, len(state.labels), chunk_count + 1).astype(int).tolist()
        workspaces = [allocate_workspace(k) for _ in range(chunk_count)]

        def assign_chunk(index: int) -> None:
            start, stop = boundaries[index : index + 2]
            self._call(assign_rows, state, workspaces[index], group_drift, start, stop)

        futures = [pool.submit(assign_chunk, index) for index in range(1, chunk_count)]
        assign_chunk(0)
        for future in futures:
            future.result()
        # It is called even without a tie, so that a warm-up compiles it.
        tied_rows = np.flatnonzero(state.labels == TIED)
        sparse_centers = _compress_centers(state.centers if len(tied_rows) else state.centers[:0])
        self._call(resolve_ties, state, workspaces[0], sparse_centers, tied_rows)

    def _update_centers(self) -> float:
        state = self.state
        k = len(state.centers)
        cluster_weights = np.bincount(state.labels, self._weights, k)
        if not cluster_weights.all():
            empty_clusters = np.flatnonzero(cluster_weights == 0)
            moved_rows = relocate_empty_clusters(
                self._X, self._weights, self.compute_distances(), state.labels, empty_clusters
            )
            state.upper_bounds[moved_rows] = np.inf
            state.lower_bounds[moved_rows] = 0
            cluster_weights = np.bincount(state.labels, self._weights, k)
        state.cluster_weights[:] = cluster_weights
        masses = np.bincount(state.labels, self._row_masses, k)
        return float(self._call(update_centers, state, masses, self._is_spherical))


def _compress_centers(centers: Array) -> SparseRows:
    k, feature_count = centers.shape
    flat_indices = np.flatnonzero(centers != 0)
    indptr = flat_indices.searchsorted(np.arange(k + 1) * feature_count)
    return SparseRows(centers.take(flat_indices), flat_indices % feature_count, indptr)
