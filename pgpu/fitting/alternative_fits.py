"""Maximum-likelihood fits of the four alternatives to a power law.

They have the discrete forms that `powerlaw` uses: the exponential and the cut-off power law are
summed over integers (see `exponential_tails`), and the other two are rounded to integers. Those two
tend to a power law at a boundary of their parameter space, where their best fit to power-law data
lies and their usual formulas underflow. They are therefore evaluated in log space, with parameters
in which that boundary is an interior point: a slope, and a curvature that is zero there.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from pgpu.fitting.exponential_tails import AlternativeFit, fit_cutoff, fit_exponential
from pgpu.fitting.power_law import PowerLawFit
from pgpu.fitting.value_counts import ValueCounts
from pgpu.runtime.arrays import Floats

_MIN_PROBABILITY = 1e-300


def _discretise_by_rounding(
    log_survival: Callable[[Floats], Floats], values: Floats, xmin: int
) -> Floats:
    """Return ln P(k − ½ ≤ X < k + ½) for each k in `values`.

    `log_survival` maps ln(x / (xmin − ½)) to ln P(X ≥ x).
    """
    lower, upper = (log_survival(np.log1p((values - xmin + d) / (xmin - 0.5))) for d in (0, 1))
    return lower + np.log(np.maximum(-np.expm1(upper - lower), _MIN_PROBABILITY))


def _evaluate_stretched_exponential(
    values: Floats, xmin: int, slope: float, curvature: float
) -> AlternativeFit:
    slope, beta = abs(slope), max(curvature**2, 1e-12)
    log_likelihoods = _discretise_by_rounding(
        lambda log_ratio: -slope * log_ratio * special.exprel(beta * log_ratio), values, xmin
    )
    return AlternativeFit(
        {"beta": beta, "lambda": slope / beta * (xmin - 0.5) ** -beta}, log_likelihoods
    )


def _evaluate_lognormal(
    values: Floats, xmin: int, slope: float, curvature: float
) -> AlternativeFit:
    sigma = 1 / max(abs(curvature), 1e-6)
    start = slope * sigma

    def compute_log_survival(log_ratio: Floats) -> Floats:
        if start < 0:
            return special.log_ndtr(-start - log_ratio / sigma) - special.log_ndtr(-start)
        scaled = special.erfcx((start + log_ratio / sigma) / 2**0.5) / special.erfcx(start / 2**0.5)
        return np.log(scaled) - slope * log_ratio - (log_ratio / sigma) ** 2 / 2

    mu = math.log(xmin - 0.5) - start * sigma
    return AlternativeFit(
        {"mu": mu, "sigma": sigma}, _discretise_by_rounding(compute_log_survival, values, xmin)
    )


def _maximise_likelihood(
    evaluate: Callable[[Floats, int, float, float], AlternativeFit],
    tail: ValueCounts,
    fit: PowerLawFit,
) -> AlternativeFit:
    def compute_cost(point: Floats) -> float:
        total = -tail.counts @ evaluate(tail.values, fit.xmin, *point).log_likelihoods
        return float(total) if np.isfinite(total) else 1 / _MIN_PROBABILITY

    point, min_cost = np.array([fit.alpha - 1, 0.5]), math.inf
    with np.errstate(all="ignore"):
        # Nelder–Mead's simplex can collapse before it converges, so restart until there is no gain.
        for _ in range(20):
            steps = np.diag(0.1 * (abs(point) + 1))
            simplex = np.array([point, *(point + steps)])
            result = optimize.minimize(
                compute_cost,
                point,
                method="Nelder-Mead",
                tol=1e-6,
                options={"initial_simplex": simplex},
            )
            point, gain, min_cost = result.x, min_cost - result.fun, result.fun
            if gain < 1e-4:
                break
        best = evaluate(tail.values, fit.xmin, *point)
    return best._replace(parameters={k: float(v) for k, v in best.parameters.items()})


def fit_alternatives(tail: ValueCounts, fit: PowerLawFit) -> dict[str, AlternativeFit]:
    """Return the maximum-likelihood fit of each alternative to `tail`, which `fit` describes."""
    return {
        "exponential": fit_exponential(tail, fit.xmin),
        "stretched_exponential": _maximise_likelihood(_evaluate_stretched_exponential, tail, fit),
        "lognormal": _maximise_likelihood(_evaluate_lognormal, tail, fit),
        "truncated_power_law": fit_cutoff(tail, fit),
    }
