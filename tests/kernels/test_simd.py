"""The CPU's vector operations, compared with NumPy."""

import numba
import numpy as np
import pytest
from numba.core.registry import cpu_target

from pgpu_kernels.simd import rows
from pgpu_kernels.simd.cpu import CPU_LANE_COUNT
from pgpu_kernels.simd.operations import compress_store, lane_id

_CODEGEN = type(cpu_target.target_context.codegen())


@pytest.mark.parametrize("features", ["+neon,+sve,+sve2", "+avx2,-avx512f", "", "+avx2,+avx512f"])
def test_compress_store_is_correct_and_uses_the_intrinsic_only_with_avx512(features, monkeypatch):
    """LLVM miscompiles its compress intrinsic for SVE."""
    monkeypatch.setattr(_CODEGEN, "magic_tuple", lambda _: ("", "", features))

    @numba.njit
    def compress_every_mask(lists):
        for mask in range(len(lists)):
            compress_store(lists[mask], 1, lane_id(), mask)

    lists = np.full((2**CPU_LANE_COUNT, CPU_LANE_COUNT + 2), -1, np.int32)
    compress_every_mask(lists)
    mask = np.arange(2**CPU_LANE_COUNT)[:, None] >> np.arange(CPU_LANE_COUNT) & 1
    filled = np.arange(CPU_LANE_COUNT) < mask.sum(axis=1, keepdims=True)
    assert np.array_equal(lists[:, 1:-1][filled], np.nonzero(mask)[1])
    assert (lists[:, [0, -1]] == -1).all()
    (code,) = compress_every_mask.inspect_llvm().values()
    assert ("vector.compress" in code) == ("+avx512f" in features)


def run_word_operations(words):
    old, new = rows.load_row(words, 0), rows.load_row(words, 1)
    rows.store_row(words, 2, rows.add_weighted_popcount(rows.broadcast_word(5), old, new, 3))
    rows.store_row(words, 3, old & new | rows.load_row(words, 3))
    return rows.has_clear_bit(old), rows.has_clear_bit(rows.broadcast_word(-1))


def run_float_operations(values):
    counts, quotients, factors = values[:2], values[2:4], values[4]
    rows.add_row_masked(counts, 1, 0, 0x8000F0A5)
    below_limit = rows.store_quotients(counts, quotients, 0, 3.0, 1.0)
    sums_below_limit = rows.store_quotients(counts, quotients, 1, 3.0, 0.5)
    rows.add_row_masked(quotients, 1, 0, 0x7FFF00FF)
    unchanged = rows.sum_dependencies(counts, quotients, 0, 3.0, factors)
    increased = rows.sum_dependencies(counts, quotients, 1, 3.0, factors)
    return below_limit, sums_below_limit, unchanged, increased


def test_compiled_row_operations_match_their_numpy_references():
    rng = np.random.default_rng(1)
    for function, array in [
        (run_word_operations, rng.integers(0, 2**32, (4, rows.WORDS), np.uint32)),
        (run_float_operations, rng.random((5, rows.FLOAT_LANES))),
    ]:
        expected = array.copy()
        assert numba.njit(function)(array) == function(expected)
        assert np.array_equal(array, expected)
