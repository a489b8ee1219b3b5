"""The arrays that the threads of one fit share. The kernels allocate nothing."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kbench.contract import Array

from .center_groups import NO_GROUPS, CenterGroups, allocate_center_groups, choose_group_count
from .jit import compile_entry_point
from .quantization_regions import MAX_REGION_COUNT, find_quantization_regions
from .simd import CACHE_LINE_BYTES, REGISTER_LANES
from .work_queue import COUNTER_COUNT, MAX_CHUNK_COUNT

CENTER_GROUP_SIZE = 4  # centers that the distance kernel scores at once
_REGISTER_WIDTH = 2 * REGISTER_LANES  # int16 coordinates

# Indices into `FitState.quantization`.
REGION_RADIUS = 0  # in the units of X
SCALE = 1  # quantized units per unit of X
CENTER_GAIN = 2  # the additional scale factor of the centers
MAX_CENTER_NORM = 3  # the maximum of `FitState.center_norms`

# Indices into `FitState.flags`.
IS_QUANTIZED = 0  # whether `quantized_rows` is filled
IS_LABELED = 1  # whether the first pass is complete
IS_SPHERICAL = 2  # whether the update step normalizes the centers
HAS_SUMS = 3  # whether the passes update the sums

# The columns that follow the d coordinates of a cluster's sum.
WEIGHT_COLUMN = -2  # the total weight
MAGNITUDE_COLUMN = -1  # the weighted sum of the rows' L1 norms
EXTRA_COLUMN_COUNT = 2

_NO_WEIGHTS = np.frombuffer(b"")  # read-only, as other weights are
_NO_LABELS = np.empty(0, np.int32)
# From these sizes, the sums cost so little beside the distances that one thread can update them.
_MIN_K_FOR_SERIAL_SUMS = 256
_MIN_D_FOR_SERIAL_SUMS = 32
_MIN_ALIGNED_SIZE = 1 << 17  # Reading the address of a smaller array costs more than it saves.


class FitState(NamedTuple):
    """The shared state of a fit. A chunk is a range of rows, processed by one thread at a time.

    Arrays that are indexed by chunk are padded, so that no two threads write to one cache line.
    """

    X: Array
    weights: Array  # empty for an unweighted fit
    labels: Array  # k until the row's first scan
    centers: Array
    counters: Array  # see work_queue.py
    flags: Array
    # quantization.py
    origins: Array  # by region
    quantization: Array  # the scalar parameters
    quantized_rows: Array
    quantized_centers: Array  # negated, and padded with zeros to whole groups and registers
    center_biases: Array  # half the squared norms of the quantized centers
    center_norms: Array  # the distance from each center to its origin, in quantized units
    moments: Array  # by chunk: the sum of the centered rows, then that of their squared norms
    # bounds.py
    drift_limit: Array  # by row
    cumulative_drift: Array  # by cluster
    neighbor_radius: Array  # by chunk and cluster; the last row is the maximum over all chunks
    drift: Array  # the distance that each center moved in the last update
    groups: CenterGroups
    # cluster_sums.py
    sums: Array  # by cluster
    peak_sums: Array  # the maxima of the extra columns since the sum was last recomputed
    deltas: Array  # by chunk and cluster: what this pass adds to `sums`
    is_dirty: Array  # by chunk and cluster: whether a row was added or removed
    # By row: its cluster in `sums`. Unless it is empty, the main thread fills the deltas after each
    # pass, as if there were one chunk, which saves their memory at a large k.
    summed_labels: Array


def create_state(
    X: Array,
    weights: Array | None,
    centers: Array,
    previous_state: FitState | None = None,
    is_fit: bool = True,
) -> FitState:
    """Allocate the state of a fit. It uses the float64 array `centers` without copying it.

    It shares the quantized rows of `previous_state`, which must have run a pass on the same X.
    With `is_fit=False` it serves only for one pass, which computes no sums.
    """
    n, d = X.shape
    k = len(centers)
    if previous_state is None:
        X = make_read_only(X, np.float32 if X.dtype == np.float32 else np.float64)
        origins, region_radius = _choose_regions(X, k)
        width = d + d % 2
        if len(origins) > 1:
            width += 2  # the region coordinates
        quantized_rows = _allocate_rows(n, width)
    else:
        X, origins = previous_state.X, previous_state.origins
        region_radius = previous_state.quantization[REGION_RADIUS]
        quantized_rows = previous_state.quantized_rows
    has_serial_sums, chunk_count, group_count = _plan_fit(n, d, k, X.nbytes - quantized_rows.nbytes)
    delta_count = 1 if has_serial_sums else chunk_count
    center_width = -(-quantized_rows.shape[1] // _REGISTER_WIDTH) * _REGISTER_WIDTH
    return FitState(
        X=X,
        weights=_NO_WEIGHTS if weights is None else make_read_only(weights, np.float64),
        labels=np.empty(n, np.int32),
        centers=centers,
        counters=np.zeros(COUNTER_COUNT, np.int64),
        flags=np.array([previous_state is not None, False, False, is_fit]),
        origins=origins,
        quantization=np.array([region_radius, 0, 0, 0]),
        quantized_rows=quantized_rows,
        quantized_centers=np.zeros((k + CENTER_GROUP_SIZE, center_width), np.int16),
        center_biases=np.empty(k + CENTER_GROUP_SIZE, np.int32),
        center_norms=np.empty(k),
        moments=np.zeros((chunk_count, d + 16)),
        drift_limit=np.empty(n, np.int32),
        cumulative_drift=np.zeros(k + 32, np.int32),  # Vector loads read the first 32 values.
        neighbor_radius=np.zeros((chunk_count + 1, k + 16), np.float32),
        drift=np.zeros(k),
        groups=allocate_center_groups(n, k, group_count) if group_count and is_fit else NO_GROUPS,
        sums=np.zeros((k, d + EXTRA_COLUMN_COUNT)),
        peak_sums=np.zeros((k, EXTRA_COLUMN_COUNT)),
        deltas=np.empty((delta_count, k, d + EXTRA_COLUMN_COUNT)),
        is_dirty=np.zeros((delta_count, k + 64), np.bool_),
        summed_labels=np.full(n, k, np.int32) if has_serial_sums and is_fit else _NO_LABELS,
    )


@lru_cache(maxsize=64)  # Restarts repeat a shape, and this takes 5% of a small fit.
def _plan_fit(n: int, d: int, k: int, available_bytes: int) -> tuple[bool, int, int]:
    """Return whether one thread updates the sums, and the numbers of chunks and of groups."""
    has_serial_sums = k >= _MIN_K_FOR_SERIAL_SUMS and d >= _MIN_D_FOR_SERIAL_SUMS
    chunk_count = _choose_chunk_count(n, d, k, has_serial_sums)
    # The group bounds get what the arrays by row and by center leave of `available_bytes`.
    used_bytes = 28 * n + (26 + 8 * (1 if has_serial_sums else chunk_count)) * k * d
    return has_serial_sums, chunk_count, choose_group_count(n, d, k, available_bytes - used_bytes)


def _choose_regions(X: Array, k: int) -> tuple[Array, float]:
    """Return the origins of the quantization regions, and their radius."""
    n, d = X.shape
    # Several regions are faster only if each has several centers and many rows.
    max_region_count = max(1, min(MAX_REGION_COUNT, k // 4, n // 256))
    origins = np.zeros((max_region_count, d))
    sample_size = min(32 + n // 16, 128)
    find_regions = compile_entry_point(find_quantization_regions, X.dtype.char)
    region_count, region_radius = find_regions(X, origins, np.zeros(d + sample_size))
    return origins[:region_count], region_radius


def _allocate_rows(n: int, width: int) -> Array:
    """Return an int16 matrix, aligned if it is large. Kernels may read a register past it."""
    buffer = np.empty(n * width + CACHE_LINE_BYTES + _REGISTER_WIDTH, np.int16)
    start = 0
    if width % _REGISTER_WIDTH == 0 and n * width >= _MIN_ALIGNED_SIZE:
        start = -buffer.ctypes.data % CACHE_LINE_BYTES // 2
    return buffer[start : start + n * width].reshape(n, width)


def _choose_chunk_count(n: int, d: int, k: int, has_serial_sums: bool) -> int:
    """Return a power of two. It depends only on the shape, so no sum depends on the threads."""
    cost = n * (d + 8) * (k + 16)
    cost_limit = min(cost >> 21, max(cost >> 25, 8), n // 64)
    memory_limit = max(n // (16 * k), 4)  # Each chunk has its own deltas.
    if has_serial_sums:
        memory_limit = max(n // 512, 4)  # A smaller chunk would not fill a block.
    limit = max(1, min(cost_limit, memory_limit, MAX_CHUNK_COUNT))
    return 1 << (limit.bit_length() - 1)


def make_read_only(array: Array, dtype: type | None = None) -> Array:
    """Return a read-only C-contiguous view. Numba would recompile for each layout and flag."""
    view: Array = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view
