"""The bounded faces of a drawing without crossings.

The plane sweep that rules out crossings also finds which segments are vertically adjacent. Each
segment identifies the region above it, and union–find joins those regions into faces. That needs no
angles, and assigns each enclosed component to its face.
"""

import math
from dataclasses import dataclass

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.geometry.ellipsoid import compute_triangle_areas, project_gnomonic
from pgpu.geometry.segments.plane_sweep import PlaneSweep, sweep_plane
from pgpu.graph.geodesy import compute_distances
from pgpu.graph.network import Graph, as_network, get_edge_segments
from pgpu.measures.base import Column, Curve, Measure, MeasureValues
from pgpu.measures.components import find_roots
from pgpu.measures.crossings.count import crossings
from pgpu.measures.pooling import compute_log_histogram
from pgpu.runtime.arrays import Floats, Ints

SHAPE_BINS = 50


@dataclass(frozen=True, eq=False)
class Faces:
    """One element per bounded face. Lengths are in metres if the network is geographic.

    area: excluding any component inside the face.
    perimeter, side_count: the total length and the number of its edges, excluding bridges.
    """

    area: Floats
    perimeter: Floats
    side_count: Ints

    def __len__(self) -> int:
        return len(self.area)

    @property
    def shape_factor(self) -> Floats:
        """4π × area / perimeter², which is 1 for a disc."""
        return 4 * math.pi * (self.area / self.perimeter) / self.perimeter


def _label_faces(sweep: PlaneSweep) -> tuple[Ints, Ints, int]:
    """Return the face above and the face below each segment, and the outer face, which is last."""
    left, gaps, segment_count = sweep.pairs >> 32, sweep.gaps, len(sweep.pairs)
    first = np.flatnonzero(np.diff(left, prepend=-1))  # Each point's lowest outgoing segment.
    below = np.arange(-1, segment_count, dtype=np.int32)
    below[first], below[-1] = gaps[left[first], 0], segment_count
    # At each point, the region above its top outgoing segment continues up to the next segment.
    gaps[left[first], 0] = np.append(first, segment_count)[1:] - 1
    gaps[:, 1] = below.take(gaps[:, 1])
    roots = find_roots(gaps, segment_count + 1)
    is_bounded_root = roots == np.arange(len(roots))
    is_bounded_root[roots[-1]] = False
    labels = is_bounded_root.cumsum() - 1
    outer_face = labels[roots[-1]] = labels[-1] + 1
    above = labels.take(roots)
    return above[:-1], above.take(below[:-1]), int(outer_face)


def _compute_plane_areas(xy: Floats, corners: tuple[Ints, Ints, Ints]) -> Floats:
    a, b, c = (xy.view(np.complex128).take(corner) for corner in corners)
    b, c = b - a, c - a
    return (b.real * c.imag - b.imag * c.real) / 2


def find_faces(net: Graph) -> Faces:
    """Return the bounded faces of a network drawn without crossings.

    There are edges − nodes + components of them. Curved edges count along their curves. In a
    geographic network, areas and lengths are on the ellipsoid.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
        A network with positions.

    Returns
    -------
    Faces
        The arrays `area`, `perimeter`, `side_count` and `shape_factor`. An area excludes any
        component inside the face. Perimeters and side counts exclude bridges.

    Raises
    ------
    UndefinedError
        If the network has no usable positions, or edges cross, touch or overlap.

    Examples
    --------
    >>> import pgpu
    >>> xy = [(0, 0), (4, 0), (0, 3), (1, 1)]
    >>> faces = pgpu.find_faces(pgpu.Network(xy=xy, edges=[(0, 1), (1, 2), (2, 0), (0, 3)]))
    >>> faces.area, faces.perimeter, faces.side_count
    (array([6.]), array([12.]), array([3]))
    """
    net = as_network(net)
    segments = get_edge_segments(net)
    xy = np.ascontiguousarray(segments.xy)
    has_length = np.not_equal(*xy.view(np.complex128).take(segments.ends).T)
    ends = segments.ends.compress(has_length, axis=0)
    sweep = sweep_plane(project_gnomonic(xy, ends, net.crs) if net.geographic else xy, ends)
    # Rounding in the projection can separate arcs that touch.
    if sweep is None or (net.geographic and crossings(net)):
        raise UndefinedError("edges cross, touch or overlap, so the drawing has no faces")
    above, below, outer_face = _label_faces(sweep)
    (kept,) = (above != below).nonzero()  # A bridge has the same face on both sides.
    pairs, xy = sweep.pairs.take(kept), xy.take(sweep.order, axis=0)
    left, right, is_node = pairs >> 32, pairs & 0xFFFFFFFF, sweep.order < net.nodes
    lengths = compute_distances(xy.take(left, axis=0), xy.take(right, axis=0), net.crs)
    node_counts = is_node.take(left).astype(float) + is_node.take(right)  # 2 in total per edge.
    above, below = above.take(kept), below.take(kept)
    # Triangles from one of a face's own points keep its area accurate far from the origin.
    apexes, totals = np.full(outer_face + 1, len(xy)), np.zeros((3, outer_face + 1))
    for faces in (above, below):
        np.minimum.at(apexes, faces, left)
    for faces, start, end in ((above, left, right), (below, right, left)):
        corners = apexes.take(faces), start, end
        if net.geographic:
            areas = compute_triangle_areas(xy, corners, net.crs)
        else:
            areas = _compute_plane_areas(xy, corners)
        for total, values in zip(totals, (areas, lengths, node_counts), strict=True):
            total += np.bincount(faces, values, outer_face + 1)
    area, perimeter, node_count = totals[:, :-1]
    return Faces(np.maximum(area, 0), perimeter, node_count.astype(np.int64) // 2)


def _compute_values(net: Graph, key: int) -> MeasureValues:
    faces = find_faces(net)
    shape_factors = faces.shape_factor
    arrays = {
        "face_area": faces.area,
        "face_sides": faces.side_count,
        "shape_factor": shape_factors,
    }
    return {
        "faces": len(faces),
        **{f"mean_{k}": float(v.mean()) if len(faces) else math.nan for k, v in arrays.items()},
        "face_area_distribution": compute_log_histogram(faces.area),
        "face_sides_distribution": np.array(np.unique(faces.side_count, return_counts=True)),
        "shape_factor_histogram": np.histogram(shape_factors.clip(0, 1), SHAPE_BINS, (0, 1))[0],
    }


FACES = Measure(
    name="faces",
    columns=(
        Column("faces", heading="\nfaces", form=".1f", about="the regions that the edges enclose"),
        Column("mean_face_area", about="the area of a face, less any component inside it"),
        Column("mean_face_sides", about="the edges around a face, without bridges"),
        Column(
            "mean_shape_factor",
            heading="shape\nfactor",
            form=".3f",
            log_axis=False,
            about="4π × area / perimeter² of a face, which is 1 for a disc",
        ),
    ),
    curves=(
        Curve(
            "face_area_distribution",
            "The share of faces whose area is a or more.",
            x_label="face area a",
            y_label="P(A ≥ a)",
            pooling="tail",
            paired=True,
            log="xy",
        ),
        Curve(
            "face_sides_distribution",
            "The share of faces with each number of sides.",
            x_label="sides",
            y_label="share of faces",
            pooling="share",
            paired=True,
            log="y",
            joined=False,
        ),
        Curve(
            "shape_factor_histogram",
            "The shape factors of the faces.",
            x_label="shape factor 4π × area / perimeter²",
            y_label=f"share in each bin of {1 / SHAPE_BINS:g}",
            pooling="share",
            start=0.5 / SHAPE_BINS,
            step=1 / SHAPE_BINS,
        ),
    ),
    compute=_compute_values,
    seconds=lambda size: 3e-4 + 3e-7 * size.usual_edges,
    memory=lambda size: 260 * size.max_edges + 80 * size.nodes + 200_000,
    stored=lambda size: int(2500 + 8 * size.max_edges**0.5),
    spatial=True,
)
