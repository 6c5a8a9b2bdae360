"""Wire a list of quotas from the top down.

The nodes first form a path. Each node in order then links to the nearest later nodes that are below
their quota, which are kept in a linked list. At that point a node's only later neighbour is its
successor, so no adjacency test is needed until the scan wraps around to node 0. Its neighbours are
then marked from the linked list of its incoming edges.
"""

from typing import NamedTuple

import numpy as np

from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place


class _LinkedLists(NamedTuple):
    next_unfilled: Ints  # For each node, the next one in the list. Entry n is the head.
    last_in_edge: Ints  # For each node, its newest incoming edge, or -1.
    previous_in_edge: Ints  # For each edge, the previous incoming edge of its target, or -1.
    neighbour_of: Ints  # For each node, the last node whose wrap-around scan marked it adjacent.


def wire_top_down(quotas: Ints, complete: bool) -> Ints:
    """Return the edges. If `complete`, an unfilled node links from node 0 on, ignoring quotas."""
    n = len(quotas)
    edges = np.empty((n + int(quotas.sum()) // (2 - complete), 2), np.int32)
    edges[: n - 1, 0], edges[: n - 1, 1] = np.arange(n - 1), np.arange(1, n)
    free_stubs = quotas - np.int32(2)
    free_stubs[[0, -1]] += 1
    lists = _LinkedLists(
        next_unfilled=np.arange(1, n + 2, dtype=np.int32),
        last_in_edge=np.arange(-1, n - 1, dtype=np.int32),
        previous_in_edge=np.empty(len(edges), np.int32),
        neighbour_of=np.full(n, -1, np.int32),
    )
    lists.next_unfilled[n] = 0
    lists.previous_in_edge[: n - 1] = -1
    return edges[: _write_edges(edges, free_stubs, lists, complete)]


@compiled_in_place
def _write_edges(edges: Ints, free_stubs: Ints, lists: _LinkedLists, complete: bool) -> int:
    next_unfilled, last_in_edge, previous_in_edge, neighbour_of = lists
    n = len(free_stubs)
    count = n - 1
    for node in range(n):
        first_edge = count
        previous, other = n, next_unfilled[n]
        while free_stubs[node] > 0 and other < n:
            if other <= node + 1 or free_stubs[other] <= 0:
                next_unfilled[previous] = next_unfilled[other]
            else:
                edges[count, 0], edges[count, 1] = node, other
                previous_in_edge[count], last_in_edge[other] = last_in_edge[other], count
                count += 1
                free_stubs[node] -= 1
                free_stubs[other] -= 1
                previous = other
            other = next_unfilled[other]
        if not complete or free_stubs[node] <= 0:
            continue

        neighbour_of[node] = neighbour_of[min(node + 1, n - 1)] = node
        for edge in range(first_edge, count):
            neighbour_of[edges[edge, 1]] = node
        edge = last_in_edge[node]
        while edge >= 0:
            neighbour_of[edges[edge, 0]] = node
            edge = previous_in_edge[edge]
        other = 0
        while free_stubs[node] > 0:
            # These nodes have met their quotas, so their counts and lists need no update.
            if neighbour_of[other] != node:
                edges[count, 0], edges[count, 1] = node, other
                count += 1
                free_stubs[node] -= 1
            other += 1
    return count
