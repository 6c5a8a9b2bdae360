"""Convert NetworkX and igraph graphs to the fields of a `Network`."""

import itertools
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pgpu.errors import ParameterError
from pgpu.graph.curves import Polylines
from pgpu.graph.geodesy import find_lon_lat_columns, resolve_crs
from pgpu.graph.simplification import (
    CurveError,
    Multigraph,
    NetworkFields,
    simplify_graph,
    validate_polylines,
)
from pgpu.runtime.arrays import Floats, Ints

if TYPE_CHECKING:
    import igraph
    import networkx

# The name of an attribute of points, an attribute name for each axis, the points, or False.
type Positions = str | Mapping[Hashable, ArrayLike] | Iterable[ArrayLike] | Literal[False]


class GraphData(NamedTuple):
    """A library-independent view of a NetworkX or igraph graph.

    ids: the label of each node.
    ends: int32 indices into `ids`, of shape (edges, 2). May include loops and repeated edges.
    attribute_names: the names of the node attributes.
    get_attribute: returns the named attribute of each node, with None where it is missing.
    geometry: the `geometry` attribute of each edge, or None.
    crs: the `crs` attribute of the graph, or "".
    """

    ids: list[Hashable]
    ends: Ints
    attribute_names: list[str]
    get_attribute: Callable[[str], Sequence[object]]
    geometry: Sequence[object]
    crs: str


def is_graph_of(library: str, graph: object) -> bool:
    """Return whether `graph` is an instance of `library.Graph`, without importing `library`."""
    return library in sys.modules and isinstance(graph, sys.modules[library].Graph)


def extract_networkx(graph: "networkx.Graph") -> GraphData:
    """Extract the nodes and edges of `graph` in its iteration order."""
    if not is_graph_of("networkx", graph):
        raise ParameterError("graph", f"must be a NetworkX graph, got a {type(graph).__name__}")
    node_indices = {label: index for index, label in enumerate(graph)}
    ends = np.fromiter((node_indices[end] for edge in graph.edges() for end in edge), np.int32)
    names = dict.fromkeys(itertools.chain.from_iterable(graph.nodes.values()))
    return GraphData(
        list(graph),
        ends.reshape(-1, 2),
        [name for name in names if isinstance(name, str)],
        lambda name: [attributes.get(name) for attributes in graph.nodes.values()],
        [attributes.get("geometry") for _, _, attributes in graph.edges(data=True)],
        str(graph.graph.get("crs") or ""),
    )


def extract_igraph(graph: "igraph.Graph") -> GraphData:
    """Extract the vertices and edges of `graph` in index order."""
    if not is_graph_of("igraph", graph):
        raise ParameterError("graph", f"must be an igraph graph, got a {type(graph).__name__}")
    names, count = graph.vs.attributes(), graph.vcount()
    # Prefer igraph's vertex names, then the labels that it imports from NetworkX or GraphML.
    label = next((name for name in ("name", "_nx_name", "id") if name in names), None)
    ends = np.fromiter(itertools.chain.from_iterable(graph.get_edgelist()), np.int32)
    return GraphData(
        graph.vs[label] if label else list(range(count)),
        ends.reshape(-1, 2),
        names,
        lambda name: graph.vs[name] if name in names else [None] * count,
        graph.es["geometry"] if "geometry" in graph.es.attributes() else (),
        str(graph["crs"] or "") if "crs" in graph.attributes() else "",
    )


def convert_graph(data: GraphData, pos: Positions | None, crs: str | None) -> NetworkFields:
    """Return the `Network` fields for `data`.

    The graph's curves and CRS apply to its default positions, and not to a layout given as `pos`.
    Invalid default attributes set `blurred` instead of raising, because they may be unrelated to
    positions and must not prevent topological measures.
    """
    xy, reason, names = None, "", _get_attribute_names(pos)
    if pos is None:
        xy, names, reason = _find_default_positions(data)
    elif pos is not False:
        xy = _resolve_positions(data, pos)
    uses_default_positions = pos is None or names[:2] == ("x", "y")
    crs = resolve_crs(
        crs, data.crs if uses_default_positions else "", [names[:2]] == find_lon_lat_columns(names)
    )
    columns = dict(zip("xyz", names, strict=False))
    multigraph = Multigraph(data.ids, data.ends, xy, None, crs, reason, {"columns": columns})
    if not uses_default_positions or reason or not any(data.geometry):
        return simplify_graph(multigraph)
    try:
        return simplify_graph(multigraph._replace(lines=_parse_geometry(data.geometry)))
    except CurveError as error:
        nodes = tuple(data.ids[end] for end in data.ends[error.edge])
        return simplify_graph(
            multigraph._replace(blurred=f"the geometry of {nodes!r:.80} {error.problem}")
        )


def _get_attribute_names(pos: Positions | None) -> tuple[str, ...]:
    """Return the attribute names in `pos`, if any."""
    items = (pos,) if isinstance(pos, str) else pos if isinstance(pos, tuple | list) else ()
    return tuple(name for name in items[:3] if isinstance(name, str))


def _find_default_positions(data: GraphData) -> tuple[Floats | None, tuple[str, ...], str]:
    """Return the first valid default positions, their attribute names, and any error message."""
    reason = ""
    for names in [("x", "y"), ("pos",), *find_lon_lat_columns(data.attribute_names)]:
        if any(value is not None for value in data.get_attribute(names[0])):
            if len(names) == 2 and any(value is not None for value in data.get_attribute("z")):
                names = (*names, "z")
            default_pos = names if len(names) > 1 else names[0]
            try:
                return _resolve_positions(data, default_pos), names, ""
            except ParameterError as error:
                reason = reason or f"the graph's positions, {default_pos!r}, {error.problem}"
    return None, (), reason


def _parse_geometry(geometry: Sequence[object]) -> Polylines:
    """Convert Shapely lines, or their well-known text, to polylines."""
    import shapely

    shapes = np.fromiter((shape or None for shape in geometry), object)
    is_text = np.array([isinstance(shape, str) for shape in shapes])
    is_present = np.not_equal(shapes, np.array(None))
    shapes[is_text] = shapely.from_wkt(shapes[is_text], on_invalid="ignore")
    unparsed = is_present & ~shapely.is_geometry(shapes)
    return validate_polylines(np.where(unparsed, np.array(None), shapes), unparsed)


def _resolve_positions(data: GraphData, pos: Positions) -> Floats:
    points: Sequence[object]
    if isinstance(pos, str):
        points = data.get_attribute(pos)
    elif isinstance(pos, Mapping):
        points = [pos.get(label) for label in data.ids]
    else:
        try:
            points = list(pos)  # type: ignore[arg-type]
        except TypeError:
            problem = f"must name attributes or give positions, got {pos!r}"
            raise ParameterError("pos", problem) from None
        if names := [name for name in points if isinstance(name, str)]:
            points = list(zip(*map(data.get_attribute, names), strict=True))
    if len(points) != len(data.ids):
        raise ParameterError("pos", f"has {len(points)} rows for {len(data.ids)} nodes")
    if (xy := _to_finite_points(points)) is None:
        node = next(
            k for k, each in enumerate(points) if _to_finite_points([points[0], each]) is None
        )
        detail = f"node {data.ids[node]!r:.60} has {points[node]!r:.60}"
        raise ParameterError(
            "pos", f"must be two finite numbers at every node, or three, but {detail}"
        )
    return xy


def _to_finite_points(points: Sequence[object]) -> Floats | None:
    try:
        xy = np.array(points, np.float64) if points else np.empty((0, 2))
    except (TypeError, ValueError, OverflowError):
        return None
    return xy if xy.shape[1:] in ((2,), (3,)) and np.isfinite(xy).all() else None
