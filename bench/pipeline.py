"""Whole sweeps: against the peers, on more cores, on Dask, and the store's time and memory."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import igraph
import numpy as np
import powerlaw
import psutil
from distributed import Client, LocalCluster

import pgpu
from bench import ROOT, build_child_environment
from bench.timing import Settings, Timing, measure_seconds, run_command

REPLICATES, PAIRS = 20, 5
STUDY = pgpu.PlanarGrowth.study()
SMALL_NETWORK_COUNT = 10_000
_SMALL_SWEEP_SCRIPT = f"""
import time, pgpu
model = pgpu.PlanarGrowth(10, 2, 0.5)
pgpu.sweep(model, 20, device="cpu").summary
start = time.perf_counter()
pgpu.sweep(model, {SMALL_NETWORK_COUNT}, device="cpu").summary
print(time.perf_counter() - start)
"""


class Usage(NamedTuple):
    """The seconds that one `pgpu sweep` took. `store` is the time spent in commits."""

    wall: float
    cpu: float
    store: float


def _start_command(*arguments: object) -> subprocess.Popen[bytes]:
    """Start `pgpu` with its output discarded, and do not wait for it."""
    command = [sys.executable, "-m", "pgpu_cli", *map(str, arguments)]
    env = build_child_environment()
    return subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _time_sweep_command(*arguments: object) -> Usage:
    with tempfile.TemporaryDirectory() as directory:
        start = time.perf_counter()
        process = _start_command("sweep", "--device", "cpu", "--out", directory, *arguments)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if process.returncode:
            raise RuntimeError(f"pgpu sweep failed with {arguments}")
        store = pgpu.load(directory).provenance["runs"][-1]["store_seconds"]
    return Usage(wall, usage.ru_utime + usage.ru_stime, store)


@contextlib.contextmanager
def _limit_cores(count: int) -> Iterator[None]:
    """Restrict the threads and processes that this thread starts to `count` cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _time_on_cores(cores: int) -> Usage:
    with _limit_cores(cores):
        return _time_sweep_command()


def _measure_cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def _time_peers(settings: Settings, model: "pgpu.PlanarGrowth") -> float:
    """Return the peers' CPU seconds for one point: one network times REPLICATES, plus the fit."""
    start = time.process_time()
    if settings.baseline_module:
        _, edges = settings.baseline_module.grow(model.n, model.m, model.chi, 1)
    else:
        edges = pgpu.grow(model, device="cpu", engine="exhaustive").edges
    graph = igraph.Graph(model.nodes, edges)
    graph.connected_components()
    graph.transitivity_avglocal_undirected(mode="zero")
    graph.assortativity_degree(directed=False)
    graph.average_path_length(directed=False)
    network = time.process_time() - start
    pooled = np.tile(graph.degree(), REPLICATES)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        options = {"discrete": True, "parameter_ranges": {"alpha": [0, None]}, "verbose": 0}
        fit = _measure_cpu_seconds(lambda: powerlaw.Fit(pooled, **options).power_law.alpha)
    return REPLICATES * network + fit


def _time_default_sweep(settings: Settings) -> Iterator[Timing]:
    _time_peers(settings, pgpu.PlanarGrowth(n=200))
    peers = sum(_time_peers(settings, model) for model in STUDY)
    generator = "external baseline" if settings.baseline_module else "exhaustive engine"
    peer = f"{generator}, igraph and powerlaw"
    note = f"peers: one replicate a point, times {REPLICATES}, with no crossings and no report"
    # Timing noise exceeds the margin over the target, so take the median of several pairs.
    pairs = [(_time_on_cores(1), _time_on_cores(2)) for _ in range(PAIRS)]
    pairs.sort(key=lambda pair: pair[0].wall / pair[1].wall)
    one_core, two_cores = pairs[PAIRS // 2]
    target = 12 if settings.baseline_module else None
    yield Timing("Default sweep, command, CPU seconds", one_core.cpu, peer, peers, target, note)
    ratios = "the median of " + ", ".join(f"{a.wall / b.wall:.2f}" for a, b in pairs)
    yield Timing(
        "Default sweep, command, two cores", two_cores.wall, "one core", one_core.wall, 1.8, ratios
    )
    fraction = f"{two_cores.store / two_cores.wall:.2%} of the time"
    yield Timing(
        "Its commits to the store", two_cores.store, "the whole sweep", two_cores.wall, 50, fraction
    )


def _time_python_sweep(**execution: Any) -> float:
    def run_sweep() -> object:
        return pgpu.sweep(STUDY, REPLICATES // 2, device="cpu", **execution).summary

    warm_up = [pgpu.PlanarGrowth(2000, 2, chi) for chi in (0, 0.5, 1)]
    assert len(pgpu.sweep(warm_up, 50, device="cpu", **execution).summary)
    return measure_seconds(run_sweep, runs=1, warm_up=False)


def _time_dask_sweep(workers: int) -> float:
    os.environ.update(build_child_environment())
    ports = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    cluster = LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", **ports)
    with cluster, Client(cluster) as client:
        return _time_python_sweep(scheduler=client)


def _measure_memory() -> Iterator[Timing]:
    """Poll the resident size, since a child's `ru_maxrss` starts from this process's peak."""
    for replicates in 1000, 10_000:
        with tempfile.TemporaryDirectory() as directory:
            start, peak = time.perf_counter(), 0
            process = _start_command(
                "sweep", "--n", 137, "--replicates", replicates, "--out", directory
            )
            while process.poll() is None:
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
                time.sleep(0.01)
            if process.returncode:
                raise RuntimeError(f"pgpu sweep failed with {replicates} replicates")
            elapsed = time.perf_counter() - start
        yield Timing(
            f"{replicates:,} replicates, n = 137", elapsed, note=f"peak {peak / 1e6:.0f} MB"
        )


def _time_small_sweeps(root: Path) -> tuple[float, float]:
    """Return the seconds for many small networks in the checkout `root`: Python, then command."""
    command, env = [sys.executable, "-c", _SMALL_SWEEP_SCRIPT], build_child_environment(root)
    python_seconds = float(subprocess.check_output(command, cwd=root, env=env))

    def run_sweep(replicates: int = SMALL_NETWORK_COUNT) -> None:
        with tempfile.TemporaryDirectory() as directory:
            options = "--n", 10, "--chi", 0.5, "--device", "cpu", "--out", directory
            run_command("sweep", "--replicates", replicates, *options, root=root)

    run_sweep(20)  # Compile.
    return python_seconds, measure_seconds(run_sweep, runs=1, warm_up=False)


def _compare_small_sweeps(checkout: Path | None) -> Iterator[Timing]:
    baselines = _time_small_sweeps(checkout) if checkout else (None, None)
    rows = zip(("Python", "command"), _time_small_sweeps(ROOT), baselines, strict=True)
    for interface, seconds, baseline in rows:
        description = f"{SMALL_NETWORK_COUNT:,} networks, n = 10, {interface}"
        yield Timing(description, seconds, "other checkout" if baseline else "", baseline, 4)


def collect_timings(settings: Settings) -> Iterator[Timing]:
    yield from _compare_small_sweeps(settings.baseline_checkout)
    _time_sweep_command(
        "--n", 2000, "--m", "1,2", "--chi", "0,0.5,1", "--replicates", 1
    )  # Compile.
    yield from _time_default_sweep(settings)
    one_core, two_cores = (_time_python_sweep(workers=workers) for workers in (1, 2))
    yield Timing(
        "Half the default sweep, Python, two workers", two_cores, "one worker", one_core, 1.8
    )
    yield Timing(
        "The same on two Dask workers", _time_dask_sweep(2), "one worker", _time_dask_sweep(1), 1.8
    )
    yield from _measure_memory()
