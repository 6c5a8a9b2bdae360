"""Uniform lattice points, and the cell grid through which the spatial models search them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.draws import draw
from pgpu_kernels.geometry.predicates import LATTICE_SIDE, dot, get_offset, unpack_point
from pgpu_kernels.geometry.regions import REGION_AREAS, REGION_CODES, draw_point
from pgpu_kernels.inlining import inlined
from pgpu_kernels.types import Count, Key, Node, Point, uint64

# The counters of the streams under a network's key.
POSITION_STREAM, WAXMAN_STREAM, ATTACHMENT_STREAM = range(3)
_CHUNK_SIZE = 4096  # Changing this changes the Waxman network of each seed.


class Positions(NamedTuple):
    """Distinct packed `points`, the same as unit coordinates, and the region's lattice `area`."""

    points: Ints
    xy: Floats
    area: float


class CellGrid(NamedTuple):
    """Points sorted by cell, in row-major order of `columns` × `columns` cells.

    Cell c has the indices from starts[c] to starts[c + 1] of `points` and of their `nodes`.
    """

    points: Ints
    nodes: Ints
    starts: Ints
    columns: int


@compiled_in_place
def _draw_points(key: Key, region: int, points: Ints, xy: Floats) -> None:
    for node in range(len(points)):
        points[node] = draw_point(draw(key, node), LATTICE_SIDE, region)
        x, y = unpack_point(points[node])
        xy[node, 0], xy[node, 1] = x / LATTICE_SIDE, y / LATTICE_SIDE


def draw_positions(n: int, region: str, key: Key) -> Positions:
    """Return `n` uniform points of `region`. If any two coincide, all are drawn again."""
    points, xy, code = np.empty(n, np.int64), np.empty((n, 2)), REGION_CODES[region]
    while True:
        key = draw_key(key, POSITION_STREAM)
        _draw_points(key, code, points, xy)
        sorted_points = np.sort(points)
        if not (sorted_points[1:] == sorted_points[:-1]).any():
            return Positions(points, xy, REGION_AREAS[code] * LATTICE_SIDE**2)


def draw_key(key: Key, stream: int) -> Key:
    """Return the key of `stream` under `key`, as a Python integer."""
    return int(draw(key, stream))


@inlined
def get_cell(p: Point, columns: Count) -> tuple[int, int]:
    """Return the column and row of `p`."""
    x, y = unpack_point(p)
    return x * columns >> 30, y * columns >> 30


@inlined
def compute_squared_distance(p: Point, q: Point) -> int:
    offset = get_offset(p, q)
    return dot(offset, offset)


@inlined
def write_edge(edges: Ints, index: int, node: Node, other: Node) -> None:
    """Write an edge with its higher node first. An `index` past the end writes to the last row."""
    row = uint64(min(index, len(edges) - 1))
    edges[row, 0], edges[row, 1] = max(node, other), min(node, other)


@inlined
def _get_cell_index(p: Point, columns: Count, is_serpentine: bool) -> int:
    column, row = get_cell(p, columns)
    return uint64(row * columns + (columns - 1 - column if row & is_serpentine else column))


@compiled_in_place
def _sort_by_cell(points: Ints, grid: CellGrid, is_serpentine: bool) -> None:
    for node in range(len(points)):
        grid.starts[_get_cell_index(points[node], grid.columns, is_serpentine)] += 1
    total = 0
    for cell in range(len(grid.starts)):
        total += grid.starts[cell]
        grid.starts[cell] = total
    for node in range(len(points)):
        cell = _get_cell_index(points[node], grid.columns, is_serpentine)
        grid.starts[cell] -= 1
        grid.nodes[uint64(grid.starts[cell])] = node
    for index in range(len(points)):
        grid.points[index] = points[uint64(grid.nodes[index])]


def build_cell_grid(points: Ints, min_width: float = 1, is_serpentine: bool = False) -> CellGrid:
    """Counting-sort `points` into cells at least `min_width` wide, with one or more on average.

    If `is_serpentine`, odd rows are reversed, so that consecutive cells are always adjacent.
    """
    n = len(points)
    columns = max(int(min(LATTICE_SIDE / min_width, np.sqrt(n))), 1)
    starts = np.zeros(columns**2 + 1, np.int32)
    grid = CellGrid(np.empty(n, np.int64), np.empty(n, np.int32), starts, columns)
    _sort_by_cell(points, grid, is_serpentine)
    return grid


def iter_chunks(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Split a range into short ones, and check for cancellation before each."""
    for first in range(start, stop, _CHUNK_SIZE):
        check_cancelled()
        yield first, min(first + _CHUNK_SIZE, stop)


def collect_edges(
    append_edges: Callable[[int, int, Ints, Count], Count], item_count: int, capacity: int
) -> Ints:
    """Call `append_edges(start, stop, edges, edge_count)` on each chunk, and return the edges.

    It must write with `write_edge` and return the new count. If that exceeds `capacity`, all chunks
    are computed again with a larger array.
    """
    edges, edge_count = np.empty((capacity + 1, 2), np.int32), 0
    for start, stop in iter_chunks(0, item_count):
        edge_count = append_edges(start, stop, edges, edge_count)
    if edge_count > capacity:
        return collect_edges(append_edges, item_count, edge_count)
    return edges[:edge_count]
