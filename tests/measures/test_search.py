import statistics

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgpu
from pgpu.errors import ParameterError, UndefinedError
from pgpu.measures.adjacency import build_adjacency
from pgpu.measures.search.levels import LEVELS
from pgpu.measures.search.reach import compute_reach, sort_neighbours
from pgpu.measures.search.searches import SEARCH
from tests.naive.search import find_two_hop_neighbourhood, run_searches, to_graph


@st.composite
def networks(draw):
    """Draw networks sparse enough to have several components, isolated nodes and leaves."""
    nodes = draw(st.integers(2, 40))
    graph = nx.gnm_random_graph(nodes, draw(st.integers(1, 2 * nodes)), draw(st.integers(0, 999)))
    return pgpu.Network(edges=draw(st.permutations(list(graph.edges))), nodes=nodes)


def assert_matches_networkx(net, seed, samples=100):
    result, graph = pgpu.search(net, seed, samples), to_graph(net)
    expected = list(run_searches(graph, result.source.tolist(), result.target.tolist(), seed))
    for field in expected[0]:
        assert getattr(result, field).tolist() == [row[field] for row in expected], field
    assert len(set(result.source)) == min(samples, np.count_nonzero(net.degrees))
    assert (result.source != result.target).all()
    clustering = nx.average_clustering(graph, result.source.tolist())
    assert result.summary()["sample_clustering"] == pytest.approx(clustering)


@given(networks(), st.integers(0, 2**63 - 1))
def test_searches_match_networkx_on_any_network(net, seed):
    assert_matches_networkx(net, seed)


@pytest.mark.parametrize("name", ["RdN+250-2-1.8", "TdL-250-3-3.0", "Bag250-1-2", "SmW-250-4-0.05"])
def test_searches_match_networkx_on_the_families(name):
    assert_matches_networkx(pgpu.parse_model(name).build(3), seed=5, samples=25)


@given(networks())
def test_reach_counts_the_nodes_within_two_hops(net):
    graph = to_graph(net)
    expected = [
        len(find_two_hop_neighbourhood(graph, node)) if graph[node] else 0 for node in graph
    ]
    assert compute_reach(sort_neighbours(build_adjacency(net), net.degrees)).tolist() == expected


@given(networks())
def test_levels_match_networkx(net):
    result, graph = pgpu.levels(net), to_graph(net)
    assert result.root == min(graph, key=lambda node: (-graph.degree(node), node))
    distance = nx.single_source_shortest_path_length(graph, result.root)
    assert result.level.tolist() == [distance.get(node, -1) for node in graph]
    others = [hops for hops in distance.values() if hops]
    assert (result.max, result.median) == (max(others), statistics.median_low(others))
    assert result.mean == sum(others) / len(others)


def test_depth_first_chooses_branches_uniformly():
    # In a star of three paths of length 3, a search from centre to leaf takes 2, 5 or 8 looks.
    edges = [(0 if node % 3 == 1 else node - 1, node) for node in range(1, 10)]
    net, looks = pgpu.Network(edges=edges), []
    for seed in range(2700):
        result = pgpu.search(net, seed)
        looks += result.depth_first[(result.source == 0) & (result.shortest == 3)].tolist()
    values, counts = np.unique(looks, return_counts=True)
    assert values.tolist() == [2, 5, 8]
    assert counts == pytest.approx(300, abs=60)


def test_unreachable_nodes_are_never_targets():
    summary = pgpu.search(pgpu.Network(edges=[(0, 1), (2, 3)], nodes=5)).summary()
    assert summary["search_shortest"] == summary["search_power_law"] == 1
    assert summary["sample_level_mean"] == summary["sample_diameter"] == 1


def test_ring_lattice_has_its_known_values():
    summary = pgpu.search(pgpu.SmallWorld(n=300, k=6, p=0).build(1)).summary()
    assert summary["char_path"] == 7600 / 300
    assert summary["sample_clustering"] == pytest.approx(0.6)
    assert summary["sample_diameter"] == 50


def test_a_large_star_is_searched_in_one_look():
    leaves = np.arange(1, 300_000)
    result = pgpu.search(pgpu.Network(edges=np.column_stack([leaves * 0, leaves])), samples=3)
    assert result.power_law.tolist() == [1, 1, 1]


@pytest.mark.parametrize("measure", [pgpu.levels, pgpu.search])
@pytest.mark.parametrize("nodes", [0, 1, 3])
def test_edgeless_network_raises(measure, nodes):
    with pytest.raises(UndefinedError, match="no edges"):
        measure(pgpu.Network(edges=[], nodes=nodes))


def test_zero_samples_raises():
    with pytest.raises(ParameterError, match="samples"):
        pgpu.search(pgpu.Network(edges=[(0, 1)]), samples=0)


def test_search_values_are_pinned_for_a_seed():
    row = SEARCH.compute(pgpu.Bag(n=500, k=2).build(1), 1)
    assert [row[column.name] for column in SEARCH.columns[:5]] == [6.84, 17.68, 15.59, 6.69, 3.82]


def test_quantiles_match_an_independent_implementation():
    # The 2.5%, 50% and 97.5% quantiles over about 3,000 graphs from another implementation.
    expected = {
        "edges": (61, 62, 63),
        "level_max": (2, 3, 3),
        "level_mean": (1.54, 1.58, 1.67),
        "level_median": (1, 2, 2),
        "search_power_law": (1.12, 1.32, 1.56),
        "search_depth_first": (1.16, 1.44, 1.92),
        "search_breadth_first": (1.16, 1.44, 1.88),
        "search_shortest": (1.80, 2.08, 2.36),
        "sample_level_max": (2.88, 3.12, 3.40),
        "sample_level_mean": (2.02, 2.08, 2.15),
        "sample_level_median": (2.00, 2.04, 2.16),
        "sample_clustering": (0.17, 0.25, 0.34),
        "char_path": (1.96, 2.04, 2.12),
        "sample_diameter": (3, 4, 4),
    }
    model, rows = pgpu.parse_model("RdE+25-3-2.2"), []
    for replicate in range(3000):
        net = model.build(model.key(1, replicate))
        search_values = SEARCH.compute(net, model.key(1, replicate, "search"))
        rows.append({"edges": len(net.edges)} | LEVELS.compute(net, 0) | search_values)
    for column, quantiles in expected.items():
        result = np.quantile([row[column] for row in rows], [0.025, 0.5, 0.975], method="lower")
        # Most are means of 25 integers, so they move in steps of 0.04.
        tolerance = 0.011 if column in ("sample_clustering", "sample_level_mean") else 0.045
        assert result == pytest.approx(quantiles, abs=tolerance), column
