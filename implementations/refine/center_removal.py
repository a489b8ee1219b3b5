"""Two ways to remove the centers that breathing has added. Each escapes the other's local minima.

Both clear `is_kept` for `count` centers, which must be at most half of them.
"""

import math

from kbench.contract import Array

from ..fast.distance import compute_squared_distance
from ..fast.jit import jit_inline, jit_kernel

_MIN_WEIGHT = 1e-300  # avoids 0 / 0 for two empty clusters


def remove_useless_centers(centers: Array, utilities: Array, is_kept: Array, count: int) -> None:
    """Remove the centers with the lowest `utilities`, which are overwritten.

    The nearest neighbor of a removed center stays, since its utility has just risen.
    """
    for _ in range(count):
        index = _find_cheapest(utilities, is_kept)
        neighbor, _ = _find_partner(centers, utilities[:0], is_kept, index)
        is_kept[index] = False
        utilities[neighbor] = math.inf


def merge_clusters(
    centers: Array, weights: Array, costs: Array, is_kept: Array, count: int
) -> None:
    """Merge the pairs that raise the inertia least (Ward, 1963), in `centers` and `weights`.

    `costs` holds zeros. It keeps a lower bound on each cluster's cheapest merge, which stays valid
    because no merge makes another one cheaper than both that it replaces.
    """
    while count:
        index = _find_cheapest(costs, is_kept)
        partner, cost = _find_partner(centers, weights, is_kept, index)
        if cost > costs[index]:
            costs[index] = cost
            continue
        weights[partner] += weights[index]
        fraction = weights[index] / max(weights[partner], _MIN_WEIGHT)
        for j in range(centers.shape[1]):
            centers[partner, j] += fraction * (centers[index, j] - centers[partner, j])
        is_kept[index] = False
        count -= 1


@jit_inline
def _find_cheapest(costs: Array, is_kept: Array) -> int:
    """Return the index of the kept center with the lowest of `costs`, even if that is infinite."""
    cheapest = 0
    for index in range(len(costs)):
        if is_kept[index] and (costs[index] < costs[cheapest] or not is_kept[cheapest]):
            cheapest = index
    return cheapest


@jit_kernel
def _find_partner(centers: Array, weights: Array, is_kept: Array, index: int) -> tuple[int, float]:
    """Return the kept center that is cheapest to merge with center `index`, and that cost.

    If `weights` is empty, the cost is the squared distance.
    """
    partner = index
    min_cost = math.inf
    for other in range(len(centers)):
        if is_kept[other] and other != index:
            cost = compute_squared_distance(centers[index], centers[other])
            if len(weights):
                total_weight = max(weights[index] + weights[other], _MIN_WEIGHT)
                cost *= weights[index] * (weights[other] / total_weight)
            if cost < min_cost:
                partner = other
                min_cost = cost
    return partner, min_cost
