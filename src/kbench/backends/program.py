"""Runs a backend's `command` as a fit function, which exchanges arrays with it through files."""

import fcntl
import json
import math
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from kbench.backends.command import (
    check_placeholders,
    find_command_files,
    find_placeholders,
    find_program,
    format_command,
)
from kbench.backends.invocation import InvalidFitResultError, TimedFit
from kbench.backends.spec import BackendSpec
from kbench.contract import THREAD_LIMIT, Array, Fit, Task, Unsupported
from kbench.process.program_run import describe_exit_status, run_program
from kbench.utils.hashing import compute_hash

_SCRIPT_SUFFIXES = {".jar", ".jl", ".js", ".m", ".pl", ".py", ".r", ".rb", ".sh"}


class ProgramExitedError(Exception):
    """The program exited with a non-zero status, or was killed by a signal."""


@dataclass(frozen=True)
class _DataFile:
    array: Array  # Keeps the array alive, so that no other array gets its address.
    path: Path


class Program:
    """A backend's command. The constructor raises `InputError` if it cannot be run.

    Args:
        directory: The working directory of the program, from which relative paths start.
        scratch_directory: Receives the files. All programs of a sweep share their data files.

    Attributes:
        files: The program, then its script and the other files that the command names.
        code_files: The program and its scripts, which must not change during a sweep.
        code_hash: Of the content of `files`.
        ignores: `backend.ignores`, and the settings that have no placeholder in the command.
    """

    def __init__(self, backend: BackendSpec, directory: Path, scratch_directory: Path) -> None:
        check_placeholders(backend)
        self._backend = backend
        self._directory = directory
        self._scratch_directory = scratch_directory
        self._placeholders = find_placeholders(backend)
        self._data_files: list[_DataFile] = []
        name = format_command(backend, {})[0]
        self._path = find_program(name, directory, f"backend {backend.name}: the program")
        named_files = find_command_files(backend, directory).values()
        self.files = list(dict.fromkeys([self._path, *named_files]))
        scripts = [path for path in self.files if path.suffix.lower() in _SCRIPT_SUFFIXES]
        self.code_files = [self._path, *scripts]
        self._code_versions = _get_versions(self.code_files)
        self.code_hash = compute_hash(*[path.read_bytes() for path in self.files])
        missing_names = {"tol", "max_iter"} - self._placeholders
        self.ignores = tuple(sorted({*backend.ignores, *missing_names}))

    def share_data(self, X: Array, name: str) -> None:
        """Write the file of the constant array `X`, unless another program already has."""
        if "data" not in self._placeholders:
            return
        path = self._scratch_directory / f"{name}.{self._backend.file_format}"
        with path.with_suffix(".lock").open("w") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            if not path.exists():
                partial_path = path.with_name(f"partial-{path.name}")
                _write_array(partial_path, X)
                partial_path.chmod(0o400)
                partial_path.rename(path)
        if self._find_data_path(X) is None:
            self._data_files.append(_DataFile(X, path))

    def __call__(self, X: Array, task: Task) -> TimedFit:
        self._check_supported(task)
        with tempfile.TemporaryDirectory(dir=self._scratch_directory) as call_directory:
            suffix = self._backend.file_format
            centers_path = Path(call_directory, f"centers.{suffix}")
            output_path = Path(call_directory, f"output.{suffix}")
            data_path = self._find_data_path(X)
            if data_path is None:
                data_path = Path(call_directory, f"data.{suffix}")
                _write_array(data_path, X)
            if task.centers is not None:
                _write_array(centers_path, task.centers)
            values = {
                "data": data_path,
                "centers": centers_path,
                "output": output_path,
                "k": task.k,
                "max_iter": task.max_iter,
                "tol": task.tol,
                "distance": task.distance,
                "seed": task.seed,
                "threads": THREAD_LIMIT.get() or 1,
                "time_budget": task.time_budget or math.inf,
            }
            arguments = format_command(self._backend, values)[1:]
            last_line, process_seconds = self._run(arguments, data_path)
            report = _parse_report(last_line)
            if report.get("unsupported"):
                raise Unsupported(str(report["unsupported"]))
            return _build_timed_fit(_read_centers(output_path), report, process_seconds)

    def _check_supported(self, task: Task) -> None:
        if task.weights is not None:
            raise Unsupported("a command cannot take weights")
        takes_centers = "centers" in self._placeholders
        if task.centers is None and takes_centers:
            raise Unsupported("its command has {centers}, so it cannot run under init=native")
        if task.centers is not None and not takes_centers:
            raise Unsupported("its command has no {centers}: use init=native")

    def _find_data_path(self, X: Array) -> Path | None:
        for data_file in self._data_files:
            if data_file.array.__array_interface__ == X.__array_interface__:
                return data_file.path
        return None

    def _run(self, arguments: list[str], data_path: Path) -> tuple[str, float]:
        """Return the last line of the program's output, and the wall time of its process."""
        data_versions = _get_versions([data_path])
        try:
            run = run_program([str(self._path), *arguments], self._directory)
        finally:
            is_data_modified = _get_versions([data_path]) != data_versions
            if is_data_modified:
                data_path.unlink(missing_ok=True)  # The next job writes it again.
        if is_data_modified:
            raise InvalidFitResultError("modified the file {data}")
        if _get_versions(self.code_files) != self._code_versions:
            raise InvalidFitResultError("the program changed during the sweep. Run it again")
        if run.return_code != 0:
            message = f"the program {describe_exit_status(run.return_code)}: {run.error_output}"
            raise ProgramExitedError(message)
        return run.last_line, run.seconds


def _get_versions(paths: Sequence[Path]) -> list[tuple[int, int] | None]:
    """Return the size and the modification time of each file, or None for a missing one."""
    statuses = [path.stat() if path.exists() else None for path in paths]
    return [(status.st_size, status.st_mtime_ns) if status else None for status in statuses]


def _write_array(path: Path, array: Array) -> None:
    if path.suffix == ".npy":
        np.save(path, array)
    else:
        np.savetxt(path, array, fmt="%.17g", delimiter=",")  # 17 digits identify a float64.


def _read_centers(path: Path) -> Array:
    if not path.exists():
        raise InvalidFitResultError("wrote no file {output}")
    centers: Array
    try:
        if path.suffix == ".npy":
            with path.open("rb") as file:
                centers = np.lib.format.read_array(file)
        else:
            lines = path.read_text("utf-8-sig").splitlines()
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # An empty file is reported by its shape.
                centers = np.loadtxt(filter(str.strip, lines), delimiter=",", ndmin=2)
    except ValueError as error:
        expected = "an .npy file" if path.suffix == ".npy" else "CSV without a header"
        raise InvalidFitResultError(
            f"wrote an {{output}} that is not {expected}: {error}"
        ) from None
    return centers


def _build_timed_fit(centers: Array, report: dict[str, Any], process_seconds: float) -> TimedFit:
    seconds = report.pop("time_s", None)
    n_iter = report.pop("n_iter", None)
    if isinstance(n_iter, float) and n_iter.is_integer():
        n_iter = int(n_iter)
    extra = {key: value for key, value in report.items() if isinstance(value, Real)}
    fit = Fit(centers, n_iter, extra=extra)  # type: ignore[arg-type]
    if seconds is None:
        return TimedFit(fit, process_seconds, is_process_timed=True)
    if type(seconds) not in (int, float) or not 0 <= seconds < math.inf:
        raise InvalidFitResultError(f"printed time_s={seconds!r}, not a non-negative number")
    return TimedFit(fit, float(seconds))


def _parse_report(line: str) -> dict[str, Any]:
    """Return the JSON object in `line`, with the keys of a nested `extra`, or else no keys."""
    try:
        report = json.loads(line)
    except ValueError:
        return {}
    if not isinstance(report, dict):
        return {}
    nested_extra = report.get("extra")
    return nested_extra | report if isinstance(nested_extra, dict) else report
