"""Estimate a power-law exponent with its bootstrap error, its bias and a finding."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pgpu.errors import ParameterError, UndefinedError
from pgpu.fitting.classification import classify_tail
from pgpu.fitting.findings import EXPONENTIAL, FIT_COLUMNS, PLAUSIBLE, TOO_FEW, FitColumns
from pgpu.fitting.power_law import PowerLawFit, ShiftedFit, fit_shifted, fit_value_counts
from pgpu.fitting.scan import ALPHA, MIN_TAIL_SIZE, scan_tails
from pgpu.fitting.value_counts import Counts, Degrees, ValueCounts
from pgpu.fitting.zeta import MAX_SHIFTED_ALPHA
from pgpu.runtime.arrays import Floats
from pgpu.runtime.validation import MAX_SEED, validate_integer

RESAMPLE_COUNT, SHIFTED_RESAMPLE_COUNT = 100, 50
_TREND_POINT_COUNT = 16
_CHI_SQUARED_95 = 3.84  # With one degree of freedom.
MIN_REPLICATES = 10  # With fewer, the variance between replicates is too uncertain to use.
MAX_GROUPS = 100  # Replicates beyond this are pooled into this many groups, to bound memory.


@dataclass(frozen=True)
class Exponent:
    """The result of `estimate_exponent`.

    fit: the plain power law, whose exponent is `alpha`.
    error: the standard error of `alpha`, including the uncertainty of xmin.
    finding: "too few", "exponential", "cut-off", "short tail" or "plausible".
    shifted, shifted_error: the law (k + shift)^−alpha and the error of its alpha, if the finding
        is one of the last three.
    drifts: whether a plausible `alpha` still changes with xmin, towards the shifted law's.
    xmin_fixed: whether the caller specified xmin.
    """

    fit: PowerLawFit
    error: float
    finding: str
    shifted: ShiftedFit | None
    shifted_error: float | None
    drifts: bool
    xmin_fixed: bool

    @property
    def alpha(self) -> float:
        return self.fit.alpha

    @property
    def has_power_law(self) -> bool:
        """Whether a power law is plausible. Otherwise `alpha` is meaningless, and is not shown."""
        return self.finding == PLAUSIBLE

    def to_columns(self) -> FitColumns:
        """Return the values of a summary's `FIT_COLUMNS`."""
        fit, shifted = self.fit, self.shifted
        return dict.fromkeys(FIT_COLUMNS) | {
            "alpha": fit.alpha,
            "alpha_error": self.error,
            "alpha_sigma": fit.sigma,
            "xmin": fit.xmin,
            "xmin_fixed": self.xmin_fixed,
            "n_tail": fit.n_tail,
            "ks": fit.ks,
            "alpha_shifted": shifted and shifted.alpha,
            "alpha_shifted_error": self.shifted_error,
            "degree_shift": shifted and shifted.shift,
            "xmin_shifted": shifted and shifted.xmin,
            "alpha_drifts": shifted and self.drifts,
            "finding": self.finding,
            "power_law_fits": self.has_power_law,
        }


def _align_counts(histograms: Iterable[ValueCounts]) -> tuple[Floats, Floats]:
    """Return all distinct values, and a row of their counts for each replicate or group."""
    groups: list[ValueCounts] = []
    for index, value_counts in enumerate(histograms):
        if index < MAX_GROUPS:
            groups.append(value_counts)
        else:
            values, counts = _align_counts([groups[index % MAX_GROUPS], value_counts])
            groups[index % MAX_GROUPS] = ValueCounts(values, counts.sum(axis=0))
    if not groups:
        raise ParameterError("histograms", "must hold at least one histogram")
    values = np.unique(np.concatenate([group.values for group in groups]))
    counts = np.zeros((len(groups), len(values)))
    for row, group in zip(counts, groups, strict=True):
        row[values.searchsorted(group.values)] = group.counts
    return values, counts


def _resample_counts(counts: Floats, key: int) -> tuple[Floats, float]:
    """Return a row of pooled counts for each resample, and the bias correction of their SD."""
    # NumPy guarantees that the stream of `RandomState`, unlike that of `Generator`, never changes.
    random = np.random.RandomState(divmod(key, 2**32))
    replicates = len(counts)
    # Some models always give the same degrees, and identical rows count as one replicate.
    if len({row.tobytes() for row in counts}) < MIN_REPLICATES:
        pooled = counts.sum(axis=0)
        resamples = random.multinomial(int(pooled.sum()), pooled / pooled.sum(), RESAMPLE_COUNT)
        return resamples * 1.0, 1.0
    multiplicities = random.multinomial(
        replicates, np.full(replicates, 1 / replicates), RESAMPLE_COUNT
    )
    # The sums are integers, so they are exact. Unlike BLAS, `einsum` starts no threads.
    resamples = np.einsum("ij,jk", multiplicities * 1.0, counts)
    return resamples, math.sqrt(replicates / (replicates - 1))


def _compute_alpha_deviation(fits: Floats) -> float:
    alphas = fits[~np.isnan(fits[:, ALPHA]), ALPHA]
    return float(alphas.std(ddof=1)) if len(alphas) > 1 else math.nan


def _compute_alpha_trend(value_counts: ValueCounts, fit: PowerLawFit) -> float:
    """Return the mean change in α beyond `fit.xmin`, in standard errors, or NaN if there is no fit.

    The mean is over the first half of the curve of α against ln xmin, since a network's finite size
    bends the rest upwards. The tails are nested, so a change's variance is a difference of two.
    """
    values, sizes = value_counts.values[:-1], value_counts.compute_tail_sizes()[:-1]
    (later,) = np.nonzero((sizes < fit.n_tail) & (sizes >= MIN_TAIL_SIZE))
    if not len(later):
        return math.nan
    xmins = np.geomspace(fit.xmin, math.sqrt(fit.xmin * values[later[-1]]), _TREND_POINT_COUNT)
    later = later[values[later].searchsorted(xmins).clip(max=len(later) - 1)]
    changes = scan_tails(*value_counts, values[later])[:, ALPHA] - fit.alpha
    return float(np.mean(changes / (fit.sigma * np.sqrt(fit.n_tail / sizes[later] - 1))))


def _has_levelled_off(value_counts: ValueCounts, fit: PowerLawFit, shifted: ShiftedFit) -> bool:
    """Return whether α is flat beyond `fit.xmin`, in a tail large enough to reject `shifted`."""
    values, counts = value_counts.select_tail(fit.xmin)
    curved = shifted._replace(xmin=fit.xmin).compute_log_likelihoods(values)
    is_rejected = 2 * counts @ (fit.compute_log_likelihoods(values) - curved) > _CHI_SQUARED_95
    trend = math.copysign(1, shifted.alpha - fit.alpha) * _compute_alpha_trend(value_counts, fit)
    return bool(is_rejected and trend < 1)


def estimate_pooled_exponent(
    replicates: Iterable[ValueCounts], xmin: int | None, key: int
) -> Exponent:
    """Run `estimate_exponent` on the degree counts of `replicates`, with the stream `key`."""
    values, counts = _align_counts(replicates)
    value_counts = ValueCounts(values, counts.sum(axis=0))
    fit, xmin_fixed = fit_value_counts(value_counts, xmin), xmin is not None
    if len(distinct := value_counts.select_tail(fit.xmin).values if xmin_fixed else values) == 2:
        degrees = f"degrees of {fit.xmin} or more" if xmin_fixed else "degrees"
        raise UndefinedError(f"the only {degrees} are {distinct[0]:.0f} and {distinct[1]:.0f}")
    shifted = fit_shifted(value_counts, xmin)
    finding = classify_tail(value_counts, fit, shifted, xmin_fixed)
    resamples, correction = _resample_counts(counts, key)
    error = correction * _compute_alpha_deviation(scan_tails(values, resamples, xmin or 0))
    # With alpha this large, the shifted law is effectively an exponential.
    if finding in (TOO_FEW, EXPONENTIAL) or not shifted or shifted.alpha > MAX_SHIFTED_ALPHA / 2:
        return Exponent(fit, error, finding, None, None, False, xmin_fixed)
    refits = scan_tails(values, resamples[:SHIFTED_RESAMPLE_COUNT], xmin or 0, shifted=True)
    shifted_error = correction * _compute_alpha_deviation(refits)
    drifts = finding == PLAUSIBLE and abs(shifted.alpha - fit.alpha) > max(error, 2 * shifted_error)
    # If α has levelled off, the shifted law's curvature comes from the low degrees alone.
    drifts = drifts and not _has_levelled_off(value_counts, fit, shifted)
    return Exponent(fit, error, finding, shifted, shifted_error, drifts, xmin_fixed)


def estimate_exponent(
    degrees: Degrees | None = None,
    xmin: int | None = None,
    *,
    histogram: Counts | None = None,
    histograms: Sequence[Counts] | None = None,
    seed: int = 1,
) -> Exponent:
    """Fit a power law, estimate its error and bias, and test whether it is plausible.

    Parameters
    ----------
    degrees : sequence of int, Network, networkx.Graph or igraph.Graph, optional
    xmin : int, optional
        The start of the tail. By default it is chosen as in `fit_power_law`.
    histogram : sequence of int, mapping or pandas.Series, optional
        Instead of `degrees`, the number of nodes of each degree, from 0 up or keyed by degree.
    histograms : sequence of histograms, optional
        Instead of either, one for each network of an ensemble. They are pooled for the fit. If
        there are 10 or more, the bootstrap resamples them; otherwise it resamples the degrees.
    seed : int, default 1
        The random seed of the bootstrap.

    Returns
    -------
    Exponent
        With `alpha`, its `error`, the `finding`, whether it `drifts` with xmin, the `shifted` law
        with its `shifted_error`, and the plain `fit`.

    Raises
    ------
    UndefinedError
        If there is no fit, or there are only two distinct degrees.

    Examples
    --------
    >>> import pgpu
    >>> degrees = pgpu.grow(pgpu.Bag(n=100_000, k=2, bias=4), seed=1).degrees  # True α = 5
    >>> exponent = pgpu.estimate_exponent(degrees)
    >>> round(exponent.alpha), exponent.drifts, round(exponent.shifted.alpha), exponent.finding
    (4, True, 5, 'plausible')
    """
    seed = validate_integer("seed", seed, 0, MAX_SEED)
    if histograms is None:
        value_counts = ValueCounts.from_degrees_or_histogram(degrees, histogram)
        return estimate_pooled_exponent([value_counts], xmin, seed)
    if degrees is not None or histogram is not None:
        raise ParameterError("histograms", "cannot be combined with degrees or histogram")
    return estimate_pooled_exponent(map(ValueCounts.from_histogram, histograms), xmin, seed)
