"""The `bkmeans` backend: the reference implementation of breathing k-means (Fritzke, 2020)."""

from bkmeans import BKMeans

from kbench.contract import Array, Fit, Task

from .sklearn_kmeans import build_estimator_parameters


def fit(X: Array, task: Task, m: int = 5) -> Fit:
    """Fit `BKMeans`. `task.max_iter` and `task.tol` apply to each run of Lloyd's algorithm in it.

    The result has no `n_iter`, because `BKMeans.n_iter_` counts only the last of those runs.

    Args:
        X: The rows to cluster.
        task: The parameters of the fit.
        m: The number of centers that the first cycle adds and removes.
    """
    # The library fails if it has more centers than rows.
    model = BKMeans(m=min(m, len(X) - task.k), **build_estimator_parameters(task))
    model.fit(X, sample_weight=task.weights)
    # Its labels come from uncentered data, and can be wrong far from the origin.
    return Fit(model.cluster_centers_)
