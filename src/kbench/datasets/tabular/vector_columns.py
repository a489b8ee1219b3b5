"""Parses a column that holds one vector in each cell, such as an embedding."""

import re
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from kbench.contract import Array
from kbench.datasets.size_limit import check_table_size
from kbench.datasets.tabular.number_parsing import MISSING_MARKERS
from kbench.datasets.tabular.table import Table
from kbench.errors import InputError

# The vector syntax of pgvector, JSON and CSV exports.
_TEXT_VECTOR_PATTERN = re.compile(r"[\[{][\s\[{]*[-+]?\.?\d([-+\d.eE,\s\[\]{}]|nan|NULL)*[\]}]")


def read_vectors(table: Table, column_index: int) -> Array | None:
    """Return an n x d array with NaN for null cells, or None if the cells are not vectors."""
    column = table.columns[column_index]
    if column.dtype.kind != "O":
        return None
    first_cell = next((cell for cell in column.dropna() if not _is_empty(cell)), None)
    if not _is_numeric_vector(first_cell):
        return None
    dtype = np.float32 if getattr(first_cell, "dtype", None) == np.float32 else np.float64
    dimension = len(_split_vector(first_cell))
    check_table_size(len(column), dimension, np.dtype(dtype).itemsize)
    vectors = np.full((len(column), dimension), np.nan, dtype)
    for row_index, cell in enumerate(column):
        if _is_empty(cell):
            continue
        try:
            vectors[row_index] = np.asarray(_split_vector(cell), dtype).reshape(dimension)
        except (TypeError, ValueError):
            raise InputError(
                f"{table.describe_cell(row_index, column_index)}: expected a flat vector of "
                f"{dimension} numbers. Correct the cell, or add the column to dataset.exclude."
            ) from None
    return vectors


def _is_empty(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip("[]{} ") in MISSING_MARKERS
    return len(cell) == 0 if isinstance(cell, list | np.ndarray) else bool(pd.isna(cell))


def _is_numeric_vector(cell: Any) -> bool:
    if isinstance(cell, str):
        return _TEXT_VECTOR_PATTERN.fullmatch(cell.strip()) is not None
    if not isinstance(cell, list | np.ndarray):
        return False
    element = next((element for element in cell if element is not None), None)
    if isinstance(element, list | np.ndarray):
        return _is_numeric_vector(element)
    return isinstance(element, Real | Decimal) and not isinstance(element, bool)


def _split_vector(cell: Any) -> Any:
    if isinstance(cell, str):
        return re.findall(r"[^\s,\[\]{}]+", cell.replace("NULL", "nan"))
    return cell if isinstance(cell, list | np.ndarray) else [cell]
