"""Inspect the NVIDIA driver and the CUDA packages, without importing the packages."""

import contextlib
import ctypes
import os
import sys
from importlib import metadata
from typing import NamedTuple

PYTHON_VERSION = sys.version_info[:2]
MAX_GPU_PYTHON = (3, 14)  # The latest version for which numba-cuda has a build.
CUDA_PACKAGES = ("numba-cuda", "cuda-bindings", "cupy", "cupy-cuda12x", "cupy-cuda13x")
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
_UPDATE_DRIVER = "install NVIDIA driver 580 or later"
_RUN_IN_SOURCE = "in pgpu's source directory, run"


class DeviceProperties(NamedTuple):
    name: str
    capability: tuple[int, int]
    memory: int


class Driver(NamedTuple):
    """`cuda_version` is the latest that it supports. `status` is from `cuInit`: 0 on success."""

    cuda_version: tuple[int, int]
    status: int
    devices: list[DeviceProperties]


def _query_device(library: ctypes.CDLL, device: int) -> DeviceProperties:
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    major, minor = ctypes.c_int(), ctypes.c_int()
    library.cuDeviceGetName(name, len(name), device)
    library.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    library.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
    library.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
    return DeviceProperties(name.value.decode(), (major.value, minor.value), memory.value)


def find_driver() -> Driver | None:
    """Query the driver's shared library, which needs no Python package. Return None if absent."""
    try:
        library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    version, count = ctypes.c_int(), ctypes.c_int()
    library.cuDriverGetVersion(ctypes.byref(version))
    if not (status := library.cuInit(0)):
        library.cuDeviceGetCount(ctypes.byref(count))
    cuda = version.value // 1000, version.value % 1000 // 10
    return Driver(cuda, status, [_query_device(library, device) for device in range(count.value)])


def get_installed_versions(*names: str) -> dict[str, str]:
    """Return the version of each installed distribution among `names`."""
    versions = {}
    for name in names:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def find_missing_packages(packages: dict[str, str]) -> list[str]:
    """Return which of numba-cuda and cupy are missing from `packages`."""
    required = ("numba-cuda", "cupy")
    return [name for name in required if not any(name in package for package in packages)]


def _get_package_cuda_majors(packages: dict[str, str]) -> set[int]:
    majors = {major for major in (12, 13) if f"cupy-cuda{major}x" in packages}
    if "cuda-bindings" in packages:
        majors.add(int(packages["cuda-bindings"].split(".")[0]))
    return majors


def _get_max_cuda_major(driver: Driver | None) -> int:
    """Return 12 or 13. CUDA 13 needs a matching driver, and a Turing or later device."""
    if driver is None:
        return 13
    is_pre_turing = any(device.capability < (7, 5) for device in driver.devices[:1])
    return 12 if driver.cuda_version < (13, 0) or is_pre_turing else 13


def diagnose_python(packages: dict[str, str]) -> str:
    """Return why this Python version cannot use a GPU, or an empty string if it can."""
    if PYTHON_VERSION <= MAX_GPU_PYTHON or "numba-cuda" in packages:
        return ""
    required, current = ("{}.{}".format(*version) for version in (MAX_GPU_PYTHON, PYTHON_VERSION))
    return f"the GPU needs Python {required}, since numba-cuda has no build for Python {current}"


def _format_venv_command(pip_command: str) -> str:
    """Return a command that runs `pip_command` in a new environment that can use a GPU."""
    python = "python{}.{}".format(*MAX_GPU_PYTHON) if diagnose_python({}) else "python"
    return f"{python} -m venv --clear .venv-gpu && .venv-gpu/bin/{pip_command}"


def format_install_command(extra: str, driver: Driver | None, packages: dict[str, str]) -> str:
    """Return the command that installs `extra`, "cuda" or "cugraph", for `driver` and `packages`.

    If this Python version cannot use a GPU, the command creates an environment with one that can.
    """
    package_major = 12 if _get_package_cuda_majors(packages) == {12} else 13
    command = f'pip install ".[{extra}{min(_get_max_cuda_major(driver), package_major)}]"'
    return _format_venv_command(command) if diagnose_python(packages) else command


def format_reinstall_advice(driver: Driver | None) -> str:
    """Advise a new environment: uninstalling wrong packages leaves their CUDA libraries behind."""
    command = _format_venv_command(f'pip install ".[cuda{_get_max_cuda_major(driver)}]"')
    return f"{_RUN_IN_SOURCE}: {command}"


def diagnose_cuda(driver: Driver | None, packages: dict[str, str]) -> str:
    """Return one line with why no GPU can be used and the remedy, or an empty string."""
    cupy_packages = [name for name in packages if name.startswith("cupy")]
    missing = find_missing_packages(packages)
    install_advice = f"{_RUN_IN_SOURCE}: {format_install_command('cuda', driver, packages)}"
    if driver is None:
        next_step = f", then, {install_advice}" if missing else ""
        return f"no NVIDIA driver was found; to use a GPU, {_UPDATE_DRIVER}{next_step}"
    if driver.status not in (0, _NO_DEVICE):
        remedy = "check it with nvidia-smi, and reboot if it was just installed or updated"
        return f"the NVIDIA driver did not start (CUDA error {driver.status}); {remedy}"
    if not driver.devices:
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            return f"CUDA_VISIBLE_DEVICES={visible!r} leaves no GPU; unset it to use one"
        return "the NVIDIA driver sees no GPU; check nvidia-smi, and start Docker with --gpus all"
    if driver.cuda_version < (12, 0):
        problem = f"the NVIDIA driver runs only CUDA {driver.cuda_version[0]}, and pgpu needs 12"
        return f"{problem}; {_UPDATE_DRIVER}"
    if problem := diagnose_python(packages):
        return f"{problem}; {format_reinstall_advice(driver)}"
    device = driver.devices[0].name
    if max(_get_package_cuda_majors(packages), default=0) > _get_max_cuda_major(driver):
        problem = f"the packages are for CUDA 13, but {device} with this driver runs only CUDA 12"
        return f"{problem}; {format_reinstall_advice(driver)}"
    if len(cupy_packages) > 1:
        problem = f"{' and '.join(cupy_packages)} overwrite each other"
        return f"{problem}; {format_reinstall_advice(driver)}"
    if missing:
        return f"{device} needs {' and '.join(missing)}; {install_advice}"
    return ""
