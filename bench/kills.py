"""Kill sweeps, shards, merges and conversions at random moments, and check that nothing is lost.

Run `python -m bench.kills [KILLS]` in a checkout. It exits with 1 at the first failure. Each child
is forked from this process, which has imported everything, so that kills interrupt the work itself.
"""

import argparse
import contextlib
import dataclasses
import logging
import math
import multiprocessing
import random
import shutil
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pgpu
from pgpu.measures import MANDATORY_MEASURE
from pgpu.pipeline.merge import merge_directories
from pgpu.pipeline.planning.plan import Status
from pgpu.pipeline.planning.request import ExecutionConfig, ProgressCallback
from pgpu.pipeline.run import OutputConfig, run_pipeline
from pgpu.runtime.files import TEMPORARY_PREFIX
from pgpu.store.database import STORE_NAME, Provenance
from pgpu.store.directory import open_run_store
from pgpu.store.overflow import OVERFLOW_NAME, RunStore
from pgpu.store.records import Record
from pgpu.store.shards import Shard
from pgpu.store.snapshots import load_snapshot
from pgpu.store.tables import TABLE_FILES
from pgpu.sweeps import build_sweep_output, build_sweep_requests

MODELS = [pgpu.PlanarGrowth(500, 2, chi) for chi in (0, 0.5)]
REPLICATES, SHARDS = 60, 3
REQUESTS = build_sweep_requests(MODELS, REPLICATES, ["clustering", "path_length"])
_FORK_CONTEXT = multiprocessing.get_context("fork")
_TO_FORMAT_1 = """
CREATE TABLE p AS SELECT points.id, label, name AS model, parameters
    FROM points JOIN definitions d ON d.id = model;
CREATE TABLE m AS SELECT point, replicate, name AS measure, fields
    FROM measures JOIN definitions d ON d.id = measure;
CREATE TABLE a AS SELECT point, name, replicate, dtype, data FROM arrays;
DROP TABLE points; DROP TABLE measures; DROP TABLE arrays;
DROP TABLE definitions; DROP TABLE requests;
ALTER TABLE p RENAME TO points; ALTER TABLE m RENAME TO measures; ALTER TABLE a RENAME TO arrays;
PRAGMA user_version = 1;
"""
Step = Callable[[Path], object]


class Scenario(NamedTuple):
    """An operation to kill, and the way to complete the sweep afterwards."""

    twentieths: int  # Its fraction of the kills.
    run: Step
    finish: Step
    template: Path | None = None  # Copied to the output directory before `run`.


def _build_output(directory: Path, report: bool = False, networks: bool = False) -> OutputConfig:
    output = build_sweep_output(directory, networks)
    return (
        output
        if report
        else dataclasses.replace(output, write_extra_files=None, preload_modules=())
    )


def _run_sweep(
    output: OutputConfig, shard: Shard | None = None, progress: ProgressCallback | None = None
) -> None:
    execution = ExecutionConfig(workers=random.randint(1, 3), device="cpu", progress=progress)
    run_pipeline(REQUESTS, 1, execution, output, shard=shard)


def _run_locked_sweep(directory: Path) -> None:
    """Hold a lock until the work is done, so that every network passes through the overflow."""
    reader = sqlite3.connect(":memory:", check_same_thread=False)

    def hold_lock(status: Status) -> None:
        if status.done == status.total:
            threading.Timer(0.3, reader.close).start()
        elif not reader.in_transaction:
            reader.execute("ATTACH ? AS held", [str(directory / STORE_NAME)])
            reader.execute("BEGIN").execute("SELECT * FROM held.sweep")

    _run_sweep(_build_output(directory), progress=hold_lock)


def _migrate_store(directory: Path) -> None:
    with open_run_store(directory, 1):
        pass


def _build_scenarios(scratch: Path) -> dict[str, Scenario]:
    shards, old = [scratch / "shards" / str(index) for index in range(SHARDS)], scratch / "old"
    for index, directory in enumerate(shards):
        _run_sweep(_build_output(directory, networks=True), Shard(index, SHARDS))
    _run_sweep(_build_output(old), Shard(0, 1))
    with contextlib.closing(sqlite3.connect(old / STORE_NAME)) as database:
        database.executescript(_TO_FORMAT_1)

    def run_sweep(directory: Path) -> None:
        _run_sweep(_build_output(directory))

    def run_with_report(directory: Path) -> None:
        _run_sweep(_build_output(directory, report=True))

    def run_shard(directory: Path) -> None:
        _run_sweep(_build_output(directory, networks=True), Shard(0, SHARDS))

    def merge_shards(directory: Path, inputs: Sequence[Path] = shards) -> None:
        merged = merge_directories(
            inputs, lambda networks: _build_output(directory, networks=networks)
        )
        if merged.missing.networks or len(list(directory.glob("networks/*"))) != 2 * REPLICATES:
            sys.exit("A merge lacks networks, or left temporary files among them")

    def finish_shard(directory: Path) -> None:
        run_shard(directory)
        merge_shards(directory, [directory.rename(directory.with_name("shard")), *shards[1:]])

    return {
        "sweep": Scenario(4, run_sweep, run_sweep),
        "sweep with its report": Scenario(1, run_with_report, run_with_report),
        "sweep under another program's lock": Scenario(2, _run_locked_sweep, run_sweep),
        "shard": Scenario(4, run_shard, finish_shard),
        "merge": Scenario(5, merge_shards, merge_shards),
        "conversion from format 1": Scenario(4, _migrate_store, run_sweep, old),
    }


def _count_stored(directory: Path) -> int:
    with load_snapshot(directory) as store:
        return 0 if store.is_uninitialized else store.count_points_and_networks()[1]


def _run_and_kill(step: Step, directory: Path, timeout: float | None) -> bool:
    """Run `step`, kill it after `timeout`, and check the commits. Return whether it was killed."""
    committed, add = _FORK_CONTEXT.RawValue("q", _count_stored(directory)), RunStore.add_records

    def add_and_count(store: RunStore, records: Sequence[Record], provenance: Provenance) -> None:
        add(store, records, provenance)
        committed.value += sum(MANDATORY_MEASURE in record.fields for record in records)

    def run_child() -> None:
        with mock.patch.object(RunStore, "add_records", add_and_count):
            step(directory)

    (process := _FORK_CONTEXT.Process(target=run_child)).start()
    process.join(timeout)
    process.kill()
    process.join()
    if process.exitcode not in (0, -signal.SIGKILL):
        sys.exit(f"A run failed with exit code {process.exitcode}")
    if _count_stored(directory) < committed.value:
        sys.exit(
            f"{committed.value} networks were committed, and {_count_stored(directory)} are left"
        )
    return bool(process.exitcode)


def _get_interrupted_stage(directory: Path) -> str:
    if list(directory.glob("*-journal")):
        return "in a commit"
    if list(directory.rglob(f"{TEMPORARY_PREFIX}*")):
        return "in a file"
    return "with an overflow" if (directory / OVERFLOW_NAME).exists() else "elsewhere"


def _read_files(directory: Path, pattern: str) -> dict[Path, bytes]:
    return {
        p.relative_to(directory): p.read_bytes() for p in directory.glob(pattern) if p.is_file()
    }


def _read_tables(directory: Path) -> list[bytes]:
    return [(directory / name).read_bytes() for name in TABLE_FILES if name != "provenance.json"]


def _run_scenario(
    scenario: Scenario, kill_count: int, scratch: Path, tables: list[bytes]
) -> Counter[str]:
    """Kill `scenario` `kill_count` times, and count the stages that the kills interrupted."""
    stages, duration = Counter[str](), None
    while stages.total() < kill_count:
        with tempfile.TemporaryDirectory(dir=scratch) as parent:
            directory = Path(parent, "out")
            if scenario.template:
                shutil.copytree(scenario.template, directory)
            if duration is None:
                start = time.monotonic()
                _run_and_kill(scenario.run, directory, None)
                duration = time.monotonic() - start
                continue
            # A resumed run may be killed too.
            for _ in range(min(random.randint(1, 4), kill_count - stages.total())):
                if not _run_and_kill(scenario.run, directory, random.uniform(0, duration)):
                    break
                stages[_get_interrupted_stage(directory)] += 1
            scenario.finish(directory)
            if _read_tables(directory) != tables:
                sys.exit("The tables differ from the unbroken run's")
    return stages


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.kills", description=__doc__)
    parser.add_argument("kills", nargs="?", type=int, default=300)
    kill_count, total = parser.parse_args().kills, 0
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        _run_sweep(_build_output(scratch / "unbroken", report=True))
        scenarios, tables = _build_scenarios(scratch), _read_tables(scratch / "unbroken")
        inputs = _read_files(scratch, "shards/**/*")
        for title, scenario in scenarios.items():
            stages = _run_scenario(
                scenario, math.ceil(kill_count * scenario.twentieths / 20), scratch, tables
            )
            breakdown = ", ".join(f"{count} {stage}" for stage, count in stages.most_common())
            print(f"{stages.total():4} of a {title}: {breakdown}", flush=True)
            total += stages.total()
        if _read_files(scratch, "shards/**/*") != inputs:
            sys.exit("A merge changed its inputs")
    print(f"{total} kills. Nothing was lost, and all ended with the unbroken run's tables.")


if __name__ == "__main__":
    main()
