"""Find an attempt's neighbours in nearly constant time, with one thread group.

The group (see `simd.operations`)
1. reads the grid outward until the visited edges occlude every direction (`ring_search`);
2. takes the visited and the sampled nodes in bands of rank, and drops those that their occlusion
   depth or the nearest edges make ineligible (`candidates`);
3. tests the rest in ascending rank, until enough are eligible (`segment_crossings`).
Only the exact test accepts a node, and the filters drop only nodes that it would reject. The
network is therefore identical to the exhaustive engine's.
"""

from typing import NamedTuple

from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.candidates import (
    draw_candidates,
    filter_by_crossings,
    filter_by_depth,
    find_next_candidate,
    get_candidate_segment,
    select_rank_band,
)
from pgpu_kernels.planar.grid import Grid
from pgpu_kernels.planar.hull import BEHIND_EDGE, INSIDE, OUTSIDE, locate_point
from pgpu_kernels.planar.neighbour_list import get_rank_limit, insert_neighbour, make_tag
from pgpu_kernels.planar.random_stream import (
    NO_RANK,
    RANK_KEY_LIMIT,
    Attempt,
    draw_acceptance_variate,
    draw_sampled_node,
    is_eligible,
    unpack_node,
)
from pgpu_kernels.planar.ring_search import search_rings
from pgpu_kernels.planar.segment_crossings import count_exact_crossings, traverse_segment
from pgpu_kernels.planar.spatial_index import HULL_START, IndexedNetwork, is_hull_tracked
from pgpu_kernels.planar.traversal import VisitedCounts
from pgpu_kernels.planar.workspace import Workspace
from pgpu_kernels.simd.operations import (
    ballot,
    load_int32,
    num_threads,
    popcount,
    reciprocal,
    sync_threads,
    thread_rank,
    to_float32,
    to_index,
    to_int32,
)
from pgpu_kernels.types import Chance, Count, Int, Powers, float32, int64

_FIRST_BAND_NODES = 8  # The first band holds about this many nodes of the first ring.


class SearchResult(NamedTuple):
    """The length of `Workspace.neighbours`, and how far the search read."""

    neighbour_count: Count
    ring_count: Count
    near_edges: Count  # The edges that the first ring visited.
    visited_counts: VisitedCounts  # To pass to `release_visited`.


@inlined
def _compute_cutoff_depth(powers: Powers, sampling_probability: Chance) -> Count:
    """Return the smallest crossing count at which only a sampled node can be eligible."""
    depth, increment = to_index(0), num_threads()
    while increment == num_threads():
        increment = popcount(
            ballot(is_eligible(powers, sampling_probability, depth + thread_rank()))
        )
        depth += increment
    return depth


@inlined
def _compute_first_band_limit(near_nodes: Count) -> Int:
    """Return the highest rank key of the first band. Integer division is slow on a GPU."""
    inverse = reciprocal(to_float32(max(near_nodes, _FIRST_BAND_NODES) + 1))
    return to_int32(inverse * float32(_FIRST_BAND_NODES) * float32(RANK_KEY_LIMIT))


@inlined
def locate_attempt(net: IndexedNetwork, attempt: Attempt, required_edges: Count) -> Int:
    """Return `BEHIND_EDGE` only if the hull rejects `attempt`, and `INSIDE` if it is not tracked.

    While the hull is tracked, only a sampled node can be eligible across an edge.
    """
    if not is_hull_tracked(net, attempt.node_count):
        return INSIDE
    location = locate_point(net.header[HULL_START:], net.points, attempt.point)
    if location != BEHIND_EDGE:
        return location
    needs_search = required_edges < 3
    for sample in range(thread_rank(), attempt.sample_count, num_threads()):
        node = draw_sampled_node(attempt, int64(sample))
        needs_search |= draw_acceptance_variate(attempt, node, True) < net.powers[1]
    return OUTSIDE if ballot(needs_search) else BEHIND_EDGE


@inlined
def find_neighbours(
    net: IndexedNetwork, grid: Grid, workspace: Workspace, attempt: Attempt, capacity: Count
) -> SearchResult:
    """List up to `capacity` eligible nodes of lowest rank, among those in `grid`."""
    visited, occlusion, candidates, neighbours = workspace
    p, points, powers = attempt.point, net.points, net.powers
    sample_count = to_index(attempt.sample_count)
    cutoff_depth = _compute_cutoff_depth(powers, attempt.sampling_probability)
    near, counts, ring_count = search_rings(grid, visited, occlusion, p, cutoff_depth, sample_count)
    candidate_count, neighbour_count, rank_limit = counts.nodes, to_index(0), NO_RANK
    draw_candidates(candidates, attempt, candidate_count)
    low, high = to_index(-1), _compute_first_band_limit(near.nodes - sample_count)
    while low < rank_limit >> 32:  # Each band has `low` < rank key ≤ `high`.
        count = select_rank_band(candidates, candidate_count, low + 1, high)
        count = filter_by_depth(
            candidates, count, grid, points, attempt, occlusion.depths, ring_count
        )
        count = filter_by_crossings(
            candidates, count, grid, points, attempt, visited.offsets, near.edges
        )
        packed = -1
        for _ in range(count):
            # A node that is both sampled and visited comes first as sampled.
            packed = find_next_candidate(candidates, count, packed)
            if packed >> 32 > rank_limit >> 32:
                break
            candidate = to_index(unpack_node(packed))
            node = int64(load_int32(candidates.nodes, candidate))
            rank = packed >> 32 << 32 | node
            if rank >= rank_limit:
                continue
            segment = get_candidate_segment(candidates, candidate, points, attempt)
            variate = draw_acceptance_variate(attempt, node, candidate < sample_count)
            edge_count = near.edges
            # The segment to a node of the first ring lies in cells that were already read.
            if not sample_count <= candidate < near.nodes:
                passes, counts = traverse_segment(
                    grid, visited, counts, powers, p, segment, variate
                )
                edge_count = counts.edges
                if not passes:
                    continue
            crossings = count_exact_crossings(
                grid, visited, edge_count, occlusion.intervals, p, segment
            )
            if is_eligible(powers, variate, crossings):
                tag = make_tag(crossings, candidate < sample_count)
                neighbour_count = insert_neighbour(neighbours, neighbour_count, capacity, rank, tag)
                rank_limit = get_rank_limit(neighbours, neighbour_count, capacity)
        low, high = high, high + min((high >> 1) + 1, RANK_KEY_LIMIT - 1 - high)
        sync_threads()
    return SearchResult(neighbour_count, ring_count, near.edges, counts)
