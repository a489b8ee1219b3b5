"""Validates what a dataset plug-in returned, and converts it to a `Dataset`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kbench.core.array_validation import check_finite, check_underflow
from kbench.core.matrix import is_sparse
from kbench.datasets.base import Dataset
from kbench.datasets.sparse_matrix import convert_to_csr
from kbench.datasets.tabular.label_encoding import encode_labels
from kbench.datasets.tabular.table import Table, make_unique_names
from kbench.errors import InvalidResultError


def convert_loader_result(result: Any) -> Dataset:
    """Convert ``X``, ``(X, y)``, or a scikit-learn `Bunch` with ``data`` and ``target``."""
    if isinstance(result, dict) and "data" in result:
        result = (result["data"], result.get("target"))
    if isinstance(result, tuple) and len(result) != 2:
        raise InvalidResultError(f"expected X or (X, y), but got a tuple of length {len(result)}")
    points, labels = result if isinstance(result, tuple) else (result, None)
    dataset = _convert_points(points)
    return dataset if labels is None else _add_labels(dataset, labels)


def _convert_points(points: Any) -> Dataset:
    if is_sparse(points):
        X = convert_to_csr(points.copy())
        return Dataset(X, tuple(make_unique_names([""] * X.shape[1])))
    header = []
    if isinstance(points, pd.DataFrame):
        header = list(map(str, points.columns))
        is_float32 = (points.dtypes == np.float32).all()
        points = points.to_numpy(np.float32 if is_float32 else np.float64, na_value=np.nan)
    array = np.asarray(points)
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "biuf":
        raise InvalidResultError(
            "X should be a 2-D array of numbers with a row for each point, but has the type "
            f"{type(points).__name__}, the shape {array.shape} and the dtype {array.dtype}"
        )
    dtype = np.float32 if array.dtype in (np.float16, np.float32) else np.float64
    # Always a copy, because sampling and scaling are in place, and the loader may cache its array.
    X = np.array(array, dtype, order="C")
    features = tuple(make_unique_names(header or [""] * X.shape[1]))
    check_finite(X, features)
    check_underflow(X)
    return Dataset(X, features)


def _add_labels(dataset: Dataset, labels: Any) -> Dataset:
    row_count = dataset.X.shape[0]
    values = np.asarray(labels)
    if values.shape not in ((row_count,), (row_count, 1)):
        raise InvalidResultError(f"y has the shape {values.shape}, but X has {row_count:,} rows")
    if values.dtype.kind == "f" and (np.floor(values) < values).any():
        return replace(dataset, excluded_columns={"y": "fractions, not classes"})
    y, classes = encode_labels(Table(["y"], [pd.Series(values.ravel())]), 0, missing_markers=())
    if y.min() < 0:
        raise InvalidResultError(f"y is missing in row {y.argmin()} (from 0)")
    return replace(dataset, y=y, classes=tuple(classes), label_name="y")
