"""The interface of a backend: ``fit(X, task, **options) -> Fit``."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# The `Task.max_iter` for the setting `max_iter=-1`: the largest value of a C int.
NO_LIMIT = 2**31 - 1

# The value of `threads` or `n_jobs` during a call, for code that starts its own Python threads.
THREAD_LIMIT: ContextVar[int | None] = ContextVar("THREAD_LIMIT", default=None)


@dataclass(frozen=True)
class Task:
    """The parameters of one start.

    Attributes:
        k: The number of clusters.
        centers: The k x d initial centers in the dtype of X, in a copy that the backend may
            modify. It is None under ``init=native``, where the backend initializes from ``seed``.
        seed: An integer below 2**31. It differs between starts and is the same for every backend.
        max_iter: The maximum number of iterations. It is always positive.
        tol: Stop when the summed squared shift of the centers is at most ``tol`` times the
            mean variance of the features, or when no label changes.
        weights: One non-negative float64 weight for each row, or None.
        distance: The objective: ``euclidean`` or ``cosine``. Under ``cosine``, the rows of X and
            ``centers`` have unit length.
        time_budget: The seconds within which to return. It is None unless the setting
            ``time_budget`` is given and the backend declares ``anytime: true``.
    """

    k: int
    centers: Array | None = None
    seed: int = 0
    max_iter: int = 300
    tol: float = 1e-4
    weights: Array | None = None
    distance: str = "euclidean"
    time_budget: float | None = None

    @property
    def unlimited(self) -> bool:
        """Whether the user set no limit on iterations, so that only `tol` can end the fit."""
        return self.max_iter >= NO_LIMIT


@dataclass(frozen=True)
class Fit:
    """The result of one start.

    Attributes:
        centers: A k x d array of finite centers.
        n_iter: The number of iterations, counted as in scikit-learn, or None if it is unknown.
        labels: The index of each row's nearest center in ``centers``, or None.
        extra: Numbers by name, such as a count of distances. Each becomes the column
            ``extra.NAME`` of results.csv.
    """

    centers: Array
    n_iter: int | None = None
    labels: Array | None = None
    extra: dict[str, float] = field(default_factory=dict)


FitFunction: TypeAlias = Callable[[Array, Task], Fit]


class Unsupported(Exception):
    """Raised by a backend for a task that it cannot run. The message states the reason."""


def get_numba_pool_thread_count() -> int | None:
    """Return `numba.get_num_threads()`, or None if Numba's thread pool has not started.

    That call would start the pool. On Linux the pool is usually GNU OpenMP, and once it has
    started, `parallel=True` code aborts in every forked child.
    """
    numba = sys.modules.get("numba")
    if numba is None:
        return None
    try:
        numba.threading_layer()
    except ValueError:
        return None
    return int(numba.get_num_threads())
