"""`LeanCompiler` depends on Numba's internals, so these tests detect a release that disables it."""

import numpy as np
import pytest
from numba import njit
from numba.core import event
from numba.core.errors import TypingError

from pgpu.runtime.compiler import LeanCompiler
from pgpu_kernels.inlining import jitable

lean_njit = njit(pipeline_class=LeanCompiler, nogil=True, no_cfunc_wrapper=True)


def record_compilations(function):
    """Call `function`, and return (name, dispatcher) for each function that Numba compiled."""
    with event.install_recorder("numba:compile") as recorder:
        function()
    dispatchers = [each.data["dispatcher"] for _, each in recorder.buffer if each.is_start]
    return [(each.py_func.__name__, each) for each in dispatchers]


def test_a_callee_is_compiled_once_and_has_no_machine_code():
    @jitable
    def inner(x):
        return 2 * x

    @jitable
    def middle(x):
        return inner(x) + 1

    outer = lean_njit(lambda x: middle(x) + inner(x))
    (callee,) = [each for name, each in record_compilations(lambda: outer(3)) if name == "inner"]
    assert outer(3) == 13
    assert not list(callee.overloads[callee.signatures[0]].library.get_defined_functions())


def test_a_callee_can_allocate_and_raise():
    @jitable
    def copy_sorted(values):
        if not len(values):
            raise ValueError(f"only {len(values)} values")
        return np.sort(values)

    outer = lean_njit(lambda values: copy_sorted(values))
    assert outer(np.array([2, 1])).tolist() == [1, 2]
    with pytest.raises(ValueError, match="only 0 values"):
        outer(np.array([], int))


def test_user_functions_still_use_the_default_pipeline():
    @jitable
    def shared(x):
        return min(x, 5)

    assert lean_njit(lambda x: shared(x))(7) == 5
    with pytest.raises(TypingError):
        lean_njit(lambda x: x.nothing)(1)

    @jitable
    def user_callee(x):
        return shared(x) + 1

    user_entry_point = njit(lambda x: user_callee(x))
    (callee,) = [
        each
        for name, each in record_compilations(lambda: user_entry_point(7))
        if name == "user_callee"
    ]
    assert user_entry_point(7) == 6
    assert list(callee.overloads[callee.signatures[0]].library.get_defined_functions())
