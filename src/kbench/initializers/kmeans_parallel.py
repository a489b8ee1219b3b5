"""k-means|| (Bahmani, Moseley, Vattani, Kumar and Vassilvitskii, "Scalable k-means++", 2012)."""

import numpy as np

from kbench.contract import Array
from kbench.core.matrix import Matrix, take_dense_rows
from kbench.core.sampling import sample_weighted_indices
from kbench.initializers.nearest import find_nearest_centers
from kbench.initializers.strategies import kmeans_plusplus


def draw_centers(
    X: Matrix,
    n_clusters: int,
    random_state: np.random.RandomState,
    oversampling_factor: float = 2.0,
    round_count: int = 5,
    sample_weight: Array | None = None,
) -> Array:
    """Sample candidate rows in a few passes, and return `n_clusters` of them, by k-means++.

    A candidate's weight in k-means++ is that of the rows that are nearest to it.

    Args:
        oversampling_factor: The expected number of candidates of a round, divided by `n_clusters`.
        round_count: The number of rounds. More follow while there are too few candidates.
        sample_weight: One non-negative weight for each row, or None.
    """
    if oversampling_factor <= 0:
        raise ValueError(f"oversampling_factor={oversampling_factor} must be positive")
    weights = np.ones(X.shape[0]) if sample_weight is None else sample_weight / sample_weight.max()
    candidate_indices = sample_weighted_indices(weights, random_state.random_sample(1))
    labels, distances = find_nearest_centers(X, take_dense_rows(X, candidate_indices))
    completed_count = 0
    distinct_count = 1
    while completed_count < round_count or distinct_count < n_clusters:
        completed_count += 1
        costs = weights * distances
        if not costs.any():  # Every row equals a candidate.
            break
        probabilities = costs / costs.sum() * (oversampling_factor * n_clusters)
        sampled_indices = np.flatnonzero(random_state.random_sample(len(costs)) < probabilities)
        if len(sampled_indices) == 0:
            continue
        new_labels, new_distances = find_nearest_centers(X, take_dense_rows(X, sampled_indices))
        is_nearer = new_distances < distances
        labels[is_nearer] = new_labels[is_nearer] + len(candidate_indices)
        distances[is_nearer] = new_distances[is_nearer]
        candidate_indices = np.concatenate([candidate_indices, sampled_indices])
        # Of equal candidates, only the first is any row's nearest, so the others get no weight.
        distinct_count += len(np.unique(new_labels[sampled_indices]))
    candidate_weights = np.bincount(labels, weights, minlength=len(candidate_indices))
    return kmeans_plusplus(X[candidate_indices], n_clusters, random_state, candidate_weights)
