"""Converts arrays to tables, and selects the points among the named arrays of one file."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from kbench.contract import Array
from kbench.datasets.base import SubsetOptions
from kbench.datasets.readers.options import FileOptions
from kbench.datasets.size_limit import FLOAT64_BYTES, check_table_size
from kbench.datasets.subsets import draw_sample_indices
from kbench.datasets.tabular.table import RowSample, Table, resolve_name
from kbench.errors import InputError

# Returns these ascending rows of a stored array, or all of its rows for None.
RowReader = Callable[[Any, Array | None], Array]

_FLOAT32_BYTES = 4


def read_array_table(
    array: Any, description: str, options: SubsetOptions, read_rows: RowReader
) -> Table:
    """Check the shape and the size of `array`, then read the rows that `options` select.

    Args:
        array: Anything with `shape` and `dtype`, such as a memory map or an HDF5 dataset.
    """
    row_count, column_count = _get_table_shape(array, description)
    is_float32 = array.dtype.kind == "f" and array.dtype.itemsize <= _FLOAT32_BYTES
    value_bytes = _FLOAT32_BYTES if is_float32 else FLOAT64_BYTES
    check_table_size(min(row_count, options.sample or row_count), column_count, value_bytes)
    row_indices = draw_sample_indices(row_count, options)
    table = convert_to_table(read_rows(array, row_indices), description)
    return replace(table, sample=None if row_indices is None else RowSample(row_indices, row_count))


def read_named_arrays(
    path: Path, arrays: Mapping[str, Any], options: FileOptions, read_rows: RowReader
) -> Table:
    """Read `options.array` or the only 2-D array. A vector of its length can be the label or id."""
    if options.array:
        array_name = resolve_name(list(arrays), options.array, "array")
    else:
        array_name = _find_data_array(path, arrays)
    table = read_array_table(arrays[array_name], f"Array {array_name}", options, read_rows)
    row_count = table.source_row_count
    row_indices = table.sample.row_indices if table.sample else None
    header = list(table.header)
    columns = list(table.columns)
    non_feature_columns = {}
    skipped_parts = {}
    for name, array in arrays.items():
        if name == array_name:
            continue
        if array.shape in ((row_count,), (row_count, 1)):
            non_feature_columns[len(header)] = "another array"
            header.append(name)
            columns.extend(convert_to_table(read_rows(array, row_indices), name).columns[:1])
        else:
            skipped_parts[f"array {name}"] = "not chosen"
    return replace(
        table,
        header=header,
        columns=columns,
        non_feature_columns=non_feature_columns,
        skipped_parts=skipped_parts,
    )


def convert_to_table(array: Array, description: str) -> Table:
    """Return the columns of an array with one row for each point, or its named fields."""
    row_count, column_count = _get_table_shape(array, description)
    field_names = array.dtype.names
    if field_names:
        return Table(field_names, [_convert_to_series(array[name]) for name in field_names])
    matrix = array.reshape(row_count, column_count)
    return Table([""] * column_count, [_convert_to_series(column) for column in matrix.T])


def _find_data_array(path: Path, arrays: Mapping[str, Any]) -> str:
    matrix_names = [name for name, array in arrays.items() if array.ndim > 1 and array.shape[1] > 1]
    candidate_names = matrix_names or list(arrays)
    if len(candidate_names) != 1:
        raise InputError(
            f"{path} has {len(candidate_names)} arrays that could be the points: "
            f"{', '.join(candidate_names)}. Select one with dataset.array."
        )
    return candidate_names[0]


def _convert_to_series(values: Array) -> pd.Series:
    """Decode byte strings, and convert numbers to the native byte order."""
    dtype = str if values.dtype.kind == "S" else values.dtype.newbyteorder("=")
    return pd.Series(values.astype(dtype, copy=False), copy=False)


def _get_table_shape(array: Any, description: str) -> tuple[int, int]:
    field_names = array.dtype.names
    max_ndim = 1 if field_names else 2
    if not 1 <= array.ndim <= max_ndim:
        raise InputError(
            f"{description} has the shape {array.shape}. Save it with one row for each point."
        )
    column_count = len(field_names) if field_names else math.prod(array.shape[1:])
    return array.shape[0], column_count
