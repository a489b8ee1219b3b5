"""One call of a backend, inside that backend's process.

This module and `backend_import` import only the standard library, NumPy and kbench modules that
need nothing else, so that the process has no library that the backend did not import itself.
"""

import time
import traceback
from dataclasses import replace
from numbers import Integral

import numpy as np

from kbench.backends.invocation import InvalidFitResultError, TimedFit, call_backend, validate_extra
from kbench.backends.program import ProgramExitedError
from kbench.contract import Array, Fit, Task, Unsupported
from kbench.core.matrix import Matrix, compute_matrix_hash, create_read_only_view
from kbench.execution.backend_import import get_fit_function, list_programs
from kbench.execution.messages import FitRequest, JobCompleted
from kbench.process.shared_memory import SharedArrayHandle, map_array
from kbench.utils.redaction import redact

_IDLE_POLL_SECONDS = 0.002
_MAX_IDLE_CPU_SECONDS = _IDLE_POLL_SECONDS / 4
_MAX_IDLE_POLL_COUNT = 150
_MAX_ERROR_LENGTH = 500


def preload_array(handle: SharedArrayHandle) -> None:
    """Map the array and write a program's data file now, so that no timeout covers them."""
    X = map_array(handle)
    for program in list_programs():
        program.share_data(X, f"data-{handle.offset}")


def run_fit(request: FitRequest) -> TimedFit | JobCompleted:
    """Call the backend. The parent process validates the result."""
    X = map_array(request.X)
    if request.wait_for_idle_threads:
        _wait_until_threads_idle()
    try:
        timed_fit = call_backend(get_fit_function(request.backend_name), X, request.task)
        return replace(timed_fit, result=_convert_to_plain_types(timed_fit.result))
    except BaseException as error:
        return convert_backend_error(error)


def run_labeled_fit(backend_name: str, X: Matrix, task: Task) -> Fit | JobCompleted:
    """Call the backend on a copy of `X`, which it must not modify, and keep its labels."""
    copied_X = create_read_only_view(X.copy())
    try:
        result = call_backend(get_fit_function(backend_name), copied_X, task).result
        if compute_matrix_hash(copied_X) != compute_matrix_hash(X):
            raise InvalidFitResultError("modified X")
        labels = None if result.labels is None else _convert_to_plain_array(result.labels)
        return replace(_convert_to_plain_types(result), labels=labels)
    except BaseException as error:
        return convert_backend_error(error)


def convert_backend_error(error: BaseException) -> JobCompleted:
    """Return the status and the error message for an exception that a backend raised."""
    if isinstance(error, Unsupported):
        return JobCompleted("unsupported", str(error))
    if isinstance(error, InvalidFitResultError):
        return JobCompleted("error", str(error))
    if isinstance(error, ProgramExitedError):
        return JobCompleted("crash", _shorten_message(str(error)))
    traceback.print_exception(error)
    if isinstance(error, SystemExit):
        return JobCompleted("crash", f"called sys.exit({error.code!r})")
    return JobCompleted("error", _shorten_message(f"{type(error).__name__}: {error}"))


def _shorten_message(message: str) -> str:
    # Redacted before it is truncated, or a part of a secret could remain.
    single_line = " ".join(redact(message).split())
    return single_line[:_MAX_ERROR_LENGTH].rstrip(":")


def _convert_to_plain_array(values: object) -> Array:
    array = np.asarray(values)
    return np.empty(0, dtype=object) if array.dtype.hasobject else array


def _convert_to_plain_types(result: Fit) -> Fit:
    """Drop the backend's own classes, whose unpickling would import its code into the parent.

    An invalid value stays invalid, so that the parent's validation reports it.
    """
    centers = _convert_to_plain_array(result.centers)
    n_iter: object = result.n_iter
    if isinstance(n_iter, Integral):
        n_iter = int(n_iter)
    elif isinstance(n_iter, float):
        n_iter = float(n_iter)
    elif n_iter is not None:
        n_iter = str(n_iter)
    return Fit(centers, n_iter, extra=validate_extra(result.extra))  # type: ignore[arg-type]


def _wait_until_threads_idle() -> None:
    """Wait for thread pools that still spin after the previous call, and would slow this one."""
    for _ in range(_MAX_IDLE_POLL_COUNT):
        cpu_time_before = time.process_time()
        time.sleep(_IDLE_POLL_SECONDS)
        if time.process_time() - cpu_time_before < _MAX_IDLE_CPU_SECONDS:
            return
