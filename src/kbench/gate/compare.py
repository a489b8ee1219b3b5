"""`kbench compare`: the quality gate for two output directories."""

from dataclasses import replace

import pandas as pd
import yaml

from kbench.errors import InputError
from kbench.gate.quality.comparison import compare_trials
from kbench.gate.quality.paired_test import PairsBySeed, select_successful_pairs
from kbench.gate.quality.tolerances import Tolerances
from kbench.gate.result import GateResult
from kbench.gate.trials import TrialsByCase, align_case_ids, extract_trials, get_stopping_settings
from kbench.storage.file_names import CONFIG_NAME
from kbench.storage.results import SweepResults
from kbench.utils.formatting import format_count

# An inertia below this fraction of the dataset's largest inertia is rounding error.
_MIN_RELATIVE_INERTIA = 1e-20


def compare_sweeps(base: SweepResults, candidate: SweepResults) -> GateResult:
    result = GateResult({"quality": str(base.path)})
    for sweep in (base, candidate):
        if sweep.manifest.time_budgets:
            raise InputError(
                f"{sweep.path} was run with time_budget, so its results depend on the machine's "
                "speed. Compare sweeps that set n_init."
            )
        if sweep.missing_job_count:
            result.errors.append(
                f"{sweep.path} lacks {format_count(sweep.missing_job_count, 'job')}. Resume it "
                f"with its original command and output_dir={sweep.path}."
            )
    if base.manifest.distance != candidate.manifest.distance:
        result.errors.append(
            f"OLD has distance={base.manifest.distance}, and NEW has "
            f"distance={candidate.manifest.distance}, so their inertias are not comparable."
        )
        return result
    if _read_start_settings(base) != _read_start_settings(candidate):
        result.errors.append(
            "The sweeps have different starts. Run both with the same version of kbench, and the "
            "same init_rows and init_centers."
        )
        return result
    for init in base.manifest.inits:
        init_hashes = {sweep.manifest.init_hashes.get(init) for sweep in (base, candidate)}
        if init in candidate.manifest.inits and len(init_hashes) > 1:
            result.notes.append(
                f"The code or the options of init={init} differ between the sweeps, so its "
                "trials may have other starts."
            )
    changed_datasets = _find_changed_datasets(base, candidate)
    for name in changed_datasets:
        result.errors.append(
            f"The data of {name} differ between the sweeps. Run both on the same data."
        )
    base_trials = _extract_comparable_trials(base, candidate, changed_datasets)
    candidate_trials = _extract_comparable_trials(candidate, base, changed_datasets)
    if candidate_trials or not changed_datasets:
        min_inertias = _estimate_min_inertias(base, candidate)
        pairs_by_case = compare_trials(
            base_trials, candidate_trials, Tolerances(), min_inertias, result
        )
        for index, verdict in enumerate(result.case_verdicts):
            time_cell = {"time (indicative)": _format_times(pairs_by_case[verdict.case_id])}
            result.case_verdicts[index] = replace(verdict, cells=verdict.cells | time_cell)
    result.notes += _describe_differences(_collect_metadata(base), _collect_metadata(candidate))
    result.notes.append(
        "Times from two sweeps do not affect the verdict. To compare speed, run "
        "kbench check --against REF"
    )
    return result


def _read_start_settings(sweep: SweepResults) -> list[object]:
    config = yaml.safe_load((sweep.path / CONFIG_NAME).read_bytes())
    centers = config["init_centers"]
    if isinstance(centers, dict):  # a file, whose path does not matter
        centers = centers["sha256"]
    return [sweep.manifest.seeding_version, config["init_rows"], centers]


def _find_changed_datasets(base: SweepResults, candidate: SweepResults) -> list[str]:
    base_hashes = {dataset.name: dataset.content_hash for dataset in base.manifest.datasets}
    return [
        dataset.name
        for dataset in candidate.manifest.datasets
        if dataset.name in base_hashes and dataset.content_hash != base_hashes[dataset.name]
    ]


def _extract_comparable_trials(
    sweep: SweepResults, other_sweep: SweepResults, changed_datasets: list[str]
) -> TrialsByCase:
    settings = get_stopping_settings(sweep.manifest)
    other_settings = get_stopping_settings(other_sweep.manifest)
    trials = align_case_ids(extract_trials(sweep), settings, other_settings)
    return {
        case_id: trials_by_seed
        for case_id, trials_by_seed in trials.items()
        if case_id.dataset not in changed_datasets
    }


def _estimate_min_inertias(base: SweepResults, candidate: SweepResults) -> dict[str, float]:
    """Estimate each dataset's rounding error from its results, since its rows are not stored."""
    results = pd.concat([base.results, candidate.results])
    max_inertias = results.groupby("dataset")["inertia"].max().fillna(0)
    return {str(name): _MIN_RELATIVE_INERTIA * inertia for name, inertia in max_inertias.items()}


def _format_times(pairs: PairsBySeed) -> str:
    successful_pairs = select_successful_pairs(pairs).values()
    if not successful_pairs:
        return ""
    pair_count = len(successful_pairs)
    base_seconds = sum(pair.base.time_s for pair in successful_pairs) / pair_count
    candidate_seconds = sum(pair.candidate.time_s for pair in successful_pairs) / pair_count
    if not base_seconds:  # max_iter=0 calls no backend.
        return ""
    ratio = candidate_seconds / base_seconds
    return f"{ratio:.2f}x, {base_seconds:.3g} s to {candidate_seconds:.3g} s"


def _collect_metadata(sweep: SweepResults) -> dict[str, object]:
    """Return the environment, the stopping settings, and each backend's target and options."""
    manifest = sweep.manifest
    metadata: dict[str, object] = dict(manifest.environment)
    metadata |= get_stopping_settings(manifest)
    for backend in manifest.backends:
        metadata[f"backend.{backend.name}.target"] = backend.target
    for backend in manifest.backends:
        for option, value in backend.options.items():
            metadata[f"backend.{backend.name}.{option}"] = value
    return metadata


def _describe_differences(base: dict[str, object], candidate: dict[str, object]) -> list[str]:
    differences = [
        f"{key} differs: {base.get(key, 'none')} in OLD, {candidate.get(key, 'none')} in NEW."
        for key in base | candidate
        if base.get(key) != candidate.get(key)
    ]
    return differences or ["The environments are the same."]
