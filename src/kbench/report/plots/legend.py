"""The color, marker and line style of each backend and init, shared by a sweep's figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kbench.analysis.runtime_comparison import find_fixed_iteration_backends
from kbench.report.plots.figure import FOREGROUND_COLOR, MUTED_COLOR
from kbench.report.plots.layout import MAX_LABEL_LENGTH, LegendEntry
from kbench.storage.results import SweepResults
from kbench.utils.colors import assign_backend_colors
from kbench.utils.formatting import truncate_middle

FAILURE_ENTRY = LegendEntry(
    "failed trials", {"marker": "x", "markersize": 5, "linestyle": "", "color": FOREGROUND_COLOR}
)
INITIALIZATION_STYLE: dict[str, Any] = {"color": MUTED_COLOR, "marker": "|", "markersize": 8}

_INIT_DASHES = ((), (6, 2.5), (1.5, 2), (7, 2, 1.5, 2), (12, 3), (7, 2, 1.5, 2, 1.5, 2))
_MARKERS = "so^vdPX<>"  # By descending area, because later markers are drawn on top.
# In points.
_SINGLE_LINE_WIDTH = 1.8
_LINE_WIDTH_STEP = 0.8
_MIN_LINE_WIDTH = 1.3
_MAX_LINE_WIDTH = 4.2


@dataclass(frozen=True)
class Legend:
    """`labels`, `colors` and `line_widths` have one item for each backend.

    The line widths decrease, so that identical curves all remain visible.
    """

    labels: list[str]
    colors: list[str]
    line_widths: list[float]
    inits: tuple[str, ...]

    def get_marker_style(self, backend_index: int) -> dict[str, Any]:
        return {
            "marker": get_marker(backend_index),
            "color": self.colors[backend_index],
            "markersize": 5 + 1.2 * self.line_widths[backend_index],
            "markeredgecolor": "white",
            "markeredgewidth": 0.4,
        }

    def build_backend_entries(self) -> list[LegendEntry]:
        entries = []
        for index, label in enumerate(self.labels):
            style = self.get_marker_style(index) | {"linewidth": self.line_widths[index]}
            entries.append(LegendEntry(label, style))
        return entries

    def build_init_line_entries(self) -> list[LegendEntry]:
        return [
            LegendEntry(init, {"color": FOREGROUND_COLOR, "dashes": get_dashes(index)})
            for index, init in enumerate(self.inits)
        ]

    def build_init_marker_entries(self) -> list[LegendEntry]:
        entries = []
        for index, init in enumerate(self.inits):
            style = {"color": FOREGROUND_COLOR, "marker": get_marker(index), "linestyle": ""}
            entries.append(LegendEntry(init, style))
        return entries


def get_marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def get_dashes(index: int) -> tuple[float, ...]:
    return _INIT_DASHES[index % len(_INIT_DASHES)]


def build_legend(sweep: SweepResults, names: Sequence[str]) -> Legend:
    """`names` are backends, or the base names of backends whose option is on the x axis."""
    manifest = sweep.manifest
    finished_names = sweep.results["backend"][sweep.results["inertia"].notna()].unique()
    empty_names = {backend.name for backend in manifest.backends}.difference(finished_names)
    fixed_iteration_backends = find_fixed_iteration_backends(manifest)
    labels = []
    for name in names:
        suffix = ""
        if name in empty_names:
            suffix = " (no result)"
        elif name in fixed_iteration_backends:
            suffix = " (ignores tol)"
        labels.append(truncate_middle(name, MAX_LABEL_LENGTH - len(suffix)) + suffix)

    colors = assign_backend_colors([backend.name for backend in manifest.backends])
    if not colors.keys() >= set(names):
        colors = assign_backend_colors(names)
    first_width = min(_SINGLE_LINE_WIDTH + _LINE_WIDTH_STEP * (len(names) - 1), _MAX_LINE_WIDTH)
    line_widths = np.linspace(first_width, _MIN_LINE_WIDTH, len(names)).tolist()
    return Legend(labels, [colors[name] for name in names], line_widths, manifest.inits)
