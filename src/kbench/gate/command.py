"""The two actions of `kbench check`: update the baseline, or run the gates and report."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from kbench.config.loader import load_config
from kbench.config.schema import Config
from kbench.errors import InputError, MeasurementError
from kbench.gate.check import check_against_baseline, check_against_ref
from kbench.gate.mlflow_reporter import log_check
from kbench.gate.quality.baseline import Baseline, read_baseline, write_baseline
from kbench.gate.reporters import render_files, report_result
from kbench.gate.result import EXIT_PASSED, EXIT_UNMEASURED, GateResult
from kbench.gate.working_tree import WorkingTreeRun, run_working_tree
from kbench.process.supervisor import ProcessError
from kbench.storage.output_directory import OutputDirectory, resolve_output_directory
from kbench.tracking.tracker import Tracker
from kbench.utils.console import print_message
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_command, format_count
from kbench.utils.redaction import redact_argument

logger = get_logger(__name__)


@dataclass(frozen=True)
class CheckOptions:
    """The command line. If `baseline_path` is None, quality is compared with `ref`."""

    overrides: tuple[str, ...]
    config_dir: str | None
    baseline_path: Path | None
    ref: str | None
    build_command: str | None
    budget_seconds: float
    junit_path: Path | None
    markdown_path: Path | None


@dataclass(frozen=True)
class _LoadedConfig:
    """A `config`, with the `overrides` and the `config_dir` that it was loaded from."""

    config: Config
    overrides: list[str]
    config_dir: str | None


def update_baseline(options: CheckOptions, baseline_path: Path) -> int:
    """Record the working tree's trials in `baseline_path`, and return the exit status."""
    stored_baseline = _read_optional_baseline(baseline_path)
    loaded = _load_check_config(options, stored_baseline)
    with run_working_tree(loaded.config, loaded.overrides, loaded.config_dir) as run:
        failure = _find_unrecordable_trial(run)
    if failure:
        logger.warning("kbench: The baseline was not written, because %s", failure)
        return EXIT_UNMEASURED
    baseline = run.baseline
    if stored_baseline:
        baseline = baseline.model_copy(update={"tolerances": stored_baseline.tolerances})
    write_baseline(baseline, baseline_path)
    print_message(f"Recorded {format_count(len(baseline.trials), 'trial')} in {baseline_path}.")
    return EXIT_PASSED


def run_check(options: CheckOptions) -> int:
    """Run the gates that `options` select, report their result, and return the exit status."""
    result = GateResult()
    baseline_path = options.baseline_path
    baseline = _read_optional_baseline(baseline_path)
    loaded = _load_check_config(options, baseline)
    config = loaded.config
    if baseline_path and not baseline:
        command = format_command(
            "check", "--update", "--baseline", baseline_path, *config.arguments
        )
        result.errors.append(
            f"There is no baseline at {baseline_path}. Record and commit one: {command}"
        )
        _write_reports(result, options, config)
        return result.exit_status
    with ExitStack() as stack:
        # The tracker starts first, so that MLflow has loaded before the timing begins.
        tracker = stack.enter_context(Tracker()) if config.settings.track else None
        with run_working_tree(config, loaded.overrides, loaded.config_dir) as run:
            if baseline:
                result.base_names["quality"] = str(baseline_path)
                check_against_baseline(run, baseline.rename_backends(config.backends), result)
            if options.ref:
                _try_check_against_ref(run, options.ref, options, loaded.config_dir, result)
        _write_reports(result, options, config)
        if tracker:
            log_check(
                tracker,
                result,
                config.settings.experiment_name or config.experiment,
                config.arguments,
                share_points=config.settings.share_points,
                datasets=[dataset.info for dataset in run.plan.datasets],
            )
    return result.exit_status


def _try_check_against_ref(
    run: WorkingTreeRun, ref: str, options: CheckOptions, config_dir: str | None, result: GateResult
) -> None:
    """Add any error at `ref` to `result`, so that it neither hides nor counts as a regression."""
    if result.errors:
        result.notes.append("--no-baseline compares quality with the ref instead.")
    try:
        check_against_ref(
            run, ref, config_dir, options.build_command, options.budget_seconds, result
        )
    except (MeasurementError, InputError) as error:
        result.errors.append(str(error))
    except (ProcessError, RuntimeError) as error:
        result.errors.append(f"A worker failed outside any fit: {error}.")


def _find_unrecordable_trial(run: WorkingTreeRun) -> str | None:
    """Describe the first trial that failed, or whose backend has no successful trial."""
    successful_backends = {record.backend for record in run.baseline.trials}
    for case_id, trials_by_seed in run.trials.items():
        for seed, trial in trials_by_seed.items():
            if trial.has_failed or case_id.backend not in successful_backends:
                return (
                    f"{case_id.backend} on {case_id} has no result at seed {seed}: "
                    f"{trial.failure_message}. Fix the backend, or remove it from backends."
                )
    return None


def _write_reports(result: GateResult, options: CheckOptions, config: Config) -> None:
    report_result(result, options.junit_path, options.markdown_path)
    if config.settings.output_dir:
        output_path = resolve_output_directory(config.settings.output_dir, config.experiment)
        with OutputDirectory(output_path) as output_directory:
            for file_name, content in render_files(result).items():
                output_directory.write_file(file_name, content)


def _read_optional_baseline(path: Path | None) -> Baseline | None:
    if path and path.exists():
        return read_baseline(path)
    return None


def _load_check_config(options: CheckOptions, baseline: Baseline | None) -> _LoadedConfig:
    """Load the config from `options`, merged with the overrides that `baseline` stores."""
    overrides = list(options.overrides)
    config_dir = options.config_dir
    if baseline:
        overrides = baseline.merge_overrides(overrides)
        config_dir = config_dir or baseline.config_dir
        stored_overrides = [override for override in overrides if override not in options.overrides]
        if stored_overrides:
            text = " ".join(map(redact_argument, stored_overrides))
            print_message(f"Settings from {options.baseline_path}: {text}")
    config = load_config(overrides, config_dir, experiment="regression")
    if config.settings.time_budget:
        raise InputError(
            "kbench check does not accept time_budget, because the number of starts, and so the "
            "verdict, would depend on the machine's load. Set n_init instead."
        )
    return _LoadedConfig(config, overrides, config_dir)
