"""Wire quotas at random: pair unfilled nodes, connect the components, then fill any deficits.

A node is *unfilled* while its degree is below its quota. Pairs are sampled from an urn with one
entry for each free stub, or each unfilled node, and loops and duplicate edges are rejected. After
too many consecutive rejections, the valid pairs are listed with their weights. Weights only
decrease, so the listed ones remain upper bounds: a pair is sampled by its listed weight and
accepted with probability current / listed. The list is rebuilt after another run of rejections. At
every step, each valid pair has exactly its defined probability.
"""

from typing import NamedTuple

import numpy as np

from pgpu.models.families.connecting import connect_components
from pgpu.runtime.arrays import Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.draws import draw, scale_to_integer
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import Edge, IntArray, Node, int32, int64

_MAX_REJECTIONS = 40  # Consecutive rejections before the valid pairs are listed.


class _Wiring(NamedTuple):
    edges: Ints  # Preallocated for the maximum edge count.
    free_stubs: Ints  # Each node's quota minus its degree.
    by_stubs: bool


def wire_at_random(
    quotas: Ints, by_stubs: bool, complete: bool, key: int, use_urn: bool = True
) -> Ints:
    """Return the edges. Nodes are weighted by free stubs if `by_stubs`, and otherwise equally.

    If `complete`, no node stays unfilled. Without `use_urn`, the valid pairs are listed from the
    start, which gives the same distribution in quadratic time.
    """
    n, capacity = len(quotas), int(quotas.sum()) // 2
    urn_key, list_key, connect_key, fill_key = (int(draw(key, stage)) for stage in range(4))
    wiring = _Wiring(np.empty((capacity, 2), np.int32), quotas.copy(), by_stubs)
    edge_count = 0
    if use_urn:
        edge_count = _pair_from_urn(
            wiring, _make_urn(quotas, by_stubs), _make_edge_set(capacity), urn_key
        )
    check_cancelled()
    edge_count = _pair_remaining_nodes(wiring, edge_count, list_key)
    edges = connect_components(wiring.edges[:edge_count], n, connect_key, quotas=quotas)
    if not complete:
        return edges
    check_cancelled()
    free_stubs = quotas - np.bincount(edges[edge_count:].ravel(), minlength=n).astype(np.int32)
    free_stubs -= quotas - wiring.free_stubs
    # A node that subdivided an edge has one more neighbour than its stubs show.
    non_neighbours = n - 1 - np.bincount(edges.ravel(), minlength=n).astype(np.int32)
    free_stubs = np.minimum(free_stubs, non_neighbours)
    existing_edges = edges[_count_unfilled_endpoints(edges, free_stubs) > 0]
    extra = _Wiring(np.empty((free_stubs[free_stubs > 0].sum(), 2), np.int32), free_stubs, by_stubs)
    slots = _make_edge_set(len(existing_edges) + len(extra.edges))
    edge_count = _fill_quotas(extra, _make_urn(quotas, by_stubs), slots, existing_edges, fill_key)
    return np.concatenate([edges, extra.edges[:edge_count]])


def _make_urn(quotas: Ints, by_stubs: bool) -> Ints:
    return np.repeat(np.arange(len(quotas), dtype=np.int32), quotas if by_stubs else 1)


def _count_unfilled_endpoints(edges: Ints, free_stubs: Ints) -> Ints:
    unfilled = (free_stubs > 0).view(np.uint8)
    return unfilled[edges[:, 0]] + unfilled[edges[:, 1]]


def _make_edge_set(size: int) -> Ints:
    """Return an open-addressing hash table for `size` edges, in which 0 marks an empty slot."""
    return np.zeros(size + size // 2 + 1, np.int64)


@jitable
def _insert_edge(slots: Ints, a: Node, b: Node) -> bool:
    """Insert edge a–b in the hash table `slots`. Return False for a loop or a duplicate."""
    if a == b:
        return False
    packed_edge = int64(min(a, b)) << 32 | max(a, b)
    slot = scale_to_integer(draw(packed_edge, 0), len(slots))
    while slots[slot]:
        if slots[slot] == packed_edge:
            return False
        slot = slot + 1 if slot + 1 < len(slots) else 0
    slots[slot] = packed_edge
    return True


@jitable
def _add_edge(wiring: _Wiring, edge: Edge, a: Node, b: Node) -> None:
    wiring.edges[edge, 0], wiring.edges[edge, 1] = a, b
    wiring.free_stubs[a] -= 1
    wiring.free_stubs[b] -= 1


@compiled_in_place
def _pair_from_urn(wiring: _Wiring, urn: Ints, slots: Ints, key: int) -> int:
    urn_size = len(urn)
    edge_count = draw_count = rejections = 0
    while urn_size > 1 and rejections < _MAX_REJECTIONS:
        first = scale_to_integer(draw(key, draw_count), urn_size)
        second = scale_to_integer(draw(key, draw_count + 1), urn_size)
        draw_count += 2
        rejections += 1
        if _insert_edge(slots, urn[first], urn[second]):
            _add_edge(wiring, edge_count, urn[first], urn[second])
            edge_count += 1
            rejections = 0
            for index in (max(first, second), min(first, second)):
                if wiring.by_stubs or wiring.free_stubs[urn[index]] == 0:
                    urn_size -= 1
                    urn[index] = urn[urn_size]
    return edge_count


def _pair_remaining_nodes(wiring: _Wiring, edge_count: int, key: int) -> int:
    unfilled = np.flatnonzero(wiring.free_stubs).astype(np.int32)
    edges = wiring.edges[:edge_count]
    a, b = np.searchsorted(
        unfilled, edges[_count_unfilled_endpoints(edges, wiring.free_stubs) == 2]
    ).T
    is_valid = ~np.tri(len(unfilled), dtype=bool)
    is_valid[a, b] = is_valid[b, a] = False
    pairs = np.ascontiguousarray(unfilled[np.argwhere(is_valid)])
    while len(pairs):
        weights = (
            wiring.free_stubs[pairs].prod(axis=1) if wiring.by_stubs else np.ones(len(pairs), int)
        )
        bounds = np.concatenate([[0], weights.cumsum()])
        unused = np.ones(len(pairs), bool)
        edge_count = _pair_from_list(
            wiring, edge_count, pairs, bounds, unused, int(draw(key, edge_count))
        )
        pairs = pairs[unused & wiring.free_stubs[pairs].all(axis=1)]
    return edge_count


@compiled_in_place
def _pair_from_list(
    wiring: _Wiring, edge_count: int, pairs: Ints, bounds: Ints, unused: IntArray, key: int
) -> int:
    draw_count = rejections = 0
    while rejections < _MAX_REJECTIONS:
        variate = draw(key, draw_count) % bounds[-1]
        draw_count += 1
        rejections += 1
        pair, stop = 0, len(pairs)
        while stop - pair > 1:
            middle = (pair + stop) // 2
            pair, stop = (middle, stop) if bounds[middle] <= variate else (pair, middle)
        a, b = pairs[pair, 0], pairs[pair, 1]
        if (
            unused[pair]
            and variate - bounds[pair] < int64(wiring.free_stubs[a]) * wiring.free_stubs[b]
        ):
            unused[pair] = False
            _add_edge(wiring, edge_count, a, b)
            edge_count += 1
            rejections = 0
    return edge_count


@compiled_in_place
def _fill_quotas(wiring: _Wiring, urn: Ints, slots: Ints, existing_edges: Ints, key: int) -> int:
    """Link each unfilled node to random non-neighbours, and return the number of edges added."""
    for edge in range(len(existing_edges)):
        _insert_edge(slots, existing_edges[edge, 0], existing_edges[edge, 1])
    edge_count = draw_count = 0
    for node in range(len(wiring.free_stubs)):
        while wiring.free_stubs[node] > 0:
            other = urn[scale_to_integer(draw(key, draw_count), len(urn))]
            draw_count += 1
            if _insert_edge(slots, int32(node), other):
                _add_edge(wiring, edge_count, int32(node), other)
                edge_count += 1
    return edge_count
