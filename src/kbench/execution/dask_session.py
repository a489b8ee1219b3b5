"""The Dask worker's side of a sweep. It uses the same `JobRunner` as the local machine."""

import os
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kbench.backends.command import find_command_files
from kbench.backends.spec import BackendSpec
from kbench.contract import Array
from kbench.errors import InputError
from kbench.execution.circuit_breaker import TimeoutCircuitBreaker
from kbench.execution.job_runner import JobRunner
from kbench.execution.jobs import BackendProbe, JobGroup, JobResult
from kbench.execution.worker import Worker
from kbench.process.shared_memory import SharedArrayHandle, SharedArrayStore
from kbench.utils.plugins import PluginSpec
from kbench.utils.source_files import find_source_dependencies

_POLL_INTERVAL_SECONDS = 0.2


@dataclass(frozen=True)
class BackendBundle:
    """The backends and their source files, by path from the import root.

    Attributes:
        thread_count: The thread limit under which the backends are first imported.
        user_files: The files that are written to the worker's import directory.
        built_in_files: The files of kbench, which must equal those installed on the worker.
    """

    backends: Sequence[PluginSpec]
    thread_count: int
    user_files: dict[str, bytes]
    built_in_files: dict[str, bytes]


def build_backend_bundle(
    backends: Sequence[PluginSpec], thread_count: int, search_path: Sequence[str]
) -> BackendBundle:
    user_files = {}
    built_in_files = {}
    for backend in backends:
        dependencies = find_source_dependencies(backend.module_names, search_path)
        for name, path in dependencies.files.items():
            if name.startswith("kbench/"):
                built_in_files[name] = path.read_bytes()
            else:
                user_files[name] = path.read_bytes()
    return BackendBundle(backends, thread_count, user_files, built_in_files)


def add_program_files(bundle: BackendBundle, directory: Path) -> BackendBundle:
    """Return `bundle` with the files of its commands that are in the client's `directory`.

    An interpreter, and a file that is a link or is outside `directory`, is not copied. Its path is
    made absolute, and must be valid on the worker.
    """
    user_files = dict(bundle.user_files)
    backends = []
    for backend in bundle.backends:
        if isinstance(backend, BackendSpec) and backend.command:
            absolute_paths = {}
            for name, path in find_command_files(backend, directory).items():
                if os.path.isabs(name) or ".." in path.parts or path.is_symlink():
                    absolute_paths[name] = str(path)
                else:
                    user_files[name] = path.read_bytes()
            command = [absolute_paths.get(argument, argument) for argument in backend.command]
            backend = replace(backend, command=tuple(command))
        elif isinstance(backend, BackendSpec) and backend.python:
            path = directory / backend.python
            backend = replace(backend, python=str(path)) if path.exists() else backend
        backends.append(backend)
    return replace(bundle, backends=backends, user_files=user_files)


class RemoteSession:
    """One sweep's files, arrays and processes on one Dask worker.

    Args:
        is_active: Polled by a thread, which closes the session once it returns False.
    """

    def __init__(self, bundle: BackendBundle, is_active: Callable[[], bool]) -> None:
        self._bundle = bundle
        self._import_directory = tempfile.TemporaryDirectory(prefix="kbench-")
        for name, content in bundle.user_files.items():
            path = Path(self._import_directory.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(0o700)  # It may be the program of a command.
        self._array_store = SharedArrayStore()
        create_worker = partial(
            Worker, self._array_store, import_directory=self._import_directory.name
        )
        self._runner = JobRunner(create_worker, TimeoutCircuitBreaker())
        self._datasets: dict[str, list[SharedArrayHandle | None]] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self._close_when_inactive, args=(is_active,), daemon=True).start()

    def probe_backends(self) -> dict[str, BackendProbe]:
        backends = self._bundle.backends
        thread_count = self._bundle.thread_count
        try:
            installed = build_backend_bundle(backends, thread_count, [self._import_directory.name])
            if installed.built_in_files != self._bundle.built_in_files:
                raise InputError(
                    "the built-in backends differ. Install the same version of kbench there."
                )
            with self._lock:
                return self._runner.probe_backends(backends, thread_count)
        except InputError as error:
            raise InputError(f"On the cluster's host {socket.gethostname()}: {error}") from None

    def add_dataset(self, name: str, arrays: Sequence[Array | None]) -> None:
        """Store the arrays of `JobSpec.array_handles`."""
        with self._lock:
            self._datasets[name] = [
                None if array is None else self._array_store.share(array) for array in arrays
            ]

    def run_job_group(self, job_group: JobGroup) -> list[JobResult]:
        """Run the jobs on this worker's copy of the dataset. The client's handles are invalid."""
        X, y, X_holdout = self._datasets[job_group.spec.dataset]
        assert X is not None
        spec = replace(job_group.spec, X=X, y=y, X_holdout=X_holdout)
        reference = spec.iteration_reference_backend
        if reference is not None:
            spec = replace(spec, iteration_reference_backend=self._get_bundled_backend(reference))
        backends = tuple(map(self._get_bundled_backend, job_group.backends))
        with self._lock:
            return list(self._runner.run_job_group(JobGroup(spec, backends)))

    def _get_bundled_backend(self, backend: BackendSpec) -> BackendSpec:
        """Return `backend` with the paths that are valid on this worker."""
        bundled = [other for other in self._bundle.backends if isinstance(other, BackendSpec)]
        return next((other for other in bundled if other.name == backend.name), backend)

    def _close_when_inactive(self, is_active: Callable[[], bool]) -> None:
        while is_active():
            time.sleep(_POLL_INTERVAL_SECONDS)
        self._runner.kill()
        with self._lock:
            self._runner.close()
            self._array_store.close()
            self._import_directory.cleanup()
