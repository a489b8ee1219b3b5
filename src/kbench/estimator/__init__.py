"""`kbench.KMeans`: a scikit-learn estimator over any backend.

Pickled models name the class as `kbench.estimator.KMeans`, so it is defined in this module.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from kbench.contract import Array, FitFunction
from kbench.core import objectives
from kbench.core.array_validation import check_finite, check_underflow
from kbench.core.distances import compute_euclidean_distances
from kbench.core.matrix import Matrix, convert_to_canonical_csr, create_read_only_view, is_sparse
from kbench.core.restarts import create_task
from kbench.core.sparse_distances import compute_sparse_euclidean_distances
from kbench.core.threads import limit_threads, map_row_chunks
from kbench.errors import InputError
from kbench.estimator import validation
from kbench.estimator.acceleration import (
    DistanceKernels,
    accepts_sparse,
    load_distance_kernels,
    resolve_backend,
)
from kbench.estimator.fitting import create_initial_centers, find_best_fit, warn_if_too_few_points

_SUPPORTED_DTYPES = [np.float64, np.float32]  # Any other dtype is converted to the first.


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """k-means with any kbench backend, using the initializers and the evaluator of a sweep.

    Args:
        n_clusters: The number of clusters.
        init: "k-means++", "random", "maxmin" or "native"; an array of centers, which gives one
            start; or a function of ``(X, n_clusters, random_state)`` that returns centers.
        n_init: The number of starts, or "auto". The first with the lowest inertia is kept.
        max_iter: The maximum number of iterations of one start, or -1 for no limit.
        tol: Stop when the summed squared shift of the centers is at most `tol` times the mean
            variance of the features.
        random_state: An integer, a `RandomState`, a `Generator` or None. An integer gives the
            starts of a sweep with that seed.
        verbose: Whether to print a line for each start.
        copy_x: Has no effect, because X is never modified.
        n_jobs: The maximum number of threads for kbench, BLAS, OpenMP and Numba. -1 means all
            cores, and None sets no limit.
        backend: A backend's name or dotted path, an estimator class, or a function
            ``fit(X, task) -> Fit``.
        distance: "euclidean", or "cosine" to minimize the sum of 1 - cos(row, nearest center).
        algorithm: "lloyd" or "elkan", which give the same result. It selects scikit-learn's
            algorithm under ``backend="sklearn"``, and has no effect on other backends.

    Attributes:
        cluster_centers_: The centers, in float64. Under "cosine" they have unit length.
        labels_: The index of each row's nearest center.
        inertia_: The weighted sum of squared distances, or of 1 - cos, to the nearest center.
        n_iter_: The iteration count of the best start, or None if the backend reports none.
    """

    @validation.record_explicit_n_init
    def __init__(
        self,
        n_clusters: int = 8,
        init: str | ArrayLike | Callable[..., ArrayLike] = "k-means++",
        n_init: int | str = 10,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        verbose: int = 0,
        copy_x: bool = True,
        n_jobs: int | None = None,
        backend: str | FitFunction = "numpy",
        distance: str = "euclidean",
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose
        self.copy_x = copy_x
        self.n_jobs = n_jobs
        self.backend = backend
        self.distance = distance
        self.algorithm = algorithm

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of X, and return the estimator.

        Args:
            X: An array, DataFrame or sparse matrix of shape (n_samples, n_features).
            y: Ignored.
            sample_weight: One non-negative weight for each row, a scalar, or None.
        """
        k = validation.validate_positive_integer("n_clusters", self.n_clusters)
        max_iter = validation.validate_max_iter(self.max_iter)
        tol = validation.validate_tol(self.tol)
        seed = validation.resolve_seed(self.random_state)
        algorithm = validation.resolve_algorithm(self.algorithm, k)
        uses_elkan = algorithm == "elkan" and self.backend == "sklearn"
        backend = resolve_backend("elkan" if uses_elkan else self.backend)
        if is_sparse(X) and not backend.accepts_sparse:
            raise InputError(
                f"X is sparse, but backend={self.backend!r} does not declare `sparse: true`. "
                'Use backend="numpy", "sklearn" or "fast", or X.toarray().'
            )
        kernels = load_distance_kernels(backend.acceleration_module, is_dense=not is_sparse(X))
        points = self._validate_input(X, reset=True)
        self._check_finite(points)
        check_underflow(points)
        row_count = points.shape[0]
        if k > row_count:
            raise InputError(f"n_clusters={k} exceeds the number of rows, n_samples={row_count}.")
        weights = validation.validate_sample_weight(sample_weight, row_count)
        start_count = validation.resolve_start_count(self.n_init, self.init)
        validation.warn_if_n_init_ignored(self)
        with limit_threads(validation.resolve_thread_limit(self.n_jobs)):
            initial_centers = create_initial_centers(
                points, k, self.init, seed, start_count, weights
            )
            tasks = (
                create_task(
                    points, k, centers, seed, start_index, max_iter, tol, weights, self.distance
                )
                for start_index, centers in enumerate(initial_centers)
            )
            best_fit = find_best_fit(
                backend.fit_function, points, tasks, kernels, bool(self.verbose)
            )
        self.cluster_centers_ = best_fit.centers
        self.labels_ = best_fit.labels.astype(np.intp, copy=False)
        self.inertia_ = best_fit.inertia
        self.n_iter_ = best_fit.n_iter
        self._n_features_out = k
        self._acceleration_module = backend.acceleration_module
        warn_if_too_few_points(points, weights, self.labels_, k)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the index of the nearest center for each row of X. The lowest index wins a tie."""
        return self._assign_labels(self._validate_input(X))

    def transform(self, X: ArrayLike) -> Array:
        """Return the Euclidean distance, or 1 - cos, from each row of X to each center."""
        points = self._validate_input(X)
        centers = self._validate_centers(points)
        self._check_finite(points)
        row_count, feature_count = points.shape
        distances = np.empty((row_count, len(centers)), dtype=points.dtype)

        def transform_chunk(chunk: slice) -> None:
            compute_euclidean_distances(points[chunk], centers, distances[chunk])

        estimated_nanoseconds = row_count * (feature_count + len(centers))
        with limit_threads(validation.resolve_thread_limit(self.n_jobs)):
            if is_sparse(points):
                compute_sparse_euclidean_distances(points, centers, distances)
            else:
                map_row_chunks(transform_chunk, row_count, estimated_nanoseconds)
        objectives.convert_euclidean_distances(distances, centers, self.distance)
        return distances

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the negative inertia of X, so that higher is better. See `fit` for parameters."""
        points = self._validate_input(X)
        weights = validation.validate_sample_weight(sample_weight, points.shape[0])
        centers = self._validate_centers(points)
        labels = self._assign_labels(points)
        with limit_threads(validation.resolve_thread_limit(self.n_jobs)):
            return -objectives.compute_objective(points, centers, labels, self.distance, weights)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"distance": "euclidean", "algorithm": "lloyd", **state})
        if "_lends" in state:  # the attribute's name in earlier pickles
            self._acceleration_module = self.__dict__.pop("_lends")

    def __sklearn_clone__(self) -> Any:
        clone = super().__sklearn_clone__()  # It passes every parameter explicitly.
        clone._has_explicit_n_init = getattr(self, "_has_explicit_n_init", False)
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = accepts_sparse(self.backend)
        return tags

    def _validate_input(self, X: ArrayLike, reset: bool = False) -> Matrix:
        """Return X as a sweep passes it to backends: read-only floats, C-ordered or CSR."""
        distance = validation.validate_distance(self.distance)
        if not self._can_skip_validation(X, reset):
            if not reset:
                check_is_fitted(self)
            X = validate_data(
                self,
                X,
                reset=reset,
                accept_sparse="csr",
                dtype=_SUPPORTED_DTYPES,
                order="C",
                ensure_all_finite=False,
            )
        elif reset:
            self.n_features_in_ = np.shape(X)[1]
        points = convert_to_canonical_csr(X) if is_sparse(X) else np.ascontiguousarray(X)
        if is_sparse(points) or distance == "cosine":
            self._check_finite(points)
        return create_read_only_view(objectives.prepare_rows(points, distance))

    def _can_skip_validation(self, X: ArrayLike, reset: bool) -> bool:
        """Return whether X passes scikit-learn's checks, which take as long as a small fit."""
        if type(X) is not np.ndarray or X.dtype not in _SUPPORTED_DTYPES or X.ndim != 2:
            return False
        if X.size == 0 or hasattr(self, "feature_names_in_"):
            return False
        has_feature_count = X.shape[1] == getattr(self, "n_features_in_", None)
        return reset or (has_feature_count and self.__sklearn_is_fitted__())

    def _check_finite(self, X: Matrix) -> None:
        check_finite(X, getattr(self, "feature_names_in_", None))

    def _validate_centers(self, X: Matrix) -> Array:
        # An assignment or a failed fit can leave another feature count; kernels check no bounds.
        centers = np.ascontiguousarray(self.cluster_centers_, dtype=np.float64)
        if centers.shape[1:] != X.shape[1:]:
            raise InputError(
                f"cluster_centers_ has the shape {centers.shape}, but X has {X.shape[1]} "
                "features. Fit the model again."
            )
        return objectives.prepare_centers(centers, self.distance)

    def _assign_labels(self, X: Matrix) -> Array:
        try:
            module_name = getattr(self, "_acceleration_module", None)
            kernels = load_distance_kernels(module_name, is_dense=not is_sparse(X))
        except ImportError:  # The model was unpickled where its backend is not installed.
            kernels = DistanceKernels()
        with limit_threads(validation.resolve_thread_limit(self.n_jobs)):
            centers = self._validate_centers(X)
            labels = objectives.label_rows(X, centers, self.distance, kernels.assign_labels)
        if labels.min() < 0:  # This is faster than a separate pass over X.
            self._check_finite(X)
        return labels
