"""Run code in a separate process, since Numba selects the device or the simulator on import."""

import contextlib
import io
import multiprocessing
import os
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import pytest

from pgpu.gpu.driver import diagnose_python, get_installed_versions

# For each kernel, as "module:name", the Numba types of the arguments that it was launched with.
SIGNATURES = defaultdict(set)

requires_numba_cuda = pytest.mark.skipif(
    not get_installed_versions("numba-cuda"),
    reason=diagnose_python({}) or "numba-cuda is not installed",
)


def start_executor(simulated):
    """Return an executor with one new process, which uses the simulator if `simulated`."""
    return ProcessPoolExecutor(
        1,
        multiprocessing.get_context("spawn"),
        initializer=_configure_process,
        initargs=(simulated,),
    )


def _configure_process(simulated):
    os.environ["NUMBA_ENABLE_CUDASIM"] = str(int(simulated))
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        del os.environ[name]


def record_launches(patch):
    """Record launches in SIGNATURES, and reject a second signature, which would recompile."""
    from numba import typeof

    from pgpu.gpu.device import Gpu

    launch = Gpu.launch

    def record_launch(self, kernel, blocks, *arguments, **options):
        if blocks and self.simulated:
            signatures = SIGNATURES[f"{kernel.py_func.__module__}:{kernel.py_func.__name__}"]
            signatures.add(tuple(map(typeof, arguments)))
            assert len(signatures) == 1, f"{kernel.py_func.__name__} was launched with {signatures}"
        launch(self, kernel, blocks, *arguments, **options)

    patch.setattr(Gpu, "launch", record_launch)


class _SkipRecorder:
    def __init__(self):
        self.skip_reason = None

    def pytest_runtest_logreport(self, report):
        if report.skipped:
            self.skip_reason = getattr(report, "wasxfail", None) or report.longrepr[2]


def run_test(name):
    """Run the test `name`, and return pytest's exit code, its output, and any skip reason."""
    recorder, output = _SkipRecorder(), io.StringIO()
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
    with contextlib.redirect_stdout(output):
        exit_code = pytest.main([*options, name], [recorder])
    return int(exit_code), output.getvalue(), recorder.skip_reason
