"""Draws a metric against a swept setting, with a curve for each backend and init."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kbench.analysis.statistics import ConfidenceBand, compute_confidence_band, compute_mean
from kbench.contract import Array
from kbench.report.plots.axes import (
    DEFAULT_MIN_LOG_DECADES,
    choose_scale,
    draw_axis,
    subsample_indices,
    use_log_scale_with_zero,
)
from kbench.report.plots.layout import LegendEntry, PanelGrid, create_panel_grid
from kbench.report.plots.legend import FAILURE_ENTRY, INITIALIZATION_STYLE, Legend, get_dashes
from kbench.report.plots.panels import Panel, PanelSelection

_MAX_POINTS = 200
_MARKERS_PER_CURVE = 4
# The number of characters of tick labels that fit along a panel.
_X_AXIS_CAPACITY = 32
_MAX_PLAIN_TICK = 10_000
# Values are geometric, as 1, 2, 4, 8 are, if their last step is this many times their first.
_MIN_GEOMETRIC_STEP_RATIO = 2.5
_GEOMETRIC_MIN_LOG_DECADES = 0.9
# The crosses of failed trials cycle through these heights, as fractions of the panel's.
_FAILURE_HEIGHTS = (0.02, 0.05, 0.08, 0.11)


def create_curve_grid(selection: PanelSelection, extra_entries: Sequence[LegendEntry]) -> PanelGrid:
    entries = selection.legend.build_backend_entries()
    if len(selection.panels[0].init_indices) > 1:
        entries += selection.legend.build_init_line_entries()
    titles = [panel.title for panel in selection.panels]
    return create_panel_grid(titles, [*entries, *extra_entries])


def draw_curves(
    ax: Axes, panel: Panel, metric: str, x_axis: str, legend: Legend, is_log_x: bool = False
) -> Array:
    """Draw the curves and the x axis, and return the means that the y axis must cover.

    The time of the fits is accompanied by that of their initialization.
    """
    point_indices = subsample_indices(len(panel.settings), _MAX_POINTS)
    settings = np.array(panel.settings)[point_indices]
    x_values = panel.x_values[point_indices]
    band = compute_confidence_band(panel.get_values(metric)[:, :, point_indices])
    _draw_bands(ax, x_values, band, legend)
    draw_lines(ax, x_values, band.means, legend)
    failure_counts = np.nansum(panel.get_values("failed")[:, :, point_indices], (1, 3))
    _draw_failures(ax, x_values, failure_counts > 0, legend)
    means = band.means
    if metric == "time_s":
        init_times = compute_mean(panel.get_values("init_time_s")[:, :, point_indices])
        init_times[init_times == 0] = np.nan  # The init `native` is part of the fit.
        _draw_initialization(ax, x_values, init_times)
        means = np.append(means, init_times)
    _draw_setting_axis(ax, x_axis, settings, x_values, is_log_x)
    return means


def draw_lines(ax: Axes, x_values: Array, means: Array, legend: Legend) -> None:
    """Draw `means`, as backends x inits x points, against `x_values`, which are broadcast."""
    x_values = np.broadcast_to(x_values, means.shape)
    for index in np.ndindex(means.shape[:2]):
        backend_index, init_index = index
        phase = (backend_index + 0.5) / len(means)
        ax.plot(
            x_values[index],
            means[index],
            dashes=get_dashes(init_index),
            linewidth=legend.line_widths[backend_index],
            markevery=_select_marker_points(means[index], phase),
            **legend.get_marker_style(backend_index),
        )


def _draw_bands(ax: Axes, x_values: Array, band: ConfidenceBand, legend: Legend) -> None:
    drawn_bounds = set()
    for index in np.ndindex(band.means.shape[:2]):
        lows = band.lows[index]
        highs = band.highs[index]
        # Identical bands are drawn once, because together they would hide their lines.
        bounds = (lows.tobytes(), highs.tobytes())
        if bounds not in drawn_bounds and np.any(highs > lows):
            drawn_bounds.add(bounds)
            color = legend.colors[index[0]]
            ax.fill_between(x_values, lows, highs, color=color, alpha=0.13, linewidth=0)


def _draw_setting_axis(
    ax: Axes, x_axis: str, settings: Array, x_values: Array, is_log: bool
) -> None:
    steps = np.diff(x_values)
    is_geometric = len(steps) > 1 and steps[-1] >= _MIN_GEOMETRIC_STEP_RATIO * steps[0]
    if is_geometric and x_values[0] == 0:
        use_log_scale_with_zero(ax, "x", x_values)
    else:
        decades = _GEOMETRIC_MIN_LOG_DECADES if is_geometric else DEFAULT_MIN_LOG_DECADES
        choose_scale(ax, "x", x_values, 0 if is_log else decades)

    labels = [
        f"{value:g}" if value == position else "∞"
        for value, position in zip(settings, x_values, strict=True)
    ]
    positions = ax.xaxis.get_transform().transform(x_values)
    min_step = np.ptp(positions) * (max(map(len, labels)) + 0.5) / _X_AXIS_CAPACITY
    ticks = None
    if np.all(np.diff(positions) > min_step) and x_values[-1] <= _MAX_PLAIN_TICK:
        ticks = dict(zip(x_values, labels, strict=True))
    label = "time_budget (s)" if x_axis == "time_budget" else x_axis
    draw_axis(ax, "x", label, ticks, is_integer=bool(np.all(x_values % 1 == 0)))


def _draw_initialization(ax: Axes, x_values: Array, init_times: Array) -> None:
    for init_index in range(init_times.shape[1]):
        # Backends share their initial centers, and so these times, unless a budget is set.
        curves = {curve.tobytes(): curve for curve in init_times[:, init_index]}
        for curve in curves.values():
            (line,) = ax.plot(x_values, curve, linewidth=1, **INITIALIZATION_STYLE)
            line.set(dashes=get_dashes(init_index), markevery=_select_marker_points(curve, 0.5))


def _select_marker_points(curve: Array, phase: float) -> Array:
    """Return a mask of a few points, and of isolated points, which have no line.

    `phase`, from 0 to 1, shifts the markers so that those of different backends do not overlap.
    """
    if len(curve) <= 3 * _MARKERS_PER_CURVE:
        return np.ones(len(curve), dtype=bool)
    is_missing = np.pad(np.isnan(curve), 1, constant_values=True)
    has_marker: Array = is_missing[:-2] & is_missing[2:]
    # The square keeps some markers at the left of a logarithmic axis.
    fractions = ((np.arange(_MARKERS_PER_CURVE) + phase) / _MARKERS_PER_CURVE) ** 2
    has_marker[(fractions * len(curve)).astype(int)] = True
    return has_marker


def _draw_failures(ax: Axes, x_values: Array, has_failure: Array, legend: Legend) -> None:
    """Draw a cross at the bottom of the panel for each backend and point with `has_failure`."""
    for row, backend_index in enumerate(np.flatnonzero(has_failure.any(axis=1))):
        failed_x_values = x_values[has_failure[backend_index]]
        heights = np.full(len(failed_x_values), _FAILURE_HEIGHTS[row % len(_FAILURE_HEIGHTS)])
        style: dict[str, Any] = FAILURE_ENTRY.style | {"color": legend.colors[backend_index]}
        ax.plot(failed_x_values, heights, transform=ax.get_xaxis_transform(), **style)
