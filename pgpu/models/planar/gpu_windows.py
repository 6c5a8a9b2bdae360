"""Drive the windowed kernels: choose the window sizes, and replay each window as a CUDA graph."""

import math
import time
from collections.abc import Sequence

import numpy as np

from pgpu.gpu.device import Gpu, Launch
from pgpu.models.base import MAX_SCRATCH_BYTES
from pgpu.models.planar.growth_state import GrowthState
from pgpu.models.planar.step_size import STEP_SECONDS
from pgpu.models.planar.workspace_layout import (
    SearchTuning,
    allocate_index,
    allocate_scratch,
    allocate_windows,
    double_capacity,
    plan_scratch,
)
from pgpu.runtime.arrays import Ints
from pgpu_kernels.cuda_api import SIMULATED
from pgpu_kernels.planar.attempts import NEXT_NODE
from pgpu_kernels.planar.batch import GrowthBatch
from pgpu_kernels.planar.windows import kernels
from pgpu_kernels.planar.windows.buffers import (
    MAX_WINDOW_SIZE,
    SCRATCH_OVERFLOW,
    TARGET_SIZE,
    WindowedBatch,
)
from pgpu_kernels.simd.warp import WARP_SIZE

# The simulator takes a millisecond per barrier, so its blocks have one thread.
BLOCK_SHAPE = (1, 1) if SIMULATED else (WARP_SIZE, kernels.WARPS_PER_BLOCK)
_REVISION_COUNT = 2 if SIMULATED else 5
# The windows of a batch have this many attempts per warp between them, to even out the searches,
# unless that would put a window outside these percentages of √n.
_TARGET_ITEMS_PER_WARP, _MAX_ITEMS_PER_WARP = 4, 32
_MIN_SIZE_PERCENT, _MAX_SIZE_PERCENT = 25, 560


class WindowLauncher:
    """The device memory and the graph with which the windowed kernels complete `batch`.

    The caller keeps `progress`, a host copy of `batch.progress`, up to date.
    """

    def __init__(
        self,
        gpu: Gpu,
        states: Sequence[GrowthState],
        batch: GrowthBatch,
        progress: Ints,
        tuning: SearchTuning,
    ) -> None:
        self._gpu, self._states, self._tuning = gpu, states, tuning
        self._resident_warps = (
            gpu.get_multiprocessor_count() * kernels.BLOCKS_PER_MULTIPROCESSOR * BLOCK_SHAPE[1]
        )
        self._progress, self._max_windows = progress, 16
        self._node_counts = np.array([growth.parameters.node_count for growth in states])
        node_count = int(self._node_counts.max())
        self._max_size = tuning.window_size or min(
            math.isqrt(node_count * _MAX_SIZE_PERCENT**2) // 100 + 1, MAX_WINDOW_SIZE
        )
        self._item_count = min(
            self._max_size * len(states),
            max(_MAX_ITEMS_PER_WARP * self._resident_warps, len(states)),
        )
        index = allocate_index(gpu.xp, states, tuning)
        self._growth = WindowedBatch(
            batch, index, allocate_windows(gpu.xp, states, self._item_count)
        )
        self._record_window()

    def _record_window(self) -> None:
        gpu, growth, (lane_count, block_warps) = self._gpu, self._growth, BLOCK_SHAPE
        layout = plan_scratch(self._states, self._max_size, self._tuning)
        block_bytes = 4 * (layout.integer_count + layout.float_count) * block_warps
        affordable_blocks = min(MAX_SCRATCH_BYTES, gpu.get_free_memory() // 2) // block_bytes

        def count_blocks(warp_count: float) -> int:
            return math.ceil(min(warp_count, self._resident_warps) / block_warps)

        search_blocks = max(min(count_blocks(self._item_count), affordable_blocks), 1)
        scratch = allocate_scratch(gpu.xp, layout, search_blocks * block_warps)
        task_blocks = count_blocks(min(len(growth.windows.task_owners), self._item_count))
        network_count = len(self._states)
        network_warps = math.ceil(self._item_count / network_count / lane_count)
        network_shape = (
            lane_count,
            1 if gpu.simulated else min(network_warps, kernels.MAX_NETWORK_WARPS),
        )
        indexing = (
            kernels.clear_grid_cells,
            kernels.reserve_grid_entries,
            kernels.enlarge_grid_cells,
            kernels.write_grid_entries,
        )
        search, retry = (
            Launch(kernels.search_windows, search_blocks, BLOCK_SHAPE, (growth, scratch, is_retry))
            for is_retry in (False, True)
        )
        settle, commit = (
            Launch(kernels.settle_windows, network_count, network_shape, (growth, is_last))
            for is_last in (False, True)
        )
        revise = Launch(kernels.revise_windows, search_blocks, BLOCK_SHAPE, (growth, scratch))
        launches = [
            Launch(kernels.open_windows, network_count, network_shape, (growth,)),
            *(Launch(kernel, task_blocks, BLOCK_SHAPE, (growth,)) for kernel in indexing),
            search,
            settle,
            *[revise, retry, settle] * (_REVISION_COUNT - 1),
            revise,
            commit,
        ]
        self._replay = gpu.record_graph(launches)

    def advance(self) -> None:
        """Run windows for up to about `STEP_SECONDS`."""
        remaining = self._node_counts - self._progress[:, NEXT_NODE]
        control, is_active = self._growth.windows.control, remaining > 0
        active_count = int(is_active.sum())
        max_size = min(self._item_count // active_count, self._max_size)
        target_size = min(_TARGET_ITEMS_PER_WARP * self._resident_warps // active_count, max_size)
        policy = [target_size, max_size, _MIN_SIZE_PERCENT, _MAX_SIZE_PERCENT]
        if self._tuning.window_size:
            policy = [max_size, max_size, 0, 2**30]
        control[TARGET_SIZE:] = self._gpu.xp.asarray(np.array(policy, np.int32))
        # Run no more windows than half of the networks surely need, and then enlarge the others'.
        unit = np.sqrt(self._node_counts[is_active]) / 100
        sizes = np.clip(policy[0], policy[2] * unit, policy[3] * unit).clip(1, max_size)
        count = min(math.ceil(np.median(remaining[is_active] / sizes)), self._max_windows)
        start_time = time.perf_counter()
        self._replay(count)
        scale = STEP_SECONDS / (time.perf_counter() - start_time + 1e-9)
        self._max_windows = min(math.ceil(count * scale), 2 * self._max_windows)
        if self._gpu.copy_to_host(control)[SCRATCH_OVERFLOW]:
            control[SCRATCH_OVERFLOW], self._tuning = 0, double_capacity(self._tuning)
            del self._replay  # Free the old scratch memory first.
            self._gpu.release_memory()
            self._record_window()
