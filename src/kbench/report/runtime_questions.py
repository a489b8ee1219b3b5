"""The questions about time: which backend is fastest, and whether threads help."""

import math

import numpy as np

from kbench.analysis.backend_summary import compute_geometric_means, compute_mean_times
from kbench.analysis.runtime_comparison import RuntimeComparison, rank_thread_limits
from kbench.analysis.sweep_analysis import SweepAnalysis
from kbench.report.labels import format_comparison_settings, format_group, format_setting
from kbench.report.question import (
    MAX_DATASETS,
    Question,
    ReportFinding,
    Statement,
    merge_statements,
)
from kbench.report.ranking_text import describe_rankings, format_gap
from kbench.report.summaries import summarize_threads
from kbench.utils.formatting import format_count, format_duration, format_list, format_number


def build_runtime_question(analysis: SweepAnalysis) -> Question | None:
    comparisons = [item for item in analysis.runtime_comparisons if item.overall.groups]
    if not comparisons:
        return None
    findings = [_build_runtime_finding(analysis, comparison) for comparison in comparisons]
    summary = _summarize_runtime(analysis, comparisons[0])
    rankings = [comparison.overall for comparison in comparisons]
    return Question("Which backend is fastest?", summary, findings, rankings)


def build_threads_question(analysis: SweepAnalysis) -> Question | None:
    datasets = analysis.datasets[:MAX_DATASETS]
    if not datasets[0].is_swept("threads"):
        return None
    names = [format_setting("threads", limit) for limit in datasets[0].axes["threads"]]
    backend_count = datasets[0].get_size("backend")
    ranking_count = analysis.question_count * len(datasets) * backend_count
    rankings = []
    statements = []
    for arrays in datasets:
        for backend_index in range(backend_count):
            ranking = rank_thread_limits(arrays, backend_index, names, ranking_count)
            if ranking.groups:
                rankings.append(ranking)
                text = describe_rankings({_get_time_label(analysis): ranking})
                statements.append(Statement(arrays, text, {}, backend_index))
    findings = merge_statements(statements, len(datasets))
    return Question("Do threads help?", summarize_threads(rankings), findings, rankings)


def _get_time_label(analysis: SweepAnalysis) -> str:
    return "time per start" if analysis.sweep.manifest.time_budgets else "time"


def _format_times(analysis: SweepAnalysis, comparison: RuntimeComparison) -> dict[str, str]:
    """Return each ranked backend's fit time plus its initialization time, as ``3 ms + 1 ms``."""
    dataset_init_times = [
        compute_mean_times(arrays, "init_time_s", **comparison.setting_indices)
        for arrays in analysis.datasets
    ]
    init_times = compute_geometric_means(np.column_stack(dataset_init_times))
    backends = analysis.datasets[0].axes["backend"]
    ranking = comparison.overall
    return {
        name: f"{format_duration(seconds)} + {format_duration(init_times[backends.index(name)])}"
        for group, seconds in zip(ranking.groups, np.exp(ranking.mean_losses), strict=True)
        for name in group
    }


def _summarize_runtime(analysis: SweepAnalysis, comparison: RuntimeComparison) -> str:
    ranking = comparison.overall
    fastest = format_group(ranking.groups[0])
    times = _format_times(analysis, comparison)[ranking.groups[0][0]]
    details = [f"{times} initialization"]
    if analysis.sweep.manifest.time_budgets:
        details[0] += " per start"
    details += format_comparison_settings(analysis.datasets[0], comparison)
    suffix = f"({'; '.join(details)})"
    if not ranking.pairs:
        return f"Only {fastest} is ranked {suffix}."
    runner_up = format_group(ranking.groups[1])
    if ranking.pairs[0].is_tie:
        return f"{fastest} and {runner_up} fit equally fast {suffix}."
    speedup = format_gap(ranking.comparator, ranking.gaps[0].mean)
    qualifier = "" if ranking.has_winner else ", not significantly"
    return f"{fastest} fits {speedup} as fast as {runner_up}{qualifier} {suffix}."


def _build_runtime_finding(analysis: SweepAnalysis, comparison: RuntimeComparison) -> ReportFinding:
    dataset_count = len(comparison.by_dataset)
    context_parts = format_comparison_settings(analysis.datasets[0], comparison)
    if dataset_count > 1:
        context_parts.insert(0, f"geometric mean over {format_count(dataset_count, 'dataset')}")
    times = [f"{name} {text}" for name, text in _format_times(analysis, comparison).items()]
    sentences = [
        describe_rankings({_get_time_label(analysis): comparison.overall}),
        f"Fit + initialization: {format_list(times)}.",
    ]
    if not math.isnan(comparison.speedup_over_best_other):
        fastest_backend = comparison.overall.groups[0][0]
        speedup = format_number(comparison.speedup_over_best_other)
        sentences.append(
            f"{fastest_backend} is clearly the fastest on {comparison.win_count} of the "
            f"{dataset_count} datasets. Against each one's fastest other backend, it is "
            f"{speedup}x as fast by geometric mean."
        )
    return ReportFinding("; ".join(context_parts), " ".join(filter(None, sentences)))
