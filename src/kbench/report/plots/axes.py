"""The scales, ticks and labels of one panel."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from kbench.contract import Array
from kbench.report.plots.figure import MUTED_COLOR
from kbench.report.plots.layout import CHARACTER_WIDTH, get_panel_size
from kbench.utils.formatting import truncate_middle

DEFAULT_MIN_LOG_DECADES = 1.5

_GRID_STYLE: dict[str, Any] = {"color": "#e8e8e8", "linewidth": 0.8, "zorder": 0}
_SPINE_STYLE: dict[str, Any] = {"color": MUTED_COLOR, "linewidth": 0.9, "clip_on": False}
_TICK_STEPS = (1, 2, 5, 10)
_MAX_LOG_TICKS = 6
_MIN_LOG_TICKS = 3
_MIN_RELATIVE_RANGE = 1e-4
_LIMIT_MARGIN = 0.05
# Numbers with an exponent outside this range are written with a power of ten.
_PLAIN_EXPONENTS = range(-4, 5)
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# In inches.
_TICK_PADDING = 0.06
_X_LABEL_OFFSET = 0.3
_Y_LABEL_OFFSET = 0.73
_MAX_LABEL_OVERHANG = 0.55


def choose_scale(
    ax: Axes,
    axis_name: str,
    values: Array,
    min_log_decades: float = DEFAULT_MIN_LOG_DECADES,
    *,
    start_at_zero: bool = False,
) -> None:
    """Choose the scale and the limits of the axis ``x`` or ``y``, after `values` are drawn.

    Args:
        min_log_decades: The scale is logarithmic if the values span this many decades.
        start_at_zero: Applies only to a linear scale.
    """
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    if low > 0 and math.log10(high / low) >= min_log_decades:
        ax.set(**{f"{axis_name}scale": "log"})
    elif start_at_zero and high > 0:
        _, upper_limit = _get_limits(ax, axis_name)
        ax.set(**{f"{axis_name}lim": (0, (1 + _LIMIT_MARGIN) * upper_limit)})
    elif high - low < _MIN_RELATIVE_RANGE * abs(high):
        # Autoscaling would magnify rounding error to fill the panel.
        limits = sorted(((1 - _LIMIT_MARGIN) * high, (1 + _LIMIT_MARGIN) * high))
        ax.set(**{f"{axis_name}lim": limits})


def use_log_scale_with_zero(ax: Axes, axis_name: str, values: Array, floor: float = 0) -> None:
    """Use a scale that is linear from 0 to the first positive decade, and logarithmic above it.

    Values below `floor` lie in the linear part.
    """
    positive_values = values[values > floor]
    low, high = (positive_values.min(), positive_values.max()) if positive_values.size else (1, 1)
    threshold = 10.0 ** math.floor(math.log10(low))
    getattr(ax, f"set_{axis_name}scale")("symlog", linthresh=threshold, linscale=0.5)
    ax.set(**{f"{axis_name}lim": (-0.25 * threshold, 1.4 * high)})


def draw_axis(
    ax: Axes,
    axis_name: str,
    label: str,
    ticks: Mapping[float, str] | None = None,
    *,
    is_integer: bool = False,
    has_grid: bool = True,
) -> None:
    """Fix the limits of the axis ``x`` or ``y``, and draw its line, grid and labels.

    Matplotlib's own ticks are not used, because they take most of the time of every rendering.

    Args:
        ticks: The label of each position. By default they are chosen from the limits.
    """
    low, high = _get_limits(ax, axis_name)
    ax.set(**{f"{axis_name}lim": (low, high)})
    if ticks is None and getattr(ax, f"get_{axis_name}scale")() == "linear":
        # Decimal labels are wide, so fewer of them fit on the x axis.
        bin_count = 4 if axis_name == "x" and not is_integer else 6
        ticks, suffix = _choose_linear_ticks(low, high, bin_count, is_integer)
        label += suffix
    elif ticks is None:
        ticks = _choose_log_ticks(ax, axis_name)

    is_x = axis_name == "x"
    transform = ax.get_xaxis_transform() if is_x else ax.get_yaxis_transform()
    # Pairs are written for the x axis, and reversed for the y axis.
    step = 1 if is_x else -1
    if has_grid:
        coordinates = [np.repeat(list(ticks), 3), np.tile([0, 1, np.nan], len(ticks))]
        x_values, y_values = coordinates[::step]
        ax.add_artist(Line2D(x_values, y_values, transform=transform, **_GRID_STYLE))
    x_ends, y_ends = [[0, 1], [0, 0]][::step]
    ax.add_artist(Line2D(x_ends, y_ends, transform=ax.transAxes, **_SPINE_STYLE))

    length, depth = list(get_panel_size(ax))[::step]
    horizontal, vertical = ("center", "top") if is_x else ("right", "center_baseline")
    for position, text in ticks.items():
        x, y = [position, -_TICK_PADDING / depth][::step]
        ax.text(
            x,
            y,
            text.replace("-", "\N{MINUS SIGN}"),
            transform=transform,
            ha=horizontal,
            va=vertical,
        )
    label = truncate_middle(label, int((length + _MAX_LABEL_OVERHANG) / CHARACTER_WIDTH))
    if is_x:
        ax.text(0.5, -_X_LABEL_OFFSET / depth, label, transform=ax.transAxes, ha="center", va="top")
    else:
        offset = -_Y_LABEL_OFFSET / depth
        ax.text(offset, 0.5, label, transform=ax.transAxes, rotation=90, ha="right", va="center")


def draw_placeholder(ax: Axes, text: str = "no result") -> None:
    ax.text(0.5, 0.5, text, ha="center", color=MUTED_COLOR, transform=ax.transAxes)


def subsample_indices(count: int, max_count: int) -> Array:
    """Return at most `max_count` indices, spaced geometrically so that the first ones remain."""
    if count <= max_count:
        return np.arange(count)
    positions = np.geomspace(1, count, max_count).round().astype(int)
    return np.unique(positions - 1)


def _get_limits(ax: Axes, axis_name: str) -> tuple[float, float]:
    return ax.get_xlim() if axis_name == "x" else ax.get_ylim()


def _choose_linear_ticks(
    low: float, high: float, bin_count: int, is_integer: bool
) -> tuple[dict[float, str], str]:
    """Return the ticks, and the offset and the factor that the axis label must state."""
    locator = MaxNLocator(bin_count, steps=_TICK_STEPS, integer=is_integer)
    candidates = np.asarray(locator.tick_values(low, high))
    step = candidates[1] - candidates[0]
    positions = candidates[(candidates >= low) & (candidates <= high)]
    magnitude = max(abs(low), abs(high))
    suffix = ""
    offset = 0.0
    if step < 0.1 * _MIN_RELATIVE_RANGE * magnitude:
        offset = candidates[0]
        magnitude = high - offset
        suffix = f" {-offset:+.14g}"
    exponent = math.floor(math.log10(magnitude))
    if exponent in _PLAIN_EXPONENTS[1:]:
        exponent = 0
    else:
        suffix += f" (\N{MULTIPLICATION SIGN}{_format_power(exponent)})"
    factor = 10.0**exponent
    decimal_count = max(0, -math.floor(math.log10(1.01 * step / factor)))
    ticks = {tick: f"{(tick - offset) / factor:z.{decimal_count}f}" for tick in positions}
    return ticks, suffix


def _choose_log_ticks(ax: Axes, axis_name: str) -> dict[float, str]:
    low, high = _get_limits(ax, axis_name)
    ticks = {}
    if low <= 0:
        ticks[0.0] = "0"
        low = getattr(ax, f"{axis_name}axis").get_transform().linthresh
    exponents = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    for multiples in ((1,), (1, 3), (1, 2, 5), range(1, 10)):
        pairs = [(multiple, exponent) for exponent in exponents for multiple in multiples]
        pairs = [pair for pair in pairs if low <= pair[0] * 10.0 ** pair[1] <= high]
        if len(pairs) >= _MIN_LOG_TICKS:
            break
    if not pairs:
        return {limit: f"{limit:.3g}" for limit in (low, high)}
    is_plain = all(exponent in _PLAIN_EXPONENTS for _, exponent in pairs)
    for multiple, exponent in pairs[:: math.ceil(len(pairs) / _MAX_LOG_TICKS)]:
        position = multiple * 10.0**exponent
        prefix = "" if multiple == 1 else f"{multiple}\N{MULTIPLICATION SIGN}"
        ticks[position] = f"{position:g}" if is_plain else prefix + _format_power(exponent)
    return ticks


def _format_power(exponent: int) -> str:
    return "10" + str(exponent).translate(_SUPERSCRIPTS)
