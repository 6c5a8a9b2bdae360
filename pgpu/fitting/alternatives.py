"""Compare the power law with four alternative distributions, using the `powerlaw` package.

Its distributions are evaluated once for each distinct value, with its own starting points and
optimiser but without its upper bound of 3 on α. That is the paper's method. The optimiser can stop
far from the best fit, or exploit rounding error, so each comparison is also made at the true
maximum (see `alternative_fits`).
"""

import math
from dataclasses import dataclass

import numpy as np
import powerlaw
from scipy import optimize

from pgpu.errors import UndefinedError
from pgpu.fitting.alternative_fits import fit_alternatives
from pgpu.fitting.exponential_tails import compute_cutoff_log_normaliser
from pgpu.fitting.likelihood_ratio import LikelihoodRatio, compute_likelihood_ratio
from pgpu.fitting.power_law import PowerLawFit, fit_value_counts
from pgpu.fitting.value_counts import Counts, Degrees, ValueCounts
from pgpu.runtime.arrays import Floats

type _DistributionClass = type[powerlaw.Distribution]
# Far above this, an integer's probability is lost to cancellation between adjacent CDF values.
MAX_DEGREE = 2**31


@dataclass(frozen=True)
class DistributionComparison:
    """The likelihood ratio of the power law to one alternative, on the values from xmin up.

    raw: the difference of the log-likelihoods at the best fits. Positive favours the power law.
    normalised: `raw` divided by its standard deviation.
    p: the probability of a ratio at least this far from 0 if both fit equally well.
    parameters: the alternative's maximum-likelihood parameters.
    by_powerlaw: the first three fields where `powerlaw`'s optimiser stops; NaN if it overflows.
    """

    raw: float
    normalised: float
    p: float
    parameters: dict[str, float]
    by_powerlaw: LikelihoodRatio


class _FastTruncatedPowerLaw(powerlaw.Truncated_Power_Law):
    """Replaces `powerlaw`'s arbitrary-precision normalising sum, which takes seconds per fit."""

    @property
    def _pdf_discrete_normalizer(self) -> float:
        log_first_term = self.alpha * math.log(self.xmin) + self.Lambda * self.xmin
        return np.exp(
            log_first_term - compute_cutoff_log_normaliser(self.alpha, self.Lambda, self.xmin)
        )


def _fit_with_powerlaw(
    distribution_class: _DistributionClass, start: list[float], tail: ValueCounts, xmin: int
) -> Floats:
    """Return the log-likelihood of each value in `tail` at the fit that `powerlaw.Fit` finds."""
    unbounded = {"alpha": [0, None]}
    distribution = distribution_class(
        xmin=xmin, discrete=True, parameters=start, parameter_ranges=unbounded, verbose=0
    )

    def compute_log_likelihoods(point: Floats) -> Floats:
        distribution.set_parameters(point)
        return distribution.loglikelihoods(tail.values)

    def compute_cost(point: Floats) -> float:
        return float(-tail.counts @ compute_log_likelihoods(point))

    result = optimize.minimize(
        compute_cost,
        start,
        bounds=list(distribution.parameter_ranges.values()),
        method="Nelder-Mead",
        tol=1e-4,
    )
    logs = compute_log_likelihoods(result.x)
    return np.where(np.isfinite(logs), logs, np.nan)


def fit_powerlaw_alternatives(tail: ValueCounts, fit: PowerLawFit) -> dict[str, Floats]:
    """Return each alternative's log-likelihoods of the values in `tail`, as `powerlaw` fits it."""
    frequencies, logs = tail.counts / fit.n_tail, np.log(tail.values)
    rate, mu = 1 / float(frequencies @ tail.values), float(frequencies @ logs)
    alpha = 1 + 1 / float(frequencies @ np.log(tail.values / fit.xmin))
    starts: dict[str, tuple[_DistributionClass, list[float]]] = {
        "exponential": (powerlaw.Exponential, [rate]),
        "stretched_exponential": (powerlaw.Stretched_Exponential, [rate, 1.0]),
        "lognormal": (powerlaw.Lognormal, [mu, math.sqrt(frequencies @ (logs - mu) ** 2)]),
        "truncated_power_law": (_FastTruncatedPowerLaw, [alpha, rate]),
    }
    with np.errstate(all="ignore"):
        return {name: _fit_with_powerlaw(*start, tail, fit.xmin) for name, start in starts.items()}


def compare_distributions(
    degrees: Degrees | None = None, xmin: int | None = None, *, histogram: Counts | None = None
) -> dict[str, DistributionComparison]:
    """Compare the power law fitted to `degrees` with four alternatives, by likelihood ratios.

    Parameters
    ----------
    degrees : sequence of int, Network, networkx.Graph or igraph.Graph, optional
    xmin : int, optional
        The start of the tail. By default it is chosen as in `fit_power_law`.
    histogram : sequence of int, mapping or pandas.Series, optional
        Instead of `degrees`, the number of nodes of each degree, from 0 up or keyed by degree.

    Returns
    -------
    dict of DistributionComparison
        For `exponential`, `stretched_exponential`, `lognormal` and `truncated_power_law`. A
        positive ratio favours the power law, and a small `p` means that its sign is significant.

    Raises
    ------
    UndefinedError
        If there is no fit.

    Examples
    --------
    >>> import pgpu
    >>> degrees = pgpu.grow(pgpu.PlanarGrowth(n=10_000, m=2), seed=1).degrees
    >>> comparison = pgpu.compare_distributions(degrees)["exponential"]
    >>> comparison.normalised > 0, comparison.p < 0.01
    (True, True)
    """
    value_counts = ValueCounts.from_degrees_or_histogram(degrees, histogram)
    fit = fit_value_counts(value_counts, xmin)
    tail = value_counts.select_tail(fit.xmin)
    if tail.values[-1] > MAX_DEGREE:
        raise UndefinedError(f"the comparison needs degrees up to 2^31, got {tail.values[-1]:.0f}")
    power_law_logs = fit.compute_log_likelihoods(tail.values)
    package_logs = fit_powerlaw_alternatives(tail, fit)
    comparisons = {}
    for name, best in fit_alternatives(tail, fit).items():
        nested = name == "truncated_power_law"
        by_powerlaw = compute_likelihood_ratio(
            power_law_logs, package_logs[name], tail.counts, nested
        )
        ratio = compute_likelihood_ratio(power_law_logs, best.log_likelihoods, tail.counts, nested)
        comparisons[name] = DistributionComparison(*ratio, best.parameters, by_powerlaw)
    return comparisons
