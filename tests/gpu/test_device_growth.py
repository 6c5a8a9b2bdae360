import numpy as np
import pytest

import pgpu
from pgpu.errors import DeviceError, PlacementError
from pgpu.models.planar.engines import grow_indexed
from pgpu.models.planar.growth_state import finalize_network, initialize_growth
from pgpu.models.planar.workspace_layout import SearchTuning

MIXED_PARAMETERS = [
    (1.0, 0.0),
    (1.5, 0.0),
    (3.0, 0.0),
    (2.0, 0.2),
    (2.5, 0.6),
    (2.0, 0.95),
    (1.5, 1.0),
]
both_kernels = pytest.mark.parametrize("engine", ["indexed", "exhaustive"])


def assert_same_as_cpu(gpu, engine, cases, **tuning):
    from pgpu.models.planar.gpu_launcher import run_kernel

    states = [initialize_growth(*case) for case in cases]
    networks = run_kernel(gpu, states, None, engine, SearchTuning(**tuning)).download()
    for case, net in zip(cases, networks, strict=True):
        growth = initialize_growth(*case)
        grow_indexed(growth)
        assert np.array_equal(net.edges, finalize_network(growth).edges), case
        assert np.array_equal(net.xy, finalize_network(growth).xy), case


@both_kernels
def test_a_mixed_batch_equals_the_cpu(gpu, engine):
    n = 8 if gpu.simulated else 5000
    assert_same_as_cpu(
        gpu, engine, [(n + k, m, chi, k) for k, (m, chi) in enumerate(MIXED_PARAMETERS)]
    )


@both_kernels
def test_a_coarse_lattice_equals_the_cpu(gpu, engine):
    n, side = (4, 7) if gpu.simulated else (300, 64)
    assert_same_as_cpu(gpu, engine, [(n, m, chi, 3, side) for m, chi in MIXED_PARAMETERS if m < 3])


def test_indexed_search_with_several_lanes_equals_the_cpu(gpu, monkeypatch):
    if gpu.simulated:
        monkeypatch.setattr("pgpu.models.planar.gpu_windows.BLOCK_SHAPE", (4, 1))
    assert_same_as_cpu(gpu, "indexed", [(3 if gpu.simulated else 60_000, 2.5, 0.3, 11)])


@pytest.mark.parametrize(
    "case",
    [
        pytest.param((25, 2.5, 0.0, 1), id="crossings and rejections"),
        pytest.param((20, 2.0, 0.6, 30), id="a node of the same window is joined"),
        pytest.param((6, 3.0, 1e-9, 14), id="the hull is out of date"),
        pytest.param((10, 1.0, 0.9, 1, 6), id="a duplicate position"),
    ],
)
def test_conflicts_within_a_window_are_resolved(gpu, case):
    assert_same_as_cpu(gpu, "indexed", [case], window_size=8)


def test_scratch_overflow_repeats_the_window_with_a_larger_capacity(gpu):
    n = 12 if gpu.simulated else 3000
    assert_same_as_cpu(gpu, "indexed", [(n, 2.0, 0.5, 1)], capacity=16, bitmap_limit=0)


def test_grid_overflow_rebuilds_with_fewer_rows(gpu):
    if gpu.simulated:
        pytest.skip("too slow to simulate; the threaded engine's tests run the same stages")
    assert_same_as_cpu(gpu, "indexed", [(2500, 3.0, 0.999, 1)], nodes_per_cell=1)


@both_kernels
def test_each_region_equals_the_cpu(gpu, engine):
    n = 6 if gpu.simulated else 5000
    cases = [(n, 2.0, 0.4, 5, 2**30, 1000, region) for region in ("disc", "triangle")]
    assert_same_as_cpu(gpu, engine, cases)


def test_exhaustive_kernel_reads_shared_near_and_distant_segments(gpu, monkeypatch):
    if gpu.simulated:  # Shrink the kernel until a tiny network reaches every branch.
        monkeypatch.setattr("pgpu_kernels.planar.exhaustive_kernel.SHARED_SEGMENT_COUNT", 4)
        monkeypatch.setattr("pgpu_kernels.planar.exhaustive.WINDOW_SHIFT", 0)
    n = 25 if gpu.simulated else 20_000
    assert_same_as_cpu(gpu, "exhaustive", [(n, 2.0, chi, 11) for chi in (0.0, 0.5, 0.99)])


def test_full_lattice_raises_the_same_error_as_on_the_cpu(gpu):
    from pgpu.models.planar.gpu_launcher import run_kernel

    case = 100, 2.0, 0.0, 1, 5, 8
    growth = initialize_growth(*case)
    grow_indexed(growth)
    with pytest.raises(PlacementError) as on_cpu:
        finalize_network(growth)
    with pytest.raises(PlacementError, match=str(on_cpu.value)):
        run_kernel(gpu, [initialize_growth(*case)])


def test_mismatch_with_the_cpu_raises_device_error(gpu, monkeypatch):
    from pgpu.models.planar import gpu_launcher

    def grow_different_network(growth, stop):
        grow_indexed(growth)
        growth.edges[0] += 1

    monkeypatch.setattr(gpu_launcher, "grow_in_rank_order", grow_different_network)
    gpu_launcher.verify_kernel.cache_clear()
    with pytest.raises(DeviceError, match="cannot be trusted"):
        pgpu.grow(pgpu.PlanarGrowth(n=3), device="cuda")


def test_an_ensemble_on_the_gpu_equals_the_cpu(gpu):
    model = pgpu.PlanarGrowth(n=4 if gpu.simulated else 1000, m=1.5, chi=0.4)
    on_gpu, on_cpu = (pgpu.ensemble(model, 3, seed=9, device=d) for d in ("cuda", "cpu"))
    assert [net.edges.tolist() for net in on_gpu] == [net.edges.tolist() for net in on_cpu]
