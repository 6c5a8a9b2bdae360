"""Parse a delimited table, as saved by a program or a spreadsheet."""

import array
import csv
import functools
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pgpu.io.records import ArrowColumn, ReadError, RecordTable, validate_table_size
from pgpu.runtime.arrays import Ints

_COMMENT_START = re.compile(r"\s*[#%]+([\s=*-]|$)")  # "#a" may be an id.
_NETWORKX_ATTRIBUTES = re.compile(r"(?m)[ \t,;]\{('.*+|\} *)$")
_TRAILING_COMMENT = re.compile(r'(?m)[ \t][#%] [^"\n]*+')
_PADDING = set("\"' \t\v\f\x1c\x1d\x1e\x1f")  # An ASCII table without these needs no trimming.


class Dialect(NamedTuple):
    """`delimiter` " " is any run of blanks. `comment` None is # or %, where it starts no id."""

    delimiter: str
    quote: str
    comment: str | None

    @property
    def prefixes(self) -> tuple[str, ...]:
        return tuple("#%" if self.comment is None else self.comment)

    def has_prefix(self, line: str) -> bool:
        return line.lstrip().startswith(self.prefixes)

    def is_comment(self, line: str) -> bool:
        return bool(_COMMENT_START.match(line)) if self.comment is None else self.has_prefix(line)

    def strip_annotations(self, text: str) -> str:
        """Remove NetworkX's attribute dicts and trailing comments from rows without a header."""
        if "{" in text:
            text = _NETWORKX_ATTRIBUTES.sub("", text)
        if self.comment != "" and (" # " in text or " % " in text or "\t# " in text):
            text = _TRAILING_COMMENT.sub("", text)
        return text

    def parse_rows(self, lines: Iterable[str], strict: bool) -> Iterator[list[str]]:
        return csv.reader(
            (line.replace("\t", " ").strip(" ") for line in lines)
            if self.delimiter == " "
            else lines,
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )

    def split(self, line: str) -> list[str]:
        """Split `line` into cells, dropping trailing empty ones."""
        cells = [cell.strip() for cell in next(self.parse_rows([line.replace("\n", " ")], False))]
        while cells and not cells[-1]:
            cells.pop()
        return cells


class TableLayout(NamedTuple):
    """The columns of a table, and where its rows start.

    names: the column names, or their 1-based numbers if there is no header.
    row: the 1-based row of the header, or of the last line before the data.
    end: the offset of the text after that row.
    is_named: whether the header has recognized names.
    """

    names: list[str]
    dialect: Dialect
    row: int
    end: int
    has_header: bool = True
    is_named: bool = True


def read_table(path: Path, text: str, layout: TableLayout, allow_extra_cells: bool) -> RecordTable:
    """Parse the rows below `layout.end`, without empty rows and unambiguous comments."""
    dialect = layout.dialect
    body, comment_count, has_prefixed_rows = _strip_comments(text[layout.end :], layout)
    validate_table_size(path, body.count("\n"), len(layout.names), len(body))
    if not layout.is_named or dialect.delimiter == " ":
        body = dialect.strip_annotations(body)
    if not re.fullmatch(r"\S\n", body[-2:]):  # Avoid copying the text unless necessary.
        body = body.rstrip() + "\n"
    if dialect.delimiter == " " and not (dialect.quote and dialect.quote in body):
        body = collapse_blanks(body.encode()).decode()
    parsed = _parse_regular(body, layout)
    cells, rows = parsed or _parse_ragged(path, body, layout, allow_extra_cells)
    if not body.isascii() or any(char in body for char in _PADDING - {dialect.delimiter}):
        cells = [pc.utf8_trim_whitespace(column) for column in cells]
    if any(prefix in body for prefix in dialect.prefixes):  # A trailing comment after a number.
        cells[-1] = pc.replace_substring_regex(cells[-1], r"^([\d.eE+-]+)\s+[#%]\s.*", r"\1")
    header_location = f"{path}, row {layout.row}" if layout.has_header else str(path)
    table = RecordTable(path, layout.names, cells, rows, "row", header_location)
    table.decimal_comma, table.has_prefixed_rows = dialect.delimiter == ";", has_prefixed_rows
    table.drop_rows(functools.reduce(pc.and_, (pc.equal(column, "") for column in cells)))
    above = text[: layout.end].split("\n")[: layout.row - layout.has_header]
    above = [line for line in above if line.strip(" \t,;|")]
    table.titles = [line for line in above if not dialect.has_prefix(line)]
    table.comment_count = comment_count + len(above) - len(table.titles)
    return table


def _strip_comments(body: str, layout: TableLayout) -> tuple[str, int, bool]:
    """Blank the comments. Return the text, their count, and whether rows such as "#a,b" remain."""
    dialect, count, has_prefixed_rows = layout.dialect, 0, False

    def replace_comment(match: re.Match[str]) -> str:
        nonlocal count, has_prefixed_rows
        if (line := match["line"]) is None:
            return match[0]
        width = len(layout.names)
        if not dialect.is_comment(line) and min(2, width) <= len(dialect.split(line)) <= width:
            has_prefixed_rows = True
            return line
        count += 1
        return ""

    # The regex is slow, so stop after the last comment prefix.
    if (last := max(map(body.rfind, dialect.prefixes), default=-1)) < 0:
        return body, 0, False
    quote, prefixes = re.escape(dialect.quote or "\0"), re.escape("".join(dialect.prefixes))
    quoted_cell = rf"(?<![^{re.escape(dialect.delimiter)}\t \n])({quote}[^{quote}]*+{quote})++"
    stop = len(body) if dialect.quote in body else body.find("\n", last) + 1 or len(body)
    head = re.sub(
        rf"(?m){quoted_cell}|^[ \t]*+(?P<line>[{prefixes}].*)", replace_comment, body[:stop]
    )
    return head + body[stop:], count, has_prefixed_rows


def collapse_blanks(data: bytes) -> bytes:
    """Replace each run of spaces and tabs with one space, and remove those at a line's ends."""
    chars = np.frombuffer(data.replace(b"\t", b" ").strip(b" "), np.uint8)
    left, right = slice(None, -1), slice(1, None)
    # Drop the spaces that follow whitespace, and then those that precede it.
    for current, neighbour in ((right, left), (left, right)):
        is_kept = chars != ord(" ")
        is_kept[current] |= chars[neighbour] > ord(" ")
        chars = chars if is_kept.all() else chars[is_kept]
    return chars.tobytes()


def _parse_regular(body: str, layout: TableLayout) -> tuple[list[ArrowColumn], Ints] | None:
    """Parse with Arrow, which is faster. Return None unless each line is one complete row."""
    delimiter, quote, _ = layout.dialect
    line_count, names = body.count("\n"), list(map(str, range(len(layout.names))))
    has_padded_quote = quote and quote in body and f"{delimiter} {quote}" in body
    if has_padded_quote or len(body) < line_count * len(names):
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char=quote or False, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    row_numbers = np.arange(line_count) + layout.row + 1
    return (table.columns, row_numbers) if len(table) == line_count else None


def _parse_ragged(
    path: Path, body: str, layout: TableLayout, allow_extra_cells: bool
) -> tuple[list[ArrowColumn], Ints]:
    """Parse row by row with `csv`, for tables that `_parse_regular` cannot handle."""
    width, rows = len(layout.names), array.array("q")

    def iter_rows() -> Iterator[list[str]]:
        row = layout.row
        try:
            for row, cells in enumerate(
                layout.dialect.parse_rows(io.StringIO(body), True), layout.row + 1
            ):
                if len(cells) > width and not allow_extra_cells and "".join(cells[width:]).strip():
                    expected = "under a header of" if layout.has_header else "where others have"
                    raise ReadError(
                        f"{path}, row {row}: {len(cells)} cells {expected} {width}; quote each "
                        f"cell that contains {layout.dialect.delimiter!r}, or give --quote"
                    )
                if cells:
                    rows.append(row)
                    yield cells
        except csv.Error as error:
            problem = f"a quoted cell is not closed where it ends ({error}); see --quote"
            raise ReadError(f"{path}, row {row + 1}: {problem}") from None

    chunks: list[list[ArrowColumn]] = [[] for _ in layout.names]
    for batch in itertools.batched(iter_rows(), 2**14):
        for k, chunk in enumerate(chunks):
            texts = [cells[k] if k < len(cells) else "" for cells in batch]
            chunk.append(pa.array(texts, pa.large_string()))
    return [pa.chunked_array(chunk, pa.large_string()) for chunk in chunks], np.asarray(rows)
