"""Software prefetching, which overlaps the latencies of scattered reads."""

from llvmlite import ir
from numba import types
from numba.core import cgutils

from pgpu_kernels.simd.lowering import NumbaType, Value, call_intrinsic, define_builtin
from pgpu_kernels.types import Index, IntArray, RealArray


def prefetch(array: IntArray | RealArray, index: Index) -> None:
    """Start loading `array.flat[index]` on a CPU. Any `index` is safe. Does nothing on a GPU."""


def _infer_types(array: NumbaType, index: NumbaType) -> tuple[NumbaType, ...]:
    return types.none, array, types.intp


def _emit_prefetch(builder: ir.IRBuilder, array: Value, index: Value) -> None:
    address = builder.bitcast(builder.gep(array, [index]), cgutils.voidptr_t)
    flags = map(cgutils.int32_t, (0, 3, 1))  # A read, maximum locality, the data cache.
    call_intrinsic(builder, "prefetch.p0", ir.VoidType(), address, *flags)


define_builtin("cpu", prefetch, _infer_types, _emit_prefetch)
define_builtin("cuda", prefetch, _infer_types, lambda *_: None)
