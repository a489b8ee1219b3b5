"""Operations that apply to both forms of X: a dense array, and a SciPy CSR matrix."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from kbench.contract import Array
from kbench.core.distances import iter_row_blocks
from kbench.utils.hashing import compute_hash

# A C-contiguous array, or a `csr_array` with sorted, unique indices. SciPy has no type hints.
Matrix: TypeAlias = Any

_SPARSE_BLOCK_SIZE = 1 << 18  # elements


def is_sparse(value: object) -> bool:
    """Return whether `value` is a SciPy sparse matrix, without importing SciPy."""
    sparse_module = sys.modules.get("scipy.sparse")
    return sparse_module is not None and bool(sparse_module.issparse(value))


def get_component_arrays(X: Matrix) -> tuple[Array, ...]:
    """Return the arrays that hold X: itself, or its `data`, `indices` and `indptr`."""
    return (X.data, X.indices, X.indptr) if is_sparse(X) else (X,)


def compute_matrix_hash(X: Matrix, *other_parts: object) -> str:
    """Return the `compute_hash` of the contents of X and `other_parts`."""
    shape_parts = [X.shape] if is_sparse(X) else []
    return compute_hash(*shape_parts, *get_component_arrays(X), *other_parts)


def build_csr(data: Array, indices: Array, indptr: Array, shape: tuple[int, ...]) -> Matrix:
    """Return a CSR matrix that shares these arrays, whose indices must be sorted and unique."""
    from scipy.sparse import csr_array

    # The constructor would copy an array that is a small view of a larger one.
    X = csr_array(shape, dtype=data.dtype)
    X.data, X.indices, X.indptr = data, indices, indptr
    X.has_canonical_format = True
    return X


def convert_to_canonical_csr(X: Matrix) -> Matrix:
    """Return a CSR matrix with sorted, unique indices. It shares X's arrays if they qualify."""
    X = X.tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return build_csr(X.data[: X.nnz], X.indices[: X.nnz], X.indptr, X.shape)


def create_read_only_view(X: Matrix) -> Matrix:
    """Return a new object on the memory of X, through which no value can be written."""
    views = [array.view() for array in get_component_arrays(X)]
    for view in views:
        view.flags.writeable = False
    return build_csr(views[0], views[1], views[2], X.shape) if is_sparse(X) else views[0]


def get_row_range(X: Matrix, rows: slice) -> Matrix:
    """Return `X[rows]` for consecutive rows, without copying the values."""
    if not is_sparse(X):
        return X[rows]
    start, stop, _ = rows.indices(X.shape[0])
    indptr = X.indptr[start : stop + 1]
    entries = slice(indptr[0], indptr[-1])
    shape = (stop - start, X.shape[1])
    return build_csr(X.data[entries], X.indices[entries], indptr - indptr[0], shape)


def iter_sparse_row_blocks(X: Matrix, row_size: int = 1) -> Iterator[tuple[slice, Matrix]]:
    """Yield slices of rows with their views. Each row counts as its nonzeros plus `row_size`."""
    row_count = X.shape[0]
    cumulative_sizes = X.indptr + row_size * np.arange(row_count + 1, dtype=np.int64)
    thresholds = np.arange(0, cumulative_sizes[-1], _SPARSE_BLOCK_SIZE)
    boundaries = np.union1d(cumulative_sizes.searchsorted(thresholds), [row_count])
    for start, stop in pairwise(boundaries.tolist()):
        block = slice(start, stop)
        yield block, get_row_range(X, block)


def take_dense_rows(X: Matrix, indices: Array) -> Array:
    """Return `X[indices]` as a dense array. `indices` may have any shape."""
    indices = np.asarray(indices)
    rows: Array = X[indices.ravel()].toarray() if is_sparse(X) else X[indices]
    return rows.reshape(*indices.shape, X.shape[1])


def sum_row_entries(X: Matrix, values: Array) -> Array:
    """Return each row's float64 sum of `values`, which has one element for each entry of CSR X."""
    row_count = X.shape[0]
    entry_rows = np.repeat(np.arange(row_count), np.diff(X.indptr))
    return np.bincount(entry_rows, values, minlength=row_count).astype(np.float64, copy=False)


def compute_row_squared_norms(X: Matrix) -> Array:
    """Return the squared Euclidean norm of each row, in float64."""
    if not is_sparse(X):
        dense_norms: Array = np.einsum("ij,ij->i", X, X, dtype=np.float64)
        return dense_norms
    squared_norms = np.empty(X.shape[0])
    for block, rows in iter_sparse_row_blocks(X):
        squared_norms[block] = sum_row_entries(rows, np.square(rows.data, dtype=np.float64))
    return squared_norms


def compute_column_means(X: Matrix) -> Array:
    """Return the mean of each column, in float64."""
    if not is_sparse(X):
        dense_means: Array = X.mean(axis=0, dtype=np.float64)
        return dense_means
    sums = np.zeros(X.shape[1])
    for _, rows in iter_sparse_row_blocks(X):
        np.add.at(sums, rows.indices, rows.data.astype(np.float64))
    means: Array = sums / X.shape[0]
    return means


def sum_squared_deviations(X: Matrix) -> Array:
    """Return each column's sum of squared deviations from its mean, in float64."""
    row_count, feature_count = X.shape
    means = compute_column_means(X)
    sums = np.zeros(feature_count)
    if not is_sparse(X):
        for block in iter_row_blocks(row_count, feature_count):
            deviations = X[block] - means
            sums += np.einsum("ij,ij->j", deviations, deviations)
        return sums
    zero_counts = np.full(feature_count, row_count)
    for _, rows in iter_sparse_row_blocks(X):
        np.add.at(sums, rows.indices, np.square(rows.data - means[rows.indices]))
        np.subtract.at(zero_counts, rows.indices, 1)
    sums += zero_counts * np.square(means)
    return sums
