"""The assignment step for stale rows that have group bounds, one block of rows at a time."""

from typing import Any

import numpy as np

from kbench.contract import Array

from .bounds import FIXED_POINT_SCALE, ROUND_UP_FACTOR
from .center_groups import GROUPS_PER_VECTOR, MAX_BOUND
from .group_bounds import (
    BOUND_UNIT,
    add_group_drift,
    compute_lower_bound,
    compute_upper_bound,
    get_score_conversion,
)
from .group_kernel import (
    BATCH_SIZE,
    compare_bounds,
    compute_min_scores,
    count_trailing_zeros,
    find_min_bound,
)
from .group_relabel import compute_score, relabel_row
from .jit import jit_inline
from .simd import prefetch_row
from .state import FitState
from .workspace import QUEUE_CAPACITY, GroupWorkspace

_PREFETCH_DISTANCE = 4  # rows
_FIXED_POINT_PER_BOUND = BOUND_UNIT * int(FIXED_POINT_SCALE)
_MASK_BITS = 64


@jit_inline
def assign_block(
    state: FitState, workspace: GroupWorkspace, neighbor_radius: Array, row_indices: Array
) -> int:
    """Update the labels and bounds of `row_indices`, and return how many rows changed cluster.

    Those rows and their previous labels are written to `workspace.moved_rows` and
    `workspace.previous_labels`.
    """
    groups = state.groups
    conversion = get_score_conversion(state)
    active_rows = workspace.active_rows
    active_count = _filter_rows(state, neighbor_radius, row_indices, active_rows)
    _enqueue_rows(state, workspace, active_count, conversion)
    for group in range(len(groups.boundaries) - 1):
        _scan_group(state, workspace, group, conversion)
    moved_rows = workspace.moved_rows
    pending_count = _filter_rows(state, neighbor_radius, active_rows[:active_count], moved_rows)
    moved_count = 0
    for i in range(pending_count):
        row_index = np.uint32(moved_rows[i])
        next_row = moved_rows[min(i + 1, pending_count - 1)]
        prefetch_row(state.X, next_row)
        previous_label = state.labels[row_index]
        relabel_row(state, workspace, row_index, conversion)
        _store_margin(state, neighbor_radius, row_index)
        moved_rows[moved_count] = row_index
        workspace.previous_labels[moved_count] = previous_label
        moved_count += state.labels[row_index] != previous_label
    return moved_count


@jit_inline
def _get_upper_bound(state: FitState, row_index: Any) -> Any:
    center_drift = state.groups.center_drift[np.uint32(state.labels[row_index])]
    return min(np.int64(np.uint32(state.groups.upper_bounds[row_index] + center_drift)), MAX_BOUND)


@jit_inline
def _store_margin(state: FitState, neighbor_radius: Array, row_index: Any) -> bool:
    """Derive the row's bound of bounds.py from its group bounds. Return whether it has a margin."""
    group_drift = state.groups.group_drift
    label = np.uint32(state.labels[row_index])
    upper_bound = _get_upper_bound(state, row_index)
    stored_bounds = state.groups.lower_bounds[row_index]
    lower_bound = find_min_bound(stored_bounds, group_drift, len(group_drift))
    margin = max(lower_bound - upper_bound, 0)
    fixed_point_margin = min(margin, MAX_BOUND) * _FIXED_POINT_PER_BOUND
    state.drift_limit[row_index] = state.cumulative_drift[label] + fixed_point_margin
    required_radius = np.float32(np.int32((lower_bound + upper_bound) * BOUND_UNIT * (margin > 0)))
    if required_radius > neighbor_radius[label]:
        neighbor_radius[label] = required_radius
    return bool(margin > 0)


@jit_inline
def _filter_rows(state: FitState, neighbor_radius: Array, row_indices: Array, output: Array) -> int:
    """Write the rows whose bounds do not prove their label to `output`, and return their count."""
    count = 0
    for i in range(len(row_indices)):
        output[np.uint64(count)] = row_indices[i]
        count += not _store_margin(state, neighbor_radius, np.uint32(row_indices[i]))
    return count


@jit_inline
def _enqueue_rows(
    state: FitState, workspace: GroupWorkspace, active_count: int, conversion: Any
) -> None:
    """Tighten each active row's upper bound, and queue the row for the groups within that bound."""
    groups = state.groups
    for group in range(len(groups.group_drift)):
        workspace.queue_lengths[group] = 0
    for i in range(active_count):
        next_row = workspace.active_rows[min(i + _PREFETCH_DISTANCE, active_count - 1)]
        prefetch_row(state.quantized_rows, next_row)
        row_index = np.uint32(workspace.active_rows[i])
        label = np.uint32(state.labels[row_index])
        workspace.scores[i] = compute_score(state, row_index, label)
        workspace.squared_norms[i] = groups.squared_norms[row_index]
        workspace.center_norms[i] = state.center_norms[label] * ROUND_UP_FACTOR
    for i in range(active_count):  # In a loop of its own, the conversion is vectorized.
        workspace.bounds[i] = compute_upper_bound(
            workspace.scores[i], workspace.squared_norms[i], workspace.center_norms[i], conversion
        )
    for i in range(active_count):
        row_index = np.uint32(workspace.active_rows[i])
        stored_bounds = groups.lower_bounds[row_index]
        bound = min(workspace.bounds[i], _get_upper_bound(state, row_index))
        center_drift = groups.center_drift[np.uint32(state.labels[row_index])]
        groups.upper_bounds[row_index] = bound - center_drift
        for first_group in range(0, len(stored_bounds), _MASK_BITS):
            mask = 0
            group_count = min(_MASK_BITS, len(stored_bounds) - first_group)
            for offset in range(0, group_count, GROUPS_PER_VECTOR):
                group = first_group + offset
                mask |= compare_bounds(stored_bounds, groups.group_drift, group, bound) << offset
            while mask:
                group = first_group + count_trailing_zeros(mask)
                mask &= mask - 1
                queue_end = group * QUEUE_CAPACITY + workspace.queue_lengths[np.uint64(group)]
                workspace.queues[np.uint64(queue_end)] = i
                workspace.queue_lengths[np.uint64(group)] += 1


@jit_inline
def _scan_group(state: FitState, workspace: GroupWorkspace, group: int, conversion: Any) -> None:
    """Recompute the bound of `group` for the rows in its queue."""
    groups = state.groups
    row_count = workspace.queue_lengths[group]
    if row_count == 0:
        return
    members = groups.members[groups.boundaries[group] : groups.boundaries[group + 1]]
    for i in range(row_count + BATCH_SIZE - 1):  # The last row pads the last batch.
        position = workspace.queues[np.uint64(group * QUEUE_CAPACITY + min(i, row_count - 1))]
        row_index = np.uint32(workspace.active_rows[position])
        workspace.queued_rows[i] = row_index
        workspace.queued_labels[i] = state.labels[row_index]
        workspace.squared_norms[i] = groups.squared_norms[row_index]
    for i in range(0, row_count, BATCH_SIZE):
        compute_min_scores(
            state.quantized_rows,
            state.quantized_rows.shape[1],
            workspace.queued_rows[i:],
            workspace.queued_labels[i:],
            state.quantized_centers,
            state.quantized_centers.shape[1],
            state.center_biases,
            members,
            len(members),
            workspace.scores[i:],
        )
    for i in range(row_count):  # In a loop of its own, the conversion is vectorized.
        squared_norm = workspace.squared_norms[i]
        workspace.bounds[i] = compute_lower_bound(workspace.scores[i], squared_norm, conversion)
    group_drift = groups.group_drift[group]
    for i in range(row_count):
        stored_bound = add_group_drift(workspace.bounds[i], group_drift)
        groups.lower_bounds[np.uint32(workspace.queued_rows[i]), np.uint64(group)] = stored_bound
