"""The indexed engine on several CPU cores: the GPU's windows, with a core as each thread group."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pgpu.models.planar.growth_state import GrowthState
from pgpu.models.planar.step_size import STEP_SECONDS
from pgpu.models.planar.workspace_layout import (
    DEFAULT_TUNING,
    SearchTuning,
    allocate_index,
    allocate_scratch,
    allocate_windows,
    double_capacity,
    plan_scratch,
    view_as_batch,
)
from pgpu.runtime.arrays import Ints
from pgpu.runtime.cores import borrow_idle_cores
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.task_counter import (
    create_counter,
    finish_task,
    request_stop,
    set_stopped,
    start_stage,
    take_task,
)
from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.attempts import EDGE_COUNT
from pgpu_kernels.planar.grid import RESERVE, WRITE
from pgpu_kernels.planar.windows.buffers import (
    FINAL_COUNT,
    ITEM_COUNT,
    MAX_INDEXING_TASKS,
    RETRY_COUNT,
    SCRATCH_OVERFLOW,
    SIZE,
    TARGET_SIZE,
    TASK_COUNT,
    WindowedBatch,
)
from pgpu_kernels.planar.windows.indexing import clear_cells, enlarge_cells, insert_entries
from pgpu_kernels.planar.windows.lifecycle import commit_window, open_window, reset_window
from pgpu_kernels.planar.windows.numbering import number_nodes, publish_window
from pgpu_kernels.planar.windows.revision import revise_item
from pgpu_kernels.planar.windows.search import search_item
from pgpu_kernels.planar.workspace import ScratchMemory
from pgpu_kernels.simd.cpu import CPU_LANE_COUNT  # noqa: F401  # It defines the operations.
from pgpu_kernels.simd.operations import atomic_add_global
from pgpu_kernels.types import Count, Index, Int, int64

_OPEN, _CLEAR, _RESERVE, _ENLARGE, _WRITE, _SEARCH, _REVISE, _RETRY = range(8)
_ATTEMPTS_PER_THREAD, _MAX_WINDOW_SIZE = 32, 4096
_MAX_SIZE_PERCENT = 200  # Of √n.
_REVISIONS_PER_TASK = 16
# The calling thread returns to Python after this many tasks. A rebuild's are far longer.
_TASKS_PER_CALL, _REBUILD_TASK_WEIGHT = 256, 32


@inlined
def _settle_window(growth: WindowedBatch) -> Count:
    """Number and publish the window, and return the number of attempts left to revise."""
    state = growth.windows.states[0]
    number_nodes(growth, int64(0))
    publish_window(growth, int64(0), int64(0), int64(1))
    return state[SIZE] - state[FINAL_COUNT]


@inlined
def _start_next_stage(growth: WindowedBatch, counter: Ints, stage: Int) -> None:
    """Run the serial work that follows `stage`, and publish the next parallel stage."""
    control = growth.windows.control
    if stage == _OPEN and control[ITEM_COUNT] == 0:  # Growth has ended, or needs more memory.
        request_stop(counter)
        start_stage(counter, int64(_OPEN), int64(1))
    elif stage < _SEARCH:
        task_count = control[ITEM_COUNT if stage == _WRITE else TASK_COUNT]
        start_stage(counter, stage + 1, int64(task_count))
    elif stage == _REVISE and control[RETRY_COUNT]:
        start_stage(counter, int64(_RETRY), int64(control[RETRY_COUNT]))
    else:
        task_count = -(-_settle_window(growth) // _REVISIONS_PER_TASK)
        if task_count:
            start_stage(counter, int64(_REVISE), task_count)
        else:
            commit_window(growth, int64(0))
            start_stage(counter, int64(_OPEN), int64(1))


@inlined
def _run_task(growth: WindowedBatch, scratch: ScratchMemory, stage: Int, task: Index) -> None:
    control, zero = growth.windows.control, int64(0)
    if stage == _OPEN:
        open_window(growth, zero)
        reset_window(growth, zero, zero, int64(1))
    elif stage == _CLEAR:
        clear_cells(growth, task)
    elif stage == _ENLARGE:
        enlarge_cells(growth, task)
    elif stage < _SEARCH:
        insert_entries(growth, task, int64(RESERVE if stage == _RESERVE else WRITE))
    elif stage != _REVISE:
        if not control[SCRATCH_OVERFLOW] and not search_item(
            growth, scratch, zero, task, stage == _RETRY
        ):
            atomic_add_global(control, SCRATCH_OVERFLOW, 1)
    else:
        state = growth.windows.states[0]  # With one network, an item equals its offset.
        first = state[FINAL_COUNT] + task * _REVISIONS_PER_TASK
        for item in range(first, min(first + _REVISIONS_PER_TASK, state[SIZE])):
            if not control[SCRATCH_OVERFLOW] and not revise_item(growth, scratch, zero, item):
                atomic_add_global(control, SCRATCH_OVERFLOW, 1)


@compiled_in_place
def _run_tasks(growth: WindowedBatch, scratch: ScratchMemory, counter: Ints, limit: int) -> bool:
    """Run up to `limit` tasks, and return False if the counter was stopped first."""
    while limit > 0:
        stage, task = take_task(counter)
        if task < 0:
            return False
        is_rebuild = stage < _SEARCH and growth.windows.control[TASK_COUNT] == MAX_INDEXING_TASKS
        limit -= _REBUILD_TASK_WEIGHT if is_rebuild else 1
        _run_task(growth, scratch, stage, task)
        if finish_task(counter):
            _start_next_stage(growth, counter, stage)
    return True


def _run_step(growth: WindowedBatch, scratches: list[ScratchMemory], counter: Ints) -> bool:
    """Run one thread for each of `scratches` for a step. Return False if growth stopped itself."""
    deadline, is_running = time.perf_counter() + STEP_SECONDS, True
    _run_tasks(growth, scratches[0], counter, 0)  # Compile in this thread, where Ctrl-C works.
    set_stopped(counter, False)
    with ThreadPoolExecutor(len(scratches), "pgpu-window") as executor:
        try:
            for scratch in scratches[1:]:
                executor.submit(_run_tasks, growth, scratch, counter, 2**62)
            while is_running and time.perf_counter() < deadline:
                is_running = _run_tasks(growth, scratches[0], counter, _TASKS_PER_CALL)
        finally:
            set_stopped(counter, True)
    return is_running


def grow_in_windows(growth: GrowthState, tuning: SearchTuning = DEFAULT_TUNING) -> None:
    """Complete `growth` with this thread and as many others as there are idle cores."""
    max_size = tuning.window_size or _MAX_WINDOW_SIZE
    windows, counter = allocate_windows(np, [growth], max_size), create_counter(_OPEN)
    batch = WindowedBatch(view_as_batch(growth), allocate_index(np, [growth], tuning), windows)
    scratches: list[ScratchMemory] = []
    while growth.should_continue(growth.parameters.node_count):
        with borrow_idle_cores() as idle_count:
            while len(scratches) <= idle_count:
                scratches.append(allocate_scratch(np, plan_scratch([growth], max_size, tuning), 1))
            windows.control[TARGET_SIZE:] = (
                (max_size, max_size, 0, 2**30)
                if tuning.window_size
                else (_ATTEMPTS_PER_THREAD * (idle_count + 1), max_size, 0, _MAX_SIZE_PERCENT)
            )
            is_running = _run_step(batch, scratches[: idle_count + 1], counter)
        if not is_running and windows.control[SCRATCH_OVERFLOW]:
            tuning, scratches, windows.control[SCRATCH_OVERFLOW] = double_capacity(tuning), [], 0
    if growth.parameters.extra_edge_probability:
        edges = growth.edges[: growth.progress[EDGE_COUNT]]
        edges = edges[edges[:, 1] >= 0]
        growth.edges[: len(edges)], growth.progress[EDGE_COUNT] = edges, len(edges)
