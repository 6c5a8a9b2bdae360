"""An exact comparison of products of int64 values, in 128-bit arithmetic on the CPU."""

from llvmlite import ir
from numba import types

from pgpu_kernels.simd.lowering import NumbaType, Value, define_builtin


def is_product_less(a: int, b: int, c: int, d: int) -> bool:
    """Return whether a·b < c·d, without overflow."""
    return int(a) * int(b) < int(c) * int(d)


def _infer_types(a: NumbaType, b: NumbaType, c: NumbaType, d: NumbaType) -> tuple[NumbaType, ...]:
    return types.boolean, *[types.int64] * 4


def _emit_comparison(builder: ir.IRBuilder, *factors: Value) -> Value:
    a, b, c, d = (builder.sext(factor, ir.IntType(128)) for factor in factors)
    return builder.icmp_signed("<", builder.mul(a, b), builder.mul(c, d))


define_builtin("cpu", is_product_less, _infer_types, _emit_comparison)
