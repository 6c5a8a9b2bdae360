"""Thread-group operations. Code that uses only these runs on both a CUDA warp and a CPU core.

A thread group has `num_lanes()` *lanes*, which execute in lockstep. A value derived from
`lane_id()` or `load_lanes` may differ between lanes: a warp holds it as one scalar per thread, and
a CPU core as a vector. Such a value has 32 bits, supports the arithmetic operators, and must not be
a branch condition.

Work that does not vectorise is distributed over the group's *threads* instead. A warp has one
thread per lane, and a CPU core has one in total. Every thread must reach each collective call.

The function bodies here emulate a warp in the CUDA simulator. Those marked `inlined` are also the
compiled fallback, where `cpu` and `warp` define no implementation of their own.
"""

import threading
from typing import Any

import numpy as np

from pgpu_kernels.inlining import inlined
from pgpu_kernels.types import (
    Count,
    Flag,
    Index,
    IntArray,
    Lanes,
    RealArray,
    float32,
    int32,
    int64,
    uint64,
)

type FloatLanesX5 = tuple[Lanes[float], Lanes[float], Lanes[float], Lanes[float], Lanes[float]]

_ATOMIC_LOCK = threading.Lock()
_EXCHANGE_BUFFERS: dict[tuple[int, int], int] = {}


def _get_simulated_thread() -> Any:
    return threading.current_thread()


def _all_gather(value: int) -> list[int]:
    """Return every thread's `value`. Calls alternate between two buffers, so one barrier does."""
    if num_threads() == 1:  # The only case in which a simulated block may hold several groups.
        return [value]
    thread = _get_simulated_thread()
    buffer = thread.exchange_buffer = 1 - getattr(thread, "exchange_buffer", 0)
    _EXCHANGE_BUFFERS[buffer, thread_rank()] = value
    sync_threads()
    return [_EXCHANGE_BUFFERS[buffer, rank] for rank in range(num_threads())]


# Per-thread operations.


@inlined
def to_index(number: int) -> int:
    """Cast a count or an index. On a warp, it and every value computed from it have 32 bits."""
    return int64(number)


@inlined
def load_int32(array: IntArray, index: Index) -> int:
    """Return `array[index]` of an int32 array, without wraparound for a negative index."""
    return to_index(array[uint64(index)])


@inlined
def store_int32(array: IntArray, index: Index, value: int) -> None:
    array[uint64(index)] = value


def thread_rank() -> Index:
    """Return this thread's index within its group."""
    return _get_simulated_thread().threadIdx.x


def num_threads() -> Count:
    return _get_simulated_thread()._manager.block_state.shape[0]


def sync_threads() -> None:
    """Wait for all threads of the group, and make their earlier writes visible."""
    if num_threads() > 1:
        _get_simulated_thread().syncthreads()


def atomic_add(array: IntArray, index: Index, amount: int) -> int:
    """Add `amount` to `array[index]`, atomically within the group, and return the old value."""
    with _ATOMIC_LOCK:
        array[index] += amount
        return array[index] - amount


def atomic_cas(array: IntArray, index: Index, expected: int, value: int) -> int:
    """Set `array[index]` to `value` if it equals `expected`, and return the old value."""
    with _ATOMIC_LOCK:
        old_value = array[index]
        array[index] = value if old_value == expected else old_value
        return old_value


def atomic_add_global(array: IntArray, index: Index, amount: int) -> int:
    """Like `atomic_add`, but atomic across thread groups too."""
    return atomic_add(array, index, amount)


def atomic_min_global(array: IntArray, index: Index, value: int) -> None:
    """Lower `array[index]` to at most `value`, atomically across thread groups."""
    with _ATOMIC_LOCK:
        array[index] = min(array[index], value)


def broadcast(value: int) -> int:
    """Return the `value` of thread 0."""
    return _all_gather(value)[0]


def test_and_set(bitset: IntArray, index: Index) -> Flag:
    """Set bit `index` of an int32 `bitset` atomically, and return whether it was clear."""
    with _ATOMIC_LOCK:
        words, bit = bitset.view(np.uint32), np.uint32(1 << int(index & 31))
        old_word = words[index >> 5]
        words[index >> 5] = old_word | bit
        return not old_word & bit


# Per-lane operations.


def num_lanes() -> Count:
    return num_threads()


def lane_id() -> Lanes[int]:
    return thread_rank()


def load_lanes(array: IntArray | RealArray, start: Index) -> Lanes[int]:
    """Return `array[start + lane_id()]`. For float32 values, use `load_lanes_x5`."""
    return array[start + lane_id()]


def store_lanes(array: IntArray | RealArray, start: Index, value: Lanes[float]) -> None:
    """Set `array[start + lane_id()]` to `value`."""
    array[start + lane_id()] = value


def prefix_sum(value: Lanes[int]) -> tuple[Lanes[int], Lanes[int]]:
    """Return the inclusive prefix sum of `value` over the lanes, and the total."""
    values = _all_gather(value)
    return sum(values[: lane_id() + 1]), sum(values)


def gather_int4(
    array: IntArray, rows: IntArray, start: Index
) -> tuple[Lanes[int], Lanes[int], Lanes[int], Lanes[int]]:
    """Return row `rows[start + lane_id()]` of `array`, a flattened table of four columns."""
    offset = 4 * int64(load_lanes(rows, start))
    return array[offset], array[offset + 1], array[offset + 2], array[offset + 3]


@inlined
def load_lanes_x5(array: RealArray, start: Index) -> FloatLanesX5:
    """Load five consecutive vectors from `start`."""
    return (
        load_lanes(array, start),
        load_lanes(array, start + num_lanes()),
        load_lanes(array, start + 2 * num_lanes()),
        load_lanes(array, start + 3 * num_lanes()),
        load_lanes(array, start + 4 * num_lanes()),
    )


@inlined
def store_lanes_x5(array: RealArray, start: Index, values: FloatLanesX5) -> None:
    """Store five consecutive vectors from `start`."""
    for k in range(5):
        store_lanes(array, start + k * num_lanes(), values[k])


def ballot(predicate: Lanes[Flag]) -> int:
    """Return a mask with a bit set for each lane, or thread, whose `predicate` is true."""
    return sum(int(value) << lane for lane, value in enumerate(_all_gather(predicate)))


def compress_store(array: IntArray, start: Index, value: Lanes[int], mask: int) -> None:
    """Store the int32 `value` of each lane, or thread, in `mask` contiguously from `start`.

    To avoid a branch, a CPU core also overwrites the following elements, up to one per lane.
    """
    if mask >> thread_rank() & 1:
        array[start + popcount(mask & (1 << thread_rank()) - 1)] = value


def popcount(bits: int) -> Count:
    """Return the number of set bits in a 32-bit value."""
    return int(bits).bit_count()


def bit_length(bits: int) -> Count:
    return int(bits).bit_length()


# Operations on per-lane values or scalars.


@inlined
def select[T: float](condition: Flag, if_true: T, if_false: T) -> T:
    return if_true if condition else if_false


@inlined
def fmax(a: float, b: float) -> float:
    """Return the maximum in one instruction. Unlike `max`, it has no defined NaN handling."""
    return a if a > b else b


@inlined
def fmin(a: float, b: float) -> float:
    return a if a < b else b


@inlined
def reciprocal(number: float) -> float:
    """Return `1 / number` in float32. On a warp, the last bit may be wrong."""
    return float32(1) / number


@inlined
def to_float32(integer: int) -> float:
    return float32(int32(integer))


@inlined
def to_int32(number: float) -> int:
    """Convert `number` to an integer, rounding toward zero."""
    return to_index(int32(number))
