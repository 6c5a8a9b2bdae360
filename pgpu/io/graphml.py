"""Read one GraphML graph with expat, with a column for each attribute and for yEd's geometry."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np

from pgpu.io.detection import InputFile
from pgpu.io.ids import index_nodes
from pgpu.io.records import (
    ParsedGraph,
    ReadError,
    RecordTable,
    make_text_column,
    validate_table_size,
)

_TAGS = ("graph", "node", "edge", "hyperedge", "key", "default", "data", "port")
_YED_COLUMN = "yEd"  # The name of the node and edge columns that hold yEd's geometry.


@dataclass(slots=True)
class _Elements:
    """The elements that have one tag.

    ids: each node's id, or each edge's source and then its target.
    texts: for each key, the text of the <data> child by element index.
    points: yEd's bounding box centres or bend points, as "x y", by element index.
    """

    line_numbers: list[int] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    texts: dict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    points: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))


def read_graphml(file: InputFile) -> ParsedGraph:
    elements, keys, groups = _parse_document(file.path, file.data)
    if not elements["graph"].line_numbers:
        raise ReadError(f"{file.path}: this is XML, but not GraphML with a <graph>")
    graph, nodes, edges = (_build_table(file, tag, each, keys) for tag, each in elements.items())
    nodes.columns["id"] = make_text_column(elements["node"].ids)
    for offset, role in enumerate(("source", "target")):
        edges.columns[role] = make_text_column(elements["edge"].ids[offset::2])
    ids, ends = index_nodes(edges, nodes, normalize_integers=False)
    if centres := elements["node"].points:
        points = [f"POINT ({centres[k][0]})" if k in centres else "" for k in range(len(ids))]
        curves = [""] * len(ends)
        for edge, bends in elements["edge"].points.items():
            source, target = (centres[node][:1] for node in ends[edge])
            if source and target:
                curves[edge] = f"LINESTRING ({', '.join(source + bends + target)})"
        for table, texts in ((nodes, points), (edges, curves)):
            table.header.append(_YED_COLUMN)
            table.cells.append(make_text_column(texts))
    crs, blurred = graph.get_metadata("crs"), graph.get_metadata("blurred")
    parsed = ParsedGraph(ids, ends, nodes, edges, crs=crs, blurred=blurred)
    return parsed.drop_groups(np.isin(np.arange(len(ids)), groups))


def _build_table(
    file: InputFile, tag: str, elements: _Elements, keys: list[dict[str, str]]
) -> RecordTable:
    """Return a column for each attribute name. Keys may share one: NetworkX has a key per type."""
    name_by_key = {key["id"]: key.get("attr.name") or key["id"] for key in keys}
    defaults: dict[str, str] = {}
    for key in keys:
        if key.get("for", "all") in (tag, "all"):
            defaults.setdefault(name_by_key[key["id"]], key.get("default", ""))
    columns: dict[str, dict[int, str]] = {name: {} for name in defaults}
    for key_id, texts in elements.texts.items():  # Neo4j uses keys that it never declares.
        columns.setdefault(name_by_key.get(key_id, key_id), {}).update(texts)
    indices = range(len(elements.line_numbers))
    validate_table_size(file.path, len(indices), len(columns), len(file.data))
    cells = [
        make_text_column(list(map(texts.get, indices, itertools.repeat(defaults.get(name, "")))))
        for name, texts in columns.items()
    ]
    line_numbers, location = np.array(elements.line_numbers), f"{file.path}, {tag} attributes"
    return RecordTable(file.path, list(columns), cells, line_numbers, "line", location)


def _parse_document(
    path: Path, data: bytes
) -> tuple[dict[str, _Elements], list[dict[str, str]], list[int]]:
    """Return the elements by tag, each <key>'s attributes, and the nodes that contain a graph."""
    elements = {tag: _Elements() for tag in ("graph", "node", "edge")}
    graphs, nodes, edges = elements.values()
    keys: list[dict[str, str]] = []
    groups: list[int] = []
    native_tags: dict[str, str] = {}  # The qualified tags in the root's namespace.
    # For each open element: the enclosing graph, node or edge as (elements, index), whether its
    # children are part of the graph's structure, and the dict and key that receive its text.
    stack: list[tuple[Any, int, bool, Any, Any]] = [(None, 0, True, None, None)]
    chunks: list[str] = []
    parser = expat.ParserCreate(namespace_separator=" ")

    def make_error(problem: str) -> ReadError:
        return ReadError(f"{path}, line {parser.CurrentLineNumber}: {problem}")

    def start_root(name: str, attributes: dict[str, str]) -> None:
        namespace, space, tag = name.rpartition(" ")
        parser.StartElementHandler = start_element
        native_tags.update({namespace + space + each: each for each in _TAGS})
        stack.append((None, 0, tag in ("graphml", "graph"), None, None))
        if tag == "graph":
            start_element(name, attributes)

    def start_element(name: str, attributes: dict[str, str]) -> None:
        owner, index, is_structure, _, _ = stack[-1]
        tag = native_tags.get(name) if is_structure else None
        if tag == "data" and owner:
            chunks.clear()
            stack.append((owner, index, False, owner.texts[attributes.get("key", "")], index))
        elif tag in elements:
            if tag == "edge":
                edges.ids += attributes.get("source", ""), attributes.get("target", "")
            elif tag == "node":
                nodes.ids.append(attributes.get("id", ""))
            elif owner is nodes:
                groups.append(index)
            elif not owner and graphs.line_numbers:
                raise make_error("a second <graph>; save one graph to a file")
            owner = elements[tag]
            stack.append((owner, len(owner.line_numbers), True, None, None))
            owner.line_numbers.append(parser.CurrentLineNumber)
        elif tag == "key":
            keys.append({"id": ""} | attributes)
            stack.append((None, 0, True, None, None))
        elif tag == "default" and keys:
            chunks.clear()
            stack.append((None, 0, False, keys[-1], "default"))
        elif tag == "hyperedge":
            raise make_error("a hyperedge is not an edge between two nodes")
        else:
            yed_tag = "Geometry" if owner is nodes else "Point"
            if owner and "x" in attributes and name.rpartition(" ")[2] == yed_tag:
                owner.points[index].append(format_centre(attributes))
            stack.append((None if tag == "port" else owner, index, False, None, None))

    def format_centre(box: dict[str, str]) -> str:
        try:
            x, y, width, height = (float(box.get(k) or 0) for k in ("x", "y", "width", "height"))
        except ValueError:
            raise make_error("yEd's x, y, width and height must be numbers") from None
        return f"{x + width / 2} {y + height / 2}"

    def end_element(name: str) -> None:
        _, _, _, texts, key = stack.pop()
        if texts is not None:
            texts[key] = "".join(chunks).strip()

    def reject_entity(*declaration: object) -> None:
        raise make_error("entity declarations are not supported")

    parser.StartElementHandler, parser.EndElementHandler = start_root, end_element
    parser.CharacterDataHandler, parser.EntityDeclHandler = chunks.append, reject_entity
    parser.buffer_text = True
    try:
        parser.Parse(data, True)
    except ReadError:
        raise
    except expat.ExpatError as error:
        raise make_error(f"this is not XML: {expat.ErrorString(error.code)}") from None
    except (LookupError, ValueError) as error:  # The declared encoding is unknown to expat.
        raise ReadError(f"{path}: {error}; save this XML as UTF-8") from None
    return elements, keys, groups
