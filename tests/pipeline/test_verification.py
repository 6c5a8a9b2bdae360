"""Stored values of user code are reused only if that code still gives them."""

import functools
import itertools
import os
import sqlite3
import subprocess
import sys
import types
from dataclasses import dataclass

import numba
import numpy as np
import pytest

import pgpu
from pgpu.errors import UndefinedError, UserCodeError

BAG = pgpu.Bag(30)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCALE", "1")
    monkeypatch.setattr("pgpu.pipeline.run.write_tables", lambda *arguments: None)
    monkeypatch.setattr("pgpu.sweeps._write_report", lambda *arguments: None)


def run_sweep(models, measures=(), replicates=2, **options):
    options = {"out": "out", "workers": 1, "device": "cpu"} | options
    return pgpu.sweep(models, replicates, measures=measures, **options)


def count_computed_networks(results):
    return sum(results.provenance["runs"][-1]["networks"].values())


def define_module(monkeypatch, source):
    monkeypatch.setitem(sys.modules, "notebook", module := types.ModuleType("notebook"))
    exec(source, vars(module))
    return module


def scaled(net):
    return net.nodes * int(os.environ["SCALE"])


@dataclass(frozen=True)
class Path(pgpu.Model):
    """Its degrees are fixed, and its positions depend on the key and the environment."""

    tag: object = None

    def build(self, key):
        xy = np.random.default_rng(key).random((3, 2)) * int(os.environ["SCALE"])
        return pgpu.Network(edges=[(0, 1), (1, 2)], xy=xy)


class Keyless(Path):
    def build(self, key):
        return super().build(int.from_bytes(os.urandom(8)))


@pytest.mark.parametrize(
    ("setup", "expression"),
    [
        ("LEVELS = {'a': VALUE}.values()", "sum(LEVELS)"),
        ("import pandas; K = VALUE", "len(pandas.DataFrame({'d': range(9)}).query('d < @K'))"),
        (
            "from shapely import box, prepared; G = prepared.prep(box(0, 0, VALUE, 1))",
            "G.context.area",
        ),
        ("import os; os.environ['SCALE'] = 'VALUE'", "int(os.environ['SCALE'])"),
        ("import numpy; numpy.save('data', VALUE)", "numpy.load('data.npy')"),
        ("G = VALUE", "globals()['G']"),
        (
            "import sys, types; sys.modules['lab'] = types.SimpleNamespace(k=VALUE)",
            "__import__('lab').k",
        ),
    ],
    ids=["dict view", "query", "prepared", "environment", "file", "globals", "import"],
)
def test_changed_dependency_gives_only_new_values(monkeypatch, setup, expression):
    monkeypatch.setitem(sys.modules, "lab", None)
    source = f"{setup}\nf = lambda net: {expression}"
    for value, replicates, computed_count in (2, 2, 2), (3, 4, 4), (3, 5, 1):
        module = define_module(monkeypatch, source.replace("VALUE", str(value)))
        results = run_sweep(BAG, {"f": module.f}, replicates)
        assert results.realisations.f.tolist() == [value] * replicates
        assert count_computed_networks(results) == computed_count


def test_stale_values_are_reported_and_leave_points_that_were_not_requested(monkeypatch):
    run_sweep([BAG, Path(1)], [scaled])
    monkeypatch.setenv("SCALE", "2")
    statuses = []
    rows = run_sweep([pgpu.Bag(40), Path(2)], [scaled], progress=statuses.append).realisations
    assert rows.scaled.fillna(0).tolist() == [0, 0, 80, 80, 6, 6]
    assert rows.tag.dropna().tolist() == [2, 2]
    notes = "\n".join(sorted(statuses[0].plan.change_notes))
    assert "the measure scaled differs" in notes
    assert "replicate 0 of Path tag=1 now gives other values" in notes


def test_unchanged_run_recomputes_one_percent_and_tolerates_rounding_error(tmp_path):
    def logged(net):
        with open("calls", "a") as file:  # noqa: PTH123
            file.write(".")
            return 1 + 1e-15 * file.tell()

    run_sweep(BAG, [logged], 300)
    assert count_computed_networks(run_sweep(BAG, [logged], 300)) == 0
    assert (tmp_path / "calls").stat().st_size == 303


def test_changed_model_is_regrown_and_saved_again(monkeypatch, tmp_path):
    run_sweep(Path(), replicates=3, save_networks=True)
    monkeypatch.setenv("SCALE", "2")
    results = run_sweep(Path(), ["lengths"], save_networks=True)
    networks = list(pgpu.ensemble(Path(), 2))
    expected = [net.lengths.sum() for net in networks]
    assert results.realisations.total_edge_length.tolist() == pytest.approx(expected)
    current, replaced = sorted((tmp_path / "out/networks").iterdir())
    assert len(list(replaced.iterdir())) == 3
    saved = [pgpu.read(path).xy for path in sorted(current.iterdir())]
    np.testing.assert_array_equal(saved, [net.xy for net in networks])


def test_model_that_ignores_its_key_is_rejected():
    run_sweep(Keyless())
    with pytest.raises(pgpu.PgpuError, match="regrown network is not the stored one"):
        run_sweep(Keyless(), [scaled])
    assert pgpu.load("out").realisations.shape == (2, 7)


def test_every_regrown_network_is_compared(monkeypatch, tmp_path):
    class Partial(Path):
        def build(self, key):  # Only replicate 2 changes, and it is not in the sample.
            return super().build(key + (key == self.key(1, 2) and "OTHER" in os.environ))

    run_sweep(Partial(), replicates=3)
    monkeypatch.setenv("OTHER", "")
    with pytest.raises(pgpu.PgpuError, match="not the stored one, at replicate 2 of Partial"):
        run_sweep(Partial(), [scaled], 3, save_networks=True)
    assert pgpu.load("out").realisations.scaled.notna().tolist() == [True, True, False]
    assert len(list(tmp_path.glob("out/networks/*/*"))) == 2


def test_regrown_built_in_network_is_compared_by_its_degrees():
    run_sweep(BAG)
    with sqlite3.connect("out/results.sqlite") as database:
        database.execute("UPDATE arrays SET replicate = replicate + 2")
        database.execute("UPDATE arrays SET replicate = 3 - replicate")
    database.close()
    with pytest.raises(pgpu.PgpuError, match="regrown network is not the stored one"):
        run_sweep(BAG, ["components"])


@pytest.mark.parametrize("memoize", [functools.cache, numba.njit])
def test_memoized_helper_is_reset_when_its_constant_changes(monkeypatch, memoize):
    module = define_module(monkeypatch, "def helper(): return K\nf = lambda net: helper()")
    module.helper = memoize(module.helper)
    for module.K in 1, 2:
        assert run_sweep(BAG, {"f": module.f}).realisations.f.tolist() == [module.K] * 2


def test_new_process_corrects_values_from_a_stale_cache():
    script = """if True:
        import functools, os, sys, pgpu, pgpu.pipeline.run
        pgpu.pipeline.run.write_outputs = lambda *arguments: None
        helper = functools.cache(lambda: int(os.environ["SCALE"]))
        for os.environ["SCALE"] in sys.argv[1:]:
            measures = {"f": lambda net: helper()}
            rows = pgpu.sweep(pgpu.Bag(30), 2, measures=measures, out="out", workers=1).realisations
        print(*rows.f)"""
    commands = ([sys.executable, "-c", script, *scales] for scales in ("12", "2"))
    assert [subprocess.check_output(c, text=True) for c in commands] == ["1 1\n", "2 2\n"]


def test_code_that_cannot_be_fingerprinted_is_never_reused_or_sharded(caplog):
    generator = (number for number in itertools.repeat(1))
    measures = {"f": lambda net: next(generator)}
    assert [count_computed_networks(run_sweep(BAG, measures)) for _ in range(2)] == [2, 2]
    assert "f references a generator" in caplog.text
    with pytest.raises(pgpu.ParameterError, match="f cannot be fingerprinted"):
        run_sweep(BAG, measures, shard="0/2")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (3**1000, "'f' is an integer beyond"),
        ("\ud800", "'f' has a lone surrogate"),
        ({"\ud800": np.ones(2)}, r"'f_\\ud800' has a lone surrogate"),
        (np.array([3**1000]), "f must be a number"),
    ],
    ids=["integer", "string", "name", "array"],
)
def test_unstorable_value_is_rejected_by_name(value, message):
    run_sweep(BAG)
    with pytest.raises(UserCodeError, match=f"measuring f on replicate 0 of bag.*{message}"):
        run_sweep(BAG, {"f": lambda net: value})
    assert len(pgpu.load("out").summary) == 1


def test_extreme_values_give_readable_tables():
    def extreme(net, key):
        return {"int": 10**299 - key, "float": 1.2e154 * (-1) ** key, "long": np.longdouble(0.5)}

    summary = run_sweep(BAG, [extreme], 8).summary
    assert (summary.extreme_int_mean[0], summary.extreme_long_mean[0]) == (
        pytest.approx(1e299),
        0.5,
    )
    assert summary.extreme_float_count[0] == 8


def test_unstorable_or_ambiguous_parameters_are_rejected():
    with pytest.raises(pgpu.ParameterError, match="tag cannot be stored"):
        Path("\ud800")
    with pytest.raises(pgpu.ParameterError, match="Path tag=1 and Path tag=True"):
        run_sweep([Path(1), Path(True)])


def test_arrays_are_added_by_index_only_if_they_hold_counts():
    def arrays(net):
        return {"lengths": net.lengths, "degrees": net.degrees, "counts": np.bincount(net.degrees)}

    model = pgpu.Apollonian(300)
    results, networks = run_sweep(model, {"f": arrays}), list(pgpu.ensemble(model, 2))
    assert results.histogram(model, "f_counts").tolist() == results.histogram(model).tolist()
    for name in "lengths", "degrees":
        values = np.array([getattr(net, name) for net in networks])
        with pytest.raises(UndefinedError, match=f"f_{name} does not hold counts"):
            results.histogram(model, f"f_{name}")
        pooled = results.curve(model, f"f_{name}")
        fractions = (values[:, None] >= pooled.x[:, None]).mean(axis=2)
        assert (pooled.x[0], pooled.x[-1]) == (values.min(), values.max())
        np.testing.assert_allclose(pooled.mean, fractions.mean(axis=0))
        np.testing.assert_allclose(pooled.error, abs(fractions[0] - fractions[1]) / 2, atol=1e-12)
        np.testing.assert_allclose(results.curve(model, f"f_{name}", "mean").mean, values.mean(0))


def test_each_point_has_its_own_network_file(tmp_path):
    run_sweep([Path(tag) for tag in ("a b c", "a_b c", "a b_c")], replicates=1, save_networks=True)
    assert len(list(tmp_path.glob("out/networks/*/*.npz"))) == 3


def scaled_degrees(net):
    return np.bincount(net.degrees) * float(os.environ["SCALE"])


@pytest.mark.parametrize(
    ("model", "measures", "name"),
    [
        (BAG, [scaled], "measure scaled"),
        (BAG, [scaled_degrees], "measure scaled_degrees"),
        (Path(), [], "model Path"),
    ],
)
def test_merge_rejects_shards_that_read_different_data(monkeypatch, model, measures, name):
    run_sweep(model, measures, shard="0/2", out="0")
    monkeypatch.setenv("SCALE", "2")
    run_sweep(model, measures, shard="1/2", out="1")
    with pytest.raises(pgpu.PgpuError, match=f"the {name} gave them different values"):
        pgpu.merge(["0", "1"], "merged")
    run_sweep(model, measures, shard="0/2", out="0")
    merged, expected = pgpu.merge(["0", "1"], "merged"), run_sweep(model, measures)
    assert merged.realisations.equals(expected.realisations)


def test_merge_accepts_rounding_errors_and_unseeded_random_values():
    def noisy(net):
        return np.ones(3) + 1e-14 * np.random.default_rng().random(3)

    def unseeded(net):
        return np.random.default_rng().random()

    for index in range(2):
        run_sweep(BAG, [noisy, unseeded], 20, shard=(index, 2), out=str(index))
    assert pgpu.merge(["0", "1"], "merged").summary.unseeded_count[0] == 20
