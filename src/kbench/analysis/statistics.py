"""Means and confidence intervals, as pure functions of arrays.

The last axis is the seed, and NaN stands for a trial without a result.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from kbench.contract import Array

ALPHA = 0.05
# Two float32 fits with the same clusters agree in inertia to this relative tolerance.
ROUNDING_TOLERANCE = 1e-6
# k-means converges to one of a few optima. Two equivalent candidates can then differ by the same
# amount in each of n seeds, with a probability of up to 2 / 4**n, while Student's interval has
# zero width. A difference is constant if its coefficient of variation is at most this value.
_MAX_CONSTANT_VARIATION = 0.01
_MIN_SEEDS_FOR_CONSTANT_DIFFERENCE = 5
_MIN_DEVIATION_SCALE = 1e-300
# The normal quantile of 80%, the probability with which the advised seeds decide a comparison.
_POWER_QUANTILE = 0.84
_ADVISED_TRIAL_COUNTS = np.array([5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 1000])


@dataclass(frozen=True)
class Interval:
    """A mean difference. `low` and `high` are NaN if there are too few seeds for an interval.

    Attributes:
        trial_count: The number of disjoint trials that the values amount to.
        comparison_count: The number of comparisons for Bonferroni's correction.
    """

    mean: float
    low: float
    high: float
    trial_count: float
    standard_error: float
    comparison_count: int


@dataclass(frozen=True)
class ConfidenceBand:
    """The means of a curve, with the bounds of their confidence intervals."""

    means: Array
    lows: Array
    highs: Array


@dataclass(frozen=True)
class _SeedSummary:
    mean: Array
    standard_error: Array
    trial_count: Array
    half_width: Array


def count_results(values: Array, axis: int | tuple[int, ...] = -1) -> Array:
    """Return the number of values along `axis` that are not NaN."""
    counts: Array = np.sum(~np.isnan(values), axis)
    return counts


def compute_mean(values: Array, axis: int | tuple[int, ...] = -1) -> Array:
    """Return `np.nanmean`, without its warning for a slice that has only NaN."""
    has_result = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        means: Array = np.where(has_result, values, 0).sum(axis) / has_result.sum(axis)
    return means


def compute_student_half_width(
    standard_error: Array | float,
    degrees_of_freedom: Array | float,
    alpha: float,
    comparison_count: int = 1,
) -> Array:
    """Return the half-width of a two-sided Student interval, with Bonferroni's correction.

    All `comparison_count` intervals hold together at the confidence level 1 - `alpha`.
    """
    tail_probability = alpha / 2 / max(comparison_count, 1)
    quantile = stdtrit(degrees_of_freedom, 1 - tail_probability)
    return np.asarray(quantile * standard_error)


def compute_paired_intervals(
    differences: Array, comparison_count: int = 1, is_discrete: bool = True, trial_size: float = 1
) -> list[Interval]:
    """Return the confidence interval of the mean of each row of `differences`.

    Args:
        differences: Comparisons x seeds.
        comparison_count: The number of comparisons for Bonferroni's correction.
        is_discrete: Whether the metric takes few distinct values, as quality metrics do.
        trial_size: The number of starts in a trial, if `differences` has a jackknife pseudo-value
            for each start. The degrees of freedom count the trials, because few starts decide.
    """
    summary = _summarize_seeds(differences, comparison_count, trial_size)
    half_width = summary.half_width
    if is_discrete:
        standard_deviation = summary.standard_error * np.sqrt(summary.trial_count)
        is_constant = standard_deviation <= _MAX_CONSTANT_VARIATION * np.abs(summary.mean)
        has_few_seeds = summary.trial_count < _MIN_SEEDS_FOR_CONSTANT_DIFFERENCE
        half_width = np.where(is_constant & has_few_seeds, np.nan, half_width)
    rows = np.column_stack([summary.mean, half_width, summary.trial_count, summary.standard_error])
    return [
        Interval(mean, mean - margin, mean + margin, count, standard_error, comparison_count)
        for mean, margin, count, standard_error in rows.tolist()
    ]


def estimate_required_seeds(gap: Interval, seed_count: int) -> float:
    """Return about how many seeds would make `gap` significant, or infinity if very many."""
    counts = _ADVISED_TRIAL_COUNTS[gap.trial_count < _ADVISED_TRIAL_COUNTS]
    standard_errors = np.nan_to_num(gap.standard_error) * np.sqrt(gap.trial_count / counts)
    margins = compute_student_half_width(standard_errors, counts - 1, ALPHA, gap.comparison_count)
    sufficient_counts = counts[margins + _POWER_QUANTILE * standard_errors < gap.mean]
    if len(sufficient_counts) == 0:
        return math.inf
    return float(sufficient_counts[0] * seed_count / gap.trial_count)


def compute_confidence_band(values: Array) -> ConfidenceBand:
    """Return the mean over seeds and its 95% interval, clipped to the range of the seeds."""
    summary = _summarize_seeds(values, comparison_count=1)
    minimum = np.fmin.reduce(values, -1)
    maximum = np.fmax.reduce(values, -1)
    return ConfidenceBand(
        means=summary.mean,
        lows=np.fmax(summary.mean - summary.half_width, minimum),
        highs=np.fmin(summary.mean + summary.half_width, maximum),
    )


def are_identical(first: Array, second: Array) -> Array:
    """Return whether the arrays agree to `ROUNDING_TOLERANCE` in all seeds that both have."""
    is_different = np.abs(first - second) > ROUNDING_TOLERANCE * np.abs(first)
    return np.asarray(~np.any(is_different, -1))


def _summarize_seeds(values: Array, comparison_count: int, trial_size: float = 1) -> _SeedSummary:
    mean = compute_mean(values)
    seed_count = count_results(values)
    degrees_of_freedom = np.where(seed_count > 1, seed_count - 1, np.nan)

    # The deviations are scaled first, because the square of an inertia can overflow.
    deviations = values - mean[..., None]
    scale = np.fmax.reduce(np.abs(deviations), -1, initial=_MIN_DEVIATION_SCALE)
    sum_of_squares = np.nansum((deviations / scale[..., None]) ** 2, -1)
    standard_deviation = scale * np.sqrt(sum_of_squares / degrees_of_freedom)

    standard_error = standard_deviation / np.sqrt(degrees_of_freedom + 1)
    trial_count = seed_count / trial_size
    trial_degrees_of_freedom = np.where(trial_count >= 2, trial_count - 1, np.nan)
    half_width = compute_student_half_width(
        standard_error, trial_degrees_of_freedom, ALPHA, comparison_count
    )
    return _SeedSummary(mean, standard_error, trial_count, half_width)
