"""Draws quality against time, with the Pareto front."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from kbench.analysis.pareto import TradeOff, compute_trade_off, find_pareto_front
from kbench.analysis.result_arrays import ResultArrays
from kbench.contract import Array
from kbench.report.labels import format_swept_settings
from kbench.report.plots.annotations import label_points
from kbench.report.plots.axes import choose_scale, draw_axis, draw_placeholder, subsample_indices
from kbench.report.plots.convergence import TOTAL_TIME_LABEL, draw_gap_axis
from kbench.report.plots.figure import FOREGROUND_COLOR, ReportFigure
from kbench.report.plots.layout import LegendEntry, create_panel_grid
from kbench.report.plots.legend import Legend, get_marker
from kbench.utils.formatting import truncate_middle

_MAX_PANELS = 6
_MAX_N_INITS = 60
_MAX_N_INITS_WITH_LARGE_MARKERS = 5
_MAX_FRONT_LABELS = 4
_MAX_LABELS = 8
_MAX_NAME_LENGTH = 26
_FRONT_ENTRY = LegendEntry(
    "Pareto front", {"color": FOREGROUND_COLOR, "linewidth": 0.9, "drawstyle": "steps-post"}
)


def iter_pareto_figures(
    datasets: Sequence[ResultArrays], legend: Legend, fixed_iteration_backends: Sequence[str]
) -> Iterator[ReportFigure]:
    """Yield one figure of the backends in `legend`, or none without results.

    `fixed_iteration_backends` have hollow markers and are excluded from the front.
    """
    datasets = [arrays for arrays in datasets if arrays.has_metric("inertia")]
    shown_datasets = datasets[:_MAX_PANELS]
    if not shown_datasets:
        return
    entries = [
        LegendEntry(label, {"color": color, "linewidth": 7, "solid_capstyle": "butt"})
        for label, color in zip(legend.labels, legend.colors, strict=True)
    ]
    entries += [*legend.build_init_marker_entries(), _FRONT_ENTRY]
    grid = create_panel_grid([arrays.dataset for arrays in shown_datasets], entries)
    for ax, arrays in zip(grid.axes, shown_datasets, strict=True):
        _draw_panel(ax, arrays.limit_backends(len(legend.labels)), legend, fixed_iteration_backends)

    caption = (
        "Quality against time, for each backend, init, thread limit and n_init, over all k. "
        "The front joins the means that no other beats on both; it is not a significance test."
    )
    if shown_datasets[0].is_swept("n_init"):
        caption += " \N{MULTIPLICATION SIGN}10 stands for n_init=10."
    if fixed_iteration_backends:
        caption += " Hollow points are of backends that ignore tol, and are not on the front."
    if len(datasets) > len(shown_datasets):
        caption += f" {len(shown_datasets)} of {len(datasets)} datasets are shown."
    yield ReportFigure("pareto", caption, grid)


def _draw_panel(
    ax: Axes, arrays: ResultArrays, legend: Legend, fixed_iteration_backends: Sequence[str]
) -> None:
    trade_off = compute_trade_off(arrays)
    if np.isnan(trade_off.relative_inertia).all():
        draw_placeholder(ax, "no inertia above zero to compare")
        return
    # backend x init x threads x n_init x (seconds, gap in percent)
    points = np.stack([trade_off.seconds, 100 * (trade_off.relative_inertia - 1)], axis=-1)
    is_excluded = np.isin(arrays.axes["backend"], fixed_iteration_backends)
    _draw_points(ax, points, legend, is_excluded)
    front = _find_front(trade_off, is_excluded)
    if front:
        seconds, gaps = np.array([points[index] for index in front]).T
        # The last step extends to the slowest point of the panel.
        seconds = np.append(seconds, np.nanmax(trade_off.seconds))
        ax.plot(seconds, np.append(gaps, gaps[-1]), **_FRONT_ENTRY.style)
    ax.margins(0.1)
    choose_scale(ax, "x", trade_off.seconds, min_log_decades=1, start_at_zero=True)
    draw_axis(ax, "x", TOTAL_TIME_LABEL)
    draw_gap_axis(ax, points[..., 1])

    labeled_indices = _select_labeled_points(front, points[..., 1])
    labels = [_format_label(arrays, index) for index in labeled_indices]
    labeled_points = np.array([points[index] for index in labeled_indices])
    label_points(ax, labels, labeled_points, points[~np.isnan(points).any(axis=-1)])


def _draw_points(ax: Axes, points: Array, legend: Legend, is_excluded: Array) -> None:
    n_init_count = points.shape[3]
    points = points[:, :, :, subsample_indices(n_init_count, _MAX_N_INITS)]
    marker_size = 7.5 if n_init_count <= _MAX_N_INITS_WITH_LARGE_MARKERS else 4
    for backend_index, init_index in np.ndindex(points.shape[:2]):
        color = legend.colors[backend_index]
        ax.plot(
            *points[backend_index, init_index].reshape(-1, 2).T,
            get_marker(init_index),
            color=color,
            markerfacecolor="none" if is_excluded[backend_index] else color,
            markersize=marker_size,
            alpha=0.85,
        )


def _find_front(trade_off: TradeOff, is_excluded: Array) -> list[tuple[int, ...]]:
    """Return the indices of the points on the front, by ascending time."""
    is_candidate = ~np.isnan(trade_off.relative_inertia)
    is_candidate[is_excluded] = False
    order = find_pareto_front(
        trade_off.seconds[is_candidate], trade_off.relative_inertia[is_candidate]
    )
    return [tuple(index) for index in np.argwhere(is_candidate)[order].tolist()]


def _select_labeled_points(front: Sequence[tuple[int, ...]], gaps: Array) -> list[tuple[int, ...]]:
    """Return points along the front, then the best point of each backend that has none yet."""
    count = len(front) if gaps[0].size == 1 else min(len(front), _MAX_FRONT_LABELS)
    positions = np.linspace(0, len(front) - 1, count).round().astype(int)
    indices = [front[position] for position in positions]
    labeled_backends = {index[0] for index in indices}
    for backend_index, backend_gaps in enumerate(gaps):
        if backend_index not in labeled_backends and not np.isnan(backend_gaps).all():
            best_index = np.unravel_index(np.nanargmin(backend_gaps), backend_gaps.shape)
            indices.append((backend_index, *map(int, best_index)))
    return indices[:_MAX_LABELS]


def _format_label(arrays: ResultArrays, index: tuple[int, ...]) -> str:
    """The init is not named, because the marker shows it."""
    backend_index, _, threads_index, n_init_index = index
    name = truncate_middle(arrays.axes["backend"][backend_index], _MAX_NAME_LENGTH)
    if arrays.is_swept("n_init"):
        name += f" \N{MULTIPLICATION SIGN}{arrays.axes['n_init'][n_init_index]}"
    return ", ".join([name, *format_swept_settings(arrays, threads=threads_index)])
