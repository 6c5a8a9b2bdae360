import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

import pgpu
from pgpu.gpu.driver import get_installed_versions
from pgpu_cli.app import COMMANDS


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_imports_no_heavy_library(run_pgpu, command):
    result = run_pgpu(*command, "--help", PYTHONPROFILEIMPORTTIME="1")
    imported = {command.rpartition("|")[2].strip() for command in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "typer" in imported
    assert not imported & {"numba", "pandas", "scipy", "matplotlib"}


def test_greek_letters_are_escaped_on_an_ascii_terminal(run_pgpu, tmp_path):
    pgpu.write(pgpu.grow(pgpu.Bag(2000)), tmp_path / "edges.csv")
    result = run_pgpu("analyze", "edges.csv", PYTHONIOENCODING="ascii")
    assert result.returncode == 0
    assert r"\u03b1" in result.stdout


def test_a_second_run_compiles_nothing(run_pgpu):
    sweep = ["sweep", "--n=1500", "--m=1,2", "--chi=0,0.5,1", "--replicates=2", "--device=cpu"]
    assert run_pgpu(*sweep, "--out=first").returncode == 0
    # Numba prints the bytecode of every function that it compiles.
    second = run_pgpu(*sweep, "--out=second", NUMBA_DUMP_BYTECODE="1")
    assert second.returncode == 0
    assert "RETURN_VALUE" not in second.stdout


CALLER_SOURCE = """
import numba
import numpy as np
from pgpu.runtime.jit import compiled
from pgpu_trial.callee import inner

@compiled
def outer(values):
    return inner(values)

@numba.njit(cache=True)
def user_function():
    return 0

def main():
    try:
        print(outer(np.arange(9)[:3]), outer.stats.cache_hits.total())
    except IndexError:
        print("IndexError")
"""
CALLEE_SOURCE = """
from numba.extending import register_jitable

@register_jitable
def inner(values):
    return values[{}]
"""


@pytest.fixture
def run_cached_function(tmp_path):
    """Run a cached function from a new checkout. Its callee, in another file, reads `index`."""

    def run_code(index, code="main()", **environment):
        package = Path(tempfile.mkdtemp(dir=tmp_path), "pgpu_trial")
        package.mkdir()
        (package / "callee.py").write_text(CALLEE_SOURCE.format(index))
        (package / "caller.py").write_text(CALLER_SOURCE)
        command = [sys.executable, "-B", "-c", f"from pgpu_trial.caller import *; {code}"]
        unset = dict.fromkeys(["XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], "")
        env = os.environ | unset | {"HOME": str(tmp_path), "NUMBA_BOUNDSCHECK": "0"} | environment
        return subprocess.check_output(command, cwd=package.parent, env=env, text=True).strip()

    return run_code


def test_cache_is_shared_across_checkouts_until_a_callee_changes(run_cached_function):
    assert [run_cached_function(index) for index in (1, 1, 2)] == ["1 0", "1 1", "2 0"]


def test_bounds_checked_code_is_cached_separately(run_cached_function):
    assert run_cached_function(5) == "5 0"
    assert run_cached_function(5, NUMBA_BOUNDSCHECK="1") == "IndexError"
    assert run_cached_function(5) == "5 1"


def test_cache_directory_excludes_user_functions(run_cached_function, tmp_path):
    run_cached_function(1, "main(); user_function()")
    files = [*tmp_path.rglob("*.nbi"), *tmp_path.rglob("*.code")]
    directories = {file.name.split(".")[1][:5]: file.parent for file in files}
    assert directories["outer"] == tmp_path / ".cache/pgpu/pgpu_trial.caller"
    assert directories["user_"].parts[-2:] == ("pgpu_trial", "__pycache__")


@pytest.mark.parametrize(
    ("variable", "subdirectory"), [("XDG_CACHE_HOME", "pgpu"), ("NUMBA_CACHE_DIR", "")]
)
def test_environment_overrides_the_cache_directory(
    run_cached_function, tmp_path, variable, subdirectory
):
    directory = run_cached_function(
        1, "print(outer.stats.cache_path)", **{variable: str(tmp_path / "other")}
    )
    assert Path(directory) == tmp_path / "other" / subdirectory / "pgpu_trial.caller"


@pytest.mark.skipif(not get_installed_versions("numba-cuda"), reason="numba-cuda is not installed")
def test_kernels_use_the_cache_directory(run_cached_function, tmp_path):
    code = "from pgpu_kernels.cuda_api import kernel; print(kernel(main).stats.cache_path)"
    directory = run_cached_function(1, code, NUMBA_ENABLE_CUDASIM="0")
    assert Path(directory) == tmp_path / ".cache/pgpu/pgpu_trial.caller"


def test_code_runs_if_the_cache_directory_cannot_be_created(run_cached_function, tmp_path):
    (tmp_path / ".cache").touch()
    assert run_cached_function(2) == "2 0"
    assert not list(tmp_path.rglob("*.code"))


def test_corrupt_cache_file_is_recompiled(run_cached_function, tmp_path):
    run_cached_function(1)
    (file,) = tmp_path.rglob("*.code")
    contents = file.read_bytes()
    middle = len(contents) // 2
    for damaged in b"", contents[:middle], contents[:middle] + bytes(64) + contents[middle + 64 :]:
        file.write_bytes(damaged)
        assert run_cached_function(1) == "1 0"
    assert run_cached_function(1) == "1 1"


def test_full_disk_only_prevents_cache_writes(run_cached_function, tmp_path):
    full_disk_code = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)); main()"
    )
    assert run_cached_function(1, full_disk_code) == "1 0"
    assert not [path for path in (tmp_path / ".cache").rglob("*") if path.is_file()]
    assert [run_cached_function(1), run_cached_function(1, full_disk_code)] == ["1 0", "1 1"]


def test_concurrent_cache_writes_keep_every_signature(run_cached_function, tmp_path):
    """They save different signatures simultaneously, as on a cluster with mixed CPU types."""
    dtypes = ["int8", "int64", "float32", "float32"]
    code = f"""import os, time
from pgpu_kernels.cache_files import CacheFiles
def save_after_barrier(*arguments, save=CacheFiles.save):
    open(f"{tmp_path}/{{os.getpid()}}.ready", "w").close()
    while sum(name.endswith(".ready") for name in os.listdir("{tmp_path}")) < {len(dtypes)}:
        time.sleep(0.001)
    save(*arguments)
CacheFiles.save = save_after_barrier
"""
    with ThreadPoolExecutor(len(dtypes)) as pool:
        lines = [f"{code}print(outer(np.arange(3, dtype='{dtype}')))" for dtype in dtypes]
        assert list(pool.map(partial(run_cached_function, 2), lines)) == ["2", "2", "2.0", "2.0"]
    call_all_code = (
        f"print(*(outer(np.arange(3, dtype=k)) for k in {dtypes}), outer.stats.cache_hits.total())"
    )
    assert run_cached_function(2, call_all_code) == "2 2 2.0 2.0 3"
