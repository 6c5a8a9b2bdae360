import numpy as np
import pytest
from scipy import optimize, stats

import pgpu
from pgpu.errors import UndefinedError
from pgpu.fitting.scaling import LAWS, choose_scaling_law

SIZES = np.geomspace(100, 1e6, 9)
NOISE = np.random.RandomState(1).normal(size=9)


def test_fit_without_errors_is_ordinary_least_squares():
    means = 2 * SIZES**0.5 * np.exp(0.1 * NOISE)
    fit, line = pgpu.fit_scaling(SIZES, means), stats.linregress(np.log(SIZES), np.log(means))
    actual = fit.slope, fit.slope_error, fit.intercept, fit.intercept_error
    assert actual == pytest.approx((line.slope, line.stderr, line.intercept, line.intercept_stderr))
    assert fit.at(SIZES) + fit.residuals == pytest.approx(means)


@pytest.mark.parametrize("scatter", [0.2, 5])
def test_weighted_fit_scales_its_errors_by_chi_square(scatter):
    errors = np.linspace(0.01, 0.1, 9)
    means = 1 + 0.5 * np.log(SIZES) + scatter * errors * NOISE
    fit = pgpu.fit_scaling(SIZES, means, errors, "logarithm")
    line, covariance = optimize.curve_fit(
        lambda n, a, b: a + b * np.log(n), SIZES, means, sigma=errors, absolute_sigma=scatter < 1
    )
    assert (fit.intercept, fit.slope) == pytest.approx(line, 1e-5)
    assert fit.slope_error == pytest.approx(covariance[1, 1] ** 0.5, 1e-4)
    assert fit.chi_square == pytest.approx(((fit.residuals / errors) ** 2).sum() / 7)


def test_invalid_data_is_rejected():
    with pytest.raises(UndefinedError, match="3 distinct sizes"):
        pgpu.fit_scaling([10, 10, 20], [1, 2, 3])
    with pytest.raises(pgpu.ParameterError, match="means must be finite and above 0, got -2"):
        pgpu.fit_scaling([10, 20, 30], [1, -2, 3])
    with pytest.raises(pgpu.ParameterError, match="errors must have one number for each size"):
        pgpu.fit_scaling([10, 20, 30], [1, 2, 3], [1, 1])


@pytest.mark.parametrize("has_errors", [True, False])
@pytest.mark.parametrize(("largest", "min_decided"), [(4e3, 0), (1e7, 190)])
def test_a_law_is_chosen_only_with_a_clear_margin(has_errors, largest, min_decided):
    sizes, random = np.geomspace(1e3, largest, 7), np.random.RandomState(1)
    for law, means in ("power", sizes**0.2), ("logarithm", np.log(sizes) - 3):
        errors = 0.01 * means
        choices = [
            choose_scaling_law(sizes, random.normal(means, errors), errors if has_errors else None)
            for _ in range(200)
        ]
        assert choices.count(law) >= min_decided
        assert choices.count(law) + choices.count(None) >= 195


def test_two_small_misfits_decide_nothing():
    data = [1000, 3000, 10_000, 30_000], [15.1, 17.3, 20.9, 23.4], [0.5] * 4
    assert all(pgpu.fit_scaling(*data, law).chi_square < 1 for law in LAWS)
    assert choose_scaling_law(*data) is None
