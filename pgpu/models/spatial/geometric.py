"""The random geometric graph, by comparing the points of adjacent cells."""

import functools
import math

from pgpu.models.spatial.positions import (
    CellGrid,
    build_cell_grid,
    collect_edges,
    compute_squared_distance,
    get_cell,
    write_edge,
)
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.geometry.predicates import LATTICE_SIDE
from pgpu_kernels.types import Count, uint64


@compiled_in_place
def _append_close_pairs(
    grid: CellGrid, squared_radius: int, start: int, stop: int, edges: Ints, edge_count: Count
) -> Count:
    points, nodes, starts, columns = grid
    for index in range(start, stop):
        p, node = points[uint64(index)], nodes[uint64(index)]
        column, row = get_cell(p, columns)
        left, right = row * columns + max(column - 1, 0), row * columns + min(column + 2, columns)
        # The later points of this row and those of the next share a loop, to mispredict only once.
        same_row_count = starts[uint64(right)] - index - 1
        next_row_start = starts[uint64(min(left + columns, columns * columns))]
        next_row_stop = starts[uint64(min(right + columns, columns * columns))]
        for k in range(-same_row_count, next_row_stop - next_row_start):
            other = uint64(k + (index + 1 + same_row_count if k < 0 else next_row_start))
            write_edge(edges, edge_count, node, nodes[other])
            edge_count += compute_squared_distance(p, points[other]) <= squared_radius
    return edge_count


def find_close_pairs(points: Ints, squared_radius: float, capacity: int) -> Ints:
    """Return the pairs of `points` within the radius. `capacity` is a likely bound on the count."""
    threshold = int(min(squared_radius, 2 * LATTICE_SIDE**2))
    grid = build_cell_grid(points, math.isqrt(threshold) + 1)
    append_edges = functools.partial(_append_close_pairs, grid, threshold)
    return collect_edges(append_edges, len(points), capacity)
