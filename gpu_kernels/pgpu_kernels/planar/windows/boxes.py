"""Coarse bounding boxes, packed so that one subtraction tests two of them for overlap."""

from typing import NamedTuple

from pgpu_kernels.geometry.predicates import unpack_point
from pgpu_kernels.inlining import inlined
from pgpu_kernels.simd.operations import (
    ballot,
    bit_length,
    compress_store,
    lane_id,
    load_lanes,
    num_lanes,
    popcount,
    sync_threads,
    to_index,
)
from pgpu_kernels.types import Coordinate, Count, Index, Int, IntArray, Point

_BITS = 7
_MAX = 2**_BITS - 1
# Each field has a byte. A negative difference clears the guard bit above it, or sets the sign bit.
_GUARDS, _GUARDS_AND_SIGN = 0x808080, 0x808080 - 2**31


class Box(NamedTuple):
    """Inclusive bounds, in lattice units."""

    left: Coordinate
    bottom: Coordinate
    right: Coordinate
    top: Coordinate


@inlined
def make_box(p: Point, radius: Coordinate, side: Int) -> Box:
    """Return the square of `radius` ≤ `side` around `p`, clipped to a lattice of `side`."""
    px, py = unpack_point(p)
    x, y, last = to_index(px), to_index(py), to_index(side) - 1
    return Box(max(x - radius, 0), max(y - radius, 0), min(x + radius, last), min(y + radius, last))


@inlined
def extend_box(box: Box, p: Point) -> Box:
    x, y = unpack_point(p)
    return Box(min(box.left, x), min(box.bottom, y), max(box.right, x), max(box.top, y))


@inlined
def pack_box(box: Box, side: Int) -> Int:
    """Return the lower bounds and the reflected upper bounds of `box`, with 7 bits each."""
    shift = max(bit_length(to_index(side) - 1) - _BITS, 0)
    lower = box.left >> shift << 8 | box.bottom >> shift
    return lower << 16 | _MAX - (box.right >> shift) << 8 | _MAX - (box.top >> shift)


@inlined
def list_overlapping(
    boxes: IntArray, first: Index, count: Count, box: Box, side: Int, output: IntArray
) -> Count:
    """List each k < `count` for which `boxes[first + k]` may overlap `box`; return their count."""
    query = pack_box(Box(box.right, box.top, box.left, box.bottom), side) | _GUARDS
    hit_count = to_index(0)
    for base in range(0, count, num_lanes()):
        overlaps = query - load_lanes(boxes, first + base) & _GUARDS_AND_SIGN == _GUARDS
        mask = ballot(overlaps & (lane_id() < count - base))
        if mask:
            compress_store(output, hit_count, lane_id() + base, mask)
            hit_count += popcount(mask)
    sync_threads()
    return hit_count
