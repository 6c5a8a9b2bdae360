"""One network of a batch, with the grid and the convex hull that index it.

Both are updated lazily, before a search. The grid is rebuilt for each *epoch*, in which the network
doubles in size. It is also rebuilt, with larger cells, if it exceeds its capacity.
"""

import math
from typing import NamedTuple

from pgpu_kernels.geometry.occlusion import ONE, RELATIVE_MARGIN
from pgpu_kernels.geometry.regions import SQUARE, get_strip_extent
from pgpu_kernels.inlining import inlined, jitable
from pgpu_kernels.planar.attempts import Progress
from pgpu_kernels.planar.batch import (
    EDGE_START,
    POINT_START,
    POWER_START,
    GrowthBatch,
    load_parameters,
)
from pgpu_kernels.planar.grid import SLAB_SIZE, USED_SLABS, Grid, get_clip_offset, to_cell_index
from pgpu_kernels.planar.hull import HULL_SIZE, extend_hull, mark_hull_edge
from pgpu_kernels.planar.random_stream import (
    GrowthParameters,
    get_max_edges,
    get_sampling_probability,
)
from pgpu_kernels.simd.operations import (
    load_int32,
    reciprocal,
    store_int32,
    to_float32,
    to_index,
    to_int32,
)
from pgpu_kernels.types import Count, Flag, Index, Int, IntArray, Points, Powers, float32, int64

INDEX_REGIONS = (
    "header", "powers", "entries", "extents", "segments", "reserved", "full_cells", "clip_rows",
)  # fmt: skip
_HEADER, _POWERS, _ENTRIES, _EXTENTS, _SEGMENTS, _RESERVED, _FULL_CELLS, _CLIP_ROWS = range(8)
# The header holds `Grid.counters`, these fields, and the hull.
NODES_PER_CELL, ROW_COUNT, EPOCH_END, INDEXED_NODES, INDEXED_EDGES = range(2, 7)
HULL_NODES, HULL_EDGES, HULL_START = range(7, 10)
HEADER_SIZE = HULL_START + HULL_SIZE


class IndexMemory(NamedTuple):
    """The indexes of a batch. They start as 0, except for `NODES_PER_CELL` and the powers."""

    values: IntArray  # int32
    starts: IntArray  # int64 (networks, regions): the offset of each of `INDEX_REGIONS`.


class IndexedNetwork(NamedTuple):
    """A network, in arrays that are allocated for its final size."""

    params: GrowthParameters
    progress: IntArray
    points: Points
    edges: IntArray
    powers: Powers
    high_powers: IntArray  # The high half of each.
    header: IntArray
    memory: IntArray
    starts: IntArray


@inlined
def load_network(batch: GrowthBatch, memory: IndexMemory, network: Index) -> IndexedNetwork:
    row = int64(network)
    start, starts = batch.starts[row], memory.starts[row]
    return IndexedNetwork(
        load_parameters(batch, row),
        batch.progress[row],
        batch.points[start[POINT_START] :],
        batch.edges[start[EDGE_START] :],
        batch.powers[start[POWER_START] : batch.starts[row + 1, POWER_START]],
        memory.values[starts[_POWERS] :],
        memory.values[starts[_HEADER] :],
        memory.values,
        starts,
    )


@inlined
def _get_slab_capacity(net: IndexedNetwork) -> Count:
    return to_index(net.starts[_EXTENTS] - net.starts[_ENTRIES]) // SLAB_SIZE


@inlined
def load_grid(net: IndexedNetwork) -> Grid:
    memory, starts, row_count = net.memory, net.starts, load_int32(net.header, ROW_COUNT)
    return Grid(
        row_count,
        to_float32(row_count) / to_float32(net.params.lattice_side),
        to_float32(row_count) * RELATIVE_MARGIN,
        _get_slab_capacity(net),
        net.header,
        memory[starts[_EXTENTS] :],
        memory[starts[_ENTRIES] :],
        memory[starts[_SEGMENTS] :],
        memory[starts[_RESERVED] :],
        memory[starts[_FULL_CELLS] :],
        net.params.region != SQUARE,
        memory[starts[_CLIP_ROWS] :],
    )


@inlined
def is_hull_tracked(net: IndexedNetwork, node_count: Count) -> Flag:
    """Return whether the hull can reject attempts at `node_count`.

    The sampling probability only decreases, so a hull that is needed now was tracked from node 0.
    """
    return get_max_edges(net.params) == 3 and net.powers[1] <= get_sampling_probability(node_count)


@jitable
def _compute_clip_rows(clip_rows: IntArray, region: Int, row_count: Count) -> None:
    """Store each column's range of rows in `region`, widened by a cell for rounding errors."""
    rows = to_float32(row_count)
    cell_size = reciprocal(rows)
    for quadrant in range(to_index(4)):
        offset = get_clip_offset(row_count, quadrant)
        for step in range(row_count):
            column = row_count - 1 - step if quadrant & 2 else step
            left, right = to_float32(column - 1) * cell_size, to_float32(column + 2) * cell_size
            low, high = get_strip_extent(region, quadrant & 1 != 0, left, right)
            store_int32(clip_rows, offset + step, to_cell_index(row_count, low * rows - ONE))
            last_row = to_cell_index(row_count, high * rows + ONE)
            store_int32(clip_rows, offset + row_count + step, last_row)


@inlined
def prepare_index(net: IndexedNetwork, progress: Progress) -> None:
    """Update the hull, and set `INDEXED_NODES` to 0 if the grid must be rebuilt. For one thread."""
    header, node_count = net.header, to_index(progress.next_node)
    if is_hull_tracked(net, progress.next_node):
        for node in range(int64(header[HULL_NODES]), progress.next_node):
            extend_hull(header[HULL_START:], net.points, node)
        for edge in range(int64(header[HULL_EDGES]), progress.edge_count):
            mark_hull_edge(header[HULL_START:], net.edges[edge, 0], net.edges[edge, 1])
        header[HULL_NODES], header[HULL_EDGES] = progress.next_node, progress.edge_count
    if node_count >= load_int32(header, EPOCH_END):
        epoch_end = to_index(net.params.node_count)  # Or its half, its quarter, and so on.
        while epoch_end > 2 * node_count + 1:
            epoch_end >>= 1
        header[EPOCH_END] = epoch_end
        cell_count = to_float32(epoch_end) / to_float32(load_int32(header, NODES_PER_CELL))
        row_count = 1 + to_int32(float32(math.sqrt(cell_count)))
    elif load_int32(header, USED_SLABS) > _get_slab_capacity(net):
        row_count = max(3 * load_int32(header, ROW_COUNT) >> 2, 1)
    else:
        return
    header[ROW_COUNT], header[USED_SLABS] = row_count, row_count * row_count
    header[INDEXED_NODES] = header[INDEXED_EDGES] = 0
    if net.params.region != SQUARE:
        _compute_clip_rows(net.memory[net.starts[_CLIP_ROWS] :], net.params.region, row_count)
