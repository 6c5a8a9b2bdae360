"""Adjacency lists in compressed sparse row (CSR) form, built by counting sort."""

import numpy as np

from pgpu.graph.network import Network
from pgpu.runtime.arrays import Ints, as_read_only
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.graphs.passes import AdjacencyLists, accumulate_counts, scatter_arcs, serial_add


@compiled_in_place
def _add_counts(items: Ints, counts: Ints, stride: int) -> None:
    accumulate_counts(items, counts, 0, stride, serial_add)


@compiled_in_place
def _fill_adjacency(endpoints: Ints, starts: Ints, neighbours: Ints, stride: int) -> None:
    total = 0
    for node in range(1, len(starts)):
        starts[node], total = total, total + starts[node]
    scatter_arcs(endpoints, AdjacencyLists(starts, neighbours), 0, stride, serial_add)


def count_occurrences(items: Ints, size: int) -> Ints:
    """Return `np.bincount` of the int32 `items`, all below `size`, without a copy to int64."""
    counts = np.zeros(size, np.int32)
    _add_counts(as_read_only(items.ravel()), counts, 1)
    return counts


def build_neighbour_lists(edges: Ints, node_count: int, directed: bool = False) -> AdjacencyLists:
    """Build CSR lists of the int32 `edges`. If `directed`, list each at its first endpoint only."""
    endpoints, stride = as_read_only(edges.ravel()), 2 if directed else 1
    counts = np.zeros(node_count, np.int32)
    _add_counts(endpoints, counts, stride)
    starts = np.zeros(node_count + 1, np.int64)
    neighbours = np.empty(len(endpoints) // stride, np.int32)
    starts[1:] = counts
    _fill_adjacency(endpoints, starts, neighbours, stride)
    return AdjacencyLists(starts, neighbours)


def list_half_edges(edges: Ints, node_count: int) -> AdjacencyLists:
    """Like `build_neighbour_lists`, but list the index in `edges.ravel()` of each arc's tail."""
    by_tail = np.column_stack([edges.ravel(), np.arange(edges.size, dtype=np.int32)])
    return build_neighbour_lists(by_tail, node_count, directed=True)


def build_adjacency(net: Network) -> AdjacencyLists:
    """Return int64 starts and int32 neighbours, with each list in the order of `net.edges`."""
    return build_neighbour_lists(net.edges, net.nodes)
