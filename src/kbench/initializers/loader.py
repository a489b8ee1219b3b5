"""Imports an initializer, checks its signature, and validates the centers that it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kbench.contract import Array
from kbench.core.matrix import Matrix, create_read_only_view
from kbench.errors import InvalidResultError
from kbench.initializers.base import InitializerSpec
from kbench.utils.plugins import check_call, get_parameters, load_function

_USAGE = "init(X, n_clusters, random_state, **options)"


@dataclass(frozen=True)
class Initializer:
    """An imported initializer.

    Attributes:
        takes_keyword: Whether `random_state` is passed by name, as scikit-learn does.
        takes_weights: Whether it has the parameter `sample_weight`.
    """

    function: Callable[..., Any]
    options: dict[str, Any]
    takes_keyword: bool
    takes_weights: bool

    def draw_centers(
        self, X: Matrix, k: int, random_state: np.random.RandomState, weights: Array | None = None
    ) -> object:
        """Return the function's result, which `validate_centers` has yet to check."""
        options = self.options
        if weights is not None and self.takes_weights:
            options = options | {"sample_weight": weights}
        view = create_read_only_view(X)  # Even a read-only array can be given another shape.
        if self.takes_keyword:
            return self.function(view, k, random_state=random_state, **options)
        return self.function(view, k, random_state, **options)


def load_initializer(spec: InitializerSpec) -> Initializer:
    """Import `spec`, or raise `InputError`."""
    function, spec = load_function(spec)
    parameters = get_parameters(function)
    takes_keyword = "random_state" in parameters or len(parameters) == 2
    if takes_keyword:
        check_call(spec, function, _USAGE, positional_count=2, keyword_names=["random_state"])
    else:
        check_call(spec, function, _USAGE, positional_count=3)
    return Initializer(function, spec.options, takes_keyword, "sample_weight" in parameters)


def validate_centers(result: object, X: Matrix, k: int) -> Array:
    """Return a copy of `result` in the dtype of X, or raise `InvalidResultError`."""
    # scikit-learn's `kmeans_plusplus` returns the centers and their indices.
    if isinstance(result, tuple) and len(result) == 2 and np.ndim(result[0]) == 2:
        result = result[0]
    centers = np.asarray(result)
    if centers.dtype.kind not in "fiu":
        raise InvalidResultError(f"returned {result!r:.40}, not an array of real numbers")
    expected_shape = (k, X.shape[1])
    if centers.shape != expected_shape:
        raise InvalidResultError(f"returned centers of shape {centers.shape}, not {expected_shape}")
    with np.errstate(over="ignore"):
        centers = centers.astype(X.dtype, order="C")
    if not np.isfinite(centers).all():
        raise InvalidResultError("returned centers that contain NaN or infinity")
    return centers
