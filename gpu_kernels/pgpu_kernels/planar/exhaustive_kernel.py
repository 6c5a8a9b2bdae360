"""The exhaustive growth kernel: each thread block grows one network (see `exhaustive`)."""

from typing import NamedTuple

import numpy as np

from pgpu_kernels.cuda_api import SIMULATED, cuda, kernel
from pgpu_kernels.planar.batch import (
    EDGE_START,
    POINT_START,
    POWER_START,
    GrowthBatch,
    load_parameters,
)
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
from pgpu_kernels.simd.operations import to_index
from pgpu_kernels.simd.warp import WARP_SIZE
from pgpu_kernels.types import Index, Int, IntArray, Points

# A compile-time constant, which saves a division in each block-stride loop.
THREADS_PER_BLOCK = 4 if SIMULATED else 8 * WARP_SIZE


class ExhaustiveWorkspace(NamedTuple):
    """Global memory for a batch. The first four arrays have an element for each edge."""

    tails: Points
    heads: Points
    near_tails: Points
    near_heads: Points
    candidates: IntArray
    candidate_starts: IntArray


@cuda.jit(device=True)
def _syncthreads() -> None:
    cuda.syncthreads()


@cuda.jit(device=True)
def _atomic_add(array: IntArray, index: Index, amount: Int) -> Int:
    return cuda.atomic.add(array, index, amount)


_run_attempts = make_exhaustive_growth(_syncthreads, _atomic_add)


@kernel
def grow_exhaustively(
    batch: GrowthBatch, workspace: ExhaustiveWorkspace, max_attempts: int
) -> None:
    network = cuda.blockIdx.x
    start = batch.starts[network]
    stop = batch.starts[network + 1]
    params = load_parameters(batch, network)
    first, last = start[EDGE_START], stop[EDGE_START]
    net = GrowingNetwork(
        batch.points[start[POINT_START] : stop[POINT_START]],
        batch.edges[first:last],
        Segments(workspace.tails[first:last], workspace.heads[first:last]),
        batch.progress[network],
    )
    # The simulator identifies a shared array by its source line, so each needs its own.
    lengths = cuda.shared.array(LIST_COUNT, np.int32)
    depths = cuda.shared.array(DEPTH_TABLE_SIZE, np.int32)
    partial_sums = cuda.shared.array(PARTIAL_SUM_COUNT, np.int32)
    tails = cuda.shared.array(SHARED_SEGMENT_COUNT, np.int64)
    heads = cuda.shared.array(SHARED_SEGMENT_COUNT, np.int64)
    thread_index, block_size = to_index(cuda.threadIdx.x), THREADS_PER_BLOCK
    candidates = workspace.candidates[
        workspace.candidate_starts[network] : workspace.candidate_starts[network + 1]
    ]
    near = Segments(workspace.near_tails[first:last], workspace.near_heads[first:last])
    block = ThreadBlock(
        thread_index,
        block_size,
        max(block_size // 8, 2),
        candidates,
        near,
        Segments(tails, heads),
        lengths,
        depths,
        partial_sums,
    )
    _run_attempts(
        net, block, params, batch.powers[start[POWER_START] : stop[POWER_START]], max_attempts
    )
