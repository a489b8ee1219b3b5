"""Cluster one dataset with the first of `backends`, and write its labels, centers and figure.

kbench fit points.csv k=3
kbench fit dataset=iris init_rows=[0,50,100] backends=[bbox] backend.bbox.min_offset=0.1
"""

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from kbench.cli.arguments import add_settings
from kbench.errors import InputError
from kbench.metrics.registry import BUILTIN_METRICS
from kbench.utils.console import print_message, print_table
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_count

if TYPE_CHECKING:
    from kbench.config.schema import Config
    from kbench.storage.journal import JobRecord
    from kbench.storage.trial_rows import Row
    from kbench.sweep.single_fit import SingleFit

logger = get_logger(__name__)

_MAX_PRINTED_CLUSTERS = 50
_MAX_PRINTED_COLUMNS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the starts (default: 0)")


def run(arguments: argparse.Namespace) -> int:
    from kbench.storage.output_directory import OutputDirectory, resolve_output_directory
    from kbench.storage.trial_rows import iter_trial_rows
    from kbench.sweep.runner import prepare_sweep
    from kbench.sweep.single_fit import FIT_FILE_NAMES, run_single_fit

    config = _load_single_job_config(arguments)
    (backend,) = config.backends
    settings = config.settings
    with prepare_sweep(config) as (plan, executor):
        output_path = resolve_output_directory(settings.output_dir, "fit")
        with OutputDirectory(output_path, FIT_FILE_NAMES) as output_directory:
            record, single_fit = run_single_fit(plan, executor, arguments.seed)
            (trial,) = iter_trial_rows(record, settings.n_init, settings.time_budget or ())
            if record.output:
                logger.warning("%s", record.output.rstrip())
            if single_fit is None:
                logger.error("%s: %s: %s", backend.name, trial["status"], trial["error"])
                return 1
            title = f"{backend.name} on {record.dataset}, k={record.k}"
            files = single_fit.build_files(title, backend.show_bounding_boxes)
            paths = [output_directory.write_file(name, content) for name, content in files.items()]
    start_count = format_count(trial["n_init"], "start")
    print_message(f"{title}, init {record.init}, best of {start_count}\n")
    _print_centers(single_fit)
    _print_scores(record, trial, is_scaled=single_fit.data.scale is not None)
    if settings.distance == "cosine":
        print_message("distance    cosine: inertia is the sum of 1 - cos(row, nearest center)")
    if settings.distance not in backend.distances:
        logger.warning("%s ignores distance=%s while it fits.", backend.name, settings.distance)
    print_message("\n" + "\n".join(map(str, paths)))
    if trial["error"]:
        logger.error("%s", trial["error"])
        return 1
    return 0


def _load_single_job_config(arguments: argparse.Namespace) -> "Config":
    from kbench.config.loader import load_config

    overrides = _convert_path_to_overrides(arguments.settings)
    config = load_config(overrides, arguments.config_dir)
    if arguments.seed < 0:
        raise InputError(f"--seed={arguments.seed} must be at least 0.")
    _reject_swept_settings(config)
    backend = config.backends[0]
    for override in overrides:
        key = override.partition("=")[0].lstrip("+")
        if key.startswith("backend.") and not key.startswith(f"backend.{backend.name}."):
            raise InputError(
                f"{key} would have no effect: kbench fit uses only the first of backends, "
                f"which is {backend.name}. Choose another with backends=[NAME]."
            )
    settings = config.settings.model_copy(update={"workers": 1})
    return replace(config, backends=(backend,), settings=settings)


def _convert_path_to_overrides(arguments: Sequence[str]) -> list[str]:
    """Replace a bare file name with the settings that load that file."""
    paths = [argument for argument in arguments if "=" not in argument or os.path.isfile(argument)]
    if len(paths) > 1:
        raise InputError(
            f"kbench fit takes one file and KEY=VALUE settings, not {' '.join(paths)}."
        )
    overrides = [argument for argument in arguments if argument not in paths]
    if not paths:
        return overrides
    return ["dataset=file", f"dataset.path={paths[0]}", *overrides]


def _reject_swept_settings(config: "Config") -> None:
    from kbench.config.schema import SWEPT_SETTINGS

    values_by_name: dict[str, Sequence[object]] = {}
    for name in SWEPT_SETTINGS:
        values_by_name[name] = getattr(config.settings, name) or ()
    values_by_name["dataset"] = config.datasets
    option_variants = [backend for backend in config.backends if "[" in backend.name]
    values_by_name["value for each option"] = option_variants
    for name, values in values_by_name.items():
        if len(values) > 1:
            raise InputError(f"kbench fit takes one {name}. To compare several, leave out `fit`.")


def _print_centers(single_fit: "SingleFit") -> None:
    table = single_fit.build_centers_table()
    truncated_table = table.iloc[:_MAX_PRINTED_CLUSTERS, :_MAX_PRINTED_COLUMNS]
    rows = []
    for cluster, size, *coordinates in truncated_table.itertuples(index=False):
        rows.append([cluster, size, *(f"{coordinate:.7g}" for coordinate in coordinates)])
    print_table(truncated_table.columns, rows)
    if truncated_table.shape != table.shape:
        print_message("(centers.csv has the full table)")


def _print_scores(record: "JobRecord", trial: "Row", is_scaled: bool) -> None:
    units = " (of the standardized features)" if is_scaled else ""
    print_message(f"\ninertia     {trial['inertia']:.10g}{units}")
    n_iter = trial["n_iter"]
    if n_iter is None:
        print_message("iterations  not reported")
    elif trial["hit_max_iter"]:
        print_message(f"iterations  {n_iter} (stopped by max_iter)")
    else:
        print_message(f"iterations  {n_iter}")
    for name in next(filter(None, reversed(record.scores)), {}):
        value = trial.get(name)
        if value is not None:
            label = BUILTIN_METRICS[name].label if name in BUILTIN_METRICS else name
            print_message(f"{label:<11} {value:.4g}")
