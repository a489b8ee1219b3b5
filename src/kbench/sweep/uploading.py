"""Logs a sweep's runs to MLflow, and selects the files that the tracking store may receive."""

from dataclasses import replace
from pathlib import Path

from kbench.report.content import ReportContent
from kbench.report.html import build_report, hide_file_links
from kbench.storage.csv_export import format_csv
from kbench.storage.file_names import (
    CONFIG_NAME,
    ENVIRONMENT_NAME,
    FILE_INDEX_NAME,
    MANIFEST_NAME,
    REPORT_NAME,
    RESULTS_NAME,
    SWEEP_FILE_NAMES,
)
from kbench.storage.output_directory import OutputDirectory
from kbench.storage.results import SweepResults
from kbench.sweep.publishing import add_figure_formats, list_report_files, write_outputs
from kbench.tracking.ownership import create_identity_file, identify_directory
from kbench.tracking.privacy import WITHHELD_MESSAGE, allows_private_data
from kbench.tracking.sweep_runs import build_curve_runs, build_summary_run
from kbench.tracking.tracker import Tracker
from kbench.utils.console import print_message
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_command

logger = get_logger(__name__)

# The journal is withheld even for public data, since it may contain an earlier plan's points.
_SHAREABLE_FILE_NAMES = (RESULTS_NAME, REPORT_NAME, CONFIG_NAME, ENVIRONMENT_NAME, MANIFEST_NAME)


def write_and_track_outputs(
    sweep: SweepResults,
    output_directory: OutputDirectory,
    tracker: Tracker,
    config_ctime: float,
    share_points: bool,
    experiment_name: str | None = None,
) -> ReportContent:
    """Call `write_outputs`, and queue the runs and files on `tracker`, which captures its errors.

    Args:
        config_ctime: See `RunOwner.config_ctime`.
        share_points: Whether a remote store may receive private data.
        experiment_name: Overrides the name that the sweep recorded.
    """
    manifest = sweep.manifest
    # Queued first, so that the child process logs the curves while the figures are drawn.
    with tracker.capture_errors():
        create_identity_file(sweep.path)
        owner = identify_directory(sweep.path, tracker.store, config_ctime)
        summary = build_summary_run(sweep)
        curves = build_curve_runs(sweep)
        experiment = experiment_name or manifest.experiment_name or manifest.experiment
        tracker.log_runs(experiment, manifest.sweep_id, summary, curves, owner)
    report = write_outputs(sweep, output_directory)
    with tracker.capture_errors():
        is_trusted = allows_private_data(tracker.store, share_points)
        files = _select_uploads(sweep, output_directory, is_trusted)
        tracker.upload_files(_hide_page_links(files))
    return report


def finish_tracking(sweep: SweepResults, tracker: Tracker) -> bool:
    """Wait for MLflow, print the outcome, and return whether tracking succeeded."""
    error = tracker.finish()
    if error is None:
        print_message(f"Dashboard: {tracker.dashboard_url or format_command('ui', sweep.path)}")
        return True
    logger.warning(
        "Tracking to %s failed: %s\nThe results are saved on disk. Log them later with: %s",
        tracker.store,
        error,
        format_command("track", sweep.path),
    )
    return False


def _select_uploads(
    sweep: SweepResults, output_directory: OutputDirectory, is_trusted: bool
) -> dict[str, bytes | Path]:
    """Return the files for the summary run. Only a trusted store receives private data."""
    allowed_names = (*SWEEP_FILE_NAMES, FILE_INDEX_NAME) if is_trusted else _SHAREABLE_FILE_NAMES
    root = sweep.path.resolve()
    files: dict[str, bytes | Path] = {
        name: root / name for name in output_directory.list_files() if name in allowed_names
    }
    private_names = {dataset.name for dataset in sweep.manifest.datasets if dataset.is_private}
    if is_trusted or not private_names:
        return files | {name: root / name for name in list_report_files(output_directory)}
    public_sweep = _remove_private_data(add_figure_formats(sweep, output_directory), private_names)
    files.update(build_report(ReportContent(public_sweep)))
    files[RESULTS_NAME] = format_csv(public_sweep.results).encode()
    files[MANIFEST_NAME] = public_sweep.manifest.model_dump_json(indent=2).encode()
    return files


def _hide_page_links(files: dict[str, bytes | Path]) -> dict[str, bytes | Path]:
    """Hide the page's relative links. MLflow lists their targets beside its preview."""
    page = files.get(REPORT_NAME)
    if page is None:
        return files
    content = page.read_bytes() if isinstance(page, Path) else page
    return files | {REPORT_NAME: hide_file_links(content)}


def _remove_private_data(sweep: SweepResults, private_names: set[str]) -> SweepResults:
    """Drop the private datasets' samples and dominant features, and all error messages.

    The message of a backend, an initializer or a metric may quote rows.
    """
    results = sweep.results
    errors = results["error"].mask(results["error"].fillna("") != "", WITHHELD_MESSAGE)
    no_dominant_feature = {"dominant_feature": None, "dominant_variance_share": None}
    datasets = tuple(
        dataset.model_copy(update=no_dominant_feature) if dataset.is_private else dataset
        for dataset in sweep.manifest.datasets
    )
    manifest = sweep.manifest.model_copy(update={"datasets": datasets})
    samples = {name: sample for name, sample in sweep.samples.items() if name not in private_names}
    return replace(sweep, manifest=manifest, samples=samples, results=results.assign(error=errors))
