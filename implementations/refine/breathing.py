"""Breathing k-means (Fritzke, 2020): add centers where the error is high, then remove as many."""

import itertools
from collections.abc import Callable

import numpy as np

from kbench.contract import Array, Fit

from ..lloyd_common import is_sparse
from .center_removal import merge_clusters, remove_useless_centers
from .problem import Problem, Solution
from .rows import run_kernel

_MIN_INITIAL_DEPTH = 6
_CENTERS_PER_DEPTH = 6
_GROWN_MAX_ITER = 8
_SHRUNK_MAX_ITER = 18
_MIN_CYCLE_GAIN = 5e-4
_DEPTH_DECAY = 0.67
_SPLIT_OFFSET = 0.05  # as a fraction of the way from a center to its farthest row
# Errors are multiplied by a random factor from 1 to this, so that a failed cycle does not repeat.
_MAX_ERROR_FACTOR = 2.8
# Merging compares all pairs of centers, which are dense. With too many values for each nonzero of
# X, that takes longer than the Lloyd runs.
_MERGE_SECONDS_PER_VALUE = 1e-9
_MAX_CENTER_VALUES_PER_NONZERO = 2


def run_breathing(problem: Problem, best: Solution, stream: np.random.Generator) -> Solution:
    """Run cycles that add and remove `depth` centers. Each cycle without a gain lowers `depth`."""
    k = problem.task.k
    depth = min(max(_MIN_INITIAL_DEPTH, k // _CENTERS_PER_DEPTH), k)
    removals = itertools.cycle(_select_removals(problem))
    current = best
    while depth and problem.deadline.has_time_for("cycle"):
        with problem.deadline.measure_step("cycle"):
            centers = _add_centers(problem, current, depth, stream)
            grown_fit = problem.run_lloyd(centers, _GROWN_MAX_ITER, 0.0)
            centers = next(removals)(problem, grown_fit, depth)
            current = problem.evaluate_fit(problem.run_lloyd(centers, _SHRUNK_MAX_ITER, 0.0))
        if not current.is_better_than(best, _MIN_CYCLE_GAIN):
            depth = int(depth * _DEPTH_DECAY)
        if current.is_better_than(best):
            best = current
    return best


def _select_removals(problem: Problem) -> list[Callable[[Problem, Fit, int], Array]]:
    """Return the removals that take turns, and add their time to that expected of a cycle."""
    X, k = problem.X, problem.task.k
    center_value_count = k * X.shape[1]
    merge_seconds = k * center_value_count * _MERGE_SECONDS_PER_VALUE
    if is_sparse(X) and center_value_count > _MAX_CENTER_VALUES_PER_NONZERO * X.size:
        problem.deadline.add_duration("cycle", merge_seconds / _CENTERS_PER_DEPTH)
        return [_remove_useless_centers]
    problem.deadline.add_duration("cycle", merge_seconds)
    return [_merge_cheapest_pairs, _remove_useless_centers]


def _add_centers(
    problem: Problem, solution: Solution, count: int, stream: np.random.Generator
) -> Array:
    centers = solution.fit.centers
    factors = 1 + (_MAX_ERROR_FACTOR - 1) * stream.random(len(centers))
    split_clusters = np.argsort(-solution.errors * factors, kind="stable")[:count]
    split_centers = centers[split_clusters]
    directions = problem.X[solution.farthest_rows[split_clusters]] - split_centers
    new_centers = problem.project_centers(split_centers + _SPLIT_OFFSET * directions)
    return np.concatenate([centers, new_centers])


def _remove_useless_centers(problem: Problem, fit: Fit, count: int) -> Array:
    is_kept = np.ones(len(fit.centers), np.bool_)
    run_kernel(remove_useless_centers, fit.centers, problem.compute_utilities(fit), is_kept, count)
    centers: Array = fit.centers[is_kept]
    return centers


def _merge_cheapest_pairs(problem: Problem, fit: Fit, count: int) -> Array:
    centers = fit.centers.copy()
    is_kept = np.ones(len(centers), np.bool_)
    weights = problem.compute_cluster_weights(fit)
    run_kernel(merge_clusters, centers, weights, np.zeros(len(centers)), is_kept, count)
    return problem.project_centers(centers[is_kept])
