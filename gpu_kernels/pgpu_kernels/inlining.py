"""Decorators for the functions that compiled code calls, on the CPU and the GPU alike."""

from collections.abc import Callable
from typing import Protocol

from numba.extending import register_jitable


class Decorator(Protocol):
    """A decorator that preserves the signature of its function."""

    def __call__[**P, R](self, function: Callable[P, R], /) -> Callable[P, R]: ...


# By default each callee gets a C wrapper, inside which LLVM compiles a second copy of it.
jitable: Decorator = register_jitable(no_cfunc_wrapper=True)
# A loop that contains a call does not vectorise, and LLVM's inliner sees Numba's unoptimised IR.
inlined: Decorator = register_jitable(no_cfunc_wrapper=True, forceinline=True)
