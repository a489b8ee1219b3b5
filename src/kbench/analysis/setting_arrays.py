"""Turns the datasets or backends that differ in one swept key into an axis of one result array."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kbench.analysis.result_arrays import ResultArrays, build_result_arrays, list_stopping_settings
from kbench.storage.manifest import BackendInfo, DatasetInfo, Manifest
from kbench.storage.results import SweepResults

_Variants = Sequence[DatasetInfo | BackendInfo]


def list_swept_settings(manifest: Manifest) -> list[str]:
    """Return the settings with several values that are not an axis of every result array."""
    stopping_settings = list_stopping_settings(manifest)
    settings = [name for name, values in stopping_settings.items() if len(values) > 1]
    variants_by_prefix: dict[str, _Variants] = {
        "dataset": manifest.datasets,
        "backend": manifest.backends,
    }
    for prefix, variants in variants_by_prefix.items():
        keys = dict.fromkeys(key for variant in variants for key in variant.swept_values)
        settings += [f"{prefix}.{key}" for key in keys]
    return settings


def build_setting_arrays(
    sweep: SweepResults, datasets: Sequence[ResultArrays], setting: str
) -> list[ResultArrays]:
    """Return arrays whose last axis before the seed is `setting`, one of `list_swept_settings`."""
    prefix, _, key = setting.partition(".")
    if prefix == "dataset":
        families = _group_variants(sweep.manifest.datasets, key)
        return [
            _stack_datasets(name, setting, {value: datasets[i] for value, i in members.items()})
            for name, members in families.items()
        ]
    if prefix == "backend":
        families = _group_variants(sweep.manifest.backends, key)
        return [_stack_backends(arrays, setting, families) for arrays in datasets]
    return build_result_arrays(sweep, setting)


def _group_variants(variants: _Variants, key: str) -> dict[str, dict[Any, int]]:
    """Return the index of each variant, by its name without `key` and by its value of `key`."""
    families: dict[str, dict[Any, int]] = {}
    for index, variant in enumerate(variants):
        other_values = dict(variant.swept_values)
        if key not in other_values:
            continue
        value = other_values.pop(key)
        if not isinstance(value, int | float):
            value = str(value)
        name = str(variant.base_name)
        if other_values:
            name += "[" + ",".join(f"{name}={item}" for name, item in other_values.items()) + "]"
        families.setdefault(name, {})[value] = index
    return families


def _sort_values(values: Sequence[Any]) -> tuple[Any, ...]:
    if any(isinstance(value, str) for value in values):
        return tuple(values)
    return tuple(sorted(values))


def _stack_datasets(name: str, setting: str, members: dict[Any, ResultArrays]) -> ResultArrays:
    values = _sort_values(list(members))
    datasets = [members[value] for value in values]
    first = datasets[0]
    axes = first.axes | {setting: values}
    k_selection = slice(None)
    if any(arrays.axes["k"] != first.axes["k"] for arrays in datasets):
        k_selection = slice(-1, None)
        axes["k"] = ("each dataset's",)
    values_by_metric = {
        metric: np.stack([item.get_values(metric)[..., k_selection, :, :] for item in datasets], -2)
        for metric in first.values_by_metric
    }
    return replace(
        first, dataset=name, axes=axes, values_by_metric=values_by_metric, starts_by_metric={}
    )


def _stack_backends(
    arrays: ResultArrays, setting: str, families: dict[str, dict[Any, int]]
) -> ResultArrays:
    distinct_values = dict.fromkeys(value for members in families.values() for value in members)
    values = _sort_values(list(distinct_values))
    # The index -1 selects a row of NaN, for a value that only another backend has.
    indices = [[members.get(value, -1) for value in values] for members in families.values()]
    values_by_metric = {}
    for metric, array in arrays.values_by_metric.items():
        padded = np.concatenate([array, np.full_like(array[:1], np.nan)])
        values_by_metric[metric] = np.moveaxis(padded[np.array(indices)], 1, -2)
    axes = arrays.axes | {"backend": tuple(families), setting: values}
    return replace(arrays, axes=axes, values_by_metric=values_by_metric, starts_by_metric={})
