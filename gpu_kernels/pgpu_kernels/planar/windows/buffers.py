"""The memory through which the stages of a window communicate. All of it is int32.

An *item* is one attempt of one network's window. A window's items are consecutive, and an
attempt's *offset* is its index within its window.
"""

from typing import NamedTuple

from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.batch import GrowthBatch
from pgpu_kernels.planar.neighbour_list import FIELD_COUNT, MAX_NEIGHBOURS
from pgpu_kernels.planar.spatial_index import IndexedNetwork, IndexMemory, load_network
from pgpu_kernels.simd.operations import load_int32
from pgpu_kernels.types import Index, IntArray, int64

MAX_WINDOW_SIZE = 2**14
MAX_INDEXING_TASKS = 2048  # For one network.
INDEXING_BLOCK_SIZE = 32  # An indexing task takes this many nodes, edges or cells at a time.
WORD_BITS = 16  # Attempts per word of a mask. No sum of these bits overflows.

# The indices of `Windows.control`. The host sets the last four, which `open_window` describes.
(
    ITEM_COUNT, TASK_COUNT, RETRY_COUNT, QUEUE_POSITION, SCRATCH_OVERFLOW,
    TARGET_SIZE, MAX_SIZE, MIN_SIZE_PERCENT, MAX_SIZE_PERCENT, CONTROL_SIZE,
) = range(10)  # fmt: skip

# The columns of `Windows.states`.
FIRST_ITEM, SIZE, FIRST_TASK, INDEXING_TASKS = range(4)
NODE_LIMIT = 4  # The window ends when the network has this many nodes.
SPARE_COUNT = 5  # The neighbours that a search lists beyond ⌈m⌉.
FINAL_COUNT = 6  # The leading attempts whose decisions can no longer change.
FIRST_UNPUBLISHED = 7  # The offset from which nodes and edges must be published again.
FIRST_EVENT = 8  # The minimum of `EVENT_KINDS` × offset + kind, over the latest revision.
STATE_SIZE = 32  # One cache line.
# The window must end before this attempt; or it awaits a second search; or its decision changed.
ENDED, RETRIED, CHANGED, EVENT_KINDS = 0, 1, 2, 4

# The columns of `Windows.records`. The decision is `TARGET_COUNT` nodes from `TARGETS`: each is a
# committed node, or the complement of an earlier attempt's offset.
TARGET_COUNT, TARGETS = 0, 1
HULL_LOCATION, NEIGHBOUR_COUNT, LIST_CAPACITY, PENDING_COUNT, NEIGHBOURS = range(4, 9)
# The provisional nodes that could become neighbours, each as index × 2¹⁶ + tag. The index of a
# sampled node is its own, less the committed node count. Any other's is its attempt's offset. The
# tag has a lower bound on the crossings.
PENDING = NEIGHBOURS + FIELD_COUNT * MAX_NEIGHBOURS
RECORD_SIZE = 128
MAX_PENDING = RECORD_SIZE - PENDING


class Windows(NamedTuple):
    """The current window of every network in a batch. From `records` on, arrays are per item."""

    control: IntArray
    states: IntArray  # A row for each network.
    task_owners: IntArray  # The network of each indexing task.
    records: IntArray
    owners: IntArray  # The item's network.
    retries: IntArray  # A list of the items that await a second search.
    boxes: IntArray  # A box that always contains its position, and its edges if it has any.
    nodes: IntArray  # Its node index if it is accepted, or else the complement of the next one.
    offsets: IntArray  # At `FIRST_ITEM` + k, the offset of the window's node number k.
    # The rest are at `FIRST_ITEM` + offset // `WORD_BITS`.
    has_min_edges: IntArray  # Masks of the attempts that have ⌊m⌋ targets, and ⌈m⌉ targets.
    has_max_edges: IntArray
    accepted: IntArray
    first_nodes: IntArray  # The node count before the word's first attempt.


class WindowedBatch(NamedTuple):
    """All the shared memory of windowed growth."""

    batch: GrowthBatch
    index_memory: IndexMemory
    windows: Windows


@inlined
def load_window(growth: WindowedBatch, network: Index) -> tuple[IndexedNetwork, IntArray]:
    """Return `network`, and the state of its window."""
    return load_network(growth.batch, growth.index_memory, network), growth.windows.states[
        int64(network)
    ]


@inlined
def load_item(growth: WindowedBatch, item: Index) -> tuple[IndexedNetwork, IntArray, Index]:
    """Return the network of `item`, the state of its window, and its offset."""
    net, state = load_window(growth, load_int32(growth.windows.owners, item))
    return net, state, item - load_int32(state, FIRST_ITEM)
