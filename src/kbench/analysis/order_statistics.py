"""The expected best of m starts, estimated from all the starts that were run.

The last axis is the start, and NaN stands for a start without a result.
"""

import numpy as np
from scipy.special import betainc

from kbench.analysis.statistics import compute_mean, count_results
from kbench.contract import Array

# Probabilities from 0 to 1, denser at both ends, where a beta density can be steep.
_PROBABILITY_GRID = np.sin(np.linspace(0, np.pi / 2, 513)) ** 2


def compute_expected_best(losses: Array, start_count: float) -> Array:
    """Return the mean, over all subsets of `start_count` starts, of the subset's lowest loss.

    This U-statistic is unbiased (Hoeffding, 1948). A fractional `start_count` interpolates, and
    one above the number of starts gives their minimum.
    """
    if start_count == 1:
        return compute_mean(losses)
    sorted_losses = np.sort(losses)
    lowest = sorted_losses[..., 0]
    excess = np.fmax(sorted_losses - lowest[..., None], 0)  # NaN becomes 0.
    weights = _compute_weights(count_results(losses), start_count, losses.shape[-1])
    return np.asarray(lowest + np.sum(weights * excess, -1))


def compute_pseudo_values(losses: Array, start_count: float) -> Array:
    """Return the jackknife pseudo-value of each start for `compute_expected_best`.

    Their mean is the estimate, and their standard error is its standard error (Tukey, 1958).
    """
    if start_count == 1:
        return losses
    order = np.argsort(losses)
    sorted_losses = np.take_along_axis(losses, order, -1)
    excess = np.fmax(sorted_losses - sorted_losses[..., :1], 0)
    other_count = count_results(losses) - 1
    weights = _compute_weights(other_count, start_count, losses.shape[-1])

    # Without one start, the lower starts keep their rank and the higher ones move down by one.
    lower_terms = weights * excess
    higher_terms = np.roll(weights, 1, -1) * excess
    lower_sums = np.cumsum(lower_terms, -1) - lower_terms
    higher_sums = higher_terms.sum(-1, keepdims=True) - np.cumsum(higher_terms, -1)
    estimates = np.empty_like(excess)
    np.put_along_axis(estimates, order, lower_sums + higher_sums, -1)

    estimates[np.isnan(losses)] = np.nan
    deviations = other_count[..., None] * (compute_mean(estimates)[..., None] - estimates)
    return np.asarray(compute_expected_best(losses, start_count)[..., None] + deviations)


def compute_exceedance_p_value(
    first: Array, second: Array, threshold: float, start_count_ratio: float
) -> float:
    """Test whether the best start of `second` exceeds `threshold` more often than that of `first`.

    The one-sided test melds two Clopper-Pearson intervals (Fay, Proschan and Brittain, 2015).
    For equal start counts it is Fisher's exact test.

    Args:
        start_count_ratio: The number of starts of `first` for each start of `second`.
    """
    first_above = np.sum(first > threshold)
    first_below = np.sum(first <= threshold)
    second_above = np.sum(second > threshold)
    second_below = np.sum(second <= threshold)
    if first_below == 0 or second_above == 0:
        return 1.0
    cell_probabilities = np.diff(betainc(first_above + 1, first_below, _PROBABILITY_GRID))
    # Each cell is represented by its upper end, which can only raise the p-value.
    bounds = _PROBABILITY_GRID[1:] ** start_count_ratio
    return float(cell_probabilities @ betainc(second_above, second_below + 1, bounds))


def _compute_weights(result_counts: Array, start_count: float, length: int) -> Array:
    """Return, for each rank, the probability that it is the lowest in a subset of the results."""
    remaining_counts = result_counts[..., None] - np.arange(length)
    skip_probabilities = np.maximum(1 - start_count / np.maximum(remaining_counts, 1), 0)
    survival = np.cumprod(skip_probabilities, -1)
    return -np.diff(survival, prepend=1)
