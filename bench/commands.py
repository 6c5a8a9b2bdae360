"""Each command from start to exit: start-up, first-run compilation, writing and drawing."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import ROOT
from bench.timing import Settings, Timing, measure_seconds, run_command

COMMANDS = [
    "sweep --n 137 --m 1.3 --chi 0,0.45 --replicates 3",
    "sweep --n 3e5 --m 1.3 --replicates 2",
    "sweep --model apollonian --n 3e5 --beta 0.4 --replicates 2",
    "reproduce --quick",
    "reproduce",
]


def _run_in_new_directory(command: str, root: Path = ROOT, **environment: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        run_command(*command.split(), "--out", Path(directory, "out"), root=root, **environment)


def _time_default_sweeps(root: Path) -> tuple[float, float]:
    """Return the default sweep's time with an empty compile cache, and with a full one."""
    with tempfile.TemporaryDirectory() as cache:
        sweep = partial(_run_in_new_directory, "sweep", root, NUMBA_CACHE_DIR=cache)
        return measure_seconds(sweep, 1, warm_up=False), measure_seconds(sweep, 3, warm_up=False)


def collect_timings(settings: Settings) -> Iterator[Timing]:
    interpreter_seconds = measure_seconds(
        partial(subprocess.run, [sys.executable, "-c", "pass"], check=True)
    )
    yield Timing(
        "`pgpu --help`",
        measure_seconds(partial(run_command, "--help")),
        note=f"Python: {interpreter_seconds:.2g} s",
    )
    yield Timing("`pgpu doctor`", measure_seconds(partial(run_command, "doctor"), 1))
    own_seconds = _time_default_sweeps(ROOT)
    baseline_seconds = (
        _time_default_sweeps(settings.baseline_checkout)
        if settings.baseline_checkout
        else (None, None)
    )
    for label, elapsed, baseline in zip(
        ("first run, which compiles", "later runs"), own_seconds, baseline_seconds, strict=True
    ):
        yield Timing(
            f"`pgpu sweep`, {label}", elapsed, "other checkout" if baseline else "", baseline, 2
        )
    with tempfile.TemporaryDirectory() as cache:
        doctor = partial(run_command, "doctor", NUMBA_CACHE_DIR=cache)
        yield Timing(
            "`pgpu doctor`, first run, which compiles", measure_seconds(doctor, 1, warm_up=False)
        )
    for command in COMMANDS:
        # `reproduce --quick` has already compiled the code of the full `reproduce`.
        elapsed = measure_seconds(
            partial(_run_in_new_directory, command), 1, warm_up=command != "reproduce"
        )
        yield Timing(f"`pgpu {command}`", elapsed)
