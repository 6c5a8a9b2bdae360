"""Lower bounds on crossing counts by direction, which cull most candidates without a test.

Take a square *window* around a new position, and divide the directions into 2ᵏ *bins*. An edge's
*occlusion interval* is the range of bins that it covers completely, once clipped to the window. The
segment to a candidate outside the window crosses every edge whose interval contains its bin, so the
number of such intervals, the bin's *depth*, is a lower bound on the crossing count.

All values are float32 scalars or lanes, relative to the position. Rounding moves a point by at most
2⁻²⁰ of the lattice's side, and the margin is four times that. A bound may therefore differ between
devices, but it is never too high, so the networks are identical.
"""

from typing import NamedTuple

from pgpu_kernels.inlining import inlined
from pgpu_kernels.simd.operations import fmax, fmin, reciprocal, select, to_float32, to_int32
from pgpu_kernels.types import Count, Flag, Index, Real, float32

RELATIVE_MARGIN = float32(2.0**-18)  # As a fraction of the lattice's side.
ZERO, HALF, ONE = float32(0), float32(0.5), float32(1)
EPSILON = float32(1e-20)  # Prevents division by zero.
_UP_ANGLE, _HALF_TURN, _FULL_TURN = float32(3), float32(4), float32(8)


class OcclusionWindow(NamedTuple):
    x: Real  # The centre, relative to the position.
    y: Real
    radius: Real  # Half the side.
    margin: Real
    bin_count: Count


@inlined
def _compute_pseudo_angle(x: Real, y: Real) -> tuple[Real, Real]:
    """Return the pseudo-angle of (x, y), and its error per unit of error in the coordinates.

    It is the distance, 0 to 8, counterclockwise along a square from its corner (1, −1).
    """
    horizontal = abs(x) >= abs(y)
    major, base_angle = select(horizontal, x, y), select(horizontal, ONE, _UP_ANGLE)
    inv_major = reciprocal(select(major != ZERO, major, EPSILON))
    base_angle = select(major > ZERO, base_angle, base_angle + _HALF_TURN)
    return base_angle + select(horizontal, y, ZERO - x) * inv_major, abs(inv_major)


@inlined
def get_direction_bin(x: Real, y: Real, bin_count: Count) -> Index:
    return to_int32(_compute_pseudo_angle(x, y)[0] * to_float32(bin_count >> 3)) & bin_count - 1


@inlined
def compute_occlusion_interval(
    ax: Real, ay: Real, bx: Real, by: Real, window: OcclusionWindow
) -> tuple[Flag, Index, Index]:
    """Return whether an edge occludes any bin, and its cyclic range of bins [`first`, `stop`).

    The edge must run counterclockwise from a to b.
    """
    dx, dy, radius = bx - ax, by - ay, window.radius - window.margin
    inv_dx, inv_dy = reciprocal(dx + EPSILON), reciprocal(dy + EPSILON)
    centre_x, half_x = (window.x - ax) * inv_dx, abs(inv_dx) * radius
    centre_y, half_y = (window.y - ay) * inv_dy, abs(inv_dy) * radius
    t_min = fmax(fmax(centre_x - half_x, centre_y - half_y), ZERO)
    t_max = fmin(fmin(centre_x + half_x, centre_y + half_y), ONE)
    inside, t_min, t_max = t_min < t_max, fmin(t_min, ONE), fmax(t_max, ZERO)
    start, start_error = _compute_pseudo_angle(ax + t_min * dx, ay + t_min * dy)
    end, end_error = _compute_pseudo_angle(ax + t_max * dx, ay + t_max * dy)
    end, bin_scale = select(end < start, end + _FULL_TURN, end), to_float32(window.bin_count >> 3)
    first = to_int32(
        fmin(start + start_error * window.margin, _FULL_TURN + _FULL_TURN) * bin_scale + ONE
    )
    stop = to_int32(fmax(end - end_error * window.margin, ZERO) * bin_scale)
    # No edge spans half a turn: such an interval is a tiny one whose ends rounding has swapped.
    occludes = inside & (first < stop) & (end - start < _HALF_TURN)
    return occludes, first & window.bin_count - 1, stop & window.bin_count - 1
