"""Read formats with numbered nodes: Matrix Market and NumPy's `.npz`."""

import contextlib
import re
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pgpu.graph.curves import extract_polylines
from pgpu.graph.network import Network, make_linestrings
from pgpu.io.detection import InputFile, validate_file_size
from pgpu.io.records import ParsedGraph, ReadError, validate_counts
from pgpu.io.table import collapse_blanks
from pgpu.runtime.limits import get_address_space_limit

_BLOCK_BYTES = 2**17  # A block's temporary masks fit in the CPU cache.
# Network Repository starts its files with one percent sign, not two.
_HEAD = re.compile(
    rb"(?i)[%\s]*MatrixMarket\s+matrix\s+(coordinate|array)\s+([\w-]+)\s+"
    rb"(general|symmetric|skew-symmetric|hermitian)(?:\s*+%.*+)*+"
    rb"\s+(\d{1,18})[ \t]+(\d{1,18})[ \t]*(\d{0,18})[ \t]*(?:\n|$)\s*"
)


def read_matrix_market(file: InputFile) -> ParsedGraph:
    """Read each nonzero entry as an edge. Node ids are 1-based.

    SciPy's reader is not used: it crashes without a final newline, and reads 0,5 as 0.
    """
    path, data = file.path, file.data
    if not data.isascii() or b"\r" in data or b"\0" in data:
        data = file.decode_text("replace").encode()
    if not (head := _HEAD.match(data)):
        raise ReadError(f"{path}: this Matrix Market file has no valid banner or line of sizes")
    storage, field, symmetry, *sizes = (group.decode().lower() for group in head.groups())
    size, column_count, entry_count = (int(each or 0) for each in sizes)
    if size != column_count:
        raise ReadError(f"{path}: the matrix is not square: {size:,} by {column_count:,}")
    index_count, offset = 2 * (storage == "coordinate"), int(symmetry == "skew-symmetric")
    if not index_count:  # An array lists every value, or else the lower triangle, by column.
        entry_count = size**2 if symmetry == "general" else size * (size + 1 - 2 * offset) // 2
    validate_counts(path, size, entry_count)
    try:
        columns = _parse_entries(memoryview(data)[head.end() :], index_count)
    except pa.ArrowInvalid as error:
        expected = "two integer indices and a number" if index_count else "a number"
        raise ReadError(f"{path}: each entry must be {expected}: {str(error)!r:.200}") from None
    if len(columns[0]) != entry_count:
        raise ReadError(f"{path}: expected {entry_count:,} entries, got {len(columns[0]):,}")
    is_zero = np.full(entry_count, field != "pattern" and len(columns) > index_count)
    for values in columns[index_count:][: 1 + (field == "complex")]:
        is_zero &= values == 0
    if index_count:
        ends = np.column_stack(columns[:2]) - 1
    elif symmetry == "general":
        ends = np.column_stack(np.divmod(np.arange(entry_count), size)[::-1])
    else:
        ends = np.column_stack(np.triu_indices(size, offset)[::-1])
    if (out_of_range := (ends < 0) | (ends >= size)).any():
        entry = out_of_range.argmax() // 2 + 1
        raise ReadError(f"{path}, entry {entry}: each index must be from 1 to {size:,}")
    ends = ends[~is_zero] if is_zero.any() else ends
    zero_count = entry_count - len(ends) if index_count else 0
    return ParsedGraph(range(1, size + 1), ends, reading={"zeros": zero_count})


def _parse_entries(body: memoryview, index_count: int) -> list[np.ndarray]:
    """Return `index_count` columns of integers, and then the columns of values."""
    first_line = bytes(body[:200]).partition(b"\n")[0]
    value_count = max(len(first_line.split()) - index_count, not index_count)
    types = [pa.int32()] * index_count + [pa.float64()] * value_count
    column_types = {str(k): each for k, each in enumerate(types)}
    use_threads = len(body) > 2**22 and not get_address_space_limit()

    def parse_rows(data: bytes | memoryview) -> list[np.ndarray]:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data or b"\n"),
            pyarrow.csv.ReadOptions(column_names=list(column_types), use_threads=use_threads),
            pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=column_types, null_values=[], check_utf8=False),
        )
        return [column.to_numpy() for column in table.columns]

    chars = np.frombuffer(body, np.uint8)
    if first_line != collapse_blanks(first_line):
        # Arrow trims tabs from a number, and writing them in place is faster than collapsing.
        chars = chars.copy()
        for start in range(0, len(chars), _BLOCK_BYTES):
            block = chars[start : start + _BLOCK_BYTES + 1]
            block[1:][(block[1:] == ord(" ")) & (block[:-1] <= ord(" "))] = ord("\t")
    with contextlib.suppress(pa.ArrowInvalid):
        return parse_rows(chars.data)
    # Fortran writes 1e5 as 1D+5. A fraction is zero only if its numerator is.
    data = bytes(body).replace(b"+", b"").replace(b"D", b"e").replace(b"d", b"e")
    data = re.sub(rb"/[1-9]\d*(?=\s|$)", b"", data) if b"/" in data else data
    return parse_rows(collapse_blanks(data))


def read_npz(file: InputFile) -> ParsedGraph:
    path = file.path
    try:
        with zipfile.ZipFile(path) as archive:
            validate_file_size(path, sum(member.file_size for member in archive.infolist()), 8)
        with np.load(path) as arrays:
            if "edges" not in arrays:
                raise ReadError(f"{path}: it has no array 'edges', only {arrays.files}")
            edges, xy, z, nodes, ids = map(arrays.get, ("edges", "xy", "z", "nodes", "ids"))
            bends = (arrays["bend_xy"], arrays.get("bend_edge")) if "bend_xy" in arrays else None
            crs, blurred = (str(arrays.get(name, "")) for name in ("crs", "blurred"))
        if edges.size and (edges.shape[1:] != (2,) or edges.dtype.kind not in "iu"):
            raise ValueError(f"edges must be pairs of integers, got {edges.dtype} {edges.shape}")
        edges = edges.reshape(-1, 2).astype(np.int64)
        node_count = int(edges.max(initial=-1)) + 1 if xy is None else len(xy)
        node_count = node_count if nodes is None else nodes.item()
        ids = () if ids is None else ids.ravel().tolist()
        edgeless = Network(edges=edges[:0], xy=xy, z=z, nodes=node_count, ids=ids)
        lines = None
        if bends is not None:
            shapes = make_linestrings(Network(edges=edges, xy=xy, z=z, bends=bends))
            lines = extract_polylines(shapes)[0]
    except ReadError:
        raise
    except Exception as error:  # zipfile and NumPy raise many types for a corrupt archive.
        raise ReadError(f"{path}: {error}") from None
    if len(out_of_range := np.argwhere((edges < 0) | (edges >= edgeless.nodes))):
        problem = f"node {edges[tuple(out_of_range[0])]} is not among the {edgeless.nodes:,} nodes"
        raise ReadError(f"{path}, edges[{out_of_range[0, 0]}]: {problem}")
    points = None if xy is None else edgeless.get_points()
    return ParsedGraph(ids or range(edgeless.nodes), edges, None, None, points, lines, crs, blurred)
