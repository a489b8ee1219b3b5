"""The Numba kernels of `CompiledDistanceTracker`. Importing this module imports Numba.

A tile is `TILE_ROW_COUNT` rows of X in float64, transposed so that each row has a vector lane. A
lane adds its squares in the order of the features, as `cdist` does. The vectors are emitted as LLVM
code, because Numba's own vectorized loops take about three times as long. That code is in this file
because Numba's cache notices no change to another. It shares none with `fast`, so that no edit to
a backend can change the starts.
"""

# mypy: allow-untyped-calls

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, reduce
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, float64, intp, types
from numba.core import cgutils

from kbench.contract import Array

TILE_ROW_COUNT = 16
CACHE_LINE_BYTES = 64
_QUARTER = TILE_ROW_COUNT // 4
_INT32 = ir.IntType(32)
_TILE_VECTOR = ir.VectorType(ir.DoubleType(), TILE_ROW_COUNT)
_QUARTER_VECTOR = ir.VectorType(ir.DoubleType(), _QUARTER)
# Numba's type stubs omit the option `_nrt`, and expect an intrinsic's caller to pass its context.
_njit: Any = numba.njit
_intrinsic: Callable[..., Callable[[Any], Any]] = extending.intrinsic


@cache
def compile_kernels(dtype_code: str) -> tuple[Callable[..., None], Callable[..., None]]:
    """Return `compare_candidates` and `copy_best_distances`, compiled for an X of this dtype."""
    X = types.Array(numba.from_dtype(np.dtype(dtype_code)), 2, "C", readonly=True)
    vector, matrix, tensor = float64[::1], float64[:, ::1], float64[:, :, ::1]
    distances = vector, matrix, tensor
    signatures = {
        compare_candidates: (X, intp[:, ::1], *distances, matrix, matrix, intp, intp),
        copy_best_distances: (intp[::1], *distances, matrix),
    }
    kernels = []
    for function, signature in signatures.items():
        # With a name for each dtype, concurrent processes never write to the same cache index.
        renamed_function = FunctionType(function.__code__, globals())
        renamed_function.__qualname__ = f"{function.__name__}_{dtype_code}"
        dispatcher = _njit(renamed_function, nogil=True, _nrt=False)
        with suppress(RuntimeError):  # Numba found no writable cache directory.
            dispatcher.enable_caching()
        kernels.append(dispatcher.compile(signature))
    return kernels[0], kernels[1]


def compare_candidates(
    X: Array,
    candidate_indices: Array,
    weights: Array,
    min_distances: Array,
    new_distances: Array,
    gains: Array,
    scratch: Array,
    first_tile: int,
    stop_tile: int,
) -> None:
    """Compute what each candidate of each start would do to the rows in a range of tiles.

    Args:
        X: The points. The other arrays pad its rows to whole tiles.
        candidate_indices: Rows of X, by start and candidate.
        weights: By row. The padding has the weight 0.
        min_distances: By start and row.
        new_distances: Receives `min_distances` with the candidate, by start, candidate and row.
            It may be empty.
        gains: Receives the decrease of the inertia, by start and candidate.
        scratch: A vector for each feature, and then for each element of `gains`.
        first_tile, stop_tile: The range.
    """
    n, d = X.shape
    start_count, candidate_count = candidate_indices.shape
    for index in range(gains.size):
        for lane in range(_QUARTER):
            scratch[d + index, lane] = 0
    for tile_index in range(first_tile, stop_tile):
        first_row = tile_index * TILE_ROW_COUNT
        if first_row + TILE_ROW_COUNT <= n:
            for column in range(0, d - 3, 4):
                _transpose_columns(X, first_row, column, 4, scratch)
            if d & 2:
                _transpose_columns(X, first_row, d & ~3, 2, scratch)
            if d & 1:
                _transpose_columns(X, first_row, d - 1, 1, scratch)
        else:
            for column in range(d):
                for lane in range(TILE_ROW_COUNT):
                    scratch[column, lane] = X[min(first_row + lane, n - 1), column]
        index = 0
        for start_index in range(start_count):
            for position in range(candidate_count):
                # The first two candidates each prefetch half of the next tile.
                prefetched_row = first_row + TILE_ROW_COUNT + min(index, 1) * TILE_ROW_COUNT // 2
                _compare_tile(
                    (X, candidate_indices[start_index, position] * d),
                    (weights, first_row),
                    (min_distances, start_index * len(weights) + first_row),
                    (new_distances, index * len(weights) + first_row),
                    (scratch, (d + index) * TILE_ROW_COUNT),
                    (X, prefetched_row * d),
                )
                index += 1
    for index in range(gains.size):
        total = 0.0
        for lane in range(_QUARTER):
            total += scratch[d + index, lane]
        gains.flat[index] = total


def copy_best_distances(
    best_positions: Array,
    weights: Array,
    min_distances: Array,
    new_distances: Array,
    cumulative_costs: Array,
) -> None:
    """Copy the `new_distances` of each start's best candidate, and accumulate them by weight."""
    for start_index in range(len(best_positions)):
        position = np.uint64(best_positions[start_index])
        total = 0.0
        for row in range(0, len(weights), 2):
            first, second = np.uint64(row), np.uint64(row + 1)
            a = min_distances[start_index, first] = new_distances[start_index, position, first]
            b = min_distances[start_index, second] = new_distances[start_index, position, second]
            a *= weights[first]
            cumulative_costs[start_index, first] = total + a
            total += a + b * weights[second]  # One addition a pair halves the latency.
            cumulative_costs[start_index, second] = total


def _emit_vector_pointer(builder: Any, data: Any, index: Any, vector_type: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), vector_type.as_pointer())


def _emit_shuffle(builder: Any, a: Any, b: Any, lanes: Iterable[int]) -> Any:
    mask = list(lanes)
    return builder.shuffle_vector(a, b, ir.VectorType(_INT32, len(mask))(mask))


def _emit_float64(builder: Any, value: Any, float64_type: Any) -> Any:
    return value if value.type == float64_type else builder.fpext(value, float64_type)


@_intrinsic(prefer_literal=True)
def _transpose_columns(_: Any, X: Any, first_row: Any, column: Any, width: Any, tile: Any) -> Any:
    """Copy `width` columns of a tile's rows from X to `tile`. `width` must be a constant."""
    column_count = width.literal_value

    def emit_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        X, first_row, column, _, tile = values
        X = context.make_array(signature.args[0])(context, builder, X)
        tile = context.make_array(signature.args[4])(context, builder, tile)
        d = builder.extract_value(X.shape, 1)
        segment_type = ir.VectorType(context.get_value_type(signature.args[0].dtype), column_count)
        segments = []
        for lane in range(TILE_ROW_COUNT):
            index = builder.add(builder.mul(builder.add(first_row, d.type(lane)), d), column)
            pointer = _emit_vector_pointer(builder, X.data, index, segment_type)
            segments.append(builder.load(pointer, align=4))
        tile_index = builder.mul(column, d.type(TILE_ROW_COUNT))
        for lane in range(0, TILE_ROW_COUNT, _QUARTER):
            a = _emit_shuffle(builder, segments[lane], segments[lane + 1], range(2 * column_count))
            b = _emit_shuffle(
                builder, segments[lane + 2], segments[lane + 3], range(2 * column_count)
            )
            for offset in range(column_count):
                vector = _emit_shuffle(builder, a, b, range(offset, 4 * column_count, column_count))
                index = builder.add(tile_index, d.type(offset * TILE_ROW_COUNT + lane))
                pointer = _emit_vector_pointer(builder, tile.data, index, _QUARTER_VECTOR)
                builder.store(_emit_float64(builder, vector, _QUARTER_VECTOR), pointer, align=8)

    return types.none(X, first_row, column, width, tile), emit_code


@_intrinsic(prefer_literal=False)
def _compare_tile(
    _: Any, candidate: Any, weights: Any, old: Any, new: Any, gains: Any, prefetched: Any
) -> Any:
    """Store the tile's `new` distances with `candidate`, and add their decrease to `gains`.

    Each argument is an array and a flat index into it. The array of `gains` starts with the tile.
    That of `new` may be empty.
    """

    def emit_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays, pointers = [], []
        for pair_type, pair in zip(signature.args, values, strict=True):
            array, index = cgutils.unpack_tuple(builder, pair)
            arrays.append(context.make_array(pair_type[0])(context, builder, array))
            pointers.append(builder.gep(arrays[-1].data, [index]))
        candidate, weights, old, new, gains, prefetched = pointers
        d = builder.extract_value(arrays[0].shape, 1)

        def emit_load(pointer: Any, vector_type: Any = _TILE_VECTOR) -> Any:
            return builder.load(builder.bitcast(pointer, vector_type.as_pointer()), align=8)

        def emit_store(pointer: Any, vector: Any) -> None:
            builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=8)

        total = cgutils.alloca_once_value(builder, _TILE_VECTOR(None))
        with cgutils.for_range(builder, d) as loop:
            _emit_prefetch(builder, builder.gep(prefetched, [builder.mul(loop.index, d.type(8))]))
            value = builder.load(builder.gep(candidate, [loop.index]))
            value = _emit_float64(builder, value, ir.DoubleType())
            vector = builder.insert_element(_TILE_VECTOR(None), value, _INT32(0))
            vector = _emit_shuffle(builder, vector, vector, [0] * TILE_ROW_COUNT)
            tile_index = builder.mul(loop.index, d.type(TILE_ROW_COUNT))
            offsets = builder.fsub(emit_load(builder.gep(arrays[4].data, [tile_index])), vector)
            builder.store(builder.fadd(builder.load(total), builder.fmul(offsets, offsets)), total)
        distances, old_distances = builder.load(total), emit_load(old)
        is_nearer = builder.fcmp_ordered("<", distances, old_distances)
        distances = builder.select(is_nearer, distances, old_distances)
        decreases = builder.fmul(builder.fsub(old_distances, distances), emit_load(weights))
        with builder.if_then(cgutils.is_true(builder, arrays[3].nitems)):
            emit_store(new, distances)
        quarters = [
            _emit_shuffle(builder, decreases, decreases, range(lane, lane + _QUARTER))
            for lane in range(0, TILE_ROW_COUNT, _QUARTER)
        ]
        emit_store(gains, reduce(builder.fadd, [*quarters, emit_load(gains, _QUARTER_VECTOR)]))

    return types.none(candidate, weights, old, new, gains, prefetched), emit_code


def _emit_prefetch(builder: Any, pointer: Any) -> None:
    """Emit a prefetch of the cache line at `pointer`, which may be out of bounds."""
    read_access, max_locality, data_cache = _INT32(0), _INT32(3), _INT32(1)
    arguments = builder.bitcast(pointer, cgutils.voidptr_t), read_access, max_locality, data_cache
    function_type = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    builder.call(function, arguments)
