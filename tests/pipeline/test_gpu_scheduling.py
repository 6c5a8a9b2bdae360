"""Scheduling between the CPU and a GPU that is fast, slow, failing or incorrect.

The GPU is a fake that computes on the CPU, so that each test controls its behaviour.
"""

import threading
import time

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import pgpu
from pgpu.errors import DeviceError
from pgpu.gpu import device
from pgpu.gpu.batch import DeviceBatch
from pgpu.measures import get_measure
from pgpu.measures.base import HostValues
from pgpu.models.base import GpuEngine
from pgpu.pipeline import growth
from pgpu.pipeline.execution import job_queue, machine, thread_pool
from pgpu.pipeline.execution.job_queue import JobQueue
from pgpu.pipeline.planning.tasks import Job
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.cores import borrow_idle_cores

pytest.importorskip("numba_cuda", reason="numba-cuda has no build for Python 3.15 or later")
from pgpu.pipeline.execution import gpu_worker

POINTS = [pgpu.PlanarGrowth(200, m) for m in (1, 2)]
MEASURES = ["clustering"]


class FakeGpu:
    """A GPU engine and measure backend that run on the CPU.

    before_batch: called with each batch's number and progress callback.
    corrupt_batches: the numbers of the batches that get incorrect networks.
    cpu_start_batch: the batch that must start before the CPU runs any but a validation job.
    """

    def __init__(self):
        self.gpu = device.Gpu("Fake", np, 4)
        self.before_batch = lambda number, report_progress: None
        self.corrupt_batches, self.batch_sizes = (), []
        self.cpu_start_batch = 1
        self.engine = GpuEngine("kernel", 1.0, self.grow, lambda: 1, lambda gpu: None)

    def grow(self, gpu, models, keys, report_progress):
        self.batch_sizes.append(len(keys))
        self.before_batch(len(self.batch_sizes), report_progress)
        is_corrupt = len(self.batch_sizes) in self.corrupt_batches
        networks = [model.build(key ^ is_corrupt) for model, key in zip(models, keys, strict=True)]
        return DeviceBatch.upload(gpu, networks)

    def measure(self, batch, names, keys, metrics, report_progress):
        networks = zip(batch.download(), keys, strict=True)
        return [{n: get_measure(n).compute(net, key[n]) for n in names} for net, key in networks]


def wait_until(predicate):
    while not predicate():
        check_cancelled()
        time.sleep(0.002)


@pytest.fixture
def fake_gpu(monkeypatch):
    fake, dequeue = FakeGpu(), JobQueue.dequeue_cpu_jobs

    def dequeue_after_gpu_starts(self):
        jobs = dequeue(self)
        if not jobs[0].is_validation:
            wait_until(lambda: len(fake.batch_sizes) >= fake.cpu_start_batch)
        return jobs

    def select_fake_engine(model, engine):
        return fake.engine if isinstance(model, pgpu.PlanarGrowth) else None

    monkeypatch.setattr(JobQueue, "dequeue_cpu_jobs", dequeue_after_gpu_starts)
    monkeypatch.setattr(job_queue, "_SHORT_JOB_SECONDS", 0)
    monkeypatch.setattr(machine, "MIN_GPU_SECONDS", 0)
    monkeypatch.setattr(machine, "find_device_name", lambda: fake.gpu.name)
    monkeypatch.setattr(device, "_DISABLED_REASONS", [])  # Disabling is permanent for a process.
    monkeypatch.setattr(gpu_worker, "validate_gpu", lambda *_: None)
    for module in machine, thread_pool, growth:
        monkeypatch.setattr(module, "find_gpu", lambda: fake.gpu)
    for module in machine, growth:
        monkeypatch.setattr(module, "select_gpu_engine", select_fake_engine)
    monkeypatch.setattr(gpu_worker, "measure_batch", fake.measure)
    monkeypatch.setattr(gpu_worker, "VALIDATION_FRACTION", 0)
    monkeypatch.setattr(gpu_worker, "RATE_WINDOW_SECONDS", np.inf)
    monkeypatch.setattr(gpu_worker, "MAX_BATCH_SIZE", 8)
    return fake


def run_checked_sweep(models=POINTS, replicates=20, **options):
    """Assert that a sweep's results equal the CPU's, and return its provenance."""
    results = pgpu.sweep(models, replicates, measures=MEASURES, **{"workers": 1} | options)
    expected = pgpu.sweep(models, replicates, measures=MEASURES, device="cpu")
    assert_frame_equal(results.realisations, expected.realisations, check_exact=True)
    assert_frame_equal(results.summary, expected.summary, check_exact=True)
    for model in results.models:
        assert np.array_equal(results.histogram(model), expected.histogram(model))
    return results.provenance["runs"][-1]


def test_cpu_and_gpu_share_one_queue(fake_gpu):
    fake_gpu.cpu_start_batch = 2
    run = run_checked_sweep()
    assert run["networks"].keys() == {"cuda kernel", "cpu indexed"}
    assert sum(run["networks"].values()) == 40
    assert run["networks"]["cuda kernel"] >= 8


def test_cpu_steals_jobs_from_unresponsive_gpu(fake_gpu, caplog):
    fake_gpu.before_batch = lambda number, report_progress: wait_until(lambda: False)
    assert run_checked_sweep()["networks"] == {"cpu indexed": 40}
    assert (fake_gpu.batch_sizes, caplog.messages) == ([8], [])


def test_gpu_slower_than_one_core_aborts_its_batch(fake_gpu, monkeypatch):
    aborted, grow = threading.Event(), Job.grow_network

    def report_no_progress(number, report_progress):
        try:
            wait_until(lambda: report_progress(1e-9))
        finally:
            aborted.set()

    fake_gpu.before_batch = report_no_progress
    monkeypatch.setattr(gpu_worker, "RATE_WINDOW_SECONDS", 0.01)
    monkeypatch.setattr(Job, "grow_network", lambda *job: (wait_until(aborted.is_set), grow(*job)))
    assert run_checked_sweep()["networks"] == {"cpu indexed": 40}


def test_short_batches_share_a_rate_window(fake_gpu, monkeypatch):
    backed_off, grow = threading.Event(), Job.grow_network

    def delay_batch(number, report_progress):
        report_progress(0)
        time.sleep(0.05)

    fake_gpu.before_batch = delay_batch
    monkeypatch.setattr(gpu_worker, "RATE_WINDOW_SECONDS", 0.4)
    monkeypatch.setattr(gpu_worker, "MAX_BATCH_SIZE", 1)
    monkeypatch.setattr(device.Gpu, "release_memory", lambda self: backed_off.set())
    monkeypatch.setattr(
        Job, "grow_network", lambda *job: (wait_until(backed_off.is_set), grow(*job))
    )
    assert 1 <= run_checked_sweep()["networks"]["cuda kernel"] <= 8


@pytest.mark.parametrize("batch", [1, 2])
def test_gpu_error_warns_once_unless_gpu_is_required(fake_gpu, caplog, batch):
    def fail(number, report_progress):
        if number == batch:
            raise RuntimeError("an illegal\naddress")

    fake_gpu.before_batch, fake_gpu.cpu_start_batch = fail, batch
    assert run_checked_sweep()["networks"].get("cuda kernel", 0) == 8 * (batch - 1)
    assert caplog.messages == ["Going on without the GPU: RuntimeError: an illegal address"]
    fake_gpu.batch_sizes.clear()
    with pytest.raises(RuntimeError, match="illegal"):
        run_checked_sweep(device="cuda")


def test_failed_gpu_validation_warns_once(fake_gpu, caplog, monkeypatch):
    def fail(*_):
        raise DeviceError("it is wrong; use --device cpu")

    grow = Job.grow_network
    fake_gpu.cpu_start_batch = 0
    monkeypatch.setattr(gpu_worker, "validate_gpu", fail)
    monkeypatch.setattr(
        Job, "grow_network", lambda *job: (wait_until(lambda: caplog.messages), grow(*job))
    )
    assert run_checked_sweep()["networks"] == {"cpu indexed": 40}
    assert caplog.messages == ["Going on without the GPU: it is wrong"]


def test_no_row_is_stored_before_validation_job_passes(fake_gpu, monkeypatch, tmp_path):
    fake_gpu.corrupt_batches, done_counts = (1,), []
    monkeypatch.setattr(gpu_worker, "VALIDATION_FRACTION", 0.05)
    with pytest.raises(DeviceError, match="disagree on degrees in replicate 0 of planar n=200"):
        run_checked_sweep(
            device="cuda", out=tmp_path, progress=lambda status: done_counts.append(status.done)
        )
    assert not any(done_counts)
    assert pgpu.load(tmp_path).realisations.empty
    with pytest.raises(DeviceError, match="disagree"):
        device.find_gpu()


def test_mismatch_rolls_back_all_gpu_rows(fake_gpu, monkeypatch, caplog, tmp_path):
    """Batch 1 is incorrect and is stored. A job stolen from batch 2 exposes the mismatch."""
    stored, stolen, make_record = threading.Event(), threading.Event(), Job.make_record

    def make_record_after_warning(job):
        if job.shared and not caplog.messages:
            stolen.set()
            wait_until(lambda: caplog.messages)
        return make_record(job)

    def record_progress(status):
        if status.done >= 8 and len(pgpu.load(tmp_path).realisations) >= 8:
            stored.set()

    fake_gpu.corrupt_batches, fake_gpu.cpu_start_batch = (1, 2), 2
    fake_gpu.before_batch = lambda n, _: wait_until(
        lambda: n == 1 or (stored.is_set() and stolen.is_set())
    )
    monkeypatch.setattr(Job, "make_record", make_record_after_warning)
    run = run_checked_sweep(out=tmp_path, progress=record_progress, save_networks=True)
    assert (run["networks"], run["on_gpu"]) == ({"cpu indexed": 40}, [])
    (line,) = caplog.messages
    assert line.startswith("Going on without the GPU: the GPU and the CPU disagree on degrees")
    with np.load(tmp_path / "networks/planar_n=200_m=2.0_chi=0.0_replicate=3.npz") as saved:
        assert np.array_equal(saved["xy"], pgpu.grow(POINTS[1], 1, 3).xy)


def test_provenance_records_engine_and_backend_per_network(fake_gpu, monkeypatch):
    def measure_with_host_fallback(*arguments):
        rows = fake_gpu.measure(*arguments)
        if len(rows) == 5:
            rows[2]["clustering"] = HostValues(rows[2]["clustering"])
        return rows

    monkeypatch.setattr(gpu_worker, "measure_batch", measure_with_host_fallback)
    run, label = run_checked_sweep(POINTS[:1], 5, device="cuda", metrics="native"), POINTS[0].label
    backends = {"degrees": "native", "clustering": "native"}
    assert run["on_gpu"] == [
        {"growth": "cuda kernel", "measures": backends, "replicates": {label: "0-1,3-4"}},
        {"growth": "cuda kernel", "measures": {"degrees": "native"}, "replicates": {label: "2"}},
    ]
    assert run["backends"] == backends


@pytest.fixture
def long_jobs(fake_gpu, monkeypatch):
    """Treat every job as long. Return a function that replaces the CPU's growth."""
    grow = Job.grow_network
    for module in job_queue, thread_pool:
        monkeypatch.setattr(module, "LONG_JOB_SECONDS", 0)
    monkeypatch.setattr(growth, "GPU_STARTUP_SECONDS", 0)
    fake_gpu.cpu_start_batch = 0

    def run_before_growth(hook):
        monkeypatch.setattr(Job, "grow_network", lambda job, engine: (hook(job), grow(job, engine)))

    return run_before_growth


def test_gpu_finishes_the_jobs_of_slow_cores(fake_gpu, long_jobs):
    expected, started = pgpu.sweep(POINTS, 10, measures=MEASURES, device="cpu"), []
    long_jobs(lambda job: (started.append(job), wait_until(lambda: False)))
    fake_gpu.before_batch = lambda *_: wait_until(lambda: started)
    results = pgpu.sweep(POINTS, 10, measures=MEASURES, workers=1)
    assert_frame_equal(results.realisations, expected.realisations, check_exact=True)
    assert results.provenance["runs"][-1]["networks"] == {"cuda kernel": 20}


def test_gpu_result_is_delivered_if_a_core_has_stolen_the_job(fake_gpu, long_jobs, monkeypatch):
    started, dequeue = [], JobQueue.dequeue_cpu_jobs
    monkeypatch.setattr(
        JobQueue,
        "dequeue_cpu_jobs",
        lambda self: (wait_until(lambda: fake_gpu.batch_sizes), dequeue(self))[1],
    )
    long_jobs(lambda job: (started.append(job), wait_until(lambda: False)))
    fake_gpu.before_batch = lambda *_: wait_until(lambda: started)
    run = pgpu.sweep(POINTS, 2, measures=MEASURES, workers=1).provenance["runs"][-1]
    assert (run["networks"], fake_gpu.batch_sizes) == ({"cuda kernel": 4}, [4])


def test_validation_job_borrows_the_cores_of_long_jobs(fake_gpu, long_jobs, monkeypatch):
    started, validated = [], []

    def borrow_cores():
        with borrow_idle_cores() as count:
            return count

    def run_steps(job):
        started.append(job)
        wait_until(lambda: borrow_cores() == 2 and job.is_validation)
        validated.append(job)

    long_jobs(run_steps)
    monkeypatch.setattr(thread_pool, "_GIL_SECONDS", 1e-9)
    monkeypatch.setattr(gpu_worker, "VALIDATION_FRACTION", 0.1)
    monkeypatch.setattr(gpu_worker, "validate_gpu", lambda *_: wait_until(lambda: started[2:]))
    run = pgpu.sweep(POINTS, 10, measures=MEASURES, workers=3).provenance["runs"][-1]
    assert (run["networks"], len(validated)) == ({"cuda kernel": 20}, 1)


def test_gpu_takes_half_of_the_remaining_work(fake_gpu, long_jobs, monkeypatch):
    started = []
    long_jobs(lambda job: (started.append(job), wait_until(lambda: False)))
    monkeypatch.setattr(gpu_worker, "validate_gpu", lambda *_: wait_until(lambda: started))
    monkeypatch.setattr(gpu_worker, "MAX_BATCH_SIZE", 100)
    monkeypatch.setattr(gpu_worker, "MIN_GPU_SECONDS", 0)
    pgpu.sweep(POINTS[0], 32, measures=MEASURES, workers=1)
    assert fake_gpu.batch_sizes[0] == 15
    assert sum(fake_gpu.batch_sizes) == 32


@pytest.mark.parametrize("gpu_state", ["faster", "unresponsive", "failing"])
def test_grow_returns_the_first_device_to_finish(fake_gpu, long_jobs, caplog, gpu_state):
    def inject_fault(number, report_progress):
        wait_until(lambda: gpu_state != "unresponsive")
        assert gpu_state != "failing"

    def is_cpu_released():
        return caplog.messages or (gpu_state == "unresponsive" and fake_gpu.batch_sizes)

    fake_gpu.before_batch, expected = inject_fault, pgpu.grow(POINTS[1], 3, 5, "cpu")
    long_jobs(lambda job: wait_until(is_cpu_released))
    assert np.array_equal(pgpu.grow(POINTS[1], 3, 5).edges, expected.edges)
    assert (fake_gpu.batch_sizes, len(caplog.messages)) == ([1], gpu_state == "failing")


def test_grow_does_not_start_the_gpu_for_a_short_job(fake_gpu):
    pgpu.grow(pgpu.PlanarGrowth(10**5))
    assert not fake_gpu.batch_sizes


@pytest.mark.parametrize("fault", ["none", "silent", "broken", "wrong"])
def test_ensemble_matches_cpu_despite_gpu_faults(fake_gpu, monkeypatch, caplog, fault):
    def inject_fault(number, report_progress):
        wait_until(lambda: fault != "silent")
        assert fault != "broken"

    model = pgpu.PlanarGrowth(3000)
    fake_gpu.before_batch, fake_gpu.corrupt_batches = inject_fault, (1,) * (fault == "wrong")
    monkeypatch.setattr(growth, "MIN_THREAD_SECONDS", 0)
    monkeypatch.setattr(gpu_worker, "VALIDATION_FRACTION", 0.5)
    for replicate, net in enumerate(pgpu.ensemble(model, 30)):
        assert np.array_equal(net.xy, pgpu.grow(model, 1, replicate).xy)
    assert replicate == 29
    assert fake_gpu.batch_sizes
    assert len(caplog.messages) <= (fault in ("broken", "wrong"))
