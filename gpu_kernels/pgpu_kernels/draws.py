"""Counter-based random numbers: a draw depends only on its key and its counter.

`draw(key, counter)` is output number `counter` of SplitMix64 seeded with `key` (Steele, Lea and
Flood 2014), without its lowest bit. A draw is itself a key, so streams nest to any depth.
"""

from collections.abc import Callable

from numba.extending import overload

from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import Bits, Count, Key, int64, uint64

# Increment this whenever any model, seed and replicate would give a different network or row.
STREAM_VERSION = 1

_GOLDEN_GAMMA = uint64(0x9E3779B97F4A7C15)
_MIX_1, _MIX_2 = uint64(0xBF58476D1CE4E5B9), uint64(0x94D049BB133111EB)
_0, _1, _27, _30, _31 = map(uint64, (0, 1, 27, 30, 31))


def _multiply_add(a: int, b: int, c: int) -> int:
    """Return a·b + c modulo 2⁶⁴. In the simulator, NumPy's operators would warn of overflow."""
    return uint64((int(a) * int(b) + int(c)) % 2**64)


@overload(_multiply_add, strict=False)
def _overload_multiply_add(a: object, b: object, c: object) -> Callable[[int, int, int], int]:
    return lambda a, b, c: a * b + c


@jitable
def draw(key: Key, counter: int) -> Bits:
    """Return 63 random bits as an int64. `key` and `counter` range from 0 to 2⁶³ − 1."""
    z = _multiply_add(uint64(counter) + _1, _GOLDEN_GAMMA, uint64(key))
    z = _multiply_add(z ^ z >> _30, _MIX_1, _0)
    z = _multiply_add(z ^ z >> _27, _MIX_2, _0)
    return int64((z ^ z >> _31) >> _1)


@jitable
def scale_to_integer(bits: Bits, bound: Count) -> int:
    """Scale a draw to an integer in [0, bound), for bound ≤ 2³¹. The bias is below 2⁻³²."""
    size = int64(bound)
    return ((bits >> 32) * size + (((bits & 0xFFFFFFFF) * size) >> 32)) >> 31


@jitable
def scale_to_uniform(bits: Bits) -> float:
    """Scale a draw to a float64 strictly between 0 and 1."""
    return ((bits >> 11) + 0.5) * 2.0**-52
