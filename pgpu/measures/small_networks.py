"""Brute-force sums for small networks, where building an index costs more than it saves."""

import numpy as np

from pgpu.geometry.segments.exact import segments_intersect
from pgpu.graph.network import Network
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.jit import compiled_in_place

# One bit for each node fits in an int64.
MAX_SMALL_NODES = 63
MAX_SMALL_EDGES = 130


@compiled_in_place
def _sum_distances(edges: Ints, reached: Ints, previous: Ints) -> tuple[int, int]:
    """Run a BFS from all nodes at once. Bit s of `reached[v]` is set once s has reached v."""
    for node in range(len(reached)):
        reached[node] = previous[node] = 1 << node
    hops = pairs = 0
    for level in range(1, len(reached)):
        for i in range(len(edges)):
            reached[edges[i, 0]] |= previous[edges[i, 1]]
            reached[edges[i, 1]] |= previous[edges[i, 0]]
        count = 0
        for node in range(len(reached)):
            new_bits, previous[node] = reached[node] ^ previous[node], reached[node]
            while new_bits:
                new_bits, count = new_bits & (new_bits - 1), count + 1
        if not count:
            break
        hops, pairs = hops + level * count, pairs + count
    return hops, pairs


def sum_small_distances(net: Network) -> tuple[int, int]:
    """Return the result of `sum_all_distances`, for at most MAX_SMALL_NODES nodes."""
    return _sum_distances(net.edges, np.empty(net.nodes, np.int64), np.empty(net.nodes, np.int64))


def is_small_plane_network(net: Network) -> bool:
    """Return whether `count_small_crossings` applies to `net`, and is faster than an index."""
    is_plane = net.bends is None and net.z is None and not net.crs
    return is_plane and len(net.edges) <= MAX_SMALL_EDGES


@compiled_in_place
def count_small_crossings(xy: Floats, edges: Ints) -> int:
    """Return the result of `count_pairs`, by testing every pair of `edges`."""
    count = 0
    for i in range(len(edges)):
        a, b = edges[i, 0], edges[i, 1]
        first = xy[a, 0], xy[a, 1], xy[b, 0], xy[b, 1], float(a), float(b)
        for j in range(i):
            c, d = edges[j, 0], edges[j, 1]
            count += segments_intersect(
                first, (xy[c, 0], xy[c, 1], xy[d, 0], xy[d, 1], float(c), float(d))
            )
    return count
