"""Log a sweep's output directory to MLflow. Its earlier runs in that store are replaced."""

import argparse
import os
import re
from pathlib import Path

_EXPERIMENT_NAME_OVERRIDE = re.compile(r" '?\+*experiment_name=")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="the output directory")
    parser.add_argument(
        "--experiment-name",
        metavar="NAME",
        help="the MLflow experiment (default: experiment_name on the sweep's command line, or else "
        "MLFLOW_EXPERIMENT_NAME, or else the name that the sweep had)",
    )
    parser.add_argument(
        "--share-points",
        action="store_true",
        help="also upload scatter plots of your own data to a remote store",
    )


def run(arguments: argparse.Namespace) -> int:
    from kbench.storage.output_directory import OutputDirectory
    from kbench.sweep.publishing import read_publishable_sweep
    from kbench.sweep.uploading import finish_tracking, write_and_track_outputs
    from kbench.tracking.ownership import get_config_ctime
    from kbench.tracking.tracker import Tracker

    config_ctime = get_config_ctime(arguments.directory)
    sweep = read_publishable_sweep(arguments.directory)
    experiment_name = arguments.experiment_name
    # As in the sweep itself, the setting takes precedence over the environment variable.
    if not experiment_name and not _EXPERIMENT_NAME_OVERRIDE.search(sweep.manifest.command):
        experiment_name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
    with Tracker() as tracker, OutputDirectory(sweep.path) as output_directory:
        write_and_track_outputs(
            sweep, output_directory, tracker, config_ctime, arguments.share_points, experiment_name
        )
        return 0 if finish_tracking(sweep, tracker) else 1
