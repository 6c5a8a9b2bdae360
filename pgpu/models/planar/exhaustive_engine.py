"""The exhaustive engine on the CPU: the CUDA kernel's functions, run as a block of one thread."""

import numpy as np

from pgpu.models.planar.growth_state import GrowthState
from pgpu.models.planar.step_size import generate_step_sizes
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.inlining import jitable
from pgpu_kernels.planar.attempts import EDGE_COUNT
from pgpu_kernels.planar.exhaustive import (
    DEPTH_TABLE_SIZE,
    LIST_COUNT,
    PARTIAL_SUM_COUNT,
    SHARED_SEGMENT_COUNT,
    GrowingNetwork,
    Segments,
    ThreadBlock,
    make_exhaustive_growth,
)
from pgpu_kernels.planar.random_stream import MAX_SAMPLES, GrowthParameters
from pgpu_kernels.types import Index, Int, IntArray, Powers


@jitable
def _skip_barrier() -> None:
    """Do nothing, since a single thread needs no synchronisation."""


@jitable
def _fetch_and_add(array: IntArray, index: Index, amount: Int) -> Int:
    previous = array[index]
    array[index] = previous + amount
    return previous


_run_attempts = make_exhaustive_growth(_skip_barrier, _fetch_and_add)


@compiled_in_place
def _run_attempts_serially(
    net: GrowingNetwork,
    block: ThreadBlock,
    params: GrowthParameters,
    powers: Powers,
    max_attempts: int,
) -> None:
    # With a constant thread index and block size, the compiler can vectorise the loops.
    serial_block = ThreadBlock(
        0,
        1,
        1,
        block.candidates,
        block.near_segments,
        block.shared_segments,
        block.list_lengths,
        block.depths,
        block.partial_sums,
    )
    _run_attempts(net, serial_block, params, powers, max_attempts)


def grow_single_threaded(growth: GrowthState) -> None:
    params, powers, points, edges, progress = growth
    endpoints, near = np.empty((2, 2, len(edges)), np.int64)
    endpoints[:, : progress[EDGE_COUNT]] = points[edges[: progress[EDGE_COUNT]].T]
    net = GrowingNetwork(points, edges, Segments(*endpoints), progress)
    block = ThreadBlock(
        thread_index=0,
        size=1,
        warp_size=1,
        candidates=np.empty((2 * (params.node_count + MAX_SAMPLES), 3), np.int64),
        near_segments=Segments(*near),
        shared_segments=Segments(*np.empty((2, SHARED_SEGMENT_COUNT), np.int64)),
        list_lengths=np.empty(LIST_COUNT, np.int32),
        depths=np.empty(DEPTH_TABLE_SIZE, np.int32),
        partial_sums=np.empty(PARTIAL_SUM_COUNT, np.int32),
    )
    step_sizes = generate_step_sizes(progress)
    while growth.should_continue(params.node_count):
        _run_attempts_serially(net, block, params, powers, next(step_sizes))
