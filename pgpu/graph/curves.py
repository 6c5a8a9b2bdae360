"""Curved edges, represented as polylines, and their straight segments."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgpu.graph.geodesy import compute_distances
from pgpu.runtime.arrays import Floats, Ints

type Bools = NDArray[np.bool_]
type Geometries = NDArray[np.object_]


class Bends(NamedTuple):
    """The interior points of curved edges, sorted by edge and then from source to target.

    No point equals its predecessor or successor on the edge. `points` has a column for z if the
    network has one.
    """

    points: Floats
    edge: Ints

    @property
    def xy(self) -> Floats:
        return self.points[:, :2]

    def select_edges(self, edge_indices: Ints) -> "Bends | None":
        """Return the bends of the sorted `edge_indices`, renumbered from 0, or None if none."""
        selected = np.isin(self.edge, edge_indices)
        if not selected.any():
            return None
        return Bends(self.points[selected], np.searchsorted(edge_indices, self.edge[selected]))


class EdgeSegments(NamedTuple):
    """The straight segments of a network's edges.

    xy: the node positions, followed by the bends, in two or three dimensions.
    ends: the two indices into `xy` of each segment.
    edge: the edge index of each segment, or None if the segments are the edges themselves.
    """

    xy: Floats
    ends: Ints
    edge: Ints | None

    def get_endpoints(self) -> tuple[Floats, Floats]:
        """Return the start points and the end points of the segments."""
        return self.xy.take(self.ends[:, 0], axis=0), self.xy.take(self.ends[:, 1], axis=0)

    def to_linestrings(self) -> Geometries:
        """Return a Shapely line for each curved edge, and None for each straight one."""
        import shapely

        assert self.edge is not None
        counts = np.bincount(self.edge)
        stops = np.cumsum(counts)
        points = np.insert(self.ends[:, 0], stops, self.ends[stops - 1, 1])
        indices = np.arange(len(counts)).repeat(counts + 1)
        lines = np.asarray(shapely.linestrings(self.xy[points], indices=indices))
        lines[counts == 1] = None
        return lines

    def compute_edge_lengths(self, crs: str) -> Floats:
        lengths = compute_distances(*self.get_endpoints(), crs)
        return lengths if self.edge is None else np.bincount(self.edge, lengths).astype(np.float64)


def split_edges(xy: Floats, edges: Ints, bends: Bends | None) -> EdgeSegments:
    """Split `edges` at `bends` into straight segments, ordered along each edge."""
    if bends is None:
        return EdgeSegments(xy, edges, None)
    indices = np.arange(len(bends.edge))
    edge = np.repeat(np.arange(len(edges)), np.bincount(bends.edge, minlength=len(edges)) + 1)
    ends = edges[edge]
    segment_before = indices + bends.edge
    ends[segment_before, 1] = ends[segment_before + 1, 0] = len(xy) + indices
    return EdgeSegments(np.concatenate([xy, bends.points]), ends, edge)


class Polylines(NamedTuple):
    """Curves as stored in a file: in either direction, with endpoints that may miss their nodes.

    points: the concatenated points of all curves, as (x, y) or (x, y, z). A missing z is NaN.
    edge: the input edge index of each curve.
    first, last: the indices into `points` of each curve's endpoints.
    """

    points: Floats
    edge: Ints
    first: Ints
    last: Ints

    def get_endpoints(self) -> Floats:
        """Return the first and last point of each curve, with shape (curves, 2, axes)."""
        return self.points[np.column_stack([self.first, self.last])]

    def drop_z(self) -> "Polylines":
        return self._replace(points=self.points[:, :2])


def extract_polylines(shapes: Geometries) -> tuple[Polylines, Bools]:
    """Convert each edge's geometry (or None), and flag those that are not one finite line."""
    import shapely

    type_ids = shapely.get_type_id(shapes)
    if (is_multipart := type_ids == shapely.GeometryType.MULTILINESTRING).any():
        shapes = shapes.copy()
        shapes[is_multipart] = shapely.line_merge(shapes[is_multipart])
        type_ids = shapely.get_type_id(shapes)
    has_z = bool(shapely.has_z(shapes).any())
    points, owner = shapely.get_coordinates(shapes, include_z=has_z, return_index=True)
    counts = np.bincount(owner, minlength=len(shapes))
    invalid = (counts > 0) & (type_ids != shapely.GeometryType.LINESTRING)
    invalid[owner[np.isinf(points).nonzero()[0]]] = True
    invalid[owner[np.isnan(points[:, :2]).nonzero()[0]]] = True
    edge, stops = counts.nonzero()[0], counts.cumsum()
    return Polylines(points, edge, (stops - counts)[edge], stops[edge] - 1), invalid


def deduplicate_points(xy: Floats) -> tuple[Floats, Ints]:
    """Return the distinct points of `xy` in order of appearance, and the inverse indices."""
    import pyarrow as pa

    keys = pa.py_buffer(np.ascontiguousarray(xy + 0.0))  # Adding zero turns -0.0 into 0.0.
    key_type = pa.binary(8 * xy.shape[1])
    encoded = pa.Array.from_buffers(key_type, len(xy), [None, keys]).dictionary_encode()
    indices = np.asarray(encoded.indices)
    points = np.empty((len(encoded.dictionary), xy.shape[1]))
    points[indices] = xy
    return points, indices


def infer_missing_positions(xy: Floats, ends: Ints, lines: Polylines) -> Floats:
    """Return `xy` with each NaN position replaced by an endpoint of that node's curves, if any.

    A curve is assumed to start at its edge's source, unless the other curves at its nodes imply
    the opposite direction by majority vote.
    """
    endpoints, nodes = lines.get_endpoints(), ends[lines.edge].astype(np.int64)
    point_ids = deduplicate_points(np.concatenate([endpoints.reshape(-1, xy.shape[1]), xy]))[1]
    pairs = nodes[:, :, None] << 32 | point_ids[: nodes.size].reshape(-1, 1, 2)
    _, inverse, counts = np.unique(pairs.ravel(), return_inverse=True, return_counts=True)
    # A known node position outweighs all votes from curves.
    known = pairs & 0xFFFFFFFF == point_ids[nodes.size :][nodes][:, :, None]
    votes = counts[inverse].reshape(-1, 2, 2) + len(nodes) * known
    backward = votes[:, 0, 1] + votes[:, 1, 0] > votes[:, 0, 0] + votes[:, 1, 1]
    inferred = xy.copy()
    inferred[np.where(backward[:, None], nodes[:, ::-1], nodes)] = endpoints
    return np.where(np.isnan(xy).any(axis=1, keepdims=True), inferred, xy)


def interpolate_missing_z(lines: Polylines, points: Floats, ends: Ints) -> Polylines:
    """Give each curve point that lacks z a uniform slope between the 3D `points` of its nodes."""
    xy, z = lines.points[:, :2], lines.points[:, 2:].ravel()
    curve = np.arange(len(lines.edge)).repeat(lines.last - lines.first + 1)
    distance = np.append(0, compute_distances(xy[:-1], xy[1:], "").cumsum())
    start, stop = distance[lines.first][curve], distance[lines.last][curve]
    fraction = (distance - start) / np.where(stop > start, stop - start, 1)
    fraction[lines.last] = 1
    nodes = points[ends[lines.edge]]
    to_source, to_target = compute_distances(xy[lines.first, None], nodes[..., :2], "").T
    node_z = np.where((to_target < to_source)[:, None], nodes[:, ::-1, 2], nodes[:, :, 2])[curve]
    sloped = (1 - fraction) * node_z[:, 0] + fraction * node_z[:, 1]
    z = np.where(np.isnan(z), sloped, z) if len(z) else sloped
    return lines._replace(points=np.column_stack([xy, z]))


def snap_to_nodes(lines: Polylines, xy: Floats, ends: Ints, crs: str) -> tuple[Bends, Floats]:
    """Snap curve endpoints to their nodes, and return the bends and each edge's snap distance."""
    endpoints, nodes = lines.get_endpoints(), xy[ends[lines.edge]]
    forward_distances, backward_distances = np.zeros((2, len(endpoints)))
    mismatched = (endpoints != nodes).any(axis=(1, 2))
    for distances, direction in ((forward_distances, 1), (backward_distances, -1)):
        distances[mismatched] = compute_distances(
            endpoints[mismatched], nodes[mismatched, ::direction], crs
        ).max(axis=1)
    snap_distances = np.zeros(len(ends))
    snap_distances[lines.edge] = np.nan_to_num(
        np.minimum(forward_distances, backward_distances), nan=np.inf
    )
    curve = np.repeat(np.arange(len(endpoints)), np.maximum(lines.last - lines.first - 1, 0))
    is_interior = np.ones(len(lines.points), bool)
    is_interior[lines.first] = is_interior[lines.last] = False
    index = is_interior.nonzero()[0]
    index = np.where(
        (backward_distances < forward_distances)[curve],
        (lines.first + lines.last)[curve] - index,
        index,
    )
    points = lines.points[index]
    # Drop repeated points, which would create zero-length segments and coincident vertices.
    is_distinct = (points != lines.points[index - 1]).any(axis=1)
    for endpoint in (endpoints[:, 0], endpoints[:, 1], nodes[:, 0], nodes[:, 1]):
        is_distinct &= (points != endpoint[curve]).any(axis=1)
    return Bends(points[is_distinct], lines.edge[curve[is_distinct]]), snap_distances


def find_misaligned_curves(lines: Polylines, snap_distances: Floats, xy: Floats, crs: str) -> Bools:
    """Flag the edges whose `snap_distances` suggest curves in a different coordinate system.

    A distance within half the curve's length, or 0.1% of the network's extent, is always accepted.
    A minority of curves may exceed that tolerance, up to a quarter of the extent.
    """
    segment_lengths = np.nan_to_num(compute_distances(lines.points[:-1], lines.points[1:], crs))
    segment_lengths[lines.last[:-1]] = 0
    lengths = np.zeros(len(snap_distances))
    lengths[lines.edge] = np.add.reduceat(segment_lengths, lines.first)
    extent = compute_distances(xy[:1], xy, crs).max()
    exceeds_tolerance = snap_distances > np.maximum(lengths / 2, extent / 1000)
    return (
        exceeds_tolerance
        if exceeds_tolerance.sum() > max(len(lines.edge) / 2, 2)
        else exceeds_tolerance & (snap_distances > extent / 4)
    )
