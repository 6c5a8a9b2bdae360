"""The graph passes that the CPU and the GPU share.

A pass handles items `start`, `start + step`, …: the CPU passes 0 and 1, and a kernel its thread
index and thread count. Shared elements are written only through `add` or `cas`, which are atomic in
a kernel. All sums are of integers, so their order does not affect the result.

`endpoints` is a flat edge list: arc i runs from endpoints[i] to endpoints[i ^ 1]. Sums are grouped
by degree, and `slots` holds each node's index in them: its degree, plus its network's offset.
"""

from typing import Any, NamedTuple

from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import Index, IntArray, Node, Operation, int64, uint32, uint64

# The number of sources per word in a bit-parallel search.
WORD_BITS = 32


class AdjacencyLists(NamedTuple):
    """Node v's neighbours are neighbours[starts[v] : starts[v + 1]]."""

    starts: IntArray
    neighbours: IntArray


@jitable
def serial_add(array: IntArray, index: Index, value: int) -> int:
    """Implement `add` for a single thread, and return the old value."""
    old = array[uint64(index)]
    array[uint64(index)] = old + value
    return old


@jitable
def serial_cas(array: IntArray, index: Index, expected: int, value: int) -> int:
    """Implement `cas` for a single thread, whose comparison always succeeds."""
    array[uint64(index)] = value
    return expected


@jitable
def accumulate_counts(
    items: IntArray, counts: IntArray, start: int, step: int, add: Operation
) -> None:
    """Count each value of `items`: degrees from `endpoints`, or their histogram from `slots`."""
    for i in range(start, len(items), step):
        add(counts, items[uint64(i)], 1)


@jitable
def scatter_arcs(
    endpoints: IntArray, adjacency: AdjacencyLists, start: int, step: int, add: Operation
) -> None:
    """Group the arcs by tail. Each starts[v + 1] advances from the start of v's list to its end."""
    for i in range(start, len(endpoints), step):
        index = add(adjacency.starts, endpoints[uint64(i)] + 1, 1)
        adjacency.neighbours[uint64(index)] = endpoints[uint64(i ^ 1)]


@jitable
def orient_by_degree(
    endpoints: IntArray, slots: IntArray, arcs: IntArray, start: int, step: int
) -> None:
    """Copy the edges to `arcs`, each with the endpoint of lower (degree, index) first."""
    for i in range(2 * start, len(endpoints), 2 * step):
        a, b = endpoints[uint64(i)], endpoints[uint64(i + 1)]
        is_ascending = slots[uint32(a)] < slots[uint32(b)] + (a < b)
        arcs[uint64(i + 1 - is_ascending)] = a
        arcs[uint64(i + is_ascending)] = b


@jitable
def _has_neighbour(adjacency: AdjacencyLists, node: Node, other: Node) -> bool:
    found = False
    for i in range(adjacency.starts[node], adjacency.starts[node + 1]):
        found |= adjacency.neighbours[i] == other
    return found


@jitable
def accumulate_triangles(
    oriented: AdjacencyLists,
    slots: IntArray,
    marks: IntArray,
    triangles: IntArray,
    start: int,
    step: int,
    add: Operation,
) -> None:
    """Count each triangle in the slots of its three nodes, from the arcs of `orient_by_degree`.

    `marks` is scratch space of −1 per node. Threads cannot share it, so they pass an empty array
    and scan the adjacency list instead.
    """
    starts, heads = oriented
    for low in range(start, len(slots), step):
        arc_start, arc_stop = (
            uint64(starts[uint64(low)]),
            uint64(starts[uint64(low + 1)]),
        )
        if len(marks):
            for i in range(arc_start, arc_stop):
                marks[uint32(heads[i])] = low
        low_count = 0
        for i in range(arc_start, arc_stop):
            middle = uint32(heads[i])
            middle_count = 0
            for j in range(uint64(starts[middle]), uint64(starts[middle + 1])):
                high = uint32(heads[j])
                is_triangle = (
                    marks[high] == low if len(marks) else _has_neighbour(oriented, low, high)
                )
                middle_count += is_triangle
                if len(marks) or is_triangle:  # On the CPU, adding 0 costs less than a branch.
                    add(triangles, slots[high], int64(is_triangle))
            add(triangles, slots[middle], middle_count)
            low_count += middle_count
        add(triangles, slots[uint64(low)], low_count)


@jitable
def accumulate_neighbour_degrees(
    endpoints: IntArray,
    degrees: IntArray,
    slots: IntArray,
    sums: IntArray,
    start: int,
    step: int,
    add: Operation,
) -> None:
    """For each edge, add the degree of its second endpoint to the slot of its first."""
    for i in range(2 * start, len(endpoints), 2 * step):
        tail, head = uint32(endpoints[uint64(i)]), uint32(endpoints[uint64(i + 1)])
        add(sums, slots[tail], degrees[head])


@jitable
def find_root(parents: IntArray, node: Node) -> Node:
    """Return the root of `node`'s tree, with path splitting. Never writes to a root."""
    parent = parents[uint32(node)]
    grandparent = parents[uint32(parent)]
    while grandparent != parent:
        parents[uint32(node)] = grandparent
        node, parent, grandparent = parent, grandparent, parents[uint32(grandparent)]
    return parent


@jitable
def union_endpoints(
    endpoints: IntArray, parents: IntArray, start: int, step: int, cas: Operation
) -> None:
    """Run union–find from parents[v] = v, leaving one root per component.

    A parent is always a lower node of the same tree, so a stale parent is still valid. A root is
    linked by compare-and-swap, and a thread that loses the race continues from the new parent.
    """
    for i in range(2 * start, len(endpoints), 2 * step):
        a = find_root(parents, endpoints[uint64(i)])
        b = find_root(parents, endpoints[uint64(i + 1)])
        while a != b:
            low, high = min(a, b), max(a, b)
            old_parent = cas(parents, high, high, low)
            a, b = low, low if old_parent == high else old_parent


@jitable
def gather_visited_bits(
    adjacency: AdjacencyLists, visited: IntArray, node: Node, load: Operation
) -> Any:
    """Return the bits of the sources that have visited `node` or one of its neighbours.

    `load(visited, node)` returns the node's bits: an integer in a kernel, a vector on the CPU.
    """
    bits = load(visited, node)
    for i in range(uint64(adjacency.starts[node]), uint64(adjacency.starts[node + 1])):
        bits = bits | load(visited, uint32(adjacency.neighbours[i]))
    return bits
