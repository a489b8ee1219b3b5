"""The private arrays of one thread, which are slices of a single scratch buffer."""

from typing import NamedTuple

import numpy as np

from kbench.contract import Array

from .jit import jit_inline
from .simd import CACHE_LINE_BYTES, LANES
from .state import CENTER_GROUP_SIZE, FitState

# Words of a row that the distance kernel processes at once, so that a tile fits the L1 cache.
PANEL_SIZE = 96
MAX_BLOCK_SIZE = 512  # rows that are assigned together with their group bounds
# The padding holds a batch, and keeps the queues from sharing the same cache sets.
QUEUE_CAPACITY = MAX_BLOCK_SIZE + 32


class ThreadWorkspace(NamedTuple):
    """One thread's arrays. A tile is LANES rows, transposed so that each row has a lane."""

    tile: Array  # by word and lane; a word is two int16 coordinates
    scores: Array  # by center and lane
    # By lane
    row_offsets: Array  # the index of the row's first word in `FitState.quantized_rows`
    squared_norms: Array
    best_scores: Array  # the lowest score
    second_scores: Array
    best_centers: Array
    margins: Array  # in fixed point; 0 if the best center is ambiguous
    required_radii: Array  # the neighbor radius that the row requires of its cluster
    # Lists
    pending_lanes: Array  # lanes that are ambiguous or have a new center
    moved_rows: Array  # rows that changed cluster
    previous_labels: Array  # the previous label of each of `moved_rows`
    candidates: Array  # centers to recheck in float64
    stale_rows: Array  # rows whose bound has expired


class GroupWorkspace(NamedTuple):
    """One thread's arrays for a block of rows with group bounds."""

    active_rows: Array  # rows whose bounds do not prove their label
    moved_rows: Array
    previous_labels: Array
    queues: Array  # by group: the indices into `active_rows` of the rows that must scan it
    queue_lengths: Array
    # For the queue of one group
    queued_rows: Array
    queued_labels: Array
    # By active row, then by queued row
    scores: Array
    squared_norms: Array
    center_norms: Array
    bounds: Array
    # For one row
    visited_centers: Array
    visited_bounds: Array  # a lower bound for each of `visited_centers`
    candidates: Array


def allocate_scratch_buffer(state: FitState) -> Array:
    """Return the memory of both workspaces. One array is faster to create and to pass."""
    k = len(state.centers)
    chunk_size = len(state.X) // len(state.moments)
    vector_count = PANEL_SIZE + k + CENTER_GROUP_SIZE + 16  # 16 for the lane arrays and padding
    size = vector_count * LANES + k + chunk_size
    group_count = len(state.groups.group_drift)
    if group_count:
        size += (9 + group_count // 2) * QUEUE_CAPACITY + group_count + 3 * (k + 1)
    return np.empty(size, np.int32)


@jit_inline
def partition_buffer(scratch_buffer: Array, k: int) -> ThreadWorkspace:
    padding_bytes = np.int64(-scratch_buffer.ctypes.data % CACHE_LINE_BYTES)
    remainder = scratch_buffer[padding_bytes // 4 :]
    tile, remainder = _split_buffer(remainder, PANEL_SIZE * LANES)
    scores, remainder = _split_buffer(remainder, (k + CENTER_GROUP_SIZE) * LANES)
    row_offsets, remainder = _split_buffer(remainder, 2 * LANES)
    squared_norms, remainder = _split_buffer(remainder, LANES)
    best_scores, remainder = _split_buffer(remainder, LANES)
    second_scores, remainder = _split_buffer(remainder, LANES)
    best_centers, remainder = _split_buffer(remainder, LANES)
    margins, remainder = _split_buffer(remainder, LANES)
    required_radii, remainder = _split_buffer(remainder, LANES)
    pending_lanes, remainder = _split_buffer(remainder, LANES)
    moved_rows, remainder = _split_buffer(remainder, LANES)
    previous_labels, remainder = _split_buffer(remainder, LANES)
    candidates, stale_rows = _split_buffer(remainder, k)
    return ThreadWorkspace(
        tile,
        scores,
        row_offsets.view(np.int64),
        squared_norms,
        best_scores,
        second_scores,
        best_centers,
        margins,
        required_radii.view(np.float32),
        pending_lanes,
        moved_rows,
        previous_labels,
        candidates,
        stale_rows,
    )


@jit_inline
def partition_group_buffer(buffer: Array, k: int, group_count: int) -> GroupWorkspace:
    active_rows, remainder = _split_buffer(buffer, QUEUE_CAPACITY)
    moved_rows, remainder = _split_buffer(remainder, QUEUE_CAPACITY)
    previous_labels, remainder = _split_buffer(remainder, QUEUE_CAPACITY)
    queues, remainder = _split_buffer(remainder, group_count // 2 * QUEUE_CAPACITY)
    queue_lengths, remainder = _split_buffer(remainder, group_count)
    queued_rows, remainder = _split_buffer(remainder, QUEUE_CAPACITY)
    queued_labels, remainder = _split_buffer(remainder, QUEUE_CAPACITY)
    scores, remainder = _split_buffer(remainder, QUEUE_CAPACITY)
    squared_norms, remainder = _split_buffer(remainder, QUEUE_CAPACITY)
    center_norms, remainder = _split_buffer(remainder, QUEUE_CAPACITY)
    bounds, remainder = _split_buffer(remainder, QUEUE_CAPACITY)
    visited_centers, remainder = _split_buffer(remainder, k + 1)
    visited_bounds, candidates = _split_buffer(remainder, k + 1)
    return GroupWorkspace(
        active_rows,
        moved_rows,
        previous_labels,
        queues.view(np.uint16),
        queue_lengths,
        queued_rows,
        queued_labels,
        scores,
        squared_norms,
        center_norms.view(np.float32),
        bounds,
        visited_centers,
        visited_bounds,
        candidates,
    )


@jit_inline
def _split_buffer(buffer: Array, size: int) -> tuple[Array, Array]:
    return buffer[:size], buffer[size:]
