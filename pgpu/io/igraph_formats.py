"""Read Pajek and GML files with igraph."""

import html
import re
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from pgpu.graph.conversion import extract_igraph
from pgpu.io.detection import InputFile
from pgpu.io.ids import are_distinct
from pgpu.io.records import (
    ArrowColumn,
    ParsedGraph,
    ReadError,
    RecordTable,
    make_text_column,
    validate_counts,
    validate_table_size,
)

if TYPE_CHECKING:
    import igraph

# A list with at most two levels of nested lists. Brackets within strings are already escaped.
_GML_GRAPHICS = re.compile(
    r"graphics(?<!\wgraphics)\s*\[((?:[^][]++|\[(?:[^][]++|\[[^][]*+\])*+\])*+)\]"
)
_GML_POSITION = re.compile(r'pos(?<!\wpos) +([^\s"]+)(\s+)pos +([^\s\]]+)(?:(\s+)pos +([^\s\]]+))?')
# The part of a Pajek row to keep: a vertex's number, label and position, or an edge's endpoints.
_PAJEK_ROW_PATTERNS = {
    "*vertices": r'\s*(\d+\s+(?:"[^"]*"|[^\s"]+)(?:\s+[+-]?[\d.]\S*){0,3})(\s|$)',
    **dict.fromkeys(("*arcs", "*edges"), r"\s*(?:\d+:\s*)?(\d+\s+\d+)(\s|$)"),
}
_GML_COORDINATES = [re.compile(rf"{axis}(?<!\w.)\s+([+-]?[\d.][^\s\]]*)") for axis in "xyz"]
# Matches at the start of a line. A lookbehind is much faster than "^".
_GML_GRAPH_START = re.compile(r"graph(?<![^\n]graph)\s*\[")


def read_pajek(file: InputFile) -> ParsedGraph:
    """Read the single network of a Pajek file or project, ignoring other sections."""
    path, text = file.path, file.decode_text("replace")  # Labels do not affect the structure.
    parts = re.split(r"(?i)\n\*(?=network|partition|vector|permutation|cluster|hierarchy)", text)
    networks = [part for part in parts[1:] if part[:7].lower() == "network"]
    if len(networks) + bool(re.search(r"(?im)^[ \t]*\*vertices", parts[0])) > 1:
        raise ReadError(f"{path}: this Pajek project has several networks; save one to a file")
    text = f"*{networks[0]}" if networks else parts[0]
    if not (size := re.search(r"(?i)\*vertices[ \t]+(\d{1,30})", text)):
        raise ReadError(f"{path}: *Vertices has no count; write the number of vertices after it")
    validate_counts(path, int(size[1]), 0, bytes_per_node=200)
    try:
        graph = _parse_with_igraph(path, text + "\n", "Pajek")
    except ReadError:
        graph = _parse_with_igraph(path, _strip_pajek_extensions(text), "Pajek")
    names = set(graph.vs.attributes())
    # NetworkX puts every node at the origin if it has no positions.
    has_positions = {"x", "y"} <= names and (any(graph.vs["x"]) or any(graph.vs["y"]))
    for name in names - ({"name", "x", "y", "z"} if has_positions else {"name"}):
        del graph.vs[name]
    return _extract_graph(path, graph, "name")


def _strip_pajek_extensions(text: str) -> str:
    """Remove the relations, times and styles that igraph rejects, preserving line numbers."""
    lines, section = [], "*"
    for line in text.split("\n"):
        if heading := re.match(r"\s*(\*[a-z]+)", line, re.IGNORECASE):
            section = heading[1].lower()
            line = line if section == "*vertices" else section
        elif section in ("*", "*network"):
            line = "%"
        elif kept := re.match(_PAJEK_ROW_PATTERNS.get(section, "(.*)"), line):
            line = kept[1]
        lines.append("%" if line == "*network" else line)
    return "\n".join(lines) + "\n"


def read_gml(file: InputFile) -> ParsedGraph:
    """Read GML. igraph skips nested lists, so `graphics` lists become well-known text first."""
    path, text = file.path, _escape_gml_strings(file.decode_text("replace"))
    if len(_GML_GRAPH_START.findall(text)) > 1:  # igraph would read only the first.
        raise ReadError(f"{path}: this GML file has several graphs; save one to a file")
    keys = set(re.findall(r'"[^"]*"|\b([A-Za-z]\w*)', text[: 2**17]))
    validate_table_size(path, 0, len(keys), len(text))  # igraph allocates a column for each key.
    text = _GML_GRAPHICS.sub(_convert_graphics_to_wkt, text)
    # NetworkX writes a point by repeating its key, and igraph would keep only the last value.
    text = _GML_POSITION.sub(r'pos "\1 \3 \5"\2\4', text)
    # igraph decodes only some entities, so protect them all and decode them here.
    graph = _parse_with_igraph(path, text.replace("&", "&amp;"), "GML")
    if "&" in text and "label" in graph.vs.attributes():
        graph.vs["label"] = list(map(_decode_entities, graph.vs["label"]))
    if "crs" in graph.attributes():
        graph["crs"] = _decode_entities(graph["crs"])
    group_flags = graph.vs["isGroup"] if "isGroup" in graph.vs.attributes() else []
    return _extract_graph(path, graph, "label").drop_groups(np.array(group_flags, object) == 1)


def _escape_gml_strings(text: str) -> str:
    """Remove comments, and escape the text within strings that `read_gml` would take for syntax."""

    def escape_string(string: str) -> str:
        return string.replace("[", "&#91;").replace("]", "&#93;").replace("pos ", "pos&#32;")

    strings = "".join(text.split('"')[1::2]) if '"' in text else ""
    has_comments = "#" in text and (text[0] == "#" or "\n#" in text)
    if not has_comments and escape_string(strings) == strings:
        return text
    return re.sub(r'(?m)("[^"]*")|^#.*', lambda match: escape_string(match[1] or ""), text)


def _decode_entities(value: object) -> object:
    if not isinstance(value, str):
        return value
    return re.sub(r"&#?\w{1,32};", lambda match: html.unescape(match[0]), value)


def _convert_graphics_to_wkt(graphics: re.Match[str]) -> str:
    body = re.sub(r'"[^"]*"', "", graphics[1]) if '"' in graphics[1] else graphics[1]
    x, y, z = (axis.findall(body) for axis in _GML_COORDINATES)
    points = list(map(" ".join, zip(*((x, y, z) if z else (x, y)), strict=False)))
    newlines = "\n" * graphics[0].count("\n")  # Preserves line numbers for error messages.
    if points and not re.search(r"\bLine\s*\[", body):
        return f'graphics "POINT ({points[0]})"{newlines}'
    return f'graphics "LINESTRING ({", ".join(points)})"{newlines}' if len(points) > 1 else newlines


def _parse_with_igraph(path: Path, text: str, format_name: str) -> "igraph.Graph":
    import igraph

    # igraph reads only from a file on disk, and warns about every attribute that it skips.
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        (copy := Path(directory) / "graph").write_text(text, "utf-8")
        try:
            return igraph.Graph.Read(str(copy), format_name.lower())
        except (igraph.InternalError, NotImplementedError, MemoryError) as error:
            cause = re.sub(r"^Error at \S+: | -- .*", "", str(error))
            raise ReadError(
                f"{path}: this {format_name} file cannot be read: {cause!r:.200}"
            ) from None


def _extract_graph(path: Path, graph: "igraph.Graph", label: str) -> ParsedGraph:
    """Convert `graph`, using the attribute `label` as ids if it is unique, else node numbers."""
    data, count = extract_igraph(graph), graph.vcount()
    nodes = _extract_attributes(path, graph.vs, "node")
    edges = _extract_attributes(path, graph.es, "edge")
    ids: Sequence[int | str] = range(1, count + 1)
    cells = pa.chunked_array([np.arange(1, count + 1)])
    if label in nodes.header and are_distinct(nodes[label], False):
        ids, cells = graph.vs[label], nodes[label]
    elif "id" in nodes.header and pa.types.is_floating(nodes["id"].type):
        numbers = np.nan_to_num(nodes["id"].to_numpy()).astype(int)
        ids, cells = numbers.tolist(), pa.chunked_array([numbers])
    nodes.columns["id"] = cells
    return ParsedGraph(ids, data.ends, nodes, edges, crs=data.crs)


def _extract_attributes(
    path: Path, items: "igraph.VertexSeq | igraph.EdgeSeq", unit: str
) -> RecordTable:
    names = items.attributes()
    cells = [_to_column(items[name]) for name in names]
    return RecordTable(
        path, names, cells, np.arange(len(items)) + 1, unit, f"{path}, {unit} attributes"
    )


def _to_column(values: list[float] | list[str]) -> ArrowColumn:
    if values and isinstance(values[0], float):
        return pa.chunked_array([np.array(values, float)])
    return make_text_column([value if type(value) is str else str(value or "") for value in values])
