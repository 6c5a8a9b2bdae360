"""Merge the output directories of shards, or of any sweeps with the same seed.

The inputs are first merged in memory, so that every conflict is detected before anything is
written. The result is then added to the output's store in one transaction.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pgpu.errors import ParameterError, PgpuError
from pgpu.fitting.value_counts import validate_xmin
from pgpu.pipeline.planning.memory import estimate_results_bytes
from pgpu.pipeline.planning.request import ExecutionConfig
from pgpu.pipeline.recording.provenance import describe_run
from pgpu.pipeline.run import OutputConfig, write_outputs
from pgpu.runtime.files import LOCK_NAME, validate_path, validate_writable_directory
from pgpu.runtime.limits import get_available_memory, require_address_space, require_memory
from pgpu.store.damage import remove_damaged_rows
from pgpu.store.database import STORE_NAME, Provenance, Store
from pgpu.store.directory import (
    inspect_directory,
    open_run_store,
    validate_stream_version,
)
from pgpu.store.merging import ConflictError, merge_store
from pgpu.store.results import Results
from pgpu.store.saved_networks import (
    NETWORK_FILE_PATTERN,
    copy_networks,
    is_same_network,
    iter_saved_networks,
)
from pgpu.store.schema import UNKNOWN_VERSION
from pgpu.store.shards import MissingWork
from pgpu.store.snapshots import load_snapshot

type DirectoryPath = str | os.PathLike[str]


class MergeResult(NamedTuple):
    """The outcome of a merge. `notes` describes what was skipped or could not be verified."""

    results: Results
    missing: MissingWork
    notes: list[str]


def _deduplicate_runs(runs: Iterable[Provenance]) -> list[Provenance]:
    """Return the most recent provenance entry of each of `runs`, ordered by start time."""
    by_duration = sorted(runs, key=lambda run: run.get("seconds", 0))
    latest_by_id = {run.get("id") or json.dumps(run): run for run in by_duration}
    return sorted(latest_by_id.values(), key=lambda run: run.get("started", ""))


def _resolve_inputs(directories: DirectoryPath | Iterable[DirectoryPath], out: Path) -> list[Path]:
    inputs = (
        directories
        if isinstance(directories, Iterable) and not isinstance(directories, str)
        else [directories]
    )
    paths = {os.path.realpath(path): path for path in (validate_path("folders", f) for f in inputs)}
    # A glob such as `runs/*` also matches the output directory of an earlier merge.
    if paths.pop(os.path.realpath(out), None):
        with load_snapshot(out) as snapshot:
            runs = [] if snapshot.is_uninitialized else snapshot.get_runs()
        if runs and not any("merged" in run for run in runs):
            problem = "is an input of the merge, and inputs are never modified"
            raise ParameterError("out", f"{out} {problem}; choose another directory")
    for path in paths.values():
        if not path.is_dir():
            raise PgpuError(f"cannot merge {path}: it is not a directory")
        if not any((path / n).exists() for n in (STORE_NAME, LOCK_NAME)) and any(path.iterdir()):
            raise PgpuError(f"cannot merge {path}: it holds no sweep ({STORE_NAME} is missing)")
    return list(paths.values())


def _validate_merge_output(output: OutputConfig, seed: int) -> None:
    try:
        with inspect_directory(output.path, seed, output.patterns):
            pass
    except ParameterError as error:
        if error.parameter != "seed":
            raise
        problem = f"has a different seed from the inputs, whose seed is {seed}"
        raise ParameterError("out", f"{output.path} {problem}; choose another directory") from None


@dataclass
class _MergeAccumulator:
    """The inputs merged so far. `network_files` maps a relative path to its source file."""

    store: Store
    directories: list[Path] = field(default_factory=list)
    empty_directories: list[Path] = field(default_factory=list)
    runs: list[Provenance] = field(default_factory=list)
    xmin_values: set[int | None] = field(default_factory=set)
    network_files: dict[Path, Path] = field(default_factory=dict)

    def add_directory(self, directory: Path) -> None:
        with load_snapshot(directory) as other:
            if other.is_uninitialized or not (runs := other.get_runs()):
                self.empty_directories.append(directory)
                return
            validate_stream_version(other, directory)
            if damage := remove_damaged_rows(other):
                remedy = "Run its sweep again, which recomputes them"
                raise PgpuError(f"cannot merge {directory}: it is damaged in {damage}. {remedy}")
            if self.store.is_uninitialized:
                self.store.initialize(*other.get_seed_and_stream_version())
            seed, _ = other.get_seed_and_stream_version()
            expected_seed, _ = self.store.get_seed_and_stream_version()
            try:
                if seed != expected_seed:
                    raise ConflictError(f"it was made with seed {seed} instead of {expected_seed}")
                merge_store(self.store, other)
                if NETWORK_FILE_PATTERN in other.get_output_patterns():
                    self.add_network_files(directory)
            except ConflictError as conflict:
                earlier = self.directories[0] if len(self.directories) == 1 else "earlier inputs"
                raise PgpuError(f"cannot merge {directory} with {earlier}: {conflict}") from None
        self.directories.append(directory)
        self.runs += runs
        self.xmin_values.add(runs[-1].get("xmin"))

    def add_network_files(self, directory: Path) -> None:
        for name, path in iter_saved_networks(directory):
            first = self.network_files.setdefault(name, path)
            if first != path and not is_same_network(first, path):
                raise ConflictError(f"{path} differs from {first}")

    def iter_notes(self, xmin: int | None) -> Iterator[str]:
        for directory in self.empty_directories:
            yield f"{directory} has no results yet."
        for definition in self.store.get_definitions():
            if definition.version == UNKNOWN_VERSION:
                yield (
                    f"Format 1 did not record the code of the {definition.kind} {definition.name}."
                    " Its values were merged without checking that one version computed them."
                )
        if xmin is None and len(self.xmin_values) > 1:
            yield "The inputs have different xmin values, so each fit selects its own."


def merge_directories(
    directories: DirectoryPath | Iterable[DirectoryPath],
    build_output: Callable[[bool], OutputConfig],
    xmin: int | None = None,
    report_progress: Callable[[int, int], object] = lambda done, total: None,
) -> MergeResult:
    """Merge `directories`, and write the tables of the result.

    build_output: returns the output configuration, given whether the inputs have saved networks.
    xmin: the fixed xmin of the fits. The default is the value that the inputs share.
    report_progress: called with the number of directories read so far, and their total.
    """
    xmin, out, memory_limit = validate_xmin(xmin), build_output(False).path, get_available_memory()
    validate_writable_directory(out)
    paths = _resolve_inputs(directories, out)
    with Store(None) as store:
        accumulator = _MergeAccumulator(store)
        for done, path in enumerate(paths, 1):
            accumulator.add_directory(path)
            require_memory(f"the rows of {done:,} directories", store.size_bytes, memory_limit)
            report_progress(done, len(paths))
        if store.is_uninitialized:
            raise PgpuError("there is nothing to merge: no input directory holds a sweep")
        require_memory("the merged rows", estimate_results_bytes(store), memory_limit)
        require_address_space(estimate_results_bytes(store), threads=0)
        notes, seed = list(accumulator.iter_notes(xmin)), store.get_seed_and_stream_version()[0]
        if xmin is None and len(accumulator.xmin_values) == 1:
            (xmin,) = accumulator.xmin_values
        output = build_output(bool(accumulator.network_files))
        _validate_merge_output(output, seed)
        with open_run_store(out, seed) as target:
            try:
                with target.transaction():
                    if damage := remove_damaged_rows(target):
                        notes.append(f"Removed from {out}, as damaged: {damage}.")
                    merge_store(target, store)
                    accumulator.add_network_files(out)
                    missing = MissingWork.from_store(target)
                    provenance = describe_run("", ExecutionConfig(), {}) | {"xmin": xmin}
                    provenance |= {
                        "merged": len(accumulator.directories),
                        "missing": missing._asdict(),
                    }
                    target.register_outputs(output.patterns)
                    target.set_runs(
                        [*_deduplicate_runs(target.get_runs() + accumulator.runs), provenance]
                    )
            except ConflictError as conflict:
                raise PgpuError(f"cannot merge the inputs into {out}: {conflict}") from None
            store.close()
            copy_networks(accumulator.network_files, out)
            write_outputs(results := Results.from_store(target), output)
    return MergeResult(results, missing, notes)
