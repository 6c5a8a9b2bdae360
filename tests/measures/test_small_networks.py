import itertools

import networkx
import numpy as np
import pytest

import pgpu
from pgpu.measures import get_measure
from pgpu.measures.small_networks import MAX_SMALL_NODES


@pytest.mark.parametrize("node_count", [0, 1, 2, 20, MAX_SMALL_NODES, MAX_SMALL_NODES + 1])
def test_path_length_matches_networkx(node_count):
    graphs = [networkx.gnp_random_graph(node_count, p, seed=1) for p in (0, 0.03, 0.1, 1)]
    for graph in [*graphs, networkx.path_graph(node_count)]:
        rows = dict(networkx.all_pairs_shortest_path_length(graph)).values()
        distances = [distance for row in rows for distance in row.values() if distance]
        values = get_measure("path_length").compute(pgpu.Network.from_networkx(graph), 1)
        expected = sum(distances) / len(distances) if distances else np.nan
        np.testing.assert_equal(values["path_length"], expected)


@pytest.mark.parametrize("lattice_side", [2, 4, 2**30])
def test_crossings_match_the_indexed_count(lattice_side):
    rng, pairs = np.random.default_rng(1), np.array(list(itertools.combinations(range(12), 2)))
    for edge_count in range(0, len(pairs), 3):
        xy, edges = rng.integers(lattice_side, size=(12, 2)), rng.permutation(pairs)[:edge_count]
        net = pgpu.Network(xy=xy / 3, edges=edges)
        assert get_measure("crossings").compute(net, 1)["crossings"] == pgpu.crossings(net)
