"""The no-growth model in near-linear time: add pairs in random order unless they cross.

Each pair of nodes is attempted at the events of its own Poisson process. That gives the model's
random order, since a repeated attempt has no effect. In any time interval, each pair is attempted
with the same probability, independently and in random order. Pairs that are not mutually visible at
its start need not be sampled, since they never become visible. Each *round* is such an interval,
longer than the previous one by a fixed factor, so a fixed fraction of its attempts succeed. The
last round has infinite duration.

The draws follow the order of the triangles in the mesh. A change to that order, or to the rounds,
preserves the distribution but changes the network of each seed.
"""

import math

import numpy as np

from pgpu.geometry.triangulation import (
    allocate_mesh,
    get_link,
    get_next_corner,
    get_node,
    get_point,
    get_previous_corner,
    insert_constrained_edge,
    rotate_corner,
    trace_from_edge,
)
from pgpu.models.no_growth.visibility import (
    NodeMesh,
    locate_node,
    rebuild_buckets,
    sample_visible_pairs,
)
from pgpu.runtime.arrays import Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.draws import draw, scale_to_integer
from pgpu_kernels.geometry.predicates import LATTICE_SIDE, get_offset, orient, pack_point
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import int64

_DURATION_RATIO = 8  # The duration of a round, relative to the previous one.
_MIN_FIRST_ROUND_PAIRS = 4  # A lower bound on the expected number of attempts in the first round.


@compiled_in_place
def _draw_points(key: int, bits: int, codes: Ints, points: Ints) -> None:
    """Write uniform lattice points to `points`, and their Z-order (Morton) codes to `codes`."""
    for k in range(len(codes)):
        code, x, y = draw(key, k) >> 63 - 2 * bits, 0, 0
        for bit in range(bits):
            x |= (code >> 2 * bit + 1 & 1) << bit
            y |= (code >> 2 * bit & 1) << bit
        codes[k], points[k] = code, pack_point(x, y)


def _draw_distinct_points(n: int, key: int, side: int) -> tuple[Ints, Ints]:
    """Return `n` distinct points in the order drawn, and the permutation to Z-order."""
    size = n
    while True:
        codes, points = np.empty((2, size), np.int64)
        _draw_points(key, side.bit_length() - 1, codes, points)
        distinct = np.sort(np.unique(codes, return_index=True)[1])[:n]
        if len(distinct) == n:
            return points[distinct], np.argsort(codes[distinct])
        size += size // 8 + 1


@jitable
def _is_visible(mesh: Ints, points: Ints, corner: int, target: int) -> bool:
    """Test that no constrained edge or mesh node blocks the segment from `corner` to `target`."""
    p, q = get_point(mesh, points, corner), points[target]
    if get_node(mesh, get_next_corner(corner)) == target:
        return bool(get_link(mesh, get_previous_corner(corner)) & 1 == 0)
    is_collinear = orient(p, q, get_point(mesh, points, get_next_corner(corner))) == 0
    return not is_collinear and trace_from_edge(mesh, points, corner, p, q) == target


@jitable
def _find_corner_toward(mesh: Ints, points: Ints, corner: int, q: int) -> int:
    """Return the corner of the same node whose angle contains the direction to point `q`."""
    p = get_point(mesh, points, corner)
    while (orient(p, get_point(mesh, points, get_next_corner(corner)), q) < 0) | (
        orient(p, get_point(mesh, points, get_previous_corner(corner)), q) >= 0
    ):
        corner = rotate_corner(mesh, corner)
    return corner


@jitable
def _has_node_between(sorted_points: Ints, low: int, high: int) -> bool:
    """Test whether any of `sorted_points` lies on the open segment from `low` to `high`.

    The segment's lattice points are usually few, and are evenly spaced as packed integers too.
    """
    dx, dy = get_offset(low, high)
    stride = (high - low) // math.gcd(dx, dy)
    point = low + stride
    while point < high:
        next_point = sorted_points[np.searchsorted(sorted_points, point)]
        if next_point == point:
            return True
        point += (next_point - point + stride - 1) // stride * stride
    return False


@compiled_in_place
def _connect_pairs(nodes: NodeMesh, sorted_points: Ints, pairs: Ints, key: int, edges: Ints) -> int:
    """Attempt `pairs` in random order until `edges` is full. Return the number of edges added."""
    mesh, points, edge_count = nodes.mesh, nodes.points, 0
    for k in range(len(pairs)):
        if edge_count == len(edges):
            break
        index = k + scale_to_integer(draw(key, k), len(pairs) - k)
        node, other = int64(pairs[index, 0]), int64(pairs[index, 1])
        pairs[index, 0], pairs[index, 1] = pairs[k, 0], pairs[k, 1]
        p, q = points[node], points[other]
        locate_node(nodes, other, int64(1))
        corner = _find_corner_toward(mesh, points, locate_node(nodes, node, int64(1)), q)
        if _is_visible(mesh, points, corner, other) and not _has_node_between(sorted_points, p, q):
            insert_constrained_edge(mesh, points, corner, other)
            edges[edge_count, 0], edges[edge_count, 1] = node, other
            edge_count += 1
    return edge_count


def generate_plane_graph(
    n: int, max_edges: int, key: int, side: int = LATTICE_SIDE
) -> tuple[Ints, Ints]:
    """Return `n` lattice positions, and `max_edges` edges or as many as fit.

    `side` is the side of the lattice, a power of two.
    """
    positions, order = _draw_distinct_points(n, draw(key, 0), side)
    sorted_points, points = np.sort(positions), np.append(positions[order], [0] * 4)
    triangles, inserted, bucket_nodes = np.zeros((3, n), np.int32)
    bucket_starts = np.empty(2 * n + 4, np.int32)
    nodes = NodeMesh(
        allocate_mesh(points, n, side), points, triangles, inserted, bucket_starts, bucket_nodes
    )
    wedges, pairs = np.empty((n + 8, 3), np.int64), np.empty((5 * n, 2), np.int32)
    edges, edge_count = np.empty((max_edges, 2), np.int32), 0

    # A round's duration is 1 / mean_skip. The last round, with mean_skip = 0, attempts every pair.
    mean_skips = [0.0]
    while (
        mean_skip := float(_DURATION_RATIO ** len(mean_skips))
    ) * _MIN_FIRST_ROUND_PAIRS < n * n / 2:
        mean_skips.append(mean_skip)
    for round_number, mean_skip in enumerate(reversed(mean_skips), 1):
        check_cancelled()
        rebuild_buckets(nodes)
        sample_key, order_key = draw(key, 2 * round_number), draw(key, 2 * round_number + 1)
        while (size := sample_visible_pairs(nodes, mean_skip, sample_key, wedges, pairs)) > len(
            pairs
        ):
            pairs = np.empty((size, 2), np.int32)
        edge_count += _connect_pairs(
            nodes, sorted_points, pairs[:size], order_key, edges[edge_count:]
        )
        if edge_count == max_edges:
            break
    xy = np.column_stack([positions >> 32, positions & 0xFFFFFFFF])
    return xy, np.ascontiguousarray(np.sort(order[edges[:edge_count]])[:, ::-1], np.int32)
