"""The results table, with one row for each trial, built from an output directory alone."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from kbench.metrics.registry import BUILTIN_METRICS, EXTRA_PREFIX, MetricInfo, select_metrics
from kbench.storage.file_names import JOURNAL_NAME
from kbench.storage.journal import (
    FAILED_STATUSES,
    OVER_BUDGET_STATUS,
    JobKey,
    JobRecord,
    read_records,
)
from kbench.storage.manifest import BackendInfo, DatasetInfo, Manifest, read_manifest
from kbench.storage.samples import Sample, read_samples
from kbench.storage.trial_rows import iter_trial_rows

_LEADING_COLUMNS = ["dataset", "backend", "k", "init", "n_init", "seed", "threads"]

_METRIC_DTYPES = {
    "ari": "float64",
    "inertia": "float64",
    "n_iter": "Int64",
    "time_s": "float64",
    "init_time_s": "float64",
    "total_iter": "Int64",
    "hit_max_iter": "boolean",
    "peak_memory_mb": "float64",
    "relative_inertia": "float64",
}
_SETTING_DTYPES = {
    "n_samples": "int64",
    "n_features": "int64",
    "max_iter": "int64",
    "tol": "float64",
    "time_budget": "float64",
}
# A user's metric cannot have one of these names.
RESERVED_COLUMNS = frozenset(
    {*_LEADING_COLUMNS, *_METRIC_DTYPES, *_SETTING_DTYPES}
    | {"status", "error", "ignores", "host", "best_known", "best_known_gap", "success", "failed"}
    | {"holdout_inertia"}
)


@dataclass(frozen=True)
class SweepResults:
    """The contents of an output directory.

    Attributes:
        jobs: The journal's records that are current under `manifest`.
        results: The rows of results.csv.
        samples: The 2-D sample of each dataset, by its name.
        missing_job_count: The number of planned jobs that have no record.
    """

    path: Path
    manifest: Manifest
    jobs: dict[JobKey, JobRecord]
    results: pd.DataFrame
    samples: dict[str, Sample]
    missing_job_count: int

    @property
    def metrics(self) -> dict[str, MetricInfo]:
        """The metric columns of `results`, in the order of the report."""
        return select_metrics(
            list(self.results.columns), self.manifest.plugin_metrics, self.manifest.distance
        )

    @property
    def metric_failures(self) -> dict[str, int]:
        """The number of successful trials for each message of a metric that failed on them."""
        errors = self.results.loc[self.results["status"] == "ok", "error"]
        return dict(Counter(errors[errors != ""]))

    @property
    def has_failures(self) -> bool:
        """Whether a trial or a metric failed, or no backend supported any trial."""
        statuses = self.results["status"]
        has_result = statuses.isin(["ok", OVER_BUDGET_STATUS]).any()
        return bool(statuses.isin(FAILED_STATUSES).any() or not has_result or self.metric_failures)

    @property
    def trial_key_columns(self) -> list[str]:
        """The columns that identify a row of `results`."""
        return [*JobKey._fields, "time_budget" if self.manifest.time_budgets else "n_init"]


def read_sweep(path: Path) -> SweepResults:
    """Read the output directory `path`, and build its results table from the journal."""
    manifest = read_manifest(path)
    records = manifest.select_current_records(read_records(path / JOURNAL_NAME))
    return SweepResults(
        path=path,
        manifest=manifest,
        jobs=records,
        results=_build_results_table(manifest, records),
        samples=read_samples(path),
        missing_job_count=len(manifest.list_job_keys()) - len(records),
    )


def _build_results_table(manifest: Manifest, records: dict[JobKey, JobRecord]) -> pd.DataFrame:
    datasets = {dataset.name: dataset for dataset in manifest.datasets}
    rows = []
    for key, record in records.items():
        dataset = datasets[key.dataset]
        job_values = key._asdict() | {
            "host": record.host,
            "n_samples": dataset.n_samples,
            "n_features": dataset.n_features,
            "best_known": dataset.best_known.get(key.k),
        }
        # Only seed 0 measures memory, and the other seeds repeat its value.
        peak_memory_mb = records.get(key._replace(seed=0), record).peak_memory_mb
        for row in iter_trial_rows(record, manifest.n_inits, manifest.time_budgets):
            if row["status"] == "ok":
                row["peak_memory_mb"] = peak_memory_mb
            rows.append(row | job_values)
    optional_dtypes = dict.fromkeys(_find_optional_metrics(manifest, records.values()), "float64")
    dtypes = _METRIC_DTYPES | optional_dtypes
    columns = [*_LEADING_COLUMNS, "status", "error", *dtypes, "ignores", "host", *_SETTING_DTYPES]
    table = pd.DataFrame(rows, columns=[*columns, "best_known"]).astype(dtypes | _SETTING_DTYPES)
    ignored_settings = {backend.name: " ".join(backend.ignores) for backend in manifest.backends}
    table["ignores"] = table["backend"].map(ignored_settings)
    table["relative_inertia"] = _compute_relative_inertia(table)
    best_known = table.pop("best_known").astype("float64")
    table["best_known_gap"] = table["inertia"] / best_known.where(best_known > 0) - 1
    _add_swept_columns(table, "dataset", manifest.datasets)
    _add_swept_columns(table, "backend", manifest.backends)
    return table


def _add_swept_columns(
    table: pd.DataFrame, group: str, variants: Iterable[DatasetInfo | BackendInfo]
) -> None:
    """Add the column ``GROUP.KEY`` for each key that is swept in one of `variants`."""
    values_by_key: dict[str, dict[str, Any]] = {}
    for variant in variants:
        for key, value in variant.swept_values.items():
            values_by_key.setdefault(key, {})[variant.name] = value
    for key, values_by_name in values_by_key.items():
        table[f"{group}.{key}"] = table[group].map(_build_value_series(values_by_name))


def _build_value_series(values_by_name: Mapping[str, Any]) -> "pd.Series[Any]":
    """Return numbers if all values are numbers, and otherwise text. A null value is missing."""
    values = {name: value for name, value in values_by_name.items() if value is not None}
    value_types = {type(value) for value in values.values()}
    if value_types == {int} and max(map(abs, values.values())) < 2**63:
        return pd.Series(values, dtype="Int64")
    if value_types <= {int, float}:
        return pd.Series(values, dtype="float64")
    return pd.Series({name: str(value) for name, value in values.items()}, dtype=object)


def _find_optional_metrics(manifest: Manifest, records: Iterable[JobRecord]) -> list[str]:
    computed_metrics = {metric.name for metric in manifest.plugin_metrics}
    for record in records:
        computed_metrics.update(*filter(None, record.scores))
        computed_metrics.update(EXTRA_PREFIX + key for key in set().union(*record.extras))
    names = dict.fromkeys([*BUILTIN_METRICS, *sorted(computed_metrics)])
    return [name for name in names if name in computed_metrics and name not in _METRIC_DTYPES]


def _compute_relative_inertia(table: pd.DataFrame) -> "pd.Series[float]":
    """Return inertia / lowest inertia. If that is 0, a trial gets 1 if it is 0 too, else NaN."""
    lowest_inertia = table.groupby(["dataset", "k"])["inertia"].transform("min")
    ratio = table["inertia"] / lowest_inertia.where(lowest_inertia > 0)
    return ratio.mask(table["inertia"] == lowest_inertia, 1.0)
