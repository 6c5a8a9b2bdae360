"""The discrete power-law fit of Clauset, Shalizi and Newman (2009), exact and with α unbounded."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pgpu.errors import UndefinedError
from pgpu.fitting.scan import MIN_TAIL_SIZE, scan_tails
from pgpu.fitting.value_counts import Counts, Degrees, ValueCounts, validate_xmin
from pgpu.fitting.zeta import compute_tail_weight
from pgpu.runtime.arrays import Floats
from pgpu.runtime.jit import compiled_in_place


@dataclass(frozen=True)
class PowerLawFit:
    """A fit of P(k) ∝ k^−alpha for k ≥ xmin.

    sigma: the standard error (alpha − 1)/√n_tail, which ignores variation between replicates.
    n_tail: the number of values that are at least xmin.
    ks: the Kolmogorov–Smirnov distance between those values and the fit.
    """

    alpha: float
    sigma: float
    xmin: int
    n_tail: int
    ks: float

    def compute_survival(self, degrees: ArrayLike) -> Floats:
        """Return the fitted P(K ≥ k | K ≥ xmin) for each integer k ≥ xmin in `degrees`."""
        survival = np.array(degrees, np.float64, ndmin=1)
        _convert_to_survival(survival, self.alpha, float(self.xmin))
        return survival

    def compute_log_likelihoods(self, degrees: Floats) -> Floats:
        """Return the fitted ln P(K = k | K ≥ xmin) for each k ≥ xmin in `degrees`."""
        return _compute_log_likelihoods(degrees - self.xmin, self.alpha, self.xmin)


class ShiftedFit(NamedTuple):
    """A fit of P(k) ∝ (k + shift)^−alpha for k ≥ xmin, with Kolmogorov–Smirnov distance `ks`."""

    xmin: int
    alpha: float
    shift: float
    ks: float

    def compute_log_likelihoods(self, degrees: Floats) -> Floats:
        """Return the fitted ln P(K = k | K ≥ xmin) for each k ≥ xmin in `degrees`."""
        return _compute_log_likelihoods(degrees - self.xmin, self.alpha, self.xmin + self.shift)


def _compute_log_likelihoods(excess: Floats, alpha: float, start: float) -> Floats:
    """Return ln P at each `excess` over xmin, for P ∝ (start + excess)^−α; start = xmin + shift."""
    return -alpha * np.log1p(excess / start) - math.log(compute_tail_weight(alpha, start, start))


@compiled_in_place
def _convert_to_survival(degrees: Floats, alpha: float, xmin: float) -> None:
    total = compute_tail_weight(alpha, xmin, xmin)
    for i in range(len(degrees)):
        degrees[i] = compute_tail_weight(alpha, xmin, max(degrees[i], xmin)) / total


def fit_power_law(
    degrees: Degrees | None = None, xmin: int | None = None, *, histogram: Counts | None = None
) -> PowerLawFit:
    """Fit P(k) ∝ k^−α to the tail of `degrees`, by the exact discrete likelihood.

    Parameters
    ----------
    degrees : sequence of int, Network, networkx.Graph or igraph.Graph, optional
        Zeros are ignored.
    xmin : int, optional
        The start of the tail. By default it is the value whose tail, of 50 values or more, has
        the smallest Kolmogorov–Smirnov distance from its fit.
    histogram : sequence of int, mapping or pandas.Series, optional
        Instead of `degrees`, the number of nodes of each degree, from 0 up or keyed by degree.

    Returns
    -------
    PowerLawFit
        With `alpha`, its standard error `sigma`, `xmin`, `n_tail` and the distance `ks`.
        `sigma` treats xmin as known; `estimate_exponent` gives the full error.

    Raises
    ------
    UndefinedError
        If the tail is too short, or its values are all equal.

    References
    ----------
    Clauset, Shalizi and Newman (2009), Power-law distributions in empirical data.

    Examples
    --------
    >>> import pgpu
    >>> degrees = pgpu.grow(pgpu.PlanarGrowth(n=10_000, m=2), seed=1).degrees
    >>> fit = pgpu.fit_power_law(degrees)
    >>> round(fit.alpha, 2), fit.xmin
    (2.78, 4)
    """
    return fit_value_counts(ValueCounts.from_degrees_or_histogram(degrees, histogram), xmin)


def fit_value_counts(value_counts: ValueCounts, xmin: int | None = None) -> PowerLawFit:
    """Run `fit_power_law` on `value_counts`."""
    min_value = validate_xmin(xmin) or 1
    values, counts = value_counts.select_tail(min_value)
    if (size := int(counts.sum())) < MIN_TAIL_SIZE:
        raise UndefinedError(
            f"a fit needs {MIN_TAIL_SIZE} degrees of {min_value} or more, got {size}"
        )
    if len(values) == 1:
        raise UndefinedError(f"all degrees of {min_value} or more are equal, to {values[0]:.0f}")
    start, alpha, _, ks = scan_tails(values, counts, 0 if xmin is None else min_value)[0].tolist()
    n_tail = int(counts[values >= start].sum())
    return PowerLawFit(alpha, (alpha - 1) / math.sqrt(n_tail), int(start), n_tail, ks)


def fit_shifted(value_counts: ValueCounts, xmin: int | None = None) -> ShiftedFit | None:
    """Fit the shifted law, with its own xmin scan. Return None with too few distinct values."""
    start, alpha, shift, ks = scan_tails(*value_counts, xmin or 0, shifted=True)[0].tolist()
    return None if math.isnan(ks) else ShiftedFit(int(start), alpha, shift, ks)


def tabulate_fits_by_xmin(value_counts: ValueCounts) -> dict[str, np.ndarray]:
    """Return the columns `xmin`, `alpha`, `alpha_sigma`, `n_tail` and `ks` for each valid xmin."""
    sizes = value_counts.compute_tail_sizes()[:-1]
    sizes = sizes[sizes >= MIN_TAIL_SIZE]
    xmin, alpha, _, ks = scan_tails(*value_counts, value_counts.values[: len(sizes)]).T
    return {
        "xmin": xmin.astype(np.int64),
        "alpha": alpha,
        "alpha_sigma": (alpha - 1) / np.sqrt(sizes),
        "n_tail": sizes.astype(np.int64),
        "ks": ks,
    }
