"""Builds a `BackendSpec` for each selected backend and each combination of its swept options."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from kbench.backends.spec import BackendSpec
from kbench.config.hydra_adapter import Override, resolve_interpolations
from kbench.config.plugins import PluginFile, read_plugin
from kbench.config.search_path import ConfigSearchPath
from kbench.core.objectives import Distance
from kbench.errors import InputError
from kbench.utils.formatting import format_suggestion
from kbench.utils.redaction import redact_backend_names, redact_command, register_secrets

_MASKED_SECRET_PATTERN = re.compile(r"(^|[=:/'])\*\*\*($|[@&;'\s])")


class _BackendFile(PluginFile):
    """The keys of conf/backend/NAME.yaml."""

    target: str = Field(default="", pattern=r"^\w+(\.\w+)+$")
    lloyd: bool = False
    anytime: bool = False
    sparse: bool = False
    distances: tuple[Distance, ...] = Field(default=("euclidean",), min_length=1)
    ignores: tuple[Literal["tol", "max_iter", "weights", "threads", "dtype"], ...] = ()
    extra: str | None = None
    lends: str | None = None
    boxes: bool = False
    python: str | None = Field(default=None, min_length=1)
    requirements: tuple[str, ...] | None = None
    command: tuple[str, ...] = ()
    format: Literal["csv", "npy"] = "csv"

    @field_validator("command", mode="before")
    @classmethod
    def _parse_command(cls, value: object) -> object:
        if isinstance(value, str):
            return shlex.split(value)
        return list(map(_format_argument, value)) if isinstance(value, list) else value

    @field_validator("requirements", mode="before")
    @classmethod
    def _parse_requirements(cls, value: object) -> object:
        texts = [value] if isinstance(value, str) else value
        return list(map(_parse_requirement, texts)) if isinstance(texts, list) else texts

    @model_validator(mode="after")
    def _check_key_combination(self) -> "_BackendFile":
        if bool(self.target) == bool(self.command):
            raise ValueError("exactly one of the keys target and command is required")
        if self.command and (self.python or self.requirements is not None):
            raise ValueError("python and requirements apply to target, not to command")
        if self.command and self.sparse:
            raise ValueError("sparse applies to target, not to command")
        if self.target and "format" in self.model_fields_set:
            raise ValueError("format applies to command, not to target")
        return self


def _format_argument(value: object) -> object:
    """Return the text of an item of `command` that YAML has read as another type."""
    if isinstance(value, dict) and list(value.values()) == [None]:
        return f"{{{next(iter(value))}}}"  # an unquoted {placeholder}
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _parse_requirement(value: object) -> str:
    """Return a requirement for uv. A local archive becomes its absolute path."""
    text = str(value).strip()
    if text.startswith("-") or text.endswith(".txt"):
        raise ValueError(f"{text} is not a package. List each one, as in [scikit-learn==1.5.2]")
    location = text.rpartition(" @ ")[2].removeprefix("file://")
    is_path = "/" in location or location.startswith(".") or location.endswith(".whl")
    if "://" in location or not is_path:
        return text
    path = Path(location).expanduser().absolute()
    if not path.is_file():
        # An installed copy of a directory would go stale when the directory is edited.
        raise ValueError(
            f"{text} is not a wheel or an archive. Install a source directory in an environment "
            "of your own, and give its interpreter as python"
        )
    return str(path)


def find_backend(name: str, search_path: ConfigSearchPath | None = None) -> BackendSpec:
    """Return the backend for `name`: a dotted path, or a file in conf/backend/ without .yaml."""
    search_path = search_path or ConfigSearchPath.from_config_dir(is_quiet=True)
    backend_file = read_plugin(search_path, "backend", name, _BackendFile)
    return BackendSpec(
        name,
        target=backend_file.target or redact_command(shlex.join(backend_file.command)),
        options=backend_file.options or {},
        pickled_target=backend_file.pickled_target,
        lloyd=backend_file.lloyd,
        anytime=backend_file.anytime,
        sparse=backend_file.sparse,
        distances=backend_file.distances,
        ignores=backend_file.ignores,
        extra=backend_file.extra,
        acceleration_module=backend_file.lends,
        show_bounding_boxes=backend_file.boxes,
        python=backend_file.python,
        requirements=backend_file.requirements,
        command=backend_file.command,
        file_format=backend_file.format,
    )


def select_backends(
    search_path: ConfigSearchPath,
    selection: object,
    experiment_options: object,
    overrides: Sequence[Override],
    experiment_selection: object = None,
) -> tuple[BackendSpec, ...]:
    """Return the selected backends, once for each combination of swept option values.

    Args:
        search_path: Where the backends' files are.
        selection: The value of `backends`: a list of names, or a comma-separated string.
        experiment_options: The experiment's `backend` mapping, from backend name to options.
        overrides: The ``backend.NAME.OPTION`` overrides, which take precedence over it.
        experiment_selection: The experiment's `backends`. `experiment_options` may name these
            even if `selection` does not.
    """
    names = _parse_names(selection)
    _check_selected_names(names)
    backends = [find_backend(name, search_path) for name in names]
    known_names = [*names, *_parse_names(experiment_selection), *search_path.list_files("backend")]

    option_values: dict[str, dict[str, tuple[Any, ...]]] = {name: {} for name in names}
    for override in (*_convert_to_overrides(experiment_options, known_names), *overrides):
        name, _, option = override.key.removeprefix("backend.").rpartition(".")
        name = name.removesuffix(".options")
        if name in option_values:
            option_values[name][option] = override.values
        elif override in overrides:
            hint = format_suggestion(name or option, names)
            raise InputError(
                f"{override.key} is not backend.NAME.OPTION with a NAME from backends. {hint}"
            )

    variants = []
    for backend in backends:
        variants.extend(_build_variants(backend, option_values[backend.name]))
    return tuple(variants)


def _parse_names(selection: object) -> list[str]:
    names = selection if isinstance(selection, list) else str(selection or "").split(",")
    return [str(name).strip() for name in names if name != ""]


def _check_selected_names(names: Sequence[str]) -> None:
    if not names:
        raise InputError("backends is empty, so nothing would run.")
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"backends names {name} twice. To compare its options, give several values: "
                f"backend.{name}.OPTION=A,B"
            )


def _convert_to_overrides(experiment_options: object, known_names: list[str]) -> list[Override]:
    """Return an experiment's `backend` mapping as ``backend.NAME.OPTION`` overrides."""
    if not isinstance(experiment_options, Mapping) or not all(
        isinstance(options, Mapping) for options in experiment_options.values()
    ):
        raise InputError("backend holds options, as backend.NAME.OPTION. Did you mean backends?")
    overrides = []
    for name, options in experiment_options.items():
        if name not in known_names:
            hint = format_suggestion(str(name), known_names)
            raise InputError(f"backend.{name} is not a backend. {hint}")
        # As in a backend's file, the options may be nested under the key `options`.
        flat_options = dict(options)
        if isinstance(options.get("options"), Mapping):
            flat_options.update(options["options"])
        for option, value in flat_options.items():
            is_nested_mapping = option == "options" and isinstance(value, Mapping | None)
            if not is_nested_mapping:
                overrides.append(Override(f"backend.{name}.{option}", (value,)))
    return overrides


def _build_variants(
    backend: BackendSpec, option_values: Mapping[str, tuple[Any, ...]]
) -> list[BackendSpec]:
    """Return a copy of `backend` for each combination of `option_values`."""
    swept_keys = [key for key, values in option_values.items() if len(values) > 1]
    options_by_name = {}
    for combination in product(*option_values.values()):
        options = resolve_interpolations(dict(zip(option_values, combination, strict=True)))
        register_secrets(options)
        suffix = ",".join(f"{key}={options[key]}" for key in swept_keys)
        name = f"{backend.name}[{suffix}]" if suffix else backend.name
        options_by_name[name] = backend.options | options
        _check_no_masked_value(backend.name, options_by_name[name])
    return [
        replace(backend, name=redacted_name, options=options_by_name[name])
        for name, redacted_name in redact_backend_names(options_by_name).items()
    ]


def _check_no_masked_value(backend_name: str, options: Mapping[str, Any]) -> None:
    """Reject an option that was copied from redacted output, such as a resume command."""
    for key, value in options.items():
        if _MASKED_SECRET_PATTERN.search(str(value)):
            raise InputError(
                f"backend.{backend_name}.{key} contains ***, which stands for a masked secret. "
                "Give the real value."
            )
