"""Compute networks whose model or measures are user code.

User code holds the GIL and may keep global state, so each process computes one network at a time.
This process starts immediately, and worker processes on the other cores join when they are ready.
"""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

from pgpu.errors import PgpuError
from pgpu.graph.digest import NETWORK_DIGEST, compute_network_digest
from pgpu.measures import MANDATORY_MEASURE
from pgpu.pipeline.planning.engines import select_cpu_engine
from pgpu.pipeline.planning.tasks import Job, Task
from pgpu.plugins.serialization import SerializationError, serialize
from pgpu.plugins.worker_process import WorkerDiedError, WorkerProcess
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.cores import use_cores
from pgpu.store.records import Record


def collect_user_code(tasks: Sequence[Task]) -> list[object]:
    """Return the distinct user models and functions in `tasks`."""
    return list({id(code): code for task in tasks for code in task.user_code}.values())


def find_serialization_error(tasks: Sequence[Task]) -> str:
    """Return why the user code in `tasks` cannot be pickled, or an empty string if it can."""
    code = collect_user_code(tasks)
    try:
        serialize(code, code)
    except SerializationError as error:
        return str(error)
    return ""


def compute_in_process(task: Task, engine: str) -> Iterator[Record]:
    """Yield a record for each replicate of `task`."""
    cpu_engine = select_cpu_engine(task.model, engine)
    for replicate in task.replicates:
        job = Job(task, replicate)
        with use_cores(1):  # User code may call `pgpu.grow`, whose default is every core.
            job.grow_network(cpu_engine)
            for measure in task.measures:
                check_cancelled()
                job.compute_measure(measure)
        if job.network is not None and task.measures and not task.model.built_in:
            job.results[MANDATORY_MEASURE][NETWORK_DIGEST] = compute_network_digest(job.network)
        yield job.make_record()


def initialize_numba() -> None:
    """Trigger Numba's lazy imports, which take almost a second."""
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.registry import cpu_target

    with global_compiler_lock:
        cpu_target.target_context.refresh()


def wait_until_ready(process: WorkerProcess) -> None:
    """Block until `process` has initialized Numba, so that no job waits for its startup."""
    process.call(initialize_numba)


def compute_in_subprocess(process: WorkerProcess, task: Task, engine: str) -> Iterator[Record]:
    """Run `compute_in_process` in `process`. If that crashes, the error names the network."""
    compute = functools.partial(compute_in_process, task, engine)
    try:
        yield from process.stream_results(compute, task.user_code)
    except WorkerDiedError as error:
        replicate = task.replicates[min(error.item_count, len(task.replicates) - 1)]
        raise PgpuError(f"{error} on {Job(task, replicate).name}") from None


def merge_jobs(jobs: Sequence[Job]) -> Task:
    """Return one task with the replicates of `jobs`, which must all belong to the same task."""
    return dataclasses.replace(jobs[0].task, replicates=[job.replicate for job in jobs])
