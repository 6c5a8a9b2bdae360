"""The convex hull of the nodes, used to reject most outside positions without a search.

At a tiny χ and three edges per node, the hull can remain a small triangle indefinitely. Most
positions then see only one side of it and are rejected, but a search would read the whole grid.

A hull is an int32 array: the vertex count, then for each vertex, counterclockwise, its node and
whether a network edge joins it to the next. It is `DISABLED` if it is degenerate or too large.
"""

from pgpu_kernels.geometry.predicates import orient
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import Count, Flag, Index, Int, IntArray, Node, Point, Points, int64

_MAX_VERTICES, DISABLED = 48, -1
_SCRATCH_OFFSET = 2 * _MAX_VERTICES  # From a vertex's slot to its slot in the scratch copy.
HULL_SIZE = 1 + 2 * _SCRATCH_OFFSET
INSIDE, OUTSIDE, BEHIND_EDGE = range(3)


@jitable
def _find_visible_sides(
    hull: IntArray, points: Points, p: Point, include_collinear: Flag
) -> tuple[Count, Index]:
    """Return the count of hull sides that have `p` outside them, and the index of the first.

    With `include_collinear`, a side whose line contains `p` also counts.
    """
    vertex_count, count, first, was_visible = hull[0], 0, 0, False
    for k in range(vertex_count + 1):
        a = hull[2 * (k - 1 if k else vertex_count - 1) + 1]
        b = hull[2 * (k if k < vertex_count else 0) + 1]
        is_visible = orient(points[a], points[b], p) < include_collinear
        if k:
            count, first = count + is_visible, (k - 1 if is_visible and not was_visible else first)
        was_visible = is_visible
    return count, first


@jitable
def extend_hull(hull: IntArray, points: Points, node: Node) -> None:
    """Add `node`, the next in order. Call this and `mark_hull_edge` from one thread only."""
    if node < 2:
        hull[0], hull[2 * node + 1], hull[2 * node + 2] = node + 1, node, 0
    elif hull[0] != DISABLED:
        vertex_count = hull[0]
        count, first = _find_visible_sides(hull, points, points[node], int64(0))
        if vertex_count == _MAX_VERTICES or (vertex_count == 2 and count == 0):
            hull[0] = DISABLED
        elif count:
            kept_count, k = vertex_count - count + 1, first + count
            for slot in range(1, 2 * kept_count, 2):
                k -= vertex_count * (k >= vertex_count)
                vertex = hull[2 * k + 1], hull[2 * k + 2]
                hull[_SCRATCH_OFFSET + slot], hull[_SCRATCH_OFFSET + slot + 1] = vertex
                k += 1
            for slot in range(1, 2 * kept_count):
                hull[slot] = hull[_SCRATCH_OFFSET + slot]
            hull[0], hull[2 * kept_count], hull[2 * kept_count + 1], hull[2 * kept_count + 2] = (
                kept_count + 1,
                0,
                node,
                0,
            )


@jitable
def mark_hull_edge(hull: IntArray, tail: Node, head: Node) -> None:
    for k in range(hull[0]):
        a, b = hull[2 * k + 1], hull[2 * k + 3 if k + 1 < hull[0] else 1]
        hull[2 * k + 2] |= (min(a, b) == min(tail, head)) & (max(a, b) == max(tail, head))


@jitable
def locate_point(hull: IntArray, points: Points, p: Point) -> Int:
    """Return where `p` lies. A disabled hull contains every point.

    `BEHIND_EDGE` means that one edge separates `p` from every node except that edge's endpoints.
    """
    if hull[0] == DISABLED:
        return INSIDE
    count, first = _find_visible_sides(hull, points, p, int64(1))
    return BEHIND_EDGE if count == 1 and hull[2 * first + 2] else OUTSIDE if count else INSIDE
