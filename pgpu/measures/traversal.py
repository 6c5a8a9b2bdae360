"""The scalar breadth-first search (BFS) that the measures share."""

import numpy as np

from pgpu.runtime.arrays import Ints
from pgpu_kernels.graphs.passes import AdjacencyLists
from pgpu_kernels.inlining import jitable
from pgpu_kernels.prefetch import prefetch
from pgpu_kernels.types import int64

_PREFETCH_DISTANCE = 16  # Queue entries: enough to hide the memory latency.


@jitable
def run_multi_source_bfs(
    lists: AdjacencyLists, source_count: int, level: Ints, queue: Ints, max_nodes: int
) -> int:
    """Search from the first `source_count` nodes of `queue`, and return the number of nodes queued.

    `level` must be 0 at the sources and −1 elsewhere, and receives the distance to the nearest
    source. Reached nodes are appended to `queue`, which needs one extra element, in adjacency list
    order. The search stops early once `max_nodes` are queued.
    """
    starts, neighbours = lists
    head, tail, depth, level_end = 0, source_count, np.uint32(1), source_count
    while head < tail < max_nodes:
        if head == level_end:
            depth, level_end = np.uint32(depth + 1), tail
        node = np.uint32(queue[np.uint64(head)])
        head += 1
        if head + _PREFETCH_DISTANCE < tail:
            prefetch(starts, queue[np.uint64(head + _PREFETCH_DISTANCE)])
            prefetch(
                neighbours, starts[np.uint32(queue[np.uint64(head + _PREFETCH_DISTANCE // 2)])]
            )
        for arc in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            neighbour = np.uint32(neighbours[arc])
            # Branchless, to avoid mispredictions: -1 is the largest unsigned value.
            queue[np.uint64(tail)] = neighbour
            tail += level[neighbour] < 0
            level[neighbour] = min(np.uint32(level[neighbour]), depth)
    return tail


@jitable
def run_bfs(lists: AdjacencyLists, root: int, level: Ints, queue: Ints) -> int:
    """Search from `root`, whose component must have `level` −1. Return the component's size."""
    queue[0], level[root] = root, 0
    return run_multi_source_bfs(lists, int64(1), level, queue, len(level))
