"""Bit-parallel BFS: sums of distances from up to 512 sources in one component.

Each node has one bit per source, set once that source has reached it, and each level ORs in the
bits of its neighbours (after Then et al. 2014). A node is active only from the level at which the
first source can reach it until the last has. Distant sources have too few visits in common, and
run as separate scalar searches.
"""

from typing import NamedTuple

import numpy as np

from pgpu.measures.paths.preprocessing import Component, RenumberedGraph
from pgpu.measures.traversal import run_multi_source_bfs
from pgpu.runtime.arrays import Ints
from pgpu_kernels.graphs.passes import WORD_BITS, AdjacencyLists, gather_visited_bits
from pgpu_kernels.inlining import jitable
from pgpu_kernels.simd.rows import (
    WORDS,
    add_weighted_popcount,
    allocate_aligned_rows,
    broadcast_word,
    has_clear_bit,
    load_row,
    store_row,
)
from pgpu_kernels.types import int64, uint32, uint64

LANES = WORDS * WORD_BITS
# Up to this depth, computing each node's activation level costs more than it saves.
MAX_SHALLOW_DEPTH = 24
# Each hop of distance between the sources costs about as much as this many scalar searches.
_VISIT_COST = 2.5
# In a component of greater weight, the sums of one level could overflow 32 bits.
MAX_BATCHED_WEIGHT = 2**32 // WORD_BITS - 1


class BfsWorkspace(NamedTuple):
    """A graph in which each node represents `weights` nodes, and the arrays for searching it."""

    starts: Ints
    neighbours: Ints
    weights: Ints
    lanes: Ints  # The sources, WORD_BITS per word, padded with −1.
    sums: Ints  # Per word, the weighted sum of the distances from its sources.
    queue: Ints  # The nodes in the order in which `search_from_sources` reached them.
    depths: Ints  # Per node, its distance in that search, or −1.
    saved_depths: Ints  # Scratch space, as is `active`.
    active: Ints
    visited: Ints  # Per node, its source bits at the current level.
    next_visited: Ints
    finished_bits: Ints  # Per level, in a shallow component, the bits that every node has.
    scratch_row: Ints


def allocate_bfs_workspace(graph: RenumberedGraph) -> BfsWorkspace:
    """Allocate a workspace for searching `graph`."""
    adjacency, weights, node_count = graph.adjacency, graph.weights, len(graph.weights)
    lanes, sums = np.empty(LANES, np.int32), np.empty(WORDS, np.int64)
    queue, depths, saved_depths, active = np.empty((4, node_count + 1), np.int32)
    depths.fill(-1)
    rows = allocate_aligned_rows(2 * node_count + 1)
    bits = (
        rows[:node_count],
        rows[node_count:-1],
        allocate_aligned_rows(2 * MAX_SHALLOW_DEPTH + 1),
        rows[-1:],
    )
    return BfsWorkspace(
        *adjacency, weights, lanes, sums, queue, depths, saved_depths, active, *bits
    )


@jitable
def search_from_sources(bfs: BfsWorkspace, component: Component, sources: Ints) -> None:
    """Fill `queue` and `depths` by a scalar BFS, with distances to the nearest of `sources`."""
    for node in range(component.start, component.stop):
        bfs.depths[uint64(node)] = -1
    count = 0
    for source in sources:
        if source >= 0 and bfs.depths[source] < 0:  # A node may fill several lanes.
            bfs.queue[count], bfs.depths[source] = source, 0
            count += 1
    adjacency = AdjacencyLists(bfs.starts, bfs.neighbours)
    run_multi_source_bfs(adjacency, count, bfs.depths, bfs.queue, component.stop - component.start)


@jitable
def search_from_node(bfs: BfsWorkspace, component: Component, centre: int) -> int:
    """Fill `queue` and `depths` by a scalar BFS from `centre`, and return the maximum depth."""
    bfs.queue[0] = centre
    search_from_sources(bfs, component, bfs.queue[:1])
    return bfs.depths[bfs.queue[component.stop - component.start - 1]]


@jitable
def _initialise_sources(bfs: BfsWorkspace, component: Component) -> None:
    """Set each source's bit. The bits of empty lanes are set at every node."""
    for word in range(WORDS):
        empty_mask = 0
        for bit in range(WORD_BITS):
            empty_mask |= (bfs.lanes[word * WORD_BITS + bit] < 0) << bit
        bfs.scratch_row[0, word] = empty_mask
    initial_bits = load_row(bfs.scratch_row, 0)
    for node in range(component.start, component.stop):
        store_row(bfs.visited, node, initial_bits)
        store_row(bfs.next_visited, node, initial_bits)
    for lane in range(LANES):
        if bfs.lanes[lane] >= 0:
            bfs.visited[bfs.lanes[lane], lane // WORD_BITS] |= 1 << lane % WORD_BITS


@jitable
def _search_bit_parallel(bfs: BfsWorkspace, component: Component) -> int:
    """Activate each node of `queue` at its level in `depths`, and return the last level.

    A node is deactivated once every source has reached it. Its bits are stale two levels later,
    but by then its neighbours, which are their only readers, are inactive too.
    """
    _initialise_sources(bfs, component)
    adjacency, active = AdjacencyLists(bfs.starts, bfs.neighbours), bfs.active
    visited, next_visited = bfs.visited, bfs.next_visited
    size = component.stop - component.start
    level = activated = active_count = 0
    while active_count or activated < size:
        level += 1
        while activated < size and bfs.depths[uint32(bfs.queue[uint64(activated)])] <= level:
            active[uint64(active_count)] = bfs.queue[uint64(activated)]
            active_count += 1
            activated += 1
        visit_weights, common_bits, kept = broadcast_word(0), broadcast_word(-1), 0
        for i in range(active_count):
            node = uint32(active[uint64(i)])
            bits = gather_visited_bits(adjacency, visited, node, load_row)
            visit_weights = add_weighted_popcount(
                visit_weights, load_row(visited, node), bits, bfs.weights[node]
            )
            store_row(next_visited, node, bits)
            common_bits = common_bits & bits
            active[uint64(kept)] = node
            kept += has_clear_bit(bits)
        store_row(bfs.scratch_row, 0, visit_weights)
        store_row(bfs.finished_bits, min(level, 2 * MAX_SHALLOW_DEPTH), common_bits)
        for word in range(WORDS):
            bfs.sums[word] += level * int64(bfs.scratch_row[0, word])
        visited, next_visited, active_count = next_visited, visited, kept
    return level


@jitable
def sum_distances(bfs: BfsWorkspace, component: Component) -> int:
    """Fill `sums` from the sources in `lanes`, and return the maximum distance.

    In a deep component, first call `search_from_node` on a node near the sources.
    """
    for word in range(WORDS):
        bfs.sums[word] = 0
    source_count = radius = max_distance = 0
    for source in bfs.lanes:
        if source >= 0:
            source_count, radius = source_count + 1, max(radius, bfs.depths[source])
    is_deep = component.depth > MAX_SHALLOW_DEPTH
    if (is_deep and _VISIT_COST * radius > source_count) or component.weight > MAX_BATCHED_WEIGHT:
        for lane in range(LANES):
            if bfs.lanes[lane] >= 0:
                max_distance = max(max_distance, search_from_node(bfs, component, bfs.lanes[lane]))
                total = 0
                for node in range(uint64(component.start), uint64(component.stop)):
                    total += int64(bfs.depths[node]) * bfs.weights[node]
                bfs.sums[lane // WORD_BITS] += total
        return max_distance
    if is_deep:
        search_from_sources(bfs, component, bfs.lanes)
    else:
        for node in range(component.start, component.stop):
            bfs.queue[uint64(node - component.start)] = node
            bfs.depths[uint64(node)] = 0
    return _search_bit_parallel(bfs, component)


def compute_eccentricities(bfs: BfsWorkspace, max_distance: int) -> Ints:
    """Return each lane's eccentricity, after `sum_distances` returned `max_distance`.

    The component must be within MAX_SHALLOW_DEPTH and MAX_BATCHED_WEIGHT.
    """
    bits = bfs.finished_bits[1:max_distance, :, None] >> np.arange(WORD_BITS) & 1
    return max_distance - bits.sum(axis=0).ravel()
