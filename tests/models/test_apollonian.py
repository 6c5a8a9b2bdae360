import hashlib
import math
from collections import Counter

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pgpu
from pgpu import Apollonian
from pgpu.errors import ParameterError, UndefinedError
from pgpu.models.apollonian.waiting_times import sample_splits_by_time
from tests.naive import apollonian as naive

INF = math.inf
SIGNIFICANCE_LEVEL = 1e-4  # Seeded statistical tests fail below this p-value.


def build_networks(model, count):
    return [model.build(model.key(1, replicate)) for replicate in range(count)]


@given(st.integers(1, 300), st.floats(allow_nan=False), st.booleans(), st.integers(0, 99))
def test_every_node_splits_an_existing_face(n, beta, trisect, seed):
    net = pgpu.grow(Apollonian(n, beta, trisect), seed)
    assert (net.nodes, len(net.edges)) == (n + 3, 3 * n + 3)
    pgpu.Network(xy=net.xy, edges=net.edges)  # Finite, with no loop and no repeated edge.
    faces = {frozenset(range(3))}
    for node, edges in enumerate(net.edges[3:].reshape(n, 3, 2), 3):
        assert (edges[:, 0] == node).all()
        face = frozenset(edges[:, 1].tolist())
        faces.remove(face)
        faces |= {face - {corner} | {node} for corner in face}


@pytest.mark.parametrize("trisect", [False, True])
@pytest.mark.parametrize(
    ("beta", "n"),
    [(-INF, 5), (-1, 8), (-0.1, 25), (0, 25), (0.4, 60), (1, 60), (3, 60), (100, 60), (INF, 60)],
)
def test_choices_and_positions_follow_the_definition(beta, n, trisect):
    rng, quantiles, fractions = np.random.default_rng(1), [], []
    for net in build_networks(Apollonian(n, beta, trisect), 4000 // n):
        if not net.blurred:
            replayed = naive.replay_growth(net.xy.tolist(), net.edges, beta, rng)
            quantiles += replayed[0]
            fractions += replayed[1]
    assert len(quantiles) > 3800
    assert stats.kstest(quantiles, "uniform").pvalue > SIGNIFICANCE_LEVEL
    if trisect:
        np.testing.assert_allclose(fractions, 1 / 3, rtol=1e-4)
    else:
        for child_fractions in np.transpose(fractions):
            assert stats.kstest(child_fractions, stats.beta(1, 2).cdf).pvalue > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize(
    ("beta", "trisect"), [(-INF, False), (-30, False), (-1, False), (-1, True), (-0.2, False)]
)
def test_deep_growth_matches_the_naive_model(beta, trisect):
    def compute_statistics(edges):
        degrees, ages = np.bincount(edges.ravel()), edges[:, 0] - edges[:, 1]
        return (degrees == 3).sum(), degrees.std(), np.log(ages).mean()

    rng = np.random.default_rng(2)
    actual = [
        compute_statistics(net.edges) for net in build_networks(Apollonian(400, beta, trisect), 400)
    ]
    expected = [compute_statistics(naive.grow_edges(400, beta, trisect, rng)) for _ in range(40)]
    # A statistic that is identical in all samples agrees exactly, and has no U test.
    varies = np.ptp([*actual, *expected], axis=0) > 0
    result = stats.mannwhitneyu(np.array(actual)[:, varies], np.array(expected)[:, varies])
    assert (result.pvalue > SIGNIFICANCE_LEVEL).all()


@pytest.mark.parametrize("beta", [INF, 1e17, 100, -INF])
def test_ties_are_broken_uniformly(beta):
    nets = build_networks(Apollonian(3, beta, trisect=True), 900)
    counts = Counter(net.edges.tobytes() for net in nets)
    assert len(counts) == (6 if beta > 0 else 9)
    assert stats.chisquare(list(counts.values())).pvalue > SIGNIFICANCE_LEVEL


def test_deterministic_network_has_the_exact_degree_counts():
    net = pgpu.grow(Apollonian(265_720, INF, trisect=True))
    assert net.degrees[:3].tolist() == [4097] * 3
    assert Counter(net.degrees[3:].tolist()) == {3 * 2**g: 3 ** (11 - g) for g in range(12)}
    assert not net.blurred


def test_the_random_network_has_its_limiting_degrees_and_clustering():
    net = pgpu.grow(Apollonian(100_000, 0))
    k = np.arange(3, 9)
    expected = 24 / (k * (k + 1) * (k + 2))
    np.testing.assert_allclose(np.bincount(net.degrees)[k] / net.nodes, expected, atol=0.004)
    assert pgpu.clustering(net) == pytest.approx(0.7686, abs=0.002)


@pytest.mark.parametrize(("beta", "alpha"), [(1e-3, 2.94), (0.1, 2.82), (1, 2.75), (INF, 2.76)])
def test_exponents_match_table_4(beta, alpha):
    degrees = np.concatenate([net.degrees for net in build_networks(Apollonian(beta=beta), 10)])
    assert pgpu.fit_power_law(degrees).alpha == pytest.approx(alpha, abs=0.04)


def test_negative_beta_keeps_its_precision():
    # If precision is lost, nearly every node has degree 6.
    for net in build_networks(Apollonian(10_000, -1), 5):
        assert 20 < net.degrees.max() < 50
        assert (net.degrees == 6).mean() < 0.2


@pytest.mark.parametrize("beta", [-INF, -1, 0])
def test_crossings_are_undefined_for_blurred_positions(beta):
    with pytest.raises(UndefinedError, match="too thin for float64"):
        pgpu.crossings(pgpu.grow(Apollonian(beta=beta)))


@pytest.mark.parametrize(("n", "beta"), [(2000, 1), (300, 0), (14, -1)])
def test_a_drawing_that_is_not_blurred_is_plane(n, beta):
    unblurred = [net for net in build_networks(Apollonian(n, beta), 10) if not net.blurred]
    assert unblurred
    for net in unblurred:
        assert shapely.multilinestrings(net.xy[net.edges]).is_simple


def test_splits_are_independent_of_deadlines_and_block_size():
    expected = sample_splits_by_time(5000, 0.4, False, 7)
    actual = sample_splits_by_time(5000, 0.4, False, 7, sample_size=16, block_size=5)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("model", "digest"),
    [
        (Apollonian(20_000), "5ba01443ebb3"),
        (Apollonian(1000, 0), "2e8c061e38fb"),
        (Apollonian(1000, 100), "8ef29302ab58"),
        (Apollonian(1000, INF, True), "b3f4f8d787ea"),
        (Apollonian(3000, -0.01), "8f3f925a0d70"),
        (Apollonian(3000, -1), "5b90abd5f7d9"),
        (Apollonian(1000, -INF, True), "1b801f9ef2a7"),
    ],
    ids=str,
)
def test_network_digest_is_stable(model, digest):
    net = pgpu.grow(model, seed=1, replicate=2)
    assert hashlib.sha256(net.xy.tobytes() + net.edges.tobytes()).hexdigest()[:12] == digest


def test_equal_parameter_values_give_one_label():
    assert Apollonian(1e3, 3 * 0.1, np.True_).label == Apollonian(1000, 0.3, True).label
    assert Apollonian(beta=-0.0).label == Apollonian(beta=0).label
    assert [model.beta for model in Apollonian.study()] == [1e-3, 1e-2, 0.1, 1, 10, 100, INF]


@pytest.mark.parametrize(
    ("name", "value"), [("n", 0), ("n", 1.5), ("beta", math.nan), ("beta", "1"), ("trisect", "no")]
)
def test_invalid_value_error_names_the_parameter(name, value):
    with pytest.raises(ParameterError, match=f"^{name} "):
        Apollonian(**{name: value})
