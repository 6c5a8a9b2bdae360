import numpy as np
import powerlaw
import pytest
from scipy import special, stats

import pgpu
from pgpu.fitting.exponential_tails import compute_cutoff_log_normaliser


@pytest.mark.filterwarnings("ignore")
def test_ratios_match_the_powerlaw_package():
    data = np.random.RandomState(1).zipf(3.6, 3000) + np.random.RandomState(2).zipf(3.6, 3000)
    actual = pgpu.compare_distributions(data, xmin=3)
    exact = {"estimate_discrete": False, "parameter_ranges": {"alpha": [0, None]}}
    reference = powerlaw.Fit(data, discrete=True, xmin=3, verbose=0, **exact)
    assert reference.power_law.alpha > 3
    assert len(actual) == 4
    for name, comparison in actual.items():
        raw, p = reference.distribution_compare("power_law", name)
        normalised, _ = reference.distribution_compare("power_law", name, normalized_ratio=True)
        assert comparison.by_powerlaw == pytest.approx((raw, normalised, p), rel=5e-3, abs=5e-3)
        assert name == "lognormal" or comparison.raw <= raw + 1e-3
    # Rounding error inflates powerlaw's lognormal likelihood, so recompute it at its parameters.
    law, tail = stats.norm(reference.lognormal.mu, reference.lognormal.sigma), data[data >= 3]
    lower, upper = (law.logsf(np.log(tail + d)) - law.logsf(np.log(2.5)) for d in (-0.5, 0.5))
    exact = reference.power_law.loglikelihoods(tail) - np.log(np.exp(lower) - np.exp(upper))
    assert exact.sum() - 0.1 < actual["lognormal"].raw <= exact.sum()


def test_stretched_exponential_converges_to_its_power_law_limit():
    data = np.random.RandomState(3).zipf(2.2, 300_000)
    comparison = pgpu.compare_distributions(data, xmin=8)["stretched_exponential"]
    assert comparison.by_powerlaw.raw > 20
    assert abs(comparison.raw) < 3


def sample_cutoff_law(random):
    k = np.arange(1, 3000)
    weights = k**-1.5 * np.exp(-0.02 * k)
    return random.choice(k, 50_000, p=weights / weights.sum())


@pytest.mark.parametrize(
    ("name", "sample", "parameters"),
    [
        ("exponential", lambda r: r.geometric(-np.expm1(-0.2), 50_000), {"lambda": 0.2}),
        ("lognormal", lambda r: r.lognormal(3, 0.8, 50_000).round(), {"mu": 3, "sigma": 0.8}),
        (
            "stretched_exponential",
            lambda r: (16 * r.weibull(0.5, 50_000)).round(),
            {"beta": 0.5, "lambda": 0.25},
        ),
        ("truncated_power_law", sample_cutoff_law, {"alpha": 1.5, "lambda": 0.02}),
    ],
)
def test_each_alternative_is_favoured_on_its_own_samples(name, sample, parameters):
    comparison = pgpu.compare_distributions(sample(np.random.RandomState(4)), xmin=2)[name]
    assert comparison.parameters == pytest.approx(parameters, rel=0.06)
    assert comparison.raw < comparison.normalised < -5
    assert comparison.p < 1e-6


def test_outlier_likelihood_does_not_underflow():
    data = np.append(np.random.RandomState(5).zipf(3, 5000), 10**6)
    actual = stats.zipf.logpmf(data, pgpu.fit_power_law(data, 1).alpha).sum()
    expected = actual - stats.geom.logpmf(data, 1 / data.mean()).sum()
    assert pgpu.compare_distributions(data, 1)["exponential"].raw == pytest.approx(expected)


@pytest.mark.parametrize("alpha", [-20, 0.5, 1, 2.8, 400])
@pytest.mark.parametrize(("rate", "xmin"), [(3, 1), (4e-3, 8), (2e-4, 5000)])
def test_cutoff_normaliser_matches_direct_summation(alpha, rate, xmin):
    excess = np.arange(600_000)
    expected = special.logsumexp(-alpha * np.log1p(excess / xmin) - rate * excess)
    assert compute_cutoff_log_normaliser(alpha, rate, xmin) == pytest.approx(expected, abs=1e-6)
