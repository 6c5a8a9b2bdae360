"""The indexed engine on one CPU core at 0 < χ < 1. It evaluates one attempt at a time."""

from collections.abc import Iterator

import numpy as np

from pgpu.models.planar.growth_state import GrowthState
from pgpu.models.planar.step_size import generate_step_sizes
from pgpu.models.planar.workspace_layout import (
    DEFAULT_TUNING,
    SearchTuning,
    allocate_index,
    allocate_scratch,
    double_capacity,
    plan_scratch,
    view_as_batch,
)
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.attempts import (
    DEFERRED,
    REJECTED,
    Progress,
    load_progress,
    make_attempt_loop,
    save_progress,
)
from pgpu_kernels.planar.batch import GrowthBatch
from pgpu_kernels.planar.grid import (
    APPEND,
    Grid,
    clear_cell,
    has_overflowed,
    insert_edge,
    insert_node,
)
from pgpu_kernels.planar.hull import BEHIND_EDGE
from pgpu_kernels.planar.neighbour_list import get_node
from pgpu_kernels.planar.neighbour_search import find_neighbours, locate_attempt
from pgpu_kernels.planar.random_stream import draw_attempt, draw_edge_count
from pgpu_kernels.planar.spatial_index import (
    INDEXED_EDGES,
    INDEXED_NODES,
    IndexedNetwork,
    IndexMemory,
    load_grid,
    load_network,
    prepare_index,
)
from pgpu_kernels.planar.traversal import release_visited
from pgpu_kernels.planar.workspace import ScratchMemory, Workspace, load_workspace
from pgpu_kernels.simd.cpu import CPU_LANE_COUNT  # noqa: F401  # It defines the operations.
from pgpu_kernels.types import Count, Flag, int64, uint64

_NODES_PER_ATTEMPT = 16  # The grid inserts this many nodes in the time of one attempt.


@inlined
def _update_grid(net: IndexedNetwork, grid: Grid, progress: Progress, max_nodes: Count) -> Flag:
    """Insert up to `max_nodes` nodes with their edges, and return whether the grid is complete."""
    points, edges = net.points, net.edges
    node, edge = int64(net.header[INDEXED_NODES]), int64(net.header[INDEXED_EDGES])
    if node == 0:
        for cell in range(grid.row_count * grid.row_count):
            clear_cell(grid, cell)
    stop = min(progress.next_node, node + max_nodes)
    while node < stop and not has_overflowed(grid):
        insert_node(grid, APPEND, node, points[uint64(node)])
        # Edges are ordered by their newer endpoint, except the last of the initial network's.
        while edge < progress.edge_count and edges[uint64(edge), 0] <= node:
            tail, head = edges[uint64(edge), 0], edges[uint64(edge), 1]
            insert_edge(grid, APPEND, edge, points[uint64(tail)], points[uint64(head)])
            edge += 1
        node += 1
    net.header[INDEXED_NODES], net.header[INDEXED_EDGES] = node, edge
    return node == progress.next_node and not has_overflowed(grid)


@inlined
def _run_attempt(state: tuple[IndexedNetwork, Workspace, Count, Ints], progress: Progress) -> Count:
    net, workspace, max_attempts, scratch_overflow = state
    prepare_index(net, progress)
    grid = load_grid(net)
    if not _update_grid(net, grid, progress, _NODES_PER_ATTEMPT * max_attempts):
        return DEFERRED
    attempt = draw_attempt(net.params, progress.attempt, progress.next_node)
    required = draw_edge_count(net.params, progress.next_node)
    if locate_attempt(net, attempt, required) == BEHIND_EDGE:
        return REJECTED
    result = find_neighbours(net, grid, workspace, attempt, required)
    if not release_visited(workspace.visited, result.visited_counts):
        scratch_overflow[0] = 1
        return DEFERRED
    if result.neighbour_count < required:
        return REJECTED
    net.points[uint64(progress.next_node)] = attempt.point
    for k in range(required):
        edge = uint64(progress.edge_count + k)
        net.edges[edge, 0], net.edges[edge, 1] = (
            progress.next_node,
            get_node(workspace.neighbours, k),
        )
    return required


_run_attempts = make_attempt_loop(_run_attempt)


@compiled_in_place
def _run_step(
    batch: GrowthBatch,
    index: IndexMemory,
    scratch: ScratchMemory,
    max_attempts: int,
    overflow: Ints,
) -> None:
    net = load_network(batch, index, int64(0))
    state = net, load_workspace(scratch, int64(0), net), max_attempts, overflow
    progress = load_progress(net.progress)
    progress = _run_attempts(state, net.params, progress, net.params.node_count, max_attempts)
    save_progress(net.progress, progress)


def grow_serially(growth: GrowthState, tuning: SearchTuning = DEFAULT_TUNING) -> Iterator[None]:
    """Complete `growth`, yielding before each step so that the caller can take over."""
    batch, index = view_as_batch(growth), allocate_index(np, [growth], tuning)
    scratch = allocate_scratch(np, plan_scratch([growth], 1, tuning), 1)
    step_sizes, overflow = generate_step_sizes(growth.progress), np.zeros(1, np.int32)
    while growth.should_continue(growth.parameters.node_count):
        yield
        _run_step(batch, index, scratch, next(step_sizes), overflow)
        if overflow[0]:
            tuning, overflow[0] = double_capacity(tuning), 0
            scratch = allocate_scratch(np, plan_scratch([growth], 1, tuning), 1)
