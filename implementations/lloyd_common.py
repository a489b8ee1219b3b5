"""Steps that the built-in backends share: centering, initialization, stopping, empty clusters."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kbench.contract import Array, Task

_MIN_BLOCK_ROW_COUNT = 256
_ORIGIN_SAMPLE_SIZE = 256
# Under the cosine distance, a cluster whose mean is at most this long keeps its center.
MIN_MEAN_LENGTH = 1e-12
# Distances with a lower relative difference are a tie, since each backend rounds them differently.
# It is not a round number, because the distances of rounded data could differ by exactly that.
_TIE_TOLERANCE = np.pi * 1e-11


def is_sparse(X: Any) -> bool:
    """Return whether X is a CSR matrix. It is otherwise an array."""
    return not isinstance(X, np.ndarray)


def iter_row_blocks(row_count: int, row_width: int, block_size: int = 1 << 17) -> Iterator[slice]:
    """Yield slices of rows that hold about `block_size` values, so that they fit the CPU cache."""
    step = max(_MIN_BLOCK_ROW_COUNT, block_size // row_width)
    return (slice(start, min(start + step, row_count)) for start in range(0, row_count, step))


def compute_origin(X: Array) -> Array:
    """Return the mean of a few hundred rows, in the dtype of X.

    Subtracting it prevents cancellation in the expansion |x|^2 - 2 x.c + |c|^2.
    """
    sample = X[:: max(1, len(X) // _ORIGIN_SAMPLE_SIZE)]
    origin: Array = sample.mean(axis=0, dtype=np.float64).astype(X.dtype)
    return origin


def find_weighted_rows(X: Array, weights: Array | None) -> Array:
    """Return the indices of the rows whose weight is not zero."""
    return np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)


def initialize_centers(X: Array, task: Task) -> Array:
    """Return `task.centers` as float64, or k random rows under ``init=native``."""
    rows = _select_random_rows(X, task) if task.centers is None else task.centers
    centers = np.array(rows, dtype=np.float64, order="C")
    if task.distance == "cosine":  # In float32, they have unit length to only seven digits.
        scale_to_unit_length(centers)
    return centers


def compute_squared_norms(vectors: Array) -> Array:
    squared_norms: Array = np.einsum("ij,ij->i", vectors, vectors)
    return squared_norms


def scale_to_unit_length(vectors: Array) -> None:
    """Divide each row by its length, in place, unless that is 0."""
    lengths = np.sqrt(compute_squared_norms(vectors))[:, None]
    np.divide(vectors, lengths, out=vectors, where=lengths > 0)


def _select_random_rows(X: Any, task: Task) -> Array:
    candidate_indices = find_weighted_rows(X, task.weights)
    rng = np.random.default_rng(task.seed)
    indices = rng.choice(candidate_indices, task.k, replace=task.k > len(candidate_indices))
    rows: Array = X[indices].toarray() if is_sparse(X) else X[indices]
    return rows


def compute_shift_threshold(X: Array, tol: float) -> float:
    """Return `tol` times the mean variance of the features."""
    if tol == 0:
        return 0.0
    if is_sparse(X):
        return tol * _compute_sparse_variance(X)
    mean = X.mean(axis=0, dtype=np.float64)
    centered_blocks = (X[block] - mean for block in iter_row_blocks(*X.shape))
    sum_of_squares = sum(float(np.vdot(block, block)) for block in centered_blocks)
    return tol * sum_of_squares / X.size


def _compute_sparse_variance(X: Any) -> float:
    row_count, feature_count = X.shape
    blocks = list(iter_row_blocks(X.nnz, 1, max(feature_count, 1 << 17)))
    means = np.zeros(feature_count)
    zero_counts = np.full(feature_count, row_count)
    for block in blocks:
        columns = X.indices[block].astype(np.intp)
        means += np.bincount(columns, X.data[block], feature_count) / row_count
        zero_counts -= np.bincount(columns, minlength=feature_count)
    deviations = (X.data[block] - means.take(X.indices[block]) for block in blocks)
    sum_of_squares = zero_counts @ means**2 + sum(np.vdot(block, block) for block in deviations)
    return float(sum_of_squares / row_count / feature_count)


def compute_squared_shift(old_centers: Array, new_centers: Array) -> float:
    """Return the sum of the squared distances that the centers moved."""
    shift = new_centers - old_centers
    return float(np.vdot(shift, shift))


def run_iterations(
    run_step: Callable[[], tuple[float, bool]], max_iter: int, shift_threshold: float
) -> int:
    """Call `run_step` until convergence or `max_iter`, and return scikit-learn's `n_iter`.

    `run_step` updates the centers and reassigns the rows. It returns the summed squared shift of
    the centers, and whether any label changed.
    """
    for n_iter in range(1, max_iter):
        squared_shift, labels_changed = run_step()
        if squared_shift <= shift_threshold:
            return n_iter
        if not labels_changed:
            return n_iter + 1  # scikit-learn also counts the iteration that detects this.
    run_step()
    return max_iter


def relocate_empty_clusters(
    X: Array, weights: Array | None, distances: Array, labels: Array, empty_clusters: Array
) -> Array:
    """Assign the rows that are farthest from their centers to `empty_clusters`, one row each.

    The first row wins a tie. No row is taken from a cluster of identical rows, since that would
    only empty or duplicate the cluster. So every reassignment lowers the inertia, and a fit on
    fewer than k distinct rows terminates.

    Args:
        X: The rows.
        weights: The weight of each row, or None. A row of weight zero is never reassigned.
        distances: The squared distance from each row to its center. It is overwritten.
        labels: The cluster of each row. It is updated in place.
        empty_clusters: The indices of the clusters whose total weight is zero.

    Returns:
        The indices of the reassigned rows, which may be fewer than `empty_clusters`.
    """
    has_weight = True if weights is None else weights > 0
    min_distances = np.full(labels.max() + 1, np.inf)
    if weights is None:
        np.minimum.at(min_distances, labels, distances)
    else:
        np.minimum.at(min_distances, labels[has_weight], distances[has_weight])
        distances[weights == 0] = 0
    moved_rows: list[int] = []
    while len(moved_rows) < len(empty_clusters):
        max_distance = distances.max()
        if not max_distance > 0:
            break
        row_index = int((distances >= max_distance * (1 - _TIE_TOLERANCE)).argmax())
        # A distance above the cluster's minimum already proves that its rows differ.
        if distances[row_index] <= min_distances[labels[row_index]]:
            member_indices = np.flatnonzero((labels == labels[row_index]) & has_weight)
            if _are_rows_equal(X, member_indices, X[[row_index]]):
                distances[member_indices] = 0
                continue
        labels[row_index] = empty_clusters[len(moved_rows)]
        distances[row_index] = 0
        moved_rows.append(row_index)
    return np.array(moved_rows, dtype=np.intp)


def _are_rows_equal(X: Any, indices: Array, reference_row: Any) -> bool:
    if is_sparse(X):
        blocks = (indices[block] for block in iter_row_blocks(len(indices), reference_row.nnz + 1))
        return not any((X[block] != reference_row[np.zeros_like(block)]).nnz for block in blocks)
    for block in iter_row_blocks(len(indices), X.shape[1]):
        if (X.take(indices[block], axis=0) != reference_row).any():
            return False
    return True
