"""A node's reach: the number of nodes within distance 2 of it.

The reach is the size of the union of its neighbours' neighbourhoods, and a hub's neighbourhood is
in that union for each of the hub's neighbours. Nodes are therefore sorted by their highest-degree
neighbours, and the union is a stack that keeps the prefix shared with the previous node. A star
then takes linear time instead of quadratic.
"""

from typing import NamedTuple

import numpy as np

from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.graphs.passes import AdjacencyLists


class _NeighbourhoodUnion(NamedTuple):
    """The union of the neighbourhoods of a node's neighbours."""

    outside: Ints  # For each node: 0 if it is in the union, else 1.
    stack: Ints  # The nodes of the union, in insertion order.
    heights: Ints  # heights[i] is the stack's size after the first i neighbours.


def sort_neighbours(lists: AdjacencyLists, score: Ints) -> AdjacencyLists:
    """Return a copy of `lists` with each list sorted by descending `score`, then by node index."""
    starts, neighbours = lists
    result = AdjacencyLists(starts, np.empty_like(neighbours))
    _scatter_in_order(lists, np.argsort(-score, kind="stable"), starts.copy(), result.neighbours)
    return result


@compiled_in_place
def _scatter_in_order(lists: AdjacencyLists, order: Ints, cursors: Ints, output: Ints) -> None:
    starts, neighbours = lists
    for node in order:
        for arc in range(starts[node], starts[node + 1]):
            other = np.uint32(neighbours[arc])
            output[cursors[other]] = node
            cursors[other] += 1


def compute_reach(by_degree: AdjacencyLists) -> Ints:
    """Return each node's reach, including itself, or 0 if it is isolated.

    The lists of `by_degree` must be sorted by descending degree.
    """
    starts, neighbours = by_degree
    node_count = len(starts) - 1
    first, second = (neighbours.take(starts[:-1] + index, mode="clip") for index in (0, 1))
    order = np.argsort(first.astype(np.int64) * node_count + second)
    sizes, stack, heights = (np.zeros(node_count + 1, np.int32) for _ in range(3))
    _count_reach(
        by_degree, order, _NeighbourhoodUnion(np.ones(node_count, np.uint8), stack, heights), sizes
    )
    return sizes[:node_count]


@compiled_in_place
def _count_reach(
    lists: AdjacencyLists, order: Ints, union: _NeighbourhoodUnion, sizes: Ints
) -> None:
    starts, neighbours = lists
    outside, stack, heights = union
    top = previous_start = previous_degree = 0
    for node in order:
        start, degree = starts[node], starts[node + 1] - starts[node]
        prefix_length = 0
        while (
            prefix_length < min(degree, previous_degree)
            and neighbours[start + prefix_length] == neighbours[previous_start + prefix_length]
        ):
            prefix_length += 1
        for index in range(np.uint64(heights[prefix_length]), np.uint64(top)):
            outside[np.uint32(stack[index])] = 1
        top = heights[prefix_length]
        for index in range(prefix_length, degree):
            neighbour = neighbours[start + index]
            stack[top] = neighbour
            top += outside[neighbour]
            outside[neighbour] = 0
            if top < len(outside):
                for arc in range(np.uint64(starts[neighbour]), np.uint64(starts[neighbour + 1])):
                    other = np.uint32(neighbours[arc])
                    stack[np.uint64(top)] = other
                    top += outside[other]
                    outside[other] = 0
            heights[index + 1] = top
        sizes[node], previous_start, previous_degree = top, start, degree
