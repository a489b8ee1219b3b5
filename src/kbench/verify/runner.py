"""Runs every case against a backend in a child process, which contains crashes and hangs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from scipy.sparse import csr_array

from kbench.backends.invocation import InvalidFitResultError, validate_fit_result
from kbench.backends.spec import BackendSpec
from kbench.config.backends import find_backend
from kbench.contract import Fit, Unsupported
from kbench.core.objectives import prepare_centers
from kbench.execution.backend_calls import convert_backend_error, run_labeled_fit
from kbench.execution.job_calls import convert_process_error
from kbench.execution.messages import JobCompleted
from kbench.execution.worker import Worker
from kbench.process.supervisor import ProcessExitedError, ProcessTimeoutError
from kbench.utils.diagnostics import get_logger
from kbench.verify.cases import VerificationCase, build_cases
from kbench.verify.checks import build_expected_result, check_case
from kbench.verify.declarations import build_declared_cases

logger = get_logger(__name__)

Verdict = Literal["pass", "fail", "unsupported"]

_MAX_CONSECUTIVE_TIMEOUTS = 2
_VERDICTS_BY_STATUS: dict[str, Verdict] = {"ok": "pass", "unsupported": "unsupported"}


@dataclass(frozen=True)
class CheckResult:
    """The verdict on one case. `reason` is empty if the case passed."""

    case: VerificationCase
    verdict: Verdict
    reason: str


class _FitFailedError(Exception):
    def __init__(self, completion: JobCompleted) -> None:
        self.completion = completion


def verify_backend(
    worker: Worker, backend: BackendSpec, timeout: float, use_native_init: bool = False
) -> Iterator[CheckResult]:
    """Yield the result of each case, in which each fit may take `timeout` seconds.

    With `use_native_init`, `task.centers` is None, so only the contract is checked.
    """
    backend = replace(backend, ignores=worker.probe_backend(backend).ignores)
    reference = _select_reference_backend(backend)
    timeout_count = 0
    for case in [*build_cases(), *build_declared_cases(backend)]:
        if use_native_init:
            case = replace(case, task=replace(case.task, centers=None))
        if timeout_count >= _MAX_CONSECUTIVE_TIMEOUTS:
            reason = f"not run, after {timeout_count} consecutive timeouts"
            completion = JobCompleted("timeout", reason)
        else:
            completion = _run_check(worker, case, backend, reference, timeout)
            timeout_count = timeout_count + 1 if completion.status == "timeout" else 0
        logger.debug("backend %s, case %r: status %s", backend.name, case.name, completion.status)
        verdict = _VERDICTS_BY_STATUS.get(completion.status, "fail")
        yield CheckResult(case, verdict, completion.error)


def _select_reference_backend(backend: BackendSpec) -> BackendSpec:
    """Return `numpy`, or `sklearn` if `backend` is `numpy`, so that none is its own reference."""
    reference = find_backend("numpy")
    if reference.target == backend.target:
        reference = find_backend("sklearn")
    return replace(reference, name=f"{reference.name}, as the reference")


def _run_check(
    worker: Worker,
    case: VerificationCase,
    backend: BackendSpec,
    reference: BackendSpec,
    timeout: float,
) -> JobCompleted:
    """Check one case. `reference` runs in a separate process, so `backend` cannot patch it."""
    is_exact = backend.lloyd and case.task.centers is not None
    is_exact = is_exact and case.task.distance in backend.distances
    expected = case.expected if is_exact else None
    if is_exact and expected is None and case.task.distance in reference.distances:
        try:
            reference_fit = _run_fit(worker, reference, timeout, replace(case, is_sparse=False))
            expected = build_expected_result(case, reference_fit)
        except _FitFailedError as error:
            message = f"backend {reference.name} failed: {error.completion.error}"
            return JobCompleted("error", message)
    try:
        check_case(case, backend, partial(_run_fit, worker, backend, timeout), expected)
    except _FitFailedError as error:
        return error.completion
    except (InvalidFitResultError, Unsupported) as error:
        return convert_backend_error(error)
    return JobCompleted("ok")


def _run_fit(worker: Worker, backend: BackendSpec, timeout: float, case: VerificationCase) -> Fit:
    """Return the validated result of `backend`, or raise `_FitFailedError`."""
    X = csr_array(case.X) if case.is_sparse else case.X
    try:
        with worker.acquire_process(backend) as process:
            reply = process.call(run_labeled_fit, backend.name, X, case.task, timeout=timeout)
        if isinstance(reply, JobCompleted):
            raise _FitFailedError(reply)
        fit = validate_fit_result(reply, (case.task.k, case.X.shape[1]))
        return replace(fit, centers=prepare_centers(fit.centers, case.task.distance))
    except (ProcessExitedError, ProcessTimeoutError) as error:
        raise _FitFailedError(convert_process_error(error)) from None
    except InvalidFitResultError as error:
        raise _FitFailedError(convert_backend_error(error)) from None
