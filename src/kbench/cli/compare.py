"""Compare the quality of two sweeps, paired by seed, and name what else differs.

kbench compare reports/k_sweep/OLD reports/k_sweep/NEW

exit status: 0 passed, 1 a regression, 2 bad input, 3 could not measure
"""

import argparse
from pathlib import Path

from kbench.cli.check import add_report_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", type=Path, help="the earlier output directory")
    parser.add_argument("new", metavar="NEW", type=Path, help="the later output directory")
    add_report_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from kbench.gate.compare import compare_sweeps
    from kbench.gate.reporters import report_result
    from kbench.storage.results import read_sweep

    result = compare_sweeps(read_sweep(arguments.old), read_sweep(arguments.new))
    report_result(result, arguments.junit, arguments.markdown)
    return result.exit_status
