"""Arranges the panels and the legend of a figure.

All lengths are in inches. Margins are fixed, because a layout engine draws each figure twice.
Every panel has a cell of the same width, so that the page can show each panel on its own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kbench.utils.formatting import truncate_middle

CELL_WIDTH = 4.4
LEFT_MARGIN = 0.95
CHARACTER_WIDTH = 0.095  # Slightly above the font's mean.
LINE_HEIGHT = 0.2
MAX_LABEL_LENGTH = 35  # In characters.

_RIGHT_MARGIN = 0.22
_TITLE_PADDING = 0.17
_BOTTOM_MARGIN = 0.58
_PANEL_HEIGHT = 2.35
_MAX_COLUMNS = 3
_LEGEND_ROW_HEIGHT = 0.26
_LEGEND_MARGIN = 0.15
_SWATCH_WIDTH = 0.42
_SWATCH_PADDING = 0.05


@dataclass(frozen=True)
class LegendEntry:
    """`style` holds keyword arguments of Matplotlib's `Line2D`."""

    label: str
    style: dict[str, Any]


@dataclass(frozen=True)
class Region:
    """The rectangle, from the figure's top left, that contains the artist whose ID is `gid`."""

    gid: str
    label: str
    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True)
class PanelGrid:
    """A figure, with a cell for each of its `axes` and a swatch for each legend entry."""

    figure: Figure
    axes: list[Axes]
    cells: list[Region]
    swatches: list[Region]


def create_panel_grid(
    titles: Sequence[str],
    legend_entries: Sequence[LegendEntry] = (),
    panel_height: float = _PANEL_HEIGHT,
    left_margin: float = LEFT_MARGIN,
) -> PanelGrid:
    """Return a figure with a panel for each title, and a legend below the panels."""
    row_count = math.ceil(len(titles) / _MAX_COLUMNS)
    column_count = math.ceil(len(titles) / row_count)
    title_lines = [_split_title(title) for title in titles]
    top_margin = _TITLE_PADDING + LINE_HEIGHT * max(map(len, title_lines))
    cell_height = top_margin + panel_height + _BOTTOM_MARGIN
    panel_width = CELL_WIDTH - left_margin - _RIGHT_MARGIN

    width = column_count * CELL_WIDTH
    height = row_count * cell_height
    swatches = _arrange_swatches(legend_entries, width, top=height)
    if swatches:
        height = swatches[-1].top + _LEGEND_ROW_HEIGHT + _SWATCH_PADDING
    grid = PanelGrid(Figure((width, height)), [], [], swatches)

    for index, lines in enumerate(title_lines):
        row, column = divmod(index, column_count)
        position = (column * CELL_WIDTH, row * cell_height)
        cell = Region(f"panel_{index}", ", ".join(lines), *position, CELL_WIDTH, cell_height)
        left = cell.left + left_margin
        bottom = height - cell.top - top_margin - panel_height
        bounds = (left / width, bottom / height, panel_width / width, panel_height / height)
        ax = grid.figure.add_axes(bounds, gid=cell.gid)
        ax.set_axis_off()  # See `draw_axis`.
        ax.set_title("\n".join(lines))
        grid.axes.append(ax)
        grid.cells.append(cell)
    for swatch, entry in zip(swatches, legend_entries, strict=True):
        _draw_legend_entry(grid.figure, swatch, entry)
    return grid


def get_panel_size(ax: Axes) -> tuple[float, float]:
    dpi = ax.figure.dpi
    return ax.bbox.width / dpi, ax.bbox.height / dpi


def _split_title(title: str) -> list[str]:
    """Return one line if the title's two lines fit in it."""
    lines = title.split("\n", 1)
    single_line = ", ".join(filter(None, lines))
    if len(single_line) <= MAX_LABEL_LENGTH:
        return [single_line]
    return [truncate_middle(line, MAX_LABEL_LENGTH) for line in lines]


def _arrange_swatches(entries: Sequence[LegendEntry], width: float, top: float) -> list[Region]:
    swatches = []
    left = _LEGEND_MARGIN
    for index, entry in enumerate(entries):
        label_width = CHARACTER_WIDTH * min(len(entry.label), MAX_LABEL_LENGTH)
        entry_width = _SWATCH_WIDTH + label_width + _LEGEND_MARGIN
        if left + entry_width > width:
            left = _LEGEND_MARGIN
            top += _LEGEND_ROW_HEIGHT
        size = (_SWATCH_WIDTH, _LEGEND_ROW_HEIGHT)
        swatches.append(Region(f"swatch_{index}", entry.label, left, top, *size))
        left += entry_width
    return swatches


def _draw_legend_entry(figure: Figure, swatch: Region, entry: LegendEntry) -> None:
    right = swatch.left + swatch.width
    x_values = [swatch.left + _SWATCH_PADDING, right - swatch.width / 2, right - _SWATCH_PADDING]
    y = figure.get_figheight() - swatch.top - swatch.height / 2
    inches = figure.dpi_scale_trans
    line = Line2D(x_values, [y] * 3, transform=inches, gid=swatch.gid, markevery=[1], **entry.style)
    figure.add_artist(line)
    label = truncate_middle(entry.label, MAX_LABEL_LENGTH)
    figure.text(right, y, label, transform=inches, va="center_baseline")
