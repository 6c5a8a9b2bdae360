"""Hand out the tasks of consecutive stages to compiled CPU threads, with a barrier between stages.

Tasks have increasing tickets. The thread that finishes the last task of a stage publishes the next
stage. No thread waits for a particular other one, so threads can join and leave at any time.
"""

import sys

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from pgpu.runtime.arrays import Ints
from pgpu_kernels.inlining import inlined
from pgpu_kernels.simd.lowering import Value, define_builtin
from pgpu_kernels.types import Count, Index, Int

# The indices of an int64 array. The two contended counters have their own cache lines.
_STAGE, _FIRST_TICKET, _END_TICKET, _STOP, _NEXT_TICKET, _DONE_COUNT = 0, 1, 2, 3, 16, 32
_YIELD_FUNCTION = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


def _load_atomic(counter: Ints, index: Index) -> Int:
    raise NotImplementedError


def _add_atomic(counter: Ints, index: Index, amount: Int) -> Int:
    raise NotImplementedError


def _compare_and_swap(counter: Ints, index: Index, expected: Int, value: Int) -> bool:
    raise NotImplementedError


def _yield_core() -> None:
    raise NotImplementedError


def _emit_compare_and_swap(
    builder: ir.IRBuilder, array: Value, index: Value, old: Value, new: Value
) -> Value:
    return builder.extract_value(
        builder.cmpxchg(builder.gep(array, [index]), old, new, "seq_cst"), 1
    )


def _emit_yield(builder: ir.IRBuilder) -> Value:
    function_type = ir.FunctionType(cgutils.int32_t, [])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, _YIELD_FUNCTION), []
    )


# These four exist only in compiled code, as sequentially consistent operations.
define_builtin(
    "cpu",
    _load_atomic,
    lambda array, _: (types.int64, array, types.int64),
    lambda b, array, index: b.load_atomic(b.gep(array, [index]), "seq_cst", 8),
)
define_builtin(
    "cpu",
    _add_atomic,
    lambda array, *_: (types.int64, array, types.int64, types.int64),
    lambda b, array, index, amount: b.atomic_rmw("add", b.gep(array, [index]), amount, "seq_cst"),
)
define_builtin(
    "cpu",
    _compare_and_swap,
    lambda array, *_: (types.boolean, array, *3 * [types.int64]),
    _emit_compare_and_swap,
)
define_builtin("cpu", _yield_core, lambda: (types.none,), _emit_yield)


def create_counter(first_stage: int) -> Ints:
    """Return a counter whose first stage has one task."""
    counter = np.zeros(_DONE_COUNT + 1, np.int64)
    counter[_STAGE], counter[_END_TICKET] = first_stage, 1
    return counter


def set_stopped(counter: Ints, is_stopped: bool) -> None:
    """Make `take_task` return no task, or let it continue."""
    counter[_STOP] = is_stopped


@inlined
def request_stop(counter: Ints) -> None:
    _add_atomic(counter, _STOP, 1)


@inlined
def take_task(counter: Ints) -> tuple[Int, Index]:
    """Wait for a task, and return its stage and its index in that stage, or −1 once stopped."""
    while not _load_atomic(counter, _STOP):
        ticket = _load_atomic(counter, _NEXT_TICKET)
        if ticket >= _load_atomic(counter, _END_TICKET):
            _yield_core()
        elif _compare_and_swap(counter, _NEXT_TICKET, ticket, ticket + 1):
            return counter[_STAGE], ticket - counter[_FIRST_TICKET]
    return -1, -1


@inlined
def finish_task(counter: Ints) -> bool:
    """Return whether that was the stage's last task, in which case call `start_stage`."""
    end_ticket = _load_atomic(counter, _END_TICKET)
    return _add_atomic(counter, _DONE_COUNT, 1) + 1 == end_ticket


@inlined
def start_stage(counter: Ints, stage: Int, task_count: Count) -> None:
    """Publish `stage`, which must have at least one task."""
    counter[_STAGE], counter[_FIRST_TICKET] = stage, _load_atomic(counter, _END_TICKET)
    _add_atomic(counter, _END_TICKET, task_count)
