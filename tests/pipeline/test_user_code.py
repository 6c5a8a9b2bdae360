"""User models and measures in a sweep, and the output directories with their results."""

import importlib
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pgpu
from pgpu.errors import UserCodeError
from pgpu.reports.sweep import regenerate_report

BAG = pgpu.Bag(30)


def run_sweep(models, measures=(), replicates=2, **options):
    return pgpu.sweep(models, replicates, measures=measures, **{"workers": 1} | options)


def edit_module(module, old, new):
    path = Path(module.__file__)
    path.write_text(path.read_text().replace(old, new))
    importlib.reload(module)


def count_computed_networks(results):
    return sum(results.provenance["runs"][-1]["networks"].values())


def test_rows_match_manual_loop_over_ensemble(user_module):
    results = run_sweep([user_module.Tree(pull=2), BAG], {"ends": user_module.leaves}, 3, seed=5)
    assert results.models == [BAG, user_module.Tree(pull=2)]
    for model in results.models:
        expected = [user_module.leaves(net) for net in pgpu.ensemble(model, 3, seed=5)]
        assert results.rows(model).ends.tolist() == expected
        assert results.summary_row(model)["ends_mean"] == pytest.approx(np.mean(expected))


def test_measure_may_return_arrays_and_nested_dicts():
    def shapes(net, key):
        nested = {"big": net.nodes > 5, "none": None}
        return {"cube": np.ones((2, 1, 3), np.int8), "list": [0.5], "key": key % 7, "in": nested}

    results = run_sweep(BAG, [shapes, pgpu.clustering])
    assert results.histogram(BAG, "shapes_cube").tolist() == [[[2, 2, 2]]] * 2
    assert [array.tolist() for array in results.arrays(BAG, "shapes_list")] == [[0.5]] * 2
    assert results.rows(BAG).shapes_key.tolist() == [BAG.key(1, r, "shapes") % 7 for r in (0, 1)]
    assert results.summary_row(BAG)["shapes_in_big"] == 2
    assert results.provenance["measures"]["clustering"]["version"] == "1"


def test_masked_value_is_stored_as_missing():
    masked = np.ma.array([1, 2], mask=[False, True])
    results = run_sweep(
        BAG, {"m": lambda net: {"all": masked, "one": masked[1], "f": Fraction(1, 4)}}
    )
    np.testing.assert_equal(results.arrays(BAG, "m_all")[0], [1, np.nan])
    assert results.rows(BAG).m_one.isna().all()
    assert results.rows(BAG).m_f.tolist() == [0.25] * 2


def test_cache_filled_during_run_keeps_fingerprint(tmp_path):
    cache = {}
    measures = {"size": lambda net: cache.setdefault(net.nodes, net.nodes)}
    run_sweep(BAG, measures, out=tmp_path)
    rows = run_sweep(pgpu.Bag(40), measures, out=tmp_path).realisations
    assert rows["size"].tolist() == [30, 30, 40, 40]


def test_a_model_with_no_edges_has_a_report(tmp_path):
    class Dust(pgpu.Model):
        def build(self, key):
            return pgpu.Network(edges=np.empty((0, 2), int), nodes=3)

    run_sweep(Dust(), out=tmp_path)
    assert regenerate_report(tmp_path).is_file()


def test_colliding_column_names_are_disambiguated(tmp_path):
    @dataclass(frozen=True)
    class Clash(pgpu.Model):
        alpha: float = -1
        nodes: int = 60
        rule: str = "=1+1 $_{/<b>"

        def build(self, key):
            edges = pgpu.grow(pgpu.Bag(self.nodes)).edges
            return pgpu.Network(edges=edges, facts={"edges": -2})

    measures = {"degree": lambda net: {"histogram": [3]}, "k": lambda net: -4}
    models = [BAG, Clash(), Clash(rule="x")]
    results = run_sweep(models, measures, out=tmp_path, save_networks=True)
    row = results.summary.iloc[1]
    assert (row.parameter_alpha, row.fact_edges_mean, row["k.k_mean"]) == (-1, -2, -4)
    assert (row.alpha > 1, row.edges_mean > 0, results.summary.k[0]) == (True, True, 2)
    assert results.histogram(BAG).sum() == 60
    assert results.histogram(BAG, "degree.degree_histogram").tolist() == [6]
    assert pd.read_csv(tmp_path / "summary.csv").rule[1] == "'=1+1 $_{/<b>"
    assert "<b>" not in (tmp_path / "report.html").read_text()
    assert len(list(tmp_path.glob("networks/Clash_*/*.npz"))) == 4


@pytest.mark.parametrize(
    ("measures", "message"),
    [
        ({"clustering": len}, "name of a built-in"),
        ([lambda net: 1], "needs a name"),
        ({"two": lambda a, b: 1}, "must take one network"),
        ([3], "names or functions"),
    ],
)
def test_invalid_measure_is_rejected(measures, message):
    with pytest.raises(pgpu.ParameterError, match=message):
        run_sweep(BAG, measures)


def test_values_are_stored_per_code_version(user_module, tmp_path):
    def run_and_store():
        return run_sweep([user_module.Tree(), BAG], [user_module.leaves], out=tmp_path / "out")

    first = run_and_store()
    edit_module(user_module, "n: int = 40", "n: int = 40  # A comment.")
    assert count_computed_networks(run_and_store()) == 0
    edit_module(user_module, "LEAF = 1", "LEAF = 2")
    expected = [(net.degrees == 2).sum() for net in pgpu.ensemble(BAG, 2)]
    assert run_and_store().rows(BAG).leaves.tolist() == expected
    edit_module(user_module, "** self.pull", "** self.pull * 0")
    stars = run_and_store()
    assert count_computed_networks(stars) == 2
    assert stars.rows(user_module.Tree()).max_degree.tolist() == [39, 39]
    edit_module(user_module, "LEAF = 2", "LEAF = 1")
    edit_module(user_module, " * 0", "")
    restored = run_and_store()
    assert count_computed_networks(restored) == 0
    assert_frame_equal(restored.realisations, first.realisations)


def test_results_load_without_user_code(user_module, tmp_path, run_pgpu):
    command = "sweep --model mine.py:Tree --n 30 --set pull=1,2 --replicates 2 --out study"
    result = run_pgpu(*command.split(), "--measures", "clustering,mine:leaves,l2=mine.py:leaves")
    assert result.returncode == 0, result.stderr
    assert "leaves" in result.stdout
    models = [user_module.Tree(30, pull) for pull in (1, 2)]
    assert (
        count_computed_networks(run_sweep(models, [user_module.leaves], out=tmp_path / "study"))
        == 0
    )
    (tmp_path / "mine.py").write_text("raise SystemExit('it ran')")
    command = "sweep --model bag --n 30 --replicates 1 --measures degrees --out study"
    assert run_pgpu(*command.split()).returncode == 0
    results = pgpu.load(tmp_path / "study")
    assert results.models == [BAG, *models]
    assert (results.models[2].pull, models[0] in set(results.models)) == (2, True)
    summary = pd.read_csv(tmp_path / "study/summary.csv")
    assert summary.leaves_count.tolist()[1:] == summary.l2_count.tolist()[1:] == [2, 2]
    assert "<th>leaves</th>" in (tmp_path / "study/report.html").read_text()


def test_exception_prints_traceback_and_keeps_finished_rows(user_module, tmp_path, run_pgpu):
    edit_module(user_module, "if not self.n:", "if key == self.key(1, 2):")
    result = run_pgpu("sweep", "--model", "mine.py:Tree", "--workers", 1, "--measures", "degrees")
    assert result.returncode == 1
    trace = result.stderr.partition("Traceback (most recent call last):\n")[2]
    assert trace.startswith(f'  File "{tmp_path / "mine.py"}"')
    assert "error: growing replicate 2 of Tree n=40 pull=1.0 failed: ValueError" in trace
    assert len(pgpu.load(tmp_path / "pgpu-results").realisations) == 2


def make_subprocess_measure(directory, function):
    """Return a measure that calls `function` in a subprocess, and here waits for one to start."""
    parent_pid = os.getpid()

    def process(net):
        if os.getpid() != parent_pid:
            (directory / "begun").touch()
            return function(net)
        deadline = time.monotonic() + 120
        while not (directory / "begun").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        return -1

    return {"process": process}


def test_subprocess_runs_in_memory_code_not_source_file(user_module, tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit('it ran')")
    rows = run_sweep(
        user_module.Tree(), make_subprocess_measure(tmp_path, user_module.leaves), 3, workers=2
    ).realisations
    remote_rows = rows[rows.process >= 0]
    assert len(remote_rows)
    for row in remote_rows.itertuples():
        assert row.process == user_module.leaves(pgpu.grow(user_module.Tree(), 1, row.replicate))


def test_subprocess_errors_name_the_network(tmp_path):
    with pytest.raises(UserCodeError, match="process on replicate 1 of bag n=30") as exc_info:
        run_sweep(BAG, make_subprocess_measure(tmp_path, lambda net: 1 / 0), workers=2)
    assert "1 / 0" in exc_info.value.__notes__[0]
    (tmp_path / "begun").unlink()
    with pytest.raises(pgpu.PgpuError, match=r"ended \(exit status 3\) on replicate 1 of bag"):
        run_sweep(BAG, make_subprocess_measure(tmp_path, lambda net: os._exit(3)), workers=2)


def test_code_that_cannot_be_pickled_runs_on_one_core():
    lock, statuses = threading.Lock(), []
    results = run_sweep(
        BAG, {"held": lambda net: lock.locked()}, workers=2, progress=statuses.append
    )
    assert results.rows(BAG).held.tolist() == [False, False]
    assert "runs on one core" in statuses[0].plan.executor_notes[-1]


def test_a_script_needs_no_main_guard(user_module, tmp_path):
    suffix = """
import time
def slow(net):
    time.sleep(0.1)
    return leaves(net)
print(pgpu.sweep(Tree(), 20, measures=[slow], workers=2, progress=True))"""
    (tmp_path / "script.py").write_text(Path(user_module.__file__).read_text() + suffix)
    result = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True
    )
    assert result.stdout == "Results(points=1, networks=20)\n"
    assert "| 20 of 20 networks, 100%" in result.stderr


def test_results_show_as_a_table_in_a_notebook():
    page = run_sweep(BAG, ["clustering"])._repr_html_()
    assert "<th>clustering_mean</th>" in page


def test_concurrent_sweeps_restore_switch_interval(user_module):
    before, barrier = sys.getswitchinterval(), threading.Barrier(4, timeout=60)

    def overlapping(net):
        barrier.wait()
        return sys.getswitchinterval()

    def sweep_tree(n):
        return pgpu.sweep(user_module.Tree(n), 1, measures=[overlapping], workers=1).realisations

    with ThreadPoolExecutor(4) as pool:
        assert all(rows.overlapping[0] < before for rows in pool.map(sweep_tree, range(20, 24)))
    assert sys.getswitchinterval() == before
