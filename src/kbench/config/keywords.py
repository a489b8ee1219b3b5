"""Converts the keywords of `kbench.run` to overrides, and its functions and classes to plug-ins."""

import inspect
import json
import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from kbench.backends.sklearn_adapter import RESERVED_PARAMETERS
from kbench.config.datasets import infer_dataset_kind
from kbench.config.hydra_adapter import quote_value
from kbench.config.search_path import InlineFiles
from kbench.errors import InputError
from kbench.utils.pickling import pickle_target

_GROUPS_BY_SETTING = {"backends": "backend", "init": "init", "metrics": "metric"}
# The strings that Hydra parses as strings without quotes.
_UNQUOTED_PATTERN = re.compile(r"(?!(true|false|null|inf|nan)$)[a-z][\w.+-]*", re.ASCII | re.I)


def convert_keywords(settings: Mapping[str, object]) -> tuple[list[str], InlineFiles]:
    """Return an override for each of `settings`, and the `ConfigSearchPath.inline_files`."""
    overrides = []
    inline_files: InlineFiles = {}
    for key, value in settings.items():
        if key in _GROUPS_BY_SETTING and not isinstance(value, str):
            value = _register_plugins(key, value, inline_files)
        elif key == "dataset" and isinstance(value, dict) and infer_dataset_kind(value):
            value = [value]  # It defines a dataset, and does not change the default one.
        overrides.extend(format_overrides(key, value))
    return overrides, inline_files


def format_overrides(key: str, value: object) -> list[str]:
    """Return ``KEY=VALUE``. A mapping gives an override for each of its keys, as ``KEY.SUBKEY``."""
    if isinstance(value, Mapping) and key != "dataset.best_known":
        nested = [format_overrides(f"{key}.{subkey}", item) for subkey, item in value.items()]
        return [override for overrides in nested for override in overrides]
    if isinstance(value, str | os.PathLike):
        return [f"{key}={os.fspath(value)}"]
    if isinstance(value, range):  # Unlike a list, this also sweeps a dataset's key or an option.
        return [f"{key}=range({value.start},{value.stop},{value.step})"]
    return [f"{key}={_format_value(key, value)}"]


def _format_value(key: str, value: object) -> str:
    """Return `value` in Hydra's grammar."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | os.PathLike):
        text = str(os.fspath(value))
        return text if _UNQUOTED_PATTERN.fullmatch(text) else quote_value(text)
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, Mapping):
        items = [f"{subkey}:{_format_value(key, item)}" for subkey, item in value.items()]
        return f"{{{','.join(items)}}}"
    if hasattr(value, "__array__"):
        return _format_value(key, np.asarray(value).tolist())
    if isinstance(value, Iterable):
        return f"[{','.join(_format_value(key, item) for item in value)}]"
    raise InputError(f"{key}={value!r:.60} is not a number, a string, a list or a dict.")


def _register_plugins(setting: str, selection: Any, inline_files: InlineFiles) -> list[str]:
    """Return the names of `selection`, and add each object among it to `inline_files`.

    Args:
        selection: A name, a function or a class; a list of those; or a dict of objects by name.
    """
    group = _GROUPS_BY_SETTING[setting]
    if isinstance(selection, Mapping):
        for name, item in selection.items():
            inline_files[group, str(name)] = _build_inline_file(setting, item)
        return list(map(str, selection))
    items = list(selection) if isinstance(selection, Iterable) else [selection]
    used_names = {item for item in items if isinstance(item, str)}
    names = []
    for item in items:
        name = item
        if not isinstance(item, str):
            file = _build_inline_file(setting, item)
            name = _find_unused_name(file["target"].rpartition(".")[2], used_names)
            used_names.add(name)
            inline_files[group, name] = file
        names.append(name)
    return names


def _find_unused_name(base_name: str, used_names: set[str]) -> str:
    if base_name not in used_names:
        return base_name
    numbered_names = (f"{base_name}_{number}" for number in count(2))
    return next(name for name in numbered_names if name not in used_names)


def _build_inline_file(setting: str, item: Any) -> dict[str, Any]:
    """Return the keys that a YAML file for the object `item` would have."""
    if setting == "backends" and hasattr(item, "get_params") and not inspect.isclass(item):
        item = _convert_estimator(item)
    if not callable(item):
        hint = " Give centers as init_centers." if setting == "init" else ""
        raise InputError(f"{setting}: {item!r:.60} is not a name, a function or a class.{hint}")
    file: dict[str, Any] = {}
    if setting == "metrics":
        function = item.func if isinstance(item, partial) else item
        direction = getattr(function, "greater_is_better", None)
        file["greater_is_better"] = getattr(item, "greater_is_better", direction)
    if isinstance(item, partial) and not item.args and _is_plain_value(item.keywords):
        file["options"] = dict(item.keywords)
        item = item.func
    file["target"] = _get_display_path(item)
    try:
        file["pickled_target"] = pickle_target(item)
    except Exception as error:
        raise InputError(
            f"{setting}: {file['target']} cannot be sent to its process, because it or a value "
            f"that it uses cannot be pickled: {error}"
        ) from None
    return file


def _convert_estimator(estimator: Any) -> partial[Any]:
    """Return the class of `estimator`, with the parameters that differ from their defaults."""
    parameters = inspect.signature(type(estimator)).parameters
    options = {}
    for name, value in estimator.get_params(deep=False).items():
        is_default = name in parameters and repr(value) == repr(parameters[name].default)
        if not is_default and name not in RESERVED_PARAMETERS - {"init"}:
            options[name] = value
    return partial(estimator.__class__, **options)


def _is_plain_value(value: object) -> bool:
    """Return whether `value` is unchanged by being stored as JSON."""
    if isinstance(value, dict):
        return all(type(key) is str and _is_plain_value(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_plain_value, value))
    return value is None or type(value) in (str, bool, int, float)


def _get_display_path(item: Any) -> str:
    """Return ``module.name``, which identifies `item` in the outputs and need not be importable."""
    function = item.func if isinstance(item, partial) else item
    name = getattr(function, "__name__", type(function).__name__)
    module_name = getattr(function, "__module__", None) or "__main__"
    return re.sub(r"[^\w.]", "", f"{module_name}.{name}")
