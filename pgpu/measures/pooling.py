"""Pool a `Curve` over replicates, with the standard error between them.

Every pooling mode is a ratio of two sums over the replicates, such as the nodes in a bin divided by
all nodes. The nodes of a network are not independent, so the error treats a network as one sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pgpu.errors import UndefinedError
from pgpu.measures.base import Curve
from pgpu.runtime.arrays import Floats, Ints

# The low float64 bits that binning ignores. The other 3 mantissa bits give 8 bins per octave.
_IGNORED_BITS = 49
# The maximum number of x values at which the distribution of raw samples is evaluated.
_MAX_SAMPLE_POINTS = 1000


@dataclass(frozen=True, eq=False)
class PooledCurve:
    """A curve pooled over replicates.

    curve: its declaration.
    x, mean: the ascending x values, and the pooled value at each.
    error: the standard error between replicates, or NaN where fewer than two have a value.
    replicates: the number of replicates that have a value at each x.
    """

    curve: Curve
    x: Floats
    mean: Floats
    error: Floats
    replicates: Ints


def compute_log_histogram(values: ArrayLike) -> Floats:
    """Return a row of lower bin edges and a row of counts, for non-negative `values`.

    The edges are 0 and 1, 1⅛, … 1⅞ times each power of two, so all networks share the same bins.
    """
    # A grid's values lie on bin edges. The factor stops rounding error from choosing the bin.
    with np.errstate(over="ignore"):
        magnitudes = np.abs(np.asarray(values, np.float64)) * (1 + 1e-10)
    counts = np.bincount(magnitudes.view(np.int64) >> _IGNORED_BITS)
    (nonempty,) = counts.nonzero()
    return np.array([(nonempty << _IGNORED_BITS).view(np.float64), counts[nonempty]])


def _extract_points(curve: Curve, array: np.ndarray) -> Floats:
    """Return rows of x, y and weight from `array`, dropping the points that are not finite."""
    is_valid = array.ndim == 2 and len(array) in (2, 3) if curve.paired else array.ndim == 1
    if not is_valid or array.dtype.kind == "c":
        expected = "rows of x and y" if curve.paired else "real numbers in one dimension"
        raise UndefinedError(
            f"{curve.name} is not a curve: expected {expected}, got shape {array.shape}"
        )
    rows = array if curve.paired else [curve.start + curve.step * np.arange(len(array)), array]
    if curve.pooling == "samples" and not curve.paired:
        rows = [array, np.ones(len(array))]
    points = np.array([*rows, np.ones(array.shape[-1])][:3], np.float64)
    return points[:, np.isfinite(points).all(axis=0)]


def _compute_ratio_terms(curve: Curve, points: Floats, x: Floats) -> Floats:
    """Return one replicate's terms of the numerator and the denominator, at each `x`."""
    indices, (_, y, weights) = np.searchsorted(x, points[0], "right") - 1, points
    sums = np.bincount(indices, y * weights, len(x))
    if curve.pooling == "mean":
        return np.array([sums, np.bincount(indices, weights, len(x))])
    numerator = sums if curve.pooling == "share" else sums[::-1].cumsum()[::-1]
    return np.array([numerator, np.full(len(x), sums.sum())])


def compute_ratio_error(scatter: Floats, total: Floats, sample_counts: Ints) -> Floats:
    """Return the standard error of Σa / Σb, given `scatter` = Σ(a − ratio·b)² and `total` = Σb."""
    return (
        np.sqrt(scatter * sample_counts / np.where(sample_counts > 1, sample_counts - 1, np.nan))
        / total
    )


def pool_curve(curve: Curve, arrays: Sequence[np.ndarray]) -> PooledCurve:
    """Pool `arrays`, one for each replicate. Raise `UndefinedError` if their shape is invalid."""
    points = [_extract_points(curve, array) for array in arrays]
    x = np.unique(np.concatenate([replicate[0] for replicate in points]))
    if curve.pooling == "samples" and len(x) > _MAX_SAMPLE_POINTS:
        # Linearly spaced ranks resolve the bulk, and geometrically spaced ones the upper tail.
        ranks = [space(1, len(x), _MAX_SAMPLE_POINTS // 2) for space in (np.linspace, np.geomspace)]
        x = np.unique(x[-np.round(ranks).astype(np.int64)])
    sums, replicates, scatter = np.zeros((2, len(x))), np.zeros(len(x), np.int64), np.zeros(len(x))
    with np.errstate(all="ignore"):
        for replicate in points:  # Two passes, since storing all terms could exhaust memory.
            sums += (terms := _compute_ratio_terms(curve, replicate, x))
            replicates += terms[1] > 0
        mean = sums[0] / sums[1]
        for replicate in points:
            numerator, denominator = _compute_ratio_terms(curve, replicate, x)
            scatter += (numerator - mean * denominator) ** 2
        error = compute_ratio_error(scatter, sums[1], replicates)
        return PooledCurve(curve, x, mean, error, replicates)
