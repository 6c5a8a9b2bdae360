"""Find the few nodes that a new position could connect to, by searching the grid outward.

The search reads square *rings* of cells around the position, each with twice the previous radius.
After each ring, it computes the occlusion depths from the visited edges (see `geometry.occlusion`).
A direction is *closed* once its depth reaches the cutoff depth, and the next ring reads only the
cells in open directions. The bin count doubles too, so a bin keeps its width in cells.

Postcondition: a node that was neither visited nor sampled is ineligible.
"""

from typing import NamedTuple

from pgpu_kernels.geometry.occlusion import HALF, ONE, OcclusionWindow, compute_occlusion_interval
from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.grid import Grid, to_cell_index, to_grid_units
from pgpu_kernels.planar.traversal import (
    COLLINEAR,
    VisitedCounts,
    VisitedSet,
    Wedge,
    enqueue_wedge_cells,
    load_visited_edges,
    read_cells,
)
from pgpu_kernels.simd.operations import (
    atomic_add,
    ballot,
    bit_length,
    compress_store,
    lane_id,
    load_int32,
    load_lanes,
    num_lanes,
    num_threads,
    popcount,
    prefix_sum,
    store_int32,
    store_lanes,
    sync_threads,
    thread_rank,
    to_float32,
    to_index,
)
from pgpu_kernels.types import Count, Index, IntArray, Point, Real, RealArray, float32

MIN_BINS, BIN_DOUBLINGS = 64, 8
MAX_BINS = MIN_BINS << BIN_DOUBLINGS


class OcclusionBuffers(NamedTuple):
    """The int32 arrays in which the search computes occlusion depths."""

    depths: IntArray  # For each ring, from `get_depth_offset(ring)`. Element 0 is always 0.
    intervals: IntArray  # The occlusion intervals of one ring, each as first × 2¹⁶ + stop.
    boundaries: IntArray  # Alternately the start and the end bin of each open range.


@inlined
def get_bin_count(ring: Index) -> Count:
    return MIN_BINS << min(to_index(ring), BIN_DOUBLINGS)


@inlined
def get_depth_offset(ring: Index) -> Index:
    return get_bin_count(ring) + MAX_BINS * max(to_index(ring) - BIN_DOUBLINGS, 0)


@inlined
def get_ring_window(grid: Grid, x: Real, y: Real, ring: Index) -> OcclusionWindow:
    """Return the cells within 2**ring rows and columns of (x, y), relative to that position."""
    centre_x = to_float32(to_cell_index(grid.row_count, x)) + HALF
    centre_y = to_float32(to_cell_index(grid.row_count, y)) + HALF
    return OcclusionWindow(
        centre_x - x,
        centre_y - y,
        to_float32(1 << to_index(ring)) + HALF,
        grid.margin,
        get_bin_count(ring),
    )


@inlined
def _compute_depths(
    offsets: RealArray,
    edge_count: Count,
    window: OcclusionWindow,
    occlusion: OcclusionBuffers,
    start: Index,
    cutoff_depth: Count,
) -> Count:
    """Write one ring's depths from index `start`, and its boundaries; return their count."""
    count = wrapped_count = boundary_count = to_index(0)
    for base in range(0, window.bin_count, num_lanes()):
        store_lanes(occlusion.depths, start + base, 0)
    for base in range(0, edge_count, num_lanes()):
        ax, ay, bx, by, area = load_visited_edges(offsets, base)
        occludes, first, stop = compute_occlusion_interval(ax, ay, bx, by, window)
        # Lanes past the last edge hold a zero-length segment, which is `COLLINEAR`.
        mask = ballot(occludes & (area < COLLINEAR))
        compress_store(occlusion.intervals, count, first << 16 | stop, mask)
        count = count + popcount(mask)
        wrapped_count = wrapped_count + popcount(mask & ballot(stop < first))
    sync_threads()
    for k in range(thread_rank(), count, num_threads()):
        interval = load_int32(occlusion.intervals, k)
        atomic_add(occlusion.depths, start + (interval >> 16), 1)
        atomic_add(occlusion.depths, start + (interval & 0xFFFF), -1)
    if thread_rank() == 0:  # The sum starts at `cutoff_depth`, so an open bin 0 is a boundary.
        atomic_add(occlusion.depths, start, wrapped_count - cutoff_depth)
    sync_threads()
    carry = (lane_id() & 0) + cutoff_depth
    for base in range(0, window.bin_count, num_lanes()):
        delta = load_lanes(occlusion.depths, start + base)
        prefix, total = prefix_sum(delta)
        store_lanes(occlusion.depths, start + base, carry + prefix)
        boundary_mask = ballot(
            (carry + prefix < cutoff_depth) ^ (carry + prefix - delta < cutoff_depth)
        )
        compress_store(occlusion.boundaries, boundary_count, lane_id() + base, boundary_mask)
        carry, boundary_count = carry + total, boundary_count + popcount(boundary_mask)
    if thread_rank() == 0:
        store_int32(occlusion.boundaries, boundary_count, window.bin_count)
    sync_threads()
    return boundary_count


@inlined
def _make_wedge(
    x: Real, y: Real, start: Index, end: Index, bin_count: Count
) -> tuple[Wedge, Index]:
    """Return the wedge of bins `start` to `end`, clipped to one quadrant, and its end bin."""
    shift, bin_width = bit_length(bin_count) - 3, float32(8) / to_float32(bin_count)
    quadrant = start >> shift
    stop = min(end, quadrant + 1 << shift)
    start_slope = to_float32(start - (quadrant << shift)) * bin_width - ONE
    stop_slope = to_float32(stop - (quadrant << shift)) * bin_width - ONE
    low, high = (-stop_slope, -start_slope) if 0 < quadrant < 3 else (start_slope, stop_slope)
    return Wedge(x, y, quadrant, low, high), stop


@inlined
def search_rings(
    grid: Grid,
    visited: VisitedSet,
    occlusion: OcclusionBuffers,
    p: Point,
    cutoff_depth: Count,
    sample_count: Count,
) -> tuple[VisitedCounts, VisitedCounts, Count]:
    """Search until every direction has reached `cutoff_depth` or has left the grid.

    Return the visited counts after the first ring and after the last, and the ring count. The
    visited nodes are stored after the first `sample_count` elements of `visited.nodes`.
    """
    (x, y), row_count = to_grid_units(grid, p), grid.row_count
    column, centre_row = to_cell_index(row_count, x), to_cell_index(row_count, y)
    left, right = max(column - 1, 0), min(column + 2, row_count)
    enqueued = ring_count = to_index(0)
    for row in range(max(centre_row - 1, 0), min(centre_row + 2, row_count)):
        for k in range(thread_rank(), right - left, num_threads()):
            store_int32(visited.cells, enqueued + k, row * row_count + row_count + left + k)
        enqueued += right - left
    near_counts = counts = VisitedCounts(to_index(0), to_index(0), sample_count)
    while enqueued > counts.cells:
        counts = read_cells(grid, visited, p, counts, enqueued)
        near_counts, enqueued = (near_counts if ring_count else counts), counts.cells
        window, first = get_ring_window(grid, x, y, ring_count), get_depth_offset(ring_count)
        boundary_count = _compute_depths(
            visited.offsets, counts.edges, window, occlusion, first, cutoff_depth
        )
        boundary, start = to_index(0), load_int32(occlusion.boundaries, 0)
        while boundary < boundary_count:
            end = load_int32(occlusion.boundaries, boundary + 1)
            wedge, start = _make_wedge(x, y, start, end, window.bin_count)
            enqueued = enqueue_wedge_cells(
                grid, visited, enqueued, wedge, 1 << ring_count, 2 << ring_count
            )
            if start == end:
                boundary, start = boundary + 2, load_int32(occlusion.boundaries, boundary + 2)
        ring_count = ring_count + 1
    return near_counts, counts, ring_count
