"""Encodes a label column as class indices."""

import unicodedata

import numpy as np
import pandas as pd

from kbench.contract import Array
from kbench.datasets.tabular.number_parsing import MISSING_MARKERS, NumberFormat, factorize_text
from kbench.datasets.tabular.table import Table
from kbench.errors import InputError

_SPREADSHEET_ERROR_PATTERN = r"#\S+[!?]|#N/A"
# Letter case is significant in a short code: a and A, or Aa and aa.
_MAX_CASE_SENSITIVE_LENGTH = 2


def encode_labels(
    table: Table, column_index: int, missing_markers: tuple[str, ...] | None
) -> tuple[Array, list[str]]:
    """Return each row's class index, or -1 for a missing label, and the sorted class names.

    `missing_markers` is the value of `dataset.missing`. An empty tuple disables the default ones.
    """
    column = table.columns[column_index]
    column_name = table.names[column_index]
    codes, labels = factorize_text(column)
    labels = _normalize_labels(labels)

    user_markers = _normalize_labels(pd.Series(missing_markers or (), dtype=labels.dtype)).tolist()
    default_markers = () if table.is_typed or missing_markers == () else MISSING_MARKERS
    is_missing = labels.isin(["", *default_markers, *user_markers])
    if missing_markers != ():
        is_missing = is_missing | labels.str.fullmatch(_SPREADSHEET_ERROR_PATTERN)
    class_names = labels[~is_missing].drop_duplicates()
    if "NA" in default_markers and "NA" not in user_markers:
        _check_na_unambiguous(labels, class_names, column_name)

    # Numbers are sorted by value, and precede the other names.
    order = np.lexsort((class_names.to_numpy(str), NumberFormat().parse(class_names)))
    classes = class_names.iloc[order].tolist()
    if not (table.declares_categories and column.dtype == "category"):
        _check_consistent_spelling(classes, column_name)
    class_indices = pd.Index(classes, dtype=labels.dtype).get_indexer(pd.Index(labels))
    return class_indices[codes], classes


def _normalize_labels(labels: pd.Series) -> pd.Series:
    """Convert 1.0, and the 1.000e+00 of `numpy.savetxt`, to 1. 1.1 and 1.10 stay distinct."""
    labels = labels.str.normalize("NFC")
    labels = labels.str.replace(
        r"^-?\d\.\d+e[-+]\d+$", lambda match: repr(float(match[0])), regex=True
    )
    return labels.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)


def _check_na_unambiguous(labels: pd.Series, class_names: pd.Series, column_name: str) -> None:
    """Reject NA among uppercase class names, where it may be a code such as North America."""
    if (labels == "NA").any() and class_names.str.contains("[A-Z]{2}").any():
        raise InputError(
            f"In the label {column_name}, NA can be a class or a missing value. "
            "Set dataset.missing=[] for a class, or dataset.missing=[NA] and dataset.dropna=true "
            "to drop its rows."
        )


def _check_consistent_spelling(classes: list[str], column_name: str) -> None:
    first_spellings: dict[str, str] = {}
    for name in classes:
        normalized_name = unicodedata.normalize("NFKC", name).rstrip(".").casefold()
        if len(normalized_name) <= _MAX_CASE_SENSITIVE_LENGTH:
            continue
        first_spelling = first_spellings.setdefault(normalized_name, name)
        if first_spelling != name:
            raise InputError(
                f"The label {column_name} has both {first_spelling!r} and {name!r}. Use one "
                "spelling, or make them differ by more than letter case or a trailing period."
            )
