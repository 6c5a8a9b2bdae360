"""Check and time a real GPU: `python -m bench.gpu [--only PART]`.

The parts run in this order, most valuable first: `doctor` compares every kernel with the CPU,
`large` times networks of 10⁶ nodes and more, `sweeps` the default sweep, and `stages` each kernel.
`checks` runs the GPU tests and compute-sanitizer. A part that lacks a package is reported as not
run. With NUMBA_ENABLE_CUDASIM=1 everything runs in the simulator, at tiny sizes.
"""

import argparse
import operator
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import pgpu
from bench import ROOT, build_child_environment
from pgpu.doctor import Diagnostic, run_diagnostics, run_gpu_checks
from pgpu.errors import PgpuError
from pgpu.gpu.batch import DeviceBatch
from pgpu.gpu.device import Gpu, find_gpu
from pgpu.measures import get_measure
from pgpu.measures.gpu_batch import measure_batch, select_backends
from pgpu.models.planar.model import PlanarGrowth
from pgpu.pipeline.planning.engines import ENGINES, select_cpu_engine, select_gpu_engine

# Timeouts in seconds: for the tests and sanitizers, which run concurrently, and for a long sweep.
_CHECK_TIMEOUT, _SWEEP_TIMEOUT = 120, 20
_PARTS = ("doctor", "large", "sweeps", "stages", "checks")
_TEST_REQUIREMENTS = (
    *("pytest", "hypothesis", "filelock", "jinja2", "matplotlib", "networkx"),
    *("pandas", "psutil", "pyarrow", "rich", "scipy", "typer"),
)
_RUN_ALL_KERNELS = """
from pgpu.gpu.device import find_gpu
from pgpu.doctor import get_gpu_checks
[check() for name, check in get_gpu_checks(find_gpu()).items() if "cugraph" not in name]
"""


def _count_cores() -> int:
    try:
        from pgpu.runtime.limits import get_available_cores
    except ModuleNotFoundError:
        return os.cpu_count() or 1
    return get_available_cores()


def _format_missing(module: str | None) -> str:
    return f"NOT RUN: {module} is not installed"


def _run_process(command: list[str], timeout: float) -> tuple[int | None, str]:
    """Return the exit status, or None after `timeout` seconds, and the output."""
    env = build_child_environment()
    merged: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=ROOT, env=env, start_new_session=True, **merged) as process:
        try:
            output = process.communicate(timeout=timeout)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # With its children, which would skew the times.
            return None, f"did not finish in {timeout} s"
    return process.returncode, output.strip()


def _run_tests(timeout: float) -> Diagnostic:
    if absent := next((module for module in _TEST_REQUIREMENTS if not find_spec(module)), None):
        return Diagnostic("GPU tests", _format_missing(absent))
    # On a device Numba warns of every small grid, which would push the failures out of the report.
    options = ["-q", "--tb=short", "--disable-warnings"]
    status, output = _run_process([sys.executable, "-m", "pytest", *options, "tests/gpu"], timeout)
    return Diagnostic(
        "GPU tests", output[-6000:] if status else output.splitlines()[-1], status == 0
    )


def run_sanitizer(tool: str, timeout: float) -> Diagnostic:
    """Run the native kernels under `tool`. A tool that cannot run is not a failure."""
    topic, directories = f"compute-sanitizer {tool}", [*os.get_exec_path(), "/usr/local/cuda/bin"]
    if not (program := shutil.which("compute-sanitizer", path=os.pathsep.join(directories))):
        return Diagnostic(topic, "NOT RUN: it is not installed")
    # CuPy and Numba learn what the driver offers by making calls that fail.
    options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
    status, output = _run_process(
        [program, *options, sys.executable, "-c", _RUN_ALL_KERNELS], timeout
    )
    if refusal := re.search(r"(?i)device not supported|failed to initialize .*", output):
        return Diagnostic(topic, f"NOT RUN: it refused this device ({refusal[0]})")
    if status is None:
        return Diagnostic(topic, f"NOT RUN: it {output}")
    return Diagnostic(topic, output[:6000] if status else "no errors", status == 0)


def _time_call[Result](work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


@dataclass(frozen=True)
class _ProfilingGpu(Gpu):
    """A GPU that accumulates the wall time of each kernel's launches."""

    seconds: Counter[Any] = field(default_factory=Counter, compare=False)

    def launch(self, kernel: Any, blocks: int, *arguments: Any, **options: Any) -> None:
        elapsed, _ = _time_call(partial(super().launch, kernel, blocks, *arguments, **options))
        self.seconds[kernel.py_func.__name__] += elapsed  # type: ignore[assignment]


def _format_row(work: str, on_gpu: float, on_cpu: float, note: str) -> str:
    return f"| {work} | {on_gpu:.3g} s | {on_cpu:.3g} s | {on_cpu / on_gpu:.3g}× | {note} |"


def _time_stages(gpu: Gpu, models: list[PlanarGrowth]) -> Iterator[str]:
    """Time each stage on one batch of `models`, after a small batch that loads its code."""
    profiler, keys = (
        _ProfilingGpu(gpu.name, gpu.xp, gpu.threads_per_block),
        list(range(len(models))),
    )

    def time_stage(work: str, on_gpu: Callable[[], Any], on_cpu: list[Callable[[], Any]]) -> str:
        on_cpu[0]()
        profiler.seconds.clear()
        ours = _time_call(on_gpu)[0]
        with ThreadPoolExecutor(_count_cores()) as pool:
            theirs = _time_call(lambda: list(pool.map(operator.call, on_cpu)))[0]
        times = (f"{name} {1000 * elapsed:.3g}" for name, elapsed in profiler.seconds.most_common())
        return _format_row(work, ours, theirs, f"kernels outside graphs, in ms: {', '.join(times)}")

    growing = [partial(select_cpu_engine(model, "auto").grow, k) for k, model in enumerate(models)]
    networks = [grow() for grow in growing]
    for name in ENGINES[1:]:
        kernels = {
            k: e for k in keys if (e := select_gpu_engine(models[k], name)) and e.name == name
        }
        if kernels:
            grow, supported = kernels[min(kernels)].grow, [models[k] for k in kernels]
            grow(profiler, supported[:1], [0], None)
            work = f"growth of {len(supported)} ({name} engine)"
            on_gpu = partial(grow, profiler, supported, list(kernels), None)
            yield time_stage(work, on_gpu, [growing[k] for k in kernels])
    small, batch = (DeviceBatch.upload(profiler, some) for some in (networks[:1], networks))
    backends = [(name, "native") for name in select_backends("native", gpu)]
    if select_backends("auto", gpu)["clustering"] == "cugraph":
        backends.append(("clustering", "cugraph"))
    for name, metrics in backends:
        measure_batch(small, [name], [{name: 0}], metrics)
        measure = partial(measure_batch, batch, [name], [{name: k} for k in keys], metrics)
        on_cpu = [partial(get_measure(name).compute, networks[k], k) for k in keys]
        yield time_stage(f"{name} ({metrics})", measure, [*on_cpu])


def _time_large_networks(sizes: tuple[int, int], replicates: int) -> Iterator[str]:
    for n in sizes:
        model = PlanarGrowth(n, 2, 0.5)
        for device in "cuda", "cpu":  # Load the compiled code.
            pgpu.grow(PlanarGrowth(min(n, 50_000), 2, 0.5), device=device)
        on_gpu, actual = _time_call(partial(pgpu.grow, model, device="cuda"))
        on_cpu, expected = _time_call(partial(pgpu.grow, model, device="cpu"))
        if not np.array_equal(actual.edges, expected.edges):
            raise PgpuError(f"the GPU and the CPU grew different networks at n = {n}")
        yield _format_row(f"one network, n = {n:,}, χ = 0.5", on_gpu, on_cpu, "equal edges")
    models = [PlanarGrowth(sizes[0], 2, chi / 10) for chi in range(1, 10)]
    cpu_replicates = min(replicates, 2)
    on_gpu, on_device = _time_call(partial(pgpu.sweep, models, replicates))
    on_cpu, on_host = _time_call(partial(pgpu.sweep, models, cpu_replicates, device="cpu"))
    rows = on_device.realisations
    if (
        not rows[rows.replicate < cpu_replicates]
        .reset_index(drop=True)
        .equals(on_host.realisations)
    ):
        raise PgpuError(f"the GPU and the CPU gave different rows at n = {sizes[0]}")
    yield _format_row(
        f"sweep, n = {sizes[0]:,}, χ = 0.1 … 0.9, {replicates} replicates",
        on_gpu,
        on_cpu * replicates / cpu_replicates,
        f"the CPU's time is scaled from {cpu_replicates} replicates, whose rows are equal",
    )


def _time_sweeps(models: list[PlanarGrowth], few: int, many: int) -> Iterator[str]:
    def compare(replicates: int, devices: list[str]) -> Iterator[tuple[str, float]]:
        on_cpu, expected = _time_call(partial(pgpu.sweep, models, replicates, device="cpu"))
        for device in devices:
            on_gpu, actual = _time_call(partial(pgpu.sweep, models, replicates, device=device))
            if not actual.realisations.equals(expected.realisations):
                raise PgpuError(f"--device {device} and --device cpu gave different rows")
            work = f"sweep, {replicates:,} replicates, --device {device}"
            grown = actual.provenance["runs"][-1]["networks"].items()
            note = f"the rows equal the CPU's; grown by {', '.join(f'{e}: {n}' for e, n in grown)}"
            yield _format_row(work, on_gpu, on_cpu, note), max(on_gpu, on_cpu)

    pgpu.sweep(models, 1, device="cpu")
    rows, times = zip(*compare(few, ["cuda", "auto"]), strict=True)
    yield from rows
    replicates = min(many, max(2 * few, int(few * _SWEEP_TIMEOUT / times[-1])))
    if replicates < many:
        yield f"| {many:,} replicates would take too long, so there are fewer | | | | |"
    yield from (row for row, _ in compare(replicates, ["auto"]))
    crossed = next(model for model in models if model.chi == 0.5)
    on_gpu, on_cpu = (
        _time_call(partial(deque, pgpu.ensemble(crossed, replicates, device=device), 0))[0]
        for device in ("auto", "cpu")
    )
    yield _format_row(f"ensemble of {replicates:,} at χ = 0.5, device auto", on_gpu, on_cpu, "")


def _run_doctor(gpu: Gpu) -> Iterator[Diagnostic]:
    try:
        yield from run_diagnostics()  # First, so that the other processes compile nothing.
    except ModuleNotFoundError as error:
        yield Diagnostic("The rest of pgpu doctor", _format_missing(error.name))
        yield from run_gpu_checks(gpu)


def _run_checks(gpu: Gpu) -> Iterator[Diagnostic]:
    timeout = 10 * _CHECK_TIMEOUT if gpu.simulated else _CHECK_TIMEOUT
    tools = ("memcheck", "racecheck", "synccheck")
    with ThreadPoolExecutor(4) as pool:
        running = [
            pool.submit(_run_tests, timeout),
            *(pool.submit(run_sanitizer, t, timeout) for t in tools),
        ]
        yield from (check.result() for check in running)


def _print_diagnostics(diagnostics: Iterator[Diagnostic]) -> bool:
    passed = True
    for diagnostic in diagnostics:
        print(f"{diagnostic.topic}: {diagnostic.text}", flush=True)
        passed &= diagnostic.passed
    return passed


def main(parts: Sequence[str] = _PARTS) -> bool:
    """Print the report, and return whether every check that ran passed."""
    gpu = find_gpu()
    passed = "doctor" not in parts or _print_diagnostics(_run_doctor(gpu))
    models, sizes, few, many, title = PlanarGrowth.study(), (10**6, 10**7), 20, 1000, gpu.name
    if gpu.simulated:
        models, sizes, few, many = [PlanarGrowth(2, 2, chi) for chi in (0, 0.5)], (1, 2), 1, 2
        title = "REHEARSAL in the CUDA simulator: these times say nothing of any GPU"
    print(f"\n## {title}\n\nAfter compilation; each stage takes {few * len(models)} networks.\n")
    print(f"| Work | GPU | {_count_cores()} CPU cores | Ratio | Note |\n{'|---' * 5}|")
    tables = {
        "large": _time_large_networks(sizes, few),
        "sweeps": _time_sweeps(models, few, many),
        "stages": _time_stages(gpu, models * few),
    }
    for part in filter(parts.__contains__, tables):
        try:
            for row in tables[part]:
                print(row, flush=True)
        except ModuleNotFoundError as error:
            print(f"| {part} | | | | {_format_missing(error.name)} |")
    print()
    return ("checks" not in parts or _print_diagnostics(_run_checks(gpu))) and passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m bench.gpu", description=__doc__)
    parser.add_argument("--only", action="append", choices=_PARTS, help="run only this part")
    try:
        sys.exit(
            0 if main(parser.parse_args().only or _PARTS) else "error: a check failed; see above"
        )
    except PgpuError as error:
        sys.exit(f"error: {error}")
