"""A k-d tree of edges, with each edge treated as the 4D point (ax, ay, bx, by).

The edges of a branch have both endpoints close together, so they occupy a thin slab even if they
are long. Each edge is in exactly one leaf, so memory is linear and no pair is visited twice. A hub
is always an edge's first endpoint, so that its edges share branches.

One sort by a coarse Z-order key builds the upper branches. Edges with equal keys, as in a dense
cluster, are partitioned by their extent. Branches are numbered in preorder, and each holds
consecutive rows of `table`.
"""

from typing import NamedTuple

import numpy as np

from pgpu.runtime.arrays import Floats, Ints, as_read_only
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import int64, uint64

MAX_LEAF_SIZE = 64
_MIN_LEAF_SIZE = 8
_HUB_DEGREE = 16
# The columns of `table`, of which the first six have bounds for each branch, and of `spans`.
AX, AY, BX, BY, A, SLOPE, B, EDGE = range(8)
START, STOP, SKIP = range(3)
# Maps a byte to its bits spaced four positions apart.
_SPREAD_BITS = np.array([int(f"{byte:b}", 16) for byte in range(256)], np.uint32)


class EdgeTree(NamedTuple):
    """table: shape (edges, 8), with positions scaled by a power of two so no product overflows.
    spans: for each branch, its range of rows and the first branch after its subtree.
    low, high: shape (branches, 6), the bounds on the columns of `table`.
    """

    table: Floats
    spans: Ints
    low: Floats
    high: Floats


def build_tree(xy: Floats, edges: Ints) -> EdgeTree:
    """Build the tree of `edges`, which must not be empty."""
    xy = np.ldexp(xy, 500 - np.frexp(max(xy.max(), -xy.min()))[1])
    hub_degrees = np.bincount(edges.ravel())
    if hub_degrees.max() > _HUB_DEGREE:
        hub_degrees[hub_degrees <= _HUB_DEGREE] = 0
        edges = np.where(
            (hub_degrees[edges[:, 1]] > hub_degrees[edges[:, 0]])[:, None], edges[:, ::-1], edges
        )
    keys = _sort_by_z_order(xy, edges)
    capacity = 2 * (len(edges) // _MIN_LEAF_SIZE) + 1
    tree = EdgeTree(
        np.empty((len(edges), 8)), np.empty((capacity, 3), np.int64), *np.empty((2, capacity, 6))
    )
    xy, edges = as_read_only(xy), as_read_only(np.ascontiguousarray(edges))
    branch_count = _build_branches(tree, xy, edges, keys, np.empty(capacity, np.int64))
    return tree._replace(spans=tree.spans[:branch_count])


def _sort_by_z_order(xy: Floats, edges: Ints) -> Ints:
    """Return sorted keys (cell << 32 | edge), where cell interleaves 8 bits of each coordinate."""
    x, y = (axis - axis.min() for axis in xy.T)
    step = max(x.max(), y.max(), 1.0) / 255.9
    cells = (
        _SPREAD_BITS[(x / step).astype(np.uint8)] << 1 | _SPREAD_BITS[(y / step).astype(np.uint8)]
    )
    keys = (cells.take(edges[:, 0]) << 2 | cells.take(edges[:, 1])).astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(edges))
    keys.sort()
    return keys


@jitable
def _split_by_cell(keys: Ints, start: int, stop: int) -> int:
    """Return the index in `keys[start:stop]` at which the highest differing bit changes."""
    first, low, high = keys[start], start, stop - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if uint64(keys[middle] ^ first) > uint64(keys[middle] ^ keys[stop - 1]):
            high = middle
        else:
            low = middle
    return high


@jitable
def _compute_extent(table: Floats, column: int, start: int, stop: int) -> tuple[float, float]:
    minimum, maximum = np.inf, -np.inf
    for row in range(uint64(start), uint64(stop)):
        minimum, maximum = min(minimum, table[row, column]), max(maximum, table[row, column])
    return minimum, maximum


@jitable
def _split_by_extent(table: Floats, start: int, stop: int) -> int:
    """Partition rows at the midpoint of their widest dimension, and return the split index."""
    axis, low, width = 0, 0.0, 0.0
    for column in range(4):
        minimum, maximum = _compute_extent(table, column, start, stop)
        if maximum - minimum > width:
            axis, low, width = column, minimum, maximum - minimum
    if width == 0:
        return (start + stop) // 2
    split = uint64(start)
    for row in range(uint64(start), uint64(stop)):  # An unconditional swap is faster.
        goes_first = 2 * (table[row, axis] - low) < width
        for k in range(8):
            table[row, k], table[split, k] = table[split, k], table[row, k]
        split += uint64(goes_first)
    return int(int64(split))


@jitable
def _fill_table(table: Floats, xy: Floats, edges: Ints, keys: Ints) -> None:
    for row in range(len(keys)):  # A separate loop, so that the loads overlap.
        edge = keys[row] & 0xFFFFFFFF
        table[row, A], table[row, B], table[row, EDGE] = edges[edge, 0], edges[edge, 1], edge
    for row in range(len(keys)):
        a, b = uint64(table[row, A]), uint64(table[row, B])
        table[row, AX], table[row, AY] = xy[a, 0], xy[a, 1]
        table[row, BX], table[row, BY] = xy[b, 0], xy[b, 1]
        dx, dy = xy[b, 0] - xy[a, 0], xy[b, 1] - xy[a, 1]
        length = abs(dx) + abs(dy)
        # A pseudo-angle, accurate to 2⁻⁵⁰. It is infinite if scaling may have lost precision.
        table[row, SLOPE] = dy / length if length > 2.0**-900 else np.inf


@compiled_in_place
def _build_branches(tree: EdgeTree, xy: Floats, edges: Ints, keys: Ints, stops: Ints) -> int:
    table, spans, low, high = tree
    _fill_table(table, xy, edges, keys)
    branch_count, start, stack_size = 0, int64(0), 1
    stops[0] = len(edges)
    while stack_size:
        stop = stops[stack_size - 1]
        spans[branch_count, START], spans[branch_count, STOP] = start, stop
        if stop - start > MAX_LEAF_SIZE:
            if (keys[start] ^ keys[stop - 1]) >> 32:
                split = _split_by_cell(keys, start, stop)
            else:
                split = _split_by_extent(table, start, stop)
            stops[stack_size] = min(max(split, start + _MIN_LEAF_SIZE), stop - _MIN_LEAF_SIZE)
            stack_size += 1
        else:
            spans[branch_count, SKIP] = branch_count + 1
            for k in range(6):
                minimum, maximum = _compute_extent(table, k, start, stop)
                low[branch_count, k], high[branch_count, k] = (
                    -maximum if maximum == np.inf else minimum,
                    maximum,
                )
            start, stack_size = stop, stack_size - 1
        branch_count += 1
    for branch in range(branch_count - 1, -1, -1):
        if spans[branch, STOP] - spans[branch, START] > MAX_LEAF_SIZE:
            second_child = spans[branch + 1, SKIP]
            spans[branch, SKIP] = spans[second_child, SKIP]
            for k in range(6):
                low[branch, k] = min(low[branch + 1, k], low[second_child, k])
                high[branch, k] = max(high[branch + 1, k], high[second_child, k])
    return branch_count
