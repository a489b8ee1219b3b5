"""Selects k from one curve: by the peak of a score, or by the elbow of the inertia."""

from dataclasses import dataclass

import numpy as np

from kbench.analysis.ranking import ARI
from kbench.analysis.statistics import (
    ROUNDING_TOLERANCE,
    Interval,
    are_identical,
    compute_mean,
    compute_paired_intervals,
    count_results,
)
from kbench.contract import Array

_MIN_USEFUL_K = 2
_MIN_ELBOW_POINTS = 3


@dataclass(frozen=True)
class ScorePeak:
    """The k with the highest mean score.

    Attributes:
        runner_up_gap: The score at `k` minus the score at `runner_up_k`.
        tied_ks: The other values of k whose score is not significantly lower, in ascending order.
        is_tie_exact: Whether all of `tied_ks` have the same score as `k` in every seed.
        is_at_boundary: Whether the true peak could lie outside the swept range.
    """

    k: int
    mean_score: float
    runner_up_k: int
    runner_up_gap: Interval
    tied_ks: list[int]
    is_tie_exact: bool
    is_at_boundary: bool


def find_score_peak(ks: Array, scores: Array, curve_count: int) -> ScorePeak | None:
    """Return the peak of `scores`, or None if fewer than two values of k have a score.

    Args:
        scores: ARI or silhouette, as k x seeds.
        curve_count: The number of curves that Bonferroni's correction covers together.
    """
    means = compute_mean(scores)
    order = np.argsort(-means, kind="stable")[: int(count_results(means))]
    if len(order) < 2:
        return None
    peak_index = order[0]
    other_indices = order[1:]

    # The true peak is excluded only by one of its own comparisons, so only those are counted.
    comparison_count = curve_count * len(other_indices)
    gaps = compute_paired_intervals(scores[peak_index] - scores[other_indices], comparison_count)
    is_tied = [not ARI.is_significant(gap) for gap in gaps]
    tied_indices = np.sort(other_indices[is_tied])

    k = int(ks[peak_index])
    is_largest = k == ks[order].max()
    is_smallest = k == ks[order].min()
    return ScorePeak(
        k=k,
        mean_score=float(means[peak_index]),
        runner_up_k=int(ks[other_indices[0]]),
        runner_up_gap=gaps[0],
        tied_ks=ks[tied_indices].tolist(),
        is_tie_exact=bool(are_identical(scores[peak_index], scores[tied_indices]).all()),
        is_at_boundary=bool(is_largest or (is_smallest and k > _MIN_USEFUL_K)),
    )


def find_elbow(ks: Array, inertia: Array) -> int | None:
    """Return the k farthest below the straight line between the curve's ends, if one is below.

    `inertia` is k x seeds.
    """
    means = compute_mean(inertia)
    has_result = ~np.isnan(means)
    ks = ks[has_result]
    means = means[has_result]
    if len(ks) < _MIN_ELBOW_POINTS:
        return None
    chord = np.interp(ks, ks[[0, -1]], means[[0, -1]])
    depths = chord - means
    if depths.max() > ROUNDING_TOLERANCE * means.max():
        return int(ks[depths.argmax()])
    return None
