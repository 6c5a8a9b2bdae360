"""Filter the candidate nodes by rank, and by lower bounds on their crossing counts.

The candidate list holds the attempt's sampled nodes, followed by the nodes that the ring search
visited. A `candidate` is an index into that list.
"""

from typing import NamedTuple

from pgpu_kernels.geometry.occlusion import get_direction_bin
from pgpu_kernels.geometry.predicates import get_offset
from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.grid import Grid, to_grid_units
from pgpu_kernels.planar.random_stream import (
    Attempt,
    draw_acceptance_variate,
    draw_rank,
    draw_sampled_node,
)
from pgpu_kernels.planar.ring_search import (
    BIN_DOUBLINGS,
    MAX_BINS,
    get_depth_offset,
    get_ring_window,
)
from pgpu_kernels.planar.segment_crossings import count_certain_crossings
from pgpu_kernels.simd.operations import (
    ballot,
    compress_store,
    fmax,
    lane_id,
    load_int32,
    load_lanes,
    num_lanes,
    num_threads,
    popcount,
    select,
    store_int32,
    store_lanes,
    sync_threads,
    thread_rank,
    to_float32,
    to_index,
)
from pgpu_kernels.types import (
    Count,
    Index,
    Int,
    IntArray,
    Offset,
    Point,
    Points,
    RealArray,
    int64,
    uint32,
)


class Candidates(NamedTuple):
    """The candidate list and its scratch space. The arrays are int32."""

    nodes: IntArray
    rank_keys: IntArray  # The high half of each rank, or −1 for a sample that is not a node.
    variates: IntArray  # The high half of each acceptance variate.
    selected: IntArray  # The candidates that have passed the filters so far.
    x: IntArray  # Scratch space for each selected candidate.
    y: IntArray
    powers: IntArray  # The high half of each power of χ.
    last_power: Index


@inlined
def draw_candidates(candidates: Candidates, attempt: Attempt, count: Count) -> None:
    """Draw the sampled nodes, then the rank keys and variates of all `count` candidates."""
    for sample in range(thread_rank(), attempt.sample_count, num_threads()):
        store_int32(candidates.nodes, sample, draw_sampled_node(attempt, int64(sample)))
    sync_threads()
    for k in range(thread_rank(), count + num_lanes() - 1 & -num_lanes(), num_threads()):
        node = uint32(load_int32(candidates.nodes, k))
        key = draw_rank(attempt.pair_key, node) >> 32
        store_int32(candidates.rank_keys, k, key if node < uint32(attempt.node_count) else -1)
        variate = draw_acceptance_variate(attempt, node, k < to_index(attempt.sample_count))
        store_int32(candidates.variates, k, variate >> 32)
    sync_threads()


@inlined
def get_candidate_segment(
    candidates: Candidates, candidate: Index, points: Points, attempt: Attempt
) -> Offset:
    return get_offset(attempt.point, points[uint32(load_int32(candidates.nodes, candidate))])


@inlined
def _may_be_eligible(candidates: Candidates, candidate: Index, crossings: Count) -> bool:
    variate = load_int32(candidates.variates, candidate)
    return variate <= load_int32(candidates.powers, min(crossings, candidates.last_power))


@inlined
def select_rank_band(candidates: Candidates, count: Count, low: Int, high: Int) -> Count:
    """Select the candidates with `low` ≤ rank key ≤ `high`, and return their count."""
    kept_count = to_index(0)
    for base in range(0, count, num_lanes()):
        key = load_lanes(candidates.rank_keys, base)
        mask = ballot((key >= low) & (high >= key) & (lane_id() < count - base))
        compress_store(candidates.selected, kept_count, lane_id() + base, mask)
        kept_count += popcount(mask)
    sync_threads()
    return kept_count


@inlined
def find_depth_slots(
    xs: IntArray,
    ys: IntArray,
    count: Count,
    grid: Grid,
    p: Point,
    ring_count: Count,
    slots: IntArray,
) -> None:
    """Store in `slots` the index of the occlusion depth for each of `count` offsets from `p`."""
    x, y = to_grid_units(grid, p)
    first_window = get_ring_window(grid, x, y, to_index(0))
    for base in range(0, count, num_lanes()):
        dx = to_float32(load_lanes(xs, base)) * grid.scale
        dy = to_float32(load_lanes(ys, base)) * grid.scale
        distance = fmax(abs(dx - first_window.x), abs(dy - first_window.y))
        direction_bin = get_direction_bin(dx, dy, MAX_BINS)
        slot = lane_id() & 0
        for ring in range(ring_count):
            bin_shift = max(BIN_DOUBLINGS - ring, 0)
            outside = distance > get_ring_window(grid, x, y, ring).radius
            slot = select(outside, (direction_bin >> bin_shift) + get_depth_offset(ring), slot)
        store_lanes(slots, base, slot)


@inlined
def filter_by_depth(
    candidates: Candidates,
    count: Count,
    grid: Grid,
    points: Points,
    attempt: Attempt,
    depths: IntArray,
    ring_count: Count,
) -> Count:
    """Drop selected candidates that their occlusion depth makes ineligible; return the count."""
    for k in range(thread_rank(), count, num_threads()):
        segment = get_candidate_segment(
            candidates, load_int32(candidates.selected, k), points, attempt
        )
        store_int32(candidates.x, k, segment[0])
        store_int32(candidates.y, k, segment[1])
    find_depth_slots(
        candidates.x, candidates.y, count, grid, attempt.point, ring_count, candidates.x
    )
    kept_count = to_index(0)
    for base in range(0, count, num_threads()):
        k, candidate, passes = base + thread_rank(), to_index(0), False
        if k < count:
            candidate = load_int32(candidates.selected, k)
            passes = _may_be_eligible(
                candidates, candidate, load_int32(depths, load_int32(candidates.x, k))
            )
        mask = ballot(passes)
        sync_threads()
        compress_store(candidates.selected, kept_count, candidate, mask)
        kept_count += popcount(mask)
    sync_threads()
    return kept_count


@inlined
def filter_by_crossings(
    candidates: Candidates,
    count: Count,
    grid: Grid,
    points: Points,
    attempt: Attempt,
    offsets: RealArray,
    edge_count: Count,
) -> Count:
    """Drop those that the first `edge_count` visited edges make ineligible; return the count."""
    kept_count = to_index(0)
    for k in range(count):
        candidate = load_int32(candidates.selected, k)
        segment = get_candidate_segment(candidates, candidate, points, attempt)
        min_crossings = count_certain_crossings(grid, offsets, segment, to_index(0), edge_count)
        sync_threads()
        if thread_rank() == 0:
            store_int32(candidates.selected, kept_count, candidate)
        kept_count += _may_be_eligible(candidates, candidate, min_crossings)
    sync_threads()
    return kept_count


@inlined
def find_next_candidate(candidates: Candidates, count: Count, previous: Int) -> Int:
    """Return the smallest rank key × 2³² + candidate that is greater than `previous`."""
    smallest = int64(2**63 - 1)
    for k in range(count):
        candidate = load_int32(candidates.selected, k)
        packed = int64(load_int32(candidates.rank_keys, candidate)) << 32 | int64(candidate)
        smallest = packed if previous < packed < smallest else smallest
    return smallest
