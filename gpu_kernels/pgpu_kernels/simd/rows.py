"""CPU operations that treat one row of a C-contiguous array as one vector.

Multi-source searches keep a row per node: WORDS uint32 words with a bit per source, or FLOAT_LANES
float64 values with one per source. Numba would not vectorise these operations: it cannot prove that
two rows do not alias, reorder a sum, or vectorise a short loop inside a loop over neighbours.

The Python bodies are NumPy reference implementations, which compiled code does not use. The order
of floating-point operations is fixed, so the results are identical on every processor.
"""

import functools

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import DTypeLike

from pgpu_kernels.simd.lowering import Value, call_intrinsic, define_builtin
from pgpu_kernels.simd.vector import (
    CPU_LANE_COUNT,
    I32,
    INT_VECTOR,
    emit_broadcast,
    emit_pack_mask,
    emit_shuffle,
    emit_unpack_mask,
    emit_vector_pointer,
)
from pgpu_kernels.types import Index, IntArray, RealArray

WORDS = CPU_LANE_COUNT
FLOAT_LANES = 32
_CACHE_LINE_BYTES = 64

type WordVector = IntArray  # Compiled code keeps it in registers. It supports & and |.


def allocate_aligned_rows(
    row_count: int, width: int = WORDS, dtype: DTypeLike = np.uint32
) -> np.ndarray:
    """Return an uninitialised array of shape (row_count, width) that starts on a cache line."""
    buffer = np.empty((row_count + 1) * width, dtype)
    offset = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[offset : offset + row_count * width].reshape(row_count, width)


# Rows of words.


def load_row(rows: IntArray, row: Index) -> WordVector:
    return rows[row].copy()


def store_row(rows: IntArray, row: Index, words: WordVector) -> None:
    rows[row] = words


def broadcast_word(word: int) -> WordVector:
    """Return a vector with the int32 `word` in each lane. −1 sets every bit."""
    return np.full(WORDS, word, np.int32).view(np.uint32)


def has_clear_bit(words: WordVector) -> bool:
    return bool((~words).any())


def add_weighted_popcount(
    sums: WordVector, old: WordVector, new: WordVector, weight: int
) -> WordVector:
    """Return `sums` plus, for each word, `weight` times the number of changed bits."""
    return sums + weight * np.bitwise_count(old ^ new).astype(np.uint32)


# Rows of float64.


def add_row_masked(rows: RealArray, target: Index, source: Index, mask: int) -> None:
    """Add row `source` to row `target`, in the lanes whose bit is set in `mask`."""
    rows[target] += np.where(mask >> np.arange(FLOAT_LANES) & 1, rows[source], 0)


def store_quotients(
    counts: RealArray, quotients: RealArray, row: Index, weight: float, limit: float
) -> bool:
    """Store `weight / counts[row]`, and return whether all of those counts are below `limit`."""
    quotients[row] = weight / counts[row]
    return bool((counts[row] < limit).all())


def sum_dependencies(
    counts: RealArray, quotients: RealArray, row: Index, weight: float, factors: RealArray
) -> float:
    """Sum, over the lanes, `factors · counts[row]` times the increase in `quotients[row]`.

    The result is exactly 0 if nothing was added to that row since `store_quotients`.
    """
    terms = counts[row] * (quotients[row] - weight / counts[row]) * factors
    while half := len(terms) // 2:
        terms = terms[:half] + terms[half:]
    return float(terms[0])


def _emit_address(builder: ir.IRBuilder, rows: Value, row: Value) -> tuple[Value, int]:
    """Return a vector pointer to `rows[row]`, and its alignment in bytes."""
    width, alignment = (WORDS, 4) if rows.type.pointee == I32 else (FLOAT_LANES, 8)
    return builder.gep(emit_vector_pointer(builder, rows, width), [row]), alignment


def _emit_load(builder: ir.IRBuilder, rows: Value, row: Value) -> Value:
    address, alignment = _emit_address(builder, rows, row)
    return builder.load(address, align=alignment)


def _emit_store(builder: ir.IRBuilder, rows: Value, row: Value, vector: Value) -> None:
    address, alignment = _emit_address(builder, rows, row)
    builder.store(vector, address, align=alignment)


def _emit_has_clear_bit(builder: ir.IRBuilder, words: Value) -> Value:
    mask = emit_pack_mask(builder, builder.icmp_unsigned("!=", words, words.type([-1] * WORDS)))
    return builder.icmp_unsigned("!=", mask, mask.type(0))


def _emit_add_weighted_popcount(
    builder: ir.IRBuilder, sums: Value, old: Value, new: Value, weight: Value
) -> Value:
    counts = call_intrinsic(builder, f"ctpop.v{WORDS}i32", sums.type, builder.xor(old, new))
    return builder.add(sums, builder.mul(counts, emit_broadcast(builder, weight)))


def _emit_add_row_masked(
    builder: ir.IRBuilder, rows: Value, target: Value, source: Value, mask: Value
) -> None:
    selected, values = (
        emit_unpack_mask(builder, mask, FLOAT_LANES),
        _emit_load(builder, rows, source),
    )
    # Adding zeros is faster than a masked store, which would stall the next load.
    addend = builder.select(selected, values, values.type(None))
    _emit_store(builder, rows, target, builder.fadd(_emit_load(builder, rows, target), addend))


def _emit_store_quotients(
    builder: ir.IRBuilder, counts: Value, quotients: Value, row: Value, weight: Value, limit: Value
) -> Value:
    divisors = _emit_load(builder, counts, row)
    weights, limits = (emit_broadcast(builder, scalar, FLOAT_LANES) for scalar in (weight, limit))
    _emit_store(builder, quotients, row, builder.fdiv(weights, divisors))
    overflow_mask = emit_pack_mask(builder, builder.fcmp_unordered(">=", divisors, limits))
    return builder.icmp_unsigned("==", overflow_mask, overflow_mask.type(0))


def _emit_sum_dependencies(
    builder: ir.IRBuilder,
    counts: Value,
    quotients: Value,
    row: Value,
    weight: Value,
    factors: Value,
) -> Value:
    divisors, current = _emit_load(builder, counts, row), _emit_load(builder, quotients, row)
    initial = builder.fdiv(emit_broadcast(builder, weight, FLOAT_LANES), divisors)
    scales = _emit_load(builder, factors, I32(0))
    terms = builder.fmul(builder.fmul(divisors, builder.fsub(current, initial)), scales)
    while half := terms.type.count // 2:
        halves = (emit_shuffle(builder, terms, terms, range(k, k + half)) for k in (0, half))
        terms = builder.fadd(*halves)
    return builder.extract_element(terms, I32(0))


_define = functools.partial(define_builtin, "cpu")
_INDEX, _FLOAT, _NONE = types.intp, types.float64, types.none
_define(load_row, lambda rows, _: (INT_VECTOR, rows, _INDEX), _emit_load)
_define(store_row, lambda rows, *_: (_NONE, rows, _INDEX, INT_VECTOR), _emit_store)
_define(broadcast_word, lambda _: (INT_VECTOR, types.int32), emit_broadcast)
_define(has_clear_bit, lambda _: (types.boolean, INT_VECTOR), _emit_has_clear_bit)
_define(
    add_weighted_popcount, lambda *_: (*4 * [INT_VECTOR], types.int32), _emit_add_weighted_popcount
)
_define(
    add_row_masked,
    lambda rows, *_: (_NONE, rows, _INDEX, _INDEX, types.uint64),
    _emit_add_row_masked,
)
_define(
    store_quotients,
    lambda counts, quotients, *_: (types.boolean, counts, quotients, _INDEX, _FLOAT, _FLOAT),
    _emit_store_quotients,
)
_define(
    sum_dependencies,
    lambda counts, quotients, _, __, factors: (_FLOAT, counts, quotients, _INDEX, _FLOAT, factors),
    _emit_sum_dependencies,
)
