"""Count the pairs of edges that intersect other than at a shared endpoint."""

import functools
from collections.abc import Iterator

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.geometry.segments.arcs import (
    compute_arc_intersection_points,
    compute_arc_orientations,
    list_arc_pairs,
    to_unit_vectors,
)
from pgpu.geometry.segments.exact import compute_plane_orientations
from pgpu.geometry.segments.pairs import count_pairs, list_pairs
from pgpu.geometry.segments.proper_crossing import is_proper_crossing
from pgpu.graph.curves import EdgeSegments
from pgpu.graph.geodesy import to_degrees
from pgpu.graph.network import Graph, Network, as_network, get_edge_segments
from pgpu.measures.crossings.sampling import EdgeGroups
from pgpu.runtime.arrays import Floats, Ints

# Two curves can intersect twice, so all intersections are held in memory for deduplication.
MAX_CURVE_INTERSECTIONS = 100_000_000


def crossings(net: Graph) -> int:
    """Return the number of pairs of edges that intersect other than at a shared end node.

    The count is exact for any float64 positions. It includes edges that touch or overlap, and edges
    that end on distinct nodes at the same position. A pair of curved edges counts at most once.
    In a geographic network, edges are the shortest arcs on a sphere.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
        A network with positions.

    Returns
    -------
    int

    Raises
    ------
    UndefinedError
        If the network has no usable positions.

    Examples
    --------
    >>> import pgpu
    >>> square = [(0, 0), (1, 0), (1, 1), (0, 1)]
    >>> pgpu.crossings(pgpu.Network(xy=square, edges=[(0, 1), (0, 2), (1, 3)]))
    1
    """
    return _count_crossings(as_network(net), proper=False)


def proper_crossings(net: Graph) -> int:
    """Return the number of pairs of edges that pass through each other.

    This is `crossings` without the pairs that only touch, overlap, or end at the same position.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
        A network with positions.

    Returns
    -------
    int

    Raises
    ------
    UndefinedError
        If the network has no usable positions.

    Examples
    --------
    >>> import pgpu
    >>> tee = pgpu.Network(xy=[(0, 0), (2, 0), (1, 0), (1, 1)], edges=[(0, 1), (2, 3)])
    >>> pgpu.crossings(tee), pgpu.proper_crossings(tee)
    (1, 0)
    """
    return _count_crossings(as_network(net), proper=True)


def _count_crossings(net: Network, proper: bool) -> int:
    if net.bends is None and not net.geographic:
        return count_pairs(net.positions(), net.edges, proper)
    return sum(map(len, _iter_crossing_segments(net, _split_into_segments(net), proper)))


def count_in_groups(net: Network, groups: EdgeGroups, proper: bool = False) -> int:
    """Return the number of crossings between edges of `net` that are in the same group."""
    parts = [net] if groups is None else (_select_edges(net, group) for group in groups)
    return sum(_count_crossings(part, proper) for part in parts)


def _select_edges(net: Network, indices: Ints) -> Network:
    """Return the edges of `net` with the ascending `indices`, and only their own nodes."""
    nodes, ends = np.unique(net.edges[indices].ravel(), return_inverse=True)
    xy, bends = net.positions()[nodes], net.bends and net.bends.select_edges(indices)
    return Network(edges=ends.reshape(-1, 2), xy=xy, bends=bends, crs=net.crs, adopt=True)


def _split_into_segments(net: Network) -> EdgeSegments:
    """Return the segments of the edges. In a geographic network, points are 3D unit vectors."""
    segments = get_edge_segments(net)
    if not net.geographic:
        return segments
    return segments._replace(xy=to_unit_vectors(to_degrees(segments.xy, net.crs)))


def find_crossing_points(net: Network, limit: int = 100_000) -> Floats:
    """Return an approximate position for each crossing, evenly subsampled to at most `limit`."""
    segments = _split_into_segments(net)
    sample, pair_count, stride = np.empty((0, 2), np.int32), 0, 1
    for pairs in _iter_crossing_segments(net, segments, proper=False):
        sample = np.concatenate([sample, pairs[-pair_count % stride :: stride]])
        pair_count = pair_count + len(pairs)
        while len(sample) > max(limit, 1):
            sample, stride = sample[::2], 2 * stride
    corners = segments.xy[segments.ends[sample[:limit]].reshape(-1, 4)]
    if net.geographic:
        return compute_arc_intersection_points(corners) / to_degrees(np.ones(2), net.crs)
    exponent = np.frexp(np.abs(corners).max(axis=(1, 2), initial=0))[1][:, None]
    return np.ldexp(_compute_intersection_points(np.ldexp(corners, -exponent[:, None])), exponent)


def _iter_crossing_segments(net: Network, segments: EdgeSegments, proper: bool) -> Iterator[Ints]:
    """Yield batches of intersecting segment pairs, with one pair for each crossing."""
    find_pairs = list_arc_pairs if net.geographic else list_pairs
    compute_orientations = (
        compute_arc_orientations if net.geographic else compute_plane_orientations
    )
    candidates = find_pairs(segments.xy, segments.ends)
    if proper:
        orient = functools.partial(compute_orientations, segments.xy)
        candidates = (
            pairs[is_proper_crossing(orient, segments.ends, net.nodes, pairs)]
            for pairs in candidates
        )
    if segments.edge is None:
        yield from candidates
        return
    batches: list[Ints] = [np.empty((0, 2), np.int32)]
    intersection_count = 0
    for batch in candidates:
        batches.append(batch)
        if (intersection_count := intersection_count + len(batch)) > MAX_CURVE_INTERSECTIONS:
            raise UndefinedError(f"curved edges meet more than {MAX_CURVE_INTERSECTIONS:,} times")
    pairs = np.concatenate(batches)
    e, f = segments.edge[pairs].T
    _, first = np.unique(np.minimum(e, f) << 32 | np.maximum(e, f), return_index=True)
    yield pairs[first[e[first] != f[first]]]


def _compute_intersection_points(corners: Floats) -> Floats:
    """Intersect ab with cd, for `corners` of shape (pairs, 4, 2). An overlap gives its midpoint."""
    a, b, c, d = corners.transpose(1, 0, 2)
    low = np.maximum(np.minimum(a, b), np.minimum(c, d))
    high = np.minimum(np.maximum(a, b), np.maximum(c, d))
    normal = (d - c)[:, ::-1] * (1, -1)
    offset_a, offset_b = (((end - c) * normal).sum(axis=1, keepdims=True) for end in (a, b))
    parallel = offset_a == offset_b
    point = a + (b - a) * (offset_a / np.where(parallel, 1, offset_a - offset_b))
    return np.where(parallel, (low + high) / 2, point.clip(low, high))
