"""Decide which intersecting segments pass through each other, in the plane or on a sphere.

A curve can pass through another at one of its bends. Each bend is assigned to the segment that ends
there, which is then tested together with the next segment.
"""

from collections.abc import Callable

import numpy as np

from pgpu.graph.curves import Bools
from pgpu.runtime.arrays import Ints

# For each triple of points (a, b, c): 1 if c is left of the line ab, -1 if right, 0 if on it.
type OrientationFunction = Callable[[Ints, Ints, Ints], Ints]


def is_proper_crossing(
    orient: OrientationFunction, ends: Ints, node_count: int, pairs: Ints
) -> Bools:
    """Test `pairs` of intersecting segments in `ends`. Points from `node_count` up are bends."""
    a, b, c, d = (ends[segment, end].astype(np.int64) for segment in pairs.T for end in (0, 1))
    # The point after a bend. At a node the edge ends, so the point is the node itself.
    after_b, after_d = (
        np.where(end < node_count, end, ends[np.minimum(segment + 1, len(ends) - 1), 1])
        for segment, end in zip(pairs.T, (b, d), strict=True)
    )
    side_a, side_b, side_c, side_d = (
        orient(c, d, a),
        orient(c, d, b),
        orient(a, b, c),
        orient(a, b, d),
    )
    is_proper = (side_b != 0) & (side_d != 0)
    is_proper |= (side_b == 0) & (side_d != 0) & (orient(c, d, after_b) == -side_a)
    is_proper |= (side_d == 0) & (side_b != 0) & (orient(a, b, after_d) == -side_c)
    is_proper &= (side_a != 0) & (side_c != 0)
    # If both bend at the same point, the second curve must enter on one side of the first curve's
    # corner and leave on the other.
    both_bend = np.flatnonzero(
        (side_b == 0) & (side_d == 0) & (b >= node_count) & (d >= node_count)
    )
    corner = a[both_bend], b[both_bend], after_b[both_bend]
    side_in = _compute_side_of_path(orient, *corner, c[both_bend])
    side_out = _compute_side_of_path(orient, *corner, after_d[both_bend])
    is_proper[both_bend] = (side_in * side_out < 0) & (orient(*corner[1:], d[both_bend]) == 0)
    return is_proper


def _compute_side_of_path(
    orient: OrientationFunction, a: Ints, b: Ints, c: Ints, point: Ints
) -> Ints:
    """Return the side of the path abc on which the ray from b to `point` lies."""
    turn, before, after = orient(a, b, c), orient(a, b, point), orient(b, c, point)
    options = np.minimum(before, after), np.maximum(before, after)
    return np.select([turn > 0, turn < 0], options, before + after)
