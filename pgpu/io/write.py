"""Write a network in the format given by the file suffix."""

import html
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pgpu.errors import ParameterError
from pgpu.graph.network import Graph, Network, as_network, make_linestrings
from pgpu.runtime.files import get_write_error, validate_path, write_atomically

IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
SUFFIXES = (".npz", ".graphml", ".csv", *IMAGE_SUFFIXES)
_ROWS_PER_BATCH = 2**15

type _Column = np.ndarray | list[str]


def write(
    net: Graph, path: str | os.PathLike[str], zoom: tuple[float, float, float, float] | None = None
) -> list[Path]:
    """Save a network or a drawing of it. Each file is written atomically.

    Nodes are written by their `ids`, if those are distinct and printable, and otherwise by index.
    Positions read back exactly. Isolated nodes, curves, the `crs` and `blurred` are preserved.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
    path : str or path
        The suffix selects the format:

        - `.npz`: the arrays `edges`, `nodes` (the node count), `xy`, and any `z` and `ids`.
        - `.graphml`: with the node attributes `x`, `y` and any `z`.
        - `.csv`: NAME.csv with `source,target`, and NAME.nodes.csv with `id,x,y` and any `z`.
        - `.png`, `.svg`, `.pdf`: a drawing.
    zoom : (left, bottom, right, top), optional
        The window that a drawing shows.

    Returns
    -------
    list of Path
        The files written.

    Examples
    --------
    >>> import pgpu
    >>> [file.name for file in pgpu.write(pgpu.grow(pgpu.Apollonian(50)), "net.csv")]
    ['net.csv', 'net.nodes.csv']
    """
    net = as_network(net)
    target = validate_path("path", path)
    validate_output_paths([target], zoom)
    suffix = target.suffix.lower()
    with write_atomically(target) as temporary_path:
        if suffix in IMAGE_SUFFIXES:
            from pgpu.plot import network
            from pgpu.plot.images import save_figure

            figure = network(net, zoom=zoom).get_figure(root=True)
            assert figure is not None
            save_figure(figure, temporary_path)
        elif suffix == ".npz":
            _write_npz(net, temporary_path)
        elif suffix == ".graphml":
            _write_graphml(net, temporary_path)
        else:
            ids = _format_ids(net, _quote_cell)
            endpoints = {"source": ids[net.edges[:, 0]], "target": ids[net.edges[:, 1]]}
            _write_table(temporary_path, {**endpoints, **_format_geometry_column(net, '"{}"')})
            # Nested, so that neither file is replaced until both are written.
            with write_atomically(_get_output_files(target)[1]) as temporary_node_path:
                _write_table(temporary_node_path, _get_node_columns(net, ids))
    return _get_output_files(target)


def validate_output_paths(
    paths: Sequence[Path], zoom: Iterable[float | str] | None = None, parameter: str = "path"
) -> None:
    """Raise `ParameterError` if `write` would fail. Call this before growing the network."""
    for path in paths:
        if path.suffix.lower() not in SUFFIXES:
            raise ParameterError(parameter, f"must end in one of {', '.join(SUFFIXES)}, got {path}")
        for file in _get_output_files(path):
            is_read_only = file.is_file() and not os.access(file, os.W_OK)
            if problem := f"{file} is read-only" if is_read_only else get_write_error(file):
                raise ParameterError(parameter, f"{path} cannot be written: {problem}")
    if zoom is not None:
        if not any(path.suffix.lower() in IMAGE_SUFFIXES for path in paths):
            raise ParameterError("zoom", f"needs a drawing to write: {', '.join(IMAGE_SUFFIXES)}")
        from pgpu.plot.drawing import validate_window

        validate_window(zoom)


def _get_output_files(path: Path) -> list[Path]:
    return [path, path.with_suffix(".nodes.csv")] if path.suffix.lower() == ".csv" else [path]


def _get_metadata(net: Network) -> dict[str, str]:
    return {name: text for name, text in (("blurred", net.blurred), ("crs", net.crs)) if text}


def _format_ids(net: Network, escape: Callable[[str], str]) -> np.ndarray:
    """Return the `ids` as escaped text, or the indices if the ids would not read back distinct."""
    if len(net.ids) and net.ids != range(net.nodes):
        from pgpu.io.ids import are_distinct
        from pgpu.io.records import make_text_column

        texts = [unicodedata.normalize("NFC", str(each).strip()) for each in net.ids]
        if "".join(texts).isprintable() and are_distinct(make_text_column(texts), True):
            return np.array([text if text.isdecimal() else escape(text) for text in texts], object)
    return np.arange(net.nodes)


def _quote_cell(text: str) -> str:
    """Quote `text`. A leading space, which `read` trims, stops spreadsheets running a formula."""
    padding = " " * bool(re.match(r"[=@]|[+-](?![\d.]+$)", text))
    return '"{}"'.format(padding + text.replace('"', '""'))


def _format_geometry_column(net: Network, template: str) -> dict[str, list[str]]:
    """Format each curve as exact well-known text in `template`. Return {} if there are none."""
    if net.bends is None or net.blurred:
        return {}
    tag = "LINESTRING" if net.z is None else "LINESTRING Z"
    texts = (
        f"{tag} ({', '.join(' '.join(map(str, point)) for point in line.coords)})" if line else ""
        for line in make_linestrings(net)
    )
    return {"geometry": [text and template.format(text) for text in texts]}


def _write_npz(net: Network, path: Path) -> None:
    arrays: dict[str, Any] = {"edges": net.edges, "nodes": net.nodes}
    arrays |= {name: each for name, each in (("xy", net.xy), ("z", net.z)) if each is not None}
    if (ids := _format_ids(net, str)).dtype == object:
        arrays["ids"] = ids.astype(str)
    if net.bends is not None:
        arrays |= {"bend_xy": net.bends.points, "bend_edge": net.bends.edge}
    arrays |= _get_metadata(net)
    with path.open("wb") as file:  # Given a path, NumPy would append ".npz" to ".NPZ".
        np.savez(file, **arrays)


def _write_rows(file: BinaryIO, template: str, columns: Sequence[_Column]) -> None:
    """Write `template` per row, filling each `{}` from a column. Floats are printed exactly."""
    import pyarrow as pa
    import pyarrow.compute as pc

    first, *texts = template.split("{}")
    for start in range(0, len(columns[0]), _ROWS_PER_BATCH):
        parts = [first]
        for column, text in zip(columns, texts, strict=True):
            parts += [pa.array(column[start : start + _ROWS_PER_BATCH]).cast(pa.string()), text]
        rows = pc.binary_join_element_wise(*parts, "")
        _, offsets, characters = rows.buffers()
        file.write(characters[: np.frombuffer(offsets, np.int32)[len(rows)]])


def _write_table(path: Path, columns: Mapping[str, _Column]) -> None:
    with path.open("wb") as file:
        file.write(f"{','.join(columns)}\n".encode())
        _write_rows(file, ",".join(["{}"] * len(columns)) + "\n", list(columns.values()))


def _get_node_columns(net: Network, ids: np.ndarray) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {"id": ids, **net.coordinates}
    for name, text in _get_metadata(net).items():
        columns[f"pgpu_{name}"] = np.full(net.nodes, "", object)
        columns[f"pgpu_{name}"][:1] = _quote_cell(text)
    return columns


def _write_graphml(net: Network, path: Path) -> None:
    format_key = '<key id="{0}" for="{1}" attr.name="{0}" attr.type="{2}"/>\n'.format
    curves = _format_geometry_column(net, '<data key="geometry">{}</data>')
    head = [
        '<?xml version="1.0" encoding="UTF-8"?>\n',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n',
        *(format_key(axis, "node", "double") for axis in net.coordinates),
        *(format_key(name, "graph", "string") for name in _get_metadata(net)),
        *(format_key(name, "edge", "string") for name in curves),
        '<graph edgedefault="undirected">\n',
        *(
            f'<data key="{n}">{html.escape(text)}</data>\n'
            for n, text in _get_metadata(net).items()
        ),
    ]
    data = "".join(f'<data key="{axis}">{{}}</data>' for axis in net.coordinates)
    with path.open("wb") as file:
        file.write("".join(head).encode())
        ids = _format_ids(net, html.escape)
        nodes = [ids, *net.coordinates.values()]
        _write_rows(file, f'<node id="{{}}">{data}</node>\n', nodes)
        edge = '<edge source="{}" target="{}"' + (">{}</edge>\n" if curves else "/>\n")
        _write_rows(file, edge, [*ids[net.edges.T], *curves.values()])
        file.write(b"</graph>\n</graphml>\n")
