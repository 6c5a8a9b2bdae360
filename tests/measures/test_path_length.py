"""Sampled path length, and exact sums at sizes too large for an oracle."""

import math
import pickle

import igraph
import networkx as nx
import numpy as np
import pytest

import pgpu
from pgpu.graph.network import Network
from pgpu.measures.paths import distances
from pgpu.measures.paths.measure import PATH_LENGTH
from pgpu.measures.paths.path_length import EXACT_NODES, sample_groups
from tests.measures.graphs import (
    attach_trees,
    make_disjoint_union,
    make_ring,
    make_shapes,
    to_network,
)

SHAPES = make_shapes()


def test_the_distance_sum_may_exceed_int64():
    nodes = 3_100_000
    edges = np.column_stack([np.arange(1, nodes), np.arange(nodes - 1)]).astype(np.int32)
    hops, pairs = distances.sum_all_distances(Network(edges=edges, trusted=True))
    assert (hops, pairs) == ((nodes**3 - nodes) // 3, nodes * (nodes - 1))
    assert hops > 2**63


def test_the_search_resumes_across_calls():
    nodes = 9001
    assert nodes * nodes > 2 * distances.VISITS_PER_CALL
    assert (
        pgpu.path_length(make_disjoint_union(make_ring(nodes), make_ring(nodes))) == (nodes + 1) / 4
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fraction", [0.02, 0.6])
def test_sums_from_groups_of_sources_match_igraph(shape, fraction):
    net = SHAPES[shape]
    groups = sample_groups(net.nodes, int(fraction * net.nodes), 5)
    graph = igraph.Graph(net.nodes, net.edges.tolist())
    tables = [np.array(graph.distances(row[row >= 0].tolist())) for row in groups]
    reached = [table[(table > 0) & np.isfinite(table)] for table in tables]
    hops, pairs = distances.sum_group_distances(net, groups)
    assert hops.tolist() == [values.sum() for values in reached]
    assert pairs.tolist() == [len(values) for values in reached]


def test_sources_are_distinct_and_uniform():
    samples = np.array([sample_groups(20, 8, key)[:8, 0] for key in range(2000)])
    assert all(len(set(sample)) == 8 for sample in samples)
    assert np.abs(np.bincount(samples.ravel()) - 800).max() < 4 * math.sqrt(800 * 0.6)


@pytest.mark.parametrize(("shape", "sources"), [("hubs", 512), ("tree", 100), ("pieces", 600)])
def test_the_standard_error_is_calibrated(shape, sources):
    exact = pgpu.path_length(SHAPES[shape])
    estimates = [pgpu.path_length(SHAPES[shape], sources, seed) for seed in range(300)]
    deviations, errors = np.array(estimates) - exact, np.array([e.error for e in estimates])
    # Each bound is about 3.5 standard deviations for 300 trials.
    assert abs(deviations.mean()) < 0.2 * deviations.std()
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(deviations.std(), rel=0.15)
    assert np.mean(abs(deviations) < 2.13 * errors) == pytest.approx(0.95, abs=0.045)


def test_the_result_reports_sampling_and_error():
    net = SHAPES["hubs"]
    exact, sampled = pgpu.path_length(net), pgpu.path_length(net, sources=50, seed=2)
    assert (exact.sampled, exact.error) == (False, 0)
    assert sampled.sampled
    assert pickle.loads(pickle.dumps(sampled)).error == sampled.error > 0
    assert sampled == pgpu.path_length(net, 50, 2) != pgpu.path_length(net, 50, 3)
    assert not pgpu.path_length(net, sources=net.nodes).sampled


@pytest.mark.parametrize(
    "options", [{"sources": 1}, {"sources": 2.5}, {"sources": True}, {"seed": -1}]
)
def test_errors_name_the_invalid_parameter(options):
    with pytest.raises(pgpu.ParameterError, match=next(iter(options))):
        pgpu.path_length(make_ring(9), **options)


def test_a_sweep_samples_only_above_the_stated_size():
    at_limit = attach_trees(make_ring(50), EXACT_NODES - 50)
    assert PATH_LENGTH.compute(at_limit, 7) == {
        "path_length": pgpu.path_length(at_limit),
        "path_length_sampled": False,
        "path_length_error": 0,
    }
    above = attach_trees(at_limit, 1)
    row = PATH_LENGTH.compute(above, 7)
    assert row["path_length_sampled"]
    assert 0 < abs(row["path_length"] - pgpu.path_length(above)) < 4 * row["path_length_error"]


def test_a_sweep_is_exact_on_a_large_fragmented_network():
    net = make_disjoint_union(
        Network(edges=np.arange(200_000).reshape(-1, 2)), to_network(nx.path_graph(200))
    )
    row = PATH_LENGTH.compute(net, 7)
    assert (row["path_length"], row["path_length_sampled"]) == (pgpu.path_length(net), False)
    assert row["path_length"] > 10


def test_the_sample_of_a_key_never_changes():
    assert sample_groups(10**5, 512, 1)[:2, :2].tolist() == [[56656, 64539], [74578, 81538]]
