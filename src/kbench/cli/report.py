"""Rebuild results.csv, the figures and report.html from a sweep's output directory alone."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="the output directory")
    parser.add_argument("--svg", action="store_true", help="also save each figure as SVG")
    parser.add_argument("--pdf", action="store_true", help="also save each figure as PDF")


def run(arguments: argparse.Namespace) -> int:
    from kbench.report.terminal import print_summary
    from kbench.storage.output_directory import OutputDirectory
    from kbench.sweep.publishing import print_output_paths, read_publishable_sweep, write_outputs

    sweep = read_publishable_sweep(arguments.directory)
    extra_formats = ["png", "svg"] if arguments.svg else []
    if arguments.pdf:
        extra_formats.append("pdf")
    with OutputDirectory(sweep.path) as output_directory:
        report = write_outputs(sweep, output_directory, extra_formats)
    print_summary(report)
    print_output_paths(sweep)
    return 0
