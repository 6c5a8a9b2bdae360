"""Densmore's fit of a degree histogram. It only describes a plot; `fit_power_law` estimates α."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import leastsq

from pgpu.runtime.arrays import Floats, Ints


class LeastSquaresFit(NamedTuple):
    """The curve count = height · (degree / min_degree)^-exponent.

    chi_square: the sum of squared residuals.
    standard_fit: the square root of that sum per degree of freedom, as Gnuplot reports it.
    """

    min_degree: int
    height: float
    exponent: float
    chi_square: float
    standard_fit: float


def fit_least_squares(histogram: Ints) -> LeastSquaresFit | None:
    """Fit the non-empty bins from the mode up, unweighted. Return None if there are under three."""
    mode = int(histogram.argmax())
    degrees = mode + np.flatnonzero(histogram[mode:])
    if len(degrees) < 3:
        return None
    counts, log_degrees = histogram[degrees].astype(float), np.log(degrees / mode)

    def compute_residuals(parameters: Floats) -> Floats:
        return parameters[0] * np.exp(-parameters[1] * log_degrees) - counts

    slope = np.polyfit(log_degrees, np.log(counts), 1, w=counts)[0]
    solution = leastsq(compute_residuals, [counts[0], -slope])[0]
    chi_square = float((compute_residuals(solution) ** 2).sum())
    return LeastSquaresFit(
        mode, solution[0], solution[1], chi_square, math.sqrt(chi_square / (len(degrees) - 2))
    )
