"""Sweeps in which the GPU and the CPU share the work."""

import threading

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pgpu
from pgpu.errors import DeviceError
from pgpu.gpu.device import Gpu
from pgpu.measures.gpu_batch import estimate_measure_memory
from pgpu.models.planar import gpu_launcher
from pgpu.models.planar.gpu_launcher import estimate_device_bytes
from pgpu.pipeline.execution import gpu_worker, machine
from pgpu.pipeline.planning.request import ExecutionConfig, Request
from pgpu.pipeline.planning.tasks import Job
from pgpu.pipeline.run import OutputConfig, run_pipeline

TINY = pgpu.PlanarGrowth(2, 1.5, 0.5)


def assert_matches_cpu(models, replicates, measures, **options):
    results = pgpu.sweep(models, replicates, measures=measures, **options)
    expected = pgpu.sweep(models, replicates, measures=measures, device="cpu")
    assert_frame_equal(results.realisations, expected.realisations, check_exact=True)
    for model in results.models:
        assert np.array_equal(results.histogram(model), expected.histogram(model))
    return results.provenance["runs"][-1]


@pytest.fixture
def batch_sizes(monkeypatch):
    """Record the size of each measured batch. One above `batch_sizes.limit` raises MemoryError."""

    class Sizes(list):
        limit = np.inf

    sizes, measure = Sizes(), gpu_worker.measure_batch

    def measure_with_limit(batch, *arguments):
        if len(batch) > sizes.limit:
            raise MemoryError
        sizes.append(len(batch))
        return measure(batch, *arguments)

    monkeypatch.setattr(gpu_worker, "measure_batch", measure_with_limit)
    return sizes


def test_cli_rows_match_cpu(gpu, run_pgpu, tmp_path):
    command = "sweep --device cuda --n 12 --m 2 --chi 0,0.5 --replicates 2"
    result = run_pgpu(*command.split())
    assert result.returncode == 0, result.stderr
    assert "4 on the GPU (indexed engine)" in result.stderr
    expected = pgpu.sweep([pgpu.PlanarGrowth(12, 2, chi) for chi in (0, 0.5)], 2, device="cpu")
    rows = pd.read_parquet(tmp_path / "pgpu-results/realisations.parquet")
    assert_frame_equal(rows, expected.realisations, check_exact=True)


def test_networks_transfer_between_devices_for_measures(gpu, batch_sizes):
    models = [TINY, pgpu.Apollonian(5), pgpu.Bag(8), pgpu.NoGrowth(8, 2.2)]
    provenance = assert_matches_cpu(models, 1, ["assortativity", "strength"], device="cuda")
    assert provenance["networks"] == {"cuda indexed": 1, "cpu only": 3}
    assert (provenance["gpu"], sum(batch_sizes)) == (gpu.name, 4)


def test_a_sweep_resumes_on_another_device_and_saves_its_networks(gpu, tmp_path):
    run_pipeline([Request(TINY, 1, ())], 1, ExecutionConfig(device="cpu"), OutputConfig(tmp_path))
    request = Request(TINY, 2, ("assortativity",))
    results = run_pipeline(
        [request], 1, ExecutionConfig(device="cuda"), OutputConfig(tmp_path, save_networks=True)
    )
    expected = run_pipeline([request], 1, ExecutionConfig(device="cpu"))
    assert_frame_equal(results.realisations, expected.realisations, check_exact=True)
    with np.load(max((tmp_path / "networks").iterdir())) as saved:
        assert np.array_equal(saved["xy"], pgpu.grow(TINY, 1, 1, "cpu").xy)


def test_batches_are_as_large_as_free_memory_allows(gpu, batch_sizes, monkeypatch):
    network_bytes = estimate_device_bytes(TINY) + estimate_measure_memory(TINY, ["degrees"])
    monkeypatch.setattr(Gpu, "get_free_memory", lambda self: 4 * network_bytes)
    assert_matches_cpu(TINY, 3, [], device="cuda")
    assert batch_sizes == [2, 1]


def test_a_large_batch_starts_from_an_empty_pool(gpu, batch_sizes, monkeypatch):
    network_bytes = estimate_device_bytes(TINY) + estimate_measure_memory(TINY, ["degrees"])
    monkeypatch.setattr(Gpu, "get_free_memory", lambda self: 2 * network_bytes)
    monkeypatch.setattr(Gpu, "release_memory", lambda self: batch_sizes.append("released"))
    assert_matches_cpu(TINY, 2, [], device="cuda")
    assert batch_sizes == ["released", 1, "released", 1]


def test_running_out_of_device_memory_halves_the_batch(gpu, batch_sizes):
    batch_sizes.limit = 2
    assert_matches_cpu(TINY, 4, [], device="cuda")
    assert batch_sizes == [2, 2]


def test_driver_out_of_memory_releases_cupy_pool(gpu, monkeypatch):
    events, measure = [], gpu_worker.measure_batch

    def measure_after_release(batch, *arguments):
        events.append(len(batch))
        if "released" not in events:
            raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY: out of memory")
        return measure(batch, *arguments)

    monkeypatch.setattr(gpu_worker, "measure_batch", measure_after_release)
    monkeypatch.setattr(Gpu, "release_memory", lambda self: events.append("released"))
    assert_matches_cpu(TINY, 2, [], device="cuda")
    assert events == [2, "released", 1, 1]


def test_oversized_network_raises_only_if_gpu_is_required(gpu, batch_sizes, monkeypatch):
    batch_sizes.limit = 0
    with pytest.raises(DeviceError, match="does not fit in the GPU's memory"):
        pgpu.sweep(TINY, 1, device="cuda")
    monkeypatch.setattr(machine, "MIN_GPU_SECONDS", 0)
    monkeypatch.setattr(machine, "find_device_name", lambda: gpu.name)
    results = pgpu.sweep(TINY, 1, engine="exhaustive")
    assert results.provenance["runs"][0]["networks"] == {"cpu exhaustive": 1}


def test_cpu_and_gpu_run_concurrently(gpu, monkeypatch):
    barrier = threading.Barrier(2, timeout=120)

    def synchronize(function):
        return lambda *arguments: (barrier.wait(), function(*arguments))[1]

    monkeypatch.setattr(gpu_launcher, "grow_batch", synchronize(gpu_launcher.grow_batch))
    monkeypatch.setattr(Job, "grow_network", synchronize(Job.grow_network))
    results = pgpu.sweep([TINY, pgpu.Bag(8)], 1, measures=[], device="cuda")
    assert len(results.realisations) == 2


def test_progress_callback_reports_progress_and_cancels(gpu, monkeypatch):
    exited = threading.Event()

    def grow_forever(gpu, models, keys, report_progress, engine):
        try:
            while not exited.wait(0.01):
                report_progress(0.5)
        finally:
            exited.set()

    def interrupt(status):
        if status.fraction:
            assert (status.done, status.fraction) == (0, pytest.approx(0.25))
            raise KeyboardInterrupt

    monkeypatch.setattr(gpu_launcher, "grow_batch", grow_forever)
    with pytest.raises(KeyboardInterrupt):
        pgpu.sweep(TINY, 2, device="cuda", progress=interrupt)
    assert exited.wait(30)


def test_subclass_overriding_build_skips_built_in_kernel(gpu):
    class Pruned(pgpu.PlanarGrowth):
        def build(self, key):
            return super().build(key).at_size(edges=3)

    assert len(pgpu.grow(Pruned(2), device="cuda", engine="exhaustive").edges) == 3
    results = pgpu.sweep([TINY, Pruned(2)], 1, measures=[], device="cuda")
    assert results.rows(Pruned(2)).edges.tolist() == [3]
    assert results.provenance["runs"][0]["networks"] == {"cuda indexed": 1, "cpu only": 1}
