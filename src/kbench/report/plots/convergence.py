"""Draws the inertia above the best found against time and iterations, as a limit is raised."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from kbench.analysis.statistics import ROUNDING_TOLERANCE, compute_mean
from kbench.contract import Array
from kbench.report.plots.axes import (
    choose_scale,
    draw_axis,
    draw_placeholder,
    use_log_scale_with_zero,
)
from kbench.report.plots.curves import create_curve_grid, draw_lines
from kbench.report.plots.figure import ReportFigure
from kbench.report.plots.legend import Legend
from kbench.report.plots.panels import Panel, PanelSelector

GAP_LABEL = "inertia above best (%)"
TOTAL_TIME_LABEL = "time with initialization (s)"

_X_LABELS = {"time": TOTAL_TIME_LABEL, "iterations": "iterations"}


def iter_convergence_figures(selector: PanelSelector) -> Iterator[ReportFigure]:
    """Yield two figures if `max_iter` or `tol` is swept."""
    settings = [axis for axis in ("max_iter", "tol") if axis in selector.swept_axes]
    if not settings or not selector.has_metric("relative_inertia"):
        return
    setting = settings[0]
    selection = selector.select_panels("relative_inertia", setting)
    for quantity in _X_LABELS:
        grid = create_curve_grid(selection, [])
        for ax, panel in zip(grid.axes, selection.panels, strict=True):
            _draw_panel(ax, panel, setting, quantity, selection.legend)
        caption = f"Inertia above the best found against {quantity}, for each {setting}."
        yield ReportFigure(
            f"convergence_{quantity}", caption + selection.describe_omissions(), grid
        )


def draw_gap_axis(ax: Axes, gaps: Array) -> None:
    """Draw a y axis for `gaps`, in percent, on which both 0 and small gaps are visible."""
    gaps = gaps[np.isfinite(gaps)]
    floor = 100 * ROUNDING_TOLERANCE
    if gaps.min() > floor:
        choose_scale(ax, "y", gaps)
    else:
        use_log_scale_with_zero(ax, "y", gaps, floor)
    draw_axis(ax, "y", GAP_LABEL)


def _draw_panel(ax: Axes, panel: Panel, setting: str, quantity: str, legend: Legend) -> None:
    if np.isnan(panel.get_values("relative_inertia")).all():
        draw_placeholder(ax)
        return
    x_values = _compute_costs(panel, setting, quantity)
    gaps = 100 * (compute_mean(panel.get_values("relative_inertia")) - 1)
    draw_lines(ax, x_values, gaps, legend)
    if (x_values == 0).any():
        use_log_scale_with_zero(ax, "x", x_values)
    else:
        choose_scale(ax, "x", x_values, min_log_decades=1)
    draw_axis(ax, "x", _X_LABELS[quantity])
    draw_gap_axis(ax, gaps)


def _compute_costs(panel: Panel, setting: str, quantity: str) -> Array:
    """Return the mean time or iteration count, as backends x inits x points."""
    if quantity == "time":
        return compute_mean(panel.get_values("total_time_s"))
    iteration_counts = compute_mean(panel.get_values("n_iter"))
    if setting == "tol":
        return iteration_counts
    # A backend that does not report `n_iter` is drawn at its limit.
    limits = [limit if limit >= 0 else np.nan for limit in panel.settings]
    return np.where(np.isnan(iteration_counts), limits, iteration_counts)
