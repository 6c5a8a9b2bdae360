"""The 32-bit type that `operations.to_index` returns in a kernel, with its operators.

A GPU has 32-bit registers, and Numba widens every sum to 64 bits, which doubles the instructions.
Counts and indices therefore have a type that is never widened. The other operand is truncated to 32
bits too, so cast to `int64` before combining one with a rank, an acceptance variate or a point.
"""

import functools
import operator
from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, models, register_model

from pgpu_kernels.simd.lowering import (
    Context,
    InferredTypes,
    NumbaType,
    Typer,
    Value,
    define_builtin,
    emit_ptx,
)
from pgpu_kernels.simd.operations import to_index

_I32 = ir.IntType(32)
_define = functools.partial(define_builtin, "cuda")


class Int32(types.Integer):
    """An int32 whose operations with any other integer also give an `Int32`."""

    def __str__(self) -> str:
        return "int32"  # Numba's integer types look up the other operand in NumPy by this name.

    def can_convert_to(self, context: Context, other: NumbaType) -> Conversion | None:
        return context.can_convert(types.int32, other)

    def unify(self, context: Context, other: NumbaType) -> NumbaType:
        return self if isinstance(other, types.Integer | types.Boolean) else None


INT32 = Int32("index32", bitwidth=32, signed=True)
register_model(Int32)(models.IntegerModel)


class _Range(types.SimpleIteratorType):
    """An ascending `range` with an `Int32` bound. Numba's own divides to count its iterations."""


@register_model(_Range)
class _RangeModel(models.StructModel):
    def __init__(self, manager: object, range_type: _Range) -> None:
        fields = [("next", types.EphemeralPointer(INT32)), ("stop", INT32), ("step", INT32)]
        super().__init__(manager, range_type, fields)


def _make_int32_typer(result: NumbaType) -> Typer:
    """Return a typer that accepts integer operands of which at least one is an `Int32`."""

    def infer_types(*operands: NumbaType) -> InferredTypes:
        all_integers = all(isinstance(each, types.Integer | types.Boolean) for each in operands)
        return (result, *len(operands) * [INT32]) if all_integers and INT32 in operands else None

    return infer_types


def _define_binary(name: str, instruction: str) -> None:
    for function in (f"__{name}__", f"__i{name}__"):
        _define(
            getattr(operator, function),
            _make_int32_typer(INT32),
            lambda builder, a, b: getattr(builder, instruction)(a, b),
        )


def _define_comparison(function: Callable[..., object], symbol: str) -> None:
    _define(
        function,
        _make_int32_typer(types.boolean),
        lambda builder, a, b: builder.icmp_signed(symbol, a, b),
    )


def _emit_range(builder: ir.IRBuilder, *bounds: Value) -> Value:
    start, stop, *step = bounds if len(bounds) > 1 else (_I32(0), *bounds)
    # Most loops run once or twice, so the step is hidden from the compiler to prevent unrolling.
    opaque_step = emit_ptx(builder, "mov.b32 $0, $1;", "=r,r", *(step or [_I32(1)]))
    next_pointer = cgutils.alloca_once_value(builder, start)
    return cgutils.make_anonymous_struct(builder, [next_pointer, stop, opaque_step])


@lower_builtin("iternext", _Range)
def _emit_range_next(context: Context, builder: ir.IRBuilder, _: object, arguments: list) -> Value:
    next_pointer, stop, step = cgutils.unpack_tuple(builder, arguments[0], 3)
    value = builder.load(next_pointer)
    builder.store(builder.add(value, step), next_pointer)
    return cgutils.make_anonymous_struct(builder, [value, builder.icmp_signed("<", value, stop)])


_define_binary("add", "add")
_define_binary("sub", "sub")
_define_binary("mul", "mul")
_define_binary("floordiv", "udiv")  # Only counts are divided.
_define_binary("and", "and_")
_define_binary("or", "or_")
_define_binary("xor", "xor")
_define_binary("lshift", "shl")
_define_binary("rshift", "ashr")
_define_comparison(operator.lt, "<")
_define_comparison(operator.le, "<=")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")
_define_comparison(operator.eq, "==")
_define_comparison(operator.ne, "!=")
_define(operator.neg, _make_int32_typer(INT32), lambda b, n: b.neg(n))
_define(operator.invert, _make_int32_typer(INT32), lambda b, n: b.not_(n))
_define(min, _make_int32_typer(INT32), lambda b, m, n: b.select(b.icmp_signed("<", m, n), m, n))
_define(max, _make_int32_typer(INT32), lambda b, m, n: b.select(b.icmp_signed(">", m, n), m, n))
_define(range, _make_int32_typer(_Range("index32 range", INT32)), _emit_range)
_define(to_index, lambda _: (INT32, INT32), lambda _, n: n)
