"""The job queue that one machine's CPU threads and GPU share.

A job starts on either device, and may be transferred once in each direction: a network grown on
the CPU goes to the GPU to be measured, and one that needs the host (for a measure with no kernel,
or to be saved) goes to the CPU. Both transfer queues are bounded in bytes, which bounds memory.

Neither device waits for the other. Unless the GPU is required, an idle CPU thread duplicates a job
of the GPU's batch, and an idle GPU duplicates the long jobs of the CPU threads.

Jobs that run user code have a separate queue, and always stay on the CPU.
"""

import math
import statistics
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from pgpu.pipeline.execution.run_state import RunState
from pgpu.pipeline.planning.tasks import Job, Task, estimate_total_seconds
from pgpu.runtime.cancellation import Cancelled

# The number of recent jobs from which `core_rate` is estimated.
_RATE_WINDOW = 32
# A CPU thread takes jobs that are shorter than the first limit in batches of up to the second.
_SHORT_JOB_SECONDS, _CPU_BATCH_SECONDS = 0.002, 0.03
# An idle GPU duplicates a CPU thread's job of at least this planned time.
LONG_JOB_SECONDS = 1.0

# Called once for each candidate job, in order. Returns whether the job fits in the batch.
type BatchFilter = Callable[[Job], bool]


class _LazyJobQueue:
    """A FIFO queue of the jobs of `tasks`, which creates each job on demand."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self._remaining: Iterator[Job] = (Job(task, r) for task in tasks for r in task.replicates)
        self.head = next(self._remaining, None)

    def pop(self) -> Job:
        job, self.head = self.head, next(self._remaining, None)
        assert job is not None
        return job


class JobQueue:
    """Schedules jobs between CPU threads and the GPU. Once the run ends, waits raise `Cancelled`.

    capacity_bytes: the limit on the networks that wait for the other device.
    pending_seconds: the planned time of the unfinished built-in jobs that no CPU thread has taken.
    user_job_count: the number of queued jobs that run user code.
    """

    def __init__(
        self,
        state: RunState,
        cpu_only_tasks: Sequence[Task],
        any_device_tasks: Sequence[Task],
        user_tasks: Sequence[Task],
        capacity_bytes: int,
        core_count: int,
    ) -> None:
        self.capacity_bytes, self.core_count = capacity_bytes, core_count
        self.pending_seconds = estimate_total_seconds([*cpu_only_tasks, *any_device_tasks])
        self.user_job_count = sum(len(task.replicates) for task in user_tasks)
        self._state, self._condition = state, state.condition
        self._cpu_only_jobs = _LazyJobQueue(cpu_only_tasks)
        self._any_device_jobs = _LazyJobQueue(any_device_tasks)
        self._user_jobs = _LazyJobQueue(user_tasks)
        self._to_gpu, self._to_cpu, self._gpu_batch = deque[Job](), deque[Job](), deque[Job]()
        self._long_cpu_jobs = deque[Job]()  # Duplicates of those in progress, for an idle GPU.
        self._to_gpu_bytes = 0
        self._replicate_limit = math.inf
        self._core_rates = deque[float](maxlen=_RATE_WINDOW)

    def _wait_for(self, predicate: Callable[[], object]) -> None:
        self._condition.wait_for(lambda: self._state.finished.is_set() or predicate())
        if self._state.finished.is_set():
            raise Cancelled

    def set_replicate_limit(self, limit: int) -> None:
        """Start only jobs whose replicate number is below `limit`."""
        with self._condition:
            self._replicate_limit = limit
            self._condition.notify_all()

    def record_core_rate(self, planned_seconds: float, elapsed_seconds: float) -> None:
        """Record the planned and the measured time of one batch on a CPU thread."""
        self._core_rates.append(planned_seconds / max(elapsed_seconds, 1e-9))

    @property
    def core_rate(self) -> float:
        """Planned seconds per elapsed second on one core. The median excludes compilation."""
        return statistics.median(self._core_rates.copy() or [1.0])

    def dequeue_user_jobs(self, get_batch_size: Callable[[Task], int]) -> list[Job]:
        """Return up to `get_batch_size(task)` user jobs of one task, or [] if none remain."""
        with self._condition:
            self._wait_for(lambda: True)
            queue, jobs = self._user_jobs, list[Job]()
            if first := queue.head:
                batch_size = get_batch_size(first.task)
                while len(jobs) < batch_size and queue.head and queue.head.task is first.task:
                    jobs.append(queue.pop())
            self.user_job_count -= len(jobs)
            return jobs

    def _peek_job(self, queue: _LazyJobQueue) -> Job | None:
        return queue.head if queue.head and queue.head.replicate < self._replicate_limit else None

    def _has_gpu_capacity(self) -> bool:
        return self._to_gpu_bytes < self.capacity_bytes

    def _pop_grown_job(self) -> Job:
        self._to_gpu_bytes -= self._to_gpu[0].task.network_bytes
        self._condition.notify_all()
        return self._to_gpu.popleft()

    def _pop_any_device_job(self) -> Job:
        job = self._any_device_jobs.pop()
        if job.task.seconds >= LONG_JOB_SECONDS:
            self._long_cpu_jobs = deque(j for j in self._long_cpu_jobs if not j.is_delivered)
            self._long_cpu_jobs.append(job.duplicate())
            self._condition.notify_all()
        return job

    def _steal_gpu_job(self) -> Job:
        return self._gpu_batch.popleft().duplicate()

    def _list_cpu_candidates(self) -> list[tuple[Job, Callable[[], Job]]]:
        """Return (job, function that dequeues it) for each source, least duplicated work first."""
        candidates, can_fall_back = [], not self._state.gpu_required
        job = self._peek_job(self._cpu_only_jobs)
        if job and (can_fall_back or self._has_gpu_capacity()):
            candidates.append((job, self._cpu_only_jobs.pop))
        if can_fall_back:
            if job := self._peek_job(self._any_device_jobs):
                candidates.append((job, self._pop_any_device_job))
            if self._to_gpu:
                candidates.append((self._to_gpu[0], self._pop_grown_job))
            if self._gpu_batch:
                index = len(candidates) if self._state.gpu_active else 0
                candidates.insert(index, (self._gpu_batch[0], self._steal_gpu_job))
        return candidates

    def _get_cpu_batch_size(self, task: Task) -> int:
        # A batch could take all the replicates below the limit, and leave other threads idle.
        if task.seconds > _SHORT_JOB_SECONDS or self._replicate_limit < math.inf:
            return 1
        seconds = min(_CPU_BATCH_SECONDS, self.pending_seconds / (2 * self.core_count))
        return int(seconds / task.seconds)

    def dequeue_transferred_jobs(self) -> list[Job]:
        """Return the next job of `enqueue_cpu_jobs` as a batch, blocking until there is one."""
        with self._condition:
            self._wait_for(lambda: self._to_cpu)
            self._condition.notify_all()
            return [self._to_cpu.popleft()]

    def dequeue_cpu_jobs(self) -> list[Job]:
        """Return a CPU thread's next batch, of one task, blocking until a job is available."""
        with self._condition:
            self._wait_for(lambda: self._to_cpu or self._list_cpu_candidates())
            if self._to_cpu:
                return self.dequeue_transferred_jobs()
            candidates = self._list_cpu_candidates()
            job, dequeue = max(candidates, key=lambda candidate: candidate[0].task.seconds)
            # Prefer the longest job only if it could otherwise still be running at the end.
            if self.pending_seconds > 2 * self.core_count * job.task.seconds:
                job, dequeue = candidates[0]
            jobs, batch_size = [dequeue()], self._get_cpu_batch_size(job.task)
            while len(jobs) < batch_size and any(
                source == dequeue and head.task is job.task
                for head, source in self._list_cpu_candidates()
            ):
                jobs.append(dequeue())
            self.pending_seconds -= len(jobs) * job.task.seconds
            return jobs

    def enqueue_gpu_job(self, job: Job) -> bool:
        """Queue a grown network for the GPU to measure. Return False if it is idle or saturated."""
        with self._condition:
            state = self._state
            if not (state.gpu_required or (state.gpu_active and self._has_gpu_capacity())):
                return False
            self._to_gpu.append(job)
            self._to_gpu_bytes += job.task.network_bytes
            self.pending_seconds += job.task.seconds
            self._condition.notify_all()
            return True

    def dequeue_gpu_batch(self, make_filter: Callable[[], BatchFilter]) -> list[Job]:
        """Return jobs, all grown or all ungrown, up to the first that `make_filter()` rejects.

        They can be stolen until `release_gpu_jobs`. The list is empty if CPU threads took them all.
        """
        with self._condition:
            self._wait_for(
                lambda: (
                    self._gpu_batch
                    or self._to_gpu
                    or self._peek_job(self._any_device_jobs)
                    or self._long_cpu_jobs
                )
            )
        accepts, batch = make_filter(), []  # This queries the device, so the lock is not held.
        with self._condition:
            if self._gpu_batch:  # These remain from an aborted batch.
                while self._gpu_batch and accepts(self._gpu_batch[0]):
                    batch.append(self._gpu_batch.popleft())
            elif self._peek_job(self._any_device_jobs) and self._has_gpu_capacity():
                while (job := self._peek_job(self._any_device_jobs)) and accepts(job):
                    batch.append(self._any_device_jobs.pop())
            elif self._to_gpu:
                while self._to_gpu and accepts(self._to_gpu[0]):
                    batch.append(self._pop_grown_job())
            else:  # The newest have the most work left. They are on the CPU, so are not stolen.
                jobs = self._long_cpu_jobs = deque(
                    j for j in self._long_cpu_jobs if not j.is_delivered
                )
                while jobs and accepts(jobs[-1]):
                    batch.append(jobs.pop())
                return batch
            self._gpu_batch.extendleft(reversed(batch))
            return batch

    def release_gpu_jobs(self, jobs: Sequence[Job]) -> list[Job]:
        """Make `jobs` unavailable for stealing, and return those that no CPU thread has taken."""
        with self._condition:
            ids = set(map(id, jobs))
            released = [job for job in self._gpu_batch if id(job) in ids]
            self._gpu_batch = deque(job for job in self._gpu_batch if id(job) not in ids)
            self.pending_seconds -= sum(job.task.seconds for job in released)
            return released

    def enqueue_cpu_jobs(self, jobs: Sequence[Job], wait: bool = False) -> None:
        """Queue `jobs` for the CPU. With `wait`, block until its previous jobs are dequeued."""
        with self._condition:
            self._wait_for(lambda: not (wait and self._to_cpu))
            self._to_cpu += jobs
            self._condition.notify_all()
