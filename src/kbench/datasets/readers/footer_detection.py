"""Detects a row of totals, which would otherwise be clustered as a point."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from kbench.contract import Array
from kbench.datasets.tabular.number_parsing import is_number, parse_column
from kbench.datasets.tabular.table import Table

_TOTALS_LABEL_PATTERN = re.compile(
    r"\s*((grand )?totals?|sum|summe|gesamt|mean|average)[ :]*", re.IGNORECASE
)
_MAX_FOOTER_ROWS = 10
_SAMPLE_ROW_COUNT = 1000
_SUM_RELATIVE_TOLERANCE = 1e-3
# Fewer values, such as 0, 1, 10 above 11, add up by chance.
_MIN_SUMMED_VALUE_COUNT = 8


def find_totals_row(table: Table) -> int | None:
    """Return the index of a first or trailing row that is labeled as a total or sums the rest."""
    sample_indices = np.r_[0, max(len(table) - _SAMPLE_ROW_COUNT, 1) : len(table)]
    candidate_indices = [*sample_indices[1:][-_MAX_FOOTER_ROWS:], 0]
    sum_counts: Counter[int] = Counter()  # by row: the number of columns whose sum it holds
    for column in table.columns:
        if column.dtype.kind == "O":
            labeled_index = _find_totals_label(column, candidate_indices)
            if labeled_index is not None:
                return labeled_index
            sample = _parse_values(column.take(sample_indices), table)
        else:
            sample = _parse_values(column, table)[sample_indices]
        # Only a candidate with the unique largest magnitude justifies parsing the whole column.
        magnitudes = np.fmax(np.abs(sample), 0)
        row_index = int(sample_indices[magnitudes.argmax()])
        if row_index not in candidate_indices:
            continue
        is_unique_maximum = np.count_nonzero(magnitudes == magnitudes.max()) == 1
        if is_unique_maximum and _is_sum_of_other_rows(_parse_values(column, table), row_index):
            sum_counts[row_index] += 1
    if not sum_counts:
        return None
    row_index, sum_count = sum_counts.most_common(1)[0]
    numeric_cell_count = sum(is_number(str(column.iloc[row_index])) for column in table.columns)
    summed_value_count = sum_count * (len(table) - 1)
    if 2 * sum_count >= numeric_cell_count and summed_value_count >= _MIN_SUMMED_VALUE_COUNT:
        return row_index
    return None


def _find_totals_label(column: pd.Series, candidate_indices: list[int]) -> int | None:
    for row_index, cell in zip(candidate_indices, column.array[candidate_indices], strict=True):
        if _TOTALS_LABEL_PATTERN.fullmatch(str(cell)) and (column == cell).sum() == 1:
            return int(row_index)
    return None


def _parse_values(column: pd.Series, table: Table) -> Array:
    return parse_column(column, table.number_format, ()).values


def _is_sum_of_other_rows(values: Array, row_index: int) -> bool:
    total = float(values[row_index])
    return abs(float(np.nansum(values)) - 2 * total) < _SUM_RELATIVE_TOLERANCE * abs(total)
