"""Grow one model's replicates on all devices, with a bounded prefetch."""

import contextlib
import dataclasses
import queue
from collections.abc import Iterator

from pgpu.errors import DeviceError
from pgpu.graph.network import Network
from pgpu.models.base import Model
from pgpu.pipeline.execution.machine import Machine
from pgpu.pipeline.execution.thread_pool import HEARTBEAT_SECONDS, WorkerPool
from pgpu.pipeline.planning.request import ExecutionConfig
from pgpu.pipeline.planning.tasks import Task, estimate_total_seconds

# The maximum number of networks to prefetch with a GPU: two full batches.
_GPU_PREFETCH_COUNT = 4096


def grow_in_order(
    model: Model, seed: int, replicates: range, execution: ExecutionConfig
) -> Iterator[Network]:
    """Yield the networks of `replicates` in order. Closing the iterator cancels the work."""
    tasks = [task := Task(model, seed, replicates, ())]
    machine = Machine.detect(execution, estimate_total_seconds(tasks))
    if not machine.select_gpu_engines(tasks):
        machine = dataclasses.replace(machine, gpu_name=None)
    inbox = queue.SimpleQueue[tuple[int, Network | None]]()
    pool = WorkerPool(tasks, machine, 0, lambda record, net: inbox.put((record.replicate, net)))
    prefetch_count = min(machine.workers, machine.memory // (2 * task.memory))
    if machine.gpu_name:
        capacity = 2 * pool.queue.capacity_bytes // task.network_bytes
        prefetch_count = max(prefetch_count, min(_GPU_PREFETCH_COUNT, capacity))
    ready: dict[int, Network | None] = {}  # None marks a network that was rolled back.
    pool.queue.set_replicate_limit(replicates.start)
    with pool:
        for current in replicates:
            pool.queue.set_replicate_limit(current + 1 + prefetch_count)
            while ready.get(current) is None or not inbox.empty():
                with contextlib.suppress(queue.Empty):
                    replicate, ready[replicate] = inbox.get(timeout=HEARTBEAT_SECONDS)
                    if replicate < current:  # A network that was already yielded is rolled back.
                        raise DeviceError(
                            f"the GPU grew replicate {replicate} of {model.label}, and has since "
                            "disagreed with the CPU; grow the ensemble again with device='cpu'"
                        )
                pool.wait(0)
            network = ready.pop(current)
            assert network is not None
            yield network
