"""Extrapolate the bond percolation threshold from the peaks of networks of several sizes.

The mean peak is close to linear in its standard deviation, so the intercept estimates the threshold
without a critical exponent. That line also fits a peak that falls to 0 as 1 / ln N, with a positive
intercept, and overestimates a threshold that is approached as a power of 1 / ln N, as under uniform
random attachment. A second line, against 1 / ln N, detects both cases.

The constants are calibrated on 14 ensembles whose thresholds are known: lattices, Delaunay
triangulations, rings, and random graphs that are regular, Poisson, scale-free or grown.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from pgpu.errors import ParameterError, UndefinedError
from pgpu.fitting.scaling import MIN_SIZES
from pgpu.runtime.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

# The systematic error has two terms: a fraction of the distance from the largest size's peak to the
# intercept, and a fraction of that size's spread, for curvature that the fitted sizes do not show.
_DISTANCE_FRACTION, _SPREAD_FRACTION = 0.7, 0.4
# The intercept against 1 / ln N, less two errors, must exceed this fraction of the threshold.
_MIN_LOGARITHMIC_FRACTION = 0.6
# Sizes that are too small or too similar fail these limits on first / last spread and on the error.
_MIN_SPREAD_RATIO, _MAX_RELATIVE_ERROR = 1.5, 0.1


class _SweepResults[Point](Protocol):
    """The part of `Results` that the fit reads."""

    @property
    def models(self) -> Sequence[Point]: ...
    def rows(self, model: Point) -> "pd.DataFrame": ...


@dataclass(frozen=True, eq=False)
class ThresholdFit:
    """A percolation threshold. The arrays have one element per size, in ascending order.

    threshold, error: the estimate, and its error with the extrapolation. NaN unless `resolved`.
    reason: why no threshold is resolved, or "".
    sizes, peaks, peak_errors: the mean node count, the mean peak, and its standard error.
    spreads: the standard deviation of the peak, over networks and edge orders.
    slope: the fitted peak is `threshold + slope * spread`. NaN unless `resolved`.
    """

    sizes: Floats
    peaks: Floats
    peak_errors: Floats
    spreads: Floats
    threshold: float = math.nan
    error: float = math.nan
    slope: float = math.nan
    reason: str = ""

    @property
    def resolved(self) -> bool:
        return not self.reason

    def __repr__(self) -> str:
        estimate = f"threshold={self.threshold:.4f}, error={self.error:.2g}"
        return f"ThresholdFit({estimate if self.resolved else f'unresolved: {self.reason}'})"


def summarize_peaks(peaks: Floats, spreads: Floats, errors: Floats) -> tuple[float, float, float]:
    """Return the mean peak, its standard error and its spread, given each network's columns."""
    sampling_variance = float(np.mean(errors**2))
    variance = max(float(peaks.var(ddof=1)) if len(peaks) > 1 else 0, sampling_variance)
    spread = math.sqrt(np.mean(spreads**2) + variance - sampling_variance)
    return float(peaks.mean()), math.sqrt(variance / len(peaks)), spread


def _fit_line(x: Floats, y: Floats, errors: Floats) -> tuple[float, float, float]:
    """Return the slope, the intercept, and its error, multiplied by √χ² if that exceeds 1."""
    line, covariance = np.polyfit(x, y, 1, w=1 / errors, cov="unscaled")
    chi_square = (((y - np.polyval(line, x)) / errors) ** 2).sum() / (len(x) - 2)
    return float(line[0]), float(line[1]), math.sqrt(covariance[1, 1] * max(chi_square, 1))


def extrapolate_peaks(
    sizes: Floats, peaks: Floats, errors: Floats, spreads: Floats
) -> ThresholdFit:
    """Fit the arrays of a `ThresholdFit`, which have at least MIN_SIZES elements."""
    data = sizes, peaks, errors, spreads
    if not (errors.all() and spreads[0] > _MIN_SPREAD_RATIO * spreads[-1]):
        return ThresholdFit(
            *data, reason="the spread of the peak shrinks too little over these sizes"
        )
    slope, intercept, sampling_error = _fit_line(spreads, peaks, errors)
    threshold = min(max(intercept, 0.0), 1.0)
    _, slow_limit, slow_error = _fit_line(1 / np.log(sizes), peaks, errors)
    if slow_limit - 2 * slow_error <= _MIN_LOGARITHMIC_FRACTION * threshold:
        reason = (
            "the peaks do not rule out a logarithmic fall toward zero or a much lower threshold"
        )
        return ThresholdFit(*data, reason=reason)
    error = math.hypot(
        sampling_error * math.sqrt(1 + slope**2 / 2),  # A spread has half a mean's variance.
        _DISTANCE_FRACTION * (peaks[-1] - intercept),
        _SPREAD_FRACTION * spreads[-1],
    )
    if error > _MAX_RELATIVE_ERROR * threshold:
        reason = f"the error exceeds {_MAX_RELATIVE_ERROR:.0%} of the estimate; add larger sizes"
        return ThresholdFit(*data, reason=reason)
    return ThresholdFit(*data, threshold, error, slope)


def fit_threshold[Point](
    results: _SweepResults[Point], models: Iterable[Point] | None = None
) -> ThresholdFit:
    """Estimate the bond percolation threshold of one model from a sweep over sizes.

    Parameters
    ----------
    results : Results
        A sweep with the measure `percolation`.
    models : iterable of Model, optional
        One model at three sizes or more. The default is all of `results.models`.

    Returns
    -------
    ThresholdFit
        The `threshold`, as a fraction of the edges, and its `error`, which includes the
        extrapolation to infinite size. If `resolved` is False, as when the threshold falls toward
        zero, both are NaN and `reason` has the cause.

    Raises
    ------
    UndefinedError
        With fewer than three sizes, or if a point has no percolation peak.
    ParameterError
        If `models` has two kinds of model, or two points of the same size.

    Examples
    --------
    >>> import pgpu
    >>> models = [pgpu.Delaunay(n) for n in (500, 2000, 8000)]
    >>> fit = pgpu.fit_threshold(pgpu.sweep(models, 10, measures="percolation"), models)
    >>> fit.resolved, round(fit.threshold, 2)
    (True, 0.33)
    """
    if not hasattr(results, "rows"):
        problem = f"must be the Results of a sweep, got a {type(results).__name__}"
        raise ParameterError("results", problem)
    models = results.models if models is None else models
    columns = ["nodes", "percolation_peak", "percolation_spread", "percolation_peak_error"]
    points: list[tuple[float, ...]] = []
    names: set[str] = set()
    for model in models if isinstance(models, Iterable) else [models]:
        rows = results.rows(model)
        nodes, *values = rows.reindex(columns=columns).dropna().to_numpy(float).T
        if not len(nodes):
            raise UndefinedError(f"{model} has no percolation_peak: use the measure percolation")
        points.append((nodes.mean(), *summarize_peaks(*values)))
        names.update(rows["model"])
    if len(names) > 1 or len({point[0] for point in points}) < len(points):
        raise ParameterError("models", "must be one model at distinct sizes; fit each separately")
    if len(points) < MIN_SIZES:
        raise UndefinedError(f"a threshold needs {MIN_SIZES} sizes or more, got {len(points)}")
    return extrapolate_peaks(*np.array(sorted(points)).T)
