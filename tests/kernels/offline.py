"""Find every kernel, record its argument types from its launcher, and compile it without a GPU."""

import functools
import importlib
import pickle
import pkgutil
import re
import warnings
from types import SimpleNamespace
from typing import NamedTuple

import pytest

import pgpu_kernels
from tests.gpu.simulation import SIGNATURES, record_launches

# In Numba's notation: from Hopper on, it compiles for architecture-specific features.
ARCHITECTURES = [(7, 5, ""), (8, 0, ""), (9, 0, "a"), (10, 0, "a")]


class CompiledKernel(NamedTuple):
    cubin: bytes
    register_count: int
    spilled_bytes: int


def list_kernels():
    """List every kernel in the package as "module:name". Call this outside the simulator."""
    from pgpu_kernels.cuda_api import cuda

    modules = pkgutil.walk_packages(pgpu_kernels.__path__, "pgpu_kernels.")
    return sorted(
        {
            f"{value.py_func.__module__}:{value.py_func.__name__}"
            for module in modules
            for value in vars(importlib.import_module(module.name)).values()
            if isinstance(value, cuda.dispatcher.CUDADispatcher)
            and not value.targetoptions["device"]
        }
    )


def collect_launch_signatures():
    """Return the signatures that the GPU checks launch. Call this in the simulator's process."""
    from pgpu.doctor import get_gpu_checks
    from pgpu.gpu import cugraph
    from pgpu.gpu.device import find_gpu
    from tests.gpu import fake_cugraph

    with pytest.MonkeyPatch.context() as patch:
        record_launches(patch)
        patch.setattr(cugraph, "load_library", lambda gpu: fake_cugraph)
        for check in get_gpu_checks(find_gpu()).values():
            check()
    return {name: signature for name, (signature,) in SIGNATURES.items()}


def compile_kernel(name, signature):
    """Compile a kernel as its first launch would, with its options, without loading the cubin."""
    from pgpu_kernels.cuda_api import cuda

    importlib.import_module("pgpu.measures.gpu_batch")  # Registers the CPU's Numba extensions too.
    kernel, driver = pkgutil.resolve_name(name), cuda.cudadrv.driver
    device = SimpleNamespace(compute_capability=(9, 0))
    verbose_options = functools.partial(driver.LinkerOptions, ptxas_options=["-v"], verbose=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cuda.dispatcher, "get_current_device", lambda: device)
        patch.setattr(cuda.codegen.CUDACodeLibrary, "_ensure_cc", lambda _, cc: cc or (9, 0, "a"))
        patch.setattr(driver, "LinkerOptions", verbose_options)
        built = cuda.dispatcher._Kernel(kernel.py_func, signature, **kernel.targetoptions)
        results = {}
        for architecture in ARCHITECTURES:
            cubin = built.library.get_cubin(architecture).code
            log = built.library.get_linkerinfo(architecture)
            registers = max(map(int, re.findall(r"[Uu]sed (\d+) registers", log)))
            spilled = max(map(int, re.findall(r"(\d+) bytes spill", log)))
            results["sm_{}{}".format(*architecture)] = CompiledKernel(cubin, registers, spilled)
        pickle.loads(cuda.serialize.dumps(built._reduce_states()))  # As the disk cache does.
    return results


def record_small_grid_warnings():
    """Return whether importing the kernels changes the warning filters, and two warning counts.

    The counts are for configuring a one-block launch of a pgpu kernel and of a user's kernel.
    """
    import numba  # noqa: F401  # Numba's own filters are not pgpu's.

    filters = list(warnings.filters)
    from pgpu_kernels.graphs.kernels import count_values, cuda

    filters_changed, counts = warnings.filters != filters, []
    for kernel in (count_values, cuda.jit(lambda: None)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            kernel[1, 32]
        counts.append(len(caught))
    return filters_changed, *counts
