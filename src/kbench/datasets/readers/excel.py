"""Reads the table in an Excel workbook."""

import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd

from kbench.datasets.readers.layout_detection import (
    SAMPLE_LINE_COUNT,
    RowsByLineNumber,
    detect_layout,
)
from kbench.datasets.readers.number_format_detection import detect_number_format
from kbench.datasets.readers.options import FileOptions
from kbench.datasets.readers.untyped_table import build_untyped_table
from kbench.datasets.tabular.number_parsing import convert_to_text, is_number
from kbench.datasets.tabular.table import Table, resolve_name, split_columns
from kbench.errors import InputError

MAX_WORKBOOK_BYTES = 250 * 10**6


def read_workbook(path: Path, options: FileOptions) -> Table:
    """Read `options.sheet`, or the only sheet that holds numbers."""
    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"kbench reads workbooks of up to {MAX_WORKBOOK_BYTES / 1e6:g} MB. Save {path} as CSV."
        )
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # unsupported styles
        pd.ExcelFile(path, engine="openpyxl") as workbook,
    ):
        sheet_names = [str(name) for name in workbook.sheet_names]
        if options.sheet:
            sheet_name = resolve_name(sheet_names, options.sheet, "sheet")
        else:
            sheet_name = _find_data_sheet(workbook, sheet_names)
        frame = _read_sheet(workbook, sheet_name)
    frame = frame[~frame.index.isin(options.skip)]
    layout = detect_layout(_convert_to_text_rows(frame.head(SAMPLE_LINE_COUNT)), options.header)
    data_frame = frame.loc[layout.first_data_line :].reset_index(drop=True)
    columns = [column.mask(column == "").infer_objects() for column in split_columns(data_frame)]
    # The number format applies only to the cells that are stored as text.
    text_cells = [cell.strip() for cell in data_frame.to_numpy().flat if isinstance(cell, str)]
    number_format = detect_number_format(text_cells, options)
    table = build_untyped_table(columns, layout, number_format, options)
    skipped_sheets = {f"sheet {name}": "not chosen" for name in sheet_names if name != sheet_name}
    return replace(table, skipped_parts=table.skipped_parts | skipped_sheets)


def _read_sheet(
    workbook: pd.ExcelFile, sheet_name: str, max_row_count: int | None = None
) -> pd.DataFrame:
    """Return the non-empty rows, indexed by their row number in the sheet."""
    frame = pd.read_excel(
        workbook, sheet_name, header=None, dtype=object, na_filter=False, nrows=max_row_count
    )
    frame.index += 1
    return frame[(frame != "").any(axis=1)]


def _convert_to_text_rows(frame: pd.DataFrame) -> RowsByLineNumber:
    rows = zip(*map(convert_to_text, split_columns(frame)), strict=True)
    return {number: list(row) for number, row in zip(frame.index, rows, strict=False)}


def _find_data_sheet(workbook: pd.ExcelFile, sheet_names: list[str]) -> str:
    """Return the name of the only sheet that has numbers in at least two rows."""
    if len(sheet_names) == 1:
        return sheet_names[0]
    candidate_names = []
    for name in sheet_names:
        rows = _convert_to_text_rows(_read_sheet(workbook, name, SAMPLE_LINE_COUNT))
        numeric_row_count = sum(any(map(is_number, row)) for row in rows.values())
        if numeric_row_count > 1:
            candidate_names.append(name)
    if len(candidate_names) != 1:
        raise InputError(
            f"Several sheets could hold the data: {', '.join(candidate_names or sheet_names)}. "
            "Select one with dataset.sheet."
        )
    return candidate_names[0]
