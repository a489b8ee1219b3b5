"""Scatter plots of a dataset's sample, colored by true class and by cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import color_sequences
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array

from kbench.contract import Array
from kbench.report.plots.axes import draw_axis
from kbench.report.plots.figure import FOREGROUND_COLOR, render_figure, use_report_style
from kbench.report.plots.layout import LegendEntry, PanelGrid, create_panel_grid
from kbench.storage.samples import Sample

# The size of the color-blind palette. More classes than this are not listed in the legend.
_MAX_LEGEND_CLASSES = 10
_MAX_CENTERS_WITH_LARGE_MARKERS = 30
_PANEL_HEIGHT = 2.9  # In inches.
_LIMIT_MARGIN = 0.05
# Marker areas, in square points.
_TOTAL_MARKER_AREA = 7000
_MIN_MARKER_AREA = 6
_MAX_MARKER_AREA = 36
# The y ranges for data with one feature, whose points are jittered vertically.
_JITTER_RANGE = (-1, 1)
_JITTER_BOX_RANGE = (-1.1, 1.1)
_JITTER_AXIS_RANGE = (-1.6, 1.6)
_CENTER_ENTRY = LegendEntry("center", {"marker": "X", "color": FOREGROUND_COLOR, "linestyle": ""})


@dataclass(frozen=True)
class ClusteringPanel:
    """One clustering, in the coordinates of the sample.

    Attributes:
        labels: One for each row of the sample.
        boxes: The lower and upper corners, as k x 2 x axes. NaN for an empty cluster.
    """

    title: str
    labels: Array
    centers: Array
    boxes: Array | None = None


def render_clusters_png(
    sample: Sample, labels: Array, centers: Array, title: str, boxes: Array | None = None
) -> bytes:
    """Draw one clustering, beside the true classes if the sample has them."""
    clustering = ClusteringPanel(title, np.asarray(labels), np.asarray(centers), boxes)
    with use_report_style():
        return render_figure(build_clusters_grid(sample, [clustering]).figure, "png")


def compute_bounding_boxes(sample: Sample, labels: Array, k: int) -> Array:
    boxes = np.full((k, 2, sample.points.shape[1]), np.nan)
    np.fmin.at(boxes[:, 0], labels, sample.points)
    np.fmax.at(boxes[:, 1], labels, sample.points)
    return boxes


def build_clusters_grid(sample: Sample, clusterings: Sequence[ClusteringPanel]) -> PanelGrid:
    reference_labels = clusterings[0].labels if sample.y is None else sample.y
    center_sets = [clustering.centers for clustering in clusterings]
    color_count = max(reference_labels.max() + 1, *map(len, center_sets))
    palette = _build_palette(color_count)

    titles = [clustering.title for clustering in clusterings]
    if sample.y is not None:
        titles.insert(0, "true classes")
    entries = _build_legend_entries(sample, palette)
    grid = create_panel_grid(titles, entries, _PANEL_HEIGHT)
    axes = grid.axes

    all_points = np.concatenate([sample.points, *center_sets])
    for ax in axes:
        _configure_axes(ax, sample.axes, all_points)
    if sample.y is not None:
        _draw_points(axes[0], sample, palette[sample.y])
    for ax, clustering in zip(axes[-len(clusterings) :], clusterings, strict=True):
        colors = palette[_match_color_indices(clustering.labels, reference_labels, color_count)]
        _draw_points(ax, sample, colors[clustering.labels])
        if clustering.boxes is not None:
            _draw_boxes(ax, clustering.boxes, colors)
        _draw_centers(ax, clustering.centers)
    return grid


def _build_palette(color_count: int) -> Array:
    name = "petroff10" if color_count <= _MAX_LEGEND_CLASSES else "tab20"
    return np.resize(to_rgba_array(color_sequences[name]), (color_count, 4))


def _build_legend_entries(sample: Sample, palette: Array) -> list[LegendEntry]:
    entries = [_CENTER_ENTRY]
    if len(sample.classes) <= _MAX_LEGEND_CLASSES:
        for name, color in zip(sample.classes, palette, strict=False):
            style = {"marker": "o", "color": color, "linestyle": ""}
            entries.append(LegendEntry(f"class {name}", style))
    return entries


def _match_color_indices(labels: Array, reference_labels: Array, color_count: int) -> Array:
    """Assign each cluster a distinct color, matching the largest overlaps with a class first."""
    clusters, cluster_indices = np.unique(labels, return_inverse=True)
    classes, class_indices = np.unique(reference_labels, return_inverse=True)
    contingency = np.zeros((len(clusters), len(classes)))
    np.add.at(contingency, (cluster_indices, class_indices), 1)

    color_indices = np.full(color_count, -1)
    for _ in range(min(contingency.shape)):
        row, column = np.unravel_index(contingency.argmax(), contingency.shape)
        color_indices[clusters[row]] = classes[column]
        contingency[row, :] = -1
        contingency[:, column] = -1
    unused_indices = np.setdiff1d(np.arange(color_count), color_indices)
    color_indices[color_indices < 0] = unused_indices
    return color_indices


def _pad_to_2d(points: Array, y_values: Array | float) -> Array:
    """Add `y_values` as the second coordinate of points that have only one."""
    if points.shape[-1] == 2:
        return points
    coordinates = np.broadcast_arrays(points[..., 0], y_values)
    return np.stack(coordinates, axis=-1)


def _configure_axes(ax: Axes, feature_names: Sequence[str], points: Array) -> None:
    ax.set(ylim=_JITTER_AXIS_RANGE)
    for axis_name, feature_name, values in zip("xy", feature_names, points.T, strict=False):
        low = values.min()
        high = values.max()
        extent = (high - low) or abs(high) or 1
        margin = _LIMIT_MARGIN * extent
        ax.set(**{f"{axis_name}lim": (low - margin, high + margin)})
        draw_axis(ax, axis_name, feature_name, has_grid=False)


def _draw_points(ax: Axes, sample: Sample, colors: Array) -> None:
    point_count = len(sample.points)
    jitter = np.random.default_rng(0).uniform(*_JITTER_RANGE, point_count)
    points = _pad_to_2d(sample.points, jitter)
    area = np.clip(_TOTAL_MARKER_AREA / point_count, _MIN_MARKER_AREA, _MAX_MARKER_AREA)
    ax.scatter(points[:, 0], points[:, 1], area, colors, linewidths=0, alpha=0.8, rasterized=True)


def _draw_centers(ax: Axes, centers: Array) -> None:
    marker_size = 10 if len(centers) <= _MAX_CENTERS_WITH_LARGE_MARKERS else 6
    ax.plot(
        *_pad_to_2d(centers, 0.0).T,
        markeredgecolor="white",
        markeredgewidth=0.6,
        markersize=marker_size,
        **_CENTER_ENTRY.style,
    )


def _draw_boxes(ax: Axes, boxes: Array, colors: Array) -> None:
    nonempty_indices = np.flatnonzero(~np.isnan(boxes).any(axis=(1, 2)))
    corners = _pad_to_2d(boxes[nonempty_indices], np.array(_JITTER_BOX_RANGE))
    x_values = corners[:, [0, 1, 1, 0], 0]
    y_values = corners[:, [0, 0, 1, 1], 1]
    outlines = np.stack([x_values, y_values], axis=-1)
    polygons = PolyCollection(
        list(outlines), facecolors="none", edgecolors=colors[nonempty_indices], linewidths=0.9
    )
    ax.add_collection(polygons)
