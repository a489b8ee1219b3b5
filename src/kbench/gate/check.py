"""Compares the working tree's trials with a baseline, or with a git ref."""

from contextlib import closing
from dataclasses import replace

from kbench.execution.executor import LocalExecutor
from kbench.gate.quality.baseline import Baseline
from kbench.gate.quality.comparison import compare_trials
from kbench.gate.quality.tolerances import Tolerances
from kbench.gate.result import GateResult
from kbench.gate.speed.comparison import compare_speed, select_timed_cases, select_verified_backends
from kbench.gate.speed.git_checkout import SHORT_COMMIT_LENGTH, check_out_ref, run_build_command
from kbench.gate.speed.revisions import Revision, load_base_revision
from kbench.gate.starts import add_plugin_centers
from kbench.gate.trials import CaseId, TrialsByCase, align_case_ids, is_swept
from kbench.gate.working_tree import WorkingTreeRun, run_trials
from kbench.utils.console import print_message
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_count

logger = get_logger(__name__)

_UPDATE_HINT = "If this is intended, run `kbench check --update` on code that you trust."


def check_against_baseline(run: WorkingTreeRun, baseline: Baseline, result: GateResult) -> None:
    """Compare quality, in the cases that have the inputs and stopping settings of `baseline`."""
    base_settings = baseline.stopping_settings
    candidate_settings = run.baseline.stopping_settings
    all_base_trials = align_case_ids(
        baseline.group_trials_by_case(), base_settings, candidate_settings
    )
    run = replace(run, trials=align_case_ids(run.trials, candidate_settings, base_settings))
    mismatches = {}
    for case_id in run.trials:
        mismatch = _find_input_mismatch(case_id, run, baseline, all_base_trials)
        if mismatch:
            mismatches[case_id] = mismatch
    for mismatch in dict.fromkeys(mismatches.values()):
        result.errors.append(f"{mismatch} {_UPDATE_HINT}")
    excluded_keys = {case_id.key_without_threads for case_id in mismatches}
    base_trials = _exclude_cases(all_base_trials, excluded_keys)
    candidate_trials = _exclude_cases(run.trials, excluded_keys)
    if candidate_trials or not mismatches:
        compare_trials(base_trials, candidate_trials, baseline.tolerances, run.min_inertias, result)


def check_against_ref(
    run: WorkingTreeRun,
    ref: str,
    config_dir: str | None,
    build_command: str | None,
    budget_seconds: float,
    result: GateResult,
) -> None:
    """Compare speed with `ref`, and also quality if `result` has no quality verdicts yet."""
    config = run.plan.config
    checkout = check_out_ref(ref, run.temporary_directory / "ref")
    logger.debug("Checked out %s (%s) in %s", ref, checkout.commit, checkout.copy_root)
    base_name = f"{ref} ({checkout.commit[:SHORT_COMMIT_LENGTH]})"
    if build_command:
        print_message(f"Building {base_name}")
        run_build_command(checkout, build_command)
    candidate = Revision(run.array_store, {backend.name: backend for backend in config.backends})
    base = load_base_revision(checkout, config, config_dir, run.array_store)
    cases = add_plugin_centers(select_timed_cases(run.plan, run.trials), run.array_store)
    base = select_verified_backends(checkout, base, candidate, cases, bool(build_command), result)
    if not base.backends:
        return
    cases = {case_id: spec for case_id, spec in cases.items() if case_id.backend in base.backends}
    if "quality" not in result.base_names:
        result.base_names["quality"] = base_name
        print_message(f"Running the same trials at {base_name}")
        _compare_quality_with_revision(run, base, result)
    result.base_names["speed"] = base_name
    print_message(f"Timing {format_count(len(cases), 'case')}, for at most {budget_seconds:g} s")
    compare_speed(base, candidate, cases, budget_seconds, result)


def _compare_quality_with_revision(run: WorkingTreeRun, base: Revision, result: GateResult) -> None:
    config = replace(run.plan.config, backends=tuple(base.backends.values()), metrics=())
    plan = replace(run.plan, config=config)
    thread_count = config.settings.threads[0]
    executor = LocalExecutor(base.create_worker, config.required_plugins, thread_count)
    with closing(executor):
        base_trials = run_trials(plan, executor, run.temporary_directory / "base")
    candidate_trials = {
        case_id: trials_by_seed
        for case_id, trials_by_seed in run.trials.items()
        if case_id.backend in base.backends
    }
    compare_trials(base_trials, candidate_trials, Tolerances(), run.min_inertias, result)


def _exclude_cases(trials: TrialsByCase, excluded_keys: set[tuple[object, ...]]) -> TrialsByCase:
    """Return `trials` without the cases of `excluded_keys`, at any thread limit."""
    return {
        case_id: trials_by_seed
        for case_id, trials_by_seed in trials.items()
        if case_id.key_without_threads not in excluded_keys
    }


def _find_input_mismatch(
    case_id: CaseId, run: WorkingTreeRun, baseline: Baseline, base_trials: TrialsByCase
) -> str | None:
    """Describe what, other than the backend, has changed for `case_id` since `baseline`."""
    if run.baseline.distance != baseline.distance:
        return (
            f"This run has distance={run.baseline.distance}, and the baseline has "
            f"distance={baseline.distance}."
        )
    for name, value in run.baseline.stopping_settings.items():
        if is_swept(run.baseline.stopping_settings, name) or is_swept(
            baseline.stopping_settings, name
        ):
            continue  # The value is part of `case_id`.
        stored_value = baseline.stopping_settings.get(name)
        if value != stored_value:
            return f"This run has {name}={value}, and the baseline has {name}={stored_value}."
    if run.baseline.seeding_version != baseline.seeding_version:
        return "This version of kbench draws other starts than the one that recorded the baseline."
    dataset_name = case_id.dataset
    stored_fingerprint = baseline.datasets.get(dataset_name)
    if stored_fingerprint and not stored_fingerprint.matches(run.baseline.datasets[dataset_name]):
        return f"The data of {dataset_name} have changed since the baseline."
    candidate_by_seed = run.trials[case_id]
    for base_id, base_by_seed in base_trials.items():
        if base_id.key_without_threads != case_id.key_without_threads:
            continue
        for seed in base_by_seed.keys() & candidate_by_seed.keys():
            trial = candidate_by_seed[seed]
            if trial.is_ok and trial.starts_hash != base_by_seed[seed].starts_hash:
                return (
                    f"The {case_id.init} starts on {dataset_name} have changed since the baseline."
                )
    return None
