"""The diameter, cores, robustness, detour, lengths, and means by degree."""

import math
import tracemalloc
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pyproj
import pytest
from hypothesis import given, settings

import pgpu
from pgpu.errors import ParameterError, UndefinedError
from pgpu.graph.network import Network
from pgpu.measures import get_measure
from pgpu.measures.paths import detour
from tests.measures.graphs import make_shapes, shuffle_network, small_networks

NAMES = ["betweenness", "by_degree", "lengths", "diameter", "detour", "cores", "robustness"]
NAMES += ["percolation", "weighted_betweenness", "faces"]


def add_random_positions(net):
    return Network(edges=net.edges, xy=np.random.default_rng(0).random((net.nodes, 2)))


SHAPES = {name: add_random_positions(shuffle_network(net)) for name, net in make_shapes().items()}


def check_by_degree(net, graph):
    result, degrees = pgpu.by_degree(net), np.array(graph.degree())
    assert result.degree.tolist() == sorted(set(degrees))
    for actual, by_node in [
        (result.clustering, graph.transitivity_local_undirected()),
        (result.neighbour_degree, graph.knn()[0]),
        (result.strength, graph.strength(weights=net.lengths.tolist())),
        (result.nodes, np.bincount(degrees)[degrees]),
    ]:
        means = [np.mean(np.array(by_node)[degrees == k]) for k in result.degree]
        np.testing.assert_allclose(actual, means, rtol=1e-11)


def check_robustness(net, graph, order):
    result = pgpu.robustness(net, order)
    assert sorted(result.order) == list(range(net.nodes))
    for removed_count in {*range(min(net.nodes, 15)), *range(0, net.nodes, 97), net.nodes}:
        rest = graph.induced_subgraph(result.order[removed_count:].tolist())
        assert result.largest[removed_count] == max(rest.connected_components().sizes(), default=0)
    if order == "degree":
        assert (np.diff(net.degrees[result.order]) <= 0).all()


def check_detour(net, graph):
    routes = np.array(graph.distances(weights=net.lengths.tolist()))
    straight = np.linalg.norm(net.xy[:, None] - net.xy, axis=2)
    routes, straight = routes[straight > 0], straight[straight > 0]
    result, ratios = pgpu.detour(net), (routes / straight)[routes < math.inf]
    expected = [x.mean() if len(x) else math.nan for x in (ratios, straight / routes)]
    np.testing.assert_allclose([result, result.efficiency], expected, rtol=1e-11)
    assert not result.sampled


def check_all(net):
    graph = net.to_igraph()
    assert pgpu.diameter(net) == graph.diameter()
    assert pgpu.cores(net).tolist() == graph.coreness()
    check_by_degree(net, graph)
    check_robustness(net, graph, "random")
    check_robustness(net, graph, "degree")
    if net.nodes <= 2000:
        check_detour(net, graph)


@pytest.mark.parametrize("name", SHAPES)
def test_measures_match_igraph_on_varied_shapes(name):
    check_all(SHAPES[name])


@settings(max_examples=100, deadline=None, derandomize=True)
@given(small_networks())
def test_measures_match_igraph_on_small_graphs(net):
    check_all(add_random_positions(net))


def test_explicit_removal_order_is_used_and_validated():
    path = nx.path_graph(5)
    result = pgpu.robustness(path, [2, 0, 1, 4, 3])
    assert (result.largest.tolist(), result.area) == ([5, 2, 2, 2, 1, 0], 7 / 25)
    for order in ("hubs", [0, 1, 2, 3, 3], [0, 1], [0.0, 1, 2, 3, 4], 3):
        with pytest.raises(ParameterError, match="order"):
            pgpu.robustness(path, order)


def test_order_ambiguous_between_labels_and_indices_raises():
    assert pgpu.robustness(nx.path_graph(3), [1, 0, 2]).largest.tolist() == [3, 1, 1, 0]
    relabelled = nx.Graph([(1, 0), (1, 2)])
    with pytest.raises(ParameterError, match="labels or node numbers"):
        pgpu.robustness(relabelled, [1, 0, 2])
    numbered = pgpu.Network.from_networkx(relabelled)
    assert pgpu.robustness(numbered, [0, 1, 2]).largest.tolist() == [3, 1, 1, 0]


def test_robustness_interval_has_nominal_coverage():
    net = pgpu.grow(pgpu.PlanarGrowth(200))
    rows = [get_measure("robustness").evaluate(net, key) for key in range(200)]
    for strategy in ("random", "degree"):
        expected = np.mean([pgpu.robustness(net, strategy, seed).area for seed in range(2000)])
        name = f"robustness_{strategy}"
        covered = [abs(row[name] - expected) < 2.13 * row[f"{name}_error"] for row in rows]
        assert 0.9 <= np.mean(covered) <= 0.99
        assert rows[0][f"{name}_sampled"]
    area = np.trapezoid(rows[0]["largest_component_random"], dx=0.01)
    assert area == pytest.approx(rows[0]["robustness_random"], abs=0.005)


def test_curve_of_removal_by_degree_resolves_an_early_collapse():
    row = get_measure("robustness").evaluate(pgpu.grow(pgpu.PlanarGrowth(20_000)), 1)
    removed, largest = row["largest_component_degree_fine"]
    assert np.interp(0.01, removed, largest) < 0.1
    assert (removed[1], removed[-1]) == (1 / 20_000, 1)
    assert np.trapezoid(largest, removed) == pytest.approx(row["robustness_degree"], rel=0.04)


@pytest.mark.parametrize("chi", [0, 1])
def test_sampled_detour_interval_has_nominal_coverage(chi):
    net = pgpu.grow(pgpu.PlanarGrowth(400, chi=chi))
    exact, samples = pgpu.detour(net), [pgpu.detour(net, 128, seed) for seed in range(200)]
    assert all(sample.sampled for sample in samples)
    detours = [abs(sample - exact) < 2 * sample.error for sample in samples]
    efficiencies = [abs(s.efficiency - exact.efficiency) < 2 * s.efficiency_error for s in samples]
    assert 0.9 <= np.mean(detours) <= 0.99
    assert 0.9 <= np.mean(efficiencies) <= 0.99


def test_a_sweep_samples_the_detour_of_a_large_network():
    net = pgpu.grow(pgpu.PlanarGrowth(detour.EXACT_NODES + 100))
    row = detour.DETOUR.evaluate(net, 5)
    assert row["detour_sampled"]
    assert 0 < abs(row["detour"] - pgpu.detour(net)) < 4 * row["detour_error"]


def test_lengths_follow_curves_and_geodesics():
    bent = Network(xy=[(0, 0), (6, 0)], edges=[(0, 1)], bends=([(3, 4)], [0]))
    assert pgpu.detour(bent) == pytest.approx(10 / 6)
    assert pgpu.by_degree(bent).strength.tolist() == [10]
    assert get_measure("lengths").evaluate(bent, 1)["total_edge_length"] == 10
    xy = [(179, 60), (-179, 61), (-178, 59)]
    first, second, direct = pyproj.Geod(ellps="WGS84").line_lengths(*np.transpose([*xy, xy[0]]))
    net = Network(xy=xy, edges=[(0, 1), (1, 2)], crs="EPSG:4326")
    assert pgpu.detour(net) == pytest.approx((2 + (first + second) / direct) / 3, rel=1e-11)
    mean = get_measure("lengths").evaluate(net, 1)["mean_edge_length"]
    assert mean == pytest.approx((first + second) / 2, rel=1e-11)


@pytest.mark.parametrize("key", range(3))
def test_a_sweep_computes_the_exact_detour_of_a_fragmented_network(key):
    rng, pairs = np.random.default_rng(key), np.arange(40, 20_000).reshape(-1, 2)
    path = Network(edges=[(i, i + 1) for i in range(39)], xy=rng.random((40, 2)))
    xy = np.vstack([path.xy, rng.random((pairs.size, 2))])
    row = detour.DETOUR.evaluate(Network(edges=np.vstack([path.edges, pairs]), xy=xy), key)
    alone, pair_count = pgpu.detour(path), math.comb(40, 2)
    assert (row["detour_sampled"], row["detour_error"]) == (False, 0)
    expected = (alone * pair_count + len(pairs)) / (pair_count + len(pairs))
    assert row["detour"] == pytest.approx(expected, rel=1e-11)
    expected = (alone.efficiency * pair_count + len(pairs)) / math.comb(20_000, 2)
    assert row["efficiency"] == pytest.approx(expected, rel=1e-11)


def test_efficiency_skips_coincident_nodes_in_distinct_components():
    rng = np.random.default_rng(1)
    graph = nx.disjoint_union_all(map(nx.path_graph, [1, 300, *rng.integers(1, 5, 150)]))
    net = Network(edges=list(graph.edges), xy=rng.integers(0, 12, (len(graph), 2)))
    check_detour(net, net.to_igraph())


def test_detour_skips_coincident_nodes():
    net = Network(xy=[(0, 0), (0, 0), (1, 0), (1, 1)], edges=[(0, 1), (1, 2), (2, 3)])
    assert pgpu.detour(net) == pytest.approx((3 + 2 * math.sqrt(2)) / 5)


@pytest.mark.parametrize("nodes", [0, 1, 3])
def test_edgeless_network_gives_zero_or_nan(nodes):
    net = add_random_positions(Network(edges=[], nodes=nodes))
    row = {k: v for name in NAMES for k, v in get_measure(name).evaluate(net, 1).items()}
    assert row["diameter"] == row["max_core"] == row["total_edge_length"] == 0
    assert np.isnan([row["detour"], row["mean_edge_length"], row["betweenness_gini"]]).all()
    assert pgpu.betweenness(net).tolist() == [0] * nodes


def test_measures_accept_networkx_and_igraph_graphs():
    net = pgpu.grow(pgpu.PlanarGrowth(60))
    for graph in (net.to_networkx(), net.to_igraph()):
        for function in (pgpu.betweenness, pgpu.cores, pgpu.diameter, pgpu.detour):
            np.testing.assert_allclose(function(graph), function(net))
        np.testing.assert_allclose(pgpu.by_degree(graph).strength, pgpu.by_degree(net).strength)
        assert pgpu.robustness(graph).area == pgpu.robustness(net).area
    assert pgpu.by_degree(nx.path_graph(3)).strength is None
    with pytest.raises(UndefinedError, match="no positions"):
        pgpu.detour(nx.path_graph(3))


@pytest.mark.parametrize("name", NAMES)
def test_declared_memory_bounds_the_peak(name):
    measure = get_measure(name)
    large = pgpu.grow(pgpu.PlanarGrowth(26_000 if name == "betweenness" else 4000))
    for net in (SHAPES["tree"], SHAPES["dense"], SHAPES["pieces"], large):
        measure.evaluate(
            SHAPES["lollipop"], 1
        )  # Keep the loading of compiled code out of the peak.
        tracemalloc.start()
        measure.evaluate(net, 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < measure.memory(SimpleNamespace(nodes=net.nodes, max_edges=len(net.edges)))
