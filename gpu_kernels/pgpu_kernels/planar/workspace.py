"""The bounded scratch memory with which one thread group searches any network of a batch."""

from typing import NamedTuple

from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.candidates import Candidates
from pgpu_kernels.planar.ring_search import OcclusionBuffers
from pgpu_kernels.planar.spatial_index import IndexedNetwork
from pgpu_kernels.planar.traversal import VisitedSet
from pgpu_kernels.simd.operations import to_index
from pgpu_kernels.types import Index, IntArray, RealArray, int64

SCRATCH_REGIONS = (
    "neighbours", "cell_bitmap", "edge_set", "cells", "edges", "nodes", "depths", "rank_keys",
    "variates", "boundaries or selected", "intervals or x", "read_queue or y",
)  # fmt: skip
# Each of the last three holds two lists that are never live together, which saves GPU registers.
(
    _NEIGHBOURS, _CELL_BITMAP, _EDGE_SET, _CELLS, _EDGES, _NODES, _DEPTHS, _RANK_KEYS,
    _VARIATES, _BOUNDARIES_OR_SELECTED, _INTERVALS_OR_X, _READ_QUEUE_OR_Y,
) = range(len(SCRATCH_REGIONS))  # fmt: skip


class ScratchMemory(NamedTuple):
    """Each thread group has one row of `integers`, which starts as 0, and one of `floats`."""

    integers: IntArray
    floats: RealArray
    starts: tuple[int, ...]  # The offset of each of `SCRATCH_REGIONS` in a row.
    capacity: int  # See `VisitedSet`.
    hash_mask: int


class Workspace(NamedTuple):
    """One thread group's scratch memory, by purpose."""

    visited: VisitedSet
    occlusion: OcclusionBuffers
    candidates: Candidates
    neighbours: IntArray  # A neighbour list: see `neighbour_list`.


@inlined
def load_workspace(scratch: ScratchMemory, group: Index, net: IndexedNetwork) -> Workspace:
    memory, starts = scratch.integers[int64(group)], scratch.starts
    selected = memory[starts[_BOUNDARIES_OR_SELECTED] :]
    x, y = memory[starts[_INTERVALS_OR_X] :], memory[starts[_READ_QUEUE_OR_Y] :]
    visited = VisitedSet(
        memory[starts[_CELL_BITMAP] :],
        memory[starts[_EDGE_SET] :],
        memory[starts[_CELLS] :],
        y,
        memory[starts[_EDGES] :],
        memory[starts[_NODES] :],
        scratch.floats[int64(group)],
        to_index(scratch.capacity),
        to_index(scratch.hash_mask),
    )
    candidates = Candidates(
        visited.nodes,
        memory[starts[_RANK_KEYS] :],
        memory[starts[_VARIATES] :],
        selected,
        x,
        y,
        net.high_powers,
        to_index(len(net.powers) - 1),
    )
    occlusion = OcclusionBuffers(memory[starts[_DEPTHS] :], x, selected)
    return Workspace(visited, occlusion, candidates, memory[starts[_NEIGHBOURS] :])
