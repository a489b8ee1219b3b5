"""The `numpy` backend: Lloyd's algorithm, the reference for the other exact backends."""

import numpy as np

from kbench.contract import Array, Fit, Task

from .assignment import LabelAssigner
from .lloyd_common import (
    MIN_MEAN_LENGTH,
    compute_shift_threshold,
    compute_squared_norms,
    compute_squared_shift,
    initialize_centers,
    is_sparse,
    iter_row_blocks,
    relocate_empty_clusters,
    run_iterations,
)

try:
    from scipy.sparse import csc_array

    from . import sparse_rows
except ModuleNotFoundError:  # An interpreter that a backend's file names may have NumPy alone.
    csc_array = None

# Up to this many features, one `bincount` per feature is faster than a sparse product.
_MAX_BINCOUNT_FEATURE_COUNT = 3


def fit(X: Array, task: Task) -> Fit:
    """Run Lloyd's algorithm on the rows of `X`, with the parameters in `task`."""
    assigner = sparse_rows.SparseLabelAssigner(X) if is_sparse(X) else LabelAssigner(X)
    centers = initialize_centers(X, task)
    labels = assigner.assign_labels(centers)

    def run_step() -> tuple[float, bool]:
        nonlocal centers, labels
        cluster_weights = np.bincount(labels, task.weights, minlength=task.k)
        if not cluster_weights.all():
            empty_clusters = np.flatnonzero(cluster_weights == 0)
            distances = _compute_squared_distances(X, centers, labels)
            relocate_empty_clusters(X, task.weights, distances, labels, empty_clusters)
            del distances  # This keeps it out of the peak memory of the assignment step.
            cluster_weights = np.bincount(labels, task.weights, minlength=task.k)
        old_centers, old_labels = centers, labels
        sums = _compute_cluster_sums(X, task.weights, labels, task.k)
        centers = _compute_means(sums, cluster_weights, old_centers)
        if task.distance == "cosine":
            _normalize_means(centers, cluster_weights, old_centers)
        labels = assigner.assign_labels(centers, old_labels)
        return compute_squared_shift(old_centers, centers), not np.array_equal(labels, old_labels)

    n_iter = run_iterations(run_step, task.max_iter, compute_shift_threshold(X, task.tol))
    return Fit(centers, n_iter, labels)


def _compute_squared_distances(X: Array, centers: Array, labels: Array) -> Array:
    """Return the squared distance from each row to its assigned center."""
    if is_sparse(X):
        return sparse_rows.compute_sparse_distances(X, centers, labels)
    distances = np.empty(len(X))
    for block in iter_row_blocks(*X.shape):
        differences = X[block] - centers[labels[block]]
        distances[block] = compute_squared_norms(differences)
    return distances


def _compute_cluster_sums(X: Array, weights: Array | None, labels: Array, k: int) -> Array:
    """Return the weighted sum of each cluster's rows, in float64."""
    if is_sparse(X):
        return sparse_rows.compute_sparse_sums(X, weights, labels, k)
    n, d = X.shape
    sums = np.zeros((k, d))
    # Blockwise summation also limits the rounding error for data far from the origin.
    for block in iter_row_blocks(n, max(d, 16), block_size=1 << 18):
        rows, block_labels = X[block], labels[block]
        block_weights = np.ones(len(rows)) if weights is None else weights[block]
        if d <= _MAX_BINCOUNT_FEATURE_COUNT or csc_array is None:
            for j in range(d):
                sums[:, j] += np.bincount(block_labels, rows[:, j] * block_weights, minlength=k)
        else:
            column_pointers = np.arange(len(rows) + 1)
            membership = csc_array((block_weights, block_labels, column_pointers), (k, len(rows)))
            sums += membership @ rows
    return sums


def _compute_means(sums: Array, cluster_weights: Array, old_centers: Array) -> Array:
    """Return each cluster's mean. A cluster of weight zero keeps its old center."""
    means = old_centers.copy()
    divisors = cluster_weights[:, None]
    np.divide(sums, divisors, out=means, where=divisors > 0)
    return means


def _normalize_means(means: Array, cluster_weights: Array, old_centers: Array) -> None:
    """Scale `means` to unit length. A cluster without a direction keeps its old center."""
    lengths = np.sqrt(compute_squared_norms(means))
    has_direction = (cluster_weights > 0) & (lengths > MIN_MEAN_LENGTH)
    means /= np.where(has_direction, lengths, 1)[:, None]
    means[~has_direction] = old_centers[~has_direction]
