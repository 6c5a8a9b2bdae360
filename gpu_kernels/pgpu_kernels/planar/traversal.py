"""Grid traversal for one attempt: the visited cells, and their nodes and edges.

Each cell and each edge is visited once. Edges are stored as float32 offsets from the position, in
grid units, and are oriented counterclockwise around it.

The lists have a fixed capacity. If one would overflow, the cell count is set to that capacity and
stays there. The search then ends quickly with a meaningless result, `release_visited` reports the
overflow, and the caller must repeat the attempt with new, larger scratch memory.
"""

from typing import NamedTuple

from pgpu_kernels.geometry.occlusion import ONE, ZERO
from pgpu_kernels.geometry.predicates import unpack_point
from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.grid import (
    FROM_ABOVE,
    FROM_BELOW,
    FROM_LEFT,
    FROM_NOWHERE,
    FROM_RIGHT,
    ID_MASK,
    KIND_SHIFT,
    NODE_KIND,
    SLAB_SIZE,
    Grid,
    get_clip_offset,
    to_cell_index,
)
from pgpu_kernels.planar.integer_set import clear_set, insert_item
from pgpu_kernels.prefetch import prefetch
from pgpu_kernels.simd.operations import (
    ballot,
    compress_store,
    fmax,
    fmin,
    gather_int4,
    lane_id,
    load_int32,
    load_lanes,
    load_lanes_x5,
    num_lanes,
    num_threads,
    popcount,
    select,
    store_int32,
    store_lanes,
    store_lanes_x5,
    sync_threads,
    thread_rank,
    to_float32,
    to_index,
    to_int32,
)
from pgpu_kernels.types import (
    Count,
    Flag,
    Index,
    Int,
    IntArray,
    Lanes,
    Point,
    Real,
    RealArray,
    float32,
    int64,
)

FLOATS_PER_EDGE = 5  # See `load_visited_edges`.
COLLINEAR = float32(1e30)  # The area of an edge that may be collinear with the position.
_PREFETCH_LINES, _CACHE_LINE_ENTRIES = 4, 16  # Cache lines to prefetch per cell, and their size.
_RELATIVE_ERROR = float32(2.0**-20)  # Over twice the relative error of a product of offsets.


class VisitedSet(NamedTuple):
    """Lists of visited items, and an `integer_set` of each. All arrays but `offsets` are int32."""

    cell_bitmap: IntArray  # Cell c has bit c + row_count, so all its neighbours have bits.
    edge_set: IntArray
    cells: IntArray  # As indices into `cell_bitmap`.
    read_queue: IntArray  # For each cell: its extent, and a mask of the kinds that may be new.
    edges: IntArray  # Edge IDs, as in the grid.
    nodes: IntArray
    offsets: RealArray
    capacity: Count  # Of `cells`, `edges` and `nodes`.
    hash_mask: Int  # Of `edge_set`.


class VisitedCounts(NamedTuple):
    """The lengths of the lists of a `VisitedSet`."""

    cells: Count
    edges: Count
    nodes: Count


class Wedge(NamedTuple):
    """The directions from (x, y) between two slopes, within one quadrant."""

    x: Real
    y: Real
    quadrant: Index  # 0 to 3: toward +x, +y, −x or −y.
    min_slope: Real  # The change in the other coordinate per unit step in that direction.
    max_slope: Real


@inlined
def _deduplicate(
    items: IntArray,
    first: Index,
    stop: Index,
    table: IntArray,
    hash_mask: Int,
    data: IntArray,
    size: Count,
) -> Count:
    """Remove from `items[first:stop]` those already in `table`, and return the list's new end.

    Insert the others, and prefetch the `size` elements that each item has in `data`.
    """
    end = first
    sync_threads()
    for base in range(first, stop, num_threads()):
        item = to_index(0)
        is_new: Flag = False
        if base + thread_rank() < stop:
            item = load_int32(items, base + thread_rank())
            is_new = insert_item(table, hash_mask, item)
            prefetch(data, item * size)
        mask = ballot(is_new)
        sync_threads()
        compress_store(items, end, item, mask)
        end += popcount(mask)
    sync_threads()
    return end


@inlined
def _get_unvisited_bit(bitmap: IntArray, cell: Index, kind: Int) -> Int:
    """Return the mask bit for `kind`, or 0 if the adjacent `cell` has been visited."""
    return (~load_int32(bitmap, cell >> 5) >> (cell & 31) & 1) << kind - NODE_KIND


@inlined
def enqueue_wedge_cells(
    grid: Grid, visited: VisitedSet, count: Count, wedge: Wedge, min_step: Count, max_step: Count
) -> Count:
    """Append the cells of `wedge`, `min_step` to `max_step` columns away; return the new count."""
    x, y, quadrant, min_slope, max_slope = wedge
    u, v, u_stride, v_stride = (
        (y, x, grid.row_count, to_index(1)) if quadrant & 1 else (x, y, to_index(1), grid.row_count)
    )
    origin = to_cell_index(grid.row_count, u)
    boundary_distance, last_step = (
        (u - to_float32(origin), origin)
        if quadrant & 2
        else (to_float32(origin + 1) - u, grid.row_count - 1 - origin)
    )
    stop = min(max_step, last_step) + 1
    for base in range(min_step, stop, num_lanes()):
        step = lane_id() + base
        outer = to_float32(step) + boundary_distance
        inner = fmax(outer - ONE, ZERO)
        bottom = fmin(inner * min_slope, outer * min_slope) + (v - grid.margin)
        top = fmax(inner * max_slope, outer * max_slope) + (v + grid.margin)
        if grid.is_clipped:  # Or every direction out of the region would stay open.
            index = (
                get_clip_offset(grid.row_count, quadrant) + grid.row_count - 1 - last_step + base
            )
            bottom = fmax(bottom, to_float32(load_lanes(grid.clip_rows, index)))
            top = fmin(top, to_float32(load_lanes(grid.clip_rows, index + grid.row_count)))
        row = to_int32(fmax(bottom, ZERO))
        remaining = select(
            step < stop, to_int32(fmin(top, to_float32(grid.row_count - 1)) + ONE) - row, 0
        )
        cell = (step * (1 - (quadrant & 2)) + origin) * u_stride + row * v_stride + grid.row_count
        mask = ballot(remaining > 0)
        while mask:
            if count >= visited.capacity:
                return visited.capacity
            compress_store(visited.cells, count, cell, mask)
            count, cell, remaining = count + popcount(mask), cell + v_stride, remaining - 1
            mask = ballot(remaining > 0)
    return count


@inlined
def read_cells(
    grid: Grid, visited: VisitedSet, p: Point, counts: VisitedCounts, enqueued: Count
) -> VisitedCounts:
    """Visit `visited.cells[counts.cells : enqueued]`, and return the new counts."""
    first_cell, edge_count, node_count = counts
    row_count, bitmap, capacity = grid.row_count, visited.cell_bitmap, visited.capacity
    if enqueued >= capacity:
        return VisitedCounts(capacity, edge_count, node_count)
    cell_count = _deduplicate(
        visited.cells, first_cell, enqueued, bitmap, to_index(0), grid.extents, 2
    )
    for k in range(first_cell + thread_rank(), cell_count, num_threads()):
        cell = load_int32(visited.cells, k)
        index = 2 * (cell - row_count)
        begin, end = load_int32(grid.extents, index), load_int32(grid.extents, index + 1)
        for line in range(_PREFETCH_LINES):
            prefetch(grid.entries, min(begin + line * _CACHE_LINE_ENTRIES, end))
        horizontal = _get_unvisited_bit(bitmap, cell - 1, FROM_LEFT)
        horizontal |= _get_unvisited_bit(bitmap, cell + 1, FROM_RIGHT)
        vertical = _get_unvisited_bit(bitmap, cell - row_count, FROM_BELOW)
        vertical |= _get_unvisited_bit(bitmap, cell + row_count, FROM_ABOVE)
        store_int32(visited.read_queue, 3 * (k - first_cell), begin)
        store_int32(visited.read_queue, 3 * (k - first_cell) + 1, end)
        store_int32(
            visited.read_queue,
            3 * (k - first_cell) + 2,
            horizontal | vertical | 1 << FROM_NOWHERE - NODE_KIND,
        )
    sync_threads()
    enqueued = edge_count
    for queue_index in range(0, 3 * (cell_count - first_cell), 3):
        begin = load_int32(visited.read_queue, queue_index)
        end = load_int32(visited.read_queue, queue_index + 1)
        kind_mask = load_int32(visited.read_queue, queue_index + 2)
        if max(enqueued, node_count) + (end - begin) > capacity:
            cell_count = capacity
            break
        for start in range(begin, end, SLAB_SIZE):
            for part in range(int64(SLAB_SIZE) // int64(num_lanes())):
                entry = load_lanes(grid.entries, start + part * num_lanes())
                kind = (entry >> KIND_SHIFT) - NODE_KIND
                mask = ballot(kind < 1)
                compress_store(visited.nodes, node_count, entry & ID_MASK, mask)
                node_count += popcount(mask)
                mask = ballot(kind_mask >> kind & 1 != 0)
                compress_store(visited.edges, enqueued, entry & ID_MASK, mask)
                enqueued += popcount(mask)
    edge_count = _deduplicate(
        visited.edges, edge_count, enqueued, visited.edge_set, visited.hash_mask, grid.segments, 4
    )
    store_lanes(visited.edges, edge_count, 0)
    sync_threads()
    (px, py), scale = unpack_point(p), grid.scale
    x, y = to_index(px), to_index(py)
    for base in range(counts.edges & -num_lanes(), edge_count, num_lanes()):
        x0, y0, x1, y1 = gather_int4(grid.segments, visited.edges, base)
        ax, ay = to_float32(x0 - x) * scale, to_float32(y0 - y) * scale
        bx, by = to_float32(x1 - x) * scale, to_float32(y1 - y) * scale
        area, error = ax * by - ay * bx, (abs(ax * by) + abs(ay * bx)) * _RELATIVE_ERROR
        counterclockwise, certain = area > ZERO, abs(area) > error * float32(4)
        first = select(counterclockwise, ax, bx), select(counterclockwise, ay, by)
        second = select(counterclockwise, bx, ax), select(counterclockwise, by, ay)
        area = select(certain, abs(area) + error, COLLINEAR)
        values = first[0], first[1], second[0], second[1], area
        store_lanes_x5(visited.offsets, FLOATS_PER_EDGE * base, values)
    return VisitedCounts(cell_count, edge_count, node_count)


@inlined
def load_visited_edges(offsets: RealArray, base: Index) -> tuple[Lanes[Real], ...]:
    """Return (ax, ay, bx, by, area) for one edge per lane. `base` is a multiple of the lane count.

    `area` is at least cross(a, b) and less than twice that, or else it is `COLLINEAR`.
    """
    return load_lanes_x5(offsets, FLOATS_PER_EDGE * base)


@inlined
def release_visited(visited: VisitedSet, counts: VisitedCounts) -> Flag:
    """Empty the sets for the next attempt. Return False instead if a list has overflowed."""
    if counts.cells >= visited.capacity:
        return False
    sync_threads()
    clear_set(visited.cell_bitmap, to_index(0), visited.cells, counts.cells)
    clear_set(visited.edge_set, visited.hash_mask, visited.edges, counts.edges)
    return True
