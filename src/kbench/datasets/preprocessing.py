"""Builds, filters and standardizes the feature matrix without a second copy of it."""

from collections.abc import Iterator

import numpy as np

from kbench.contract import Array

_MAX_EXACT_FLOAT32_INTEGER = 2**24
_VALUES_PER_BLOCK = 2**17
_MIN_ROWS_PER_BLOCK = 256


def stack_columns(columns: list[Array]) -> Array:
    """Return the matrix with these columns, as float32 if that is lossless."""
    base_matrix = _find_base_matrix(columns)
    if base_matrix is not None:
        return base_matrix
    dtype = np.float32 if _can_use_float32(columns) else np.float64
    X = np.empty((len(columns[0]), len(columns)), dtype)
    for block in _iter_cache_blocks(X):
        X[block] = np.array([column[block] for column in columns], X.dtype).T
    return X


def _can_use_float32(columns: list[Array]) -> bool:
    """Whether there is a float column, none is wider than float32, and all integers fit."""
    float_sizes = [column.itemsize for column in columns if column.dtype.kind == "f"]
    if not float_sizes or max(float_sizes) > np.dtype(np.float32).itemsize:
        return False
    return all(
        max(-int(column.min()), int(column.max())) <= _MAX_EXACT_FLOAT32_INTEGER
        for column in columns
        if column.dtype.kind in "iu"
    )


def _find_base_matrix(columns: list[Array]) -> Array | None:
    """Return the C-contiguous float matrix of which `columns` are views, in order, or None."""
    base = columns[0].base
    if not isinstance(base, np.ndarray) or base.shape[1:] != (len(columns),):
        return None
    if not base.flags.c_contiguous or base.dtype not in ("f4", "f8"):
        return None
    matrix = base[: len(columns[0])]
    for column, matrix_column in zip(columns, matrix.T, strict=True):
        if _get_memory_layout(column) != _get_memory_layout(matrix_column):
            return None
    return matrix


def _get_memory_layout(array: Array) -> tuple[object, ...]:
    return array.ctypes.data, array.shape, array.strides, array.dtype


def compact_rows(X: Array, row_indices: Array) -> Array:
    """Move the rows at the ascending `row_indices` to the start of `X`, and return that view."""
    compacted = X[: len(row_indices)]
    for block in _iter_cache_blocks(compacted):
        compacted[block] = X[row_indices[block]]
    return compacted


def standardize_columns(X: Array) -> tuple[Array, Array]:
    """Scale each column in place to mean 0 and variance 1. Return the means and the divisors."""
    minimum, maximum = X.min(axis=0), X.max(axis=0)
    # The mean of a constant column can have a rounding error, which scaling would amplify.
    mean = np.where(minimum == maximum, minimum, X.mean(axis=0, dtype=np.float64))
    # Division by a power of two is exact, and keeps the squares of tiny values from underflowing.
    _, exponent = np.frexp(maximum - minimum)
    unit = np.ldexp(1.0, exponent)
    sum_of_squares = np.zeros(X.shape[1])
    for block in _iter_cache_blocks(X):
        sum_of_squares += np.square((X[block] - mean) / unit).sum(axis=0)
    variance = np.where(sum_of_squares == 0, 1.0, sum_of_squares / len(X))
    standard_deviation = unit * np.sqrt(variance)
    scale_columns(X, mean, standard_deviation)
    return mean, standard_deviation


def scale_columns(X: Array, shift: Array, scale: Array) -> None:
    """Subtract `shift` from each row and divide it by `scale`, in place."""
    for block in _iter_cache_blocks(X):
        X[block] = (X[block] - shift) / scale


def _iter_cache_blocks(X: Array) -> Iterator[slice]:
    """Yield slices of rows that fit in the CPU cache, unless the rows are very long."""
    rows_per_block = max(_VALUES_PER_BLOCK // X.shape[1], _MIN_ROWS_PER_BLOCK)
    for start in range(0, len(X), rows_per_block):
        yield slice(start, start + rows_per_block)
