"""Builds the errors for invalid cells. Each names the cell and the settings that resolve it."""

import re

from kbench.datasets.tabular.number_parsing import MISSING_MARKERS, convert_to_text
from kbench.datasets.tabular.table import Table
from kbench.errors import InputError
from kbench.utils.formatting import format_count

_MAX_CELL_LENGTH = 40


def quote_column_name(name: str) -> str:
    """Return `name` as the value of an override, quoted for the shell and Hydra if necessary."""
    return name if re.fullmatch(r"[\w.@-]+", name, re.ASCII) else f"\"'{name}'\""


def build_number_format_error(table: Table, row_index: int, column_index: int) -> InputError:
    """Return the error for a number that does not match the table's number format."""
    cell = _get_cell_text(table, row_index, column_index)
    problem = f"{cell!r} does not have the format 1234{table.number_format.decimal}5 or -12"
    hint = "Cast it to a number" if table.is_typed else "Set dataset.decimal and dataset.thousands"
    return InputError(
        f"{table.describe_cell(row_index, column_index)}: {problem}. "
        f"{hint}, or {_format_exclude_hint(table, column_index)}."
    )


def build_missing_value_error(
    table: Table, row_index: int, column_index: int, incomplete_row_count: int, *, is_label: bool
) -> InputError:
    """Return the error for a missing label, or for a feature value that is not a finite number."""
    cell = _get_cell_text(table, row_index, column_index)[:_MAX_CELL_LENGTH]
    if not cell:
        problem = "the value is missing"
    elif is_label:
        problem = f"{cell!r} marks a missing label"
    else:
        problem = f"{cell!r} is missing or not a number"

    if incomplete_row_count == len(table):
        hint = "No row is complete, so dataset.dropna=true cannot help. Correct the column"
    else:
        incomplete_rows = format_count(incomplete_row_count, "incomplete row")
        hint = f"Drop the {incomplete_rows} with dataset.dropna=true"

    if not is_label:
        alternative = _format_exclude_hint(table, column_index)
    elif cell:
        alternative = "keep it as a class with dataset.missing=[]"
    else:
        alternative = "fill in the label"
    location = table.describe_cell(row_index, column_index)
    return InputError(f"{location}: {problem}. {hint}, or {alternative}.")


def check_no_units_row(table: Table, column_indices: list[int]) -> None:
    """Raise `InputError` if row 0 has text in one of these numeric columns."""
    for column_index in column_indices:
        cell = table.columns[column_index].iloc[0]
        if isinstance(cell, str) and cell not in MISSING_MARKERS:
            raise InputError(
                f"{table.describe_cell(0, column_index)}: {cell[:_MAX_CELL_LENGTH]!r} is not a "
                f"number. Exclude a row of units with {table.first_row_skip_override}, or add the "
                "column to dataset.exclude."
            )


def _get_cell_text(table: Table, row_index: int, column_index: int) -> str:
    cells = table.columns[column_index].iloc[[row_index]]
    return str(convert_to_text(cells).iloc[0])


def _format_exclude_hint(table: Table, column_index: int) -> str:
    return f"exclude the column with dataset.exclude={quote_column_name(table.names[column_index])}"
