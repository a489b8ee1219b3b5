"""Reads CSV, TSV and whitespace-separated tables."""

import math
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product, takewhile
from pathlib import Path
from typing import TextIO

import pandas as pd

from kbench.datasets.readers.batches import concatenate_batches
from kbench.datasets.readers.layout_detection import SAMPLE_LINE_COUNT, Layout, Row, detect_layout
from kbench.datasets.readers.number_format_detection import detect_number_format
from kbench.datasets.readers.options import FileOptions
from kbench.datasets.readers.separator_detection import detect_separator
from kbench.datasets.readers.text_stream import open_text
from kbench.datasets.readers.tokenizer import WHITESPACE, BlockParser, find_empty_rows, iter_records
from kbench.datasets.readers.untyped_table import build_untyped_table
from kbench.datasets.tabular.number_parsing import MISSING_MARKERS, convert_to_text, is_number
from kbench.datasets.tabular.table import Table, find_column_index, make_unique_names
from kbench.errors import InputError
from kbench.utils.diagnostics import get_logger

logger = get_logger(__name__)

DEFAULT_SEPARATORS = "\t;,| "

_MAX_SAMPLE_CHARACTERS = 2_000_000
_MIN_SAMPLE_LINE_COUNT = 12
_MAX_LINE_LENGTH = 20_000_000
_ROW_COUNT_MARGIN = 1.1
# With this decimal separator, pandas leaves every number with a point or a comma as text.
_UNUSED_CHARACTER = "\x01"
# A number with a point or a comma that cannot be a thousands separator, unlike 1.037 or 1,037.
_FRACTION_PATTERN = re.compile(r"(?!\W?[1-9]\d{0,2}[.,]\d{3}$)\W?\d*[.,]\d+([eE][-+]?\d+)?")


def read_delimited(path: Path, options: FileOptions, separators: str = DEFAULT_SEPARATORS) -> Table:
    """Read a table whose field separator is `options.sep` or one of `separators`."""
    with open_text(path, options.encoding) as stream:
        sample_lines = _read_sample_lines(stream)
    separator = detect_separator(sample_lines, options, separators)
    layout, sample_rows = _parse_sample(sample_lines, separator, options)
    logger.debug("Separator %r, first data line %d", separator, layout.first_data_line)
    text_indices = _find_text_columns(layout.header, sample_rows, options)
    numeric_indices = set(layout.numeric_indices) - text_indices
    cells = _collect_non_integer_cells(sample_rows, text_indices)

    # If no sampled cell determines the decimal separator, it is detected from the whole file.
    has_fraction = any(map(_FRACTION_PATTERN.fullmatch, cells))
    is_format_deferred = separator != "," and not options.decimal and not has_fraction
    decimal = _UNUSED_CHARACTER
    if not is_format_deferred:
        number_format = detect_number_format(cells, options, separator)
        decimal = number_format.decimal

    parser = _create_parser(separator, len(layout.header), decimal, text_indices, numeric_indices)
    mean_line_length = sum(map(len, sample_lines)) / len(sample_lines)
    expected_row_count = int(_ROW_COUNT_MARGIN * path.stat().st_size / mean_line_length)
    columns = _read_columns(path, options, parser, layout, expected_row_count)

    if is_format_deferred:
        for index in numeric_indices:
            if columns[index].dtype.kind == "O":
                cells.extend(convert_to_text(columns[index]))
        number_format = detect_number_format(cells, options, separator)
    return build_untyped_table(columns, layout, number_format, options)


def _read_sample_lines(stream: TextIO) -> list[str]:
    lines: list[str] = []
    character_count = 0
    for line in islice(iter(lambda: stream.readline(_MAX_LINE_LENGTH), ""), SAMPLE_LINE_COUNT):
        lines.append(line)
        character_count += len(line)
        if len(line) == _MAX_LINE_LENGTH:
            raise InputError(f"Line {len(lines)} has over {_MAX_LINE_LENGTH:,} characters.")
        if len(lines) >= _MIN_SAMPLE_LINE_COUNT and character_count >= _MAX_SAMPLE_CHARACTERS:
            break
    return lines


def _parse_sample(
    lines: list[str], separator: str, options: FileOptions
) -> tuple[Layout, list[Row]]:
    """Return the layout of `lines`, and their data rows."""
    comments = [line[2:] for line in takewhile(lambda line: line[:2] in ("# ", "#\n"), lines)]
    uncommented_lines = iter(comments + lines[len(comments) :])
    rows = {}
    last_comment: Row = []
    for line_number, record in enumerate(iter_records(uncommented_lines, separator), 1):
        row = [cell.strip() for cell in record]
        if line_number in options.skip or not any(row):
            continue
        if line_number == len(comments):
            last_comment = row
        elif line_number > len(comments):
            rows[line_number] = row
    layout = detect_layout(rows, options.header)
    is_header_missing = options.header is None and not any(layout.header)
    if is_header_missing and len(last_comment) == len(layout.header):
        layout = replace(layout, header=last_comment)  # numpy.savetxt writes it as a comment.
    return layout, [row for number, row in rows.items() if number >= layout.first_data_line]


def _find_text_columns(header: Row, sample_rows: list[Row], options: FileOptions) -> set[int]:
    """Return the indices of the id and label columns, which are not parsed as numbers.

    This preserves an id's leading zeros, the distinct classes 1.1 and 1.10, and a class NA.
    """
    names = make_unique_names(header)
    rows = [header, *sample_rows]
    min_width = len(names)
    while min_width > 1 and not any(any(row[min_width - 1 : min_width]) for row in rows):
        min_width -= 1
    # With trailing separators, the column at position -1 is known only after all rows are read.
    possible_widths = range(min_width, len(names) + 1)
    columns = list(options.id or ())
    if options.label is not None:
        columns.append(options.label)
    indices = set()
    for column, width in product(columns, possible_widths):
        with suppress(InputError):  # The label may be a file. `build_dataset` reports other errors.
            indices.add(find_column_index(names, column, "id", width))
    return indices


def _collect_non_integer_cells(rows: list[Row], excluded_indices: set[int]) -> list[str]:
    cells = []
    for row in rows:
        for index, cell in enumerate(row):
            if index not in excluded_indices and not cell.isdigit():
                cells.append(cell)
    return cells


def _create_parser(
    separator: str, width: int, decimal: str, text_indices: set[int], numeric_indices: set[int]
) -> BlockParser:
    markers_by_index = {
        index: MISSING_MARKERS if index in numeric_indices else ("",) for index in range(width)
    }
    return BlockParser(
        separator,
        width,
        decimal=decimal,
        dtype=dict.fromkeys(text_indices, str) or None,
        keep_default_na=False,
        na_values=MISSING_MARKERS if len(numeric_indices) == width else markers_by_index,
    )


def _read_columns(
    path: Path, options: FileOptions, parser: BlockParser, layout: Layout, expected_row_count: int
) -> list[pd.Series]:
    """Return the columns without empty rows, or raise `InputError` for a malformed line."""

    def scan_lines(checked_row_count: float) -> list[int]:
        with open_text(path, options.encoding) as stream:
            skipped_lines = set(options.skip)
            return find_empty_rows(
                stream, parser.separator, layout, skipped_lines, checked_row_count
            )

    width = len(layout.header)
    try:
        with (
            open_text(path, options.encoding) as stream,
            warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning),
        ):
            batches = parser.iter_batches(stream, layout.first_data_line, options.skip)
            columns = concatenate_batches(batches, width, expected_row_count)
    except pd.errors.ParserError:
        scan_lines(math.inf)  # pandas counts lines from the block's start; this from the file's.
        raise
    if parser.may_have_irregular_lines:
        empty_indices = scan_lines(len(columns[0]) - (options.footer or 0))
        if empty_indices:
            for index in range(width):  # One at a time, so that only one column is held twice.
                columns[index] = columns[index].drop(empty_indices).reset_index(drop=True)
    if parser.has_quotes and width > 1:
        _check_unclosed_quotes(columns, make_unique_names(layout.header), parser.separator)
    return columns


def _check_unclosed_quotes(columns: list[pd.Series], names: list[str], separator: str) -> None:
    """Raise `InputError` if two unmatched quotes merged the rows between them into one cell."""
    split_pattern = separator if separator == WHITESPACE else f"[{separator}\n]"
    for name, column in zip(names, columns, strict=True):
        if not pd.api.types.is_string_dtype(column.dtype):
            continue
        is_multiline = column.astype("str").str.contains("\n", regex=False, na=False)
        for row_index, cell in column[is_multiline].items():
            fields = re.split(split_pattern, cell)
            line_count = cell.count("\n")
            if len(fields) == line_count * len(columns) + 1 and any(map(is_number, fields)):
                raise InputError(
                    f"Row {row_index} (from 0), column {name}: the quote before {cell[:20]!r} is "
                    f"not closed until {line_count} lines later, so those rows would be lost. "
                    "Remove the quote."
                )
