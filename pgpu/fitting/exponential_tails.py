"""Fit the exponential and the cut-off power law. Every summary does, so they avoid SciPy."""

import functools
import math
from typing import NamedTuple

import numpy as np

from pgpu.fitting.power_law import PowerLawFit
from pgpu.fitting.value_counts import ValueCounts
from pgpu.runtime.arrays import Floats

_EXACT_TERM_COUNT = 500
_MIN_SCALED_RATE = 1e-20  # The lower bound on the rate times the largest value.


class AlternativeFit(NamedTuple):
    """The fitted parameters, and the log-likelihood of each distinct value in the tail."""

    parameters: dict[str, float]
    log_likelihoods: Floats


def fit_exponential(tail: ValueCounts, xmin: int) -> AlternativeFit:
    """Fit P(k) ∝ exp(−λk) on k ≥ `xmin` to `tail`."""
    excess = tail.values - xmin
    mean = tail.counts @ excess / tail.counts.sum()
    rate = math.log1p(1 / mean)
    return AlternativeFit({"lambda": rate}, -math.log1p(mean) - rate * excess)


@functools.cache
def _compute_quadrature() -> tuple[Floats, Floats]:
    """Return the points and weights of ten-panel Gauss–Legendre quadrature on [0, 1]."""
    points, weights = np.polynomial.legendre.leggauss(20)
    return (np.arange(10)[:, None] + (points + 1) / 2).ravel() / 10, np.tile(weights / 20, 10)


def _evaluate_cutoff_law(alpha: float, rate: float, xmin: float) -> tuple[float, Floats, Floats]:
    """Evaluate the cut-off power law at quadrature points that represent all k ≥ `xmin`.

    Return the log normaliser, the rows ln(k / xmin) and k − xmin, and each point's probability.
    """
    # After the exact terms, an integral approximates the sum to about nine digits.
    points, weights = _compute_quadrature()
    start = xmin + _EXACT_TERM_COUNT - 0.5
    log_range = math.log1p((60 + 3 * abs(alpha)) / (rate * start))
    log_range = min(log_range, 50 / (alpha - 3)) if alpha > 3 else log_range
    abscissas = start * np.exp(log_range * points)
    excess = np.concatenate([np.arange(_EXACT_TERM_COUNT), abscissas - xmin])
    logs = np.log1p(excess / xmin)
    exponents = -alpha * logs - rate * excess
    max_exponent = float(exponents.max())
    terms = np.exp(exponents - max_exponent)
    terms[_EXACT_TERM_COUNT:] *= log_range * weights * abscissas
    return max_exponent + math.log(total := terms.sum()), np.array([logs, excess]), terms / total


def compute_cutoff_log_normaliser(alpha: float, rate: float, xmin: float) -> float:
    """Return ln Σ (k / xmin)^−α · exp(−rate · (k − xmin)) over k ≥ xmin, for `rate` > 0."""
    return _evaluate_cutoff_law(alpha, rate, xmin)[0]


def fit_cutoff(tail: ValueCounts, fit: PowerLawFit) -> AlternativeFit:
    """Fit P(k) ∝ k^−α exp(−λk) on k ≥ xmin to `tail`, given the best `fit` with λ = 0.

    The log-likelihood is concave in α and λ. Its gradient is the law's mean of (ln k, k) minus the
    data's, and its Hessian is minus their covariance, so Newton's method needs only those moments.
    """
    excess, size = tail.values - fit.xmin, tail.counts.sum()
    data = np.array([np.log1p(excess / fit.xmin), excess])
    observed, min_rate = data @ tail.counts / size, _MIN_SCALED_RATE / tail.values[-1]

    def evaluate_point(point: Floats) -> tuple[float, Floats, Floats, Floats]:
        """Return the mean loss, `point`, and the last two results of `_evaluate_cutoff_law`."""
        log_total, terms, probabilities = _evaluate_cutoff_law(point[0], point[1], fit.xmin)
        return log_total + point @ observed, point, terms, probabilities

    best = plain = evaluate_point(np.array([fit.alpha, min_rate]))
    if plain[2][1] @ plain[3] > observed[1]:  # Otherwise the data's mean exceeds the plain law's.
        best = evaluate_point(np.array([fit.alpha, 0.3 / tail.values[-1]]))
        for _ in range(100):
            loss, point, terms, probabilities = best
            centred = terms - (mean := terms @ probabilities)[:, None]
            # Over a narrow range ln k is linear in k, and only the damping avoids singularity.
            hessian = centred * probabilities @ centred.T * (1 + 1e-12 * np.eye(2))
            if hessian.diagonal().min() < 1e-100:  # All probability is at one point.
                break
            step = np.linalg.solve(hessian, mean - observed)
            if size * (step @ (mean - observed)) < 1e-7:
                break
            if step[1] < -0.9 * point[1]:  # Keep λ positive, and optimise α for that step.
                step[1] = -0.9 * point[1]
                step[0] = (mean[0] - observed[0] - hessian[0, 1] * step[1]) / hessian[0, 0]
            trials = (evaluate_point(point + step / 2**halvings) for halvings in range(20))
            best = next((trial for trial in trials if trial[0] < loss), best)
            if size * (loss - best[0]) < 1e-7:
                break
    loss, point, _, _ = min(best, plain, key=lambda each: each[0])
    parameters = {"alpha": float(point[0]), "lambda": float(point[1])}
    return AlternativeFit(parameters, point @ observed - loss - point @ data)


def compute_cutoff_ks_distance(tail: ValueCounts, xmin: int, cutoff: AlternativeFit) -> float:
    """Return the Kolmogorov–Smirnov distance between `tail` and its fit `cutoff`."""
    _, terms, probabilities = _evaluate_cutoff_law(
        cutoff.parameters["alpha"], cutoff.parameters["lambda"], xmin
    )
    survival = probabilities[::-1].cumsum()[::-1]
    # A quadrature point lies in the middle of the values that it represents.
    survival[_EXACT_TERM_COUNT:] -= probabilities[_EXACT_TERM_COUNT:] / 2
    fitted = np.interp(tail.values - xmin, terms[1], survival)
    return float(abs(tail.compute_tail_sizes() / tail.counts.sum() - fitted).max())
