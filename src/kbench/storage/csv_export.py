"""Formats tables as CSV in which a spreadsheet evaluates no text as a formula."""

import re

import pandas as pd

# Text that a spreadsheet evaluates as a formula. The lookahead excludes signed numbers.
_FORMULA_PATTERN = re.compile(r"(?![+-]\d*\.?\d+([eE][+-]?\d+)?\Z)(\s*[=+@-]|[\t\r])")


def format_csv(table: pd.DataFrame) -> str:
    """Return `table` with floats at full precision, and an apostrophe before each formula."""
    escaped_table = table.copy(deep=False)
    for column_index, (_, column) in enumerate(table.items()):
        if pd.api.types.is_numeric_dtype(column):
            continue
        formulas = filter(_is_formula, column.unique())
        replacements = {formula: _escape_formula(formula) for formula in formulas}
        if replacements:
            escaped_column = column.astype(object).replace(replacements)
            escaped_table.isetitem(column_index, escaped_column)  # type: ignore[arg-type]
    header = [_escape_formula(name) for name in table.columns]
    return escaped_table.to_csv(index=False, header=header, lineterminator="\r\n")


def _is_formula(value: object) -> bool:
    return isinstance(value, str) and _FORMULA_PATTERN.match(value) is not None


def _escape_formula(text: str) -> str:
    return f"'{text}" if _is_formula(text) else text
