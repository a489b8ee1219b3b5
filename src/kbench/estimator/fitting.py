"""The starts of `kbench.KMeans.fit`: their initial centers, and the selection of the best."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kbench.backends.invocation import call_and_validate
from kbench.config.initializers import find_initializer
from kbench.contract import Array, FitFunction, Task
from kbench.core.matrix import Matrix, take_dense_rows
from kbench.core.objectives import compute_objective, label_rows, prepare_centers
from kbench.core.restarts import BestInertiaTracker, derive_task_seed
from kbench.core.sampling import count_distinct_rows
from kbench.errors import InputError, InvalidResultError
from kbench.estimator.acceleration import DistanceKernels
from kbench.estimator.validation import validate_initial_centers
from kbench.initializers.base import STRATEGIES
from kbench.initializers.builtin import select_initial_indices
from kbench.initializers.loader import load_initializer, validate_centers


@dataclass(frozen=True)
class ScoredFit:
    """The result of one start, with exact labels and inertia."""

    centers: Array
    labels: Array
    inertia: float
    n_iter: int | None


def create_initial_centers(
    X: Matrix,
    k: int,
    init: Any,
    seed: int,
    start_count: int,
    weights: Array | None,
) -> Iterable[Array | None]:
    """Return the initial centers of each start, which are None under `init="native"`."""
    start_indices = range(start_count)
    random_states = (np.random.RandomState(derive_task_seed(seed, i)) for i in start_indices)
    if callable(init):
        return [validate_initial_centers(init(X, k, random_state=r), X, k) for r in random_states]
    if not isinstance(init, str):
        return [validate_initial_centers(init, X, k)]
    if init == "native":
        return [None] * start_count
    strategy: str | None = init
    # Reading a YAML file takes as long as a small fit, so a built-in strategy's is not read.
    if init not in STRATEGIES or os.path.exists(f"conf/init/{init}.yaml"):
        spec = find_initializer(init)
        strategy = spec.strategy
    if strategy:
        center_indices = select_initial_indices(X, k, strategy, seed, start_indices, weights)
        return (take_dense_rows(X, indices) for indices in center_indices)
    initializer = load_initializer(spec)
    results = (initializer.draw_centers(X, k, state, weights) for state in random_states)
    try:
        return [validate_centers(result, X, k) for result in results]
    except InvalidResultError as error:
        raise InputError(f"init={init!r} {error}.") from None


def find_best_fit(
    fit_function: FitFunction,
    X: Matrix,
    tasks: Iterable[Task],
    kernels: DistanceKernels,
    verbose: bool,
) -> ScoredFit:
    """Run each of `tasks`, and return the first result with the lowest inertia."""
    inertia_tracker = BestInertiaTracker()
    for start_index, task in enumerate(tasks):
        timed_fit = call_and_validate(fit_function, X, task)
        result = timed_fit.result
        centers = prepare_centers(result.centers, task.distance)
        labels = result.labels
        # Normalizing a center can change a label, even in a tie between unit centers.
        if labels is None or not kernels.has_exact_labels or task.distance == "cosine":
            labels = label_rows(X, centers, task.distance, kernels.assign_labels)
        inertia = compute_objective(X, centers, labels, task.distance, task.weights)
        if not np.isfinite(inertia):
            raise InputError("The inertia overflows float64. Scale X or sample_weight down.")
        if verbose:
            print(
                f"Start {start_index}: inertia {inertia:.8g}, {result.n_iter} iterations, "
                f"{timed_fit.seconds:.3f} s"
            )
        if inertia_tracker.update(inertia):
            best_fit = ScoredFit(centers, labels, inertia, result.n_iter)
    return best_fit


def warn_if_too_few_points(X: Matrix, weights: Array | None, labels: Array, k: int) -> None:
    """Warn if some cluster is empty because X has fewer than k distinct rows."""
    cluster_count = np.count_nonzero(np.bincount(labels, weights))
    if cluster_count == k:
        return
    distinct_count = count_distinct_rows(X if weights is None else X[weights > 0], k)
    if distinct_count < k:
        qualifier = "" if weights is None else " with a positive weight"
        warnings.warn(
            f"Number of distinct clusters ({cluster_count}) found smaller than n_clusters ({k}). "
            f"There are only {distinct_count} distinct points{qualifier}.",
            ConvergenceWarning,
            stacklevel=3,
        )
