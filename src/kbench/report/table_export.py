"""Formats a table of the report as CSV and as LaTeX."""

import re

import pandas as pd

from kbench.report.tables import MISSING_CELL, ReportTable
from kbench.storage.csv_export import format_csv

_LATEX_REPLACEMENTS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    # After the end of a row, these would be arguments of the command that ends it.
    **{character: "{" + character + "}" for character in "[*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "…": r"\dots{}",
}
# The characters that pdfLaTeX sets without a package: ASCII and most accented Latin letters.
_PDFLATEX_PATTERN = re.compile("(?![ÐðÞþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų])[ -~À-ž]")


def format_table_csv(table: ReportTable) -> str:
    rows = [["" if cell == MISSING_CELL else cell for cell in row] for row in table.rows]
    return format_csv(pd.DataFrame(rows, columns=table.header, dtype=object))


def format_table_latex(table: ReportTable) -> str:
    """Return a ``tabular`` environment, which needs only the package booktabs."""
    alignments = "".join("r" if is_numeric else "l" for is_numeric in table.numeric_columns)
    lines = [
        f"% {_escape_latex(table.title)}. {table.note}".rstrip(),
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _format_latex_row(table.header),
        r"\midrule",
        *map(_format_latex_row, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _format_latex_row(cells: list[str]) -> str:
    return " & ".join(map(_escape_latex, cells)) + r" \\"


def _escape_latex(text: str) -> str:
    escaped_text = "".join(map(_escape_character, text))
    return re.sub("-(?=-)", "-{}", escaped_text)  # Two hyphens would become a dash.


def _escape_character(character: str) -> str:
    if character in _LATEX_REPLACEMENTS:
        return _LATEX_REPLACEMENTS[character]
    if _PDFLATEX_PATTERN.match(character):
        return character
    if not character.isprintable():
        return " "
    # XeLaTeX and LuaLaTeX define \Umathcode. pdfLaTeX would stop, so it shows the code point.
    return rf"\ifdefined\Umathcode {character}\else[U+{ord(character):04X}]\fi{{}}"
