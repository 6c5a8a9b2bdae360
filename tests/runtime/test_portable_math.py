import math

import numpy as np
from numba import njit

from pgpu.runtime.portable_math import exp, log


@njit
def compute_log_and_exp(x):
    return log(x), exp(x), exp(-x)


def test_log_and_exp_match_math_module():
    for x in np.concatenate([np.geomspace(1e-300, 600, 2000), 1 + np.linspace(-1e-9, 1e-9, 9)]):
        expected = math.log(x), math.exp(x), math.exp(-x)
        np.testing.assert_allclose(compute_log_and_exp(x), expected, rtol=1e-15 * max(2, x))


def test_compiled_results_are_bit_identical():
    for x in np.geomspace(1e-20, 1e3, 500):
        assert compute_log_and_exp(x) == (log(x), exp(x), exp(-x))
