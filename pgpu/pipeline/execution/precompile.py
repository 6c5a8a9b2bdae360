"""Compile in parallel. Numba compiles one function at a time per process, and holds the GIL.

After a run's first cache miss, worker processes execute its later steps on a small network, which
writes their machine code to the cache, while the run compiles its first engine.
"""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pgpu.graph.network import Network
from pgpu.measures import MANDATORY_MEASURE
from pgpu.measures.base import Measure
from pgpu.models.base import Model
from pgpu.pipeline.execution.user_code import wait_until_ready
from pgpu.pipeline.planning.engines import select_cpu_engine
from pgpu.pipeline.planning.tasks import Task
from pgpu.plugins.worker_process import WorkerProcess
from pgpu.runtime.cancellation import check_cancelled
from pgpu.store.records import PackedArray
from pgpu.store.summary import fit_pooled_degrees
from pgpu_kernels.cache_files import diagnose_cache, on_cache_miss

# The peak memory of a process that compiles.
COMPILER_PROCESS_BYTES = 400_000_000
# With more processes, the startup time would exceed the saving.
_MAX_PROCESSES = 4
# Limits on the points that are precompiled at full size: their count, and planned seconds each.
_MAX_FAST_POINTS, _MAX_FAST_POINT_SECONDS = 8, 0.02
_SAMPLE_NODE_COUNT = 200

# A function that is called only to trigger compilation.
type CompileStep = Callable[[], object]


def _make_sample_network(has_crossings: bool) -> Network:
    """Return a triangle fan on a parabola, plus chords that cross it if `has_crossings`."""
    nodes = np.arange(_SAMPLE_NODE_COUNT)
    edges = [(0, node) for node in nodes[1:]] + [(node - 1, node) for node in nodes[2:]]
    edges += [(node - 2, node) for node in nodes[3:] if has_crossings]
    return Network(xy=np.column_stack([nodes / 2**8, nodes**2 / 2**16]), edges=edges)


def _compile_measure(measure: Measure, has_crossings: bool) -> None:
    measure.evaluate(_make_sample_network(has_crossings), 1)


def _compile_engines(models: Sequence[Model], engine: str) -> None:
    for model in models:
        select_cpu_engine(model, engine).grow(1)


def _compile_fit() -> None:
    histogram = PackedArray.from_array(np.append(0, 10**4 // np.arange(1, 40) ** 2))
    fit_pooled_degrees([histogram] * 2, "", 1, None)


def _plan_steps(tasks: Sequence[Task], engine: str) -> list[CompileStep]:
    """Return the steps in descending order of run time, which correlates with compile time."""
    has_crossings = any(task.model.nearby_edges for task in tasks)
    costs = {m: m.seconds(task.model) for task in tasks for m in task.measures if m.built_in}
    measures = sorted(costs, key=costs.__getitem__, reverse=True)
    steps: list[CompileStep] = [
        partial(_compile_measure, measure, has_crossings) for measure in measures
    ]
    # A run starts with its slowest points. Its fastest are the most likely to need other code.
    last_models = (task.model for task in tasks[1:][-_MAX_FAST_POINTS:] if task.model.built_in)
    if fast_models := [
        model
        for model in last_models
        if select_cpu_engine(model, engine).seconds < _MAX_FAST_POINT_SECONDS
    ]:
        steps.insert(2, partial(_compile_engines, fast_models, engine))
    if any(measure.name == MANDATORY_MEASURE for measure in measures):
        steps.insert(3, _compile_fit)
    return steps


class _CacheMissError(BaseException):
    """Aborts a step at its first cache miss. `except Exception` does not catch it."""


def _raise_cache_miss() -> None:
    raise _CacheMissError


class Precompiler:
    """Distributes a run's compile steps over up to `max_processes` worker processes.

    start_thread: runs a function on a thread that is cancelled when the run ends.
    compiling: whether there has been a cache miss since the last `clear_compiling`.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        engine: str,
        max_processes: int,
        start_thread: Callable[[Callable[[], None]], None],
    ) -> None:
        self._plan_steps = partial(_plan_steps, tasks, engine)
        self._process_count = min(max_processes, _MAX_PROCESSES)
        self._start_thread = start_thread
        self._steps: deque[CompileStep] = deque()
        self._unfinished_count = 0
        self._condition, self._local_lock = threading.Condition(), threading.Lock()
        self.compiling = False

    def clear_compiling(self) -> None:
        self.compiling = False

    def handle_cache_miss(self) -> None:
        """Record that the run is about to compile. On the first call, start the processes."""
        self.compiling = True
        with self._condition:
            process_count, self._process_count = self._process_count, 0
            if process_count > 0 and not diagnose_cache():
                self._steps += self._plan_steps()
                self._unfinished_count = len(self._steps)
                for _ in range(min(process_count, len(self._steps) - 1)):
                    self._start_thread(self._run_subprocess_steps)

    def run_precompiled(self, step: CompileStep) -> None:
        """Run `step`. On a cache miss, compile it in a subprocess, so that no thread blocks."""
        with contextlib.suppress(_CacheMissError), on_cache_miss(_raise_cache_miss):
            step()
            return
        self.compiling = True
        if not diagnose_cache():
            # An error in the subprocess recurs in the call below, which reports it.
            with contextlib.suppress(Exception), WorkerProcess() as process:
                process.call(step)
        check_cancelled()
        step()

    def _drain_steps(self, run_step: Callable[[CompileStep], object]) -> None:
        while True:
            check_cancelled()
            with self._condition:
                if not self._steps:
                    return
                step = self._steps.popleft()
            try:
                # If a step fails, the run itself compiles that code or raises the error.
                with contextlib.suppress(Exception):
                    run_step(step)
            finally:
                with self._condition:
                    self._unfinished_count -= 1
                    self._condition.notify_all()

    def _run_subprocess_steps(self) -> None:
        with contextlib.suppress(Exception), WorkerProcess() as process:
            wait_until_ready(process)
            self._drain_steps(process.call)

    def finish_steps(self) -> None:
        """Run the queued steps and wait for those in progress, so that nothing compiles twice."""
        if self._unfinished_count:
            with self._local_lock:
                self._drain_steps(lambda step: step())
            with self._condition:
                while not self._condition.wait_for(lambda: not self._unfinished_count, 0.1):
                    check_cancelled()
