"""Count or list the pairs of edges that cross.

For each leaf of the k-d tree, the later edges that enter its bounds are gathered and tested against
the leaf's edges in vectorised floating point. A determinant is trusted only if it exceeds its error
bound. The few remaining pairs, such as collinear ones, go to the exact predicate.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgpu.geometry.segments.exact import segments_intersect, straddles
from pgpu.geometry.segments.kd_tree import (
    AX,
    AY,
    BX,
    BY,
    EDGE,
    MAX_LEAF_SIZE,
    SKIP,
    SLOPE,
    START,
    STOP,
    A,
    B,
    EdgeTree,
    build_tree,
)
from pgpu.geometry.segments.plane_sweep import is_crossing_free
from pgpu.runtime.arrays import Floats, Ints, as_read_only
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.geometry.crossing_rule import Segment
from pgpu_kernels.inlining import jitable

# With coordinates at most w apart, each determinant here has an error of at most 34·2⁻⁵³·w².
_RELATIVE_ERROR, _UNDERFLOW_ERROR = 2.0**-47, 2.0**-1000
_BLOCK_SIZE = 512  # Edges tested at a time, to fit in the L1 cache.
_BLOCK_CAPACITY = _BLOCK_SIZE + MAX_LEAF_SIZE + 8
_UNCERTAIN = 2**32
_MAX_PAIRS_PER_CALL = 2**30  # Return to Python this often, to check for cancellation.


class _PairWorkspace(NamedTuple):
    """The candidate edges in column layout, their rows in `EdgeTree.table`, and their results."""

    columns: Floats
    rows: Ints
    results: Ints


class _LeafBounds(NamedTuple):
    """The bounding box of a leaf's edges, their L1-normalised normal, and their extent along it."""

    x0: float
    x1: float
    y0: float
    y1: float
    nx: float
    ny: float
    slab_min: float
    slab_max: float


def count_pairs(xy: Floats, edges: Ints, proper: bool = False) -> int:
    """Count the pairs of `edges` that cross or, if `proper`, that pass through each other."""
    return sum(count for count, _ in _iter_batches(xy, edges, 0, proper))


def list_pairs(xy: Floats, edges: Ints) -> Iterator[Ints]:
    """Yield each crossing pair once, in arrays of edge indices with shape (pairs, 2)."""
    return (pairs[:count].copy() for count, pairs in _iter_batches(xy, edges, 2**16, False))


def _iter_batches(
    xy: Floats, edges: Ints, capacity: int, proper: bool
) -> Iterator[tuple[int, Ints]]:
    xy = as_read_only(np.ascontiguousarray(xy, np.float64))
    edges = as_read_only(np.ascontiguousarray(edges, np.int32))
    if len(edges) < 2 or is_crossing_free(xy, edges):
        return
    tree = build_tree(xy, edges)
    workspace = _PairWorkspace(
        np.zeros((7, _BLOCK_CAPACITY)), *np.zeros((2, _BLOCK_CAPACITY), np.int64)
    )
    leaf = 0
    while leaf < len(tree.spans):
        check_cancelled()
        first, pairs = leaf, np.empty((capacity, 2), np.int32)
        leaf, count = _search_leaves(xy, edges, tree, workspace, leaf, pairs, proper)
        yield count, pairs
        if leaf == first:  # One leaf's crossings did not fit.
            capacity *= 4


@jitable
def _compute_leaf_bounds(tree: EdgeTree, leaf: int) -> _LeafBounds:
    table, low, high = tree.table, tree.low, tree.high
    x0, x1 = min(low[leaf, AX], low[leaf, BX]), max(high[leaf, AX], high[leaf, BX])
    y0, y1 = min(low[leaf, AY], low[leaf, BY]), max(high[leaf, AY], high[leaf, BY])
    nx = low[leaf, AY] + high[leaf, AY] - low[leaf, BY] - high[leaf, BY]
    ny = low[leaf, BX] + high[leaf, BX] - low[leaf, AX] - high[leaf, AX]
    length = abs(nx) + abs(ny) + _UNDERFLOW_ERROR
    nx, ny = nx / length, ny / length
    slab_min, slab_max = np.inf, -np.inf
    for k in range(tree.spans[leaf, START], tree.spans[leaf, STOP]):
        p, q = nx * table[k, AX] + ny * table[k, AY], nx * table[k, BX] + ny * table[k, BY]
        slab_min, slab_max = min(slab_min, p, q), max(slab_max, p, q)
    # Rounding is monotonic, so an edge computed to be outside this margin is truly outside.
    margin = _RELATIVE_ERROR * (max(-x0, x1) + max(-y0, y1)) + _UNDERFLOW_ERROR
    return _LeafBounds(x0, x1, y0, y1, nx, ny, slab_min - margin, slab_max + margin)


@jitable
def _is_disjoint(tree: EdgeTree, leaf: int, bounds: _LeafBounds, branch: int) -> bool:
    """Return True only if no edge of `branch` crosses an edge of `leaf`."""
    low, high = tree.low, tree.high
    x0, x1, y0, y1, nx, ny, slab_min, slab_max = bounds
    if (
        (min(low[branch, AX], low[branch, BX]) > x1)
        | (max(high[branch, AX], high[branch, BX]) < x0)
        | (min(low[branch, AY], low[branch, BY]) > y1)
        | (max(high[branch, AY], high[branch, BY]) < y0)
    ):
        return True
    if low[leaf, A] == high[leaf, A] == low[branch, A] == high[branch, A]:  # Same hub.
        gap = max(low[branch, SLOPE] - high[leaf, SLOPE], low[leaf, SLOPE] - high[branch, SLOPE])
        return gap > _RELATIVE_ERROR
    is_below = is_above = True
    for x, y in ((AX, AY), (BX, BY)):
        p0, p1 = nx * low[branch, x], nx * high[branch, x]
        q0, q1 = ny * low[branch, y], ny * high[branch, y]
        is_below &= max(p0, p1) + max(q0, q1) < slab_min
        is_above &= min(p0, p1) + min(q0, q1) > slab_max
    return is_below | is_above


@jitable
def _gather_candidates(
    table: Floats, start: int, stop: int, bounds: _LeafBounds, rows: Ints, size: int
) -> int:
    """Append to `rows` the rows in [start, stop) that may enter `bounds`. Return the new size."""
    x0, x1, y0, y1, nx, ny, slab_min, slab_max = bounds
    for k in range(np.uint64(start), np.uint64(stop)):
        ax, ay, bx, by = table[k, AX], table[k, AY], table[k, BX], table[k, BY]
        p, q = nx * ax + ny * ay, nx * bx + ny * by
        rows[np.uint64(size)] = k
        size += (
            (min(ax, bx) <= x1) & (max(ax, bx) >= x0)
            & (min(ay, by) <= y1) & (max(ay, by) >= y0)
            & (min(p, q) <= slab_max) & (max(p, q) >= slab_min)
        )  # fmt: skip
    return size


@jitable
def _load_candidates(table: Floats, workspace: _PairWorkspace, size: int) -> float:
    """Copy the candidates to `workspace.columns`, and return their determinants' error bound."""
    columns, rows = workspace.columns, workspace.rows
    x, y, radius = table[rows[0], AX], table[rows[0], AY], 0.0
    for k in range(np.uint64(size)):
        row = np.uint64(rows[k])
        ax, ay, bx, by = table[row, AX], table[row, AY], table[row, BX], table[row, BY]
        columns[AX, k], columns[AY, k], columns[BX, k], columns[BY, k] = ax, ay, bx, by
        columns[A, k], columns[B, k] = table[row, A], table[row, B]
        radius = max(radius, max(max(abs(ax - x), abs(ay - y)), max(abs(bx - x), abs(by - y))))
    return _RELATIVE_ERROR * 4 * radius * radius + _UNDERFLOW_ERROR


@jitable
def _classify_candidates(
    workspace: _PairWorkspace, row: int, start: int, stop: int, error: float
) -> int:
    """Set each result to 1 if it crosses edge `row`, 0 if not, or `_UNCERTAIN`. Return the sum."""
    columns, results = workspace.columns, workspace.results
    ax, ay, a, b = columns[AX, row], columns[AY, row], columns[A, row], columns[B, row]
    ux, uy = columns[BX, row] - ax, columns[BY, row] - ay
    total = 0
    for k in range(np.uint64(start), np.uint64(stop)):
        px, py, qx, qy = (
            columns[AX, k] - ax,
            columns[AY, k] - ay,
            columns[BX, k] - ax,
            columns[BY, k] - ay,
        )
        side_c, side_d, side_a = ux * py - uy * px, ux * qy - uy * qx, px * qy - py * qx
        side_b = side_a + (side_c - side_d)
        # `depth` is positive only if each edge's endpoints are on opposite sides of the other edge.
        left = min(max(side_c, side_d), max(side_a, side_b))
        depth = min(left, -max(min(side_c, side_d), min(side_a, side_b)))
        shares_node = (
            (columns[A, k] == a)
            | (columns[A, k] == b)
            | (columns[B, k] == a)
            | (columns[B, k] == b)
        )
        misses = (depth < -error) | (shares_node & (abs(side_c - side_d) > error))
        result = 1 if depth > error else 0 if misses else _UNCERTAIN
        results[k] = result
        total += result
    return total


@jitable
def _get_segment(xy: Floats, edges: Ints, edge: int) -> Segment[float]:
    a, b = edges[edge, 0], edges[edge, 1]
    return xy[a, 0], xy[a, 1], xy[b, 0], xy[b, 1], float(a), float(b)


@jitable
def _cross_exactly(first: Segment[float], second: Segment[float], proper: bool) -> bool:
    return (
        straddles(first, second) and straddles(second, first)
        if proper
        else segments_intersect(first, second)
    )


@compiled_in_place
def _search_leaves(
    xy: Floats,
    edges: Ints,
    tree: EdgeTree,
    workspace: _PairWorkspace,
    leaf: int,
    pairs: Ints,
    proper: bool,
) -> tuple[int, int]:
    """Search from `leaf` for a bounded amount of work. Return the next leaf and the crossing count.

    If `pairs` is not empty, it receives the crossings of as many complete leaves as fit.
    """
    table, spans, rows = tree.table, tree.spans, workspace.rows
    is_listing, count, tested_count = len(pairs) > 0, 0, 0
    while leaf < len(spans) and tested_count < _MAX_PAIRS_PER_CALL:
        start, leaf_size = spans[leaf, START], spans[leaf, STOP] - spans[leaf, START]
        previous_count = count
        if leaf_size <= MAX_LEAF_SIZE:
            bounds = _compute_leaf_bounds(tree, leaf)
            for row in range(leaf_size):
                rows[row] = start + row
            branch, is_first_block = leaf + 1, True
            while is_first_block or branch < len(spans):
                size = leaf_size
                while branch < len(spans) and size < _BLOCK_SIZE:
                    if _is_disjoint(tree, leaf, bounds, branch):
                        branch = spans[branch, SKIP]
                        continue
                    first, stop = spans[branch, START], spans[branch, STOP]
                    if stop - first <= MAX_LEAF_SIZE:
                        size = _gather_candidates(table, first, stop, bounds, rows, size)
                    branch += 1
                error = _load_candidates(table, workspace, size)
                for row in range(leaf_size):
                    first = row + 1 if is_first_block else leaf_size
                    total = _classify_candidates(workspace, row, first, size, error)
                    if total == 0 or (total < _UNCERTAIN and not is_listing):
                        count += total
                        continue
                    edge = int(table[start + row, EDGE])
                    segment = _get_segment(xy, edges, edge)
                    for k in range(first, size):
                        result = workspace.results[k]
                        if result:
                            other = int(table[rows[k], EDGE])
                            if result == 1 or _cross_exactly(
                                segment, _get_segment(xy, edges, other), proper
                            ):
                                if count < len(pairs):
                                    pairs[count, 0], pairs[count, 1] = edge, other
                                count += 1
                tested_count, is_first_block = tested_count + leaf_size * size, False
        if is_listing and count > len(pairs):
            return leaf, previous_count
        leaf += 1
    return leaf, count
