"""Deliver each record once, and roll back the GPU's records if it disagrees with the CPU."""

import hashlib
import threading
from collections.abc import Callable

from pgpu.errors import DeviceError
from pgpu.gpu.device import disable_gpu
from pgpu.graph.network import Network
from pgpu.measures.base import are_values_equal
from pgpu.pipeline.execution.job_queue import JobQueue
from pgpu.pipeline.execution.run_state import RunState
from pgpu.pipeline.planning.tasks import Job, ResultSnapshot, Task
from pgpu.store.records import Record

# Receives a record, and its network if that is in host memory.
type RecordCallback = Callable[[Record, Network | None], None]


def _snapshot_results(job: Job) -> ResultSnapshot:
    results = {name: dict(values) for name, values in job.results.items()}
    if job.task.needs_host and (net := job.network) is not None:
        digest = hashlib.blake2b(net.edges.tobytes())
        digest.update(b"" if net.xy is None else net.xy.tobytes())
        return results | {"the network itself": {"digest": digest.hexdigest()}}
    return results


class ResultTracker:
    """Passes records to `on_record`, and finishes the run after `network_count` of them."""

    def __init__(
        self, state: RunState, queue: JobQueue, network_count: int, on_record: RecordCallback
    ) -> None:
        self._state, self._queue, self._on_record = state, queue, on_record
        self._remaining_count = network_count
        self._gpu_rollbacks: list[tuple[Task, Record]] = []
        self._lock = threading.RLock()
        if not network_count:
            state.finish()

    def deliver_record(self, record: Record, network: Network | None = None) -> None:
        with self._lock:
            self._on_record(record, network)
            self._remaining_count -= 1
            if not self._remaining_count:
                self._state.finish()

    def compare_results(self, job: Job) -> None:
        """If `job` runs on both devices, compare its results with the other's, and store them."""
        if job.shared is None:
            return
        snapshot = _snapshot_results(job)
        with self._lock:
            mismatches = [
                name
                for other in job.shared.snapshots
                for name in snapshot
                if name in other and not are_values_equal(snapshot[name], other[name])
            ]
            if mismatches and not (
                self._state.gpu_results_invalid or self._state.finished.is_set()
            ):
                cause = f"the GPU and the CPU disagree on {mismatches[0]} in {job.name}"
                self._roll_back_gpu_results(DeviceError(f"{cause}; use --device cpu"))
            job.shared.snapshots.append(snapshot)

    def _roll_back_gpu_results(self, error: DeviceError) -> None:
        """Recompute every GPU record on the CPU, since earlier ones may be incorrect too."""
        self._state.invalidate_gpu_results()
        disable_gpu(error)
        retry_jobs = [Job(task, record.replicate) for task, record in self._gpu_rollbacks]
        for job, (_, rollback) in zip(retry_jobs, self._gpu_rollbacks, strict=True):
            job.delete_saved_network()
            self._on_record(rollback, None)
        self._remaining_count += len(retry_jobs)
        self._state.handle_gpu_error(error)
        self._queue.enqueue_cpu_jobs(retry_jobs)

    def finish_job(self, job: Job) -> None:
        """Deliver a completed job, or requeue it for the CPU if its GPU results are invalid."""
        if job.shared:
            with self._lock:
                if job.is_validation or job.shared.is_delivered:
                    return
                job.shared.is_delivered = True
        record = job.make_record()
        with self._lock:
            if record.uses_gpu and self._state.gpu_results_invalid:
                job.delete_saved_network()
                self._queue.enqueue_cpu_jobs([Job(job.task, job.replicate)])
                return
            if record.uses_gpu:
                self._gpu_rollbacks.append((job.task, record.to_rollback()))
            self.deliver_record(record, job.network)
