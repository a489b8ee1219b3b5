"""A tracker whose distances come from Numba kernels. Importing this module imports Numba."""

import math

import numpy as np

from kbench.contract import Array
from kbench.core.sampling import search_cumulative_weights
from kbench.core.threads import map_row_chunks
from kbench.initializers.distance_kernel import CACHE_LINE_BYTES, TILE_ROW_COUNT, compile_kernels
from kbench.initializers.distance_tracker import MinDistanceTracker, find_first_maximum

# Up to this many features, a second pass that several starts share is faster than to store the
# distances of every candidate, unless the starts have so few rows that these stay in the cache.
_MAX_TWO_PASS_FEATURE_COUNT = 16
_MIN_TWO_PASS_ROW_COUNT = 1 << 16
_NO_DISTANCES = np.empty((0, 0, 0))


class CompiledDistanceTracker(MinDistanceTracker):
    """Computes every distance exactly, for all candidates of all starts in one pass over X.

    X must be a C-contiguous array of float32 or float64.
    """

    def __init__(self, X: Array, weights: Array | None, first_indices: Array) -> None:
        n, d = X.shape
        start_count = len(first_indices)
        self._X = X
        self._compare_candidates, self._copy_best_distances = compile_kernels(X.dtype.char)
        self._tile_count = math.ceil(n / TILE_ROW_COUNT)
        self._padded_weights = _allocate_aligned(self._tile_count * TILE_ROW_COUNT)
        self._padded_weights[:n] = 1 if weights is None else weights
        self._padded_weights[n:] = 0
        self._padded_distances = _allocate_aligned(start_count, len(self._padded_weights))
        self._padded_distances.fill(np.inf)
        self.min_distances = self._padded_distances[:, :n]
        self._cumulative_costs = np.empty(self._padded_distances.shape)
        self._start_indices = np.arange(start_count)
        self._is_two_pass = (
            start_count > 1
            and d <= _MAX_TWO_PASS_FEATURE_COUNT
            and n * start_count >= _MIN_TWO_PASS_ROW_COUNT
        )
        self._new_distances = _NO_DISTANCES
        self._scratch_buffers: dict[tuple[int, int], Array] = {}
        self._add_centers(first_indices)

    def sample_rows(self, starts: int | slice, uniform_draws: Array) -> Array:
        return search_cumulative_weights(self._cumulative_costs[starts], uniform_draws)

    def add_best_candidates(self, candidate_indices: Array) -> Array:
        if candidate_indices.shape[1] == 1:
            self._add_centers(candidate_indices[:, 0])
            return candidate_indices[:, 0]
        if not self._is_two_pass and self._new_distances.shape[:2] != candidate_indices.shape:
            self._new_distances = _allocate_aligned(
                *candidate_indices.shape, len(self._padded_weights)
            )
        positions = find_first_maximum(self._compute_gains(candidate_indices, self._new_distances))
        center_indices: Array = candidate_indices[self._start_indices, positions]
        if self._is_two_pass:
            self._add_centers(center_indices)
        else:
            self._store_distances(self._new_distances, positions)
        return center_indices

    def _add_centers(self, center_indices: Array) -> None:
        new_distances = self._padded_distances[:, None]  # The update is in place.
        self._compute_gains(center_indices[:, None], new_distances)
        self._store_distances(new_distances, np.zeros(len(center_indices), np.intp))

    def _store_distances(self, new_distances: Array, positions: Array) -> None:
        distances = self._padded_weights, self._padded_distances, new_distances
        self._copy_best_distances(positions, *distances, self._cumulative_costs)

    def _compute_gains(self, candidate_indices: Array, new_distances: Array) -> Array:
        """Return by how much each candidate lowers the inertia. See `compare_candidates`."""
        n, d = self._X.shape
        candidate_indices = np.ascontiguousarray(candidate_indices)
        distances = self._padded_weights, self._padded_distances, new_distances
        chunk_gains = []

        def compare_tiles(tiles: slice) -> None:
            gains = np.empty(candidate_indices.shape)
            key = tiles.start, gains.size
            if key not in self._scratch_buffers:
                self._scratch_buffers[key] = _allocate_aligned(d + gains.size, TILE_ROW_COUNT)
            outputs = gains, self._scratch_buffers[key]
            self._compare_candidates(
                self._X, candidate_indices, *distances, *outputs, tiles.start, tiles.stop
            )
            chunk_gains.append(gains)

        estimated_nanoseconds = n * (d + 4) * (candidate_indices.size + 3) // 8
        map_row_chunks(compare_tiles, self._tile_count, estimated_nanoseconds)
        return sum(chunk_gains[1:], chunk_gains[0])


def _allocate_aligned(*shape: int) -> Array:
    """Return an uninitialized float64 array that starts at a cache line."""
    size = math.prod(shape)
    buffer = np.empty(size + CACHE_LINE_BYTES // 8)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + size].reshape(shape)
