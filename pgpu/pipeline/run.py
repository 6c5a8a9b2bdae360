"""Run the pipeline: plan the remaining tasks, execute them, store results, and write tables."""

import bisect
import contextlib
import dataclasses
import functools
import importlib
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from pgpu.errors import ParameterError
from pgpu.fitting.value_counts import validate_xmin
from pgpu.models.base import Model
from pgpu.pipeline.execution.local import Heartbeats, LocalExecutor
from pgpu.pipeline.execution.switch_interval import shorten_switch_interval
from pgpu.pipeline.execution.user_code import collect_user_code
from pgpu.pipeline.planning.command import format_sweep_command
from pgpu.pipeline.planning.memory import estimate_planned_bytes, estimate_results_bytes
from pgpu.pipeline.planning.plan import Plan
from pgpu.pipeline.planning.planner import (
    OUTPUT_SECONDS_PER_POINT,
    ReplicateCounts,
    collect_definitions,
    group_by_point,
    plan_remaining_tasks,
)
from pgpu.pipeline.planning.request import ExecutionConfig, ProgressCallback, Request
from pgpu.pipeline.planning.tasks import Task, count_networks, estimate_total_seconds
from pgpu.pipeline.recording.progress import ProgressDisplay
from pgpu.pipeline.recording.provenance import describe_run
from pgpu.pipeline.recording.recorder import Recorder
from pgpu.pipeline.reference_values import add_reference_values
from pgpu.pipeline.verification import RegrowthValidator, find_stale_definitions
from pgpu.plugins.fingerprint import OPAQUE_PREFIX, preserve_fingerprints
from pgpu.runtime.cores import MIN_PARALLEL_NODES
from pgpu.runtime.files import validate_path
from pgpu.runtime.limits import (
    LIBRARY_BYTES,
    get_available_cores,
    get_available_memory,
    get_resident_memory,
    require_address_space,
    require_memory,
)
from pgpu.runtime.validation import MAX_SEED, validate_integer
from pgpu.store.damage import remove_damaged_rows
from pgpu.store.database import Provenance, Store
from pgpu.store.definitions import MODEL, Definition
from pgpu.store.directory import inspect_directory, open_run_store
from pgpu.store.records import Record
from pgpu.store.results import Results
from pgpu.store.saved_networks import NETWORK_FILE_PATTERN, get_networks_directory
from pgpu.store.shards import Shard, ShardPlan
from pgpu.store.tables import TABLE_FILES, TABLE_IMPORTS, write_tables


@dataclasses.dataclass(frozen=True)
class OutputConfig:
    """The files that a run writes.

    directory: receives the store and the tables.
    extra_patterns: globs for the files of `write_extra_files`. A directory in which they match
        files that pgpu did not write is rejected.
    write_extra_files: called with the results and the directory while it is still locked.
    save_networks: whether to save every network to a file.
    preload_modules: slow imports of `write_extra_files`, loaded while the workers compute.
    command: the command that reproduces the run. The default is a sweep of its requests.
    """

    directory: str | os.PathLike[str]
    extra_patterns: tuple[str, ...] = ()
    write_extra_files: Callable[[Results, Path], object] | None = None
    save_networks: bool = False
    preload_modules: tuple[str, ...] = ()
    command: str = ""

    @property
    def path(self) -> Path:
        return validate_path("out", self.directory)

    @property
    def patterns(self) -> tuple[str, ...]:
        return (
            *TABLE_FILES,
            *self.extra_patterns,
            *([NETWORK_FILE_PATTERN] if self.save_networks else []),
        )


def write_outputs(results: Results, output: OutputConfig) -> None:
    """Write the tables of `results`, and the extra files of `output`."""
    write_tables(results, output.path)
    if output.write_extra_files:
        output.write_extra_files(results, output.path)


class Executor(Protocol):
    """The local machine or a cluster, prepared to execute `tasks`.

    notes: lines for `Plan.executor_notes`.
    hardware: entries for the provenance.
    memory: the peak bytes on this machine.
    compiling: whether the workers are waiting for compilation.
    """

    tasks: Sequence[Task]
    notes: list[str]
    hardware: Provenance
    memory: int
    compiling: bool

    def compute(self, deliver: Callable[[Record], None]) -> Heartbeats: ...


class _PreparedRun(NamedTuple):
    """A validated run. `stale` and `is_damaged` say what to repair in the store first."""

    plan: Plan
    executor: Executor
    validator: RegrowthValidator
    definitions: list[Definition]
    shard_plan: ShardPlan
    stale: list[Definition]
    is_damaged: bool


def _describe_changed_definition(old: Definition, evidence: str = "") -> str:
    return (
        f"Changed: the {old.kind} {old.name} differs from the one that computed the stored values"
        f"{evidence}. Those values stay in the store, but are omitted from the tables."
    )


@contextlib.contextmanager
def _open_executor_factory(
    execution: ExecutionConfig,
) -> Iterator[Callable[[Sequence[Task], ExecutionConfig], Executor]]:
    if execution.scheduler is None:
        yield LocalExecutor
        return
    from pgpu.pipeline.execution.dask_cluster import DaskExecutor, connect_client

    with connect_client(execution.scheduler) as client:
        yield functools.partial(DaskExecutor, client=client)


def _collect_records(executor: Executor, progress: object) -> list[Record]:
    """Return the records of `executor` without storing them."""
    records, total = list[Record](), count_networks(executor.tasks).total()
    with (
        preserve_fingerprints(collect_user_code(executor.tasks)),
        contextlib.closing(executor.compute(records.append)) as heartbeats,
    ):
        for _ in heartbeats:
            if isinstance(progress, ProgressDisplay):
                progress.show_progress("checks of your code", len(records), total)
    return records


def _retire_definitions(store: Store, stale: Sequence[Definition]) -> None:
    """Stop the reuse of the values and saved networks of `stale`, without deleting them."""
    for definition in stale:
        suffix = f"_replaced_{store.retire_definition(definition)}"
        directory = get_networks_directory(store.path.parent, definition)
        if definition.kind == MODEL and directory.is_dir():
            directory.rename(directory.with_name(directory.name + suffix))


def _assign_replicates(
    requests: Sequence[Request], points: Mapping[Model, ReplicateCounts], shard: Shard | None
) -> tuple[ShardPlan, dict[Model, range]]:
    """Return the plan of all shards, and the replicates of each point that `shard` computes."""
    counts = {model: {m.name: n for m, n in each.items()} for model, each in points.items()}
    shard_index, shard_count = shard or (0, 1)
    shard_plan = ShardPlan.from_points(counts, shard_count)
    by_label = shard_plan.get_replicates(shard_index)
    starts = {r.model.label: r.start for r in sorted(requests, key=lambda r: -r.start)}
    return shard_plan, {
        model: by_label[label][bisect.bisect_left(by_label[label], starts[label]) :]
        for model in points
        if (label := model.label) in by_label
    }


@contextlib.contextmanager
def _prepare_run(
    requests: Sequence[Request],
    seed: int,
    execution: ExecutionConfig,
    output: OutputConfig | None,
    shard: Shard | None,
    verify: bool = True,
) -> Iterator[_PreparedRun]:
    """Validate and plan a run, without creating any file. `verify` may execute user code."""
    if not requests:
        raise ParameterError("models", "must contain at least one model")
    points, memory_limit = group_by_point(requests), get_available_memory()
    shard_plan, assigned = _assign_replicates(requests, points, shard)
    requested = {model: len(replicates) for model, replicates in assigned.items()}
    result_bytes = estimate_planned_bytes(points, requested)
    require_memory(f"the rows of {sum(requested.values()):,} networks", result_bytes, memory_limit)
    used_bytes = get_resident_memory()
    definitions = collect_definitions(requests)
    if shard and (opaque := [each.name for each in definitions if OPAQUE_PREFIX in each.version]):
        problem = f"{opaque[0]} cannot be fingerprinted, so its shards could not be merged"
        raise ParameterError("shard", f"cannot be used: {problem}")
    save_directories = {
        each.name: get_networks_directory(output.path, each)
        for each in definitions
        if output and output.save_networks and each.kind == MODEL
    }
    directory, patterns = (output.path, output.patterns) if output else (None, ())
    with _open_executor_factory(execution) as create_executor:

        def compute_records(tasks: Sequence[Task]) -> list[Record]:
            on_cpu = dataclasses.replace(execution, device="cpu", metrics="auto")
            return _collect_records(create_executor(tasks, on_cpu), execution.progress)

        with inspect_directory(directory, seed, patterns) as snapshot:
            change_notes, stale, damage = list[str](), {}, ""
            if snapshot:
                replaced = snapshot.activate_definitions(definitions)
                change_notes += map(_describe_changed_definition, replaced)
                if damage := remove_damaged_rows(snapshot):
                    change_notes.append(f"Damaged, and computed again if requested: {damage}.")
                stale = find_stale_definitions(snapshot, points, compute_records) if verify else {}
                for definition, evidence in stale.items():
                    change_notes.append(_describe_changed_definition(definition, evidence))
                    snapshot.retire_definition(definition)
            tasks = plan_remaining_tasks(points, assigned, seed, snapshot, save_directories)
            validator = RegrowthValidator(tasks, snapshot)
            if snapshot:  # The results include everything that is already stored.
                result_bytes = estimate_results_bytes(snapshot)
                result_bytes += estimate_planned_bytes(points, count_networks(tasks))
                subject = "the rows of this run and its output directory"
                require_memory(subject, result_bytes, memory_limit)
        thread_count = execution.workers or get_available_cores()
        if all(task.model.nodes < MIN_PARALLEL_NODES for task in tasks):  # None borrows a core.
            thread_count = min(thread_count, count_networks(tasks).total())
        task_bytes = max((task.memory for task in tasks), default=0)
        require_address_space(result_bytes + task_bytes, thread_count)
        executor = create_executor(tasks, execution)
        if verify and shard_plan.shards > 1 and (network_count := sum(requested.values())):
            definitions = add_reference_values(
                definitions, points, seed, network_count, compute_records
            )
        memory = used_bytes + LIBRARY_BYTES + executor.memory + result_bytes
        remaining, seconds = count_networks(tasks), estimate_total_seconds(tasks)
        seconds += 0 if shard else OUTPUT_SECONDS_PER_POINT * len(requested)
        notes = executor.notes, change_notes
        plan = Plan(requested, remaining, seconds, memory, used_bytes + memory_limit, *notes, shard)
        yield _PreparedRun(
            plan, executor, validator, definitions, shard_plan, [*stale], bool(damage)
        )


def preview_pipeline(
    requests: Sequence[Request],
    seed: int = 1,
    execution: ExecutionConfig | None = None,
    output: OutputConfig | None = None,
    shard: Shard | None = None,
) -> Plan:
    """Validate the arguments as `run_pipeline` does, and return the plan without executing it."""
    seed = validate_integer("seed", seed, 0, MAX_SEED)
    with _prepare_run(
        requests, seed, execution or ExecutionConfig(), output, shard, verify=False
    ) as run:
        return run.plan


@contextlib.contextmanager
def _open_progress_callback(progress: ProgressCallback | bool | None) -> Iterator[ProgressCallback]:
    if progress is True:
        with contextlib.closing(ProgressDisplay(bar=True)) as display:
            yield display
    else:
        yield progress or (lambda status: None)


def _execute_tasks(
    run: _PreparedRun, recorder: Recorder, execution: ExecutionConfig, output: OutputConfig | None
) -> None:
    executor = run.executor
    imports = deque([*TABLE_IMPORTS, *output.preload_modules] if output else [])
    with (
        _open_progress_callback(execution.progress) as report_progress,
        preserve_fingerprints(collect_user_code(executor.tasks)),
    ):
        report_progress(recorder.get_status())
        try:
            with contextlib.closing(
                run.validator.compute(executor.compute, recorder.pending_records.append)
            ) as heartbeats:
                for in_progress_seconds in heartbeats:
                    recorder.process_pending()
                    status = recorder.get_status(in_progress_seconds, executor.compiling)
                    report_progress(status)
                    if imports and status.done:  # Numba has finished its own imports.
                        with shorten_switch_interval():
                            importlib.import_module(imports.popleft())
        finally:
            recorder.commit()


def run_pipeline(
    requests: Sequence[Request],
    seed: int = 1,
    execution: ExecutionConfig | None = None,
    output: OutputConfig | None = None,
    xmin: int | None = None,
    shard: Shard | None = None,
    summarize: bool = True,
) -> Results:
    """Compute the missing part of `requests`, and return all the results in the store.

    If `output` is None, no file is read or written. `xmin` fixes the lower bound of every fit.
    With `shard`, only that shard is computed, and the tables and extra files are left to a merge.
    Unless `summarize`, they are omitted too, and no power law is fitted during the run.
    """
    xmin = validate_xmin(xmin)
    seed, execution = validate_integer("seed", seed, 0, MAX_SEED), execution or ExecutionConfig()
    with (
        _prepare_run(requests, seed, execution, output, shard) as run,
        open_run_store(output.path if output else None, seed) as store,
    ):
        plan, executor = run.plan, run.executor
        command = (output and output.command) or format_sweep_command(
            group_by_point(requests), seed, xmin
        )
        provenance = describe_run(command, execution, executor.hardware) | {"xmin": xmin}
        provenance |= {"shard": str(shard)} if shard else {}
        patterns = output.patterns if output else ()
        final_output = output if summarize and not shard else None
        with store.transaction():
            _retire_definitions(store, run.stale)
            request = run.shard_plan.serialize()
            store.begin_run(run.definitions, plan.requested, request, patterns, provenance)
            if run.is_damaged:
                remove_damaged_rows(store)
        recorder = Recorder(store, plan, executor.tasks, provenance, summarize)
        _execute_tasks(run, recorder, execution, final_output)
        store.merge_overflow()
        results = Results.from_store(store, plan.requested, recorder.fits)
        if final_output:
            write_outputs(results, final_output)
        return results
