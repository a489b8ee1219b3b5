"""Rejects arrays whose squared distances are not representable in floating point."""

import math
from collections.abc import Sequence

import numpy as np

from kbench.contract import Array
from kbench.core.matrix import Matrix, is_sparse
from kbench.errors import InputError

_VALUES_PER_BLOCK = 1 << 17


def check_finite(
    X: Matrix, column_names: Sequence[str] | None = None, row_numbers: Array | None = None
) -> None:
    """Raise `InputError` at the first NaN, infinity or value that is too large to square.

    Args:
        X: An n x d array or CSR matrix of float32 or float64.
        column_names: The names that the message uses for columns. The default is their indices.
        row_numbers: The numbers of the rows in their source. The default is their indices.
    """
    if is_within_range(X):
        return
    max_magnitude = _compute_max_magnitude(X)
    first_invalid_index = int(np.argmin(np.abs(_get_stored_values(X)) <= max_magnitude))
    if is_sparse(X):
        row_index = int(X.indptr.searchsorted(first_invalid_index, side="right")) - 1
        column_index = int(X.indices[first_invalid_index])
    else:
        row_index, column_index = divmod(first_invalid_index, X.shape[1])
    value = X[row_index, column_index]
    row = row_index if row_numbers is None else row_numbers[row_index]
    column = column_index if column_names is None else column_names[column_index]
    location = f"Row {row} (from 0), column {column}"
    if not np.isfinite(value):
        description = "NaN" if np.isnan(value) else "infinite"
        raise InputError(f"{location} is {description}. k-means requires finite values.")
    raise InputError(
        f"{location} is {value:.3g}. Squared distances overflow {X.dtype} above "
        f"{max_magnitude:.3g}: rescale the column, or remove the row if the value is a "
        "placeholder for missing data."
    )


def check_underflow(X: Matrix) -> None:
    """Raise `InputError` if the rows of a finite X differ, but too little to square.

    At the limit, a squared distance of `eps` times the squared range is still a normal number.
    """
    dtype_info = np.finfo(X.dtype)
    min_range = math.sqrt(float(dtype_info.tiny) / float(dtype_info.eps))
    if abs(X[-1:] - X[:1]).max() >= min_range:  # the usual case, without a pass over X
        return
    max_range = (X.max(axis=0) - X.min(axis=0)).max()
    if 0 < max_range < min_range:
        raise InputError(
            f"The largest range of a feature is {max_range:.3g}. Squared distances underflow "
            f"{X.dtype} below a range of {min_range:.3g}: multiply the data by a constant, or "
            "standardize it (dataset.scale=true for a file or a database)."
        )


def is_within_range(X: Matrix) -> bool:
    """Return whether `check_finite` accepts X, without allocating an array."""
    values = _get_stored_values(X)
    if values.size == 0:
        return True
    max_magnitude = _compute_max_magnitude(X)
    # In blocks, so that `max` reads from the CPU cache what `min` has read from memory.
    block_count = -(-values.size // _VALUES_PER_BLOCK) if values.flags.c_contiguous else 1
    blocks = np.array_split(values, min(block_count, len(values)))
    # A comparison with NaN is false.
    return all(-max_magnitude <= block.min() and block.max() <= max_magnitude for block in blocks)


def _get_stored_values(X: Matrix) -> Array:
    values: Array = X.data if is_sparse(X) else X
    return values


def _compute_max_magnitude(X: Matrix) -> float:
    # A squared distance must fit the dtype of X, and the sum of n of them must fit float64.
    row_count, feature_count = X.shape
    max_squared_distance = min(
        float(np.finfo(X.dtype).max), float(np.finfo(np.float64).max) / row_count
    )
    return math.sqrt(max_squared_distance / feature_count) / 2
