import contextlib
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import pgpu
from pgpu.store.shards import ShardPlan
from pgpu.store.tables import TABLE_FILES
from pgpu_cli.app import app

MODELS = [pgpu.PlanarGrowth(60, 2, 0.5), pgpu.PlanarGrowth(80), pgpu.Bag(60)]
MEASURES = ["clustering", "assortativity", "angles"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Reports are slow to render.
    monkeypatch.setattr("pgpu.reports.sweep.write_report", lambda results, directory: None)


def run_sweep(out, shard=None, models=MODELS, replicates=4, **options):
    options = {"measures": MEASURES, "device": "cpu", "workers": 1} | options
    pgpu.sweep(models, replicates, out=out, shard=shard, **options)
    return Path(out)


def run_shards(count, **options):
    return [run_sweep(f"shards/{number}", (number, count), **options) for number in range(count)]


def read_tables(directory):
    return [Path(directory, name).read_bytes() for name in TABLE_FILES if name != "provenance.json"]


def read_files(directory):
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in files}


def execute_sql(directory, statements):
    with contextlib.closing(sqlite3.connect(Path(directory, "results.sqlite"))) as database:
        database.executescript(statements)


@given(st.dictionaries(st.integers(10, 30), st.integers(1, 25), min_size=1), st.integers(1, 40))
def test_shards_are_balanced_and_partition_the_networks(replicates, count):
    points = {pgpu.Bag(n): {"degrees": each} for n, each in replicates.items()}
    plan = ShardPlan.from_points(points, count)
    assert (
        plan.serialize() == ShardPlan.from_points(dict(reversed(points.items())), count).serialize()
    )
    shards = [plan.get_replicates(number) for number in range(count)]
    for model, requested in points.items():
        assigned = [shard.get(model.label, ()) for shard in shards]
        assert sorted(r for each in assigned for r in each) == list(range(requested["degrees"]))
        assert np.ptp(list(map(len, assigned))) <= 1
    assert np.ptp([sum(map(len, shard.values())) for shard in shards]) <= 1


def test_shard_plan_is_stable_and_uncorrelated_with_axes():
    grid = [pgpu.PlanarGrowth(100, 1 + m / 50, chi) for m in range(100) for chi in (0, 0.5)]
    plan = ShardPlan.from_points({model: {"degrees": 1} for model in grid}, 2)
    assert plan.serialize()[0] == "b5372e9a50e9d4356203d4d0522f3554"
    assert 40 <= Counter(label.endswith("0.5") for label in plan.get_replicates(0))[True] <= 60


@pytest.mark.parametrize("count", [1, 5, 13])
def test_merged_shards_equal_unsharded_run(count):
    directories = run_shards(count, save_networks=True, xmin=3)
    before = read_files("shards")
    assert not any(name.endswith(("csv", "html")) for name in before)
    pgpu.merge(reversed(directories), "merged")
    assert read_tables("merged") == read_tables(run_sweep("whole", save_networks=True, xmin=3))
    assert read_files("merged/networks") == read_files("whole/networks")
    assert read_files("shards") == before


def test_shard_assignment_is_independent_of_stored_results():
    fresh = pgpu.load(run_sweep("fresh", "1/3")).realisations
    run_sweep("used", "0/3")
    statuses = []
    run_sweep("used", "1/3", progress=statuses.append)
    assert statuses[0].total == len(fresh) == 4


def test_merge_reports_missing_networks_and_deduplicates():
    directories = run_shards(6, replicates=1)  # Only shards 0 to 2 have a network.
    with pytest.warns(UserWarning, match="(?s)Missing: 2 networks.*run again: 1-2 of 6$"):
        pgpu.merge(directories[:1], "merged")
    execute_sql(directories[2], "DELETE FROM measures WHERE fields LIKE '%clustering%'")
    with pytest.warns(UserWarning, match="(?s)Missing: 1 network,.*run again: 2 of 6$"):
        pgpu.merge(directories, "merged")
    run_sweep(directories[2], "2/6", replicates=1)
    unsharded = run_sweep("whole", replicates=1)
    runs = pgpu.merge([*directories, unsharded, "merged", directories[0]], "merged").provenance[
        "runs"
    ]
    assert runs[-1]["missing"] == {"networks": {}, "shards": []}
    assert sum("shard" in run for run in runs) == 7
    assert read_tables("merged") == read_tables(unsharded)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE sweep SET seed = 2", "seed 2 instead of 1"),
        ("UPDATE sweep SET stream_version = 9", "stream version 9"),
        ("UPDATE definitions SET version = '7' WHERE name = 'angles'", "angles has version 7"),
        ("UPDATE definitions SET settings = '[]' WHERE name = 'angles'", r"1 with \[\] instead"),
        (
            "UPDATE measures SET fields = replace(fields, ':60,', ':61,')",
            "nodes = 61 instead of 60",
        ),
        ("UPDATE arrays SET dtype = '>i8'", "replicate 0 of .* has a different"),
        ("UPDATE measures SET fields = '{'", "is damaged"),
    ],
)
def test_conflict_is_rejected_before_writing(change, message):
    execute_sql(shutil.copytree(run_sweep("first"), "second"), change)
    with pytest.raises(pgpu.PgpuError, match=message):
        pgpu.merge(["first", "second"], "merged")
    assert not Path("merged").exists()
    before = read_files("first")
    with pytest.raises(pgpu.PgpuError):
        pgpu.merge(["second"], "first")
    assert read_files("first") == before


def test_conflicting_network_file_is_rejected():
    shutil.copytree(run_sweep("first", save_networks=True), "second")
    shutil.copy(*sorted(Path("second/networks").iterdir())[:2])
    with pytest.raises(pgpu.PgpuError, match=r"replicate=1\.npz differs from first"):
        pgpu.merge(["first", "second"], "merged")


def test_invalid_input_raises_and_empty_input_warns():
    directory = run_sweep("study/first")
    for directories, out, message in [
        ([directory], directory, "never modified"),
        (["study"], "merged", "holds no sweep"),
        ([directory, "typo"], "merged", "typo: it is not a directory"),
        ([], "merged", "nothing to merge"),
    ]:
        with pytest.raises(pgpu.PgpuError, match=message):
            pgpu.merge(directories, out)
    Path("killed").mkdir()
    with pytest.warns(UserWarning, match="killed has no results yet"):
        pgpu.merge([directory, "killed"], "merged")


@pytest.mark.parametrize("shard", ["3/3", "1", "-1/2", "0/0", "a/b", "01", (1, 2, 3), 4, (0.5, 2)])
def test_invalid_shard_is_rejected(shard):
    with pytest.raises(pgpu.ParameterError, match="shard must be I/N"):
        run_sweep("out", shard)


def test_merge_needs_no_user_code_and_rejects_mixed_versions(user_module, monkeypatch, run_pgpu):
    options = {"models": [user_module.Tree(20), MODELS[0]], "measures": [user_module.leaves]}
    directories = run_shards(2, save_networks=True, **options)
    run_sweep("whole", save_networks=True, **options)
    Path("mine.py").unlink()
    assert "Nothing is missing." in run_pgpu("merge", *directories, "--out", "merged").stdout
    assert read_tables("merged") == read_tables("whole")
    assert read_files("merged/networks") == read_files("whole/networks")
    assert Path("merged/report.html").exists()
    monkeypatch.setattr(user_module, "LEAF", 2)
    run_sweep(directories[1], "1/2", **options)
    with pytest.raises(pgpu.PgpuError, match=r"leaves has version 1 code .* instead of 1 code"):
        pgpu.merge(directories, "again")


def test_merge_reads_format_1_and_hot_journal_without_modifying_them():
    Path("old").mkdir()
    execute_sql("old", (Path(__file__).parents[1] / "store" / "format_1.sql").read_text())
    options = {"models": [pgpu.Apollonian(4, np.inf, True)], "measures": ["clustering"]}
    run_sweep("new", **options)
    unsharded = read_tables("new")
    crash_script = """if True:
        import os, sqlite3
        database = sqlite3.connect("new/results.sqlite")
        database.execute("PRAGMA cache_size = 1")
        database.execute("UPDATE measures SET fields = hex(zeroblob(50000))")
        os.kill(os.getpid(), 9)"""
    subprocess.run([sys.executable, "-c", crash_script])
    before = read_files("old"), read_files("new")
    assert before[1]["results.sqlite-journal"]
    pgpu.merge(["old", "new"], "merged")
    assert read_tables("merged") == unsharded
    assert (read_files("old"), read_files("new")) == before


def test_cli_names_shard_directories_and_reports_missing_shards():
    def invoke(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout

    line = "sweep --model bag --n 50 --replicates 7 --device cpu --shard"
    assert "3 of 3 left" in invoke(f"{line} 0/3 --dry-run")
    assert "pgpu-shards/0-of-3" in invoke(f"{line} 0/3")
    stdout = invoke("merge pgpu-shards/0-of-3 --out merged")
    assert stdout.endswith(f"  4 of {pgpu.Bag(50).label}\nShards to run again: 1-2 of 3\n")
