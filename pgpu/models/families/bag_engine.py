"""Barabási–Albert growth from isolated nodes, with attachment weights degree + bias.

A uniformly random entry of the edge list is a node sampled in proportion to its degree. A new node
samples only the entries written before its first edge, so the weights are constant while it links.
"""

import numpy as np

from pgpu.models.families.connecting import connect_components
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.sampling import sample_preferential
from pgpu_kernels.draws import draw


def grow_bag(n: int, k: int, n0: int, bias: float, key: int) -> Ints:
    """Return the edges from each new node to earlier ones, then those that connect components."""
    edges = np.empty(((n - n0) * k, 2), np.int32)
    _attach_nodes(edges.ravel(), np.zeros(n, np.int32), k, n0, bias, int(draw(key, 0)))
    # New nodes link only to earlier ones, so if a prefix of the nodes is connected, all are.
    prefix_size = min(n, 64 * n0)
    if len(connect_components(prefix := edges[: (prefix_size - n0) * k], prefix_size, 0)) == len(
        prefix
    ):
        return edges
    return connect_components(edges, n, int(draw(key, 1)), bias)


@compiled_in_place
def _attach_nodes(ends: Ints, last_source: Ints, k: int, n0: int, bias: float, key: int) -> None:
    """Fill `ends`. `last_source` has the last node that linked to each, to reject duplicates."""
    end_count = draw_count = 0
    for node in range(n0, len(last_source)):
        earlier_ends = end_count
        while end_count < earlier_ends + 2 * k:
            index = sample_preferential(draw(key, draw_count), earlier_ends, node, bias)
            draw_count += 1
            target = np.uint32(
                ends[np.uint64(index)] if index < earlier_ends else index - earlier_ends
            )
            if last_source[target] != node:
                last_source[target] = node
                ends[end_count], ends[end_count + 1] = node, target
                end_count += 2
