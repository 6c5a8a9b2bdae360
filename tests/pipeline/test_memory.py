"""The declared memory of every built-in model and measure is an upper bound."""

import dataclasses
import functools
import math
import re
import subprocess
import sys
import tracemalloc

import pytest

import pgpu
from pgpu.measures import MEASURES, get_measure
from pgpu.models import MODELS, get_model_class
from pgpu.models.parameters import get_parameters
from pgpu.pipeline.planning.memory import estimate_planned_bytes, estimate_results_bytes
from pgpu.pipeline.planning.request import ExecutionConfig, Request
from pgpu.pipeline.run import preview_pipeline
from pgpu.store.records import serialize_values
from pgpu.store.results import Results
from pgpu.store.snapshots import load_snapshot
from pgpu.store.tables import write_tables

N = 4000
# Memory that is independent of the network size is covered by `LIBRARY_BYTES`.
FIXED_OVERHEAD_BYTES = 2**16
TYPICAL_MODELS = [
    pgpu.PlanarGrowth(N, 1, 0),
    pgpu.PlanarGrowth(N, 2, 1),
    pgpu.NoGrowth(N, 0.4),
    pgpu.Apollonian(N, 0),
    pgpu.SmallWorld(N, 4, 0, "SmW-"),
    pgpu.Bag(N // 4, 30),
]
EXTREME_MODELS = [
    pgpu.PlanarGrowth(N, 3, 0.9),
    pgpu.PlanarGrowth(N, 1, 0.1),
    pgpu.NoGrowth(N, 2.99),
    pgpu.Apollonian(N, -1),
    pgpu.Apollonian(N, -0.01),
    pgpu.Apollonian(N, -math.inf, True),
    pgpu.PowerList(N, 1, 1.5),
    pgpu.PowerList(N, 1, 5, "RdN-"),
    pgpu.SmallWorld(N, 2, 1),
]


def measure_peak_memory(function):
    """Return the result and peak bytes of `function`. `tracemalloc` covers Numba and NumPy."""
    function()  # Load or compile the code.
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def list_points(model_class):
    first, *_, last = model_class.study() * 2
    points = [dataclasses.replace(point, n=N) for point in (model_class(), first, last)]
    for name, declared in get_parameters(model_class).items():
        values = (False, True) if declared.kind is bool else declared.choices
        points += [dataclasses.replace(points[0], **{name: value}) for value in values]
    return dict.fromkeys(
        points + [each for each in TYPICAL_MODELS + EXTREME_MODELS if type(each) is model_class]
    )


@pytest.mark.parametrize("name", MODELS)
def test_growth_memory_is_within_declared_bound(name):
    violations = []
    for model in list_points(get_model_class(name)):
        for engine in model.engines():
            if engine.device == "cpu":
                _, peak = measure_peak_memory(functools.partial(engine.grow, 1))
                if peak > model.memory() + FIXED_OVERHEAD_BYTES:
                    violations.append(f"{model.label}, {engine.name}: {peak} > {model.memory()}")
    assert not violations, "\n".join(violations)


@functools.cache
def build_network(model):
    return model.build(1)


@pytest.mark.parametrize("name", MEASURES)
def test_measure_memory_is_within_declared_bound(name):
    measure, violations = get_measure(name), []
    for model in (model for model in TYPICAL_MODELS if model.spatial or not measure.spatial):
        net = build_network(model)
        # Use a new copy for each call, because a network caches derived values such as degrees.
        copies = [pgpu.Network(edges=net.edges, nodes=net.nodes, xy=net.xy) for _ in range(2)]
        values, peak = measure_peak_memory(lambda copies=copies: measure.evaluate(copies.pop(), 1))
        if peak > measure.memory(model) + FIXED_OVERHEAD_BYTES:
            violations.append(f"{model.label}: {peak} > {measure.memory(model)}")
        stored = sum(
            len(array.data) + 150 for array in serialize_values({name: values})[1].values()
        )
        if stored > measure.stored(model):
            violations.append(f"{model.label}: stores {stored} > {measure.stored(model)}")
    assert not violations, "\n".join(violations)


@pytest.mark.parametrize(("points", "replicates"), [(1, 300), (150, 1)])
def test_table_memory_is_within_estimate(tmp_path, points, replicates):
    models = [pgpu.PlanarGrowth(30, 1 + k / 100) for k in range(points)]
    pgpu.sweep(models, replicates, measures=MEASURES.keys(), out=tmp_path, shard="0/1", workers=1)
    with load_snapshot(tmp_path) as store:
        _, peak = measure_peak_memory(lambda: write_tables(Results.from_store(store), tmp_path))
        measures = dict.fromkeys(models, tuple(map(get_measure, MEASURES)))
        assert peak < estimate_results_bytes(store)
        assert peak + store.size_bytes < estimate_planned_bytes(
            measures, dict.fromkeys(models, replicates)
        )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_dry_run_estimate_bounds_process_memory(run_pgpu, tmp_path):
    arguments = [
        "sweep",
        "--n=300000",
        "--replicates=2",
        "--measures=clustering,angles",
        "--device=cpu",
    ]
    planned = run_pgpu(*arguments, "--dry-run").stdout
    size, unit = re.search(r"Memory: about (\S+) (.)B", planned).groups()
    # `ru_maxrss` would start from the peak of this process.
    script = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))\n"
    script += "from pgpu_cli.app import main; main()"
    status = subprocess.check_output(
        [sys.executable, "-c", script, *arguments], cwd=tmp_path, text=True
    )
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+) kB", status)[1])
    assert peak < float(size) * {"M": 1e6, "G": 1e9}[unit] < 3 * peak


@pytest.mark.parametrize(("n", "expected_threads"), [(1000, 1), (100_000, 8)])
def test_address_space_includes_borrowed_threads(monkeypatch, n, expected_threads):
    thread_counts = []
    monkeypatch.setattr(
        "pgpu.pipeline.run.require_address_space", lambda _, threads: thread_counts.append(threads)
    )
    preview_pipeline([Request(pgpu.PlanarGrowth(n), 1)], execution=ExecutionConfig(8, "cpu"))
    assert thread_counts == [expected_threads]
