"""The only module that imports numba-cuda."""

import functools
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pgpu_kernels.caching import jit_with_cache, register_locator

if not hasattr(np, "row_stack"):  # numba-cuda refers to it, but NumPy 2.5 removed it.

    def row_stack(arrays: Sequence[np.ndarray]) -> np.ndarray:
        return np.vstack(arrays)

    vars(np)["row_stack"] = row_stack

with warnings.catch_warnings():  # Importing numba-cuda uses a unit that NumPy 2.5 deprecated.
    warnings.filterwarnings("ignore", "The 'generic' unit", DeprecationWarning)
    from numba import config, cuda

__all__ = ["SIMULATED", "cuda", "kernel"]

SIMULATED = bool(config.ENABLE_CUDASIM)
_CONFIG_LOCK = threading.Lock()

if SIMULATED:
    # The simulator looks up a shared array and then stores one, in two steps, so concurrent threads
    # can each get their own. `setdefault` is atomic.
    def _allocate_shared_array(memory: Any, shape: tuple[int, ...], dtype: type) -> np.ndarray:
        caller = sys._getframe(1)
        poison: np.ndarray = np.full(shape, -0x55555555, dtype)  # Exposes uninitialised reads.
        return memory._allocations.setdefault((caller.f_code.co_filename, caller.f_lineno), poison)

    cuda.simulator.kernelapi.FakeCUDAShared.array = _allocate_shared_array
else:
    register_locator(cuda.dispatcher.CUDACacheImpl)


def _configure_quietly(configure: Callable[..., object], *arguments: object) -> object:
    """Call a kernel's `configure` method without numba-cuda's low-occupancy warning.

    pgpu launches small grids on purpose: for the checks against the CPU, and with one block per
    network. The setting is restored, so a user's own kernels still warn.
    """
    with _CONFIG_LOCK:
        original, config.CUDA_LOW_OCCUPANCY_WARNINGS = config.CUDA_LOW_OCCUPANCY_WARNINGS, 0
        try:
            return configure(*arguments)
        finally:
            config.CUDA_LOW_OCCUPANCY_WARNINGS = original


def kernel(function: Callable[..., None], **options: object) -> Any:
    """Make `function` a CUDA kernel that is cached on disk. The simulator ignores `options`."""
    if SIMULATED:
        return jit_with_cache(cuda.jit, function)
    dispatcher = jit_with_cache(cuda.jit, function, **options)
    dispatcher.configure = functools.partial(_configure_quietly, dispatcher.configure)
    return dispatcher
