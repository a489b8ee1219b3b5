"""The product of one CSR row with a block of centers, in SIMD registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# The numbers of centers in a block. One feature of the widest fills a cache line.
BLOCK_WIDTHS = (4, 8, 16)

# Independent sums, which hide the latency of an addition.
_ACCUMULATOR_COUNT = 2


def _define_product(
    typing_context: Any, values: Any, columns: Any, scale: Any, block: Any, out: Any
) -> Any:
    """Set `out` to `(values * scale) @ block[columns]` in float32. All arrays are contiguous."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        scale_value = arguments[2]
        value_array, column_array, block_array, out_array = (
            context.make_array(signature.args[index])(context, builder, arguments[index])
            for index in (0, 1, 3, 4)
        )

        def add_entry(total: Any, entry: Any) -> None:
            value = builder.load(builder.gep(value_array.data, [entry]))
            value = context.cast(builder, value, values.dtype, types.float64)
            value = builder.fptrunc(builder.fmul(value, scale_value), ir.FloatType())
            column = builder.load(builder.gep(column_array.data, [entry]))
            block_rows = builder.bitcast(block_array.data, total.type)
            coordinates = builder.load(builder.gep(block_rows, [column]), align=4)
            _add_product(builder, total, value, coordinates)

        block_width = builder.extract_value(block_array.shape, 1)
        for width in BLOCK_WIDTHS:
            with builder.if_then(builder.icmp_signed("==", block_width, block_width.type(width))):
                total = _sum_entries(builder, width, column_array.nitems, add_entry)
                out_pointer = builder.bitcast(out_array.data, total.type.as_pointer())
                builder.store(total, out_pointer, align=4)

    return types.void(values, columns, types.float64, block, out), generate_code


multiply_row_by_block: Any = intrinsic(_define_product)


def _sum_entries(builder: Any, width: int, entry_count: Any, add_entry: Any) -> Any:
    """Emit loops that call `add_entry(total, entry)` for each entry. Return the summed vector."""
    zeros = ir.Constant(ir.VectorType(ir.FloatType(), width), None)
    allocate: Any = cgutils.alloca_once_value
    totals = [allocate(builder, zeros) for _ in range(_ACCUMULATOR_COUNT)]
    index_type = entry_count.type
    step = index_type(_ACCUMULATOR_COUNT)
    unrolled_count = builder.sub(entry_count, builder.urem(entry_count, step))
    with cgutils.for_range_slice(builder, index_type(0), unrolled_count, step) as (entry, _):
        for offset, total in enumerate(totals):
            add_entry(total, builder.add(entry, index_type(offset)))
    with cgutils.for_range(builder, entry_count, start=unrolled_count) as loop:
        add_entry(totals[0], loop.index)
    result = builder.load(totals[0])
    for total in totals[1:]:
        result = builder.fadd(result, builder.load(total))
    return result


def _add_product(builder: Any, total: Any, scalar: Any, vector: Any) -> None:
    """Emit `*total += scalar * vector`."""
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), vector.type.count), None)
    factors = builder.insert_element(vector, scalar, ir.IntType(32)(0))
    factors = builder.shuffle_vector(factors, factors, first_lane)
    products = builder.fmul(factors, vector, flags=["contract"])
    builder.store(builder.fadd(builder.load(total), products, flags=["contract"]), total)
