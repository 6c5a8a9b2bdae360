"""A Numba type for CPU vectors, with its operators, and emitters of common vector instructions.

Numba has no vector type, so this module maps one to LLVM's. The instructions are portable: on a
processor with narrower registers, LLVM splits each vector over several.
"""

import operator
from collections.abc import Callable, Iterable

from llvmlite import ir
from numba import types
from numba.extending import lower_cast, models, register_model

from pgpu_kernels.simd.lowering import Context, InferredTypes, NumbaType, Value, define_builtin

CPU_LANE_COUNT = 16

I1, I32, I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)
_ELEMENTS = {types.float32: ir.FloatType(), types.int32: I32, types.boolean: I1}


class Vector(types.Type):
    """CPU_LANE_COUNT values of type `element`."""

    def __init__(self, element: NumbaType) -> None:
        self.element = element
        super().__init__(f"Vector({element})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: object, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_ELEMENTS[vector.element], CPU_LANE_COUNT))


FLOAT_VECTOR, INT_VECTOR, BOOL_VECTOR = map(Vector, (types.float32, types.int32, types.boolean))


def emit_shuffle(builder: ir.IRBuilder, low: Value, high: Value, lanes: Iterable[int]) -> Value:
    """Select `lanes` from the concatenation of the vectors `low` and `high`."""
    indices = list(lanes)
    return builder.shuffle_vector(low, high, ir.VectorType(I32, len(indices))(indices))


def emit_broadcast(builder: ir.IRBuilder, scalar: Value, width: int = CPU_LANE_COUNT) -> Value:
    """Copy `scalar` to each lane of a vector of `width` lanes."""
    undefined = ir.VectorType(scalar.type, width)(ir.Undefined)
    first_lane = builder.insert_element(undefined, scalar, I32(0))
    return emit_shuffle(builder, first_lane, undefined, [0] * width)


def emit_vector_pointer(builder: ir.IRBuilder, pointer: Value, width: int) -> Value:
    """Cast `pointer` to point to vectors of `width` of its elements."""
    return builder.bitcast(pointer, ir.VectorType(pointer.type.pointee, width).as_pointer())


def emit_pack_mask(builder: ir.IRBuilder, predicates: Value) -> Value:
    """Convert a boolean vector to an integer with one bit per lane."""
    return builder.bitcast(predicates, ir.IntType(predicates.type.count))


def emit_unpack_mask(builder: ir.IRBuilder, mask: Value, width: int) -> Value:
    """Convert the low `width` bits of `mask` to a boolean vector."""
    return builder.bitcast(builder.trunc(mask, ir.IntType(width)), ir.VectorType(I1, width))


@lower_cast(types.Number, Vector)
@lower_cast(types.Boolean, Vector)
def _cast_to_vector(
    context: Context, builder: ir.IRBuilder, from_type: NumbaType, to_type: Vector, scalar: Value
) -> Value:
    return emit_broadcast(builder, context.cast(builder, scalar, from_type, to_type.element))


def find_vector_type(*operand_types: NumbaType) -> Vector | None:
    """Return the first of `operand_types` that is a vector, or None."""
    return next((operand for operand in operand_types if isinstance(operand, Vector)), None)


def _is_float(vector: Value) -> bool:
    return vector.type.element == ir.FloatType()


def _define_binary(
    function: Callable[..., object], int_opcode: str, float_opcode: str = ""
) -> None:
    def infer_types(*operand_types: NumbaType) -> InferredTypes:
        vector = find_vector_type(*operand_types)
        return None if vector is None else (vector, vector, vector)

    def emit(builder: ir.IRBuilder, a: Value, b: Value) -> Value:
        if _is_float(a):  # Allow fused multiply-add, as on a GPU: no result depends on rounding.
            return getattr(builder, float_opcode)(a, b, flags=["contract"])
        return getattr(builder, int_opcode)(a, b)

    define_builtin("cpu", function, infer_types, emit)


def _define_comparison(function: Callable[..., object], symbol: str) -> None:
    def infer_types(*operand_types: NumbaType) -> InferredTypes:
        vector = find_vector_type(*operand_types)
        return None if vector is None else (BOOL_VECTOR, vector, vector)

    def emit(builder: ir.IRBuilder, a: Value, b: Value) -> Value:
        return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(symbol, a, b)

    define_builtin("cpu", function, infer_types, emit)


_define_binary(operator.add, "add", "fadd")
_define_binary(operator.sub, "sub", "fsub")
_define_binary(operator.mul, "mul", "fmul")
_define_binary(operator.and_, "and_")
_define_binary(operator.or_, "or_")
_define_binary(operator.xor, "xor")
_define_binary(operator.lshift, "shl")
_define_binary(operator.rshift, "ashr")
_define_comparison(operator.lt, "<")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")
_define_comparison(operator.eq, "==")
_define_comparison(operator.ne, "!=")
