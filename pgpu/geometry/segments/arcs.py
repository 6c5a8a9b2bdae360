"""List the pairs of edges that intersect on a sphere, where each edge is the shortest arc.

Points are unit vectors, so the date line and the poles are not special cases. The vectors are
rounded, so a point within about 10 nm of an arc on the Earth counts as on it. Edges along the same
meridian therefore overlap, as expected.
"""

import math
from collections.abc import Iterator

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.jit import compiled
from pgpu_kernels.inlining import jitable

type Vector = tuple[float, float, float]

_TOLERANCE = 2e-15
# On the ellipsoid, points within this angle of antipodal have several shortest paths.
_ANTIPODAL_RADIANS = 0.011
_MAX_PAIRS_PER_CALL = 2**25


def to_unit_vectors(degrees: Floats) -> Floats:
    """Convert rows of (longitude, latitude) in `degrees` to 3D unit vectors."""
    lon, lat = np.radians(degrees).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def list_arc_pairs(points: Floats, edges: Ints) -> Iterator[Ints]:
    """Yield intersecting arcs like `list_pairs`, filtering by projected bounding boxes."""
    import shapely

    a, b = points[edges[:, 0]], points[edges[:, 1]]
    chord_to_centre = np.linalg.norm(a + b, axis=1, keepdims=True) / 2
    if (chord_to_centre < _ANTIPODAL_RADIANS / 2).any():
        raise UndefinedError(
            "an edge joins opposite sides of the Earth, and has no one shortest arc"
        )
    bulge = 1 - chord_to_centre + 4 * _TOLERANCE
    axes = np.argsort(np.abs(points.sum(axis=0)))[:2]
    corners = np.stack([np.minimum(a, b) - bulge, np.maximum(a, b) + bulge], axis=1)
    boxes = np.asarray(shapely.linestrings(corners[:, :, axes]))  # Only the bounds are used.
    tree, edges = shapely.STRtree(boxes), np.array(edges, np.int64)
    # Query in spatial order, for cache locality.
    cells = np.floor((a[:, axes] - a.min(axis=0, initial=1)[axes]) * 2.0**14)
    order = np.lexsort(cells.T)
    chunk_size = max(_MAX_PAIRS_PER_CALL // max(len(edges), 1), 64)
    for start in range(0, len(edges), chunk_size):
        queries = order[start : start + chunk_size]
        query_indices, matches = tree.query(boxes[queries])
        yield _filter_intersecting(points, edges, queries[query_indices], matches)


@jitable
def _compute_chord(points: Floats, start: int, end: int) -> Vector:
    p, q = points[start], points[end]
    return q[0] - p[0], q[1] - p[1], q[2] - p[2]


@jitable
def _dot(u: Vector, v: Vector) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@jitable
def _compute_tolerance(u: Vector, v: Vector) -> float:
    """Return the magnitude below which a product of `u` and `v` counts as zero."""
    return _TOLERANCE * (math.sqrt(_dot(u, u)) + math.sqrt(_dot(v, v)))


@jitable
def _compute_orientation(points: Floats, a: int, b: int, c: int) -> int:
    """Return 1 if c is left of the great circle from a to b, -1 if right of it, and 0 if on it."""
    u, v = _compute_chord(points, a, b), _compute_chord(points, a, c)
    normal = (u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0])
    volume = _dot(normal, (points[a, 0], points[a, 1], points[a, 2]))
    return 0 if abs(volume) <= _compute_tolerance(u, v) else 1 if volume > 0 else -1


@jitable
def _is_on_arc(points: Floats, a: int, b: int, c: int) -> bool:
    u, v = _compute_chord(points, c, a), _compute_chord(points, c, b)
    return _dot(u, v) <= _compute_tolerance(u, v) and _compute_orientation(points, a, b, c) == 0


@jitable
def _arcs_intersect(points: Floats, a: int, b: int, c: int, d: int) -> bool:
    """Return whether the arcs ab and cd cross, by the rule of `make_crossing_test`."""
    if b == c or b == d:  # noqa: SIM109
        a, b = b, a
    if a == d:
        c, d = d, c
    if a == c:
        u, v = _compute_chord(points, a, b), _compute_chord(points, a, d)
        return _dot(u, v) > _compute_tolerance(u, v) and (
            _is_on_arc(points, a, b, d) or _is_on_arc(points, a, d, b)
        )
    side_c, side_d = _compute_orientation(points, a, b, c), _compute_orientation(points, a, b, d)
    if side_c * side_d > 0:
        return False
    side_a, side_b = _compute_orientation(points, c, d, a), _compute_orientation(points, c, d, b)
    if side_a and side_b and side_c and side_d:
        # Two great circles intersect twice. The signs show if both arcs contain the same point.
        return side_c == side_b == -side_a
    touches = _is_on_arc(points, a, b, c) or _is_on_arc(points, a, b, d)
    return touches or _is_on_arc(points, c, d, a) or _is_on_arc(points, c, d, b)


@compiled
def _filter_intersecting(
    points: Floats, edges: Ints, first_edges: Ints, second_edges: Ints
) -> Ints:
    pairs, count = np.empty((len(first_edges), 2), np.int32), 0
    for k in range(len(first_edges)):
        e, f = first_edges[k], second_edges[k]
        if e < f and _arcs_intersect(points, edges[e, 0], edges[e, 1], edges[f, 0], edges[f, 1]):
            pairs[count, 0], pairs[count, 1] = e, f
            count += 1
    return pairs[:count].copy()


@compiled
def compute_arc_orientations(points: Floats, a: Ints, b: Ints, c: Ints) -> Ints:
    """Return `_compute_orientation` for each triple of point indices in `a`, `b` and `c`."""
    signs = np.empty(len(a), np.int8)
    for k in range(len(a)):
        signs[k] = _compute_orientation(points, a[k], b[k], c[k])
    return signs


def compute_arc_intersection_points(corners: Floats) -> Floats:
    """Return the (longitude, latitude) where ab meets cd, for `corners` of shape (pairs, 4, 3)."""
    a, b, c, d = corners.transpose(1, 0, 2)
    normal = np.cross(c, d - c)
    offset_a, offset_b = (np.abs(((end - c) * normal).sum(axis=1, keepdims=True)) for end in (a, b))
    # For overlapping arcs, use the endpoint nearest to the centroid of all four.
    distances = np.linalg.norm(corners - corners.mean(axis=1, keepdims=True), axis=2)
    central = corners[np.arange(len(corners)), distances.argmin(axis=1)]
    overlap = offset_a + offset_b <= 4 * _TOLERANCE * distances.max(
        axis=1, keepdims=True, initial=0
    )
    x, y, z = np.where(overlap, central, a * offset_b + b * offset_a).T
    return np.degrees(np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]))
