"""Recovery of sweep subprocesses from signals, a full disk and address-space limits."""

import contextlib
import os
import re
import resource
import signal
import subprocess
import sys
import time

import pytest
from pandas.testing import assert_frame_equal

import pgpu

MODELS = [pgpu.PlanarGrowth(400, 2, chi) for chi in (0, 1)]
SWEEP_ARGUMENTS = ["sweep", "--n=400", "--chi=0,1", "--measures=clustering", "--device=cpu"]
MANY_REPLICATES = "--replicates=50000"


def count_stored_networks(directory):
    with contextlib.suppress(pgpu.PgpuError):
        return len(pgpu.load(directory).realisations)
    return 0


@contextlib.contextmanager
def start_sweep(directory, *arguments, **options):
    command = [sys.executable, "-m", "pgpu_cli", *SWEEP_ARGUMENTS, f"--out={directory}", *arguments]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_commit(directory, process):
    before = count_stored_networks(directory)
    while count_stored_networks(directory) == before:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)


def assert_resumed_equals_uninterrupted(directory):
    replicates = int(pgpu.load(directory).realisations.replicate.max()) + 5
    options = {"replicates": replicates, "measures": ["clustering"], "device": "cpu"}
    resumed = pgpu.sweep(MODELS, out=directory, workers=3, **options)
    uninterrupted = pgpu.sweep(MODELS, workers=1, **options)
    assert_frame_equal(resumed.realisations, uninterrupted.realisations, check_exact=True)
    assert_frame_equal(resumed.summary, uninterrupted.summary, check_exact=True)


def test_signals_preserve_committed_networks(tmp_path):
    for signal_number in signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM:
        with start_sweep(tmp_path, MANY_REPLICATES) as process:
            wait_for_commit(tmp_path, process)
            before = count_stored_networks(tmp_path)
            process.send_signal(signal_number)
            stderr = process.communicate(timeout=60)[1]
        assert count_stored_networks(tmp_path) >= before
        if signal_number != signal.SIGKILL:
            assert process.returncode == 128 + signal_number
            assert f"To resume, run:\n  pgpu {' '.join(SWEEP_ARGUMENTS)}" in stderr
            assert "Traceback" not in stderr
    assert_resumed_equals_uninterrupted(tmp_path)


def test_interrupted_commit_is_rolled_back(tmp_path):
    pgpu.sweep(MODELS, 3, out=tmp_path, measures=["clustering"], device="cpu")
    crash_script = f"""if True:
        import os, sqlite3
        database = sqlite3.connect({str(tmp_path / "results.sqlite")!r})
        database.execute("PRAGMA cache_size = 1")
        database.execute("UPDATE measures SET fields = hex(zeroblob(50000))")
        os.kill(os.getpid(), 9)"""
    subprocess.run([sys.executable, "-c", crash_script])
    assert (tmp_path / "results.sqlite-journal").stat().st_size
    assert count_stored_networks(tmp_path) == 6


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_full_disk_is_reported_and_sweep_resumes(tmp_path):
    with start_sweep(tmp_path, MANY_REPLICATES) as process:
        wait_for_commit(tmp_path, process)
        size = (tmp_path / "results.sqlite").stat().st_size
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
        stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "results.sqlite: File too large" in stderr.splitlines()[-1]
    assert "Traceback" not in stderr
    assert_resumed_equals_uninterrupted(tmp_path)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_sweep_reports_sufficient_address_space_limit(tmp_path):
    def run_with_limit(size):
        def set_limit():
            resource.setrlimit(resource.RLIMIT_AS, (size, size))

        with start_sweep(tmp_path / "study", "--replicates=2", preexec_fn=set_limit) as process:
            return process.communicate(timeout=300)[1], process.returncode

    # Enough to plan the run. NumPy and SciPy reserve address space for each core.
    size = 700_000_000 + 90_000_000 * (len(os.sched_getaffinity(0)) - 2)
    stderr, exit_code = run_with_limit(size)
    assert exit_code == 1
    assert not (tmp_path / "study").exists()
    match = re.fullmatch(r"error: .* about (\S+) GB of address space, and `ulimit -v` .*\n", stderr)
    stderr, exit_code = run_with_limit(int(1.01e9 * float(match[1])))
    assert exit_code == 0, stderr


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.parametrize(
    "command",
    ["grow --out=net.png", "grow --out=net.csv", "analyze net.npz --out=a", "report study"],
)
def test_other_commands_report_sufficient_address_space_limit(tmp_path, command):
    def run_with_limit(size):
        return subprocess.run(
            [sys.executable, "-m", "pgpu_cli", *command.split()],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size)),
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )

    pgpu.sweep(MODELS, 2, measures=["clustering"], out=tmp_path / "study", shard="0/1")
    pgpu.write(pgpu.grow(MODELS[0]), tmp_path / "net.npz")
    stderr = run_with_limit(500_000_000 + 45_000_000 * (len(os.sched_getaffinity(0)) - 2)).stderr
    match = re.fullmatch(r"error: .* about (\S+) (.)B of address space, and `ulimit .*\n", stderr)
    assert match, stderr
    result = run_with_limit(int(1.01 * float(match[1]) * {"M": 1e6, "G": 1e9}[match[2]]))
    assert result.returncode == 0, result.stderr
