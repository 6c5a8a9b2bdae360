"""Betweenness, path length and diameter by edge length, and edge betweenness."""

import math

import networkx as nx
import numpy as np
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgpu
from pgpu.errors import ParameterError, UndefinedError
from pgpu.graph.network import Network
from pgpu.measures.betweenness import measure
from pgpu.measures.paths import routes, weighted
from tests.measures.graphs import (
    attach_trees,
    make_disjoint_union,
    make_ring,
    make_shapes,
    shuffle_network,
    small_networks,
    to_network,
)


def add_random_positions(net):
    return Network(edges=net.edges, xy=np.random.default_rng(0).random((net.nodes, 2)))


def make_grid(side):
    xy = np.column_stack(np.divmod(np.arange(side**2), side))
    return Network(edges=to_network(nx.grid_2d_graph(side, side)).edges, xy=xy)


MIXED = add_random_positions(
    shuffle_network(
        make_disjoint_union(
            attach_trees(to_network(nx.powerlaw_cluster_graph(150, 2, 0.5, seed=1)), 100),
            attach_trees(make_ring(90), 30),
            attach_trees(Network(edges=[(0, 1)], nodes=2), 40),
            to_network(nx.random_geometric_graph(150, 0.09, seed=3)),
        )
    )
)


def assert_betweenness_matches_igraph(net, lengths):
    graph = net.to_igraph()
    for actual, expected in [
        (pgpu.betweenness(net, weight="length"), graph.betweenness(weights=lengths)),
        (pgpu.compute_edge_betweenness(net, "length"), graph.edge_betweenness(weights=lengths)),
    ]:
        np.testing.assert_allclose(actual, expected, rtol=1e-11)


def assert_distances_match_igraph(net, lengths):
    graph = net.to_igraph()
    expected = graph.average_path_length(weights=lengths), graph.diameter(weights=lengths)
    actual = pgpu.path_length(net, weight="length"), pgpu.diameter(net, weight="length")
    assert actual == pytest.approx(expected, rel=1e-11, nan_ok=True)


def test_work_split_across_calls_matches_igraph(monkeypatch):
    monkeypatch.setattr(routes, "WORK_PER_CALL", 5000)
    monkeypatch.setattr(weighted, "WORK_PER_CALL", 1)
    assert_betweenness_matches_igraph(MIXED, MIXED.lengths.tolist())
    assert_distances_match_igraph(MIXED, MIXED.lengths.tolist())


@settings(max_examples=150, deadline=None, derandomize=True)
@given(small_networks().filter(lambda net: len(net.edges)), st.integers(0, 99))
def test_tied_and_zero_lengths_match_igraph(net, seed):
    xy = np.random.default_rng(seed).integers(0, 4, (net.nodes, 1)) * [0.3, 0.4]
    net = Network(edges=net.edges, xy=xy)
    # igraph rejects zero weights here, so use integers in which 1 is smaller than any difference.
    assert_betweenness_matches_igraph(net, np.maximum(np.round(net.lengths * 2000), 1).tolist())
    assert_distances_match_igraph(net, net.lengths.tolist())


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (0.1, 0), (1e-30, 0), (1e30, 0), (80, 5e6)])
def test_ties_in_a_rotated_grid_survive_rounding(scale, offset):
    grid = make_grid(20)
    xy = grid.xy @ [[0.6, 0.8], [-0.8, 0.6]] * scale * math.sqrt(2) + offset
    assert_betweenness_matches_igraph(Network(edges=grid.edges, xy=xy), None)


def test_path_counts_may_exceed_the_float64_range():
    # A chain of 1,100 diamonds has 2¹¹⁰⁰ shortest routes between its ends.
    links = np.arange(1100)
    inner = len(links) + 1 + np.arange(2 * len(links))
    x = np.concatenate([np.arange(len(links) + 1), links.repeat(2) + 0.5])
    y = np.concatenate([np.zeros(len(links) + 1), np.tile([1, -1], len(links))])
    edges = np.column_stack([np.tile(inner, 2), np.append(links.repeat(2), links.repeat(2) + 1)])
    net = Network(edges=edges, xy=np.column_stack([x, y]))
    by_edge = pgpu.compute_edge_betweenness(net, "length")
    np.testing.assert_allclose(by_edge, pgpu.compute_edge_betweenness(net), rtol=1e-11)
    pair_count = math.comb(net.nodes, 2)
    assert by_edge.sum() == pytest.approx(pgpu.path_length(net) * pair_count, rel=1e-11)


@pytest.mark.parametrize("name", ["hubs with trees", "tree", "grid with trees", "dense", "pieces"])
def test_edge_betweenness_in_hops_matches_igraph(name):
    net = shuffle_network(make_shapes()[name])
    expected = net.to_igraph().edge_betweenness()
    np.testing.assert_allclose(pgpu.compute_edge_betweenness(net), expected, rtol=1e-11)


def test_routes_follow_curves_and_geodesics():
    xy, edges = [(0, 0), (6, 0), (3, -1)], [(0, 1), (0, 2), (1, 2)]
    bent = Network(xy=xy, edges=edges, bends=([(3, 4)], [0]))
    assert pgpu.betweenness(bent, weight="length").tolist() == [0, 0, 1]
    assert pgpu.diameter(bent, weight="length") == pytest.approx(2 * math.sqrt(10))
    xy = (MIXED.xy * (40, 30) + (340, 55)) % 360 - (180, 0)  # Across the antimeridian.
    start, end = xy[MIXED.edges.T]
    lengths = pyproj.Geod(ellps="WGS84").inv(*start.T, *end.T)[2].tolist()
    net = Network(edges=MIXED.edges, xy=xy, crs="EPSG:4326")
    assert_betweenness_matches_igraph(net, lengths)
    assert_distances_match_igraph(net, lengths)


@pytest.mark.parametrize("nodes", [0, 1, 3])
def test_edgeless_network_gives_zero_or_nan(nodes):
    net = add_random_positions(Network(edges=[], nodes=nodes))
    assert pgpu.betweenness(net, weight="length").tolist() == [0] * nodes
    assert pgpu.compute_edge_betweenness(net, "length").tolist() == []
    assert pgpu.diameter(net, weight="length") == 0
    assert math.isnan(pgpu.path_length(net, weight="length"))
    assert math.isnan(pgpu.path_length(net, 2, weight="length"))


@pytest.mark.parametrize(
    "name", ["betweenness", "compute_edge_betweenness", "path_length", "diameter"]
)
def test_invalid_weight_raises(name):
    function = getattr(pgpu, name)
    for weight in ("weight", MIXED.lengths):
        with pytest.raises(ParameterError, match='must be "length"'):
            function(MIXED, weight=weight)
    with pytest.raises(UndefinedError, match="no positions"):
        function(make_ring(3), weight="length")
    with pytest.raises(UndefinedError, match="overflow"):
        function(Network(edges=MIXED.edges, xy=MIXED.xy * 1e308), weight="length")


def test_sampled_path_length_has_nominal_coverage():
    exact = pgpu.path_length(MIXED, weight="length")
    samples = [pgpu.path_length(MIXED, 128, seed, weight="length") for seed in range(200)]
    assert (exact.sampled, exact.error, samples[0].sampled) == (False, 0, True)
    assert 0.9 <= np.mean([abs(sample - exact) < 2 * sample.error for sample in samples]) <= 0.99


def test_errors_of_a_sampled_row_cover_the_exact_values(monkeypatch):
    net = pgpu.grow(pgpu.PlanarGrowth(600, 1.7))
    exact = measure.WEIGHTED_BETWEENNESS.evaluate(net, 1)
    expected = max(net.to_igraph().betweenness(weights="length"))
    assert exact["max_weighted_betweenness"] == pytest.approx(expected, rel=1e-4)
    monkeypatch.setattr(measure, "WEIGHTED_EXACT_NODES", 100)
    rows = [measure.WEIGHTED_BETWEENNESS.evaluate(net, key) for key in range(50)]
    for column in ("max_weighted_betweenness", "weighted_betweenness_gini"):
        assert (exact[f"{column}_sampled"], rows[0][f"{column}_sampled"]) == (False, True)
        deviations = np.array([abs(row[column] - exact[column]) for row in rows])
        errors = np.array([row[f"{column}_error"] for row in rows])
        assert np.mean(deviations < 2.13 * errors) >= 0.88
        assert errors.mean() < 0.2 * exact[column]


def test_lengths_include_the_third_coordinate():
    z = np.random.default_rng(1).random(MIXED.nodes)
    start, end = np.column_stack([MIXED.xy, z])[MIXED.edges.T]
    net, lengths = Network(edges=MIXED.edges, xy=MIXED.xy, z=z), np.linalg.norm(end - start, axis=1)
    assert_betweenness_matches_igraph(net, lengths.tolist())
    assert_distances_match_igraph(net, lengths.tolist())
    with pytest.raises(UndefinedError):
        pgpu.find_faces(net)
