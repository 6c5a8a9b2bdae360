"""The thread-group operations on a CUDA warp. Their arrays must be in global memory."""

import functools
from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import overload

from pgpu_kernels.cuda_api import SIMULATED, cuda
from pgpu_kernels.simd import operations as ops
from pgpu_kernels.simd.int32_type import INT32
from pgpu_kernels.simd.lowering import Value, call_intrinsic, define_builtin, emit_ptx
from pgpu_kernels.simd.operations import lane_id, load_int32, popcount, store_int32, to_index
from pgpu_kernels.types import Flag, Index, IntArray, Lanes

WARP_SIZE = 32
_FULL_MASK = 0xFFFFFFFF
_GLOBAL_ADDRESS_SPACE = 1
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_define = functools.partial(define_builtin, "cuda")


def _emit_address(builder: ir.IRBuilder, array: Value, index: Value) -> Value:
    """Emit the address of a 32-bit `array[index]`. The default takes four 64-bit instructions."""
    pointer_type = array.type.pointee.as_pointer(_GLOBAL_ADDRESS_SPACE)
    base = builder.ptrtoint(builder.addrspacecast(array, pointer_type), _I64)
    address = emit_ptx(builder, "mad.wide.s32 $0, $1, 4, $2;", "=l,r,l", index, base)
    return builder.inttoptr(address, pointer_type)


def _emit_lane_id(builder: ir.IRBuilder) -> Value:
    return call_intrinsic(builder, "nvvm.read.ptx.sreg.laneid", _I32)


def _emit_gather_int4(builder: ir.IRBuilder, array: Value, rows: Value, start: Value) -> Value:
    row = builder.load(_emit_address(builder, rows, builder.add(start, _emit_lane_id(builder))))
    base = _emit_address(builder, array, builder.shl(row, _I32(2)))
    row_vector = builder.load(
        builder.bitcast(base, ir.VectorType(_I32, 4).as_pointer(_GLOBAL_ADDRESS_SPACE)), align=16
    )
    return cgutils.pack_array(
        builder, [builder.extract_element(row_vector, _I32(k)) for k in range(4)]
    )


def _emit_addresses_x5(builder: ir.IRBuilder, array: Value, start: Value) -> list[Value]:
    base = _emit_address(builder, array, builder.add(start, _emit_lane_id(builder)))
    return [builder.gep(base, [_I32(k * WARP_SIZE)]) for k in range(5)]


def _emit_load_lanes_x5(builder: ir.IRBuilder, array: Value, start: Value) -> Value:
    return cgutils.pack_array(
        builder, list(map(builder.load, _emit_addresses_x5(builder, array, start)))
    )


def _emit_store_lanes_x5(builder: ir.IRBuilder, array: Value, start: Value, values: Value) -> None:
    for k, address in enumerate(_emit_addresses_x5(builder, array, start)):
        builder.store(builder.extract_value(values, k), address)


def _define_float_instruction(function: Callable[..., object], instruction: str) -> None:
    def emit(builder: ir.IRBuilder, *operands: Value) -> Value:
        return emit_ptx(builder, instruction, "=f" + ",f" * len(operands), *operands)

    _define(function, lambda *operands: (types.float32,) * (1 + len(operands)), emit)


_define(ops.num_threads, lambda: (INT32,), lambda _: _I32(WARP_SIZE))
_define(ops.num_lanes, lambda: (INT32,), lambda _: _I32(WARP_SIZE))
_define_float_instruction(ops.fmax, "max.f32 $0, $1, $2;")
_define_float_instruction(ops.fmin, "min.f32 $0, $1, $2;")
_define_float_instruction(ops.reciprocal, "rcp.approx.f32 $0, $1;")
_define(ops.thread_rank, lambda: (INT32,), _emit_lane_id)
_define(ops.lane_id, lambda: (INT32,), _emit_lane_id)
_define(
    ops.gather_int4,
    lambda a, rows, _: (types.UniTuple(INT32, 4), a, rows, INT32),
    _emit_gather_int4,
)
_define(ops.load_lanes_x5, lambda a, _: (types.UniTuple(a.dtype, 5), a, INT32), _emit_load_lanes_x5)
_define(
    ops.store_lanes_x5, lambda a, _, values: (types.none, a, INT32, values), _emit_store_lanes_x5
)
_define(
    ops.load_int32,
    lambda array, _: (INT32, array, INT32),
    lambda b, array, index: b.load(_emit_address(b, array, index)),
)
_define(
    ops.store_int32,
    lambda array, *_: (types.none, array, INT32, array.dtype),
    lambda b, array, index, value: b.store(value, _emit_address(b, array, index)),
)


def _define_overload(function: Callable[..., object], body: Callable[..., object]) -> None:
    if not SIMULATED:
        overload(function, target="cuda", strict=False)(lambda *types: body)


def _test_and_set(bitset: IntArray, index: Index) -> Flag:
    bit = 1 << (to_index(index) & 31)
    return cuda.atomic.or_(bitset, np.uint32(to_index(index) >> 5), np.int32(bit)) & bit == 0


def _atomic_add(array: IntArray, index: Index, amount: int) -> int:
    return to_index(cuda.atomic.add(array, np.uint32(index), np.int32(amount)))


def _atomic_cas(array: IntArray, index: Index, expected: int, value: int) -> int:
    return to_index(cuda.atomic.cas(array, np.uint32(index), np.int32(expected), np.int32(value)))


def _atomic_min(array: IntArray, index: Index, value: int) -> None:
    cuda.atomic.min(array, np.uint32(index), np.int32(value))


def _broadcast(value: int) -> int:
    return to_index(cuda.shfl_sync(_FULL_MASK, np.int32(value), 0))


def _prefix_sum(value: Lanes[int]) -> tuple[Lanes[int], Lanes[int]]:
    total = to_index(value)
    for power in range(5):
        preceding = to_index(cuda.shfl_up_sync(_FULL_MASK, np.int32(total), 1 << power))
        total += preceding if lane_id() >= 1 << power else 0
    return total, to_index(cuda.shfl_sync(_FULL_MASK, np.int32(total), WARP_SIZE - 1))


def _compress_store(array: IntArray, start: Index, value: Lanes[int], mask: int) -> None:
    if mask & 1 << lane_id():
        store_int32(array, start + popcount(mask & cuda.lanemask_lt()), value)


_define_overload(ops.sync_threads, lambda: cuda.syncwarp())
_define_overload(ops.atomic_add, _atomic_add)
_define_overload(ops.atomic_add_global, _atomic_add)
_define_overload(ops.atomic_cas, _atomic_cas)
_define_overload(ops.atomic_min_global, _atomic_min)
_define_overload(ops.broadcast, _broadcast)
_define_overload(ops.test_and_set, _test_and_set)
_define_overload(ops.load_lanes, lambda array, start: load_int32(array, start + lane_id()))
_define_overload(
    ops.store_lanes, lambda array, start, value: store_int32(array, start + lane_id(), value)
)
_define_overload(ops.prefix_sum, _prefix_sum)
_define_overload(ops.ballot, lambda predicate: to_index(cuda.ballot_sync(_FULL_MASK, predicate)))
_define_overload(ops.compress_store, _compress_store)
_define_overload(ops.popcount, lambda bits: to_index(cuda.popc(np.uint32(bits))))
_define_overload(ops.bit_length, lambda bits: 32 - to_index(cuda.clz(np.uint32(bits))))
