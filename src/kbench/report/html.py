"""Builds report.html, and the figure, table and ranking files to which it links."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from kbench.analysis.sweep_analysis import SweepAnalysis
from kbench.report.caveats import describe_failures
from kbench.report.content import ReportContent
from kbench.report.findings import MAX_DATASETS, describe_seed_advice
from kbench.report.labels import format_title, format_truncated_range
from kbench.report.plots.figure import render_figure, use_report_style
from kbench.report.plots.figure_list import iter_figures
from kbench.report.plots.inline_svg import InlineFigure, split_svg
from kbench.report.plots.panels import MAX_SERIES
from kbench.report.setup_tables import build_setup_tables
from kbench.report.table_export import format_table_csv, format_table_latex
from kbench.report.tables import (
    ReportTable,
    build_dataset_summary_table,
    build_means_table,
    build_ranking_table,
    build_summary_table,
    build_time_table,
)
from kbench.storage.csv_export import format_csv
from kbench.storage.file_names import RANKING_NAME, REPORT_NAME, RESULTS_NAME
from kbench.storage.journal import OVER_BUDGET_STATUS
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_count

logger = get_logger(__name__)

_MAX_TABLE_ROWS = 200
_MAX_FAILURES = 50
_MAX_EXPANDED_FINDINGS = 6


@dataclass(frozen=True)
class _PageFigure:
    name: str
    caption: str
    parts: InlineFigure


def build_report(content: ReportContent) -> dict[str, bytes]:
    """Return the content of each file, by its path relative to the output directory."""
    sweep = content.sweep
    analysis = content.analysis
    figures, files = _render_figures(analysis)
    summary_table = build_summary_table(analysis, _MAX_TABLE_ROWS)
    result_tables = _build_result_tables(analysis)
    setup_tables = build_setup_tables(sweep.manifest)

    texts = {}
    for table in (summary_table, *result_tables, *setup_tables):
        texts[f"tables/{table.name}.csv"] = format_table_csv(table)
        texts[f"tables/{table.name}.tex"] = format_table_latex(table)
    data_names = [RESULTS_NAME]
    if analysis.dataset_ranking is not None:
        texts[RANKING_NAME] = format_csv(analysis.dataset_ranking.table)
        data_names.append(RANKING_NAME)

    questions = content.questions
    logger.debug("Rendering %s with %d figures", REPORT_NAME, len(figures))
    texts[REPORT_NAME] = _load_template().render(
        title=format_title(sweep.manifest),
        manifest=sweep.manifest,
        trial_count=len(sweep.results),
        questions=questions,
        seed_advice=describe_seed_advice(analysis, questions),
        caveats=content.caveats,
        failures=describe_failures(sweep, _MAX_FAILURES),
        failed_trial_count=int((~sweep.results["status"].isin(["ok", OVER_BUDGET_STATUS])).sum()),
        summary_table=summary_table,
        result_tables=result_tables,
        setup_tables=setup_tables,
        figures=figures,
        data_names=data_names,
        max_datasets=MAX_DATASETS,
        max_expanded_findings=_MAX_EXPANDED_FINDINGS,
        max_plotted_backends=MAX_SERIES,
    )
    return files | {name: text.encode(errors="replace") for name, text in texts.items()}


def hide_file_links(page: bytes) -> bytes:
    """Return `page` for MLflow, whose preview has a blob URL that resolves no relative link."""
    return page.replace(b"<body>", b'<body class="detached">', 1)


def _render_figures(analysis: SweepAnalysis) -> tuple[Sequence[_PageFigure], dict[str, bytes]]:
    """Return the figures of the page, and the files. The page reuses the rendering as SVG."""
    page_figures = []
    files = {}
    with use_report_style():
        for index, figure in enumerate(iter_figures(analysis)):
            logger.debug("Rendering the figure %s", figure.name)
            svg = render_figure(figure.grid.figure, "svg")
            for suffix in analysis.sweep.manifest.figure_formats:
                content = svg if suffix == "svg" else render_figure(figure.grid.figure, suffix)
                files[f"figures/{figure.name}.{suffix}"] = content
            if not figure.is_empty:
                parts = split_svg(svg, figure.grid, id_prefix=f"f{index}-")
                page_figures.append(_PageFigure(figure.name, figure.caption, parts))
    return page_figures, files


def _build_result_tables(analysis: SweepAnalysis) -> list[ReportTable]:
    datasets = analysis.datasets
    tables = []
    if analysis.dataset_ranking is not None:
        tables.append(build_ranking_table(analysis.dataset_ranking, _MAX_TABLE_ROWS))
    if len(datasets) > 1:
        tables.append(build_dataset_summary_table(analysis, _MAX_TABLE_ROWS))
        for index, comparison in enumerate(analysis.runtime_comparisons):
            table = build_time_table(datasets, comparison, _MAX_TABLE_ROWS)
            tables.append(replace(table, name=f"{table.name}_{index + 1}") if index else table)
    return [*tables, build_means_table(datasets, _MAX_TABLE_ROWS)]


def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader("kbench.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(format_count=format_count, format_range=format_truncated_range)
    return environment.get_template("report.html.j2")
