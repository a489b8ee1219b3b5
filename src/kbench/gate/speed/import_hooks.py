"""Hooks that run inside a worker: they redirect its imports, and record which files it executes.

This module has few imports, because a module that is already imported cannot be redirected.
"""

import os
import random
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from kbench.gate.speed.git_checkout import Checkout
from kbench.utils.source_files import find_source_dependencies

SetupStep = Callable[[], object]

_MAX_PADDING_BLOCK_COUNT = 64
_MIN_PADDING_BYTES = 600
_MAX_PADDING_BYTES = 60_000

_executed_file_names: set[str] = set()
_heap_padding: list[bytes] = []


@dataclass(frozen=True)
class CodeProvenance:
    """The code that a process had executed after one fit.

    Attributes:
        module_file: The file of the backend's module.
        executed_files: All Python files and native libraries that were executed.
        libraries: The installed packages that the backend imports.
        backend_hash: A hash of the backend's source and options.
    """

    module_file: Path
    executed_files: set[Path]
    libraries: frozenset[str]
    backend_hash: str


def run_setup_steps(steps: Sequence[SetupStep]) -> None:
    for step in steps:
        step()


def redirect_imports(checkout: Checkout) -> None:
    """Replace each import path into the working tree with its counterpart in the ref's copy."""
    for index, entry in enumerate(sys.path):
        if Path(entry).is_dir():
            sys.path[index] = str(checkout.map_to_copy(entry))
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # for processes that a backend starts
    for index, finder in enumerate(sys.meta_path):
        if finder is not PathFinder:
            sys.meta_path[index] = _RedirectingFinder(finder, checkout)
    os.chdir(checkout.map_to_copy("."))


class _RedirectingFinder:
    """Wraps a meta path finder, such as an editable install's, to load from the ref's copy."""

    def __init__(self, finder: Any, checkout: Checkout) -> None:
        self._finder = finder
        self._checkout = checkout

    def __getattr__(self, name: str) -> Any:
        return getattr(self._finder, name)

    def find_spec(self, name: str, *args: Any, **kwargs: Any) -> ModuleSpec | None:
        spec: ModuleSpec | None = self._finder.find_spec(name, *args, **kwargs)
        if spec is None or not spec.has_location:
            return spec
        origin = str(spec.origin)
        if not self._checkout.is_in_working_tree(origin):
            return spec
        base_file = self._checkout.map_to_copy(origin)
        if base_file.is_file():
            return spec_from_file_location(name, base_file)
        # A package may have been a single module at the ref, or the reverse.
        search_directory = base_file.parent
        if spec.submodule_search_locations:
            search_directory = search_directory.parent
        return PathFinder.find_spec(name, [str(search_directory)])


def randomize_heap_layout() -> None:
    """Allocate and free random blocks, so that no fixed memory layout favors one revision."""
    for _ in range(random.randrange(_MAX_PADDING_BLOCK_COUNT)):
        block_size = random.randrange(_MIN_PADDING_BYTES, _MAX_PADDING_BYTES)
        _heap_padding.append(bytes(block_size))
    del _heap_padding[::2]


def install_audit_hook() -> None:
    """Record each Python file that is executed from now on, whether or not it is imported."""

    def record_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            _executed_file_names.add(getattr(arguments[0], "co_filename", ""))

    sys.addaudithook(record_event)


def get_provenance(target: str, backend_hash: str) -> CodeProvenance:
    """Return this process's provenance. `target` is the dotted path of its backend."""
    module = sys.modules[target.rpartition(".")[0]]
    return CodeProvenance(
        module_file=Path(module.__file__ or "").resolve(),
        executed_files=_get_executed_files(),
        libraries=find_source_dependencies([target.rpartition(".")[0]], sys.path).libraries,
        backend_hash=backend_hash,
    )


def get_program_provenance(backend_hash: str) -> CodeProvenance:
    """Return the provenance of this process's command: its script, or else its program."""
    from kbench.execution.backend_import import list_programs

    (program,) = list_programs()
    files = [path.resolve() for path in program.files]
    main_file = program.code_files[-1].resolve()
    return CodeProvenance(main_file, set(files), frozenset(), backend_hash)


def _get_executed_files() -> set[Path]:
    """Return the Python files and the native libraries that this process has executed."""
    file_names = _executed_file_names | _read_executable_mappings()
    for module in list(sys.modules.values()):
        if isinstance(module, ModuleType):
            file_names.add(vars(module).get("__file__") or "")
    return {Path(file_name).resolve() for file_name in file_names if os.path.isfile(file_name)}


def _read_executable_mappings() -> set[str]:
    """Return the last field, usually a path, of each executable mapping. Only Linux lists them."""
    maps_path = Path("/proc/self/maps")
    if not maps_path.exists():
        return set()
    file_names = set()
    for line in os.fsdecode(maps_path.read_bytes()).splitlines():
        _, permissions, *_, file_name = line.split(maxsplit=5)
        if "x" in permissions:
            file_names.add(file_name)
    return file_names
