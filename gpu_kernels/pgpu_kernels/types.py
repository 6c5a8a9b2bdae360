"""Types of the values in compiled code.

Numba infers the width of each scalar, and applies C's mixed arithmetic to it. To a type checker,
every integer is therefore an `int` and every float a `float`, whatever its width. The casts below
are NumPy's scalar types, declared to match.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    int32: Callable[[float], int]
    int64: Callable[[float], int]
    uint32: Callable[[float], int]
    uint64: Callable[[float], int]
    float32: Callable[[float], float]
    float64: Callable[[float], float]
else:
    int32, int64, uint32, uint64 = np.int32, np.int64, np.uint32, np.uint64
    float32, float64 = np.float32, np.float64

# Scalars.
type Int = int
type Real = float
type Flag = int  # A bool, or 0 or 1.
type Count = int
type Index = int
type Lanes[T] = T  # One value for each lane of a thread group.
type Node = int
type Edge = int

# The lattice.
type Coordinate = int
type Point = int  # Two coordinates in one int64: x in the high half, y in the low half.
type Offset = tuple[Coordinate, Coordinate]  # The vector from one point to another.
type Area = int  # Twice the signed area of a triangle: positive if it is counterclockwise.
type Reach = int  # Half the side of a square window.

# The random stream.
type Key = int  # 63 bits that identify a stream of draws.
type Bits = int  # One draw: 63 random bits.
type Rank = int  # A random key in the high half, and its node in the low half.
type Chance = int  # A probability or a uniform variate, in units of 2⁻⁶².

# Arrays, on the host or on a device.
type IntArray = NDArray[np.integer]
type RealArray = NDArray[np.floating]
type Points = NDArray[np.int64]  # Each element is a `Point`.
type Powers = NDArray[np.int64]  # χᵏ as a `Chance`, for k = 0, 1, …

# A compiled function, such as an atomic add, passed as an argument.
type Operation = Callable[..., Any]
