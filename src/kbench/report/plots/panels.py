"""Selects the datasets and settings that the panels of a figure show, for any x axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

import numpy as np

from kbench.analysis.result_arrays import ResultArrays
from kbench.analysis.sweep_analysis import SweepAnalysis
from kbench.contract import Array
from kbench.report.labels import format_setting, format_swept_settings
from kbench.report.plots.legend import Legend, build_legend

MAX_SERIES = 14

_MAX_CURVE_PANELS = 6
_MAX_DOT_PANELS = 9
_MAX_SECONDARY_PANELS = 3
# With more curves than this, each init has a separate panel.
_MAX_CURVES_PER_PANEL = 6


@dataclass(frozen=True)
class Panel:
    """One dataset, with the settings in `fixed_indices` fixed and `free_axis` free.

    Attributes:
        reference: If `free_axis` is a backend option, the dataset's arrays without that axis.
        reference_indices: The backends of `reference` that lack the option. Their curves are flat.
    """

    arrays: ResultArrays
    free_axis: str
    fixed_indices: dict[str, int]
    init_indices: Sequence[int]
    reference: ResultArrays | None
    reference_indices: Sequence[int]

    @property
    def title(self) -> str:
        arrays = self.arrays
        settings = []
        for axis in ("k", "n_init"):
            if axis in self.fixed_indices and (axis == "k" or arrays.time_budget is None):
                settings.append(format_setting(axis, arrays.axes[axis][self.fixed_indices[axis]]))
        if arrays.time_budget is not None and self.free_axis != "time_budget":
            settings.append(format_setting("time_budget", arrays.time_budget))
        if len(self.init_indices) == 1:
            settings.append(arrays.axes["init"][self.init_indices[0]])
        if "threads" in self.fixed_indices:
            settings += format_swept_settings(arrays, threads=self.fixed_indices["threads"])
        return f"{arrays.dataset}\n{', '.join(settings)}"

    @property
    def settings(self) -> tuple[Any, ...]:
        return self.arrays.axes[self.free_axis]

    @property
    def x_values(self) -> Array:
        """The coordinates of `settings`. ``max_iter=-1``, which is no limit, follows the rest."""
        values = np.array(self.settings, dtype=float)
        if self.free_axis == "max_iter":
            values[values < 0] = 3 * max(values.max(), 1)
        return values

    def get_values(self, metric: str) -> Array:
        """Return series x the panel's inits x the free setting x seeds."""
        values = self.arrays.get_values(metric, **self.fixed_indices)
        if self.reference is not None:
            constants = self.reference.get_values(metric, **self.fixed_indices)
            constants = constants[list(self.reference_indices), :, None]
            values = np.concatenate([values, constants.repeat(len(self.settings), axis=2)])
        return values[:MAX_SERIES, self.init_indices]


@dataclass(frozen=True)
class PanelSelection:
    """`total_count` includes the panels that were left out."""

    panels: list[Panel]
    total_count: int
    legend: Legend

    def describe_omissions(self) -> str:
        """Return a sentence to append to the caption, or an empty string."""
        if self.total_count == len(self.panels):
            return ""
        return f" {len(self.panels)} of {self.total_count:,} panels are shown."


class PanelSelector:
    """Divides a sweep's results into panels.

    Attributes:
        swept_axes: The numeric settings that have several values, by priority as an x axis.
    """

    def __init__(self, analysis: SweepAnalysis) -> None:
        self._analysis = analysis
        self._datasets_by_axis: dict[str, list[ResultArrays]] = {}
        for axis in ("n_init", "k", "threads"):
            datasets = [arrays for arrays in analysis.datasets if arrays.is_swept(axis)]
            if datasets:
                self._datasets_by_axis[axis] = analysis.datasets
        for axis in analysis.swept_settings:
            datasets = analysis.get_setting_arrays(axis)
            if all(_are_numbers(arrays.axes[axis]) for arrays in datasets):
                self._datasets_by_axis[axis] = datasets
        self.swept_axes = list(self._datasets_by_axis)

    def has_metric(self, metric: str) -> bool:
        all_datasets = (self._analysis.datasets, *self._datasets_by_axis.values())
        return any(arrays.has_metric(metric) for datasets in all_datasets for arrays in datasets)

    def select_panels(self, metric: str, x_axis: str | None) -> PanelSelection:
        """Return a bounded selection of panels. `x_axis` is None for a dot plot."""
        manifest = self._analysis.sweep.manifest
        datasets = self._datasets_by_axis[x_axis] if x_axis else self._analysis.datasets
        names = list(datasets[0].axes["backend"])
        references = {}
        reference_indices = []
        if x_axis and x_axis.startswith("backend."):
            references = {arrays.dataset: arrays for arrays in self._analysis.datasets}
            for index, backend in enumerate(manifest.backends):
                if x_axis.removeprefix("backend.") not in backend.swept_values:
                    reference_indices.append(index)
                    names.append(backend.name)
        legend = build_legend(self._analysis.sweep, names[:MAX_SERIES])

        datasets = [arrays for arrays in datasets if arrays.has_metric(metric)] or datasets[:1]
        # The free setting of a dot plot is the sweep's single thread limit.
        free_axis = x_axis or "threads"
        max_panels = _MAX_CURVE_PANELS if x_axis else _MAX_DOT_PANELS
        if x_axis in self.swept_axes[1:]:
            max_panels = _MAX_SECONDARY_PANELS
        init_groups = [list(range(len(manifest.inits)))]
        if x_axis and len(names) * len(manifest.inits) > _MAX_CURVES_PER_PANEL:
            init_groups = [[index] for index in init_groups[0]]
        max_combinations = max(1, max_panels // (len(datasets) * len(init_groups)))

        panels: list[Panel] = []
        total_count = 0
        for arrays in datasets:
            axis_sizes = _get_fixed_axis_sizes(arrays, metric, free_axis)
            total_count += len(init_groups) * math.prod(axis_sizes.values())
            if len(panels) == max_panels:
                continue
            selections = _sample_fixed_indices(arrays, axis_sizes, max_combinations)
            reference = references.get(arrays.dataset)
            combinations = product(selections, init_groups)
            for indices, inits in islice(combinations, max_panels - len(panels)):
                fixed = indices if free_axis == "n_init" else indices | {"n_init": -1}
                panels.append(Panel(arrays, free_axis, fixed, inits, reference, reference_indices))
        return PanelSelection(panels, total_count, legend)


def _are_numbers(values: Sequence[object]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _get_fixed_axis_sizes(arrays: ResultArrays, metric: str, free_axis: str) -> dict[str, int]:
    sizes = {axis: arrays.get_size(axis) for axis in ("k", "threads") if axis != free_axis}
    # Metrics other than time are shown only at the lowest thread limit.
    if "threads" in sizes and metric != "time_s":
        sizes["threads"] = 1
    return sizes


def _sample_fixed_indices(
    arrays: ResultArrays, axis_sizes: dict[str, int], max_combinations: int
) -> list[dict[str, int]]:
    """Return combinations of evenly spaced indices. Earlier axes have priority."""
    indices_by_axis = {}
    for axis, size in axis_sizes.items():
        count = min(size, max_combinations)
        indices_by_axis[axis] = np.linspace(0, size - 1, count).round().astype(int).tolist()
        if axis == "k" and count == 1:
            indices_by_axis[axis] = [arrays.best_k_index]
        max_combinations = max(1, max_combinations // count)
    combinations = product(*indices_by_axis.values())
    return [dict(zip(indices_by_axis, indices, strict=True)) for indices in combinations]
