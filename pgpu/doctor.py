"""Diagnose this machine: its hardware and packages, and whether its GPU matches its CPU."""

import functools
import platform
import tempfile
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pgpu import __version__
from pgpu.errors import DeviceError
from pgpu.gpu import cugraph
from pgpu.gpu.device import Gpu, find_gpu
from pgpu.gpu.driver import (
    CUDA_PACKAGES,
    Driver,
    diagnose_python,
    find_driver,
    find_missing_packages,
    format_install_command,
    get_installed_versions,
)
from pgpu.models import MODELS, get_model_class
from pgpu.models.base import GpuEngine

_CUGRAPH = ("pylibcugraph", "pylibcugraph-cu12", "pylibcugraph-cu13")


class Diagnostic(NamedTuple):
    """One line of the report. `passed` is False only if a GPU that has its packages fails."""

    topic: str
    text: str
    passed: bool = True


def get_gpu_checks(gpu: Gpu) -> dict[str, Callable[[], None]]:
    """Return the comparisons with the CPU, by name. Each raises `DeviceError` on a mismatch."""
    from pgpu.measures.gpu_batch import DEVICE_MEASURES, validate_gpu_measure

    checks: dict[str, Callable[[], None]] = {}
    for name in MODELS:
        for engine in get_model_class(name)().engines():
            if isinstance(engine, GpuEngine):
                checks[f"{name} growth ({engine.name})"] = functools.partial(engine.check, gpu)
    for name in DEVICE_MEASURES:
        checks[f"{name} (native)"] = functools.partial(validate_gpu_measure, gpu, name, "native")
    if not isinstance(cugraph.load_library(gpu), str):
        for name in (
            name for name, implementations in DEVICE_MEASURES.items() if implementations.cugraph
        ):
            checks[f"{name} (cugraph)"] = functools.partial(
                validate_gpu_measure, gpu, name, "cugraph"
            )
    return checks


def _format_versions(packages: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in packages.items())


def _describe_machine(driver: Driver | None) -> Iterator[Diagnostic]:
    # Imported here, so that the comparisons need only NumPy, Numba and the CUDA packages.
    from pgpu.runtime.limits import format_bytes, get_available_cores, get_available_memory

    versions = {"pgpu": __version__, "Python": platform.python_version()}
    yield Diagnostic(
        "Software", _format_versions(versions | get_installed_versions("numpy", "numba"))
    )
    yield Diagnostic(
        "CPU", f"{get_available_cores()} cores and {format_bytes(get_available_memory())} available"
    )
    yield Diagnostic(
        "Driver", "runs CUDA {}.{}".format(*driver.cuda_version) if driver else "not found"
    )
    devices = driver.devices if driver else []
    for index, (name, (major, minor), memory) in enumerate(devices):
        yield Diagnostic(f"GPU {index}", f"{name}, sm_{major}{minor}, {format_bytes(memory)}")
    if not devices:
        yield Diagnostic("GPU", "none")
    packages = get_installed_versions(*CUDA_PACKAGES)
    cuda, cugraph = (
        _format_versions(packages) or "none",
        _format_versions(get_installed_versions(*_CUGRAPH)),
    )
    if find_missing_packages(packages):
        install = format_install_command("cuda", driver, packages)
        reason = diagnose_python(packages) or "a GPU needs them"
        cuda += f"; {reason}; run in pgpu's source directory: {install}"
    yield Diagnostic("CUDA packages", cuda)
    install = format_install_command("cugraph", driver, packages)
    yield Diagnostic("cuGraph", cugraph or f"not installed, and optional: {install}")


def _describe_default_sweep() -> Iterator[Diagnostic]:
    from pgpu.models.planar.model import PlanarGrowth
    from pgpu.pipeline.run import preview_pipeline
    from pgpu.sweeps import build_sweep_requests

    for line in preview_pipeline(
        build_sweep_requests(PlanarGrowth.study(), 20, None)
    ).executor_notes:
        yield Diagnostic("Default sweep", line)


def _fill_compile_cache() -> Iterator[Diagnostic]:
    """Compile the default sweep's CPU code into the cache. The GPU checks compile the kernels."""
    from pgpu.models.planar.model import PlanarGrowth
    from pgpu.sweeps import sweep
    from pgpu_kernels.cache_files import diagnose_cache, get_cache_directory, remove_corrupt_files

    if error_message := diagnose_cache():
        remedy = "free some space there, or set NUMBA_CACHE_DIR to another directory"
        yield Diagnostic(
            "Compile cache", f"{error_message}, so each run compiles what it lacks; {remedy}"
        )
        return
    if corrupt_count := remove_corrupt_files():
        yield Diagnostic(
            "Compile cache", f"removed {corrupt_count} damaged file{'s' * (corrupt_count > 1)}"
        )
    yield Diagnostic(
        "Compile cache", f"{get_cache_directory()}; compiling whatever the default sweep lacks"
    )
    # The report is written too, since its figures use compiled code.
    with tempfile.TemporaryDirectory() as directory:
        sweep(PlanarGrowth.study(), replicates=2, device="cpu", out=directory)
    yield Diagnostic("Compile cache", "ready")


def run_gpu_checks(gpu: Gpu) -> Iterator[Diagnostic]:
    """Run each comparison with the CPU, and yield its outcome."""
    if get_installed_versions(*_CUGRAPH) and isinstance(
        error_message := cugraph.load_library(gpu), str
    ):
        yield Diagnostic("cuGraph is not used", error_message, passed=gpu.simulated)
    for name, run_check in get_gpu_checks(gpu).items():
        try:
            run_check()
        except (DeviceError, MemoryError) as error:
            yield Diagnostic(f"Check {name}", f"FAILED: {error}", passed=False)
        else:
            yield Diagnostic(f"Check {name}", f"{gpu.name} agrees with the CPU")


def run_diagnostics() -> Iterator[Diagnostic]:
    """Yield the report line by line, since compilation can delay the later lines."""
    driver = find_driver()
    yield from _describe_machine(driver)
    yield from _describe_default_sweep()
    yield from _fill_compile_cache()
    try:
        gpu = find_gpu()
    except DeviceError as error:
        if (
            driver
            and driver.devices
            and not find_missing_packages(get_installed_versions(*CUDA_PACKAGES))
        ):
            yield Diagnostic("Check CUDA", f"FAILED: {error}", passed=False)
    else:
        yield from run_gpu_checks(gpu)
