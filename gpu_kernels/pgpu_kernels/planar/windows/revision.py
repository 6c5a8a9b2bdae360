"""Evaluate an attempt again, given the provisional nodes and edges of the attempts before it."""

from pgpu_kernels.geometry.predicates import count_crossing, get_offset
from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.attempts import load_progress
from pgpu_kernels.planar.hull import BEHIND_EDGE
from pgpu_kernels.planar.neighbour_list import (
    MAX_NEIGHBOURS,
    get_node,
    get_rank_limit,
    get_tag,
    insert_neighbour,
    make_tag,
)
from pgpu_kernels.planar.random_stream import (
    NO_RANK,
    Attempt,
    draw_acceptance_variate,
    draw_attempt_keys,
    draw_edge_count,
    draw_rank,
    get_max_edges,
    is_eligible,
)
from pgpu_kernels.planar.segment_crossings import (
    count_exact_crossings,
    sum_crossings,
    traverse_segment,
)
from pgpu_kernels.planar.spatial_index import IndexedNetwork, load_grid
from pgpu_kernels.planar.traversal import VisitedCounts, release_visited
from pgpu_kernels.planar.windows.boxes import extend_box, list_overlapping, make_box
from pgpu_kernels.planar.windows.buffers import (
    CHANGED,
    ENDED,
    EVENT_KINDS,
    FINAL_COUNT,
    FIRST_EVENT,
    FIRST_ITEM,
    HULL_LOCATION,
    LIST_CAPACITY,
    MAX_PENDING,
    NEIGHBOUR_COUNT,
    NEIGHBOURS,
    NODE_LIMIT,
    PENDING,
    PENDING_COUNT,
    RETRIED,
    RETRY_COUNT,
    SIZE,
    SPARE_COUNT,
    WindowedBatch,
    Windows,
    load_item,
)
from pgpu_kernels.planar.windows.numbering import store_decision
from pgpu_kernels.planar.workspace import ScratchMemory, Workspace, load_workspace
from pgpu_kernels.simd.operations import (
    atomic_add_global,
    atomic_min_global,
    ballot,
    compress_store,
    load_int32,
    num_threads,
    popcount,
    store_int32,
    sync_threads,
    thread_rank,
    to_index,
)
from pgpu_kernels.types import Count, Flag, Index, Int, IntArray, Node, Point, Rank, int64, uint32

# A revision lists its candidates' nodes in `Candidates.rank_keys` and their tags in `variates`,
# because reading cells overwrites `Candidates.nodes`.


@inlined
def _select_pending_nodes(
    windows: Windows,
    net: IndexedNetwork,
    attempt: Attempt,
    rank_limit: Rank,
    item: Index,
    offset: Index,
    own_node: Node,
    output: IntArray,
) -> Count:
    """List, as 2 × node + sampled, the pending nodes that pass the bounds; return their count."""
    record, count = windows.records[int64(item)], to_index(0)
    pending_count = load_int32(record, PENDING_COUNT)
    for base in range(0, pending_count, num_threads()):
        node = is_sampled = to_index(0)
        passes = False
        if base + thread_rank() < pending_count:
            entry = load_int32(record, PENDING + base + thread_rank())
            index, crossings, is_sampled = entry >> 16, (entry & 0xFFFF) >> 1, entry & 1
            node = index + attempt.node_count
            if not is_sampled:
                node = load_int32(windows.nodes, item - offset + index)
            if 0 <= node < own_node and draw_rank(attempt.pair_key, int64(node)) < rank_limit:
                variate = draw_acceptance_variate(attempt, int64(node), is_sampled != 0)
                passes = is_eligible(net.powers, variate, crossings)
        mask = ballot(passes)
        compress_store(output, count, 2 * node + is_sampled, mask)
        count += popcount(mask)
        sync_threads()
    return count


@inlined
def _append_eligible_nodes(
    net: IndexedNetwork, workspace: Workspace, attempt: Attempt, selected_count: Count, count: Count
) -> tuple[Count, Flag]:
    """Append the selected nodes that the committed edges leave eligible to `count` candidates.

    Return the new count, and False if the scratch memory overflowed.
    """
    grid, visited, candidates, p = (
        load_grid(net),
        workspace.visited,
        workspace.candidates,
        attempt.point,
    )
    counts = VisitedCounts(to_index(0), to_index(0), to_index(0))
    for k in range(selected_count):
        entry = load_int32(candidates.selected, k)
        node, is_sampled = entry >> 1, entry & 1 != 0
        segment = get_offset(p, net.points[uint32(node)])
        variate = draw_acceptance_variate(attempt, int64(node), is_sampled)
        passes, counts = traverse_segment(grid, visited, counts, net.powers, p, segment, variate)
        if passes:
            crossings = count_exact_crossings(grid, visited, counts.edges, candidates.x, p, segment)
            if is_eligible(net.powers, variate, crossings):
                if thread_rank() == 0:
                    store_int32(candidates.rank_keys, count, node)
                    store_int32(candidates.variates, count, make_tag(crossings, is_sampled))
                sync_threads()
                count += 1
    return count, release_visited(visited, counts)


@inlined
def _count_provisional_crossings(
    nodes: IntArray, net: IndexedNetwork, hits: IntArray, hit_count: Count, p: Point, q: Point
) -> Count:
    """Count the crossings from `p` to `q` with the edges of the attempts at the offsets `hits`."""
    progress, max_edges = load_progress(net.progress), to_index(get_max_edges(net.params))
    total = int64(0)
    for base in range(0, 4 * hit_count, num_threads()):
        hit, k = base + thread_rank() >> 2, base + thread_rank() & 3
        crossings = 0
        if (hit < hit_count) & (k < max_edges):
            tail = load_int32(nodes, load_int32(hits, hit))
            if tail >= 0:
                edge = (tail - progress.next_node) * max_edges + progress.edge_count + k
                head = net.edges[uint32(edge), 1]
                if head >= 0:
                    a, b = net.points[uint32(tail)], net.points[uint32(head)]
                    crossings = count_crossing(get_offset(p, q), get_offset(p, a), get_offset(p, b))
        total += sum_crossings(crossings)
    return total


@inlined
def _choose_targets(
    windows: Windows,
    net: IndexedNetwork,
    workspace: Workspace,
    attempt: Attempt,
    item: Index,
    offset: Index,
    candidate_count: Count,
) -> Count:
    """List the best candidates that the provisional edges leave eligible; return their count."""
    candidates, neighbours, p = workspace.candidates, workspace.neighbours, attempt.point
    side, hits = net.params.lattice_side, candidates.selected
    box = make_box(p, to_index(0), side)
    for k in range(candidate_count):
        box = extend_box(box, net.points[uint32(load_int32(candidates.rank_keys, k))])
    hit_count = list_overlapping(windows.boxes, item - offset, offset, box, side, hits)
    nodes = windows.nodes[int64(item - offset) :]
    count, capacity = to_index(0), to_index(get_max_edges(net.params))
    for k in range(candidate_count):
        node, tag = int64(load_int32(candidates.rank_keys, k)), load_int32(candidates.variates, k)
        rank = draw_rank(attempt.pair_key, node)
        if rank < get_rank_limit(neighbours, count, capacity):
            q = net.points[uint32(node)]
            extra = _count_provisional_crossings(nodes, net, hits, hit_count, p, q)
            if extra == 0 or is_eligible(
                net.powers,
                draw_acceptance_variate(attempt, node, tag & 1 != 0),
                int64(tag >> 1) + extra,
            ):
                count = insert_neighbour(neighbours, count, capacity, rank, tag)
    return count


@inlined
def _report_event(state: IntArray, offset: Index, kind: Int) -> None:
    atomic_min_global(state, FIRST_EVENT, EVENT_KINDS * offset + kind)


@inlined
def _report_short_list(windows: Windows, state: IntArray, item: Index, offset: Index) -> None:
    """Request a second search. A small window ends instead, which delays the others less."""
    capacity = windows.records[int64(item), LIST_CAPACITY]
    is_retried = (load_int32(state, SPARE_COUNT) > 0) & (capacity < MAX_NEIGHBOURS)
    if is_retried:
        store_int32(windows.retries, atomic_add_global(windows.control, RETRY_COUNT, 1), item)
    _report_event(state, offset, to_index(RETRIED if is_retried else ENDED))


@inlined
def needs_revision(windows: Windows, item: Index) -> Flag:
    """Return whether `item` is within its window and is not yet final."""
    state = windows.states[int64(load_int32(windows.owners, item))]
    offset = item - load_int32(state, FIRST_ITEM)
    return (offset >= load_int32(state, FINAL_COUNT)) & (offset < load_int32(state, SIZE))


@inlined
def revise_item(growth: WindowedBatch, scratch: ScratchMemory, group: Index, item: Index) -> Flag:
    """Revise `item`, which must need it. Return False if `scratch` overflowed."""
    (net, state, offset), windows = load_item(growth, item), growth.windows
    own_node = max(load_int32(windows.nodes, item), ~load_int32(windows.nodes, item))
    if own_node >= load_int32(state, NODE_LIMIT):
        return True
    record, required = windows.records[int64(item)], draw_edge_count(net.params, int64(own_node))
    is_behind_edge = load_int32(record, HULL_LOCATION) == BEHIND_EDGE
    if is_behind_edge or load_int32(record, PENDING_COUNT) > MAX_PENDING:
        # If its record cannot decide an attempt, the next window searches it again.
        if (thread_rank() == 0) & (not is_behind_edge or required < 3):
            _report_event(state, offset, to_index(ENDED))
        sync_threads()
        return True
    workspace, progress = load_workspace(scratch, group, net), load_progress(net.progress)
    attempt = draw_attempt_keys(net.params, progress.attempt + int64(offset), progress.next_node)
    candidates, searched = workspace.candidates, record[NEIGHBOURS:]
    count = load_int32(record, NEIGHBOUR_COUNT)
    fits: Flag = True
    rank_limit = get_rank_limit(searched, count, load_int32(record, LIST_CAPACITY))
    for k in range(thread_rank(), count, num_threads()):
        store_int32(candidates.rank_keys, k, get_node(searched, k))
        store_int32(candidates.variates, k, get_tag(searched, k))
    sync_threads()
    selected_count = _select_pending_nodes(
        windows, net, attempt, rank_limit, item, offset, own_node, candidates.selected
    )
    if selected_count:
        count, fits = _append_eligible_nodes(net, workspace, attempt, selected_count, count)
    count = _choose_targets(windows, net, workspace, attempt, item, offset, count)
    if thread_rank() == 0:
        if count < required and rank_limit != NO_RANK:  # A node past the limit may be eligible.
            _report_short_list(windows, state, item, offset)
        elif store_decision(windows, net, item, offset, workspace.neighbours, count):
            _report_event(state, offset, to_index(CHANGED))
    sync_threads()
    return fits
