"""A short list of eligible nodes in ascending order of rank, in an int32 array.

Each element is a rank key, a node, and a *tag*: twice the crossing count of the segment to that
node, plus 1 if the node was sampled.
"""

from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.random_stream import NO_RANK, unpack_node
from pgpu_kernels.simd.operations import (
    load_int32,
    store_int32,
    sync_threads,
    thread_rank,
    to_index,
)
from pgpu_kernels.types import Count, Flag, Index, Int, IntArray, Node, Rank, int64

FIELD_COUNT = 3
MAX_NEIGHBOURS = 8


@inlined
def make_tag(crossings: Count, is_sampled: Flag) -> Int:
    return 2 * to_index(crossings) + is_sampled


@inlined
def get_node(neighbours: IntArray, index: Index) -> Node:
    return load_int32(neighbours, FIELD_COUNT * index + 1)


@inlined
def get_tag(neighbours: IntArray, index: Index) -> Int:
    return load_int32(neighbours, FIELD_COUNT * index + 2)


@inlined
def _get_rank(neighbours: IntArray, index: Index) -> Rank:
    key = load_int32(neighbours, FIELD_COUNT * index)
    return int64(key) << 32 | int64(get_node(neighbours, index))


@inlined
def get_rank_limit(neighbours: IntArray, count: Count, capacity: Count) -> Rank:
    """Return the rank below which a node would enter the list."""
    return _get_rank(neighbours, count - 1) if count == capacity else NO_RANK


@inlined
def insert_neighbour(
    neighbours: IntArray, count: Count, capacity: Count, rank: Rank, tag: Int
) -> Count:
    """Insert a node unless it is listed, and return the new count.

    `rank` must be below `get_rank_limit`. The whole thread group must call this.
    """
    index = count
    while index > 0 and _get_rank(neighbours, index - 1) >= rank:
        index -= 1
    if index < count and _get_rank(neighbours, index) == rank:
        return count
    count = min(count + 1, capacity)
    sync_threads()
    if thread_rank() == 0:
        field = FIELD_COUNT * (count - 1)
        while field > FIELD_COUNT * index:
            field -= 1
            store_int32(neighbours, field + FIELD_COUNT, load_int32(neighbours, field))
        store_int32(neighbours, field, rank >> 32)
        store_int32(neighbours, field + 1, unpack_node(rank))
        store_int32(neighbours, field + 2, tag)
    sync_threads()
    return count
