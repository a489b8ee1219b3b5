"""The reference evaluator: labels and inertia from a backend's centers, exact in float64.

It shares no code with the backends, so a bug in a backend cannot also affect its evaluation.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kbench.contract import Array
from kbench.core.distances import (
    compute_affine_terms,
    compute_error_bound,
    compute_squared_distances,
    compute_squared_norms,
    disable_ufunc_buffering,
    is_product_safe,
    iter_row_blocks,
)
from kbench.core.matrix import Matrix, get_row_range, is_sparse
from kbench.core.sparse_distances import assign_sparse_labels, compute_sparse_assigned_distances
from kbench.core.threads import map_row_chunks

# Below this value of n k (d + 4), differences are faster than preparing a matrix product.
_MIN_SCREENING_COST = 1 << 16
_SCREENING_BLOCK_SIZE = 1 << 19  # elements
# These bounds keep a screening block between about 256 and 16,384 rows.
_MIN_SCREENING_ROW_SIZE = 32
_MAX_SCREENING_ROW_SIZE = 2048
# From this k, an argmin along each row of scores is faster than a reduction across the centers.
_MIN_ARGMIN_CENTER_COUNT = 128
# Up to this many features, copying the rows beside a constant 1 is faster than adding the bias.
_MAX_AUGMENTED_FEATURE_COUNT = 8
# Up to this many features, adding whole columns is faster than a reduction of each row.
_MAX_COLUMN_SUM_FEATURE_COUNT = 4


def compute_labels_and_inertia(
    X: Matrix, centers: Array, weights: Array | None = None
) -> tuple[Array, float]:
    """Return the index of each row's nearest center, the lowest in a tie, and the inertia."""
    X = X if is_sparse(X) else np.asarray(X)
    centers = np.asarray(centers, dtype=np.float64)
    labels = assign_labels(X, centers)
    return labels, compute_inertia(X, centers, labels, weights)


def compute_inertia(X: Matrix, centers: Array, labels: Array, weights: Array | None) -> float:
    """Return the weighted sum of squared distances from X to the float64 `centers[labels]`.

    It uses no BLAS, whose order of addition could break a tie between two starts.
    """
    squared_distances = compute_assigned_distances(X, centers, labels)
    if weights is not None:
        squared_distances *= weights
    return float(squared_distances.sum())


def compute_assigned_distances(X: Matrix, centers: Array, labels: Array) -> Array:
    """Return the squared distance from each row of X to the float64 `centers[labels]`."""
    if is_sparse(X):
        return compute_sparse_assigned_distances(X, centers, labels)
    squared_distances = np.empty(len(X))

    def compute_chunk(chunk: slice) -> None:
        rows, chunk_labels, chunk_distances = X[chunk], labels[chunk], squared_distances[chunk]
        for block in iter_row_blocks(*rows.shape):
            offsets = centers.take(chunk_labels[block], axis=0)
            offsets -= rows[block]
            _store_squared_norms(offsets, chunk_distances[block])

    map_row_chunks(compute_chunk, len(X), X.size)
    return squared_distances


def _store_squared_norms(vectors: Array, out: Array) -> None:
    """Write the squared norm of each row of `vectors`, which may be overwritten, to `out`."""
    if vectors.shape[1] > _MAX_COLUMN_SUM_FEATURE_COUNT:
        out[:] = compute_squared_norms(vectors)
        return
    first_column, *other_columns = np.square(vectors, out=vectors).T
    out[:] = first_column
    for column in other_columns:
        out += column


def assign_labels(
    X: Matrix, centers: Array, screening_dtypes: Sequence[type] = (np.float32, np.float64)
) -> Array:
    """Return the index of each row's nearest float64 center, or -1 if the row is not finite.

    The lowest index wins a tie. Each of `screening_dtypes` in turn labels the rows that are
    unambiguous at its precision, and the remaining rows are labeled from exact distances.
    A sparse X must be finite.
    """
    if is_sparse(X):
        return assign_sparse_labels(X, centers)
    row_count, feature_count = X.shape
    k = len(centers)
    if not screening_dtypes or row_count * k * (feature_count + 4) < _MIN_SCREENING_COST:
        return _assign_labels_exactly(X, centers)
    screener = _LabelScreener(centers, screening_dtypes[0])
    labels = np.empty(row_count, dtype=np.intp)
    is_ambiguous = np.empty(row_count, dtype=bool)
    row_size = min(max(k, feature_count, _MIN_SCREENING_ROW_SIZE), _MAX_SCREENING_ROW_SIZE)
    # At a power of two, the scores of all centers would compete for the same cache sets.
    block_row_count = _SCREENING_BLOCK_SIZE // row_size // 32 * 32 + 16
    with disable_ufunc_buffering():
        for block in iter_row_blocks(row_count, 1, block_row_count):
            labels[block], is_ambiguous[block] = screener.estimate_labels(X[block])
    ambiguous_indices = np.flatnonzero(is_ambiguous)
    for block in iter_row_blocks(len(ambiguous_indices), feature_count, _SCREENING_BLOCK_SIZE):
        row_indices = ambiguous_indices[block]
        labels[row_indices] = assign_labels(X[row_indices], centers, screening_dtypes[1:])
    return labels


def assign_labels_in_chunks(
    X: Matrix, centers: Array, estimated_nanoseconds: int, max_threads: int | None = None
) -> Array:
    """Return `assign_labels`, which are exact in any chunks, on the threads of `map_row_chunks`."""
    labels = np.empty(X.shape[0], dtype=np.intp)

    def assign_chunk(chunk: slice) -> None:
        labels[chunk] = assign_labels(get_row_range(X, chunk), centers)

    map_row_chunks(assign_chunk, len(labels), estimated_nanoseconds, max_threads)
    return labels


def _assign_labels_exactly(X: Array, centers: Array) -> Array:
    labels = np.empty(len(X), dtype=np.intp)
    for block in iter_row_blocks(len(X), max(centers.shape)):
        labels[block] = compute_squared_distances(X[block], centers).argmin(axis=1)
        is_finite = np.isfinite(X[block])
        if not is_finite.all():
            labels[block][~is_finite.all(axis=1)] = -1
    return labels


class _LabelScreener:
    """Estimates labels with a matrix product in `dtype`, and bounds the error of the estimate."""

    def __init__(self, centers: Array, dtype: type) -> None:
        k = len(centers)
        origin = centers.mean(axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            normals, bias, radii = compute_affine_terms(centers, origin)
            self._coefficients: Array = np.column_stack([normals, bias]).astype(dtype, "F")
            self._max_radius = float(radii.max())
            self._origin_norm = float(np.linalg.norm(origin))
        self._dtype = dtype
        self._center_indices = np.arange(k, dtype=np.min_scalar_type(k))[:, None]

    def estimate_labels(self, rows: Array) -> tuple[ArrayLike, ArrayLike]:
        """Return the labels and whether each is ambiguous. A scalar applies to all rows."""
        row_count, feature_count = rows.shape
        max_magnitude = max(float(rows.max()), -float(rows.min()))
        norm_bound = self._origin_norm + feature_count**0.5 * max_magnitude
        if not is_product_safe(self._dtype, self._max_radius, norm_bound):
            return 0, True
        relative_error = compute_error_bound(feature_count, self._dtype)
        margin = relative_error * self._max_radius * (2 * norm_bound + self._max_radius)
        if len(self._coefficients) >= _MIN_ARGMIN_CENTER_COUNT:
            return _rank_scores_by_row(self._compute_scores(rows, "C"), margin)
        scores = self._compute_scores(rows, "F").T
        is_candidate = (scores <= scores.min(axis=0) + margin).view(np.uint8)
        labels = (is_candidate * self._center_indices).max(axis=0)
        if np.count_nonzero(is_candidate) <= row_count:
            return labels, False
        return labels, is_candidate.sum(axis=0, dtype=self._center_indices.dtype) > 1

    def _compute_scores(self, rows: Array, order: Literal["C", "F"]) -> Array:
        """Return `normal . x + bias` by row and center, in the memory layout `order`."""
        row_count, feature_count = rows.shape
        scores: Array = np.empty((row_count, len(self._coefficients)), self._dtype, order)
        if feature_count <= _MAX_AUGMENTED_FEATURE_COUNT:
            augmented_rows = np.empty((row_count, feature_count + 1), self._dtype, "F")
            augmented_rows[:, :-1] = rows
            augmented_rows[:, -1] = 1
            np.matmul(augmented_rows, self._coefficients.T, out=scores)
        else:
            np.matmul(rows.astype(self._dtype, copy=False), self._coefficients.T[:-1], out=scores)
            scores += self._coefficients[:, -1]
        return scores


def _rank_scores_by_row(scores: Array, margin: float) -> tuple[Array, Array]:
    """Return each row's argmin, and whether another of its `scores` is within `margin` of that."""
    row_indices = np.arange(len(scores))
    labels = scores.argmin(axis=1)
    thresholds = scores[row_indices, labels] + margin
    scores[row_indices, labels] = np.inf
    return labels, scores[row_indices, scores.argmin(axis=1)] <= thresholds
