"""Random sampling shared by models and measures."""

from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.draws import draw, scale_to_integer, scale_to_uniform
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import Bits, Count, Index, Real


@compiled_in_place
def shuffle_prefix(items: Ints, count: int, key: int) -> None:
    """Move a uniform sample of `count` items to the front, in random order (Fisher–Yates)."""
    for index in range(count):
        other = index + scale_to_integer(draw(key, index), len(items) - index)
        items[index], items[other] = items[other], items[index]


@jitable
def sample_preferential(bits: Bits, endpoint_count: Count, node_count: Count, bias: Real) -> Index:
    """Sample a node with weight degree + `bias`, and return an index that identifies it.

    An index below `endpoint_count` refers to the node at that position in the flattened edge
    array. Any other index refers to node `index - endpoint_count`.
    """
    offset = scale_to_uniform(bits) * (endpoint_count + bias * node_count)
    if offset < endpoint_count:
        return int(offset)
    return endpoint_count + min(int((offset - endpoint_count) / bias), node_count - 1)
