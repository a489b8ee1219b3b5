"""Labels the rows of a file with a fit's columns, scaling, distance and centers."""

from typing import Any

import numpy as np

from kbench.contract import Array
from kbench.core.array_validation import check_finite
from kbench.core.matrix import is_sparse
from kbench.core.objectives import prepare_rows, score_centers
from kbench.datasets.base import Dataset, convert_memory_error
from kbench.datasets.feature_schema import build_matching_dataset
from kbench.datasets.preprocessing import scale_columns
from kbench.datasets.readers.options import FileOptions
from kbench.datasets.readers.registry import read_file
from kbench.datasets.size_limit import check_table_size
from kbench.errors import InputError
from kbench.sweep.fitted_model import VALUE_KEYS, FittedModel
from kbench.utils.validation import validate_model


@convert_memory_error()
def read_new_rows(model: FittedModel, path: str, dataset_keys: dict[str, Any]) -> Dataset:
    """Read the model's features from `path`. `dataset_keys` take precedence over the fit's."""
    metadata = model.metadata
    has_same_format = FileOptions(path=path).format_suffix == metadata.format_suffix
    inherited_keys = {
        key: value
        for key, value in metadata.dataset_keys.items()
        if key not in dataset_keys and (has_same_format or key in VALUE_KEYS)
    }
    keys = inherited_keys | dataset_keys | {"path": path}
    options = validate_model(FileOptions, keys, "dataset.")
    try:
        return build_matching_dataset(read_file(options), metadata.columns, options)
    except InputError as error:
        prefix = "" if path in str(error) else f"{path}: "
        settings = " ".join(f"dataset.{key}={value}" for key, value in inherited_keys.items())
        suffix = f" It was read with the fit's {settings}." if settings else ""
        raise InputError(f"{prefix}{error}{suffix}") from None


def predict_labels(model: FittedModel, data: Dataset) -> tuple[Array, float]:
    """Return each row's nearest center, and the inertia. This may overwrite `data.X`."""
    X = data.X
    if model.shift is not None and model.scale is not None:
        if is_sparse(X):
            check_table_size(X.shape[0], X.shape[1], X.dtype.itemsize)
            X = X.toarray()  # type: ignore[attr-defined]
        with np.errstate(over="ignore"):
            scale_columns(X, model.shift, model.scale)
        check_finite(X, model.metadata.columns.features, data.source_rows)
    distance = model.metadata.distance
    X = prepare_rows(X, distance, data.source_rows, in_place=True)
    return score_centers(X, model.centers, distance)
