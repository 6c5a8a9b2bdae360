"""The threads that compute tasks on this machine: one per core, and one that drives the GPU.

Compiled code releases the GIL, so threads use every core with no startup cost. They are daemon
threads, so cancellation does not wait for a long compiled call. User code holds the GIL, so every
thread but the first runs it in a worker process.
"""

import atexit
import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

from pgpu.errors import PgpuError
from pgpu.gpu.device import find_gpu
from pgpu.graph.network import Network
from pgpu.pipeline.execution.job_queue import LONG_JOB_SECONDS, JobQueue
from pgpu.pipeline.execution.machine import Machine
from pgpu.pipeline.execution.precompile import COMPILER_PROCESS_BYTES, Precompiler
from pgpu.pipeline.execution.result_tracker import RecordCallback, ResultTracker
from pgpu.pipeline.execution.run_state import RunState
from pgpu.pipeline.execution.switch_interval import shorten_switch_interval
from pgpu.pipeline.execution.user_code import (
    compute_in_process,
    compute_in_subprocess,
    initialize_numba,
    merge_jobs,
    wait_until_ready,
)
from pgpu.pipeline.planning.engines import select_cpu_engine
from pgpu.pipeline.planning.tasks import Job, Task
from pgpu.plugins.worker_process import WORKER_PROCESS_BYTES, WorkerProcess
from pgpu.runtime.cancellation import cancel_on, check_cancelled
from pgpu.runtime.cores import CorePool
from pgpu.runtime.limits import MemorySemaphore
from pgpu.store.records import Record
from pgpu_kernels.cache_files import on_cache_miss

if TYPE_CHECKING:
    from pgpu.pipeline.execution.gpu_worker import GpuWorker

HEARTBEAT_SECONDS = 0.1
_MAX_QUEUED_BYTES = 2**30
# The target duration of a batch that is sent to a worker process.
_BATCH_SECONDS = 0.2
# The part of each job's planned time that holds the GIL.
_GIL_SECONDS = 5e-4


class WorkerPool:
    """Computes `tasks` within a `with` block, and passes each record to `on_record`.

    process_count: the number of worker processes for user code.
    """

    def __init__(
        self, tasks: Sequence[Task], machine: Machine, process_count: int, on_record: RecordCallback
    ) -> None:
        self._tasks, self._machine, self._on_record = tasks, machine, on_record
        self._engine, self._process_count = machine.execution.engine, process_count
        self._gpu_engines = machine.select_gpu_engines(tasks)
        self._state = RunState(machine.gpu_required)
        network_count = sum(len(task.replicates) for task in tasks)
        max_seconds = max((task.seconds for task in tasks), default=0)
        # Additional threads would only contend for the GIL.
        max_threads = max(int(max_seconds / _GIL_SECONDS), process_count + 1)
        core_count = min(machine.workers, network_count, max_threads)
        built_in = [task for task in tasks if not task.user_code]
        self.queue = JobQueue(
            self._state,
            cpu_only_tasks=[task for task in built_in if task.label not in self._gpu_engines],
            any_device_tasks=[task for task in built_in if task.label in self._gpu_engines],
            user_tasks=[task for task in tasks if task.user_code],
            capacity_bytes=min(_MAX_QUEUED_BYTES, machine.memory // 16) + 1,
            core_count=core_count,
        )
        self._memory_gate = MemorySemaphore(
            machine.working_memory
            - (4 * self.queue.capacity_bytes if machine.gpu_name else 0)
            - process_count * WORKER_PROCESS_BYTES
        )
        self._cores = CorePool(machine.workers)  # A large job borrows those that have no thread.
        self._tracker = ResultTracker(self._state, self.queue, network_count, self._receive_record)
        max_task_bytes = max((task.memory for task in tasks), default=0)
        free_bytes = self._memory_gate.limit - core_count * max_task_bytes
        self._has_memory_for_extra_job = free_bytes >= max_task_bytes
        max_compilers = min(machine.workers - 1, free_bytes // COMPILER_PROCESS_BYTES)
        self._precompiler = Precompiler(tasks, self._engine, max_compilers, self._start_thread)
        self._threads: list[threading.Thread] = []
        self._gpu_worker: GpuWorker | None = None

    @property
    def in_progress_seconds(self) -> float:
        """The planned time of work that is done but not yet delivered."""
        return self._gpu_worker.in_progress_seconds if self._gpu_worker else 0.0

    @property
    def compiling(self) -> bool:
        """Whether there has been a cache miss since the last record was delivered."""
        return self._precompiler.compiling

    def _receive_record(self, record: Record, network: Network | None) -> None:
        self._precompiler.clear_compiling()
        self._on_record(record, network)

    def _try_offload_measures(self, job: Job) -> bool:
        """Queue `job` for the GPU if its measures justify the upload. Return whether it was."""
        gpu_measures = job.device_measures
        is_worthwhile = any(
            m.gpu and m.gpu.worth_upload for m in job.missing_measures if m.name in gpu_measures
        )
        return is_worthwhile and self.queue.enqueue_gpu_job(job)

    def _grow_networks(self, jobs: list[Job]) -> list[Job]:
        """Grow the missing networks of `jobs`, and return the jobs that stay on the CPU."""
        if ungrown := [job for job in jobs if job.network is None]:
            engine = select_cpu_engine(jobs[0].task.model, self._engine)
            for job in ungrown:
                job.grow_network(engine)
            if self._machine.gpu_name and jobs[0].task.label not in self._gpu_engines:
                return [job for job in jobs if not self._try_offload_measures(job)]
        return jobs

    def _finish_jobs(self, task: Task, jobs: list[Job]) -> None:
        for measure in task.measures:
            self._precompiler.finish_steps()
            check_cancelled()
            for job in (job for job in jobs if measure.name not in job.results):
                job.compute_measure(measure)
        for job in jobs:
            self._tracker.compare_results(job)
            self._tracker.finish_job(job)
            job.network = None

    def _compute_jobs(self, jobs: list[Job]) -> None:
        """Compute `jobs` of one task. Each stage runs for all, so its code stays in the cache."""
        task, needs_growth = jobs[0].task, jobs[0].network is None
        byte_count = task.memory + (len(jobs) - 1) * task.network_bytes
        with self._memory_gate.reserve(byte_count), contextlib.ExitStack() as priority:
            if jobs[0].is_validation and task.seconds >= LONG_JOB_SECONDS:  # The GPU waits for it.
                priority.enter_context(self._cores.prioritize_thread())
            with self._cores.occupy_core():
                check_cancelled()
                start, jobs = time.monotonic(), self._grow_networks(jobs)
                priority.close()  # Measures do not borrow cores.
                self._finish_jobs(task, jobs)
                if needs_growth and jobs:
                    self.queue.record_core_rate(len(jobs) * task.seconds, time.monotonic() - start)

    def _run_cpu_jobs(self, dequeue: Callable[[], list[Job]] | None = None) -> None:
        while True:
            jobs = (dequeue or self.queue.dequeue_cpu_jobs)()
            if jobs := [job for job in jobs if not job.is_delivered]:
                self._compute_jobs(jobs)

    def _run_in_process_jobs(self) -> None:
        if self.queue.user_job_count:
            with shorten_switch_interval():
                while jobs := self.queue.dequeue_user_jobs(lambda task: 1):
                    with self._memory_gate.reserve(jobs[0].task.memory), self._cores.occupy_core():
                        for record in compute_in_process(merge_jobs(jobs), self._engine):
                            self._tracker.deliver_record(record)
        self._run_cpu_jobs()

    def _run_subprocess_jobs(self) -> None:
        seconds_per_job: dict[str, float] = {}

        def get_batch_size(task: Task) -> int:
            """Return the job count that fits in `_BATCH_SECONDS`, leaving some for others."""
            count = int(_BATCH_SECONDS / seconds_per_job.get(task.label, math.inf))
            return max(1, min(count, self.queue.user_job_count // (2 * self.queue.core_count)))

        with WorkerProcess() as process:
            wait_until_ready(process)
            while jobs := self.queue.dequeue_user_jobs(get_batch_size):
                task = merge_jobs(jobs)
                with self._memory_gate.reserve(task.memory), self._cores.occupy_core():
                    start = time.perf_counter()
                    for record in compute_in_subprocess(process, task, self._engine):
                        self._tracker.deliver_record(record)
                    seconds_per_job[task.label] = (time.perf_counter() - start) / len(jobs)
        self._run_cpu_jobs()

    def _run_gpu_jobs(self) -> None:
        """Initialize, validate and run the GPU. The CPU threads take jobs in the meantime."""
        metrics = self._machine.execution.metrics
        measures = self._machine.list_gpu_measures(self._tasks)
        pairs = ((task.model.name, self._gpu_engines.get(task.label)) for task in self._tasks)
        engines = list({(model, engine.name): engine for model, engine in pairs if engine}.values())
        try:
            initialize_numba()  # Numba's imports must not run concurrently with numba-cuda's.
            # This import needs numba-cuda, which is optional.
            from pgpu.pipeline.execution.gpu_worker import GpuWorker, validate_gpu

            self._precompiler.run_precompiled(
                functools.partial(validate_gpu, engines, measures, metrics)
            )
            self._gpu_worker = GpuWorker(
                find_gpu(), metrics, self._gpu_engines, self._state, self.queue, self._tracker
            )
            if self._has_memory_for_extra_job:  # The other threads may all be in long jobs.
                self._start_thread(lambda: self._run_cpu_jobs(self.queue.dequeue_transferred_jobs))
            self._gpu_worker.run()
        except Exception as error:  # A faulty GPU or CUDA installation can raise any exception.
            self._state.handle_gpu_error(error)

    def _run_thread(self, target: Callable[[], None]) -> None:
        try:
            with (
                cancel_on(self._state.finished),
                on_cache_miss(self._precompiler.handle_cache_miss),
            ):
                target()
        except BaseException as error:
            self._state.finish(error)

    def _start_thread(self, target: Callable[[], None]) -> None:
        thread = threading.Thread(target=self._run_thread, args=[target], name="pgpu", daemon=True)
        thread.start()
        self._threads.append(thread)

    def __enter__(self) -> Self:
        targets = [self._run_in_process_jobs, *[self._run_subprocess_jobs] * self._process_count]
        targets += [self._run_cpu_jobs] * (self.queue.core_count - len(targets))
        atexit.register(self.__exit__)  # An ensemble's iterator may never be exhausted.
        try:
            for target in [self._run_gpu_jobs] * bool(self._machine.gpu_name) + targets:
                if not self._state.finished.is_set():
                    self._start_thread(target)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        atexit.unregister(self.__exit__)
        self._state.finish()
        deadline = time.monotonic() + 1
        for thread in self._threads:
            # The garbage collector can close an ensemble's iterator on any thread.
            if thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))

    def wait(self, timeout: float) -> bool:
        """Return whether the run ends within `timeout` seconds. Raise any worker's exception."""
        finished, error = self._state.finished.wait(timeout), self._state.error
        if isinstance(error, MemoryError):
            problem = f"ran out of memory with workers={self._machine.workers}"
            raise PgpuError(f"{problem}; use fewer workers and run again to resume") from error
        if error:
            raise error
        return finished
