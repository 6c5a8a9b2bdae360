"""Find the GPU, and give launchers one interface to a real device and the CUDA simulator.

In every thread, CuPy and Numba both use the first visible device, its primary context and the
default stream. Their work is therefore ordered, and CUDA_VISIBLE_DEVICES selects the device.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pgpu.errors import DeviceError
from pgpu.gpu.driver import (
    CUDA_PACKAGES,
    Driver,
    diagnose_cuda,
    find_driver,
    format_reinstall_advice,
    get_installed_versions,
)

# CuPy and numba-cuda are optional dependencies, so their types cannot be imported.
type DeviceArray = Any
type ArrayModule = Any
type Kernel = Any
# Called between launches with the completed fraction of the work. It may raise to cancel the work.
type ProgressCallback = Callable[[float], None]
# A block of this size fits on any device at any register count: 256 × 255 < 2¹⁶.
THREADS_PER_BLOCK = 256
_DISCOVERY_LOCK = threading.Lock()
_SIMULATOR_LOCK = threading.Lock()
_DISABLED_REASONS: list[str] = []


def summarise_error(error: BaseException) -> str:
    """Format a library's `error` as one line, truncated to fit in a message."""
    return f"{type(error).__name__}: {' '.join(str(error).replace('==', '').split())[:200]}"


def is_out_of_memory(error: BaseException) -> bool:
    """Test the text of `error`: the driver and cuGraph have no exception type for this."""
    return "out of memory" in str(error).lower().replace("_", " ")


class Launch(NamedTuple):
    """The arguments of `Gpu.launch`."""

    kernel: Kernel
    blocks: int
    threads: tuple[int, int]
    arguments: tuple[object, ...]


@dataclass(frozen=True)
class Gpu:
    """A device. `xp` is its array module: CuPy, or NumPy in the simulator."""

    name: str
    xp: ArrayModule
    threads_per_block: int

    @property
    def simulated(self) -> bool:
        return self.xp is np

    def get_free_memory(self) -> int:
        """Return the number of bytes that a batch may use."""
        if self.simulated:
            return 2**30
        return self.xp.cuda.Device().mem_info[0] + self.xp.get_default_memory_pool().free_bytes()

    def release_memory(self) -> None:
        """Free the unused blocks of CuPy's memory pool, so that other libraries can allocate."""
        if not self.simulated:
            self.xp.get_default_memory_pool().free_all_blocks()

    def get_multiprocessor_count(self) -> int:
        """Return the number of streaming multiprocessors, each of which runs a few blocks."""
        return 2 if self.simulated else self.xp.cuda.Device().attributes["MultiProcessorCount"]

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if is_out_of_memory(error):
                raise MemoryError(summarise_error(error)) from error
            problem = f"{self.name} could not run a kernel ({summarise_error(error)})"
            raise DeviceError(f"{problem}; see pgpu doctor, or use --device cpu") from error

    def launch(
        self, kernel: Kernel, blocks: int, *arguments: object, threads: int | tuple[int, int] = 0
    ) -> None:
        """Run `kernel` on `blocks` blocks of `threads` (default `threads_per_block`), and wait.

        An argument is a device array, a number, or a named tuple of these. Numba receives CuPy's
        arrays through DLPack without a copy, also inside tuples.
        """
        if not blocks:
            return
        if self.simulated:
            with _SIMULATOR_LOCK:  # The simulator runs one kernel at a time.
                kernel[int(blocks), threads or self.threads_per_block](*arguments)
            return
        with self._translate_errors():
            kernel[int(blocks), threads or self.threads_per_block](*arguments)
            # Synchronising the whole device would break another thread's graph capture.
            self.xp.cuda.get_current_stream().synchronize()

    def record_graph(self, launches: Sequence[Launch]) -> Callable[[int], None]:
        """Return a function that runs `launches` a given number of times, and waits.

        It replays a CUDA graph, because a launch from Python costs more than a short kernel. The
        graph holds no reference to the arguments, so the caller must keep them alive.
        """
        graph = None

        def replay(count: int) -> None:
            nonlocal graph
            # Kernels are loaded by their first launch, which a capture might not allow.
            while count and (self.simulated or not all(each.kernel.overloads for each in launches)):
                for kernel, blocks, threads, arguments in launches:
                    self.launch(kernel, blocks, *arguments, threads=threads)
                count -= 1
            if count:
                with self._translate_errors():
                    graph = graph or self._capture_graph(launches)
                    for _ in range(count):
                        graph.launch()
                    self.xp.cuda.get_current_stream().synchronize()

        return replay

    def _capture_graph(self, launches: Sequence[Launch]) -> Any:
        from pgpu_kernels.cuda_api import cuda

        # Outside this `with`, CuPy's DLPack export would wait on another stream during the capture.
        with self.xp.cuda.Stream(non_blocking=True) as stream:
            handle = cuda.external_stream(stream.ptr)
            stream.begin_capture()
            try:
                for kernel, blocks, threads, arguments in launches:
                    kernel[blocks, threads, handle](*arguments)
            finally:
                graph = stream.end_capture()
        return graph

    def launch_grid_stride(self, kernel: Kernel, item_count: int, *arguments: object) -> None:
        """Launch a grid-stride `kernel` with a thread per item, up to a maximum grid size."""
        max_blocks = 2 if self.simulated else 2**16
        self.launch(kernel, min(-(-item_count // self.threads_per_block), max_blocks), *arguments)

    def copy_to_host(self, array: DeviceArray) -> np.ndarray:
        """Return a host copy of the device array `array`."""
        return np.array(array) if self.simulated else array.get()


def initialise_gpu(name: str) -> Gpu:
    """Return the device `name`, after checking that CuPy and Numba can both run code on it."""
    import cupy

    from pgpu_kernels.graphs.kernels import count_values

    gpu = Gpu(name, cupy, THREADS_PER_BLOCK)
    counts = cupy.zeros(3, np.int32)
    gpu.launch_grid_stride(count_values, 3, cupy.arange(3, dtype=np.int32), counts, 1)
    if gpu.copy_to_host(counts).tolist() != [1, 1, 1]:
        raise DeviceError("a test kernel returned a wrong result")
    return gpu


def _is_simulator_enabled() -> bool:
    from numba import config

    return bool(config.ENABLE_CUDASIM)


def disable_gpu(reason: DeviceError) -> None:
    """Make every later `find_gpu` call in this process fail with `reason`."""
    _DISABLED_REASONS.append(str(reason))


def get_gpu_disabled_reason() -> str:
    """Return the reason passed to `disable_gpu`, or an empty string."""
    return _DISABLED_REASONS[0] if _DISABLED_REASONS else ""


def _find_usable_driver() -> Driver:
    driver = find_driver()
    if problem := diagnose_cuda(driver, get_installed_versions(*CUDA_PACKAGES)):
        raise DeviceError(problem)
    assert driver is not None
    return driver


def find_device_name() -> str:
    """Return the name that `find_gpu` would, or raise its error, without initialising CUDA."""
    if get_gpu_disabled_reason() or _is_simulator_enabled():
        raise DeviceError(get_gpu_disabled_reason() or "the CUDA simulator is slower")
    return _find_usable_driver().devices[0].name


@functools.cache
def _try_initialise_gpu() -> Gpu | str:
    if _is_simulator_enabled():
        sys.setswitchinterval(1e-5)  # Simulated threads synchronise by polling.
        return Gpu("CUDA simulator", np, threads_per_block=4)
    driver = _find_usable_driver()
    name = driver.devices[0].name
    try:
        return initialise_gpu(name)
    except Exception as error:  # A broken CUDA installation can raise anything.
        cause = error.__cause__ if isinstance(error, DeviceError) and error.__cause__ else error
        if is_out_of_memory(cause):
            return f"{name} has no free memory; nvidia-smi lists the programs that hold it"
        problem = f"CUDA did not start on {name} ({summarise_error(cause)})"
        return f"{problem}; {format_reinstall_advice(driver)}"


def find_gpu() -> Gpu:
    """Return the first visible GPU, initialised once, or raise `DeviceError` with the remedy."""
    with _DISCOVERY_LOCK:
        gpu_or_error = get_gpu_disabled_reason() or _try_initialise_gpu()
    if isinstance(gpu_or_error, str):
        raise DeviceError(gpu_or_error)
    return gpu_or_error
