"""A Numba cache that `kbench check` keeps between runs. This runs in the child processes.

Numba validates a cached function against its own file only, but compiles its callees and the
values of globals into it. So each state of these gets a cache directory of its own.
"""

import gc
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from kbench.utils.hashing import compute_hash
from kbench.utils.source_files import is_library_file

CACHE_ROOT_VARIABLE = "KBENCH_NUMBA_CACHE_ROOT"

_UNHASHED_VARIABLES = ("NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS")


def select_cache_directory(backend_hash: str, module_names: Iterable[str]) -> None:
    """Cache all further compilation under `CACHE_ROOT_VARIABLE`, if that is set and writable.

    Args:
        backend_hash: Covers the backend's options, its libraries and its static imports.
        module_names: The modules that the backend's import has loaded, dynamic imports included.
    """
    if CACHE_ROOT_VARIABLE not in os.environ:
        return
    variables = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("NUMBA_") and name not in _UNHASHED_VARIABLES
    }
    module_hashes = [_hash_module(name) for name in sorted(module_names)]
    cache_key = compute_hash(backend_hash, variables, list(filter(None, module_hashes)))
    directory = Path(os.environ[CACHE_ROOT_VARIABLE], cache_key)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return  # Numba would fall back to __pycache__, which may be stale.
    _redirect_cache(directory)


def select_evaluator_cache_directory() -> None:
    """Keep the seeding's kernels between checks. They are in one file, which Numba validates."""
    if CACHE_ROOT_VARIABLE in os.environ:
        os.environ["NUMBA_CACHE_DIR"] = str(Path(os.environ[CACHE_ROOT_VARIABLE], "evaluator"))


def _redirect_cache(directory: Path) -> None:
    from numba.core import caching, config
    from numba.core.dispatcher import Dispatcher

    os.environ["NUMBA_CACHE_DIR"] = str(directory)
    vars(config)["CACHE_DIR"] = str(directory)
    # Numba's own subdirectory depends on the absolute path, which is new for each copy of a ref.
    caching._CacheLocator.get_suitable_cache_subpath = staticmethod(_get_subdirectory)  # type: ignore
    for instance in gc.get_objects():
        if issubclass(type(instance), Dispatcher) and instance.stats.cache_path:
            instance.enable_caching()


def _get_subdirectory(file_name: str) -> str:
    """Return a hash of the file's path from its import root."""
    path = Path(file_name).absolute()
    relative_paths = [path.relative_to(root) for root in sys.path if path.is_relative_to(root)]
    return compute_hash(min(map(str, relative_paths), key=len, default=str(path)))


def _hash_module(module_name: str) -> str | None:
    """Hash the file and the constants of a module, unless it is part of a library."""
    namespace = dict(getattr(sys.modules.get(module_name), "__dict__", {}))
    path = Path(namespace.get("__file__") or "")
    top_level_name = module_name.partition(".")[0]
    if not path.is_file() or is_library_file(path) or top_level_name in sys.stdlib_module_names:
        return None
    constants = {
        name: list(_iter_constant_hashes(value))
        for name, value in namespace.items()
        if not name.startswith("__")
    }
    return compute_hash(module_name, path.read_bytes(), constants)


def _iter_constant_hashes(value: object) -> Iterator[str]:
    """Yield a hash of each part of `value` that Numba would compile as a constant."""
    if isinstance(value, tuple):
        for element in value:
            yield from _iter_constant_hashes(element)
    elif isinstance(value, np.ndarray | np.generic):
        yield compute_hash(str(value.dtype), value.shape, value.tobytes())
    elif isinstance(value, int | float | complex | str | bytes):
        yield compute_hash(value)
