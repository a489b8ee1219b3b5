"""Start the MLflow dashboard on this machine's loopback address, and link to a sweep's charts."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directory",
        nargs="?",
        type=Path,
        metavar="DIR",
        help="a sweep's output directory (default: the latest sweep)",
    )
    parser.add_argument(
        "--port", type=int, help="default: 5000, or a free port if that one is in use"
    )


def run(arguments: argparse.Namespace) -> int:
    from kbench.tracking.dashboard import serve_dashboard

    return serve_dashboard(arguments.port, arguments.directory)
