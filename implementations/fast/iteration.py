"""The compiled steps of a fit, which Python calls through `compile_entry_point`."""

import math

from kbench.contract import Array

from ..lloyd_common import MIN_MEAN_LENGTH
from .assign import assign_chunk
from .bounds import accumulate_drift
from .cluster_sums import recompute_sums, reduce_deltas
from .distance import compute_squared_distance, subtract_strictly
from .distance_kernel import MAX_SCORE
from .group_bounds import accumulate_group_drift
from .jit import jit_fastmath
from .quantization import get_quantized_radius, quantize_centers
from .state import (
    IS_LABELED,
    IS_QUANTIZED,
    IS_SPHERICAL,
    REGION_RADIUS,
    SCALE,
    WEIGHT_COLUMN,
    FitState,
)
from .work_queue import PASS_COUNT, begin_pass, claim_chunk, complete_chunk, register_worker

# Sentinels in `first_rows`.
NO_ROW = -1
DISTINCT_ROWS = -2


def run_iteration(
    state: FitState, scratch_buffer: Array, is_main_thread: bool
) -> tuple[float, bool, bool]:
    """Update the centers, except in the first pass, and assign the rows.

    Returns the summed squared shift, whether a label changed, and whether a cluster is empty.
    A worker thread processes chunks of every pass, and returns only when the fit ends.
    """
    chunk_count = len(state.moments)
    squared_shift = 0.0
    if is_main_thread:
        if state.counters[PASS_COUNT]:
            squared_shift = _update_centers(state)
        elif not state.flags[IS_LABELED]:
            quantized_radius = get_quantized_radius(state)
            state.quantization[SCALE] = quantized_radius / state.quantization[REGION_RADIUS]
            # The padding centers keep this bias, so they are never the nearest.
            for cluster in range(len(state.center_biases)):
                state.center_biases[cluster] = MAX_SCORE
        quantize_centers(state)
        accumulate_group_drift(state.groups, state.drift, state.quantization[SCALE])
        accumulate_drift(state, scratch_buffer)
        begin_pass(state.counters)
    first_chunk = 0 if is_main_thread else register_worker(state.counters)
    while True:
        chunk = claim_chunk(state.counters, chunk_count, first_chunk, is_main_thread)
        if chunk < 0:
            break
        assign_chunk(state, scratch_buffer, chunk)
        complete_chunk(state.counters)
    if not is_main_thread:
        return 0.0, False, False
    state.flags[IS_QUANTIZED] = True
    state.flags[IS_LABELED] = True
    labels_changed, has_empty_cluster = reduce_deltas(state)
    return squared_shift, labels_changed, has_empty_cluster


@jit_fastmath
def _update_centers(state: FitState) -> float:
    """Move each center to its cluster's mean, and return the summed squared shift.

    In a spherical fit the mean is scaled to unit length. A center whose mean is about 0 stays.
    """
    squared_shift = 0.0
    for cluster in range(len(state.centers)):
        center = state.centers[cluster]
        total = state.sums[cluster]
        divisor = total[WEIGHT_COLUMN]
        if state.flags[IS_SPHERICAL] and divisor > 0:
            squared_norm = 0.0
            for j in range(len(center)):
                squared_norm += (total[j] / divisor) ** 2
            divisor *= math.sqrt(squared_norm) if squared_norm > MIN_MEAN_LENGTH**2 else 0.0
        squared_drift = 0.0
        if divisor > 0:
            for j in range(len(center)):
                mean = total[j] / divisor
                squared_drift += subtract_strictly(mean, center[j]) ** 2
                center[j] = mean
        state.drift[cluster] = math.sqrt(squared_drift)
        squared_shift += squared_drift
    return squared_shift


def compute_relocation_distances(state: FitState, distances: Array, first_rows: Array) -> None:
    """Write the `distances` for `relocate_empty_clusters`: from each row to its center, squared.

    A cluster of identical rows gets distances of 0, so that its rows are not compared again.
    `first_rows` must be filled with NO_ROW. It receives the index of each cluster's first row, or
    DISTINCT_ROWS once another row differs from it.
    """
    for i in range(len(distances)):
        cluster = state.labels[i]
        distances[i] = compute_squared_distance(state.X[i], state.centers[cluster])
        if first_rows[cluster] == NO_ROW:
            first_rows[cluster] = i
        elif first_rows[cluster] >= 0:
            for j in range(state.X.shape[1]):
                if state.X[i, j] != state.X[first_rows[cluster], j]:
                    first_rows[cluster] = DISTINCT_ROWS
                    break
    for i in range(len(distances)):
        if first_rows[state.labels[i]] >= 0:
            distances[i] = 0


def recompute_dirty_sums(state: FitState) -> None:
    """The entry point for `recompute_sums`, which Python cannot call directly."""
    recompute_sums(state)
