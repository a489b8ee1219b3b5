"""Finds a backend's interpreter, and builds the cached environment of its `requirements`."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from kbench.backends.command import find_program
from kbench.backends.spec import BackendSpec
from kbench.errors import InputError
from kbench.utils.hashing import compute_hash

# Written last, so an environment without it is from an interrupted build.
_COMPLETION_FILE_NAME = "kbench-complete"


def find_interpreter(backend: BackendSpec, directory: Path) -> Path | None:
    """Return the interpreter of `backend`, or None if it shares kbench's `sys.path`.

    Args:
        directory: Where a relative `backend.python` starts.
    """
    if backend.requirements is not None:
        return _get_environment_path(backend, directory) / "bin" / "python"
    if backend.runs_elsewhere:
        return _find_base_interpreter(backend, directory)
    return None


def needs_build(backend: BackendSpec, directory: Path) -> bool:
    """Return whether `backend` has requirements, and no complete environment for them."""
    if backend.requirements is None:
        return False
    return not (_get_environment_path(backend, directory) / _COMPLETION_FILE_NAME).exists()


def build_environment(backend: BackendSpec, directory: Path) -> None:
    """Build the environment, or wait for another process that does. Raise `InputError` on failure.

    Call it in a supervised process, so that uv cannot outlive the holder of the lock.
    """
    from filelock import FileLock

    path = _get_environment_path(backend, directory)
    requirements = ["numpy", *(backend.requirements or ())]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not needs_build(backend, directory):
                return
            shutil.rmtree(path, ignore_errors=True)
            base_interpreter = _find_base_interpreter(backend, directory)
            _run_uv(["venv", "--no-project", "--python", str(base_interpreter), str(path)], path)
            _run_uv(["pip", "install", "--python", str(path), "--", *requirements], path)
            (path / _COMPLETION_FILE_NAME).touch()
    except (OSError, subprocess.CalledProcessError) as error:
        cause = " ".join(str(getattr(error, "stderr", error)).split())
        raise InputError(
            f"backend {backend.name}: its requirements cannot be installed: {cause}"
        ) from None


def _find_base_interpreter(backend: BackendSpec, directory: Path) -> Path:
    if backend.python is None:
        return Path(sys.executable)
    name = backend.python
    environment_interpreter = directory / Path(name).expanduser() / "bin" / "python"
    if environment_interpreter.exists():
        return environment_interpreter
    return find_program(name, directory, f"backend {backend.name}: python:")


def _get_environment_path(backend: BackendSpec, directory: Path) -> Path:
    """Return a directory in the user's cache, named by all that the environment is built from."""
    from platformdirs import user_cache_path

    requirements = sorted(backend.requirements or ())
    interpreter = _find_base_interpreter(backend, directory).resolve()
    archives = [Path(text).read_bytes() for text in requirements if os.path.isfile(text)]
    interpreter_identity = [str(interpreter), interpreter.stat().st_size, platform.machine()]
    name = compute_hash(requirements, interpreter_identity, *archives)
    return user_cache_path("kbench") / "environments" / name


def _run_uv(arguments: Sequence[str], environment_path: Path) -> None:
    from uv import find_uv_bin

    # A backend's process writes no bytecode, so it would compile its libraries at every start.
    variables = {"UV_COMPILE_BYTECODE": "1", **os.environ}
    subprocess.run(
        [find_uv_bin(), "--quiet", "--color=never", *arguments],
        cwd=environment_path.parent,  # The uv settings of the user's project do not apply.
        env=variables,
        capture_output=True,
        text=True,
        check=True,
    )
