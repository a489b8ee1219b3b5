"""Uniform and weighted samples of rows, and a bounded count of distinct rows."""

import math
from itertools import pairwise

import numpy as np

from kbench.contract import Array
from kbench.core.matrix import Matrix, is_sparse

# The two-level search pays off above this many weights, plus two segments for each draw.
_MIN_SEGMENTED_SIZE = 8192
_MIN_TOTAL_WEIGHT = 1e-300
_MAX_DISTINCT_BLOCK_ROWS = 1 << 16


def sample_row_indices(row_count: int, max_count: int) -> Array:
    """Return at most `max_count` ascending row indices, the same for every backend and seed."""
    sample_size = min(row_count, max_count)
    return np.sort(np.random.default_rng(0).choice(row_count, sample_size, replace=False))


def sample_weighted_indices(sampling_weights: Array, uniform_draws: Array) -> Array:
    """Map `uniform_draws` from [0, 1) to indices, in proportion to `sampling_weights`.

    Both are vectors, or matrices with a row for each distribution. If the weights of a
    distribution sum to zero, its indices are -1.
    """
    length = sampling_weights.shape[-1]
    weights = sampling_weights.reshape(-1, length)
    # `cumsum` is about 20x slower than `sum`, so a long array is first searched by segment.
    segment_length = math.isqrt(length)
    if weights.size < _MIN_SEGMENTED_SIZE + 2 * segment_length * uniform_draws.size:
        return search_cumulative_weights(weights.cumsum(axis=1), uniform_draws)
    draws = uniform_draws.reshape(len(weights), -1)
    segment_starts = np.arange(0, length, segment_length)
    cumulative_weights = np.add.reduceat(weights, segment_starts, axis=1).cumsum(axis=1)
    segments = search_cumulative_weights(cumulative_weights, draws)
    distributions = np.arange(len(weights))[:, None]
    targets = draws * cumulative_weights[:, -1:]
    targets -= np.where(segments > 0, cumulative_weights[distributions, segments - 1], 0)
    indices = _search_segments(weights, segments * segment_length, segment_length, targets)
    return np.where(segments < 0, -1, indices).reshape(uniform_draws.shape)


def search_cumulative_weights(cumulative_weights: Array, uniform_draws: Array) -> Array:
    """Return `sample_weighted_indices`, from the cumulative sums of its `sampling_weights`."""
    cumulative_weights = cumulative_weights.reshape(-1, cumulative_weights.shape[-1])
    totals = cumulative_weights[:, -1:]
    targets = uniform_draws * totals
    indices: Array = np.empty(targets.shape, dtype=np.intp)
    for index, (total,) in enumerate(totals.tolist()):
        if total < _MIN_TOTAL_WEIGHT:
            indices[index] = -1
        else:
            indices[index] = cumulative_weights[index].searchsorted(targets[index], "right")
    return indices.reshape(uniform_draws.shape)


def _search_segments(weights: Array, starts: Array, segment_length: int, targets: Array) -> Array:
    """Return, for each segment, the first index at which its cumulative sum exceeds its target."""
    indices = starts[:, :, None] + np.arange(segment_length)
    is_in_bounds = indices < weights.shape[1]
    indices += np.arange(0, weights.size, weights.shape[1])[:, None, None]
    cumulative_weights = (weights.take(indices, mode="clip") * is_in_bounds).cumsum(axis=2)
    # A segment's `sum` and its `cumsum` round differently, so a target can exceed the total.
    targets = np.minimum(targets, np.nextafter(cumulative_weights[:, :, -1], 0))
    offsets: Array = (cumulative_weights > targets[:, :, None]).argmax(axis=2)
    return offsets + starts


def count_distinct_rows(X: Matrix, max_count: int) -> int:
    """Return the number of distinct rows of X, or `max_count` if that is lower."""
    if is_sparse(X):
        return _count_distinct_sparse_rows(X, max_count)
    distinct_rows = X[:0]
    start = 0
    block_length = 2 * max_count
    while start < len(X) and len(distinct_rows) < max_count:
        block = X[start : start + block_length]
        distinct_rows = np.unique(np.concatenate([distinct_rows, block]), axis=0)
        start += block_length
        if block_length < _MAX_DISTINCT_BLOCK_ROWS:
            block_length = min(2 * block_length, _MAX_DISTINCT_BLOCK_ROWS)
    return min(len(distinct_rows), max_count)


def _count_distinct_sparse_rows(X: Matrix, max_count: int) -> int:
    distinct_rows = set()
    for start, stop in pairwise(X.indptr):
        values = X.data[start:stop]
        is_nonzero = values != 0
        columns = X.indices[start:stop][is_nonzero]
        distinct_rows.add((columns.tobytes(), values[is_nonzero].tobytes()))
        if len(distinct_rows) >= max_count:
            break
    return len(distinct_rows)
