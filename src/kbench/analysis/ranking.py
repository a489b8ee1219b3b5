"""Ranks candidates, such as backends or inits, on one metric by paired comparisons."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kbench.analysis.order_statistics import compute_expected_best
from kbench.analysis.pairwise_comparison import PairwiseResult, StartPool, compare_pair
from kbench.analysis.statistics import Interval, are_identical, compute_mean
from kbench.contract import Array

# The order of fits and the state of the caches can bias a time by a few percent in every seed.
_MIN_TIME_RATIO = 1.05


@dataclass(frozen=True)
class MetricComparator:
    """Defines how candidates are compared on one metric.

    Attributes:
        metric: The metric's column in the results table.
        compute_loss: Maps candidates x cases x seeds to losses that can be averaged over the
            cases. A lower loss is better, and a gap is a difference of mean losses.
        is_relative: Whether a gap is measured as a fraction of the higher mean loss.
        is_discrete: Whether the metric takes few distinct values.
        min_gap: The smallest mean gap that can be significant.
    """

    metric: str
    compute_loss: Callable[[Array], Array]
    is_relative: bool = False
    is_discrete: bool = True
    min_gap: float = 0.0

    def is_significant(self, gap: Interval) -> bool:
        return gap.low > 0 and gap.mean >= self.min_gap


def _linearize_log_time(seconds: Array) -> Array:
    """Return losses whose mean is the logarithm of the arithmetic mean time (the delta method)."""
    means = compute_mean(seconds, (1, 2))[:, None, None]
    means = np.where(means > 0, means, np.nan)
    return np.asarray(np.log(means) + (seconds / means - 1))


INERTIA = MetricComparator("inertia", np.positive, is_relative=True)
HOLDOUT_INERTIA = MetricComparator("holdout_inertia", np.positive, is_relative=True)
ARI = MetricComparator("ari", np.negative)
TIME = MetricComparator(
    "time_s", _linearize_log_time, is_discrete=False, min_gap=math.log(_MIN_TIME_RATIO)
)


@dataclass(frozen=True)
class Ranking:
    """Candidates in the order of their mean loss.

    Attributes:
        groups: The candidates, best first. Candidates with identical results share a group.
        losses: The mean over the cases, as groups x seeds or groups x starts.
        mean_losses: The expected loss of the best of each group's starts.
        pairs: The first group against each of the others.
        start_counts: By candidate, the number of starts of which the best is compared.
        unranked: The candidates with too few results.
        has_excluded_trials: Whether a trial was excluded because a ranked candidate lacks it.
    """

    comparator: MetricComparator
    groups: list[tuple[str, ...]]
    losses: Array
    mean_losses: Array
    pairs: list[PairwiseResult]
    start_counts: dict[str, float]
    unranked: list[str]
    has_excluded_trials: bool

    @property
    def gaps(self) -> list[Interval]:
        """The loss of each group after the first, minus that of the first."""
        return [pair.gap for pair in self.pairs]

    @property
    def has_winner(self) -> bool:
        """Whether the first group is significantly better than every other group."""
        return bool(self.pairs) and all(pair.is_significant for pair in self.pairs)

    @property
    def is_at_equal_time(self) -> bool:
        return len(self.groups) > 1 and len(set(self.start_counts.values())) > 1

    def get_cheapest_members(self, group_index: int) -> tuple[str, ...]:
        """Return the group's candidates with the most starts, for which its loss holds."""
        group = self.groups[group_index]
        max_count = max(self.start_counts[name] for name in group)
        return tuple(name for name in group if self.start_counts[name] == max_count)


def rank_candidates(
    candidates: Sequence[str],
    values: Array,
    comparator: MetricComparator,
    ranking_count: int,
    start_counts: Array | None = None,
    n_init: int = 1,
) -> Ranking:
    """Rank `candidates` by their differences within each seed or start.

    Bonferroni's correction counts every pair of groups, because the best one is selected from
    the same data.

    Args:
        candidates: One name for each row of `values`.
        values: The metric, as candidates x cases x seeds. A case is usually a value of k.
        ranking_count: The number of rankings that the correction covers together.
        start_counts: If given, the last axis of `values` is of independent starts, and each
            candidate is ranked on the expected best of this many.
        n_init: The start count of the trials.
    """
    if start_counts is None:
        start_counts = np.ones(len(candidates))
    trial_losses = comparator.compute_loss(mask_unshared_trials(values))
    flat_losses = trial_losses.reshape(len(candidates), -1)
    is_unranked = np.isnan(flat_losses).all(1)
    ranked_indices: list[int] = np.flatnonzero(~is_unranked).tolist()

    entries = []
    for indices in _group_identical_rows(flat_losses, ranked_indices):
        losses = trial_losses[indices[0]]
        start_count = float(start_counts[indices].max())
        if comparator.is_discrete:
            mean_loss = float(compute_mean(compute_expected_best(losses, start_count)))
        else:
            mean_loss = float(compute_mean(losses, (0, 1)))
        entries.append((indices, StartPool(losses, start_count, mean_loss)))
    entries.sort(key=lambda entry: entry[1].mean_loss)
    pools = [pool for _, pool in entries]

    comparison_count = ranking_count * math.comb(len(pools), 2)
    pairs = [
        compare_pair(
            pools[0], pool, comparison_count, n_init, comparator.is_discrete, comparator.min_gap
        )
        for pool in pools[1:]
    ]
    has_missing_loss = bool(np.isnan(flat_losses[ranked_indices]).any())
    return Ranking(
        comparator=comparator,
        groups=[tuple(candidates[index] for index in indices) for indices, _ in entries],
        losses=compute_mean(trial_losses[[indices[0] for indices, _ in entries]], 1),
        mean_losses=np.array([pool.mean_loss for pool in pools]),
        pairs=pairs,
        start_counts={candidates[index]: float(start_counts[index]) for index in ranked_indices},
        unranked=[candidates[index] for index in np.flatnonzero(is_unranked).tolist()],
        has_excluded_trials=len(ranked_indices) > 1 and has_missing_loss,
    )


def mask_unshared_trials(values: Array) -> Array:
    """Set to NaN the trials that some candidate lacks, so that failing a hard one is no advantage.

    A candidate with fewer than half as many results as another is masked entirely. Otherwise it
    would leave few trials on which to compare the others.
    """
    has_result = ~np.isnan(values.reshape(len(values), -1))
    result_counts = has_result.sum(1)
    has_enough_results = 2 * result_counts >= result_counts.max()
    is_shared_trial = has_result[has_enough_results].all(0)
    is_included = has_enough_results[:, None] & is_shared_trial
    return np.where(is_included.reshape(values.shape), values, np.nan)


def _group_identical_rows(rows: Array, indices: Sequence[int]) -> list[list[int]]:
    groups: list[list[int]] = []
    for index in indices:
        for group in groups:
            if are_identical(rows[group[0]], rows[index]):
                group.append(index)
                break
        else:
            groups.append([index])
    return groups
