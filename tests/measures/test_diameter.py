"""The diameter of graphs for which a few searches are not enough."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest

import pgpu
from pgpu.graph.network import Network
from pgpu.measures.paths import diameter, landmarks
from pgpu.measures.paths.bit_parallel import LANES, allocate_bfs_workspace, compute_eccentricities
from pgpu.measures.paths.preprocessing import Component, renumber_graph
from tests.measures.graphs import (
    attach_trees,
    make_disjoint_union,
    make_ring,
    shuffle_network,
    subdivide_edges,
    to_network,
)


def make_comb(teeth):
    spine = np.arange(teeth)
    return Network(
        edges=np.vstack([make_ring(teeth).edges, np.column_stack([spine, teeth + spine])])
    )


def iter_ring_like_networks(size, seed):
    """Yield networks in which most nodes have the same eccentricity."""
    yield make_comb(size // 2)
    yield attach_trees(make_ring(size), size // 3, seed)
    yield attach_trees(subdivide_edges(to_network(nx.petersen_graph()), size // 15), 20, seed)
    yield to_network(nx.watts_strogatz_graph(size, 4 + 2 * (seed % 3), 0))
    for rows in (3, round(size**0.5)):
        torus = to_network(nx.grid_2d_graph(rows, size // rows, periodic=True))
        yield torus
        yield attach_trees(torus, size // 10, seed)


def test_hard_graphs_match_igraph():
    graphs = [nx.grid_2d_graph(9, 140, periodic=True), nx.hypercube_graph(10)]
    for seed in range(6):
        graphs.append(nx.random_regular_graph(3, 1400, seed))
        graphs.append(nx.watts_strogatz_graph(1300, 4, 0.002 * seed, seed))
        graphs.append(nx.gnm_random_graph(2500, 1800 + 1500 * seed, seed))
    # The longest path is in the last of many small components.
    fragmented = make_disjoint_union(
        *[make_ring(5)] * 450, shuffle_network(to_network(nx.path_graph(8)))
    )
    for net in (*map(to_network, graphs), fragmented):
        assert pgpu.diameter(net) == net.to_igraph().diameter()


def test_each_lane_of_a_search_has_its_own_eccentricity():
    net = pgpu.grow(pgpu.PlanarGrowth(1000, chi=1))
    graph = renumber_graph(net.edges, np.ones(net.nodes, np.int32))
    workspace = allocate_bfs_workspace(graph)
    workspace.lanes[:] = graph.new_indices[:LANES]
    max_distance = diameter.find_max_distance(workspace, Component(*graph.components[0].tolist()))
    assert compute_eccentricities(workspace, max_distance).tolist() == net.to_igraph().eccentricity(
        range(LANES)
    )


@pytest.mark.parametrize("seed", range(6))
def test_rings_and_tori_match_igraph(seed):
    for net in iter_ring_like_networks(900 + 37 * seed, seed):
        assert pgpu.diameter(shuffle_network(net, seed)) == net.to_igraph().diameter()


def test_rings_and_tori_take_few_searches(monkeypatch):
    searches = []
    search_from = diameter.compute_eccentricity
    monkeypatch.setattr(
        diameter, "compute_eccentricity", lambda *a: searches.append(1) or search_from(*a)
    )
    monkeypatch.setattr(diameter, "find_max_distance", None)
    for net in iter_ring_like_networks(20_001, 1):
        searches.clear()
        pgpu.diameter(net)
        assert len(searches) < 100


def test_distances_beyond_16_bits_stay_within_the_memory_estimate():
    net = make_comb(70_000)
    assert pgpu.diameter(net) == 35_002  # This also loads the compiled code.
    tracemalloc.start()
    pgpu.diameter(net)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < diameter.DIAMETER.memory(pgpu.SmallWorld(net.nodes, 2, 0))


@pytest.mark.parametrize("seed", range(4))
def test_hub_landmarks_give_the_exact_diameter(monkeypatch, seed):
    monkeypatch.setattr(diameter, "HUB_LANDMARK_MIN_NODES", 0)
    monkeypatch.setattr(diameter, "HUB_LANDMARK_MIN_CANDIDATES", 0)
    nets = [pgpu.grow(pgpu.PlanarGrowth(4000, m, 1), seed=seed) for m in (1.5, 2, 3)]
    nets += [to_network(nx.random_regular_graph(k, 3000, seed)) for k in (3, 5)]
    for net in nets:
        assert pgpu.diameter(net) == net.to_igraph().diameter()


@pytest.mark.parametrize("bound", [20, 127, 128, 40_000])
def test_landmarks_find_exactly_the_partnered_nodes(monkeypatch, bound):
    monkeypatch.setattr(landmarks, "COMPARISONS_PER_CALL", 1000)
    table = np.random.default_rng(bound).integers(0, bound + 1, (600, 7))
    nodes = np.arange(len(table))
    index = landmarks.Landmarks(table[:, 0], bound)
    for column in table.T[1:]:
        index.add_landmark(nodes, column)
    bounds = (table[:, None] + table).min(axis=2)
    for max_distance in (bound // 2, bound * 9 // 10, bound):
        partnered = bounds.max(axis=1) > max_distance
        assert index.find_partnered(nodes, max_distance, 10**9).tolist() == partnered.tolist()
        # An exhausted budget may only keep additional nodes.
        assert index.find_partnered(nodes, max_distance, 3000)[partnered].all()
    assert bounds[5, index.find_likeliest_partner(5, nodes)] == bounds[5].max()
