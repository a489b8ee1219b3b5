"""Access to the rows of a dense or CSR matrix, so that each kernel is written once for both."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

from kbench.contract import Array

from ..fast.distance import subtract_strictly
from ..fast.jit import compile_entry_point, jit_fastmath, jit_inline
from ..fast.state import make_read_only
from ..lloyd_common import is_sparse

# `compile_entry_point` hashes only the sources of `fast`.
_SOURCES = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
_SOURCE_HASH = hashlib.sha256(b"".join(_SOURCES)).hexdigest()[:16]
_NO_INDICES = np.empty(0, np.uint32)
_compiled_kernels: dict[tuple[Callable[..., Any], str], Any] = {}


class Rows(NamedTuple):
    """X and its weights. `values` is the dense matrix, or the nonzeros of the CSR matrix."""

    values: Array
    indices: Array
    indptr: Array
    weights: Array
    is_spherical: bool


def create_rows(X: Any, weights: Array | None, distance: str) -> Rows:
    """Return `Rows` whose Numba type depends only on the dtype of X and on whether it is sparse."""
    values, indices, indptr = X, _NO_INDICES, _NO_INDICES
    if is_sparse(X):
        values, indices, indptr = X.data, X.indices, X.indptr
    dtype = np.float32 if X.dtype == np.float32 else np.float64
    return Rows(
        values=make_read_only(values, dtype),
        indices=indices.astype(np.uint32),
        indptr=indptr.astype(np.uint64),
        weights=np.ones(X.shape[0]) if weights is None else np.array(weights, np.float64),
        is_spherical=distance == "cosine",
    )


def run_kernel(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return the compiled `function(*arguments)`, without Numba's slow dispatch on the types.

    Only the type of the first argument may differ between calls, and only if that is `Rows`.
    """
    rows = arguments[0]
    variant = f"{rows.values.dtype.char}{rows.values.ndim}" if isinstance(rows, Rows) else ""
    if (function, variant) not in _compiled_kernels:
        signature = tuple(map(numba.typeof, arguments))
        dispatcher = compile_entry_point(function, f"{variant}_{_SOURCE_HASH}")
        _compiled_kernels[function, variant] = dispatcher.compile(signature)
    return _compiled_kernels[function, variant](*arguments)


@jit_fastmath
def compute_row_distance(
    values: Array, rows: Rows, row: int, vector: Array, scale: float, squared_norm: float
) -> float:
    """Return the squared distance from `row` to `scale * vector`.

    `values` is `rows.values`: Numba prunes a branch only on the `ndim` of an argument.
    `squared_norm` is that of `vector`, and only sparse rows need it.
    """
    total = 0.0
    if values.ndim == 2:
        for j in range(len(vector)):
            total += subtract_strictly(values[row, j], scale * vector[j]) ** 2
    else:
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            total += values[entry] * (values[entry] - 2 * scale * vector[rows.indices[entry]])
        total = max(total + scale * scale * squared_norm, 0.0)
    return total


@jit_inline
def add_row(values: Array, rows: Rows, row: int, vector: Array, weight: float) -> float:
    """Add `weight` times `row` to `vector`. For a sparse row, return the change of |vector|^2."""
    norm_change = 0.0
    if values.ndim == 2:
        for j in range(len(vector)):
            vector[j] += weight * values[row, j]
    else:
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            increment = weight * values[entry]
            norm_change += increment * (2 * vector[rows.indices[entry]] + increment)
            vector[rows.indices[entry]] += increment
    return norm_change
