"""The indexed search's memory at sizes that are too large to allocate in a test."""

import itertools
import math

import numpy as np
import pytest

import pgpu
from pgpu.models.planar.workspace_layout import (
    DEFAULT_TUNING,
    choose_nodes_per_cell,
    compute_index_starts,
    compute_scratch_layout,
)
from pgpu_kernels.geometry.regions import REGION_CODES
from pgpu_kernels.planar.grid import ID_MASK, SLAB_SIZE
from pgpu_kernels.planar.spatial_index import INDEX_REGIONS
from pgpu_kernels.planar.windows.buffers import MAX_WINDOW_SIZE
from tests.gpu.simulation import requires_numba_cuda

LARGEST = [
    pgpu.PlanarGrowth(10**8, m, chi, region)
    for m, chi, region in itertools.product((1, 3), (0, 0.99), ("square", "triangle"))
]


@pytest.mark.parametrize("model", LARGEST, ids=str)
def test_every_index_of_the_largest_network_fits_in_int32(model):
    density = choose_nodes_per_cell(model.nodes, model.chi, REGION_CODES[model.region])
    region_sizes = np.diff(compute_index_starts(model.nodes, model.max_edges, 5000, density))
    assert region_sizes.max() < 2**31
    cell_count = (1 + math.isqrt(model.nodes // density)) ** 2
    assert cell_count * SLAB_SIZE < region_sizes[INDEX_REGIONS.index("entries")]
    assert model.max_edges < ID_MASK
    # A window multiplies its size by three times itself, and packs offsets in 15 bits.
    assert 3 * MAX_WINDOW_SIZE**2 < 2**31
    assert MAX_WINDOW_SIZE <= 2**15


def test_scratch_memory_of_the_largest_network_leaves_room_for_hundreds_of_warps():
    row_count = 2 + math.isqrt(10**8 // choose_nodes_per_cell(10**8, 0.5, REGION_CODES["square"]))
    tuning = DEFAULT_TUNING._replace(capacity=2**15)
    layout = compute_scratch_layout(10**8, 3 * 10**8, row_count, MAX_WINDOW_SIZE, tuning)
    assert 500 * 4 * (layout.integer_count + layout.float_count) < 4e9


@requires_numba_cuda
@pytest.mark.parametrize("model", [*LARGEST, pgpu.PlanarGrowth(10**4, 2, 0.5)], ids=str)
def test_device_memory_is_below_400_bytes_per_node(model):
    from pgpu.models.planar.gpu_launcher import estimate_device_bytes

    assert estimate_device_bytes(model) < 400 * model.nodes
