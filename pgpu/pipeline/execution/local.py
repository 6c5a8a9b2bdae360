"""The executor that runs tasks on this machine."""

from collections.abc import Callable, Generator, Sequence

from pgpu.pipeline.execution.machine import Machine
from pgpu.pipeline.execution.thread_pool import HEARTBEAT_SECONDS, WorkerPool
from pgpu.pipeline.execution.user_code import find_serialization_error
from pgpu.pipeline.planning.request import ExecutionConfig
from pgpu.pipeline.planning.tasks import Task, estimate_total_seconds
from pgpu.plugins.worker_process import WORKER_PROCESS_BYTES
from pgpu.runtime.limits import require_memory
from pgpu.store.records import Record

# Yields the planned time of partly completed work, several times a second. Closing it cancels.
type Heartbeats = Generator[float, None, None]


class LocalExecutor:
    """Computes `tasks` in order on this machine. The constructor checks its resources."""

    def __init__(self, tasks: Sequence[Task], execution: ExecutionConfig) -> None:
        self.tasks, self.compiling = tasks, False
        self._machine = machine = Machine.detect(execution, estimate_total_seconds(tasks))
        largest = max(tasks, key=lambda task: task.memory, default=None)
        workers, self.memory = machine.workers, 0
        if largest:
            require_memory(f"one network of {largest.label}", largest.memory, machine.memory)
            workers = min(workers, max(1, machine.working_memory // largest.memory))
            self.memory = largest.memory * min(workers, sum(len(t.replicates) for t in tasks))
        self.notes = machine.describe_devices(tasks, workers)
        self.hardware = machine.hardware
        user_job_count = sum(len(task.replicates) for task in tasks if task.user_code)
        process_bytes = WORKER_PROCESS_BYTES + (largest.memory if largest else 0)
        max_processes = machine.working_memory // process_bytes
        self._process_count = max(0, min(workers, user_job_count, max_processes) - 1)
        if self._process_count and (error_message := find_serialization_error(tasks)):
            self._process_count = 0
            self.notes.append(f"Note: {error_message}, so it runs on one core")
        self.memory += self._process_count * WORKER_PROCESS_BYTES

    def compute(self, deliver: Callable[[Record], None]) -> Heartbeats:
        """Pass each finished record to `deliver`. Closing the generator cancels the work."""
        with WorkerPool(
            self.tasks, self._machine, self._process_count, lambda record, _: deliver(record)
        ) as pool:
            finished = not self.tasks
            while not finished:
                finished = pool.wait(HEARTBEAT_SECONDS)
                self.compiling = pool.compiling
                yield pool.in_progress_seconds
