"""Finds the features of a dataset in another table, such as new rows or initial centers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from kbench.core.matrix import Matrix, build_csr
from kbench.datasets.base import Dataset
from kbench.datasets.tabular.builder import build_dataset
from kbench.datasets.tabular.options import TableOptions
from kbench.datasets.tabular.table import Table, find_name
from kbench.errors import InputError
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_count

logger = get_logger(__name__)

_POSITIONAL_NAME_PATTERN = re.compile(r"x\d+")
_VECTOR_ELEMENT_PATTERN = re.compile(r"\[\d+\]\Z")
_MAX_LISTED_NAMES = 8


@dataclass(frozen=True)
class FeatureSchema:
    """The columns of a dataset's source. `kbench fit` stores these fields.

    Attributes:
        features: The names of the features, in the order of X.
        ids: The names of the columns that identify a row.
        label: The name of the label, if there is one.
        positional_columns: All columns of a source without a header, in order. Otherwise empty.
        first_feature_index: 0 or 1 if the source is an svmlight file, and otherwise None.
    """

    features: tuple[str, ...]
    ids: tuple[str, ...] = ()
    label: str | None = None
    positional_columns: tuple[str, ...] = ()
    first_feature_index: int | None = None

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        ids = tuple(name for name in data.key_columns if name not in data.features)
        names = (*data.features, *data.excluded_columns, data.label_name or "")
        positional_names = set(filter(_POSITIONAL_NAME_PATTERN.fullmatch, names))
        if data.has_header or not positional_names.issuperset(data.features):
            positional_names = set()
        columns = tuple(sorted(positional_names, key=lambda name: int(name[1:])))
        return cls(data.features, ids, data.label_name, columns, data.first_feature_index)


def build_matching_dataset(table: Table, schema: FeatureSchema, options: TableOptions) -> Dataset:
    """Return the unscaled rows of `table`, with the features of `schema` in its order.

    `options.columns` and `options.id` take precedence over the schema's names.

    Raises:
        InputError: If a feature is missing, the width differs, or a value is invalid.
    """
    if table.sparse_features is not None:
        data = build_dataset(table, options.model_copy(update={"dropna": False}))
        data = replace(data, X=_align_svmlight_columns(data, schema))
    else:
        columns = options.columns
        if columns is None:
            table = _name_positional_columns(table, schema)
            columns = _find_feature_columns(table, schema)
        ids = options.id
        if ids is None:
            ids = tuple(name for name in schema.ids if find_name(table.names, name) is not None)
        data = build_dataset(
            table, options.model_copy(update={"columns": columns, "id": ids or None})
        )
    if data.X.shape[1] != len(schema.features):
        raise _build_width_error(data.X.shape[1], schema)
    return data


def _name_positional_columns(table: Table, schema: FeatureSchema) -> Table:
    """Give the columns of a table without a header the names that they have in `schema`."""
    indices = [
        index for index in range(len(table.header)) if index not in table.non_feature_columns
    ]
    if any(table.header[index].strip() for index in indices):
        return table
    features = set(schema.features)
    all_columns = schema.positional_columns
    layouts: list[Sequence[str]] = [
        all_columns,
        [name for name in all_columns if name != schema.label],
        [name for name in all_columns if name in features or name in schema.ids],
        schema.features,
    ]
    layout = next((layout for layout in layouts if len(layout) == len(indices)), None)
    if layout is None:
        raise _build_width_error(len(indices), schema)
    if not all_columns:
        logger.warning("The columns have no names, so they are read as %s.", _format_names(layout))
    header = list(table.header)
    for index, name in zip(indices, layout, strict=True):
        header[index] = name
    return replace(table, header=header)


def _find_feature_columns(table: Table, schema: FeatureSchema) -> tuple[str, ...] | None:
    """Return the names of the feature columns, or None if all numeric columns are features."""
    table_names = set(table.names)
    if schema.positional_columns:
        positional_names = set(filter(_POSITIONAL_NAME_PATTERN.fullmatch, table_names))
        is_subset = positional_names.issubset(schema.positional_columns)
        return schema.features if is_subset and table_names.issuperset(schema.features) else None
    columns = []
    missing_names = []
    for feature in schema.features:
        vector_name = _VECTOR_ELEMENT_PATTERN.sub("", feature)
        if feature in table_names:
            columns.append(feature)
        elif find_name(table.names, vector_name) is not None:
            columns.append(vector_name)
        else:
            missing_names.append(feature)
    if missing_names:
        raise InputError(
            f"Missing {format_count(len(missing_names), 'feature column')}: "
            f"{_format_names(missing_names)}. The columns are {_format_names(table.names)}."
        )
    return tuple(dict.fromkeys(columns))


def _align_svmlight_columns(data: Dataset, schema: FeatureSchema) -> Matrix:
    """An svmlight file states neither its width nor its first index, so `schema` gives both."""
    X: Any = data.X
    feature_count = len(schema.features)
    if data.first_feature_index is None:
        return data.X
    first_index = schema.first_feature_index
    if first_index is None:
        if data.first_feature_index == 1 and X.shape[1] < feature_count:
            raise InputError(
                f"The svmlight file has neither the index 0 nor {feature_count}, so its indices "
                "could start at 0 or at 1. Save the rows as a sparse .npz file."
            )
        first_index = data.first_feature_index
    offset = data.first_feature_index - first_index
    if offset < 0:
        raise InputError("The svmlight file has the index 0, but the features start at index 1.")
    shape = (X.shape[0], max(X.shape[1] + offset, feature_count))
    return build_csr(X.data, X.indices + offset, X.indptr, shape)


def _build_width_error(column_count: int, schema: FeatureSchema) -> InputError:
    return InputError(
        f"Expected {format_count(len(schema.features), 'feature')} "
        f"({_format_names(schema.features)}), but found {format_count(column_count, 'column')}."
    )


def _format_names(names: Sequence[str]) -> str:
    suffix = ", ..." if len(names) > _MAX_LISTED_NAMES else ""
    return ", ".join(names[:_MAX_LISTED_NAMES]) + suffix
