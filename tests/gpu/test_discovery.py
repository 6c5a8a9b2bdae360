"""GPU discovery and its error messages, on mock machines."""

import ctypes
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

import pgpu
from pgpu import doctor
from pgpu.errors import DeviceError
from pgpu.gpu import device
from pgpu.gpu import driver as driver_module
from pgpu.gpu.batch import DeviceBatch
from pgpu.gpu.device import Gpu, find_gpu
from pgpu.gpu.driver import DeviceProperties, Driver, diagnose_cuda
from pgpu.graph.network import Network
from pgpu.measures import gpu_batch as measures
from pgpu_cli.app import app

H100 = DeviceProperties("H100", (9, 0), 80 * 10**9)
V100 = DeviceProperties("V100", (7, 0), 16 * 10**9)
CUDA_13_DRIVER, CUDA_12_DRIVER = Driver((13, 0), 0, [H100]), Driver((12, 4), 0, [H100])
CUDA_12_PACKAGES = {"numba-cuda": "0.30", "cuda-bindings": "12.9.1", "cupy-cuda12x": "14.0"}
CUDA_13_PACKAGES = {"numba-cuda": "0.30", "cuda-bindings": "13.0.1", "cupy-cuda13x": "14.0"}


@pytest.fixture(autouse=True)
def supported_python(monkeypatch):
    monkeypatch.setattr(driver_module, "PYTHON_VERSION", (3, 14))


@pytest.mark.parametrize(
    ("driver", "packages", "cause", "remedy"),
    [
        (None, {}, "no NVIDIA driver", 'pip install ".[cuda13]"'),
        (None, CUDA_13_PACKAGES, "no NVIDIA driver", "driver 580 or later"),
        (Driver((13, 0), 803, []), CUDA_13_PACKAGES, "error 803", "reboot"),
        (Driver((13, 0), 100, []), CUDA_13_PACKAGES, "sees no GPU", "--gpus all"),
        (Driver((11, 8), 0, [H100]), {}, "only CUDA 11", "driver 580 or later"),
        (CUDA_13_DRIVER, {}, "H100 needs numba-cuda and cupy", 'pip install ".[cuda13]"'),
        (CUDA_12_DRIVER, {}, "H100 needs numba-cuda and cupy", 'pip install ".[cuda12]"'),
        (CUDA_13_DRIVER, {"cupy-cuda12x": "14.0"}, "needs numba-cuda;", 'pip install ".[cuda12]"'),
        (
            CUDA_12_DRIVER,
            CUDA_13_PACKAGES,
            "packages are for CUDA 13",
            '.venv-gpu/bin/pip install ".[cuda12]"',
        ),
        (
            Driver((13, 0), 0, [V100]),
            CUDA_13_PACKAGES,
            "V100",
            '.venv-gpu/bin/pip install ".[cuda12]"',
        ),
        (
            CUDA_13_DRIVER,
            CUDA_12_PACKAGES | CUDA_13_PACKAGES,
            "overwrite each other",
            '.venv-gpu/bin/pip install ".[cuda13]"',
        ),
    ],
)
def test_each_diagnosis_gives_the_cause_and_remedy(driver, packages, cause, remedy, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    line = diagnose_cuda(driver, packages)
    assert cause in line
    assert remedy in line
    assert "\n" not in line


@pytest.mark.parametrize("packages", [{}, {"cupy-cuda13x": "14.0"}])
def test_python_315_is_reported_with_commands_that_use_314(monkeypatch, packages):
    monkeypatch.setattr(driver_module, "PYTHON_VERSION", (3, 15))
    command = 'python3.14 -m venv --clear .venv-gpu && .venv-gpu/bin/pip install ".[{}]"'
    line = diagnose_cuda(CUDA_13_DRIVER, packages)
    assert line.startswith("the GPU needs Python 3.14")
    assert line.endswith(command.format("cuda13"))
    assert "\n" not in line
    assert diagnose_cuda(None, packages).endswith(command.format("cuda13"))
    install = driver_module.format_install_command("cugraph", CUDA_12_DRIVER, packages)
    assert install == command.format("cugraph12")
    assert diagnose_cuda(CUDA_13_DRIVER, CUDA_13_PACKAGES) == ""  # If a build appears, it is used.


def test_device_cuda_on_python_315_fails_with_the_required_version(machine, monkeypatch, tmp_path):
    machine(pytest.fail, packages={})
    monkeypatch.setattr(driver_module, "PYTHON_VERSION", (3, 15))
    with pytest.raises(DeviceError, match=r"the GPU needs Python 3\.14"):
        pgpu.sweep(pgpu.PlanarGrowth(20), replicates=1, device="cuda", out=tmp_path)
    with pytest.raises(DeviceError, match=r"the GPU needs Python 3\.14"):
        device.find_device_name()  # --device auto reports this as its reason for using the CPU.
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 0
    assert "python3.14 -m venv" in " ".join(result.output.split())


def test_a_newer_driver_runs_older_packages():
    assert (
        diagnose_cuda(CUDA_13_DRIVER, CUDA_13_PACKAGES)
        == diagnose_cuda(CUDA_13_DRIVER, CUDA_12_PACKAGES)
        == diagnose_cuda(CUDA_12_DRIVER, CUDA_12_PACKAGES)
        == ""
    )


def test_the_diagnosis_names_cuda_visible_devices(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "CUDA_VISIBLE_DEVICES=''" in diagnose_cuda(Driver((13, 0), 100, []), CUDA_13_PACKAGES)


def test_the_driver_is_read_through_its_library(monkeypatch):
    def set_value(pointer, value):
        pointer._obj.value = value

    library = SimpleNamespace(
        cuInit=lambda flags: 0,
        cuDriverGetVersion=lambda version: set_value(version, 12040),
        cuDeviceGetCount=lambda count: set_value(count, 1),
        cuDeviceGetName=lambda name, size, number: setattr(name, "value", b"H100"),
        cuDeviceTotalMem_v2=lambda memory, number: set_value(memory, H100.memory),
        cuDeviceGetAttribute=lambda value, which, number: set_value(value, {75: 9, 76: 0}[which]),
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda name: library)
    assert driver_module.find_driver() == CUDA_12_DRIVER


@pytest.fixture
def machine(monkeypatch):
    """Return a function that mocks a machine with an H100, on which `initialise` starts CUDA."""

    def mock_machine(initialise, packages=CUDA_13_PACKAGES):
        def get_versions(*names):
            return {name: packages[name] for name in names if name in packages}

        for module in (device, doctor):
            monkeypatch.setattr(module, "find_driver", lambda: CUDA_13_DRIVER)
            monkeypatch.setattr(module, "get_installed_versions", get_versions)
        monkeypatch.setattr("numba.config.ENABLE_CUDASIM", False)
        monkeypatch.setattr(device, "initialise_gpu", initialise)
        monkeypatch.setattr(doctor, "_fill_compile_cache", list)
        device._try_initialise_gpu.cache_clear()

    yield mock_machine
    device._try_initialise_gpu.cache_clear()


def test_concurrent_threads_initialise_the_gpu_once(machine):
    starts, barrier = [], threading.Barrier(4)
    machine(lambda name: starts.append(name) or Gpu(name, np, 4))
    with ThreadPoolExecutor(4) as pool:
        gpu_ids = set(pool.map(lambda _: (barrier.wait(), id(find_gpu()))[1], range(4)))
    assert (len(gpu_ids), starts) == (1, ["H100"])


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (OSError("libnvvm.so:\nnot found"), r"did not start on H100 \(OSError: libnvvm.so: not f"),
        (RuntimeError("CUDA_ERROR_OUT_OF_MEMORY"), "H100 has no free memory"),
    ],
)
def test_a_broken_installation_fails_the_doctor(machine, error, expected):
    def initialise(name):
        raise error

    machine(initialise)
    with pytest.raises(DeviceError, match=expected):
        find_gpu()
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 1
    assert "H100, sm_90, 80" in result.output
    assert "FAILED" in result.output


@pytest.mark.parametrize(
    ("text", "raised"), [("out of memory", MemoryError), ("illegal address", DeviceError)]
)
def test_launch_errors_are_translated(text, raised):
    def kernel():
        raise RuntimeError(text)

    with pytest.raises(raised, match=text):
        Gpu("H100", xp=None, threads_per_block=256).launch({(1, 256): kernel}, 1)


def test_the_doctor_passes_without_a_gpu_and_imports_no_cuda(run_pgpu):
    environment = {"CUDA_VISIBLE_DEVICES": "", "NUMBA_ENABLE_CUDASIM": "0"}
    process = run_pgpu("doctor", PYTHONPROFILEIMPORTTIME="1", **environment)
    assert process.returncode == 0
    assert "Device: CPU" in process.stdout
    imported = [line.rpartition("|")[2].strip() for line in process.stderr.splitlines()]
    assert all(line.startswith("import time") for line in process.stderr.splitlines())
    assert not {"cupy", "numba.cuda"}.intersection(imported)


def test_the_doctor_compares_the_gpu_with_the_cpu(gpu, monkeypatch):
    monkeypatch.setattr(doctor, "_fill_compile_cache", list)
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 0, result.output
    assert result.output.count("agrees with the CPU") > len(measures.DEVICE_MEASURES)

    def raise_mismatch(*arguments):
        raise DeviceError("they disagree")

    monkeypatch.setattr(measures, "validate_gpu_measure", raise_mismatch)
    result = CliRunner().invoke(app, ["doctor"])
    assert (result.exit_code, "FAILED: they disagree" in result.output) == (1, True)


def test_kernels_run_from_several_threads(gpu):
    def count_components(nodes):
        batch = DeviceBatch.upload(gpu, [Network(edges=[(0, 1)], nodes=nodes)])
        (row,) = measures.measure_batch(batch, ["components"], [{"components": 0}], "native")
        return row["components"]["components"]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(count_components, [2, 3, 4])) == [1, 2, 3]


@pytest.mark.skipif(sys.platform == "win32", reason="the mock sanitizer is a shell script")
@pytest.mark.parametrize(
    ("script", "text", "passed"),
    [
        ("echo '========= ERROR SUMMARY: 0 errors'", "no errors", True),
        ("echo '========= Error: Device not supported. See'; exit 1", "NOT RUN: it refused", True),
        ("/bin/sleep 60", "NOT RUN: it did not finish", True),
        ("echo '========= Invalid __global__ read'; exit 1", "Invalid __global__ read", False),
    ],
)
def test_the_sanitizer_is_reported(tmp_path, monkeypatch, script, text, passed):
    from bench.gpu import run_sanitizer

    (tmp_path / "compute-sanitizer").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "compute-sanitizer").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    diagnostic = run_sanitizer("memcheck", 0.1 if "sleep" in script else 60)
    assert (text in diagnostic.text, diagnostic.passed) == (True, passed)


def test_bench_subprocesses_inherit_pythonpath(tmp_path, monkeypatch):
    from bench.gpu import _run_process

    (tmp_path / "on_pythonpath.py").write_text("print('found')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert _run_process([sys.executable, "-c", "import on_pythonpath"], 60) == (0, "found")


def test_bench_gpu_runs_without_the_optional_packages():
    from bench.gpu import _TEST_REQUIREMENTS, _run_process

    script = f"""
import sys
sys.modules.update(dict.fromkeys({(*_TEST_REQUIREMENTS, "igraph", "powerlaw", "shapely")}))
from bench import gpu
gpu.run_gpu_checks = lambda _: [gpu.Diagnostic("Check", "compared")]
gpu.run_sanitizer = lambda tool, limit: gpu.Diagnostic(tool, "no errors")
gpu.find_gpu = lambda: gpu.Gpu("H100", None, 256)
gpu._time_stages = gpu._time_large_networks = lambda *_: []
assert gpu.main()
"""
    status, output = _run_process([sys.executable, "-c", script], 120)
    assert status == 0, output
    assert "Check: compared" in output
    assert output.count("NOT RUN") == 3
