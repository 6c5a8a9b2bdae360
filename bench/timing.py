"""Time pgpu and a peer in the same run."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from bench import ROOT, build_child_environment


@dataclass(frozen=True)
class Settings:
    """The optional baselines of a run.

    baseline_module: defines `grow(n, m, chi, seed)` and `no_growth(n, m, seed)`.
    baseline_checkout: another checkout of pgpu, such as the last release.
    """

    baseline_module: ModuleType | None = None
    baseline_checkout: Path | None = None


@dataclass(frozen=True)
class Timing:
    """One row of the table. `target` is the minimum acceptable `peer_seconds / seconds`."""

    description: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None
    note: str = ""


def measure_seconds(function: Callable[[], object], runs: int = 3, warm_up: bool = True) -> float:
    """Return the median wall time of `runs` calls, after one untimed call if `warm_up`."""
    if warm_up:
        function()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def run_command(*arguments: object, root: Path = ROOT, **environment: str) -> None:
    """Run `pgpu` in a new process, as a user would, from the checkout at `root`."""
    env = build_child_environment(root) | environment
    command = [sys.executable, "-m", "pgpu_cli", *map(str, arguments)]
    subprocess.run(command, cwd=root, env=env, check=True, capture_output=True)
