"""The result of every reader: named columns that have no role (feature, label or id) yet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from kbench.contract import Array
from kbench.datasets.tabular.number_parsing import NumberFormat
from kbench.errors import InputError
from kbench.utils.formatting import format_suggestion

ROW_INDEX_REASON = "saved row index"

_PREVIEW_COLUMN_COUNT = 4
_PREVIEW_CELL_LENGTH = 20


@dataclass(frozen=True)
class RowSample:
    """The ascending indices of a table's rows among the `source_row_count` rows of its source."""

    row_indices: Array
    source_row_count: int


@dataclass(frozen=True)
class Table:
    """Columns of equal length.

    Attributes:
        header: The column names in the source, with the empty string for an unnamed column.
        columns: The cells, as one series for each column.
        number_format: The format of the numbers that are stored as text.
        non_feature_columns: The reason, by column index, why a column is not a default feature.
        skipped_parts: The reason, by description, why a line, sheet or array was not read.
        key_indices: The indices of the columns that are the id unless `dataset.id` is set.
        is_typed: Whether the format has a native null, so that "NA" is an ordinary string.
        is_ordered: Whether a row index identifies a row in the source.
        declares_categories: Whether the source's header lists each categorical column's values.
        first_row_skip_override: The `dataset.skip` override that excludes row 0, if there is one.
        has_ambiguous_end: Whether a source without a header had an empty last column, which is
            either a column of missing values or a separator at the end of each line.
        sample: Which rows the table has, or None if it has all rows of its source.
        sparse_features: A CSR matrix with all the features. `columns` then holds only labels.
        default_label: The column that is the label of sparse data unless `dataset.label` is set.
        first_feature_index: The index of the first feature in an svmlight file: 0 or 1.
    """

    header: Sequence[str]
    columns: Sequence[pd.Series]
    number_format: NumberFormat = field(default_factory=NumberFormat)
    non_feature_columns: dict[int, str] = field(default_factory=dict)
    skipped_parts: dict[str, str] = field(default_factory=dict)
    key_indices: Sequence[int] = ()
    is_typed: bool = True
    is_ordered: bool = True
    declares_categories: bool = False
    first_row_skip_override: str = ""
    has_ambiguous_end: bool = False
    sample: RowSample | None = None
    sparse_features: Any = None
    default_label: str | None = None
    first_feature_index: int | None = None

    def __len__(self) -> int:
        if self.sparse_features is not None:
            return int(self.sparse_features.shape[0])
        return len(self.columns[0]) if self.columns else 0

    @property
    def source_row_count(self) -> int:
        return self.sample.source_row_count if self.sample else len(self)

    def select_rows(self, row_indices: Array) -> Self:
        """Return a sample of a table that has all rows of its source."""
        columns = [column.iloc[row_indices].reset_index(drop=True) for column in self.columns]
        return replace(self, columns=columns, sample=RowSample(row_indices, len(self)))

    def get_source_rows(self, row_indices: Array | None) -> Array | None:
        """Convert the table's row indices to the source's. In both, None means all rows."""
        if self.sample is None:
            return row_indices
        return self.sample.row_indices[slice(None) if row_indices is None else row_indices]

    @cached_property
    def names(self) -> list[str]:
        return make_unique_names(self.header)

    def find_column_index(self, column: int | str, setting: str) -> int:
        """Return the index of `column`, a name or a position from `dataset.<setting>`."""
        # -1 is the last visible column, not a row index that is stored after it.
        visible_count = len(self.names)
        while visible_count - 1 in self.non_feature_columns:
            visible_count -= 1
        index = find_column_index(self.names, column, setting, visible_count)
        if self.has_ambiguous_end and re.fullmatch(r"-\d+", str(column)):
            raise InputError(
                f"dataset.{setting}={column} is ambiguous: the last column is empty and has no "
                f"header. If the lines only end with a separator, set dataset.{setting}={index}."
            )
        return index

    def describe_cell(self, row_index: int, column_index: int) -> str:
        """Return a cell's location, with the first values of its row to search the source for."""
        preview_cells = [
            str(column.iloc[row_index])[:_PREVIEW_CELL_LENGTH]
            for column in self.columns[:_PREVIEW_COLUMN_COUNT]
        ]
        if len(self.columns) > _PREVIEW_COLUMN_COUNT:
            preview_cells.append("...")
        preview = ", ".join(preview_cells)
        row = self.sample.row_indices[row_index] if self.sample else row_index
        return f"Row {row} (from 0; it reads {preview}), column {self.names[column_index]}"


def make_unique_names(header: Sequence[str]) -> list[str]:
    """Name an unnamed column `x<index>`, and append `@<index>` to a repeated name."""
    names = [name.strip() or f"x{index}" for index, name in enumerate(header)]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name}@{index}" for index, name in enumerate(names)]


def find_name(names: Sequence[str], requested_name: str) -> int | None:
    """Return the index of `requested_name`, or of its only match ignoring case and spacing."""
    if requested_name in names:
        return names.index(requested_name)
    normalized_name = _normalize_name(requested_name)
    indices = [
        index for index, name in enumerate(names) if _normalize_name(name) == normalized_name
    ]
    return indices[0] if len(indices) == 1 else None


def resolve_name(names: Sequence[str], requested_name: str, setting: str) -> str:
    """Return the name of the table, sheet or array that `dataset.<setting>` refers to."""
    index = find_name(names, requested_name)
    if index is None:
        hint = format_suggestion(requested_name, names)
        raise InputError(f"dataset.{setting}: there is no {requested_name!r}. {hint}")
    return names[index]


def find_column_index(
    names: Sequence[str], column: int | str, setting: str, visible_count: int = 0
) -> int:
    """Return the index of `column`. A name takes precedence, because names can be numbers.

    A negative position counts back from `visible_count`, which defaults to all columns.
    """
    index = find_name(names, str(column))
    if index is not None:
        return index
    if not re.fullmatch(r"-?\d+", str(column)):
        hint = format_suggestion(str(column), names)
        raise InputError(f"dataset.{setting}: there is no column {column!r}. {hint}")
    index = int(column)
    if index < 0:
        index += visible_count or len(names)
    if not 0 <= index < len(names):
        raise InputError(
            f"dataset.{setting}: there is no column {column}. "
            f"Positions range from 0 to {len(names) - 1}, and -1 is the last."
        )
    return index


def split_columns(frame: pd.DataFrame) -> list[pd.Series]:
    return [column for _, column in frame.items()]


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()
