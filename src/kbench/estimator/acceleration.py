"""Resolves the `backend` of `kbench.KMeans`, and loads that backend's distance kernels."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from kbench.backends.loader import load_fit_function
from kbench.backends.spec import BackendSpec
from kbench.config.backends import find_backend
from kbench.contract import Array, FitFunction
from kbench.core.assignment import assign_labels, assign_labels_in_chunks
from kbench.core.matrix import Matrix, is_sparse
from kbench.errors import InputError

# Pickled models store the name of the acceleration module, so former names must still resolve.
_MOVED_MODULES = {"kbench.implementations.fast.lend": "kbench.implementations.fast.acceleration"}


@dataclass(frozen=True)
class ResolvedBackend:
    """A backend's function, and the module that its YAML file names under `lends`, if any."""

    fit_function: FitFunction
    acceleration_module: str | None = None
    accepts_sparse: bool = True  # A function has no file in which to declare it.


def _assign_labels_in_parallel(X: Matrix, centers: Array) -> Array:
    if is_sparse(X):
        return assign_labels(X, centers)
    row_count, feature_count = X.shape
    k = len(centers)
    estimated_nanoseconds = row_count * (feature_count + k + feature_count * k // 32) // 2
    # BLAS already divides the matrix product among threads, so only half of the time counts.
    return assign_labels_in_chunks(X, centers, estimated_nanoseconds // 2)


@dataclass(frozen=True)
class DistanceKernels:
    """The estimator's distance computations. A replacement must give the default's results.

    Attributes:
        assign_labels: Returns each row's nearest center, or -1 for a row that is not finite.
        has_exact_labels: Whether the backend's `Fit.labels` equal those of `assign_labels`.
    """

    assign_labels: Callable[[Array, Array], Array] = _assign_labels_in_parallel
    has_exact_labels: bool = False


def resolve_backend(backend: object) -> ResolvedBackend:
    """Load a backend from its name, its dotted path, a function or an estimator class."""
    if inspect.isclass(backend):
        backend = f"{backend.__module__}.{backend.__name__}"
    if callable(backend):
        return ResolvedBackend(backend)
    if not isinstance(backend, str):
        raise InputError(f"backend={backend!r} is not a name, a dotted path or a function.")
    spec = _find_spec(backend)
    if spec.runs_elsewhere:
        raise InputError(
            f"backend={backend} has python, requirements or command in its file, but KMeans fits "
            f"in this process. Use: kbench fit backends={backend}"
        )
    return ResolvedBackend(load_fit_function(spec), spec.acceleration_module, _takes_sparse(spec))


def accepts_sparse(backend: object) -> bool:
    """Return whether `backend` is given sparse data, without importing it."""
    try:
        return not isinstance(backend, str) or _takes_sparse(_find_spec(backend))
    except InputError:
        return False


def load_distance_kernels(module_name: str | None, is_dense: bool = True) -> DistanceKernels:
    """Return the kernels that the module `module_name` defines, and defaults for the others.

    A module's functions take only dense arrays.
    """
    defaults = DistanceKernels()
    if not module_name:
        return defaults
    hooks = vars(import_module(_MOVED_MODULES.get(module_name, module_name)))
    if not is_dense:
        return DistanceKernels(has_exact_labels=hooks.get("exact_labels", False))
    return DistanceKernels(
        hooks.get("nearest", defaults.assign_labels),
        hooks.get("exact_labels", defaults.has_exact_labels),
    )


def _takes_sparse(spec: BackendSpec) -> bool:
    return spec.sparse or spec.name == spec.target  # A dotted path has no file either.


def _find_spec(name: str) -> BackendSpec:
    # Reading a YAML file takes as long as a small fit, but a user's file may change at any time.
    has_user_file = os.path.exists(f"conf/backend/{name}.yaml")
    return find_backend(name) if has_user_file else _find_backend_cached(name)


@cache
def _find_backend_cached(name: str) -> BackendSpec:
    return find_backend(name)
