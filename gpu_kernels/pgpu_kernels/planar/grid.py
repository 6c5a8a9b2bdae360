"""A uniform grid that lists, for each cell, its nodes and the edges that pass through it.

A cell's entries are contiguous, in no particular order, fill whole *slabs*, and are padded with 0.
Cell c starts in slab c, and is reallocated when it outgrows its capacity, which is a power of two.
An entry has a *kind* in its top three bits, and below them a node index, or an edge index plus 1.
An edge's kind identifies the adjacent cell that the edge came from, if any, so a reader of both
cells can skip the duplicate.

Grid coordinates are float32, in units of cells. An edge is listed in every cell that it passes
within `margin` of, so two segments that intersect always share a cell.

A single thread inserts with `APPEND`. Concurrent threads take three passes: `RESERVE` counts the
new entries, `reallocate_cell` enlarges the cells that they would overflow, and `WRITE` stores them.
"""

from typing import NamedTuple

from pgpu_kernels.geometry.occlusion import ONE, ZERO
from pgpu_kernels.geometry.predicates import unpack_point
from pgpu_kernels.inlining import inlined
from pgpu_kernels.simd.operations import (
    atomic_add_global,
    bit_length,
    broadcast,
    fmax,
    fmin,
    load_int32,
    load_lanes,
    num_lanes,
    store_int32,
    store_lanes,
    sync_threads,
    thread_rank,
    to_float32,
    to_index,
    to_int32,
)
from pgpu_kernels.types import Count, Edge, Flag, Index, Int, IntArray, Node, Point, Real

SLAB_SIZE = 32  # Entries per slab: one coalesced read by a warp.
MAX_SLABS = 2**31 // SLAB_SIZE - 4
KIND_SHIFT = 29
ID_MASK = 2**KIND_SHIFT - 1
# The entry kinds. A step to the next column is 1, and a step to the next row is 2.
NODE_KIND, FROM_BELOW, FROM_LEFT, EMPTY, FROM_RIGHT, FROM_ABOVE, FROM_NOWHERE = range(-3, 4)
APPEND, RESERVE, WRITE = range(3)  # The insertion modes.
USED_SLABS, FULL_CELL_COUNT = range(2)  # The indices of `Grid.counters`.


class Grid(NamedTuple):
    """The grid's dimensions and its int32 arrays."""

    row_count: Count
    scale: Real  # Cells per lattice unit.
    margin: Real  # The allowance for rounding error, in cells.
    slab_capacity: Count
    counters: IntArray  # `USED_SLABS` exceeds `slab_capacity` once an entry has been dropped.
    extents: IntArray  # For each cell, the start and end of its entries.
    entries: IntArray
    segments: IntArray  # For each edge's ID, the x and y of its tail and of its head.
    reserved: IntArray  # For each cell, its entry count after the next `WRITE` pass.
    full_cells: IntArray  # The cells that the last `RESERVE` pass found too small.
    is_clipped: Flag  # Whether the nodes occupy only part of the square.
    clip_rows: IntArray  # If so, the range of rows that each column can use: see `get_clip_offset`.


@inlined
def to_grid_units(grid: Grid, p: Point) -> tuple[Real, Real]:
    x, y = unpack_point(p)
    return to_float32(x) * grid.scale, to_float32(y) * grid.scale


@inlined
def to_cell_index(row_count: Count, coordinate: Real) -> Index:
    """Return the row or column that contains `coordinate`, clamped to the grid."""
    return to_int32(fmin(fmax(coordinate, ZERO), to_float32(row_count - 1)))


@inlined
def get_clip_offset(row_count: Count, quadrant: Index) -> Index:
    """Return the index in `clip_rows` of the first rows for `quadrant`. The last rows follow them.

    Each list has an element for each column, in the order in which that direction reaches them.
    """
    return 2 * row_count * quadrant


@inlined
def has_overflowed(grid: Grid) -> Flag:
    return load_int32(grid.counters, USED_SLABS) > grid.slab_capacity


@inlined
def _get_cell_capacity(entry_count: Count) -> Count:
    return 1 << bit_length(max(entry_count, SLAB_SIZE) - 1)


@inlined
def clear_cell(grid: Grid, cell: Index) -> None:
    """Empty `cell`, and move it back to its first slab. The whole thread group must call this."""
    start = cell * SLAB_SIZE
    for offset in range(0, SLAB_SIZE, num_lanes()):
        store_lanes(grid.entries, start + offset, 0)
    if thread_rank() == 0:
        store_int32(grid.extents, 2 * cell, start)
        store_int32(grid.extents, 2 * cell + 1, start)
        store_int32(grid.reserved, cell, 0)


@inlined
def reallocate_cell(grid: Grid, cell: Index, entry_count: Count) -> Flag:
    """Move `cell` to slabs that hold `entry_count` entries, and return whether the grid had them.

    The whole thread group must call this.
    """
    begin = load_int32(grid.extents, 2 * cell)
    size = load_int32(grid.extents, 2 * cell + 1) - begin
    capacity, first_slab = _get_cell_capacity(entry_count), to_index(0)
    sync_threads()
    if thread_rank() == 0:
        first_slab = atomic_add_global(grid.counters, USED_SLABS, capacity // SLAB_SIZE)
    first_slab = broadcast(first_slab)
    if first_slab + capacity // SLAB_SIZE > grid.slab_capacity:
        return False
    start = first_slab * SLAB_SIZE
    for offset in range(0, capacity, num_lanes()):
        if offset < size:
            store_lanes(grid.entries, start + offset, load_lanes(grid.entries, begin + offset))
        else:
            store_lanes(grid.entries, start + offset, 0)
    if thread_rank() == 0:
        store_int32(grid.extents, 2 * cell, start)
        store_int32(grid.extents, 2 * cell + 1, start + size)
    sync_threads()
    return True


@inlined
def _insert_entry(grid: Grid, mode: Int, cell: Index, entry: Int) -> None:
    if mode == WRITE:
        store_int32(grid.entries, atomic_add_global(grid.extents, 2 * cell + 1, 1), entry)
        return
    size = load_int32(grid.extents, 2 * cell + 1) - load_int32(grid.extents, 2 * cell)
    if mode == RESERVE:
        # Exactly one thread reserves the first entry that does not fit.
        if atomic_add_global(grid.reserved, cell, 1) == _get_cell_capacity(size):
            store_int32(grid.full_cells, atomic_add_global(grid.counters, FULL_CELL_COUNT, 1), cell)
    elif size != _get_cell_capacity(size) or reallocate_cell(grid, cell, size + 1):
        end = load_int32(grid.extents, 2 * cell + 1)
        store_int32(grid.entries, end, entry)
        store_int32(grid.extents, 2 * cell + 1, end + 1)


@inlined
def insert_node(grid: Grid, mode: Int, node: Node, p: Point) -> None:
    x, y = to_grid_units(grid, p)
    cell = to_cell_index(grid.row_count, y) * grid.row_count + to_cell_index(grid.row_count, x)
    _insert_entry(grid, mode, cell, NODE_KIND * 2**KIND_SHIFT + node)


@inlined
def insert_edge(grid: Grid, mode: Int, edge: Edge, p: Point, q: Point) -> None:
    """Insert the edge from `p` to `q` into each cell that it passes through, with one thread."""
    if mode != WRITE:
        (px, py), (qx, qy) = unpack_point(p), unpack_point(q)
        store_int32(grid.segments, 4 * edge + 4, px)
        store_int32(grid.segments, 4 * edge + 5, py)
        store_int32(grid.segments, 4 * edge + 6, qx)
        store_int32(grid.segments, 4 * edge + 7, qy)
    (u, v), (end_u, end_v) = to_grid_units(grid, p), to_grid_units(grid, q)
    u_stride, v_stride = to_index(1), grid.row_count
    from_previous, from_above = to_index(FROM_LEFT), to_index(FROM_ABOVE)
    if abs(end_v - v) > abs(end_u - u):  # Step along the longer axis, u.
        u, v, end_u, end_v, u_stride, v_stride = v, u, end_v, end_u, v_stride, u_stride
        from_previous, from_above = -from_above, -from_previous
    if end_u < u:
        u, v, end_u, end_v = end_u, end_v, u, v
    slope, margin = (end_v - v) / fmax(end_u - u, grid.margin), grid.margin + grid.margin
    first = to_cell_index(grid.row_count, u - grid.margin)
    last = to_cell_index(grid.row_count, end_u + grid.margin)
    for column in range(first, last + 1):
        start = to_float32(column) - u
        entry_v = v + slope * fmin(fmax(start, ZERO), end_u - u)
        exit_v = v + slope * fmin(fmax(start + ONE, ZERO), end_u - u)
        # The previous column lists the edge in `entry_row`, regardless of rounding.
        entry_row = to_cell_index(grid.row_count, entry_v)
        first_row = to_cell_index(grid.row_count, fmin(entry_v, exit_v) - margin)
        last_row = to_cell_index(grid.row_count, fmax(entry_v, exit_v) + margin)
        for row in range(first_row, last_row + 1):
            kind = from_previous if column > first else FROM_NOWHERE
            kind = kind if row == entry_row else from_above if row < entry_row else -from_above
            cell = column * u_stride + row * v_stride
            _insert_entry(grid, mode, cell, kind * 2**KIND_SHIFT + edge + 1)
