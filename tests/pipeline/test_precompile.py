"""Precompilation in worker processes, and the cache maintenance of `pgpu doctor`."""

import subprocess
import sys
from collections import Counter

import pytest
from numba.core import config

from pgpu import doctor, sweeps
from pgpu.errors import DeviceError
from pgpu_kernels.cache_files import CacheFiles

# Each process logs what it compiles. The main process waits until a worker has compiled something.
SCRIPT = """
import os, time
from pathlib import Path
from pgpu_kernels.cache_files import CacheFiles

def save_and_log(self, key, code, save=CacheFiles.save):
    save(self, key, code)
    with open("compiled", "a") as log:
        print(os.getpid(), self._get_path(key).name, file=log)

def install_logging():
    CacheFiles.save = save_and_log

if __name__ == "__main__":
    import pgpu
    from pgpu.pipeline.execution import precompile
    from pgpu.pipeline.planning.tasks import Job

    def grow_and_wait(job, engine, grow=Job.grow_network):
        grow(job, engine)
        while len({line.split()[0] for line in Path("compiled").read_text().splitlines()}) < 2:
            time.sleep(0.01)

    install_logging()
    precompile.wait_until_ready = lambda process: process.call(install_logging)
    Job.grow_network = grow_and_wait
    pgpu.sweep(pgpu.Bag(50), 1, measures=["components"], workers=2, progress=True)
"""


def test_cold_run_reports_and_distributes_compilation(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    command = [sys.executable, "-c", SCRIPT]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Compiling for this machine") == 1
    entries = [line.split() for line in (tmp_path / "compiled").read_text().splitlines()]
    assert len(Counter(process for process, _ in entries)) == 2
    assert sum(name.startswith("components.") for _, name in entries) == 1


def test_default_sweep_compiles_nothing_after_doctor(tmp_path):
    """The cache may already be warm, so compare the files that each command loads."""
    script = """
import pgpu.doctor, pgpu_cli.app
from pgpu_kernels.cache_files import CacheFiles
used, load = set(), CacheFiles.load
CacheFiles.load = lambda self, key: used.add(self._get_path(key)) or load(self, key)
list(pgpu.doctor.run_diagnostics())
by_doctor = used.copy()
pgpu_cli.app.app("sweep --replicates 3 --device cpu".split(), standalone_mode=False)
assert by_doctor and used == by_doctor, used - by_doctor
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)


@pytest.fixture
def diagnose_cache(tmp_path, monkeypatch):
    """Return a function that returns the doctor's report, without compiling anything."""

    def find_no_gpu():
        raise DeviceError("no GPU")

    monkeypatch.setattr(doctor, "find_gpu", find_no_gpu)
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sweeps, "sweep", lambda *_, **__: None)
    return lambda: " ".join(diagnostic.text for diagnostic in doctor.run_diagnostics())


def test_doctor_removes_corrupt_cache_files(diagnose_cache, tmp_path):
    directory = tmp_path / "cache/pgpu.example"
    files = CacheFiles(directory, "function")
    files.save("corrupt", 2)
    (path,) = directory.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    files.save("valid", 1)
    assert "removed 1 damaged file " in diagnose_cache()
    assert "damaged" not in diagnose_cache().replace(str(tmp_path), "")
    assert (files.load("valid"), files.load("corrupt")) == (1, None)


def test_doctor_reports_unwritable_cache(diagnose_cache, tmp_path):
    (tmp_path / "cache").touch()
    assert f"{tmp_path / 'cache'} cannot be written" in diagnose_cache()
