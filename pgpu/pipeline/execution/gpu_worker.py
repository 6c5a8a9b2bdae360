"""The worker that runs batches on the GPU, sized to its free memory and the remaining work."""

import math
import time
from collections.abc import Mapping, Sequence

from pgpu.errors import DeviceError
from pgpu.gpu.batch import DeviceBatch
from pgpu.gpu.device import Gpu, ProgressCallback, find_gpu, is_out_of_memory
from pgpu.measures.base import HostValues
from pgpu.measures.gpu_batch import (
    estimate_measure_memory,
    measure_batch,
    select_backends,
    validate_gpu_measure,
)
from pgpu.models.base import MAX_SCRATCH_BYTES, GpuEngine
from pgpu.pipeline.execution.job_queue import BatchFilter, JobQueue
from pgpu.pipeline.execution.machine import MIN_GPU_SECONDS
from pgpu.pipeline.execution.result_tracker import ResultTracker
from pgpu.pipeline.execution.run_state import RunState
from pgpu.pipeline.planning.tasks import Job
from pgpu.runtime.cancellation import Cancelled, check_cancelled

# Fills the largest GPU twice. A larger batch would only lose more work if the run is killed.
MAX_BATCH_SIZE = 2048
# The initial period over which the GPU must outperform one core.
RATE_WINDOW_SECONDS = 1.0
# After a period in which it is slower, the GPU idles for this multiple of that period.
_BACKOFF_FACTOR = 10
# The fraction of a run's planned time that the CPU may spend validating full-size GPU results.
VALIDATION_FRACTION = 0.05
# Fractions of free device memory: a batch's limit, and the size from which it needs an empty pool.
_MAX_MEMORY_FRACTION, _LARGE_BATCH_FRACTION = 0.8, 0.25


def validate_gpu(engines: Sequence[GpuEngine], measures: Sequence[str], metrics: str) -> None:
    """Initialize the GPU, and compare `engines` and `measures` with the CPU on small batches."""
    gpu = find_gpu()
    for engine in engines:
        engine.check(gpu)
    for name in measures:
        validate_gpu_measure(gpu, name, select_backends(metrics, gpu)[name])


class _TooSlowError(Exception):
    """The GPU has done less work than its host thread could have done on the CPU."""


class GpuWorker:
    """Takes batches from `queue`, computes them on `gpu`, and passes the results to `tracker`.

    engines: the GPU engine for each model label that has one.
    """

    def __init__(
        self,
        gpu: Gpu,
        metrics: str,
        engines: Mapping[str, GpuEngine],
        state: RunState,
        queue: JobQueue,
        tracker: ResultTracker,
    ) -> None:
        self._gpu, self._metrics, self._engines = gpu, metrics, engines
        self._state, self._queue, self._tracker = state, queue, tracker
        self._max_batch_bytes = math.inf
        self._device_bytes: dict[tuple[str, tuple[str, ...], bool], int] = {}
        # The planned CPU time saved and the time spent in batches, since the last backoff.
        self._saved_seconds = self._elapsed_seconds = 0.0
        self._window_seconds = RATE_WINDOW_SECONDS
        self._validated_signatures: set[object] = set()
        self._validation_budget = VALIDATION_FRACTION * queue.pending_seconds
        self._progress: tuple[float, list[Job]] = 0.0, []

    @property
    def in_progress_seconds(self) -> float:
        """The planned time of the completed part of the current batch."""
        fraction, jobs = self._progress
        return fraction * sum(job.task.seconds for job in jobs if not job.is_delivered)

    def run(self) -> None:
        """Process batches until the run ends or the GPU disagrees with the CPU."""
        while not self._state.gpu_results_invalid:
            self._state.set_gpu_active(True)
            if jobs := self._queue.dequeue_gpu_batch(self._make_batch_filter):
                self._process_batch(jobs)

    def _back_off(self) -> None:
        """Idle in proportion to the time lost. Later jobs or a longer window may do better."""
        self._state.set_gpu_active(False)
        self._gpu.release_memory()
        self._state.finished.wait(_BACKOFF_FACTOR * self._elapsed_seconds)
        self._saved_seconds = self._elapsed_seconds = 0.0
        self._window_seconds *= 2

    def _get_signature(self, job: Job) -> object:
        """Return a value that is equal for jobs that run the same kernels."""
        growth = job.network is None and (job.task.model.name, self._engines[job.task.label].name)
        return job.device_measures, growth

    def _estimate_device_bytes(self, job: Job) -> int:
        task, names, needs_growth = job.task, job.device_measures, job.network is None
        if (key := (task.label, names, needs_growth)) not in self._device_bytes:
            size = self._engines[task.label].memory() if needs_growth else task.network_bytes
            self._device_bytes[key] = size + estimate_measure_memory(task.model, names)
        return self._device_bytes[key]

    def _make_batch_filter(self) -> BatchFilter:
        """Return a filter that limits the next batch's memory, time and size to one signature."""
        queue, seconds_left, free_bytes = self._queue, math.inf, self._gpu.get_free_memory()
        if not self._state.gpu_required:  # Leave half, so that the CPU rarely has to duplicate.
            seconds_left = max(queue.pending_seconds / 2, MIN_GPU_SECONDS * queue.core_count)
        usable_bytes = _MAX_MEMORY_FRACTION * free_bytes - min(MAX_SCRATCH_BYTES, free_bytes / 4)
        device_bytes_left = min(self._max_batch_bytes, usable_bytes)
        host_bytes_left, count, signatures = queue.capacity_bytes, 0, set()

        def accept_job(job: Job) -> bool:
            nonlocal device_bytes_left, host_bytes_left, seconds_left, count
            device_bytes_left -= self._estimate_device_bytes(job)
            if job.task.needs_host or job.network is not None:
                host_bytes_left -= job.task.network_bytes
            seconds_left -= job.task.seconds
            count += 1
            signatures.add(self._get_signature(job))
            fits = min(device_bytes_left, host_bytes_left, seconds_left) >= 0
            return count == 1 or (fits and count <= MAX_BATCH_SIZE and len(signatures) == 1)

        return accept_job

    def _start_validation_job(self, jobs: list[Job]) -> Job | None:
        """Queue the longest job within budget for the CPU too, once per signature. Return it."""
        affordable = (job for job in jobs if job.task.seconds <= self._validation_budget)
        job = max(affordable, key=lambda job: job.task.seconds, default=None)
        if job is None or self._get_signature(job) in self._validated_signatures:
            return None
        if job.shared is None:  # Otherwise the CPU already has it.
            self._validation_budget -= job.task.seconds
            duplicate = job.duplicate()
            duplicate.is_validation = True
            self._queue.enqueue_cpu_jobs([duplicate])
        return job

    def _process_batch(self, jobs: list[Job]) -> None:
        """Compute `jobs`, and deliver the results after the CPU finishes the validation job."""
        validation_job, start = self._start_validation_job(jobs), time.monotonic()
        # CuPy splits cached blocks for small arrays, and cannot free a block that is split.
        batch_bytes = sum(map(self._estimate_device_bytes, jobs))
        if batch_bytes > _LARGE_BATCH_FRACTION * self._gpu.get_free_memory():
            self._gpu.release_memory()
        saved_seconds, results, is_too_slow = _estimate_saved_seconds(jobs), list[Job](), False
        try:
            results = self._compute_batch(jobs, self._make_progress_callback(jobs, saved_seconds))
        except _TooSlowError:
            is_too_slow = True
        except (MemoryError, RuntimeError) as error:
            # CuPy raises RuntimeError when the driver has no memory to load a kernel.
            if not (isinstance(error, MemoryError) or is_out_of_memory(error)):
                raise
        finally:
            self._progress = 0.0, []
        self._elapsed_seconds += time.monotonic() - start
        if not results:  # Within `except`, the traceback would still reference the batch's arrays.
            return self._back_off() if is_too_slow else self._handle_out_of_memory(jobs)
        self._saved_seconds += saved_seconds
        if validation_job and validation_job.shared:
            self._validated_signatures.add(self._get_signature(validation_job))
            while not validation_job.shared.snapshots:
                check_cancelled()
                time.sleep(0.01)
        self._deliver_batch(jobs, results)

    def _handle_out_of_memory(self, jobs: list[Job]) -> None:
        """Halve the batch limit, or move a single job to the CPU. Unreleased jobs are retried."""
        self._gpu.release_memory()  # Otherwise the driver would run out of memory again.
        if len(jobs) > 1:
            batch_bytes = sum(map(self._estimate_device_bytes, jobs))
            self._max_batch_bytes = min(self._max_batch_bytes, batch_bytes / 2)
        elif self._state.gpu_required:
            problem = f"one network of {jobs[0].task.label} does not fit in the GPU's memory"
            raise DeviceError(f"{problem}; use --device auto and --metrics auto")
        else:
            self._queue.enqueue_cpu_jobs(self._queue.release_gpu_jobs(jobs), wait=True)

    def _make_progress_callback(self, jobs: list[Job], saved_seconds: float) -> ProgressCallback:
        start, core_rate = time.monotonic() - self._elapsed_seconds, self._queue.core_rate

        def report_progress(fraction: float) -> None:
            check_cancelled()
            if self._state.gpu_results_invalid:
                raise Cancelled
            self._progress, elapsed = (fraction, jobs), time.monotonic() - start
            is_slow = self._saved_seconds + fraction * saved_seconds < elapsed * core_rate
            can_abort = fraction < 1 and not self._state.gpu_required
            if is_slow and can_abort and elapsed > self._window_seconds:
                raise _TooSlowError

        return report_progress

    def _compute_batch(self, jobs: list[Job], report_progress: ProgressCallback) -> list[Job]:
        """Return copies of `jobs` with the GPU's results. The originals can still be stolen."""
        names, results = jobs[0].device_measures, [job.copy() for job in jobs]
        growth_fraction = 0.0

        def report_growth(fraction: float) -> None:
            report_progress(growth_fraction * fraction)

        def report_measures(fraction: float) -> None:
            report_progress(growth_fraction + (1 - growth_fraction) * fraction)

        if networks := [job.network for job in jobs if job.network is not None]:
            batch = DeviceBatch.upload(self._gpu, networks)
        else:
            engine, growth_fraction = self._engines[jobs[0].task.label], 0.5 if names else 1.0
            models, keys = [job.task.model for job in jobs], [job.derive_key() for job in jobs]
            batch = engine.grow(self._gpu, models, keys, report_growth)
            for job in results:
                job.growth_engine = f"{engine.device} {engine.name}"
            if any(job.task.needs_host for job in jobs):
                for job, network in zip(results, batch.download(), strict=True):
                    job.network = network
        if names:
            measure_keys = [{name: job.derive_key(name) for name in names} for job in jobs]
            rows = measure_batch(batch, names, measure_keys, self._metrics, report_measures)
            backends = select_backends(self._metrics, self._gpu)
            for job, row in zip(results, rows, strict=True):
                job.results |= row
                job.backends = {n: backends[n] for n in names if not isinstance(row[n], HostValues)}
        return results

    def _deliver_batch(self, jobs: list[Job], results: list[Job]) -> None:
        self._queue.release_gpu_jobs(jobs)
        for job, result in zip(jobs, results, strict=True):
            result.shared = job.shared
            self._tracker.compare_results(result)
        unfinished = []
        for job in (job for job in results if not job.is_delivered):
            if job.missing_measures or job.task.save_directory:
                unfinished.append(job)
            else:
                self._tracker.finish_job(job)
        if unfinished:
            self._queue.enqueue_cpu_jobs(unfinished, wait=True)


def _estimate_saved_seconds(jobs: list[Job]) -> float:
    """Return the planned CPU time that computing `jobs` on the GPU saves."""
    growth_seconds = (job.task.model.seconds() for job in jobs if job.network is not None)
    return sum(job.task.seconds for job in jobs) - sum(growth_seconds)
