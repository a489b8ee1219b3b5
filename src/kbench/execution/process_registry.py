"""The processes of one worker: one for each backend, and one evaluator."""

import contextlib
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from kbench.backends.spec import BackendSpec
from kbench.errors import InputError
from kbench.execution.backend_import import (
    import_backend,
    import_program,
    initialize_process,
    restore_thread_limit,
)
from kbench.execution.environments import build_environment, find_interpreter, needs_build
from kbench.execution.evaluation import prepare_evaluator
from kbench.execution.jobs import MAX_BACKEND_PROCESSES, BackendProbe
from kbench.execution.warm_up import WarmUpHistory
from kbench.process.shared_memory import SharedArrayStore
from kbench.process.supervisor import ProcessError, ProcessExitedError, SupervisedProcess
from kbench.utils.diagnostics import get_logger
from kbench.utils.redaction import register_secrets

logger = get_logger(__name__)

IMPORT_TIMEOUT_SECONDS = 120

# Set before the libraries load, these also limit those that a backend imports late.
_THREAD_LIMIT_VARIABLES = (
    "BLIS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

# By default glibc raises both thresholds whenever a larger block is freed, so the page faults of
# a fit depend on all earlier allocations. Setting them stops that. 32 MiB is the highest value
# that the mmap threshold reaches by itself. See mallopt(3).
_MALLOC_TUNABLES = f"glibc.malloc.mmap_threshold={32 << 20}:glibc.malloc.trim_threshold={1 << 30}"


@dataclass
class BackendProcess:
    """A backend's process, and what it has computed.

    Attributes:
        first_solve_seconds: The first duration for each hash of a problem and its result.
    """

    child: SupervisedProcess
    probe: BackendProbe
    warm_up_history: WarmUpHistory = field(default_factory=WarmUpHistory)
    first_solve_seconds: dict[str, float] = field(default_factory=dict)


class ProcessRegistry:
    """Starts each process when it is first needed, and again after it was closed."""

    def __init__(
        self,
        array_store: SharedArrayStore,
        thread_count: int,
        import_directory: str,
        setup: Callable[[], object] | None,
    ) -> None:
        self.max_backend_count = MAX_BACKEND_PROCESSES
        self._array_store = array_store
        self._thread_count = thread_count
        self._import_directory = import_directory
        self._setup = setup
        self._backend_processes: dict[str, BackendProcess] = {}  # least recently used first
        self._evaluator: SupervisedProcess | None = None
        self._children: set[SupervisedProcess] = set()
        self._lock = threading.RLock()
        self._is_killed = False

    def get_evaluator(self) -> SupervisedProcess:
        if self._evaluator is None or self._evaluator not in self._children:
            self._evaluator = self._start_child(thread_count=1)
            # If the process has exited, the caller's own call reports that.
            with contextlib.suppress(ProcessExitedError):
                self._evaluator.call(prepare_evaluator)
        return self._evaluator

    def get_backend_process(self, backend: BackendSpec) -> BackendProcess:
        """Return the process that has imported `backend`, or raise `InputError`."""
        with self._lock:
            process = self._backend_processes.pop(backend.name, None)
        if process is None or process.child not in self._children:
            process = self._import_backend(backend)
        with self._lock:
            self._backend_processes[backend.name] = process
            # One more than the limit, for the reference backend of `match_iterations`.
            max_process_count = self.max_backend_count + 1
            for name in list(self._backend_processes)[:-max_process_count]:
                self.close_child(self._backend_processes.pop(name).child)
        return process

    def start_user_process(self, thread_count: int | None = None) -> SupervisedProcess:
        """Start a process that can import users' code. `thread_count` overrides the worker's."""
        child = self._start_child(thread_count or self._thread_count)
        try:
            self._initialize_child(child)
        except BaseException:
            self.close_child(child)
            raise
        return child

    def close_child(self, child: SupervisedProcess) -> None:
        with self._lock:
            self._children.discard(child)
        child.close()

    def kill(self) -> None:
        """Kill all processes, and any that is started later. Safe from any thread."""
        with self._lock:
            self._is_killed = True
            for child in self._children:
                child.kill()

    def close(self) -> None:
        for child in list(self._children):
            self.close_child(child)

    def _initialize_child(self, child: SupervisedProcess) -> None:
        child.call(initialize_process, self._import_directory, timeout=IMPORT_TIMEOUT_SECONDS)
        if self._setup:
            child.call(self._setup)

    def _start_backend_child(self, backend: BackendSpec) -> SupervisedProcess:
        """Start the interpreter of `backend`, whose environment is built first if necessary."""
        directory = Path(self._import_directory)
        if needs_build(backend, directory):
            logger.warning("Installing the requirements of backend %s.", backend.name)
            builder = self._start_child(self._thread_count)
            try:
                builder.call(build_environment, backend, directory)
            finally:
                self.close_child(builder)
        child = self._start_child(self._thread_count, find_interpreter(backend, directory))
        try:
            self._initialize_child(child)
        except BaseException as error:
            last_line = child.take_output().strip().rpartition("\n")[2]
            self.close_child(child)
            if backend.python and isinstance(error, ProcessError):
                raise InputError(
                    f"backend {backend.name}: python: {backend.python} cannot be used. "
                    f"{last_line or error}."
                ) from None
            raise
        return child

    def _import_backend(self, backend: BackendSpec) -> BackendProcess:
        register_secrets(backend.options)
        try:
            child = self._start_backend_child(backend)
            try:
                if backend.command:
                    scratch_directory = self._array_store.get_scratch_directory()
                    probe = child.call(import_program, backend, scratch_directory)
                else:
                    probe = child.call(import_backend, backend, timeout=IMPORT_TIMEOUT_SECONDS)
                variables = _get_thread_variables(self._thread_count)
                child.call(restore_thread_limit, self._thread_count, variables)
            except BaseException:
                self.close_child(child)
                raise
        except (ProcessError, RuntimeError, OSError) as error:
            raise InputError(f"backend {backend.name} cannot be imported: {error}.") from None
        child.suspend()
        logger.debug(
            "Imported backend %s in process %d (threads=%d, backend hash %s).",
            backend.name,
            child.pid,
            self._thread_count,
            probe.backend_hash,
        )
        return BackendProcess(child, probe)

    def _start_child(self, thread_count: int, interpreter: Path | None = None) -> SupervisedProcess:
        # Dask sets MALLOC_TRIM_THRESHOLD_ in its workers, which makes NumPy several times slower.
        environment = {key: value for key, value in os.environ.items() if "MALLOC_" not in key}
        environment |= _get_thread_variables(thread_count)
        tunables = [environment.get("GLIBC_TUNABLES"), _MALLOC_TUNABLES]
        environment["GLIBC_TUNABLES"] = ":".join(filter(None, tunables))
        with self._lock:
            child = SupervisedProcess(environment, [self._array_store.fd], interpreter)
            self._children.add(child)
            if self._is_killed:
                child.kill()
        return child


def _get_thread_variables(thread_count: int) -> dict[str, str]:
    return dict.fromkeys(_THREAD_LIMIT_VARIABLES, str(thread_count))
