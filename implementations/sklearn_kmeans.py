"""The `sklearn` backend: scikit-learn's KMeans."""

from typing import Any, Literal

from sklearn.cluster import KMeans

from kbench.contract import Array, Fit, Task


def fit(X: Array, task: Task, algorithm: Literal["lloyd", "elkan"] = "lloyd") -> Fit:
    """Fit scikit-learn's KMeans.

    Args:
        X: The rows to cluster.
        task: The parameters of the fit.
        algorithm: The `algorithm` parameter of KMeans.
    """
    model = KMeans(**build_estimator_parameters(task), algorithm=algorithm)
    model.fit(X, sample_weight=task.weights)
    return Fit(model.cluster_centers_, model.n_iter_, model.labels_)


def build_estimator_parameters(task: Task) -> dict[str, Any]:
    """Return `task` as keyword arguments for scikit-learn's KMeans."""
    return {
        "n_clusters": task.k,
        "init": "k-means++" if task.centers is None else task.centers,
        "n_init": 1,
        "max_iter": task.max_iter,
        "tol": task.tol,
        "random_state": task.seed,
    }
