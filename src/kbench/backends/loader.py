"""Imports a backend's target, validates its options, and binds them into a fit function."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from kbench.backends.sklearn_adapter import RESERVED_PARAMETERS, fit_estimator
from kbench.backends.spec import BackendSpec
from kbench.contract import FitFunction
from kbench.errors import InputError
from kbench.utils.plugins import check_call, get_parameters, import_target, validate_options


def load_fit_function(backend: BackendSpec) -> FitFunction:
    """Import `backend.target` and bind `backend.options`, or raise `InputError`."""
    target = _import_target(backend)
    if inspect.isclass(target):
        _validate_class_options(backend, target)
        return partial(fit_estimator, target, set(get_parameters(target)), backend.options)
    check_call(backend, target, "fit(X, task, **options)", positional_count=2)
    return partial(target, **backend.options)


def find_ignored_settings(backend: BackendSpec) -> tuple[str, ...]:
    """Return `backend.ignores`, and the settings that do not reach an estimator class."""
    target = _import_target(backend)
    if not inspect.isclass(target):
        return backend.ignores
    settable_names = set(get_parameters(target)) - set(backend.options)
    unsettable_names = {"tol", "max_iter"} - settable_names
    return tuple(sorted({*backend.ignores, *unsettable_names}))


def _import_target(backend: BackendSpec) -> Callable[..., Any]:
    install_hint = f'Install it with: pip install "kbench[{backend.extra}]"'
    has_extra = backend.extra and not backend.runs_elsewhere
    target = import_target(backend, install_hint if has_extra else "")
    if inspect.isclass(target) and not _is_clustering_estimator(target):
        raise InputError(
            f"backend {backend.name}: a class needs an n_clusters keyword and a fit method."
        )
    return target


def _is_clustering_estimator(target_class: type) -> bool:
    return hasattr(target_class, "fit") and "n_clusters" in get_parameters(target_class)


def _validate_class_options(backend: BackendSpec, estimator_class: type) -> None:
    for name in backend.options:
        if name in RESERVED_PARAMETERS:
            raise InputError(f"backend.{backend.name}.{name} is set by kbench for each start.")
    validate_options(backend, estimator_class)
