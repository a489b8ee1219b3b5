"""The update step on CSR rows. It touches only the clusters that gained or lost a row."""

import math

import numpy as np

from kbench.contract import Array

from ..lloyd_common import MIN_MEAN_LENGTH
from .jit import jit_fastmath, jit_inline, jit_kernel
from .sparse_state import SparseRows, SparseState

_TILE_FEATURE_COUNT = 256  # This many rows of a block fit the L1 cache.


def compute_row_norms(X: SparseRows, row_norms: Array) -> None:
    for row in range(len(row_norms)):
        row_norms[row] = _compute_squared_length(X.data[X.indptr[row] : X.indptr[row + 1]], 1.0)


def load_centers(state: SparseState, centers: Array) -> None:
    """Replace the centers, as a move that the bounds account for."""
    for center in range(len(centers)):
        _move_center(state, center, centers[center], 1.0)
    _fill_blocks(state)


def update_centers(state: SparseState, masses: Array, is_spherical: bool) -> float:
    """Move the centers to those of `state.labels`, and return their summed squared shift.

    `masses` has the weighted length of each cluster's rows.
    """
    _update_sums(state, masses)
    squared_shift = 0.0
    for center in range(len(state.centers)):
        state.drift[center] = 0
        divisor = state.cluster_weights[center]
        if not state.is_dirty[center] or divisor == 0:
            continue
        if is_spherical:
            mean_length = math.sqrt(_compute_squared_length(state.sums[center], 1 / divisor))
            if mean_length <= MIN_MEAN_LENGTH:
                continue
            divisor *= mean_length
        squared_shift += _move_center(state, center, state.sums[center], divisor)
        state.is_dirty[center] = False
    _fill_blocks(state)
    return squared_shift


@jit_kernel
def _update_sums(state: SparseState, masses: Array) -> None:
    """Add and subtract the reassigned rows. Recompute a sum if they outweigh its own rows."""
    for row in range(len(state.labels)):
        if state.labels[row] != state.summed_labels[row]:
            mass = state.weights[row] * math.sqrt(state.row_norms[row])
            for center in (state.labels[row], state.summed_labels[row]):
                state.moved_mass[center] += mass
                state.is_dirty[center] = True
    for center in range(len(masses)):
        if state.is_dirty[center] and state.moved_mass[center] >= masses[center]:
            state.moved_mass[center] = np.inf
            for feature in range(state.sums.shape[1]):
                state.sums[center, feature] = 0
    for row in range(len(state.labels)):
        label = state.labels[row]
        old_label = state.summed_labels[row]
        if label != old_label or state.moved_mass[label] == np.inf:
            _add_row(state.X, row, state.weights[row], state.sums[label])
        if label != old_label and state.moved_mass[old_label] != np.inf:
            _add_row(state.X, row, -state.weights[row], state.sums[old_label])
        state.summed_labels[row] = label
    for center in range(len(masses)):
        if state.moved_mass[center] == np.inf:
            state.moved_mass[center] = 0


@jit_inline
def _add_row(X: SparseRows, row: int, weight: float, total: Array) -> None:
    values = X.data[X.indptr[row] : X.indptr[row + 1]]
    columns = X.indices[X.indptr[row] : X.indptr[row + 1]]
    for entry in range(len(values)):
        total[np.uintp(columns[entry])] += weight * values[entry]


@jit_fastmath
def _compute_squared_length(vector: Array, factor: float) -> float:
    total = 0.0
    for index in range(len(vector)):
        value = factor * vector[index]
        total += value * value
    return total


@jit_fastmath
def _move_center(state: SparseState, center: int, total: Array, divisor: float) -> float:
    """Set the center to `total / divisor`, and return its squared shift."""
    coordinates = state.centers[center]
    squared_shift = 0.0
    squared_length = 0.0
    for feature in range(len(total)):
        value = total[feature] / divisor
        squared_shift += (value - coordinates[feature]) ** 2
        squared_length += value * value
        coordinates[feature] = value
    state.center_norms[center] = squared_length
    state.drift[center] = math.sqrt(squared_shift) * (1 + state.relative_error)
    return squared_shift


@jit_kernel
def _fill_blocks(state: SparseState) -> None:
    """Copy the centers that have moved to `state.blocks`."""
    k, feature_count = state.centers.shape
    block_width = state.blocks.shape[2]
    for start in range(0, feature_count, _TILE_FEATURE_COUNT):
        tile = slice(start, start + _TILE_FEATURE_COUNT)
        for center in range(k):
            if state.drift[center] > 0:
                coordinates = state.centers[center][tile]
                block = state.blocks[center // block_width][tile]
                lane = np.uintp(center % block_width)
                for feature in range(len(coordinates)):
                    block[feature, lane] = coordinates[feature] * state.scale
