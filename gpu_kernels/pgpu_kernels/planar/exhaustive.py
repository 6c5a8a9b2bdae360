"""Exhaustive planar growth by one thread block: a CUDA block, or a single CPU thread.

For each attempt, the block
1. reads every segment, lists those near the position, and accumulates their occlusion intervals in
   a few nested windows (see `geometry.occlusion`);
2. reads every earlier node, and lists as candidates those still eligible at their occlusion depth;
3. counts the candidates' crossings, oldest segments first, in chunks of growing size, and compacts
   the list after each chunk. The oldest segments, which are the longest, are cached in shared
   memory. A candidate inside the largest window can cross only those and the near segments;
4. connects the remaining candidates of lowest rank.
Near χ = 1 most nodes are eligible, so steps 2 to 4 process the ranks in bands, lowest first.

Invariant: all threads hold the same counters and take the same branches around each barrier, since
these depend only on the random stream and on memory that was last written before a barrier. The
order within a list varies between runs, and no result depends on it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgpu_kernels.geometry.occlusion import (
    RELATIVE_MARGIN,
    ZERO,
    OcclusionWindow,
    compute_occlusion_interval,
    get_direction_bin,
)
from pgpu_kernels.geometry.predicates import LATTICE_SIDE, count_crossing, cross, get_offset
from pgpu_kernels.inlining import inlined, jitable
from pgpu_kernels.planar.attempts import (
    REJECTED,
    Progress,
    load_progress,
    make_attempt_loop,
    save_progress,
)
from pgpu_kernels.planar.random_stream import (
    NO_RANK,
    PROBABILITY_ONE,
    RANK_KEY_LIMIT,
    Attempt,
    GrowthParameters,
    draw_acceptance_variate,
    draw_attempt,
    draw_edge_count,
    draw_rank,
    draw_sampled_node,
    is_eligible,
    unpack_node,
)
from pgpu_kernels.simd.operations import reciprocal, to_float32, to_index, to_int32
from pgpu_kernels.types import (
    Chance,
    Count,
    Edge,
    Index,
    Int,
    IntArray,
    Node,
    Offset,
    Point,
    Points,
    Powers,
    Rank,
    Reach,
    float32,
    int64,
    uint32,
)

SHARED_SEGMENT_COUNT, BIN_COUNT = 256, 256
_FIRST_CHUNK_SIZE, _CHUNK_GROWTH = 64, 2
# Each window has 2**WINDOW_SHIFT times the radius of the previous one.
WINDOW_COUNT, WINDOW_SHIFT = 4, 1
# The depth table has a row per window. The slot after the bins ends intervals that wrap around.
_ROW_STRIDE = BIN_COUNT + 8
DEPTH_TABLE_SIZE, PARTIAL_SUM_COUNT = WINDOW_COUNT * _ROW_STRIDE, 32
_SCAN_TILE_SIZE = DEPTH_TABLE_SIZE // PARTIAL_SUM_COUNT  # Odd, to avoid bank conflicts.

_RANK, _VARIATE, _CROSSINGS = range(3)  # The columns of `ThreadBlock.candidates`.
LIST_COUNT, _NEAR_LIST = 3, 2  # Lists 0 and 1 are a double buffer of candidates.


class Segments(NamedTuple):
    """Edges, as the positions of their newer (tail) and older (head) endpoints."""

    tails: Points
    heads: Points


class GrowingNetwork(NamedTuple):
    """A network, in arrays that are allocated for its final size."""

    points: Points
    edges: IntArray
    segments: Segments
    progress: IntArray  # The fields of a `Progress`.


class _RankBand(NamedTuple):
    """The ranks with `low` ≤ key < `high`."""

    low: Int
    high: Int


class ThreadBlock(NamedTuple):
    """A thread's index, and the working memory of its block."""

    thread_index: Index  # threadIdx.x
    size: Count  # blockDim.x
    warp_size: Count  # The threads that count one candidate's crossings together.
    candidates: IntArray  # int64 (2 × (node_count + MAX_SAMPLES), 3)
    near_segments: Segments  # Those that overlap the largest window, except the shared ones.
    shared_segments: Segments  # The oldest. This field and the rest are in shared memory.
    list_lengths: IntArray  # int32 (LIST_COUNT,)
    depths: IntArray  # int32 (DEPTH_TABLE_SIZE,)
    partial_sums: IntArray  # int32 (PARTIAL_SUM_COUNT,)


@jitable
def _get_min_radius(params: GrowthParameters, node_count: Count) -> Reach:
    """Return the smallest window's radius: 1.5 times the mean spacing of the nodes."""
    radius = to_int32(
        float32(1.5)
        * to_float32(params.lattice_side)
        * reciprocal(float32(math.sqrt(to_float32(node_count))))
    )
    return min(radius + 1, LATTICE_SIDE >> WINDOW_SHIFT * (WINDOW_COUNT - 1))


@jitable
def _get_first_band_size(powers: Powers, node_count: Count) -> Int:
    """Return enough rank keys for a few eligible nodes, of which there are over 1 / (1 − χ)."""
    return max(4 * ((PROBABILITY_ONE - powers[1]) >> 31), 8 * RANK_KEY_LIMIT // node_count)


@jitable
def _get_max_radius(radius: Reach) -> Reach:
    return radius << WINDOW_SHIFT * (WINDOW_COUNT - 1)


@inlined
def _load_offsets(segments: Segments, index: Index, p: Point) -> tuple[Offset, Offset]:
    a = get_offset(p, segments.tails[uint32(index)])
    return a, get_offset(p, segments.heads[uint32(index)])


@inlined
def _compute_max_norm(q: Offset) -> Reach:
    """Return the L∞ norm of `q`, which lies outside every window of smaller radius."""
    return max(max(to_index(q[0]), -to_index(q[0])), max(to_index(q[1]), -to_index(q[1])))


@inlined
def _compute_box_distance(a: Offset, b: Offset) -> Reach:
    """Return the radius of the smallest window that touches the bounding box of `a` and `b`."""
    ax, ay, bx, by = to_index(a[0]), to_index(a[1]), to_index(b[0]), to_index(b[1])
    return max(max(min(ax, bx), min(ay, by)), -min(max(ax, bx), max(ay, by)))


@jitable
def _get_occlusion_depth(block: ThreadBlock, q: Offset, radius: Reach) -> Count:
    """Return the depth toward `q` in the largest window that excludes it, or 0 if none does."""
    outside = to_index(0)
    for window in range(WINDOW_COUNT):
        outside += _compute_max_norm(q) > radius << WINDOW_SHIFT * window
    return (
        block.depths[
            uint32(
                (outside - 1) * _ROW_STRIDE
                + get_direction_bin(to_float32(q[0]), to_float32(q[1]), BIN_COUNT)
            )
        ]
        if outside
        else 0
    )


@inlined
def _count_crossings(
    block: ThreadBlock, segments: Segments, first: Index, stop: Index, p: Point, q: Offset
) -> Count:
    """Return this thread's part of the crossing count of the segment from `p` to `p + q`."""
    crossings = 0
    for index in range(first + (block.thread_index & block.warp_size - 1), stop, block.warp_size):
        a, b = _load_offsets(segments, index, p)
        crossings += count_crossing(q, a, b)
    return crossings


@jitable
def _find_next_rank(block: ThreadBlock, first: Index, length: Count, previous: Rank) -> Rank:
    lowest = NO_RANK
    for slot in range(first, first + length):
        if previous < block.candidates[slot, _RANK] < lowest:
            lowest = block.candidates[slot, _RANK]
    return lowest


@inlined
def _copy_segment(source: Segments, index: Index, target: Segments, slot: Index) -> None:
    index, slot = uint32(index), uint32(slot)
    target.tails[slot], target.heads[slot] = source.tails[index], source.heads[index]


@jitable
def _write_edge(
    net: GrowingNetwork, block: ThreadBlock, edge: Edge, attempt: Attempt, node: Node
) -> None:
    net.edges[edge, 0], net.edges[edge, 1] = attempt.node_count, node
    net.segments.tails[edge], net.segments.heads[edge] = attempt.point, net.points[node]
    if edge < len(block.shared_segments.tails):
        _copy_segment(net.segments, edge, block.shared_segments, edge)


def make_exhaustive_growth(
    syncthreads: Callable[[], None], atomic_add: Callable[..., Int]
) -> Callable[..., None]:
    """Return `advance_network`, given a `syncthreads()` and `atomic_add(array, index, amount)`."""

    @inlined
    def add_occlusion_intervals(
        block: ThreadBlock, a: Offset, b: Offset, radius: Reach, lattice_side: Int
    ) -> None:
        row, window_radius = to_index((WINDOW_COUNT - 1) * _ROW_STRIDE), _get_max_radius(radius)
        area, margin = cross(a, b), to_float32(lattice_side) * RELATIVE_MARGIN
        a, b = (a, b) if area > 0 else (b, a)
        ax, ay, bx, by = to_float32(a[0]), to_float32(a[1]), to_float32(b[0]), to_float32(b[1])
        while row >= 0:
            occludes, first, stop = compute_occlusion_interval(
                ax,
                ay,
                bx,
                by,
                OcclusionWindow(ZERO, ZERO, to_float32(window_radius), margin, BIN_COUNT),
            )
            if not occludes or area == 0:
                break
            atomic_add(block.depths, uint32(row + first), 1)
            atomic_add(block.depths, uint32(row + stop), -1)
            if stop < first:
                atomic_add(block.depths, row, 1)
                atomic_add(block.depths, row + BIN_COUNT, -1)
            row, window_radius = row - _ROW_STRIDE, window_radius >> WINDOW_SHIFT

    @inlined
    def compute_depths(
        net: GrowingNetwork,
        block: ThreadBlock,
        p: Point,
        edge_count: Count,
        radius: Reach,
        lattice_side: Int,
    ) -> None:
        for slot in range(block.thread_index, DEPTH_TABLE_SIZE, block.size):
            block.depths[slot] = 0
        if block.thread_index == 0:
            block.list_lengths[_NEAR_LIST] = 0
        syncthreads()
        shared_count = min(len(block.shared_segments.tails), to_index(edge_count))
        for edge in range(shared_count + block.thread_index, edge_count, block.size):
            a, b = _load_offsets(net.segments, edge, p)
            if _compute_box_distance(a, b) <= _get_max_radius(radius):
                _copy_segment(
                    net.segments,
                    edge,
                    block.near_segments,
                    atomic_add(block.list_lengths, _NEAR_LIST, 1),
                )
        syncthreads()
        # The near segments are compacted first, to avoid warp divergence in this loop.
        for k in range(
            block.thread_index, shared_count + block.list_lengths[_NEAR_LIST], block.size
        ):
            a, b = (
                _load_offsets(block.shared_segments, k, p)
                if k < shared_count
                else _load_offsets(block.near_segments, k - shared_count, p)
            )
            add_occlusion_intervals(block, a, b, radius, lattice_side)
        syncthreads()
        # Convert the differences to depths with a two-pass prefix sum.
        for tile in range(block.thread_index, PARTIAL_SUM_COUNT, block.size):
            total = 0
            for slot in range(tile * _SCAN_TILE_SIZE, (tile + 1) * _SCAN_TILE_SIZE):
                total += block.depths[slot]
            block.partial_sums[tile] = total
        syncthreads()
        for tile in range(block.thread_index, PARTIAL_SUM_COUNT, block.size):
            total = 0
            for previous_tile in range(tile):
                total += block.partial_sums[previous_tile]
            for slot in range(tile * _SCAN_TILE_SIZE, (tile + 1) * _SCAN_TILE_SIZE):
                total += block.depths[slot]
                block.depths[slot] = total

    @inlined
    def append_candidate(
        block: ThreadBlock, buffer: Index, rank: Rank, variate: Chance, crossings: Count
    ) -> None:
        slot = uint32(
            buffer * (len(block.candidates) >> 1) + atomic_add(block.list_lengths, buffer, 1)
        )
        block.candidates[slot, _RANK] = rank
        block.candidates[slot, _VARIATE] = variate
        block.candidates[slot, _CROSSINGS] = crossings

    @inlined
    def collect_candidates(
        net: GrowingNetwork,
        block: ThreadBlock,
        powers: Powers,
        attempt: Attempt,
        band: _RankBand,
        radius: Reach,
    ) -> None:
        if block.thread_index == 0:
            block.list_lengths[0] = 0
        syncthreads()
        for index in range(
            block.thread_index, attempt.node_count + attempt.sample_count, block.size
        ):
            is_sampled = index >= attempt.node_count
            node = (
                draw_sampled_node(attempt, index - attempt.node_count)
                if is_sampled
                else int64(index)
            )
            rank = draw_rank(attempt.pair_key, node)
            if (node < to_index(attempt.node_count)) & (band.low <= rank >> 32 < band.high):
                q = get_offset(attempt.point, net.points[uint32(node)])
                variate = draw_acceptance_variate(attempt, node, is_sampled)
                if is_eligible(powers, variate, _get_occlusion_depth(block, q, radius)):
                    append_candidate(block, 0, rank, variate, 0)
        syncthreads()

    @inlined
    def filter_candidates(
        net: GrowingNetwork,
        block: ThreadBlock,
        powers: Powers,
        p: Point,
        edge_count: Count,
        radius: Reach,
    ) -> tuple[Index, Count]:
        """Drop the ineligible candidates, and return the start and length of the list."""
        candidates, buffer_size = block.candidates, to_index(len(block.candidates) >> 1)
        buffer, length = to_index(0), to_index(block.list_lengths[0])
        shared_count = min(len(block.shared_segments.tails), to_index(edge_count))
        done, stop = to_index(0), min(_FIRST_CHUNK_SIZE, shared_count)
        near_count = to_index(block.list_lengths[_NEAR_LIST])
        near_done = to_index(0)
        warp_id, warp_count = (
            to_index(block.thread_index // block.warp_size),
            to_index(block.size // block.warp_size),
        )
        while length and done < edge_count:
            if block.thread_index == 0:
                block.list_lengths[1 - buffer] = 0
            first = buffer * buffer_size
            # The near segments are also read in chunks, of a quarter of the size.
            near_stop = (
                near_count
                if stop == edge_count
                else min(near_count, max(stop - shared_count, 0) >> 2)
            )
            for slot in range(first + warp_id, first + length, warp_count):
                q, crossings = (
                    get_offset(p, net.points[unpack_node(candidates[np.uint32(slot), _RANK])]),
                    0,
                )
                if stop <= shared_count:
                    crossings = _count_crossings(block, block.shared_segments, done, stop, p, q)
                elif _compute_max_norm(q) > _get_max_radius(radius):
                    crossings = _count_crossings(block, net.segments, done, stop, p, q)
                else:
                    crossings = _count_crossings(
                        block, block.near_segments, near_done, near_stop, p, q
                    )
                if crossings:
                    atomic_add(candidates, (np.uint32(slot), _CROSSINGS), crossings)
            syncthreads()
            for slot in range(first + block.thread_index, first + length, block.size):
                candidate = candidates[np.uint32(slot)]
                variate, crossings = candidate[_VARIATE], candidate[_CROSSINGS]
                if is_eligible(powers, variate, crossings):
                    append_candidate(block, 1 - buffer, candidate[_RANK], variate, crossings)
            syncthreads()
            buffer, length = 1 - buffer, to_index(block.list_lengths[1 - buffer])
            done, stop, near_done = (
                stop,
                min(_CHUNK_GROWTH * stop, shared_count if stop < shared_count else edge_count),
                near_stop,
            )
        return buffer * buffer_size, length

    @inlined
    def run_attempt(
        state: tuple[GrowingNetwork, ThreadBlock, GrowthParameters, Powers], progress: Progress
    ) -> Count:
        net, block, params, powers = state
        attempt = draw_attempt(params, progress.attempt, progress.next_node)
        edge_count = progress.edge_count
        if block.thread_index == 0:
            net.points[progress.next_node] = attempt.point
        radius = _get_min_radius(params, attempt.node_count)
        compute_depths(net, block, attempt.point, edge_count, radius, params.lattice_side)
        required_edges, added_edges, rank = draw_edge_count(params, attempt.node_count), 0, -1
        low, high = 0, _get_first_band_size(powers, attempt.node_count)
        while added_edges < required_edges and low < RANK_KEY_LIMIT:
            collect_candidates(net, block, powers, attempt, _RankBand(low, high), radius)
            first, length = filter_candidates(net, block, powers, attempt.point, edge_count, radius)
            while added_edges < required_edges:
                next_rank = _find_next_rank(block, first, length, rank)
                if next_rank == NO_RANK:
                    break
                if block.thread_index == 0:
                    _write_edge(
                        net, block, edge_count + added_edges, attempt, unpack_node(next_rank)
                    )
                added_edges, rank = added_edges + 1, next_rank
            syncthreads()  # All threads have read the lists, and will see the new edges.
            low, high = high, 4 * high
        return added_edges if added_edges == required_edges else REJECTED

    run_attempts = make_attempt_loop(run_attempt)

    @inlined
    def advance_network(
        net: GrowingNetwork,
        block: ThreadBlock,
        params: GrowthParameters,
        powers: Powers,
        max_attempts: Count,
    ) -> None:
        """Resume from `net.progress`, and run at most `max_attempts` attempts."""
        progress = load_progress(net.progress)
        for edge in range(
            block.thread_index,
            min(len(block.shared_segments.tails), progress.edge_count),
            block.size,
        ):
            _copy_segment(net.segments, edge, block.shared_segments, edge)
        syncthreads()  # Also, all threads read `progress` before thread 0 writes it.
        progress = run_attempts(
            (net, block, params, powers), params, progress, params.node_count, max_attempts
        )
        if block.thread_index == 0:
            save_progress(net.progress, progress)

    return advance_network
