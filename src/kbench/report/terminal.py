"""Prints the first screen of the report at the end of a sweep."""

from collections.abc import Sequence

from kbench.report.caveats import describe_failures
from kbench.report.content import ReportContent
from kbench.report.findings import describe_seed_advice
from kbench.report.labels import format_title
from kbench.report.tables import build_summary_table
from kbench.utils.console import print_message, print_table

_MAX_TABLE_ROWS = 16
_MAX_FAILURES = 6
_MAX_CAVEATS = 10


def print_summary(content: ReportContent) -> None:
    sweep = content.sweep
    analysis = content.analysis
    print_message(format_title(sweep.manifest))
    questions = content.questions
    for question in questions:
        print_message(f"{question.title} {question.summary}")
    seed_advice = describe_seed_advice(analysis, questions)
    if seed_advice:
        print_message(seed_advice)

    table = build_summary_table(analysis, _MAX_TABLE_ROWS)
    print_message(table.title)
    print_table(table.header, table.rows)
    if table.note:
        print_message(table.note)
    _print_section("Caveats", content.caveats, _MAX_CAVEATS)
    failures = describe_failures(sweep, _MAX_FAILURES)
    _print_section("Trials without a result, left out of every mean", failures)


def _print_section(title: str, lines: Sequence[str], max_lines: int | None = None) -> None:
    if not lines:
        return
    shown_lines = lines[:max_lines]
    omitted_count = len(lines) - len(shown_lines)
    if omitted_count:
        title += f" ({omitted_count:,} more in the report)"
    print_message("\n  ".join([f"{title}:", *shown_lines]))
