"""Validates the parameters of `kbench.KMeans`, and converts them to the values that a fit uses."""

import math
import warnings
from collections.abc import Callable
from functools import wraps
from numbers import Integral, Real
from typing import Any, ParamSpec

import numpy as np
from joblib import cpu_count
from sklearn.utils import check_random_state

from kbench.contract import Array
from kbench.core.array_validation import check_finite
from kbench.core.objectives import DISTANCES
from kbench.errors import InputError

_SEED_UPPER_BOUND = 2**31 - 1
_AUTO_START_COUNT = 10
_DEFAULT_START_COUNT = 10
_N_INIT_POSITION = 3  # among the arguments of `KMeans.__init__`, of which self is the first

P = ParamSpec("P")


def validate_positive_integer(parameter_name: str, value: Any, alternatives: str = "") -> int:
    """Return `value` as an int, or raise `InputError` if it is not an integer >= 1.

    `alternatives` ends the message, with the other values that the parameter accepts.
    """
    if not _is_integer(value) or value < 1:
        raise InputError(f"{parameter_name}={value!r} must be an integer >= 1{alternatives}.")
    return int(value)


def validate_max_iter(max_iter: Any) -> int:
    if max_iter == -1:
        return -1
    return validate_positive_integer("max_iter", max_iter, ", or -1 for no limit")


def validate_tol(tol: Any) -> float:
    if not isinstance(tol, Real) or not 0 <= float(tol) < math.inf:
        raise InputError(f"tol={tol!r} must be a finite number >= 0.")
    return float(tol)


def validate_distance(distance: Any) -> str:
    if not isinstance(distance, str) or distance not in DISTANCES:
        raise InputError(f"distance={distance!r} must be {' or '.join(map(repr, DISTANCES))}.")
    return distance


def resolve_start_count(n_init: Any, init: Any) -> int:
    """Return the number of starts. As in scikit-learn, "auto" depends on `init`."""
    if n_init == "auto":
        is_kmeans_plusplus = isinstance(init, str) and init == "k-means++"
        return 1 if is_kmeans_plusplus else _AUTO_START_COUNT
    return validate_positive_integer("n_init", n_init, ', or "auto"')


def record_explicit_n_init(constructor: Callable[P, None]) -> Callable[P, None]:
    """Decorate `KMeans.__init__`, so that an explicit n_init=10 differs from the default."""

    @wraps(constructor)
    def initialize_estimator(*args: P.args, **kwargs: P.kwargs) -> None:
        constructor(*args, **kwargs)
        vars(args[0])["_has_explicit_n_init"] = "n_init" in kwargs or len(args) > _N_INIT_POSITION

    return initialize_estimator


def warn_if_n_init_ignored(model: Any) -> None:
    """Warn if the user set both an array as `init` and several starts."""
    if isinstance(model.init, str) or callable(model.init) or model.n_init in (1, "auto"):
        return
    if model.n_init != _DEFAULT_START_COUNT or getattr(model, "_has_explicit_n_init", False):
        # The estimator's warnings begin as scikit-learn's do, so that users' filters match them.
        warnings.warn(
            "Explicit initial center position passed: performing only one init, although "
            f"n_init={model.n_init}.",
            RuntimeWarning,
            stacklevel=3,
        )


def resolve_algorithm(algorithm: Any, k: int) -> str:
    if not isinstance(algorithm, str) or algorithm not in ("lloyd", "elkan"):
        raise InputError(f"algorithm={algorithm!r} must be 'lloyd' or 'elkan'.")
    if algorithm == "elkan" and k == 1:
        warnings.warn(
            "algorithm='elkan' doesn't make sense for a single cluster, so 'lloyd' is used.",
            RuntimeWarning,
            stacklevel=3,
        )
        return "lloyd"
    return algorithm


def resolve_seed(random_state: Any) -> int:
    """Return a seed. An integer is returned unchanged, so that it equals a sweep's seed."""
    if _is_integer(random_state) and random_state >= 0:
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEED_UPPER_BOUND))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(_SEED_UPPER_BOUND))
    raise InputError(
        f"random_state={random_state!r} must be an integer >= 0, a RandomState, a Generator or "
        "None."
    )


def resolve_thread_limit(n_jobs: Any) -> int | None:
    """Return the thread limit. As in joblib, -1 means all cores and -2 means all but one."""
    if n_jobs is None:
        return None
    if _is_integer(n_jobs) and n_jobs < 0:
        return max(1, int(cpu_count() + 1 + n_jobs))
    return validate_positive_integer("n_jobs", n_jobs, ", -1 for all cores, or None")


def validate_initial_centers(init: Any, X: Array, k: int) -> Array:
    """Return `init` as a finite k x d array in the dtype of X."""
    try:
        centers = np.asarray(init, dtype=X.dtype)
    except (TypeError, ValueError):
        raise InputError("init must be the name of a strategy, or an array of numbers.") from None
    feature_count = X.shape[1]
    if centers.shape != (k, feature_count):
        raise InputError(
            f"init has the shape {centers.shape}, but n_clusters={k} and "
            f"n_features={feature_count} require {(k, feature_count)}."
        )
    try:
        check_finite(centers)
    except InputError as error:
        raise InputError(f"init: {error}") from None
    return centers


def validate_sample_weight(sample_weight: Any, row_count: int) -> Array | None:
    """Return a float64 copy with one weight for each row. A scalar applies to every row."""
    if sample_weight is None:
        return None
    sample_weight = np.asarray(sample_weight)
    if sample_weight.shape not in ((), (row_count,)):
        raise InputError(
            f"sample_weight has the shape {sample_weight.shape}, but X has {row_count:,} rows."
        )
    weights = np.full(row_count, sample_weight, dtype=np.float64)
    is_valid = (weights >= 0) & (weights < np.inf)
    if not is_valid.all():
        row_index = int(is_valid.argmin())
        raise InputError(
            f"sample_weight is {weights[row_index]} in row {row_index} (from 0). Weights must be "
            "finite and non-negative."
        )
    if not weights.any():
        raise InputError("Every sample_weight is zero. At least one weight must be positive.")
    return weights


def _is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)
