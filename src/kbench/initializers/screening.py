"""Upper bounds, from matrix products, on how much a candidate lowers the distance of each row.

A candidate's `score` on a row is `normal . x + bias` (see `compute_affine_terms`), less its term of
the error bound. A row's `threshold` is its distance to its nearest center, less its distance to the
origin, plus its term of the error bound. `threshold - score` is then at least the exact reduction.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise, starmap

import numpy as np

from kbench.contract import Array
from kbench.core.distances import (
    compute_affine_terms,
    compute_error_bound,
    disable_ufunc_buffering,
    is_product_safe,
)
from kbench.core.threads import map_row_chunks

_MIN_BLOCK_ROWS = 128
_MAX_BLOCK_ROWS = 8192
_BLOCK_SIZE = 1 << 17  # elements
# A float32 sum of `_MAX_BLOCK_ROWS` terms has a relative error below 0.05%.
_SUM_ERROR_FACTOR = 1.001
# Bounds are computed in float32 only if the data is at most this many RMS distances from zero,
_MAX_FLOAT32_OFFSET_RATIO = 100
# and if this multiple of the largest distance is still in range.
_FLOAT32_RANGE_MARGIN = 1e3
# A pool typically lists each row two to four times. Data with many ties would take too much memory.
_MAX_ENTRIES_PER_ROW = 12


@dataclass(frozen=True)
class GainBounds:
    """The bounds for the candidates of one start and one step.

    Attributes:
        gains: An upper bound on each candidate's decrease in inertia.
        find_rows: Returns the rows that the candidate at an index of `gains` may improve.
    """

    gains: list[float]
    find_rows: Callable[[int], Array]


@dataclass(frozen=True)
class _PoolScores:
    """The scores that were below their thresholds, which only decrease, grouped by candidate."""

    slices_by_candidate: dict[int, slice]
    row_indices: Array
    scores: Array


class CandidateScreener:
    """Holds the thresholds of a batch of starts, and bounds the gains of their candidates."""

    def __init__(
        self, X: Array, weights: Array | None, origin_index: int, min_distances: Array
    ) -> None:
        """`min_distances[0]` must be the distances to the row `origin_index`."""
        self._X = X
        self._weights = weights
        self._origin = X[origin_index].astype(np.float64)
        self._origin_norm = float(np.linalg.norm(self._origin))
        self._origin_distances = min_distances[0].copy()  # squared
        self._set_dtype(self._select_dtype(), min_distances)

    def increase_precision(self, min_distances: Array) -> None:
        """Compute all further bounds in float64."""
        if self._dtype is np.float32:
            self._set_dtype(np.float64, min_distances)

    def _set_dtype(self, dtype: type[np.floating], min_distances: Array) -> None:
        self._dtype = dtype
        self._relative_error = compute_error_bound(self._X.shape[1], dtype)
        self._zeros = np.zeros(_MAX_BLOCK_ROWS, dtype)  # `maximum` is 4x slower with a scalar
        self._pools: list[_PoolScores | None] = [None] * len(min_distances)
        # The initial distances bound the later ones, so a row's term of the error bound is fixed.
        error_terms = self._relative_error * (self._origin_distances + min_distances.max(axis=0))
        self._row_offsets = self._origin_distances - error_terms - float(np.finfo(dtype).tiny)
        self._thresholds = np.empty(min_distances.shape, dtype)
        self.update_all_thresholds(min_distances)

    def update_all_thresholds(self, min_distances: Array) -> None:
        np.subtract(min_distances, self._row_offsets, out=self._thresholds)

    def update_thresholds(self, start_index: int, row_indices: Array, distances: Array) -> None:
        """Record that the nearest centers of `row_indices` are now at `distances`."""
        thresholds = distances - self._row_offsets.take(row_indices)
        self._thresholds[start_index][row_indices] = thresholds.astype(self._dtype, copy=False)

    def screen_pool(self, start_index: int, pool_indices: Array) -> None:
        """Keep the scores with which the rows `pool_indices` may improve a row, in one pass."""
        self._pools[start_index] = None
        candidate_indices = np.unique(pool_indices)
        entries_by_first_row: dict[int, tuple[Array, Array, Array]] = {}
        aborted_chunks = []

        def screen_chunk(chunk: slice) -> None:
            remaining_count = _MAX_ENTRIES_PER_ROW * (chunk.stop - chunk.start)
            for block, scores in self._iter_scores(candidate_indices, chunk):
                offsets = np.flatnonzero(scores < self._thresholds[start_index, block])
                remaining_count -= len(offsets)
                if remaining_count < 0:
                    aborted_chunks.append(chunk)
                    return
                positions = offsets // scores.shape[1]
                row_indices = offsets - positions * scores.shape[1] + block.start
                entries = positions.astype(np.uint16), row_indices, scores.take(offsets)
                entries_by_first_row[block.start] = entries

        self._map_chunks(screen_chunk, len(candidate_indices))
        if aborted_chunks:
            return
        blocks = [entries_by_first_row.pop(row) for row in sorted(entries_by_first_row)]
        positions, row_indices, scores = map(np.concatenate, zip(*blocks, strict=True))
        del blocks
        order = positions.argsort(kind="stable")  # a radix sort, for 16 bits
        boundaries = positions.take(order).searchsorted(np.arange(len(candidate_indices) + 1))
        slices = starmap(slice, pairwise(boundaries.tolist()))
        slices_by_candidate = dict(zip(candidate_indices.tolist(), slices, strict=True))
        self._pools[start_index] = _PoolScores(
            slices_by_candidate, row_indices.take(order), scores.take(order)
        )

    def compute_gain_bounds(self, candidate_indices: Array) -> list[GainBounds]:
        """Return each start's bounds: from its pool if possible, or else from a pass over X."""
        all_bounds = []
        for start_index, candidates in enumerate(candidate_indices.tolist()):
            pool = self._pools[start_index]
            if pool is None or not all(index in pool.slices_by_candidate for index in candidates):
                return self._scan_with_masks(candidate_indices)
            all_bounds.append(self._scan_pool(start_index, pool, candidates))
        return all_bounds

    def _scan_pool(self, start_index: int, pool: _PoolScores, candidates: list[int]) -> GainBounds:
        slices = [pool.slices_by_candidate[index] for index in candidates]
        row_indices = np.concatenate([pool.row_indices[entries] for entries in slices])
        reductions = self._thresholds[start_index].take(row_indices)
        reductions -= np.concatenate([pool.scores[entries] for entries in slices])
        may_improve = reductions > 0
        gains = np.multiply(reductions, may_improve, dtype=np.float64)
        if self._weights is not None:
            gains *= self._weights.take(row_indices)
        # No segment is empty, because a candidate improves its own row.
        boundaries = [0, *accumulate(entries.stop - entries.start for entries in slices)]

        def find_rows(column_index: int) -> Array:
            segment = slice(boundaries[column_index], boundaries[column_index + 1])
            return row_indices[segment].compress(may_improve[segment])

        gain_bounds = np.add.reduceat(gains, boundaries[:-1]) * _SUM_ERROR_FACTOR
        return GainBounds(gain_bounds.tolist(), find_rows)

    def _scan_with_masks(self, candidate_indices: Array) -> list[GainBounds]:
        may_improve = np.empty((*candidate_indices.shape, len(self._X)), dtype=bool)
        gain_bounds = self.scan_all_rows(candidate_indices, may_improve)
        return [
            GainBounds(gains, partial(_find_true_indices, masks))
            for gains, masks in zip(gain_bounds.tolist(), may_improve, strict=True)
        ]

    def scan_all_rows(self, candidate_indices: Array, may_improve: Array | None = None) -> Array:
        """Return a bound on each candidate's gain, and mark the rows that it `may_improve`."""
        block_gains = []

        def scan_chunk(chunk: slice) -> None:
            for block, scores in self._iter_scores(candidate_indices.ravel(), chunk):
                reductions = scores.reshape(*candidate_indices.shape, -1)
                np.subtract(self._thresholds[:, None, block], reductions, out=reductions)
                if may_improve is not None:
                    np.greater(reductions, 0, out=may_improve[:, :, block])
                np.maximum(reductions, self._zeros[: reductions.shape[2]], out=reductions)
                if self._weights is None:
                    block_gains.append(np.einsum("scn->sc", reductions))
                else:
                    block_gains.append(reductions @ self._weights[block])

        self._map_chunks(scan_chunk, candidate_indices.size)
        gain_bounds: Array = np.add.reduce(block_gains, dtype=np.float64) * _SUM_ERROR_FACTOR
        return gain_bounds

    def _map_chunks(self, function: Callable[[slice], None], candidate_count: int) -> None:
        row_count, feature_count = self._X.shape
        estimated_nanoseconds = row_count * (feature_count + 16) * (candidate_count + 8) // 64
        map_row_chunks(disable_ufunc_buffering()(function), row_count, estimated_nanoseconds)

    def _iter_scores(self, candidate_indices: Array, chunk: slice) -> Iterator[tuple[slice, Array]]:
        """Yield blocks of the rows `chunk`, each with its scores by candidate and row."""
        candidates = self._X.take(candidate_indices, axis=0)
        normals, bias, radii = compute_affine_terms(candidates, self._origin)
        bias -= self._relative_error * radii * (radii + 4 * self._origin_norm)
        normals = normals.astype(self._dtype, "F")
        bias = bias.astype(self._dtype)[:, None]
        block_length = max(_BLOCK_SIZE // max(normals.shape), _MIN_BLOCK_ROWS)
        block_length = min(block_length, _MAX_BLOCK_ROWS)
        for first_row in range(chunk.start, chunk.stop, block_length):
            block = slice(first_row, min(first_row + block_length, chunk.stop))
            scores = normals @ self._X[block].astype(self._dtype, copy=False).T
            scores += bias
            yield block, scores

    def _select_dtype(self) -> type[np.floating]:
        """Return float32 if its products are in range and its bounds can be tight."""
        rms_distance = np.sqrt(self._origin_distances.mean())
        max_distance = np.sqrt(self._origin_distances.max())
        can_use_float32 = (
            is_product_safe(np.float32, rms_distance, _FLOAT32_RANGE_MARGIN * max_distance)
            and self._origin_norm < _MAX_FLOAT32_OFFSET_RATIO * rms_distance
        )
        return np.float32 if can_use_float32 else np.float64


def _find_true_indices(masks: Array, index: int) -> Array:
    return np.flatnonzero(masks[index])
