"""Describes rankings and their confidence intervals in sentences."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from kbench.analysis.pairwise_comparison import PairwiseResult
from kbench.analysis.ranking import MetricComparator, Ranking
from kbench.analysis.statistics import Interval
from kbench.report.labels import format_group
from kbench.utils.formatting import format_list, format_number, format_percent

_MAX_LOG_RATIO = 700  # math.exp overflows above 709.


def format_gap(comparator: MetricComparator, gap: float, higher_loss: float = 1.0) -> str:
    """Return a ratio of times, a percentage of `higher_loss`, or a difference of scores."""
    if comparator.metric == "time_s":
        return f"{format_number(math.exp(min(gap, _MAX_LOG_RATIO)))}x"
    if comparator.is_relative:
        return format_percent(min(gap / higher_loss, 1))
    return format_number(gap, digits=2)


def format_gap_interval(
    comparator: MetricComparator, gap: Interval, higher_loss: float = 1.0
) -> str:
    """Return ``4.3% (2.3% to 6.3%)``. A relative gap is a fraction of `higher_loss`."""
    mean = format_gap(comparator, gap.mean, higher_loss)
    if math.isnan(gap.low):
        return mean
    low = format_gap(comparator, gap.low, higher_loss)
    high = format_gap(comparator, gap.high, higher_loss)
    if gap.low == gap.high:
        return f"{mean} (in every seed)"
    return f"{mean} ({low} to {high})"


def format_record(pair: PairwiseResult) -> str:
    return f"won {pair.win_count:,}, tied {pair.tie_count:,}, lost {pair.loss_count:,}"


def format_candidate(ranking: Ranking, group_index: int) -> str:
    return format_group(ranking.get_cheapest_members(group_index))


def describe_rankings(rankings_by_metric_label: Mapping[str, Ranking]) -> str:
    """Describe rankings of the same candidates: identical results, gaps and excluded trials."""
    rankings = rankings_by_metric_label
    sentences = _describe_identical_results(rankings)
    for metric_label, ranking in rankings.items():
        if ranking.is_at_equal_time:
            sentences.append(_describe_start_counts(ranking))
            metric_label += " at equal time"
        if ranking.pairs:
            sentences.append(_describe_gaps(ranking, metric_label))

    first_ranking = next(iter(rankings.values()))
    if first_ranking.unranked:
        unranked = format_list(first_ranking.unranked)
        sentences.append(f"Not ranked, with too few results: {unranked}.")
    if first_ranking.has_excluded_trials:
        sentences.append("Only trials that all of them finished are compared.")
    return " ".join(sentences)


def _describe_identical_results(rankings: Mapping[str, Ranking]) -> list[str]:
    metric_labels_by_group: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for metric_label, ranking in rankings.items():
        for group in ranking.groups:
            if len(group) > 1:
                metric_labels_by_group[group].append(metric_label)
    return [
        f"{format_list(group)} give identical {format_list(metric_labels)}."
        for group, metric_labels in metric_labels_by_group.items()
    ]


def _describe_start_counts(ranking: Ranking) -> str:
    counts = [f"{count:,.1f} of {name}" for name, count in ranking.start_counts.items()]
    text = f"Starts that take equal time, initialization included: {format_list(counts)}."
    run_count = ranking.losses.shape[1]
    if max(ranking.start_counts.values()) > run_count:
        text += f" Only {run_count:,} of each were run, so the cheaper ones may do better."
    return text


def _get_wording(comparator: MetricComparator) -> tuple[str, str]:
    """Complete "a has the ... time: 2x ... b"."""
    if comparator.metric == "time_s":
        return "shortest", "as fast as"
    if comparator.compute_loss is np.negative:
        return "highest", "above"
    return "lowest", "below"


def _describe_gaps(ranking: Ranking, metric_label: str) -> str:
    comparator = ranking.comparator
    superlative, comparative = _get_wording(comparator)
    leader = format_candidate(ranking, 0)
    significant_gaps = []
    inconclusive_gaps = []
    for index, pair in enumerate(ranking.pairs, 1):
        loss = ranking.mean_losses[index]
        gap = format_gap(comparator, pair.gap.mean, loss)
        # Where the exact test overrules the interval, the interval would mislead.
        if not comparator.is_discrete or pair.is_significant == (pair.gap.low > 0):
            gap = format_gap_interval(comparator, pair.gap, loss)
        text = f"{gap} {comparative} {format_candidate(ranking, index)}"
        if comparator.is_discrete:
            text += f" ({format_record(pair)})"
        if pair.is_significant:
            significant_gaps.append(text)
        else:
            inconclusive_gaps.append(text)

    if not inconclusive_gaps:
        return f"{leader} has the {superlative} {metric_label}: {format_list(significant_gaps)}."
    text = f"No winner on {metric_label}: {leader} is {format_list(inconclusive_gaps)}."
    if significant_gaps:
        text += f" It is significantly ahead of the rest: {format_list(significant_gaps)}."
    return text
