"""The assignment step for one chunk of rows, one tile at a time."""

import numpy as np

from kbench.contract import Array

from .bounds import ROUND_UP_FACTOR, convert_to_fixed_point, find_stale_rows
from .cluster_sums import record_reassignments
from .distance_kernel import scan_tile
from .group_assign import assign_block
from .group_bounds import initialize_group_bounds
from .jit import jit_inline, jit_kernel
from .quantization import quantize_rows
from .screening import compute_margins, recheck_row
from .simd import LANES, prefetch_row
from .state import IS_LABELED, IS_QUANTIZED, FitState
from .workspace import MAX_BLOCK_SIZE, ThreadWorkspace, partition_buffer, partition_group_buffer

_BLOCK_COORDINATE_COUNT = 2**17


@jit_kernel
def assign_chunk(state: FitState, scratch_buffer: Array, chunk: int) -> None:
    """Update the labels of the stale rows of `chunk`. The first pass also quantizes the rows."""
    is_first_pass = not state.flags[IS_LABELED]
    needs_quantization = not state.flags[IS_QUANTIZED]
    has_groups = len(state.groups.members) > 0
    n, k, chunk_count = len(state.X), len(state.centers), len(state.moments)
    start = n * chunk // chunk_count
    stop = n * (chunk + 1) // chunk_count
    workspace = partition_buffer(scratch_buffer, k)
    neighbor_radius = state.neighbor_radius[chunk]
    for cluster in range(k):
        neighbor_radius[cluster] = state.neighbor_radius[chunk_count, cluster]
    if is_first_pass:
        stale_count = stop - start
        labels = state.labels[start:stop]
        for i in range(stale_count):
            workspace.stale_rows[i] = start + i
            labels[i] = k
    else:
        stale_count = find_stale_rows(
            state.drift_limit,
            state.labels,
            state.cumulative_drift,
            start,
            stop,
            workspace.stale_rows,
        )
    if stale_count == 0:
        return
    if has_groups and not is_first_pass:
        group_buffer = workspace.stale_rows[n // chunk_count + 1 :]
        _assign_blocks(state, group_buffer, chunk, workspace.stale_rows[:stale_count])
        return
    # The kernel reads a whole tile and prefetches the next one.
    padding = workspace.stale_rows[stale_count:]
    for i in range(2 * LANES):
        padding[i] = workspace.stale_rows[stale_count - 1]
    moved_count = 0
    for offset in range(0, stale_count, LANES):
        row_indices = workspace.stale_rows[offset:]
        row_count = min(LANES, stale_count - offset)
        if needs_quantization:
            quantize_rows(state, chunk, start + offset, start + offset + row_count)
        scan_tile(state, workspace, row_indices)
        if has_groups:
            initialize_group_bounds(state, workspace, row_indices, row_count)
        # These belong to the previous tile. The delay lets the prefetch of its rows complete.
        record_reassignments(
            state, chunk, workspace.moved_rows, workspace.previous_labels, moved_count
        )
        compute_margins(state, workspace)
        pending_count = _store_bounds(state, workspace, neighbor_radius, row_indices, row_count)
        if not is_first_pass:
            for i in range(pending_count):
                prefetch_row(state.X, row_indices[np.uint32(workspace.pending_lanes[i])])
        moved_count = _update_labels(state, workspace, neighbor_radius, row_indices, pending_count)
    record_reassignments(state, chunk, workspace.moved_rows, workspace.previous_labels, moved_count)


@jit_kernel
def _assign_blocks(state: FitState, group_buffer: Array, chunk: int, stale_rows: Array) -> None:
    """Assign `stale_rows` with their group bounds, in blocks that fit the L2 cache."""
    k = len(state.centers)
    workspace = partition_group_buffer(group_buffer, k, len(state.groups.group_drift))
    block_size = min(MAX_BLOCK_SIZE, _BLOCK_COORDINATE_COUNT // state.X.shape[1] + 32)
    block_count = (len(stale_rows) - 1) // block_size + 1
    for block in range(block_count):
        start = len(stale_rows) * block // block_count
        stop = len(stale_rows) * (block + 1) // block_count
        row_indices = stale_rows[start:stop]
        moved_count = assign_block(state, workspace, state.neighbor_radius[chunk], row_indices)
        record_reassignments(
            state, chunk, workspace.moved_rows, workspace.previous_labels, moved_count
        )


@jit_inline
def _store_bounds(
    state: FitState,
    workspace: ThreadWorkspace,
    neighbor_radius: Array,
    row_indices: Array,
    row_count: int,
) -> int:
    """Store the bounds of a scanned tile. Fill `workspace.pending_lanes`, and return its length."""
    pending_count = 0
    for lane in range(row_count):
        row_index = np.uint32(row_indices[lane])
        best_center = np.uint32(workspace.best_centers[lane])
        margin = workspace.margins[lane]
        state.drift_limit[row_index] = state.cumulative_drift[best_center] + margin
        if workspace.required_radii[lane] > neighbor_radius[best_center]:
            neighbor_radius[best_center] = workspace.required_radii[lane]
        # Appending without a branch avoids mispredictions.
        workspace.pending_lanes[np.uint64(pending_count)] = lane
        pending_count += (margin == 0) | (np.uint32(state.labels[row_index]) != best_center)
    return pending_count


@jit_inline
def _update_labels(
    state: FitState,
    workspace: ThreadWorkspace,
    neighbor_radius: Array,
    row_indices: Array,
    pending_count: int,
) -> int:
    """Label the pending lanes. Fill `workspace.moved_rows`, and return its length."""
    moved_count = 0
    for i in range(pending_count):
        lane = np.uint32(workspace.pending_lanes[i])
        row_index = np.uint32(row_indices[lane])
        label = workspace.best_centers[lane]
        if workspace.margins[lane] == 0:
            scores = workspace.scores[lane:]
            squared_norm = workspace.squared_norms[lane]
            label, best_distance, second_distance = recheck_row(
                state.X[row_index],
                state.centers,
                state.quantization,
                scores,
                workspace.candidates,
                squared_norm,
                label,
            )
            margin = convert_to_fixed_point(second_distance - best_distance)
            state.drift_limit[row_index] = state.cumulative_drift[label] + margin
            required_radius = (best_distance + second_distance) * ROUND_UP_FACTOR
            neighbor_radius[label] = max(neighbor_radius[label], required_radius)
        previous_label = state.labels[row_index]
        workspace.moved_rows[np.uint64(moved_count)] = row_index
        workspace.previous_labels[np.uint64(moved_count)] = previous_label
        moved_count += state.labels[row_index] != label
        state.labels[row_index] = label
    return moved_count
