"""One timed call of the speed gate, inside the backend's process.

The two revisions get variants of one problem, which take the same work but differ in their bytes.
So a cache on disk, which all processes share, holds neither the data nor the centers.
"""

import mmap
from dataclasses import dataclass, replace

import numpy as np

from kbench.backends.invocation import call_backend
from kbench.contract import Array, Task
from kbench.core.matrix import Matrix, create_read_only_view, is_sparse
from kbench.execution.backend_calls import convert_backend_error
from kbench.execution.backend_import import get_fit_function
from kbench.execution.messages import JobCompleted
from kbench.process.shared_memory import SharedArrayHandle, map_array

ROW_SWAP_COUNT = 8
MAX_PADDING_PAGES = 4096
# The largest relative change of a center's coordinate, in machine epsilons.
MAX_CENTER_EPSILONS = 4


@dataclass(frozen=True)
class Problem:
    """A `task` on the rows of `X`, rotated by `row_offset`. `seed` is for error messages."""

    X: SharedArrayHandle
    row_offset: int
    task: Task
    seed: int


@dataclass(frozen=True)
class FitTiming:
    seconds: float
    n_iter: int | None


def create_variant(problem: Problem, rng: np.random.Generator) -> tuple[Matrix, Task]:
    """Return the data with a few adjacent rows swapped, and centers with other last bits."""
    source = map_array(problem.X)
    row_order = np.roll(np.arange(source.shape[0]), -problem.row_offset)
    for row in rng.integers(len(row_order), size=ROW_SWAP_COUNT):
        row_order[[row - 1, row]] = row_order[[row, row - 1]]
    X = create_read_only_view(_copy_rows(source, row_order, rng))
    centers = problem.task.centers
    if centers is not None:
        epsilons = rng.integers(-MAX_CENTER_EPSILONS, MAX_CENTER_EPSILONS + 1, centers.shape)
        factors = 1 + np.finfo(X.dtype).eps * epsilons
        centers = (centers * factors).astype(X.dtype)
    return X, replace(problem.task, centers=centers)


def _copy_rows(source: Matrix, row_order: Array, rng: np.random.Generator) -> Matrix:
    if is_sparse(source):
        return source[row_order]
    # mmap does not affect malloc's adaptive thresholds. The padding varies the array's address.
    padding = mmap.PAGESIZE * int(rng.integers(MAX_PADDING_PAGES))
    buffer = mmap.mmap(-1, padding + source.nbytes, mmap.MAP_PRIVATE)
    X = np.frombuffer(buffer, source.dtype, offset=padding).reshape(source.shape)
    return source.take(row_order, axis=0, out=X, mode="clip")  # "raise" would buffer a copy.


def solve_variant(problem: Problem, backend_name: str) -> FitTiming | JobCompleted:
    """Time one fit of a new variant of `problem`."""
    X, task = create_variant(problem, np.random.default_rng())
    try:
        timed_fit = call_backend(get_fit_function(backend_name), X, task)
        n_iter = timed_fit.result.n_iter
        return FitTiming(timed_fit.seconds, None if n_iter is None else int(n_iter))
    except BaseException as error:
        return convert_backend_error(error)
