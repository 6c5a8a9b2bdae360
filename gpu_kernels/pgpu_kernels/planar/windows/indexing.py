"""The stages that bring the grid up to date. A thread group runs each indexing task."""

from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.attempts import EDGE_COUNT, NEXT_NODE
from pgpu_kernels.planar.grid import (
    FULL_CELL_COUNT,
    WRITE,
    clear_cell,
    has_overflowed,
    insert_edge,
    insert_node,
    reallocate_cell,
)
from pgpu_kernels.planar.spatial_index import (
    INDEXED_EDGES,
    INDEXED_NODES,
    IndexedNetwork,
    load_grid,
)
from pgpu_kernels.planar.windows.buffers import (
    FIRST_TASK,
    INDEXING_BLOCK_SIZE,
    INDEXING_TASKS,
    WindowedBatch,
    load_window,
)
from pgpu_kernels.simd.operations import load_int32, num_threads, thread_rank, to_index
from pgpu_kernels.types import Count, Index, Int, uint32


@inlined
def _load_task(growth: WindowedBatch, task: Index) -> tuple[IndexedNetwork, Index, Count]:
    """Return the network of `task`, its index among that network's tasks, and their count."""
    net, state = load_window(growth, load_int32(growth.windows.task_owners, task))
    return net, task - load_int32(state, FIRST_TASK), load_int32(state, INDEXING_TASKS)


@inlined
def clear_cells(growth: WindowedBatch, task: Index) -> None:
    """Empty this task's share of the cells, if the grid is being rebuilt."""
    net, index, task_count = _load_task(growth, task)
    if load_int32(net.header, INDEXED_NODES):
        return
    grid = load_grid(net)
    cell_count = grid.row_count * grid.row_count
    for base in range(index * INDEXING_BLOCK_SIZE, cell_count, task_count * INDEXING_BLOCK_SIZE):
        for cell in range(base, min(base + INDEXING_BLOCK_SIZE, cell_count)):
            clear_cell(grid, cell)


@inlined
def insert_entries(growth: WindowedBatch, task: Index, mode: Int) -> None:
    """Run the `RESERVE` or `WRITE` pass over this task's share of the new nodes and edges."""
    net, index, task_count = _load_task(growth, task)
    grid, points, edges = load_grid(net), net.points, net.edges
    if mode == WRITE and has_overflowed(grid):
        return
    # The tasks interleave, because the oldest edges are the longest.
    start, stride = index * INDEXING_BLOCK_SIZE, task_count * INDEXING_BLOCK_SIZE
    node_count, edge_count = to_index(net.progress[NEXT_NODE]), to_index(net.progress[EDGE_COUNT])
    for base in range(load_int32(net.header, INDEXED_NODES) + start, node_count, stride):
        stop = min(base + INDEXING_BLOCK_SIZE, node_count)
        for node in range(base + thread_rank(), stop, num_threads()):
            insert_node(grid, mode, node, points[uint32(node)])
    for base in range(load_int32(net.header, INDEXED_EDGES) + start, edge_count, stride):
        stop = min(base + INDEXING_BLOCK_SIZE, edge_count)
        for edge in range(base + thread_rank(), stop, num_threads()):
            tail, head = edges[uint32(edge), 0], edges[uint32(edge), 1]
            if head >= 0:
                insert_edge(grid, mode, edge, points[uint32(tail)], points[uint32(head)])


@inlined
def enlarge_cells(growth: WindowedBatch, task: Index) -> None:
    """Reallocate this task's share of the cells that the `RESERVE` pass found too small."""
    net, index, task_count = _load_task(growth, task)
    grid = load_grid(net)
    for k in range(index, load_int32(grid.counters, FULL_CELL_COUNT), task_count):
        cell = load_int32(grid.full_cells, k)
        reallocate_cell(grid, cell, load_int32(grid.reserved, cell))
