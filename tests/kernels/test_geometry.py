import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from pgpu_kernels.geometry.occlusion import (
    RELATIVE_MARGIN,
    OcclusionWindow,
    compute_occlusion_interval,
    get_direction_bin,
)
from pgpu_kernels.geometry.predicates import (
    INFINITE_CROSSINGS,
    LATTICE_SIDE,
    count_crossing,
    cross,
    get_offset,
    pack_point,
)
from tests.naive.planar import count_crossings


@njit
def count_compiled_crossing(xy):
    p = pack_point(xy[0, 0], xy[0, 1])
    q, a, b = [get_offset(p, pack_point(xy[k, 0], xy[k, 1])) for k in range(1, 4)]
    return count_crossing(q, a, b)


@pytest.mark.parametrize("step", [1, (LATTICE_SIDE - 1) // 3])
def test_count_crossing_matches_naive_on_a_small_lattice(step):
    for xy in np.random.default_rng(1).integers(0, 4, (4000, 4, 2)):
        p, q, a, b = map(tuple, xy)
        if p == q or a == b:
            continue
        actual = count_compiled_crossing(xy * step)
        edge = [1 if q == a else 2, 1 if q == b else 3]
        assert actual == (
            INFINITE_CROSSINGS if p in (a, b) else count_crossings(xy, [edge], 0, 1)
        ), xy


@njit
def count_false_occlusions(offsets, radius, bin_count):
    """Over all edges and far points from `offsets`, count (occluded, occluded but not crossed)."""
    occluded, false_positives, f32 = 0, 0, np.float32
    window = OcclusionWindow(
        f32(0), f32(0), f32(radius), f32(np.abs(offsets).max()) * RELATIVE_MARGIN, bin_count
    )
    for a in offsets:
        for b in offsets:
            occludes, first, stop = compute_occlusion_interval(
                f32(a[0]), f32(a[1]), f32(b[0]), f32(b[1]), window
            )
            if not occludes or cross(a, b) <= 0:
                continue
            for row in offsets:
                q = row[0], row[1]
                direction = get_direction_bin(f32(q[0]), f32(q[1]), bin_count)
                if (
                    np.abs(row).max() > radius
                    and (direction - first) % bin_count < (stop - first) % bin_count
                ):
                    occluded += 1
                    false_positives += count_crossing(q, (a[0], a[1]), (b[0], b[1])) != 1
    return occluded, false_positives


@given(st.integers(0, 2**32), st.integers(2, 29), st.sampled_from([16, 256, 2**15]))
def test_occlusion_implies_a_crossing(seed, bits, bin_count):
    rng = np.random.default_rng(seed)
    # Mix all scales, and include points that are exactly or nearly collinear with the origin.
    offsets = rng.integers(-(2**bits), 2**bits, (40, 2)) >> rng.integers(0, bits, (40, 2))
    offsets = np.concatenate([offsets, -offsets, 1 - offsets])
    radius = 1 + (int(np.abs(offsets).max()) >> int(rng.integers(2, 10)))
    occluded, false_positives = count_false_occlusions(offsets, radius, bin_count)
    assert occluded > 0
    assert false_positives == 0
