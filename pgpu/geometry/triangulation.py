r"""A constrained triangulation of lattice points, for visibility queries.

The network's edges are *constrained*: they block visibility and are never flipped. The other edges
only triangulate the faces. Four extra nodes, the *frame*, enclose the lattice, so every position is
inside a triangle. A point is *free* if it is on no node and no constrained edge.

Triangle t has the *corners* 4t, 4t + 1 and 4t + 2, anticlockwise. `mesh[corner]` holds the corner's
node and its *link* across the opposite edge: twice the facing corner, plus 1 if that edge is
constrained.

    get_previous_corner(c)
             / | \
            /  |  \
           c   |   get_link(c) >> 1
            \  |  /
             \ | /
      get_next_corner(c)

A triangle takes 32 bytes. Between calls, every triangle has positive area.
"""

import numpy as np

from pgpu.geometry.wide_products import is_product_less
from pgpu.runtime.arrays import Ints
from pgpu_kernels.draws import draw
from pgpu_kernels.geometry.predicates import cross, dot, get_offset, orient, pack_point
from pgpu_kernels.inlining import inlined, jitable
from pgpu_kernels.prefetch import prefetch
from pgpu_kernels.types import Area, Bits, Count, Int, Node, Point, int64, uint64

type Corner = int  # A row of the mesh.
type Triangle = int  # The triangle's first corner.
type Link = int  # Twice the facing corner, plus 1 if the edge is constrained.

BLOCKED = -1  # Returned instead of a node when a trace hits a constrained edge.
_NODE, _LINK = 0, 1  # The columns of the mesh.
_CORNER, _RIGHT, _LEFT = range(3)  # The columns of a stack of wedges.
RESERVED_CORNERS = 12  # For the frame's two triangles and a sentinel triangle for the outside.

# The edge by which a walk exits, given as its opposite corner. Bit k of the column index is set
# if the target is beyond the edge opposite corner k. The rows differ where two bits are set.
_EXIT_CORNERS = (
    (0, 0, 1, 0, 2, 0, 1, 0),
    (0, 0, 1, 1, 2, 2, 2, 2),
)
# The same table at two bits for each entry, since a shift is faster than a load.
_PACKED_EXIT_CORNERS = sum(
    corner << 2 * k for k, corner in enumerate(_EXIT_CORNERS[0] + _EXIT_CORNERS[1])
)


def allocate_mesh(points: Ints, node_count: int, side: int) -> Ints:
    """Allocate a mesh for `node_count` nodes, and write the frame to the next four `points`."""
    points[node_count : node_count + 4] = [
        pack_point(x, y) for x, y in ((-1, -1), (side, -1), (side, side), (-1, side))
    ]
    size = 2 * (RESERVED_CORNERS + 8 * node_count)
    block = np.empty(size + 16, np.uint32)
    padding = -block.ctypes.data % 64 // 4  # No triangle straddles two cache lines.
    mesh = block[padding : padding + size].reshape(-1, 2)
    outside = 2 * 8 + 1
    mesh[:8, _NODE] = node_count + np.array([0, 1, 2, 0, 0, 2, 3, 0])
    mesh[:8, _LINK] = outside, 2 * 6, outside, 0, outside, outside, 2 * 1, 0
    return mesh


@inlined
def get_next_corner(corner: Corner) -> Corner:
    return corner - 2 if corner & 2 else corner + 1


@inlined
def get_previous_corner(corner: Corner) -> Corner:
    return corner - 1 if corner & 3 else corner + 2


@inlined
def get_node(mesh: Ints, corner: Corner) -> Node:
    return int64(mesh[uint64(corner), _NODE])


@inlined
def get_point(mesh: Ints, points: Ints, corner: Corner) -> Point:
    return points[mesh[uint64(corner), _NODE]]


@inlined
def get_link(mesh: Ints, corner: Corner) -> Link:
    return int64(mesh[uint64(corner), _LINK])


@inlined
def rotate_corner(mesh: Ints, corner: Corner) -> Corner:
    """Return the next corner anticlockwise around the same node."""
    return get_next_corner(get_link(mesh, get_next_corner(corner)) >> 1)


@inlined
def _set_node(mesh: Ints, corner: Corner, node: Node) -> None:
    mesh[uint64(corner), _NODE] = node


@inlined
def _set_link(mesh: Ints, corner: Corner, link: Link) -> None:
    """Set the link of `corner` to `link`, and set the facing corner's reverse link."""
    mesh[uint64(corner), _LINK] = link
    mesh[uint64(link >> 1), _LINK] = 2 * corner | link & 1


@inlined
def compute_edge_orientations(
    mesh: Ints, points: Ints, triangle: Triangle, p: Point
) -> tuple[Area, Area, Area]:
    """Return an area for each corner, which is negative if `p` is beyond the opposite edge."""
    a = get_offset(p, get_point(mesh, points, triangle))
    b = get_offset(p, get_point(mesh, points, triangle + 1))
    c = get_offset(p, get_point(mesh, points, triangle + 2))
    return cross(b, c), cross(c, a), cross(a, b)


@inlined
def step_toward(
    mesh: Ints, points: Ints, triangle: Triangle, p: Point, random_bits: Bits
) -> Triangle:
    """Return the neighbouring triangle toward `p`, or `triangle` if it contains `p`.

    This is branchless, so that interleaved walks overlap. If two edges lead toward `p`, bit 0 of
    `random_bits` selects one, because a deterministic walk can cycle.
    """
    a, b, c = compute_edge_orientations(mesh, points, triangle, p)
    beyond = (a >> 63 & 1) | (b >> 63 & 2) | (c >> 63 & 4)
    corner = (_PACKED_EXIT_CORNERS >> (16 * (random_bits & 1) + 2 * beyond)) & 3
    neighbour = get_link(mesh, triangle + corner) >> 3 << 2
    exit_mask = (a | b | c) >> 63  # All ones or all zeros.
    return triangle ^ ((neighbour ^ triangle) & exit_mask)


@inlined
def locate_point(mesh: Ints, points: Ints, triangle: Triangle, p: Point) -> Triangle:
    """Return a triangle that contains `p`, by walking from `triangle`."""
    steps = 0
    while True:
        next_triangle, steps = step_toward(mesh, points, triangle, p, draw(0, steps)), steps + 1
        if next_triangle == triangle:
            return triangle
        triangle = next_triangle


@jitable
def locate_points(mesh: Ints, points: Ints, triangles: Ints, targets: Ints, active: Ints) -> None:
    """Walk each of `triangles` to its target, interleaving the walks to overlap cache misses."""
    count, steps = int64(len(triangles)), 0
    for k in range(count):
        active[k] = k
        prefetch(mesh, 2 * triangles[k])
    while count:
        active_count = uint64(0)
        for slot in range(count):
            k, steps = active[slot], steps + 1
            triangle = int64(triangles[k])
            next_triangle = step_toward(mesh, points, triangle, targets[k], draw(0, steps))
            prefetch(mesh, 2 * next_triangle)
            triangles[k], active[active_count] = next_triangle, k
            active_count += uint64(next_triangle != triangle)
        count = int64(active_count)


@inlined
def prefetch_neighbours(mesh: Ints, triangle: Triangle) -> None:
    for k in range(3):
        prefetch(mesh, get_link(mesh, triangle + k))


@inlined
def is_point_free(mesh: Ints, points: Ints, triangle: Triangle, p: Point) -> bool:
    """Return whether `p`, which is in `triangle`, is on no constrained edge and no node."""
    a, b, c = compute_edge_orientations(mesh, points, triangle, p)
    if (a > 0) & (b > 0) & (c > 0):
        return True
    edge = 0 if a == 0 else 1 if b == 0 else 2
    return (a == 0) + (b == 0) + (c == 0) == 1 and get_link(mesh, triangle + edge) & 1 == 0


@inlined
def _flip_edge(mesh: Ints, corner: Corner) -> Corner:
    r"""Swap the edge opposite `corner` for the other diagonal.

           L                  L
         / | \              /   \
        p  |  T     →      p-----T        `corner` is at p, and `facing` at T.
         \ | /              \   /
           R                  R

    `corner` stays in the right triangle. Return the corner at p in the left triangle.
    """
    facing = get_link(mesh, corner) >> 1
    right, left = get_next_corner(corner), get_next_corner(facing)
    left_corner = get_previous_corner(facing)
    _set_node(mesh, get_previous_corner(corner), get_node(mesh, facing))
    _set_node(mesh, left_corner, get_node(mesh, corner))
    _set_link(mesh, corner, get_link(mesh, left))
    _set_link(mesh, facing, get_link(mesh, right))
    _set_link(mesh, right, 2 * left)
    return left_corner


@inlined
def insert_node(mesh: Ints, points: Ints, triangle: Triangle, node: Node) -> Corner:
    r"""Insert `node` at a free point of `triangle`, and return a corner at it.

              2                    2
             / \                  /|\        The part opposite corner 0 keeps the index
            /   \                / | \       `triangle`. Those opposite 1 and 2 are `second`
           /  p  \      →       /  p  \      and `third`, the two reserved for `node`.
          /       \            / /   \ \
         0---------1          0---------1
    """
    a, b, c = compute_edge_orientations(mesh, points, triangle, points[node])
    second, third = RESERVED_CORNERS + 8 * node, RESERVED_CORNERS + 8 * node + 4
    for k in range(3):
        _set_node(mesh, second + k, get_node(mesh, triangle + k))
        _set_node(mesh, third + k, get_node(mesh, triangle + k))
    _set_node(mesh, triangle, node)
    _set_node(mesh, second + 1, node)
    _set_node(mesh, third + 2, node)
    _set_link(mesh, second + 1, get_link(mesh, triangle + 1))
    _set_link(mesh, third + 2, get_link(mesh, triangle + 2))
    _set_link(mesh, triangle + 1, 2 * second)
    _set_link(mesh, triangle + 2, 2 * third)
    _set_link(mesh, second + 2, 2 * (third + 1))
    if (a == 0) | (b == 0) | (c == 0):  # On an edge: flip the degenerate triangle.
        _flip_edge(mesh, triangle if a == 0 else second + 1 if b == 0 else third + 2)
    return triangle


@inlined
def _should_flip(mesh: Ints, points: Ints, corner: Corner, frame_size: Count) -> bool:
    """Apply the Delaunay test: whether the two angles that face the edge sum to more than π.

    The frame counts as infinitely distant, so that it is joined only to the convex hull.
    """
    if get_link(mesh, corner) & 1:
        return False
    facing = get_link(mesh, corner) >> 1
    p, tip = get_point(mesh, points, corner), get_point(mesh, points, facing)
    right = get_point(mesh, points, get_next_corner(corner))
    left = get_point(mesh, points, get_previous_corner(corner))
    if (
        min(get_node(mesh, get_next_corner(corner)), get_node(mesh, get_previous_corner(corner)))
        < frame_size
    ):
        return orient(p, right, tip) > 0 and orient(p, left, tip) < 0
    # The sine of the sum is negative only if the quadrilateral is convex, so the flip is valid.
    a, b = get_offset(p, right), get_offset(p, left)
    c, d = get_offset(tip, left), get_offset(tip, right)
    is_sine_negative = is_product_less(cross(a, b), dot(c, d), cross(d, c), dot(a, b))
    return is_sine_negative & (get_node(mesh, facing) >= frame_size)


@inlined
def restore_delaunay(mesh: Ints, points: Ints, corner: Corner, frame_size: Count) -> Corner:
    """Flip the non-Delaunay edges around the new node at `corner`, and return a corner at it.

    The test is exact, so without constrained edges the result is the Delaunay triangulation.
    The frame must be the nodes with indices below `frame_size`.
    """
    first = get_node(mesh, get_next_corner(corner))
    while True:
        while _should_flip(mesh, points, corner, frame_size):
            _flip_edge(mesh, corner)
        corner = rotate_corner(mesh, corner)
        if get_node(mesh, get_next_corner(corner)) == first:
            return corner


@inlined
def trace_from_edge(mesh: Ints, points: Ints, corner: Corner, p: Point, q: Point) -> Node:
    """Return the first node on the segment from `p` to the node at `q`, or BLOCKED.

    The trace starts at the edge opposite `corner`, whose interior the segment must cross.
    """
    while get_link(mesh, corner) & 1 == 0:
        tip = get_link(mesh, corner) >> 1
        side = orient(p, q, get_point(mesh, points, tip))
        if side == 0:
            return get_node(mesh, tip)
        corner = get_next_corner(tip) if side > 0 else get_previous_corner(tip)
    return BLOCKED


@inlined
def trace_from_point(mesh: Ints, points: Ints, triangle: Triangle, p: Point, target: Node) -> Node:
    """Return the first node on the segment from the free point `p` to `target`, or BLOCKED."""
    q = points[target]
    for corner in range(triangle, triangle + 3):
        right = get_point(mesh, points, get_next_corner(corner))
        left = get_point(mesh, points, get_previous_corner(corner))
        if orient(p, right, q) == 0 and dot(get_offset(p, right), get_offset(p, q)) > 0:
            return get_node(mesh, get_next_corner(corner))
        if orient(p, right, q) > 0 and orient(p, left, q) < 0:
            return trace_from_edge(mesh, points, corner, p, q)
    return BLOCKED


@inlined
def _clip_ears(
    mesh: Ints, points: Ints, corner: Corner, chain: Count, turn: Int
) -> tuple[Corner, Count]:
    """Run Graham's scan on one side of a new constrained edge: `turn` is 1 for left, −1 for right.

    The fan from the edge's first node holds an inverted triangle for each edge of a reflex chain of
    `chain` nodes. The triangle of `corner` adds a node. Return the updated `corner` and `chain`.
    """
    while True:
        tip, last = (
            (get_next_corner(corner), get_previous_corner(corner))
            if turn > 0
            else (get_previous_corner(corner), get_next_corner(corner))
        )
        facing = get_link(mesh, tip) >> 1
        prior = get_point(mesh, points, facing if chain > 1 else corner)
        if turn * orient(prior, get_point(mesh, points, tip), get_point(mesh, points, last)) <= 0:
            return corner, chain + 1
        if chain == 1:
            return corner, chain
        _flip_edge(mesh, tip)
        corner, chain = get_next_corner(facing) if turn > 0 else corner, chain - 1


@inlined
def insert_constrained_edge(mesh: Ints, points: Ints, corner: Corner, target: Node) -> Corner:
    """Join the node at `corner` to the visible node `target`, and return a corner at the former."""
    p, goal = get_point(mesh, points, corner), points[target]
    while get_node(mesh, get_next_corner(corner)) != target:
        right = get_point(mesh, points, get_next_corner(corner))
        left = get_point(mesh, points, get_previous_corner(corner))
        if (orient(p, right, goal) > 0) & (orient(p, left, goal) < 0):
            corner = _flip_crossed_edges(mesh, points, corner, goal)
        else:
            corner = rotate_corner(mesh, corner)
    _set_link(mesh, get_previous_corner(corner), get_link(mesh, get_previous_corner(corner)) | 1)
    return corner


@inlined
def _flip_crossed_edges(mesh: Ints, points: Ints, corner: Corner, goal: Point) -> Corner:
    """Flip each edge that the segment to `goal` crosses. Return the corner left of the new edge."""
    p = get_point(mesh, points, corner)
    left_chain = right_chain = int64(1)
    while True:
        left = _flip_edge(mesh, corner)
        side = orient(p, goal, get_point(mesh, points, get_previous_corner(corner)))
        if side >= 0:
            left, left_chain = _clip_ears(mesh, points, left, left_chain, int64(1))
        if side <= 0:
            corner, right_chain = _clip_ears(mesh, points, corner, right_chain, int64(-1))
        if side == 0:
            return left
        corner = corner if side > 0 else left


@inlined
def find_visible_nodes(
    mesh: Ints, points: Ints, triangle: Triangle, p: Point, output: Ints, wedges: Ints
) -> Count:
    r"""Write the nodes visible from the free point `p` to `output`, and return their count.

    Frame nodes are included. Open wedges expand from `p` through every unconstrained edge. `wedges`
    is their stack, int64 of shape (nodes + 4, 3): the corner reached, and the points that bound the
    wedge on the right and left.

               left
           . '  | \            A tip inside the wedge is visible, and splits the wedge in two.
        p - - - |- tip - -
           ' .  | /            A tip outside it sends the whole wedge through one edge.
              right
    """
    pending, count = push_initial_wedges(mesh, points, triangle, output, wedges), 3
    while pending:
        pending, count = advance_wedge(mesh, points, p, output, wedges, pending, count)
    return count


@inlined
def push_initial_wedges(
    mesh: Ints, points: Ints, triangle: Triangle, output: Ints, wedges: Ints
) -> Count:
    """Output the three nodes of `triangle`, and return the number of wedges that leave it."""
    pending = 0
    for k in range(3):
        corner = triangle + k
        output[k] = get_node(mesh, corner)
        wedges[pending, _CORNER] = get_link(mesh, corner) >> 1
        wedges[pending, _RIGHT] = get_point(mesh, points, get_next_corner(corner))
        wedges[pending, _LEFT] = get_point(mesh, points, get_previous_corner(corner))
        pending += ~get_link(mesh, corner) & 1
    return pending


@inlined
def advance_wedge(
    mesh: Ints, points: Ints, p: Point, output: Ints, wedges: Ints, pending: Count, count: Count
) -> tuple[Count, Count]:
    """Move the last wedge through one triangle. Return the new sizes of `wedges` and `output`."""
    pending -= 1
    corner = wedges[pending, _CORNER]
    right, left = wedges[pending, _RIGHT], wedges[pending, _LEFT]
    tip = get_point(mesh, points, corner)
    past_right, short_of_left = orient(p, right, tip) > 0, orient(p, left, tip) < 0
    output[count] = get_node(mesh, corner)
    count += past_right & short_of_left
    # Both wedges are written unconditionally, which is faster than an unpredictable branch.
    link = get_link(mesh, get_next_corner(corner))
    wedges[pending, _CORNER] = link >> 1
    wedges[pending, _LEFT] = tip if short_of_left else left
    pending += past_right & ~link & 1
    link = get_link(mesh, get_previous_corner(corner))
    wedges[pending, _CORNER], wedges[pending, _LEFT] = link >> 1, left
    wedges[pending, _RIGHT] = tip if past_right else right
    pending += short_of_left & ~link & 1
    return pending, count
