"""The thread-group operations on a CPU core: one thread, whose lanes are those of a `Vector`.

They are explicit vector instructions because LLVM does not vectorise a loop that compacts a list.
"""

import functools

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from pgpu_kernels.simd import operations as ops
from pgpu_kernels.simd.lowering import (
    InferredTypes,
    NumbaType,
    Value,
    call_intrinsic,
    define_builtin,
)
from pgpu_kernels.simd.vector import (
    BOOL_VECTOR,
    CPU_LANE_COUNT,
    FLOAT_VECTOR,
    I1,
    I32,
    I64,
    INT_VECTOR,
    Vector,
    emit_pack_mask,
    emit_shuffle,
    emit_unpack_mask,
    emit_vector_pointer,
    find_vector_type,
)

_define = functools.partial(define_builtin, "cpu")
_INT, _NONE = types.int64, types.none
_LANES = range(CPU_LANE_COUNT)


def _is_vector(value: Value) -> bool:
    return isinstance(value.type, ir.VectorType)


def _emit_address(builder: ir.IRBuilder, array: Value, start: Value) -> Value:
    return emit_vector_pointer(builder, builder.gep(array, [start]), CPU_LANE_COUNT)


def _emit_load(builder: ir.IRBuilder, array: Value, start: Value) -> Value:
    return builder.load(_emit_address(builder, array, start), align=4)


def _emit_store(builder: ir.IRBuilder, array: Value, start: Value, value: Value) -> None:
    builder.store(value, _emit_address(builder, array, start), align=4)


def _has_feature(name: str) -> bool:
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    return f"+{name}" in features.split(",")


def _emit_compress_avx2(
    builder: ir.IRBuilder, array: Value, start: Value, value: Value, mask: Value
) -> None:
    """Compress eight lanes at a time, with a permutation that a table gives for each mask."""
    table = builder.module.globals.get("pgpu_compress_table")
    if table is None:
        rows = ([k for k in range(8) if bits >> k & 1] + 8 * [0] for bits in range(256))
        contents = cgutils.make_bytearray(bytes(k for row in rows for k in row[:8]))
        table = cgutils.global_constant(builder.module, "pgpu_compress_table", contents)
    row_type, half_type = ir.VectorType(ir.IntType(8), 8), ir.VectorType(I32, 8)
    for first in range(0, CPU_LANE_COUNT, 8):
        bits = builder.and_(builder.lshr(mask, I64(first)), I64(255))
        row = builder.gep(builder.bitcast(table, row_type.as_pointer()), [bits])
        order = builder.zext(builder.load(row, align=1), half_type)
        half = emit_shuffle(builder, value, value, range(first, first + 8))
        packed = call_intrinsic(builder, "x86.avx2.permd", half_type, half, order)
        builder.store(packed, emit_vector_pointer(builder, builder.gep(array, [start]), 8), align=4)
        start = builder.add(start, builder.ctpop(bits))


def _emit_compress_store(
    builder: ir.IRBuilder, array: Value, start: Value, value: Value, mask: Value
) -> None:
    if not _is_vector(value):
        builder.store(value, builder.gep(array, [start]))
    elif _has_feature("avx512f"):
        # Elsewhere this intrinsic is unsafe: for ARM's SVE, LLVM 20 and 22 compress each quarter
        # and then concatenate them in the wrong order.
        name = f"experimental.vector.compress.v{CPU_LANE_COUNT}i32"
        arguments = value, emit_unpack_mask(builder, mask, CPU_LANE_COUNT), value.type(ir.Undefined)
        _emit_store(builder, array, start, call_intrinsic(builder, name, value.type, *arguments))
    elif _has_feature("avx2"):
        _emit_compress_avx2(builder, array, start, value, mask)
    else:
        for lane in _LANES:  # Store every lane. One that is not in `mask` is then overwritten.
            builder.store(builder.extract_element(value, I32(lane)), builder.gep(array, [start]))
            start = builder.add(start, builder.and_(builder.lshr(mask, I64(lane)), I64(1)))


def _emit_ballot(builder: ir.IRBuilder, predicate: Value) -> Value:
    mask = emit_pack_mask(builder, predicate) if _is_vector(predicate) else predicate
    return builder.zext(mask, I64)


def _emit_atomic_add(builder: ir.IRBuilder, array: Value, index: Value, amount: Value) -> Value:
    address = builder.gep(array, [index])
    old_value = builder.load(address)
    builder.store(builder.add(old_value, amount), address)
    return builder.sext(old_value, I64)


def _emit_atomic_cas(
    builder: ir.IRBuilder, array: Value, index: Value, expected: Value, value: Value
) -> Value:
    address = builder.gep(array, [index])
    old_value = builder.load(address)
    is_expected = builder.icmp_signed("==", old_value, expected)
    builder.store(builder.select(is_expected, value, old_value), address)
    return builder.sext(old_value, I64)


def _emit_atomic_global(
    operation: str, builder: ir.IRBuilder, array: Value, index: Value, value: Value
) -> Value:
    old_value = builder.atomic_rmw(operation, builder.gep(array, [index]), value, "monotonic")
    return builder.sext(old_value, I64)


def _emit_test_and_set(builder: ir.IRBuilder, bitset: Value, index: Value) -> Value:
    address = builder.gep(bitset, [builder.zext(builder.lshr(index, I32(5)), I64)])
    old_word, bit = builder.load(address), builder.shl(I32(1), builder.and_(index, I32(31)))
    builder.store(builder.or_(old_word, bit), address)
    return builder.icmp_unsigned("==", builder.and_(old_word, bit), I32(0))


def _emit_to_int32(builder: ir.IRBuilder, number: Value) -> Value:
    return builder.fptosi(number, ir.VectorType(I32, CPU_LANE_COUNT) if _is_vector(number) else I64)


def _emit_to_float32(builder: ir.IRBuilder, integer: Value) -> Value:
    scalar = ir.FloatType()
    result_type = ir.VectorType(scalar, CPU_LANE_COUNT) if _is_vector(integer) else scalar
    return builder.sitofp(integer, result_type)


def _emit_prefix_sum(builder: ir.IRBuilder, value: Value) -> Value:
    for shift in (1 << k for k in range(CPU_LANE_COUNT.bit_length() - 1)):
        lanes = range(CPU_LANE_COUNT - shift, 2 * CPU_LANE_COUNT - shift)
        value = builder.add(value, emit_shuffle(builder, value.type(None), value, lanes))
    total = emit_shuffle(builder, value, value, CPU_LANE_COUNT * [CPU_LANE_COUNT - 1])
    return cgutils.pack_array(builder, [value, total])


def _emit_gather_int4(builder: ir.IRBuilder, array: Value, rows: Value, start: Value) -> Value:
    """Load each lane's row, concatenate the rows pairwise, and extract the four columns."""
    table = emit_vector_pointer(builder, array, 4)
    indices = (builder.load(builder.gep(rows, [builder.add(start, I64(k))])) for k in _LANES)
    parts = [builder.load(builder.gep(table, [builder.zext(i, I64)]), align=4) for i in indices]
    while len(parts) > 1:
        pairs, lanes = zip(parts[::2], parts[1::2], strict=True), range(2 * parts[0].type.count)
        parts = [emit_shuffle(builder, low, high, lanes) for low, high in pairs]
    (flat,) = parts
    columns = [emit_shuffle(builder, flat, flat, range(k, flat.type.count, 4)) for k in range(4)]
    return cgutils.pack_array(builder, columns)


def _match_shape(operand: NumbaType, vector: Vector, scalar: NumbaType) -> NumbaType:
    """Return `vector` if the type `operand` is a vector, and otherwise `scalar`."""
    return vector if isinstance(operand, Vector) else scalar


def _infer_select_types(condition: NumbaType, a: NumbaType, b: NumbaType) -> InferredTypes:
    if condition == BOOL_VECTOR:
        result = FLOAT_VECTOR if {a, b} & {FLOAT_VECTOR, types.float32} else INT_VECTOR
        return result, condition, result, result
    return (a, condition, a, a) if a == b else None


def _infer_extremum_types(a: NumbaType, b: NumbaType) -> InferredTypes:
    scalar = types.float32 if a == b == types.float32 else None
    return 3 * (find_vector_type(a, b) or scalar,)


_define(ops.thread_rank, lambda: (_INT,), lambda _: I64(0))
_define(ops.num_threads, lambda: (_INT,), lambda _: I64(1))
_define(ops.sync_threads, lambda: (_NONE,), lambda _: None)
_define(ops.atomic_add, lambda array, *_: (_INT, array, _INT, array.dtype), _emit_atomic_add)
_define(ops.atomic_cas, lambda array, *_: (_INT, array, _INT, *2 * [array.dtype]), _emit_atomic_cas)
_define(
    ops.atomic_add_global,
    lambda array, *_: (_INT, array, _INT, array.dtype),
    functools.partial(_emit_atomic_global, "add"),
)
_define(
    ops.atomic_min_global,
    lambda array, *_: (_NONE, array, _INT, array.dtype),
    functools.partial(_emit_atomic_global, "min"),
)
_define(ops.broadcast, lambda _: (_INT, _INT), lambda _, value: value)
_define(ops.test_and_set, lambda bits, _: (types.boolean, bits, types.int32), _emit_test_and_set)
_define(ops.num_lanes, lambda: (_INT,), lambda _: I64(CPU_LANE_COUNT))
_define(ops.lane_id, lambda: (INT_VECTOR,), lambda _: ir.VectorType(I32, len(_LANES))([*_LANES]))
_define(ops.load_lanes, lambda array, _: (Vector(array.dtype), array, _INT), _emit_load)
_define(ops.store_lanes, lambda array, *_: (_NONE, array, _INT, Vector(array.dtype)), _emit_store)
_define(ops.prefix_sum, lambda _: (types.UniTuple(INT_VECTOR, 2), INT_VECTOR), _emit_prefix_sum)
_define(
    ops.gather_int4,
    lambda array, rows, _: (types.UniTuple(INT_VECTOR, 4), array, rows, _INT),
    _emit_gather_int4,
)
_define(ops.ballot, lambda predicate: (_INT, predicate), _emit_ballot)
_define(
    ops.compress_store,
    lambda array, _, value, __: (_NONE, array, _INT, _match_shape(value, value, array.dtype), _INT),
    _emit_compress_store,
)
_define(ops.popcount, lambda _: (_INT, _INT), lambda b, bits: b.ctpop(bits))
_define(ops.bit_length, lambda _: (_INT, _INT), lambda b, n: b.sub(I64(64), b.ctlz(n, I1(0))))
_define(ops.select, _infer_select_types, lambda b, *operands: b.select(*operands))
_define(ops.fmax, _infer_extremum_types, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define(ops.fmin, _infer_extremum_types, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_define(ops.reciprocal, lambda x: (x, x), lambda b, x: b.fdiv(x.type(1.0), x))
_define(
    ops.to_float32,
    lambda n: (_match_shape(n, FLOAT_VECTOR, types.float32), _match_shape(n, INT_VECTOR, _INT)),
    _emit_to_float32,
)
_define(ops.to_int32, lambda x: (_match_shape(x, INT_VECTOR, _INT), x), _emit_to_int32)
_define(
    abs,
    lambda x: (x, x) if x == FLOAT_VECTOR else None,
    lambda b, x: call_intrinsic(b, f"fabs.v{CPU_LANE_COUNT}f32", x.type, x),
)
