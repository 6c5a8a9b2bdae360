"""Estimate a candidate's parameters by the method of simulated moments.

Each round simulates a grid of points in a box, regresses every statistic on a quadratic in the
coordinates, and minimises a Student's t loss of the standardised differences from the observation.
That loss matches the statistics that a wrong model can match, and is little affected by the rest.
The profile of the loss gives the intervals, and the next box encloses them. Boxes are dyadic, so
successive rounds and separate fits share their points.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtrit

from pgpu.analysis.model_fit.candidates import Axis, Candidate
from pgpu.analysis.model_fit.simulation import Search
from pgpu.analysis.model_fit.statistics import Observation
from pgpu.models.base import Model
from pgpu.runtime.arrays import Floats

CONFIDENCE = 0.95
_LOSS_DF = 8  # The degrees of freedom of the loss.
_EDGE_COUNT = ("degrees", "edges")  # Its loss is quadratic, so even a wrong model matches it.
_MAX_ROUNDS = 8
_MAX_Z_TO_REFINE = 8  # A model that is further than this from a statistic gets no larger sample.
_ROUNDING_LOSS = 0.15  # Rounding moves an estimate by at most 0.4 standard errors.
# By the number of axes: the points per axis that are simulated, and at which the loss is evaluated.
_GRID_SIZES = {1: (5, 257), 2: (5, 65), 3: (3, 33), 4: (3, 17)}


class ParameterEstimate(NamedTuple):
    """The estimate of a parameter, and its 95% confidence interval."""

    estimate: float
    low: float
    high: float


class _Span(NamedTuple):
    """An interval of the coordinates of one axis. A box has one for each axis."""

    low: float
    high: float

    def is_truncating(self, interval: "_Span") -> bool:
        is_open = self.low < self.high
        return is_open and (
            0 < self.low > interval.low - 1e-8 or 1 > self.high < interval.high + 1e-8
        )

    def enclose(
        self, interval: "_Span", centre: float, lacks_fit: bool, may_shrink: bool
    ) -> "_Span":
        """Return the next span around `centre`, which is `self` if that suits `interval`.

        If the quadratic `lacks_fit`, `interval` is too wide, so the span shrinks regardless.
        """
        width, required = self.high - self.low, 2 * (interval.high - interval.low)
        if self.is_truncating(_Span(centre, centre) if lacks_fit else interval):
            width = min(2 * width, 1)
        elif not required:  # Only one value of an integer parameter remains.
            return interval
        elif may_shrink and (lacks_fit or required <= width / 2):
            width = min(max(2 ** math.ceil(math.log2(required)), width / 8), width / 2)
        else:
            return self
        low = round(4 * centre / width - 2) * width / 4
        return _Span(low := min(max(low, 0), 1 - width), low + width)


def _fit_least_squares(
    terms: Floats, values: Floats, resolution: Floats
) -> tuple[Floats, Floats, int]:
    """Return the coefficients, the residual covariance, and its degrees of freedom."""
    coefficients, _, rank, _ = np.linalg.lstsq(terms, values, rcond=1e-8)
    residuals, df = values - terms @ coefficients, max(len(terms) - int(rank), 1)
    return coefficients, residuals.T @ residuals / df + np.diag(resolution**2), df


class _Surrogate:
    """A quadratic approximation of the loss in a box, from the `samples` at `coordinates`."""

    def __init__(self, coordinates: Floats, samples: Floats, observation: Observation) -> None:
        observed = np.array(list(observation.values.values()), float)
        is_count = np.array([isinstance(value, int) for value in observation.values.values()])

        def stabilize_variance(values: Floats) -> Floats:
            return np.where(is_count, np.sign(values) * np.sqrt(abs(values)), values)

        # The share of undefined statistics is one more statistic, which is observed to be 0.
        is_defined = np.isfinite(samples)
        means = np.where(is_defined, samples, 0).sum(0) / np.maximum(is_defined.sum(0), 1)
        filled = stabilize_variance(np.where(is_defined, samples, means))
        differences = np.column_stack(
            [filled - stabilize_variance(observed), 1 - is_defined.mean(1)]
        )
        # A count is resolved to 1, which also acts as a continuity correction.
        count_step = np.sqrt(abs(observed) + 0.5) - np.sqrt(np.maximum(abs(observed) - 0.5, 0))
        real_step = np.maximum(abs(observed), abs(means)) / observation.node_count
        resolution = np.append(np.where(is_count, count_step, real_step), 0.01)

        keys = [*observation.values, None]
        self._loss_df = np.array([1e6 if key == _EDGE_COUNT else _LOSS_DF for key in keys])
        self._centre, self._scale = coordinates.mean(0), np.ptp(coordinates, axis=0) + 1e-12
        coefficients, covariance, df = _fit_least_squares(
            self._expand_terms(coordinates), differences, resolution
        )
        # An F test against a quartic detects a box that is too large for a quadratic.
        _, noise, noise_df = _fit_least_squares(
            self._expand_terms(coordinates, 4), differences, resolution
        )
        ratio = (covariance.diagonal() / np.maximum(noise.diagonal(), 1e-300)).max()
        extra_df = max(df - noise_df, 1)
        f_statistic = max(ratio * df - noise_df, 0) / extra_df
        self.lacks_fit = bool(fdtrc(extra_df, noise_df, f_statistic) < 0.005)
        sd = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
        self._coefficients = coefficients / sd
        self._limits = differences.min(0) / sd, differences.max(0) / sd
        # The loss ignores correlations between statistics. The sandwich estimator corrects that.
        weights = np.linalg.pinv(self._coefficients[1 : 1 + coordinates.shape[1]].T)
        variances = (weights @ (covariance / np.outer(sd, sd)) * weights).sum(1)
        inflation = np.maximum(variances / np.maximum((weights**2).sum(1), 1e-300), 1)
        quantile = stdtrit(df, (1 + CONFIDENCE) / 2)
        self.loss_thresholds = quantile**2 * inflation * (2 - df / len(samples))

    def _expand_terms(self, coordinates: Floats, degree: int = 2) -> Floats:
        linear = [np.ones(len(coordinates)), *((coordinates - self._centre) / self._scale).T]
        products = itertools.combinations_with_replacement(linear, degree)
        return np.column_stack([math.prod(factors) for factors in products])

    def predict_z(self, coordinates: Floats) -> Floats:
        return (self._expand_terms(coordinates) @ self._coefficients).clip(*self._limits)

    def compute_loss(self, coordinates: Floats) -> Floats:
        return np.log1p(self.predict_z(coordinates) ** 2 / self._loss_df) @ (self._loss_df + 1)


def _make_grid(axes: Sequence[Axis], box: Sequence[_Span], size: int) -> Floats:
    """Return the parameter values of a grid over `box`, with shape (points, axes)."""
    ticks = [np.unique(a.to_values(np.linspace(*s, size))) for a, s in zip(axes, box, strict=True)]
    return np.stack(np.meshgrid(*ticks), -1).reshape(-1, len(axes))


def _to_coordinates(axes: Sequence[Axis], points: Floats | Sequence[Floats]) -> Floats:
    columns = zip(axes, np.transpose(points), strict=True)
    return np.column_stack([axis.to_coordinates(values) for axis, values in columns])


def _find_interval(coordinates: Floats, plausible: Floats, axis: Axis, span: _Span) -> _Span:
    """Return the extent of `plausible` in the grid `coordinates`, plus a step if it is real."""
    ticks, low, high = np.unique(coordinates), float(plausible.min()), float(plausible.max())
    if axis.is_integer and low == high:
        return _Span(low, high)
    margin = 0 if axis.is_integer else (span.high - span.low) / len(ticks) / 2
    return _Span(
        span.low if low == ticks[0] else low - margin,
        span.high if high == ticks[-1] else high + margin,
    )


def _round_estimates(
    candidate: Candidate, surrogate: _Surrogate, best: Floats, intervals: Sequence[_Span]
) -> tuple[Model, dict[str, ParameterEstimate]]:
    """Return the valid model with the fewest digits whose loss is close to that at `best`."""
    axes, limits, roundings = list(candidate.axes.values()), [], []
    for axis, value, interval in zip(axes, best.tolist(), intervals, strict=True):
        low, high = axis.to_values(interval).tolist()
        decimals = 0 if axis.is_integer else 1 - math.floor(math.log10(max(high - low, 1e-12)))
        low = max(round(math.floor(low * 10.0**decimals) / 10.0**decimals, decimals), axis.low)
        high = min(round(math.ceil(high * 10.0**decimals) / 10.0**decimals, decimals), axis.high)
        values = (round(value, digits) for digits in range(decimals - 3, decimals + 2))
        roundings.append(dict.fromkeys([*(v for v in values if low <= v <= high), low, high]))
        limits.append((low, high))
    models = candidate.create_valid_models(itertools.product(*roundings))
    losses = surrogate.compute_loss(_to_coordinates(axes, list(models.values())))
    model = list(models)[np.argmax(losses <= losses.min() + _ROUNDING_LOSS)]
    estimates = {}
    for (name, axis), ends in zip(candidate.axes.items(), limits, strict=True):
        estimates[name] = ParameterEstimate(
            getattr(model, name), *map(int if axis.is_integer else float, ends)
        )
    return model, estimates


def estimate_parameters(
    candidate: Candidate, observation: Observation
) -> Search[tuple[Model, dict[str, ParameterEstimate]]]:
    """Return the model that is nearest to `observation`, and the estimate of each parameter."""
    if not (axes := list(candidate.axes.values())):
        return candidate.create_model(()), {}
    design_size, grid_size = _GRID_SIZES[len(axes)]
    box, visited, is_final = (_Span(0, 1),) * len(axes), set(), False
    may_shrink = True
    for round_index in range(_MAX_ROUNDS + 4):
        design = candidate.create_valid_models(_make_grid(axes, box, design_size))
        # Large networks cost more, and have narrow intervals even from a small sample.
        final_count = min(600_000 // observation.node_count, 100) if is_final else 0
        replicates = math.ceil(max(5 + 10 * len(axes), final_count) / len(design))
        samples = yield dict.fromkeys(design, replicates)
        simulated = _to_coordinates(axes, list(design.values())).repeat(replicates, axis=0)
        surrogate = _Surrogate(simulated, np.vstack(samples), observation)
        grid = _to_coordinates(axes, points := _make_grid(axes, box, grid_size))
        losses = surrogate.compute_loss(grid)
        intervals = [
            _find_interval(grid[:, i], grid[losses <= losses.min() + threshold, i], axes[i], box[i])
            for i, threshold in enumerate(surrogate.loss_thresholds)
        ]
        visited.add(box)
        best = losses.argmin()
        # The final sample may reveal a lack of fit. Once it shows none, boxes can only grow.
        may_shrink = may_shrink and (surrogate.lacks_fit or not is_final)
        next_box = tuple(
            span.enclose(interval, centre, may_shrink and surrogate.lacks_fit, may_shrink)
            for span, interval, centre in zip(box, intervals, grid[best], strict=True)
        )
        has_converged = next_box == box if is_final else next_box in visited
        max_z = abs(surrogate.predict_z(grid[[best]])).max()
        if has_converged and (is_final or max_z > _MAX_Z_TO_REFINE):
            break
        box, is_final = next_box, is_final or has_converged or round_index >= _MAX_ROUNDS
    return _round_estimates(candidate, surrogate, points[best], intervals)
