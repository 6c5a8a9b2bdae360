import numpy as np
import pytest
from scipy import stats

import pgpu
from pgpu.errors import ParameterError, UndefinedError
from pgpu.fitting.bootstrap import generate_resamples
from pgpu.fitting.power_law import PowerLawFit
from pgpu.fitting.resampling import sample_binomial
from pgpu.fitting.value_counts import ValueCounts


@pytest.mark.parametrize(
    ("trials", "probability"), [(1, 0.3), (12, 0.97), (500, 0.002), (900, 0.4)]
)
def test_binomial_samples_match_the_pmf(trials, probability):
    variates = (np.arange(4000) + 0.5) / 4000
    counts = np.bincount(
        [int(sample_binomial(trials, probability, u)) for u in variates], minlength=trials + 1
    )
    assert counts == pytest.approx(
        4000 * stats.binom.pmf(range(trials + 1), trials, probability), abs=1
    )


@pytest.mark.parametrize("alpha", [1.05, 1.8, 3.5])
def test_resamples_follow_the_data_below_xmin_and_the_law_above(alpha):
    data = ValueCounts(np.array([1.0, 2, 4]), np.array([50.0, 150, 200]))
    fit = PowerLawFit(alpha, 0, xmin=4, n_tail=200, ks=0)
    resamples = list(generate_resamples(data, fit, 1500, seed=5))
    assert all(s.counts.sum() == 400 and (np.diff(s.values) > 0).all() for s in resamples)
    thresholds = [2, 3, 4, 5, 6, 10, 30]
    probabilities = np.array([7 / 8, 1 / 2, *fit.compute_survival(thresholds[2:]) / 2])
    tail_sizes = np.array(
        [[s.select_tail(threshold).counts.sum() for threshold in thresholds] for s in resamples]
    )
    variances = 400 * probabilities * (1 - probabilities)
    assert (
        abs((tail_sizes.mean(axis=0) - 400 * probabilities) / np.sqrt(variances / 1500)).max() < 4
    )
    assert tail_sizes.var(axis=0) == pytest.approx(variances, rel=0.17)


def test_p_is_uniform_on_true_power_laws():
    random = np.random.RandomState(6)
    p_values = [
        pgpu.goodness_of_fit(random.zipf(2.3, 1000), 1, resamples=100, seed=s).p for s in range(80)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_other_distributions_are_rejected():
    random = np.random.RandomState(7)
    assert pgpu.goodness_of_fit(random.geometric(0.3, 10_000), xmin=5).p < 0.01
    assert pgpu.goodness_of_fit(random.randint(1, 30, 10_000)).p < 0.01


def test_seed_determines_p():
    data = np.random.RandomState(8).zipf(2.6, 3000)
    first = pgpu.goodness_of_fit(data, seed=3)
    assert first == pgpu.goodness_of_fit(histogram=np.bincount(data), seed=3)
    assert 0 < abs(first.p - pgpu.goodness_of_fit(data, seed=4).p) < 6 * first.error


def test_invalid_arguments_are_rejected():
    with pytest.raises(ParameterError, match="resamples"):
        pgpu.goodness_of_fit(range(100), resamples=0)
    with pytest.raises(ParameterError, match="not both"):
        pgpu.goodness_of_fit(range(100), histogram=range(100))
    with pytest.raises(UndefinedError, match="needs 50"):
        pgpu.goodness_of_fit([1, 2, 3])
