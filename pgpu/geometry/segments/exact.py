"""An orientation predicate whose sign is exact for any finite float64 coordinates.

The floating-point determinant is used if it exceeds its error bound (Shewchuk 1997). Otherwise it
is summed in integers with separate exponents, which cannot overflow or underflow.
"""

import math

import numpy as np

from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.jit import compiled
from pgpu_kernels.geometry.crossing_rule import Segment, make_crossing_test
from pgpu_kernels.inlining import jitable

_RELATIVE_ERROR = 2.0**-50
_UNDERFLOW_ERROR = 2.0**-1000
_LOW_BITS = 26  # Bits in the lower half of a significand.
_DECISIVE_BITS = 60  # Each of the 18 terms is below 2⁵⁵, so their sum is below 2⁶⁰.
_NO_EXPONENT = -10_000  # Below every exponent.


@jitable
def _split_float(value: float) -> tuple[int, int, int]:
    """Return (high, low, e) such that `value` = (high·2²⁶ + low)·2^(e − 53)."""
    fraction, exponent = math.frexp(value)
    significand = int(fraction * 2.0**53)
    return significand >> _LOW_BITS, significand & (2**_LOW_BITS - 1), exponent


@jitable
def _compute_exact_orientation(
    ax: float, ay: float, bx: float, by: float, cx: float, cy: float
) -> float:
    """Sum the partial products by descending exponent, until the rest cannot change the sign."""
    xs, ys = (
        (_split_float(ax), _split_float(bx), _split_float(cx)),
        (_split_float(ay), _split_float(by), _split_float(cy)),
    )
    total, level = 0, -_NO_EXPONENT
    while True:
        next_level = _NO_EXPONENT
        for product in range(6):
            corner, is_negative = product >> 1, product & 1
            (x_high, x_low, p), (y_high, y_low, q) = xs[corner], ys[(corner + 1 + is_negative) % 3]
            terms = (x_low * y_low, x_high * y_low + x_low * y_high, x_high * y_high)
            for k in range(3):
                exponent = p + q + _LOW_BITS * k
                if exponent == level:
                    total += -terms[k] if is_negative else terms[k]
                elif next_level < exponent < level:
                    next_level = exponent
        shift = min(level - next_level, _DECISIVE_BITS)
        if next_level == _NO_EXPONENT or abs(total) >> (_DECISIVE_BITS - shift):
            return float(total)
        total, level = total << shift, next_level


@jitable
def compute_orientation(ax: float, ay: float, bx: float, by: float, cx: float, cy: float) -> float:
    """Return a positive value if c is left of the line ab, negative if right, and 0 if on it."""
    left, right = (bx - ax) * (cy - ay), (by - ay) * (cx - ax)
    # After an overflow the bound is infinite or NaN, so the comparison is false.
    if abs(left - right) > _RELATIVE_ERROR * (abs(left) + abs(right)) + _UNDERFLOW_ERROR:
        return left - right
    if ((bx == ax or cy == ay) and (by == ay or cx == ax)) or (bx == cx and by == cy):
        return 0.0
    return _compute_exact_orientation(ax, ay, bx, by, cx, cy)


segments_intersect = make_crossing_test(compute_orientation)


@jitable
def straddles(first: Segment[float], second: Segment[float]) -> bool:
    """Return whether the endpoints of `second` are on opposite sides of the line of `first`."""
    ax, ay, bx, by, _, _ = first
    p, q = (
        compute_orientation(ax, ay, bx, by, second[0], second[1]),
        compute_orientation(ax, ay, bx, by, second[2], second[3]),
    )
    return min(p, q) < 0 < max(p, q)


@compiled
def compute_plane_orientations(xy: Floats, a: Ints, b: Ints, c: Ints) -> Ints:
    """Return the sign of `compute_orientation` for each triple of indices into `xy`."""
    signs = np.empty(len(a), np.int8)
    for k in range(len(a)):
        p, q, r = xy[a[k]], xy[b[k]], xy[c[k]]
        signs[k] = np.sign(compute_orientation(p[0], p[1], q[0], q[1], r[0], r[1]))
    return signs
