"""Bond percolation, and the threshold that is extrapolated from its peaks."""

import math
import random
from dataclasses import dataclass

import igraph
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from scipy.spatial import Delaunay

import pgpu
from pgpu.errors import ParameterError, UndefinedError
from pgpu.fitting.threshold import extrapolate_peaks
from pgpu.measures import get_measure
from tests.measures.graphs import make_ring, small_networks, to_network


def assert_matches_igraph_components(net):
    result = pgpu.simulate_percolation(net, seed=3)
    assert sorted(result.order) == list(range(len(net.edges)))
    largest_fractions, mean_sizes = [], []
    for edge_count in range(len(net.edges) + 1):
        graph = igraph.Graph(net.nodes, net.edges[result.order[:edge_count]].tolist())
        *others, largest = sorted(graph.connected_components().sizes())
        largest_fractions.append(largest / net.nodes)
        mean_sizes.append(sum(size**2 for size in others) / sum(others) if others else 0)
    assert result.largest_fraction.tolist() == largest_fractions
    assert result.mean_size.tolist() == mean_sizes
    assert result.peak == result.edge_fraction[np.argmax(mean_sizes)]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(small_networks().filter(lambda net: len(net.edges)))
def test_small_networks_match_igraph_components(net):
    assert_matches_igraph_components(net)


def test_grid_matches_igraph_components():
    assert_matches_igraph_components(to_network(nx.grid_2d_graph(12, 12)))


def test_squared_sizes_may_exceed_32_bits():
    result = pgpu.simulate_percolation(make_ring(300_000))
    smaller_arc = round((1 - result.largest_fraction[-3]) * 300_000)
    assert result.mean_size[-3:].tolist() == [smaller_arc, 0, 0]


def test_edgeless_network_is_undefined():
    row = get_measure("percolation").evaluate(pgpu.Network(edges=[], nodes=3), 1)
    assert (row["percolation_peak"], "edge" in row["percolation_note"]) == (None, True)


def test_sampled_intervals_have_nominal_coverage():
    net = to_network(nx.grid_2d_graph(15, 15))
    samples = [pgpu.simulate_percolation(net, seed) for seed in range(3000)]
    peaks = [sample.peak for sample in samples]
    rows = [get_measure("percolation").evaluate(net, key) for key in range(200)]
    for name, expected in (
        ("percolation_peak", np.mean(peaks)),
        ("percolation_spread", np.std(peaks)),
    ):
        covered = [abs(row[name] - expected) < 2.13 * row[f"{name}_error"] for row in rows]
        assert 0.88 <= np.mean(covered) <= 0.99
        assert rows[0][f"{name}_sampled"]
    for field in ("largest_fraction", "mean_size"):
        halfway = np.mean([getattr(sample, field)[len(net.edges) // 2] for sample in samples])
        actual = np.mean([row[f"percolation_{field}"][100] for row in rows])
        assert actual == pytest.approx(halfway, rel=0.05)


def generate_edges(kind, node_count, seed):
    rng = np.random.default_rng(seed)
    random.seed(seed)  # igraph draws from this generator.
    if kind == "delaunay":
        triangles = Delaunay(rng.random((node_count, 2))).simplices
        return np.vstack([triangles[:, :2], triangles[:, 1:], triangles[:, ::2]])
    if kind == "erdos-renyi":
        return rng.integers(node_count, size=(2 * node_count, 2))
    if kind == "barabasi-albert":
        return np.array(igraph.Graph.Barabasi(node_count, 2, outpref=True).get_edgelist())
    if kind == "uniform-attachment":
        newer = np.arange(1, node_count).repeat(2)
        return np.column_stack([newer, rng.integers(newer)])
    if kind == "star":
        return np.array(igraph.Graph.Star(node_count).get_edgelist())
    side = math.isqrt(node_count)
    edges = np.array(igraph.Graph.Lattice([side, side], circular=False).get_edgelist())
    is_kept = (edges[:, 1] - edges[:, 0] == 1) | (np.add(*np.divmod(edges[:, 0], side)) % 2 == 0)
    return edges[is_kept] if kind == "honeycomb" else edges


@dataclass(frozen=True)
class KnownEnsemble(pgpu.Model):
    n: int
    kind: str
    spatial = False

    def build(self, key):
        edges = generate_edges(self.kind, self.n, key).astype(np.int64)
        pairs = np.unique(edges.min(axis=1) * self.n + edges.max(axis=1))
        edges = np.column_stack(np.divmod(pairs, self.n))
        return pgpu.Network(edges=edges[edges[:, 0] != edges[:, 1]], nodes=self.n)


def sweep_sizes(kind, sizes=(16**2, 32**2, 64**2, 96**2), replicates=6):
    models = [KnownEnsemble(n, kind) for n in sizes]
    return pgpu.sweep(models, replicates, measures="percolation", workers=1), models


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("honeycomb", 0.652704), ("square", 0.5), ("delaunay", 0.333069), ("erdos-renyi", 0.25)],
)
def test_error_covers_the_known_threshold(kind, expected):
    fit = pgpu.fit_threshold(*sweep_sizes(kind))
    assert fit.resolved
    assert abs(fit.threshold - expected) < 2 * fit.error < 0.035


@pytest.mark.parametrize(("kind", "reason"), [("barabasi-albert", "zero"), ("star", "spread")])
def test_vanishing_threshold_is_not_resolved(kind, reason):
    fit = pgpu.fit_threshold(*sweep_sizes(kind))
    assert (fit.resolved, reason in fit.reason) == (False, True)
    assert np.isnan([fit.threshold, fit.error]).all()


def test_slow_convergence_is_not_resolved():
    # The line's intercept is near 0.19, but the threshold is (1 − √½) / 2 = 0.146.
    fit = pgpu.fit_threshold(*sweep_sizes("uniform-attachment", (64, 512, 4096, 32768)))
    assert (fit.resolved, "lower threshold" in fit.reason) == (False, True)


def test_imprecise_estimate_is_not_resolved():
    sizes, peaks = np.array([20, 80, 320]), np.full(3, 0.3)
    fit = extrapolate_peaks(sizes, peaks, np.full(3, 0.005), np.array([0.2, 0.15, 0.1]))
    assert (fit.resolved, "exceeds 10%" in fit.reason) == (False, True)
    fit = extrapolate_peaks(sizes, peaks, np.full(3, 0.005), np.array([0.022, 0.021, 0.02]))
    assert (fit.resolved, "shrinks too little" in fit.reason) == (False, True)


def test_invalid_size_series_raises():
    models = [pgpu.SmallWorld(n, 4, 0.5) for n in (50, 100, 200)]
    results = pgpu.sweep([*models, pgpu.SmallWorld(50, 6, 0.5)], 1, measures="percolation")
    assert pgpu.fit_threshold(results, models[::-1]).sizes.tolist() == [50, 100, 200]
    with pytest.raises(ParameterError, match="distinct sizes"):
        pgpu.fit_threshold(results)
    with pytest.raises(UndefinedError, match="3 sizes or more, got 2"):
        pgpu.fit_threshold(results, models[:2])
    with pytest.raises(UndefinedError, match="use the measure percolation"):
        pgpu.fit_threshold(pgpu.sweep(models, 1, measures=()))
    with pytest.raises(ParameterError, match="Results"):
        pgpu.fit_threshold(results.summary)
