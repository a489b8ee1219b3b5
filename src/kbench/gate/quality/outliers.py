"""Finds outliers: trials that got worse by more than a flipped tie can explain.

If rounding resolves a tie differently, a correct fit converges to another local optimum. The limits
below bound that effect, and docs/gate.md gives the measurements that they were chosen from.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kbench.gate.quality.paired_test import TrialPair
from kbench.gate.quality.tolerances import Tolerances
from kbench.metrics.registry import BUILTIN_METRICS

MAX_TIE_INERTIA_RATIO = 1.4
# Applies if an unchanged trial has the same inertia, which shows that it is a local optimum.
MAX_KNOWN_OPTIMUM_RATIO = 2.0
MAX_TIE_ARI_DROP = 0.25
MAX_TIE_ITERATION_RATIO = 4.0
# Two values of log(inertia) that differ by less are the same optimum.
_SAME_OPTIMUM_TOLERANCE = 1e-6
_MAX_PRINTED_RATIO = 1000

METRIC_LABELS = {name: BUILTIN_METRICS[name].label for name in ("inertia", "ari", "n_iter")}


@dataclass(frozen=True)
class TrialChange:
    """Candidate minus base, for one seed. A metric that either trial lacks is None.

    Attributes:
        inertia, n_iter: Differences of logarithms.
        candidate_log_inertia: Identifies the candidate's optimum.
    """

    inertia: float
    ari: float | None
    n_iter: float | None
    candidate_log_inertia: float


def compute_change(pair: TrialPair, min_inertia: float) -> TrialChange:
    """Return the change within `pair`. An inertia below `min_inertia` is rounding error."""
    base, candidate = pair.base, pair.candidate
    min_inertia = max(min_inertia, math.ulp(0))
    base_log_inertia = math.log(max(base.inertia, min_inertia))
    candidate_log_inertia = math.log(max(candidate.inertia, min_inertia))
    ari_change = None
    if base.ari is not None and candidate.ari is not None:
        ari_change = candidate.ari - base.ari
    n_iter_change = None
    if base.n_iter is not None and candidate.n_iter is not None:
        n_iter_change = math.log(max(candidate.n_iter, 1) / max(base.n_iter, 1))
    inertia_change = candidate_log_inertia - base_log_inertia
    return TrialChange(inertia_change, ari_change, n_iter_change, candidate_log_inertia)


def find_outliers(changes: Mapping[int, TrialChange], tolerances: Tolerances) -> dict[int, str]:
    """Return the cause for each seed that is an outlier.

    A tolerance that is wider than a tie limit replaces it.
    """
    known_optima = [
        change.candidate_log_inertia
        for change in changes.values()
        if abs(change.inertia) < _SAME_OPTIMUM_TOLERANCE
    ]
    causes = {}
    for seed, change in changes.items():
        cause = _find_outlier_cause(change, known_optima, tolerances)
        if cause:
            causes[seed] = cause
    return causes


def format_change(metric: str, change: float) -> str:
    return f"{METRIC_LABELS[metric]} {format_difference(metric, change)}"


def format_difference(metric: str, change: float) -> str:
    """Format a field of `TrialChange`: ARI as a difference, the others in percent."""
    if metric == "ari":
        return f"{change:+z.3f}"
    if change < math.log(_MAX_PRINTED_RATIO):
        return f"{math.expm1(change):+z.2%}"
    return f"over {_MAX_PRINTED_RATIO}x"


def _find_outlier_cause(
    change: TrialChange, known_optima: Sequence[float], tolerances: Tolerances
) -> str | None:
    if change.inertia < -tolerances.min_log_inertia_change:
        return None  # As for a whole case, ARI and n_iter are ignored if inertia improved.
    has_higher_inertia = change.inertia > tolerances.min_log_inertia_change
    max_inertia_ratio = MAX_TIE_INERTIA_RATIO
    ari_change = change.ari or 0.0
    if has_higher_inertia and _is_known_optimum(change.candidate_log_inertia, known_optima):
        max_inertia_ratio = MAX_KNOWN_OPTIMUM_RATIO
        ari_change = 0.0
    if change.inertia > max(tolerances.log_inertia_limit, math.log(max_inertia_ratio)):
        return format_change("inertia", change.inertia)
    if ari_change < -max(tolerances.ari, MAX_TIE_ARI_DROP):
        return format_change("ari", ari_change)
    n_iter_change = change.n_iter or 0.0
    max_n_iter_change = max(tolerances.log_n_iter_limit, math.log(MAX_TIE_ITERATION_RATIO))
    if n_iter_change > max_n_iter_change:
        return format_change("n_iter", n_iter_change)
    if has_higher_inertia and n_iter_change < -max_n_iter_change:
        return f"{format_change('n_iter', n_iter_change)}, at a higher inertia"
    return None


def _is_known_optimum(log_inertia: float, known_optima: Sequence[float]) -> bool:
    return any(abs(log_inertia - optimum) < _SAME_OPTIMUM_TOLERANCE for optimum in known_optima)
