"""Sample mutually visible pairs of nodes, without enumerating the other pairs.

Only nodes that have been attempted are inserted in the constrained triangulation. The others are
stored in one bucket for each triangle, so the mesh is as coarse as the network so far. The
visibility wedges of a node then reach only a few triangles, however many nodes those contain, and
those nodes are sampled by geometric skips.

Invariants: a node in a bucket is strictly inside its triangle. A wedge includes its right boundary
but not its left, so each direction from a node, and hence each other node, is visited at most once.
A pair is sampled only from its left node, which has the smaller packed point.
"""

from typing import NamedTuple

from pgpu.geometry.triangulation import (
    compute_edge_orientations,
    get_link,
    get_next_corner,
    get_node,
    get_point,
    get_previous_corner,
    insert_node,
    locate_point,
    rotate_corner,
)
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.portable_math import log
from pgpu_kernels.draws import draw, scale_to_uniform
from pgpu_kernels.geometry.predicates import orient
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import int64


class NodeMesh(NamedTuple):
    """The nodes and their triangulation.

    triangles: for each node, the last triangle known to contain it, where point location starts.
    inserted: for each node, whether it is a vertex of `mesh`.
    bucket_nodes: the other nodes, grouped by triangle. Group t starts at `bucket_starts[t]`.
    """

    mesh: Ints
    points: Ints
    triangles: Ints
    inserted: Ints
    bucket_starts: Ints
    bucket_nodes: Ints


@jitable
def _find_node_corner(mesh: Ints, triangle: int, node: int) -> int:
    """Return the corner of `triangle` at `node`, or its first corner if there is none."""
    second, third = get_node(mesh, triangle + 1) == node, get_node(mesh, triangle + 2) == node
    return int(triangle + second + 2 * third)


@jitable
def locate_node(nodes: NodeMesh, node: int, insert: int) -> int:
    """Update the triangle of `node`, and return its corner as `_find_node_corner` does.

    The node is inserted in the mesh if `insert` is nonzero or the node lies on an edge.
    """
    mesh, points = nodes.mesh, nodes.points
    triangle = locate_point(mesh, points, int64(nodes.triangles[node]), points[node])
    nodes.triangles[node] = triangle
    if nodes.inserted[node] or not (
        insert or min(compute_edge_orientations(mesh, points, triangle, points[node])) == 0
    ):
        return _find_node_corner(mesh, triangle, node)
    nodes.inserted[node] = 1
    return int(insert_node(mesh, points, triangle, node))


@compiled_in_place
def rebuild_buckets(nodes: NodeMesh) -> None:
    """Update the triangle of every node, and group the nodes outside the mesh by triangle."""
    triangles, inserted, starts = nodes.triangles, nodes.inserted, nodes.bucket_starts
    changed = True
    while changed:  # Inserting a node that lies on an edge changes the triangles of other nodes.
        changed = False
        for node in range(len(triangles)):
            was_inserted = inserted[node]
            locate_node(nodes, node, int64(0))
            changed |= inserted[node] != was_inserted
    for triangle in range(len(starts)):
        starts[triangle] = 0
    for node in range(len(triangles)):
        starts[triangles[node] >> 2] += 1 - inserted[node]
    for triangle in range(1, len(starts)):
        starts[triangle] += starts[triangle - 1]
    for node in range(len(triangles)):
        if not inserted[node]:
            starts[triangles[node] >> 2] -= 1
            nodes.bucket_nodes[starts[triangles[node] >> 2]] = node


@jitable
def _push_wedge(wedges: Ints, depth: int, link: int, p: int, bounds: tuple[int, int]) -> int:
    """Push the wedge from `p` through `link`, unless that is constrained or all left of `p`.

    Return the new size of the stack `wedges`.
    """
    wedges[depth, 0], wedges[depth, 1], wedges[depth, 2] = link >> 1, bounds[0], bounds[1]
    return depth + (~link & (max(bounds[0], bounds[1]) > p))


@jitable
def _draw_skip_count(mean_skip: float, key: int, counter: int) -> int:
    """Draw the geometrically distributed number of nodes to skip."""
    return int(-mean_skip * log(scale_to_uniform(draw(key, counter)))) if mean_skip else 0


@compiled_in_place
def sample_visible_pairs(
    nodes: NodeMesh, mean_skip: float, key: int, wedges: Ints, pairs: Ints
) -> int:
    """Sample each visible pair with probability 1 − exp(−1 / mean_skip), and some blocked pairs.

    Return the number sampled, and write as many as fit to `pairs`. `wedges` is scratch space for a
    stack, int64 with shape (node_count + 8, 3).
    """
    mesh, points, node_count = nodes.mesh, nodes.points, len(nodes.triangles)
    count, draw_count, skip = 0, 1, _draw_skip_count(mean_skip, key, int64(0))
    for node in range(node_count):
        p, inserted = points[node], nodes.inserted[node]
        first = sector = _find_node_corner(mesh, int64(nodes.triangles[node]), node)
        depth, has_sectors = 0, True
        while depth or has_sectors:
            # Get the next wedge, a triangle that it covers, and one corner of that triangle.
            if depth:
                depth -= 1
                corner, right, left = wedges[depth, 0], wedges[depth, 1], wedges[depth, 2]
                apex = get_point(mesh, points, corner)
                past_right, before_left = orient(p, right, apex) > 0, orient(p, left, apex) < 0
                link = get_link(mesh, get_next_corner(corner)) | (not past_right)
                depth = _push_wedge(wedges, depth, link, p, (right, apex if before_left else left))
                link = get_link(mesh, get_previous_corner(corner)) | (not before_left)
                depth = _push_wedge(wedges, depth, link, p, (apex if past_right else right, left))
            else:
                corner = get_next_corner(sector)
                right = get_point(mesh, points, corner)
                left = get_point(mesh, points, get_previous_corner(sector))
                depth = _push_wedge(wedges, depth, get_link(mesh, sector), p, (right, left))
                sector = rotate_corner(mesh, sector) if inserted else corner
                has_sectors = sector != first
            start, stop = nodes.bucket_starts[corner >> 2], nodes.bucket_starts[(corner >> 2) + 1]
            while skip <= stop - start:
                other = (
                    nodes.bucket_nodes[start + skip]
                    if start + skip < stop
                    else get_node(mesh, corner)
                )
                q = points[other]
                if (
                    (q > p)
                    & (other < node_count)
                    & (orient(p, right, q) >= 0)
                    & (orient(p, left, q) < 0)
                ):
                    if count < len(pairs):
                        pairs[count, 0], pairs[count, 1] = node, other
                    count += 1
                skip, draw_count = (
                    skip + 1 + _draw_skip_count(mean_skip, key, draw_count),
                    draw_count + 1,
                )
            skip -= stop - start + 1
    return count
