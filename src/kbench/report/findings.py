"""The questions that the report asks, with a finding for each dataset and curve."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from kbench.analysis.dataset_ranking import MAX_TESTED_CANDIDATES
from kbench.analysis.k_selection import ScorePeak, find_elbow, find_score_peak
from kbench.analysis.n_init_selection import select_n_init
from kbench.analysis.quality_comparison import EffectSize, classify_effect_size, rank_by_quality
from kbench.analysis.ranking import Ranking
from kbench.analysis.result_arrays import ResultArrays
from kbench.analysis.sweep_analysis import SweepAnalysis
from kbench.report import summaries
from kbench.report.question import (
    MAX_DATASETS,
    Question,
    ReportFinding,
    Statement,
    list_curves,
    merge_statements,
)
from kbench.report.ranking_text import describe_rankings
from kbench.report.runtime_questions import build_runtime_question, build_threads_question
from kbench.report.selection_text import (
    describe_k_by_ari,
    describe_k_without_labels,
    describe_n_init,
)
from kbench.report.setting_questions import build_setting_question
from kbench.utils.formatting import format_list, format_number

__all__ = [
    "MAX_DATASETS",
    "Question",
    "ReportFinding",
    "build_questions",
    "describe_seed_advice",
    "describe_summary_table",
]

# Above this many datasets, only the ranking over datasets covers the rest.
_MAX_COMPARED_DATASETS = 30
_INIT_EFFECT_PREFIXES = {
    EffectSize.SUBSTANTIAL: "The init matters. ",
    EffectSize.NEGLIGIBLE: "The init hardly matters. ",
    EffectSize.INCONCLUSIVE: "",
}


def build_questions(analysis: SweepAnalysis) -> list[Question]:
    """Return the questions that the sweep answers."""
    questions = [
        _build_k_question(analysis),
        _build_restarts_question(analysis),
        _build_init_question(analysis),
        _build_backend_question(analysis),
        _build_dataset_ranking_question(analysis),
        build_runtime_question(analysis),
        build_threads_question(analysis),
        *(build_setting_question(analysis, setting) for setting in analysis.swept_settings),
    ]
    return [question for question in questions if question is not None and question.findings]


def describe_seed_advice(analysis: SweepAnalysis, questions: Sequence[Question] = ()) -> str:
    """Say how many seeds would decide the open comparisons. Passing `questions` saves time."""
    questions = questions or build_questions(analysis)
    rankings = [ranking for question in questions for ranking in question.rankings]
    return summaries.summarize_required_seeds(rankings, analysis.sweep.manifest.seeds)


def describe_summary_table(analysis: SweepAnalysis) -> str:
    """Return the title of the table of `analysis.backend_summaries`."""
    manifest = analysis.sweep.manifest
    parts = [f"Means at n_init={manifest.n_inits[-1]}"]
    if manifest.time_budgets:
        parts = [f"Means at time_budget={manifest.time_budgets[-1]:g}, times per start"]
    if len(manifest.max_iters) > 1:
        parts.append(f"max_iter={manifest.max_iters[-1]}")
    if len(manifest.tols) > 1:
        parts.append(f"tol={manifest.tols[0]:g}")
    if len(manifest.threads) > 1:
        parts.append(f"threads={manifest.threads[0]}")
    arrays = analysis.datasets[0]
    if len(analysis.datasets) > 1:
        parts.append(f"over {len(analysis.datasets):,} datasets (geometric for times)")
    elif arrays.is_swept("k"):
        parts.append("over all k")
        scores = ["ARI"] if arrays.has_labels else []
        scores += [metric.label for metric in arrays.metrics.values() if metric.is_plugin]
        if scores:
            parts[-1] += f" ({format_list(scores)} at k={arrays.axes['k'][arrays.best_k_index]})"
    return ", ".join(parts)


def _select_datasets(
    analysis: SweepAnalysis, axis: str, max_count: int = MAX_DATASETS
) -> list[ResultArrays]:
    """Return the datasets that sweep `axis` and have a result."""
    datasets = analysis.datasets[:max_count]
    return [arrays for arrays in datasets if arrays.is_swept(axis) and arrays.has_metric("inertia")]


def _build_k_question(analysis: SweepAnalysis) -> Question | None:
    datasets = _select_datasets(analysis, "k")
    statements = []
    peaks_by_dataset: dict[str, list[ScorePeak]] = {}
    for arrays in datasets:
        ks = np.array(arrays.axes["k"])
        curves = list_curves(arrays)
        for backend_index, init_index in curves:
            indices = {"backend": backend_index, "init": init_index, "threads": 0, "n_init": -1}
            peak = None
            if arrays.has_metric(arrays.primary_metric):
                curve_count = analysis.question_count * len(datasets) * len(curves)
                scores = arrays.get_values(arrays.primary_metric, **indices)
                peak = find_score_peak(ks, scores, curve_count)
            if peak is not None:
                peaks_by_dataset.setdefault(arrays.dataset, []).append(peak)
            if arrays.has_labels:
                text = describe_k_by_ari(peak)
            else:
                elbow_k = find_elbow(ks, arrays.get_values("inertia", **indices))
                text = describe_k_without_labels(peak, elbow_k)
            statements.append(Statement(arrays, text, {"init": init_index}, backend_index))

    findings = merge_statements(statements, len(analysis.datasets))
    if not findings:
        return None
    summary = findings[0].text
    if peaks_by_dataset:
        labels = {"ARI" if arrays.has_labels else "The silhouette" for arrays in datasets}
        label = labels.pop() if len(labels) == 1 else "ARI or the silhouette"
        summary = summaries.summarize_peaks(peaks_by_dataset, label)
    return Question("Which k?", summary, findings)


def _build_restarts_question(analysis: SweepAnalysis) -> Question | None:
    datasets = _select_datasets(analysis, "n_init")
    selections = []
    statements = []
    for arrays in datasets:
        curves = list_curves(arrays)
        for backend_index, init_index in curves:
            starts = arrays.get_starts("inertia", backend=backend_index, init=init_index)
            curve_count = len(datasets) * len(curves)
            selection = select_n_init(arrays.axes["k"], arrays.axes["n_init"], starts, curve_count)
            if selection is not None:
                selections.append(selection)
                text = describe_n_init(selection, arrays.is_swept("k"))
                statements.append(Statement(arrays, text, {"init": init_index}, backend_index))
    if not selections:
        return None
    findings = merge_statements(statements, len(analysis.datasets))
    return Question("How many restarts?", summaries.summarize_restarts(selections), findings)


def _build_init_question(analysis: SweepAnalysis) -> Question:
    datasets = _select_datasets(analysis, "init")
    inertia_rankings = []
    statements = []
    for arrays in datasets:
        backend_indices = range(arrays.get_size("backend"))
        combinations = list(product(backend_indices, arrays.get_endpoint_indices("n_init")))
        comparison_count = analysis.question_count * len(datasets) * len(combinations)
        for backend, n_init in combinations:
            rankings = rank_by_quality(arrays, "init", comparison_count, n_init, backend=backend)
            if rankings[0].groups:
                inertia_rankings.append(rankings[0])
                prefix = _INIT_EFFECT_PREFIXES[classify_effect_size(rankings)]
                text = prefix + _describe_quality(arrays, rankings)
                statements.append(Statement(arrays, text, {"n_init": n_init}, backend))
    return _build_quality_question(analysis, "Does the init matter?", inertia_rankings, statements)


def _build_backend_question(analysis: SweepAnalysis) -> Question:
    datasets = _select_datasets(analysis, "backend", _MAX_COMPARED_DATASETS)
    init_count = len(analysis.sweep.manifest.inits)
    comparison_count = analysis.question_count * len(datasets) * init_count
    inertia_rankings = []
    statements: list[Statement] = []
    for arrays, init_index in product(datasets, range(init_count)):
        rankings = rank_by_quality(arrays, "backend", comparison_count, -1, init=init_index)
        inertia_rankings.append(rankings[0])
        if len(statements) < MAX_DATASETS * init_count:
            text = _describe_quality(arrays, rankings)
            statements.append(Statement(arrays, text, {"init": init_index}))
    title = "Which backend clusters best?"
    question = _build_quality_question(analysis, title, inertia_rankings, statements)
    summary = summaries.append_identical_results(question.summary, inertia_rankings)
    return replace(question, summary=summary)


def _build_quality_question(
    analysis: SweepAnalysis, title: str, rankings: list[Ranking], statements: list[Statement]
) -> Question:
    has_budget = bool(analysis.sweep.manifest.time_budgets)
    scope = "datasets" if len(rankings) == len(analysis.datasets) else "comparisons"
    summary = summaries.summarize_inertia(rankings, has_budget, scope)
    return Question(title, summary, merge_statements(statements, len(analysis.datasets)), rankings)


def _build_dataset_ranking_question(analysis: SweepAnalysis) -> Question | None:
    ranking = analysis.dataset_ranking
    if ranking is None or len(ranking.names) < 2:
        return None
    mean_ranks = map(format_number, ranking.table["mean_rank"])
    entries = [f"{name} {rank}" for name, rank in zip(ranking.names, mean_ranks, strict=True)]
    texts = [f"Mean ranks by inertia: {format_list(entries)}."]
    if not math.isnan(ranking.friedman_p_value):
        texts.append(f"Friedman's test gives p={format_number(ranking.friedman_p_value, 2)}.")
    tests = [
        f"{name} p={format_number(ranking.p_values[0, index], 2)}"
        for index, name in enumerate(ranking.names[1:MAX_TESTED_CANDIDATES], 1)
    ]
    texts.append(f"Holm-corrected Wilcoxon tests against {ranking.names[0]}: {format_list(tests)}.")
    effort = "time" if analysis.sweep.manifest.time_budgets else "n_init"
    return Question(
        title=f"Which ranks first at equal {effort}?",
        summary=summaries.summarize_dataset_ranking(ranking, analysis.question_count),
        findings=[ReportFinding("", " ".join(texts))],
    )


def _describe_quality(arrays: ResultArrays, rankings: Sequence[Ranking]) -> str:
    best_k = arrays.axes["k"][arrays.best_k_index]
    rankings_by_label = {}
    for ranking in rankings:
        metric = ranking.comparator.metric
        label = arrays.metrics[metric].label
        if arrays.is_swept("k"):
            label += " over all k" if ranking.comparator.is_relative else f" at k={best_k}"
        if metric != "inertia" and any(item.is_at_equal_time for item in rankings):
            label += " at equal n_init"
        rankings_by_label[label] = ranking
    return describe_rankings(rankings_by_label)
