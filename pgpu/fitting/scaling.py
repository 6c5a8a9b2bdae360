"""Fit the growth of a measure with network size, as a power law or a logarithm."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pgpu.errors import ParameterError, UndefinedError
from pgpu.fitting.findings import SIGNIFICANT_LOG_RATIO
from pgpu.runtime.arrays import Floats
from pgpu.runtime.validation import validate_choice

POWER, LOGARITHM = LAWS = "power", "logarithm"
MIN_SIZES = 3
UNDECIDED_NOTE = "these sizes cannot tell the laws apart"


@dataclass(frozen=True, eq=False)
class ScalingFit:
    """A linear fit against ln N: of ln(mean) for the law "power", or of the mean for "logarithm".

    The fitted mean is exp(intercept) · N^slope, or intercept + slope · ln N, respectively.

    slope_error, intercept_error: standard errors, multiplied by √chi_square if that exceeds 1.
    residuals: each mean minus its fitted value, in the units of the means.
    chi_square: the reduced χ², which is near 1 if the law holds. NaN if no errors were given.
    """

    law: str
    slope: float
    slope_error: float
    intercept: float
    intercept_error: float
    residuals: Floats
    chi_square: float

    def at(self, sizes: ArrayLike) -> Floats:
        """Return the fitted mean at each of `sizes`."""
        line = self.intercept + self.slope * np.log(np.asarray(sizes, float))
        return np.exp(line) if self.law == POWER else line


def _validate_numbers(name: str, values: ArrayLike, count: int | None, positive: bool) -> Floats:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        raise ParameterError(name, f"must be numbers, got {type(values).__name__}") from None
    if numbers.ndim != 1 or count not in (None, len(numbers)):
        raise ParameterError(name, f"must have one number for each size, got shape {numbers.shape}")
    if (invalid := numbers[~np.isfinite(numbers) | (positive & (numbers <= 0))]).size:
        raise ParameterError(name, f"must be finite{' and above 0' * positive}, got {invalid[0]}")
    return numbers


def fit_scaling(
    sizes: ArrayLike, means: ArrayLike, errors: ArrayLike | None = None, law: str = POWER
) -> ScalingFit:
    """Fit the growth of a measure with size, by weighted least squares.

    Parameters
    ----------
    sizes, means : sequence of float
        The number of nodes N, and the measure's mean, at each point.
    errors : sequence of float, optional
        The standard error of each mean. Without them, the linear fit weights the points equally,
        and its errors are estimated from the residuals.
    law : {"power", "logarithm"}
        A multiple of N^slope, or intercept + slope · ln N.

    Returns
    -------
    ScalingFit
        With `slope` and `intercept`, their errors, the `residuals` and `chi_square`.

    Raises
    ------
    UndefinedError
        With fewer than three distinct sizes.

    Examples
    --------
    >>> import pgpu
    >>> fit = pgpu.fit_scaling([100, 1000, 10_000], [20, 64, 199], [1, 3, 9])
    >>> round(fit.slope, 3), round(fit.slope_error, 3)
    (0.499, 0.015)
    """
    is_power_law = validate_choice("law", law, LAWS) == POWER
    x = np.log(_validate_numbers("sizes", sizes, None, positive=True))
    means = _validate_numbers("means", means, len(x), positive=is_power_law)
    if (distinct_count := len(set(x))) < MIN_SIZES:
        raise UndefinedError(
            f"a fit needs {MIN_SIZES} distinct sizes or more, got {distinct_count}"
        )
    y, weights = np.log(means) if is_power_law else means, np.ones(len(x))
    if errors is not None:
        errors = _validate_numbers("errors", errors, len(x), positive=True)
        weights = (means if is_power_law else 1) / errors
    line, covariance = np.polyfit(x, y, 1, w=weights, cov="unscaled")
    fitted = np.polyval(line, x)
    reduced_chi_square = float(((weights * (y - fitted)) ** 2).sum() / (len(x) - 2))
    standard_errors = np.sqrt(
        covariance.diagonal()
        * (reduced_chi_square if errors is None else max(reduced_chi_square, 1))
    )
    (slope, intercept), (slope_error, intercept_error) = line.tolist(), standard_errors.tolist()
    residuals = means - (np.exp(fitted) if is_power_law else fitted)
    chi_square = np.nan if errors is None else reduced_chi_square
    return ScalingFit(law, slope, slope_error, intercept, intercept_error, residuals, chi_square)


def choose_scaling_law(
    sizes: ArrayLike, means: ArrayLike, errors: ArrayLike | None = None
) -> str | None:
    """Return the one of `LAWS` that is significantly likelier, or None if neither is.

    The arguments are those of `fit_scaling`. As there, `errors` are widened by the better fit's
    misfit, and without them the relative errors are estimated from the residuals.
    """
    fits = {law: fit_scaling(sizes, means, errors, law) for law in LAWS}
    units = np.asarray(means if errors is None else errors, float)
    squares = {law: float(np.square(fit.residuals / units).sum()) for law, fit in fits.items()}
    best, worst = sorted(squares.values())
    degrees_of_freedom, margin = len(units) - 2, 2 * SIGNIFICANT_LOG_RATIO
    if errors is None:  # The lower bound keeps rounding error from deciding between exact fits.
        is_significant = worst > max(best, 1e-20) * np.exp(margin / degrees_of_freedom)
    else:
        is_significant = worst - best > margin * max(best / degrees_of_freedom, 1)
    return min(squares, key=squares.__getitem__) if is_significant else None
