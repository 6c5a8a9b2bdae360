"""Merging ten times the shards, each with as many rows, should take ten times as long at most."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pgpu
from bench.timing import Settings, Timing
from pgpu.pipeline.merge import merge_directories
from pgpu.pipeline.run import OutputConfig

MODELS = [pgpu.Bag(n) for n in range(30, 40)]


def _time_merge(shard_count: int) -> float:
    """Return the CPU seconds to merge `shard_count` shards, with the tables but no report."""
    with tempfile.TemporaryDirectory() as parent:
        directories = [Path(parent, str(index)) for index in range(shard_count)]
        for index, directory in enumerate(directories):
            pgpu.sweep(
                MODELS,
                shard_count,
                out=directory,
                shard=(index, shard_count),
                device="cpu",
                workers=1,
            )
        start = time.process_time()
        merged = merge_directories(
            directories, lambda networks: OutputConfig(Path(parent, "merged"))
        )
        assert len(merged.results.realisations) == shard_count * len(MODELS)
        return time.process_time() - start


def collect_timings(settings: Settings) -> Iterator[Timing]:
    _time_merge(2)  # Load the libraries.
    small_seconds, large_seconds = _time_merge(100), _time_merge(1000)
    yield Timing(
        "Merging 1,000 shards of 10 rows",
        large_seconds,
        "100 shards, times ten",
        10 * small_seconds,
        0.8,
    )
