"""Selects the columns of a table that are features."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from kbench.contract import Array
from kbench.datasets.tabular.cell_errors import build_number_format_error, quote_column_name
from kbench.datasets.tabular.identifier_detection import check_not_identifier, is_saved_index
from kbench.datasets.tabular.number_parsing import parse_column
from kbench.datasets.tabular.options import TableOptions
from kbench.datasets.tabular.table import ROW_INDEX_REASON, Table
from kbench.datasets.tabular.vector_columns import read_vectors
from kbench.errors import InputError

_MAX_LISTED_COLUMNS = 8
_MAX_COLUMN_NAME_LENGTH = 60


@dataclass(frozen=True)
class FeatureSelection:
    """The columns of a table other than the label, by column index.

    Attributes:
        features: The values of each feature column. Those of a vector column are 2-D.
        exclusion_reasons: Why each remaining column is not a feature.
    """

    features: dict[int, Array]
    exclusion_reasons: dict[int, str]


def select_features(
    table: Table, options: TableOptions, label_index: int | None, id_indices: list[int]
) -> FeatureSelection:
    """Select the columns in `options.columns`, or by default all numeric columns without a role."""
    is_explicit = options.columns is not None
    candidate_indices, reasons = _find_candidates(table, options)
    for column in options.exclude:
        reasons[table.find_column_index(column, "exclude")] = "excluded"
    reasons |= dict.fromkeys(id_indices, "id")

    features = {}
    numeric_category_indices = []
    for index in candidate_indices:
        if is_explicit:
            _check_no_other_role(table, index, label_index, id_indices)
        if index == label_index or index in reasons:
            continue
        vectors = read_vectors(table, index)
        if vectors is not None:
            features[index] = vectors
            continue
        parsed = parse_column(table.columns[index], table.number_format, options.missing or ())
        reason = parsed.non_numeric_reason
        if reason and not is_explicit:
            reasons[index] = reason
            if reason == "categories" and not np.isnan(parsed.values).all():
                numeric_category_indices.append(index)
            continue
        if reason and np.isnan(parsed.values).all():
            raise InputError(
                f"Column {table.names[index]} has no numbers ({reason}). "
                "Remove it from dataset.columns."
            )
        if parsed.first_format_mismatch_index is not None:
            raise build_number_format_error(table, parsed.first_format_mismatch_index, index)
        if not is_explicit:
            check_not_identifier(table, index, parsed.values)
        features[index] = parsed.values

    if label_index is not None:
        reasons.pop(label_index, None)
    if not is_explicit:
        _check_default_features(table, features, numeric_category_indices)
    if not features:
        raise _build_no_features_error(table, reasons)
    return FeatureSelection(features, reasons)


def _find_candidates(table: Table, options: TableOptions) -> tuple[list[int], dict[int, str]]:
    """Return the column indices to consider, in order, and the initial exclusion reasons."""
    all_indices = list(range(len(table.columns)))
    if options.columns is None:
        reasons = {index: ROW_INDEX_REASON for index in all_indices if is_saved_index(table, index)}
        return all_indices, reasons | table.non_feature_columns
    listed_indices = [table.find_column_index(column, "columns") for column in options.columns]
    unlisted_indices = sorted(set(all_indices) - set(listed_indices))
    return listed_indices, dict.fromkeys(unlisted_indices, "not in columns")


def _check_no_other_role(
    table: Table, column_index: int, label_index: int | None, id_indices: list[int]
) -> None:
    """Reject a column in `dataset.columns` that is also the label or an id."""
    if column_index == label_index:
        role, alternative = "label", ""
    elif column_index in id_indices:
        role, alternative = "id", ", or set dataset.id=[]"
    else:
        return
    raise InputError(
        f"Column {table.names[column_index]} is the {role}, which is never a feature. "
        f"Remove it from dataset.columns{alternative}."
    )


def _check_default_features(
    table: Table, features: dict[int, Array], numeric_category_indices: list[int]
) -> None:
    """Require `dataset.columns` if vectors or numeric categories make the default ambiguous."""
    vector_indices = [index for index, values in features.items() if values.ndim == 2]
    if vector_indices and len(features) > 1:
        name = quote_column_name(table.names[vector_indices[0]])
        raise InputError(
            f"Column {name} holds vectors, and other columns hold numbers too. Select the "
            f"features with dataset.columns, such as dataset.columns={name}."
        )
    if len(numeric_category_indices) > 1:  # A single one is usually the class.
        name = table.names[numeric_category_indices[0]]
        indices = ",".join(map(str, sorted([*features, *numeric_category_indices])))
        raise InputError(
            f"{len(numeric_category_indices)} columns, such as {name}, hold categories that are "
            f"numbers. Select the features: dataset.columns=[{indices}] includes them."
        )


def _build_no_features_error(table: Table, exclusion_reasons: dict[int, str]) -> InputError:
    columns = ", ".join(
        f"{table.names[index][:_MAX_COLUMN_NAME_LENGTH]} ({reason})"
        for index, reason in islice(exclusion_reasons.items(), _MAX_LISTED_COLUMNS)
    )
    message = f"No column of numbers is left to cluster. Excluded: {columns or 'none'}."
    if not table.is_typed:
        message += " If the columns were split incorrectly, set dataset.sep."
    return InputError(message)
