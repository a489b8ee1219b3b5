"""Fail if a backend got worse than in a baseline, or slower than at a git ref.

kbench check --update backends=[mykm.fit]    record a baseline, to commit
kbench check                                 rerun its trials, and compare quality
kbench check --against origin/main           compare speed too

exit status: 0 passed, 1 a regression, 2 bad input, 3 could not measure
"""

import argparse
from pathlib import Path

from kbench.cli.arguments import add_settings
from kbench.errors import InputError

DEFAULT_BASELINE_PATH = Path("reports", "baseline.json")
DEFAULT_BUDGET_SECONDS = 60
MAX_BUDGET_SECONDS = 86_400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument(
        "--baseline", metavar="FILE", type=Path, help=f"default: {DEFAULT_BASELINE_PATH}"
    )
    parser.add_argument("--update", action="store_true", help="record the baseline")
    parser.add_argument("--against", metavar="REF", help="time the backends against this git ref")
    parser.add_argument(
        "--no-baseline", action="store_true", help="compare quality with the ref, not a baseline"
    )
    parser.add_argument(
        "--budget",
        metavar="SECONDS",
        type=float,
        help=f"the time limit for timing (default: {DEFAULT_BUDGET_SECONDS})",
    )
    parser.add_argument("--build", metavar="COMMAND", help="run this in the ref's copy first")
    add_report_arguments(parser)


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--junit", metavar="FILE", type=Path, help="write the result as JUnit XML")
    parser.add_argument(
        "--markdown", metavar="FILE", type=Path, help="write the result as Markdown"
    )


def run(arguments: argparse.Namespace) -> int:
    _validate_arguments(arguments)

    from kbench.gate.command import CheckOptions, run_check, update_baseline

    baseline_path = arguments.baseline or DEFAULT_BASELINE_PATH
    is_baseline_optional = arguments.against and not arguments.baseline
    skips_baseline = arguments.no_baseline or (is_baseline_optional and not baseline_path.exists())
    options = CheckOptions(
        overrides=tuple(arguments.settings),
        config_dir=arguments.config_dir,
        baseline_path=None if skips_baseline else baseline_path,
        ref=arguments.against,
        build_command=arguments.build,
        budget_seconds=arguments.budget or DEFAULT_BUDGET_SECONDS,
        junit_path=arguments.junit,
        markdown_path=arguments.markdown,
    )
    if arguments.update:
        return update_baseline(options, baseline_path)
    return run_check(options)


def _validate_arguments(arguments: argparse.Namespace) -> None:
    flags = {
        f"--{name.replace('_', '-')}"
        for name, value in vars(arguments).items()
        if value is not None and value is not False
    }
    if arguments.against == "":
        raise InputError("--against is empty. Give a branch, tag or commit.")
    ref_flags = flags & {"--no-baseline", "--budget", "--build"}
    if ref_flags and "--against" not in flags:
        raise InputError(f"{min(ref_flags)} needs --against REF.")
    comparison_flags = flags & {"--against", "--junit", "--markdown"}
    if comparison_flags and arguments.update:
        raise InputError(f"--update records and does not compare. Remove {min(comparison_flags)}.")
    if flags >= {"--baseline", "--no-baseline"}:
        raise InputError("--baseline and --no-baseline are mutually exclusive.")
    if "--budget" in flags and not 0 < arguments.budget <= MAX_BUDGET_SECONDS:
        raise InputError(
            f"--budget must be above 0 and at most {MAX_BUDGET_SECONDS} seconds, "
            f"not {arguments.budget:g}."
        )
