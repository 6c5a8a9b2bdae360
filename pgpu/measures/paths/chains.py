"""Sums of distances from sources on a chain: a path of degree-2 nodes, as in a ring.

Such sources never reach a node at the same level, so a bit-parallel search gains nothing. But each
path from one stays on the chain or leaves through an endpoint, so two searches serve all of them.
"""

from pgpu.measures.paths.bit_parallel import LANES, BfsWorkspace, search_from_node
from pgpu.measures.paths.preprocessing import Component
from pgpu_kernels.graphs.passes import WORD_BITS
from pgpu_kernels.inlining import jitable
from pgpu_kernels.simd.rows import WORDS
from pgpu_kernels.types import int64, uint64

# The minimum length at which a chain is worth its two searches.
MIN_CHAIN_LENGTH = 32
_OFF_CHAIN = -(2**31)


@jitable
def _has_degree_two(bfs: BfsWorkspace, node: int) -> bool:
    return bfs.starts[node + 1] - bfs.starts[node] == 2


@jitable
def _get_next_node(bfs: BfsWorkspace, previous: int, node: int) -> int:
    first = bfs.starts[node]
    return bfs.neighbours[first] ^ bfs.neighbours[first + 1] ^ previous


@jitable
def trace_chain(bfs: BfsWorkspace, centre: int) -> int:
    """Store the chain through `centre`, with its endpoints, in `active`. Return its length, or 0.

    The endpoints may be the same node. A ring begins and ends at `centre`.
    """
    if not _has_degree_two(bfs, centre):
        return 0
    previous, node = centre, int(int64(bfs.neighbours[bfs.starts[centre]]))
    while _has_degree_two(bfs, node) and node != centre:
        previous, node = node, _get_next_node(bfs, previous, node)
    bfs.active[0], bfs.active[1], length = node, previous, 2
    while _has_degree_two(bfs, previous) and previous != bfs.active[0]:
        node, previous = previous, _get_next_node(bfs, node, previous)
        bfs.active[length] = previous
        length += 1
    return length


@jitable
def sum_along_chain(bfs: BfsWorkspace, component: Component, length: int) -> None:
    """Fill `sums` from the sources in `lanes`, which lie on the chain from `trace_chain`."""
    from_first, from_last, positions = bfs.saved_depths, bfs.depths, bfs.queue
    search_from_node(bfs, component, bfs.active[0])
    for node in range(component.start, component.stop):
        from_first[node] = bfs.depths[node]
    search_from_node(bfs, component, bfs.active[length - 1])
    for node in range(component.start, component.stop):
        positions[node] = _OFF_CHAIN
    for position in range(length):
        positions[bfs.active[position]] = position
    for word in range(WORDS):
        bfs.sums[word] = 0
    for lane in range(LANES):
        if bfs.lanes[lane] >= 0:
            position, total = positions[bfs.lanes[lane]], 0
            for node in range(uint64(component.start), uint64(component.stop)):
                via_endpoint = min(
                    position + from_first[node], length - 1 - position + from_last[node]
                )
                total += bfs.weights[node] * min(via_endpoint, abs(position - positions[node]))
            bfs.sums[lane // WORD_BITS] += total
