"""The compiled part of `Plane`: an incremental triangulation that accepts points in any order.

Here the frame nodes have indices 0 to 3, so that the arrays can grow at the end. Arguments and
results use `Plane`'s node indices, which are lower by `FRAME_NODES`.

Point location starts from a nearby node, found in a digital search tree. Each tree node has four
children, selected by the bits of the position, most significant first. The depth adapts to the
density of the points, and never exceeds the number of bits.
"""

from typing import NamedTuple

import numpy as np

from pgpu.geometry.triangulation import (
    RESERVED_CORNERS,
    Triangle,
    advance_wedge,
    allocate_mesh,
    get_next_corner,
    get_node,
    insert_constrained_edge,
    insert_node,
    is_point_free,
    locate_point,
    push_initial_wedges,
    restore_delaunay,
    rotate_corner,
    trace_from_point,
)
from pgpu.geometry.wedge_search import (
    HULL_SCRATCH_SIZE,
    MAX_HULL_SIZE,
    OVER_BUDGET,
    StarHulls,
    add_star,
    search_wedge,
)
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.geometry.predicates import LATTICE_SIDE, dot, get_offset, unpack_point
from pgpu_kernels.inlining import inlined
from pgpu_kernels.types import Node, Point, int64

FRAME_NODES = 4
ADDED, OCCUPIED, UNKNOWN, REPEATED, HIDDEN = 0, -1, -2, -3, -4  # Status codes.
_MIN_IDLE_STEPS = 64  # Triangles without a visible node before `search_wedge` is first tried.


class PlaneIndex(NamedTuple):
    """The index's arrays, whose sizes are proportional to the capacity."""

    mesh: Ints
    points: Ints
    start_triangles: Ints  # A triangle at or near the node.
    children: Ints  # In the search tree, whose root is the first node; 0 for none.
    is_target: Ints  # Marks the targets of `add_node`, to detect duplicates.
    visible_nodes: Ints  # With `wedges`, the workspace of `find_visible_nodes`.
    wedges: Ints
    members: Ints  # This and the rest are the fields of `StarHulls`.
    stops: Ints
    hulls: Ints
    candidates: Ints


def allocate_index(capacity: int, old: PlaneIndex | None = None) -> PlaneIndex:
    """Allocate an index for coordinates in [0, LATTICE_SIDE], and copy `old` into it if given."""
    size = FRAME_NODES + capacity
    index = PlaneIndex(
        mesh=np.zeros((RESERVED_CORNERS + 8 * size, 2), np.uint32),
        points=np.zeros(size, np.int64),
        start_triangles=np.zeros(size, np.uint32),
        children=np.zeros((size, 4), np.int32),
        is_target=np.zeros(size, np.uint8),
        visible_nodes=np.zeros(size + 4, np.int64),
        wedges=np.zeros((size + 4, 3), np.int64),
        members=np.zeros(4 * size + HULL_SCRATCH_SIZE, np.int32),
        stops=np.zeros(size, np.int32),
        hulls=np.zeros((size, 1 + MAX_HULL_SIZE), np.int32),
        candidates=np.zeros(size, np.int32),
    )
    if old is None:
        index.mesh[:RESERVED_CORNERS] = allocate_mesh(index.points, 0, LATTICE_SIDE + 1)
    else:
        for new_array, old_array in zip(index, old, strict=True):
            new_array[: len(old_array)] = old_array
    return index


@inlined
def _descend_tree(index: PlaneIndex, p: Point) -> tuple[Node, Node, int]:
    """Descend toward `p`. Return the nearest node visited, the last one, and its empty branch."""
    x, y = unpack_point(p)
    node = nearest = int64(FRAME_NODES)
    min_distance, bit = int64(2**63 - 1), 30
    while True:
        offset = get_offset(p, index.points[node])
        if dot(offset, offset) < min_distance:
            nearest, min_distance = node, dot(offset, offset)
        branch = 2 * (x >> bit & 1) + (y >> bit & 1)
        if index.children[node, branch] == 0:
            return nearest, node, branch
        node, bit = int64(index.children[node, branch]), max(bit - 1, 0)


@inlined
def _locate_free_point(index: PlaneIndex, p: Point) -> Triangle:
    """Return the triangle that contains `p`, or OCCUPIED if `p` is on a node or an edge."""
    start = int64(index.start_triangles[_descend_tree(index, p)[0]])
    triangle = locate_point(index.mesh, index.points, start, p)
    return triangle if is_point_free(index.mesh, index.points, triangle, p) else OCCUPIED


@inlined
def _get_stars(index: PlaneIndex) -> StarHulls:
    return StarHulls(index.members, index.stops, index.hulls, index.candidates)


@compiled_in_place
def is_position_free(index: PlaneIndex, p: Point) -> bool:
    return _locate_free_point(index, p) != OCCUPIED


@compiled_in_place
def list_visible(index: PlaneIndex, node_count: int, p: Point) -> int:
    """Write the nodes visible from `p` to `index.visible_nodes`. Return the count, or OCCUPIED."""
    mesh, points, output = index.mesh, index.points, index.visible_nodes
    triangle = _locate_free_point(index, p)
    if triangle == OCCUPIED:
        return OCCUPIED
    stars, wedges, last_node = _get_stars(index), index.wedges, node_count + FRAME_NODES - 1
    pending = push_initial_wedges(mesh, points, triangle, output, wedges)
    found_count, idle_steps = 3, 0
    while pending:
        previous_count = found_count
        pending, found_count = advance_wedge(mesh, points, p, output, wedges, pending, found_count)
        idle_steps = 0 if found_count > previous_count else idle_steps + 1
        # The budget doubles with the walk, so a failed search costs only a constant factor.
        if pending and idle_steps >= _MIN_IDLE_STEPS and idle_steps & idle_steps - 1 == 0:
            wedge, unused = wedges[pending - 1], output[found_count:]
            added = search_wedge(stars, points, last_node, p, wedge, 2 * idle_steps, unused)
            if added != OVER_BUDGET:
                pending, found_count, idle_steps = pending - 1, found_count + added, 0
    count = 0
    for k in range(found_count):
        if output[k] >= FRAME_NODES:
            output[count] = output[k] - FRAME_NODES
            count += 1
    return count


@inlined
def _validate_targets(
    index: PlaneIndex, node_count: int, triangle: Triangle, p: Point, targets: Ints
) -> tuple[int, int]:
    status, checked = ADDED, 0
    while status == ADDED and checked < len(targets):
        node = targets[checked] + FRAME_NODES
        if not 0 <= targets[checked] < node_count:
            status = UNKNOWN
        elif index.is_target[node]:
            status = REPEATED
        elif trace_from_point(index.mesh, index.points, triangle, p, node) != node:
            status = HIDDEN
        else:
            index.is_target[node] = 1
            checked += 1
    for k in range(checked):
        index.is_target[targets[k] + FRAME_NODES] = 0
    return status, checked


@inlined
def _register_node(index: PlaneIndex, node: Node, p: Point, targets: Ints) -> None:
    """Insert `node` at `p` into the search tree and the hierarchy of hulls."""
    index.points[node] = p
    if node > FRAME_NODES:
        _, parent, branch = _descend_tree(index, p)
        index.children[parent, branch] = node
    add_star(_get_stars(index), index.points, node, targets, int64(FRAME_NODES))


@compiled_in_place
def add_node(
    index: PlaneIndex, node_count: int, p: Point, targets: Ints, edges: Ints, degrees: Ints
) -> tuple[int, int]:
    """Add a node at `p` with edges to `targets`, and write those to the first rows of `edges`.

    Return a status code and the index in `targets` of any invalid node. Nothing is modified unless
    the status is ADDED.
    """
    mesh, points, node = index.mesh, index.points, node_count + FRAME_NODES
    triangle = _locate_free_point(index, p)
    if triangle == OCCUPIED:
        return OCCUPIED, 0
    status, invalid_index = _validate_targets(index, node_count, triangle, p, targets)
    if status != ADDED:
        return status, invalid_index
    _register_node(index, node, p, targets)
    corner = restore_delaunay(mesh, points, insert_node(mesh, points, triangle, node), FRAME_NODES)
    for k in range(len(targets)):
        corner = insert_constrained_edge(mesh, points, corner, targets[k] + FRAME_NODES)
        edges[k, 0], edges[k, 1] = node_count, targets[k]
        degrees[targets[k]] += 1
    degrees[node_count], first = len(targets), corner
    while True:  # Flips have moved triangles, so update the start triangles of all neighbours.
        index.start_triangles[node] = index.start_triangles[
            get_node(mesh, get_next_corner(corner))
        ] = corner >> 2 << 2
        corner = rotate_corner(mesh, corner)
        if corner == first:
            return ADDED, 0
