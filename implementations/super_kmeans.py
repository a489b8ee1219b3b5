"""The `superkmeans` backend, which computes in float32 and starts from random rows."""

from typing import Literal

import numpy as np
from superkmeans import SuperKMeans

from kbench.contract import THREAD_LIMIT, Array, Fit, Task, Unsupported

from .lloyd_common import compute_origin

# The library's iteration counts for the two levels of its hierarchical mode.
_COARSE_ITERATIONS = 3
_FINE_ITERATIONS = 5


def fit(
    X: Array,
    task: Task,
    hierarchical: bool = False,
    quantizer: Literal["f32", "sq8", "lvq4", "rabitq"] = "f32",
    sampling_fraction: float = 1.0,
    max_points_per_cluster: int = 256,
    tol: float = 1e-4,
) -> Fit:
    """Train `SuperKMeans`. The options are its parameters of the same names.

    If `hierarchical`, `task.max_iter` only caps the iterations of each level, and the result has
    no `n_iter`.
    """
    if task.centers is not None:
        raise Unsupported("SuperKMeans cannot take initial centers: use init=native")
    if task.weights is not None:
        raise Unsupported("SuperKMeans cannot take weights")
    origin = compute_origin(X)
    # Centering before the cast preserves the precision of data that is far from the origin.
    points = np.subtract(X, origin, out=np.empty(X.shape, np.float32))
    model = SuperKMeans(
        n_clusters=task.k,
        dimensionality=X.shape[1],
        hierarchical=hierarchical,
        quantizer=quantizer,
        iters=task.max_iter,
        iters_mesoclustering=min(_COARSE_ITERATIONS, task.max_iter),
        iters_fineclustering=min(_FINE_ITERATIONS, task.max_iter),
        sampling_fraction=sampling_fraction,
        max_points_per_cluster=max_points_per_cluster,
        n_threads=THREAD_LIMIT.get() or 0,
        seed=task.seed,
        tol=tol,
    )
    centers = model.train(points)
    n_iter = None if hierarchical else len(model.iteration_stats)
    return Fit(centers.astype(np.float64) + origin, n_iter)
