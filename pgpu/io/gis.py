"""Read a line layer from GeoJSON, a GeoPackage or a shapefile with pyogrio."""

import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgpu.errors import ParameterError
from pgpu.graph.curves import Bools, Geometries, Polylines, deduplicate_points
from pgpu.graph.geodesy import get_crs_error, is_geographic, resolve_crs
from pgpu.graph.simplification import CurveError, ReadMetadata, validate_polylines
from pgpu.io.detection import InputFile
from pgpu.io.records import ArrowColumn, ParsedGraph, ReadError, make_text_column

# Well-known binary (WKB) starts with its byte order and geometry type. Adding 1000 denotes 3D.
_WKB_PREFIXES = [
    b"\1" + (geometry_type + z).to_bytes(4, "little")
    for geometry_type in range(1, 8)
    for z in (0, 1000)
]
_WKB_LINESTRING, _WKB_HEADER_BYTES, _POINT_BYTES = _WKB_PREFIXES[2], 9, 16


def read_layer(file: InputFile, layer: str | None, crs: str | None) -> ParsedGraph:
    """Read each line of `layer` as an edge, and likewise each disconnected part of a feature.

    `crs` overrides the layer's coordinate system, if given.
    """
    path, source = file.path, file.data or file.path.absolute()
    try:
        import pyogrio.raw
        from pyogrio.errors import DataLayerError, DataSourceError
    except ImportError:
        remedy = 'in a clone of pgpu, run: pip install ".[gis]"'
        raise ReadError(f"{path}: reading a GIS file needs pyogrio; {remedy}") from None

    try:
        with warnings.catch_warnings(action="ignore"):  # About Z coordinates and attributes.
            reading: ReadMetadata = {}
            if isinstance(source, Path):  # GeoJSON is passed as bytes, and has one layer.
                layers = {name: kind or "" for name, kind in pyogrio.list_layers(source)}
                layer, others = _choose_layer(path, layers, layer)
                reading = {"layer": layer, "other_layers": others}
            metadata, wkb, prefixes = _read_features(source, layer)
    except (DataSourceError, DataLayerError, OSError, UnicodeError, pa.ArrowException) as error:
        raise ReadError(f"{path}: this GIS file cannot be read: {str(error)!r:.300}") from None
    file_crs = metadata["crs"] or ""
    crs = resolve_crs(crs, file_crs, False)
    geographic = not get_crs_error(crs) and is_geographic(crs)
    lines, skipped = _parse_linestrings(wkb) if prefixes == [_WKB_LINESTRING] else None, 0
    if lines is None or (geographic and (lines.points == -180).any()):
        lines, skipped = _parse_geometries(path, wkb, geographic)
    reading["features_skipped"] = skipped
    return ParsedGraph([], np.empty((0, 2), np.int32), lines=lines, crs=file_crs, reading=reading)


def resolve_heights(
    path: Path, parsed: ParsedGraph, z: str | None, snap: float | None
) -> ParsedGraph:
    """Project a layer unless `z` is given, but refuse one in which heights affect the joins."""
    lines = parsed.lines
    if z or lines is None or len(np.unique(np.nan_to_num(lines.points[:, 2:]))) < 2:
        return parsed
    ends = lines.get_endpoints().reshape(-1, 3)
    ends = deduplicate_points(ends[~np.isnan(ends[:, 2])])[0]
    xy, indices = deduplicate_points(ends[:, :2])
    remedy = "give --z keep to measure in three dimensions, or --z drop to ignore z"
    if len(xy) < len(ends):
        x, y = xy[np.bincount(indices).argmax()]
        problem = f"ends of lines share x and y but not z, as at ({x:.9g}, {y:.9g})"
        raise ReadError(f"{path}: {problem}; {remedy}")
    if snap is not None:
        raise ReadError(f"{path}: --snap could join lines at different heights; {remedy}")
    return parsed._replace(lines=lines.drop_z(), reading={**(parsed.reading or {}), "z": "dropped"})


def _read_features(
    source: Path | bytes, layer: str | None
) -> tuple[ReadMetadata, ArrowColumn, list[bytes | None]]:
    """Return the layer's metadata, each feature's WKB, and the distinct WKB prefixes."""
    import pyogrio.raw

    metadata, table = pyogrio.raw.read_arrow(source, layer=layer, columns=[])
    wkb = (table[0] if table.num_columns else make_text_column([])).cast(pa.large_binary())
    prefixes = pc.unique(pc.binary_slice(wkb, 0, len(_WKB_LINESTRING))).to_pylist()
    # `read_arrow` is faster, but does not linearize arcs, and stops silently at a corrupt page.
    is_complete = (
        isinstance(source, bytes) or len(wkb) == pyogrio.read_info(source, layer)["features"]
    )
    if is_complete and set(prefixes) <= {*_WKB_PREFIXES, None}:
        return metadata, wkb, prefixes
    linear = pyogrio.raw.read(source, layer=layer, columns=[])[2]
    return metadata, pa.chunked_array([pa.array(linear, pa.large_binary())]), []


def _parse_linestrings(wkb: ArrowColumn) -> Polylines | None:
    """Parse 2D WKB lines without creating Shapely objects. Return None if any is invalid."""
    points = pc.binary_replace_slice(wkb, 0, _WKB_HEADER_BYTES, b"")
    _, offsets, data = points.combine_chunks().buffers()
    bounds = np.frombuffer(offsets, np.int64, len(wkb) + 1) // _POINT_BYTES
    xy = np.frombuffer(data, "<f8", 2 * bounds[-1]).reshape(-1, 2)
    is_valid = np.diff(bounds).min() > 1 and np.isfinite(xy).all()
    return Polylines(xy, np.arange(len(wkb)), bounds[:-1], bounds[1:] - 1) if is_valid else None


def _parse_geometries(path: Path, wkb: ArrowColumn, geographic: bool) -> tuple[Polylines, int]:
    """Parse any WKB with Shapely, and return the lines and the count of features without one."""
    import shapely

    with np.errstate(all="ignore"):
        shapes = shapely.from_wkb(wkb.to_numpy(), on_invalid="ignore")
        shapes, skipped = _merge_line_parts(shapes, geographic)
    if not len(shapes):
        raise ReadError(f"{path}: the layer has no lines")
    try:
        return validate_polylines(shapes, np.zeros(len(shapes), bool)), int(skipped.sum())
    except CurveError as error:
        raise ReadError(f"{path}: line {error.edge + 1} has a non-finite coordinate") from None


def _merge_line_parts(shapes: Geometries, geographic: bool) -> tuple[Geometries, Bools]:
    """Merge each feature's connected parts. Return the lines and a mask of skipped features."""
    import shapely

    collection_id = shapely.GeometryType.GEOMETRYCOLLECTION
    while (nested := (type_ids := shapely.get_type_id(shapes)) == collection_id).any():
        shapes = np.concatenate([shapes[~nested], shapely.get_parts(shapes[nested])])
    is_multipart = type_ids == shapely.GeometryType.MULTILINESTRING
    is_line = is_multipart | (type_ids == shapely.GeometryType.LINESTRING)
    skipped = ~is_line | shapely.is_empty(shapes)
    if geographic:  # A line across the antimeridian is split into parts ending at 180 and -180.
        west = shapely.bounds(shapes)[:, 0] == -180
        points = shapely.get_coordinates(shapes[west], include_z=True)
        points[points[:, 0] == -180, 0] = 180
        shapes[west] = shapely.set_coordinates(shapes[west], points)
    shapes[is_multipart] = shapely.line_merge(shapes[is_multipart])
    return shapely.get_parts(shapes[~skipped]) if is_multipart.any() else shapes[~skipped], skipped


def _choose_layer(
    path: Path, layers: dict[str, str], requested: str | None
) -> tuple[str, list[str]]:
    """Return the chosen layer and the other line layers. Mixed geometry has the type "Unknown"."""
    candidates = [name for name, kind in layers.items() if "LineString" in kind]
    candidates = candidates or [name for name, kind in layers.items() if kind.startswith("Unknown")]
    if requested is not None and not layers.get(requested):
        problem = f"must be one of {candidates or [*layers]}, got {requested!r}"
        raise ParameterError("layer", problem)
    if requested is None and not candidates:
        raise ReadError(f"{path}: no layer has lines; the types are {sorted({*layers.values()})}")
    if requested is None and len(candidates) > 1:
        raise ReadError(f"{path}: each of {candidates} is a line layer; choose one with --layer")
    chosen = candidates[0] if requested is None else requested
    return chosen, [name for name in candidates if name != chosen]
