import math

import numpy as np
import pytest

import pgpu
from pgpu.graph.curves import Bends
from pgpu.measures.crossings import sampling
from pgpu.measures.crossings.measure import CROSSINGS, PROPER_CROSSINGS


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(sampling, "EXACT_EDGES", 100)
    monkeypatch.setattr(sampling, "EXACT_CROSSINGS_PER_EDGE", 5)
    monkeypatch.setattr(sampling, "MEAN_GROUP_SIZE", 40)


@pytest.mark.parametrize("chi", [0.97, 1])
def test_estimate_is_unbiased_and_its_interval_has_nominal_coverage(chi, low_limits):
    net = pgpu.PlanarGrowth(500, chi=chi).build(1)
    exact, rows = pgpu.crossings(net), [CROSSINGS.compute(net, key) for key in range(200)]
    assert all(row["crossings_sampled"] and row["crossings_per_edge_sampled"] for row in rows)
    z = np.array([(row["crossings"] - exact) / row["crossings_error"] for row in rows])
    assert abs(z.mean()) < 3 / math.sqrt(len(z))
    assert 0.91 <= np.mean(abs(z) < 2) <= 0.99
    assert rows[0] == CROSSINGS.compute(net, 0)
    assert rows[0]["crossings_per_edge_error"] == rows[0]["crossings_error"] / len(net.edges)


def test_curved_and_geographic_edges_are_sampled(low_limits):
    net = pgpu.PlanarGrowth(200, chi=1).build(1)
    indices = np.arange(0, len(net.edges), 2)
    bends = Bends(np.random.default_rng(1).random((len(indices), 2)), indices)
    for crs in "", "EPSG:4326":
        curved = pgpu.Network(edges=net.edges, xy=net.xy, bends=bends, crs=crs)
        row = PROPER_CROSSINGS.compute(curved, 1)
        difference = row["proper_crossings"] - pgpu.proper_crossings(curved)
        assert 0 < abs(difference) < 3 * row["proper_crossings_error"]


def test_only_a_large_network_with_many_crossings_is_sampled():
    for model in pgpu.PlanarGrowth(10_000, m=3, chi=1), pgpu.Apollonian(20_000):
        assert not CROSSINGS.compute(model.build(1), 1)["crossings_sampled"]
    sparse = pgpu.PlanarGrowth(26_000, chi=0.3).build(1)
    row = CROSSINGS.compute(sparse, 1)
    assert (row["crossings"], row["crossings_error"]) == (pgpu.crossings(sparse), 0)
    # In convex position, every four nodes of a complete graph give one crossing.
    x = np.arange(400.0)
    complete = pgpu.Network(xy=np.c_[x, x**2], edges=np.transpose(np.triu_indices(400, 1)))
    row = CROSSINGS.compute(complete, 1)
    assert row["crossings_sampled"]
    assert abs(row["crossings"] - math.comb(400, 4)) < 3 * row["crossings_error"]
    assert row["crossings_error"] < 0.001 * row["crossings"]
