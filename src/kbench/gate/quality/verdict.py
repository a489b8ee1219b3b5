"""The quality verdict for one case. docs/gate.md states the rule."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import fmean

from kbench.gate.quality.outliers import (
    METRIC_LABELS,
    TrialChange,
    compute_change,
    find_outliers,
    format_change,
    format_difference,
)
from kbench.gate.quality.paired_test import (
    PairedDifference,
    PairsBySeed,
    compute_paired_difference,
    compute_trim_count,
    select_successful_pairs,
)
from kbench.gate.quality.tolerances import Tolerances
from kbench.gate.result import CaseVerdict, Severity
from kbench.gate.trials import CaseId
from kbench.utils.formatting import format_count

# An inconclusive increase of inertia does not pass if it exceeds this multiple of the tolerance.
_MAX_INCONCLUSIVE_FACTOR = 10


@dataclass(frozen=True)
class _Classification:
    severity: Severity
    label: str
    reason: str = ""


def evaluate_case(
    case_id: CaseId, pairs: PairsBySeed, tolerances: Tolerances, min_inertia: float
) -> CaseVerdict:
    """Return the verdict on `pairs`. An inertia below `min_inertia` is rounding error."""
    successful_pairs = select_successful_pairs(pairs)
    cells = {"trials": str(len(successful_pairs))}
    verdict = CaseVerdict("quality", case_id, Severity.SAME, "same", cells=cells)
    if successful_pairs:
        verdict = _evaluate_metrics(verdict, successful_pairs, tolerances, min_inertia)
    failed_seeds = [seed for seed, pair in pairs.items() if not pair.candidate.is_ok]
    if failed_seeds:
        return _evaluate_failures(verdict, pairs, failed_seeds)
    fixed_count = len(pairs) - len(successful_pairs)
    if fixed_count and verdict.severity == Severity.SAME:
        reason = f"{format_count(fixed_count, 'trial')} had no result before"
        return replace(verdict, severity=Severity.IMPROVED, label="better", reason=reason)
    return verdict


def _evaluate_failures(
    verdict: CaseVerdict, pairs: PairsBySeed, failed_seeds: list[int]
) -> CaseVerdict:
    """Update `verdict` for the `failed_seeds`, at which the candidate has no result."""
    newly_failed_seeds = [seed for seed in failed_seeds if pairs[seed].base.is_ok]
    seed = (newly_failed_seeds or failed_seeds)[0]
    message = pairs[seed].candidate.failure_message
    reason = f"{len(failed_seeds)} of {len(pairs)} failed; seed {seed}: {message}"
    if newly_failed_seeds or verdict.severity == Severity.REGRESSION:
        return replace(
            verdict,
            severity=Severity.REGRESSION,
            label="failed",
            reason=reason,
            regression_size=math.inf,
        )
    reason += ". There is no earlier result either: fix the backend, or remove it from backends"
    return replace(verdict, severity=Severity.UNMEASURED, label="unmeasured", reason=reason)


def _evaluate_metrics(
    verdict: CaseVerdict, pairs: PairsBySeed, tolerances: Tolerances, min_inertia: float
) -> CaseVerdict:
    """Update `verdict` for `pairs`, in which every trial succeeded."""
    changes = {seed: compute_change(pair, min_inertia) for seed, pair in pairs.items()}
    outliers = find_outliers(changes, tolerances)
    limits = {
        "inertia": tolerances.log_inertia_limit,
        "ari": tolerances.ari,
        "n_iter": tolerances.log_n_iter_limit,
    }
    differences = {}
    cells = dict(verdict.cells)
    metrics = {}
    trimmed_extremes = []
    for metric, heading in METRIC_LABELS.items():
        values = _get_metric_changes(changes, metric)
        trim_count = 0 if outliers else compute_trim_count(len(values))
        difference = compute_paired_difference(list(values.values()), trim_count)
        differences[metric] = difference
        cells[heading] = ""
        if values:
            cells[heading] = format_difference(metric, difference.mean)
            metrics[metric] = fmean(getattr(pairs[seed].candidate, metric) for seed in values)
        if trim_count:
            trimmed_extremes += _describe_extremes(metric, values, difference.mean, limits[metric])
    if outliers:
        classification = _classify_outliers(outliers, changes)
    else:
        classification = _classify_differences(**differences, tolerances=tolerances)
    reason = classification.reason
    if trimmed_extremes:
        trim_count = compute_trim_count(len(pairs))
        note = f"the means omit {trim_count} at each end, up to: {', '.join(trimmed_extremes)}"
        reason = f"{reason}; {note}" if reason else note
    return replace(
        verdict,
        severity=classification.severity,
        label=classification.label,
        reason=reason,
        cells=cells,
        metrics=metrics,
        regression_size=differences["inertia"].mean,
    )


def _get_metric_changes(changes: Mapping[int, TrialChange], metric: str) -> dict[int, float]:
    values = {seed: getattr(change, metric) for seed, change in changes.items()}
    return {seed: value for seed, value in values.items() if value is not None}


def _describe_extremes(
    metric: str, values: Mapping[int, float], mean: float, tolerance: float
) -> list[str]:
    """Describe the highest and the lowest of `values`, if it is over `tolerance` from `mean`."""
    highest_seed = max(values, key=lambda seed: values[seed])
    lowest_seed = min(values, key=lambda seed: values[seed])
    return [
        f"{format_change(metric, values[seed])} (seed {seed})"
        for seed in (highest_seed, lowest_seed)
        if abs(values[seed] - mean) > tolerance
    ]


def _classify_outliers(
    outliers: Mapping[int, str], changes: Mapping[int, TrialChange]
) -> _Classification:
    worst_seed = max(outliers, key=lambda seed: changes[seed].inertia)
    reason = (
        f"{len(outliers)} of {format_count(len(changes), 'trial')} changed by more than a tie can "
        f"explain (seed {worst_seed}: {outliers[worst_seed]})"
    )
    return _Classification(Severity.REGRESSION, "worse", reason)


def _classify_differences(
    inertia: PairedDifference,
    ari: PairedDifference,
    n_iter: PairedDifference,
    tolerances: Tolerances,
) -> _Classification:
    reason = _find_regression(inertia, ari, n_iter, tolerances)
    if reason:
        return _Classification(Severity.REGRESSION, "worse", reason)
    if inertia.mean > tolerances.log_inertia_limit:
        severity = Severity.INCONCLUSIVE
        if inertia.mean > _MAX_INCONCLUSIVE_FACTOR * tolerances.log_inertia_limit:
            severity = Severity.UNMEASURED
        reason = "the increase of inertia is not statistically significant: use more seeds"
        return _Classification(severity, "inconclusive", reason)
    reason = _find_improvement(inertia, ari, n_iter, tolerances)
    if reason:
        return _Classification(Severity.IMPROVED, "better", reason)
    return _Classification(Severity.SAME, "same")


def _find_regression(
    inertia: PairedDifference,
    ari: PairedDifference,
    n_iter: PairedDifference,
    tolerances: Tolerances,
) -> str | None:
    """Describe the regression, if any. ARI and `n_iter` count only if inertia did not improve."""
    if inertia.is_above(tolerances.log_inertia_limit):
        return f"inertia rose by over {tolerances.inertia * 100:g}%"
    has_higher_inertia = inertia.is_above(tolerances.min_log_inertia_change)
    if has_higher_inertia and n_iter.is_below(-tolerances.log_n_iter_limit):
        return "fewer iterations, at a higher inertia"
    if inertia.mean < -tolerances.min_log_inertia_change:
        return None
    if ari.is_below(-tolerances.ari):
        return f"ARI fell by over {tolerances.ari:g}"
    if n_iter.is_above(tolerances.log_n_iter_limit):
        return "more iterations, at no lower inertia"
    return None


def _find_improvement(
    inertia: PairedDifference,
    ari: PairedDifference,
    n_iter: PairedDifference,
    tolerances: Tolerances,
) -> str | None:
    """Describe the improvement, if any. There is none if inertia is higher."""
    if inertia.is_above(tolerances.min_log_inertia_change):
        return None
    if inertia.is_below(-tolerances.min_log_inertia_change):
        return "lower inertia"
    if ari.is_above(tolerances.ari):
        return "higher ARI"
    if n_iter.is_below(-tolerances.log_n_iter_limit):
        return "fewer iterations"
    return None
