"""Test that no edges cross, in O(n log n) time for edges of any length (Shamos and Hoey 1976).

A sweep line visits the nodes in (x, y) order, and keeps the edges it cuts sorted from bottom to
top. That order is valid up to the first crossing, whose two edges become adjacent in it no later
than the line reaches the crossing. So only newly adjacent edges need a test.

The order is a circular skip list. Slot e, on the lowest level, is edge e. The next `_LEVEL_COUNT`
slots are the head, and the rest are allocated to edges that reach higher levels. Only a node with
no incoming edge from the left needs a search.
"""

from typing import NamedTuple

import numpy as np

from pgpu.geometry.segments.exact import compute_orientation, segments_intersect
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.jit import always_inline, compiled_in_place
from pgpu_kernels.draws import draw
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import int64

_LEVEL_COUNT = 9
# A slot's neighbours on its level, its copies on adjacent levels, and its edge's endpoints.
_BELOW, _ABOVE, _UP, _DOWN, _LEFT, _RIGHT = range(6)


class PlaneSweep(NamedTuple):
    """The vertical order of edges that do not cross. Nodes are numbered in sweep order."""

    order: Ints  # The original index of each node.
    pairs: Ints  # The edges as left << 32 | right, by left node and then from bottom to top.
    gaps: Ints  # Per node, the edges that pass directly below and above it, or `len(pairs)`.


def is_crossing_free(xy: Floats, edges: Ints) -> bool:
    """Return False if any `edges` cross, or if two nodes with edges have the same position."""
    return sweep_plane(xy, edges) is not None


def sweep_plane(xy: Floats, edges: Ints) -> PlaneSweep | None:
    """Return the vertical order of `edges`, or None unless `is_crossing_free`."""
    order = _argsort_points(xy)
    rank = np.empty(len(xy), np.int32)
    rank[order] = np.arange(len(xy), dtype=np.int32)
    a, b = rank.take(edges[:, 0]), rank.take(edges[:, 1])
    pairs = np.minimum(a, b).astype(np.int64) << 32 | np.maximum(a, b)
    pairs.sort()
    slots = np.empty((len(edges) + len(edges) // 4 + 2 * _LEVEL_COUNT, 6), np.int32)
    incoming, gaps = np.full(len(xy), -1, np.int32), np.full((len(xy), 2), len(edges), np.int32)
    is_free = _run_sweep(xy.take(order, axis=0), pairs, slots, incoming, gaps)
    return PlaneSweep(order, pairs, gaps) if is_free else None


def _argsort_points(xy: Floats) -> Ints:
    order = np.argsort(xy[:, 0])
    x = xy[order, 0]
    tied = np.zeros(len(x), bool)
    tied[1:] = x[1:] == x[:-1]
    tied[:-1] |= tied[1:]
    order[tied] = order[tied][np.lexsort((xy[order[tied], 1], x[tied]))]
    return order


@jitable
def _orient_nodes(xy: Floats, a: int, b: int, c: int) -> float:
    return compute_orientation(xy[a, 0], xy[a, 1], xy[b, 0], xy[b, 1], xy[c, 0], xy[c, 1])


@jitable
def _crosses_next(xy: Floats, slots: Ints, slot: int) -> bool:
    a, b, above = slots[slot, _LEFT], slots[slot, _RIGHT], slots[slot, _ABOVE]
    c, d = slots[above, _LEFT], slots[above, _RIGHT]
    if a < 0 or c < 0:
        return False
    first = (xy[a, 0], xy[a, 1], xy[b, 0], xy[b, 1], float(a), float(b))
    return segments_intersect(first, (xy[c, 0], xy[c, 1], xy[d, 0], xy[d, 1], float(c), float(d)))


@always_inline
def _sort_outgoing_edges(xy: Floats, node: int, pairs: Ints, start: int, stop: int) -> bool:
    """Shell-sort the edges that leave `node`, bottom to top. Return False if two overlap."""
    gap = 1
    while 9 * gap < stop - start:
        gap = 3 * gap + 1
    while gap:
        for unsorted in range(start + gap, stop):
            pair, index = pairs[unsorted], unsorted
            while index >= start + gap:
                orientation = _orient_nodes(
                    xy, node, pairs[index - gap] & 0xFFFFFFFF, pair & 0xFFFFFFFF
                )
                if orientation == 0:
                    return False
                if orientation > 0:
                    break
                pairs[index] = pairs[index - gap]
                index -= gap
            pairs[index] = pair
        gap //= 3
    return True


@always_inline
def _find_slot_below(xy: Floats, slots: Ints, slot: int, node: int) -> int:
    """Return the highest slot below `node`, searching from `slot`, the top of the head."""
    while True:
        above = slots[slot, _ABOVE]
        left, right = int64(slots[above, _LEFT]), int64(slots[above, _RIGHT])
        if left >= 0 and _orient_nodes(xy, left, right, node) > 0:
            slot = above
        elif slots[slot, _DOWN] >= 0:
            slot = slots[slot, _DOWN]
        else:
            return slot


@jitable
def _insert_edge(slots: Ints, below: int, edge: int, pair: int, free_slot: int) -> int:
    """Insert `edge` directly above the slot `below`, and return the next free slot."""
    slot, down, random_bits = edge, -1, draw(pair, 0)
    for level in range(_LEVEL_COUNT):
        above = slots[below, _ABOVE]
        slots[slot, _BELOW], slots[slot, _ABOVE] = below, above
        slots[slot, _UP], slots[slot, _DOWN] = -1, down
        slots[slot, _LEFT], slots[slot, _RIGHT] = pair >> 32, pair & 0xFFFFFFFF
        slots[below, _ABOVE] = slots[above, _BELOW] = slot
        if random_bits >> 3 * level & 7 or level == _LEVEL_COUNT - 1 or free_slot == len(slots):
            break
        while slots[below, _UP] < 0:
            below = slots[below, _BELOW]
        slots[slot, _UP] = free_slot
        below, down, slot, free_slot = slots[below, _UP], slot, free_slot, free_slot + 1
    return free_slot


@jitable
def _remove_incoming_edges(slots: Ints, below: int, node: int) -> int:
    """Remove the edges that end at `node`, of which `below` is one. Return the slot below them."""
    while slots[below, _RIGHT] == node:
        below = slots[below, _BELOW]
    while slots[slots[below, _ABOVE], _RIGHT] == node:
        slot = slots[below, _ABOVE]
        while slot >= 0:
            slots[slots[slot, _BELOW], _ABOVE] = slots[slot, _ABOVE]
            slots[slots[slot, _ABOVE], _BELOW] = slots[slot, _BELOW]
            slot = slots[slot, _UP]
    return below


@compiled_in_place
def _run_sweep(xy: Floats, pairs: Ints, slots: Ints, incoming: Ints, gaps: Ints) -> bool:
    """Sweep the sorted edges `pairs` (left << 32 | right). `incoming` maps nodes to an in-edge."""
    head = len(pairs)
    free_slot = head + _LEVEL_COUNT
    for slot in range(head, free_slot):
        slots[slot, _BELOW] = slots[slot, _ABOVE] = slot
        slots[slot, _UP], slots[slot, _DOWN] = slot + 1, slot - 1 if slot > head else -1
        slots[slot, _LEFT] = slots[slot, _RIGHT] = -1
    stop, previous = 0, -1
    for node in range(len(xy)):
        start = stop
        while stop < len(pairs) and pairs[stop] >> 32 == node:
            stop += 1
        if incoming[node] >= 0:
            below = _remove_incoming_edges(slots, int64(incoming[node]), node)
        elif start < stop:
            below = _find_slot_below(xy, slots, head + _LEVEL_COUNT - 1, node)
        else:
            continue
        if previous >= 0 and xy[previous, 0] == xy[node, 0] and xy[previous, 1] == xy[node, 1]:
            return False
        previous, gaps[node, 0], gaps[node, 1] = node, below, slots[below, _ABOVE]
        if not _sort_outgoing_edges(xy, node, pairs, start, stop):
            return False
        for edge in range(stop - 1, start - 1, -1):
            free_slot = _insert_edge(slots, below, edge, pairs[edge], free_slot)
            incoming[pairs[edge] & 0xFFFFFFFF] = edge
        if _crosses_next(xy, slots, below) or (start < stop and _crosses_next(xy, slots, stop - 1)):
            return False
    return True
