"""Map the node ids of a file to indices."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pgpu.io.columns import ENDPOINT_COLUMNS
from pgpu.io.records import ArrowColumn, RecordTable
from pgpu.runtime.arrays import Ints

NUMBER_PATTERN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# An integer formatted as a float by R, pandas or NumPy. "12e3" is excluded: it may be a hash.
_FLOAT_INTEGER_PATTERN = r"^-?(0|[1-9]\d*)(\.\d+([eE][+-]?\d+)?|[eE]\+\d+)$"
_THOUSANDS_PATTERN = r"^[1-9]\d{0,2}\.\d{3}$"  # In many locales 1.000 means 1000.


def index_nodes(
    edges: RecordTable, nodes: RecordTable | None, normalize_integers: bool
) -> tuple[list[str], Ints]:
    """Return the ids, in node table order or else by first occurrence, and the endpoint indices.

    If `normalize_integers`, 1e+05 and 100000.0 are the same id as 100000.
    """
    for role in ENDPOINT_COLUMNS.roles:
        edges.reject_rows(pc.equal(edges.columns[role], ""), role, f"the edge has no {role}")
    columns = [edges.columns[role] for role in ENDPOINT_COLUMNS.roles]
    if nodes is not None:
        nodes.reject_rows(pc.equal(nodes.columns["id"], ""), "id", "the node has no id")
        columns.insert(0, nodes.columns["id"])
    chunks = [chunk for column in columns for chunk in column.chunks]
    ids, indices = _encode_ids(pa.chunked_array(chunks, pa.large_string()))
    if normalize_integers and (normalized := normalize_integer_ids(ids)) is not ids:
        ids, merged = _encode_ids(pa.chunked_array([normalized]))
        indices = merged[indices]
    node_count = 0 if nodes is None else len(nodes.row_numbers)
    ends = indices[node_count:].reshape(2, -1).T
    if nodes is not None:
        if (repeated := indices[:node_count] != np.arange(node_count)).any():
            first = nodes.format_location(indices[repeated.argmax()])
            nodes.reject_rows(repeated, "id", f"the id {{}} is repeated from {first}")
        if len(ids) > node_count:
            record, end = np.argwhere(ends >= node_count)[0]
            node = edges.format_cell(ENDPOINT_COLUMNS.roles[end], record)
            raise edges.make_error(record, f"unknown node {node}: it is not a node of {nodes.path}")
    return ids.to_numpy(zero_copy_only=False).tolist(), ends


def _encode_ids(cells: ArrowColumn) -> tuple[ArrowColumn, Ints]:
    """Return the distinct strings of `cells` in order of appearance, and each cell's index."""
    if (values := _parse_small_integers(cells)) is None:
        encoded = cells.dictionary_encode().combine_chunks()
        return encoded.dictionary, np.asarray(encoded.indices)
    # A lookup table indexed by value is several times faster than hashing the strings.
    table = np.full(values.max() + 1, len(values), np.int32)
    np.minimum.at(table, values, np.arange(len(values), dtype=np.int32))
    distinct = values[np.sort(table[table < len(values)])]
    table[distinct] = np.arange(len(distinct))
    return pa.array(distinct).cast(pa.large_string()), table.take(values)


def _parse_small_integers(cells: ArrowColumn) -> Ints | None:
    """Parse `cells` if all are unpadded integers below four times their count, else return None."""
    if not pc.all(pc.ascii_is_decimal(cells)).as_py():
        return None
    lengths = pc.binary_length(cells)
    padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))
    if pc.max(lengths).as_py() > 9 or pc.any(padded).as_py():
        return None
    values = np.asarray(cells.cast(pa.int32()))
    return values if values.max() < 4 * len(values) else None


def normalize_integer_ids(ids: ArrowColumn) -> ArrowColumn:
    """Rewrite integral floats as integers, unless other ids such as 1.1 and 1.10 imply labels."""
    if pc.all(pc.ascii_is_decimal(ids), min_count=0).as_py():
        return ids
    all_numbers = pc.all(pc.match_substring_regex(ids, NUMBER_PATTERN)).as_py()
    floats = pc.match_substring_regex(
        ids, _FLOAT_INTEGER_PATTERN + all_numbers * r"|^[1-9][eE]\d+$"
    )
    floats = pc.and_not(floats, pc.match_substring_regex(ids, _THOUSANDS_PATTERN))
    values = np.asarray(pc.if_else(floats, ids, "0").cast(pa.float64()))
    exact = np.asarray(floats) & (np.abs(values) < 2**53)
    if not exact.any() or (values[exact] % 1).any():
        return ids
    return pc.if_else(exact, pa.array(np.where(exact, values, 0).astype(int)).cast(ids.type), ids)


def are_distinct(labels: ArrowColumn, normalize_integers: bool) -> bool:
    """Return whether `labels` can serve as ids: none is empty or repeated."""
    texts = labels.cast(pa.large_string())
    ids = normalize_integer_ids(texts) if normalize_integers else texts
    return len(_encode_ids(ids)[0]) == len(ids) and not pc.any(pc.equal(ids, "")).as_py()


def is_number(text: str) -> bool:
    return bool(re.match(NUMBER_PATTERN, text))
