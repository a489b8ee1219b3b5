"""Draws a metric as a dot plot, with a row for each backend and a dot for each init."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kbench.analysis.statistics import compute_confidence_band, compute_mean
from kbench.contract import Array
from kbench.report.plots.figure import ANNOTATION_FONT_SIZE
from kbench.report.plots.layout import LegendEntry, PanelGrid, create_panel_grid
from kbench.report.plots.legend import FAILURE_ENTRY, INITIALIZATION_STYLE, Legend, get_marker
from kbench.report.plots.panels import Panel, PanelSelection

# In inches. A row has the backend's name above its dots, so that a long name fits.
_LEFT_MARGIN = 0.35
_LABEL_HEIGHT = 0.26
_HEIGHT_PER_INIT = 0.14
_BOTTOM_PADDING = 0.08

_FAILURE_X = 0.015  # As a fraction of the panel's width.


def create_dot_grid(selection: PanelSelection, extra_entries: Sequence[LegendEntry]) -> PanelGrid:
    legend = selection.legend
    entries = legend.build_init_marker_entries() if len(legend.inits) > 1 else []
    titles = [panel.title for panel in selection.panels]
    return create_panel_grid(
        titles, [*entries, *extra_entries], _get_panel_height(legend), _LEFT_MARGIN
    )


def draw_dots(ax: Axes, panel: Panel, metric: str, legend: Legend) -> Array:
    """Draw the dots and the names, and return the means that the x axis must cover."""
    band = compute_confidence_band(panel.get_values(metric)[:, :, 0])
    backend_indices, init_indices = np.indices(band.means.shape)
    row_tops = np.asarray(backend_indices * _get_row_height(legend))
    y_positions: Array = row_tops + _LABEL_HEIGHT + _HEIGHT_PER_INIT * (init_indices + 0.5)
    row_transform = ax.get_yaxis_transform()

    for index in np.ndindex(band.means.shape):
        x_values = [band.lows[index], band.means[index], band.highs[index]]
        style: dict[str, Any] = {"marker": get_marker(index[1]), "markevery": [1], "markersize": 7}
        ax.plot(x_values, [y_positions[index]] * 3, color=legend.colors[index[0]], **style)
    for label, top in zip(legend.labels, row_tops[:, 0], strict=True):
        baseline = top + 0.85 * _LABEL_HEIGHT
        ax.text(0, baseline, label, transform=row_transform, size=ANNOTATION_FONT_SIZE)

    has_failure = np.nansum(panel.get_values("failed"), (2, 3)) > 0
    if has_failure.any():
        failure_y = y_positions[has_failure]
        failure_x = np.full(len(failure_y), _FAILURE_X)
        ax.plot(failure_x, failure_y, transform=row_transform, **FAILURE_ENTRY.style)

    means = band.means
    if metric == "time_s":
        init_times = compute_mean(panel.get_values("init_time_s")[:, :, 0])
        init_times[init_times == 0] = np.nan  # The init `native` is part of the fit.
        ax.plot(init_times.ravel(), y_positions.ravel(), linestyle="", **INITIALIZATION_STYLE)
        means = np.append(means, init_times)
    ax.set_ylim(_get_panel_height(legend), 0)
    ax.margins(x=0.08)
    return means


def _get_row_height(legend: Legend) -> float:
    return _LABEL_HEIGHT + _HEIGHT_PER_INIT * len(legend.inits)


def _get_panel_height(legend: Legend) -> float:
    return len(legend.labels) * _get_row_height(legend) + _BOTTOM_PADDING
