"""Detects numeric columns that are probably not features: row indices, ids, dates and labels."""

import re

import numpy as np

from kbench.contract import Array
from kbench.datasets.tabular.cell_errors import quote_column_name
from kbench.datasets.tabular.table import Table
from kbench.errors import InputError

_SAVED_INDEX_PATTERN = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|row[._]?names")
# Both match names in snake_case. The second applies only to integer columns, because it also
# matches measurements such as "acid" and "NO".
_IDENTIFIER_PATTERN = re.compile(r"labels?|class|target|(.*_)?(id|date|datetime|timestamp)")
_INTEGER_IDENTIFIER_PATTERN = re.compile(
    r"index|(id|timestamp)_.*|.*(id|date|stamp|number|_at|_key)|(.*_)?n[or]"
)

_MIN_UNORDERED_COUNTER_LENGTH = 10
_COUNTER_PRECHECK_LENGTH = 100
# A counter has gaps where rows were filtered out.
_MIN_UNIT_STEP_FRACTION = 0.9
_MAX_SAMPLED_STEP_ERROR = 0.2


def is_saved_index(table: Table, column_index: int) -> bool:
    """Whether the column is a row index that pandas or R wrote."""
    name = table.header[column_index].strip()
    column = table.columns[column_index]
    # reset_index() and to_sql() write these names, but a measurement can have them too.
    if name in ("index", "level_0"):
        return column.dtype.kind in "iu" and column.is_unique
    return _SAVED_INDEX_PATTERN.fullmatch(name) is not None


def check_not_identifier(table: Table, column_index: int, values: Array) -> None:
    """Raise `InputError` if the column's name or `values` suggest that it is not a feature."""
    source_name = table.header[column_index].strip()
    if source_name and _has_identifier_name(source_name, values):
        reason = "is named like an id, a date or a label"
    elif _is_row_counter(values, table.source_row_count):
        reason = "counts the rows"
    else:
        return
    name = table.names[column_index]
    quoted_name = quote_column_name(name)
    raise InputError(
        f"Column {name} {reason}, and would be clustered as a feature. Set its role with "
        f"dataset.id={quoted_name}, dataset.label={quoted_name} or dataset.exclude={quoted_name}. "
        "If it is a feature, list it with the others in dataset.columns."
    )


def _has_identifier_name(name: str, values: Array) -> bool:
    snake_case_name = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).strip("_").lower()
    if _IDENTIFIER_PATTERN.fullmatch(snake_case_name):
        return True
    if not _INTEGER_IDENTIFIER_PATTERN.fullmatch(snake_case_name):
        return False
    has_fractions = np.any(np.floor(values) < values)
    return not has_fractions


def _is_row_counter(values: Array, source_row_count: int) -> bool:
    """Whether `values` are consecutive integers, or a sample of `source_row_count` of them.

    A short column must ascend from 0 or 1.
    """
    if len(values) < _MIN_UNORDERED_COUNTER_LENGTH:
        return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
    # The first values rule out most columns without a sort.
    first_values = values[:_COUNTER_PRECHECK_LENGTH]
    first_values = first_values[np.isfinite(first_values)]
    if (first_values % 1).any() or len(set(first_values.tolist())) < len(first_values):
        return False
    sorted_values = np.sort(values[np.isfinite(values)])
    if len(sorted_values) < _MIN_UNORDERED_COUNTER_LENGTH:
        return False
    steps = np.diff(sorted_values)
    if len(values) < source_row_count:
        expected_step = source_row_count / len(values)
        has_expected_step = abs(steps.mean() / expected_step - 1) <= _MAX_SAMPLED_STEP_ERROR
        return bool(steps.all() and has_expected_step)
    return bool(steps.all() and np.mean(steps == 1) >= _MIN_UNIT_STEP_FRACTION)
