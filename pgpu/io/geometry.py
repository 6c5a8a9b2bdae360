"""Combine a parsed file's positions, curves and coordinate system into a `Multigraph`."""

import numpy as np

from pgpu.errors import ParameterError
from pgpu.graph.curves import Polylines, deduplicate_points, snap_to_nodes
from pgpu.graph.geodesy import find_lon_lat_columns, get_crs_error, resolve_crs
from pgpu.graph.simplification import Multigraph
from pgpu.graph.snapping import snap_lines
from pgpu.io import spatial
from pgpu.io.ambiguity import validate_last_node
from pgpu.io.columns import (
    ENDPOINT_COLUMNS,
    ID_COLUMNS,
    find_conventional_columns,
    find_segment_columns,
)
from pgpu.io.records import ParsedGraph
from pgpu.runtime.arrays import Floats, Ints


def resolve_geometry(
    parsed: ParsedGraph,
    user_columns: dict[str, str],
    user_crs: str | None,
    drop_z: bool,
    snap: float | None,
) -> Multigraph:
    """Find the positions, curves and CRS of `parsed`, and record the columns that they are from."""
    ids, ends, nodes, edges, points, lines, file_crs, blurred, metadata = parsed
    reading, curve_crs, point_crs = dict(metadata or {}), "", ""
    used: dict[str, str] = {}
    candidates: dict[str, list[tuple[str, ...]]] = {}
    axis_names = []
    if nodes:
        points, point_crs = spatial.find_positions(nodes, user_columns, drop_z)
        if nodes.unit == "row" and points is not None:
            validate_last_node(nodes, points, ends)
        used, axis_names = nodes.names, [nodes.names.get(axis, "") for axis in "xy"]
        candidates["id"] = find_conventional_columns(nodes.header, ID_COLUMNS) * ("id" in used)
        candidates["position"] = spatial.find_position_columns(nodes)
    if edges:
        lines, curve_crs = spatial.find_curves(edges, user_columns)
        if points is None and (names := find_segment_columns(edges.header)):
            lines, axis_names = lines or spatial.read_segments(edges, names), names[:2]
        used = edges.names | used
        pairs = find_conventional_columns(edges.header, ENDPOINT_COLUMNS)
        candidates["ends"] = pairs * ("source" in used)
        candidates["geometry"] = [(name,) for name in spatial.find_curve_columns(edges)]
    file_crs = file_crs or point_crs or curve_crs
    crs = resolve_crs(user_crs, file_crs, bool(find_lon_lat_columns(axis_names)))
    if lines is not None and not len(ids):  # The line endpoints are the nodes.
        skipped_count = len(edges.row_numbers) - len(lines.edge) if edges else 0
        reading = {"features_skipped": skipped_count, "nodes_from_lines": True} | reading
        if drop_z and lines.points.shape[1] == 3:
            lines, reading["z"] = lines.drop_z(), "dropped"
        lines = lines._replace(edge=np.arange(len(lines.edge)))
        points, ends = _find_line_ends(lines)
        if snap is not None and len(ends):
            problem = "some points have no z; give --z drop" * bool(np.isnan(lines.points).any())
            if problem := problem or get_crs_error(crs, points):
                raise ParameterError("snap", f"cannot be used: {problem}")
            bends = snap_to_nodes(lines, points, ends, crs)[0]
            lines, reading["ends_snapped"] = snap_lines(points, ends, bends, snap, crs)
            points, ends = _find_line_ends(lines)
        ids, lines = range(len(points)), None if len(lines.points) == ends.size else lines
    elif snap is not None:
        raise ParameterError("snap", "applies only to lines without node ids, such as a GIS layer")
    source = "option" if user_crs is not None else "file" if crs == file_crs else "column names"
    reading["crs_from"] = source if crs or user_crs is not None else None
    reading["columns"], reading["other_columns"] = used, {}
    for role, options in candidates.items():
        if unused := [list(each) for each in options if not set(each) <= set(used.values())]:
            reading["other_columns"][role] = unused
    return Multigraph(ids, ends, points, lines, crs, blurred, reading)


def _find_line_ends(lines: Polylines) -> tuple[Floats, Ints]:
    """Return the distinct endpoints of `lines`, and each line's two indices into them."""
    points, indices = deduplicate_points(lines.get_endpoints().reshape(-1, lines.points.shape[1]))
    return points, indices.reshape(-1, 2)
