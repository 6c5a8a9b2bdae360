"""Detect a machine's resources, and determine which devices can run each task."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from pgpu.errors import DeviceError
from pgpu.gpu.device import find_device_name, find_gpu
from pgpu.gpu.driver import find_driver
from pgpu.models.base import SINGLE_ENGINE_NAME, Engine, GpuEngine
from pgpu.pipeline.planning.engines import select_cpu_engine, select_gpu_engine
from pgpu.pipeline.planning.request import ExecutionConfig
from pgpu.pipeline.planning.tasks import Task
from pgpu.runtime.cores import get_default_core_count
from pgpu.runtime.limits import (
    LIBRARY_BYTES,
    get_available_memory,
    get_free_address_space,
)

# The minimum planned seconds per core for a GPU. Less work would finish before CUDA has loaded.
MIN_GPU_SECONDS = 1.0


@dataclass(frozen=True)
class Machine:
    """The resources of a run. If it uses no GPU, `gpu_name` is None and `no_gpu_reason` is set."""

    execution: ExecutionConfig
    workers: int
    memory: int
    gpu_name: str | None
    no_gpu_reason: str

    @classmethod
    def detect(cls, execution: ExecutionConfig, seconds: float = math.inf) -> Self:
        """Select resources for `seconds` of planned work, or raise if `execution` cannot be met."""
        workers = execution.workers or get_default_core_count()
        gpu_name, no_gpu_reason = _select_gpu(execution, seconds / workers)
        if execution.metrics == "cugraph":
            from pgpu.measures.gpu_batch import select_backends

            select_backends(execution.metrics, find_gpu() if gpu_name else None)
        return cls(execution, workers, get_available_memory(), gpu_name, no_gpu_reason)

    @property
    def working_memory(self) -> int:
        """The bytes available to all the networks in progress."""
        return max(0, min(self.memory - LIBRARY_BYTES, get_free_address_space(self.workers)))

    @property
    def gpu_required(self) -> bool:
        """Whether the CPU is barred from taking jobs that the GPU can do."""
        return _is_gpu_required(self.execution)

    def select_gpu_engines(self, tasks: Sequence[Task]) -> dict[str, GpuEngine]:
        """Return the GPU engine for each model label that has one.

        Tasks with user code are excluded, since that code needs the network on the host.
        """
        eligible = (task for task in tasks if self.gpu_name and not task.user_code)
        engines = {
            task.label: select_gpu_engine(task.model, self.execution.engine) for task in eligible
        }
        return {label: engine for label, engine in engines.items() if engine}

    def list_gpu_measures(self, tasks: Sequence[Task]) -> list[str]:
        """Return the names of the measures in `tasks` that can run on the GPU."""
        measures = (m for task in tasks if not task.user_code for m in task.measures)
        return list(dict.fromkeys(m.name for m in measures if m.gpu and self.gpu_name))

    @property
    def hardware(self) -> dict[str, Any]:
        """The hardware entry of the run's provenance."""
        return {"workers": self.workers, "gpu": self.gpu_name}

    def describe_devices(self, tasks: Sequence[Task], max_concurrent: int) -> list[str]:
        """Return the plan's notes. `max_concurrent` of the largest networks fit in memory."""
        cpu = f"CPU, {self.workers} worker{'s' * (self.workers > 1)}"
        if max_concurrent < self.workers:
            cpu += f" ({max_concurrent} at a time on the largest networks, limited by memory)"
        lines = [f"Device: {self.gpu_name} and {cpu}" if self.gpu_name else f"Device: {cpu}"]
        if not self.gpu_name and self.execution.device == "auto":
            lines[0] += f"; {self.no_gpu_reason}"
        counts, gpu_engines = Counter[str](), self.select_gpu_engines(tasks)
        for task in tasks:
            engines: list[Engine] = [select_cpu_engine(task.model, self.execution.engine)]
            if not task.user_code and (gpu_engine := gpu_engines.get(task.label)):
                engines = [gpu_engine] if self.gpu_required else [gpu_engine, *engines]
            counts[" or ".join(map(_describe_engine, engines))] += len(task.replicates)
        if counts:
            lines.append(
                f"Growth: {', '.join(f'{n:,} {description}' for description, n in counts.items())}"
            )
        if self.gpu_name:
            devices = "the GPU" if self.gpu_required else "either device"
            measures = ", ".join(self.list_gpu_measures(tasks)) or "none"
            lines.append(f"Measures on {devices}: {measures}")
        return lines


def _is_gpu_required(execution: ExecutionConfig) -> bool:
    return execution.device == "cuda" or execution.metrics == "cugraph"


def _select_gpu(execution: ExecutionConfig, seconds: float) -> tuple[str | None, str]:
    """Return (GPU name, "") or (None, reason), for work that takes `seconds` on the CPU."""
    if execution.device == "cpu":
        return None, "device is cpu"
    try:
        if _is_gpu_required(execution):
            return find_gpu().name, ""
        if seconds < MIN_GPU_SECONDS and find_driver():
            return None, "the work is too small to gain from a GPU"
        return find_device_name(), ""  # It is initialized later, while the CPU threads work.
    except DeviceError as error:
        if execution.device == "cuda":
            raise
        return None, str(error)


def _describe_engine(engine: Engine) -> str:
    name = "the model's only" if engine.name == SINGLE_ENGINE_NAME else engine.name
    return f"on the {'GPU' if engine.device == 'cuda' else 'CPU'} ({name} engine)"
