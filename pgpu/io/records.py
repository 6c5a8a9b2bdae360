"""The common output of all readers: a file's nodes and edges as named columns."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, SupportsInt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgpu.errors import PgpuError
from pgpu.graph.curves import Bools, Polylines
from pgpu.graph.simplification import ReadMetadata
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.limits import get_available_memory, require_memory

MAX_ELEMENT_COUNT = 400_000_000  # Applies to nodes and to input edges.
MAX_COLUMN_COUNT = 2_000
# pyarrow has no type stubs. A chunked array of strings, with "" for an empty cell, or of floats.
type ArrowColumn = Any
# An Arrow or NumPy array of booleans.
type RowMask = Any
# Common representations of a missing value.
_MISSING_VALUES = ("", "nan", "NaN", "NAN", "None", "NA", "N/A", "n/a", "#N/A", "<NA>")
_MISSING_VALUES_SQL = ("NULL", "null", r"\N")


class ReadError(PgpuError, ValueError):
    """An invalid or ambiguous file. The message names the file, the location and the cause."""


def make_text_column(texts: Sequence[str]) -> ArrowColumn:
    return pa.chunked_array([pa.array(texts, pa.large_string())])


def is_missing(cells: ArrowColumn) -> RowMask:
    if pa.types.is_floating(cells.type):
        return pc.is_nan(cells)
    return pc.is_in(cells, pa.array(_MISSING_VALUES + _MISSING_VALUES_SQL, cells.type))


def get_first_value(cells: ArrowColumn) -> str:
    """Return the first non-missing value of `cells`, or ""."""
    for part in (cells[:100], cells):
        if (row := pc.index(is_missing(part), False).as_py()) >= 0:
            return str(part[row].as_py())
    return ""


def validate_counts(path: Path, node_count: int, edge_count: int, bytes_per_node: int = 16) -> None:
    if not node_count:
        raise ReadError(f"{path}: the network has no nodes")
    if max(node_count, edge_count) > MAX_ELEMENT_COUNT:
        size = f"{node_count:,} nodes and {edge_count:,} edges"
        raise ReadError(f"{path}: {size} exceeds the limit of {MAX_ELEMENT_COUNT:,} of each")
    if node_count > 10**5:  # A short file can declare any number of nodes.
        require_memory(f"reading {path}", bytes_per_node * node_count, get_available_memory())


def validate_table_size(path: Path, row_count: int, column_count: int, file_size: int) -> None:
    """Refuse a table whose empty cells would take far more memory than its file."""
    if column_count > MAX_COLUMN_COUNT or row_count * column_count > 10**7 + 20 * file_size:
        limit = f"the limit is {MAX_COLUMN_COUNT:,}, and 20 cells for each byte of the file"
        raise ReadError(f"{path}: {column_count:,} columns or attributes are too many; {limit}")


@dataclass
class RecordTable:
    """The nodes or the edges of a file.

    header, cells: the name and the cells of each column or attribute.
    row_numbers: the location of each record, in `unit`s such as "row" or "line".
    header_location: the location of the header, for error messages.
    columns, names: the cells and the name of the column assigned to each role, such as "source".
    decimal_comma: whether "1,234" means 1.234. If False, such a number is ambiguous.
    titles, comment_count: the lines above the table, and the number of comments.
    has_prefixed_rows: whether an unquoted row starts with # or %, and may be a comment.
    """

    path: Path
    header: list[str]
    cells: list[ArrowColumn]
    row_numbers: Ints
    unit: str
    header_location: str
    columns: dict[str, ArrowColumn] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    decimal_comma: bool = False
    titles: Sequence[str] = ()
    comment_count: int = 0
    has_prefixed_rows: bool = False

    def __getitem__(self, name: str) -> ArrowColumn:
        return self.cells[self.header.index(name)]

    def get_metadata(self, name: str) -> str:
        """Return the graph-level value stored in the column `name`, or ""."""
        return get_first_value(self[name]) if name in self.header else ""

    def assign_role(self, role: str, name: str) -> None:
        self.columns[role], self.names[role] = self[name], name

    def drop_rows(self, mask: RowMask) -> int:
        """Drop the records selected by `mask`, and return their count."""
        if (mask := np.asarray(mask)).any():
            self.cells = [column.filter(~mask) for column in self.cells]
            self.columns = {role: cells.filter(~mask) for role, cells in self.columns.items()}
            self.row_numbers = self.row_numbers[~mask]
        return int(np.count_nonzero(mask))

    def format_location(self, record: SupportsInt) -> str:
        return f"{self.unit} {self.row_numbers[int(record)]}"

    def format_cell(self, role: str, record: SupportsInt) -> str:
        """Return the cell quoted and truncated, so that it is safe to print."""
        text = str(self.columns[role][int(record)].as_py())
        return repr(text if len(text) <= 60 else text[:60] + "…")

    def make_error(self, record: SupportsInt, problem: str) -> ReadError:
        return ReadError(f"{self.path}, {self.format_location(record)}: {problem}")

    def reject_rows(self, invalid: RowMask, role: str, problem: str) -> None:
        """Raise for the first `invalid` record, if any. `{}` in `problem` becomes its cell."""
        if (invalid := np.asarray(invalid)).any():
            record = invalid.argmax()
            raise self.make_error(record, problem.replace("{}", self.format_cell(role, record), 1))


class ParsedGraph(NamedTuple):
    """A parsed file. `ends` holds indices into `ids`, with shape (input edges, 2).

    nodes, edges: the tables to search for positions and curves.
    points, lines: the positions and curves, for a format that stores them directly.
    crs: the coordinate system that the file declares.
    reading: other metadata, such as the comment count.
    """

    ids: Sequence[Hashable]
    ends: Ints
    nodes: RecordTable | None = None
    edges: RecordTable | None = None
    points: Floats | None = None
    lines: Polylines | None = None
    crs: str = ""
    blurred: str = ""
    reading: ReadMetadata | None = None

    def drop_groups(self, is_group: Bools) -> "ParsedGraph":
        """Drop the nodes in the mask `is_group`, such as yEd's boxes, unless they have an edge."""
        if not is_group.any() or self.nodes is None:
            return self
        kept = ~is_group
        kept[self.ends] = True
        ids, ends = list(itertools.compress(self.ids, kept)), (np.cumsum(kept) - 1)[self.ends]
        return self._replace(ids=ids, ends=ends, reading={"groups": self.nodes.drop_rows(~kept)})
