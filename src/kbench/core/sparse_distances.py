"""Squared distances from the rows of a CSR matrix to dense float64 centers.

As for dense rows, a product gives an estimate, and differences replace one that is too inexact.
"""

from collections.abc import Iterator

import numpy as np

from kbench.contract import Array
from kbench.core.distances import (
    CANCELLATION_THRESHOLD,
    compute_error_bound,
    compute_squared_norms,
    iter_row_blocks,
)
from kbench.core.matrix import (
    Matrix,
    compute_row_squared_norms,
    iter_sparse_row_blocks,
    sum_row_entries,
)

_PAIR_BLOCK_SIZE = 1 << 20  # nonzeros


def assign_sparse_labels(X: Matrix, centers: Array) -> Array:
    """Return the index of the nearest center for each finite row, the lowest in a tie."""
    labels = np.empty(X.shape[0], dtype=np.intp)
    relative_error = compute_error_bound(X.shape[1], np.float64)
    for block, rows, distances, norm_sums in _iter_estimates(X, centers):
        errors = relative_error * norm_sums
        is_candidate = distances - errors <= (distances + errors).min(axis=1, keepdims=True)
        is_candidate[is_candidate.sum(axis=1) == 1] = False
        distances[is_candidate.any(axis=1)] = np.inf
        distances[is_candidate] = _compute_pair_distances(rows, centers, *is_candidate.nonzero())
        labels[block] = distances.argmin(axis=1)
    return labels


def compute_sparse_assigned_distances(X: Matrix, centers: Array, labels: Array) -> Array:
    """Return the squared distance from each row to `centers[labels]`, to about ten digits."""
    center_norms = compute_squared_norms(centers)[labels]
    distances = center_norms.copy()
    for block, rows in iter_sparse_row_blocks(X):
        center_values = centers[np.repeat(labels[block], np.diff(rows.indptr)), rows.indices]
        terms = np.square(rows.data - center_values) - np.square(center_values)
        distances[block] += sum_row_entries(rows, terms)
    inexact = np.flatnonzero(distances < CANCELLATION_THRESHOLD * center_norms)
    distances[inexact] = _compute_pair_distances(X, centers, inexact, labels[inexact])
    return distances


def compute_sparse_euclidean_distances(X: Matrix, centers: Array, out: Array) -> None:
    """Write the distances from the rows of X to `centers` to `out`, to about ten digits."""
    for block, rows, distances, norm_sums in _iter_estimates(X, centers):
        is_inexact = distances <= CANCELLATION_THRESHOLD * norm_sums
        distances[is_inexact] = _compute_pair_distances(rows, centers, *is_inexact.nonzero())
        np.sqrt(distances, out=out[block])


def _iter_estimates(X: Matrix, centers: Array) -> Iterator[tuple[slice, Matrix, Array, Array]]:
    """Yield each block of rows with |x|^2 + |c|^2 - 2 x.c and |x|^2 + |c|^2 for every center."""
    center_norms = compute_squared_norms(centers)
    normals = np.multiply(centers.T, -2, order="C")
    for block, rows in iter_sparse_row_blocks(X, len(centers)):
        norm_sums = compute_row_squared_norms(rows)[:, None] + center_norms
        yield block, rows, rows @ normals + norm_sums, norm_sums


def _compute_pair_distances(
    X: Matrix, centers: Array, row_indices: Array, center_indices: Array
) -> Array:
    """Return the squared distance of each pair, summed in column order as for dense rows."""
    from scipy.sparse import csr_array

    distances = np.empty(len(row_indices))
    if len(row_indices) == 0:
        return distances
    used_indices, positions = np.unique(center_indices, return_inverse=True)
    sparse_centers = csr_array(centers[used_indices])
    pair_size = 1 + int(np.diff(sparse_centers.indptr).max()) + X.nnz // X.shape[0]
    for block in iter_row_blocks(len(row_indices), pair_size, _PAIR_BLOCK_SIZE):
        differences = X[row_indices[block]] - sparse_centers[positions[block]]
        distances[block] = compute_row_squared_norms(differences)
    return distances
