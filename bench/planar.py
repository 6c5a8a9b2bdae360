"""Time planar growth against the exhaustive engine, NetworKit and the optional baselines."""

import statistics
import subprocess
import sys
import tracemalloc
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import networkit

import pgpu
from bench import ROOT, build_child_environment
from bench.timing import Settings, Timing, measure_seconds

Case = tuple[int, float, float, int]  # n, m, χ and the seed.

# Prints the CPU time of each case. It uses only the API that every release has.
_TIMER = """
import ast, os, sys, time
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import pgpu
for n, m, chi, seed in ast.literal_eval(sys.argv[1]):
    for size in (100, min(n, 10_000)):
        pgpu.grow(pgpu.PlanarGrowth(size, m, chi), device="cpu")
    began = time.process_time()
    pgpu.grow(pgpu.PlanarGrowth(n, m, chi), seed, device="cpu")
    print(time.process_time() - began)
"""


def _time_in_checkout(root: Path, *cases: Case) -> list[float]:
    command, env = [sys.executable, "-c", _TIMER, repr(cases)], build_child_environment(root)
    return list(map(float, subprocess.check_output(command, cwd=root, env=env).split()))


def _time_with_crossings(baseline: Path | None) -> Iterator[Timing]:
    """Time growth at 0 < χ < 1, and in the `baseline` checkout too if there is one."""

    def time_case(description: str, target: float, *cases: Case) -> Timing:
        own_seconds = statistics.geometric_mean(_time_in_checkout(ROOT, *cases))
        if baseline is None:
            return Timing(description, own_seconds)
        baseline_seconds = statistics.geometric_mean(_time_in_checkout(baseline, *cases))
        return Timing(description, own_seconds, "other checkout", baseline_seconds, target)

    if baseline:
        series = [(10_000, 2, chi / 10, seed) for chi in range(1, 10) for seed in (1, 2)]
        yield time_case("n = 10,000, m = 2, χ = 0.1 … 0.9, geometric mean", 3, *series)
    yield time_case("n = 100,000, m = 3, χ = 0.97", 2, (10**5, 3, 0.97, 1))
    yield (large := time_case("n = 1,000,000, m = 2, χ = 0.5", 5, (10**6, 2, 0.5, 1)))
    (tenth,) = _time_in_checkout(ROOT, (10**5, 2, 0.5, 1))
    yield Timing(large.description, large.seconds, "15 of n = 100,000", 15 * tenth, 1)
    seeds = _time_in_checkout(ROOT, *((10**5, 3, 1e-9, seed) for seed in range(1, 6)))
    description = "n = 100,000, m = 3, χ = 10⁻⁹, seed 1, whose hull stays small"
    yield Timing(description, seeds[0], "3 of the median seed", 3 * statistics.median(seeds), 1)


def _time_growth(n: int, m: float, chi: float, engine: str = "auto", runs: int = 3) -> float:
    model, seeds = pgpu.PlanarGrowth(n, m, chi), count(20270)
    pgpu.grow(pgpu.PlanarGrowth(min(n, 200), m, chi), device="cpu", engine=engine)
    return measure_seconds(
        lambda: pgpu.grow(model, next(seeds), 0, "cpu", engine, workers=1), runs, warm_up=False
    )


def _time_peer(settings: Settings, n: int, m: float, chi: float) -> tuple[str, float]:
    if settings.baseline_module is None:
        return "exhaustive engine", _time_growth(n, m, chi, "exhaustive", runs=1)
    grow, seeds = settings.baseline_module.grow, count()
    grow(50, m, chi, 0)
    return "external baseline", measure_seconds(lambda: grow(n, m, chi, next(seeds)), warm_up=False)


def _measure_bytes_per_node(n: int, m: float, chi: float) -> str:
    tracemalloc.start()
    pgpu.grow(pgpu.PlanarGrowth(n, m, chi), device="cpu", workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / n:.0f} bytes a node allocated"


def collect_timings(settings: Settings) -> Iterator[Timing]:
    def time_case(n: int, m: float, chi: float, target: float | None = None) -> Timing:
        own_seconds, peer = _time_growth(n, m, chi, runs=7), _time_peer(settings, n, m, chi)
        description = f"n = {n:,}, m = {m}, χ = {chi}"
        return Timing(description, own_seconds, *peer, target if settings.baseline_module else None)

    for integer_m, target in (1, 40), (2, 200), (3, 400):
        yield time_case(10_000, integer_m, 0, target)
    series = [time_case(10_000, 2, chi / 10) for chi in range(1, 10)]
    yield Timing(
        "n = 10,000, m = 2, χ = 0.1 … 0.9",
        statistics.geometric_mean(t.seconds for t in series),
        series[0].peer,
        statistics.geometric_mean(t.peer_seconds or 0 for t in series),
        6 if settings.baseline_module else None,
        "geometric means",
    )
    for m, chi in (1.3, 0), (1.3, 0.35), (3, 0.97), (2, 0.999):
        yield time_case(10_000, m, chi, 2)
    for chi in 0, 0.45:
        yield time_case(137, 2.2, chi)
    yield from _time_with_crossings(settings.baseline_checkout)
    networkit.setNumberOfThreads(1)
    generator = partial(networkit.generators.BarabasiAlbertGenerator, 2, 10**6)
    peer = "NetworKit Barabási–Albert", measure_seconds(lambda: generator().generate(), runs=5)
    memory = _measure_bytes_per_node(10**6, 2, 0)
    yield Timing(
        "n = 1,000,000, m = 2, χ = 0", _time_growth(10**6, 2, 0, runs=5), *peer, 1 / 4, memory
    )
    yield Timing("n = 1,000,000, m = 2, χ = 1", _time_growth(10**6, 2, 1), *peer, 2)
    yield Timing("n = 1,000,000, m = 1.3, χ = 0", _time_growth(10**6, 1.3, 0))
    yield Timing("n = 10,000,000, m = 2, χ = 0", _time_growth(10**7, 2, 0, runs=1))
