"""The `scipy` backend: `kmeans2`, which never stops early or relocates an empty cluster."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2

from kbench.contract import Array, Fit, Task, Unsupported

from .lloyd_common import compute_origin


def fit(X: Array, task: Task) -> Fit:
    """Run `task.max_iter` iterations of `kmeans2` on the rows of `X`."""
    if task.unlimited:
        raise Unsupported("SciPy never stops early, so it needs a limit on max_iter")
    if task.weights is not None:
        raise Unsupported("SciPy does not support weights")
    origin = compute_origin(X)
    k_or_centers = task.k if task.centers is None else task.centers - origin
    minit = "++" if task.centers is None else "matrix"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        # The labels that it returns precede the last update of the centers, so they are discarded.
        centers, _ = kmeans2(X - origin, k_or_centers, task.max_iter, minit=minit, seed=task.seed)
    return Fit(centers.astype(np.float64) + origin, task.max_iter)
