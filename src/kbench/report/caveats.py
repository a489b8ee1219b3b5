"""Describes failed trials, and the conditions that limit what the results show."""

from collections.abc import Collection
from itertools import islice

import pandas as pd

from kbench.analysis.runtime_comparison import find_fixed_iteration_backends
from kbench.storage.journal import OVER_BUDGET_STATUS
from kbench.storage.manifest import Manifest
from kbench.storage.results import SweepResults
from kbench.utils.blas_kernels import find_outdated_kernels
from kbench.utils.formatting import format_count, format_list, format_range, truncate_middle

_STATUS_DESCRIPTIONS = {"error": "raised an error", "crash": "crashed", "timeout": "timed out"}
_MAX_LISTED_DATASETS = 3
_MAX_METRIC_FAILURES = 3
_MAX_SETTING_LENGTH = 30


def describe_failures(sweep: SweepResults, max_count: int) -> list[str]:
    """Describe the trials without a result, with a line for each backend and reason.

    The lines alternate between backends, so that `max_count` does not hide a backend.
    """
    failed_trials = sweep.results[~sweep.results["status"].isin(["ok", OVER_BUDGET_STATUS])]
    groups = failed_trials.groupby(["backend", "status", "error"], sort=False)
    trial_counts = groups.size().sort_values(ascending=False, kind="stable")
    ranks_within_backend = trial_counts.groupby(level="backend").cumcount()
    group_keys = ranks_within_backend.sort_values(kind="stable").index

    lines = []
    for backend, status, error in group_keys[:max_count]:
        trials = groups.get_group((backend, status, error))
        trial_count = format_count(len(trials), "trial")
        outcome = _STATUS_DESCRIPTIONS.get(status, status)
        lines.append(f"{backend}: {trial_count} {outcome} ({_format_settings(trials)}): {error}")
    omitted_count = len(group_keys) - len(lines)
    if omitted_count:
        lines.append(f"results.csv has {format_count(omitted_count, 'more reason')}.")
    return lines


def describe_caveats(sweep: SweepResults) -> list[str]:
    manifest = sweep.manifest
    # A lower max_iter is meant to cut the fits off.
    is_at_largest_max_iter = sweep.results["max_iter"] == manifest.max_iters[-1]
    finished_trials = sweep.results[(sweep.results["status"] == "ok") & is_at_largest_max_iter]
    hit_counts = finished_trials.groupby("backend", sort=False)["hit_max_iter"].agg(["sum", "size"])
    always_hit_names = hit_counts.index[hit_counts["sum"] == hit_counts["size"]]
    # A backend that ignores tol and always reaches max_iter may have no stopping rule at all.
    max_iter_backends = [
        backend.name
        for backend in manifest.backends
        if "tol" in backend.ignores and backend.name in always_hit_names
    ]
    return [
        *_describe_missing_jobs(sweep),
        *_describe_metric_failures(sweep),
        *_describe_distance(manifest),
        *_describe_dominant_features(manifest),
        *_describe_over_budget_trials(sweep),
        *_describe_unconverged_trials(hit_counts.drop(max_iter_backends), manifest.max_iters[-1]),
        *_describe_ignored_settings(manifest, max_iter_backends),
        *_describe_process_timing(sweep),
        *_describe_outdated_kernels(manifest),
        *_describe_duplicate_points(manifest),
    ]


def _format_settings(trials: pd.DataFrame) -> str:
    parts = [format_list(trials["dataset"].unique().tolist(), _MAX_LISTED_DATASETS)]
    for setting in ("k", "init"):
        values = sorted(set(trials[setting].tolist()))
        parts.append(f"{setting}={truncate_middle(format_range(values), _MAX_SETTING_LENGTH)}")
    return ", ".join(parts)


def _describe_missing_jobs(sweep: SweepResults) -> list[str]:
    missing_count = sweep.missing_job_count
    if missing_count == 0:
        return []
    planned_jobs = format_count(missing_count + len(sweep.jobs), "job")
    return [f"Not yet run: {missing_count:,} of {planned_jobs}. The results are incomplete."]


def _describe_metric_failures(sweep: SweepResults) -> list[str]:
    failures = islice(sweep.metric_failures.items(), _MAX_METRIC_FAILURES)
    return [f"No value in {format_count(count, 'trial')}: {reason}" for reason, count in failures]


def _describe_dominant_features(manifest: Manifest) -> list[str]:
    parts = [
        f"{dataset.name} ({dataset.dominant_feature}, {dataset.dominant_variance_share:.1%})"
        for dataset in manifest.datasets
        if dataset.dominant_variance_share is not None
    ]
    if not parts:
        return []
    return [
        f"One feature holds nearly all the variance of {format_list(parts, _MAX_LISTED_DATASETS)}"
        ": try dataset.scale=true."
    ]


def _describe_over_budget_trials(sweep: SweepResults) -> list[str]:
    trials = sweep.results[sweep.results["status"] == OVER_BUDGET_STATUS]
    parts = [
        f"{backend} in {format_count(len(budgets), 'trial')} (time_budget up to {budgets.max():g})"
        for backend, budgets in trials.groupby("backend", sort=False)["time_budget"]
    ]
    if not parts:
        return []
    return [f"No start finished within the budget: {format_list(parts)}."]


def _describe_unconverged_trials(hit_counts: pd.DataFrame, max_iter: int) -> list[str]:
    """`hit_counts` has each backend's number of trials that reached `max_iter`, and its total."""
    parts = []
    for backend, hit_count, trial_count in hit_counts.itertuples():
        if hit_count:
            parts.append(f"{backend} in {hit_count:,} of {trial_count:,}")
    if not parts:
        return []
    return [
        f"Cut off by max_iter={max_iter}: {format_list(parts)} trials. "
        "Raise max_iter to let them converge."
    ]


def _describe_distance(manifest: Manifest) -> list[str]:
    if manifest.distance != "cosine":
        return []
    return [
        "Under distance=cosine, rows have unit length, and inertia is the sum of "
        "1 - cos(row, nearest center)."
    ]


def _describe_ignored_settings(manifest: Manifest, max_iter_backends: Collection[str]) -> list[str]:
    fixed_iteration_backends = find_fixed_iteration_backends(manifest)
    lines = []
    for backend in manifest.backends:
        if not backend.ignores:
            continue
        name = backend.name if backend.name in max_iter_backends else backend.base_name
        line = f"{name} ignores {format_list(backend.ignores)}."
        if backend.name in max_iter_backends:
            line += f" It reached max_iter={manifest.max_iters[-1]} in every trial."
        if backend.name in fixed_iteration_backends:
            line += " It is not ranked on time against backends that follow tol."
            if "max_iter" not in backend.ignores:
                line += " To rank it, set match_iterations=numpy."
        elif "tol" in backend.ignores:
            line += f" Its iterations were capped at {manifest.match_iterations}'s."
        if "distance" in backend.ignores:
            line += (
                f" It optimizes another objective, and is scored by {manifest.distance} distance."
            )
        lines.append(line)
    return list(dict.fromkeys(lines))  # The values of a swept option share a line.


def _describe_process_timing(sweep: SweepResults) -> list[str]:
    names = dict.fromkeys(job.backend for job in sweep.jobs.values() if job.is_process_timed)
    return [
        f"{name} reports no time_s, so its whole process is timed, including its start and its "
        "reading and writing of files."
        for name in names
    ]


def _describe_outdated_kernels(manifest: Manifest) -> list[str]:
    cpu_instruction_set = manifest.environment.get("instruction set", "")
    backend_names: dict[tuple[str, str], list[str]] = {}
    for backend in manifest.backends:
        kernels = find_outdated_kernels(backend.environment.get("blas", ""), cpu_instruction_set)
        for kernel in kernels.items():
            backend_names.setdefault(kernel, []).append(backend.name)
    return [
        f"The BLAS kernel of {format_list(names)} is below the CPU's level, which can slow its "
        f"fits: {library} uses {instruction_set}, and the CPU has {cpu_instruction_set}. "
        "The environment variable OPENBLAS_CORETYPE selects another kernel."
        for (library, instruction_set), names in backend_names.items()
    ]


def _describe_duplicate_points(manifest: Manifest) -> list[str]:
    parts = [
        f"{dataset.name} ({dataset.distinct_row_count})"
        for dataset in manifest.datasets
        if dataset.distinct_row_count is not None
    ]
    if not parts:
        return []
    return [f"Fewer distinct points than the largest k: {format_list(parts)}."]
