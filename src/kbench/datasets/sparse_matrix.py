"""Converts any SciPy sparse matrix to the validated CSR form that a `Dataset` holds."""

from typing import Any

import numpy as np

from kbench.core.array_validation import check_finite, check_underflow
from kbench.datasets.size_limit import check_memory
from kbench.errors import InputError

# An entry of `indptr`; and a feature's name with its entry in a tuple.
_BYTES_PER_ROW = 8
_BYTES_PER_FEATURE = 64


def convert_to_csr(matrix: Any) -> Any:
    """Return a `csr_array` of finite floats with sorted, unique indices. It may reuse `matrix`.

    Raises:
        ValueError: The index arrays are inconsistent.
        InputError: The shape, the dtype or a value is invalid.
    """
    from scipy.sparse import csr_array

    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"The sparse matrix has the shape {matrix.shape} and the dtype {matrix.dtype}. "
            "It needs real numbers, with one row for each point."
        )
    row_count, feature_count = matrix.shape
    byte_count = row_count * _BYTES_PER_ROW + feature_count * _BYTES_PER_FEATURE
    check_memory(f"A sparse matrix of the shape {matrix.shape}", byte_count)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)  # SciPy's native code trusts the indices.
    # Converted first, because the sum of duplicate entries can overflow an integer dtype.
    dtype = np.float32 if matrix.dtype == np.float32 else np.float64
    X = csr_array(matrix.astype(dtype, copy=False))
    X.sum_duplicates()
    if max(X.nnz, *X.shape) <= np.iinfo(np.int32).max:
        X.indices = X.indices.astype(np.int32, copy=False)
        X.indptr = X.indptr.astype(np.int32, copy=False)
    check_finite(X)
    check_underflow(X)
    return X
