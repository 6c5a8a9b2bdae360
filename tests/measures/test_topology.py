"""Components, clustering and assortativity, and the path length where it is exact."""

import math
from fractions import Fraction

import igraph
import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given

import pgpu
from pgpu.graph.network import Network
from pgpu.measures.adjacency import build_adjacency
from pgpu.measures.assortativity import compute_degree_correlation
from tests.measures.graphs import (
    attach_trees,
    make_ring,
    make_shapes,
    shuffle_network,
    small_networks,
    subdivide_edges,
    to_network,
)

SHAPES = make_shapes()


def compute_measures(net):
    measures = pgpu.components, pgpu.clustering, pgpu.assortativity, pgpu.path_length
    return [measure(net) for measure in measures]


def compute_igraph_measures(net):
    graph = igraph.Graph(net.nodes, net.edges.tolist())
    values = [
        len(graph.connected_components()),
        graph.transitivity_avglocal_undirected(mode="zero"),
        graph.assortativity_degree(directed=False),
        graph.average_path_length(),
    ]
    return pytest.approx(values, rel=1e-11, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("shape", SHAPES)
def test_measures_match_igraph(shape):
    assert compute_measures(SHAPES[shape]) == compute_igraph_measures(SHAPES[shape])


@given(small_networks())
def test_small_graphs_match_igraph(net):
    assert compute_measures(net) == compute_igraph_measures(net)


@given(small_networks())
def test_small_graphs_made_of_chains_match_igraph(net):
    assume(len(net.edges))
    net = shuffle_network(attach_trees(subdivide_edges(net, 33), 60))
    assert compute_measures(net) == compute_igraph_measures(net)


def test_measures_match_networkx():
    graph = nx.karate_club_graph()
    assert compute_measures(to_network(graph)) == pytest.approx(
        [
            nx.number_connected_components(graph),
            nx.average_clustering(graph),
            nx.degree_assortativity_coefficient(graph),
            nx.average_shortest_path_length(graph),
        ]
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_values_are_identical_after_renumbering(shape):
    np.testing.assert_equal(
        compute_measures(shuffle_network(SHAPES[shape])), compute_measures(SHAPES[shape])
    )


def test_neighbours_are_in_order_of_creation():
    starts, neighbours = build_adjacency(Network(edges=[(2, 0), (0, 4), (1, 0), (4, 2)], nodes=6))
    lists = [part.tolist() for part in np.split(neighbours, starts[1:-1])]
    assert lists == [[2, 4, 1], [0], [0, 4], [], [0, 2], []]


def test_path_length_excludes_unreachable_pairs():
    net = Network(edges=[(0, 1), (2, 3)])
    assert (pgpu.path_length(net), pgpu.components(net)) == (1, 2)


@pytest.mark.filterwarnings("error")
def test_ring_assortativity_is_nan_without_a_warning():
    assert math.isnan(pgpu.assortativity(make_ring(5)))


def test_clustering_is_the_mean_of_local_coefficients():
    net = Network(edges=[(0, 1), (1, 2), (2, 0), (2, 3)])
    assert pgpu.clustering(net) == pytest.approx(7 / 12)


def test_components_and_clustering_include_isolated_nodes():
    assert pgpu.components(Network(edges=[(0, 1)], nodes=3)) == 2
    assert pgpu.clustering(Network(edges=[(0, 1), (1, 2), (2, 0)], nodes=4)) == 0.75


def test_edgeless_network_gives_zero_or_nan():
    np.testing.assert_equal(
        compute_measures(Network(edges=[], nodes=2)), [2, 0, math.nan, math.nan]
    )
    np.testing.assert_equal(compute_measures(Network(edges=[])), [0, math.nan, math.nan, math.nan])


def test_large_hubs_do_not_overflow():
    # The cubed degrees exceed 2⁶³, and a count that is quadratic in degree would take hours.
    leaves = 2_200_000
    spokes = np.column_stack([np.arange(2 * leaves) % 2, np.arange(2 * leaves) // 2 + 2])
    net = Network(edges=np.vstack([(0, 1), spokes]).astype(np.int32), trusted=True)
    hub, ends = leaves + 1, 4 * leaves + 2
    mean = Fraction(2 * hub**2 + 4 * leaves, ends)
    covariance = Fraction(2 * hub**2 + 8 * leaves * hub, ends) - mean**2
    variance = Fraction(2 * hub**3 + 8 * leaves, ends) - mean**2
    assert pgpu.assortativity(net) == float(covariance / variance)
    assert pgpu.clustering(net) == pytest.approx((leaves + 4 / hub) / net.nodes, rel=1e-14)


def test_assortativity_is_exact_for_nearly_regular_degrees():
    nodes = 10**9  # A path, whose assortativity is −1 / (nodes − 2).
    histogram, neighbour_sums = np.array([0, 2, nodes - 2]), np.array([0, 4, 2 * (nodes - 3)])
    assert compute_degree_correlation(histogram, neighbour_sums) == -1 / (nodes - 2)
