"""AFK-MC² (Bachem, Lucic, Hassani and Krause, "Fast and provably good seedings for k-means", 2016).

It makes one pass over X. After that, a center costs `chain_length` distances to each earlier one.
"""

import numpy as np

from kbench.contract import Array
from kbench.core.matrix import Matrix, take_dense_rows
from kbench.core.sampling import sample_weighted_indices
from kbench.initializers.nearest import find_nearest_centers


def draw_centers(
    X: Matrix,
    n_clusters: int,
    random_state: np.random.RandomState,
    chain_length: int = 200,
    sample_weight: Array | None = None,
) -> Array:
    """Return `n_clusters` rows. Each is the last state of a chain that converges to D² sampling.

    Args:
        chain_length: The number of states of each Metropolis-Hastings chain, the paper's m.
        sample_weight: One non-negative weight for each row, or None.
    """
    if chain_length < 1:
        raise ValueError(f"chain_length={chain_length} must be at least 1")
    weights = np.ones(X.shape[0]) if sample_weight is None else sample_weight / sample_weight.max()
    centers = np.empty((n_clusters, X.shape[1]))
    first_indices = sample_weighted_indices(weights, random_state.random_sample(1))
    centers[:1] = take_dense_rows(X, first_indices)
    proposal = _compute_proposal(X, centers[:1], weights)
    # The proposal does not depend on the later centers, so all chains are drawn at once.
    proposal_draws = random_state.random_sample((n_clusters - 1) * chain_length)
    chains = sample_weighted_indices(proposal, proposal_draws).reshape(-1, chain_length)
    for center_count, row_indices in enumerate(chains, 1):
        rows = X[row_indices]
        _, distances = find_nearest_centers(rows, centers[:center_count])
        importances = distances * weights[row_indices] / proposal[row_indices]
        row_index = row_indices[_find_last_state(importances, random_state)]
        centers[center_count] = take_dense_rows(X, row_index)
    return centers.astype(X.dtype)


def _compute_proposal(X: Matrix, first_center: Array, weights: Array) -> Array:
    """Return twice the paper's q: the sum of the D² distribution and the uniform one."""
    proposal: Array = weights / weights.sum()
    costs = weights * find_nearest_centers(X, first_center)[1]
    if costs.any():
        proposal += costs / costs.sum()
    return proposal


def _find_last_state(importances: Array, random_state: np.random.RandomState) -> int:
    """Accept each state with the probability importance / importance of the current state."""
    uniform_draws = random_state.random_sample(len(importances)).tolist()
    state_index = 0
    state_importance = 0.0
    for index, importance in enumerate(importances.tolist()):
        if importance > state_importance * uniform_draws[index]:
            state_index = index
            state_importance = importance
    return state_index
