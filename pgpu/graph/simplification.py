"""Convert an edge list with loops, repeated edges and curves to a simple graph."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np

from pgpu.graph.curves import (
    Bends,
    Bools,
    Geometries,
    Polylines,
    extract_polylines,
    find_misaligned_curves,
    infer_missing_positions,
    interpolate_missing_z,
    snap_to_nodes,
    split_edges,
)
from pgpu.graph.geodesy import get_crs_error
from pgpu.runtime.arrays import Floats, Ints

# JSON-compatible values that describe how the input was read.
type ReadMetadata = dict[str, Any]


class NetworkFields(TypedDict):
    """Keyword arguments for `Network`."""

    edges: Ints
    xy: Floats | None
    z: Floats | None
    nodes: int
    ids: Sequence[Hashable]
    loops: int
    repeats: int
    bends: Bends | None
    crs: str
    blurred: str
    reading: ReadMetadata


class Multigraph(NamedTuple):
    """A graph before simplification. `ends` index `ids`.

    `points` has two or three coordinates for each node, with NaN for a missing one.
    """

    ids: Sequence[Hashable]
    ends: Ints
    points: Floats | None
    lines: Polylines | None
    crs: str
    blurred: str
    reading: ReadMetadata


class CurveError(ValueError):
    """The curve of the input edge at index `edge` is invalid. The caller reports its location."""

    def __init__(self, invalid: Bools, problem: str) -> None:
        super().__init__(problem)
        self.edge, self.problem = int(invalid.argmax()), problem


def validate_polylines(shapes: Geometries, unparsed: Bools) -> Polylines:
    """Convert `shapes` to polylines. Raise `CurveError` if one is invalid or marked `unparsed`."""
    with np.errstate(all="ignore"):
        lines, invalid = extract_polylines(shapes)
    if (invalid | unparsed).any():
        raise CurveError(invalid | unparsed, "is not one LINESTRING")
    return lines


def simplify_graph(graph: Multigraph, drop_z: bool = False) -> NetworkFields:
    """Drop loops, and keep the shortest of parallel edges, or the first if there are no curves."""
    ids, ends, _, lines, crs, blurred, reading = graph = _select_axes(graph, drop_z)
    lines = lines if lines is not None and len(lines.edge) else None
    reading = dict(reading)
    xy, position_error = _complete_positions(graph, lines, reading)
    blurred = blurred or position_error or ("" if xy is None else get_crs_error(crs, xy))
    kept, bends = _select_simple_edges(ends), None
    loops = int(np.count_nonzero(ends[:, 0] == ends[:, 1]))
    if xy is not None and lines is not None and not blurred:
        if xy.shape[1] == 3:
            lines = interpolate_missing_z(lines, xy, ends)
        input_bends, snap_distances = snap_to_nodes(lines, xy, ends, crs)
        if loops + len(kept) < len(ends):
            kept = _select_simple_edges(
                ends, split_edges(xy, ends, input_bends).compute_edge_lengths(crs)
            )
        snap_distances[np.isin(np.arange(len(ends)), kept, invert=True)] = 0
        if (
            snap_distances.any()
            and (misaligned := find_misaligned_curves(lines, snap_distances, xy, crs)).any()
        ):
            problem = "does not end at the edge's nodes; are both in the same coordinates?"
            raise CurveError(misaligned, problem)
        bends = input_bends.select_edges(kept)
        reading |= {
            "curves_moved": int(np.count_nonzero(snap_distances)),
            "furthest_move": float(snap_distances.max()),
        }
    return {
        "edges": ends if len(kept) == len(ends) else ends.take(kept, axis=0),
        "xy": None if xy is None else xy[:, :2],
        "z": None if xy is None or xy.shape[1] == 2 else xy[:, 2],
        "nodes": len(ids),
        "ids": ids,
        "loops": loops,
        "repeats": len(ends) - loops - len(kept),
        "bends": bends,
        "crs": "" if get_crs_error(crs) else crs,
        "blurred": "".join(filter(str.isprintable, blurred[:500])),  # Printed to a terminal.
        "reading": reading,
    }


def _select_axes(graph: Multigraph, drop_z: bool) -> Multigraph:
    """Drop z if `drop_z`, if it is constant, or if the curves have it and the nodes do not."""
    points, lines = graph.points, graph.lines
    if points is not None and np.isnan(points[:, 2:]).all():
        graph = graph._replace(points=(points := points[:, :2]))
    arrays = [each for each in (points, lines and lines.points) if each is not None]
    z = np.concatenate([[], *(each[:, 2:].ravel() for each in arrays)])
    z = z[~np.isnan(z)]
    if len(z) and (z != z[0]).any():
        drop_z = drop_z or arrays[0].shape[1] == 2
        graph = graph._replace(reading=graph.reading | {"z": "dropped" if drop_z else "kept"})
        if not drop_z:
            return graph
    return graph._replace(
        points=None if points is None else points[:, :2], lines=lines and lines.drop_z()
    )


def _complete_positions(
    graph: Multigraph, lines: Polylines | None, reading: ReadMetadata
) -> tuple[Floats | None, str]:
    """Return complete positions or None, and an error message if only some nodes have one.

    Missing positions are inferred from `lines`, and the counts are added to `reading`.
    """
    if (xy := graph.points) is None:
        if lines is None:
            return None, ""
        xy = np.full((len(graph.ids), lines.points.shape[1]), np.nan)
    missing = functools.reduce(np.logical_or, np.isnan(xy).T)
    if missing.any() and lines is not None and lines.points.shape[1] == xy.shape[1]:
        xy = infer_missing_positions(xy, graph.ends, lines)
        initially_missing, missing = missing, np.isnan(xy).any(axis=1)
        reading["nodes_placed_by_curves"] = int(initially_missing.sum() - missing.sum())
    if not missing.any():
        return xy, ""
    if missing.all():
        return None, ""
    count = reading["nodes_unplaced"] = int(missing.sum())
    example = f"{'such as' if count > 1 else 'namely'} {graph.ids[int(missing.argmax())]!r:.60}"
    lacks_only_z = not np.isnan(xy[:, :2]).any()
    name, remedy = ("z", "; --z drop ignores z") if lacks_only_z else ("position", "")
    return None, f"there is no {name} for {count:,} of the {len(xy):,} nodes, {example}{remedy}"


def _select_simple_edges(ends: Ints, lengths: Floats | None = None) -> Ints:
    a, b = ends.T
    pairs = np.minimum(a, b).astype(np.int64) << 32 | np.maximum(a, b)
    rows = np.flatnonzero(a != b)
    if np.diff(np.sort(pairs)).all():
        return rows
    if lengths is not None:
        rows = rows[np.argsort(lengths[rows], kind="stable")]
    # An unstable sort is several times faster, and `reduceat` recovers the first of each run.
    order = np.argsort(pairs[rows])
    starts = np.flatnonzero(np.diff(pairs[rows[order]], prepend=-1))
    return np.sort(rows[np.minimum.reduceat(order, starts)])
