"""Find the position and curve columns of a file, by their names or their values."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgpu.graph.curves import Bools, Geometries, Polylines
from pgpu.graph.geodesy import find_lon_lat_columns
from pgpu.graph.simplification import validate_polylines
from pgpu.io.columns import (
    GEOMETRY_COLUMNS,
    POSITION_COLUMNS,
    Z_COLUMN,
    choose_columns,
    find_columns,
    find_conventional_columns,
    normalize_name,
)
from pgpu.io.numbers import HEX_FLOAT_PATTERN, read_coordinates
from pgpu.io.records import ArrowColumn, RecordTable, get_first_value, is_missing
from pgpu.runtime.arrays import Floats

# PostGIS prefixes well-known text with a spatial reference id (SRID).
_SRID = r"(?i)^SRID=(?P<code>\d+);\s*"
# Well-known text, or well-known binary in hexadecimal.
_LINESTRING = re.compile(r"(?i)(SRID=\d+;\s*)?(MULTI)?LINESTRING\b|010[25]0000[028AE]0[\dA-F]{72}")
_POINT = re.compile(r"(?i)(SRID=\d+;\s*)?POINT[ ZM]*(\(|EMPTY)|01010000[028AE]0[\dA-F]{32}")
# Only these are parsed, because deeply nested collections overflow the stack in GEOS.
_FLAT_GEOMETRY_PATTERN = (
    r"(?i)^(SRID=\d+;\s*)?(POINT|(MULTI)?LINE|\w+ EMPTY|01(0[125]|[ED][9AD12]))"
)
_NUMBER = rf"{HEX_FLOAT_PATTERN}|[+-]?[\d.]+(?:e[+-]?\d+)?"
# Two numbers and an optional third, as in "(1.5, 2)" or "[1.5 2. ]".
_PAIR = (
    rf"(?i)^(?:[a-z]*\()?\[?\s*(?P<x>{_NUMBER})[,;\s]+(?P<y>{_NUMBER})"
    rf"(?:[,;\s]+(?P<z>{_NUMBER}))?[\s)\]!]*$"
)
_PAIR_NAMES = ("pos", "position", "coordinates", "coords", "xy", "geometry")


def find_position_columns(nodes: RecordTable) -> list[tuple[str, ...]]:
    """Return the candidate position columns: pairs first, then single columns."""
    candidates = find_conventional_columns(nodes.header, POSITION_COLUMNS)
    candidates += find_lon_lat_columns(nodes.header)
    for name in nodes.header:
        value = get_first_value(nodes[name])
        if _POINT.match(value) or (normalize_name(name) in _PAIR_NAMES and re.match(_PAIR, value)):
            candidates.append((name,))
    return [names for names in dict.fromkeys(candidates) if get_first_value(nodes[names[0]])]


def find_curve_columns(edges: RecordTable) -> list[str]:
    """Return the candidate curve columns."""
    conventional = [name for (name,) in find_conventional_columns(edges.header, GEOMETRY_COLUMNS)]
    values = {
        name: get_first_value(edges[name]) for name in dict.fromkeys(conventional + edges.header)
    }
    lines = [name for name, value in values.items() if _LINESTRING.match(value)]
    return lines or [
        name for name in conventional if values[name] and not _POINT.match(values[name])
    ]


def find_positions(
    nodes: RecordTable, user_columns: Mapping[str, str], drop_z: bool
) -> tuple[Floats | None, str]:
    """Return the 2D or 3D node positions, if any, and the CRS that their cells declare."""
    header, location, candidates = nodes.header, nodes.header_location, find_position_columns(nodes)
    requested = {role: user_columns[role] for role in "xy" if role in user_columns}
    # A point column is selected with `x_column`, and optionally `y_column` too.
    single = (*dict.fromkeys(find_columns(header, POSITION_COLUMNS, requested).values()),)
    names = (single if single in candidates else ()) if requested else next(iter(candidates), ())
    if len(names) == 1:
        nodes.assign_role("position", names[0])
        return _read_points(nodes)
    if not requested and names not in find_conventional_columns(header, POSITION_COLUMNS)[:1]:
        requested = dict(zip("xy", names, strict=False))
    if not (chosen := choose_columns(header, POSITION_COLUMNS, requested, location)):
        return None, ""
    lon_lat = find_lon_lat_columns(chosen.values())
    names = lon_lat[0] if lon_lat else (*chosen.values(),)  # Longitude is always x.
    if not drop_z:
        others = [name for name in header if name not in names]
        names += (*choose_columns(others, Z_COLUMN, user_columns, location).values(),)
    for role, name in zip("xyz", names, strict=False):
        nodes.assign_role(role, name)
    return read_coordinates(nodes, "xyz"[: len(names)]), ""


def find_curves(
    edges: RecordTable, user_columns: Mapping[str, str]
) -> tuple[Polylines | None, str]:
    """Return the edge curves, if any, and the CRS that their cells declare."""
    if user_columns.get("geometry") == "none":
        return None, ""
    if "geometry" in user_columns:
        chosen = choose_columns(edges.header, GEOMETRY_COLUMNS, user_columns, edges.header_location)
        edges.assign_role("geometry", chosen["geometry"])
    elif candidates := find_curve_columns(edges):
        edges.assign_role("geometry", candidates[0])
    else:
        return None, ""
    shapes, unparsed, crs = _read_shapes(edges, "geometry")
    return validate_polylines(shapes, unparsed), crs


def read_segments(edges: RecordTable, names: list[str]) -> Polylines:
    """Return a straight line for each row that has x and y at both ends, in the columns `names`."""
    roles = [axis + end for end in "12" for axis in "xyz"[: len(names) // 2]]
    for role, name in zip(roles, names, strict=True):
        edges.assign_role(role, name)
    points = read_coordinates(edges, roles).reshape(-1, 2, len(names) // 2)
    (rows,) = np.nonzero(~np.isnan(points[..., :2]).any(axis=(1, 2)))
    first = 2 * np.arange(len(rows))
    return Polylines(points[rows].reshape(-1, points.shape[2]), rows, first, first + 1)


def _read_shapes(records: RecordTable, role: str) -> tuple[Geometries, Bools, str]:
    """Return each cell's Shapely geometry or None, a mask of unparsed cells, and their CRS."""
    import shapely

    cells = records.columns[role].cast(pa.large_string())
    present, shapes = ~np.asarray(is_missing(cells)), np.full(len(cells), None)
    flat = np.asarray(pc.match_substring_regex(cells, _FLAT_GEOMETRY_PATTERN))
    with np.errstate(all="ignore"):
        if get_first_value(cells).startswith("01"):
            shapes[flat] = shapely.from_wkb(np.asarray(cells)[flat], on_invalid="ignore")
            codes = shapely.get_srid(shapes)
        else:
            srids = pc.struct_field(pc.extract_regex(cells, _SRID), "code")
            codes = np.asarray(srids.fill_null("0").cast(pa.float64()))
            cells = pc.replace_substring_regex(cells, _SRID, "") if codes.any() else cells
            shapes[flat] = shapely.from_wkt(np.asarray(cells)[flat], on_invalid="ignore")
    code = codes[np.argmax(codes > 0)] if len(codes) else 0
    problem = f"{{}} is not in the coordinate system of those above it, SRID {code:.0f}"
    records.reject_rows((codes > 0) & (codes != code), role, problem)
    return shapes, present & shapely.is_missing(shapes), f"EPSG:{code:.0f}" if code > 0 else ""


def _read_points(nodes: RecordTable) -> tuple[Floats, str]:
    cells: ArrowColumn = nodes.columns["position"]
    if _POINT.match(get_first_value(cells)):
        import shapely

        shapes, unparsed, crs = _read_shapes(nodes, "position")
        points = np.column_stack([shapely.bounds(shapes)[:, :2], np.full(len(shapes), np.nan)])
        points[shapely.has_z(shapes), 2] = shapely.get_z(shapes[shapely.has_z(shapes)])
        invalid = unparsed | (shapely.get_type_id(shapes) > 0) | np.isinf(points).any(axis=1)
        nodes.reject_rows(invalid, "position", "the position {} is not one POINT")
        return points, crs
    pairs = pc.extract_regex(cells, _PAIR)
    invalid = pc.and_not(pairs.is_null(), is_missing(cells))
    nodes.reject_rows(invalid, "position", "the position {} is not a pair of numbers")
    nodes.columns |= {axis: pc.struct_field(pairs, axis).fill_null("") for axis in "xyz"}
    nodes.decimal_comma = False
    return read_coordinates(nodes, "xyz"), ""
