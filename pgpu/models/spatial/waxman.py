"""Exact sampling of Waxman's model in near-linear time, by thinning.

A *block* is the set of pairs between one cell and another. Its pairs are proposed independently
with a *bound*, the edge probability at the cells' minimum distance, and each is accepted with its
own probability divided by the bound. All cells more than `reach` cells away form one last block, so
every pair has its exact probability, however distant.

A pair is proposed when an exponential variate, the *budget*, is below its *hazard*, −ln(1 − bound).
Otherwise the hazard is subtracted from the budget, so skipping a whole block takes one subtraction.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from pgpu.models.spatial.positions import (
    CellGrid,
    build_cell_grid,
    collect_edges,
    compute_squared_distance,
    get_cell,
    write_edge,
)
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.portable_math import exp, log
from pgpu_kernels.draws import draw, scale_to_uniform
from pgpu_kernels.geometry.predicates import LATTICE_SIDE
from pgpu_kernels.inlining import inlined
from pgpu_kernels.types import Count, Key, int64, uint64

_CELL_WIDTH = 1.5  # In units of the decay length. Wider cells reject more; narrower add blocks.


class _Sampler(NamedTuple):
    """The edge probability, beta·exp(−d / scale), and its tables by row and column offset."""

    beta: float
    scale: float
    reach: int
    bounds: Floats
    hazards: Floats


class _Block(NamedTuple):
    """The pairs of two index ranges of a grid, whose cells are at least `min_offset` apart."""

    first: int
    size: int
    other_first: int
    other_size: int
    min_offset: int
    bound: float
    hazard: float


@compiled_in_place
def _fill_tables(sampler: _Sampler, cell_width: float) -> None:
    for dy in range(sampler.reach + 2):
        for dx in range(sampler.reach + 2):
            gap = cell_width * math.sqrt(max(dx - 1, 0) ** 2 + max(dy - 1, 0) ** 2)
            bound = min(sampler.beta * exp(-gap / sampler.scale), 1 - 2.0**-53)
            rounded = 1 - (1 - bound)  # The ratio below cancels this rounding error, as in log1p.
            sampler.bounds[dy, dx] = bound
            sampler.hazards[dy, dx] = -log(1 - rounded) * bound / rounded if rounded else bound


@inlined
def _sample_block(
    grid: CellGrid, sampler: _Sampler, block: _Block, state: tuple[Key, float, Count], edges: Ints
) -> tuple[Key, float, Count]:
    """Append the edges of `block`, and return the new `state`: key, budget and edge count."""
    key, budget, edge_count = state
    remaining = block.size * block.other_size
    while budget < remaining * block.hazard:
        remaining = max(remaining - 1 - int64(budget / block.hazard), 0)
        key = draw(key, 0)
        budget = -log(scale_to_uniform(draw(key, 1)))
        index = uint64(block.first) + uint64(remaining) % uint64(block.size)
        other = uint64(block.other_first) + uint64(remaining) // uint64(block.size)
        p, q = grid.points[index], grid.points[other]
        column, row = get_cell(p, grid.columns)
        other_column, other_row = get_cell(q, grid.columns)
        offset = max(abs(other_column - column), other_row - row)
        probability = sampler.beta * exp(-math.sqrt(compute_squared_distance(p, q)) / sampler.scale)
        is_accepted = scale_to_uniform(draw(key, 2)) * block.bound < probability
        write_edge(edges, edge_count, grid.nodes[index], grid.nodes[other])
        edge_count += is_accepted & (index < other) & (offset >= block.min_offset)
    return key, budget - remaining * block.hazard, edge_count


@compiled_in_place
def _append_edges(
    grid: CellGrid, sampler: _Sampler, key: Key, first: int, stop: int, edges: Ints, count: Count
) -> Count:
    starts, columns, reach = grid.starts, grid.columns, sampler.reach
    key = draw(key, first)
    state = key, -log(scale_to_uniform(draw(key, 1))), count
    while first < stop:
        column, row = get_cell(grid.points[first], columns)
        size = min(starts[row * columns + column + 1], stop) - first
        for dy in range(min(reach + 1, columns - row)):
            for dx in range(-min(reach, column) if dy else 0, min(reach + 1, columns - column)):
                cell, entry = (row + dy) * columns + column + dx, (uint64(dy), uint64(abs(dx)))
                other = int64(starts[uint64(cell)])
                other_size = starts[uint64(cell + 1)] - other
                bound, hazard = sampler.bounds[entry], sampler.hazards[entry]
                block = _Block(first, size, other, other_size, int64(0), bound, hazard)
                state = _sample_block(grid, sampler, block, state, edges)
        bound, hazard = sampler.bounds[0, reach + 1], sampler.hazards[0, reach + 1]
        block = _Block(first, size, first, len(grid.points) - first, reach + 1, bound, hazard)
        state = _sample_block(grid, sampler, block, state, edges)
        first += size
    return state[2]


def sample_waxman_edges(
    points: Ints, beta: float, scale: float, key: Key, capacity: int, reach: int | None = None
) -> Ints:
    """Join each pair of `points` with probability `beta`·exp(−distance / `scale`).

    capacity: a likely bound on the edge count.
    reach: affects speed, but not the distribution. By default the last block's bound is below 1/n.
    """
    scale = max(scale, 1e-3)  # No edge is possible at either scale, since points are distinct.
    grid = build_cell_grid(points, _CELL_WIDTH * scale)
    cell_width = LATTICE_SIDE / grid.columns
    if reach is None:
        reach = math.ceil(0.7 * len(points).bit_length() * min(scale / cell_width, 1))
    sampler = _Sampler(beta, scale, reach, *np.empty((2, reach + 2, reach + 2)))
    _fill_tables(sampler, cell_width)
    append_edges = functools.partial(_append_edges, grid, sampler, key)
    return collect_edges(append_edges, len(points), capacity)
