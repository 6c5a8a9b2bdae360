"""Evaluate an attempt against the committed network, and record what its revisions will need."""

from pgpu_kernels.geometry.predicates import get_offset
from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.attempts import load_progress
from pgpu_kernels.planar.candidates import find_depth_slots
from pgpu_kernels.planar.grid import Grid, has_overflowed
from pgpu_kernels.planar.hull import BEHIND_EDGE
from pgpu_kernels.planar.neighbour_list import FIELD_COUNT, MAX_NEIGHBOURS, get_rank_limit, make_tag
from pgpu_kernels.planar.neighbour_search import SearchResult, find_neighbours, locate_attempt
from pgpu_kernels.planar.random_stream import (
    Attempt,
    draw_attempt,
    draw_edge_count,
    draw_position,
    draw_rank,
    get_max_edges,
    is_eligible,
)
from pgpu_kernels.planar.segment_crossings import count_certain_crossings
from pgpu_kernels.planar.spatial_index import IndexedNetwork, load_grid
from pgpu_kernels.planar.traversal import release_visited
from pgpu_kernels.planar.windows.boxes import list_overlapping, make_box
from pgpu_kernels.planar.windows.buffers import (
    HULL_LOCATION,
    LIST_CAPACITY,
    MAX_PENDING,
    NEIGHBOUR_COUNT,
    NEIGHBOURS,
    PENDING,
    PENDING_COUNT,
    SPARE_COUNT,
    WindowedBatch,
    Windows,
    load_item,
)
from pgpu_kernels.planar.windows.numbering import store_decision
from pgpu_kernels.planar.workspace import ScratchMemory, Workspace, load_workspace
from pgpu_kernels.simd.operations import (
    ballot,
    compress_store,
    fmin,
    load_int32,
    num_threads,
    popcount,
    store_int32,
    sync_threads,
    thread_rank,
    to_float32,
    to_index,
    to_int32,
)
from pgpu_kernels.types import Count, Flag, Index, IntArray, Rank, int64, uint32

_MAX_TAG_CROSSINGS = 2**15 - 1


@inlined
def _list_nearby_attempts(
    windows: Windows,
    net: IndexedNetwork,
    grid: Grid,
    workspace: Workspace,
    attempt: Attempt,
    result: SearchResult,
    item: Index,
    offset: Index,
) -> Count:
    """Record the earlier attempts whose nodes could be eligible unsampled; return their count."""
    candidates, side = workspace.candidates, net.params.lattice_side
    radius = to_float32((1 << result.ring_count - 1) + 2) / grid.scale
    box = make_box(attempt.point, to_int32(fmin(radius, to_float32(side))), side)
    hit_count = list_overlapping(
        windows.boxes, item - offset, offset, box, side, candidates.selected
    )
    count = to_index(0)
    if hit_count == 0:
        return count
    # The search has finished with these two arrays.
    dx, dy = candidates.rank_keys, candidates.variates
    first_attempt = load_progress(net.progress).attempt
    for k in range(thread_rank(), hit_count, num_threads()):
        q = draw_position(net.params, first_attempt + int64(load_int32(candidates.selected, k)))
        x, y = get_offset(attempt.point, q)
        store_int32(dx, k, x)
        store_int32(dy, k, y)
    find_depth_slots(dx, dy, hit_count, grid, attempt.point, result.ring_count, candidates.x)
    sync_threads()
    record, min_variate = windows.records[int64(item)], attempt.sampling_probability
    for k in range(hit_count):
        crossings = load_int32(workspace.occlusion.depths, load_int32(candidates.x, k))
        if not is_eligible(net.powers, min_variate, crossings):
            continue
        segment = int64(load_int32(dx, k)), int64(load_int32(dy, k))
        near_crossings = count_certain_crossings(
            grid, workspace.visited.offsets, segment, to_index(0), result.near_edges
        )
        tag = make_tag(min(max(crossings, near_crossings), _MAX_TAG_CROSSINGS), False)
        if (thread_rank() == 0) & (count < MAX_PENDING):
            store_int32(record, PENDING + count, load_int32(candidates.selected, k) << 16 | tag)
        sync_threads()
        count += 1
    return count


@inlined
def _list_sampled_nodes(
    workspace: Workspace,
    attempt: Attempt,
    rank_limit: Rank,
    offset: Index,
    record: IntArray,
    count: Count,
) -> Count:
    """Append the sampled indices that earlier attempts could take, and return the new count."""
    candidates, sampled_count = workspace.candidates, to_index(0)
    sample_count = to_index(attempt.sample_count)
    sync_threads()
    for base in range(0, sample_count, num_threads()):
        node = load_int32(candidates.nodes, base + thread_rank())
        index = node - attempt.node_count
        is_pending = (base + thread_rank() < sample_count) & (index >= 0) & (index < offset)
        mask = ballot(is_pending & (draw_rank(attempt.pair_key, uint32(node)) < rank_limit))
        entry = (index if is_pending else 0) << 16 | make_tag(0, True)
        compress_store(candidates.selected, sampled_count, entry, mask)
        sampled_count += popcount(mask)
        sync_threads()
    for k in range(thread_rank(), min(sampled_count, MAX_PENDING - count), num_threads()):
        store_int32(record, PENDING + count + k, load_int32(candidates.selected, k))
    return count + sampled_count


@inlined
def _record_search(
    growth: WindowedBatch,
    scratch: ScratchMemory,
    group: Index,
    item: Index,
    attempt: Attempt,
    result: SearchResult,
    is_retry: Flag,
) -> Flag:
    """Fill the record of `item`, and release the scratch memory. Return False if it overflowed."""
    # Loading these again keeps them out of a warp's registers during the search.
    (net, _, offset), windows = load_item(growth, item), growth.windows
    workspace, record = load_workspace(scratch, group, net), windows.records[int64(item)]
    neighbours, count = workspace.neighbours, result.neighbour_count
    if offset:
        pending_count = _list_nearby_attempts(
            windows, net, load_grid(net), workspace, attempt, result, item, offset
        )
        rank_limit = get_rank_limit(neighbours, count, load_int32(record, LIST_CAPACITY))
        pending_count = _list_sampled_nodes(
            workspace, attempt, rank_limit, offset, record, pending_count
        )
        for k in range(thread_rank(), FIELD_COUNT * count, num_threads()):
            store_int32(record, NEIGHBOURS + k, load_int32(neighbours, k))
        if thread_rank() == 0:
            store_int32(record, NEIGHBOUR_COUNT, count)
            store_int32(record, PENDING_COUNT, pending_count)
    if (thread_rank() == 0) & (not is_retry):
        store_decision(windows, net, item, offset, neighbours, count)
    sync_threads()
    return release_visited(workspace.visited, result.visited_counts)


@inlined
def search_item(
    growth: WindowedBatch, scratch: ScratchMemory, group: Index, index: Index, is_retry: Flag
) -> Flag:
    """Search item `index`, or that one of the retries. Return False if `scratch` overflowed."""
    item = load_int32(growth.windows.retries, index) if is_retry else index
    (net, state, offset), windows = load_item(growth, item), growth.windows
    grid, progress = load_grid(net), load_progress(net.progress)
    if has_overflowed(grid):
        return True
    attempt = draw_attempt(net.params, progress.attempt + int64(offset), progress.next_node)
    # Only the first attempt knows its node index, and hence its edge count.
    required = to_index(draw_edge_count(net.params, progress.next_node))
    capacity = load_int32(state, SPARE_COUNT) + get_max_edges(net.params) if offset else required
    capacity = to_index(MAX_NEIGHBOURS) if is_retry else capacity
    location, record = locate_attempt(net, attempt, required), windows.records[int64(item)]
    if thread_rank() == 0:
        store_int32(record, HULL_LOCATION, location)
        store_int32(record, LIST_CAPACITY, capacity)
    sync_threads()
    if location == BEHIND_EDGE:
        return True
    workspace = load_workspace(scratch, group, net)
    result = find_neighbours(net, grid, workspace, attempt, capacity)
    return _record_search(growth, scratch, group, item, attempt, result, is_retry)
