"""Label the rows of a file with the columns, scaling, distance and centers of `kbench fit`.

kbench predict reports/fit/2025-01-31_12-00-00 new.csv output_dir=predicted
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kbench.errors import InputError
from kbench.utils.console import print_message
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_count

logger = get_logger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit_directory", metavar="FIT_DIRECTORY", help="the output of kbench fit")
    parser.add_argument("file", metavar="FILE", help="the new rows, in any format that fit reads")
    parser.add_argument(
        "settings",
        nargs="*",
        metavar="KEY=VALUE",
        help="output_dir, and the dataset keys that describe FILE, such as dataset.sep",
    )


def run(arguments: argparse.Namespace) -> int:
    from kbench.storage.csv_export import format_csv
    from kbench.storage.output_directory import OutputDirectory, resolve_output_directory
    from kbench.sweep.fitted_model import CENTERS_NAME, LABELS_NAME, read_model
    from kbench.sweep.prediction import predict_labels, read_new_rows
    from kbench.sweep.single_fit import build_labels_table

    output_dir, dataset_keys = _parse_settings(arguments.settings)
    model = read_model(Path(arguments.fit_directory).expanduser())
    data = read_new_rows(model, arguments.file, dataset_keys)
    labels, inertia = predict_labels(model, data)
    output_path = resolve_output_directory(output_dir, "predict")
    with OutputDirectory(output_path, [LABELS_NAME]) as output_directory:
        if CENTERS_NAME in output_directory.list_files():
            raise InputError(
                f"{output_path} holds a fit, whose {LABELS_NAME} will not be overwritten. "
                "Choose another output_dir."
            )
        content = format_csv(build_labels_table(data, labels))
        labels_path = output_directory.write_file(LABELS_NAME, content)
    if data.dropped_row_count:
        logger.warning("%s dropped.", format_count(data.dropped_row_count, "incomplete row"))
    if model.metadata.columns.ids and not data.key_columns:
        ids = ", ".join(model.metadata.columns.ids)
        logger.warning("%s lacks the fit's id (%s). Set dataset.id.", arguments.file, ids)
    units = "" if model.scale is None else " of the standardized features"
    print_message(f"{format_count(len(labels), 'row')} of {arguments.file}, k={len(model.centers)}")
    print_message(f"inertia {inertia:.10g}{units}, distance {model.metadata.distance}")
    print_message(f"\n{labels_path}")
    return 0


def _parse_settings(settings: Sequence[str]) -> tuple[str | None, dict[str, Any]]:
    """Return `output_dir` and the dataset keys."""
    from kbench.config.hydra_adapter import parse_override
    from kbench.sweep.fitted_model import FORMAT_KEYS, VALUE_KEYS

    dataset_keys = ("columns", "id", "label", *VALUE_KEYS, *FORMAT_KEYS, "skip", "footer")
    values = {override.key: override.value for override in map(parse_override, settings)}
    output_dir = values.pop("output_dir", None)
    values.pop("track", None)  # As in `kbench fit`, nothing is tracked.
    for key in values:
        if key not in [f"dataset.{name}" for name in dataset_keys]:
            raise InputError(
                f"{key} is not a setting of kbench predict, which applies those of the fit. It "
                f"takes output_dir, and dataset.KEY for {', '.join(dataset_keys)}."
            )
    keys = {key.removeprefix("dataset."): value for key, value in values.items()}
    return None if output_dir is None else str(output_dir), keys
