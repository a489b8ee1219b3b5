"""The tables of results, which the page, the terminal and the directory tables/ share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, product

import numpy as np

from kbench.analysis.backend_summary import BackendSummary
from kbench.analysis.dataset_ranking import DatasetRanking
from kbench.analysis.ranking import TIME, Ranking
from kbench.analysis.result_arrays import ResultArrays
from kbench.analysis.runtime_comparison import RuntimeComparison
from kbench.analysis.statistics import ROUNDING_TOLERANCE, compute_mean, count_results
from kbench.analysis.sweep_analysis import SweepAnalysis
from kbench.metrics.registry import BUILTIN_METRICS
from kbench.report.findings import describe_summary_table
from kbench.report.labels import format_comparison_settings, format_group
from kbench.report.ranking_text import format_gap_interval
from kbench.utils.formatting import (
    format_count,
    format_duration,
    format_list,
    format_number,
    format_percent,
)

MISSING_CELL = "-"

_INERTIA_DIGITS = 5
_PLUGIN_METRIC_DIGITS = 4
_TIME_METRICS = ("time_s", "init_time_s")


@dataclass(frozen=True)
class ReportTable:
    """`name` is the base name of its files. The columns in `numeric_range` hold numbers."""

    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    numeric_range: range = range(0)
    omitted_row_count: int = 0

    @property
    def numeric_columns(self) -> list[bool]:
        return [index in self.numeric_range for index in range(len(self.header))]

    @property
    def note(self) -> str:
        if self.omitted_row_count == 0:
            return ""
        return f"{format_count(self.omitted_row_count, 'more row')} not shown."


def build_summary_table(analysis: SweepAnalysis, max_rows: int) -> ReportTable:
    """Return the table of the first screen, with a row for each backend and init."""
    labels: dict[str, str] = {}
    summaries = [(labels, summary) for summary in analysis.backend_summaries]
    title = describe_summary_table(analysis)
    return _tabulate_summaries("summary", title, summaries[:max_rows], len(summaries), analysis)


def build_dataset_summary_table(analysis: SweepAnalysis, max_rows: int) -> ReportTable:
    """Return the rows of `build_summary_table` for each dataset on its own."""
    rows_per_dataset = len(analysis.backend_summaries)
    summaries = []
    for index, arrays in enumerate(analysis.datasets[: math.ceil(max_rows / rows_per_dataset)]):
        labels = {"dataset": arrays.dataset}
        summaries += [(labels, summary) for summary in analysis.summarize_dataset(index)]
    row_count = rows_per_dataset * len(analysis.datasets)
    return _tabulate_summaries(
        "summary_by_dataset", "Summary of each dataset", summaries[:max_rows], row_count, analysis
    )


def build_ranking_table(ranking: DatasetRanking, max_rows: int) -> ReportTable:
    rows = []
    for backend, init, rank, win_count, inertia in ranking.table.head(max_rows).to_numpy():
        rows.append([backend, init, f"{rank:.2f}", str(win_count), format_number(inertia, 5)])
    return ReportTable(
        name="ranking",
        title=f"Ranking on inertia over {format_count(ranking.dataset_count, 'dataset')}",
        header=["backend", "init", "mean rank", "wins", "mean relative inertia"],
        rows=rows,
        numeric_range=range(2, 5),
        omitted_row_count=len(ranking.table) - len(rows),
    )


def build_means_table(datasets: Sequence[ResultArrays], max_rows: int) -> ReportTable:
    """Return every metric for each dataset, k and curve, at the largest n_init or budget."""
    first_dataset = datasets[0]
    row_axes = ["k", "backend", *filter(first_dataset.is_swept, ("init", "threads"))]
    row_settings = [
        (arrays, dict(zip(row_axes, indices, strict=True)))
        for arrays in datasets
        for indices in product(*(range(arrays.get_size(axis)) for axis in row_axes))
    ]
    shown_datasets = {arrays.dataset: arrays for arrays, _ in row_settings[:max_rows]}.values()
    metrics = [
        metric
        for metric in first_dataset.metrics.values()
        if any(arrays.has_metric(metric.name) for arrays in shown_datasets)
    ]

    rows = []
    for arrays, row_indices in row_settings[:max_rows]:
        indices = {"init": 0, "threads": 0} | row_indices
        settings = [str(arrays.axes[axis][index]) for axis, index in row_indices.items()]
        means = [_format_mean(metric.name, arrays, indices) for metric in metrics]
        inertia = arrays.get_values("inertia", n_init=-1, **indices)
        rows.append([arrays.dataset, *settings, *means, f"{count_results(inertia)}/{len(inertia)}"])

    title = f"Means over the seeds at n_init={first_dataset.axes['n_init'][-1]}"
    budget = first_dataset.time_budget
    if budget is not None:
        title = f"Means over the seeds at time_budget={budget:g}, times per start"
    header = ["dataset", *row_axes, *(metric.label for metric in metrics), "seeds ok"]
    numeric_range = range(len(row_axes) + 1, len(header))
    return ReportTable("means", title, header, rows, numeric_range, len(row_settings) - len(rows))


def build_time_table(
    datasets: Sequence[ResultArrays], comparison: RuntimeComparison, max_rows: int
) -> ReportTable:
    """Return a row for each dataset's ranking, and a last row for the geometric mean."""
    shown_rankings = islice(comparison.by_dataset.items(), max_rows)
    rows = [_build_time_row(dataset, ranking) for dataset, ranking in shown_rankings]
    settings = format_comparison_settings(datasets[0], comparison)
    return ReportTable(
        name="time_by_dataset",
        title=", ".join(["Time by dataset, without the initialization shown above", *settings]),
        header=["dataset", "fastest", "ratio to the next", "clear", "ranking"],
        rows=[*rows, _build_time_row("geometric mean", comparison.overall)],
        omitted_row_count=len(comparison.by_dataset) - len(rows),
    )


def _tabulate_summaries(
    name: str,
    title: str,
    summaries: Sequence[tuple[dict[str, str], BackendSummary]],
    row_count: int,
    analysis: SweepAnalysis,
) -> ReportTable:
    """Each summary comes with the cells that precede its backend, by their headers."""
    metrics = analysis.datasets[0].metrics
    items = [summary for _, summary in summaries]
    columns: list[tuple[str, Callable[[float], str], list[float]]] = [
        ("inertia gap", _format_gap, [item.inertia_gap for item in items]),
        ("at equal time", _format_gap, [item.equal_time_gap for item in items]),
        ("held-out gap", _format_gap, [item.holdout_gap for item in items]),
    ]
    columns[1:] = [column for column in columns[1:] if not np.isnan(column[2]).all()]
    for metric in items[0].scores:
        scores = [item.scores[metric] for item in items]
        columns.append((metrics[metric].label, partial(_format_value, metric), scores))
    columns += [
        ("time", format_duration, [item.time_s for item in items]),
        ("init time", format_duration, [item.init_time_s for item in items]),
        ("peak memory", "{:,.1f} MB".format, [item.peak_memory_mb for item in items]),
    ]
    label_fields = ["backend", *filter(analysis.datasets[0].is_swept, ["init"])]

    rows = []
    for index, (labels, summary) in enumerate(summaries):
        row = [*labels.values(), *(getattr(summary, field) for field in label_fields)]
        for _, format_value, values in columns:
            row.append(MISSING_CELL if math.isnan(values[index]) else format_value(values[index]))
        rows.append([*row, f"{summary.win_count}/{summary.contest_count}"])
    label_header = [*summaries[0][0], *label_fields]
    header = [*label_header, *(column[0] for column in columns), "wins"]
    numeric_range = range(len(label_header), len(header))
    return ReportTable(name, title, header, rows, numeric_range, row_count - len(rows))


def _format_gap(fraction: float) -> str:
    return format_percent(fraction if fraction > ROUNDING_TOLERANCE else 0)


def _format_mean(metric: str, arrays: ResultArrays, indices: dict[str, int]) -> str:
    if metric in _TIME_METRICS:
        mean = float(compute_mean(arrays.get_times(metric, **indices)))
    else:
        mean = float(compute_mean(arrays.get_values(metric, n_init=-1, **indices)))
    return _format_value(metric, mean)


def _format_value(metric: str, mean: float) -> str:
    if not math.isfinite(mean):
        return MISSING_CELL
    if metric in _TIME_METRICS:
        return format_duration(mean)
    if metric.endswith("inertia"):
        return format_number(mean, _INERTIA_DIGITS)
    if metric not in BUILTIN_METRICS:
        return format_number(mean, _PLUGIN_METRIC_DIGITS)
    if metric == "best_known_gap":
        return format_percent(mean)
    if metric in ("n_iter", "peak_memory_mb"):
        return f"{mean:,.1f} {BUILTIN_METRICS[metric].unit}".rstrip()
    return f"{mean:z.3f}"


def _build_time_row(row_label: str, ranking: Ranking) -> list[str]:
    order = _format_time_order(ranking)
    if not ranking.gaps:
        return [row_label, "-", "-", "-", order]
    fastest = format_group(ranking.groups[0])
    ratio = format_gap_interval(TIME, ranking.gaps[0])
    significance = "yes" if ranking.has_winner else "cannot tell"
    return [row_label, fastest, ratio, significance, order]


def _format_time_order(ranking: Ranking) -> str:
    entries = [
        f"{format_group(group)} {format_duration(seconds)}"
        for group, seconds in zip(ranking.groups, np.exp(ranking.mean_losses), strict=True)
    ]
    parts = []
    if entries:
        parts.append(format_list(entries))
    if ranking.unranked:
        parts.append(f"not ranked: {format_list(ranking.unranked)}")
    return "; ".join(parts)
