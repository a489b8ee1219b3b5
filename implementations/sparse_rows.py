"""The steps of Lloyd's algorithm on a CSR matrix, in SciPy. No step makes a row dense."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from kbench.contract import Array

from .lloyd_common import compute_squared_norms, iter_row_blocks

# A distance below this fraction of |x|^2 + |c|^2 is recomputed from differences.
_CANCELLATION_THRESHOLD = 1e-4
_BLOCK_SIZE = 1 << 19


class SparseLabelAssigner:
    """Ranks centers by |x|^2 + |c|^2 - 2 x.c in float64, and resolves near-ties by differences."""

    def __init__(self, X: Any) -> None:
        self._X = X
        self._row_norms = compute_squared_row_norms(X)
        self._relative_error = compute_relative_error(X)

    def assign_labels(self, centers: Array, previous_labels: Array | None = None) -> Array:
        """Return a new array of labels, which are those of the dense rows."""
        X = self._X
        labels = np.empty(X.shape[0], dtype=np.intp)
        coefficients = np.multiply(centers.T, -2, order="C")
        center_norms = compute_squared_norms(centers)
        for block in iter_row_blocks(X.shape[0], len(centers) + _get_row_width(X), _BLOCK_SIZE):
            rows = X[block]
            norm_sums = self._row_norms[block, None] + center_norms
            distances = rows @ coefficients + norm_sums
            errors = self._relative_error * norm_sums
            is_candidate = distances - errors <= (distances + errors).min(axis=1, keepdims=True)
            is_ambiguous = is_candidate.sum(axis=1) > 1
            if is_ambiguous.any():
                pairs = np.nonzero(is_candidate & is_ambiguous[:, None])
                distances[is_ambiguous] = np.inf
                distances[pairs] = _compute_exact_distances(rows, centers, *pairs)
            labels[block] = distances.argmin(axis=1)
        return labels


def compute_relative_error(X: Any) -> float:
    """Return the float64 error bound of a squared distance, as a fraction of |x|^2 + |c|^2."""
    return float(4 * (X.shape[1] + 8) * np.finfo(np.float64).eps)


def compute_squared_row_norms(X: Any) -> Array:
    squared_norms = np.empty(X.shape[0])
    for block in iter_row_blocks(X.shape[0], _get_row_width(X), _BLOCK_SIZE):
        rows = X[block]
        squared_norms[block] = _sum_rows(rows, np.square(rows.data, dtype=np.float64))
    return squared_norms


def compute_sparse_distances(X: Any, centers: Array, labels: Array) -> Array:
    """Return the squared distance from each row to its assigned center, to about ten digits."""
    center_norms = compute_squared_norms(centers)[labels]
    distances: Array = center_norms.copy()
    for block in iter_row_blocks(X.shape[0], _get_row_width(X), _BLOCK_SIZE):
        rows = X[block]
        coordinates = centers[labels[block].repeat(np.diff(rows.indptr)), rows.indices]
        distances[block] += _sum_rows(rows, (rows.data - coordinates) ** 2 - coordinates**2)
    inexact = np.flatnonzero(distances < _CANCELLATION_THRESHOLD * center_norms)
    if len(inexact):
        distances[inexact] = _compute_exact_distances(X, centers, inexact, labels[inexact])
    return distances


def compute_sparse_sums(X: Any, weights: Array | None, labels: Array, k: int) -> Array:
    """Return the weighted sum of each cluster's rows, in float64."""
    row_count = X.shape[0]
    weights = np.ones(row_count) if weights is None else weights
    # Indices of another dtype would make SciPy convert those of X.
    column_pointers = np.arange(row_count + 1, dtype=X.indices.dtype)
    membership = csc_array(
        (weights, labels.astype(X.indices.dtype), column_pointers), (k, row_count)
    )
    sums: Array = (membership.tocsr() @ X).toarray()
    return sums


def _compute_exact_distances(
    X: Any, centers: Array, row_indices: Array, center_indices: Array
) -> Array:
    """Sum each pair's squared differences in column order, as `cdist` does for dense rows."""
    used_indices, center_indices = np.unique(center_indices, return_inverse=True)
    sparse_centers = csr_array(centers[used_indices])
    distances = np.empty(len(row_indices))
    step = 1 + _BLOCK_SIZE // (_get_row_width(X) + int(np.diff(sparse_centers.indptr).max()))
    for start in range(0, len(distances), step):
        block = slice(start, start + step)
        differences = X[row_indices[block]] - sparse_centers[center_indices[block]]
        distances[block] = _sum_rows(differences, np.square(differences.data))
    return distances


def _sum_rows(X: Any, values: Array) -> Array:
    """Sum `values`, one for each entry of X, by row and in order."""
    row_indices = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
    return np.bincount(row_indices, values, minlength=X.shape[0])


def _get_row_width(X: Any) -> int:
    return int(1 + X.nnz // X.shape[0])
