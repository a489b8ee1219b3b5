"""Builds a `DatasetConfig` for each selected dataset and each combination of its swept keys."""

import math
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from kbench.config.hydra_adapter import (
    Override,
    read_group_file,
    read_yaml,
    resolve_interpolations,
)
from kbench.config.schema import DatasetConfig
from kbench.config.search_path import BUILTIN_CONFIG_DIRECTORY, ConfigSearchPath
from kbench.datasets.file_patterns import expand_glob, is_glob
from kbench.datasets.registry import DatasetKind, get_source_class
from kbench.errors import InputError
from kbench.utils.plugins import is_dotted_path
from kbench.utils.redaction import redact, register_secrets
from kbench.utils.validation import Number, PositiveInteger, expand_ranges, validate_model

MAX_DATASETS = 200

# For these keys, `a,b` is one list and not a sweep over two datasets.
_LIST_KEYS = {"columns", "exclude", "id", "missing", "skip"}
# The keys that locate a dataset, and the kind that each implies.
_KINDS_BY_LOCATION_KEY = {"path": "file", "url": "sql"}
# `dataset=points.csv` is a mistake, and not the function `csv` of a module.
_DATA_SUFFIXES = {"csv", "tsv", "txt", "gz", "parquet", "xlsx", "arff", "npy", "npz", "h5", "hdf5"}
# Overriding any other key changes the points, and so invalidates a dataset's `best_known`.
_METADATA_KEYS = {"name", "k", "public", "best_known"}
# Generated blobs can have any other built-in dataset's name, such as s1.
_RESERVED_NAMES = {
    *("iris", "wine", "digits", "file", "sql", "uniform"),
    *("overlapping", "unbalanced", "many_clusters", "high_dimensional"),
}

DatasetKeys = dict[str, Any]


class _CommonKeys(BaseModel):
    """The keys that every kind of dataset accepts."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    kind: DatasetKind
    name: str | None = None
    k: PositiveInteger | None = None
    best_known: dict[PositiveInteger, Annotated[Number, Field(gt=0)]] | None = None


def select_datasets(
    search_path: ConfigSearchPath,
    selection: object,
    shared_keys: DatasetKeys,
    overrides: Sequence[Override],
    other_settings: dict[str, Any],
) -> tuple[DatasetConfig, ...]:
    """Return the selected datasets, once for each combination of swept values.

    Args:
        search_path: Where the datasets' files are.
        selection: A config name, a mapping of dataset keys, or a list of those.
        shared_keys: The experiment's dataset keys, which take precedence over each dataset's.
        overrides: The ``dataset.KEY`` overrides, which take precedence over both.
        other_settings: The values that an interpolation in a dataset key can refer to.
    """
    override_values = _expand_overrides(overrides)
    swept_keys = [key for key, values in override_values.items() if len(values) > 1]
    entries = selection if isinstance(selection, list) else [selection]
    _check_dataset_count(len(entries) * math.prod(map(len, override_values.values())))
    datasets = []
    for entry, combination in product(entries, product(*override_values.values())):
        config_name, keys = _read_entry(search_path, entry)
        if config_name and other_settings.get("distance") == "cosine":
            keys = keys | {"best_known": None}
        keys = _override_keys(keys, shared_keys)
        keys = _override_keys(keys, dict(zip(override_values, combination, strict=True)))
        _check_name_not_shadowed(search_path, config_name, keys)
        name_suffix = _format_name_suffix(keys, swept_keys)
        keys = resolve_interpolations(other_settings | {"dataset": keys})["dataset"]
        for file_keys in _expand_path(keys):
            dataset = _build_dataset_config(config_name, file_keys)
            datasets.append(_add_swept_values(dataset, name_suffix, file_keys, swept_keys))
        _check_dataset_count(len(datasets))
    _check_unique_names(datasets)
    return tuple(datasets)


def infer_dataset_kind(keys: DatasetKeys) -> str | None:
    """Return the kind that `keys` state or imply, or None."""
    if keys.get("kind"):
        return keys.get("kind")
    if "target" in keys:
        return "plugin"
    for location_key, kind in _KINDS_BY_LOCATION_KEY.items():
        if location_key in keys:
            return kind
    return None


def _check_dataset_count(dataset_count: int) -> None:
    if not 0 < dataset_count <= MAX_DATASETS:
        raise InputError(
            f"dataset gives {dataset_count:,} datasets. A sweep takes 1 to {MAX_DATASETS}."
        )


def _override_keys(keys: DatasetKeys, new_keys: DatasetKeys) -> DatasetKeys:
    """Return `keys` updated with `new_keys`, without a `best_known` that is for other points."""
    changed_keys = {key for key, value in new_keys.items() if value != keys.get(key, False)}
    # An unchanged checksum proves that another location has the same file.
    for location_key, checksum_key in (("path", "sha256"), ("label", "label_sha256")):
        if keys.get(checksum_key):
            changed_keys.discard(location_key)
    if not changed_keys <= _METADATA_KEYS:
        keys = keys | {"best_known": None}
    return keys | new_keys


def _expand_path(keys: DatasetKeys) -> list[DatasetKeys]:
    """Return the keys for each file that a glob in `path` matches, or else `keys` alone."""
    if infer_dataset_kind(keys) != "file" or not is_glob(keys.get("path")):
        return [keys]
    name_prefix = f"{keys['name']}-" if keys.get("name") else ""
    return [
        keys | {"name": name_prefix + match.name, "path": match.path, "label": match.label}
        for match in expand_glob(keys["path"], keys.get("label"))
    ]


def _expand_overrides(overrides: Sequence[Override]) -> dict[str, list[Any]]:
    """Return the values to sweep for each overridden dataset key."""
    values = {}
    for override in overrides:
        key = override.key.removeprefix("dataset.")
        values[key] = [override.value] if key in _LIST_KEYS else expand_ranges(override.values)
    return values


def _read_entry(search_path: ConfigSearchPath, entry: object) -> tuple[str | None, DatasetKeys]:
    """Return the config name and the keys of an entry. An inline mapping has no config name."""
    if isinstance(entry, dict):
        return None, entry
    name = str(entry)
    is_path_like = "." in name or "/" in name
    if not is_path_like or name in search_path.list_files("dataset"):
        return name, read_group_file(search_path, "dataset", name)
    is_data_file = os.path.exists(name) or name.rpartition(".")[2].lower() in _DATA_SUFFIXES
    if is_data_file or not is_dotted_path(name):
        raise InputError(f"dataset={name} is not a name. Use dataset=file dataset.path={name}")
    return name, {"target": name}


def _check_name_not_shadowed(
    search_path: ConfigSearchPath, config_name: str | None, keys: DatasetKeys
) -> None:
    """Reject default blobs that have another dataset's name, as with ``dataset.name=iris``."""
    name = str(keys.get("name"))
    is_user_file = (search_path.user_directory / "dataset" / f"{name}.yaml").is_file()
    shadows_dataset_name = name != "blobs" and (is_user_file or name in _RESERVED_NAMES)
    has_default_kind = not config_name and not infer_dataset_kind(keys)
    if shadows_dataset_name and (config_name == "blobs" or has_default_kind):
        raise InputError(
            f"dataset.name={name} would only rename generated blobs. "
            f"To use that dataset, write dataset={name}."
        )


def _format_name_suffix(keys: DatasetKeys, swept_keys: Sequence[str]) -> str:
    """Return a suffix such as ``[std=1]``, or an empty string. Paths and URLs are omitted."""
    omitted_keys = () if infer_dataset_kind(keys) == "plugin" else _KINDS_BY_LOCATION_KEY
    assignments = [
        f"{key}={redact(keys[key], key)}" for key in swept_keys if key not in omitted_keys
    ]
    if not assignments:
        return ""
    return f"[{','.join(assignments)}]".replace(" ", "")


def _add_swept_values(
    dataset: DatasetConfig, name_suffix: str, keys: DatasetKeys, swept_keys: Sequence[str]
) -> DatasetConfig:
    if not name_suffix:
        return dataset
    validated_keys = keys | dataset.source.to_public_dict()
    swept_values = {key: validated_keys[key] for key in swept_keys}
    return replace(dataset, name=dataset.name + name_suffix, swept_values=swept_values)


def _build_dataset_config(config_name: str | None, keys: DatasetKeys) -> DatasetConfig:
    register_secrets(keys)
    kind = infer_dataset_kind(keys) or "blobs"
    if kind == "blobs":
        keys = read_yaml(BUILTIN_CONFIG_DIRECTORY / "dataset/blobs.yaml") | keys
    common_keys = {key: keys[key] for key in _CommonKeys.model_fields if key in keys}
    source_keys = {key: value for key, value in keys.items() if key not in common_keys}
    common = validate_model(_CommonKeys, {"kind": kind} | common_keys, "dataset.")

    source_class = get_source_class(common.kind)
    if common.kind == "plugin":
        source_keys = _collect_options(source_keys | {"k": common.k}, source_class.model_fields)
    for location_key, required_kind in _KINDS_BY_LOCATION_KEY.items():
        if location_key in source_keys and location_key not in source_class.model_fields:
            raise InputError(f"dataset.{location_key} needs dataset={required_kind}.")
    source = validate_model(source_class, source_keys, "dataset.")

    if common.name:
        name = common.name
    elif config_name is None or config_name == common.kind:
        name = source.get_default_name() or common.kind
    else:
        name = config_name
    return DatasetConfig(
        name, common.kind, source, common.k, best_known=common.best_known or {}, base_name=name
    )


def _collect_options(keys: DatasetKeys, field_names: Collection[str]) -> DatasetKeys:
    """Move the keys that are not in `field_names` into a plug-in's ``options``."""
    options = keys.get("options") or {}
    if not isinstance(options, dict):
        raise InputError(f"dataset.options={options} should be a mapping, such as {{noise: 0.1}}.")
    for key, value in keys.items():
        if key not in field_names:
            options = options | {key.removeprefix("options."): value}
    return {key: keys[key] for key in field_names if key in keys} | {"options": options}


def _check_unique_names(datasets: Sequence[DatasetConfig]) -> None:
    name, count = Counter(dataset.name for dataset in datasets).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} datasets are named {name}. Give each a unique `name`.")
