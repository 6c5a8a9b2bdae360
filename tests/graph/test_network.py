import copy
import dataclasses
import pickle
import sys

import igraph
import networkx as nx
import numpy as np
import pytest
from numba.core.registry import CPUDispatcher

import pgpu
from pgpu import Network, ParameterError
from pgpu.measures import MEASURES, get_measure
from pgpu.measures.paths import landmarks

SQUARE = [(0, 0), (1, 1), (1, 0), (0, 1)]


@pytest.mark.parametrize(("edges", "nodes"), [([(1, 0)], 3), ([], 2), ([], 0)])
def test_isolated_nodes_survive_conversion(edges, nodes):
    net = Network(edges=edges, nodes=nodes)
    assert list(net.to_networkx()) == list(range(nodes))
    assert net.to_igraph().vcount() == nodes
    assert net.to_scipy().shape == (nodes, nodes)


def test_conversions_preserve_edges_and_positions():
    net = pgpu.grow(pgpu.NoGrowth(200, 1))
    graph, other = net.to_networkx(), net.to_igraph()
    pairs = [tuple(sorted(edge)) for edge in net.edges.tolist()]
    assert other.get_edgelist() == pairs
    assert sorted(graph.edges) == sorted(pairs)
    assert (net.to_scipy() != nx.to_scipy_sparse_array(graph)).nnz == 0
    assert [[node["x"], node["y"]] for node in graph.nodes.values()] == net.xy.tolist()
    assert [other.vs["x"], other.vs["y"]] == net.xy.T.tolist()


@pytest.mark.parametrize("model", [pgpu.PlanarGrowth(200, 1.5, 0.3), pgpu.Apollonian(200)])
def test_at_size_returns_prefix_subgraph(model):
    net = pgpu.grow(model)
    early = net.at_size(50)
    np.testing.assert_array_equal(early.xy, net.xy[:50])
    np.testing.assert_array_equal(early.edges, net.edges[: len(early.edges)])
    assert nx.utils.graphs_equal(early.to_networkx(), net.to_networkx().subgraph(range(50)))
    np.testing.assert_array_equal(net.at_size(net.nodes).edges, net.edges)


def test_at_size_by_edges_keeps_all_nodes():
    net = pgpu.grow(pgpu.NoGrowth(100, 2.94))
    early = net.at_size(edges=30)
    assert (early.nodes, early.facts) == (100, {})
    np.testing.assert_array_equal(early.edges, net.edges[:30])


@pytest.mark.parametrize(("name", "size"), [("nodes", 4), ("nodes", -1), ("edges", 2)])
def test_at_size_rejects_out_of_range_size(name, size):
    with pytest.raises(ParameterError, match=f"^{name} "):
        Network(edges=[(0, 2)]).at_size(**{name: size})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": [(0, 0)]}, "loop"),
        ({"edges": [(0, 1), (1, 0)]}, r"\(0, 1\) again"),
        ({"edges": [(0, 2)], "xy": [(0, 0), (1, 1)]}, "got node 2"),
        ({"edges": [(0.5, 1)]}, "integers"),
        ({"edges": [(0, 1)], "xy": [(0, 0), (np.nan, 1)]}, "node 1"),
        ({"edges": [(0, 1)], "xy": [(0, 0), (1, 1)], "nodes": 3}, "2 rows for 3 nodes"),
    ],
)
def test_invalid_network_is_rejected(arguments, message):
    with pytest.raises(ParameterError, match=message):
        Network(**arguments)


@pytest.mark.parametrize("trusted", [False, True])
def test_network_copies_its_arrays(trusted):
    edges, xy = np.array([(0, 1)], np.int32), np.zeros((2, 2))
    net = Network(edges=edges, xy=xy, trusted=trusted)
    edges += 1
    xy += 1
    assert (net.edges.tolist(), net.xy.max()) == ([[0, 1]], 0)


@pytest.mark.parametrize(
    "copy_network",
    [
        lambda net: net,
        copy.copy,
        copy.deepcopy,
        dataclasses.replace,
        lambda net: pickle.loads(pickle.dumps(net)),
        lambda net: net.at_size(2),
    ],
)
def test_network_arrays_are_read_only(copy_network, tmp_path):
    (tmp_path / "e.csv").write_text('source,target,wkt\na,b,"LINESTRING (0 0, 1 1, 2 0)"\n')
    (tmp_path / "e.nodes.csv").write_text("id,x,y\na,0,0\nb,2,0\n")
    curved = pgpu.read(tmp_path / "e.csv")
    assert curved.bends.xy.tolist() == [[1, 1]]
    for net in map(copy_network, [pgpu.grow(pgpu.PlanarGrowth(20)), curved]):
        for array in (net.edges, net.xy, *(net.bends or ())):
            with pytest.raises(ValueError, match="read-only"):
                array[:] += 1


def test_read_only_arrays_cause_no_recompilation():
    for net in (pgpu.grow(pgpu.PlanarGrowth(200, chi=1)), Network.from_networkx(nx.path_graph(9))):
        for name in MEASURES:
            get_measure(name).evaluate(net, 1)
    pgpu.crossings(pgpu.Network(edges=[(0, 1), (2, 3)], xy=SQUARE, bends=([(2, 2)], [0])))
    spokes = np.random.default_rng(1).random((999, 2))  # A hub's edges are reversed, in a copy.
    pgpu.crossings(Network(xy=spokes, edges=[(1, 2), *((k, 0) for k in range(1, 999))]))
    signatures = {
        f"{module}.{name}": len(value.signatures)
        for module in list(sys.modules)
        if module.startswith(("pgpu.measures.", "pgpu.geometry.segments."))
        for name, value in vars(sys.modules[module]).items()
        if isinstance(value, CPUDispatcher)
    }
    # The diameter stores distances in the narrowest dtype that fits, and compiles once per dtype.
    widths = [sieve[0].dtype for sieve, *_ in landmarks._process_groups.signatures]
    assert signatures.pop("pgpu.measures.paths.landmarks._process_groups") == len(set(widths))
    assert max(signatures.values()) == 1, signatures


def compute_measures(graph):
    scalars = [pgpu.components, pgpu.clustering, pgpu.assortativity, pgpu.path_length]
    arrays = [pgpu.angles(graph), pgpu.strength(graph), pgpu.levels(graph).level]
    arrays.append(pgpu.search(graph).source)
    return np.concatenate([[f(graph) for f in (*scalars, pgpu.crossings)], *arrays])


@pytest.mark.parametrize("convert", [Network.to_networkx, Network.to_igraph])
def test_network_functions_accept_graph_objects(convert, tmp_path):
    net = pgpu.grow(pgpu.PlanarGrowth(100, chi=1))
    graph = convert(net)
    np.testing.assert_allclose(compute_measures(graph), compute_measures(net), rtol=1e-12)
    assert pgpu.analyze(graph).measures == pytest.approx(pgpu.analyze(net).measures)
    assert pgpu.plot.network(graph).get_xlim() == pgpu.plot.network(net).get_xlim()
    np.testing.assert_array_equal(pgpu.read(*pgpu.write(graph, tmp_path / "g.npz")).xy, net.xy)


def test_graph_and_file_are_simplified_identically(tmp_path):
    graph = nx.MultiDiGraph(["ba", "ab", "ab", "cc", "ca"])
    graph.add_node("alone")
    nx.write_graphml(graph, tmp_path / "g.graphml")
    converted = Network.from_networkx(graph), Network.from_igraph(igraph.Graph.from_networkx(graph))
    for net in (pgpu.read(tmp_path / "g.graphml"), *converted):
        assert (list(net.ids), net.loops, net.repeats) == (["b", "a", "c", "alone"], 1, 2)
        assert (net.nodes, net.edges.tolist(), net.xy) == (4, [[0, 1], [2, 1]], None)


@pytest.mark.parametrize(
    ("attributes", "pos"),
    [
        (lambda x, y: {"x": x, "y": y}, None),
        (lambda x, y: {"pos": np.array([x, y])}, None),
        (lambda x, y: {"x": "a feature", "pos": (x, y)}, None),
        (lambda x, y: {"place": [x, y], "x": 9, "y": 9}, "place"),
        (lambda x, y: {"east": x, "north": str(y)}, ("east", "north")),
        (lambda x, y: {}, {point: point for point in SQUARE[::-1]}),
        (lambda x, y: {}, np.array(SQUARE)),
    ],
)
def test_positions_are_found_for_any_labels(attributes, pos):
    graph = nx.Graph()
    graph.add_nodes_from((point, attributes(*point)) for point in SQUARE)
    other = igraph.Graph.from_networkx(graph)
    for net in (Network.from_networkx(graph, pos=pos), Network.from_igraph(other, pos=pos)):
        assert list(map(tuple, net.xy.tolist())) == net.ids == SQUARE
    assert Network.from_networkx(graph, pos=False).xy is None


@pytest.mark.parametrize("position", [None, (1, 2, 3), (1, np.nan), "here"])
def test_invalid_position_affects_only_spatial_measures(position):
    graph = nx.Graph(["ab"])
    nx.set_node_attributes(graph, {"a": (0, 0), "b": position}, "pos")
    assert pgpu.components(graph) == 1
    with pytest.raises(pgpu.errors.UndefinedError, match="node 'b' has"):
        pgpu.crossings(graph)
    with pytest.raises(ParameterError, match=r"^pos .* node 'b' has"):
        Network.from_networkx(graph, pos="pos")


def test_empty_graphs_convert():
    assert pgpu.components(nx.Graph()) == pgpu.components(igraph.Graph()) == 0


@pytest.mark.parametrize(
    "function", [pgpu.clustering, pgpu.analyze, Network.from_networkx, Network.from_igraph]
)
def test_non_graph_argument_is_rejected(function):
    with pytest.raises(ParameterError, match="got a list"):
        function([(0, 1)])


def test_lengths_follow_curves_and_survive_conversion():
    xy = [(0, 0), (4, 0), (4, 3)]
    net = pgpu.Network(edges=[(0, 2), (0, 1)], xy=xy, bends=([(0, -3), (4, -3)], [1, 1]))
    assert net.lengths.tolist() == net.to_igraph().es["length"] == [5, 10]
    assert net.to_networkx().edges[0, 1]["length"] == 10
    assert net.at_size(2).lengths.tolist() == [10]
    assert net.straight_distances([[0], [1]]).tolist() == [[0, 4, 5], [4, 0, 3]]


def test_geographic_lengths_are_in_metres():
    net = pgpu.Network(edges=[(0, 1)], xy=[(179.5, 0), (-179.5, 0)], crs="EPSG:4326")
    degree = 6378137 * np.pi / 180
    assert net.lengths == pytest.approx([degree])
    assert net.straight_distances(1) == pytest.approx([degree, 0])
