"""Builds an output directory's results.csv, report and figures from its journal."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from kbench.errors import InputError
from kbench.report.content import ReportContent
from kbench.report.html import build_report
from kbench.storage.csv_export import format_csv
from kbench.storage.file_names import (
    BACKEND_OUTPUT_NAME,
    JOURNAL_NAME,
    RANKING_NAME,
    REPORT_NAME,
    RESULTS_NAME,
)
from kbench.storage.journal import JobRecord
from kbench.storage.manifest import read_manifest
from kbench.storage.output_directory import OutputDirectory
from kbench.storage.results import SweepResults, read_sweep
from kbench.storage.secret_removal import redact_output_directory
from kbench.utils.console import print_message
from kbench.utils.diagnostics import get_logger

logger = get_logger(__name__)

_FIGURE_FORMATS = {"pdf", "png", "svg"}


def read_publishable_sweep(path: Path) -> SweepResults:
    """Redact and read the output directory `path`, before its outputs are replaced.

    Raises:
        InputError: If it has no current record, since empty outputs would replace the results.
    """
    read_manifest(path)  # Rejects any other directory before a lock file is created in it.
    with OutputDirectory(path) as output_directory:
        redact_output_directory(output_directory)
    sweep = read_sweep(path)
    if not sweep.jobs:
        raise InputError(f"{path / JOURNAL_NAME} contains no finished job of this sweep.")
    return sweep


def write_outputs(
    sweep: SweepResults, output_directory: OutputDirectory, extra_formats: Iterable[str] = ()
) -> ReportContent:
    """Write the results and the report, and remove the files that the plan no longer has."""
    logger.debug("Writing the outputs of %d trials to %s", len(sweep.results), sweep.path)
    # Written first, so that an error in the report does not lose the results.
    output_directory.write_file(RESULTS_NAME, format_csv(sweep.results))
    report = ReportContent(add_figure_formats(sweep, output_directory, extra_formats))
    files = build_report(report)
    backend_output = _format_backend_output(sweep.jobs.values())
    if backend_output:
        files[BACKEND_OUTPUT_NAME] = backend_output.encode()
    for name, content in files.items():
        output_directory.write_file(name, content)
    optional_names = {*list_report_files(output_directory), BACKEND_OUTPUT_NAME}
    output_directory.remove_files(optional_names - files.keys())
    return report


def print_output_paths(sweep: SweepResults) -> None:
    print_message(f"Results:   {sweep.path / RESULTS_NAME}")
    print_message(f"Report:    {sweep.path / REPORT_NAME}")
    if (sweep.path / BACKEND_OUTPUT_NAME).exists():
        print_message(f"Printed by the backends: {sweep.path / BACKEND_OUTPUT_NAME}")


def list_report_files(output_directory: OutputDirectory) -> list[str]:
    """Return the files, other than results.csv, to which report.html links."""
    prefixes = ("figures/", "tables/", RANKING_NAME)
    return [name for name in output_directory.list_files() if name.startswith(prefixes)]


def add_figure_formats(
    sweep: SweepResults, output_directory: OutputDirectory, extra_formats: Iterable[str] = ()
) -> SweepResults:
    """Return `sweep` with `extra_formats` and the formats of the existing figures added.

    Every existing figure is therefore redrawn, and none is deleted or left stale.
    """
    suffixes = {name.rpartition(".")[2] for name in list_report_files(output_directory)}
    existing_formats = suffixes & _FIGURE_FORMATS
    formats = sorted({*sweep.manifest.figure_formats, *existing_formats, *extra_formats})
    manifest = sweep.manifest.model_copy(update={"figure_formats": tuple(formats)})
    return replace(sweep, manifest=manifest)


def _format_backend_output(records: Iterable[JobRecord]) -> str:
    """Return each distinct output of each backend, under the last job that printed it."""
    records_by_output = {
        (record.backend, record.output): record for record in records if record.output
    }
    sections = []
    for record in records_by_output.values():
        job = f"{record.backend} on {record.dataset}, k={record.k}, {record.init}"
        sections.append(f"--- {job}, seed {record.seed}\n{record.output.rstrip()}\n")
    return "".join(sections)
