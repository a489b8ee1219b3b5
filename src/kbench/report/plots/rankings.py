"""Draws the ranking over datasets: a critical-difference diagram and a performance profile."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kbench.analysis.dataset_ranking import DatasetRanking
from kbench.analysis.statistics import ROUNDING_TOLERANCE
from kbench.report.plots.axes import draw_axis, use_log_scale_with_zero
from kbench.report.plots.figure import ANNOTATION_FONT_SIZE, FOREGROUND_COLOR, ReportFigure
from kbench.report.plots.layout import LegendEntry, create_panel_grid
from kbench.report.plots.legend import get_dashes
from kbench.report.plots.panels import MAX_SERIES
from kbench.storage.manifest import Manifest
from kbench.utils.colors import assign_backend_colors
from kbench.utils.formatting import format_count, truncate_middle

# In inches.
_LEFT_MARGIN = 0.25
_ROW_HEIGHT = 0.32
_BAR_SPACING = 0.12
_PADDING = 0.15

_RANK_AXIS_FRACTION = 0.38  # The rest of the panel's width holds the names.
_MAX_RANK_TICKS = 7
_MAX_NAME_LENGTH = 19
_PROFILE_LINE_WIDTHS = (3.2, 1.4)


def iter_ranking_figures(
    manifest: Manifest, ranking: DatasetRanking | None
) -> Iterator[ReportFigure]:
    """Yield two figures, or none if there are no two rows to compare."""
    if ranking is None or len(ranking.table) < 2 or ranking.profile_ratios.size == 0:
        return
    colors = assign_backend_colors([backend.name for backend in manifest.backends])
    rows = ranking.table.head(MAX_SERIES)
    styles = [
        {"color": colors[backend], "dashes": get_dashes(manifest.inits.index(init))}
        for backend, init in zip(rows["backend"], rows["init"], strict=True)
    ]
    title = format_count(ranking.dataset_count, "dataset")
    yield _build_critical_difference_figure(ranking, title, styles)
    yield _build_profile_figure(ranking, title, styles)


def _build_critical_difference_figure(
    ranking: DatasetRanking, title: str, styles: list[dict[str, Any]]
) -> ReportFigure:
    """Follow Demšar (2006), with the best rank at the right and all names on that side."""
    ranks = ranking.table["mean_rank"].to_numpy()
    cliques = [(first, last) for first, last in ranking.cliques if first < min(last, len(styles))]
    bars_height = _PADDING + _BAR_SPACING * len(cliques)
    height = bars_height + _ROW_HEIGHT * len(styles)
    grid = create_panel_grid([title], [], height, _LEFT_MARGIN)
    (ax,) = grid.axes

    # The lines rise from the axis, so the best row is the lowest and no two lines cross.
    name_x = 1 - 0.05 * (len(ranks) - 1)
    for index, style in enumerate(styles):
        y = bars_height + _ROW_HEIGHT * (index + 0.5)
        ax.plot([ranks[index], ranks[index], name_x], [0, y, y], color=style["color"])
        name = truncate_middle(ranking.names[index], _MAX_NAME_LENGTH)
        label = f"{name} ({ranks[index]:.2f})"
        position = (name_x - 0.03 * (len(ranks) - 1), y)
        ax.text(*position, label, size=ANNOTATION_FONT_SIZE, va="center_baseline")
    overhang = 0.03 * (len(ranks) - 1)
    for index, (first, last) in enumerate(cliques):
        y = _PADDING + _BAR_SPACING * index
        # The overhang keeps the bar between equal ranks visible.
        endpoints = ranks[[first, last]] + [-overhang, overhang]
        ax.plot(endpoints, [y, y], color=FOREGROUND_COLOR, linewidth=4, clip_on=False)

    left = len(ranks) + 0.02 * (len(ranks) - 1)
    ax.set(xlim=(left, left - (left - 1) / _RANK_AXIS_FRACTION), ylim=(0, height))
    step = -(-len(ranks) // _MAX_RANK_TICKS)
    ticks = {float(rank): str(rank) for rank in range(1, len(ranks) + 1, step)}
    draw_axis(ax, "x", "mean rank of inertia (1 is best)", ticks)
    caption = (
        "Critical-difference diagram. A bar joins those that Wilcoxon tests over the datasets, "
        "with Holm's correction, do not separate."
    )
    return ReportFigure("critical_difference", caption, grid)


def _build_profile_figure(
    ranking: DatasetRanking, title: str, styles: list[dict[str, Any]]
) -> ReportFigure:
    line_widths = np.linspace(*_PROFILE_LINE_WIDTHS, len(styles))
    entries = [
        LegendEntry(name, style | {"linewidth": width})
        for name, style, width in zip(ranking.names, styles, line_widths, strict=False)
    ]
    grid = create_panel_grid([title], entries)
    (ax,) = grid.axes
    gaps = 100 * (ranking.profile_ratios - 1)
    # Smaller gaps than this lie near 0, so that a few of them do not take most of the axis.
    floor = 1e4 * ROUNDING_TOLERANCE
    use_log_scale_with_zero(ax, "x", gaps[np.isfinite(gaps)], floor)
    _, max_gap = ax.get_xlim()
    for entry, row_gaps in zip(entries, gaps, strict=False):
        x_values = np.unique([0, *row_gaps[np.isfinite(row_gaps)], max_gap])
        is_within = row_gaps <= x_values[:, None] + 100 * ROUNDING_TOLERANCE
        ax.plot(x_values, 100 * is_within.mean(axis=1), drawstyle="steps-post", **entry.style)
    ax.set_ylim(-3, 103)
    draw_axis(ax, "x", "inertia above the best mean (%)")
    draw_axis(ax, "y", "cases within it (%)")
    caption = (
        "Performance profile: the share of cases, each a dataset and a k, in which the mean "
        "inertia is within a given gap of the best. Higher is better."
    )
    return ReportFigure("performance_profile", caption, grid)
