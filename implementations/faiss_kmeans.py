"""The `faiss` backend.

faiss computes in float32, and splits a large cluster to fill an empty one. It has no `tol`: it
stops when its objective equals that of the previous iteration.
"""

import math

import faiss
import numpy as np

from kbench.contract import Array, Fit, Task

from .lloyd_common import compute_origin

# Splitting clusters can make the objective cycle forever. So under `max_iter=-1`, training
# continues for this many iterations at a time, for as long as they lower the objective.
_ITERATIONS_PER_CYCLE_CHECK = 300


def fit(
    X: Array,
    task: Task,
    max_points_per_centroid: int | None = None,
    use_faster_subsampling: bool = False,
) -> Fit:
    """Train `faiss.Kmeans` with the parameters in `task`.

    Args:
        X: The rows to cluster.
        task: The parameters of the fit.
        max_points_per_centroid: faiss samples k times this many rows. None uses all rows.
        use_faster_subsampling: Whether it samples them with replacement.
    """
    is_spherical = task.distance == "cosine"
    if is_spherical:
        origin = np.zeros(X.shape[1])
        points = X.astype(np.float32, copy=False)
    else:
        origin = compute_origin(X)
        # Centering before the cast preserves the precision of data that is far from the origin.
        points = np.subtract(X, origin, out=np.empty(X.shape, np.float32))
    weights = None if task.weights is None else task.weights.astype(np.float32)
    centers = None if task.centers is None else (task.centers - origin).astype(np.float32)
    model = faiss.Kmeans(
        X.shape[1],
        task.k,
        niter=_ITERATIONS_PER_CYCLE_CHECK if task.unlimited else task.max_iter,
        seed=task.seed,
        max_points_per_centroid=max_points_per_centroid or math.ceil(len(X) / task.k),
        use_faster_subsampling=use_faster_subsampling,
        min_points_per_centroid=1,
        spherical=is_spherical,
    )
    if is_spherical:
        # For unit centers this ranks as inner products do. Their float32 sum, which is near n for
        # compact clusters, would repeat and end the training while labels still change.
        model.index = faiss.IndexFlatL2(X.shape[1])
    objectives: list[float] = []
    while True:
        previous_minimum = min(objectives, default=np.inf)
        model.train(points, weights=weights, init_centroids=centers)
        assert model.centroids is not None
        assert model.obj is not None
        centers = model.centroids
        objectives.extend(model.obj)
        has_converged = len(objectives) > 1 and objectives[-1] == objectives[-2]
        has_improved = min(objectives) < previous_minimum
        if has_converged or not has_improved or not task.unlimited:
            break
    # scikit-learn counts up to the first iteration in which no label changes. The objective
    # repeats only in the next one.
    n_iter = len(objectives) - 1 if has_converged else len(objectives)
    return Fit(centers.astype(np.float64) + origin, n_iter)
