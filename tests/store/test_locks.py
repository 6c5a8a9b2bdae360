"""Sweeps and loads while another connection holds a lock on the store."""

import contextlib
import os
import signal
import sqlite3
import threading

import pytest
from pandas.testing import assert_frame_equal

import pgpu
from pgpu.pipeline.planning.request import ExecutionConfig, Request
from pgpu.pipeline.run import OutputConfig, run_pipeline

REQUESTS = [Request(pgpu.Bag(n), 40, ["clustering"]) for n in (50, 60)]
LOCK_STATEMENTS = ["BEGIN; SELECT * FROM sweep", "BEGIN EXCLUSIVE"]


def run_sweep(directory, progress=None):
    return run_pipeline(
        REQUESTS,
        1,
        ExecutionConfig(device="cpu", progress=progress),
        directory and OutputConfig(directory),
    )


@contextlib.contextmanager
def open_competing_connection(directory, statements, caplog, on_wait):
    """Yield a function that acquires the lock. Call `on_wait` when pgpu logs that it is waiting."""
    path, finished = directory / "results.sqlite", threading.Event()
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)

    def watch_log():
        while not finished.wait(0.01):
            if "Waiting for the lock to be released" in caplog.text:
                return on_wait(database)

    def acquire_lock(status=None):
        if not (database.in_transaction or caplog.text):
            for statement in statements.split(";"):
                database.execute(statement)

    (watcher := threading.Thread(target=watch_log)).start()
    try:
        yield acquire_lock
    finally:
        finished.set()
        watcher.join()
        database.close()


def send_interrupt(database):
    os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize("statements", LOCK_STATEMENTS)
def test_sweep_continues_while_locked_and_finishes_after_release(tmp_path, caplog, statements):
    with open_competing_connection(
        tmp_path, statements, caplog, sqlite3.Connection.rollback
    ) as acquire_lock:
        results = run_sweep(tmp_path, acquire_lock)
    assert "results.sqlite is locked by another program" in caplog.text
    assert_frame_equal(results.summary, run_sweep(None).summary, check_exact=True)
    assert results.provenance["runs"][0]["networks"] == {"cpu only": 80}
    assert not list(tmp_path.glob("*overflow*"))


@pytest.mark.parametrize("statements", LOCK_STATEMENTS)
def test_interrupted_wait_preserves_overflow_records(tmp_path, caplog, statements):
    directory, statuses = tmp_path / "study", []
    directory.mkdir()
    with (
        open_competing_connection(directory, statements, caplog, send_interrupt) as acquire_lock,
        pytest.raises(KeyboardInterrupt),
    ):
        run_sweep(directory, acquire_lock)
    assert (directory / "results.overflow.sqlite").exists()
    expected = run_sweep(None).realisations
    assert_frame_equal(pgpu.load(directory).realisations, expected)
    assert_frame_equal(run_sweep(directory, statuses.append).realisations, expected)
    assert statuses[0].total == 0
    assert not list(directory.glob("*overflow*"))


@pytest.mark.parametrize("operation", [pgpu.load, run_sweep], ids=["load", "sweep"])
def test_initial_wait_for_lock_is_logged_and_interruptible(tmp_path, caplog, operation):
    run_sweep(tmp_path)
    with open_competing_connection(
        tmp_path, LOCK_STATEMENTS[1], caplog, send_interrupt
    ) as acquire_lock:
        acquire_lock()
        with pytest.raises(KeyboardInterrupt):
            operation(tmp_path)
