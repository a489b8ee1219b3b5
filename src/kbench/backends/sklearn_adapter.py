"""Runs a scikit-learn-style estimator class as a fit function."""

import inspect
from typing import Any

import numpy as np

from kbench.contract import Fit, Task, Unsupported

# Constructor parameters that are set for each start, and so cannot be options.
RESERVED_PARAMETERS = frozenset({"n_clusters", "init", "n_init", "random_state"})


def fit_estimator(
    estimator_class: type, parameter_names: set[str], options: dict[str, Any], X: Any, task: Task
) -> Fit:
    """Fit a new instance of `estimator_class`. Not every estimator supports `sklearn.clone`.

    Args:
        parameter_names: The parameters that the constructor accepts.
        options: Constructor arguments, which override those that come from `task`.
    """
    class_name = estimator_class.__name__
    task_parameters: dict[str, Any] = {
        "n_clusters": task.k,
        "n_init": 1,
        "max_iter": task.max_iter,
        "tol": task.tol,
        "random_state": task.seed,
    }
    if task.centers is not None:
        if not _accepts_initial_centers(estimator_class, parameter_names):
            raise Unsupported(f"{class_name} cannot take initial centers: use init=native")
        task_parameters["init"] = task.centers
    estimator_parameters = {
        name: value for name, value in task_parameters.items() if name in parameter_names
    }
    estimator_parameters |= options
    estimator = estimator_class(**estimator_parameters)
    if not isinstance(X, np.ndarray):
        # scikit-learn's sparse kernels need writable buffers. Its KMeans makes this copy itself.
        X = X.copy()
    if task.weights is None:
        estimator.fit(X)
    elif "sample_weight" in inspect.signature(estimator.fit).parameters:
        estimator.fit(X, sample_weight=task.weights)
    else:
        raise Unsupported(f"{class_name} cannot take weights")
    if not hasattr(estimator, "cluster_centers_"):
        raise Unsupported(f"{class_name} has no cluster_centers_")
    return Fit(estimator.cluster_centers_, getattr(estimator, "n_iter_", None))


def _accepts_initial_centers(estimator_class: type, parameter_names: set[str]) -> bool:
    # scikit-learn's own classes list the valid types of `init`. BisectingKMeans accepts no array.
    constraints = getattr(estimator_class, "_parameter_constraints", {})
    valid_init_types = constraints.get("init", ["array-like"])
    return "init" in parameter_names and "array-like" in valid_init_types
