"""Parses a column of cells as numbers, or reports why the column is not numeric."""

import re
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from kbench.contract import Array

MISSING_MARKERS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?")

_MINUS = "\u2212"
_SPACES = " \u00a0\u202f"
_DIGITS = rf"(?:\d+(?:[.,'{_SPACES}]\d{{2,3}})*[.,'{_SPACES}]\d{{3}}|\d+)(?:[.,]\d*)?|[.,]\d+"
# A number in any format, such as 1.234,5 or (12).
_ANY_NUMBER_PATTERN = re.compile(rf"[-+{_MINUS}(]?(?:{_DIGITS})(?:[eEdD][-+]?\d+)?[-)]?")
# A number with a currency or a unit, or several numbers that a wrong separator left in one cell.
_NUMBER_WITH_UNIT_PATTERN = (
    rf"-?[$€£¥<>~]? ?{_ANY_NUMBER_PATTERN.pattern}(?:[{_SPACES}]?[%$€£°µa-zA-Z/²³]{{1,5}})?"
    r"|-?[\d.,]+(?:[ \t;|]+-?[\d.,]+)+"
)
_REASONS_BY_INFERRED_TYPE = {
    "boolean": "true/false",
    "date": "dates",
    "datetime": "dates",
    "time": "times",
}


@dataclass(frozen=True)
class NumberFormat:
    """The decimal and thousands separators of numbers that are stored as text."""

    decimal: str = "."
    thousands: str | None = None

    @property
    def pattern(self) -> str:
        """The regular expression that matches a number in this format."""
        integer = "[0-9]+"
        if self.thousands:
            separators = _SPACES if self.thousands == " " else self.thousands
            integer = rf"(?:[1-9][0-9]{{0,2}}(?:[{separators}][0-9]{{3}})+|[0-9]+)"
        fraction = rf"[{self.decimal}][0-9]"
        sign = f"[-+{_MINUS}]?"
        return rf"{sign}(?:{integer}(?:{fraction}*)?|{fraction}+)(?:[eE]{sign}[0-9]+)?"

    def parse(self, text: pd.Series) -> Array:
        """Return the numbers, with NaN for each cell that does not match this format."""
        is_valid = _match_cells(text, self.pattern)
        text = text[is_valid].str.replace(_MINUS, "-")
        if self.thousands:
            text = text.str.replace(rf"[^-+0-9eE{self.decimal}]", "", regex=True)
        text = text.str.replace(self.decimal, ".")
        values = np.full(len(is_valid), np.nan)
        values[is_valid] = text.astype("float64[pyarrow]").to_numpy()
        return values


@dataclass(frozen=True)
class ParsedColumn:
    """A column that was parsed as numbers.

    Attributes:
        values: The numbers, with NaN where a cell is missing or is not a number.
        non_numeric_reason: The kind of content, such as "dates", if the column is not numeric.
        first_format_mismatch_index: The first row that holds a number in another format.
            Dropping such rows would bias the data, for example by removing every value above 999.
    """

    values: Array
    non_numeric_reason: str | None = None
    first_format_mismatch_index: int | None = None


def parse_column(
    column: pd.Series, number_format: NumberFormat, missing_markers: tuple[str, ...]
) -> ParsedColumn:
    """Parse `column`. `missing_markers` extends `MISSING_MARKERS`."""
    kind = column.dtype.kind
    if isinstance(column.dtype, pd.CategoricalDtype):
        parsed = parse_column(column.astype(object), number_format, missing_markers)
        return ParsedColumn(parsed.values, "categories")
    if kind in "mM":
        reason = "dates" if kind == "M" else "times"
        return ParsedColumn(np.broadcast_to(np.nan, len(column)), reason)
    if kind not in "biuf":
        return _parse_mixed_column(column, number_format, missing_markers)
    if isinstance(column.dtype, np.dtype):
        values = column.to_numpy()
    else:  # a nullable pandas dtype
        values = column.to_numpy(column.dtype.type if kind == "f" else float, na_value=np.nan)
    values = _mask_missing_markers(values, missing_markers)
    if kind == "b":
        return ParsedColumn(values, "true/false")
    if kind == "f" and np.isnan(values[0]) and np.isnan(values).all():
        return ParsedColumn(values, "empty")
    return ParsedColumn(values)


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number in any format."""
    return _ANY_NUMBER_PATTERN.fullmatch(cell) is not None


def convert_to_text(column: pd.Series) -> pd.Series:
    """Return the cells as stripped strings, with the empty string for a null."""
    if column.dtype == object:
        column = column.map(str, na_action="ignore")
    return column.astype("string[pyarrow]").fillna("").str.strip().str.rstrip("\0")


def factorize_text(column: pd.Series) -> tuple[Array, pd.Series]:
    """Return each row's index into the column's unique cells, and those cells as strings."""
    if column.dtype == object:
        column = convert_to_text(column)
    codes, unique_cells = pd.factorize(column, use_na_sentinel=False)
    return codes, convert_to_text(pd.Series(unique_cells))


def _parse_mixed_column(
    column: pd.Series, number_format: NumberFormat, missing_markers: tuple[str, ...]
) -> ParsedColumn:
    """Parse a column of strings, or of Python objects of any types."""
    reason = _REASONS_BY_INFERRED_TYPE.get(pd.api.types.infer_dtype(column))
    if reason == "true/false":
        return ParsedColumn(column.to_numpy(float, na_value=np.nan), reason)
    values = np.full(len(column), np.nan)
    is_native = np.zeros(len(column), bool)  # whether the cell is a Python number
    if column.dtype == object:
        is_native = column.map(type).isin([int, float, Decimal]).to_numpy()
        values[is_native] = column[is_native].to_numpy(float)
    native_count = np.count_nonzero(~np.isnan(values[is_native]))
    codes, unique_text = factorize_text(column[~is_native] if is_native.any() else column)
    unique_values = number_format.parse(unique_text)
    values[~is_native] = unique_values[codes]

    # These masks have one element for each unique cell.
    is_missing = unique_text.isin([*MISSING_MARKERS, *missing_markers]).to_numpy()
    is_unparsed = np.isnan(unique_values) & ~is_missing
    is_number_like = is_unparsed & _match_cells(unique_text, _NUMBER_WITH_UNIT_PATTERN)
    is_text = is_unparsed & ~is_number_like
    is_numeric = ~np.isnan(unique_values) | is_number_like
    if not native_count and not is_numeric.any():
        default_reason = "text" if is_text.any() else "empty"
        return ParsedColumn(values, reason or default_reason)
    # Comparing unique cells too keeps a numeric column in which most rows are "unknown".
    has_more_unique_text = native_count + is_numeric.sum() < is_text.sum()
    if has_more_unique_text and native_count + is_numeric[codes].sum() < is_text[codes].sum():
        return ParsedColumn(values, "mostly text")

    is_mismatch = is_number_like.copy()
    is_mismatch[is_number_like] = _match_cells(
        unique_text[is_number_like], _ANY_NUMBER_PATTERN.pattern
    )
    mismatch_indices = np.flatnonzero(~is_native)[is_mismatch[codes]]
    first_mismatch_index = int(mismatch_indices[0]) if len(mismatch_indices) else None
    return ParsedColumn(_mask_missing_markers(values, missing_markers), None, first_mismatch_index)


def _mask_missing_markers(values: Array, missing_markers: tuple[str, ...]) -> Array:
    """Replace the values that equal a numeric marker, such as -999, with NaN."""
    for marker in missing_markers:
        if re.fullmatch(r"-?\d+\.?\d*(e[-+]?\d+)?", marker):
            values = np.where(values == float(marker), np.nan, values)
    return values


def _match_cells(text: pd.Series, pattern: str) -> Array:
    return text.str.fullmatch(f"(?:{pattern})").to_numpy(bool)
