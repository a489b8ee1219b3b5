"""Tests whether the leading candidate is better than one other candidate."""

from dataclasses import dataclass, replace

import numpy as np

from kbench.analysis.order_statistics import compute_exceedance_p_value, compute_pseudo_values
from kbench.analysis.statistics import (
    ALPHA,
    ROUNDING_TOLERANCE,
    Interval,
    compute_mean,
    compute_paired_intervals,
)
from kbench.contract import Array


@dataclass(frozen=True)
class StartPool:
    """A candidate's `losses` (cases x starts), and the expected best of `start_count` of them."""

    losses: Array
    start_count: float
    mean_loss: float


@dataclass(frozen=True)
class PairwiseResult:
    """The leader against another candidate.

    Attributes:
        is_tie: Whether the gap is too small to be significant with any number of seeds.
        win_count, tie_count, loss_count: The leader's record in the paired trials.
    """

    gap: Interval
    is_significant: bool
    is_tie: bool
    win_count: int
    tie_count: int
    loss_count: int


def compare_pair(
    leader: StartPool,
    other: StartPool,
    comparison_count: int,
    n_init: int,
    is_discrete: bool,
    min_gap: float,
) -> PairwiseResult:
    """Compare two candidates by Student's interval and, for a discrete metric, by an exact test.

    Args:
        comparison_count: The number of comparisons for Bonferroni's correction.
        n_init: The start count of the trials.
        min_gap: The smallest gap that can be significant.
    """
    has_exact_test = is_discrete and len(leader.losses) == 1
    if has_exact_test:
        comparison_count *= 2  # The two tests share the significance level.
    gap = _compute_gap(leader, other, comparison_count, is_discrete)
    is_tie = gap.mean < min_gap or gap.mean <= ROUNDING_TOLERANCE * abs(other.mean_loss)
    is_significant = gap.low > 0
    if is_discrete and not is_tie:
        if has_exact_test and leader.start_count < other.start_count:
            # The interval misses a rare optimum that the many starts of `other` could reach.
            is_significant = is_significant and _is_exceeded(leader, other, comparison_count)
        if has_exact_test and not is_significant and _has_no_far_lower_start(leader, other):
            is_significant = _is_exceeded(leader, other, comparison_count)
        if not is_significant:
            is_significant = _is_better_at_equal_count(leader, other, comparison_count, n_init)
    return PairwiseResult(gap, is_significant and not is_tie, is_tie, *_count_wins(leader, other))


def _compute_gap(
    leader: StartPool, other: StartPool, comparison_count: int, is_discrete: bool
) -> Interval:
    leader_values = compute_pseudo_values(leader.losses, leader.start_count)
    other_values = compute_pseudo_values(other.losses, other.start_count)
    differences = compute_mean(other_values - leader_values, 0)
    trial_size = max(leader.start_count, other.start_count)
    (gap,) = compute_paired_intervals(differences[None], comparison_count, is_discrete, trial_size)
    # With failed trials, the mean over seeds can differ from the mean over cases.
    shift = other.mean_loss - leader.mean_loss - gap.mean
    return replace(gap, mean=gap.mean + shift, low=gap.low + shift, high=gap.high + shift)


def _has_no_far_lower_start(leader: StartPool, other: StartPool) -> bool:
    """Return whether no start of `other` is below the leader's mean by more than the gap.

    Otherwise the distributions cross, and `_is_exceeded` does not imply a lower mean.
    """
    gap = other.mean_loss - leader.mean_loss
    return bool(np.nanmin(other.losses) >= leader.mean_loss - gap)


def _is_exceeded(leader: StartPool, other: StartPool, comparison_count: int) -> bool:
    """Return whether `other` ends above the midpoint of the two means significantly more often.

    This detects a gap that rare, large losses hide from Student's interval.
    """
    p_value = compute_exceedance_p_value(
        leader.losses,
        other.losses,
        threshold=(leader.mean_loss + other.mean_loss) / 2,
        start_count_ratio=leader.start_count / other.start_count,
    )
    return 2 * p_value * comparison_count < ALPHA


def _is_better_at_equal_count(
    leader: StartPool, other: StartPool, comparison_count: int, n_init: int
) -> bool:
    """Return whether a leader that is at most as expensive also wins without its extra starts."""
    start_count = min(other.start_count, n_init)
    if leader.start_count < other.start_count or leader.start_count == start_count:
        return False
    differences = compute_pseudo_values(other.losses, start_count)
    differences = differences - compute_pseudo_values(leader.losses, start_count)
    mean_differences = compute_mean(differences, 0)[None]
    (gap,) = compute_paired_intervals(mean_differences, comparison_count, True, start_count)
    return gap.low > 0


def _count_wins(leader: StartPool, other: StartPool) -> tuple[int, int, int]:
    """Return the wins, ties and losses of `leader` in disjoint trials of consecutive starts."""
    case_count, total_count = leader.losses.shape
    trial_size = min(round(max(leader.start_count, other.start_count)), total_count)
    used_count = total_count - total_count % trial_size
    best_losses = []
    for pool in (leader, other):
        trials = pool.losses[:, :used_count].reshape(case_count, -1, trial_size)
        best_losses.append(trials[..., : round(pool.start_count)].min(-1))
    differences = best_losses[1] - best_losses[0]
    tolerance = ROUNDING_TOLERANCE * np.abs(best_losses[1])
    return (
        int(np.sum(differences > tolerance)),
        int(np.sum(np.abs(differences) <= tolerance)),
        int(np.sum(differences < -tolerance)),
    )
