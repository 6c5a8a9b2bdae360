"""Read the formats that are tables: edges with an optional node table, segments, and SWC."""

import functools
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgpu.graph.simplification import ReadMetadata
from pgpu.io import ambiguity
from pgpu.io.columns import (
    ENDPOINT_COLUMNS,
    GEOMETRY_COLUMNS,
    ID_COLUMNS,
    POSITION_COLUMNS,
    UNNAMED_INDEX,
    ColumnGroup,
    choose_columns,
    find_columns,
    find_conventional_columns,
    find_segment_columns,
)
from pgpu.io.detection import SEGMENTS, InputFile, strip_compression_suffix
from pgpu.io.ids import index_nodes, normalize_integer_ids
from pgpu.io.layout import TableOptions, find_layout, is_pandas_header
from pgpu.io.records import ParsedGraph, ReadError, RecordTable
from pgpu.io.table import TableLayout, read_table

_COLUMN_NUMBER = re.compile(r"[1-9]\d?")  # "0" is a name, in pandas' default header.
_KONECT_MARKER = re.compile(r"%\s*(sym|asym|bip)\b")
# The rows of these formats can have the shape of an edge list.
_OTHER_SUFFIXES = (".adjlist", ".graph", ".metis", ".lgl", ".tgf")
_SWC_COLUMNS = ["id", "type", "x", "y", "z", "radius", "parent"]


def read_edge_list(
    file: InputFile,
    node_file: InputFile | None,
    options: TableOptions,
    user_columns: dict[str, str],
) -> ParsedGraph:
    """Read `file` and `node_file`. Column numbers in `user_columns` are replaced by names."""
    text, is_explicit = file.decode_text(), "source" in user_columns
    is_named_by_user = is_explicit and not _COLUMN_NUMBER.fullmatch(user_columns["source"])
    konect = _KONECT_MARKER.match(text)
    layout = _find_layout(file, text, options, ENDPOINT_COLUMNS, user_columns)
    is_bare = not (layout.has_header or is_explicit or konect)
    suffix = strip_compression_suffix(file.path).suffix.lower()
    if is_bare and options.header is None and suffix in _OTHER_SUFFIXES:
        problem = f"{suffix} files are not supported; give --no-header if this is an edge list"
        raise ReadError(f"{file.path}: {problem}")
    edges = read_table(file.path, text, layout, not (layout.has_header or is_bare))
    reading: ReadMetadata = {"header": layout.has_header}
    names = layout.names[layout.names[0] == UNNAMED_INDEX :]
    if file.format == SEGMENTS and not layout.is_named:
        _name_segment_columns(edges, len(names))
    elif not (layout.is_named or is_explicit):
        has_unknown_header = layout.has_header and not (options.header or is_pandas_header(names))
        ambiguity.validate_shape(edges, names[:2] if konect else names, has_unknown_header)
        user_columns |= dict(zip(ENDPOINT_COLUMNS.roles, names, strict=False))
    is_named = len(find_columns(edges.header, ENDPOINT_COLUMNS, user_columns)) == 2
    if file.format != SEGMENTS and (is_named or is_explicit or node_file):
        _assign_roles(edges, layout, ENDPOINT_COLUMNS, user_columns)
    nodes = node_file and _read_node_table(node_file, edges, options, user_columns)
    other_ids = [*edges.columns.values()][1:] + ([nodes.columns["id"]] if nodes else [])
    ambiguity.drop_prefixed_rows(edges, other_ids, layout.dialect.delimiter)
    tables = [edges, nodes] if nodes else [edges]
    reading["comments"] = sum(table.comment_count for table in tables)
    reading["titles"] = sum(len(table.titles) for table in tables)
    if not edges.columns:  # The endpoints of curves or segments become the nodes.
        return ParsedGraph([], np.empty((0, 2), np.int32), edges=edges, reading=reading)
    if konect and konect[1] == "bip" and not nodes:  # KONECT numbers each side from 1.
        for role, side in zip(ENDPOINT_COLUMNS.roles, ("left ", "right "), strict=True):
            edges.columns[role] = pc.utf8_replace_slice(edges.columns[role], 0, 0, side)
        reading["two_mode"] = True
    ids, ends = index_nodes(edges, nodes, normalize_integers=True)
    if options.header is None and is_bare and not nodes:
        ambiguity.validate_bare_rows(edges, text[layout.end :], ends)
    elif options.header is None and layout.is_named and not is_named_by_user:
        ambiguity.validate_header(edges, layout, ids)
    if not is_explicit and options.header is not False:
        ambiguity.validate_numeric_ids(edges, nodes, ids, ends)
    crs, blurred = (nodes.get_metadata(f"pgpu_{n}") if nodes else "" for n in ("crs", "blurred"))
    return ParsedGraph(ids, ends, nodes, edges, crs=crs, blurred=blurred, reading=reading)


def read_swc(file: InputFile, options: TableOptions) -> ParsedGraph:
    """Read each point as a node, joined to its parent. A negative parent marks a root."""
    text = file.decode_text()
    layout = find_layout(file.path, text, options._replace(comment="#"), lambda names: 0)
    if len(layout.names) < len(_SWC_COLUMNS):
        raise ReadError(f"{file.path}: a row of SWC has the cells {', '.join(_SWC_COLUMNS)}")
    nodes = read_table(file.path, text, layout._replace(names=_SWC_COLUMNS), True)
    nodes.assign_role("id", "id")
    edges = RecordTable(file.path, [], [], nodes.row_numbers, "row", str(file.path))
    edges.columns = {"source": nodes["parent"], "target": nodes["id"]}
    edges.drop_rows(pc.starts_with(nodes["parent"], "-"))
    ids, ends = index_nodes(edges, nodes, normalize_integers=True)
    return ParsedGraph(ids, ends, nodes, reading={"comments": nodes.comment_count})


def _name_segment_columns(edges: RecordTable, column_count: int) -> None:
    """Name the last `column_count` columns x1, y1, any z1, and so on, and drop any index."""
    if column_count not in (4, 6):
        raise ReadError(f"{edges.path}: segments have 4 or 6 cells in a row, not {column_count}")
    edges.header = [axis + end for end in "12" for axis in "xyz"[: column_count // 2]]
    edges.cells = edges.cells[-column_count:]


def _find_layout(
    file: InputFile,
    text: str,
    options: TableOptions,
    group: ColumnGroup,
    user_columns: dict[str, str],
) -> TableLayout:
    """Find the layout of the table that holds `group`, and resolve its column numbers."""
    other = GEOMETRY_COLUMNS if group is ENDPOINT_COLUMNS else POSITION_COLUMNS
    by_number = all(_COLUMN_NUMBER.fullmatch(user_columns.get(role, "")) for role in group.roles)
    user_names = {} if by_number else user_columns

    def count_roles(names: list[str]) -> int:
        found = [(len(find_columns(names, each, user_names)), each) for each in (group, other)]
        segment_count = len(find_segment_columns(names)) * (group is ENDPOINT_COLUMNS)
        return sum(count for count, each in found if count == len(each.roles)) + segment_count

    layout = find_layout(file.path, text, options, count_roles)
    roles = ("source", "target", "geometry") if group is ENDPOINT_COLUMNS else ("id", "x", "y", "z")
    for role in roles if by_number else ():
        number = user_columns.get(role, "")
        if _COLUMN_NUMBER.fullmatch(number) and int(number) <= len(layout.names):
            user_columns[role] = layout.names[int(number) - 1]
    return layout


def _assign_roles(
    table: RecordTable, layout: TableLayout, group: ColumnGroup, user_columns: Mapping[str, str]
) -> None:
    """Assign the roles of `group`, and drop header rows repeated by concatenating files."""
    if not (chosen := choose_columns(table.header, group, user_columns, table.header_location)):
        options = " and ".join(f"--{role}-column" for role in group.roles)
        problem = f"no header names {' and '.join(map(repr, group.roles))}"
        raise ReadError(f"{table.path}: {problem}; give names or numbers to {options}")
    for role, name in chosen.items():
        table.assign_role(role, name)
    if layout.is_named and table.header[1:] and not is_pandas_header(table.header):
        matches = [pc.equal(table[name], name) for name in {*chosen.values(), table.header[1]}]
        is_header = functools.reduce(pc.and_, matches)
        if all(match.equals(is_header) for match in matches):  # Otherwise the names are ids.
            table.drop_rows(is_header)


def _read_node_table(
    file: InputFile, edges: RecordTable, options: TableOptions, user_columns: dict[str, str]
) -> RecordTable:
    text = file.decode_text()
    if not re.match(r"0\W1\W2\n", text):  # Otherwise `header` describes only the edge table.
        options = options._replace(header=None)
    layout = _find_layout(file, text, options, ID_COLUMNS, user_columns)
    nodes = read_table(file.path, text, layout, "id" in user_columns and not layout.has_header)
    if "id" not in user_columns:
        if len(nodes.header) == 3 and (not layout.has_header or is_pandas_header(nodes.header)):
            user_columns |= dict(zip(("id", "x", "y"), nodes.header, strict=True)) | user_columns
        elif len(candidates := find_conventional_columns(nodes.header, ID_COLUMNS)) > 1:
            # Prefer the first id column that contains the endpoints.
            ends = [cells[:1000].combine_chunks() for cells in edges.columns.values()]
            sample = normalize_integer_ids(pa.chunked_array(ends))
            for (name,) in candidates:
                if pc.is_in(sample, normalize_integer_ids(nodes[name])).to_numpy().all():
                    user_columns["id"] = name
                    break
    _assign_roles(nodes, layout, ID_COLUMNS, user_columns)
    ambiguity.drop_prefixed_rows(nodes, [*edges.columns.values()], layout.dialect.delimiter)
    return nodes
