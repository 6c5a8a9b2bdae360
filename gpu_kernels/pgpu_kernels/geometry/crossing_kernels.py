"""Count the edge crossings of a batch of networks on the lattice, in exact integer arithmetic.

Edges are sorted by network, then from long to short, then along a Z-order curve, and each is tested
against the later edges of its network. The sorted edges form the leaves of a 4-ary bounding volume
hierarchy. Each subtree has one box around its edges' first endpoints and one around their second
endpoints. An edge is tested only against edges of about its length or less, so the boxes are tight.

Each thread processes one edge. It finds a leaf and tests all of it without branching, which avoids
warp divergence. No thread reads what another writes in the same launch, so there is no barrier.
The sums are integer atomics, whose order does not matter.
"""

from typing import NamedTuple

from pgpu_kernels.cuda_api import cuda, kernel
from pgpu_kernels.geometry.crossing_rule import Segment, make_crossing_test
from pgpu_kernels.geometry.predicates import LATTICE_SIDE, cross
from pgpu_kernels.inlining import inlined, jitable
from pgpu_kernels.types import (
    Area,
    Coordinate,
    Count,
    Edge,
    Index,
    Int,
    IntArray,
    Offset,
    Real,
    RealArray,
    int32,
    int64,
    uint64,
)

LEAF_SIZE = 16  # Edges per leaf.


class BatchArrays(NamedTuple):
    """The arrays of a `DeviceBatch`, all in device memory."""

    xy: RealArray
    edges: IntArray
    node_starts: IntArray
    edge_starts: IntArray


class EdgeHierarchy(NamedTuple):
    """The sorted edges, and the bounding boxes of their subtrees.

    coordinates: int32 (leaves · LEAF_SIZE, 4), each (ax, ay, bx, by), padded with rows of 0.
    endpoints: int32 (edges, 2), the node indices.
    low, high: int32 (subtrees, 4), bounds on `coordinates`. Row `level_starts[k] + i` covers the
        4ᵏ leaves from leaf i·4ᵏ.
    cursors: int64, for each edge the first leaf that it has not yet been tested against.
    """

    coordinates: IntArray
    endpoints: IntArray
    low: IntArray
    high: IntArray
    level_starts: IntArray
    cursors: IntArray


@inlined
def _subtract_points(ax: Coordinate, ay: Coordinate, bx: Coordinate, by: Coordinate) -> Offset:
    """Return b − a. The cast through int32 lets the compiler use 32-bit multiplication."""
    return int64(int32(bx - ax)), int64(int32(by - ay))


@inlined
def _compute_orientation(
    ax: Coordinate, ay: Coordinate, bx: Coordinate, by: Coordinate, cx: Coordinate, cy: Coordinate
) -> Area:
    return cross(_subtract_points(ax, ay, bx, by), _subtract_points(ax, ay, cx, cy))


_segments_cross = make_crossing_test(_compute_orientation)


@jitable
def _find_network(edge_starts: IntArray, edge: Edge) -> Index:
    low, high = 0, len(edge_starts) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if edge_starts[middle] <= edge:
            low = middle
        else:
            high = middle
    return low


@jitable
def _to_lattice(coordinate: Real) -> Coordinate:
    """Return the lattice coordinate, or −1 if there is none. Scaling by a power of two is exact."""
    if not 0 <= coordinate <= 1:
        return int64(-1)
    scaled = int64(coordinate * LATTICE_SIDE)
    return scaled if scaled == coordinate * LATTICE_SIDE else int64(-1)


@jitable
def _load_batch_segment(batch: BatchArrays, network: Index, edge: Edge) -> Segment[int]:
    a, b = batch.edges[edge, 0], batch.edges[edge, 1]
    xy, p, q = batch.xy, batch.node_starts[network] + a, batch.node_starts[network] + b
    return (
        _to_lattice(xy[p, 0]),
        _to_lattice(xy[p, 1]),
        _to_lattice(xy[q, 0]),
        _to_lattice(xy[q, 1]),
        a,
        b,
    )


@jitable
def compute_sort_key(ax: Coordinate, ay: Coordinate, bx: Coordinate, by: Coordinate) -> Int:
    """Return 32 bits: the edge's shortness in powers of four, then its midpoint's Morton code."""
    length, key = max(abs(bx - ax), abs(by - ay)), 0
    while key < 15 and length < LATTICE_SIDE >> 2 * key + 2:
        key += 1
    for bit in range(30, 16, -1):
        key = key << 2 | ((ax + bx) >> bit & 1) << 1 | (ay + by) >> bit & 1
    return key


@inlined
def _load_sorted_segment(tree: EdgeHierarchy, edge: Edge) -> Segment[int]:
    coords, endpoints, row = tree.coordinates, tree.endpoints, uint64(edge)
    return (
        coords[row, 0],
        coords[row, 1],
        coords[row, 2],
        coords[row, 3],
        endpoints[row, 0],
        endpoints[row, 1],
    )


@inlined
def _misses_subtree(segment: Segment[int], tree: EdgeHierarchy, subtree: Index) -> bool:
    """Return whether both boxes lie to one side of `segment`'s bounding box, or of its line."""
    ax, ay, bx, by, _, _ = segment
    left_of = right_of = above = below = on_left = on_right = True
    for k in range(0, 4, 2):
        x0, y0 = tree.low[subtree, k], tree.low[subtree, k + 1]
        x1, y1 = tree.high[subtree, k], tree.high[subtree, k + 1]
        left_of, right_of = left_of & (x1 < min(ax, bx)), right_of & (x0 > max(ax, bx))
        below, above = below & (y1 < min(ay, by)), above & (y0 > max(ay, by))
        if by > ay:
            x0, x1 = x1, x0
        if bx < ax:
            y0, y1 = y1, y0
        # Now (x0, y0) is the corner furthest to the right of the line, and (x1, y1) to the left.
        on_left &= _compute_orientation(ax, ay, bx, by, x0, y0) > 0
        on_right &= _compute_orientation(ax, ay, bx, by, x1, y1) < 0
    return left_of | right_of | below | above | on_left | on_right


@inlined
def _get_high_word(area: Area) -> Int:
    """Return a value with the sign of `area`, or 0 if 0 ≤ `area` < 2³²."""
    return int32(area >> 32)


@inlined
def _count_leaf_crossings(
    segment: Segment[int], tree: EdgeHierarchy, leaf: Index, first: Edge, stop: Edge
) -> Count:
    """Count the crossings of `segment` with the edges of `leaf` that are in [`first`, `stop`).

    Four orientation signs decide nearly every pair. A pair in which one may be 0, as with a shared
    endpoint, goes to `_segments_cross`. Each mask has one bit per edge of the leaf.
    """
    ax, ay, bx, by, _, _ = segment
    direction, start = _subtract_points(ax, ay, bx, by), leaf * LEAF_SIZE
    crossed = uncertain = int32(0)
    for k in range(LEAF_SIZE):
        coords, row = tree.coordinates, uint64(start + k)
        c = _subtract_points(ax, ay, coords[row, 0], coords[row, 1])
        d = _subtract_points(ax, ay, coords[row, 2], coords[row, 3])
        side_of_c, side_of_d, side_of_a = cross(direction, c), cross(direction, d), cross(c, d)
        p, q, r = _get_high_word(side_of_c), _get_high_word(side_of_d), _get_high_word(side_of_a)
        s = _get_high_word(side_of_a + side_of_c - side_of_d)
        if int32((p ^ q) & (r ^ s)) < 0:
            crossed = int32(crossed | 1 << k)
        if (p == 0) | (q == 0) | (r == 0) | (s == 0):
            uncertain = int32(uncertain | 1 << k)
    range_mask = (1 << min(stop - start, LEAF_SIZE)) - (1 << max(first - start, 0))
    count, remaining = (int64(cuda.popc(crossed & ~uncertain & range_mask)), uncertain & range_mask)
    while remaining:
        count += _segments_cross(
            segment, _load_sorted_segment(tree, start + cuda.ffs(remaining) - 1)
        )
        remaining &= remaining - 1
    return count


@inlined
def _find_next_leaf(segment: Segment[int], tree: EdgeHierarchy, leaf: Index, stop: Index) -> Index:
    """Return the first leaf from `leaf` that `segment` may cross, or an index ≥ `stop` if none."""
    level = 0
    while leaf < stop:
        if _misses_subtree(
            segment, tree, uint64(tree.level_starts[uint64(level)] + (leaf >> 2 * level))
        ):
            leaf += 1 << 2 * level
            # Ascend to the largest subtree that starts here: one level per two trailing zeros.
            level = min((cuda.ffs(leaf) - 1) >> 1, len(tree.level_starts) - 1)
        elif level:
            level -= 1
        else:
            break
    return leaf


@inlined
def _count_leaves(edge_count: Count) -> Count:
    return (edge_count + LEAF_SIZE - 1) // LEAF_SIZE


@jitable
def traverse_hierarchy(tree: EdgeHierarchy, edge: Edge, stop: Edge, max_leaves: Count) -> Count:
    """Count the crossings of `edge` in at most `max_leaves` leaves, and advance its cursor."""
    segment, leaf = _load_sorted_segment(tree, edge), tree.cursors[edge]
    count, leaf_count = 0, _count_leaves(stop)
    while max_leaves > 0:
        leaf = _find_next_leaf(segment, tree, leaf, leaf_count)
        if leaf >= leaf_count:
            break
        count += _count_leaf_crossings(segment, tree, leaf, edge + 1, stop)
        leaf, max_leaves = leaf + 1, max_leaves - 1
    tree.cursors[edge] = leaf
    return count


@kernel
def compute_edge_keys(batch: BatchArrays, keys: IntArray, off_lattice: IntArray) -> None:
    """Write each edge's sort key, and count each network's edges that are off the lattice."""
    edge = cuda.grid(1)
    if edge < len(keys):
        network = _find_network(batch.edge_starts, edge)
        ax, ay, bx, by, _, _ = _load_batch_segment(batch, network, edge)
        keys[edge] = network << 32 | compute_sort_key(ax, ay, bx, by)
        if (ax | ay | bx | by) < 0:
            cuda.atomic.add(off_lattice, network, 1)


@kernel
def gather_sorted_edges(
    batch: BatchArrays, order: IntArray, off_lattice: IntArray, tree: EdgeHierarchy
) -> None:
    """Copy the edges in `order`. Those of a network that is off the lattice are marked finished."""
    edge = cuda.grid(1)
    if edge < len(order):
        network = _find_network(batch.edge_starts, edge)
        coords, endpoints = tree.coordinates[edge], tree.endpoints[edge]
        coords[0], coords[1], coords[2], coords[3], endpoints[0], endpoints[1] = (
            _load_batch_segment(batch, network, order[edge])
        )
        tree.cursors[edge] = len(order) if off_lattice[network] else (edge + 1) // LEAF_SIZE


@kernel
def compute_bounding_boxes(
    low: IntArray, high: IntArray, fanout: Count, tree: EdgeHierarchy, start: Index
) -> None:
    """Merge every `fanout` rows of `low` and `high` into one subtree's boxes, from row `start`."""
    subtree = cuda.grid(1)
    if subtree * fanout < len(low):
        for k in range(4):
            minimum, maximum = low[subtree * fanout, k], high[subtree * fanout, k]
            for row in range(subtree * fanout + 1, min(subtree * fanout + fanout, len(low))):
                minimum, maximum = min(minimum, low[row, k]), max(maximum, high[row, k])
            tree.low[start + subtree, k], tree.high[start + subtree, k] = minimum, maximum


@kernel
def count_edge_crossings(
    tree: EdgeHierarchy,
    edge_starts: IntArray,
    start: Index,
    stop: Index,
    max_leaves: Count,
    sums: IntArray,
) -> None:
    """Advance edges `start` to `stop`, and add each network's crossings to its element of `sums`.

    Add to the last element the number of leaves that these edges have yet to traverse.
    """
    edge = start + cuda.grid(1)
    if edge < stop:
        network = _find_network(edge_starts, edge)
        count = traverse_hierarchy(tree, edge, edge_starts[network + 1], max_leaves)
        if count:
            cuda.atomic.add(sums, network, count)
        remaining = _count_leaves(edge_starts[network + 1]) - tree.cursors[edge]
        if remaining > 0:
            cuda.atomic.add(sums, len(sums) - 1, remaining)
