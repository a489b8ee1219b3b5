"""The quality gate: pairs two sets of trials by seed, and adds a verdict for each case."""

from collections import Counter
from collections.abc import Mapping

from kbench.gate.quality.paired_test import PairsBySeed, TrialPair
from kbench.gate.quality.tolerances import Tolerances
from kbench.gate.quality.verdict import evaluate_case
from kbench.gate.result import GateResult
from kbench.gate.trials import CaseId, Trial, TrialsByCase
from kbench.utils.formatting import format_count

_ABSENT_TRIAL = Trial(status="absent")
_MAX_LISTED_CASES = 3


def compare_trials(
    base_trials: TrialsByCase,
    candidate_trials: TrialsByCase,
    tolerances: Tolerances,
    min_inertias: Mapping[str, float],
    result: GateResult,
) -> dict[CaseId, PairsBySeed]:
    """Add a verdict to `result` for each case in common, and return the pairs of those cases.

    `min_inertias` gives, for each dataset, the inertia below which differences are rounding error.
    """
    base_trials = _align_thread_limit(base_trials, candidate_trials)
    pairs_by_case = {}
    base_only_counts = Counter[CaseId]()
    candidate_only_counts = Counter[CaseId]()
    for case_id in base_trials | candidate_trials:
        base = base_trials.get(case_id, {})
        candidate = candidate_trials.get(case_id, {})
        base_only_counts[case_id] = _count_unpaired_trials(base, candidate)
        candidate_only_counts[case_id] = _count_unpaired_trials(candidate, base)
        pairs = _build_pairs(base, candidate)
        if pairs:
            pairs_by_case[case_id] = pairs
            verdict = evaluate_case(case_id, pairs, tolerances, min_inertias[case_id.dataset])
            result.case_verdicts.append(verdict)
    base_name = result.base_names["quality"]
    base_only = _format_trial_counts(base_only_counts)
    candidate_only = _format_trial_counts(candidate_only_counts)
    hint = "Use the same settings for both."
    if not pairs_by_case:
        result.errors.append(
            f"No trial is in common with {base_name}. It has {base_only}; this run has "
            f"{candidate_only}. {hint}"
        )
        return pairs_by_case
    if base_only_counts.total():
        result.errors.append(f"Part of {base_name} was not run: {base_only}. {hint}")
    if candidate_only_counts.total():
        result.notes.append(f"Not in {base_name}, and so not compared: {candidate_only}.")
    return pairs_by_case


def _align_thread_limit(base_trials: TrialsByCase, candidate_trials: TrialsByCase) -> TrialsByCase:
    """Give `base_trials` the candidate's thread limit, if each has only one.

    Quality should not depend on the thread limit.
    """
    base_limits = {case_id.threads for case_id in base_trials}
    candidate_limits = {case_id.threads for case_id in candidate_trials}
    if len(base_limits) != 1 or len(candidate_limits) != 1:
        return base_trials
    thread_limit = candidate_limits.pop()
    return {
        case_id._replace(threads=thread_limit): trials_by_seed
        for case_id, trials_by_seed in base_trials.items()
    }


def _build_pairs(base: Mapping[int, Trial], candidate: Mapping[int, Trial]) -> PairsBySeed:
    """Pair trials by seed. A candidate trial without a base trial is included only if it failed."""
    pairs = {}
    for seed, candidate_trial in candidate.items():
        base_trial = base.get(seed, _ABSENT_TRIAL)
        is_comparable = seed in base and (base_trial.is_ok or candidate_trial.is_ok)
        if is_comparable or candidate_trial.has_failed:
            pairs[seed] = TrialPair(base_trial, candidate_trial)
    return pairs


def _count_unpaired_trials(trials: Mapping[int, Trial], other_trials: Mapping[int, Trial]) -> int:
    """Count the successful `trials` whose seed is not in `other_trials`."""
    return sum(trial.is_ok for seed, trial in trials.items() if seed not in other_trials)


def _format_trial_counts(trial_counts: Counter[CaseId]) -> str:
    total = format_count(trial_counts.total(), "trial")
    case_names = [
        f"{case_id.backend} on {case_id}" for case_id, count in trial_counts.items() if count
    ]
    if not case_names:
        return total
    if len(case_names) > _MAX_LISTED_CASES:
        case_names = [*case_names[:_MAX_LISTED_CASES], "..."]
    return f"{total} ({', '.join(case_names)})"
