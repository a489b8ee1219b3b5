"""Reads an experiment file, and rejects entries that Hydra would silently misinterpret."""

from collections.abc import Sequence
from typing import Any

from kbench.config.hydra_adapter import get_defaults_list, parse_defaults_name, read_yaml
from kbench.config.search_path import ConfigSearchPath
from kbench.errors import InputError


def read_dataset_selection(
    search_path: ConfigSearchPath, experiment: str, including_experiments: Sequence[str] = ()
) -> Any:
    """Return the dataset name or list that `experiment` selects, or None.

    The defaults lists of the experiment and of those that it includes are validated.
    `including_experiments` is the chain of includes so far, for detecting a cycle.
    """
    path = search_path.find_file("experiment", experiment)
    if experiment in including_experiments:
        raise InputError(f"{path} includes itself through its defaults list.")
    content = read_yaml(path)
    selection = None
    for entry in get_defaults_list(content):
        group, value = _split_defaults_entry(entry)
        if group == "override /dataset":
            selection = value
        elif group in ("", "/experiment"):
            base_experiment = parse_defaults_name(str(value))
            chain = [*including_experiments, experiment]
            selection = read_dataset_selection(search_path, base_experiment, chain) or selection
        else:
            raise InputError(
                f"{path}: `{group}` is not allowed in defaults. Did you mean `override /dataset`? "
                "Select backends with `backends: [...]`."
            )
    # A mapping holds dataset keys, and selects no file.
    dataset = content.get("dataset", {})
    return selection if isinstance(dataset, dict) else dataset


def _split_defaults_entry(entry: object) -> tuple[str, Any]:
    """Return the group and the value of an entry. A bare name has an empty group."""
    if not isinstance(entry, dict):
        return "", entry
    if not entry:
        return "{}", ""
    return next(iter(entry.items()))
