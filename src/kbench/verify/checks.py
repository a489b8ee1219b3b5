"""Checks one backend on one case. Only its fits run in its process, which may lack SciPy."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kbench.backends.invocation import InvalidFitResultError
from kbench.backends.spec import BackendSpec
from kbench.contract import Array, Fit, Unsupported
from kbench.core.assignment import compute_labels_and_inertia
from kbench.core.objectives import score_centers
from kbench.verify.cases import ExpectedResult, VerificationCase

_INERTIA_RELATIVE_TOLERANCE = 1e-4
# Rounding may move a center by this fraction of the range of X, plus `_MAX_ULP_ERROR`.
_FLOAT32_RANGE_TOLERANCE = 1e-5
_FLOAT64_RANGE_TOLERANCE = 1e-9
_MAX_ULP_ERROR = 16
_MAX_LISTED_ROWS = 5

# Returns the backend's validated result for a case.
FitRunner = Callable[[VerificationCase], Fit]


def check_case(
    case: VerificationCase,
    backend: BackendSpec,
    run_fit: FitRunner,
    expected: ExpectedResult | None,
) -> None:
    """Check the contract and, unless `expected` is None, that the result equals it.

    Raises:
        InvalidFitResultError: A check failed.
        Unsupported: The case needs a setting that `backend` ignores.
    """
    if case.task.weights is not None and "weights" in backend.ignores:
        raise Unsupported("it ignores weights")
    fit = run_fit(case)
    _check_labels(case, backend, fit)
    _check_max_iter(case, backend, fit)
    _check_determinism(case, backend, fit, run_fit(case))
    if case.alternative_centers and case.task.centers is not None:
        _check_uses_initial_centers(case, backend, fit, run_fit)
    if case.max_inertia is not None and case.task.centers is not None:
        _check_objective(case, fit, case.max_inertia)
    if expected is not None:
        _check_expected_result(case, backend, fit, expected)


def build_expected_result(case: VerificationCase, reference_fit: Fit) -> ExpectedResult:
    labels, _ = compute_labels_and_inertia(case.X, reference_fit.centers)
    centers = reference_fit.centers.tolist()
    return ExpectedResult(centers=centers, labels=labels.tolist(), n_iter=reference_fit.n_iter)


def _check_labels(case: VerificationCase, backend: BackendSpec, fit: Fit) -> None:
    if fit.labels is None:
        return
    labels = np.asarray(fit.labels)
    row_count = len(case.X)
    is_integer_vector = labels.shape == (row_count,) and labels.dtype.kind in "iu"
    if not is_integer_vector or labels.min() < 0 or labels.max() >= case.task.k:
        raise InvalidFitResultError(
            f"returned labels that are not {row_count} integers from 0 to {case.task.k - 1}"
        )
    nearest_labels, _ = compute_labels_and_inertia(case.X, fit.centers)
    distances = np.linalg.norm(case.X - fit.centers[labels], axis=1)
    min_distances = np.linalg.norm(case.X - fit.centers[nearest_labels], axis=1)
    tolerance = _compute_center_tolerance(case, backend)
    mislabeled_indices = np.flatnonzero(distances > min_distances + tolerance)
    if len(mislabeled_indices) > 0:
        raise InvalidFitResultError(
            "returned labels that are not the nearest center, in rows "
            f"{mislabeled_indices[:_MAX_LISTED_ROWS]}"
        )


def _check_max_iter(case: VerificationCase, backend: BackendSpec, fit: Fit) -> None:
    if fit.n_iter is None or "max_iter" in backend.ignores:
        return
    if fit.n_iter > case.task.max_iter:
        raise InvalidFitResultError(
            f"returned n_iter={fit.n_iter}, which exceeds max_iter={case.task.max_iter}"
        )


def _check_determinism(
    case: VerificationCase, backend: BackendSpec, fit: Fit, second_fit: Fit
) -> None:
    center_error = _compute_max_difference(second_fit.centers, fit.centers)
    if center_error > _compute_center_tolerance(case, backend) or second_fit.n_iter != fit.n_iter:
        raise InvalidFitResultError("is not deterministic: a second call gave another result")


def _check_uses_initial_centers(
    case: VerificationCase, backend: BackendSpec, fit: Fit, run_fit: FitRunner
) -> None:
    """Require another result from some other `task.centers`, with the same `task.seed`."""
    tolerance = _compute_center_tolerance(case, backend)
    for centers in case.alternative_centers:
        alternative_case = replace(case, task=replace(case.task, centers=centers))
        alternative_fit = run_fit(alternative_case)
        if _compute_max_difference(alternative_fit.centers, fit.centers) > tolerance:
            return
    raise InvalidFitResultError(
        "ignores task.centers: it returned the same centers from each start. Start from "
        "task.centers, or raise kbench.Unsupported unless it is None and run with init=native"
    )


def _check_objective(case: VerificationCase, fit: Fit, max_inertia: float) -> None:
    distance = case.task.distance
    _, inertia = score_centers(case.X, fit.centers, distance)
    if inertia > max_inertia:
        raise InvalidFitResultError(
            f"has {distance} in distances, but raised the {distance} inertia of its start to "
            f"{inertia:.6g}, above the limit of {max_inertia:.6g}"
        )


def _check_expected_result(
    case: VerificationCase, backend: BackendSpec, fit: Fit, expected: ExpectedResult
) -> None:
    ignores_tol = "tol" in backend.ignores
    if ignores_tol and case.expected is None and case.task.tol:
        raise Unsupported("it ignores tol")
    labels, inertia = score_centers(case.X, fit.centers, case.task.distance, case.task.weights)
    center_tolerance = _compute_center_tolerance(case, backend)
    if expected.inertia is not None:
        inertia_tolerance = _INERTIA_RELATIVE_TOLERANCE * expected.inertia
        if expected.inertia == 0:
            inertia_tolerance = len(case.X) * center_tolerance**2
        if not abs(inertia - expected.inertia) <= inertia_tolerance:  # also true for NaN
            raise InvalidFitResultError(f"gave inertia {inertia:.6g}, not {expected.inertia:.6g}")
    if expected.labels is not None:
        mismatch_count = int((labels != expected.labels).sum())
        if mismatch_count > 0:
            raise InvalidFitResultError(
                f"gave labels that differ from Lloyd's in {mismatch_count} of {len(labels)} rows"
            )
    if expected.centers is not None:
        centers = np.sort(fit.centers, axis=0) if case.X.shape[1] == 1 else fit.centers
        expected_centers = np.array(expected.centers, float).reshape(centers.shape)
        center_error = _compute_max_difference(centers, expected_centers)
        if center_error > center_tolerance:
            raise InvalidFitResultError(f"gave centers with an error of {center_error:.3g}")
    can_compare_n_iter = expected.n_iter is not None and fit.n_iter is not None and not ignores_tol
    if can_compare_n_iter and fit.n_iter != expected.n_iter:
        raise InvalidFitResultError(f"returned n_iter={fit.n_iter}, not {expected.n_iter}")


def _compute_center_tolerance(case: VerificationCase, backend: BackendSpec) -> float:
    """Return the distance by which rounding alone may move a center."""
    is_float32 = case.X.dtype == np.float32 or "dtype" in backend.ignores
    range_tolerance = _FLOAT32_RANGE_TOLERANCE if is_float32 else _FLOAT64_RANGE_TOLERANCE
    ulp = np.spacing(np.abs(case.X).max())
    return float(range_tolerance * np.ptp(case.X) + _MAX_ULP_ERROR * ulp)


def _compute_max_difference(centers: Array, other_centers: Array) -> float:
    return float(np.abs(centers - other_centers).max())
