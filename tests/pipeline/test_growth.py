import subprocess
import sys
import threading

import numpy as np
import pytest

import pgpu
from pgpu.measures.custom import resolve_measure
from pgpu.models.base import GpuEngine
from pgpu.pipeline.execution.user_code import compute_in_process
from pgpu.pipeline.planning.engines import ENGINES, select_cpu_engine, select_gpu_engine
from pgpu.pipeline.planning.tasks import Task
from pgpu.runtime import cores


def test_ensemble_matches_grow():
    model = pgpu.PlanarGrowth(n=400, m=2, chi=0.3)
    edge_lists = [net.edges.tobytes() for net in pgpu.ensemble(model, replicates=20, seed=4)]
    assert len(set(edge_lists)) == 20
    assert edge_lists == [
        pgpu.grow(model, 4, k, engine="exhaustive").edges.tobytes() for k in range(20)
    ]


def test_points_and_seeds_are_independent():
    models = [pgpu.PlanarGrowth(n, m, chi) for n in (5, 6) for m in (1, 2) for chi in (0, 1)]
    first_positions = [pgpu.grow(model, seed).xy[0] for model in models for seed in (1, 2)]
    assert len(np.unique(first_positions)) == 32


@pytest.mark.parametrize("chi", [0, 0.5, 0.999999, 1])
def test_auto_avoids_exhaustive_engine_for_large_networks(chi):
    model = pgpu.PlanarGrowth(10**6, 2, chi)
    assert select_cpu_engine(model, "auto").name == "indexed"
    assert getattr(select_gpu_engine(model, "auto"), "name", "") != "exhaustive"


def test_fastest_allowed_gpu_engine_is_selected(monkeypatch):
    def select_among(*specs):
        engines = [GpuEngine(name, cost, *[None] * 3, auto) for name, cost, auto in specs]
        monkeypatch.setattr(pgpu.PlanarGrowth, "engines", lambda self: engines)
        return [getattr(select_gpu_engine(pgpu.PlanarGrowth(), e), "name", None) for e in ENGINES]

    assert select_among(("exhaustive", 2, True), ("indexed", 1, True))[:2] == [
        "indexed",
        "exhaustive",
    ]
    assert select_among(("exhaustive", 2, True), ("indexed", 1, False))[0] == "exhaustive"
    assert select_among(("exhaustive", np.inf, True), ("indexed", np.inf, True)) == [None] * 3


def list_worker_threads():
    return [thread for thread in threading.enumerate() if thread.name == "pgpu"]


@pytest.mark.parametrize("leave", ["break", "interrupt"])
def test_early_exit_cancels_running_threads(leave, monkeypatch):
    """Every replicate except the first runs forever."""
    model, started, build = pgpu.PlanarGrowth(10**4), threading.Event(), pgpu.PlanarGrowth.build

    def build_forever(self, key):
        if key == model.key(1, 0):
            started.wait(5)
            return build(self, key)
        started.set()
        while True:
            build(self, key)

    def interrupt(status):
        if started.is_set():
            raise KeyboardInterrupt

    pgpu.grow(model)
    monkeypatch.setattr(pgpu.PlanarGrowth, "build", build_forever)
    if leave == "break":
        for _ in pgpu.ensemble(model, device="cpu"):
            assert list_worker_threads()
            break
    else:
        with pytest.raises(KeyboardInterrupt):
            pgpu.sweep(model, measures=[], device="cpu", workers=2, progress=interrupt)
    for thread in list_worker_threads():
        thread.join(30)
    assert not list_worker_threads()


def test_unexhausted_ensemble_does_not_block_exit():
    script = """
import pgpu
build, model = pgpu.PlanarGrowth.build, pgpu.PlanarGrowth(10**4)
def endless(self, key):
    while key != model.key(1, 0):
        build(self, key)
    return build(self, key)
pgpu.PlanarGrowth.build = endless
next(kept := pgpu.ensemble(model, device="cpu"))
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=200)


@pytest.mark.parametrize(
    "invalid",
    [
        {"seed": -1},
        {"workers": 0},
        {"replicates": 0},
        {"device": "tpu"},
        {"engine": "fast"},
        {"model": "planar"},
    ],
)
def test_invalid_argument_raises_before_iteration(invalid):
    with pytest.raises(pgpu.ParameterError, match=f"^{next(iter(invalid))} must"):
        pgpu.ensemble(**{"model": pgpu.PlanarGrowth(n=5)} | invalid)


@pytest.fixture
def borrowed_counts(monkeypatch):
    """Record the number of idle cores at the start of each planar network, on 5 cores."""
    counts, build = [], pgpu.PlanarGrowth.build

    def count_and_build(self, key, **options):
        with cores.borrow_idle_cores() as count:
            counts.append(count)
        return build(pgpu.PlanarGrowth(5), key)

    monkeypatch.setattr(pgpu.PlanarGrowth, "build", count_and_build)
    monkeypatch.setattr(cores, "get_available_cores", lambda: 5)
    return counts


@pytest.mark.parametrize(("workers", "idle_count"), [(None, 4), (1, 0), (8, 7)])
def test_one_network_can_borrow_every_worker(borrowed_counts, workers, idle_count):
    model = pgpu.PlanarGrowth(10**5)
    pgpu.grow(model, workers=workers)
    pgpu.sweep(model, 1, measures=[], workers=workers)
    assert borrowed_counts == [idle_count] * 2


def test_user_code_that_grows_networks_stays_on_its_core(borrowed_counts):
    def count_nodes(net):
        model = pgpu.PlanarGrowth(10**5)
        return pgpu.grow(model).nodes + sum(other.nodes for other in pgpu.ensemble(model, 2))

    task = Task(pgpu.Bag(5), 1, range(1), (resolve_measure(count_nodes),))
    assert len(list(compute_in_process(task, "auto"))) == 1
    assert borrowed_counts == [0] * 3


def test_batched_rows_equal_the_measures_of_each_network():
    models = [pgpu.PlanarGrowth(10, 1.5, chi) for chi in (0, 0.5)]
    results = pgpu.sweep(models, 120, workers=2, device="cpu")
    for model in models:
        networks = [pgpu.grow(model, 1, replicate) for replicate in range(120)]
        for name in "path_length", "crossings", "clustering":
            assert results.rows(model)[name].tolist() == list(map(getattr(pgpu, name), networks))
