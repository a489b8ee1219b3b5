"""The distance from each row to its nearest center, which D² sampling is proportional to."""

import numpy as np

from kbench.contract import Array
from kbench.core.assignment import assign_labels, compute_assigned_distances
from kbench.core.matrix import Matrix


def find_nearest_centers(X: Matrix, centers: Array) -> tuple[Array, Array]:
    """Return the index of each row's nearest center, and the exact squared distance to it."""
    centers = np.asarray(centers, dtype=np.float64)
    labels = np.zeros(X.shape[0], np.intp) if len(centers) == 1 else assign_labels(X, centers)
    return labels, compute_assigned_distances(X, centers, labels)
