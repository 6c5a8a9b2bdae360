"""Turn a window's decisions into provisional nodes and edges."""

from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.attempts import NEXT_NODE, load_progress
from pgpu_kernels.planar.grid import has_overflowed
from pgpu_kernels.planar.hull import INSIDE
from pgpu_kernels.planar.neighbour_list import get_node
from pgpu_kernels.planar.random_stream import draw_edge_count, draw_position, get_max_edges
from pgpu_kernels.planar.spatial_index import IndexedNetwork, load_grid
from pgpu_kernels.planar.windows.boxes import extend_box, make_box, pack_box
from pgpu_kernels.planar.windows.buffers import (
    CHANGED,
    ENDED,
    EVENT_KINDS,
    FINAL_COUNT,
    FIRST_EVENT,
    FIRST_ITEM,
    FIRST_UNPUBLISHED,
    HULL_LOCATION,
    NODE_LIMIT,
    QUEUE_POSITION,
    RETRY_COUNT,
    SCRATCH_OVERFLOW,
    SIZE,
    TARGET_COUNT,
    TARGETS,
    WORD_BITS,
    WindowedBatch,
    Windows,
    load_window,
)
from pgpu_kernels.simd.operations import (
    atomic_add_global,
    atomic_min_global,
    load_int32,
    popcount,
    store_int32,
    to_index,
)
from pgpu_kernels.types import Count, Flag, Index, IntArray, Node, int64, uint32


@inlined
def store_decision(
    windows: Windows, net: IndexedNetwork, item: Index, offset: Index, nodes: IntArray, count: Count
) -> Flag:
    """Make the neighbour list `nodes` the targets of `item`, and return whether they changed.

    For one thread.
    """
    record, first_item = windows.records[int64(item)], item - offset
    committed_count, old_count = to_index(net.progress[NEXT_NODE]), load_int32(record, TARGET_COUNT)
    min_edges, max_edges = to_index(net.params.min_edges), to_index(get_max_edges(net.params))
    count = min(count, max_edges)
    has_changed = count != old_count
    if has_changed:
        store_int32(record, TARGET_COUNT, count)
        word, bit = first_item + offset // WORD_BITS, 1 << (offset & WORD_BITS - 1)
        change = to_index(count >= min_edges) - to_index(old_count >= min_edges)
        atomic_add_global(windows.has_min_edges, word, change * bit)
        change = to_index(count >= max_edges) - to_index(old_count >= max_edges)
        atomic_add_global(windows.has_max_edges, word, change * bit)
    for k in range(count):
        target = get_node(nodes, k)
        if target >= committed_count:
            target = ~load_int32(windows.offsets, first_item + target - committed_count)
        has_changed |= target != load_int32(record, TARGETS + k)
        store_int32(record, TARGETS + k, target)
    return has_changed


@inlined
def number_nodes(growth: WindowedBatch, network: Index) -> None:
    """Extend the final prefix of the window, and decide which attempts are accepted.

    For one thread, since at a fractional m an attempt's edge count depends on its node index.
    """
    (net, state), windows = load_window(growth, network), growth.windows
    if network == 0:
        windows.control[RETRY_COUNT] = windows.control[QUEUE_POSITION] = 0
    if windows.control[SCRATCH_OVERFLOW] or has_overflowed(load_grid(net)):
        state[SIZE] = state[FINAL_COUNT] = 0
    size, start = load_int32(state, SIZE), load_int32(state, FINAL_COUNT)
    if start < size:
        event = load_int32(state, FIRST_EVENT)
        offset, kind = event // EVENT_KINDS, event & EVENT_KINDS - 1
        state[FINAL_COUNT] = offset + (kind == CHANGED)
        if kind == ENDED:  # Nothing before the end changed.
            size = start = offset
    state[SIZE], state[FIRST_UNPUBLISHED] = size, start
    state[FIRST_EVENT] = EVENT_KINDS * size + ENDED
    if start == size:
        return
    first_item = load_int32(state, FIRST_ITEM)
    first_word, last_word = first_item + start // WORD_BITS, first_item + (size - 1) // WORD_BITS
    node = (
        load_int32(windows.first_nodes, first_word) if start else to_index(net.progress[NEXT_NODE])
    )
    for word in range(first_word, last_word + 1):
        accepted = load_int32(windows.has_max_edges, word)
        undecided = load_int32(windows.has_min_edges, word) & ~accepted
        while undecided:
            bit = undecided & -undecided
            undecided ^= bit
            required = draw_edge_count(net.params, int64(node + popcount(accepted & bit - 1)))
            accepted |= bit if required == net.params.min_edges else 0
        store_int32(windows.accepted, word, accepted)
        store_int32(windows.first_nodes, word, node)
        node += popcount(accepted)


@inlined
def _get_node_index(windows: Windows, first_item: Index, offset: Index) -> tuple[Node, Flag]:
    """Return the node count before the attempt at `offset`, and whether it is accepted."""
    word, bit = first_item + offset // WORD_BITS, 1 << (offset & WORD_BITS - 1)
    accepted = load_int32(windows.accepted, word)
    return load_int32(windows.first_nodes, word) + popcount(accepted & bit - 1), accepted & bit != 0


@inlined
def _publish_attempt(windows: Windows, net: IndexedNetwork, state: IntArray, offset: Index) -> None:
    item = load_int32(state, FIRST_ITEM) + offset
    first_item, params, progress = item - offset, net.params, load_progress(net.progress)
    node, is_accepted = _get_node_index(windows, first_item, offset)
    store_int32(windows.nodes, item, node if is_accepted else ~node)
    if not is_accepted or node >= load_int32(state, NODE_LIMIT):
        return
    record, p = (
        windows.records[int64(item)],
        draw_position(params, progress.attempt + int64(offset)),
    )
    net.points[uint32(node)] = p
    store_int32(windows.offsets, first_item + node - progress.next_node, offset)
    box = make_box(p, to_index(0), params.lattice_side)
    max_edges, required = to_index(get_max_edges(params)), draw_edge_count(params, int64(node))
    first_edge = (node - progress.next_node) * max_edges + progress.edge_count
    for k in range(max_edges):
        head = load_int32(record, TARGETS + k)
        if k >= required:
            head = to_index(-1)
        elif head >= 0:
            box = extend_box(box, net.points[uint32(head)])
        else:
            box = extend_box(box, draw_position(params, progress.attempt + int64(~head)))
            head = _get_node_index(windows, first_item, ~head)[0]
        net.edges[uint32(first_edge + k), 0], net.edges[uint32(first_edge + k), 1] = node, head
    store_int32(windows.boxes, item, pack_box(box, params.lattice_side))
    if load_int32(record, HULL_LOCATION) != INSIDE:  # Later attempts assumed the old hull.
        atomic_min_global(state, FIRST_EVENT, EVENT_KINDS * (offset + 1) + ENDED)


@inlined
def publish_window(
    growth: WindowedBatch, network: Index, thread: Index, thread_count: Count
) -> None:
    """Write the provisional nodes and edges after the committed ones, in parallel."""
    net, state = load_window(growth, network)
    first = load_int32(state, FIRST_UNPUBLISHED) + thread
    for offset in range(first, load_int32(state, SIZE), thread_count):
        _publish_attempt(growth.windows, net, state, offset)
