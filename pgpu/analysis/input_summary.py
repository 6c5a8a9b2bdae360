"""Summarize how the input was interpreted, as JSON values and as text."""

import numpy as np

from pgpu.graph.curves import deduplicate_points
from pgpu.graph.geodesy import WGS84, parse_crs
from pgpu.graph.network import Network
from pgpu.graph.simplification import ReadMetadata
from pgpu.graph.snapping import count_near_ends, find_shared_vertices

# The singular and plural labels of counts that are displayed when nonzero.
_DROPPED_LABELS = {
    "comments": ("comment", "comments"),
    "titles": ("line above the table", "lines above the table"),
    "zeros": ("entry of zero", "entries of zero"),
    "groups": ("group of nodes", "groups of nodes"),
    "features_skipped": ("feature with no valid line", "features with no valid line"),
}
_COUNT_NAMES = (
    *("nodes_unplaced", "nodes_placed_by_curves", "curves_moved", "furthest_move"),
    *("ends_snapped", "ends_near_lines", "shared_vertices"),
)
_OPTION_TEMPLATES = {
    "ends": "--source-column {} --target-column {}",
    "id": "--id-column {}",
    "geometry": "--geometry-column {}",
    "position": "--x-column {} --y-column {}",
}
_Z_LABELS = {
    "kept": "kept, so lengths are in three dimensions; --z drop projects onto x and y",
    "dropped": "dropped, so lengths are horizontal",
}
_CRS_SOURCE_LABELS = {"file": "as the file states", "column names": "by the columns' names"}


def summarize_input(net: Network) -> ReadMetadata:
    """Combine the reader's metadata with counts derived from `net`."""
    summary: ReadMetadata = {"format": None, "columns": {}, "other_columns": {}, "crs_from": None}
    summary |= dict.fromkeys((*_DROPPED_LABELS, *_COUNT_NAMES), 0) | net.reading
    coincident_count = unit = None
    if net.xy is not None:
        point_ids = deduplicate_points(np.column_stack([*net.coordinates.values()]))[1]
        coincident_count = int(np.count_nonzero(np.bincount(point_ids)[point_ids] > 1))
        if summary.get("nodes_from_lines") and len(net.edges) and not net.blurred:
            summary |= _count_missing_junctions(net)
    (isolated,) = np.nonzero(net.degrees == 0)
    summary["nodes_isolated"] = len(isolated)
    if len(isolated) and len(net.ids):
        summary["last_isolated_id"] = str(net.ids[isolated[-1]])
    if net.crs:
        unit = "metre" if net.geographic else parse_crs(net.crs).axis_info[0].unit_name
    return summary | {
        "crs": net.crs or None,
        "crs_name": parse_crs(net.crs).name if net.crs else None,
        "geographic": net.geographic,
        "unit": unit,
        "z": summary.get("z") if net.z is None else "kept",
        "curved_edges": 0 if net.bends is None else len(np.unique(net.bends.edge)),
        "nodes_sharing_a_position": coincident_count,
        "loops": net.loops,
        "repeats": net.repeats,
    }


def _count_missing_junctions(net: Network) -> ReadMetadata:
    """Count where `--snap` would join lines, at about 1% of the median edge length."""
    distance = float(f"{np.median(net.lengths) / 100:.1g}")
    count, is_complete = count_near_ends(net.get_points(), net.edges, net.bends, distance, net.crs)
    counts = {"near_distance": distance, "ends_near_lines": count, "near_complete": is_complete}
    if net.bends is not None:
        shared = net.bends.points[find_shared_vertices(*net.bends)]
        counts["shared_vertices"] = len(deduplicate_points(shared)[0])
    return counts


def format_input_rows(summary: ReadMetadata) -> list[tuple[str, str]]:
    """Format the result of `summarize_input`. Names are quoted to escape control characters."""
    file_format = summary["format"]
    if summary.get("header") is False:
        file_format += ", with no header that names the ends"
    if summary.get("two_mode"):
        file_format += ", whose two columns number different nodes"
    if "layer" in summary:
        file_format += f", layer {summary['layer']!r}"
    columns = ", ".join(
        f"{role} = {name if name.isdecimal() else repr(name)}"
        for role, name in summary["columns"].items()
    )
    alternatives = [
        _OPTION_TEMPLATES[role].format(repr(names[0]), repr(names[-1]))
        for role, options in summary["other_columns"].items()
        for names in options
    ]
    alternatives += [f"--layer {name!r}" for name in summary.get("other_layers", ())]
    dropped = [
        _format_count(summary[name], *labels)
        for name, labels in _DROPPED_LABELS.items()
        if summary[name]
    ]
    dropped += [_format_count(summary["loops"], "loop", "loops")]
    repeats = _format_count(summary["repeats"], "repeated edge", "repeated edges")
    rows = [
        ("format", file_format),
        ("columns", columns),
        *(("could also use", each) for each in alternatives),
    ]
    if summary["nodes_sharing_a_position"] is not None:
        rows += [("coordinates", _format_crs(summary)), ("edges are", _format_edge_shapes(summary))]
    rows += [
        ("z", _Z_LABELS.get(summary["z"], "")),
        ("positions", _format_positions(summary)),
        ("junctions", _format_junctions(summary)),
        ("isolated", _format_isolated_nodes(summary)),
        ("dropped", f"{', '.join(dropped)} and {repeats}"),
    ]
    return [row for row in rows if row[1]]


def _format_count(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {singular if count == 1 else plural}"


def _format_crs(summary: ReadMetadata) -> str:
    if not summary["crs"]:
        advice = f"; if they are longitude and latitude, give --crs {WGS84}"
        space = "a space" if summary["z"] == "kept" else "a plane"
        return f"{space}, with lengths in its own unit" + advice * (summary["crs_from"] is None)
    names = (summary["crs_name"], summary["crs"])
    name = " ".join(repr(each) for each in names if each != "unknown" and len(each) < 100)
    surface = "on the ellipsoid" if summary["geographic"] else "in the plane of the projection"
    label = _CRS_SOURCE_LABELS.get(summary["crs_from"])
    source = f", {label}" if label else ""
    return f"{name or 'unnamed'}{source}; lengths {surface}, unit {summary['unit']!r}"


def _format_edge_shapes(summary: ReadMetadata) -> str:
    shape = "shortest arcs" if summary["geographic"] else "straight"
    if summary["curved_edges"]:
        shape = f"{summary['curved_edges']:,} curved, any others {shape}"
    if summary["curves_moved"]:
        moved = _format_count(summary["curves_moved"], "curve was", "curves were")
        shape += f"; {moved} moved onto the nodes, by up to {summary['furthest_move']:.3g}"
    return shape


def _format_junctions(summary: ReadMetadata) -> str:
    parts = []
    if summary["ends_snapped"]:
        snapped = _format_count(summary["ends_snapped"], "end was", "ends were")
        parts.append(f"{snapped} snapped to other lines")
    unjoined = []
    if summary["ends_near_lines"]:
        nearby = _format_count(summary["ends_near_lines"], "end lies", "ends lie")
        bound = "" if summary["near_complete"] else "at least "
        unjoined.append(f"{bound}{nearby} on or near other lines")
    if summary["shared_vertices"]:
        shared = _format_count(summary["shared_vertices"], "vertex", "vertices")
        unjoined.append(f"lines share {shared} without a node")
    if unjoined:
        parts += [", and ".join(unjoined), f"--snap {summary['near_distance']:g} joins them"]
    return "; ".join(parts)


def _format_isolated_nodes(summary: ReadMetadata) -> str:
    """Name the last isolated node, which may be a node table's row of totals."""
    if "last_isolated_id" not in summary:
        return ""
    count = summary["nodes_isolated"]
    example = f"{'the last being' if count > 1 else 'namely'} {summary['last_isolated_id']!r:.60}"
    return f"{_format_count(count, 'node', 'nodes')} with no edge, {example}"


def _format_positions(summary: ReadMetadata) -> str:
    parts = []
    if summary["nodes_placed_by_curves"]:
        placed = _format_count(summary["nodes_placed_by_curves"], "node", "nodes")
        parts.append(f"{placed} placed at the ends of curves")
    if summary["nodes_unplaced"]:
        parts.append(_format_count(summary["nodes_unplaced"], "node has none", "nodes have none"))
    if (coincident_count := summary["nodes_sharing_a_position"]) is not None:
        parts.append(
            f"{coincident_count:,} nodes share a position" if coincident_count else "all distinct"
        )
    return "; ".join(parts) or "none"
