"""Find a table's delimiter, quote character and header in its first lines."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pgpu.io.columns import ENDPOINT_COLUMNS, UNNAMED_INDEX, find_conventional_columns
from pgpu.io.ids import is_number
from pgpu.io.records import ReadError
from pgpu.io.table import Dialect, TableLayout

_MAX_HEADER_ROW = 100
_MAX_HEADER_LENGTH, _MAX_SAMPLE_LENGTH = 20_000, 1_000_000  # In characters.
_DELIMITERS = "\t;,| "  # In order of preference: ids and numbers often contain the later ones.
_SINGLE_QUOTED_CELL = re.compile(r"(?m)(?<![^\n\t;,| ])'[^'\n]*'(?![^\n\t;,| ])")
_NUMERIC_ROW = re.compile(r"\s*\d+[\t;,| ]+\d[\d\s.,;+-]*")
HEADER_REMEDY = "give --header if it is a header, or --no-header if it is not"


class TableOptions(NamedTuple):
    """The user's description of a table. None means detect, and "" means there is none."""

    delimiter: str | None = None
    quote: str | None = None
    comment: str | None = None
    header: bool | None = None


def find_layout(
    path: Path, text: str, options: TableOptions, count_roles: Callable[[list[str]], int]
) -> TableLayout:
    """Return the layout. `count_roles` counts the recognized names of a row, 0 for a non-header."""
    csv.field_size_limit(2**31 - 1)  # A geometry cell can exceed the default limit.
    sample = text[:_MAX_SAMPLE_LENGTH]
    quote = options.quote
    if quote is None:
        is_single = "'" in sample and '"' not in sample and _SINGLE_QUOTED_CELL.search(sample)
        quote = "'" if is_single else '"'
    dialect = Dialect(",", quote, options.comment)
    all_lines = (match[0] for match in re.finditer(r".*\n|.+", sample))
    lines = list(itertools.islice(all_lines, _MAX_HEADER_ROW))
    while lines and dialect.is_comment(lines[-1]) and (line := next(all_lines, "")):
        lines.append(line)
    lines += itertools.islice(all_lines, _MAX_HEADER_ROW)
    if lines[1:] and sum(map(len, lines)) == len(sample) < len(text):
        lines.pop()  # The sample ends within this line.
    delimiters, best, best_score = options.delimiter or _DELIMITERS, None, (0, False, False, False)
    for header in _iter_headers(lines, dialect, delimiters) if options.header is not False else ():
        if (count := count_roles(header.names)) and not _is_edge_row(header, lines):
            line = lines[header.row - 1]
            fitted, width = _fit_header(header, line, lines, delimiters)
            is_exact = bool(fitted and width == len(fitted.names))
            score = count, is_exact, header.dialect.delimiter != " ", not dialect.has_prefix(line)
            if fitted and score > best_score:
                best, best_score = fitted, score
                if count > 1 and all(score):
                    break
    return best or _find_unnamed_layout(path, lines, dialect, delimiters, options.header)


def is_pandas_header(row: Sequence[str]) -> bool:
    """Return whether `row` is pandas' default header: 0, 1 and so on."""
    names = row[1:] if row and row[0] in ("", UNNAMED_INDEX) else row
    return len(row) > 1 and all(name == str(k) for k, name in enumerate(names))


def _get_data_lines(lines: Sequence[str], dialect: Dialect) -> dict[int, str]:
    """Return the rows by line index. Those such as "#a,b" are included only if all are such."""
    rows = {
        k: dialect.strip_annotations(line)
        for k, line in enumerate(lines)
        if line.strip(_DELIMITERS + "\n") and not dialect.is_comment(line)
    }
    return {k: line for k, line in rows.items() if not dialect.has_prefix(line)} or rows


def _choose_delimiter(rows: list[str], dialect: Dialect, delimiters: str) -> Dialect:
    """Choose the first delimiter that splits the most `rows`."""
    dialects = [dialect._replace(delimiter=delimiter) for delimiter in delimiters]
    return max(dialects, key=lambda each: sum(len(each.split(row)) > 1 for row in rows))


def _iter_headers(lines: list[str], dialect: Dialect, delimiters: str) -> Iterator[TableLayout]:
    """Yield each line down to the first row of numbers, split by each delimiter."""
    ends = list(itertools.accumulate(map(len, lines)))
    comment_count = sum(1 for _ in itertools.takewhile(dialect.is_comment, lines))
    for first in range(len(lines))[max(comment_count - 50, 0) :][:_MAX_HEADER_ROW]:
        line, last = lines[first][:_MAX_HEADER_LENGTH], first
        if dialect.has_prefix(line):
            line = re.sub(r"^\s*(.)\1* *([\w ]+:\s)?", "", line)  # As in "# Columns: u v".
        elif dialect.quote and line.count(dialect.quote) % 2:  # A quoted name spans two lines.
            last = min(first + 1, len(lines) - 1)
            line += lines[last][:_MAX_HEADER_LENGTH]
        for each in (dialect._replace(delimiter=delimiter) for delimiter in delimiters):
            if (names := each.split(line)) and not names[-1].endswith((",", ";")):
                yield TableLayout(
                    [names[0] or UNNAMED_INDEX, *names[1:]], each, first + 1, ends[last]
                )
        if _NUMERIC_ROW.fullmatch(line) and not dialect.has_prefix(lines[first]):
            return


def _is_edge_row(header: TableLayout, lines: list[str]) -> bool:
    """Return whether a row such as "n1 n2" holds two ids that other rows use, one above it."""
    names, dialect = header.names[:2], header.dialect

    def find_names(part: list[str]) -> set[str]:
        rows = (dialect.split(line)[:2] for line in part if not dialect.has_prefix(line))
        return {cell for row in rows if row != names for cell in row} & set(names)

    return bool(find_names(lines[: header.row - 1])) and len(find_names(lines)) == 2


def _fit_header(
    header: TableLayout, line: str, lines: list[str], delimiters: str
) -> tuple[TableLayout | None, int]:
    """Return `header` adapted to the rows below, or None if it is prose, and the rows' width."""
    dialect, names = header.dialect, header.names
    rows = list(_get_data_lines(lines[header.row :][:20], dialect).values())
    if not rows:
        return header, len(names)
    if dialect.has_prefix(line):
        dialect = _choose_delimiter(rows, dialect, dialect.delimiter + delimiters)
    width = max(len(dialect.split(row)) for row in rows)
    if header.dialect.delimiter == " " and width < len(names):
        return None, width
    if not dialect.has_prefix(line):
        return _add_index_column(header, rows), width
    pairs = find_conventional_columns(names, ENDPOINT_COLUMNS)
    if header.dialect.delimiter == " " and pairs and not {*pairs} & {*itertools.pairwise(names)}:
        return None, width
    numbers = [str(k + 1) for k in range(len(names), width)]
    return header._replace(names=names + numbers, dialect=dialect), width


def _add_index_column(header: TableLayout, rows: list[str]) -> TableLayout:
    """Add an unnamed index column if rows start with quoted or sequential names (R, pandas)."""
    cells = [header.dialect.split(row) for row in rows]
    if not rows or any(len(row) != len(header.names) + 1 for row in cells):
        return header
    names = [row[0] for row in cells]
    quoted = all(row.startswith('"') for row in rows) and len(set(names)) == len(names)
    sequential = len(rows) >= 10 and any(
        all(name == str(k) for k, name in enumerate(names, first)) for first in (0, 1)
    )
    return header._replace(names=[UNNAMED_INDEX, *header.names]) if quoted or sequential else header


def _count_title_rows(table: list[list[str]]) -> int:
    """Count the leading rows that are text above rows of numbers, or else are single words."""
    numeric = [len(row) > 1 and all(map(is_number, row[:2])) for row in table]
    if numeric[-1] and all(numeric[(first := numeric.index(True)) :]):
        above = [row for row in table[:first] if len(row) == len(table[-1]) or len(row) == 1]
        cells = [cell for row in above for cell in row if cell]
        if len(set(cells)) == len(cells) and not any(map(is_number, cells)):
            return first
    is_title = (len(row) < 2 and not is_number("".join(row)) for row in table)
    return sum(1 for _ in itertools.takewhile(bool, is_title)) % len(table)


def _find_unnamed_layout(
    path: Path, lines: list[str], dialect: Dialect, delimiters: str, has_header: bool | None
) -> TableLayout:
    """Return the layout of a table whose header is missing or has no recognized names."""
    if not (rows := _get_data_lines(lines, dialect)):
        raise ReadError(f"{path}: the file is empty, apart from any comments")
    indices, texts = list(rows), list(rows.values())
    dialect = _choose_delimiter(texts[len(texts) // 4 :], dialect, delimiters)
    table = [dialect.split(text) or [""] for text in texts]
    start = next((k for k, row in enumerate(table[:5]) if row[:2] == ["", "0"]), None)
    if start is None or has_header is False:
        start = _count_title_rows(table)
        # Text directly above numbers, and as wide, is a header.
        if start and len(table[start - 1]) == max(len(table[-1]), 2):
            start, has_header = start - 1, has_header is not False
    names, row = [table[start][0] or UNNAMED_INDEX, *table[start][1:]], indices[start] + 1
    header = TableLayout(names, dialect, row, sum(map(len, lines[:row])), is_named=False)
    header = _add_index_column(header, texts[start + 1 :])
    if has_header is None and is_pandas_header(names):
        columns = zip(*table[start + 1 :], strict=False)
        is_text = [not any(map(str.isdecimal, cells)) for cells in columns]
        has_header = header.names[0] == UNNAMED_INDEX or any(is_text[: 1 if len(table) < 10 else 9])
        if not has_header and dialect.delimiter in ",;" and not dialect.has_prefix(lines[0]):
            problem = f"{texts[start].strip()!r} may be data, or the header that pandas writes"
            raise ReadError(f"{path}, row {row}: {problem}; {HEADER_REMEDY}")
    if has_header:
        return header
    row = indices[start] if start else 0
    while dialect.is_comment(lines[row]):
        row += 1
    names = [str(k + 1) for k in range(max(map(len, table[start:])))]
    return TableLayout(names, dialect, row, sum(map(len, lines[:row])), False, False)
