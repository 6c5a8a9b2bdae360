import hashlib
import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial import ConvexHull

import pgpu
from pgpu import NoGrowth
from pgpu.errors import ParameterError
from pgpu.models.no_growth.rounds import generate_plane_graph
from tests.naive import no_growth as naive

SIGNIFICANCE_LEVEL = 1e-4  # Seeded statistical tests fail below this p-value.


@given(st.data(), st.sampled_from([2, 4, 8, 16, 2**30]), st.integers(0, 2**63 - 1))
def test_any_lattice_gives_a_maximal_plane_graph(data, side, key):
    n = data.draw(st.integers(3, min(side * side, 90)))
    xy, edges = generate_plane_graph(n, 3 * n, key, side)
    assert len(np.unique(xy, axis=0)) == n
    assert 0 <= xy.min() <= xy.max() < side
    assert naive.replay_edges(xy, edges, np.random.default_rng(0))[1] == 0
    assert shapely.multilinestrings(1.0 * xy[edges]).is_simple


@pytest.mark.parametrize(
    ("n", "side"), [(5, 2**30), (9, 4), (30, 2**30), (40, 8), (70, 16), (100, 2**30)]
)
def test_each_edge_is_uniform_among_those_allowed(n, side):
    rng = np.random.default_rng(1)
    runs = [
        naive.replay_edges(*generate_plane_graph(n, 3 * n, key, side), rng)[0]
        for key in range(3000 // n)
    ]
    # Test the first edges separately: they are few, and come from earlier rounds.
    for part in (slice(0, n // 4), slice(n // 4, n), slice(n, None)):
        quantiles = np.concatenate([run[part] for run in runs])
        assert stats.kstest(quantiles, "uniform").pvalue > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize(("n", "max_edges", "side"), [(6, 7, 2**30), (12, 24, 4), (50, 100, 2**30)])
def test_statistics_match_the_naive_model(n, max_edges, side):
    def compute_statistics(xy, edges):
        degrees = np.bincount(edges.ravel(), minlength=n)
        lengths = np.hypot(*(xy[edges[:, 0]] - xy[edges[:, 1]]).T)
        return degrees.std(), degrees[0], lengths.sum(), lengths[0], *xy[0], xy.std()

    rng = np.random.default_rng(2)
    actual = [
        compute_statistics(*generate_plane_graph(n, max_edges, key, side)) for key in range(1000)
    ]
    expected = [
        compute_statistics(*naive.generate_plane_graph(n, max_edges, side, rng))
        for _ in range(10_000 // n // 2)
    ]
    assert (
        stats.mannwhitneyu(np.round(actual, 3), np.round(expected, 3)).pvalue > SIGNIFICANCE_LEVEL
    ).all()


def test_default_model_matches_the_paper():
    graphs = [net.to_igraph() for net in pgpu.ensemble(NoGrowth())]
    for measure, mean, tolerance in [
        (lambda g: g.transitivity_avglocal_undirected("zero"), 0.351, 0.008),
        (lambda g: g.assortativity_degree(), -0.10, 0.01),
        (lambda g: g.average_path_length(), 10.09, 0.25),
        (lambda g: g.maxdegree(), 23, 3),
        (lambda g: len(g.components()), 48, 8),
    ]:
        # The tolerance is the SD of one network: three standard errors of a difference of means.
        assert np.mean([measure(graph) for graph in graphs]) == pytest.approx(mean, abs=tolerance)


def test_saturated_network_is_a_flagged_triangulation():
    nets = list(pgpu.ensemble(NoGrowth(100, 2.85), 400))
    for net in nets:
        capacity = 3 * 100 - 3 - len(ConvexHull(net.xy).vertices)
        assert len(net.edges) == min(capacity, 285)
        assert net.facts == {"saturated": capacity < 285}
    assert np.mean([net.facts["saturated"] for net in nets]) == pytest.approx(0.39, abs=0.08)


def test_a_large_network_is_plane_and_on_the_lattice():
    net = pgpu.grow(NoGrowth(20_000, 2.9997))
    assert len(net.edges) == 3 * net.nodes - 3 - len(ConvexHull(net.xy).vertices)
    assert pgpu.crossings(pgpu.Network(xy=net.xy, edges=net.edges)) == 0
    assert (net.xy * 2**30 % 1 == 0).all()


@pytest.mark.parametrize(
    ("n", "m", "edges"), [(100, 1.1, 110), (3, 1, 3), (7, 0.01, 1), (9, 1.5, 14)]
)
def test_the_number_of_edges_is_nm_rounded_up(n, m, edges):
    net = pgpu.grow(NoGrowth(n, m))
    assert (net.nodes, len(net.edges)) == (n, edges)


@pytest.mark.parametrize(
    ("model", "digest"),
    [
        (NoGrowth(), "7d28b131f518"),
        (NoGrowth(12, 1.5), "9815c1715ee3"),
        (NoGrowth(500, 2.98), "be5387cba6e7"),
    ],
    ids=str,
)
def test_network_digest_is_stable(model, digest):
    net = pgpu.grow(model, seed=1, replicate=2)
    assert hashlib.sha256(net.xy.tobytes() + net.edges.tobytes()).hexdigest()[:12] == digest


@pytest.mark.parametrize(
    ("n", "m", "message"),
    [
        (2, 0.5, "^n "),
        (100, 2.95, "^m .* at most 2.94 .* 3n - 6 = 294 edges"),
        (100, 0, "^m must be above 0"),
        (100, math.nan, "^m "),
    ],
)
def test_invalid_value_error_names_the_parameter(n, m, message):
    with pytest.raises(ParameterError, match=message):
        NoGrowth(n, m)
