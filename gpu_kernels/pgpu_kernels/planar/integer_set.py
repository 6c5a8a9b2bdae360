"""A set of positive integers, into which the threads of a group can insert concurrently.

If `hash_mask` is 0, the set is a bitmap. Otherwise it is a hash table with linear probing, which
has `hash_mask` + 1 slots and must never be more than half full. An empty set is all 0.
"""

from pgpu_kernels.inlining import inlined
from pgpu_kernels.simd.operations import (
    atomic_cas,
    load_int32,
    num_threads,
    store_int32,
    sync_threads,
    test_and_set,
    thread_rank,
    to_index,
)
from pgpu_kernels.types import Count, Flag, Index, Int, IntArray, int64

_MULTIPLIER = 0x61C88647  # 2³² / φ², for Fibonacci hashing.


@inlined
def _hash_item(item: Int, hash_mask: Int) -> Index:
    return to_index(int64(item) * _MULTIPLIER >> 16 & 0x7FFFFFFF) & hash_mask


@inlined
def insert_item(table: IntArray, hash_mask: Int, item: Int) -> Flag:
    """Insert `item`, and return whether it was absent."""
    if hash_mask == 0:
        return test_and_set(table, item)
    slot = _hash_item(item, hash_mask)
    while True:
        previous = atomic_cas(table, slot, 0, item)
        if (previous == 0) | (previous == item):
            return previous == 0
        slot = slot + 1 & hash_mask


@inlined
def clear_set(table: IntArray, hash_mask: Int, items: IntArray, count: Count) -> None:
    """Empty a set whose members are `items[:count]`, which this may overwrite."""
    if hash_mask:
        # Find every slot first, since a cleared slot would cut another item's probe sequence.
        for k in range(thread_rank(), count, num_threads()):
            item = load_int32(items, k)
            slot = _hash_item(item, hash_mask)
            while load_int32(table, slot) != item:
                slot = slot + 1 & hash_mask
            store_int32(items, k, slot)
        sync_threads()
    shift = to_index(0 if hash_mask else 5)
    # Several threads may clear one word of a bitmap. That race is harmless, since all write 0.
    for k in range(thread_rank(), count, num_threads()):
        store_int32(table, load_int32(items, k) >> shift, 0)
    sync_threads()
