"""An int32 vector type for Numba, with one lane per row of a tile, and its intrinsics.

LLVM splits a vector over several registers. A kernel written with these vectors keeps its sums in
registers, which LLVM does not achieve for a scalar loop. No function here checks bounds.
"""

# mypy: allow-untyped-calls

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from kbench.contract import Array

from .jit import CPU_FEATURES, jit_inline

HAS_AVX512 = "+avx512bw" in CPU_FEATURES
if HAS_AVX512:
    LANES, REGISTER_LANES, _MULTIPLY_ADD_INTRINSIC = 64, 16, "llvm.x86.avx512.pmaddw.d.512"
elif "+avx2" in CPU_FEATURES:
    LANES, REGISTER_LANES, _MULTIPLY_ADD_INTRINSIC = 16, 8, "llvm.x86.avx2.pmadd.wd"
else:
    LANES, REGISTER_LANES, _MULTIPLY_ADD_INTRINSIC = 16, 4, ""

CACHE_LINE_BYTES = 64
_MAX_PREFETCHED_BYTES = 1024  # The hardware prefetcher loads the rest of a longer row.
INT32 = ir.IntType(32)
_LLVM_VECTOR = ir.VectorType(INT32, LANES)


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


_NUMBA_VECTOR = _VectorType(f"int32x{LANES}")


def define_intrinsic(return_type: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that turns `emit_code(builder, *arguments)` into a Numba intrinsic.

    An array argument is passed to `emit_code` as a pointer to its data.
    """

    def create_intrinsic(emit_code: Callable[..., Any]) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, packed_values: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed_values[0])
            arguments = []
            for argument_type, value in zip(signature.args[0], values, strict=True):
                if isinstance(argument_type, types.Array):
                    array = context.make_array(argument_type)(context, builder, value)
                    arguments.append(array.data)
                else:
                    arguments.append(value)
            result = emit_code(builder, *arguments)
            return context.get_dummy_value() if return_type is types.none else result

        def resolve_types(context: Any, *argument_types: Any) -> Any:
            return return_type(types.StarArgTuple.from_types(argument_types)), generate_code

        resolve_types.__name__ = emit_code.__name__
        return intrinsic(resolve_types)

    return create_intrinsic


def emit_vector_pointer(builder: Any, array: Any, index: Any, lane_count: int) -> Any:
    """Emit the address of `array[index : index + lane_count]`, as a pointer to an int32 vector."""
    pointer_type = ir.VectorType(INT32, lane_count).as_pointer()
    return builder.bitcast(builder.gep(array, [index]), pointer_type)


def emit_load(builder: Any, array: Any, index: Any, lane_count: int) -> Any:
    """Emit an unaligned load of `lane_count` int32 values from `array[index:]`."""
    return builder.load(emit_vector_pointer(builder, array, index, lane_count), align=2)


def emit_store(builder: Any, array: Any, index: Any, vector: Any) -> None:
    """Emit an unaligned store of `vector` to `array[index:]`."""
    builder.store(vector, emit_vector_pointer(builder, array, index, vector.type.count), align=4)


def emit_call(builder: Any, name: str, return_type: Any, *arguments: Any) -> Any:
    """Emit a call of the LLVM intrinsic `name`."""
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments)


def emit_shuffle(builder: Any, a: Any, b: Any, lanes: Iterable[int]) -> Any:
    """Emit a vector of the given `lanes` of the concatenation of `a` and `b`."""
    mask = list(lanes)
    return builder.shuffle_vector(a, b, ir.VectorType(INT32, len(mask))(mask))


def emit_concatenation(builder: Any, vectors: list[Any]) -> Any:
    """Emit the concatenation of `vectors`, whose count must be a power of two."""
    while len(vectors) > 1:
        all_lanes = range(2 * vectors[0].type.count)
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [emit_shuffle(builder, a, b, all_lanes) for a, b in pairs]
    return vectors[0]


def emit_broadcast(builder: Any, value: Any, lane_count: int) -> Any:
    """Emit a vector with the integer `value` in each of `lane_count` lanes."""
    vector = builder.insert_element(_LLVM_VECTOR(None), builder.trunc(value, INT32), INT32(0))
    return emit_shuffle(builder, vector, vector, [0] * lane_count)


@define_intrinsic(_NUMBA_VECTOR)
def broadcast_scalar(builder: Any, value: Any) -> Any:
    return emit_broadcast(builder, value, LANES)


@define_intrinsic(_NUMBA_VECTOR)
def load_vector(builder: Any, array: Any, index: Any) -> Any:
    return emit_load(builder, array, index, LANES)


@define_intrinsic(types.none)
def store_vector(builder: Any, array: Any, index: Any, vector: Any) -> None:
    emit_store(builder, array, index, vector)


@define_intrinsic(_NUMBA_VECTOR)
def select_if_less(builder: Any, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true` in the lanes where `a < b`, and `if_false` in the others."""
    return builder.select(builder.icmp_signed("<", a, b), if_true, if_false)


def emit_multiply_add(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """Read each lane of `a` and `b` as two int16, and add their dot product to `total`."""
    lane_count = total.type.count
    if not _MULTIPLY_ADD_INTRINSIC:
        shift = total.type([16] * lane_count)
        low_halves = builder.shl(a, shift), builder.shl(b, shift)
        for x, y in (low_halves, (a, b)):
            product = builder.mul(builder.ashr(x, shift), builder.ashr(y, shift))
            total = builder.add(total, product)
        return total
    int16_vector = ir.VectorType(ir.IntType(16), 2 * REGISTER_LANES)
    registers = []
    for start in range(0, lane_count, REGISTER_LANES):
        lanes = range(start, start + REGISTER_LANES)
        x, y, subtotal = (emit_shuffle(builder, vector, vector, lanes) for vector in (a, b, total))
        x = builder.bitcast(x, int16_vector)
        y = builder.bitcast(y, int16_vector)
        product = emit_call(builder, _MULTIPLY_ADD_INTRINSIC, subtotal.type, x, y)
        registers.append(builder.add(subtotal, product))
    return emit_concatenation(builder, registers)


multiply_add = define_intrinsic(_NUMBA_VECTOR)(emit_multiply_add)


@define_intrinsic(types.none)
def prefetch_byte(builder: Any, array: Any, offset: Any) -> None:
    """Prefetch the cache line at `offset` bytes into `array`. The offset may be out of bounds."""
    address = builder.gep(builder.bitcast(array, cgutils.voidptr_t), [offset])
    read_access, max_locality, data_cache = INT32(0), INT32(3), INT32(1)
    arguments = address, read_access, max_locality, data_cache
    emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), *arguments)


@jit_inline
def prefetch_row(rows: Array, row_index: int) -> None:
    """Prefetch `rows[row_index]`, for a C-contiguous matrix `rows`."""
    row_bytes = rows.shape[1] * rows.itemsize
    for offset in range(0, min(row_bytes, _MAX_PREFETCHED_BYTES), CACHE_LINE_BYTES):
        prefetch_byte(rows, row_index * row_bytes + offset)
    prefetch_byte(rows, (row_index + 1) * row_bytes - 1)
