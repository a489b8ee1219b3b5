"""Finds how many starts each candidate completes in the same time."""

import numpy as np

from kbench.analysis.statistics import compute_mean, compute_paired_intervals
from kbench.contract import Array

# Below this ratio, a difference in cost can come from the caches and from other processes.
_MIN_COST_RATIO = 1.25


def compute_start_counts(seconds: Array, n_init: int) -> Array:
    """Return each candidate's number of starts at equal time, which may be fractional.

    That time is of `n_init` starts of the cheapest candidate, or of one start of the most
    expensive if that is longer. A candidate that is not significantly more expensive than a
    cheaper one gets the same count, so timing noise cannot decide a comparison of quality.

    Args:
        seconds: The mean time of a start with its initialization, as candidates x seeds.
    """
    costs = compute_mean(seconds)
    start_counts = np.full(len(costs), float(n_init))
    indices = np.flatnonzero(costs > 0)
    indices = indices[np.argsort(costs[indices])]
    if len(indices) < 2:
        return start_counts

    reference_index = indices[0]
    for index in indices[1:]:
        if _is_more_expensive(seconds[index], seconds[reference_index]):
            reference_index = index
        costs[index] = costs[reference_index]
    costs = costs[indices]
    start_counts[indices] = np.maximum(n_init * (costs[0] / costs), costs[-1] / costs)
    return start_counts


def _is_more_expensive(seconds: Array, reference_seconds: Array) -> bool:
    if compute_mean(seconds) < _MIN_COST_RATIO * compute_mean(reference_seconds):
        return False
    with np.errstate(divide="ignore", invalid="ignore"):
        log_ratios = np.log(seconds / reference_seconds)
        (interval,) = compute_paired_intervals(log_ratios[None], is_discrete=False)
    # One seed gives no interval, and then the ratio decides.
    return not interval.low <= 0
