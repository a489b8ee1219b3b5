"""Reports a `GateResult` on the terminal, as Markdown and as JUnit XML."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from kbench.gate.result import CaseVerdict, GateResult, Severity
from kbench.utils.console import print_message, print_table
from kbench.utils.redaction import redact

# Unchanged cases are omitted from a table after this row. JUnit XML has all cases.
_MAX_TABLE_ROWS = 40
_SEVERITY_LABELS = {
    Severity.REGRESSION: "worse",
    Severity.UNMEASURED: "not measured",
    Severity.INCONCLUSIVE: "inconclusive",
    Severity.IMPROVED: "better",
    Severity.SAME: "the same",
}
_JUNIT_FAILURE_TAGS = {Severity.REGRESSION: "failure", Severity.UNMEASURED: "error"}
_JUNIT_COUNT_XPATHS = {"tests": "*", "failures": "*/failure", "errors": "*/error"}


@dataclass(frozen=True)
class _VerdictTable:
    title: str
    header: list[str]
    rows: list[list[str]]


def report_result(result: GateResult, junit_path: Path | None, markdown_path: Path | None) -> None:
    """Print `result`, and write it to the given paths and to GITHUB_STEP_SUMMARY if it is set."""
    for table in _build_tables(result):
        print_message(f"\n{table.title}")
        print_table(table.header, table.rows)
    print_message()
    for message in _format_messages(result):
        print_message(message)
    print_message(_format_summary(result))
    for path, render in ((junit_path, render_junit), (markdown_path, render_markdown)):
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(result), encoding="utf-8")
    step_summary_path = os.environ.get("GITHUB_STEP_SUMMARY")
    if step_summary_path:
        with open(step_summary_path, "a", encoding="utf-8") as file:
            file.write(render_markdown(result))


def render_files(result: GateResult) -> dict[str, bytes]:
    """Return the content of each report file, by file name."""
    return {
        "summary.md": render_markdown(result).encode(),
        "junit.xml": render_junit(result).encode(),
    }


def render_markdown(result: GateResult) -> str:
    lines = [f"## kbench: {_format_summary(result)}", ""]
    for table in _build_tables(result):
        lines += [f"### {_escape_markdown(table.title)}", ""]
        lines.append(_format_markdown_row(table.header))
        lines.append("|---" * len(table.header) + "|")
        lines += [_format_markdown_row(row) for row in table.rows]
        lines.append("")
    lines += [f"- {_escape_markdown(message)}" for message in _format_messages(result)]
    return "\n".join(lines) + "\n\n"


def render_junit(result: GateResult) -> str:
    """A regression is a JUnit failure, and what could not be measured is a JUnit error."""
    suite = ElementTree.Element("testsuite", name="kbench")
    for gate in result.base_names:
        for verdict in result.get_sorted_verdicts(gate):
            cells = [f"{heading} {value}" for heading, value in verdict.cells.items() if value]
            message = "; ".join(filter(None, [verdict.label, verdict.reason, *cells]))
            class_name = f"{gate}.{verdict.case_id.backend}"
            failure_tag = _JUNIT_FAILURE_TAGS.get(verdict.severity)
            _add_test_case(suite, class_name, str(verdict.case_id), failure_tag, message)
    for number, error in enumerate(result.errors, 1):
        _add_test_case(suite, "gate", f"could not measure ({number})", "error", error)
    for attribute, xpath in _JUNIT_COUNT_XPATHS.items():
        suite.set(attribute, str(len(suite.findall(xpath))))
    root = ElementTree.Element("testsuites", suite.attrib)
    root.append(suite)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add_test_case(
    suite: ElementTree.Element, class_name: str, name: str, failure_tag: str | None, message: str
) -> None:
    attributes = {"classname": _sanitize_text(class_name), "name": _sanitize_text(name)}
    test_case = ElementTree.SubElement(suite, "testcase", attributes)
    message = _sanitize_text(message)
    if failure_tag:
        element = ElementTree.SubElement(test_case, failure_tag, message=message)
    else:
        element = ElementTree.SubElement(test_case, "system-out")
    element.text = message


def _format_summary(result: GateResult) -> str:
    """Return a line such as ``Regression: 1 worse, 2 the same.``"""
    counts = []
    for severity, label in _SEVERITY_LABELS.items():
        verdict_count = result.count_verdicts(severity)
        if verdict_count:
            counts.append(f"{verdict_count} {label}")
    summary = result.overall_verdict.capitalize()
    if counts:
        summary += f": {', '.join(counts)}"
    return f"{summary}."


def _build_tables(result: GateResult) -> list[_VerdictTable]:
    """Return a table for each gate that has verdicts. The one with the most severe is first."""
    verdicts_by_gate = {gate: result.get_sorted_verdicts(gate) for gate in result.base_names}
    gates = [gate for gate, verdicts in verdicts_by_gate.items() if verdicts]
    gates.sort(key=lambda gate: verdicts_by_gate[gate][0].severity)
    tables = []
    for gate in gates:
        title = f"{gate.capitalize()} against {result.base_names[gate]}"
        tables.append(_build_table(title, verdicts_by_gate[gate]))
    return tables


def _build_table(title: str, verdicts: Sequence[CaseVerdict]) -> _VerdictTable:
    cells_by_row = [
        _build_cells(verdict)
        for index, verdict in enumerate(verdicts)
        if index < _MAX_TABLE_ROWS or verdict.severity < Severity.SAME
    ]
    omitted_count = len(verdicts) - len(cells_by_row)
    if omitted_count:
        title += f" (without {omitted_count:,} more that are the same)"
    header = []
    for heading in max(cells_by_row, key=len):
        if any(cells.get(heading) for cells in cells_by_row):
            header.append(heading)
    rows = []
    for cells in cells_by_row:
        rows.append([_sanitize_text(cells.get(heading, "")) for heading in header])
    return _VerdictTable(title, header, rows)


def _build_cells(verdict: CaseVerdict) -> dict[str, str]:
    label = verdict.label
    if verdict.severity <= Severity.UNMEASURED:
        label = label.upper()
    return {
        "verdict": label,
        "backend": verdict.case_id.backend,
        "case": str(verdict.case_id),
        **verdict.cells,
        "reason": verdict.reason,
    }


def _format_messages(result: GateResult) -> list[str]:
    notes = [f"Note: {note}" for note in result.notes]
    errors = [f"Error: {error}" for error in result.errors]
    return notes + errors


def _format_markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escape_markdown, cells))} |"


def _escape_markdown(text: str) -> str:
    """Prevent names and error messages from being parsed as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>|&~$@#:]", r"\\\g<0>", _sanitize_text(text))


def _sanitize_text(text: str) -> str:
    """Return one line with no secret, and no character that XML forbids."""
    return "".join(character if character.isprintable() else " " for character in redact(text))
