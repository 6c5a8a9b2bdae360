"""The public names: lazy, typed, and each with an example that runs."""

import doctest
import importlib
import inspect
import pkgutil
import subprocess
import sys

import pytest

import pgpu
import pgpu_cli
import pgpu_kernels
from bench import ROOT


def test_every_public_name_loads():
    assert {"errors", "plot", "sweep", "Network"} <= set(pgpu.__all__) == set(dir(pgpu))
    for name in pgpu.__all__:
        assert getattr(pgpu, name).__name__.endswith(name)
    with pytest.raises(AttributeError, match="swep"):
        _ = pgpu.swep


def test_every_module_imports():
    pytest.importorskip("numba_cuda", reason="the kernels need numba-cuda")
    for package in pgpu, pgpu_cli, pgpu_kernels:
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                assert importlib.import_module(module.name).__doc__, module.name


def test_public_names_are_type_checked():
    program = [
        "import pgpu",
        "nodes: int = pgpu.grow(pgpu.PlanarGrowth(chi=0.3)).nodes",
        "pgpu.errors.UndefinedError, pgpu.plot.network, pgpu.__version__",
        "pgpu.PlanarGrowth(chii=0.3)",
        "pgpu.swep",
    ]
    # The project's settings name its own files, which `-c` does not allow.
    options = ["--config-file=", "--follow-imports=silent", "--cache-dir=.mypy_cache/user"]
    line = [sys.executable, "-m", "mypy", *options, "-c", "\n".join(program)]
    output = subprocess.run(line, cwd=ROOT, capture_output=True, text=True).stdout
    errors = [line for line in output.splitlines() if ": error:" in line]
    assert [error.split(":")[1] for error in errors] == ["4", "5"], output
    assert 'Unexpected keyword argument "chii"' in errors[0]


def get_public_objects():
    """Return every public function and class except the errors, by its name under `pgpu`."""
    objects = {name: getattr(pgpu, name) for name in pgpu.__all__}
    objects |= {f"plot.{name}": getattr(pgpu.plot, name) for name in pgpu.plot.__all__}
    return {
        name: value
        for name, value in objects.items()
        if inspect.isfunction(value) or (inspect.isclass(value) and Exception not in value.mro())
    }


@pytest.mark.parametrize("name", get_public_objects())
def test_public_name_has_passing_doctest(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A class's examples include its methods'. Each must import any other name that it uses.
    value = get_public_objects()[name]
    tests = doctest.DocTestFinder().find(value, name, globs={name: value})
    assert any(test.name == name and test.examples for test in tests), "it has no example"
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not sum(runner.run(test).failed for test in tests)
