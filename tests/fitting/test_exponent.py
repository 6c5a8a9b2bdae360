import numpy as np
import pytest
from scipy import optimize, special, stats

import pgpu
from pgpu.errors import UndefinedError
from pgpu.fitting.exponent import MAX_GROUPS
from pgpu.fitting.exponential_tails import compute_cutoff_ks_distance, fit_cutoff
from pgpu.fitting.power_law import fit_shifted, fit_value_counts
from pgpu.fitting.value_counts import ValueCounts
from tests.naive import power_law as naive

K = np.arange(1.0, 30_000)


def draw_histogram(weights, size, seed=1):
    """Return a histogram of `size` independent degrees."""
    return np.r_[0, np.random.RandomState(seed).multinomial(size, weights / weights.sum())]


def minimise_cost(cost, start):
    options = {"xatol": 1e-7, "fatol": 1e-8}
    return optimize.minimize(cost, start, method="Nelder-Mead", options=options)


@pytest.mark.parametrize(("alpha", "shift", "xmin"), [(2.5, 0, 1), (5, 6, 2), (3, -2.5, 4)])
def test_shifted_fit_maximises_the_likelihood(alpha, shift, xmin):
    tail = ValueCounts.from_histogram(
        draw_histogram((xmin <= K) * abs(K + shift) ** -alpha, 50_000)
    )

    def compute_cost(point):
        total = np.log(special.zeta(point[0], xmin + point[1]))
        return tail.counts @ (point[0] * np.log(tail.values + point[1]) + total)

    fit, best = fit_shifted(tail, xmin), minimise_cost(compute_cost, [alpha, shift + 0.1])
    assert (fit.alpha, fit.shift) == pytest.approx(best.x, abs=2e-3)
    assert tail.counts @ fit.compute_log_likelihoods(tail.values) == pytest.approx(
        -best.fun, abs=1e-3
    )
    survival = special.zeta(fit.alpha, tail.values + fit.shift)
    assert fit.ks == pytest.approx(
        abs(survival / survival[0] - tail.compute_tail_sizes() / 50_000).max()
    )


@pytest.mark.parametrize(("alpha", "rate"), [(2, 0.02), (0.8, 0.001), (4, 0.05), (-3, 0.5)])
def test_cutoff_fit_maximises_the_likelihood(alpha, rate):
    tail = ValueCounts.from_histogram(draw_histogram(K**-alpha * np.exp(-rate * K), 100_000))
    indices = tail.values.astype(int) - 1

    def compute_log_probabilities(point):
        return special.log_softmax(-point[0] * np.log(K) - point[1] * K)

    best = minimise_cost(
        lambda point: -tail.counts @ compute_log_probabilities(point)[indices], [alpha, rate]
    )
    result = fit_cutoff(tail, fit_value_counts(tail, 1))
    assert list(result.parameters.values()) == pytest.approx(best.x, rel=1e-3)
    assert tail.counts @ result.log_likelihoods == pytest.approx(-best.fun, abs=0.01)
    survival = np.exp(compute_log_probabilities(best.x))[::-1].cumsum()[::-1][indices]
    distance = abs(survival - tail.compute_tail_sizes() / 100_000).max()
    assert compute_cutoff_ks_distance(tail, 1, result) == pytest.approx(distance, abs=3e-4)


@pytest.mark.parametrize(
    ("weights", "finding"),
    [
        (K**-2.5, "plausible"),
        ((K + 10) ** -7, "plausible"),
        (np.maximum(K, 10) ** -3, "plausible"),  # The flat body must be excluded.
        (K**-2 * np.exp(-0.02 * K), "cut-off"),
        (K**-1.5 * np.exp(-0.1 * K), "cut-off"),
        ((K + 50) ** -23, "short tail"),
        (np.exp(-K / 2) + 0.05 * np.exp(-K / 4), "short tail"),
        (stats.lognorm.pdf(K, 0.6, scale=np.e), "short tail"),
        (0.7**K, "exponential"),
        (stats.poisson.pmf(K, 8), "exponential"),
        ((K <= 7) * K**-4.0, "too few"),
    ],
)
def test_known_distribution_gets_the_expected_finding(weights, finding):
    assert pgpu.estimate_exponent(histogram=draw_histogram(weights, 100_000)).finding == finding


@pytest.mark.parametrize(("bias", "exact"), [(1, 3.5), (4, 5), (8, 7)])
def test_the_shifted_law_finds_the_exponent_of_preferential_attachment(bias, exact):
    model = pgpu.Bag(200_000, k=2, bias=bias)
    row = pgpu.sweep(model, 10, measures=[], device="cpu").summary_row(model)
    assert row["alpha_shifted"] == pytest.approx(exact, abs=0.1)
    assert row["alpha"] < exact - 0.1
    assert (row["alpha_drifts"], row["finding"], row["power_law_fits"]) == (True, "plausible", True)


def test_a_short_tail_becomes_plausible_once_the_data_reach_the_power_law():
    small, large = (
        pgpu.estimate_exponent(histogram=draw_histogram((K + 20) ** -9, size))
        for size in (20_000, 10**8)
    )
    assert (small.finding, small.has_power_law, small.drifts) == ("short tail", False, False)
    assert (large.finding, large.has_power_law) == ("plausible", True)
    assert large.shifted.alpha == pytest.approx(9, abs=0.1)


@pytest.mark.parametrize(("chi", "seed", "drifts"), [(0, 9, False), (0, 11, False), (0.7, 1, True)])
def test_drift_agrees_with_the_curve_of_alpha_against_xmin(chi, seed, drifts):
    results = pgpu.sweep(
        model := pgpu.PlanarGrowth(chi=chi), 20, seed=seed, measures=[], device="cpu"
    )
    exponent = results.exponent(model)
    later = results.fit(model, xmin=2 * exponent.fit.xmin)
    assert exponent.shifted.alpha > exponent.alpha + 0.15
    assert exponent.drifts == (later.alpha > exponent.alpha + later.sigma) == drifts


def test_curvature_only_at_low_degrees_is_not_drift():
    # The two pieces meet with the same slope.
    weights = np.where(K < 10, (K + 10) ** -8, 20.0**-8 * (K / 10) ** -4)
    result = pgpu.estimate_exponent(histogram=draw_histogram(weights, 300_000))
    assert result.alpha == pytest.approx(4, abs=3 * result.fit.sigma)
    assert result.shifted.alpha > 5
    assert not result.drifts


def test_a_true_power_law_does_not_drift():
    assert not pgpu.estimate_exponent(histogram=draw_histogram(K**-2.5, 100_000)).drifts


@pytest.mark.parametrize("replicates", [1, 40, MAX_GROUPS + 50])
def test_error_at_fixed_xmin_matches_sigma_for_independent_degrees(replicates):
    histograms = [
        draw_histogram(K[:3000] ** -3, 60_000 // replicates, seed) for seed in range(replicates)
    ]
    result = pgpu.estimate_exponent(histograms=histograms, xmin=5)
    assert result.fit == pgpu.fit_power_law(histogram=sum(histograms), xmin=5)
    assert result.error == pytest.approx(result.fit.sigma, rel=0.25)


def test_error_includes_replicate_variance_and_xmin_uncertainty():
    histograms = [draw_histogram(K ** -(2.3 + 0.02 * i), 5000, i) for i in range(20)]
    result = pgpu.estimate_exponent(histograms=histograms, xmin=1)
    assert result.error == pytest.approx(0.02 * np.std(range(20), ddof=1) / 20**0.5, rel=0.25)
    curved = pgpu.estimate_exponent(histogram=draw_histogram(0.7**K, 200_000))
    assert curved.error > 2 * curved.fit.sigma


def test_copies_of_one_network_count_as_one_replicate():
    assert pgpu.estimate_exponent(histograms=[draw_histogram(K**-2.5, 1000)] * 20).error > 0.005


def test_the_bootstrap_depends_on_the_seed_and_the_point_alone():
    model, options = pgpu.Bag(2000), {"measures": [], "device": "cpu"}
    alone = pgpu.sweep(model, 12, workers=1, **options)
    selected = pgpu.sweep([pgpu.Bag(1000), model], 15, workers=2, **options).select([model], 12)
    assert alone.summary.equals(selected.summary)
    errors = {pgpu.estimate_exponent(alone.histogram(model), seed=s).error for s in (1, 1, 2)}
    assert len(errors) == 2


def test_two_distinct_degrees_have_no_exponent():
    with pytest.raises(UndefinedError, match="the only degrees are 1 and 3"):
        pgpu.estimate_exponent([1] * 102 + [3] * 100)
    tree = pgpu.Network(edges=[(i // 2, i) for i in range(1, 200)])
    values = pgpu.analyze(tree).measures
    assert (values["alpha"], values["finding"]) == (None, "too few")


def test_sweep_histogram_is_not_interpreted_as_degrees():
    results = pgpu.sweep(model := pgpu.Bag(2000), 2, measures=[], device="cpu")
    histogram, fit = results.histogram(model), results.fit(model)
    assert pgpu.fit_power_law(histogram) == pgpu.fit_power_law(histogram=histogram) == fit
    assert pgpu.goodness_of_fit(histogram, resamples=1).fit == fit
    assert {type(histogram[1:]), type(histogram * 2)} == {np.ndarray}
    assert isinstance(histogram.sum(), np.integer)


def test_alpha_by_xmin_has_the_fit_from_each_degree():
    results = pgpu.sweep([model := pgpu.Bag(500), pgpu.Bag(10)], 2, measures=[], device="cpu")
    degrees = np.concatenate([net.degrees for net in pgpu.ensemble(model, 2)])
    table = results.alpha_by_xmin()
    assert table.xmin.tolist() == [k for k in np.unique(degrees) if (degrees >= k).sum() >= 50]
    for row in table.itertuples():
        expected = naive.fit_tail(degrees, row.xmin)
        assert (row.ks, row.xmin, row.alpha, row.n_tail) == pytest.approx(expected)
        assert results.fit(model, xmin=row.xmin).alpha == row.alpha


@pytest.mark.filterwarnings("error")
def test_degrees_in_a_narrow_range_far_from_zero_have_a_finding():
    for seed in range(10):
        degrees = 10**11 + np.random.RandomState(seed).poisson(20, 3000)
        assert pgpu.estimate_exponent(degrees).finding == "exponential"
        assert pgpu.estimate_exponent(degrees, xmin=1000).finding != "plausible"
