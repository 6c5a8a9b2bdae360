"""Join lines whose ends lie on or near other lines, for networks whose nodes are line ends."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgpu.graph.curves import Bends, EdgeSegments, Polylines, deduplicate_points, split_edges
from pgpu.graph.geodesy import is_geographic, to_degrees, wrap_longitudes
from pgpu.runtime.arrays import Floats, Ints

_EARTH_RADIUS = 6_371_008.8  # In metres.
_CANDIDATES_PER_QUERY = 2**16
# `count_near_ends` stops at this many ends, or at this many candidate pairs for each segment.
_MAX_COUNTED_ENDS, _MAX_CANDIDATES_PER_SEGMENT = 20_000, 10


class _Hits(NamedTuple):
    """Each node near a segment of another edge, sorted by node and then by distance.

    fraction: the position of the nearest point along the segment.
    """

    node: Ints
    segment: Ints
    fraction: Floats


def count_near_ends(
    points: Floats, edges: Ints, bends: Bends | None, distance: float, crs: str
) -> tuple[int, bool]:
    """Count the ends that `snap_lines` would move, in O(n log n) time for any input.

    Also return whether the count is complete. Otherwise it is a lower bound.
    """
    segments, radii = _project_segments(points, edges, bends, distance, crs)
    representatives = _merge_nodes(segments.xy[: len(points)], edges, radii, _MAX_COUNTED_ENDS)
    count = int(np.count_nonzero(representatives != np.arange(len(points))))
    if count >= _MAX_COUNTED_ENDS:
        return count, False
    budget = 10**6 + _MAX_CANDIDATES_PER_SEGMENT * len(segments.ends)
    for hits, candidate_count in _iter_hits(segments, edges, radii, representatives):
        if budget < 0 or count >= _MAX_COUNTED_ENDS:
            return count, False
        count += len(np.unique(hits.node))
        budget -= candidate_count
    return count, True


def find_shared_vertices(points: Floats, edge: Ints) -> Ints:
    """Return the indices of the `points` that equal a point of another `edge`."""
    distinct, point_ids = deduplicate_points(points)
    any_edge = np.empty(len(distinct), edge.dtype)
    any_edge[point_ids] = edge
    return np.flatnonzero(np.isin(point_ids, point_ids[any_edge[point_ids] != edge]))


def snap_lines(
    points: Floats, edges: Ints, bends: Bends | None, distance: float, crs: str
) -> tuple[Polylines, int]:
    """Return the edges as lines that are joined and split, and the number of ends that moved.

    `distance` is in metres if `crs` is geographic.
    """
    projected, radii = _project_segments(points, edges, bends, distance, crs)
    representatives = _merge_nodes(projected.xy[: len(points)], edges, radii, len(points))
    batches = (hits for hits, _ in _iter_hits(projected, edges, radii, representatives))
    node, segment, fraction = map(np.concatenate, zip(*batches, strict=True))
    vertices, ends, _ = split_edges(points, edges, bends)
    moved, nearest = np.unique(node, return_index=True)
    start, stop = vertices[ends[segment[nearest]].T]
    step, along = stop - start, fraction[nearest, None]
    if is_geographic(crs):
        turn = 360 / to_degrees(np.array(1.0), crs)
        step[:, 0] -= turn * np.round(step[:, 0] / turn)
    vertices = vertices.copy()
    vertices[moved] = np.where(along == 1, stop, start + along * step)
    vertices[: len(points)] = vertices[representatives]
    # List the vertices along each edge. A split ends one line and starts the next.
    (last,) = np.nonzero(ends[:, 1] < len(points))
    indices = np.concatenate([ends[:, 0], node, node, ends[last, 1]])
    fractions = np.concatenate([np.full(len(ends), -1), fraction, fraction, np.full(len(last), 2)])
    segments = np.concatenate([np.arange(len(ends)), segment, segment, last])
    indices = indices[np.lexsort((indices, fractions, segments))]
    is_end = indices < len(points)
    if bends is not None:  # Also split the lines at each bend that they share.
        is_split = np.isin(indices, len(points) + find_shared_vertices(bends.points, bends.edge))
        is_repeated = (vertices[indices[1:]] == vertices[indices[:-1]]).all(axis=1)
        is_split[1:-1] &= ~is_repeated[1:] & ~is_repeated[:-1]  # An end has split it already.
        indices, is_end = indices.repeat(1 + is_split), (is_end | is_split).repeat(1 + is_split)
    first, last = np.flatnonzero(is_end).reshape(-1, 2).T
    moved_count = len(moved) + int(np.count_nonzero(representatives != np.arange(len(points))))
    return Polylines(vertices[indices], np.arange(len(first)), first, last), moved_count


def _project_segments(
    points: Floats, edges: Ints, bends: Bends | None, distance: float, crs: str
) -> tuple[EdgeSegments, Floats]:
    """Return the segments in a plane (Mercator if `crs` is geographic), and each node's radius."""
    segments, scales = split_edges(points, edges, bends), np.ones(len(points))
    if is_geographic(crs):
        degrees = to_degrees(segments.xy[:, :2], crs)
        longitudes, latitudes = np.radians(wrap_longitudes(degrees, degrees)).T
        latitudes = latitudes.clip(-1.5707, 1.5707)
        scales = 1 / np.cos(latitudes)
        xy = _EARTH_RADIUS * np.column_stack([longitudes, np.arcsinh(np.tan(latitudes))])
        segments = segments._replace(xy=np.column_stack([xy, segments.xy[:, 2:] * scales[:, None]]))
    # The margin covers the rounding error of a point that is exactly on a line.
    return segments, distance * scales[: len(points)] + 4 * np.spacing(np.abs(segments.xy).max())


def _merge_nodes(points: Floats, edges: Ints, radii: Floats, max_count: int) -> Ints:
    """Let each node, in order of degree, replace those within its radius that it is not joined to.

    Return each node's replacement, or itself. A replaced node replaces no other, so no node moves
    by more than the radius. Stop once `max_count` nodes are replaced.
    """
    from scipy.sparse import coo_array
    from scipy.spatial import KDTree

    tree, representatives = KDTree(points, balanced_tree=False), np.arange(len(points))
    gaps = tree.query(points, [2], distance_upper_bound=2 * float(radii.max()))[0][:, 0]
    (candidates,) = np.nonzero(gaps <= radii)
    arcs = edges.ravel(), edges[:, ::-1].ravel()
    adjacency = coo_array((np.ones(edges.size, bool), arcs), shape=(len(points),) * 2).tocsr()
    starts, assigned, count = adjacency.indptr, set[int](), 0
    for node in candidates[np.argsort(-np.diff(starts)[candidates], kind="stable")].tolist():
        if node not in assigned and count < max_count:
            neighbours = adjacency.indices[starts[node] : starts[node + 1]].tolist()
            members = set(tree.query_ball_point(points[node], radii[node])) - assigned
            members.difference_update(neighbours)
            representatives[list(members)] = node
            assigned |= members
            count += len(members) - 1
    return representatives


def _iter_hits(
    segments: EdgeSegments, edges: Ints, radii: Floats, representatives: Ints
) -> Iterator[tuple[_Hits, int]]:
    """For each batch of nodes, yield the nearest point of each nearby edge that does not end there.

    Also yield the number of pairs of a node and a segment that were tested.
    """
    import shapely

    vertices, ends, owners = segments
    owners = np.arange(len(ends)) if owners is None else owners
    sources, targets = representatives[edges[owners].T]
    tree = shapely.STRtree(np.asarray(shapely.linestrings(vertices[:, :2].take(ends, axis=0))))
    (pending,), batch_size = np.nonzero(representatives == np.arange(len(representatives))), 16
    while len(pending):
        batch, pending = pending[:batch_size], pending[batch_size:]
        xy, radius = vertices[batch, :2], radii[batch, None]
        # The tree compares bounding boxes, so a diagonal stands for the square around each node.
        index, segment = tree.query(shapely.linestrings(np.stack([xy - radius, xy + radius], 1)))
        batch_size = 1 + min(2 * batch_size, batch_size * _CANDIDATES_PER_QUERY // (len(index) + 1))
        node = batch[index]
        is_other = (sources[segment] != node) & (targets[segment] != node)
        node, segment = node[is_other], segment[is_other]
        start, stop = vertices.take(ends.take(segment, axis=0).T, axis=0)
        step, offset = stop - start, vertices.take(node, axis=0) - start
        with np.errstate(all="ignore"):
            fraction = (np.vecdot(offset, step) / np.vecdot(step, step)).clip(0, 1)
            gap = np.linalg.norm(offset - fraction[:, None] * step, axis=1)
        order = np.flatnonzero(gap <= radii[node])
        order = order[np.lexsort((gap[order], node[order]))]
        keys = node[order].astype(np.int64) << 32 | owners[segment[order]]
        order = order[np.sort(np.unique(keys, return_index=True)[1])]
        # Where the nearest point is the edge's own end, `_merge_nodes` has already decided.
        closest = ends[segment[order], (fraction[order] == 1).astype(int)]
        order = order[(fraction[order] % 1 > 0) | (closest >= len(representatives))]
        yield _Hits(node[order], segment[order], fraction[order]), len(index)
