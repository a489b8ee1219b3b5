"""The speed gate: selects what to time, and turns time ratios into verdicts."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from kbench.errors import InputError
from kbench.execution.jobs import JobSpec
from kbench.gate.result import CaseVerdict, GateResult, Severity
from kbench.gate.speed.git_checkout import Checkout
from kbench.gate.speed.import_hooks import CodeProvenance
from kbench.gate.speed.provenance import collect_provenance, find_provenance_error
from kbench.gate.speed.revisions import CANDIDATE, Revision
from kbench.gate.speed.sequential_test import MAX_INCONCLUSIVE_RATIO, TimeRatio
from kbench.gate.speed.timed_process import FitError
from kbench.gate.speed.timing import MIN_CALLS_PER_CASE, PairedTimer
from kbench.gate.trials import CaseId, TrialsByCase
from kbench.sweep.planning import Plan

_SEVERITIES = {
    "slower": Severity.REGRESSION,
    "inconclusive": Severity.INCONCLUSIVE,
    "faster": Severity.IMPROVED,
    "same": Severity.SAME,
}
_MIN_SUGGESTED_BUDGET_SECONDS = 60
_SUGGESTED_BUDGET_FACTOR = 3


def select_timed_cases(plan: Plan, trials: TrialsByCase) -> dict[CaseId, JobSpec]:
    """Return a job with one start for each case, at its first successful seed in `trials`."""
    cases: dict[CaseId, JobSpec] = {}
    settings = plan.config.settings
    for spec in plan.iter_job_specs():
        if spec.max_iter == 0:
            continue  # It calls no backend.
        max_iter = spec.max_iter if len(settings.max_iter) > 1 else None
        tol = spec.tol if len(settings.tol) > 1 else None
        for backend in plan.config.backends:
            case_id = CaseId(
                spec.dataset, backend.name, spec.k, spec.init, 1, spec.threads, max_iter, tol
            )
            trials_by_seed = trials.get(case_id._replace(n_init=spec.n_inits[0]), {})
            trial = trials_by_seed.get(spec.seed)
            if trial and trial.is_ok and case_id not in cases:
                cases[case_id] = replace(spec, n_inits=(1,), metrics=None, measure_memory=False)
    return cases


def select_verified_backends(
    checkout: Checkout,
    base: Revision,
    candidate: Revision,
    cases: Mapping[CaseId, JobSpec],
    is_built: bool,
    result: GateResult,
) -> Revision:
    """Return `base` with only the backends that each revision imports from its own files."""
    first_specs: dict[str, JobSpec] = {}
    for case_id, spec in cases.items():
        first_specs.setdefault(case_id.backend, spec)
    verified_backends = {}
    unchanged_names = []
    for name, backend in candidate.backends.items():
        if name not in first_specs:
            result.errors.append(f"{name} was not timed: none of its fits succeeded.")
            continue
        with ThreadPoolExecutor(1) as thread_pool:
            future = thread_pool.submit(collect_provenance, candidate, name, first_specs[name])
            base_provenance = collect_provenance(base, name, first_specs[name])
        candidate_provenance = future.result()
        if not isinstance(candidate_provenance, CodeProvenance):
            raise InputError(candidate_provenance)
        error = find_provenance_error(
            checkout, backend, base_provenance, candidate_provenance, is_built
        )
        if error:
            result.errors.append(f"{name} cannot be compared: {error}")
            continue
        verified_backends[name] = base.backends[name]
        assert isinstance(base_provenance, CodeProvenance)
        if base_provenance.backend_hash == candidate_provenance.backend_hash:
            unchanged_names.append(name)
    if unchanged_names:
        names = ", ".join(unchanged_names)
        result.notes.append(f"No change since {checkout.ref} in the source or options of {names}.")
    return replace(base, backends=verified_backends)


def compare_speed(
    base: Revision,
    candidate: Revision,
    cases: Mapping[CaseId, JobSpec],
    budget_seconds: float,
    result: GateResult,
) -> None:
    """Time `cases`, and add a verdict for each to `result`."""
    timer = PairedTimer(base, candidate, cases, budget_seconds)
    ratios = timer.measure_ratios()
    for case_id, ratio in ratios.items():
        result.case_verdicts.append(_build_ratio_verdict(case_id, ratio, budget_seconds))
    if any(ratio.call_count < MIN_CALLS_PER_CASE * ratio.sample_count for ratio in ratios.values()):
        result.notes.append(
            f"--budget {budget_seconds:g} allowed some cases fewer than {MIN_CALLS_PER_CASE} calls "
            "in each process. A larger budget also covers stalls that begin later in a process."
        )
    for case_id, error in timer.fit_errors.items():
        result.case_verdicts.append(_build_failure_verdict(case_id, error))


def _build_ratio_verdict(case_id: CaseId, ratio: TimeRatio, budget_seconds: float) -> CaseVerdict:
    severity = _SEVERITIES[ratio.verdict]
    max_slowdown = f"{MAX_INCONCLUSIVE_RATIO - 1:.0%}"
    reason = ""
    if ratio.is_too_noisy:
        severity = Severity.UNMEASURED
        suggested_budget = max(
            _MIN_SUGGESTED_BUDGET_SECONDS, _SUGGESTED_BUDGET_FACTOR * budget_seconds
        )
        reason = (
            f"too noisy to rule out a slowdown of {max_slowdown}: use an idle machine, fewer "
            f"cases, or --budget {suggested_budget:g}"
        )
    elif severity == Severity.INCONCLUSIVE:
        reason = f"passes, since a slowdown of {max_slowdown} is ruled out"
    cells = {
        "time ratio": f"{ratio.value:.3f}",
        "interval": f"{ratio.low:.3f} to {ratio.high:.3f}" if ratio.low else "too few pairs",
        "process pairs": str(ratio.sample_count),
        "calls": f"{ratio.call_count:,}",
    }
    metrics = {"time_ratio": ratio.value}
    return CaseVerdict(
        "speed", case_id, severity, ratio.verdict, reason, cells, metrics, ratio.value
    )


def _build_failure_verdict(case_id: CaseId, error: FitError) -> CaseVerdict:
    if error.revision_index == CANDIDATE:
        severity = Severity.REGRESSION
        label = "failed"
        reason = str(error)
    else:
        severity = Severity.UNMEASURED
        label = "unmeasured"
        reason = f"at the ref, {error}. Choose a ref at which the fit succeeds"
    return CaseVerdict("speed", case_id, severity, label, reason, regression_size=math.inf)
