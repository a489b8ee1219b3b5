"""Detects a header whose column names are numbers, such as years or wavelengths."""

import re

import numpy as np
import pandas as pd

from kbench.datasets.tabular.number_parsing import NumberFormat

_YEAR_PATTERN = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])?")  # with an optional month
_STEP_DECIMAL_COUNT = 9
_MIN_ROW_COUNT_FOR_RANGE = 10


def is_numeric_header(cells: list[str], data_rows: list[list[str]]) -> bool:
    """Return whether `cells`, unlike `data_rows`, are years, evenly spaced or far out of range."""
    if not cells or not data_rows:
        return False
    if are_distinct_years(cells):
        return not are_distinct_years(data_rows[0])
    text = pd.Series(np.ravel([cells, *data_rows]), dtype="string[pyarrow]").str.replace(",", ".")
    values = pd.DataFrame(NumberFormat().parse(text).reshape(-1, len(cells)))

    steps = np.diff(values[:2]).round(_STEP_DECIMAL_COUNT)
    is_evenly_spaced = (steps == steps[:, :1]).all(axis=1) & steps.all(axis=1)
    if len(cells) > 2 and is_evenly_spaced[0] and not is_evenly_spaced[1]:
        return True

    first_row = values.iloc[0]
    minimum = values[1:].min()
    maximum = values[1:].max()
    is_outlier = (first_row - first_row.clip(minimum, maximum)).abs() > maximum - minimum
    return len(data_rows) >= _MIN_ROW_COUNT_FOR_RANGE and bool(is_outlier.mean() > 0.5)


def are_distinct_years(cells: list[str]) -> bool:
    return all(map(_YEAR_PATTERN.fullmatch, cells)) and len(set(cells)) == len(cells)
