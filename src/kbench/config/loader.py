"""Builds a validated `Config` from command-line arguments."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from kbench.backends.spec import BackendSpec
from kbench.config.backends import find_backend, select_backends
from kbench.config.centers_file import read_centers_file
from kbench.config.datasets import infer_dataset_kind, select_datasets
from kbench.config.experiments import read_dataset_selection
from kbench.config.hydra_adapter import (
    Override,
    compose_experiment,
    parse_file_override,
    parse_override,
    read_yaml,
    resolve_interpolations,
)
from kbench.config.initializers import select_initializers
from kbench.config.metrics import select_metrics
from kbench.config.schema import Config, Settings
from kbench.config.search_path import BUILTIN_CONFIG_DIRECTORY, ConfigSearchPath, InlineFiles
from kbench.errors import InputError
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_suggestion
from kbench.utils.validation import validate_model

logger = get_logger(__name__)

_TOP_LEVEL_KEYS = ("dataset", "backends", "backend", *Settings.model_fields)
_KEYS_WITH_SUBKEYS = ("dataset", "backend")
_HYDRA_DIRECTORY_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir")


def load_config(
    arguments: Sequence[str],
    config_dir: str | None = None,
    experiment: str | None = None,
    inline_files: InlineFiles | None = None,
) -> Config:
    """Merge the defaults, an experiment and the overrides, in increasing order of precedence.

    Args:
        arguments: The overrides, each as ``KEY=VALUE``.
        config_dir: The user's config directory. The default is ./conf.
        experiment: The experiment to use if `arguments` name none.
        inline_files: The plug-ins that were passed to `kbench.run` as objects.
    """
    search_path = ConfigSearchPath.from_config_dir(config_dir)
    search_path = replace(search_path, inline_files=inline_files or {})
    overrides = _parse_overrides(arguments)
    if "experiment" in overrides:
        experiment = str(overrides.pop("experiment").value)
    dataset_selection = read_dataset_selection(search_path, experiment) if experiment else None
    values = compose_experiment(search_path, experiment)
    for key in values:
        _check_key(str(key), _TOP_LEVEL_KEYS, f"In the experiment {experiment}, ")
    # Hydra reads `dataset.std: 2` in a file as one key with a dot in its name.
    dotted_overrides = {key: parse_file_override(key, values[key]) for key in values if "." in key}
    overrides = dotted_overrides | overrides

    experiment_dataset = values.pop("dataset", {})
    shared_dataset_keys = experiment_dataset if isinstance(experiment_dataset, dict) else {}
    experiment_backends = values["backends"]
    values |= {key: override.value for key, override in overrides.items() if "." not in key}
    # Keys that imply a kind define a complete dataset, and apply to no dataset of another kind.
    implied_kind = None if dataset_selection else infer_dataset_kind(shared_dataset_keys)
    if implied_kind:
        if values.get("dataset", implied_kind) == implied_kind:
            values["dataset"] = shared_dataset_keys
        shared_dataset_keys = {}
    dataset_selection = values.pop("dataset", dataset_selection or "blobs")
    values = resolve_interpolations(values | {"dataset": {}})

    settings = _build_settings(values, overrides)
    backends = select_backends(
        search_path,
        values["backends"],
        values["backend"],
        _filter_overrides(overrides, "backend."),
        experiment_backends,
    )
    reference_backend = _find_iteration_reference_backend(settings, backends, search_path)
    dataset_overrides = _filter_overrides(overrides, "dataset.")
    datasets = select_datasets(
        search_path, dataset_selection, shared_dataset_keys, dataset_overrides, values
    )
    config_dir_arguments = ["--config-dir", config_dir] if config_dir else []
    config = Config(
        experiment=experiment or "default",
        settings=settings,
        datasets=datasets,
        backends=backends,
        iteration_reference_backend=reference_backend,
        arguments=(*config_dir_arguments, *arguments),
        initializers=select_initializers(search_path, settings.init),
        metrics=select_metrics(search_path, settings.metrics),
    )
    logger.debug("Experiment %s, user configs in %s", config.experiment, search_path.user_directory)
    logger.debug("Datasets: %s", ", ".join(dataset.name for dataset in datasets))
    logger.debug("Backends: %s", ", ".join(backend.name for backend in backends))
    return config


def _parse_overrides(arguments: Sequence[str]) -> dict[str, Override]:
    """Return the overrides by key. The last override of a key has precedence."""
    overrides = [parse_override(argument) for argument in arguments]
    experiments = {str(override.value) for override in overrides if override.key == "experiment"}
    if len(experiments) > 1:
        raise InputError(
            "Give one +experiment. To combine several, name them in an experiment's defaults list."
        )
    for override in overrides:
        _check_key(override.key, ("experiment", *_TOP_LEVEL_KEYS))
    return {override.key: override for override in overrides}


def _filter_overrides(overrides: dict[str, Override], prefix: str) -> list[Override]:
    return [override for key, override in overrides.items() if key.startswith(prefix)]


def _check_key(key: str, top_level_keys: Sequence[str], context: str = "") -> None:
    """Raise `InputError`, prefixed with `context`, if the first component of `key` is invalid."""
    if key in _HYDRA_DIRECTORY_KEYS:
        raise InputError(f"{context}{key} is not a setting. Use output_dir=DIRECTORY.")
    first_component, dot, subkey = key.partition(".")
    valid_components = _KEYS_WITH_SUBKEYS if dot else top_level_keys
    if first_component not in valid_components:
        choices = [f"{component}{dot}{subkey}" for component in valid_components]
        raise InputError(f"{context}{key} is not a setting. {format_suggestion(key, choices)}")


def _build_settings(values: dict[str, Any], overridden_keys: Collection[str]) -> Settings:
    centers_file = read_centers_file(values["init_centers"])
    if centers_file:
        values = values | {"init_centers": None}
    settings = validate_model(Settings, {key: values[key] for key in Settings.model_fields})
    settings = settings.model_copy(update={"init_centers": centers_file or settings.init_centers})
    settings = _apply_time_budget(settings, overridden_keys)
    settings = _apply_explicit_centers(settings, overridden_keys)
    experiment_name = settings.experiment_name or os.environ.get("MLFLOW_EXPERIMENT_NAME")
    settings = settings.model_copy(update={"experiment_name": experiment_name or None})
    if settings.scheduler and settings.workers > 1:
        raise InputError(
            f"scheduler and workers={settings.workers} contradict each other: "
            "a Dask cluster determines the worker count."
        )
    return settings


def _is_set_by_user(settings: Settings, key: str, overridden_keys: Collection[str]) -> bool:
    defaults = read_yaml(BUILTIN_CONFIG_DIRECTORY / "config.yaml")
    return key in overridden_keys or getattr(settings, key) != (defaults[key],)


def _apply_time_budget(settings: Settings, overridden_keys: Collection[str]) -> Settings:
    """Reject `n_init` beside `time_budget`. As an override, it replaces an experiment's."""
    if not settings.time_budget:
        return settings
    replaces_n_init = "time_budget" in overridden_keys and "n_init" not in overridden_keys
    if not replaces_n_init and _is_set_by_user(settings, "n_init", overridden_keys):
        raise InputError(
            "n_init and time_budget contradict each other: the budget determines the number of "
            "starts. Remove n_init, or set time_budget=null."
        )
    return settings.model_copy(update={"n_init": (1,)})


def _apply_explicit_centers(settings: Settings, overridden_keys: Collection[str]) -> Settings:
    """Set the `k`, `n_init` and `init` that `init_rows` or `init_centers` implies."""
    if settings.init_rows and settings.init_centers:
        raise InputError("init_rows and init_centers contradict each other: give one of them.")
    centers = settings.init_rows or settings.init_centers
    if not centers:
        if "given" in settings.init:
            raise InputError("init=given needs init_rows or init_centers.")
        return settings
    centers_key = "init_rows" if settings.init_rows else "init_centers"
    implied_values = {"k": (len(centers),), "n_init": (1,), "init": ("given",)}
    for key, implied_value in implied_values.items():
        value = getattr(settings, key)
        is_set_by_user = _is_set_by_user(settings, key, overridden_keys)
        if is_set_by_user and value not in (implied_value, None):
            raise InputError(
                f"{key} contradicts {centers_key}, which implies k={len(centers)} and one start. "
                f"Remove {key}, or set {key}={implied_value[0]}."
            )
    return settings.model_copy(update=implied_values)


def _find_iteration_reference_backend(
    settings: Settings, backends: Sequence[BackendSpec], search_path: ConfigSearchPath
) -> BackendSpec | None:
    """Return the backend that `match_iterations` names, with its options if it is in `backends`."""
    if not settings.match_iterations:
        return None
    for backend in backends:
        if backend.name == settings.match_iterations:
            return backend
    return find_backend(settings.match_iterations, search_path)
