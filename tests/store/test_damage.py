"""Stores with unreadable values, and file systems that fail."""

import contextlib
import errno
import os
import shutil
import sqlite3
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import pgpu
from pgpu.store.connection import BusyError, Connection, translate_sqlite_errors

BAG = pgpu.Bag(30)
FLIPPED_BYTE = (
    "UPDATE arrays SET data = CAST(substr(data, 1, 9) || 'x' || substr(data, 11) AS BLOB)"
)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pgpu.pipeline.run.write_tables", lambda *arguments: None)
    monkeypatch.setattr("pgpu.sweeps._write_report", lambda *arguments: None)


def run_sweep(out):
    return pgpu.sweep(BAG, 3, measures=["components"], out=out, workers=1, device="cpu")


def damage_replicate_1(directory, statement):
    with contextlib.closing(sqlite3.connect(Path(directory, "results.sqlite"))) as database:
        database.executescript(
            f"{statement} {'AND' if 'WHERE' in statement else 'WHERE'} replicate = 1"
        )


def set_components(fields):
    return f"UPDATE measures SET fields = {fields} WHERE fields LIKE '%components%'"


@pytest.mark.parametrize(
    ("statement", "measure"),
    [
        (FLIPPED_BYTE, "degrees"),
        ("UPDATE arrays SET dtype = '<m8'", "degrees"),
        (set_components(f"""'{{"components":{3**1000}}}'"""), "components"),
        (set_components(r"""'{"components":"\ud800"}'"""), "components"),
        (set_components("""'{"components":[1]}'"""), "components"),
        (set_components("CAST(X'7B22FF223A317D' AS TEXT)"), "components"),
        (set_components("'1'"), "components"),
    ],
    ids=["byte", "dtype", "integer", "surrogate", "list", "encoding", "scalar"],
)
def test_damaged_row_is_named_omitted_and_recomputed(statement, measure):
    expected = run_sweep("good").realisations
    damage_replicate_1(shutil.copytree("good", "shard"), statement)
    row, before = f"{measure} of replicate 1 of bag", Path("good/results.sqlite").read_bytes()
    with pytest.raises(pgpu.PgpuError, match=f"cannot merge shard: it is damaged in {row}"):
        pgpu.merge(["shard"], "good")
    assert Path("good/results.sqlite").read_bytes() == before
    with pytest.warns(UserWarning, match=row):
        results = pgpu.load("shard")
    assert results.realisations.dropna().replicate.tolist() == [0, 2]
    assert results.summary.components_count[0] == 2
    with pytest.warns(UserWarning, match=f"Removed from target, as damaged: {row}"):
        merged = pgpu.merge(["good"], shutil.copytree("shard", "target"))
    assert_frame_equal(merged.realisations, expected)
    assert_frame_equal(run_sweep("shard").realisations, expected)


def make_failing_call(code):
    def fail(*arguments):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_file_system_without_locks_is_named(monkeypatch, code):
    def fail_as_sqlite(*arguments):
        error = sqlite3.OperationalError("disk I/O error")
        error.sqlite_errorname = "SQLITE_IOERR_LOCK"
        raise BusyError if code == errno.ENOLCK else error

    run_sweep("old")
    monkeypatch.setattr("fcntl.lockf", make_failing_call(code))
    message = f"cannot lock files \\({os.strerror(code)}\\)"
    with pytest.raises(pgpu.PgpuError, match=message):
        run_sweep("new")
    monkeypatch.setattr(Connection, "_execute_once", fail_as_sqlite)
    with pytest.raises(pgpu.PgpuError, match=message):
        pgpu.load("old")


def test_failed_write_is_reported_with_its_cause(monkeypatch):
    (path := Path("results.sqlite")).touch()
    error = sqlite3.OperationalError("disk I/O error")
    error.sqlite_errorname = "SQLITE_IOERR_WRITE"
    monkeypatch.setattr("os.pwrite", make_failing_call(errno.ESTALE))
    with pytest.raises(pgpu.PgpuError, match="Stale"), translate_sqlite_errors(path):
        raise error


def test_merge_accepts_a_built_in_measure_that_gained_a_column():
    expected = run_sweep("new").realisations
    older = shutil.copytree("new", "old")
    damage_replicate_1(older, "UPDATE measures SET fields = json_remove(fields, '$.max_degree')")
    assert_frame_equal(pgpu.merge(["new", "old"], "merged").realisations, expected)


def test_report_names_a_damaged_row_in_one_line(run_pgpu):
    run_sweep("study")
    damage_replicate_1("study", FLIPPED_BYTE)
    (line,) = run_pgpu("report", "study").stderr.splitlines()
    assert line.startswith("warning: study is damaged, so these are left out: degrees of replicate")
