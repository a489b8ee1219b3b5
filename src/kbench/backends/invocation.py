"""The timed call of a backend, and the validation of its result."""

import copy
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from kbench.contract import Array, Fit, FitFunction, Task

_MAX_EXTRA_COUNT = 50
_MAX_EXTRA_KEY_LENGTH = 100
# A key of `Fit.extra` becomes part of a column, of a figure's file name and of an MLflow key.
_INVALID_KEY_CHARACTERS = re.compile(r"[^\w-]+")


class InvalidFitResultError(Exception):
    """A backend returned something other than a `Fit` with k finite centers."""


@dataclass(frozen=True)
class TimedFit:
    """A backend's result, and the wall time of the call alone.

    Attributes:
        is_process_timed: Whether `seconds` covers the whole process of a program.
    """

    result: Fit
    seconds: float
    is_process_timed: bool = False


def call_backend(
    fit_function: Callable[[Array, Task], Fit | TimedFit], X: Array, task: Task
) -> TimedFit:
    """Time one call. The result must be a `Fit`, but its fields are not validated."""
    # Even a read-only array can be given another shape, and a sparse matrix other arrays.
    view = X.view() if isinstance(X, np.ndarray) else copy.copy(X)
    start_time = time.perf_counter()
    result: object = fit_function(view, task)
    seconds = time.perf_counter() - start_time
    if isinstance(result, TimedFit):
        return result  # A program is timed without the exchange of its files.
    if not isinstance(result, Fit):
        raise InvalidFitResultError(f"returned {type(result).__name__}, not kbench.Fit(centers)")
    return TimedFit(result, seconds)


def call_and_validate(fit_function: FitFunction, X: Array, task: Task) -> TimedFit:
    """Time one call, and validate its result."""
    timed_fit = call_backend(fit_function, X, task)
    result = validate_fit_result(timed_fit.result, (task.k, X.shape[1]))
    return TimedFit(result, timed_fit.seconds)


def validate_fit_result(result: Fit, expected_shape: tuple[int, int]) -> Fit:
    """Return `result` with float64 centers, or raise `InvalidFitResultError`."""
    centers = np.asarray(result.centers)
    if centers.dtype.kind not in "fiu":
        raise InvalidFitResultError(f"returned centers of dtype {centers.dtype}, not real numbers")
    if centers.shape != expected_shape:
        raise InvalidFitResultError(
            f"returned centers of shape {centers.shape}, not {expected_shape}"
        )
    if not np.isfinite(centers).all():
        raise InvalidFitResultError("returned centers that contain NaN or infinity")
    n_iter = result.n_iter
    if n_iter is not None:
        if not (isinstance(n_iter, Integral) and n_iter >= 0):
            raise InvalidFitResultError(f"returned n_iter={n_iter!r}, not a non-negative integer")
        n_iter = int(n_iter)
    # `astype` copies, because a backend may reuse its buffer in the next start.
    return Fit(centers.astype(np.float64), n_iter, result.labels, validate_extra(result.extra))


def validate_extra(extra: object) -> dict[str, float]:
    """Return the finite values of `Fit.extra` as plain floats, or raise `InvalidFitResultError`."""
    if extra is None:
        return {}
    if not isinstance(extra, dict):
        raise InvalidFitResultError(f"returned extra of type {type(extra).__name__}, not a dict")
    for key, value in extra.items():
        if not isinstance(value, Real | np.bool_):
            raise InvalidFitResultError(
                f"returned extra[{key!r}] of type {type(value).__name__}, not a number"
            )
    values = {_INVALID_KEY_CHARACTERS.sub("_", str(key)): value for key, value in extra.items()}
    has_valid_lengths = all(0 < len(key.encode()) <= _MAX_EXTRA_KEY_LENGTH for key in values)
    if not has_valid_lengths or len(values) < len(extra) or len(extra) > _MAX_EXTRA_COUNT:
        raise InvalidFitResultError(
            f"returned extra with the keys {list(extra)!r:.100}, not at most {_MAX_EXTRA_COUNT} "
            f"distinct names of 1 to {_MAX_EXTRA_KEY_LENGTH} letters, digits, _ and -"
        )
    return {key: float(value) for key, value in values.items() if math.isfinite(value)}
