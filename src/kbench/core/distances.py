"""Squared distances: exact values from float64 differences, and estimates from matrix products.

An estimate is used only to exclude a candidate. Any candidate within the estimate's error bound is
recomputed exactly, so no result depends on the BLAS kernel or on the thread count.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike

from kbench.contract import Array

_CACHE_BLOCK_SIZE = 1 << 16  # elements
_MIN_BLOCK_ROWS = 16
_SMALL_UFUNC_BUFFER_SIZE = 256
# Up to this many features, differences are as fast as a matrix product.
_MAX_DIRECT_FEATURES = 6
# A squared distance below this fraction of its terms has lost too many digits to cancellation.
CANCELLATION_THRESHOLD = 1e-4


def iter_row_blocks(
    row_count: int, row_size: int, block_size: int = _CACHE_BLOCK_SIZE
) -> Iterator[slice]:
    """Split rows of `row_size` elements into slices of about `block_size` elements."""
    rows_per_block = max(_MIN_BLOCK_ROWS, block_size // row_size)
    return (slice(start, start + rows_per_block) for start in range(0, row_count, rows_per_block))


@contextmanager
def disable_ufunc_buffering() -> Iterator[None]:
    """Stop NumPy from copying short rows into its buffer, which makes broadcasts 3x slower."""
    with np.errstate():  # restores the buffer size on exit
        np.setbufsize(_SMALL_UFUNC_BUFFER_SIZE)
        yield


def compute_squared_distances(A: Array, B: Array) -> Array:
    """Return the float64 matrix of squared distances from the rows of A to the rows of B."""
    # Imported lazily, so that a sweep starts its child processes without waiting for SciPy.
    from scipy.spatial.distance import cdist

    squared_distances: Array = cdist(A, B, "sqeuclidean")
    return squared_distances


def compute_euclidean_distances(X: Array, centers: Array, out: Array) -> None:
    """Write the distances from the rows of X to float64 `centers` to `out`, to about ten digits."""
    row_count, feature_count = X.shape
    origin = centers.mean(axis=0)
    normals, bias, _ = compute_affine_terms(centers - origin, np.zeros(feature_count))
    for block in iter_row_blocks(row_count, max(len(centers), feature_count)):
        if feature_count <= _MAX_DIRECT_FEATURES:
            squared_distances = compute_squared_distances(X[block], centers)
        else:
            centered_rows = X[block] - origin
            squared_distances = centered_rows @ normals.T
            norm_sums = compute_squared_norms(centered_rows)[:, None] + bias
            squared_distances += norm_sums
            is_inexact = (squared_distances <= CANCELLATION_THRESHOLD * norm_sums).any(axis=1)
            squared_distances[is_inexact] = compute_squared_distances(X[block][is_inexact], centers)
        np.sqrt(squared_distances, out=out[block])


def compute_squared_norms(vectors: Array) -> Array:
    """Return the squared Euclidean norm of each row."""
    squared_norms: Array = np.einsum("ij,ij->i", vectors, vectors)
    return squared_norms


def compute_affine_terms(points: Array, origin: Array) -> tuple[Array, Array, Array]:
    """Return each point's `normal`, its `bias` and its `radius`, the distance from `origin`.

    For any x, |x - point|^2 = |x - origin|^2 + normal . x + bias. The rounding error then grows
    with |x| times the radius, not with |x|^2, and no centered copy of X is needed.
    """
    offsets = points - origin
    squared_radii = compute_squared_norms(offsets)
    normals = -2 * offsets
    bias = squared_radii + 2 * (offsets @ origin)
    return normals, bias, np.sqrt(squared_radii)


def compute_error_bound(feature_count: int, dtype: DTypeLike) -> float:
    """Return the error bound of `normal . x + bias` in `dtype`, relative to its terms.

    A dot product of d terms has an error of at most d u |x||y| in any order of addition (Higham
    2002, section 3.1). The remainder covers the casts, the subsequent sums and the rounding of the
    exact distances.
    """
    safety_factor = 1 if dtype == np.float32 else 4
    return (feature_count + 8) * float(np.finfo(dtype).eps) * safety_factor


def is_product_safe(dtype: DTypeLike, *magnitudes: float) -> bool:
    """Return whether products of `magnitudes` neither overflow nor underflow in `dtype`."""
    max_magnitude = float(np.finfo(dtype).max) ** (1 / 3)
    return all(1 / max_magnitude < magnitude < max_magnitude for magnitude in magnitudes)
