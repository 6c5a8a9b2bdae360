"""Test `variate < chi**crossing_count` exactly, for the segment from a position to a candidate.

The lanes first count crossings with the visited edges in float32, omitting any that rounding makes
uncertain. While the candidate remains eligible, the cells along the segment are read, nearest
first. The few edges that may intersect the segment then get the exact integer test.
"""

from pgpu_kernels.geometry.occlusion import EPSILON, HALF, ZERO
from pgpu_kernels.geometry.predicates import INFINITE_CROSSINGS, count_crossing, unpack_point
from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.grid import Grid, to_grid_units
from pgpu_kernels.planar.random_stream import is_eligible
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
    ballot,
    compress_store,
    fmax,
    fmin,
    lane_id,
    load_int32,
    load_lanes,
    num_lanes,
    num_threads,
    popcount,
    sync_threads,
    thread_rank,
    to_float32,
    to_index,
    to_int32,
)
from pgpu_kernels.types import (
    Chance,
    Count,
    Index,
    IntArray,
    Lanes,
    Offset,
    Point,
    Powers,
    Real,
    RealArray,
    int64,
)

_CHUNK_SIZE = 128  # Edges to count between checks of whether the candidate is ineligible.


@inlined
def _compute_orientations(
    offsets: RealArray, base: Index, dx: Real, dy: Real
) -> tuple[Lanes[Real], Lanes[Real], Lanes[Real]]:
    """Return (a, b, area) for each lane's edge, which crosses (dx, dy) if a > 0 and b > area."""
    ax, ay, bx, by, area = load_visited_edges(offsets, base)
    side_of_a, side_of_b = ax * dy - ay * dx, by * dx - bx * dy
    return fmin(side_of_a, side_of_b), side_of_a + side_of_b, area


@inlined
def _scale_segment(grid: Grid, segment: Offset) -> tuple[Real, Real, Real]:
    """Return `segment` in grid units, and the error bound of `_compute_orientations` for it."""
    dx, dy = to_float32(segment[0]) * grid.scale, to_float32(segment[1]) * grid.scale
    return dx, dy, grid.margin * (abs(dx) + abs(dy))


@inlined
def count_certain_crossings(
    grid: Grid, offsets: RealArray, segment: Offset, first: Index, stop: Index
) -> Count:
    """Return a lower bound on the crossings of `segment` with visited edges `first` to `stop`.

    `stop` is rounded up to a multiple of the lane count.
    """
    (dx, dy, tolerance), min_crossings = _scale_segment(grid, segment), to_index(0)
    skip_mask = (1 << (first & num_lanes() - 1)) - 1
    for base in range(first & -num_lanes(), stop, num_lanes()):
        min_side, side_sum, area = _compute_orientations(offsets, base, dx, dy)
        min_crossings += popcount(ballot(fmin(min_side, side_sum - area) > tolerance) & ~skip_mask)
        skip_mask = to_index(0)
    return min_crossings


@inlined
def traverse_segment(
    grid: Grid,
    visited: VisitedSet,
    counts: VisitedCounts,
    powers: Powers,
    p: Point,
    segment: Offset,
    variate: Chance,
) -> tuple[bool, VisitedCounts]:
    """Read the cells along `segment` while `variate` is eligible; return whether all were read."""
    (x, y), (dx, dy, _) = to_grid_units(grid, p), _scale_segment(grid, segment)
    steep = to_index(abs(dy) > abs(dx))
    du, dv = (dy, dx) if steep else (dx, dy)
    slope, max_step = dv / fmax(abs(du), EPSILON), to_int32(abs(du) + grid.margin) + 1
    ray = Wedge(x, y, steep + 2 * (du < ZERO), slope, slope)
    min_crossings = tested_edges = step = to_index(0)
    while tested_edges < counts.edges or step <= max_step:
        if tested_edges == counts.edges:
            enqueued = enqueue_wedge_cells(
                grid, visited, counts.cells, ray, step, min(2 * step + 7, max_step)
            )
            counts, step = read_cells(grid, visited, p, counts, enqueued), 2 * step + 8
        stop = min(counts.edges, (tested_edges & -num_lanes()) + _CHUNK_SIZE)
        min_crossings = min_crossings + count_certain_crossings(
            grid, visited.offsets, segment, tested_edges, stop
        )
        tested_edges = stop
        if not is_eligible(powers, variate, int64(min_crossings)):
            return False, counts
    return True, counts


@inlined
def sum_crossings(crossings: Count) -> Count:
    """Sum the result of `count_crossing` over the threads."""
    return INFINITE_CROSSINGS if ballot(crossings > 1) else int64(popcount(ballot(crossings > 0)))


@inlined
def count_exact_crossings(
    grid: Grid, visited: VisitedSet, edge_count: Count, scratch: IntArray, p: Point, segment: Offset
) -> Count:
    """Return the exact crossing count of `segment` with the first `edge_count` visited edges."""
    (dx, dy, tolerance), count = _scale_segment(grid, segment), to_index(0)
    for base in range(0, edge_count, num_lanes()):
        min_side, side_sum, area = _compute_orientations(visited.offsets, base, dx, dy)
        may_cross = (fmin(min_side, side_sum - area * HALF) >= -tolerance) | (area >= COLLINEAR)
        mask = ballot(may_cross & (lane_id() < edge_count - base))
        compress_store(scratch, count, load_lanes(visited.edges, base), mask)
        count += popcount(mask)
    sync_threads()
    (x, y), segments, total = unpack_point(p), grid.segments, int64(0)
    for base in range(0, count, num_threads()):
        crossings = 0
        if base + thread_rank() < count:
            index = 4 * load_int32(scratch, base + thread_rank())
            a = (int64(load_int32(segments, index) - x), int64(load_int32(segments, index + 1) - y))
            b = (
                int64(load_int32(segments, index + 2) - x),
                int64(load_int32(segments, index + 3) - y),
            )
            crossings = count_crossing(segment, a, b)
        total += sum_crossings(crossings)
    sync_threads()
    return total
