"""Builds a `Config` from the arguments of `kbench.run`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from kbench.config.keywords import convert_keywords, format_overrides
from kbench.config.loader import load_config
from kbench.config.schema import Config
from kbench.errors import InputError

_DEFAULT_DATASET_NAME = "data"


def load_call_config(
    overrides: Sequence[object],
    data: object,
    settings: Mapping[str, object],
    config_dir: str | None,
) -> Config:
    """Return the config for the parameters of `kbench.run`. A keyword has precedence."""
    arguments = []
    for override in overrides:
        if not isinstance(override, str):
            raise InputError(
                f"A positional argument has the type {type(override).__name__}, and is not a "
                'string such as "k=3". Pass the points as data=X.'
            )
        arguments.append(override)
    keyword_overrides, inline_files = convert_keywords(settings)
    arguments += keyword_overrides
    if data is None:
        return load_config(arguments, config_dir, inline_files=inline_files)

    # Imported here, so that the fits on other data start without waiting for pandas.
    from kbench.datasets.sources.memory import MemorySource

    if any(argument.lstrip("+").startswith("dataset=") for argument in arguments):
        raise InputError("data and dataset contradict each other: give one of them.")
    data_by_name = _get_data_by_name(data)
    entries = [{"kind": "memory", "key": name} for name in data_by_name]
    arguments += format_overrides("dataset", entries)
    config = load_config(arguments, config_dir, inline_files=inline_files)
    datasets = []
    for dataset in config.datasets:
        source = dataset.source
        if isinstance(source, MemorySource):
            source = source.attach_data(data_by_name.get(source.key))
        datasets.append(replace(dataset, source=source))
    return replace(config, datasets=tuple(datasets))


def _get_data_by_name(data: object) -> dict[str, object]:
    if not isinstance(data, Mapping):
        return {_DEFAULT_DATASET_NAME: data}
    if {"data", "target", "DESCR"} <= data.keys():  # a `Bunch` of `sklearn.datasets`
        return {_DEFAULT_DATASET_NAME: (data["data"], data["target"])}
    if not data:
        raise InputError("data is an empty dict, so nothing would run.")
    return {str(name): value for name, value in data.items()}
