"""The script that every `SupervisedProcess` runs. Its argument is the descriptor of a connection.

Another interpreter has no kbench installed. It imports the parent's copy by the locations in
`MODULES_VARIABLE`, so that no other package of the parent's environment becomes importable.
"""

import json
import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, spec_from_file_location

MODULES_VARIABLE = "KBENCH_PARENT_MODULES"

_MIN_PYTHON_VERSION = (3, 10)


class _LocationFinder:
    """A meta path finder for the modules and packages whose files are given by name."""

    def __init__(self, file_names: "dict[str, str]") -> None:
        self._file_names = file_names

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if name not in self._file_names:
            return None
        return spec_from_file_location(name, self._file_names[name])


def _install_finder() -> None:
    file_names = json.loads(os.environ.get(MODULES_VARIABLE, "{}"))
    # A library that the interpreter has itself is part of what is measured.
    if "threadpoolctl" in file_names and find_spec("threadpoolctl"):
        del file_names["threadpoolctl"]
    if file_names:
        sys.meta_path.insert(0, _LocationFinder(file_names))


def _serve() -> None:
    if sys.version_info < _MIN_PYTHON_VERSION:
        sys.exit(f"It is Python {sys.version.split()[0]}, but at least 3.10 is required")
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
    if not find_spec("numpy"):
        sys.exit(f"NumPy is not installed in {sys.executable}")
    from kbench.process.rpc_server import serve_requests

    serve_requests(int(sys.argv[1]))


# multiprocessing imports this script as __mp_main__ in each process that a backend spawns.
if __name__ in ("__main__", "__mp_main__"):
    _install_finder()
if __name__ == "__main__":
    _serve()
