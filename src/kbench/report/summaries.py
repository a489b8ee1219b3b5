"""Condenses the findings of each question into one short sentence, for the first screen."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from kbench.analysis.dataset_ranking import DatasetRanking
from kbench.analysis.k_selection import ScorePeak
from kbench.analysis.n_init_selection import INERTIA_TOLERANCE, NInitSelection
from kbench.analysis.ranking import HOLDOUT_INERTIA, Ranking
from kbench.analysis.statistics import ALPHA, estimate_required_seeds
from kbench.report.labels import format_group
from kbench.report.ranking_text import format_candidate, format_gap, format_record
from kbench.utils.formatting import format_list, format_number

_MAX_LISTED_ITEMS = 3


def summarize_peaks(peaks_by_dataset: Mapping[str, Sequence[ScorePeak]], metric_label: str) -> str:
    """`peaks_by_dataset` has the peak of each curve."""
    parts = []
    for dataset, peaks in peaks_by_dataset.items():
        k, curve_count = Counter(peak.k for peak in peaks).most_common(1)[0]
        part = f"k={k}"
        if len(peaks_by_dataset) > 1:
            part += f" on {dataset}"
        elif curve_count < len(peaks):
            part += f" in {curve_count} of {len(peaks)} curves"
        if all(peak.tied_ks for peak in peaks if peak.k == k):
            part += " (not significantly)"
        parts.append(part)
    return f"{metric_label} peaks at {format_list(parts, _MAX_LISTED_ITEMS)}."


def summarize_restarts(selections: Sequence[NInitSelection]) -> str:
    n_inits = selections[0].n_inits
    improving_count = sum(selection.is_still_improving for selection in selections)
    if improving_count:
        scope = f" in {improving_count} of {len(selections)} curves" if len(selections) > 1 else ""
        return f"Inertia is still improving at n_init={n_inits[-1]}{scope}."
    selected = sorted({n_inits[selection.selected_index] for selection in selections})
    subject = f"n_init={selected[0]}"
    if len(selected) > 1:
        subject += f" to {selected[-1]}, depending on the curve,"
    return f"{subject} comes within {INERTIA_TOLERANCE:.0%} of the inertia of n_init={n_inits[-1]}."


def summarize_inertia(rankings: Sequence[Ranking], is_at_equal_time: bool, scope: str) -> str:
    """Summarize the rankings on inertia. `scope` is the plural noun for what they range over."""
    metric = _describe_inertia_metric(rankings, is_at_equal_time)
    rankings = [ranking for ranking in rankings if ranking.pairs or len(ranking.start_counts) > 1]
    if not rankings:
        return "Too few of them have results to compare."
    if not any(ranking.pairs for ranking in rankings):
        return f"{format_list(rankings[0].groups[0], _MAX_LISTED_ITEMS)} give identical inertia."
    if len(rankings) == 1:
        return _summarize_one_ranking(rankings[0], metric)

    winners = [format_candidate(ranking, 0) for ranking in rankings if ranking.has_winner]
    if winners:
        (name, count), *others = Counter(winners).most_common(_MAX_LISTED_ITEMS)
        rest = "".join(f", {name} in {count}" for name, count in others)
        if len(winners) < len(rankings):
            rest += f"; no winner in {len(rankings) - len(winners)}"
        return f"{name} has the lowest {metric} in {count} of {len(rankings)} {scope}{rest}."
    losers = Counter(name for ranking in rankings for name in _list_losers(ranking))
    if losers:
        name, count = losers.most_common(1)[0]
        return f"No winner on {metric}, but {name} loses in {count} of {len(rankings)} {scope}."
    open_rankings = [item for item in rankings if not all(pair.is_tie for pair in item.pairs)]
    if not open_rankings:
        return f"They tie on {metric}."
    leaders = Counter(format_candidate(ranking, 0) for ranking in open_rankings)
    name, count = leaders.most_common(1)[0]
    return f"{name} leads on {metric} in {count} of {len(rankings)} {scope}, but not significantly."


def summarize_threads(rankings: Sequence[Ranking]) -> str:
    speedups: dict[str, list[float]] = {}
    for ranking in rankings:
        if ranking.pairs and ranking.pairs[-1].is_significant:
            speedups.setdefault(format_group(ranking.groups[0]), []).append(ranking.gaps[-1].mean)
    if not speedups:
        return "No thread limit is significantly faster than another."
    name = max(speedups, key=lambda name: len(speedups[name]))
    speedup = format_gap(rankings[0].comparator, max(speedups[name]))
    if len(rankings) == 1:
        return f"{name} fits {speedup} as fast as the slowest limit."
    return (
        f"{name} fits up to {speedup} as fast as the slowest limit, "
        f"in {len(speedups[name])} of {len(rankings)} comparisons."
    )


def summarize_dataset_ranking(ranking: DatasetRanking, question_count: int) -> str:
    mean_ranks = ranking.table["mean_rank"].tolist()
    leaders = [
        name for name, rank in zip(ranking.names, mean_ranks, strict=True) if rank == mean_ranks[0]
    ]
    mean_rank = f"mean rank {format_number(mean_ranks[0])} on {ranking.dataset_count} datasets"
    if len(leaders) > 1:
        return f"{format_list(leaders, _MAX_LISTED_ITEMS)} share the first rank ({mean_rank})."
    p_value = ranking.p_values[0, 1:].max()
    is_significant = p_value * question_count < ALPHA and not ranking.friedman_p_value >= ALPHA
    verdict = "significantly first" if is_significant else "first"
    if p_value >= ALPHA:
        return f"{leaders[0]} ranks first ({mean_rank}), but not significantly."
    return f"{leaders[0]} ranks {verdict} ({mean_rank}; corrected p={format_number(p_value, 2)})."


def summarize_required_seeds(rankings: Iterable[Ranking], seed_count: int) -> str:
    """Advise the median of the seeds that the undecided comparisons need, if there are any."""
    estimates = [
        estimate_required_seeds(pair.gap, seed_count)
        for ranking in rankings
        for pair in ranking.pairs
        if not pair.is_significant and not pair.is_tie
    ]
    estimates = [estimate for estimate in estimates if math.isfinite(estimate)]
    if not estimates:
        return ""
    advised_count = math.ceil(statistics.median_high(estimates))
    scope = "the open comparison" if len(estimates) == 1 else "most of the open comparisons"
    return f"About {advised_count:,} seeds would decide {scope} (seeds={advised_count})."


def append_identical_results(summary: str, rankings: Sequence[Ranking]) -> str:
    """Name the backends that are identical in every ranking, unless `summary` is about all."""
    if not any(ranking.pairs for ranking in rankings):
        return summary
    for group in rankings[0].groups:
        if len(group) > 1 and all(group in ranking.groups for ranking in rankings):
            names = format_list(group, _MAX_LISTED_ITEMS)
            clause = f"{names} give identical results from the same starts"
            return f"{summary.removesuffix('.')}; {clause}."
    return summary


def _describe_inertia_metric(rankings: Sequence[Ranking], is_at_equal_time: bool) -> str:
    holdout_count = sum(ranking.comparator is HOLDOUT_INERTIA for ranking in rankings)
    if holdout_count:
        name = (
            "held-out inertia" if holdout_count == len(rankings) else "held-out or fitted inertia"
        )
        return f"{name} at equal time" if is_at_equal_time else f"{name} at equal n_init"
    is_at_equal_time |= any(ranking.is_at_equal_time for ranking in rankings)
    return "inertia at equal time" if is_at_equal_time else "inertia"


def _list_losers(ranking: Ranking) -> list[str]:
    pairs = enumerate(ranking.pairs, 1)
    return [format_candidate(ranking, index) for index, pair in pairs if pair.is_significant]


def _summarize_one_ranking(ranking: Ranking, metric: str) -> str:
    leader = format_candidate(ranking, 0)
    runner_up = format_candidate(ranking, 1)
    pair = ranking.pairs[0]
    gap = format_gap(ranking.comparator, pair.gap.mean, ranking.mean_losses[1])
    if ranking.has_winner:
        return f"{leader} has the lowest {metric}: {gap} below {runner_up} ({format_record(pair)})."
    text = f"{leader} leads {runner_up} on {metric} by {gap}, not significantly"
    if pair.is_tie:
        text = f"{leader} and {runner_up} tie on {metric}"
    elif pair.is_significant:
        text = f"{leader} leads {runner_up} on {metric} by {gap}, but is no clear winner"
    losers = _list_losers(ranking)
    if losers and not pair.is_significant:
        text += f"; it beats {format_list(losers, _MAX_LISTED_ITEMS)}"
    return f"{text}."
