"""The only module that imports Hydra and OmegaConf. It takes and returns plain values."""

import io
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString, Transformer, ValueType
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from kbench.config.search_path import BUILTIN_CONFIG_DIRECTORY, ConfigSearchPath
from kbench.errors import InputError
from kbench.utils.redaction import register_secrets
from kbench.utils.validation import MAX_RANGE_LENGTH

# These values are not parsed: Hydra's grammar would split or reject paths, URLs and queries.
_VERBATIM_KEYS = {
    "output_dir",
    "experiment_name",
    "scheduler",
    "dataset.name",
    "dataset.path",
    "dataset.sha256",
    "dataset.label_sha256",
    "dataset.url",
    "dataset.query",
    "dataset.table",
    "dataset.sep",
    "dataset.decimal",
    "dataset.thousands",
}
_QUOTED_PATTERN = re.compile(r"'[^']*'|\"[^\"]*\"|(['\"]).*\\\1.*\1", re.DOTALL)


@dataclass(frozen=True)
class Override:
    """``key=a,b`` or ``key=range(1,3)`` has several `values`; ``key=[a,b]`` has one, a list."""

    key: str
    values: tuple[Any, ...]

    @property
    def value(self) -> Any:
        """The only value, or a list of all values if there are several."""
        return self.values[0] if len(self.values) == 1 else list(self.values)


def parse_override(argument: str) -> Override:
    """Parse ``KEY=VALUE``, and register the secrets in the value."""
    key, separator, text = argument.partition("=")
    key = key.lstrip("+")
    if not separator or not key:
        raise InputError(
            f"{argument} is not a setting. Use KEY=VALUE, such as k=3 or backends=[numpy]."
        )
    is_verbatim = key in _VERBATIM_KEYS or (key == "init_centers" and os.path.isfile(text))
    if is_verbatim and text not in ("null", "") and not _QUOTED_PATTERN.fullmatch(text):
        values = _split_paths(text) if key == "dataset.path" else (text,)
    else:
        values = _parse_values(text, argument)
    register_secrets(values, key)
    _check_no_split_password(key, values)
    return Override(key, values)


def parse_file_override(key: str, value: Any) -> Override:
    """Convert a file's ``dataset.std: 2``. ``choice(1,2)`` and ``range(1,3)`` are sweeps."""
    if isinstance(value, str) and re.fullmatch(r"(choice|range)\(.*\)", value):
        return parse_override(f"{key}={value}")
    return Override(key, (value,))


def _split_paths(text: str) -> tuple[str, ...]:
    """Split `text` at commas only if every part is an existing file."""
    paths = tuple(text.split(","))
    return paths if all(Path(path).is_file() for path in paths) else (text,)


def _parse_values(text: str, argument: str) -> tuple[Any, ...]:
    """Parse `text`, the value part of `argument`, with Hydra's grammar."""
    try:
        parsed = OverridesParser.create().parse_override(f"key={text}")
    except HydraException:
        # Hydra requires quotes around non-ASCII letters and brackets, which names often contain.
        if text.startswith("[") and text.endswith("]") and "[" not in text[1:]:
            items = [item.strip(" '\"") for item in text[1:-1].split(",")]
            return (items,)
        return tuple(item.strip() for item in text.split(","))
    if not parsed.is_sweep_override():
        return (parsed.value(),)
    if not parsed.is_discrete_sweep() or parsed.value_type is ValueType.GLOB_CHOICE_SWEEP:
        raise InputError(f"{argument}: give the values as a list or as a range such as 1..49.")
    values = tuple(islice(parsed.sweep_iterator(Transformer.identity), MAX_RANGE_LENGTH + 1))
    if not values:
        raise InputError(f"{argument} is empty.")
    if len(values) > MAX_RANGE_LENGTH:
        raise InputError(f"{argument} exceeds the limit of {MAX_RANGE_LENGTH:,} values.")
    return tuple(parsed._convert_value(value) for value in values)


def _check_no_split_password(key: str, values: Sequence[Any]) -> None:
    for value, next_value in pairwise(map(str, values)):
        if re.search(r"://[^/@]*:[^/@]*$", value) and re.match(r"[^/]*@", next_value):
            raise InputError(
                f"{key} has a comma in a URL's password, which would separate two "
                "values. Write the comma as %2C."
            )


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the keys of one file, without applying its defaults list."""
    with _convert_config_errors(str(path)):
        text = path.read_text("utf-8-sig")
        content = OmegaConf.to_container(OmegaConf.load(io.StringIO(text)))
        _check_no_base60_integer(text)
    if not isinstance(content, dict):
        raise InputError(f"{path} must contain a mapping, with one `key: value` per line.")
    return {str(key): value for key, value in content.items()}


def _check_no_base60_integer(yaml_text: str) -> None:
    for token in yaml.scan(yaml_text):
        if not isinstance(token, yaml.ScalarToken) or not token.plain:
            continue
        if re.fullmatch(r"\d+(:\d+)+", token.value):
            raise ValueError(
                f"YAML parses {token.value} as one integer in base 60. "
                f"Write a range as {token.value.replace(':', '..')}."
            )


def parse_defaults_name(entry: str) -> str:
    """Return the config name in an entry of a defaults list, such as ``/dataset/blobs.yaml``."""
    return entry.removesuffix(".yaml").rpartition("/")[2]


def get_defaults_list(content: dict[str, Any]) -> list[Any]:
    """Return the entries of a file's defaults list, without ``_self_``."""
    defaults = content.get("defaults")
    if not isinstance(defaults, list):
        return []
    return [entry for entry in defaults if entry != "_self_"]


def read_group_file(search_path: ConfigSearchPath, group: str, name: str) -> dict[str, Any]:
    """Return the keys of a dataset or backend file, merged with those of its defaults list."""
    content = read_yaml(search_path.find_file(group, name))
    if "defaults" not in content:
        return content
    for entry in get_defaults_list(content):
        if isinstance(entry, str):
            # Unlike Hydra, this reports a replaced built-in file and suggests a close name.
            search_path.find_file(group, parse_defaults_name(entry))
    composed = _compose_config(search_path, [f"+{group}@selected={quote_value(name)}"])
    return dict(composed["selected"])


def compose_experiment(search_path: ConfigSearchPath, name: str | None) -> dict[str, Any]:
    """Return conf/config.yaml merged with the experiment `name`, without any dataset file.

    Hydra would merge a list of datasets into one, so `read_group_file` reads each separately.
    """
    if not name:
        # There is nothing to merge, and a composition takes ten times as long as reading the file.
        values = read_yaml(BUILTIN_CONFIG_DIRECTORY / "config.yaml")
        del values["defaults"]
        return values
    # The package is set here, because Hydra silently ignores a file's settings unless
    # `# @package _global_` is its first line, with no byte-order mark.
    return _compose_config(search_path, [f"+experiment@_global_={quote_value(name)}"])


def resolve_interpolations(values: dict[str, Any]) -> dict[str, Any]:
    """Return `values` with interpolations such as ``${oc.env:NAME}`` resolved."""
    if "${" not in str(values):
        return values
    with _convert_config_errors("A ${...} in the settings"):
        resolved = OmegaConf.to_container(OmegaConf.create(values), resolve=True)
    return dict(resolved)  # type: ignore[arg-type]


def _compose_config(search_path: ConfigSearchPath, overrides: Sequence[str]) -> dict[str, Any]:
    directories = filter(Path.is_dir, (search_path.user_directory, BUILTIN_CONFIG_DIRECTORY))
    uris = ",".join(quote_value(f"file://{directory}") for directory in directories)
    all_overrides = [f"hydra.searchpath=[{uris}]", *overrides, "dataset=[]"]
    # The program that calls kbench.run may have initialized Hydra's singleton.
    previous_hydra = GlobalHydra.instance().hydra
    GlobalHydra.instance().hydra = None
    try:
        with (
            _convert_config_errors("The config"),
            warnings.catch_warnings(action="ignore"),
            tempfile.TemporaryDirectory(prefix="kbench-") as primary_directory,
            initialize_config_dir(primary_directory, version_base="1.3"),
        ):
            # Hydra searches the primary directory first. It holds only the defaults, so a user's
            # conf/config.yaml is never read, and their other files replace the built-in ones.
            shutil.copy(BUILTIN_CONFIG_DIRECTORY / "config.yaml", primary_directory)
            content = OmegaConf.to_container(compose("config", all_overrides))
    finally:
        GlobalHydra.instance().hydra = previous_hydra
    return dict(content)  # type: ignore[arg-type]


def quote_value(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


@contextmanager
def _convert_config_errors(context: str) -> Iterator[None]:
    """Convert library errors to a one-line `InputError` that starts with `context`."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, OSError, ValueError) as error:
        first_paragraph = str(error).partition("\n\n")[0]
        reason = first_paragraph.partition("full_key")[0]
        raise InputError(f"{context} cannot be read: {' '.join(reason.split())}") from None
