"""A dataset's results as dense arrays, in which a trial without a result is NaN."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kbench.analysis.statistics import compute_mean
from kbench.contract import Array
from kbench.metrics.registry import MetricInfo
from kbench.storage.journal import FAILED_STATUSES, JobKey
from kbench.storage.manifest import Manifest
from kbench.storage.results import SweepResults

AXES = ("backend", "init", "threads", "k", "n_init")


@dataclass(frozen=True)
class ResultArrays:
    """The results of one dataset.

    Attributes:
        axes: The values of each setting in `AXES`, and of at most one further setting.
        values_by_metric: Arrays with a dimension for each of `axes`, and a last one for the seed.
            The array ``failed`` is 1 for a trial with an error, a crash or a timeout.
        time_budget: The largest, if the sweep has budgets. The axis ``n_init`` then has size 1.
        starts_by_metric: The independent starts of all seeds at the lowest thread limit, as
            backend x init x k x start. Under a time budget, a whole trial counts as one start,
            and ``first_inertia`` is that of its first start.
    """

    dataset: str
    has_labels: bool
    axes: dict[str, tuple[Any, ...]]
    values_by_metric: dict[str, Array]
    metrics: dict[str, MetricInfo]
    time_budget: float | None = None
    starts_by_metric: dict[str, Array] = field(default_factory=dict)

    @property
    def primary_metric(self) -> str:
        """The metric that can be compared across k."""
        return "ari" if self.has_labels else "silhouette"

    @cached_property
    def best_k_index(self) -> int:
        """The index of the k with the highest mean `primary_metric`, for views of a single k.

        Without that metric, it is the k with the highest mean inertia, which has a result.
        """
        for metric in (self.primary_metric, "inertia"):
            if self.has_metric(metric):
                means = compute_mean(self.get_values(metric), self.get_other_dimensions("k"))
                return int(np.nanargmax(means))
        return 0

    def get_values(self, metric: str, **indices: int) -> Array:
        """Return the array of `metric`, without the axes that `indices` fixes."""
        selection = tuple(indices.get(axis, slice(None)) for axis in self.axes)
        return self.values_by_metric[metric][selection]

    def get_times(self, metric: str, **indices: int) -> Array:
        """Return a time at the largest n_init or, under a time budget, the time per start."""
        seconds = self.get_values(metric, n_init=-1, **indices)
        if self.time_budget is None:
            return seconds
        return np.asarray(seconds / self.get_values("n_init", n_init=-1, **indices))

    def get_starts(self, metric: str, **indices: int) -> Array:
        """Return the starts of the backend and the init that `indices` may fix."""
        selection = tuple(indices.get(axis, slice(None)) for axis in ("backend", "init"))
        return self.starts_by_metric[metric][selection]

    def has_metric(self, metric: str) -> bool:
        return metric in self.values_by_metric and not np.isnan(self.get_values(metric)).all()

    def get_size(self, axis: str) -> int:
        return len(self.axes[axis])

    def is_swept(self, axis: str) -> bool:
        return axis in self.axes and self.get_size(axis) > 1

    def get_endpoint_indices(self, axis: str) -> list[int]:
        """Return the first and the last index of `axis`, once if they are equal."""
        return sorted({0, self.get_size(axis) - 1})

    def get_other_dimensions(self, axis: str) -> tuple[int, ...]:
        """Return the dimensions of an array except that of `axis`, including the seed's."""
        return tuple(index for index, name in enumerate((*self.axes, "seed")) if name != axis)

    def limit_backends(self, max_count: int) -> "ResultArrays":
        """Return a view of the first `max_count` backends."""
        axes = self.axes | {"backend": self.axes["backend"][:max_count]}
        values = {metric: array[:max_count] for metric, array in self.values_by_metric.items()}
        return replace(self, axes=axes, values_by_metric=values)


def list_stopping_settings(manifest: Manifest) -> dict[str, tuple[Any, ...]]:
    """Return the values of the settings that end a trial, other than n_init."""
    return {
        "time_budget": manifest.time_budgets,
        "max_iter": manifest.max_iters,
        "tol": manifest.tols,
    }


def build_result_arrays(sweep: SweepResults, setting: str | None = None) -> list[ResultArrays]:
    """Return the arrays of each dataset, in the manifest's order.

    Args:
        setting: One of `list_stopping_settings`, which becomes an axis. The others are at the
            value that gives the longest fit.
    """
    manifest = sweep.manifest
    results = sweep.results
    shared_axes: dict[str, tuple[Any, ...]] = {
        "backend": tuple(backend.name for backend in manifest.backends),
        "init": manifest.inits,
        "threads": manifest.threads,
        "n_init": manifest.n_inits,
    }
    for name, values in list_stopping_settings(manifest).items():
        if name == setting:
            shared_axes[name] = values
        elif len(values) > 1:
            results = results[results[name] == values[0 if name == "tol" else -1]]

    metrics = sweep.metrics
    metric_columns = _extract_metric_columns(results, metrics)
    index_columns = {
        axis: pd.Index(values).get_indexer(results[axis]) for axis, values in shared_axes.items()
    }
    time_budget = max(manifest.time_budgets, default=None)
    if time_budget is not None:
        index_columns["n_init"] = np.zeros(len(results), int)
    k_column = results["k"].to_numpy(int)
    seed_column = results["seed"].to_numpy(int)
    rows_by_dataset = results.groupby("dataset").indices

    dataset_arrays = []
    for dataset in manifest.datasets:
        axes = dict.fromkeys(AXES, dataset.k_values) | shared_axes
        rows = rows_by_dataset.get(dataset.name, np.arange(0))
        indices_by_axis = {axis: column[rows] for axis, column in index_columns.items()}
        indices_by_axis["k"] = np.searchsorted(dataset.k_values, k_column[rows])
        indices = [indices_by_axis[axis] for axis in axes]

        shape = (len(metric_columns), *map(len, axes.values()), manifest.seeds)
        arrays = np.full(shape, np.nan)
        arrays[:, *indices, seed_column[rows]] = [
            column[rows] for column in metric_columns.values()
        ]
        values_by_metric = dict(zip(metric_columns, arrays, strict=True))
        dataset_arrays.append(
            ResultArrays(
                dataset.name, dataset.is_labeled, axes, values_by_metric, metrics, time_budget
            )
        )
    if setting is None:
        _add_starts(sweep, dataset_arrays)
        for result_arrays in dataset_arrays:
            _add_relative_holdout_inertia(result_arrays)
    return dataset_arrays


def _extract_metric_columns(
    results: pd.DataFrame, metrics: dict[str, MetricInfo]
) -> dict[str, Array]:
    is_ok = (results["status"] == "ok").to_numpy()
    columns = {}
    for metric in (*metrics, "relative_inertia", "best_known_gap", "n_init"):
        values = results[metric].to_numpy(float, na_value=np.nan)
        columns[metric] = np.where(is_ok & np.isfinite(values), values, np.nan)
    columns["total_time_s"] = columns["time_s"] + columns["init_time_s"]
    columns["failed"] = results["status"].isin(FAILED_STATUSES).to_numpy(float)
    return columns


def _add_starts(sweep: SweepResults, datasets: list[ResultArrays]) -> None:
    """Fill `starts_by_metric` with the starts of the jobs whose last trial has a result."""
    manifest = sweep.manifest
    n_init = manifest.n_inits[-1]
    lowest_by_case = sweep.results.groupby(["dataset", "k"])["inertia"].min().to_dict()
    for arrays in datasets:
        trials = arrays.get_values("inertia", threads=0, n_init=-1)
        starts = np.repeat(trials[..., None], n_init, -1)
        backends, inits, threads, ks, _ = arrays.axes.values()
        first_inertia = trials.copy()
        if n_init > 1 or manifest.time_budgets:
            for backend, init, k, seed in np.argwhere(~np.isnan(trials)).tolist():
                key = (arrays.dataset, backends[backend], ks[k], inits[init], seed, threads[0])
                record = sweep.jobs[JobKey(*key, manifest.max_iters[-1], manifest.tols[0])]
                first_inertia[backend, init, k, seed] = record.inertia[0]
                if n_init > 1:
                    starts[backend, init, k, seed] = record.inertia[:n_init]
        starts = starts.reshape(*trials.shape[:-1], -1)
        lowest = np.array([lowest_by_case.get((arrays.dataset, k), np.nan) for k in ks])
        arrays.starts_by_metric["inertia"] = starts
        arrays.starts_by_metric["first_inertia"] = first_inertia
        arrays.starts_by_metric["relative_inertia"] = _normalize_inertia(starts, lowest)


def _add_relative_holdout_inertia(arrays: ResultArrays) -> None:
    if not arrays.has_metric("holdout_inertia"):
        return
    inertia = arrays.get_values("holdout_inertia")
    trials = inertia.reshape(len(inertia), -1, arrays.get_size("k"), math.prod(inertia.shape[-2:]))
    lowest = np.fmin.reduce(inertia, arrays.get_other_dimensions("k"))
    relative_inertia = _normalize_inertia(trials, lowest)
    arrays.values_by_metric["relative_holdout_inertia"] = relative_inertia.reshape(inertia.shape)


def _normalize_inertia(starts: Array, lowest: Array) -> Array:
    """Divide by each k's lowest inertia. If that is 0, measure the excess in units of the mean."""
    scales = np.where(lowest > 0, lowest, compute_mean(starts, (0, 1, 3)))
    scales = np.where(scales > 0, scales, 1)
    return np.asarray(1 + (starts - lowest[:, None]) / scales[:, None])
