"""Exact geometry on the growth lattice.

Coordinates differ by little more than 2³⁰, so every product below is exact in int64. A point is
one int64 with x in its high half and y in its low half, so a GPU reads it in one coalesced load.
"""

from pgpu_kernels.inlining import inlined
from pgpu_kernels.simd.operations import to_index
from pgpu_kernels.types import Area, Coordinate, Count, Int, Offset, Point, int32, int64

LATTICE_SIDE = 2**30

# More crossings than any χ < 1 allows. It marks a position that coincides with a node.
INFINITE_CROSSINGS = 2**31


@inlined
def pack_point(x: Coordinate, y: Coordinate) -> Point:
    return int64(x) << 32 | int64(y) & 0xFFFFFFFF


@inlined
def unpack_point(p: Point) -> tuple[Coordinate, Coordinate]:
    return int64(p) >> 32, int64(p) << 32 >> 32


@inlined
def get_offset(p: Point, q: Point) -> Offset:
    """Return `q` − `p`. The cast through int32 lets the compiler use 32-bit multiplication."""
    px, py = unpack_point(p)
    qx, qy = unpack_point(q)
    return int64(int32(to_index(qx) - px)), int64(int32(to_index(qy) - py))


@inlined
def cross(u: Offset, v: Offset) -> Area:
    """Return the cross product, which is positive if `v` points to the left of `u`."""
    return u[0] * v[1] - u[1] * v[0]


@inlined
def dot(u: Offset, v: Offset) -> Int:
    return u[0] * v[0] + u[1] * v[1]


@inlined
def orient(a: Point, b: Point, c: Point) -> Area:
    """Return twice the triangle's signed area, which is positive if it is counterclockwise."""
    return cross(get_offset(a, b), get_offset(a, c))


@inlined
def count_crossing(q: Offset, a: Offset, b: Offset) -> Count:
    """Return 1 if the segment from the origin to `q` meets edge `a`–`b`, and otherwise 0.

    A shared endpoint at `q` does not count. If `a` or `b` is the origin, return
    `INFINITE_CROSSINGS`.
    """
    area, side_of_a, side_of_b = cross(a, b), cross(a, q), cross(q, b)
    if area == 0:
        return _count_collinear_crossing(q, a, b)
    if area < 0:
        area, side_of_a, side_of_b = -area, -side_of_a, -side_of_b
    side_of_q = side_of_a + side_of_b - area
    q_is_endpoint = (side_of_q | min(side_of_a, side_of_b)) == 0
    return int64(((side_of_a | side_of_b | side_of_q) >= 0) & (not q_is_endpoint))


@inlined
def _count_collinear_crossing(q: Offset, a: Offset, b: Offset) -> Count:
    if dot(a, b) <= 0:
        return int64(INFINITE_CROSSINGS if dot(a, b) == 0 else 1)
    return int64((cross(a, q) == 0) & (0 < min(dot(a, q), dot(b, q)) < dot(q, q)))
