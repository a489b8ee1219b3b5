"""A figure for each metric: curves against the swept setting, or dots if none is swept."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kbench.analysis.scaling import fit_power_law, is_size_setting
from kbench.analysis.statistics import compute_mean
from kbench.metrics.registry import BUILTIN_METRICS, MetricInfo
from kbench.report.plots.axes import (
    DEFAULT_MIN_LOG_DECADES,
    choose_scale,
    draw_axis,
    draw_placeholder,
)
from kbench.report.plots.curves import create_curve_grid, draw_curves
from kbench.report.plots.dots import create_dot_grid, draw_dots
from kbench.report.plots.figure import ANNOTATION_FONT_SIZE, ReportFigure
from kbench.report.plots.layout import LegendEntry
from kbench.report.plots.legend import FAILURE_ENTRY, INITIALIZATION_STYLE, Legend, get_marker
from kbench.report.plots.panels import Panel, PanelSelector

_COST_METRICS = ("time_s", "peak_memory_mb")
# The rows of the fitted exponents, as fractions of the panel's height.
_EXPONENT_TOP = 0.96
_EXPONENT_ROW_HEIGHT = 0.08


def iter_metric_figures(
    selector: PanelSelector, metrics: Mapping[str, MetricInfo], k_metric: str
) -> Iterator[ReportFigure]:
    """Yield each metric against the first swept setting, and a few against each other one.

    Args:
        k_metric: The metric that can be compared across k.
    """
    primary_axis = selector.swept_axes[0] if selector.swept_axes else None
    for name, metric in metrics.items():
        is_shown = metric.is_reported or name in _list_axis_metrics(primary_axis, k_metric)
        if metric.is_required or (is_shown and selector.has_metric(name)):
            yield _build_figure(name, metric, primary_axis, selector)

    for axis in selector.swept_axes[1:]:
        for name in _list_axis_metrics(axis, k_metric):
            if name in metrics:
                figure_name = re.sub(r"[^\w.-]", "_", f"{name}_by_{axis}", flags=re.ASCII)
                yield _build_figure(figure_name, metrics[name], axis, selector)


def _list_axis_metrics(axis: str | None, k_metric: str) -> tuple[str, ...]:
    """Return the metrics that a sweep of `axis` is about."""
    if axis is None:
        return ()
    if axis.startswith("dataset."):
        return (*_COST_METRICS, "ari")
    metrics_by_axis = {"k": (k_metric, "inertia"), "threads": ("time_s",)}
    return metrics_by_axis.get(axis, ("inertia", "time_s"))


def _build_figure(
    name: str, metric: MetricInfo, x_axis: str | None, selector: PanelSelector
) -> ReportFigure:
    selection = selector.select_panels(metric.name, x_axis)
    panels = selection.panels
    extra_entries = []
    if metric.name == "time_s":
        line_style = {"linewidth": 1 if x_axis else 0}
        extra_entries.append(LegendEntry("initialization", INITIALIZATION_STYLE | line_style))
    if any(np.nansum(panel.get_values("failed")) for panel in panels):
        extra_entries.append(FAILURE_ENTRY)
    create_grid = create_curve_grid if x_axis else create_dot_grid
    grid = create_grid(selection, extra_entries)

    shows_exponents = metric.name in _COST_METRICS and any(
        is_size_setting(x_axis or "", panel.settings) for panel in panels
    )
    for ax, panel in zip(grid.axes, panels, strict=True):
        _draw_panel(ax, panel, metric, x_axis, selection.legend, shows_exponents)

    subject = metric.label
    if metric.name in BUILTIN_METRICS:  # The name of a plug-in keeps its case.
        subject = subject[0].upper() + subject[1:]
    caption = f"{subject} against {x_axis}." if x_axis else f"{subject} by backend."
    if shows_exponents:
        caption += " Each exponent is the slope of a least-squares line on these axes."
    caption += selection.describe_omissions()
    return ReportFigure(name, caption, grid, not selector.has_metric(metric.name))


def _draw_panel(
    ax: Axes,
    panel: Panel,
    metric: MetricInfo,
    x_axis: str | None,
    legend: Legend,
    shows_exponents: bool,
) -> None:
    if np.isnan(panel.get_values(metric.name)).all():
        lacks_labels = metric.name == "ari" and not panel.arrays.has_labels
        draw_placeholder(ax, "no true labels" if lacks_labels else "no result")
        return
    label = f"{metric.label} ({metric.unit})" if metric.unit else metric.label
    min_log_decades = DEFAULT_MIN_LOG_DECADES if metric.is_log_scale else math.inf
    if x_axis is None:
        means = draw_dots(ax, panel, metric.name, legend)
        choose_scale(ax, "x", means, min_log_decades, start_at_zero=metric.name == "time_s")
        draw_axis(ax, "x", label)
        return
    means = draw_curves(ax, panel, metric.name, x_axis, legend, shows_exponents)
    if shows_exponents:
        _draw_exponents(ax, panel, metric.name, legend)
        means = means[means > 0]
        min_log_decades = 0
    choose_scale(ax, "y", means, min_log_decades)
    draw_axis(ax, "y", label)


def _draw_exponents(ax: Axes, panel: Panel, metric: str, legend: Legend) -> None:
    """List each backend's exponents, one for each init, where rising curves leave room."""
    y = _EXPONENT_TOP
    for index, curves in enumerate(compute_mean(panel.get_values(metric))):
        laws = [fit_power_law(panel.x_values, curve) for curve in curves]
        if not any(laws):
            continue
        exponents = ", ".join(f"{law.exponent:z.2f}" if law else "-" for law in laws)
        position: dict[str, Any] = {"transform": ax.transAxes}
        ax.plot(0.04, y, get_marker(index), color=legend.colors[index], **position)
        text = f"exponent {exponents}"
        ax.text(0.08, y, text, size=ANNOTATION_FONT_SIZE, va="center_baseline", **position)
        y -= _EXPONENT_ROW_HEIGHT
