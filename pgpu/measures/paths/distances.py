"""Sums of shortest distances, as exact integers.

Pendant trees are peeled off first: a tree edge with s of its component's N nodes on one side lies
on 2s(N − s) shortest paths. In the remaining 2-core, a source of weight w is searched once per set
bit of w, so that all sources in a word have the same power-of-two weight.
"""

import numpy as np

from pgpu.graph.network import Network
from pgpu.measures.paths.bit_parallel import (
    LANES,
    MAX_SHALLOW_DEPTH,
    BfsWorkspace,
    allocate_bfs_workspace,
    search_from_node,
    sum_distances,
)
from pgpu.measures.paths.chains import MIN_CHAIN_LENGTH, sum_along_chain, trace_chain
from pgpu.measures.paths.preprocessing import (
    Component,
    PeeledGraph,
    RenumberedGraph,
    get_component,
    peel_trees,
    renumber_graph,
)
from pgpu.runtime.arrays import Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.graphs.passes import WORD_BITS
from pgpu_kernels.inlining import jitable
from pgpu_kernels.simd.rows import WORDS
from pgpu_kernels.types import int64, uint32

# The number of node visits that take about a tenth of a second.
VISITS_PER_CALL = 30_000_000


@jitable
def _add_shifted(total: Ints, value: int, shift: int) -> None:
    """Add value · 2^shift to `total`, which may exceed 2⁶³: total[k] is the multiple of 2^k."""
    total[shift] += value & 0xFFFFFFFF
    total[shift + 32] += value >> 32


@compiled_in_place
def _add_tree_edges(peeled: PeeledGraph, total: Ints) -> None:
    for node, weight in enumerate(peeled.weights):
        if peeled.parents[node] >= 0:
            _add_shifted(total, weight * (peeled.component_sizes[node] - weight), 1)


@jitable
def _fill_lanes(lanes: Ints, shifts: Ints, candidates: Ints, pending: Ints) -> None:
    """Fill `lanes` with the first `candidates` that have `pending` weight, lowest bits first."""
    for lane in range(LANES):
        lanes[lane] = -1
    lane, shift, higher_bits = 0, 0, 1
    while higher_bits:
        higher_bits = 0
        for node in candidates:
            bits = pending[uint32(node)] >> shift
            higher_bits |= bits >> 1
            if bits & 1:
                if lane == LANES:
                    return
                pending[node] -= 1 << shift
                lanes[lane], shifts[lane // WORD_BITS] = node, shift
                lane += 1
        lane += -lane % WORD_BITS
        shift += 1


@compiled_in_place
def _search_components(
    bfs: BfsWorkspace, graph: RenumberedGraph, pending: Ints, shifts: Ints, total: Ints
) -> int:
    """Add to `total` for about VISITS_PER_CALL, and return the number of components completed.

    Returning early lets the caller check for cancellation.
    """
    work = 0
    for k in range(len(graph.components)):
        component = get_component(graph, k)
        order = graph.order[component.start : component.stop]
        for i in range(len(order)):
            centre = int64(order[i])  # Another integer type would compile the callees again.
            while pending[centre]:
                if work > VISITS_PER_CALL:
                    return k
                work += len(order) * min(component.depth + 1, LANES)
                length = trace_chain(bfs, centre)
                if length >= MIN_CHAIN_LENGTH:
                    _fill_lanes(bfs.lanes, shifts, bfs.active[:length], pending)
                    sum_along_chain(bfs, component, length)
                else:
                    candidates = order
                    if component.depth > MAX_SHALLOW_DEPTH:
                        # Nearby sources have the most visits in common.
                        search_from_node(bfs, component, centre)
                        candidates = bfs.queue[: len(order)]
                    _fill_lanes(bfs.lanes, shifts, candidates, pending)
                    sum_distances(bfs, component)
                for word in range(WORDS):
                    _add_shifted(total, bfs.sums[word], shifts[word])
    return len(graph.components)


def sum_all_distances(net: Network) -> tuple[int, int]:
    """Return the sum of the distances over connected ordered pairs, and the number of pairs."""
    peeled, total = peel_trees(net), np.zeros(64, np.int64)
    _add_tree_edges(peeled, total)
    if len(peeled.edges):
        graph = renumber_graph(peeled.edges, peeled.weights)
        bfs = allocate_bfs_workspace(graph)
        pending, shifts = graph.weights.copy(), np.zeros(WORDS, np.int64)
        while len(graph.components):
            check_cancelled()
            completed = _search_components(bfs, graph, pending, shifts, total)
            graph = graph._replace(components=graph.components[completed:])
    hops = sum(value << shift for shift, value in enumerate(total.tolist()) if value)
    return hops, int(peeled.component_sizes.sum(dtype=np.int64)) - net.nodes


@compiled_in_place
def _search_lanes(bfs: BfsWorkspace, component: Component, centre: int) -> None:
    if component.depth > MAX_SHALLOW_DEPTH:
        search_from_node(bfs, component, centre)
    sum_distances(bfs, component)


def sum_group_distances(net: Network, groups: Ints) -> tuple[Ints, Ints]:
    """Return, per row of `groups`, the sum and the number of its sources' distances to other nodes.

    `groups` has WORD_BITS columns, padded with −1, and a multiple of WORDS rows.
    """
    graph = renumber_graph(net.edges, np.ones(net.nodes, np.int32))
    bfs = allocate_bfs_workspace(graph)
    sources = np.where(groups < 0, -1, graph.new_indices[groups]).reshape(-1, LANES)
    component_indices = np.searchsorted(graph.components[:, 0], sources, side="right") - 1
    hops, pairs = np.zeros((2, len(sources), WORDS), np.int64)
    for k, (lanes, lane_components) in enumerate(zip(sources, component_indices, strict=True)):
        for index in np.unique(lane_components[lane_components >= 0]):
            check_cancelled()
            component = Component(*graph.components[index].tolist())
            in_component = lane_components == index
            bfs.lanes[:] = np.where(in_component, lanes, -1)
            _search_lanes(bfs, component, int(lanes[in_component][0]))
            hops[k] += bfs.sums
            pairs[k] += (component.weight - 1) * in_component.reshape(WORDS, WORD_BITS).sum(axis=1)
    return hops.ravel(), pairs.ravel()
