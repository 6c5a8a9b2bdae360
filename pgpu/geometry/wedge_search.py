"""Find the visible nodes in a wedge without walking through its triangles.

A wedge that grazes a row of n nodes crosses n triangles, although it may contain no node. A
hierarchy of convex hulls skips such a row, and leaves a few nodes and edges to test directly.

A node's *star* is the node and the older nodes that it is joined to. The hierarchy is a Fenwick
tree: the hull of node i encloses the stars of the `i & -i` nodes that end with i.
"""

from typing import NamedTuple

from pgpu.runtime.arrays import Ints
from pgpu_kernels.geometry.predicates import dot, get_offset, orient
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import Count, Node, Point, int64

MAX_HULL_SIZE = 15
HULL_SCRATCH_SIZE = 32 * MAX_HULL_SIZE  # For the hulls of one node's children.
OVER_BUDGET = -1
_TOO_LARGE = -1  # The size of a hull with over MAX_HULL_SIZE vertices, which is never skipped.


class StarHulls(NamedTuple):
    """The hierarchy. The frame nodes, which come first, have empty stars and hulls."""

    members: Ints  # The concatenated stars, followed by scratch space.
    stops: Ints  # For each node, the end of its star in `members`.
    hulls: Ints  # For each node, the size of its hull, and then the vertices.
    candidates: Ints  # Scratch space for the nodes whose stars may enter a wedge.


@jitable
def _wrap_hull(points: Ints, nodes: Ints, hull: Ints) -> Count:
    """Write the convex hull of `nodes` to `hull` by gift wrapping, and return its size."""
    first = nodes[0]
    for node in nodes:
        first = node if points[node] < points[first] else first
    vertex = first
    for size in range(len(hull)):
        hull[size], origin = vertex, points[vertex]
        for node in nodes:
            side = orient(origin, points[vertex], points[node])
            new, old = get_offset(origin, points[node]), get_offset(origin, points[vertex])
            if side < 0 or (side == 0 and dot(new, new) > dot(old, old)):
                vertex = node
        if vertex == first:
            return size + 1
    return _TOO_LARGE


@jitable
def add_star(stars: StarHulls, points: Ints, node: Node, targets: Ints, offset: int) -> None:
    """Record the edges from `node` to `targets` + `offset`, and compute the node's hull."""
    members, stops, hulls, _ = stars
    start, step = stops[node - 1], 1
    members[start] = node
    for k in range(len(targets)):
        members[start + 1 + k] = targets[k] + offset
    stop = stops[node] = start + 1 + len(targets)
    while step < node & -node:
        if hulls[node - step, 0] == _TOO_LARGE:
            hulls[node, 0] = _TOO_LARGE
            return
        for k in range(hulls[node - step, 0]):
            members[stop], stop = hulls[node - step, 1 + k], stop + 1
        step *= 2
    hulls[node, 0] = _wrap_hull(points, members[start:stop], hulls[node, 1:])


@jitable
def _misses_wedge(points: Ints, hull: Ints, p: Point, right: Point, left: Point) -> bool:
    is_right = is_left = hull[0] != _TOO_LARGE
    for k in range(hull[0]):
        is_right &= orient(p, right, points[hull[1 + k]]) <= 0
        is_left &= orient(p, left, points[hull[1 + k]]) >= 0
    return is_right or is_left


@jitable
def _is_hidden(stars: StarHulls, points: Ints, node: Node, p: Point, q: Point) -> bool:
    """Return whether `node` is strictly between `p` and `q`, or one of its edges separates them."""
    a = points[node]
    side = orient(p, q, a)
    is_hidden = side == 0 and dot(get_offset(a, p), get_offset(a, q)) < 0
    for k in range(stars.stops[node - 1] + 1, stars.stops[node]):
        b = points[stars.members[k]]
        first, second = (a, b) if side < 0 else (b, a)  # From the right of pq to its left.
        if orient(p, q, first) < 0 < orient(p, q, second):
            is_hidden |= orient(first, second, q) < 0 < orient(first, second, p)
    return is_hidden


@jitable
def search_wedge(
    stars: StarHulls, points: Ints, node: Node, p: Point, wedge: Ints, budget: Count, output: Ints
) -> Count:
    """Write the visible nodes up to `node` that are strictly inside `wedge` to `output`.

    `wedge` is a row of the stack of `find_visible_nodes`. Return the count, or OVER_BUDGET if that
    would take more than `budget` tests of a hull or an edge.
    """
    right, left, size, member_count, count = wedge[1], wedge[2], 0, 0, 0
    while stars.stops[node] and budget >= 0:
        if _misses_wedge(points, stars.hulls[node], p, right, left):
            node -= node & -node
        else:
            stars.candidates[size], size = node, size + 1
            member_count += stars.stops[node] - stars.stops[node - 1]
            node -= 1
        budget -= 1
    for candidate in stars.candidates[:size]:
        q = points[candidate]
        if orient(p, left, q) < 0 < orient(p, right, q) and budget >= 0:
            budget, is_hidden = budget - member_count, False
            for other in stars.candidates[: size if budget >= 0 else 0]:
                is_hidden |= _is_hidden(stars, points, int64(other), p, q)
            output[count], count = candidate, count + 1 - is_hidden
    return count if budget >= 0 else OVER_BUDGET
