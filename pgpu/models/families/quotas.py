"""Compute the power list: the number of nodes that get each degree quota.

Each quota q ≥ k has the thresholds (j − ½)·q^γ for j = 1, 2, …, and each of the n smallest
thresholds gives one node that quota. A quota has round(A·q^−γ) thresholds up to a level A, so
bisection on A assigns all but a few nodes. Those are ranked in decimal arithmetic, so that exact
ties are detected and go to the smaller quota, independently of the platform's `pow`.
"""

import functools
from decimal import Context, Decimal

import numpy as np

from pgpu.runtime.arrays import Ints

# A list with more distinct quotas than this has over 2³¹ stubs, which no model accepts.
_MAX_DISTINCT_QUOTAS = 2**16
_ROUNDING_MARGIN = 1e-9  # Much larger than the relative rounding error of `pow`.
_POWER_CONTEXT, _COMPARISON_CONTEXT = Context(prec=40), Context(prec=30)


@functools.lru_cache(maxsize=256)
def count_nodes_by_quota(n: int, k: int, gamma: float) -> Ints:
    """Return a read-only array of the node counts of quotas k, k + 1, … up to the largest."""
    weights = (np.arange(k, min(n, k + _MAX_DISTINCT_QUOTAS)) / k) ** -gamma

    def count_up_to(level: float) -> Ints:
        return (level * weights + 0.5).astype(np.int64)

    low, high = 0.0, float(n)
    low_total, high_total = 0, int(count_up_to(high).sum())
    while high_total - low_total > 2 and high - low > _ROUNDING_MARGIN * high:
        middle = (low + high) / 2
        counts = count_up_to(middle)
        if counts.sum() < n:
            low, low_total = middle, int(counts.sum())
        else:
            high, high_total = middle, int(counts.sum())
            weights = weights[: np.count_nonzero(count_up_to(high * (1 + _ROUNDING_MARGIN)))]

    counts = count_up_to(low * (1 - _ROUNDING_MARGIN))
    max_counts = count_up_to(high * (1 + _ROUNDING_MARGIN))
    undecided = sorted(
        (_compute_threshold(j, k + index, gamma), index)
        for index in np.flatnonzero(max_counts > counts).tolist()
        for j in range(counts[index] + 1, max_counts[index] + 1)
    )
    for _, index in undecided[: n - counts.sum()]:
        counts[index] += 1
    counts = counts[counts > 0]
    counts.flags.writeable = False
    return counts


def _compute_threshold(j: int, quota: int, gamma: float) -> Decimal:
    return _COMPARISON_CONTEXT.multiply(
        2 * j - 1, _POWER_CONTEXT.power(quota, Decimal(repr(gamma)))
    )


def compute_quotas(n: int, k: int, gamma: float) -> Ints:
    """Return the quota of each node, in descending order."""
    counts = count_nodes_by_quota(n, k, gamma)[::-1]
    return np.repeat(np.arange(k, k + len(counts), dtype=np.int32)[::-1], counts)
