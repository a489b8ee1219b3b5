"""Converts a sweep to MLflow runs: one for each curve, and a summary run for the files."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import yaml

from kbench.storage.file_names import CONFIG_NAME
from kbench.storage.journal import FAILED_STATUSES
from kbench.storage.manifest import BackendInfo, DatasetInfo
from kbench.storage.results import SweepResults
from kbench.tracking.runs import RunData, describe_datasets
from kbench.tracking.steps import StepAxis, build_step_axis, select_step_column
from kbench.utils.colors import assign_backend_colors
from kbench.utils.formatting import format_range

_SUMMARY_COLOR = "#999999"
# The base color, a lighter and a darker one: each a weight and the gray level that it blends in.
_SHADES = [(0.0, 0), (0.5, 255), (0.45, 0)]


@dataclass(frozen=True)
class _Curve:
    """The `trials` that differ only in the seed and on `axis`. `key` has their common values."""

    key: dict[str, Any]
    axis: StepAxis
    trials: pd.DataFrame


def build_summary_run(sweep: SweepResults) -> RunData:
    settings, dataset_settings = _read_settings(sweep)
    settings["dataset"] = list(dataset_settings)
    settings["command"] = sweep.manifest.command
    tags = _build_common_tags(sweep)
    tags["step"] = select_step_column(sweep, _list_swept_columns(sweep.results))
    return RunData(
        name=f"report and files · {tags['folder']}",
        params=_format_params(settings),
        tags=tags | {"kind": "summary", "mlflow.runColor": _SUMMARY_COLOR},
        failed=sweep.has_failures,
        datasets=describe_datasets(sweep.manifest.datasets),
    )


def build_curve_runs(sweep: SweepResults) -> list[RunData]:
    """Return a run for each combination of the swept values, except those that are its steps."""
    settings, dataset_settings = _read_settings(sweep)
    backends = {backend.name: backend for backend in sweep.manifest.backends}
    datasets = {dataset.name: dataset for dataset in sweep.manifest.datasets}
    tags = _build_common_tags(sweep)
    curves = list(_iter_curves(sweep))
    # The dashboard shows only the start of a name, so what differs between the curves is first.
    name_columns = list(dict.fromkeys(["backend", *_find_varying_columns(curves), "dataset"]))
    colors = assign_backend_colors(list(backends))
    curve_counts = Counter[str]()

    runs = []
    for curve in curves:
        trials = curve.trials
        backend = backends[trials["backend"].iloc[0]]
        dataset_names = trials["dataset"].unique().tolist()
        params = _format_params(settings | {"k": trials["k"].unique().tolist()} | curve.key)
        params |= _format_params(dataset_settings[dataset_names[0]], "dataset.")
        params |= _format_params(backend.options, "backend.")
        params |= _format_params({"ignores": backend.ignores or None})
        if curve.axis.column in _list_swept_columns(trials):
            params[curve.axis.column] = _format_swept_values(curve, backends, datasets)
        color = _compute_shade(colors[backend.name], curve_counts[backend.name])
        curve_counts[backend.name] += 1
        name_parts = _format_name_parts(curve.key, name_columns)
        run = RunData(
            name=" · ".join([*name_parts, f"step={curve.axis.label}", tags["folder"]]),
            params=params,
            tags=tags | {"kind": "curve", "step": curve.axis.column, "mlflow.runColor": color},
            metrics=_compute_curve_metrics(curve, list(sweep.metrics)),
            failed=bool(trials["status"].isin(FAILED_STATUSES).any()),
            datasets=describe_datasets(datasets[name] for name in dataset_names),
            description=curve.axis.description,
        )
        runs.append(run)
    return runs


def _iter_curves(sweep: SweepResults) -> Iterator[_Curve]:
    manifest = sweep.manifest
    results = sweep.results
    datasets = {dataset.name: dataset for dataset in manifest.datasets}
    backends = {backend.name: backend for backend in manifest.backends}
    key_columns = ["dataset", "backend", "init", "threads", "k"]
    key_columns += [column for column in ("max_iter", "tol") if results[column].nunique() > 1]
    base_names = [
        results["dataset"].map({name: info.base_name for name, info in datasets.items()}),
        results["backend"].map({name: info.base_name for name, info in backends.items()}),
    ]
    axes: dict[str, StepAxis] = {}
    for _, family in results.groupby(base_names, sort=False):
        step_column = select_step_column(sweep, _list_swept_columns(family))
        if step_column not in axes:
            axes[step_column] = build_step_axis(results, step_column)
        keys = family[key_columns].drop(columns=step_column, errors="ignore")
        kind, _, swept_key = step_column.partition(".")
        if swept_key:
            infos = datasets if kind == "dataset" else backends
            names = {name: _format_name_without(infos[name], swept_key) for name in set(keys[kind])}
            keys[kind] = keys[kind].map(names)
        if kind == "dataset":
            del keys["k"]  # Each dataset has one k, which may follow from the swept key.
        for key_values, key_rows in keys.groupby(list(keys.columns), sort=False):
            key = dict(zip(keys.columns, key_values, strict=True))
            yield _Curve(key, axes[step_column], family.loc[key_rows.index])


def _list_swept_columns(trials: pd.DataFrame) -> list[str]:
    """Return the columns of dataset keys, then of backend options, that all `trials` have."""
    columns = [column for column in trials.columns if column.startswith(("dataset.", "backend."))]
    return [column for column in columns if trials[column].notna().all()]


def _format_name_without(info: DatasetInfo | BackendInfo, swept_key: str) -> str:
    assignments = [f"{key}={value}" for key, value in info.swept_values.items() if key != swept_key]
    return f"{info.base_name}[{','.join(assignments)}]" if assignments else info.base_name


def _format_swept_values(
    curve: _Curve, backends: Mapping[str, BackendInfo], datasets: Mapping[str, DatasetInfo]
) -> str:
    """Return the step's values as configured. In the results table, integers may be floats."""
    kind, _, swept_key = curve.axis.column.partition(".")
    infos = datasets if kind == "dataset" else backends
    names = curve.trials[kind].unique()
    return format_range([infos[name].swept_values[swept_key] for name in names])


def _read_settings(sweep: SweepResults) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Return the general settings in config.yaml, and the settings of each dataset by name."""
    settings = yaml.safe_load((sweep.path / CONFIG_NAME).read_bytes())
    del settings["backend"]  # The manifest has the backends' options.
    dataset_settings = {}
    for dataset in settings.pop("dataset"):
        name = dataset.pop("name")
        dataset_settings[name] = dataset
    return settings, dataset_settings


def _build_common_tags(sweep: SweepResults) -> dict[str, str]:
    tags = dict(sweep.manifest.environment)
    tags["folder"] = sweep.path.resolve().name  # Existing stores and users' filters have this key.
    if tags.get("git_commit"):
        tags["mlflow.source.git.commit"] = tags["git_commit"]
    return tags


def _find_varying_columns(curves: Sequence[_Curve]) -> list[str]:
    keys = pd.DataFrame([curve.key for curve in curves])
    return [column for column in keys.columns if keys[column].nunique() > 1]


def _format_name_parts(curve_key: Mapping[str, Any], columns: Sequence[str]) -> list[str]:
    parts = []
    for column in columns:
        if column in curve_key:
            value = curve_key[column]
            parts.append(value if isinstance(value, str) else f"{column}={value}")
    return parts


def _compute_curve_metrics(
    curve: _Curve, metric_names: Sequence[str]
) -> dict[str, list[tuple[int, float]]]:
    """Return each metric's mean over the seeds that succeeded, at each step."""
    trials = curve.trials
    axis = curve.axis
    names = list(metric_names)
    if trials["time_budget"].notna().any():
        names.append("n_init")  # Under a budget, the number of starts is a result.
    ok_trials = trials[trials["status"] == "ok"]
    means = ok_trials[names].astype(float).groupby(ok_trials[axis.column]).mean()
    means = means.loc[[value for value in axis.steps if value in means.index]]
    if axis.label != axis.column:
        means[axis.column] = means.index  # A chart can use a metric as its x-axis.
    series_by_name = {name: series.dropna() for name, series in means.items()}
    metrics = {
        str(name): [(axis.steps[value], float(series.loc[value])) for value in series.index]
        for name, series in series_by_name.items()
    }
    # MLflow's table and filters use only a metric's last step, so these have a single step.
    aggregates = {"n_failed": float(trials["status"].isin(FAILED_STATUSES).sum())}
    if len(series_by_name["inertia"]):
        aggregates["best_inertia"] = series_by_name["inertia"].min()
    ari = series_by_name["ari"]
    if len(ari):
        aggregates["best_ari"] = ari.max()
        aggregates["best_ari_at"] = ari.index.to_numpy()[ari.argmax()]
    return metrics | {name: [(0, float(value))] for name, value in aggregates.items()}


def _format_params(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Return `values` as text, without those that are None or an empty list."""
    params = {}
    for key, value in values.items():
        if value is None or (isinstance(value, list) and not value):
            continue
        is_sequence = isinstance(value, list | tuple)
        params[prefix + key] = format_range(value) if is_sequence else str(value)
    return params


def _compute_shade(color: str, curve_index: int) -> str:
    """Return the color of a backend's curve. Shades replace the dashed lines that MLflow lacks."""
    weight, gray_level = _SHADES[curve_index % len(_SHADES)]
    channels = bytes.fromhex(color.removeprefix("#"))
    blended_channels = [round(value + weight * (gray_level - value)) for value in channels]
    return "#" + bytes(blended_channels).hex()
