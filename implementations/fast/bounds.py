"""Hamerly's bound (2010), stored as one number per row that no iteration has to update.

A row's margin is the distance to its second nearest center minus that to its nearest. One iteration
reduces it by at most the drift of the row's center plus that of another center. Each cluster
accumulates this amount, and a row is stale once the cumulative drift has grown by its margin.

Only neighboring centers contribute. A cluster's neighbor radius is at least 2u + margin for each of
its rows, where u is the distance from the row to its center. By the triangle inequality, a center
outside that radius is farther by at least the margin, whatever its drift. All distances are in
quantized units.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from kbench.contract import Array

from .distance import compute_squared_distance
from .jit import jit_inline, jit_kernel
from .simd import (
    HAS_AVX512,
    INT32,
    define_intrinsic,
    emit_broadcast,
    emit_call,
    emit_load,
    emit_store,
)
from .state import SCALE, FitState

FIXED_POINT_SCALE = np.float32(2**13)
# The cumulative drift is int32 and wraps around, which is safe while no distance exceeds this.
_MAX_DISTANCE = np.float32(2**16)
ROUND_UP_FACTOR = 1 + 2.0**-20  # exceeds the error of rounding a neighbor radius to float32
_ROWS_PER_NEIGHBOR_TEST = 1024
_AVX512_LANES = 16
_MAX_PERMUTE_LENGTH = 64  # 32 clusters in two registers, and the padding of `cumulative_drift`


@jit_inline
def convert_to_fixed_point(distance: Any) -> Any:
    """Round `distance` down to int32 fixed point. A negative distance or NaN gives 0."""
    scaled = min(distance, _MAX_DISTANCE) * FIXED_POINT_SCALE if distance > 0 else np.float32(0)
    return np.int32(scaled)


@jit_kernel
def accumulate_drift(state: FitState, pending_clusters: Array) -> None:
    """Add each center's drift and the largest drift of its neighbors to its cumulative drift.

    `state.drift` is overwritten. `pending_clusters` is scratch memory for k integers.
    """
    k = len(state.centers)
    scale = state.quantization[SCALE]
    radii = state.neighbor_radius[-1]
    for chunk in range(len(state.moments)):
        for cluster in range(k):
            radii[cluster] = max(radii[cluster], state.neighbor_radius[chunk, cluster])
    for cluster in range(k):
        pending_clusters[cluster] = cluster
        # The conversion rounds down, and adding 2 makes the result an upper bound.
        state.cumulative_drift[cluster] += convert_to_fixed_point(state.drift[cluster] * scale) + 2
        radii[cluster] = (radii[cluster] + state.drift[cluster] * scale) * ROUND_UP_FACTOR
    # Visit the centers in order of descending drift. The neighbor tests are limited to a fraction
    # of the cost of a pass, after which every center counts as a neighbor.
    pending_count = k
    remaining_tests = len(state.X) // _ROWS_PER_NEIGHBOR_TEST
    while pending_count:
        moved_center = 0
        for cluster in range(k):
            if state.drift[cluster] > state.drift[moved_center]:
                moved_center = cluster
        drift = state.drift[moved_center] * scale
        state.drift[moved_center] = 0
        if not drift > 0:
            break
        queue = pending_clusters[:pending_count]
        pending_count = 0
        for cluster in queue:
            if cluster == moved_center or (
                remaining_tests > 0
                and compute_squared_distance(state.centers[cluster], state.centers[moved_center])
                > (radii[cluster] / scale) ** 2
            ):
                pending_clusters[pending_count] = cluster
                pending_count += 1
            else:
                state.cumulative_drift[cluster] += convert_to_fixed_point(drift) + 2
                radii[cluster] = max(0.0, radii[cluster] - drift) * ROUND_UP_FACTOR
        remaining_tests -= 1


@jit_kernel
def find_stale_rows(
    drift_limit: Array,
    labels: Array,
    cumulative_drift: Array,
    start: int,
    stop: int,
    stale_rows: Array,
) -> int:
    """Write the stale rows in `range(start, stop)` to `stale_rows`, and return their count."""
    count = 0
    while HAS_AVX512 and start + _AVX512_LANES <= stop:
        use_permute = len(cumulative_drift) <= _MAX_PERMUTE_LENGTH
        count += _append_stale_rows(
            drift_limit, labels, cumulative_drift, use_permute, start, stale_rows, count
        )
        start += _AVX512_LANES
    for i in range(start, stop):
        row_index = np.uint64(i)
        stale_rows[np.uint64(count)] = i
        margin = np.int32(drift_limit[row_index] - cumulative_drift[np.uint32(labels[row_index])])
        count += 1 if margin <= 0 else 0
    return count


@define_intrinsic(types.int64)
def _append_stale_rows(
    builder: Any,
    drift_limit: Any,
    labels: Any,
    cumulative_drift: Any,
    use_permute: Any,
    start: Any,
    stale_rows: Any,
    count: Any,
) -> Any:
    """Run the scalar loop of `find_stale_rows` on 16 rows, and return how many are stale.

    With `use_permute`, the cumulative drifts are looked up in two registers instead of gathered.
    """
    if not HAS_AVX512:
        return count
    limits = emit_load(builder, drift_limit, start, _AVX512_LANES)
    clusters = emit_load(builder, labels, start, _AVX512_LANES)
    low_table = emit_load(builder, cumulative_drift, INT32(0), _AVX512_LANES)
    high_table = emit_load(builder, cumulative_drift, INT32(_AVX512_LANES), _AVX512_LANES)
    vector_type = limits.type
    zeros = vector_type(None)
    all_lanes = ir.VectorType(ir.IntType(1), _AVX512_LANES)([1] * _AVX512_LANES)
    with builder.if_else(use_permute) as (permute_branch, gather_branch):
        with permute_branch:
            name = "llvm.x86.avx512.vpermi2var.d.512"
            permuted = emit_call(builder, name, vector_type, low_table, clusters, high_table)
            permute_block = builder.block
        with gather_branch:
            name = "llvm.x86.avx512.mask.gather.dpi.512"
            arguments = zeros, cumulative_drift, clusters, all_lanes, INT32(4)
            gathered = emit_call(builder, name, vector_type, *arguments)
            gather_block = builder.block
    drifts = builder.phi(vector_type)
    drifts.add_incoming(permuted, permute_block)
    drifts.add_incoming(gathered, gather_block)
    is_stale = builder.icmp_signed("<=", builder.sub(limits, drifts), zeros)
    lane_indices = vector_type(list(range(_AVX512_LANES)))
    row_indices = builder.add(emit_broadcast(builder, start, _AVX512_LANES), lane_indices)
    name = "llvm.x86.avx512.mask.compress.v16i32"
    compressed = emit_call(builder, name, vector_type, row_indices, row_indices, is_stale)
    emit_store(builder, stale_rows, count, compressed)
    bit_mask = builder.bitcast(is_stale, ir.IntType(_AVX512_LANES))
    return builder.ctpop(builder.zext(bit_mask, count.type))
