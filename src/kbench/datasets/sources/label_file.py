"""Reads the ground-truth labels from a second file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kbench.datasets.readers.options import FileOptions
from kbench.datasets.readers.registry import needs_header_detection, read_file
from kbench.datasets.tabular.number_parsing import convert_to_text, is_number
from kbench.datasets.tabular.table import Table, find_name
from kbench.errors import InputError
from kbench.utils.formatting import format_suggestion

# A label can contain spaces and pipes.
_LABEL_FILE_SEPARATORS = "\t;,"
_PRECHECK_ROW_COUNT = 10


def add_label_file(table: Table, label: int | str | None) -> Table:
    """If `label` is the path of a file and not a column, append its labels as column `label`."""
    if not isinstance(label, str) or find_name(table.names, label) is not None:
        return table
    path = Path(label).expanduser()
    if not path.is_file():
        if path.suffix[1:].isalpha():
            hint = format_suggestion(label, table.names)
            raise InputError(f"dataset.label: there is no column or file {label!r}. {hint}")
        return table
    try:
        label_table = _read_label_table(label)
        labels = _extract_labels(label_table, table)
    except InputError as error:
        raise InputError(f"In the labels file {label}: {error}") from None
    return replace(
        table,
        header=[*table.header, label],
        columns=[*table.columns, labels],
        non_feature_columns=table.non_feature_columns | {len(table.columns): "labels file"},
        is_typed=label_table.is_typed,
    )


def _read_label_table(path: str) -> Table:
    options = FileOptions(path=path)
    if needs_header_detection(options):
        # A header above text labels resembles a label, so `_has_header` uses the row count.
        options = FileOptions(path=path, header=False, footer=0, label=-1)
    return read_file(options, _LABEL_FILE_SEPARATORS)


def _extract_labels(label_table: Table, data_table: Table) -> pd.Series:
    """Return the last column of `label_table`, after checking that its rows match the data's."""
    if label_table.sparse_features is not None:
        raise InputError("it is a sparse matrix. It needs one label for each row.")
    # Parquet stores the row index last, so the non-feature columns are moved to the front.
    indices = sorted(
        range(len(label_table.columns)),
        key=lambda index: index not in label_table.non_feature_columns,
    )
    *key_columns, labels = [label_table.columns[index] for index in indices]
    row_count = data_table.source_row_count
    if _has_header(label_table, labels, row_count):
        labels = _drop_first_row(labels)
        # Without its header, a key column can be numeric again.
        key_columns = [_drop_first_row(column).infer_objects() for column in key_columns]
    if len(labels) != row_count:
        raise InputError(
            f"it has {len(labels):,} labels, and the data has {row_count:,} rows. It needs "
            "one label for each row, in the same order, and a header must not be a number."
        )
    if data_table.sample:
        row_indices = data_table.sample.row_indices
        labels, *key_columns = Table([], [labels, *key_columns]).select_rows(row_indices).columns
    if not all(_is_row_key(column, data_table) for column in key_columns):
        raise InputError(
            f"it has {len(indices)} columns. The last must be the label, and any other a row "
            "number or a column of the data, in the same order."
        )
    return labels


def _has_header(label_table: Table, labels: pd.Series, data_row_count: int) -> bool:
    """Return whether row 0 is a header, or raise `InputError` if that is ambiguous."""
    if label_table.is_typed or not len(label_table):
        return False
    text = convert_to_text(labels)
    first_cell = text.iloc[0]
    other_cells = text.iloc[1:]
    is_name = not (other_cells == first_cell).any() and not is_number(first_cell)
    if len(label_table) == data_row_count + 1:
        has_unnamed_index = label_table.columns[0].iloc[:1].isna().all()
        return bool(is_name or has_unnamed_index)
    has_equal_length = len(label_table) == data_row_count
    if has_equal_length and is_name and other_cells.duplicated(keep=False).mean() > 0.5:
        raise InputError(
            f"it has {len(other_cells):,} labels below {first_cell!r}, and the data has "
            f"{data_row_count:,} rows. If that first line is a label too, add a header above it."
        )
    return False


def _drop_first_row(column: pd.Series) -> pd.Series:
    return column.iloc[1:].reset_index(drop=True)


def _is_row_key(column: pd.Series, data_table: Table) -> bool:
    """Return whether `column` equals the row numbers, from 0 or from 1, or a column of the data."""
    row_indices = pd.Series(data_table.get_source_rows(np.arange(len(data_table))))
    candidates = [row_indices, row_indices + 1, *data_table.columns]
    return any(_are_columns_equal(column, candidate) for candidate in candidates)


def _are_columns_equal(left: pd.Series, right: pd.Series) -> bool:
    if left.dtype.kind in "iuf" and right.dtype.kind in "iuf" and (left == right).all():
        return True
    # A float32 that was saved as text parses to another float64, but has the same text.
    return all(
        convert_to_text(left[:row_count]).equals(convert_to_text(right[:row_count]))
        for row_count in (_PRECHECK_ROW_COUNT, len(left))
    )
