"""Test backends against the contract and, if they claim it, against Lloyd's exact results.

kbench verify backends=[mykm.fit] --lloyd
"""

import argparse
from collections import Counter
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from kbench.cli.arguments import add_settings
from kbench.utils.console import print_message, print_table

if TYPE_CHECKING:
    from kbench.verify.runner import CheckResult

# The cases are small, so this timeout is long enough for compilation and still detects a hang.
_DEFAULT_OVERRIDES = ["timeout=60"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument(
        "--lloyd", action="store_true", help="require Lloyd's exact results from every backend"
    )


def run(arguments: argparse.Namespace) -> int:
    from kbench.config.loader import load_config
    from kbench.execution.worker import Worker
    from kbench.process.shared_memory import SharedArrayStore
    from kbench.verify.runner import verify_backend

    config = load_config([*_DEFAULT_OVERRIDES, *arguments.settings], arguments.config_dir)
    settings = config.settings
    backends = [
        replace(backend, lloyd=backend.lloyd or arguments.lloyd) for backend in config.backends
    ]
    results_by_name: dict[str, list[CheckResult]] = {}
    unverifiable_names = []
    with (
        closing(SharedArrayStore()) as array_store,
        closing(Worker(array_store, settings.threads[-1])) as worker,
    ):
        for backend in backends:  # An import error is reported before any case runs.
            worker.probe_backend(backend)
        for backend in backends:
            results = list(verify_backend(worker, backend, settings.timeout))
            is_native_only = all(result.verdict == "unsupported" for result in results)
            if not is_native_only:
                results_by_name[backend.name] = results
            elif backend.lloyd:
                unverifiable_names.append(backend.name)
            if is_native_only or "native" in settings.init:
                results_by_name[f"{backend.name} (native)"] = list(
                    verify_backend(worker, backend, settings.timeout, use_native_init=True)
                )
    _print_verdict_table(results_by_name)
    for name, results in results_by_name.items():
        _print_backend_summary(name, results)
    contract_only_names = [backend.name for backend in backends if not backend.lloyd]
    if contract_only_names:
        print_message(
            f"Only the contract was checked for {', '.join(contract_only_names)}. "
            "To check Lloyd's exact results too, add --lloyd."
        )
    for name in unverifiable_names:
        print_message(
            f"FAIL {name} accepts no initial centers, so Lloyd's results cannot be verified."
        )
    all_passed = all(map(_has_passed, results_by_name.values()))
    return 0 if all_passed and not unverifiable_names else 1


def _has_passed(results: list["CheckResult"]) -> bool:
    verdicts = {result.verdict for result in results}
    return "pass" in verdicts and "fail" not in verdicts


def _print_verdict_table(results_by_name: dict[str, list["CheckResult"]]) -> None:
    """Print a row for each case. A backend has no verdict on one that it does not declare."""
    columns = [
        {result.case.name: result.verdict for result in results}
        for results in results_by_name.values()
    ]
    case_names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(column.get(name, "-") for column in columns)] for name in case_names]
    print_table(["input", *results_by_name], rows)


def _print_backend_summary(name: str, results: list["CheckResult"]) -> None:
    """Print the count of each verdict, each failed case, and why cases are unsupported."""
    verdict_counts = Counter(result.verdict for result in results)
    summary = ", ".join(f"{count} {verdict}" for verdict, count in verdict_counts.items())
    print_message(f"\n{name}: {summary}")
    for result in results:
        if result.verdict == "fail":
            print_message(f"  FAIL {result.case.name}: {result.reason}")
            print_message(f"       input: {result.case.description}")
    reasons = [result.reason for result in results if result.verdict == "unsupported"]
    for reason in dict.fromkeys(reasons):
        print_message(f"  unsupported: {reason}")
