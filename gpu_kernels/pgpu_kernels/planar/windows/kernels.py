"""A CUDA kernel for each stage of a window. Blocks have the shape (lanes, warps)."""

import functools

from pgpu_kernels.cuda_api import cuda, kernel
from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.grid import RESERVE, WRITE
from pgpu_kernels.planar.windows.buffers import (
    ITEM_COUNT,
    QUEUE_POSITION,
    RETRY_COUNT,
    SCRATCH_OVERFLOW,
    TASK_COUNT,
    WindowedBatch,
)
from pgpu_kernels.planar.windows.indexing import clear_cells, enlarge_cells, insert_entries
from pgpu_kernels.planar.windows.lifecycle import commit_window, open_window, reset_window
from pgpu_kernels.planar.windows.numbering import number_nodes, publish_window
from pgpu_kernels.planar.windows.revision import needs_revision, revise_item
from pgpu_kernels.planar.windows.search import search_item
from pgpu_kernels.planar.workspace import ScratchMemory
from pgpu_kernels.simd.operations import (
    atomic_add_global,
    broadcast,
    load_int32,
    num_threads,
    thread_rank,
    to_index,
)
from pgpu_kernels.simd.warp import WARP_SIZE
from pgpu_kernels.types import Count, Flag, Index

WARPS_PER_BLOCK = 4
BLOCKS_PER_MULTIPROCESSOR = 4  # This leaves each thread 128 registers.
MAX_NETWORK_WARPS = 16  # For the kernels that have a block for each network.
_search_kernel = functools.partial(
    kernel, launch_bounds=(WARP_SIZE * WARPS_PER_BLOCK, BLOCKS_PER_MULTIPROCESSOR)
)
_network_kernel = functools.partial(kernel, launch_bounds=(WARP_SIZE * MAX_NETWORK_WARPS, 1))


@inlined
def _get_warp() -> tuple[Index, Count]:
    """Return this warp's index in the launch, and the warp count."""
    block_warps = to_index(cuda.blockDim.y)
    return block_warps * cuda.blockIdx.x + cuda.threadIdx.y, block_warps * cuda.gridDim.x


@inlined
def _get_block_thread() -> tuple[Index, Count]:
    """Return this thread's index in its block, and the block's thread count."""
    return num_threads() * cuda.threadIdx.y + thread_rank(), num_threads() * cuda.blockDim.y


@inlined
def _report_overflow(growth: WindowedBatch) -> None:
    if thread_rank() == 0:
        atomic_add_global(growth.windows.control, SCRATCH_OVERFLOW, 1)


@inlined
def _find_item_to_revise(growth: WindowedBatch, item: Index, stride: Count) -> Index:
    """Return the first of `item`, `item` + `stride`, … that needs revision, or else −1."""
    while item < load_int32(growth.windows.control, ITEM_COUNT):
        if needs_revision(growth.windows, item):
            return item
        item += stride
    return to_index(-1)


@_network_kernel
def open_windows(growth: WindowedBatch) -> None:
    network, (thread, thread_count) = to_index(cuda.blockIdx.x), _get_block_thread()
    if thread == 0:
        open_window(growth, network)
    cuda.syncthreads()
    reset_window(growth, network, thread, thread_count)


@kernel
def clear_grid_cells(growth: WindowedBatch) -> None:
    warp, warp_count = _get_warp()
    for task in range(warp, load_int32(growth.windows.control, TASK_COUNT), warp_count):
        clear_cells(growth, task)


@kernel
def reserve_grid_entries(growth: WindowedBatch) -> None:
    warp, warp_count = _get_warp()
    for task in range(warp, load_int32(growth.windows.control, TASK_COUNT), warp_count):
        insert_entries(growth, task, RESERVE)


@kernel
def enlarge_grid_cells(growth: WindowedBatch) -> None:
    warp, warp_count = _get_warp()
    for task in range(warp, load_int32(growth.windows.control, TASK_COUNT), warp_count):
        enlarge_cells(growth, task)


@kernel
def write_grid_entries(growth: WindowedBatch) -> None:
    warp, warp_count = _get_warp()
    for task in range(warp, load_int32(growth.windows.control, TASK_COUNT), warp_count):
        insert_entries(growth, task, WRITE)


@_search_kernel
def search_windows(growth: WindowedBatch, scratch: ScratchMemory, is_retry: Flag) -> None:
    """Searches vary widely in cost, so each warp takes its items after the first from a queue."""
    (warp, warp_count), control = _get_warp(), growth.windows.control
    index = warp
    while index < load_int32(control, RETRY_COUNT if is_retry else ITEM_COUNT):
        if not search_item(growth, scratch, warp, index, is_retry):
            _report_overflow(growth)
            return
        if thread_rank() == 0:
            index = warp_count + atomic_add_global(control, QUEUE_POSITION, 1)
        index = broadcast(index)


@_search_kernel
def revise_windows(growth: WindowedBatch, scratch: ScratchMemory) -> None:
    warp, warp_count = _get_warp()
    item = _find_item_to_revise(growth, warp, warp_count)
    while item >= 0:
        if not revise_item(growth, scratch, warp, item):
            _report_overflow(growth)
            return
        item = _find_item_to_revise(growth, item + warp_count, warp_count)


@_network_kernel
def settle_windows(growth: WindowedBatch, is_last: Flag) -> None:
    network, (thread, thread_count) = to_index(cuda.blockIdx.x), _get_block_thread()
    if thread == 0:
        number_nodes(growth, network)
    cuda.syncthreads()
    publish_window(growth, network, thread, thread_count)
    cuda.syncthreads()
    if is_last and thread == 0:
        commit_window(growth, network)
