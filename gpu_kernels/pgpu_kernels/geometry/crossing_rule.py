"""The definition of a crossing, shared by the CPU's floats and the GPU's integers.

Two edges cross if they have a point in common other than a shared endpoint. Edges that touch or
overlap therefore cross, and so do edges that end on distinct nodes at the same position.
"""

from collections.abc import Callable

from pgpu_kernels.inlining import jitable

# An edge as (ax, ay, bx, by, a, b): the coordinates of its endpoints, then their node indices.
type Segment[T: float] = tuple[T, T, T, T, T, T]


def make_crossing_test[T: float](
    orient: Callable[[T, T, T, T, T, T], T],
) -> Callable[[Segment[T], Segment[T]], bool]:
    """Return the crossing test, given an `orient(ax, ay, bx, by, cx, cy)` whose sign is exact."""

    @jitable
    def segments_cross(first: Segment[T], second: Segment[T]) -> bool:
        ax, ay, bx, by, a, b = first
        cx, cy, dx, dy, c, d = second
        if b == c or b == d:  # noqa: SIM109
            ax, ay, bx, by, a = bx, by, ax, ay, b
        if a == d:
            cx, cy, dx, dy, c = dx, dy, cx, cy, d
        if a == c:  # Edges that share an endpoint cross only if they overlap.
            same_direction = (bx > ax and dx > ax) or (bx < ax and dx < ax)
            same_direction = same_direction or (by > ay and dy > ay) or (by < ay and dy < ay)
            return same_direction and orient(ax, ay, bx, by, dx, dy) == 0
        if max(ay, by) < min(cy, dy) or max(cy, dy) < min(ay, by):
            return False
        if max(ax, bx) < min(cx, dx) or max(cx, dx) < min(ax, bx):
            return False
        # The bounding boxes overlap, so they cross unless one is strictly to one side of the other.
        p, q = orient(ax, ay, bx, by, cx, cy), orient(ax, ay, bx, by, dx, dy)
        if (p > 0 and q > 0) or (p < 0 and q < 0):
            return False
        p, q = orient(cx, cy, dx, dy, ax, ay), orient(cx, cy, dx, dy, bx, by)
        return not ((p > 0 and q > 0) or (p < 0 and q < 0))

    return segments_cross
