import contextlib
import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pgpu
from pgpu.pipeline.planning.request import ExecutionConfig, Request
from pgpu.pipeline.planning.tasks import Job
from pgpu.pipeline.run import OutputConfig, preview_pipeline, run_pipeline
from pgpu.runtime.files import write_atomically

PLANAR, CROSSED = pgpu.PlanarGrowth(150), pgpu.PlanarGrowth(150, 2, 0.5)
CPU = ExecutionConfig(device="cpu")
REQUESTS = [Request(PLANAR, 2)]


def read_files(path):
    return {file.name: file.read_bytes() for file in path.iterdir() if file.is_file()}


def read_tables(path):
    names = "realisations.parquet", "summary.csv", "degree_histograms.csv"
    return [(path / name).read_bytes() for name in names]


def execute_sql(path, statement):
    with contextlib.closing(sqlite3.connect(path / "results.sqlite")) as database:
        database.executescript(statement)


def test_output_files_match_results(tmp_path):
    results = run_pipeline(
        [Request(PLANAR, 2), Request(CROSSED, 2)], 5, CPU, OutputConfig(tmp_path)
    )
    for rows in (
        pd.read_parquet(tmp_path / "realisations.parquet"),
        pgpu.load(tmp_path).realisations,
    ):
        assert_frame_equal(rows, results.realisations, check_exact=True)
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert summary.alpha.tolist() == pytest.approx(results.summary.alpha.tolist(), rel=1e-14)
    histogram = pd.read_csv(tmp_path / "degree_histograms.csv").query("chi == 0")
    assert np.array_equal(
        np.bincount(histogram.degree, histogram["count"]), results.histogram(PLANAR)
    )
    provenance = json.loads((tmp_path / "provenance.json").read_text())
    assert (provenance["seed"], provenance["stream_version"]) == (5, 1)
    assert sum(provenance["runs"][0]["networks"].values()) == 4


def test_incremental_runs_compute_each_value_once_and_equal_single_run(tmp_path, monkeypatch):
    measures = ("clustering", "path_length")
    all_requests = [Request(PLANAR, 2, measures), Request(CROSSED, 3, measures)]
    run_pipeline(all_requests, 1, CPU, OutputConfig(tmp_path / "whole"))
    calls, measure = [], Job.compute_measure

    def record_call(job, requested_measure):
        calls.append((job.task.model, job.replicate, requested_measure.name))
        measure(job, requested_measure)

    monkeypatch.setattr(Job, "compute_measure", record_call)
    for requests in (
        [Request(CROSSED, 2, ("path_length",))],
        all_requests[1:],
        all_requests[:1],
        all_requests,
    ):
        run_pipeline(requests, 1, CPU, OutputConfig(tmp_path / "steps"))
    # A regrown network repeats its degrees, to be compared with the stored ones.
    assert (len(set(calls)), len(calls)) == (5 * 3, 5 * 3 + 2)
    assert read_tables(tmp_path / "steps") == read_tables(tmp_path / "whole")


def test_resume_saves_missing_network_files(tmp_path):
    run_pipeline(REQUESTS, 1, CPU, OutputConfig(tmp_path))
    before, output = read_tables(tmp_path), OutputConfig(tmp_path, save_networks=True)
    run_pipeline(REQUESTS, 1, CPU, output)
    first, second = sorted((tmp_path / "networks").iterdir())
    assert second.name == "planar_n=150_m=2.0_chi=0.0_replicate=1.npz"
    second.unlink()
    assert preview_pipeline(REQUESTS, 1, CPU, output).remaining == {PLANAR: 1}
    run_pipeline(REQUESTS, 1, CPU, output)
    for replicate, path in enumerate([first, second]):
        with np.load(path) as saved:
            assert np.array_equal(saved["edges"], pgpu.grow(PLANAR, 1, replicate, "cpu").edges)
    assert read_tables(tmp_path) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE sweep SET seed = 2", "seed is 1, but .* made with seed 2"),
        ("UPDATE sweep SET stream_version = 9", "stream version 9, and this pgpu has version 1"),
        ("PRAGMA user_version = 3", "has format 3, and this pgpu reads formats up to 2"),
        ("PRAGMA application_id = 0", "another program's database"),
    ],
)
def test_incompatible_store_is_rejected_unmodified(tmp_path, change, message):
    run_pipeline(REQUESTS, 1, CPU, OutputConfig(tmp_path))
    execute_sql(tmp_path, change)
    before = read_files(tmp_path)
    with pytest.raises(pgpu.PgpuError, match=message):
        run_pipeline(REQUESTS, 1, CPU, OutputConfig(tmp_path))
    assert read_files(tmp_path) == before


@pytest.mark.parametrize("name", ["summary.csv", "report.html", "results.sqlite"])
def test_foreign_file_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("my own work")
    with pytest.raises(pgpu.PgpuError, match=name):
        pgpu.sweep(PLANAR, 1, out=tmp_path, device="cpu")
    assert read_files(tmp_path) == {name: b"my own work"}


def test_foreign_file_is_allowed_unless_it_matches_output_pattern(tmp_path):
    (tmp_path / "table1.csv").write_text("my own work")
    run_pipeline(REQUESTS, 1, CPU, OutputConfig(tmp_path))
    with pytest.raises(pgpu.ParameterError, match=r"table1\.csv"):
        run_pipeline(REQUESTS, 1, CPU, OutputConfig(tmp_path, extra_patterns=("table*.csv",)))
    assert (tmp_path / "table1.csv").read_text() == "my own work"


def test_locked_directory_rejects_writer_and_allows_reader(tmp_path):
    row_counts = []

    def start_second_run(results, path):
        with pytest.raises(pgpu.ParameterError, match="in use by another sweep"):
            run_pipeline(REQUESTS, 1, CPU, OutputConfig(path))
        row_counts.append(len(pgpu.load(path).realisations))

    run_pipeline(REQUESTS, 1, CPU, OutputConfig(tmp_path, write_extra_files=start_second_run))
    assert row_counts == [2]


def test_empty_database_file_is_treated_as_new(tmp_path):
    (tmp_path / "results.sqlite").touch()
    with pytest.raises(pgpu.PgpuError, match="holds no sweep"):
        pgpu.load(tmp_path)
    assert len(run_pipeline(REQUESTS, 1, CPU, OutputConfig(tmp_path)).realisations) == 2


def test_sweep_interrupted_before_first_result_loads_empty(tmp_path):
    def interrupt(status):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_pipeline(
            REQUESTS, 1, ExecutionConfig(device="cpu", progress=interrupt), OutputConfig(tmp_path)
        )
    results = pgpu.load(tmp_path)
    assert (results.models, len(results.realisations), len(results.summary)) == ([], 0, 0)


def test_failed_write_keeps_previous_table(tmp_path):
    def write_partially(path):
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("ne")
            raise OSError(28, "No space left on device")

    (tmp_path / "summary.csv").write_text("old")
    with pytest.raises(pgpu.PgpuError, match=r"summary\.csv: No space left"):
        write_partially(tmp_path / "summary.csv")
    assert read_files(tmp_path) == {"summary.csv": b"old"}
