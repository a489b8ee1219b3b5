"""Runs the stages of one sweep in order, and owns their resources."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kbench.config.schema import Config, Settings
from kbench.errors import Interrupted
from kbench.execution.executor import Executor, create_executor
from kbench.process.shared_memory import SharedArrayStore
from kbench.storage.file_names import SWEEP_FILE_NAMES
from kbench.storage.manifest import DatasetInfo
from kbench.storage.output_directory import OutputDirectory, resolve_output_directory
from kbench.sweep.planning import Plan, build_plan
from kbench.sweep.recording import run_pending_jobs
from kbench.tracking.ownership import get_config_ctime
from kbench.tracking.tracker import Tracker
from kbench.utils.console import print_message
from kbench.utils.formatting import format_command, format_count
from kbench.utils.system_info import count_usable_cores

if TYPE_CHECKING:
    from kbench.storage.results import SweepResults


def create_configured_executor(config: Config, array_store: SharedArrayStore) -> Executor:
    """Start the workers that `config` asks for."""
    settings = config.settings
    return create_executor(
        array_store,
        config.required_plugins,
        thread_count=settings.threads[0],
        worker_count=settings.workers,
        scheduler_address=settings.scheduler,
    )


@contextmanager
def prepare_sweep(
    config: Config, probe_backends: bool = True, keep_going: bool = False
) -> Iterator[tuple[Plan, Executor]]:
    """Load the datasets and, with `probe_backends`, import the backends. This validates both."""
    with (
        closing(SharedArrayStore()) as array_store,
        closing(create_configured_executor(config, array_store)) as executor,
    ):
        plan = build_plan(config, array_store, keep_going)
        if probe_backends:
            executor.get_probes()
        for dataset in plan.datasets:
            _print_dataset_info(dataset.info)
        for failed_dataset in plan.failed_datasets:
            print_message(f"{failed_dataset.info.name} failed to load: {failed_dataset.error}")
        yield plan, executor


def run_sweep(config: Config) -> "SweepResults":
    """Run the pending jobs of `config`, write the outputs, and log them to MLflow."""
    settings = config.settings
    with ExitStack() as stack:
        tracker = None
        # MLflow starts during the fits only if it takes no core from them.
        if settings.track and _has_spare_core(settings):
            tracker = stack.enter_context(Tracker())
        with prepare_sweep(config, keep_going=True) as (plan, executor):
            path = resolve_output_directory(settings.output_dir, config.experiment)
            output_directory = stack.enter_context(OutputDirectory(path, SWEEP_FILE_NAMES))
            stack.enter_context(_add_resume_hint(config.get_arguments_without_output_dir(), path))
            print_message(f"{config.experiment}: {plan.describe_size()}")
            if tracker:
                tracker.create_store()
            config_ctime = get_config_ctime(path)
            run_pending_jobs(plan, executor, output_directory)
        if settings.track and not tracker:
            tracker = stack.enter_context(Tracker())
        return _publish_sweep(output_directory, tracker, config_ctime, settings.share_points)


def _publish_sweep(
    output_directory: OutputDirectory,
    tracker: Tracker | None,
    config_ctime: float,
    share_points: bool,
) -> "SweepResults":
    # Imported here, so that the fits start without waiting for pandas and Matplotlib.
    from kbench.report.terminal import print_summary
    from kbench.storage.results import read_sweep
    from kbench.sweep.publishing import print_output_paths, write_outputs
    from kbench.sweep.uploading import finish_tracking, write_and_track_outputs

    sweep = read_sweep(output_directory.path)
    if tracker:
        report = write_and_track_outputs(
            sweep, output_directory, tracker, config_ctime, share_points
        )
    else:
        report = write_outputs(sweep, output_directory)
    print_summary(report)
    print_output_paths(sweep)
    if tracker:
        finish_tracking(sweep, tracker)
    return sweep


def _has_spare_core(settings: Settings) -> bool:
    if settings.scheduler:
        return True
    return settings.workers * settings.threads[-1] < count_usable_cores()


def _print_dataset_info(info: DatasetInfo) -> None:
    print_message(f"{info.name}: {info.description}")
    if info.distinct_row_count is not None:
        print_message(
            f"{info.name} has only {format_count(info.distinct_row_count, 'distinct point')}, "
            f"fewer than k={info.k_values[-1]}: some clusters will be empty."
        )


@contextmanager
def _add_resume_hint(arguments: Sequence[str], output_path: Path) -> Iterator[None]:
    """Add the command that resumes the sweep to a KeyboardInterrupt or an OSError."""
    resume_command = format_command(*arguments, f"output_dir={output_path}")
    hint = f"Finished jobs are kept. To run the rest:\n{resume_command}"
    try:
        yield
    except KeyboardInterrupt:
        raise Interrupted(f"Interrupted. {hint}") from None
    except OSError as error:
        error.add_note(hint)
        raise
