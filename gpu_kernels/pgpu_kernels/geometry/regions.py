"""The regions in which models place nodes. Each is a convex subset of the unit square.

The disc is inscribed in the square. The triangle is equilateral, with the square's lower side as
its base.
"""

import math

from pgpu_kernels.draws import draw
from pgpu_kernels.geometry.occlusion import HALF, ONE, ZERO
from pgpu_kernels.geometry.predicates import LATTICE_SIDE, pack_point
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import Bits, Coordinate, Flag, Int, Point, Real, float32

SQUARE, DISC, TRIANGLE = range(3)
REGION_CODES = {"square": SQUARE, "disc": DISC, "triangle": TRIANGLE}
REGION_AREAS = (1.0, math.pi / 4, math.sqrt(3) / 4)  # By code.
_SQRT_3, _INVERSE_SQRT_3 = float32(math.sqrt(3)), float32(1 / math.sqrt(3))


@jitable
def _is_inside(region: Int, side: Int, x: Coordinate, y: Coordinate) -> Flag:
    if region == DISC:
        return (2 * x - side) * (2 * x - side) + (2 * y - side) * (2 * y - side) <= side * side
    return region == SQUARE or y * y <= 3 * min(x, side - x) * min(x, side - x)


@jitable
def draw_point(bits: Bits, side: Int, region: Int) -> Point:
    """Return a uniform point of `region` on a lattice of `side` × `side`, by rejection sampling."""
    while True:
        x, y = (bits >> 33) * side >> 30, (bits & LATTICE_SIDE - 1) * side >> 30
        if _is_inside(region, side, x, y):
            return pack_point(x, y)
        bits = draw(bits, 0)


@jitable
def get_strip_extent(region: Int, is_horizontal: Flag, low: Real, high: Real) -> tuple[Real, Real]:
    """Return the range of y in a disc or triangle for `low` ≤ x ≤ `high`.

    If `is_horizontal`, return the range of x for those bounds on y. An empty range is reversed.
    """
    off_centre = max(max(low - HALF, HALF - high), ZERO)
    if region == DISC:
        half_width = float32(math.sqrt(max(HALF * HALF - off_centre * off_centre, ZERO)))
    elif is_horizontal:
        half_width = HALF - max(low, ZERO) * _INVERSE_SQRT_3
    else:
        return ZERO, min(_SQRT_3 * (HALF - off_centre), ONE)
    return HALF - half_width, HALF + half_width
