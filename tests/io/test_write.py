import csv
import resource

import igraph
import networkx as nx
import numpy as np
import pytest

import pgpu
from pgpu import Network, ParameterError, PgpuError

EXTREME_POSITIONS = [
    (0.1 + 0.2, 1e-300),
    (-1e22, 1 / 3),
    (2.0**-30, 123456789.12345679),
    (1.0, 0.0),
]
NETWORKS = {
    "extreme positions": Network(xy=EXTREME_POSITIONS, edges=[(1, 0), (1, 2)]),
    "random": Network(
        xy=np.random.default_rng(1).random((50, 2)), edges=[(k + 1, k) for k in range(40)]
    ),
    "several batches": Network(
        xy=np.random.default_rng(2).random((33_000, 2)), edges=[(k + 1, k) for k in range(32_999)]
    ),
    "no positions": Network(edges=[(0, 1)], nodes=3),
    "no edges": Network(xy=EXTREME_POSITIONS, edges=[]),
    "empty": Network(edges=[]),
}


@pytest.fixture(params=NETWORKS)
def net(request):
    return NETWORKS[request.param]


def get_position_rows(net):
    return [[]] * net.nodes if net.xy is None else net.xy.tolist()


def test_npz_contains_network_arrays(net, tmp_path):
    assert pgpu.write(net, tmp_path / "a.NPZ") == list(tmp_path.iterdir())
    with np.load(tmp_path / "a.NPZ") as saved:
        assert saved["nodes"] == net.nodes
        np.testing.assert_array_equal(saved["edges"], net.edges)
        np.testing.assert_array_equal(saved.get("xy"), net.xy)


def test_graphml_reads_back_exactly_in_networkx_and_igraph(net, tmp_path):
    path = str(tmp_path / "a.graphml")
    pgpu.write(net, path)
    graph = nx.read_graphml(path, node_type=int)
    assert not graph.is_directed()
    assert nx.utils.edges_equal(graph.edges, net.edges.tolist())
    assert [list(node.values()) for node in graph.nodes.values()] == get_position_rows(net)
    other = igraph.Graph.Read_GraphML(path)
    assert other.get_edgelist() == [tuple(sorted(edge)) for edge in net.edges.tolist()]
    assert [[node[axis] for axis in net.coordinates] for node in other.vs] == get_position_rows(net)


def test_csv_contains_edge_and_node_tables(net, tmp_path):
    files = pgpu.write(net, tmp_path / "a.1.csv")
    assert [file.name for file in files] == ["a.1.csv", "a.1.nodes.csv"]
    edges, nodes = (list(csv.reader(file.read_text().splitlines())) for file in files)
    assert edges == [["source", "target"], *net.edges.astype(str).tolist()]
    assert nodes[0] == (["id"] if net.xy is None else ["id", "x", "y"])
    assert [row[0] for row in nodes[1:]] == [str(node) for node in range(net.nodes)]
    assert [list(map(float, row[1:])) for row in nodes[1:]] == get_position_rows(net)


@pytest.mark.parametrize("suffix", [".npz", ".graphml", ".csv"])
def test_blurred_message_survives_round_trip(suffix, tmp_path):
    net = Network(xy=EXTREME_POSITIONS, edges=[(0, 1)], blurred='too "thin", <small> & {} close')
    assert pgpu.read(pgpu.write(net, tmp_path / f"a{suffix}")[0]).blurred == net.blurred


@pytest.mark.parametrize(
    ("suffix", "signature"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_images_have_format_signature(suffix, signature, tmp_path):
    path, images = tmp_path / f"a.{suffix}", set()
    for name, zoom in [("random", None), ("random", (0, 0, 0.5, 0.5)), ("no positions", None)]:
        pgpu.write(NETWORKS[name], path, zoom)
        images.add(path.read_bytes())
    assert [image[: len(signature)] for image in images] == [signature] * 3


@pytest.mark.parametrize("name", ["a.graphml", "a.csv"])
def test_failed_write_preserves_existing_files(name, tmp_path):
    pgpu.write(NETWORKS["extreme positions"], tmp_path / name)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    # The edge table fits in 1,000 bytes. The node table and the GraphML file do not.
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, hard_limit))
    try:
        with pytest.raises(PgpuError, match=r"(nodes\.csv|graphml): File too large"):
            pgpu.write(NETWORKS["random"], tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "zoom", "message"),
    [
        ("a.gml", None, "^path must end in one of .npz"),
        ("missing/a.npz", None, "there is no directory"),
        ("taken.csv", None, "taken.nodes.csv is a directory"),
        ("a.npz", (0, 0, 1, 1), "^zoom needs a drawing"),
        ("a.png", (1, 0, 0, 1), "^zoom must be"),
    ],
)
def test_invalid_path_or_zoom_is_rejected(name, zoom, message, tmp_path):
    (tmp_path / "taken.nodes.csv").mkdir()
    with pytest.raises(ParameterError, match=message):
        pgpu.write(NETWORKS["extreme positions"], tmp_path / name, zoom)
    assert len(list(tmp_path.iterdir())) == 1
