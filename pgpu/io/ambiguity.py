"""The rules that refuse a table with more than one reading. Each error names the remedy."""

import contextlib
import itertools
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgpu.io.detection import FORMAT_OPTIONS
from pgpu.io.ids import NUMBER_PATTERN, is_number
from pgpu.io.layout import HEADER_REMEDY
from pgpu.io.records import ArrowColumn, ReadError, RecordTable, is_missing, make_text_column
from pgpu.io.table import TableLayout
from pgpu.runtime.arrays import Floats, Ints

_COLUMN_REMEDY = (
    "give the names or numbers of the columns to --source-column and --target-column, with "
    f"--header, --no-header or --delimiter if needed, or give --format ({FORMAT_OPTIONS})"
)
# A fraction, numbers with a space between, a stray delimiter, or an unclosed bracket.
_FRAGMENT_PATTERN = r"^-?\d*[.,]\d*[1-9]\d*$|^\d+ \d|[,;]$|^[(\[{][^)\]}]*$"
_WEIGHT_PATTERN = r"^[+−-]?[.,]?\d[\d.,'\p{Zs}]*([eE][+-]?\d+)?$"
_SPREADSHEET_ERROR_PATTERN = r"^#([A-Z/0]+[!?]|N/A)$"
_SECTION_MARKER = re.compile(r"\n#( \S+)?\n+[^#%\s]")


def validate_shape(edges: RecordTable, names: list[str], has_unknown_header: bool) -> None:
    """Require that the unrecognized columns `names` are two, or three with numbers in the last."""
    if has_unknown_header and len(names) > 2:  # It may name an id before the endpoints.
        problem = f"no header names 'source' and 'target', only {names!r:.200}"
        raise ReadError(f"{edges.header_location}: {problem}; {_COLUMN_REMEDY}")
    if len(names) not in (2, 3):
        problem = f"no header names 'source' and 'target', and rows have up to {len(names)} cells"
        raise ReadError(f"{edges.path}: {problem}; {_COLUMN_REMEDY}")
    if len(names) == 3 == len(edges.row_numbers):
        values = {cell for name in names for cell in edges[name].to_pylist()}
        if values <= {"0", "1", "0.0", "1.0"}:
            raise ReadError(f"{edges.path}: this may be an adjacency matrix; {_COLUMN_REMEDY}")
    for name in names[2:]:
        with contextlib.suppress(pa.ArrowInvalid):  # Plain numbers need no regex.
            edges[name].cast(pa.float64())
            return
        cells = pc.unique(edges[name])
        is_weight = pc.or_(pc.match_substring_regex(cells, _WEIGHT_PATTERN), is_missing(cells))
        invalid = cells.filter(pc.or_(pc.invert(is_weight), pc.equal(cells, "")))
        if len(invalid):
            problem = "no header names the ends, and the rows differ in width, or their third cell"
            record = pc.index(edges[name], invalid[0]).as_py()
            raise edges.make_error(record, f"{problem} is not a number; {_COLUMN_REMEDY}")


def validate_bare_rows(edges: RecordTable, body: str, ends: Ints) -> None:
    """Refuse rows without a header that are not clearly edges. `body` is their text."""
    remedy = "give --no-header if all rows are edges"
    if "#" in body and (marker := _SECTION_MARKER.search(body)):
        problem = f"{marker[0].split('\n')[1][:60]!r} may start a section, as in TGF or LGL"
        raise ReadError(f"{edges.path}: there is no header, and {problem}; {remedy}")
    for role, cells in edges.columns.items():
        problem = (
            f"{{}} may be a coordinate, a weight or part of a cell; see --delimiter, or {remedy}"
        )
        edges.reject_rows(pc.match_substring_regex(cells[:100], _FRAGMENT_PATTERN), role, problem)
    if len(ends) < 2:
        return
    first, second = ([column[k].as_py() for column in edges.cells] for k in (0, 1))
    is_size = str(len(ends) - 1) in first[1:] and first[0].isdecimal()
    is_size = is_size and (first[0] == first[1] or ends[0, 1] not in ends[1:])
    if is_size and float(first[0]) >= len(np.unique(ends[1:])):
        problem = "this may be an edge, or the numbers of nodes and edges"
        raise edges.make_error(0, f"{problem}; delete it, or {remedy}")
    # Names such as n7 and n12, or a and b, have one pattern.
    patterns = [{re.sub(r"\d+|^.$", "0", cell) for cell in row} for row in (first, second)]
    is_text = not any(map(is_number, first)) and patterns[0] != patterns[1]
    if is_text and not edges.comment_count and not np.isin(ends[0], ends[1:]).any():
        problem = f"neither of {first!r:.100} is in another row"
        raise edges.make_error(0, f"{problem}; {HEADER_REMEDY}")
    # The sources were numbered first, so these are all distinct or all equal.
    if len(first) == 3 and len(ends) > 4 and ends[-1, 0] == ends[:, 0].max() in (0, len(ends) - 1):
        second_ids, third_ids = map(pc.unique, edges.cells[1:])
        shared = pc.is_in(third_ids, second_ids).true_count
        if 2 * shared > max(len(second_ids), len(third_ids)):
            problem = "the ends may be columns 1 and 2, or 2 and 3, after an index"
            raise ReadError(f"{edges.path}: there is no header, and {problem}; {_COLUMN_REMEDY}")


def validate_header(edges: RecordTable, layout: TableLayout, ids: list[str]) -> None:
    """Refuse a header of conventional names if it, or a title above it, may be an edge."""
    titles = [layout.dialect.split(line) for line in edges.titles]
    names = [*edges.names.values(), *(row[0] for row in titles if len(row) == len(layout.names))]
    if names[0].lower() != "source" and (reused := set(names).intersection(ids)):
        problem = f"{min(reused)!r} is also a node, so this row may be an edge"
        raise ReadError(f"{edges.header_location}: {problem}; {HEADER_REMEDY}")


def validate_numeric_ids(
    edges: RecordTable, nodes: RecordTable | None, ids: list[str], ends: Ints
) -> None:
    """Where the other ids are numbers, refuse NA, and a word in a row that joins no other row."""
    words = list(itertools.islice(itertools.filterfalse(str.isdecimal, ids), 3))
    if not 0 < len(words) < min(3, len(ids) - 1):
        return
    remedy = "delete the row, or give --source-column and --target-column if it is a node"
    if not nodes and pc.all(is_missing(make_text_column(words))).as_py():
        for role, cells in edges.columns.items():
            edges.reject_rows(is_missing(cells), role, f"{{}} may be a missing id; {remedy}")
    for word in itertools.filterfalse(is_number, words):
        rows = np.flatnonzero((ends == (node := ids.index(word))).any(axis=1))
        adjacent_row_count = np.isin(ends, ends[rows]).any(axis=1).sum()
        if adjacent_row_count == (0 if nodes else 1):
            problem = f"{word!r:.60} is in no other row, and may start a row of units or totals"
            raise (nodes or edges).make_error(node if nodes else rows[0], f"{problem}; {remedy}")


def validate_last_node(nodes: RecordTable, points: Floats, ends: Ints) -> None:
    """Refuse a last node with no edge whose coordinates are the sums of those above it."""
    if len(points) > 2 and not nodes.columns["id"][-1].as_py().isdecimal():
        others, last = points[:-1], points[-1]
        with np.errstate(all="ignore"):
            is_sum = np.allclose(last, others.sum(axis=0), rtol=1e-6, atol=0)
        if is_sum and np.abs(last).max() > np.abs(others).max() and len(others) not in ends:
            problem = "has no edge, and its coordinates are the columns' sums; delete a row of"
            label = nodes.format_cell("id", -1)
            raise nodes.make_error(-1, f"{label} {problem} totals, or move a node's row up")


def drop_prefixed_rows(table: RecordTable, other_ids: list[ArrowColumn], delimiter: str) -> None:
    """Drop rows such as "#a,b" as comments, unless one of `other_ids` also starts with # or %."""
    if not table.has_prefixed_rows:
        return
    first = table.cells[0]
    if (prefixed := np.asarray(pc.match_substring_regex(first, "^[#%]"))).all():
        return
    prefixed = prefixed & ~np.asarray(pc.match_substring_regex(first, _SPREADSHEET_ERROR_PATTERN))
    is_numeric = all(
        pc.all(pc.match_substring_regex(cells.filter(~prefixed), NUMBER_PATTERN)).as_py()
        for cells in (first, *table.columns.values())
    )
    if prefixed.any() and not is_numeric:
        if any(pc.any(pc.match_substring_regex(each, "^[#%]")).as_py() for each in other_ids):
            return
        if delimiter != " ":
            problem = "this row may be data or a comment; give --comment none, or --comment '#'"
            raise table.make_error(prefixed.argmax(), problem)
    table.comment_count += table.drop_rows(prefixed)
