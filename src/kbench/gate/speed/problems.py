"""Problems for the speed gate. Each is new, so that no timed call can be a cache hit."""

from dataclasses import replace

import numpy as np

from kbench.core.matrix import Matrix, take_dense_rows
from kbench.core.restarts import create_task
from kbench.execution.jobs import JobSpec
from kbench.gate.speed.variants import Problem
from kbench.initializers.base import STRATEGIES
from kbench.initializers.builtin import select_initial_indices

# The largest step of a center toward the mean of the centers, as a fraction of that distance.
MAX_CENTER_STEP = 1e-4


def draw_problem(spec: JobSpec, X: Matrix, rng: np.random.Generator) -> Problem:
    """Return the first start of a random seed. `X` is the opened `spec.X`."""
    seed = int(rng.integers(2**31))
    centers = spec.centers
    if spec.evaluator_init in STRATEGIES:
        row_indices = select_initial_indices(X, spec.k, spec.evaluator_init, seed, [0])[0]
        centers = take_dense_rows(X, row_indices)
    if centers is not None:
        # Makes given centers new, and breaks exact ties the same way for both revisions.
        steps = rng.uniform(0, MAX_CENTER_STEP, (spec.k, 1))
        centers = centers + steps * (centers.mean(axis=0) - centers)
    task = create_task(X, spec.k, centers, seed, 0, spec.max_iter, spec.tol, distance=spec.distance)
    row_offset = int(rng.integers(X.shape[0]))
    return Problem(spec.X, row_offset, task, seed)


def limit_iterations(problem: Problem, max_iter: int) -> Problem:
    task = replace(problem.task, max_iter=min(problem.task.max_iter, max_iter))
    return replace(problem, task=task)
