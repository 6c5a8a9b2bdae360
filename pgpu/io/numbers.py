"""Parse coordinate strings as correctly rounded floats."""

import contextlib
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgpu.io.records import ArrowColumn, RecordTable, RowMask, is_missing
from pgpu.runtime.arrays import Floats

HEX_FLOAT_PATTERN = r"[+-]?0x[\da-f]+\.?[\da-f]*p[+-]?\d{1,4}"  # As graph-tool writes a float.


def _build_number_pattern(point: str, separator: str) -> str:
    integer_part = rf"(\d+|[1-9]\d{{0,2}}([{separator} '’\x{{a0}}\x{{202f}}]\d{{3}})+)"
    return rf"^[+-]?({integer_part}([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?$"


def read_coordinates(table: RecordTable, roles: Sequence[str]) -> Floats:
    """Parse the columns `roles` as a (records, roles) array, with NaN for a missing value."""
    columns = [table.columns[role] for role in roles]
    if len({column.type for column in columns}) > 1:
        columns = [column.cast(pa.large_string()) for column in columns]
    cells = pa.chunked_array([chunk for each in columns for chunk in each.chunks], columns[0].type)

    def reject_cells(invalid: RowMask, reason: str) -> None:
        if (invalid := np.asarray(invalid).reshape(len(roles), -1)).any():
            record, axis = divmod(int(invalid.T.argmax()), len(roles))
            owner = f"node {table.format_cell('id', record)}" if "id" in table.columns else "it"
            cell = f"{roles[axis]} = {table.format_cell(roles[axis], record)}"
            raise table.make_error(record, f"{owner} has {cell}, {reason}")

    missing = is_missing(cells)
    if not pa.types.is_floating(cells.type):
        cells = pc.if_else(missing, "0", cells) if pc.any(missing).as_py() else cells
        cells = _parse_floats(cells, table.decimal_comma, reject_cells)
    values = np.where(missing, np.nan, cells)
    reject_cells(~np.isfinite(values) & ~np.asarray(missing), "which is not a finite number")
    return np.ascontiguousarray(values.reshape(len(roles), -1).T)


def _parse_floats(
    cells: ArrowColumn, decimal_comma: bool, reject_cells: Callable[[RowMask, str], None]
) -> ArrowColumn:
    """Parse `cells` with the one decimal mark under which every cell is a number."""
    if not decimal_comma:
        with contextlib.suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64())
    if pc.all(pc.match_substring_regex(cells, f"^({HEX_FLOAT_PATTERN}|0)$")).as_py():
        with contextlib.suppress(OverflowError):
            return pa.array(map(float.fromhex, cells.to_pylist()), pa.float64())
    cells = pc.replace_substring(cells, "−", "-")
    with_point, with_comma = (
        np.asarray(pc.match_substring_regex(cells, _build_number_pattern(*marks)))
        for marks in (".,", ",.")
    )
    reject_cells(~with_point & ~with_comma, "which is not a number")
    comma = with_comma.sum() > with_point.sum()
    reject_cells(~(with_comma if comma else with_point), "but other cells use another decimal mark")
    if with_point.all() and with_comma.all():
        commas, points = (np.asarray(pc.match_substring(cells, mark)) for mark in ",.")
        reason = "which may have decimals or thousands; write it with a fourth decimal, or no mark"
        if not (comma := decimal_comma and not points.any()):
            reject_cells(commas | (points & (decimal_comma and not points.all())), reason)
    mark = "," if comma else "."
    digits = pc.replace_substring_regex(cells, rf"[^\deE+{mark}-]", "")
    return pc.replace_substring(digits, mark, ".").cast(pa.float64())
