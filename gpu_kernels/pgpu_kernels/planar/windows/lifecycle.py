"""The first and last stages of a window."""

import math

from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.attempts import ATTEMPT, Progress, load_progress, save_progress
from pgpu_kernels.planar.grid import FULL_CELL_COUNT
from pgpu_kernels.planar.random_stream import draw_position, get_max_edges, get_sampling_range
from pgpu_kernels.planar.spatial_index import (
    HULL_EDGES,
    HULL_NODES,
    INDEXED_EDGES,
    INDEXED_NODES,
    IndexedNetwork,
    prepare_index,
)
from pgpu_kernels.planar.windows.boxes import make_box, pack_box
from pgpu_kernels.planar.windows.buffers import (
    CHANGED,
    FINAL_COUNT,
    FIRST_EVENT,
    FIRST_ITEM,
    FIRST_TASK,
    INDEXING_BLOCK_SIZE,
    INDEXING_TASKS,
    ITEM_COUNT,
    MAX_INDEXING_TASKS,
    MAX_SIZE,
    MAX_SIZE_PERCENT,
    MIN_SIZE_PERCENT,
    NODE_LIMIT,
    SCRATCH_OVERFLOW,
    SIZE,
    SPARE_COUNT,
    TARGET_COUNT,
    TARGET_SIZE,
    TASK_COUNT,
    WindowedBatch,
    load_window,
)
from pgpu_kernels.simd.operations import (
    atomic_add_global,
    load_int32,
    store_int32,
    to_float32,
    to_index,
    to_int32,
)
from pgpu_kernels.types import Count, Index, IntArray, float32, int64

_PERCENT = float32(0.01)


@inlined
def _choose_size(
    net: IndexedNetwork, progress: Progress, node_limit: Count, control: IntArray
) -> Count:
    """Return `TARGET_SIZE`, clamped to percentages of √n and then to `MAX_SIZE`.

    The conflicts within a window are proportional to size² / n.
    """
    node_count = to_float32(progress.next_node)
    unit = float32(math.sqrt(node_count)) * _PERCENT
    size = max(to_float32(control[TARGET_SIZE]), unit * to_float32(control[MIN_SIZE_PERCENT]))
    size = min(size, unit * to_float32(control[MAX_SIZE_PERCENT]))
    attempts_per_node = float32(progress.attempt) / node_count + float32(0.1)
    size = min(size, to_float32(node_limit - progress.next_node + 2) * attempts_per_node)
    # A window can then reach the rejection limit only at its end.
    allowed = net.params.max_rejections - progress.rejection_count
    return min(min(max(to_int32(size), 1), load_int32(control, MAX_SIZE)), allowed)


@inlined
def open_window(growth: WindowedBatch, network: Index) -> None:
    """Allocate the items and indexing tasks of the next window of `network`. For one thread."""
    (net, state), control = load_window(growth, network), growth.windows.control
    progress, params = load_progress(net.progress), net.params
    state[SIZE] = state[INDEXING_TASKS] = state[FINAL_COUNT] = 0
    is_finished = progress.next_node >= params.node_count
    if is_finished or progress.rejection_count >= params.max_rejections:
        return
    if control[SCRATCH_OVERFLOW]:
        return
    prepare_index(net, progress)
    # Sparse sampling changes its parameters after each power of two.
    node_limit = min(get_sampling_range(progress.next_node) + 1, params.node_count)
    size = _choose_size(net, progress, node_limit, control)
    # A spare neighbour slows each search by a fifth. Without one, a conflict ends the window.
    has_spare = 3 * size * size > progress.next_node
    new_edges = to_index(progress.edge_count) - load_int32(net.header, INDEXED_EDGES)
    task_count = min(new_edges // INDEXING_BLOCK_SIZE + 1, MAX_INDEXING_TASKS)
    state[SIZE], state[INDEXING_TASKS] = size, task_count
    state[NODE_LIMIT], state[SPARE_COUNT] = node_limit, has_spare
    state[FIRST_ITEM] = atomic_add_global(control, ITEM_COUNT, size)
    state[FIRST_TASK] = atomic_add_global(control, TASK_COUNT, task_count)
    state[FIRST_EVENT] = CHANGED  # The search alone makes the first attempt final.
    net.header[FULL_CELL_COUNT] = 0


@inlined
def reset_window(growth: WindowedBatch, network: Index, thread: Index, thread_count: Count) -> None:
    """Initialise the items and tasks that `open_window` allocated, with `thread_count` threads."""
    (net, state), windows = load_window(growth, network), growth.windows
    side = net.params.lattice_side
    for offset in range(thread, load_int32(state, SIZE), thread_count):
        item = load_int32(state, FIRST_ITEM) + offset
        p = draw_position(net.params, net.progress[ATTEMPT] + int64(offset))
        store_int32(windows.owners, item, network)
        store_int32(windows.boxes, item, pack_box(make_box(p, to_index(0), side), side))
        store_int32(windows.has_min_edges, item, 0)
        store_int32(windows.has_max_edges, item, 0)
        windows.records[int64(item), TARGET_COUNT] = 0
    for task in range(thread, load_int32(state, INDEXING_TASKS), thread_count):
        store_int32(windows.task_owners, load_int32(state, FIRST_TASK) + task, network)


@inlined
def commit_window(growth: WindowedBatch, network: Index) -> None:
    """Advance `network` past the final attempts of its window. For one thread.

    Each node has ⌈m⌉ rows of the edge array. An unused row has the head −1.
    """
    (net, state), windows = load_window(growth, network), growth.windows
    if network == 0:
        windows.control[ITEM_COUNT] = windows.control[TASK_COUNT] = 0
    node_count, edge_count, attempt, rejection_count = load_progress(net.progress)
    if state[INDEXING_TASKS]:
        net.header[INDEXED_NODES], net.header[INDEXED_EDGES] = node_count, edge_count
    first_item, final_count = int64(state[FIRST_ITEM]), int64(state[FINAL_COUNT])
    if final_count == 0:
        return
    last = int64(windows.nodes[first_item + final_count - 1])
    new_count = min(last + 1 if last >= 0 else ~last, int64(state[NODE_LIMIT]))
    rejection_count += final_count
    if new_count > node_count:
        last_offset = int64(windows.offsets[first_item + new_count - node_count - 1])
        if new_count == state[NODE_LIMIT]:
            final_count = last_offset + 1
        rejection_count = final_count - 1 - last_offset
        edge_count += (new_count - node_count) * get_max_edges(net.params)
        # A node outside the hull ends its window, so only the last one can change the hull.
        net.header[HULL_NODES] = new_count - 1
        net.header[HULL_EDGES] = edge_count - get_max_edges(net.params)
    save_progress(
        net.progress, Progress(new_count, edge_count, attempt + final_count, rejection_count)
    )
