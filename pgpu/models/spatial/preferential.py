"""Exact sampling with weight degree × distance^−decay, by adaptive rejection from a quadtree.

The quadtree is complete, and holds the degree sum of each cell. Cell 1 is the root, and the
children of cell c start at 4c. For each new node, an *envelope* partitions the earlier nodes into
O(log n) *items*: single nodes close to it, and cells that grow with their distance. An item's
weight is its degree sum times an upper bound on distance^−decay.

A trial selects an item by weight and a node in it by degree, and accepts that node with its
distance^−decay divided by the bound. Every trial is therefore exact, whatever the envelope. A
rejection splits the item if its bound was loose, so few trials are needed for any decay.
"""

from typing import NamedTuple

import numpy as np

from pgpu.models.spatial.positions import build_cell_grid, compute_squared_distance, iter_chunks
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.portable_math import exp, log
from pgpu_kernels.draws import draw, scale_to_integer, scale_to_uniform
from pgpu_kernels.geometry.predicates import LATTICE_SIDE, pack_point, unpack_point
from pgpu_kernels.inlining import inlined
from pgpu_kernels.prefetch import prefetch
from pgpu_kernels.types import Bits, Count, Key, Node, Point, int64, uint64

_MAX_BOUND_RATIO = 6  # A rejection splits a cell whose bound exceeds the node's value by more.
_ID, _CORNER, _WIDTH, _GAP = range(4)  # The columns of `_Envelope.items`.
# Squared distances are binned by the exponent and 4 leading fraction bits of their float64.
_BIN_SHIFT, _FIRST_BIN, _BIN_COUNT = 48, 1023 << 4, 62 << 4


class _Tree(NamedTuple):
    """The quadtree. Nodes are numbered by leaf, and have degree 0 until they are added."""

    points: Ints
    degrees: Ints
    sums: Ints  # The degree sum of each cell.
    leaves: Ints  # The range of nodes in each leaf. The first leaf is the cell len(leaves).
    depth: int


class _Envelope(NamedTuple):
    items: Ints  # A cell or node, the cell's corner, its width or 0, and its squared distance.
    weights: Floats
    prefix_sums: Floats  # Entry k is the sum of the first k weights.
    bounds: Floats  # The maximum of distance^−decay in each bin.
    decay: float


@compiled_in_place
def _fill_bounds(bounds: Floats, decay: float) -> None:
    for index in range(len(bounds)):
        squared_distance = float(np.int64(_FIRST_BIN + index << _BIN_SHIFT).view(np.float64))
        bounds[index] = exp(-decay / 2 * log(squared_distance))


@inlined
def _get_bound(envelope: _Envelope, squared_distance: int) -> float:
    bits = int(np.float64(max(squared_distance, 1)).view(np.int64))
    return float(envelope.bounds[uint64((bits >> _BIN_SHIFT) - _FIRST_BIN)])


@inlined
def _add_degree(tree: _Tree, node: Node, increment: Count) -> None:
    (x, y), cell = unpack_point(tree.points[node]), int64(1)
    tree.degrees[node] += increment
    tree.sums[cell] += increment
    for shift in range(29, 29 - tree.depth, -1):
        cell = 4 * cell + 2 * (y >> shift & 1) + (x >> shift & 1)
        tree.sums[uint64(cell)] += increment


@inlined
def _split_item(tree: _Tree, envelope: _Envelope, p: Point, index: int, count: Count) -> Count:
    """Replace the cell at `index` by its nonempty children or nodes, and return the item count."""
    items, weights = envelope.items, envelope.weights
    cell, half, end = items[index, _ID], items[index, _WIDTH] >> 1, uint64(count)
    weights[index] = 0
    if cell >= len(tree.leaves):
        leaf = cell - len(tree.leaves)
        for node in range(tree.leaves[leaf, 0], tree.leaves[leaf, 1]):
            gap = compute_squared_distance(p, tree.points[uint64(node)])
            items[end, _ID], items[end, _WIDTH], items[end, _GAP] = node, 0, gap
            weights[end] = tree.degrees[uint64(node)] * _get_bound(envelope, gap)
            end += uint64(tree.degrees[uint64(node)] > 0)
        return int64(end)
    (x, y), (left, bottom) = unpack_point(p), unpack_point(items[index, _CORNER])
    for child in range(4):
        low_x, low_y = left + half * (child & 1), bottom + half * (child >> 1)
        dx, dy = max(low_x - x, x - low_x - half, 0), max(low_y - y, y - low_y - half, 0)
        degree_sum, gap = tree.sums[uint64(4 * cell + child)], dx * dx + dy * dy
        items[end, _ID], items[end, _CORNER] = 4 * cell + child, pack_point(low_x, low_y)
        items[end, _WIDTH], items[end, _GAP] = half, gap
        weights[end] = degree_sum * _get_bound(envelope, gap)
        end += uint64(degree_sum > 0)
    return int64(end)


@inlined
def _select_item(envelope: _Envelope, first_changed: int, count: Count, bits: Bits) -> int:
    """Update the prefix sums from the weight `first_changed`, and select an item by weight."""
    total = envelope.prefix_sums[first_changed]
    for index in range(first_changed, count):
        total += envelope.weights[uint64(index)]
        envelope.prefix_sums[uint64(index + 1)] = total
    threshold, selected = scale_to_uniform(bits) * total, 0
    for index in range(1, count):
        selected += envelope.prefix_sums[uint64(index)] < threshold
    return selected


@inlined
def _select_node(tree: _Tree, cell: int, bits: Bits) -> Node:
    """Return a node of `cell`, with probability proportional to its degree."""
    remainder = scale_to_integer(bits, tree.sums[cell])
    while cell < len(tree.leaves):
        cell *= 4
        for _ in range(3):
            degree_sum = tree.sums[uint64(cell)]
            is_skipped = int64(remainder >= degree_sum)
            remainder, cell = remainder - is_skipped * degree_sum, cell + is_skipped
    node = int64(tree.leaves[cell - len(tree.leaves), 0])
    prefetch(tree.points, node)
    while remainder >= tree.degrees[node]:
        remainder, node = remainder - tree.degrees[node], node + 1
    return node


@inlined
def _choose_targets(tree: _Tree, envelope: _Envelope, p: Point, key: Key, targets: Ints) -> None:
    """Fill `targets` with distinct nodes of `tree`, for a new node at `p`."""
    items = envelope.items
    items[0, _ID], items[0, _CORNER], items[0, _WIDTH], items[0, _GAP] = 1, 0, LATTICE_SIDE, 0
    index, count = int64(0), int64(1)
    while index < count:  # Split each cell that is closer than half its width.
        if items[index, _GAP] < items[index, _WIDTH] * items[index, _WIDTH] >> 2:
            count = _split_item(tree, envelope, p, index, count)
        index += 1
    target_count = first_changed = int64(0)
    while target_count < len(targets):
        key = draw(key, 0)
        index = _select_item(envelope, first_changed, count, draw(key, 1))
        target, is_cell, first_changed = items[index, _ID], items[index, _WIDTH] > 0, count
        if is_cell:
            target = _select_node(tree, target, draw(key, 2))
        squared_distance = compute_squared_distance(p, tree.points[target])
        value = exp(-envelope.decay / 2 * log(float(squared_distance)))
        for earlier in range(target_count):
            value *= targets[earlier] != target
        bound = _get_bound(envelope, items[index, _GAP])
        if scale_to_uniform(draw(key, 3)) * bound < value:
            targets[target_count], target_count = target, target_count + 1
        elif is_cell and value * _MAX_BOUND_RATIO < bound:
            count, first_changed = _split_item(tree, envelope, p, index, count), index
        elif value == 0:
            envelope.weights[index], first_changed = 0, index


@compiled_in_place
def _attach_nodes(
    tree: _Tree, envelope: _Envelope, key: Key, start: int, stop: int, nodes: Ints, targets: Ints
) -> None:
    """Add `nodes[start:stop]` to `tree`. Each after the clique fills its row of `targets`."""
    m = targets.shape[1]
    for step in range(start, stop):
        next_node = nodes[min(step + 1, stop - 1)]
        prefetch(tree.points, next_node)
        prefetch(tree.degrees, next_node)
        if step > m:
            _choose_targets(
                tree, envelope, tree.points[nodes[step]], draw(key, step), targets[step]
            )
            for index in range(m):
                _add_degree(tree, int64(targets[step, index]), int64(1))
        _add_degree(tree, int64(nodes[step]), m)


def sample_preferential_edges(points: Ints, m: int, decay: float, key: Key) -> Ints:
    """Return a clique of the first `m` + 1 `points`, and then `m` edges from each later one."""
    n, depth = len(points), len(points).bit_length() // 2 - 1
    grid = build_cell_grid(points, LATTICE_SIDE >> depth)
    # Interleaving the bits of the row and the column lists the grid's cells in quadtree order.
    bit_order = np.arange(2 * depth).reshape(2, depth).T.ravel()
    cells = np.arange(4**depth).reshape([2] * 2 * depth).transpose(bit_order).ravel()
    leaves = np.column_stack([grid.starts[cells], grid.starts[cells + 1]])
    tree = _Tree(
        grid.points, np.zeros(n, np.int32), np.zeros(2 * 4**depth, np.int32), leaves, depth
    )
    capacity = n + len(tree.sums) + 1  # Each node and each cell is an item at most once.
    items, (weights, prefix_sums) = np.empty((capacity, 4), np.int64), np.zeros((2, capacity))
    envelope = _Envelope(items, weights, prefix_sums, np.empty(_BIN_COUNT), decay)
    _fill_bounds(envelope.bounds, decay)
    nodes, targets = np.empty(n, np.int32), np.empty((n, m), np.int32)
    nodes[grid.nodes] = np.arange(n, dtype=np.int32)
    for start, stop in iter_chunks(0, n):
        _attach_nodes(tree, envelope, key, start, stop, nodes, targets)
    sources = np.arange(m + 1, n, dtype=np.int32).repeat(m)
    edges = np.column_stack([sources, grid.nodes[targets[m + 1 :].ravel()]])
    return np.concatenate([np.column_stack(np.tril_indices(m + 1, -1)), edges], dtype=np.int32)
