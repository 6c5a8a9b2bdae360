"""`pgpu.read`. Each format's reader returns a `ParsedGraph`, and the later steps are shared."""

import itertools
import os
import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pgpu.errors import ParameterError
from pgpu.graph.geodesy import resolve_crs
from pgpu.graph.network import Graph, Network, as_network
from pgpu.graph.simplification import CurveError, simplify_graph
from pgpu.io import detection
from pgpu.io.detection import InputFile, get_format, open_file, strip_compression_suffix
from pgpu.io.edge_list import read_edge_list, read_swc
from pgpu.io.geometry import resolve_geometry
from pgpu.io.gis import read_layer, resolve_heights
from pgpu.io.graphml import read_graphml
from pgpu.io.igraph_formats import read_gml, read_pajek
from pgpu.io.layout import TableOptions
from pgpu.io.matrices import read_matrix_market, read_npz
from pgpu.io.records import validate_counts
from pgpu.runtime.files import validate_path
from pgpu.runtime.validation import validate_choice, validate_float

_READERS = {
    detection.GRAPHML: read_graphml,
    detection.GML: read_gml,
    detection.PAJEK: read_pajek,
    detection.MATRIX_MARKET: read_matrix_market,
    detection.NPZ: read_npz,
}
_TABLES = (detection.TABLE, detection.SEGMENTS)
_ATTRIBUTE_FORMATS = (detection.TABLE, detection.GRAPHML, detection.GML, detection.PAJEK)
# The formats that each option applies to, unless it applies to all.
_OPTION_FORMATS = {
    "layer": (detection.GEOPACKAGE, detection.SHAPEFILE),
    **dict.fromkeys(TableOptions._fields, (*_TABLES, detection.SWC)),
    **dict.fromkeys(("nodes", "source_column", "target_column", "id_column"), _TABLES[:1]),
    **dict.fromkeys(("geometry_column", "x_column", "y_column", "z_column"), _ATTRIBUTE_FORMATS),
}
_CHARACTER_NAMES = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_Z_CHOICES = ("keep", "drop")

type PathLike = str | os.PathLike[str]


def read(
    path: PathLike,
    nodes: PathLike | None = None,
    *,
    format: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    quote: str | None = None,
    comment: str | None = None,
    encoding: str = "utf-8",
    z: str | None = None,
    snap: float | None = None,
    crs: str | None = None,
    layer: str | None = None,
    source_column: str | int | None = None,
    target_column: str | int | None = None,
    geometry_column: str | int | None = None,
    id_column: str | int | None = None,
    x_column: str | int | None = None,
    y_column: str | int | None = None,
    z_column: str | int | None = None,
) -> Network:
    r"""Read a file as a simple undirected network, dropping loops and repeated edges.

    Parameters
    ----------
    path : str or path
        An edge table; GraphML, GML, Pajek, Matrix Market, SWC or `.npz`; or, with the extra `gis`,
        GeoJSON, a GeoPackage or a shapefile. Text may be compressed with gzip, bzip2 or xz.
    nodes : str or path, optional
        The node table of an edge table. For `NAME.csv`, defaults to `NAME.nodes.csv` if it exists.
    format : str, optional
        One of edge-list, segments, swc, matrix-market, graphml, gml, pajek, geojson, geopackage,
        shapefile and npz. By default it is detected.
    delimiter, quote, comment : str, optional
        The character that separates a table's cells, encloses a cell, or starts a comment. The
        last two may be "none". By default they are detected.
    header : bool, optional
        Whether the edge table starts with a header. It is required if that is ambiguous.
    encoding : str, default "utf-8"
        The text encoding. GraphML declares its own.
    z : "keep" or "drop", optional
        Whether to keep a third coordinate. By default it is kept, except in a GIS layer.
    snap : float, optional
        Where the nodes are the ends of lines, join each end to the lines within this distance,
        and split them there. It is in metres for longitude and latitude.
    crs : str, optional
        A coordinate system that overrides the file's, such as "EPSG:4326", or "none" for a plane.
    layer : str, optional
        The layer to read from a GeoPackage that has several line layers.
    source_column, target_column : str or int, optional
        The name or 1-based number of each endpoint column. By default, all columns are detected
        from conventional names.
    geometry_column : str or int, optional
        The column or attribute of edge curves, or "none" to treat every edge as straight.
    id_column : str or int, optional
        The id column of the node table.
    x_column, y_column, z_column : str or int, optional
        The columns or attributes of node coordinates.

    Returns
    -------
    Network
        It has the file's node labels as `ids`, the counts `loops` and `repeats`, any curves as
        `bends`, the `crs`, and metadata about the input in `reading`.

    Raises
    ------
    PgpuError
        If the file is invalid. The message names the file, the row and the cause.

    Examples
    --------
    >>> import pgpu
    >>> with open("roads.csv", "w") as file:
    ...     print("from,to", "Ely,Diss", "Diss,Ely", "Diss,Eye", sep="\n", file=file)
    >>> net = pgpu.read("roads.csv")
    >>> net, net.ids, net.repeats
    (Network(nodes=3, edges=2), ['Ely', 'Diss', 'Eye'], 1)
    """
    given = select_read_options(locals()) | ({} if nodes is None else {"nodes": nodes})
    columns = {k.removesuffix("_column"): str(v) for k, v in given.items() if k.endswith("_column")}
    if header not in (None, True, False):
        raise ParameterError("header", f"must be True or False, got {header!r}")
    characters = {"delimiter": delimiter, "quote": quote, "comment": comment}
    delimiter, quote, comment = itertools.starmap(_parse_character, characters.items())
    options = TableOptions(delimiter, quote, comment, None if header is None else bool(header))
    if options.delimiter and options.delimiter == options.quote:
        raise ParameterError("quote", "must differ from the delimiter")
    z = z if z is None else validate_choice("z", z, _Z_CHOICES)
    snap = snap if snap is None else validate_float("snap", snap, 0, 1e100)
    resolve_crs(crs, "", False)  # Reject an unknown CRS before reading the file.
    file = open_file(validate_path("path", path), encoding, get_format(format) if format else None)
    for name in given:
        if file.format not in _OPTION_FORMATS.get(name, [file.format]):
            raise ParameterError(name, f"does not apply to {file.path}, read as {file.format.name}")
    if file.format in _TABLES:
        parsed = read_edge_list(file, _open_node_table(file, nodes, columns), options, columns)
    elif file.format == detection.SWC:
        parsed = read_swc(file, options)
    elif file.format in _READERS:
        parsed = _READERS[file.format](file)
    else:
        parsed = resolve_heights(file.path, read_layer(file, layer, crs), z, snap)
    try:
        graph = resolve_geometry(parsed, columns, crs, z == "drop", snap)
        validate_counts(file.path, len(graph.ids), len(graph.ends))
        graph.reading["format"] = file.format.name
        return Network(**simplify_graph(graph, z == "drop"), adopt=True)
    except CurveError as error:
        assert parsed.edges is not None  # A GIS layer's nodes are its line endpoints.
        problem = f"the segment {error.problem}"
        if "geometry" in parsed.edges.columns:
            problem = (
                f"the geometry {parsed.edges.format_cell('geometry', error.edge)} {error.problem}"
            )
            problem += " (--geometry-column none treats every edge as straight)"
        raise parsed.edges.make_error(error.edge, problem) from None


def select_read_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `arguments` that are keywords of `read` and differ from their defaults."""
    defaults = read.__kwdefaults__ or {}
    return {name: arguments[name] for name in defaults if arguments[name] != defaults[name]}


def load_network(
    source: Graph | PathLike, nodes: PathLike | None, options: Mapping[str, Any]
) -> Network:
    """Read a file with the keywords `options`, or convert a graph, which takes `crs` and `z`."""
    if isinstance(source, str | os.PathLike):
        return read(source, nodes, **options)
    if names := sorted(options.keys() - {"crs", "z"}) + ["nodes"] * (nodes is not None):
        raise TypeError(f"{names[0]} does not apply to a Network")
    net = as_network(source, "network", options.get("crs"))
    z = validate_choice("z", options.get("z", "keep"), _Z_CHOICES)
    return net.drop_z() if z == "drop" else net


def _parse_character(parameter: str, value: str | None) -> str | None:
    """Return the character that `value` names, or "" for "none"."""
    if value is None or (parameter != "delimiter" and value in ("none", "")):
        return value and ""
    character = _CHARACTER_NAMES.get(value, value)
    allowed = set(string.punctuation) | set(" \t" * (parameter == "delimiter"))
    if character not in allowed - set("\"'" if parameter == "delimiter" else ",;|"):
        raise ParameterError(parameter, f"must be one punctuation character, got {value!r}")
    return character


def _open_node_table(
    file: InputFile, nodes: PathLike | None, columns: Mapping[str, str]
) -> InputFile | None:
    name = strip_compression_suffix(file.path)
    suffixes = ("", *detection.COMPRESSED_SUFFIXES) if file.format == detection.TABLE else ()
    defaults = (name.with_name(f"{name.stem}.nodes{name.suffix}{each}") for each in suffixes)
    path = validate_path("nodes", nodes) if nodes else next(filter(Path.exists, defaults), None)
    if not path and (unused := columns.keys() & {"id", "x", "y", "z"}):
        raise ParameterError(f"{min(unused)}_column", "requires a node table: give --nodes")
    return open_file(path, file.encoding, detection.TABLE) if path else None
