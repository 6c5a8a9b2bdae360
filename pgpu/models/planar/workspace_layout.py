"""Size and allocate the memory of the indexed search, with NumPy or with CuPy."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgpu.gpu.device import ArrayModule, DeviceArray
from pgpu.models.planar.growth_state import GrowthState
from pgpu.runtime.arrays import Ints
from pgpu_kernels.geometry.regions import REGION_AREAS
from pgpu_kernels.planar.batch import GrowthBatch
from pgpu_kernels.planar.grid import MAX_SLABS, SLAB_SIZE
from pgpu_kernels.planar.neighbour_list import FIELD_COUNT, MAX_NEIGHBOURS
from pgpu_kernels.planar.random_stream import PROBABILITY_ONE, get_max_samples
from pgpu_kernels.planar.ring_search import get_bin_count, get_depth_offset
from pgpu_kernels.planar.spatial_index import (
    HEADER_SIZE,
    INDEX_REGIONS,
    NODES_PER_CELL,
    IndexMemory,
)
from pgpu_kernels.planar.traversal import FLOATS_PER_EDGE
from pgpu_kernels.planar.windows.buffers import (
    CONTROL_SIZE,
    INDEXING_BLOCK_SIZE,
    MAX_INDEXING_TASKS,
    MAX_PENDING,
    RECORD_SIZE,
    STATE_SIZE,
    Windows,
)
from pgpu_kernels.planar.workspace import SCRATCH_REGIONS, ScratchMemory

_PADDING = 32  # Lanes may read or write this far past the end of a list.
_ALIGNMENT = 32  # Each region starts on a GPU's cache line, in elements.


class SearchTuning(NamedTuple):
    """Settings that change the speed of the search, but never the network."""

    nodes_per_cell: int | None = None  # At the end of an epoch. By default it depends on χ.
    capacity: int = 4096  # The initial `VisitedSet.capacity`.
    window_size: int | None = None  # By default it depends on the size and on the hardware.
    bitmap_limit: int = 32  # Edges go in a hash table if a bitmap needs this many bits per slot.


DEFAULT_TUNING = SearchTuning()


class ScratchLayout(NamedTuple):
    """The sizes of one thread group's row of `ScratchMemory`."""

    starts: tuple[int, ...]
    integer_count: int
    float_count: int
    capacity: int
    hash_mask: int


def _compute_starts(sizes: Sequence[int]) -> Ints:
    return np.cumsum([0, *(-(-(size + _PADDING) // _ALIGNMENT) * _ALIGNMENT for size in sizes)])


def _count_rows(node_count: int, nodes_per_cell: int) -> int:
    return 2 + math.isqrt(node_count // nodes_per_cell)


def choose_nodes_per_cell(node_count: int, chi: float, region: int) -> int:
    """Return the measured best density, or more if the cells would take half of `MAX_SLABS`."""
    # Edges lengthen as χ nears 1.
    best = round(REGION_AREAS[region] * (1.5 + 0.9 / max(1 - chi, 1e-9)))
    return max(min(best, 2**30), math.ceil(2 * node_count / MAX_SLABS))


def _get_nodes_per_cell(growth: GrowthState, tuning: SearchTuning) -> int:
    params, chi = growth.parameters, int(growth.powers[:2][-1]) / PROBABILITY_ONE
    return tuning.nodes_per_cell or choose_nodes_per_cell(params.node_count, chi, params.region)


@functools.lru_cache(maxsize=256)
def compute_index_starts(
    node_count: int, edge_count: int, power_count: int, nodes_per_cell: int
) -> Ints:
    """Return the offsets of one network's `INDEX_REGIONS`, and their total length."""
    row_count = _count_rows(node_count, nodes_per_cell)
    cell_count = row_count * row_count
    slab_count = min(cell_count + (node_count + 3 * edge_count) // 6 + 64, MAX_SLABS)
    sizes = {
        "header": HEADER_SIZE,
        "powers": power_count,
        "entries": SLAB_SIZE * slab_count,
        "extents": 2 * (cell_count + row_count),
        "segments": 4 * (edge_count + 1),
        "reserved": cell_count,
        "full_cells": cell_count,
        "clip_rows": 8 * row_count,
    }
    return _compute_starts([sizes[region] for region in INDEX_REGIONS])


def _allocate_zeros(xp: ArrayModule, shape: tuple[int, ...], dtype: type) -> DeviceArray:
    """Return zeros of a 32-bit `dtype`, aligned so that no vector load spans two cache lines."""
    if xp is not np:
        return xp.zeros(shape, dtype)
    size = math.prod(shape)
    padded: np.ndarray = np.zeros(size + _ALIGNMENT, dtype)
    return padded[-padded.ctypes.data // 4 % _ALIGNMENT :][:size].reshape(shape)


def copy_slices(xp: ArrayModule, array: DeviceArray, slices: Sequence[Ints], starts: Ints) -> None:
    """Write each of `slices` into `array` at the corresponding start, in one transfer."""
    lengths = np.array([len(values) for values in slices])
    rows = np.arange(lengths.sum()) + np.repeat(starts - lengths.cumsum() + lengths, lengths)
    array[xp.asarray(rows)] = xp.asarray(np.concatenate(slices))


def allocate_index(
    xp: ArrayModule, states: Sequence[GrowthState], tuning: SearchTuning
) -> IndexMemory:
    layouts, heads = [], []
    for growth in states:
        density, powers = _get_nodes_per_cell(growth, tuning), growth.powers
        starts = compute_index_starts(
            growth.parameters.node_count, len(growth.edges), len(powers), density
        )
        head = np.zeros(starts[1] + len(powers), np.int32)  # The header, and then the powers.
        head[NODES_PER_CELL], head[starts[1] :] = density, powers >> 32
        layouts.append(starts)
        heads.append(head)
    table = np.array(layouts)
    table += (table[:, -1].cumsum() - table[:, -1])[:, None]
    values = _allocate_zeros(xp, (int(table[-1, -1]),), np.int32)
    copy_slices(xp, values, heads, table[:, 0])
    return IndexMemory(values, xp.asarray(table))


@functools.lru_cache(maxsize=256)
def compute_scratch_layout(
    node_count: int, edge_count: int, row_count: int, window_size: int, tuning: SearchTuning
) -> ScratchLayout:
    """Return a layout for networks and windows up to these sizes."""
    capacity, ring_count = tuning.capacity, row_count.bit_length() + 1
    slot_count = 2 << (capacity - 1).bit_length()
    is_hashed = edge_count > tuning.bitmap_limit * slot_count
    list_size = max(capacity, get_max_samples(node_count), window_size, MAX_PENDING + _PADDING)
    sizes = {
        "neighbours": FIELD_COUNT * MAX_NEIGHBOURS,
        "cell_bitmap": row_count * (row_count + 2) // 32,
        "edge_set": slot_count if is_hashed else edge_count // 32,
        "cells": capacity + _PADDING,
        "edges": capacity,
        "depths": get_depth_offset(ring_count),
        **dict.fromkeys(["nodes", "rank_keys", "variates", "intervals or x"], list_size),
        "boundaries or selected": max(get_bin_count(ring_count), list_size),
        "read_queue or y": max(3 * capacity, list_size),
    }
    *starts, total = _compute_starts([sizes[region] for region in SCRATCH_REGIONS]).tolist()
    float_count = int(_compute_starts([FLOATS_PER_EDGE * (capacity + _PADDING)])[-1])
    return ScratchLayout(tuple(starts), total, float_count, capacity, is_hashed * (slot_count - 1))


def plan_scratch(
    states: Sequence[GrowthState], window_size: int, tuning: SearchTuning
) -> ScratchLayout:
    """Return the layout with which a thread group can search any of `states`."""
    sizes = [
        (
            growth.parameters.node_count,
            len(growth.edges),
            _count_rows(growth.parameters.node_count, _get_nodes_per_cell(growth, tuning)),
        )
        for growth in states
    ]
    node_count, edge_count, row_count = map(max, zip(*sizes, strict=True))
    return compute_scratch_layout(node_count, edge_count, row_count, window_size, tuning)


def double_capacity(tuning: SearchTuning) -> SearchTuning:
    """Return the settings with which to repeat a search that overflowed its scratch memory."""
    return tuning._replace(capacity=2 * tuning.capacity)


def allocate_scratch(xp: ArrayModule, layout: ScratchLayout, group_count: int) -> ScratchMemory:
    integers = _allocate_zeros(xp, (group_count, layout.integer_count), np.int32)
    floats = _allocate_zeros(xp, (group_count, layout.float_count), np.float32)
    return ScratchMemory(integers, floats, layout.starts, layout.capacity, layout.hash_mask)


def allocate_windows(xp: ArrayModule, states: Sequence[GrowthState], item_count: int) -> Windows:
    """Allocate windows that have up to `item_count` attempts between them."""
    task_count = sum(
        min(len(growth.edges) // INDEXING_BLOCK_SIZE + 1, MAX_INDEXING_TASKS) for growth in states
    )
    item_arrays = xp.zeros((len(Windows._fields) - 4, item_count + _PADDING), np.int32)
    return Windows(
        xp.zeros(CONTROL_SIZE, np.int32),
        xp.zeros((len(states), STATE_SIZE), np.int32),
        xp.zeros(task_count, np.int32),
        xp.zeros((item_count, RECORD_SIZE), np.int32),
        *(item_arrays[row] for row in range(len(item_arrays))),
    )


def view_as_batch(growth: GrowthState) -> GrowthBatch:
    """Return a batch of one network that shares the arrays of `growth`."""
    parameters, powers, points, edges, progress = growth
    starts = np.array([(0, 0, 0), (len(points), len(edges), len(powers))])
    return GrowthBatch(np.array([parameters]), starts, progress[None], points, edges, powers)
