"""The arrays of a fit on a CSR matrix."""

import math
from typing import Any, NamedTuple

import numpy as np

from kbench.contract import Array

from .simd import CACHE_LINE_BYTES
from .sparse_product import BLOCK_WIDTHS
from .state import make_read_only


class SparseRows(NamedTuple):
    """The read-only arrays of a CSR matrix."""

    data: Array
    indices: Array
    indptr: Array


class SparseState(NamedTuple):
    """Everything that the kernels read and write. A group is `group_blocks` consecutive blocks.

    Attributes:
        row_norms, center_norms: Squared lengths.
        relative_error: The float64 error of a squared distance, as a fraction of their sum.
        scale: A power of two that brings the rows and the centers into the range of float32.
        blocks: `centers * scale` in float32, indexed by block, feature and center in the block.
        upper_bounds: At least the distance from each row to its center.
        lower_bounds: At most the distance from each row to any other center of each group.
        drift: How far each center has moved since the bounds were updated.
        sums, cluster_weights: Of the rows that have each value of `summed_labels`.
        moved_mass: The weighted length of the rows that were added to or subtracted from each sum
            since it was recomputed. It bounds the sum's rounding error.
        is_dirty: Whether a center may differ from the one that its sum gives.
    """

    X: SparseRows
    weights: Array
    row_norms: Array
    relative_error: float
    scale: float
    group_blocks: int
    center_groups: Array
    centers: Array
    center_norms: Array
    blocks: Array
    labels: Array
    upper_bounds: Array
    lower_bounds: Array
    drift: Array
    summed_labels: Array
    sums: Array
    cluster_weights: Array
    moved_mass: Array
    is_dirty: Array


def view_sparse_rows(X: Any) -> SparseRows:
    """Return read-only views, so that every input has the same Numba type."""
    return SparseRows(*map(make_read_only, (X.data, X.indices, X.indptr)))


def create_sparse_state(
    X: SparseRows,
    weights: Array,
    row_norms: Array,
    relative_error: float,
    scale: float,
    center_shape: tuple[int, ...],
) -> SparseState:
    """Return a state whose centers are zeros, and whose bounds exclude no center."""
    row_count = len(weights)
    k, feature_count = center_shape
    block_width = next((width for width in BLOCK_WIDTHS if width >= k), BLOCK_WIDTHS[-1])
    block_count = -(-k // block_width)
    # At most one bound for each nonzero, so that memory does not grow with n times k.
    blocks_per_group = -(-block_count // max(1, len(X.data) // row_count))
    group_size = blocks_per_group * block_width
    return SparseState(
        X=X,
        weights=weights,
        row_norms=row_norms,
        relative_error=relative_error,
        scale=scale,
        group_blocks=blocks_per_group,
        center_groups=np.arange(k) // group_size,
        centers=np.zeros(center_shape),
        center_norms=np.zeros(k),
        blocks=_allocate_aligned_blocks((block_count, feature_count, block_width)),
        labels=np.zeros(row_count, np.int32),
        upper_bounds=np.full(row_count, np.inf),
        lower_bounds=np.zeros((row_count, -(-k // group_size))),
        drift=np.zeros(k),
        summed_labels=np.zeros(row_count, np.int32),
        sums=np.zeros(center_shape),
        cluster_weights=np.zeros(k),
        moved_mass=np.full(k, np.inf),
        is_dirty=np.ones(k, bool),
    )


def _allocate_aligned_blocks(shape: tuple[int, ...]) -> Array:
    size = math.prod(shape)
    buffer = np.zeros(size + CACHE_LINE_BYTES, np.float32)
    offset = -buffer.ctypes.data % CACHE_LINE_BYTES // buffer.itemsize
    return buffer[offset : offset + size].reshape(shape)
