"""The vector code for group bounds: dot products along the features, and tests of 16 bounds."""

# mypy: allow-untyped-calls

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .center_groups import GROUPS_PER_VECTOR
from .distance_kernel import MAX_SCORE
from .simd import (
    INT32,
    REGISTER_LANES,
    define_intrinsic,
    emit_broadcast,
    emit_call,
    emit_load,
    emit_multiply_add,
    emit_shuffle,
    emit_store,
)

BATCH_SIZE = 8  # rows that are scored against one center at once

_INT64 = ir.IntType(64)
_BOUND_VECTOR = ir.VectorType(ir.IntType(16), GROUPS_PER_VECTOR)


def _emit_element(builder: Any, array: Any, index: Any) -> Any:
    return builder.load(builder.gep(array, [index]))


def _emit_products(builder: Any, rows: list[Any], center: Any, width: Any) -> list[Any]:
    """Emit one register for each of `rows`, whose lanes add up to its dot product with `center`.

    The last load may pass the end of a row. The center is padded with zeros, which cancel that.
    """
    zeros = ir.VectorType(INT32, REGISTER_LANES)(None)
    totals = [cgutils.alloca_once_value(builder, zeros) for _ in rows]
    step = width.type(2 * REGISTER_LANES)
    with cgutils.for_range_slice(builder, width.type(0), width, step) as (column, _):
        center_words = emit_load(builder, center, column, REGISTER_LANES)
        for row, total in zip(rows, totals, strict=True):
            row_words = emit_load(builder, row, column, REGISTER_LANES)
            subtotal = emit_multiply_add(builder, builder.load(total), row_words, center_words)
            builder.store(subtotal, total)
    return [builder.load(total) for total in totals]


def _get_lane(base: int, lane: int) -> int:
    """Index a pair of registers: 0 to 3 count from `base` in the first, 4 to 7 in the second."""
    return base + lane % 4 + lane // 4 * REGISTER_LANES


def _emit_lane_sums(builder: Any, vectors: list[Any]) -> Any:
    """Emit a vector whose lane i is the sum of the lanes of `vectors[i]`, for 8 vectors."""
    # Two rounds of shuffles within groups of four lanes, which are the fastest.
    for patterns in (((0, 4, 1, 5), (2, 6, 3, 7)), ((0, 1, 4, 5), (2, 3, 6, 7))):
        low_lanes, high_lanes = (
            [_get_lane(base, lane) for base in range(0, REGISTER_LANES, 4) for lane in pattern]
            for pattern in patterns
        )
        vectors = [
            builder.add(
                emit_shuffle(builder, a, b, low_lanes), emit_shuffle(builder, a, b, high_lanes)
            )
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    total = ir.VectorType(INT32, BATCH_SIZE)(None)
    for base in range(0, REGISTER_LANES, 4):
        lanes = [_get_lane(base, lane) for lane in range(BATCH_SIZE)]
        total = builder.add(total, emit_shuffle(builder, vectors[0], vectors[1], lanes))
    return total


@define_intrinsic(types.int32)
def compute_dot_product(builder: Any, row: Any, center: Any, width: Any) -> Any:
    """Return the dot product of a quantized row of `width` coordinates and a quantized center."""
    (products,) = _emit_products(builder, [row], center, width)
    return emit_call(builder, f"llvm.vector.reduce.add.v{REGISTER_LANES}i32", INT32, products)


@define_intrinsic(types.none)
def compute_min_scores(
    builder: Any,
    rows: Any,
    width: Any,
    row_indices: Any,
    labels: Any,
    centers: Any,
    center_width: Any,
    biases: Any,
    members: Any,
    member_count: Any,
    min_scores: Any,
) -> None:
    """Set `min_scores[i]` to the lowest score of row `row_indices[i]`, for i < BATCH_SIZE.

    The centers that count are those in `members`, except `labels[i]`.
    """
    row_pointers = []
    for i in range(BATCH_SIZE):
        row_index = builder.zext(_emit_element(builder, row_indices, INT32(i)), _INT64)
        row_pointers.append(builder.gep(rows, [builder.mul(row_index, width)]))
    own_centers = emit_load(builder, labels, INT32(0), BATCH_SIZE)
    minimum = cgutils.alloca_once_value(builder, own_centers.type([MAX_SCORE] * BATCH_SIZE))
    with cgutils.for_range(builder, member_count) as loop:
        member = builder.zext(_emit_element(builder, members, loop.index), _INT64)
        center = builder.gep(centers, [builder.mul(member, center_width)])
        products = _emit_products(builder, row_pointers, center, width)
        bias = emit_broadcast(builder, _emit_element(builder, biases, member), BATCH_SIZE)
        scores = builder.add(_emit_lane_sums(builder, products), bias)
        previous = builder.load(minimum)
        member_lanes = emit_broadcast(builder, member, BATCH_SIZE)
        is_other = builder.icmp_signed("!=", own_centers, member_lanes)
        is_lower = builder.and_(is_other, builder.icmp_signed("<", scores, previous))
        builder.store(builder.select(is_lower, scores, previous), minimum)
    emit_store(builder, min_scores, INT32(0), builder.load(minimum))


def _emit_bounds(builder: Any, stored_bounds: Any, group_drift: Any, first_group: Any) -> Any:
    """Emit the current lower bounds of 16 groups: `max(0, stored_bounds - group_drift)`."""
    vectors = []
    for array in (stored_bounds, group_drift):
        pointer = builder.bitcast(builder.gep(array, [first_group]), _BOUND_VECTOR.as_pointer())
        vectors.append(builder.load(pointer, align=2))
    return emit_call(builder, "llvm.usub.sat.v16i16", _BOUND_VECTOR, *vectors)


@define_intrinsic(types.int64)
def find_min_bound(builder: Any, stored_bounds: Any, group_drift: Any, group_count: Any) -> Any:
    """Return the lowest of a row's current lower bounds."""
    minimum = cgutils.alloca_once_value(builder, _BOUND_VECTOR([-1] * GROUPS_PER_VECTOR))
    step = _INT64(GROUPS_PER_VECTOR)
    with cgutils.for_range_slice(builder, _INT64(0), group_count, step) as (first_group, _):
        bounds = _emit_bounds(builder, stored_bounds, group_drift, first_group)
        previous = builder.load(minimum)
        is_lower = builder.icmp_unsigned("<", bounds, previous)
        builder.store(builder.select(is_lower, bounds, previous), minimum)
    name = "llvm.vector.reduce.umin.v16i16"
    lowest = emit_call(builder, name, _BOUND_VECTOR.element, builder.load(minimum))
    return builder.zext(lowest, _INT64)


@define_intrinsic(types.int64)
def compare_bounds(
    builder: Any, stored_bounds: Any, group_drift: Any, first_group: Any, limit: Any
) -> Any:
    """Return a mask whose bit i is set if the bound of group `first_group + i` is <= `limit`."""
    bounds = _emit_bounds(builder, stored_bounds, group_drift, first_group)
    limits = builder.trunc(emit_broadcast(builder, limit, GROUPS_PER_VECTOR), _BOUND_VECTOR)
    is_within_limit = builder.icmp_unsigned("<=", bounds, limits)
    return builder.zext(builder.bitcast(is_within_limit, ir.IntType(GROUPS_PER_VECTOR)), _INT64)


@define_intrinsic(types.int64)
def count_trailing_zeros(builder: Any, mask: Any) -> Any:
    return builder.cttz(mask, cgutils.true_bit)
