"""One dataset with its Lloyd solver: turns centers into evaluated solutions."""

from typing import Any, NamedTuple

import numpy as np

from kbench.contract import Array, Fit, Task

from ..fast.driver import create_solver
from ..fast.simd import LANES
from ..fast.workspace import allocate_scratch_buffer
from ..lloyd_common import compute_squared_norms, is_sparse, scale_to_unit_length
from .candidates import (
    scan_dense_candidates,
    scan_sparse_candidates,
    sum_cluster_errors,
    sum_cluster_utilities,
)
from .deadline import Deadline
from .hartigan import MIN_RELATIVE_GAIN
from .rows import create_rows, run_kernel

# The rounding error of an inertia, as a fraction of the rows' weighted squared norms.
_DIFFERENCE_ERROR = 1e-26
_EXPANSION_ERROR = 1e-13  # for sparse rows, and for unit rows in float32


class Solution(NamedTuple):
    """The result of a run of Lloyd's algorithm, with its inertia in total and by cluster."""

    fit: Fit
    inertia: float
    errors: Array
    farthest_rows: Array

    def is_better_than(self, other: "Solution", min_gain: float = MIN_RELATIVE_GAIN) -> bool:
        return self.inertia < other.inertia * (1 - min_gain)


class Problem:
    """X, the task, and the solver that every Lloyd run of one fit shares."""

    def __init__(self, X: Array, task: Task) -> None:
        self.X = X
        self.task = task
        self.deadline = Deadline(task.time_budget)
        self.rows = create_rows(X, task.weights, task.distance)
        self._solver: Any = create_solver(X, task.weights, task.distance)
        self._last_centers = np.empty(0)

    def run_lloyd(self, centers: Array, max_iter: int, tol: float) -> Fit:
        """Run at most `max_iter` iterations, and never more than `task.max_iter`."""
        fit: Fit = self._solver.run(centers, min(max_iter, self.task.max_iter), tol)
        self._last_centers = fit.centers
        return fit

    def run_to_convergence(self, centers: Array) -> Solution:
        """Run Lloyd's algorithm with the task's stopping rule."""
        with self.deadline.measure_step("lloyd"):
            return self.evaluate_fit(self.run_lloyd(centers, self.task.max_iter, self.task.tol))

    def is_exact(self, solution: Solution) -> bool:
        """Return whether the inertia is 0 but for rounding, as with at most k distinct rows."""
        fit = solution.fit
        magnitude = (self.compute_cluster_weights(fit) * compute_squared_norms(fit.centers)).sum()
        is_expanded = is_sparse(self.X) or self.rows.is_spherical
        relative_error = _EXPANSION_ERROR if is_expanded else _DIFFERENCE_ERROR
        return bool(solution.inertia <= relative_error * magnitude)

    def compute_cluster_weights(self, fit: Fit) -> Array:
        return np.bincount(np.asarray(fit.labels), self.rows.weights, len(fit.centers))

    def evaluate_fit(self, fit: Fit) -> Solution:
        k = len(fit.centers)
        errors = np.zeros(k)
        farthest_rows = np.zeros(k, np.int64)
        squared_norms = compute_squared_norms(fit.centers)
        labels = np.asarray(fit.labels, np.int32)
        arguments = fit.centers, squared_norms, labels, errors, farthest_rows, np.zeros(k)
        run_kernel(sum_cluster_errors, self.rows, *arguments)
        return Solution(fit, float(errors.sum()), errors, farthest_rows)

    def find_candidates(self, fit: Fit, candidate_count: int) -> Array:
        """Return each row's cluster, then its next nearest ones. They repeat if k is too small."""
        candidates = np.empty((self.X.shape[0], candidate_count), np.uint32)
        if is_sparse(self.X):
            scan_sparse_candidates(self.X, fit.centers, np.asarray(fit.labels), candidates)
            return candidates
        if fit.centers is not self._last_centers:
            self.run_lloyd(fit.centers, 0, 0.0)
        state = self._solver.state
        row_indices = np.empty(2 * LANES, np.int32)
        arguments = state, allocate_scratch_buffer(state), row_indices, candidates
        run_kernel(scan_dense_candidates, self.rows, *arguments)
        return candidates

    def compute_utilities(self, fit: Fit) -> Array:
        """Return by how much the inertia would rise without each center."""
        utilities = np.zeros(len(fit.centers))
        squared_norms = compute_squared_norms(fit.centers)
        arguments = fit.centers, squared_norms, self.find_candidates(fit, 2), utilities
        run_kernel(sum_cluster_utilities, self.rows, *arguments)
        return utilities

    def project_centers(self, centers: Array) -> Array:
        """Return `centers`, which under the cosine distance are scaled to unit length."""
        if not self.rows.is_spherical:
            return centers
        projected_centers = centers.copy()
        scale_to_unit_length(projected_centers)
        return projected_centers
