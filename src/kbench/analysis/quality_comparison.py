"""Ranks the values of one setting on inertia, on ARI and on the user's metrics."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from kbench.analysis.equal_time import compute_start_counts
from kbench.analysis.ranking import (
    HOLDOUT_INERTIA,
    INERTIA,
    MetricComparator,
    Ranking,
    mask_unshared_trials,
    rank_candidates,
)
from kbench.analysis.result_arrays import ResultArrays
from kbench.analysis.statistics import are_identical, compute_mean
from kbench.contract import Array

# Enough seeds make any gap significant, so a gap must also exceed 1% of inertia or 0.01 of ARI.
_MAX_NEGLIGIBLE_GAP = 0.01


class EffectSize(Enum):
    SUBSTANTIAL = auto()
    NEGLIGIBLE = auto()
    INCONCLUSIVE = auto()


def rank_by_quality(
    arrays: ResultArrays, axis: str, comparison_count: int, n_init_index: int, **indices: int
) -> list[Ranking]:
    """Rank the values of `axis` on inertia at equal time over all k, and on the scores at one k.

    The scores are compared only at `arrays.best_k_index`: at a wrong k, a worse fit can score
    higher. They are compared at equal n_init, because only a trial's best start has them.
    The first ranking decides the verdict. If rows are held out, it is on their inertia, likewise
    at equal n_init.

    Args:
        axis: ``backend`` or ``init``. `indices` fixes the other.
        comparison_count: The number of calls that Bonferroni's correction covers together.
    """
    names = arrays.axes[axis]
    comparators = _list_score_comparators(arrays)
    has_holdout = arrays.has_metric("holdout_inertia")
    ranking_count = comparison_count * (1 + has_holdout + len(comparators))
    n_init = arrays.axes["n_init"][n_init_index]
    inertia = arrays.get_starts("relative_inertia", **indices)
    start_counts = find_start_counts(arrays, n_init, **indices)
    rankings = [rank_candidates(names, inertia, INERTIA, ranking_count, start_counts, n_init)]
    if has_holdout:
        holdout_inertia = arrays.get_values(
            "relative_holdout_inertia", threads=0, n_init=n_init_index, **indices
        )
        rankings.insert(0, rank_candidates(names, holdout_inertia, HOLDOUT_INERTIA, ranking_count))
    for comparator in comparators:
        scores = arrays.get_values(comparator.metric, threads=0, n_init=n_init_index, **indices)
        best_k_scores = scores[:, [arrays.best_k_index]]
        rankings.append(rank_candidates(names, best_k_scores, comparator, ranking_count))
    if arrays.time_budget is None:
        return rankings
    return [_tie_equivalent_candidates(item, arrays, axis, **indices) for item in rankings]


def find_start_counts(arrays: ResultArrays, n_init: int, **indices: int) -> Array:
    """Return the start counts at equal time of the backends of one init, or vice versa."""
    seconds = arrays.get_values("total_time_s", threads=0, n_init=-1, **indices)
    if arrays.time_budget is not None:
        return np.ones(len(seconds))  # The trials already take equal time.
    return compute_start_counts(compute_mean(mask_unshared_trials(seconds), 1), n_init)


def classify_effect_size(rankings: Sequence[Ranking]) -> EffectSize:
    """Classify by whether any gap is significant and large, or every interval is small."""
    negligible_flags = []
    for ranking in rankings:
        if ranking.comparator.metric not in ("inertia", "holdout_inertia", "ari"):
            continue  # The scale of a user's metric is unknown.
        for pair, mean_loss in zip(ranking.pairs, ranking.mean_losses[1:], strict=True):
            threshold = _MAX_NEGLIGIBLE_GAP
            if ranking.comparator.is_relative:
                threshold *= mean_loss
            if pair.is_significant and pair.gap.mean > threshold:
                return EffectSize.SUBSTANTIAL
            negligible_flags.append(pair.gap.high <= threshold)
    if negligible_flags and all(negligible_flags):
        return EffectSize.NEGLIGIBLE
    return EffectSize.INCONCLUSIVE


def _tie_equivalent_candidates(
    ranking: Ranking, arrays: ResultArrays, axis: str, **indices: int
) -> Ranking:
    """Tie the candidates that agree on each first start and do not differ in cost.

    Under a time budget, only timing noise gives one of them an extra start.
    """
    names = arrays.axes[axis]
    first_inertia = arrays.get_starts("first_inertia", **indices).reshape(len(names), -1)
    seconds = arrays.get_times("total_time_s", threads=0, **indices)
    start_counts = compute_start_counts(compute_mean(seconds, 1), 1)
    pairs = []
    for group, pair in zip(ranking.groups[1:], ranking.pairs, strict=True):
        leader = names.index(ranking.groups[0][0])
        other = names.index(group[0])
        has_same_cost = start_counts[leader] == start_counts[other]
        if has_same_cost and are_identical(first_inertia[leader], first_inertia[other]):
            pairs.append(replace(pair, is_significant=False, is_tie=True))
        else:
            pairs.append(pair)
    return replace(ranking, pairs=pairs)


def _list_score_comparators(arrays: ResultArrays) -> list[MetricComparator]:
    comparators = []
    for name, metric in arrays.metrics.items():
        is_score = name == "ari" or metric.is_plugin
        if is_score and metric.greater_is_better is not None and arrays.has_metric(name):
            compute_loss = np.negative if metric.greater_is_better else np.positive
            comparators.append(MetricComparator(name, compute_loss))
    return comparators
