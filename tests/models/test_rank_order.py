from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from pgpu.models.planar.rank_order_engine import (
    OVERLAP_TOLERANCE,
    compute_overlap,
    to_float_segment,
)
from pgpu_kernels.geometry.predicates import LATTICE_SIDE, pack_point

coordinates = st.integers(0, LATTICE_SIDE - 1) | st.integers(LATTICE_SIDE - 1000, LATTICE_SIDE - 1)


@njit
def compute_compiled_overlap(endpoints):
    p, q, a, b = [pack_point(endpoint[0], endpoint[1]) for endpoint in endpoints]
    return compute_overlap(
        to_float_segment(p, q, LATTICE_SIDE),
        np.array(to_float_segment(a, b, LATTICE_SIDE)).reshape(4, 1),
        0,
    )


@given(st.lists(st.tuples(coordinates, coordinates), min_size=4, max_size=4))
def test_overlap_error_is_below_a_third_of_the_tolerance(endpoints):
    p, q, a, b = np.array(endpoints, object)

    def compute_area(u, v):
        return abs(Fraction(u[0] * v[1] - u[1] * v[0], 4 * LATTICE_SIDE**2))

    midpoint_offset = a + b - p - q
    exact = compute_area(b - a, q - p) - max(
        compute_area(midpoint_offset, q - p), compute_area(midpoint_offset, b - a)
    )
    assert abs(compute_compiled_overlap(np.array(endpoints)) - exact) < OVERLAP_TOLERANCE / 3
