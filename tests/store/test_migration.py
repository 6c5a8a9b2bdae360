import contextlib
import dataclasses
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pgpu
from pgpu.pipeline.planning.request import Request
from pgpu.pipeline.run import OutputConfig, preview_pipeline
from pgpu.store.definitions import define_model

MODEL = pgpu.Apollonian(4, np.inf, True)


def execute_sql(directory, statements):
    with contextlib.closing(sqlite3.connect(directory / "results.sqlite")) as database:
        database.executescript(statements)
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture
def format_1_directory(tmp_path):
    execute_sql(tmp_path, Path(__file__).with_name("format_1.sql").read_text())
    return tmp_path


def assert_results_intact(directory):
    results = pgpu.load(directory)
    assert results.models == [MODEL]
    # Two generations of the deterministic network: the corners, the centre, and three leaves.
    assert results.histogram(MODEL).tolist() == [0, 0, 0, 3, 0, 3, 1]
    assert results.realisations.clustering.tolist() == [pytest.approx((3 + 3 * 0.7 + 0.6) / 7)]


def test_load_does_not_modify_format_1_store(format_1_directory):
    before = (format_1_directory / "results.sqlite").read_bytes()
    assert_results_intact(format_1_directory)
    assert [path.read_bytes() for path in format_1_directory.iterdir()] == [before]


def test_sweep_migrates_store_and_reuses_values(format_1_directory):
    assert preview_pipeline(
        [Request(MODEL, 2, ["clustering"])], output=OutputConfig(format_1_directory)
    ).remaining == {MODEL: 1}
    rows = pgpu.sweep(
        MODEL, 2, measures=["clustering"], out=format_1_directory, device="cpu"
    ).realisations
    assert (rows.edges.tolist(), rows.clustering.nunique()) == ([15, 15], 1)
    assert execute_sql(format_1_directory, "") == 2


def test_migration_survives_kill_at_every_statement(format_1_directory):
    store_path = format_1_directory / "results.sqlite"
    # Kill each child one statement later than the previous child, until a migration completes.
    script = f"""if True:
        import itertools, os, pathlib
        from pgpu.store.connection import Connection
        from pgpu.store.schema import migrate_format_1
        for last in itertools.count():
            if not os.fork():
                database = Connection(pathlib.Path({str(store_path)!r}), "rw")
                pid, counter = os.getpid(), itertools.count()
                database.execute("PRAGMA cache_size = 1")
                database.set_trace_callback(lambda _: next(counter) < last or os.kill(pid, 9))
                migrate_format_1(database)
                os._exit(0)
            if os.wait()[1] != 9:
                print(last)
                break"""
    preload = "import pgpu.measures.clustering, pgpu.measures.degrees\n"
    assert int(subprocess.check_output([sys.executable, "-c", preload + script])) > 15
    assert execute_sql(format_1_directory, "") == 2
    assert_results_intact(format_1_directory)


def test_format_1_values_of_user_code_are_loaded(format_1_directory):
    execute_sql(
        format_1_directory,
        """INSERT INTO points VALUES (2, 'tree n=7', 'tree', '{"n": 7}');
        INSERT INTO measures SELECT 2, replicate, measure, fields FROM measures;
        INSERT INTO measures VALUES (2, 0, 'girth', '{"girth": 3}');
        INSERT INTO arrays SELECT 2, name, replicate, dtype, data FROM arrays;
        INSERT INTO arrays SELECT 2, 'cycles', replicate, dtype, data FROM arrays
            WHERE point = 1""",
    )
    results = pgpu.load(format_1_directory)
    tree = results.models[1]
    assert (tree.label, results.summary_row(tree)["girth_mean"]) == ("tree n=7", 3)
    assert results.histogram(tree, "cycles").sum() == 7


@pytest.fixture
def format_2_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("pgpu.reports.sweep.write_report", lambda results, directory: None)
    execute_sql(tmp_path, Path(__file__).with_name("format_2.sql").read_text())
    return tmp_path


def test_format_2_store_resumes_after_a_built_in_model_gains_a_parameter(
    format_2_directory, monkeypatch
):
    @dataclasses.dataclass(frozen=True)
    class Extended(pgpu.PlanarGrowth):
        __module__, name = pgpu.PlanarGrowth.__module__, "planar"
        extra: str = pgpu.parameter("default", added_later=True)

    monkeypatch.setattr("pgpu.store.points.get_model_class", lambda name: Extended)
    assert pgpu.load(format_2_directory).models[0] == Extended(12)
    results = pgpu.sweep(Extended(12), 3, measures=["lengths"], out=format_2_directory)
    assert sum(results.provenance["runs"][-1]["networks"].values()) == 1
    rows = results.rows(Extended(12))
    expected = [net.lengths.sum() for net in pgpu.ensemble(pgpu.PlanarGrowth(12), 3)]
    assert rows.total_edge_length.tolist() == pytest.approx(expected)
    assert rows.extra.tolist() == ["default"] * 3


@pytest.mark.parametrize("has_changed", [False, True])
def test_format_2_user_network_is_checked_by_its_stored_measures(
    format_2_directory, user_module, has_changed
):
    model = user_module.Tree(8)
    # A fingerprint depends on the version of Python.
    statements = (
        f"UPDATE definitions SET version = '{define_model(model).version}' WHERE name = 'Tree';"
    )
    edit = """UPDATE measures SET fields = replace(fields, 'edge_length":', 'edge_length":1')"""
    execute_sql(format_2_directory, statements + edit * has_changed)
    statuses = []
    options = {"out": format_2_directory, "workers": 1, "progress": statuses.append}
    rows = pgpu.sweep(model, 2, measures=["components"], **options).rows(model)
    assert rows.components.tolist() == [1, 1]
    assert ("leaves" in rows, bool(statuses[0].plan.change_notes)) == (not has_changed, has_changed)
