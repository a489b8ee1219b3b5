"""The entry point of the backend, and the schedule of its search."""

import itertools
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from kbench.contract import Array, Fit, Task

from ..lloyd_common import find_weighted_rows, initialize_centers, is_sparse
from .breathing import run_breathing
from .local_search import LocalSearch
from .problem import Problem, Solution

# The first round is brief, since it is the only one by default.
_FIRST_PASS_COUNT = 12
_FIRST_GAP_QUANTILE = 0.12
_FIRST_SWAP_COST = 4000  # its swaps times the number of rows, so only small data gets any
# Every second later round anneals. Each temperature is a random fraction of its maximum.
_PASS_COUNT = 60
_MAX_GAP_QUANTILE = 0.3
_SWAPS_PER_CENTER = 2
_MAX_SWAP_TEMPERATURE = 0.02
# The search returns to the best solution once it is worse by this fraction.
_MAX_RELATIVE_LOSS = 0.003


def fit(X: Any, task: Task, rounds: int | None = None) -> Fit:
    """Run `fast`, then search for a lower inertia. `n_iter` is that of the run of `fast`.

    Args:
        X: The rows to cluster, as an array or a CSR matrix.
        task: The parameters of the fit. `max_iter` limits each run of Lloyd's algorithm.
        rounds: The maximum number of search rounds after breathing. None is one round, or under
            `task.time_budget` as many as fit.
    """
    is_count = isinstance(rounds, Integral) and not isinstance(rounds, bool) and rounds >= 0
    if rounds is not None and not is_count:
        raise ValueError(f"rounds must be an integer >= 0 or null, but is {rounds!r}")
    if rounds is None and task.time_budget is None:
        rounds = 1
    _compile_kernels(X.dtype.char, X.indices.dtype.char if is_sparse(X) else None)
    return _run_search(X, task, rounds)


def _run_search(X: Array, task: Task, rounds: int | None) -> Fit:
    problem = Problem(X, task)
    first = problem.run_to_convergence(initialize_centers(X, task))
    row_count = len(find_weighted_rows(X, task.weights))
    if task.k == 1 or task.k >= row_count or problem.is_exact(first):
        return first.fit
    problem.deadline.calibrate(first.fit.n_iter or 1)
    # Only `random` is called on it: NumPy may change its other methods between versions.
    stream = np.random.default_rng(task.seed)
    breathed = run_breathing(problem, first, stream)
    best = _run_rounds(problem, breathed, rounds, stream)
    # Breathing stops its Lloyd runs early.
    if best is breathed and best is not first and problem.deadline.has_time_for("lloyd"):
        best = problem.run_to_convergence(best.fit.centers)
    return Fit(best.fit.centers, first.fit.n_iter, best.fit.labels)


def _run_rounds(
    problem: Problem, best: Solution, rounds: int | None, stream: np.random.Generator
) -> Solution:
    current = best
    for round_index in itertools.count() if rounds is None else range(rounds):
        if problem.is_exact(best) or not problem.deadline.has_time_for("setup", "pass", "lloyd"):
            break
        with problem.deadline.measure_step("setup"):
            search = LocalSearch(problem, current, stream)
        _run_round(search, round_index, problem, stream)
        current = problem.run_to_convergence(search.compute_centers())
        if current.is_better_than(best):
            best = current
        elif best.is_better_than(current, _MAX_RELATIVE_LOSS):
            current = best
    return best


def _run_round(
    search: LocalSearch, round_index: int, problem: Problem, stream: np.random.Generator
) -> None:
    swap_count = _SWAPS_PER_CENTER * problem.task.k
    if round_index == 0:
        search.run_annealing(_FIRST_PASS_COUNT, _FIRST_GAP_QUANTILE)
        search.run_descent()
        search.swap_centers(min(swap_count, _FIRST_SWAP_COST // problem.X.shape[0]), 0.0)
        return
    if round_index % 2 == 0:
        search.run_annealing(_PASS_COUNT, _MAX_GAP_QUANTILE * stream.random())
    search.run_descent()
    search.swap_centers(swap_count, _MAX_SWAP_TEMPERATURE * stream.random())


@cache
def _compile_kernels(dtype_code: str, index_dtype_code: str | None) -> None:
    """Run every step on a few rows, since a warm-up on the real X may end before some of them."""
    X = np.random.default_rng(0).random((16, 2)).astype(dtype_code)
    if index_dtype_code is not None:
        from scipy.sparse import csr_array  # A dense fit needs no SciPy.

        matrix = csr_array(X)
        matrix.indices = matrix.indices.astype(index_dtype_code)
        matrix.indptr = matrix.indptr.astype(index_dtype_code)
        X = matrix
    _run_search(X, Task(k=3), rounds=2)
