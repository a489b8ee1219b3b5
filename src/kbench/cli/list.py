"""Show the available experiments, datasets and plug-ins, and the sweeps in reports/."""

import argparse
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from kbench.cli.arguments import add_config_dir
from kbench.errors import InputError
from kbench.utils.console import print_message, print_table

if TYPE_CHECKING:
    from kbench.config.search_path import ConfigSearchPath
    from kbench.utils.plugins import PluginSpec

_MAX_LISTED_SWEEPS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_dir(parser)


def run(arguments: argparse.Namespace) -> int:
    from kbench.config.search_path import ConfigSearchPath

    search_path = ConfigSearchPath.from_config_dir(arguments.config_dir)
    for group in ("experiment", "dataset"):
        files = search_path.list_files(group)
        print_table((group, ""), [(name, _read_description(path)) for name, path in files.items()])
        print_message()
    for group in ("backend", "init", "metric"):
        print_table((group, "", ""), _iter_plugin_rows(search_path, group))
        print_message()
    _print_sweeps()
    return 0


def _read_description(config_path: Path) -> str:
    """Return a config file's first comment, other than Hydra's `# @package` directive."""
    for line in config_path.read_text("utf-8-sig", errors="replace").splitlines():
        if line.startswith("#") and "@" not in line:
            return line.lstrip("# ")
    return ""


def _find_plugin(search_path: "ConfigSearchPath", group: str, name: str) -> "PluginSpec":
    from kbench.config.backends import find_backend
    from kbench.config.initializers import find_initializer
    from kbench.config.metrics import find_metric

    finders = {"backend": find_backend, "init": find_initializer, "metric": find_metric}
    return finders[group](name, search_path)


def _iter_plugin_rows(
    search_path: "ConfigSearchPath", group: str
) -> Iterator[tuple[str, str, str]]:
    """Import each plug-in of `group`. Yield its name, its status, and its description or error."""
    from kbench.backends.spec import BackendSpec
    from kbench.execution.environments import needs_build
    from kbench.execution.worker import Worker
    from kbench.process.shared_memory import SharedArrayStore

    with closing(SharedArrayStore()) as array_store, closing(Worker(array_store, 1)) as worker:
        for name, path in search_path.list_files(group).items():
            try:
                plugin = _find_plugin(search_path, group, name)
                if isinstance(plugin, BackendSpec) and needs_build(plugin, Path.cwd()):
                    yield name, "not built", _read_description(path)
                    continue
                # Only a built-in backend can lack a library.
                if group == "backend" or search_path.user_directory in path.parents:
                    worker.probe_backend(plugin)
            except InputError as error:
                _, separator, hint = str(error).partition(" is not installed: ")
                if separator:
                    yield name, "not installed", hint
                else:
                    yield name, "broken", str(error)
            else:
                yield name, "installed", _read_description(path)


def _print_sweeps() -> None:
    manifest_paths = list(Path("reports").glob("**/sweep.json"))
    manifest_paths.sort(key=lambda path: path.stat().st_mtime, reverse=True)
    directories = [path.parent for path in manifest_paths[:_MAX_LISTED_SWEEPS]]
    rows = [(directory, _read_sweep_command(directory)) for directory in directories]
    print_table(("sweep", "command"), rows)
    if not manifest_paths:
        print_message("(no sweep in reports/)")
    elif len(manifest_paths) > len(directories):
        print_message(f"({len(manifest_paths) - len(directories)} older ones in reports/)")


def _read_sweep_command(output_directory: Path) -> str:
    from kbench.storage.manifest import read_manifest

    try:
        return read_manifest(output_directory).command
    except InputError as error:
        return str(error)
