"""Commands whose output streams fail, that are interrupted early, or that cannot write."""

import os
import subprocess
import sys

import pytest

import pgpu
from pgpu_cli import app

# Reports are slow to render.
PRELUDE = "import pgpu.sweeps; pgpu.sweeps._write_report = lambda *arguments: None\n"
MAIN = "from pgpu_cli.__main__ import main; main()"


@pytest.mark.parametrize("redirection", ["2>/dev/full >&-", "2>&1"])
def test_sweep_finishes_without_its_output_streams(tmp_path, redirection):
    read_end, write_end = os.pipe()
    os.close(read_end)  # As after `| head -1`.
    arguments = ["sweep", "--model=bag", "--n=30", "--replicates=2", "--measures=degrees"]
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-c", PRELUDE + MAIN]
    exit_code = subprocess.call([*command, *arguments], cwd=tmp_path, stdout=write_end)
    os.close(write_end)
    assert exit_code == 0
    assert (tmp_path / "pgpu-results/summary.csv").exists()


def test_interrupt_during_imports_prints_one_line():
    hook = "lambda event, a: event == 'import' and a[0] == 'typer' and signal.raise_signal(2)"
    script = f"import signal, sys; sys.addaudithook({hook}); {MAIN}"
    result = subprocess.run([sys.executable, "-c", script, "sweep"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (130, "Stopped.\n")


def test_report_names_a_read_only_directory(tmp_path, monkeypatch):
    pgpu.sweep(pgpu.Bag(30), 1, measures=[], out=tmp_path, shard="0/1")
    monkeypatch.setattr(
        "os.access", lambda path, mode: not mode & os.W_OK
    )  # Root can write anywhere.
    with pytest.raises(pgpu.PgpuError, match=r"not writable|read-only") as exc_info:
        app.app(["report", str(tmp_path)])
    assert not isinstance(exc_info.value, pgpu.ParameterError)
