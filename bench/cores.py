"""Grow one large network on every core, against one core and the optional other checkout."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench import ROOT, build_child_environment
from bench.timing import Settings, Timing
from pgpu.runtime.limits import get_available_cores

# Prints the wall time and a digest. It uses only the API that every release has.
_TIMER = """
import hashlib, os, sys, time
if core_count := int(sys.argv[1]):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:core_count])
import pgpu
pgpu.grow(pgpu.PlanarGrowth(60_000, 2, 0.5), device="cpu")
start_time = time.perf_counter()
net = pgpu.grow(pgpu.PlanarGrowth(10**6, 2, 0.5), device="cpu")
print(time.perf_counter() - start_time, hashlib.sha256(net.edges.tobytes()).hexdigest())
"""


def _time_growth(root: Path, core_count: int) -> tuple[float, str]:
    """Return the seconds and the edges' digest, on `core_count` cores, or on all if it is 0."""
    command, env = [sys.executable, "-c", _TIMER, str(core_count)], build_child_environment(root)
    seconds, digest = subprocess.check_output(command, cwd=root, env=env, text=True).split()
    return float(seconds), digest


def collect_timings(settings: Settings) -> Iterator[Timing]:
    description = f"n = 1,000,000, m = 2, χ = 0.5, on {get_available_cores()} cores"
    seconds, digest = _time_growth(ROOT, 0)
    baselines = {"one core": (ROOT, 1)}
    if settings.baseline_checkout:
        baselines["other checkout"] = settings.baseline_checkout, 0
    for name, (root, core_count) in baselines.items():
        baseline_seconds, baseline_digest = _time_growth(root, core_count)
        if baseline_digest != digest:
            raise RuntimeError(f"the network differs from that of {name}")
        yield Timing(description, seconds, name, baseline_seconds, 1.4, "equal edges")
