"""Compute tasks on a Dask cluster, in batches that each worker runs as a small local sweep.

Workers receive tasks and return records. A batch is a pure function of its tasks, so Dask may
rerun it on any worker when one is lost.
"""

import asyncio
import contextlib
import dataclasses
import functools
import logging
import math
import os
import pickle
import pkgutil
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from typing import Any, NamedTuple

import psutil

from pgpu import __version__
from pgpu.errors import DeviceError, ParameterError, PgpuError, UserCodeError
from pgpu.gpu.device import get_gpu_disabled_reason
from pgpu.pipeline.execution.local import Heartbeats, LocalExecutor
from pgpu.pipeline.execution.machine import Machine
from pgpu.pipeline.execution.run_state import strip_advice
from pgpu.pipeline.execution.thread_pool import HEARTBEAT_SECONDS
from pgpu.pipeline.execution.user_code import (
    collect_user_code,
    compute_in_process,
    compute_in_subprocess,
    find_serialization_error,
)
from pgpu.pipeline.planning.request import ExecutionConfig
from pgpu.pipeline.planning.tasks import Task, estimate_total_seconds
from pgpu.plugins.serialization import serialize
from pgpu.plugins.worker_process import WorkerProcess
from pgpu.runtime.limits import (
    MemorySemaphore,
    get_available_cores,
    get_available_memory,
    require_memory,
)
from pgpu.store.records import Record
from pgpu_kernels.draws import STREAM_VERSION

CONNECT_TIMEOUT = 5
_WORKER_WARNING_SECONDS = 5
# An adaptive cluster grows only while batches are queued. While each thread has more than
# `_BACKLOG_MIN_SECONDS` of planned work, this many extra batches per thread are submitted.
_BACKLOG_PER_THREAD, _BACKLOG_MIN_SECONDS = 8, 30
# The maximum (planned seconds, networks) in a batch. They bound the work lost with a worker.
CPU_BATCH_LIMITS, GPU_BATCH_LIMITS = (2.0, 1024), (200.0, 2048)
_GPU_BATCH_LOCK = threading.Lock()
_THREAD_LOCAL = threading.local()
_LOG = logging.getLogger(__name__)

# The types of `distributed`, which is optional.
type DaskClient = Any
type DaskWorker = Any
type DaskFuture = Any
# (pgpu version, random stream version)
type Version = tuple[str, int]


class BatchResult(NamedTuple):
    """The records that `worker` computed for one batch.

    serialized_error: the pickled exception that ended the batch, or empty.
    gpu_error_message: why the worker has disabled its GPU, or empty.
    """

    records: list[Record]
    worker: str
    serialized_error: bytes
    gpu_error_message: str


class _SubmittedBatch(NamedTuple):
    """A running batch. `worker` is the address that it was sized for, or None for any worker."""

    function: Callable[[], object]
    worker: str | None
    dask_future: DaskFuture


class WorkerResources(NamedTuple):
    """A worker's CPU resources. `cpu_affinity` is None if the worker has no GPU."""

    host: str
    thread_count: int
    core_count: int
    cpu_affinity: tuple[int, ...] | None


def allocate_cores(workers: Mapping[str, WorkerResources]) -> dict[str, int]:
    """Return the core count for each GPU worker, by address. dask-cuda gives each only one thread.

    GPU workers with equal affinity divide the cores that their host's CPU workers do not use.
    """
    used_cores = Counter[str]()
    group_sizes = Counter((worker.host, worker.cpu_affinity) for worker in workers.values())
    for worker in workers.values():
        used_cores[worker.host] += worker.thread_count * (worker.cpu_affinity is None)
    return {
        address: max(1, (core_count - used_cores[host]) // group_sizes[host, affinity])
        for address, (host, _, core_count, affinity) in workers.items()
        if affinity is not None
    }


class GpuRecordLog:
    """Tracks the records from each worker's GPU, for rollback if a later batch fails validation."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = defaultdict[str, list[Task]](list)
        for task in tasks:
            self._tasks[task.label].append(task)
        self._rollbacks = defaultdict[str, dict[tuple[str, int], Record]](dict)

    def add_records(self, worker: str, records: Iterable[Record]) -> None:
        for record in records:
            if record.is_rollback:
                del self._rollbacks[worker][record.label, record.replicate]
            elif record.uses_gpu:
                self._rollbacks[worker][record.label, record.replicate] = record.to_rollback()

    def roll_back_worker(self, worker: str) -> list[tuple[Record, Task]]:
        """Return (rollback record, task that recomputes it) for each GPU record of `worker`."""
        return [
            (record, dataclasses.replace(task, replicates=[replicate]))
            for (label, replicate), record in self._rollbacks.pop(worker, {}).items()
            for task in self._tasks[label]
            if replicate in task.replicates
        ]


@contextlib.contextmanager
def connect_client(scheduler: str | DaskClient) -> Iterator[DaskClient]:
    """Yield a client for `scheduler`. If that is already a client, leave it open afterwards."""
    try:
        from distributed import Client
    except ImportError:
        advice = 'in a clone of pgpu, run: pip install ".[dask]"'
        raise ParameterError("scheduler", f"needs Dask; {advice}") from None
    if isinstance(scheduler, Client):
        yield scheduler
        return
    if not isinstance(scheduler, str) or not scheduler.strip():
        problem = f"must be an address or a distributed.Client, got {scheduler!r}"
        raise ParameterError("scheduler", problem)
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except Exception as error:  # Each protocol has its own, such as TypeError for TLS.
        raise ParameterError("scheduler", f"{scheduler} cannot be reached: {error}") from error
    with client:
        yield client


def _make_version_error(worker: str, actual: Version, expected: Version) -> PgpuError:
    remote, local = ("pgpu {} (random stream {})".format(*pair) for pair in (actual, expected))
    return PgpuError(
        f"worker {worker} has {remote}, but the client has {local}; install one version on both"
    )


def _get_version() -> Version:
    return __version__, STREAM_VERSION


def validate_worker_versions(client: DaskClient) -> None:
    """Raise if a worker's version differs. It runs only stdlib code, as pgpu may be absent."""
    versions, streams = (
        client.run(pkgutil.resolve_name, name, on_error="return")
        for name in ("pgpu:__version__", "pgpu_kernels.draws:STREAM_VERSION")
    )
    for worker in versions.keys() & streams.keys():
        if isinstance(versions[worker], ImportError):
            raise PgpuError(f"worker {worker} has no pgpu; install pgpu {__version__} there")
        actual = versions[worker], streams[worker]
        if actual != _get_version() and not any(isinstance(reply, OSError) for reply in actual):
            raise _make_version_error(worker, actual, _get_version())


@functools.cache
def _get_memory_gate(limit: int | None) -> MemorySemaphore:
    """Return the semaphore for all of a worker's threads. Dask pauses it at 80% of `limit`."""
    available = get_available_memory()
    return MemorySemaphore(min(available, int(0.7 * limit)) if limit else available)


def _describe_worker(execution: ExecutionConfig, dask_worker: DaskWorker) -> dict[str, Any]:
    """On a worker: return its hardware, or raise if it cannot satisfy `execution`."""
    machine, thread_count = Machine.detect(execution), dask_worker.state.nthreads
    memory = _get_memory_gate(dask_worker.memory_manager.memory_limit).limit
    affinity = tuple(psutil.Process().cpu_affinity()) if machine.gpu_name else None
    resources = WorkerResources(dask_worker.ip, thread_count, get_available_cores(), affinity)
    return machine.hardware | {"workers": thread_count, "memory": memory, "resources": resources}


def _compute_user_task(task: Task, engine: str, thread_count: int) -> Iterator[Record]:
    """On a worker: compute `task`, in a subprocess if other threads would contend for the GIL."""
    if thread_count == 1:
        return compute_in_process(task, engine)
    if not (hasattr(_THREAD_LOCAL, "process") and _THREAD_LOCAL.process.is_alive()):
        _THREAD_LOCAL.process = WorkerProcess()
    return compute_in_subprocess(_THREAD_LOCAL.process, task, engine)


def compute_batch(
    payload: bytes, execution: ExecutionConfig, version: Version, gpu_worker_cores: dict[str, int]
) -> BatchResult:
    """On a worker: compute the pickled tasks in `payload`, if it has the client's `version`."""
    from distributed import get_worker

    worker = get_worker()
    if tuple(version) != _get_version():  # The worker joined after the initial check.
        raise _make_version_error(worker.address, _get_version(), version)
    batch: list[Task] = pickle.loads(payload)
    execution = dataclasses.replace(execution, workers=gpu_worker_cores.get(worker.address, 1))
    memory_gate = _get_memory_gate(worker.memory_manager.memory_limit)
    records, serialized_error = list[Record](), b""
    try:
        executor = LocalExecutor([task for task in batch if not task.user_code], execution)
        has_gpu = executor.hardware["gpu"] or worker.address in gpu_worker_cores
        gpu_lock = _GPU_BATCH_LOCK if has_gpu else contextlib.nullcontext()
        with memory_gate.reserve(executor.memory), gpu_lock:
            deque(executor.compute(records.append), maxlen=0)
        for task in (task for task in batch if task.user_code):
            with memory_gate.reserve(task.memory):
                for record in _compute_user_task(task, execution.engine, worker.state.nthreads):
                    records.append(record)
    except (UserCodeError, DeviceError) as error:
        serialized_error = serialize(error)
    return BatchResult(records, worker.address, serialized_error, get_gpu_disabled_reason())


def _pop_batch(tasks: deque[Task], max_seconds: float, max_networks: int) -> list[Task]:
    """Pop up to `max_seconds` and `max_networks` of work from `tasks`, but at least one network."""
    batch: list[Task] = []
    while tasks and max_networks and (not batch or tasks[0].seconds <= max_seconds):
        task = tasks.popleft()
        count = max(1, min(len(task.replicates), max_networks, int(max_seconds / task.seconds)))
        batch.append(dataclasses.replace(task, replicates=task.replicates[:count]))
        if remaining := task.replicates[count:]:
            tasks.appendleft(dataclasses.replace(task, replicates=remaining))
        max_seconds, max_networks = max_seconds - count * task.seconds, max_networks - count
    return batch


@contextlib.contextmanager
def _translate_dask_errors(client: DaskClient) -> Iterator[None]:
    from distributed import KilledWorker

    advice = "Finished networks are kept; run the command again to resume"
    try:
        yield
    except KilledWorker as error:
        problem = "one batch crashed several workers, which may be out of memory"
        raise PgpuError(f"{problem}. {advice}") from error
    except Exception as error:
        # A client that has lost its scheduler raises many types of exception.
        if client.status == "running" and not isinstance(error, OSError | futures.CancelledError):
            raise
        raise PgpuError(f"lost the connection to the cluster. {advice}") from error


class DaskExecutor:
    """Computes `tasks` on a cluster. Networks to be saved are grown again on this machine."""

    def __init__(
        self, tasks: Sequence[Task], execution: ExecutionConfig, client: DaskClient
    ) -> None:
        self._client, self.compiling = client, False
        self._tasks = [
            dataclasses.replace(task, save_directory=None) for task in tasks if task.measures
        ]
        if error_message := find_serialization_error(self._tasks):
            raise ParameterError("scheduler", f"cannot be used: {error_message}")
        # A user's network keeps its first measure, by which it is compared with the worker's.
        save_tasks = [
            dataclasses.replace(task, measures=() if task.model.built_in else task.measures[:1])
            for task in tasks
            if task.save_directory
        ]
        self.tasks: Sequence[Task] = self._tasks + save_tasks
        self._save_executor = LocalExecutor(save_tasks, ExecutionConfig(device="cpu"))
        self._execution = dataclasses.replace(execution, workers=1, scheduler=None, progress=None)
        workers = self._describe_workers()
        resources = {address: worker.pop("resources") for address, worker in workers.items()}
        self._gpu_worker_cores = allocate_cores(resources)
        for address, core_count in self._gpu_worker_cores.items():
            workers[address]["workers"] = core_count
        if largest := max(self._tasks, key=lambda task: task.memory, default=None):
            subject = f"on the smallest worker, one network of {largest.label}"
            require_memory(subject, largest.memory, min(w["memory"] for w in workers.values()))
        self._has_gpu = {address: bool(worker["gpu"]) for address, worker in workers.items()}
        thread_count = sum(worker["workers"] for worker in workers.values())
        worker_summary = f"{len(workers)} ({sum(self._has_gpu.values())} with a GPU)"
        self.notes = [f"Device: Dask cluster; workers: {worker_summary}, threads: {thread_count}"]
        self.hardware = {"cluster": list(workers.values())}
        self.memory = self._save_executor.memory

    def _describe_workers(self) -> dict[str, dict[str, Any]]:
        """Return each worker's hardware. If there are tasks, wait until there is a worker."""
        with _translate_dask_errors(self._client):
            while True:
                # An adaptive cluster starts a worker only once a task is waiting.
                probe = self._client.submit(os.getpid, pure=False)
                warning_time = time.monotonic() + _WORKER_WARNING_SECONDS
                while self._tasks and not (self._client.nthreads() or probe.done()):
                    if time.monotonic() > warning_time:
                        _LOG.warning("Waiting for a worker: the cluster has none yet.")
                        warning_time = math.inf
                    time.sleep(HEARTBEAT_SECONDS)
                validate_worker_versions(self._client)
                workers = self._client.run(_describe_worker, self._execution)
                if workers or not self._tasks:
                    return workers

    def _pop_worker_batch(
        self, tasks: deque[Task], worker: str | None, seconds: float
    ) -> list[Task]:
        """Pop a batch sized for `worker`. `seconds` is the remaining planned time per thread."""
        # Assume that a worker that joined late has a GPU if all the others do.
        if worker and self._has_gpu.get(worker, all(self._has_gpu.values())):
            max_seconds, max_networks = GPU_BATCH_LIMITS
        else:  # Batches shrink toward the end, so that the workers finish together.
            (max_seconds, max_networks), seconds = CPU_BATCH_LIMITS, seconds / 4
        return _pop_batch(tasks, min(max_seconds, max(seconds, max_seconds / 40)), max_networks)

    def _compute_remotely(self, deliver: Callable[[Record], None]) -> Heartbeats:
        tasks, remaining_seconds = deque(self._tasks), estimate_total_seconds(self._tasks)
        running: dict[futures.Future[BatchResult], _SubmittedBatch] = {}
        thread_counts, last_poll_time = Counter(self._has_gpu.keys()), -math.inf
        gpu_log, failed_gpu_workers = GpuRecordLog(self._tasks), set[str]()

        def submit_batch(function: Callable[[], object], worker: str | None) -> None:
            placement = {"workers": [worker], "allow_other_workers": True} if worker else {}
            dask_future = self._client.submit(function, pure=False, **placement)
            # A result can be lost with its worker, so this thread must not block on fetching it.
            fetch = self._client.gather(dask_future, asynchronous=True)
            future = asyncio.run_coroutine_threadsafe(fetch, self._client.loop.asyncio_loop)
            running[future] = _SubmittedBatch(function, worker, dask_future)

        def release_batch(future: futures.Future[BatchResult]) -> None:
            # This also ends the fetch. Cancelling the fetch would make Dask log a traceback.
            running.pop(future).dask_future.release()

        def count_free_slots() -> Counter[str | None]:
            """Count by worker, or None for any. A thread has one batch running and one queued."""
            slots = Counter[str | None]({worker: 2 * n for worker, n in thread_counts.items()})
            is_long = remaining_seconds > _BACKLOG_MIN_SECONDS * thread_counts.total()
            if not thread_counts or (is_long and not any(self._has_gpu.values())):
                slots[None] = _BACKLOG_PER_THREAD * max(1, thread_counts.total())
            return slots - Counter(batch.worker for batch in running.values())

        try:
            while tasks or running:
                if time.monotonic() - last_poll_time > 1:  # Workers can join or leave.
                    had_workers, thread_counts = thread_counts, Counter(self._client.nthreads())
                    last_poll_time = time.monotonic()
                    if had_workers and not thread_counts:
                        _LOG.warning("Waiting for a worker: the cluster has lost its last one.")
                    # Dask does not move a lost worker's tasks to a worker that joins later.
                    for future, (function, worker, _) in list(running.items()):
                        if worker and worker not in thread_counts and not future.done():
                            release_batch(future)
                            submit_batch(function, None)
                while tasks and (free_slots := count_free_slots()):
                    worker = max(free_slots, key=free_slots.__getitem__)
                    seconds_per_thread = remaining_seconds / max(1, thread_counts.total())
                    batch = self._pop_worker_batch(tasks, worker, seconds_per_thread)
                    remaining_seconds -= estimate_total_seconds(batch)
                    payload = serialize(batch, collect_user_code(batch))
                    settings = self._execution, _get_version(), self._gpu_worker_cores
                    submit_batch(functools.partial(compute_batch, payload, *settings), worker)
                if not running:
                    time.sleep(HEARTBEAT_SECONDS)
                completed, _ = futures.wait(running, HEARTBEAT_SECONDS, futures.FIRST_COMPLETED)
                for future in completed:
                    records, worker, serialized_error, gpu_error = future.result()
                    release_batch(future)
                    for record in records:
                        deliver(record)
                    gpu_log.add_records(worker, records)
                    if gpu_error and worker not in failed_gpu_workers and not serialized_error:
                        cause = strip_advice(gpu_error)
                        _LOG.warning("Going on without the GPU of worker %s: %s", worker, cause)
                    if gpu_error or worker in failed_gpu_workers:  # Batches complete in any order.
                        failed_gpu_workers.add(worker)
                        for rollback, retry_task in gpu_log.roll_back_worker(worker):
                            deliver(rollback)
                            tasks.append(retry_task)
                            remaining_seconds += retry_task.seconds
                    if serialized_error:
                        raise pickle.loads(serialized_error)
                yield 0.0
        finally:
            for future in list(running):
                release_batch(future)

    def compute(self, deliver: Callable[[Record], None]) -> Heartbeats:
        """Pass each finished record to `deliver`. Closing the generator cancels the work."""
        with _translate_dask_errors(self._client):
            yield from self._compute_remotely(deliver)
        yield from self._save_executor.compute(deliver)
