"""The report of a sweep of 9 models at 3 sizes, against the same report from another checkout."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench import ROOT, build_child_environment
from bench.timing import Settings, Timing

# Runs in either checkout, so it uses only the six models that every release has, and three custom.
_SCRIPT = """
import dataclasses, pathlib, tempfile, time
import pgpu
from pgpu.reports.sweep import write_report

def define_model(name, make_model):
    namespace = {"name": name, "build": lambda self, key: make_model(self.n).build(key)}
    return dataclasses.make_dataclass(
        name, [("n", int, 100)], bases=(pgpu.Model,), namespace=namespace, frozen=True
    )

factories = [
    pgpu.PlanarGrowth, pgpu.NoGrowth, pgpu.Apollonian, pgpu.Bag,
    lambda n: pgpu.PowerList(n, 2, 2.5), lambda n: pgpu.SmallWorld(n, 4, 0.1),
    define_model("sparse", lambda n: pgpu.PlanarGrowth(n, 1.5)),
    define_model("crossing", lambda n: pgpu.PlanarGrowth(n, 2, 1)),
    define_model("uniform", lambda n: pgpu.Apollonian(n, 0)),
]
models = [factory(n) for factory in factories for n in (200, 500, 1200)]
results = pgpu.sweep(models, 5, workers=1, device="cpu")
results.summary, results.alpha_by_xmin()  # A sweep computes these for its tables.
with tempfile.TemporaryDirectory() as directory:
    start = time.process_time()
    write_report(results, pathlib.Path(directory))
    print(time.process_time() - start)
"""


def _time_report(root: Path) -> float:
    """Return the CPU seconds of the report in a new process, from the checkout at `root`."""
    command, environment = [sys.executable, "-c", _SCRIPT], build_child_environment(root)
    return float(subprocess.check_output(command, cwd=root, env=environment))


def collect_timings(settings: Settings) -> Iterator[Timing]:
    description, seconds = "Report of 9 models at 3 sizes, CPU time", _time_report(ROOT)
    if baseline := settings.baseline_checkout:
        yield Timing(description, seconds, "baseline checkout", _time_report(baseline), 4)
    else:
        yield Timing(description, seconds)
