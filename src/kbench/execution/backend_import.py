"""Imports a backend inside its own process, and hashes what its results depend on."""

import contextlib
import gc
import os
import platform
import re
import sys
import warnings
from importlib.metadata import Distribution
from pathlib import Path

from kbench.backends.loader import find_ignored_settings, load_fit_function
from kbench.backends.program import Program
from kbench.backends.spec import BackendSpec
from kbench.contract import FitFunction
from kbench.execution.jobs import BackendProbe
from kbench.execution.numba_cache import select_cache_directory
from kbench.utils.hashing import compute_hash
from kbench.utils.source_files import find_source_dependencies, hash_plugin_code
from kbench.utils.system_info import (
    describe_blas,
    find_distribution,
    get_cpu_model,
    get_host_info,
    get_system_info,
)

# Part of every backend hash. Increment it when the jobs that earlier releases recorded must not be
# reused. Before version 2, all backends shared one process.
EXECUTION_VERSION = 2

_fit_functions: dict[str, FitFunction | Program] = {}
_thread_limits = contextlib.ExitStack()  # Never closed: the limits last as long as the process.


def initialize_process(import_directory: str) -> None:
    """Prepare a new process to import users' code from `import_directory`."""
    sys.path.insert(0, import_directory)
    # No __pycache__ in users' directories: cached bytecode can hide an edit in the same second.
    sys.dont_write_bytecode = True
    # The harness reports this itself, once.
    warnings.filterwarnings("ignore", "Number of distinct clusters")
    # If memory runs out, the kernel should kill this process and not another.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def import_backend(backend: BackendSpec) -> BackendProbe:
    """Import `backend` and register it for `get_fit_function`, or raise `InputError`."""
    # Frozen objects are hidden from the garbage collector, whose pauses would be timed.
    gc.disable()
    earlier_module_names = set(sys.modules)
    try:
        _fit_functions[backend.name] = load_fit_function(backend)
        module_names = sys.modules.keys() - earlier_module_names
        probe = _probe_backend(backend)
        if sys.modules.get("numba"):
            select_cache_directory(probe.backend_hash, module_names)
        return probe
    finally:
        gc.freeze()
        gc.enable()


def import_program(backend: BackendSpec, scratch_directory: str) -> BackendProbe:
    """Register the command of `backend` for `get_fit_function`, or raise `InputError`."""
    # This is the import directory, which the speed gate redirects to its copy of a git ref.
    program = Program(backend, Path(sys.path[0]), Path(scratch_directory))
    _fit_functions[backend.name] = program
    backend_hash = compute_hash(
        EXECUTION_VERSION,
        [backend.command, backend.file_format, backend.options, backend.ignores],
        [program.code_hash, get_cpu_model()],
    )
    software = {"program": program.files[0].name, "program hash": program.code_hash}
    return BackendProbe(backend_hash, program.ignores, get_host_info(), software)


def list_programs() -> list[Program]:
    """Return the backends of this process that are commands."""
    return [function for function in _fit_functions.values() if isinstance(function, Program)]


def restore_thread_limit(thread_count: int, variables: dict[str, str]) -> None:
    """Undo a thread count that the backend's import set, by a call or in `variables`."""
    os.environ.update(variables)
    try:
        from kbench.core.threads import limit_threads
    except ImportError:
        return  # With threadpoolctl before 3.0, the environment variables are the only limit.
    _thread_limits.enter_context(limit_threads(thread_count))


def get_fit_function(backend_name: str) -> FitFunction | Program:
    """Return the function of a backend that this process has imported."""
    return _fit_functions[backend_name]


def _probe_backend(backend: BackendSpec) -> BackendProbe:
    """Run after the import, which may have built a shared library."""
    dependencies = find_source_dependencies(backend.module_names, sys.path)
    file_hashes = hash_plugin_code(backend, dependencies)
    requirement_names = re.findall(r"^\w[\w.-]*", "\n".join(backend.requirements or ()), re.M)
    libraries = dependencies.libraries.union(requirement_names)
    library_names = sorted({"numpy", "scipy", "sklearn", *libraries})
    distributions = filter(None, map(find_distribution, library_names))
    backend_hash = compute_hash(
        EXECUTION_VERSION,
        [backend.target, backend.options, backend.ignores, file_hashes],
        [identify_build(distribution) for distribution in distributions],
        [platform.python_version(), get_cpu_model()],
    )
    if backend.sparse:  # Adding the key must rerun the jobs that were unsupported without it.
        backend_hash = compute_hash(backend_hash, "sparse")
    if backend.runs_elsewhere:
        backend_hash = compute_hash(backend_hash, sys.prefix)
    system_info = get_system_info(libraries)
    # Not in the parent, where threadpoolctl's scan of the loaded libraries can deadlock with an
    # import in another thread: each holds one of the GIL and the dynamic loader's lock.
    system_info["blas"] = describe_blas()
    host_info = get_host_info()
    software = {key: value for key, value in system_info.items() if key not in host_info}
    # The sweep's own environment is kbench's, so another one's versions are not part of it.
    shared_info = host_info if backend.runs_elsewhere else system_info
    return BackendProbe(backend_hash, find_ignored_settings(backend), shared_info, software)


def identify_build(distribution: Distribution) -> str:
    """Return the version and a hash of the code files' hashes, which differs between builds."""
    record_lines = (distribution.read_text("RECORD") or "").splitlines()
    code_file_lines = [line for line in record_lines if ".py," in line or ".so" in line]
    return distribution.version + compute_hash(sorted(code_file_lines))
