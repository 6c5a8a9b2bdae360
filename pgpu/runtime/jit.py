"""Decorators that compile for the CPU, with a disk cache, and release the GIL for threads."""

import functools
from collections.abc import Callable
from typing import Any

from numba import njit

from pgpu.runtime.compiler import LeanCompiler
from pgpu_kernels.caching import jit_with_cache

# Nothing takes the address of an entry point, so none needs a C wrapper.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_jit_entry_point = functools.partial(njit, pipeline_class=LeanCompiler)


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile an entry point from Python. Its callees should be `jitable`, to compile once."""
    return jit_with_cache(_jit_entry_point, function, **_OPTIONS)


def compiled_in_place[F: Callable[..., Any]](function: F) -> F:
    """Compile an entry point that allocates no array, without reference counting in callees."""
    return jit_with_cache(_jit_entry_point, function, _nrt=False, **_OPTIONS)


def always_inline[F: Callable[..., Any]](function: F) -> F:
    """Have Numba inline `function`, such as the body of a hot loop, into its callers.

    Unlike `inlined`, it does not force its own callees inline. It compiles slower than `jitable`.
    """
    return njit(inline="always", **_OPTIONS)(function)
