"""Builds an `InitializerSpec` for each value of the setting `init`."""

from collections.abc import Sequence

from kbench.config.plugins import PluginFile, check_plugin_name, read_plugin
from kbench.config.search_path import ConfigSearchPath
from kbench.errors import InputError
from kbench.initializers.base import RESERVED_INIT_NAMES, InitializerSpec


def find_initializer(name: str, search_path: ConfigSearchPath | None = None) -> InitializerSpec:
    """Return the initializer for `name`: a dotted path, or a file in conf/init/ without .yaml."""
    search_path = search_path or ConfigSearchPath.from_config_dir(is_quiet=True)
    check_plugin_name(search_path, "init", name, setting="init", other_names=["native"])
    file = read_plugin(search_path, "init", name, PluginFile)
    options = file.options or {}
    return InitializerSpec(name, file.target, options, pickled_target=file.pickled_target)


def select_initializers(
    search_path: ConfigSearchPath, names: Sequence[str]
) -> tuple[InitializerSpec, ...]:
    """Return the initializers among `names`, which are all except ``native`` and ``given``."""
    for name in set(names).intersection(RESERVED_INIT_NAMES):
        if ("init", name) in search_path.inline_files or name in search_path.list_files("init"):
            raise InputError(f"init={name} is reserved. Give your initializer another name.")
    return tuple(
        find_initializer(name, search_path) for name in names if name not in RESERVED_INIT_NAMES
    )
