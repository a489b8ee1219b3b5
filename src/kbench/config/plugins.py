"""Resolves the name of a plug-in: a YAML file, a dotted path, or an object of `kbench.run`."""

from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, Field, InstanceOf

from kbench.config.hydra_adapter import read_group_file, resolve_interpolations
from kbench.config.search_path import ConfigSearchPath
from kbench.errors import InputError
from kbench.utils.formatting import format_suggestion
from kbench.utils.plugins import PickledTarget, is_dotted_path
from kbench.utils.redaction import register_secrets
from kbench.utils.validation import validate_model


class PluginFile(BaseModel):
    """The keys that the YAML files of all kinds of plug-in share."""

    target: str = Field(pattern=r"^\w+(\.\w+)+$")
    options: dict[str, Any] | None = None
    pickled_target: InstanceOf[PickledTarget] | None = Field(default=None, exclude=True)


File = TypeVar("File", bound=BaseModel)


def check_plugin_name(
    search_path: ConfigSearchPath,
    group: str,
    name: str,
    setting: str,
    other_names: Sequence[str] = (),
) -> None:
    """Raise `InputError` if `name` has no dot, and is not that of a file or object of `group`.

    Args:
        setting: The setting that contains `name`, for the message.
        other_names: Its valid values that are not plug-ins, for the suggestion.
    """
    choices = [*search_path.list_files(group), *other_names]
    has_yml_file = (search_path.user_directory / group / f"{name}.yml").exists()
    if "." in name or name in choices or (group, name) in search_path.inline_files or has_yml_file:
        return
    suggestion = format_suggestion(name, choices)
    raise InputError(f"{setting}={name}: {name} is not a valid choice. {suggestion}")


def read_plugin(search_path: ConfigSearchPath, group: str, name: str, model: type[File]) -> File:
    """Return the keys of the plug-in `name`, validated by `model`. A dotted path has only `target`.

    Args:
        group: The kind of plug-in, which is the directory of its files.
        name: A dotted path, the name of a file without .yaml, or that of an object of `kbench.run`.
    """
    if (group, name) in search_path.inline_files:
        return validate_model(model, search_path.inline_files[group, name])
    if "." in name and name not in search_path.list_files(group):
        if not is_dotted_path(name):
            raise InputError(
                f"{name} is not a valid {group} name. Give a dotted path such as "
                f"mymodule.function, or the name of a file in conf/{group}/ without .yaml."
            )
        return validate_model(model, {"target": name})
    content = resolve_interpolations(read_group_file(search_path, group, name))
    register_secrets(content)
    try:
        return validate_model(model, content)
    except InputError as error:
        raise InputError(f"{search_path.find_file(group, name)}: {error}") from None
