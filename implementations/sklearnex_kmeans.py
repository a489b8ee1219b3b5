"""The `sklearnex` backend: KMeans from the Extension for scikit-learn, on oneDAL."""

from dataclasses import replace

import numpy as np
from sklearnex.cluster import KMeans

from kbench.contract import Array, Fit, Task, Unsupported

from .lloyd_common import compute_origin
from .sklearn_kmeans import build_estimator_parameters


def fit(X: Array, task: Task) -> Fit:
    """Fit oneDAL's KMeans on the rows of `X`, with the parameters in `task`."""
    # Unlike scikit-learn, it does not center X. With `copy_x=False`, centering adds no copy.
    origin = compute_origin(X)
    if task.centers is not None:
        task = replace(task, centers=task.centers - origin)
    model = KMeans(**build_estimator_parameters(task), copy_x=False)
    model.fit(X - origin, sample_weight=task.weights)
    if not hasattr(model, "_onedal_estimator"):
        raise Unsupported(
            "sklearnex fell back to scikit-learn, as it does for k=1, k=n and weights"
        )
    return Fit(model.cluster_centers_.astype(np.float64) + origin, model.n_iter_)
