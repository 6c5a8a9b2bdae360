import math
import threading

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings

import pgpu
from pgpu.graph.network import Network
from pgpu.measures.betweenness import measure, totals
from pgpu.runtime.cancellation import cancel_on
from tests.measures.graphs import (
    attach_trees,
    make_disjoint_union,
    make_shapes,
    shuffle_network,
    small_networks,
    to_network,
)

SHAPES = make_shapes()


def assert_matches_igraph(net):
    # With no absolute tolerance, a node on no path must have exactly 0.
    np.testing.assert_allclose(pgpu.betweenness(net), net.to_igraph().betweenness(), rtol=1e-11)


def compute_gini(values):
    return np.abs(values[:, None] - values).mean() / (2 * values.mean())


@pytest.mark.parametrize("name", SHAPES)
def test_edge_case_graphs_match_igraph(name):
    assert_matches_igraph(shuffle_network(SHAPES[name]))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(small_networks())
def test_small_graphs_match_igraph(net):
    assert_matches_igraph(net)


def test_path_counts_may_exceed_64_bits():
    assert math.comb(78, 39) > 2**64
    assert_matches_igraph(to_network(nx.grid_2d_graph(40, 40)))


def test_path_counts_may_exceed_the_float64_range():
    # A chain of cut vertices, each linked to the next through four nodes, has 4¹⁰⁰⁰ shortest paths.
    links, width = 1000, 4
    inner = links + 1 + np.arange(links * width)
    left = np.arange(links).repeat(width)
    net = Network(edges=np.column_stack([np.tile(inner, 2), np.concatenate([left, left + 1])]))
    before = np.arange(links + 1) * (width + 1)
    at_cut_vertices = before * before[::-1] + math.comb(width, 2) / 2 * (
        (before > 0) * 1 + (before[::-1] > 0)
    )
    between = (before[:-1] + 1) * (before[::-1][1:] + 1) / width
    expected = np.concatenate([at_cut_vertices, between.repeat(width)])
    np.testing.assert_allclose(pgpu.betweenness(net), expected, rtol=1e-11)


def test_work_resumes_across_calls_and_can_be_cancelled():
    net = make_disjoint_union(pgpu.grow(pgpu.PlanarGrowth(4500)), SHAPES["dense"])
    assert net.nodes * net.edges.size > totals.WORK_PER_CALL
    assert_matches_igraph(net)
    (cancellation := threading.Event()).set()
    with cancel_on(cancellation):
        pgpu.betweenness(net)
        pytest.fail("the computation was not cancelled")


def test_measure_values_match_igraph():
    net = SHAPES["pieces"]
    exact, row = np.array(net.to_igraph().betweenness()), measure.BETWEENNESS.evaluate(net, 1)
    assert row["max_betweenness"] == pytest.approx(exact.max(), rel=1e-11)
    assert row["betweenness_gini"] == pytest.approx(compute_gini(exact), rel=1e-11)
    assert (row["max_betweenness_sampled"], row["betweenness_gini_error"]) == (False, 0)
    for k, mean, nodes in row["betweenness_by_degree"].T:
        assert (mean, nodes) == pytest.approx(
            (exact[net.degrees == k].mean(), sum(net.degrees == k))
        )
    edges, counts = row["betweenness_distribution"]
    assert counts[::-1].cumsum()[::-1].tolist() == [sum(exact >= x * (1 - 1e-11)) for x in edges]
    assert math.isnan(
        measure.BETWEENNESS.evaluate(to_network(nx.complete_graph(5)), 1)["betweenness_gini"]
    )


def test_estimates_are_unbiased_and_depend_on_the_seed():
    net = make_disjoint_union(
        attach_trees(to_network(nx.grid_2d_graph(2, 40)), 40), to_network(nx.karate_club_graph())
    )
    estimates = np.array([pgpu.betweenness(net, 40, seed) for seed in range(400)])
    deviations = np.abs(estimates.mean(axis=0) - pgpu.betweenness(net))
    assert (deviations <= 4.5 * estimates.std(axis=0) / 20 + 1e-9).all()
    assert np.array_equal(estimates[1], pgpu.betweenness(net, 40))
    assert not np.array_equal(estimates[1], estimates[2])


@pytest.mark.parametrize("name", ["hubs with trees", "grid", "random"])
def test_the_errors_of_a_sampled_row_cover_the_exact_values(name, monkeypatch):
    net = SHAPES.get(name) or pgpu.grow(pgpu.PlanarGrowth(1200, chi=1))
    exact = measure.BETWEENNESS.evaluate(net, 1)
    monkeypatch.setattr(measure, "EXACT_NODES", 100)
    rows = [measure.BETWEENNESS.evaluate(net, key) for key in range(60)]
    for column in ("max_betweenness", "betweenness_gini"):
        assert all(row[f"{column}_sampled"] for row in rows)
        deviations = np.array([abs(row[column] - exact[column]) for row in rows])
        errors = np.array([row[f"{column}_error"] for row in rows])
        assert np.mean(deviations < 2.13 * errors) >= 0.88
        assert errors.mean() < 0.2 * exact[column]
