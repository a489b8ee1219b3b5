"""The `bbox` backend: Lloyd's assignment, with each center at the midpoint of its bounding box."""

import hashlib

import numpy as np

from kbench.contract import Array, Fit, Task

from .assignment import LabelAssigner
from .lloyd_common import (
    compute_shift_threshold,
    compute_squared_shift,
    find_weighted_rows,
    initialize_centers,
    iter_row_blocks,
)


def fit(X: Array, task: Task, min_offset: float | None = None) -> Fit:
    """Alternate between assigning the rows and moving each center to its box's midpoint.

    Args:
        X: The rows to cluster.
        task: The parameters of the fit. Weights only select rows: those of weight zero are ignored.
        min_offset: If set, the fit stops when no center moved farther than this distance, and
            `task.tol` is ignored.
    """
    assigner = LabelAssigner(X)
    centers = initialize_centers(X, task)
    shift_threshold = compute_shift_threshold(X, task.tol)
    row_indices = find_weighted_rows(X, task.weights)
    labels = assigner.assign_labels(centers)
    visited_hashes = {_hash_centers(centers)}
    n_iter = 0
    while n_iter < task.max_iter:
        n_iter += 1
        old_centers = centers
        centers = _compute_midpoints(X, row_indices, labels, old_centers)
        labels = assigner.assign_labels(centers, labels)
        if min_offset is None:
            has_converged = compute_squared_shift(old_centers, centers) <= shift_threshold
        else:
            has_converged = np.linalg.norm(centers - old_centers, axis=1).max() <= min_offset
        if has_converged:
            break
        # This update does not always lower the inertia, so it can cycle.
        centers_hash = _hash_centers(centers)
        if centers_hash in visited_hashes:
            break
        visited_hashes.add(centers_hash)
    return Fit(centers, n_iter, labels)


def _hash_centers(centers: Array) -> bytes:
    return hashlib.sha256(centers.tobytes()).digest()


def _compute_midpoints(X: Array, row_indices: Array, labels: Array, old_centers: Array) -> Array:
    """Return the midpoint of each cluster's bounding box. An empty cluster keeps its old center."""
    minima = np.full_like(old_centers, np.inf)
    maxima = np.full_like(old_centers, -np.inf)
    label_dtype = np.min_scalar_type(len(old_centers))  # NumPy uses radix sort for short integers.
    for block in iter_row_blocks(len(row_indices), X.shape[1]):
        block_indices = row_indices[block]
        block_labels = labels[block_indices].astype(label_dtype)
        sorted_rows = X.take(block_indices[block_labels.argsort(kind="stable")], axis=0)
        sizes = np.bincount(block_labels)
        clusters = np.flatnonzero(sizes)
        starts = (sizes.cumsum() - sizes)[clusters]
        minima[clusters] = np.minimum(minima[clusters], np.minimum.reduceat(sorted_rows, starts))
        maxima[clusters] = np.maximum(maxima[clusters], np.maximum.reduceat(sorted_rows, starts))
    has_rows = minima[:, 0] <= maxima[:, 0]
    midpoints = old_centers.copy()
    midpoints[has_rows] = (minima[has_rows] + maxima[has_rows]) / 2
    return midpoints
