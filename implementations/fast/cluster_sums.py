"""Each cluster's sum in float64, updated only for the rows that changed cluster."""

from typing import Any

import numpy as np

from kbench.contract import Array

from .jit import jit_fastmath, jit_inline, jit_kernel
from .state import EXTRA_COLUMN_COUNT, HAS_SUMS, MAGNITUDE_COLUMN, WEIGHT_COLUMN, FitState

# Subtracting a row does not undo the rounding error of adding it. So a sum is recomputed once its
# weight or its magnitude is this many times below its peak, which loses at most 6 bits.
_MAX_CANCELLATION_RATIO = 64


@jit_inline
def _get_weight(state: FitState, row_index: Any) -> float:
    return state.weights[row_index] if len(state.weights) else 1.0


@jit_fastmath
def _add_row(total: Array, row: Array, weight: float) -> None:
    magnitude = 0.0
    for j in range(len(row)):
        total[j] += weight * row[j]
        magnitude += abs(np.float64(row[j]))
    total[WEIGHT_COLUMN] += weight
    total[MAGNITUDE_COLUMN] += weight * magnitude


@jit_inline
def _add_to_delta(deltas: Array, is_dirty: Array, cluster: Any, row: Array, weight: float) -> None:
    delta = deltas[cluster]
    if not is_dirty[cluster]:
        is_dirty[cluster] = True
        for j in range(len(delta)):
            delta[j] = 0
    _add_row(delta, row, weight)


@jit_inline
def record_reassignments(
    state: FitState, chunk: int, row_indices: Array, previous_labels: Array, count: int
) -> None:
    """Move `count` rows from `previous_labels` to their current labels in the deltas of `chunk`."""
    if state.flags[HAS_SUMS] and len(state.summed_labels) == 0:
        for i in range(count):
            _move_row(state, chunk, np.uint32(row_indices[i]), np.uint32(previous_labels[i]))


@jit_inline
def _move_row(state: FitState, chunk: Any, row_index: Any, previous_label: Any) -> None:
    deltas, is_dirty = state.deltas[chunk], state.is_dirty[chunk]
    row = state.X[row_index]
    weight = _get_weight(state, row_index)
    if previous_label < len(state.centers):
        _add_to_delta(deltas, is_dirty, previous_label, row, -weight)
    _add_to_delta(deltas, is_dirty, np.uint32(state.labels[row_index]), row, weight)


@jit_kernel
def reduce_deltas(state: FitState) -> tuple[bool, bool]:
    """Add the deltas to the sums, in chunk order.

    Returns whether any label changed, and whether any cluster is empty.
    """
    for i in range(len(state.summed_labels)):
        if state.summed_labels[i] != state.labels[i]:
            _move_row(state, np.int64(0), np.uint32(i), np.uint32(state.summed_labels[i]))
            state.summed_labels[i] = state.labels[i]
    labels_changed = False
    has_cancellation = False
    for cluster in range(len(state.sums)):
        total = state.sums[cluster]
        for chunk in range(len(state.deltas)):
            if state.is_dirty[chunk, cluster]:
                state.is_dirty[chunk, cluster] = False
                labels_changed = True
                delta = state.deltas[chunk, cluster]
                for j in range(len(total)):
                    total[j] += delta[j]
        for j in (WEIGHT_COLUMN, MAGNITUDE_COLUMN):
            if total[j] * _MAX_CANCELLATION_RATIO < state.peak_sums[cluster, j]:
                has_cancellation = True
                state.is_dirty[0, cluster] = True
            state.peak_sums[cluster, j] = max(state.peak_sums[cluster, j], total[j])
    if has_cancellation:
        recompute_sums(state)
    has_empty_cluster = False
    for cluster in range(len(state.sums)):
        has_empty_cluster |= state.sums[cluster, WEIGHT_COLUMN] == 0
    return labels_changed, has_empty_cluster


@jit_kernel
def recompute_sums(state: FitState) -> None:
    """Recompute the sums of the clusters that are set in `state.is_dirty[0]`, and clear it."""
    is_dirty = state.is_dirty[0]
    for cluster in range(len(state.sums)):
        if is_dirty[cluster]:
            for j in range(state.sums.shape[1]):
                state.sums[cluster, j] = 0
    for i in range(len(state.X)):
        if is_dirty[state.labels[i]]:
            _add_row(state.sums[state.labels[i]], state.X[i], _get_weight(state, i))
    for cluster in range(len(state.sums)):
        if is_dirty[cluster]:
            is_dirty[cluster] = False
            for j in range(-EXTRA_COLUMN_COUNT, 0):
                state.peak_sums[cluster, j] = state.sums[cluster, j]
