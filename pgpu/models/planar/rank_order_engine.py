"""Planar growth at 0 < χ < 1 as the paper states it: test nodes in rank order, against every edge.

This is the fastest CPU method while a large fraction of the nodes is eligible, which holds only
near χ = 1. A vectorised float32 test gives a lower and an upper bound on the crossing count. The
exact count is computed only when the two bounds give different decisions.
"""

from typing import NamedTuple

import numpy as np

from pgpu.models.planar.growth_state import GrowthState
from pgpu.models.planar.step_size import generate_step_sizes
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.geometry.predicates import count_crossing, get_offset, unpack_point
from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.attempts import (
    EDGE_COUNT,
    REJECTED,
    Progress,
    load_progress,
    make_attempt_loop,
    save_progress,
)
from pgpu_kernels.planar.random_stream import (
    NO_RANK,
    Attempt,
    draw_acceptance_variate,
    draw_attempt,
    draw_edge_count,
    draw_rank,
    draw_sampled_node,
    is_eligible,
    unpack_node,
)
from pgpu_kernels.types import (
    Chance,
    Count,
    Edge,
    Index,
    Int,
    Node,
    Point,
    Real,
    float32,
    int32,
    int64,
    uint64,
)

_GROUP_SIZE = 32  # Nodes per element of `group_minima`.
_CHUNK_SIZE = 64  # The minimum number of edges that are tested together.
# Over three times the worst rounding error of `compute_overlap`.
OVERLAP_TOLERANCE = float32(2.0**-20)

# A float32 segment in the unit square: its midpoint (x, y), and the offset from there to one end.
type _FloatSegment = tuple[Real, Real, Real, Real]


class _ScanWorkspace(NamedTuple):
    ranks: Ints  # For each node; NO_RANK once it has been tested.
    group_minima: Ints  # The lowest rank in each group of nodes.
    last_sampled: Ints  # For each node index, the last attempt that sampled it.
    segments: Floats  # (4, edges): see `_FloatSegment`. Unused columns lie far outside the square.


@inlined
def to_float_segment(p: Point, q: Point, side: Int) -> _FloatSegment:
    (x, y), (dx, dy), half_scale = unpack_point(p), get_offset(p, q), 0.5 / side
    midpoint = float32((2 * x + dx) * half_scale), float32((2 * y + dy) * half_scale)
    return midpoint[0], midpoint[1], float32(dx * half_scale), float32(dy * half_scale)


@inlined
def compute_overlap(segment: _FloatSegment, segments: Floats, edge: Edge) -> Real:
    """Return, up to rounding, > 0 if `segment` crosses `edge`, 0 if they touch, and else < 0."""
    (x, y, dx, dy), ex, ey = segment, segments[2, edge], segments[3, edge]
    u, v = segments[0, edge] - x, segments[1, edge] - y
    area, other_area = abs(u * dy - v * dx), abs(u * ey - v * ex)
    return abs(ex * dy - ey * dx) - (area if area > other_area else other_area)


@inlined
def _update_group_minimum(scan: _ScanWorkspace, group: Index) -> None:
    lowest = NO_RANK
    for k in range(_GROUP_SIZE):
        lowest = min(lowest, scan.ranks[uint64(group * _GROUP_SIZE + k)])
    scan.group_minima[uint64(group)] = lowest


@inlined
def _draw_ranks(scan: _ScanWorkspace, attempt: Attempt, attempt_index: Int) -> None:
    for sample in range(attempt.sample_count):
        scan.last_sampled[uint64(draw_sampled_node(attempt, sample))] = attempt_index
    for node in range(attempt.node_count):
        scan.ranks[node] = draw_rank(attempt.pair_key, node)
    for group in range(attempt.node_count // _GROUP_SIZE + 1):
        _update_group_minimum(scan, group)


@inlined
def _pop_lowest_rank(scan: _ScanWorkspace, node_count: Count) -> Node:
    lowest = NO_RANK
    for group in range(node_count // _GROUP_SIZE + 1):
        lowest = min(lowest, scan.group_minima[group])
    node = unpack_node(lowest)
    scan.ranks[node] = NO_RANK
    _update_group_minimum(scan, node // _GROUP_SIZE)
    return node


@inlined
def _is_vacant(points: Ints, attempt: Attempt) -> bool:
    matches = 0
    for node in range(attempt.node_count):
        matches += points[node] == attempt.point
    return matches == 0


@inlined
def _is_segment_eligible(
    growth: GrowthState, segments: Floats, edge_count: Count, p: Point, q: Point, variate: Chance
) -> bool:
    """Test `variate < chi**crossings` for the segment `p`–`q` and the first `edge_count` edges."""
    params, powers, points, edges, _ = growth
    segment = to_float_segment(p, q, params.lattice_side)
    min_crossings = max_crossings = tested = int64(0)
    while tested < edge_count and not is_eligible(
        powers, variate, max_crossings + edge_count - tested
    ):
        size = _CHUNK_SIZE * (1 + min(tested, edge_count - tested) // (4 * _CHUNK_SIZE))
        certain = possible = int32(0)
        for edge in range(uint64(tested), uint64(tested + size)):
            overlap = compute_overlap(segment, segments, edge)
            certain = int32(certain + (overlap > OVERLAP_TOLERANCE))
            possible = int32(possible + (overlap >= -OVERLAP_TOLERANCE))
        min_crossings = min_crossings + certain
        max_crossings = max_crossings + possible
        tested = tested + size
        if not is_eligible(powers, variate, min_crossings):
            return False
    if is_eligible(powers, variate, max_crossings + max(edge_count - tested, 0)):
        return True
    for edge in range(edge_count):
        if abs(compute_overlap(segment, segments, edge)) <= OVERLAP_TOLERANCE:
            a, b = points[edges[edge, 0]], points[edges[edge, 1]]
            min_crossings += count_crossing(get_offset(p, q), get_offset(p, a), get_offset(p, b))
    return is_eligible(powers, variate, min_crossings)


@inlined
def _store_segments(growth: GrowthState, segments: Floats, first: Edge, stop: Edge) -> None:
    params, points, edges = growth.parameters, growth.points, growth.edges
    for edge in range(first, stop):
        x, y, dx, dy = to_float_segment(
            points[edges[edge, 0]], points[edges[edge, 1]], params.lattice_side
        )
        segments[0, edge], segments[1, edge], segments[2, edge], segments[3, edge] = x, y, dx, dy


@inlined
def _run_attempt(state: tuple[GrowthState, _ScanWorkspace], progress: Progress) -> Count:
    growth, scan = state
    params, points, edges = growth.parameters, growth.points, growth.edges
    attempt = draw_attempt(params, progress.attempt, progress.next_node)
    # `_is_segment_eligible` may return before it reaches the edges of a coincident node.
    if not _is_vacant(points, attempt):
        return REJECTED
    _draw_ranks(scan, attempt, progress.attempt)
    edge_count = progress.edge_count
    edge_stop = progress.edge_count + draw_edge_count(params, progress.next_node)
    for _ in range(progress.next_node):
        target = _pop_lowest_rank(scan, progress.next_node)
        variate = draw_acceptance_variate(
            attempt, target, scan.last_sampled[target] == progress.attempt
        )
        if _is_segment_eligible(
            growth, scan.segments, progress.edge_count, attempt.point, points[target], variate
        ):
            edges[edge_count, 0], edges[edge_count, 1] = progress.next_node, target
            edge_count += 1
            if edge_count == edge_stop:
                break
    if edge_count < edge_stop:
        return REJECTED
    points[progress.next_node] = attempt.point
    _store_segments(growth, scan.segments, progress.edge_count, edge_stop)
    return edge_stop - progress.edge_count


_run_attempts = make_attempt_loop(_run_attempt)


@compiled_in_place
def _run_step(
    growth: GrowthState, scan: _ScanWorkspace, stop: int, stored_edges: int, max_attempts: int
) -> None:
    progress = load_progress(growth.progress)
    _store_segments(growth, scan.segments, stored_edges, progress.edge_count)
    save_progress(
        growth.progress,
        _run_attempts((growth, scan), growth.parameters, progress, stop, max_attempts),
    )


def grow_in_rank_order(growth: GrowthState, stop: int) -> None:
    """Grow until the network has `stop` nodes."""
    segments = np.zeros((4, 3 * stop + _CHUNK_SIZE), np.float32)
    segments[0], segments[3] = 4, 1
    ranks = np.full(stop + _GROUP_SIZE, NO_RANK)
    scan = _ScanWorkspace(
        ranks, ranks[::_GROUP_SIZE].copy(), np.zeros(2 * stop, np.int64), segments
    )
    step_sizes, stored_edges = generate_step_sizes(growth.progress), 0
    while growth.should_continue(stop):
        _run_step(growth, scan, stop, stored_edges, next(step_sizes))
        stored_edges = int(growth.progress[EDGE_COUNT])
