"""Labels points so that no label covers another label, and few cover a point."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from kbench.contract import Array
from kbench.report.plots.figure import ANNOTATION_FONT_SIZE, MUTED_COLOR
from kbench.report.plots.layout import CHARACTER_WIDTH, LINE_HEIGHT, get_panel_size

# In inches: the distances from a point to the nearest corner or edge of its label.
_X_OFFSETS = (0.09, 0.4, 0.8)
_Y_OFFSETS = (0.13, -0.13, 0.33, -0.33, 0.55, -0.55, 0.77, 0.99)
_POINT_RADIUS = 0.04
_MIN_LEADER_LENGTH = 0.15
_COVERED_POINT_COST = 0.7


def label_points(ax: Axes, labels: Sequence[str], points: Array, all_points: Array) -> None:
    """Label `points`, after the limits are fixed. A label for which there is no room is omitted.

    Args:
        points, all_points: In data coordinates. Labels avoid `all_points`.
    """
    size = np.array(get_panel_size(ax))
    to_axes = ax.transData - ax.transAxes
    obstacles = to_axes.transform(all_points) * size
    boxes: list[Bbox] = []
    for label, point in zip(labels, to_axes.transform(points) * size, strict=True):
        width = 0.9 * CHARACTER_WIDTH * len(label)
        candidates = [
            box
            for box in _list_positions(point, width, size[0])
            if box.y0 >= 0 and box.y1 <= size[1] + _POINT_RADIUS and not box.count_overlaps(boxes)
        ]
        if not candidates:
            continue
        costs = [_compute_cost(box, point, obstacles) for box in candidates]
        box = candidates[int(np.argmin(costs))]
        boxes.append(box)
        x, y = box.get_points().mean(axis=0) / size
        style = {"size": ANNOTATION_FONT_SIZE, "ha": "center", "va": "center_baseline"}
        ax.text(x, y, label, style, transform=ax.transAxes)
        anchor = np.clip(point, box.min, box.max)
        if np.linalg.norm(anchor - point) > _MIN_LEADER_LENGTH:
            x_values, y_values = (np.array([point, anchor]) / size).T
            ax.plot(x_values, y_values, color=MUTED_COLOR, linewidth=0.6, transform=ax.transAxes)


def _list_positions(point: Array, width: float, panel_width: float) -> list[Bbox]:
    boxes = []
    for x_offset, y_offset in product(_X_OFFSETS, _Y_OFFSETS):
        bottom = point[1] + y_offset - LINE_HEIGHT / 2
        for left in (point[0] + x_offset, point[0] - x_offset - width):
            left_in_panel = max(min(left, panel_width - width), _POINT_RADIUS)
            boxes.append(Bbox.from_bounds(left_in_panel, bottom, width, LINE_HEIGHT))
    return boxes


def _compute_cost(box: Bbox, point: Array, obstacles: Array) -> float:
    distance = np.linalg.norm(np.clip(point, box.min, box.max) - point)
    covered_count = box.padded(_POINT_RADIUS).count_contains(obstacles)
    return float(distance + _COVERED_POINT_COST * np.sqrt(covered_count))
