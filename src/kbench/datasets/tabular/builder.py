"""Builds a `Dataset` from the `Table` of any reader."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kbench.contract import Array
from kbench.core.array_validation import check_finite, check_underflow, is_within_range
from kbench.datasets.base import Dataset
from kbench.datasets.preprocessing import compact_rows, stack_columns, standardize_columns
from kbench.datasets.subsets import draw_sample_indices, select_labels
from kbench.datasets.tabular.cell_errors import build_missing_value_error, check_no_units_row
from kbench.datasets.tabular.feature_selection import select_features
from kbench.datasets.tabular.label_encoding import encode_labels
from kbench.datasets.tabular.options import TableOptions
from kbench.datasets.tabular.sparse_builder import build_sparse_dataset
from kbench.datasets.tabular.table import ROW_INDEX_REASON, Table
from kbench.errors import InputError
from kbench.utils.diagnostics import get_logger

logger = get_logger(__name__)

_MAX_EXACT_FLOAT64_INTEGER = 2**53


def build_dataset(table: Table, options: TableOptions) -> Dataset:
    """Apply `options` to `table`. An ambiguous column or cell is an `InputError`."""
    if not len(table):
        raise InputError("The data has no rows.")
    if table.sparse_features is not None:
        return build_sparse_dataset(table, options)
    label_index = None if options.label is None else table.find_column_index(options.label, "label")
    id_indices = _find_id_indices(table, options)
    selection = select_features(table, options, label_index, id_indices)
    logger.debug("Selected %d of %d columns", len(selection.features), len(table.columns))
    features = selection.features
    sample_indices = draw_sample_indices(len(table), options)
    if sample_indices is not None:
        table = table.select_rows(sample_indices)
        features = {index: values[sample_indices] for index, values in features.items()}

    y: Array | None = None
    classes: Sequence[str] = ()
    if label_index is not None:
        y, classes = encode_labels(table, label_index, options.missing)
    feature_columns = _expand_vectors(table, features)
    feature_names = tuple(feature_columns)
    X = stack_columns(list(feature_columns.values()))

    source_rows = None
    has_missing_labels = y is not None and y.min() < 0
    if not is_within_range(X) or has_missing_labels:
        source_rows = _find_complete_rows(table, features, label_index, y, options.dropna)
        if source_rows is not None:
            X = compact_rows(X, source_rows)
        check_finite(X, feature_names, table.get_source_rows(source_rows))
    if source_rows is not None:
        y, classes = select_labels(y, tuple(classes), source_rows)

    row_selector = slice(None) if source_rows is None else source_rows
    key_indices = id_indices or _find_saved_index_keys(table, selection.exclusion_reasons)
    key_columns = {
        table.names[index]: _convert_key_column(table.columns[index])[row_selector]
        for index in key_indices
    }
    if not table.is_ordered and not _is_unique_key(key_columns):
        key_columns |= _get_feature_keys(feature_columns, X, row_selector, copy=options.scale)

    shift, scale = standardize_columns(X) if options.scale else (None, None)
    check_underflow(X)
    excluded_columns = {
        table.names[index]: reason for index, reason in sorted(selection.exclusion_reasons.items())
    }
    return Dataset(
        X,
        feature_names,
        y,
        tuple(classes),
        label_name=None if label_index is None else table.names[label_index],
        excluded_columns=excluded_columns | table.skipped_parts,
        source_rows=table.get_source_rows(source_rows),
        unused_row_count=table.source_row_count - len(table),
        dropped_row_count=len(table) - len(X),
        key_columns=key_columns,
        shift=shift,
        scale=scale,
        is_private=True,
        has_header=any(table.header[index].strip() for index in features),
    )


def _find_id_indices(table: Table, options: TableOptions) -> list[int]:
    if options.id is None:
        return list(table.key_indices)
    return [table.find_column_index(column, "id") for column in options.id]


def _expand_vectors(table: Table, features: dict[int, Array]) -> dict[str, Array]:
    """Return the features by name, with one for each element of a vector column."""
    columns = {}
    for index, values in features.items():
        name = table.names[index]
        if values.ndim == 1:
            columns[name] = values
        else:
            columns |= {f"{name}[{offset}]": column for offset, column in enumerate(values.T)}
    return columns


def _find_complete_rows(
    table: Table,
    features: dict[int, Array],
    label_index: int | None,
    y: Array | None,
    dropna: bool,
) -> Array | None:
    """Return the indices of the rows without a missing value, or None if no row has one.

    Raises:
        InputError: If a row is incomplete and `dropna` is false, or if no row is complete.
    """
    is_complete = np.ones(len(table), bool) if y is None else y >= 0
    for values in features.values():
        if values.dtype.kind == "f":
            is_complete &= np.isfinite(values).reshape(len(table), -1).all(axis=1)
    if is_complete.all():
        return None
    if dropna and is_complete.any():
        return np.flatnonzero(is_complete)

    row_index = int(np.argmin(is_complete))
    invalid_indices = [
        index for index, values in features.items() if not np.isfinite(values[row_index]).all()
    ]
    is_mostly_invalid = 2 * len(invalid_indices) > len(features)
    if row_index == 0 and table.first_row_skip_override and is_mostly_invalid:
        check_no_units_row(table, invalid_indices)
    column_index = invalid_indices[0] if invalid_indices else label_index
    assert column_index is not None
    incomplete_row_count = int(np.count_nonzero(~is_complete))
    raise build_missing_value_error(
        table, row_index, column_index, incomplete_row_count, is_label=column_index == label_index
    )


def _find_saved_index_keys(table: Table, exclusion_reasons: dict[int, str]) -> list[int]:
    """Return the indices of the saved row index columns whose values are not 0, 1, 2, ..."""
    return [
        index
        for index, reason in exclusion_reasons.items()
        if reason == ROW_INDEX_REASON and not _is_default_index(table.columns[index])
    ]


def _is_default_index(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and np.array_equal(column, np.arange(len(column)))


def _convert_key_column(column: pd.Series) -> Array:
    """Return the values of a key column, as integers if only an empty row made them floats."""
    if column.dtype.kind in "iu" and column.hasnans:
        return column.to_numpy(object)
    values = column.to_numpy()
    if values.dtype.kind != "f":
        return values
    is_integral = (np.abs(values) < _MAX_EXACT_FLOAT64_INTEGER).all() and not (values % 1).any()
    return values.astype(np.int64) if is_integral else values


def _is_unique_key(key_columns: dict[str, Array]) -> bool:
    return bool(key_columns) and not pd.DataFrame(key_columns).duplicated().any()


def _get_feature_keys(
    feature_columns: dict[str, Array], X: Array, row_selector: slice | Array, *, copy: bool
) -> dict[str, Array]:
    """Return the features in their source dtype, to identify rows that have no unique key.

    A feature with the dtype of `X` is a view of it. Set `copy` if `X` will be scaled in place.
    """
    key_columns = {}
    for (name, values), matrix_column in zip(feature_columns.items(), X.T, strict=True):
        if values.dtype != X.dtype:
            key_columns[name] = values[row_selector]
        elif copy:
            key_columns[name] = matrix_column.copy()
        else:
            key_columns[name] = matrix_column
    return key_columns
