"""Kernels that run the passes of `passes` on the disjoint union of a batch of networks.

Each is a grid-stride loop with no barrier and no shared memory. A thread reads another thread's
writes only from an earlier launch, except in two benign races, noted where they occur, and in the
union–find, whose correctness `passes.union_endpoints` explains.
"""

from typing import NamedTuple

from pgpu_kernels.cuda_api import cuda, kernel
from pgpu_kernels.graphs.passes import (
    WORD_BITS,
    AdjacencyLists,
    accumulate_counts,
    accumulate_neighbour_degrees,
    accumulate_triangles,
    gather_visited_bits,
    orient_by_degree,
    scatter_arcs,
    union_endpoints,
)
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import Count, Index, IntArray, Node, int64, uint32, uint64

_HIGH_WORD_SHIFT = uint64(WORD_BITS)


@jitable
def _atomic_add(array: IntArray, index: Index, value: int) -> int:
    return cuda.atomic.add(array, int64(index), value)


@jitable
def _atomic_cas(array: IntArray, index: Index, expected: int, value: int) -> int:
    return cuda.atomic.cas(array, int64(index), expected, value)


@jitable
def _load_word(column: IntArray, node: Node) -> int:
    return column[node]


@jitable
def _find_segment(starts: IntArray, item: Index) -> Index:
    """Return the k with starts[k] ≤ item < starts[k + 1], by binary search."""
    low, high = 0, len(starts) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if starts[middle] <= item else (low, middle)
    return low


@kernel
def offset_endpoints(
    local_endpoints: IntArray, endpoint_starts: IntArray, node_starts: IntArray, endpoints: IntArray
) -> None:
    """Convert each network's own node indices to indices in the whole batch."""
    for i in range(cuda.grid(1), len(endpoints), cuda.gridsize(1)):
        endpoints[i] = local_endpoints[i] + node_starts[_find_segment(endpoint_starts, i)]


@kernel
def count_values(items: IntArray, counts: IntArray, stride: int) -> None:
    accumulate_counts(items, counts, stride * cuda.grid(1), stride * cuda.gridsize(1), _atomic_add)


@kernel
def scatter_add(items: IntArray, values: IntArray, sums: IntArray) -> None:
    for i in range(cuda.grid(1), len(items), cuda.gridsize(1)):
        _atomic_add(sums, items[i], values[i])


@kernel
def find_max_degrees(degrees: IntArray, node_starts: IntArray, max_degrees: IntArray) -> None:
    for node in range(cuda.grid(1), len(degrees), cuda.gridsize(1)):
        network = _find_segment(node_starts, node)
        if degrees[node] > max_degrees[network]:  # A stale read only costs a redundant atomic.
            cuda.atomic.max(max_degrees, network, degrees[node])


@kernel
def compute_degree_slots(
    degrees: IntArray, node_starts: IntArray, slot_starts: IntArray, slots: IntArray
) -> None:
    for node in range(cuda.grid(1), len(degrees), cuda.gridsize(1)):
        slots[node] = slot_starts[_find_segment(node_starts, node)] + degrees[node]


@kernel
def build_adjacency_lists(endpoints: IntArray, adjacency: AdjacencyLists, stride: int) -> None:
    scatter_arcs(
        endpoints, adjacency, stride * cuda.grid(1), stride * cuda.gridsize(1), _atomic_add
    )


@kernel
def orient_edges(endpoints: IntArray, slots: IntArray, arcs: IntArray) -> None:
    orient_by_degree(endpoints, slots, arcs, cuda.grid(1), cuda.gridsize(1))


@kernel
def count_triangles(oriented: AdjacencyLists, slots: IntArray, triangles: IntArray) -> None:
    accumulate_triangles(
        oriented, slots, slots[:0], triangles, cuda.grid(1), cuda.gridsize(1), _atomic_add
    )


@kernel
def sum_neighbour_degrees(
    endpoints: IntArray, degrees: IntArray, slots: IntArray, sums: IntArray
) -> None:
    accumulate_neighbour_degrees(
        endpoints, degrees, slots, sums, cuda.grid(1), cuda.gridsize(1), _atomic_add
    )


@kernel
def merge_components(endpoints: IntArray, parents: IntArray) -> None:
    union_endpoints(endpoints, parents, cuda.grid(1), cuda.gridsize(1), _atomic_cas)


class BfsState(NamedTuple):
    """The state of a bit-parallel BFS of every network at once, with WORD_BITS sources per word.

    A thread handles two words of a *strip*: a strided subset of one network's nodes, which spreads
    the low-numbered hubs over the threads. A warp reads consecutive words of one node.
    """

    node_starts: IntArray  # int64 (networks + 1,)
    strip_starts: IntArray  # int64 (networks + 1,)
    source_masks: IntArray  # uint32 (networks, words): the bits that have a source.
    last_levels: IntArray  # int64 (networks,): the last level at which a source reached a new node.
    hops: IntArray  # int64 (networks, words)
    pairs: IntArray  # int64 (networks, words)


@kernel
def initialise_sources(state: BfsState, sources: IntArray, visited: IntArray) -> None:
    """Set each source's bit. `sources` is (networks, words, WORD_BITS), padded with −1.

    The sources within one word must be distinct.
    """
    network_count, word_count = state.source_masks.shape
    for task in range(cuda.grid(1), network_count * word_count, cuda.gridsize(1)):
        network, word = task // word_count, task % word_count
        source_mask = 0
        for bit in range(WORD_BITS):
            source = sources[network, word, bit]
            if source >= 0:
                visited[state.node_starts[network] + source, word] = 1 << bit
                source_mask |= 1 << bit
        state.source_masks[network, word] = source_mask


@jitable
def _record_visits(
    state: BfsState, network: Index, word: Index, visit_count: Count, level: int
) -> None:
    """Record that the sources of `word` made `visit_count` first visits at `level`."""
    if visit_count:
        cuda.atomic.add(state.pairs, (network, word), visit_count)
        cuda.atomic.add(state.hops, (network, word), visit_count * level)
        state.last_levels[network] = level


@kernel
def expand_level(
    adjacency: AdjacencyLists,
    state: BfsState,
    visited: IntArray,
    next_visited: IntArray,
    level: int,
) -> None:
    """Run one BFS level. The `visited` arrays are uint64: two words, the first in the low half."""
    network_count, pair_count = len(state.source_masks), visited.shape[1]
    for task in range(
        cuda.grid(1), state.strip_starts[network_count] * pair_count, cuda.gridsize(1)
    ):
        strip, word_pair = task // pair_count, uint64(task % pair_count)
        network, word = _find_segment(state.strip_starts, strip), 2 * int64(word_pair)
        low_mask, high_mask = (
            state.source_masks[network, word],
            state.source_masks[network, word + 1],
        )
        source_mask = uint64(high_mask) << _HIGH_WORD_SHIFT | uint64(low_mask)
        # Other threads may raise `last_levels` from level − 1 to level, which passes either way.
        if source_mask == 0 or state.last_levels[network] < level - 1:
            continue
        node = state.node_starts[network] + strip - state.strip_starts[network]
        strip_count = state.strip_starts[network + 1] - state.strip_starts[network]
        column, stop, low_visits, high_visits = (
            visited[:, word_pair],
            state.node_starts[network + 1],
            0,
            0,
        )
        while node < stop:
            old_bits = column[uint32(node)]
            bits = (
                old_bits
                if old_bits == source_mask
                else gather_visited_bits(adjacency, column, uint32(node), _load_word)
            )
            next_visited[uint32(node), word_pair] = bits
            low_visits += cuda.popc(uint32(bits ^ old_bits))
            high_visits += cuda.popc(uint32((bits ^ old_bits) >> _HIGH_WORD_SHIFT))
            node += strip_count
        _record_visits(state, network, word, low_visits, level)
        _record_visits(state, network, word + 1, high_visits, level)
