"""The entry point of the backend."""

from typing import TYPE_CHECKING

from kbench.contract import Array, Fit, Task

from ..lloyd_common import initialize_centers, is_sparse
from .solver import LloydSolver

if TYPE_CHECKING:
    from .sparse_solver import SparseLloydSolver


def fit(X: Array, task: Task) -> Fit:
    """Run Lloyd's algorithm on the rows of `X`, with the parameters in `task`."""
    solver = create_solver(X, task.weights, task.distance)
    return solver.run(initialize_centers(X, task), task.max_iter, task.tol)


def create_solver(
    X: Array, weights: Array | None = None, distance: str = "euclidean"
) -> "LloydSolver | SparseLloydSolver":
    """Return the solver for a dense array or for a CSR matrix."""
    if not is_sparse(X):
        return LloydSolver(X, weights, distance)
    from .sparse_solver import SparseLloydSolver  # A dense fit needs no SciPy.

    return SparseLloydSolver(X, weights, distance)
