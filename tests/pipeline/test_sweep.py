import math
import threading
import time

import igraph
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pgpu
from pgpu.errors import PlacementError, UndefinedError
from pgpu.pipeline.execution import machine, thread_pool
from pgpu.pipeline.planning.request import Request
from pgpu.pipeline.planning.tasks import Job, Task
from pgpu.pipeline.run import run_pipeline

PLANAR, CROSSED = pgpu.PlanarGrowth(150, 1.5), pgpu.PlanarGrowth(150, 2, 0.5)
RING = pgpu.SmallWorld(20, 2, 0)


def run_sweep(models, replicates=3, **options):
    return pgpu.sweep(models, replicates, **{"device": "cpu"} | options)


def test_rows_match_networks_from_grow():
    results = run_sweep([PLANAR, CROSSED], seed=7)
    assert list(results.realisations)[:7] == [
        "model",
        "n",
        "m",
        "chi",
        "region",
        "seed",
        "replicate",
    ]
    assert set(results.realisations.seed) == set(results.summary.seed) == {7}
    assert len(results.realisations) == 6
    for row in results.realisations.itertuples():
        model = pgpu.PlanarGrowth(row.n, row.m, row.chi)
        net = pgpu.grow(model, seed=7, replicate=row.replicate, device="cpu")
        graph = igraph.Graph(net.nodes, net.edges)
        assert (row.nodes, row.edges, row.components) == (160, graph.ecount(), 1)
        assert (row.max_degree, row.crossings) == (graph.maxdegree(), pgpu.crossings(net))
        assert row.clustering == pytest.approx(graph.transitivity_avglocal_undirected("zero"))
        assert row.assortativity == pytest.approx(graph.assortativity_degree())
        assert row.path_length == pytest.approx(graph.average_path_length())
        assert np.array_equal(results.arrays(model)[row.replicate], np.bincount(graph.degree()))


def test_summary_pools_degrees_and_averages_rows():
    results = run_sweep(CROSSED, 5)
    (row,) = results.summary.itertuples()
    degrees = np.concatenate([net.degrees for net in pgpu.ensemble(CROSSED, 5, device="cpu")])
    fit = pgpu.fit_power_law(degrees)
    assert np.array_equal(results.histogram(CROSSED), np.bincount(degrees))
    assert results.fit(CROSSED) == fit
    assert (row.alpha, row.alpha_sigma, row.xmin) == (fit.alpha, fit.sigma, fit.xmin)
    assert (row.replicates, row.n_tail, row.ks) == (5, fit.n_tail, fit.ks)
    assert row.clustering_mean == pytest.approx(results.realisations.clustering.mean())
    assert row.clustering_sd == pytest.approx(results.realisations.clustering.std())


def test_replicates_are_distinct_and_independent_of_other_points():
    alone = run_sweep(CROSSED, 20, workers=1).realisations
    combined = run_sweep([RING, CROSSED, PLANAR, CROSSED], 21, workers=5, engine="exhaustive")
    assert not alone.duplicated(["path_length", "clustering"]).any()
    assert_frame_equal(combined.select([CROSSED], 20).realisations, alone, check_exact=True)
    assert combined.models == [PLANAR, CROSSED, RING]


def test_undefined_values_are_excluded_from_statistics():
    results = run_sweep(RING)
    (row,) = results.summary.itertuples()
    assert (row.assortativity_count, row.clustering_count) == (0, 3)
    assert math.isnan(row.assortativity_mean)
    assert math.isnan(row.alpha)
    with pytest.raises(UndefinedError, match="all"):
        results.fit(RING)


def test_insufficient_position_precision_sets_note_column():
    rows = run_sweep(pgpu.Apollonian(2000, -1), 1, measures=["crossings"]).realisations
    assert rows.crossings.isna().all()
    assert rows.crossings_note.str.len().min() > 0


def test_mixed_models_give_nullable_integer_columns():
    results = run_sweep([PLANAR, RING], 1)
    assert results.realisations.crossings.tolist() == [0, pd.NA]
    assert "crossings" not in results.rows(RING)


def test_requests_for_one_point_merge():
    rows = run_pipeline([Request(PLANAR, 3, ()), Request(PLANAR, 1, ("clustering",))]).realisations
    assert rows.clustering.notna().tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("models", []),
        ("models", "planar"),
        ("replicates", 0),
        ("seed", -1),
        ("workers", 0),
        ("device", "gpu"),
        ("engine", "fast"),
        ("metrics", "igraph"),
        ("measures", ["girth"]),
        ("measures", ["crossings"]),
        ("scheduler", 8786),
    ],
)
def test_invalid_argument_is_rejected_before_creating_directory(tmp_path, parameter, value):
    with pytest.raises(pgpu.ParameterError) as error:
        run_sweep(**{"models": [RING], "out": tmp_path / "new", parameter: value})
    assert error.value.parameter == parameter
    assert not list(tmp_path.iterdir())


def test_sweep_exceeding_memory_is_rejected(monkeypatch):
    with pytest.raises(pgpu.PgpuError, match=r"1,000,000,000,000 networks .* PB .* available"):
        run_sweep(PLANAR, 10**12)
    monkeypatch.setattr(machine, "get_available_memory", lambda: 10**9)
    with pytest.raises(pgpu.PgpuError, match=r"n=100000000 .* GB of memory, and 1 GB is"):
        run_sweep(pgpu.PlanarGrowth(10**8))


def test_available_memory_limits_concurrency(monkeypatch):
    task_bytes = Task(PLANAR, 1, [0], Request(PLANAR).measures).memory
    monkeypatch.setattr(
        machine, "get_available_memory", lambda: machine.LIBRARY_BYTES + int(2.5 * task_bytes)
    )
    grow, barrier, growing, concurrency = Job.grow_network, threading.Barrier(2, timeout=60), [], []

    def grow_and_count(*arguments):
        growing.append(None)
        barrier.wait()
        time.sleep(0.01)
        concurrency.append(len(growing))
        net = grow(*arguments)
        growing.pop()
        return net

    monkeypatch.setattr(thread_pool, "_GIL_SECONDS", 1e-9)
    monkeypatch.setattr(Job, "grow_network", grow_and_count)
    run_sweep(PLANAR, 8, workers=6)
    assert max(concurrency) == 2


def test_worker_exception_propagates(monkeypatch):
    def raise_error(*arguments):
        raise PlacementError("no room")

    monkeypatch.setattr(Job, "grow_network", raise_error)
    with pytest.raises(PlacementError):
        run_sweep(PLANAR)


def test_progress_goes_from_zero_to_total():
    statuses = []
    run_sweep([PLANAR, CROSSED], progress=statuses.append)
    assert [(s.done, s.total, s.fraction) for s in (statuses[0], statuses[-1])] == [
        (0, 6, 0),
        (6, 6, 1),
    ]
