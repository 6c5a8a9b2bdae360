import math

import igraph
import numpy as np
import powerlaw
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import pgpu
from pgpu.errors import ParameterError, UndefinedError
from pgpu.fitting.power_law import fit_power_law
from pgpu.fitting.zeta import compute_zeta_sums
from tests.naive import power_law as naive


def pool_degrees(model, replicates):
    return np.concatenate([net.degrees for net in pgpu.ensemble(model, replicates, device="cpu")])


def test_fit_uses_the_discrete_likelihood():
    counts = {1: 233, 2: 33, 3: 13, 4: 10, 5: 2, 6: 3, 7: 2, 8: 2, 9: 1, 11: 1, 15: 1, 18: 1}
    fit = fit_power_law(np.repeat(list(counts), list(counts.values())))
    assert (fit.xmin, fit.n_tail) == (1, 302)
    assert fit.alpha == pytest.approx(2.595, abs=5e-4)
    assert fit.sigma == (fit.alpha - 1) / math.sqrt(302)


def test_alpha_can_exceed_three():
    fit = fit_power_law(np.random.RandomState(1).zipf(4, 100_000))
    assert fit.alpha == pytest.approx(4, abs=0.04)


def test_a_very_steep_tail_does_not_underflow():
    # At this scale the law is geometric, with a mean excess of 1/1001.
    fit = fit_power_law([10**9] * 1000 + [10**9 + 1])
    assert fit.alpha == pytest.approx(1e9 * math.log(1002), rel=1e-6)
    assert fit.compute_survival([10**9, 10**9 + 1]) == pytest.approx([1, 1 / 1002], rel=1e-6)


@pytest.mark.parametrize(
    ("data", "xmin", "reason"),
    [
        ([8, 8, 3, 0, 0, 0, 0], None, "needs 50 degrees of 1 or more, got 3"),
        ([], None, "got 0"),
        ([4] * 100 + [0], None, "are equal"),
        (range(60), 20, "of 20 or more, got 40"),
    ],
)
def test_undefined_fit_reports_the_reason(data, xmin, reason):
    with pytest.raises(UndefinedError, match=reason):
        fit_power_law(data, xmin)


@pytest.mark.parametrize(
    "data", [[1.5], [-1], [math.nan], [math.inf], [[1, 2]], ["3"], [2**60], 7, {1: 2}, [True]]
)
def test_invalid_degrees_are_rejected(data):
    with pytest.raises(ParameterError, match="degrees must be a flat sequence of integers"):
        fit_power_law(data)


def test_any_container_and_the_histogram_give_one_fit():
    data = np.random.RandomState(2).zipf(2.5, 500).clip(0, 250)
    forms = [data.tolist(), data.astype(float), data.astype(np.uint8), iter(data), data[::-1]]
    assert {fit_power_law(form) for form in forms} == {fit_power_law(histogram=np.bincount(data))}


def test_huge_counts_and_values_are_fitted_without_expansion():
    histogram = np.append(0, 1e13 * np.arange(1.0, 20_000) ** -3.0).round()
    assert fit_power_law(histogram=histogram).alpha == pytest.approx(3, abs=1e-3)
    sparse = np.floor((np.random.RandomState(3).pareto(1.5, 20_000) + 1) * 1e11)
    assert fit_power_law(sparse).alpha == pytest.approx(2.5, abs=0.08)


@given(st.floats(1.001, 60), st.integers(1, 10_000))
def test_zeta_sums_match_scipy(alpha, start):
    def compute_log_total(a):
        return math.log(special.zeta(a, start)) + a * math.log(start)

    total, first, _ = compute_zeta_sums(alpha, start)
    step = 1e-4 * min(alpha - 1, 1)
    slope = (compute_log_total(alpha - step) - compute_log_total(alpha + step)) / (2 * step)
    assert math.log(total) == pytest.approx(compute_log_total(alpha), abs=1e-10)
    assert first / total == pytest.approx(slope, rel=1e-5, abs=1e-8)


@given(st.integers(0, 2**30), st.floats(1.3, 4), st.integers(0, 9), st.integers(90, 700))
def test_the_scan_matches_the_definition(seed, alpha, body, size):
    random = np.random.RandomState(seed)
    data = random.zipf(alpha, size) + random.randint(1, body + 2, size)
    fit, tails = fit_power_law(data), naive.fit_all_tails(data)
    ks, _, alpha, n_tail = next(tail for tail in tails if tail[1] == fit.xmin)
    assert ks <= tails[0][0] + 1e-6
    assert (fit.ks, fit.alpha, fit.n_tail) == pytest.approx((ks, alpha, n_tail), 1e-5, 1e-6)


def test_a_given_xmin_need_not_be_in_the_data():
    data = 2 * np.random.RandomState(4).zipf(2.2, 2000)
    fit = fit_power_law(data, xmin=5)
    assert (fit.ks, fit.xmin, fit.alpha, fit.n_tail) == pytest.approx(naive.fit_tail(data, 5))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("m", [1, 2])
def test_the_fit_matches_igraph_and_powerlaw(m):
    degrees = pool_degrees(pgpu.PlanarGrowth(2000, m), 3)
    fit = fit_power_law(degrees)
    reference = igraph.power_law_fit(degrees.tolist(), method="discrete", p_precision=0.5)
    assert (fit.xmin, fit.alpha, fit.ks) == pytest.approx(
        (reference.xmin, reference.alpha, reference.D), 1e-4
    )
    exact = {"estimate_discrete": False, "parameter_ranges": {"alpha": [1, None]}}
    reference = powerlaw.Fit(degrees, discrete=True, verbose=0, **exact)
    assert (fit.xmin, fit.alpha, fit.ks) == pytest.approx(
        (reference.xmin, reference.alpha, reference.D), 5e-3
    )
