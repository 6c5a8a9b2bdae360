"""A real scheduler and worker processes, all on loopback."""

import contextlib
import gc
import os
import signal
import socket
import sys
import time
from pathlib import Path

import psutil
import pytest
from pandas.testing import assert_frame_equal

import pgpu
from pgpu.errors import UserCodeError
from pgpu.pipeline.execution import dask_cluster
from pgpu.pipeline.execution.dask_cluster import WorkerResources, allocate_cores
from pgpu.pipeline.planning.request import ExecutionConfig, Request
from pgpu.pipeline.run import OutputConfig, run_pipeline

distributed = pytest.importorskip("distributed")

MODELS = [pgpu.PlanarGrowth(400, 2, chi) for chi in (0, 1)]


def run_sweep(replicates, **options):
    return pgpu.sweep(MODELS, replicates, measures=["clustering"], device="cpu", **options)


@contextlib.contextmanager
def start_local_cluster(workers, threads=1, processes=True):
    # Even with no dashboard, the scheduler and each worker serve HTTP.
    network_options = dict.fromkeys(
        ["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0"
    )
    network_options |= {"host": "127.0.0.1", "protocol": "tcp://"}
    with (
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            processes=processes,
            **network_options,
        ) as local,
        distributed.Client(local, set_as_default=False) as cluster_client,
    ):
        yield cluster_client


@pytest.fixture(scope="module")
def client():
    run_sweep(1)  # Compile once, not in each worker.
    with start_local_cluster(2) as cluster_client:
        yield cluster_client


def test_cluster_listens_only_on_loopback(client):
    processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_scheduler_address_matches_local_rows_and_saves_locally(client, tmp_path):
    requests = [Request(model, 3, ("clustering",)) for model in MODELS]
    execution = ExecutionConfig(device="cpu", scheduler=client.scheduler.address)
    results = run_pipeline(requests, 1, execution, OutputConfig(tmp_path, save_networks=True))
    assert_frame_equal(results.realisations, run_sweep(3).realisations, check_exact=True)
    assert len(results.provenance["runs"][0]["cluster"]) == 2
    assert len(list((tmp_path / "networks").iterdir())) == 6


@pytest.mark.parametrize("threads", [1, 2])
def test_user_code_runs_on_workers_without_source_file(user_module, threads, monkeypatch):
    monkeypatch.setattr(
        sys, "path", [p for p in sys.path if p != str(Path(user_module.__file__).parent)]
    )
    models, measures = [user_module.Tree(30), MODELS[0]], [user_module.leaves]
    with start_local_cluster(1, threads) as cluster_client:
        rows = pgpu.sweep(
            models, 4, measures=measures, device="cpu", scheduler=cluster_client
        ).realisations
        with pytest.raises(UserCodeError, match="replicate 0 of Tree n=0") as exc_info:
            pgpu.sweep(user_module.Tree(0), 1, device="cpu", scheduler=cluster_client)
    assert "mine.py" in exc_info.value.trace
    assert_frame_equal(rows, pgpu.sweep(models, 4, measures=measures, workers=1).realisations)


def test_worker_version_mismatch_is_rejected(client, tmp_path):
    worker = next(iter(client.nthreads()))
    client.run(exec, "import pgpu; pgpu.__version__ = '0.0.1'", workers=[worker])
    try:
        with pytest.raises(pgpu.PgpuError, match=f"{worker} has pgpu 0.0.1 .* {pgpu.__version__}"):
            run_sweep(1, scheduler=client, out=tmp_path / "new")
    finally:
        client.run(exec, f"import pgpu; pgpu.__version__ = {pgpu.__version__!r}", workers=[worker])
    assert not list(tmp_path.iterdir())


def test_each_batch_checks_the_version_for_workers_that_join_late(client, monkeypatch):
    monkeypatch.setattr(dask_cluster, "validate_worker_versions", lambda client: None)
    monkeypatch.setattr(dask_cluster, "STREAM_VERSION", 99)
    with pytest.raises(pgpu.PgpuError, match="random stream 99"):
        run_sweep(1, scheduler=client)


def test_lost_scheduler_raises_pgpu_error(client):
    with (
        distributed.Client(client.scheduler.address, set_as_default=False) as second,
        pytest.raises(pgpu.PgpuError, match="lost the connection to the cluster"),
    ):
        run_sweep(300, scheduler=second, progress=lambda status: status.done and second.close())


@pytest.mark.parametrize("killed", [1, 2], ids=["one", "all"])
def test_batches_of_killed_workers_are_recomputed(client, killed, caplog):
    client.wait_for_workers(2)
    pids_to_kill, deadline = list(client.run(os.getpid).values())[:killed], time.monotonic() + 120

    def kill_workers(status):
        assert time.monotonic() < deadline, "the sweep hangs"
        while pids_to_kill and 0 < status.done < status.total:
            time.sleep(0.3)  # Let the worker accumulate finished batches too.
            os.kill(pids_to_kill.pop(), signal.SIGKILL)

    results, local = run_sweep(300, scheduler=client, progress=kill_workers), run_sweep(300)
    assert not pids_to_kill
    gc.collect()  # An abandoned task logs its traceback when it is freed.
    assert "never retrieved" not in caplog.text
    assert_frame_equal(results.realisations, local.realisations, check_exact=True)
    assert_frame_equal(results.summary, local.summary, check_exact=True)


def test_unreachable_scheduler_error_names_address(monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_TIMEOUT", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(pgpu.ParameterError, match=f"scheduler {address} cannot be reached"):
            run_sweep(1, scheduler=address)


def test_adaptive_cluster_starts_workers_again_after_scaling_to_zero(monkeypatch, caplog):
    monkeypatch.setattr(dask_cluster, "_WORKER_WARNING_SECONDS", 0)
    with start_local_cluster(0, processes=False) as cluster_client:
        cluster_client.cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=1)
        deadline = time.monotonic() + 120

        def wait_for_scale_down(status):
            assert time.monotonic() < deadline, "the sweep hangs"
            while not status.done and not idle and cluster_client.nthreads():
                time.sleep(0.05)
            idle.append(True)

        idle = []
        results = run_sweep(2, scheduler=cluster_client, progress=wait_for_scale_down)
    assert "Waiting for a worker: the cluster has none yet." in caplog.messages
    assert_frame_equal(results.realisations, run_sweep(2).realisations, check_exact=True)


def test_tls_address_without_certificates_is_rejected():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(pgpu.ParameterError, match="cannot be reached: TLS"):
            run_sweep(1, scheduler=f"tls://127.0.0.1:{reserved.getsockname()[1]}")


def test_gpu_workers_divide_unused_host_cores():
    left, right, all_cores = (0, 1), (2, 3), (0, 1, 2, 3)
    workers = {
        "a": WorkerResources("two sockets", 1, 16, left),
        "b": WorkerResources("two sockets", 1, 16, left),
        "c": WorkerResources("two sockets", 1, 16, right),
        "d": WorkerResources("mixed", 1, 8, all_cores),
        "e": WorkerResources("mixed", 6, 8, None),
        "f": WorkerResources("full", 1, 8, all_cores),
        "g": WorkerResources("full", 8, 8, None),
    }
    assert allocate_cores(workers) == {"a": 8, "b": 8, "c": 16, "d": 2, "f": 1}


def test_gpu_mismatch_rolls_back_earlier_batches(monkeypatch, caplog):
    """The worker is in this process. Its first batch simulates incorrect GPU results."""
    compute, batches = dask_cluster.compute_batch, []

    def compute_faulty_batch(*arguments):
        result = compute(*arguments)
        batches.append(result)
        if len(batches) > 1:
            return result._replace(gpu_error_message="they disagree; use --device cpu")
        incorrect_fields = {"degrees": '{"nodes":-1}'}
        corrupted = [
            r._replace(growth_engine="cuda x", fields=r.fields | incorrect_fields)
            for r in result.records
        ]
        return result._replace(records=corrupted)

    # Dask pickles the lambda by value, so it must reach `batches` through a module attribute.
    monkeypatch.setattr(dask_cluster, "compute_faulty_batch", compute_faulty_batch, raising=False)
    monkeypatch.setattr(
        dask_cluster, "compute_batch", lambda *args: dask_cluster.compute_faulty_batch(*args)
    )
    monkeypatch.setattr(dask_cluster, "CPU_BATCH_LIMITS", (2.0, 3))
    with start_local_cluster(1, processes=False) as cluster_client:
        results = run_sweep(5, scheduler=cluster_client)
    assert_frame_equal(results.realisations, run_sweep(5).realisations, check_exact=True)
    assert results.provenance["runs"][0]["networks"] == {"cpu indexed": 10}
    (line,) = (line for line in caplog.messages if "without the GPU" in line)
    assert line.endswith(": they disagree")
