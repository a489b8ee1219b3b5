"""Finds the source files and libraries of a plug-in, by static analysis of its imports.

Static analysis also finds imports inside functions, and its result does not depend on what the
process has already imported.
"""

import ast
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from kbench.utils.hashing import compute_hash
from kbench.utils.plugins import PluginSpec

_BUILT_IN_PACKAGE = "kbench.implementations"
_LIBRARY_DIRECTORY_NAMES = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class SourceDependencies:
    """What a plug-in imports, directly or indirectly.

    Attributes:
        files: The files outside installed libraries, by their path from the import root.
        libraries: The top-level import names of the installed libraries.
    """

    files: dict[str, Path]
    libraries: frozenset[str]


def find_source_dependencies(
    module_names: Sequence[str], search_path: Sequence[str]
) -> SourceDependencies:
    """Follow the imports of modules through built-in backends and all code outside libraries.

    Args:
        module_names: The modules to start from.
        search_path: The directories to find top-level modules in, as in `sys.path`.
    """
    files: dict[str, Path] = {}
    libraries = set()
    pending_names = list(module_names)
    visited_names = set()
    while pending_names:
        module_name = pending_names.pop()
        top_level_name = module_name.partition(".")[0]
        is_built_in = f"{module_name}.".startswith(f"{_BUILT_IN_PACKAGE}.")
        is_harness = top_level_name == "kbench" and not is_built_in
        if is_harness or module_name in visited_names:
            continue
        visited_names.add(module_name)
        spec = _find_module_spec(module_name, search_path)
        if spec is None or not spec.has_location:
            continue
        module_path = Path(str(spec.origin))
        if not is_built_in and is_library_file(module_path):
            libraries.add(top_level_name)
            continue
        has_standard_name = top_level_name in sys.stdlib_module_names
        if has_standard_name and module_path.is_relative_to(sys.base_prefix):
            continue
        package_name = str(spec.parent)
        files |= _list_module_files(module_path, package_name)
        parent_name = module_name.rpartition(".")[0]
        if parent_name:
            pending_names.append(parent_name)
        pending_names.extend(_iter_imported_names(module_path, package_name))
    return SourceDependencies(dict(sorted(files.items())), frozenset(libraries))


def is_library_file(path: Path) -> bool:
    """Return whether `path` is part of an installed library."""
    return not _LIBRARY_DIRECTORY_NAMES.isdisjoint(path.parts)


def hash_plugin_code(plugin: PluginSpec, dependencies: SourceDependencies) -> list[str]:
    """Return a hash of each source file of `plugin`, and of its pickled target if it has one."""
    hashes = [compute_hash(name, path.read_bytes()) for name, path in dependencies.files.items()]
    if plugin.pickled_target:
        hashes.append(plugin.pickled_target.code_hash)
    return hashes


def _list_module_files(module_path: Path, package_name: str) -> dict[str, Path]:
    """Return a module's file and the shared libraries beside it, which ctypes may load."""
    directory = module_path.parent
    paths = [module_path, *directory.glob("*.so"), *directory.glob("*.dylib")]
    package_path = package_name.replace(".", "/")
    return {f"{package_path}/{path.name}".lstrip("/"): path for path in paths}


def _find_module_spec(module_name: str, search_path: Sequence[str]) -> ModuleSpec | None:
    """Find a module without importing its parent packages."""
    if module_name == _BUILT_IN_PACKAGE:
        return importlib.util.find_spec(module_name)
    parent_name, _, leaf_name = module_name.rpartition(".")
    if not parent_name:
        spec = PathFinder.find_spec(module_name, search_path)
        if spec is None and module_name != "__main__":
            # Editable installs are found by import hooks, not on the search path.
            return importlib.util.find_spec(module_name)
        return spec
    parent_spec = _find_module_spec(parent_name, search_path)
    if parent_spec is None or not parent_spec.submodule_search_locations:
        return None
    parent_directories = list(parent_spec.submodule_search_locations)
    spec = PathFinder.find_spec(leaf_name, parent_directories)
    if spec is None:
        return None
    spec.name = module_name
    if not spec.has_location:  # a namespace package
        spec.submodule_search_locations = [
            str(Path(directory, leaf_name)) for directory in parent_directories
        ]
    return spec


def _iter_imported_names(module_path: Path, package_name: str) -> Iterator[str]:
    """Yield the absolute name of everything that a file imports, whether a module or not."""
    if module_path.suffix != ".py":
        return
    try:
        tree = ast.parse(module_path.read_bytes())
    except (SyntaxError, ValueError):
        return  # Importing the module reports the error.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base_name = package_name.rsplit(".", node.level - 1)[0] if node.level else ""
            module_name = ".".join(filter(None, (base_name, node.module)))
            if module_name:
                yield module_name
                yield from (f"{module_name}.{alias.name}" for alias in node.names)
