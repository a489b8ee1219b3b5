"""Builds the table of a format without a schema: delimited text or a worksheet."""

import pandas as pd

from kbench.datasets.readers.footer_detection import find_totals_row
from kbench.datasets.readers.layout_detection import Layout
from kbench.datasets.readers.options import FileOptions
from kbench.datasets.tabular.number_parsing import NumberFormat
from kbench.datasets.tabular.table import ROW_INDEX_REASON, Table
from kbench.errors import InputError


def build_untyped_table(
    columns: list[pd.Series], layout: Layout, number_format: NumberFormat, options: FileOptions
) -> Table:
    """Name the columns, and remove the footer and any empty, unnamed trailing columns."""
    if options.footer:
        columns = [column.iloc[: -options.footer] for column in columns]
    header = list(layout.header)
    while len(header) > 1 and not header[-1] and columns[len(header) - 1].isna().all():
        header.pop()

    # pandas and R write no name above the row index.
    first_named_index = next((index for index, name in enumerate(header) if name), 0)
    non_feature_columns = {
        index: ROW_INDEX_REASON if columns[index].notna().any() else "empty"
        for index in range(first_named_index)
    }
    skipped_parts = {f"line {number}": "above the header" for number in layout.title_line_numbers}
    skipped_line_numbers = sorted([*options.skip, layout.first_data_line])
    table = Table(
        header,
        columns[: len(header)],
        number_format,
        non_feature_columns=non_feature_columns,
        skipped_parts=skipped_parts,
        is_typed=False,
        first_row_skip_override=f"dataset.skip=[{','.join(map(str, skipped_line_numbers))}]",
        has_ambiguous_end=len(header) < len(columns) and not any(header),
    )
    if options.footer != 0 and len(table) > 2:
        _check_totals_row(table, options.footer or 0)
    return table


def _check_totals_row(table: Table, removed_row_count: int) -> None:
    row_index = find_totals_row(table)
    if row_index is None:
        return
    if row_index == 0:
        override = table.first_row_skip_override
    else:
        override = f"dataset.footer={removed_row_count + len(table) - row_index}"
    raise InputError(
        f"Row {row_index} (from 0) appears to be a row of totals. Exclude it with {override}, "
        "or keep it with dataset.footer=0."
    )
