"""The Delaunay triangulation and its subgraphs: β-skeletons and the minimum spanning tree.

Every predicate is exact. A β in [1, 2] is passed to compiled code as the integer β·2⁵².
"""

import functools
import math

import numpy as np

from pgpu.geometry.triangulation import (
    RESERVED_CORNERS,
    Triangle,
    allocate_mesh,
    get_link,
    get_next_corner,
    get_node,
    get_previous_corner,
    insert_node,
    locate_point,
    restore_delaunay,
)
from pgpu.geometry.wide_products import is_product_less
from pgpu.models.spatial.positions import (
    CellGrid,
    build_cell_grid,
    collect_edges,
    compute_squared_distance,
    iter_chunks,
    write_edge,
)
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.geometry.predicates import LATTICE_SIDE, dot, get_offset, unpack_point
from pgpu_kernels.graphs.passes import find_root
from pgpu_kernels.inlining import inlined
from pgpu_kernels.types import Count, Point, int64, uint64

_FRAME_NODES = 4
_BETA_UNIT = 2**52


@compiled_in_place
def _insert_nodes(mesh: Ints, points: Ints, triangle: Triangle, start: int, stop: int) -> Triangle:
    for node in range(start, stop):
        triangle = locate_point(mesh, points, triangle, points[node])
        corner = insert_node(mesh, points, triangle, node)
        triangle = restore_delaunay(mesh, points, corner, _FRAME_NODES) >> 2 << 2
    return triangle


def _triangulate_points(points: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the Delaunay mesh, its points, and the index in `points` of each mesh node.

    `points` must be in random order. They are inserted in rounds of increasing size, each sorted
    along a path through the cells, so that both the walks and the flips take constant mean time.
    """
    size = _FRAME_NODES + len(points)
    mesh_points, nodes = np.zeros(size, np.int64), np.zeros(size, np.int32)
    stop = len(points)
    while stop:
        start = stop // 8 if stop > 64 else 0
        grid = build_cell_grid(points[start:stop], LATTICE_SIDE / math.sqrt(stop / 3), True)
        mesh_points[_FRAME_NODES:][start:stop] = grid.points
        nodes[_FRAME_NODES:][start:stop] = grid.nodes + start
        stop = start
    mesh, triangle = np.zeros((RESERVED_CORNERS + 8 * size, 2), np.uint32), 0
    mesh[:8] = allocate_mesh(mesh_points, 0, LATTICE_SIDE)[:8]
    for start, stop in iter_chunks(_FRAME_NODES, size):
        triangle = _insert_nodes(mesh, mesh_points, triangle, start, stop)
    return mesh, mesh_points, nodes


@inlined
def _is_in_lune(p: Point, q: Point, r: Point, beta: int) -> bool:
    """Return whether `r` is strictly inside both discs of the lune of `p` and `q`."""
    pr, qr = get_offset(p, r), get_offset(q, r)
    return is_product_less(dot(pr, pr), _BETA_UNIT, beta, dot(pr, get_offset(p, q))) & (
        is_product_less(dot(qr, qr), _BETA_UNIT, beta, dot(qr, get_offset(q, p)))
    )


@compiled_in_place
def _append_mesh_edges(
    mesh: Ints, points: Ints, nodes: Ints, beta: int, start: int, stop: int, edges: Ints, count: int
) -> Count:
    """Append the edges of triangles `start` to `stop` whose lunes contain no opposite corner."""
    for triangle in range(4 * start, 4 * stop, 4):
        for corner in range(triangle, triangle + 3):
            facing = get_link(mesh, corner) >> 1
            a = uint64(get_node(mesh, get_next_corner(corner)))
            b = uint64(get_node(mesh, get_previous_corner(corner)))
            is_edge = (facing < corner) & (int64(min(a, b)) >= _FRAME_NODES)
            if beta and is_edge:
                for tip in (get_node(mesh, corner), get_node(mesh, facing)):
                    is_in_lune = _is_in_lune(points[a], points[b], points[tip], beta)
                    is_edge &= (tip < _FRAME_NODES) | (not is_in_lune)
            write_edge(edges, count, nodes[a], nodes[b])
            count += is_edge
    return count


def find_delaunay_edges(points: Ints, beta: float = 0) -> Ints:
    """Return the Delaunay edges, except those with an opposite corner in their lune for `beta`."""
    mesh, mesh_points, nodes = _triangulate_points(points)
    append_edges = functools.partial(
        _append_mesh_edges, mesh, mesh_points, nodes, int(beta * _BETA_UNIT)
    )
    return collect_edges(append_edges, len(mesh) // 4, 3 * len(points))


@inlined
def _is_lune_empty(grid: CellGrid, p: Point, q: Point, beta: int) -> bool:
    # The lune's tips are its farthest points from the midpoint. The margin covers rounding.
    radius = int64(math.sqrt(compute_squared_distance(p, q) * (2 * beta / _BETA_UNIT - 1)) / 2) + 2
    (px, py), (qx, qy), columns = unpack_point(p), unpack_point(q), grid.columns
    x, y = px + qx >> 1, py + qy >> 1
    left, right = max(x - radius, 0) * columns >> 30, ((x + radius) * columns >> 30) + 1
    bottom, top = max(y - radius, 0) * columns >> 30, ((y + radius) * columns >> 30) + 1
    is_occupied = False
    for row in range(bottom, min(top, columns)):
        first_cell, stop_cell = row * columns + left, row * columns + min(right, columns)
        for index in range(grid.starts[uint64(first_cell)], grid.starts[uint64(stop_cell)]):
            is_occupied |= _is_in_lune(p, q, grid.points[uint64(index)], beta)
    return not is_occupied


@compiled_in_place
def _append_skeleton_edges(
    grid: CellGrid,
    ends: Ints,
    pairs: Ints,
    beta: int,
    start: int,
    stop: int,
    edges: Ints,
    count: int,
) -> Count:
    for index in range(start, stop):
        write_edge(edges, count, pairs[index, 0], pairs[index, 1])
        count += _is_lune_empty(grid, ends[index, 0], ends[index, 1], beta)
    return count


def find_skeleton_edges(points: Ints, beta: float) -> Ints:
    """Return the edges of the β-skeleton of `points`, for 1 ≤ `beta` ≤ 2."""
    pairs = find_delaunay_edges(points, beta)
    if beta == 1:  # If any node is in the disc, an opposite corner is.
        return pairs
    append_edges = functools.partial(
        _append_skeleton_edges,
        build_cell_grid(points),
        points[pairs],
        pairs,
        int(beta * _BETA_UNIT),
    )
    return collect_edges(append_edges, len(pairs), len(pairs))


@compiled_in_place
def _compute_squared_lengths(points: Ints, pairs: Ints, lengths: Ints) -> None:
    for index in range(len(pairs)):
        lengths[index] = compute_squared_distance(points[pairs[index, 0]], points[pairs[index, 1]])


@compiled_in_place
def _append_tree_edges(
    parents: Ints, pairs: Ints, start: int, stop: int, edges: Ints, count: Count
) -> Count:
    for index in range(start, stop):
        a, b = find_root(parents, pairs[index, 0]), find_root(parents, pairs[index, 1])
        parents[max(a, b)] = min(a, b)  # Node indices are random, so this is randomised linking.
        write_edge(edges, count, pairs[index, 0], pairs[index, 1])
        count += a != b
    return count


def find_spanning_tree_edges(points: Ints) -> Ints:
    """Return the Euclidean minimum spanning tree, shortest edge first, by Kruskal's algorithm."""
    pairs = find_delaunay_edges(points, 2)
    lengths = np.empty(len(pairs), np.int64)
    _compute_squared_lengths(points, pairs, lengths)
    pairs = pairs.take(np.argsort(lengths, kind="stable"), axis=0)
    parents = np.arange(len(points), dtype=np.int32)
    append_edges = functools.partial(_append_tree_edges, parents, pairs)
    return collect_edges(append_edges, len(pairs), len(points) - 1)
