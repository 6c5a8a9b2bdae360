"""Logarithm and exponential from basic arithmetic alone.

Math libraries round differently on different platforms, which could change a seed's network.
These functions are bit-identical everywhere, accurate to about 10⁻¹⁵, and vectorizable.
"""

import math

import numpy as np

from pgpu_kernels.inlining import jitable

_LOG_2 = 0.6931471805599453
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ATANH_SERIES = tuple(2 / k for k in range(19, 0, -2))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))


@jitable
def log(x: float) -> float:
    """Return the natural logarithm of `x`, which must be a positive, normal float."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    total = 0.0
    for coefficient in _ATANH_SERIES:
        total = total * (s * s) + coefficient
    return float(exponent * _LOG_2 + s * total)


@jitable
def exp(x: float) -> float:
    """Return eˣ, with `x` clamped to [−600, 600] so that sums of results stay finite."""
    clamped = min(max(x, -600.0), 600.0)
    exponent = np.floor(clamped * (1 / _LOG_2) + 0.5)
    remainder = clamped - exponent * _LOG_2
    total = 0.0
    for coefficient in _EXP_SERIES:
        total = total * remainder + coefficient
    return float(total * np.int64((np.int64(exponent) + 1023) << 52).view(np.float64))
