import gzip

import igraph
import networkx as nx
import numpy as np
import pytest

import pgpu
from pgpu.analysis.input_summary import format_input_rows, summarize_input
from pgpu.io import detection

EDGES = "source,target\n007,7\nNA,é\n7,NA\n"
NODES = "id,x,y\n007,0,0\n7,1.5,1.25\nNA,0,1.25\né,1.5,-0.5\nalone,2000.5,3\n"
XY = [[0, 0], [1.5, 1.25], [0, 1.25], [1.5, -0.5], [2000.5, 3]]


@pytest.fixture
def read_tables(tmp_path):
    def read(edges=EDGES, nodes=NODES, file_encoding="utf-8", **options):
        (tmp_path / "e.csv").write_bytes(edges.encode(file_encoding))
        (tmp_path / "n.csv").write_bytes((nodes or "").encode(file_encoding))
        return pgpu.read(tmp_path / "e.csv", tmp_path / "n.csv" if nodes else None, **options)

    return read


@pytest.fixture
def read_graph(tmp_path):
    def read(graph, edit=lambda text: text, **options):
        path = tmp_path / "g.graphml"
        nx.write_graphml(graph, path)
        path.write_text(edit(path.read_text()))
        return pgpu.read(path, **options)

    return read


def assert_matches_sample(net):
    assert list(net.ids) == ["007", "7", "NA", "é", "alone"]
    assert net.xy.tolist() == XY
    assert net.edges.tolist() == [[0, 1], [2, 3], [1, 2]]


def transform_lines(transform):
    return lambda text: "".join(transform(line) + "\n" for line in text.splitlines())


def transform_header(transform):
    return lambda text: transform(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


TABLE_VARIANTS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "thousands": lambda text: text.replace(",", ";").replace(".", ",").replace("2000", "2.000"),
    "tabs": lambda text: text.replace(",", "\t"),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "spaces": lambda text: text.replace(",", "  "),
    "padded": lambda text: text.replace(",", " , "),
    "byte-order mark": lambda text: "\ufeff" + text,
    "semicolons alone": lambda text: text.replace(",", ";"),
    "combining accents": lambda text: text.replace("é", "e\u0301"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n \n"),
    "title": lambda text: 'Node list, "2024"\nName,Leaf 3,\n\n' + text,
    "header case": transform_header(lambda names: names.upper().replace(",", " , ")),
    "header as a comment": transform_header("# {}".format),
    "units": transform_header(lambda names: names.replace("x,y", "X (m),Y [m]")),
    "other names": transform_header(lambda h: "From,To" if "source" in h else "Node ID,lon,lat"),
    "quoted": transform_lines(lambda line: '"' + line.replace(",", '","') + '"'),
    "quoted after a space": transform_lines(lambda line: '"' + line.replace(",", '", "') + '"'),
    "trailing delimiter": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "short rows": transform_header("{},note".format),
    "a cell of two lines": transform_lines('{},"a\nb"'.format),
    "header again": lambda text: text + text.partition("\n")[0],
}


@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_table_variants_give_the_same_network(read_tables, variant):
    assert_matches_sample(
        read_tables(TABLE_VARIANTS[variant](EDGES), TABLE_VARIANTS[variant](NODES))
    )


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_non_utf8_file_requires_encoding(read_tables, encoding):
    with pytest.raises(pgpu.PgpuError, match=r"e\.csv, row \d: .* --encoding"):
        read_tables(file_encoding=encoding)
    assert_matches_sample(read_tables(file_encoding=encoding, encoding=encoding))


def test_columns_can_be_named(read_tables):
    names = {"source": "Von", "target": "Nach", "id": "Nr", "x": "Ost", "y": "Nord"}
    edges, nodes = (
        EDGES.replace("source,target", "von,nach"),
        NODES.replace("id,x,y", "Nr,Ost,Nord"),
    )
    assert_matches_sample(read_tables(edges, nodes, **{f"{k}_column": v for k, v in names.items()}))
    assert read_tables(x_column="y", y_column="x").xy[:, ::-1].tolist() == XY
    with pytest.raises(pgpu.PgpuError, match="--x-column is 'east'"):
        read_tables(x_column="east")


@pytest.mark.parametrize(
    ("edges", "nodes", "ids"),
    [
        ("u,v\n-,id\n1,-\n", None, {"-", "id", "1"}),
        ("u,v\n(a),(b)\n(c),(d)\n", None, {"(a)", "(b)", "(c)", "(d)"}),
        ('u,v\n"(0, 0)","(0, 1)"\n"(0, 1)",2\n', None, {"(0, 0)", "(0, 1)", "2"}),
        ("u,v\n1,text\n", "id\ntext\n1\n", {"text", "1"}),
    ],
)
def test_ids_resembling_units_are_kept(read_tables, edges, nodes, ids):
    assert set(read_tables(edges, nodes).ids) == ids


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        (EDGES + "\n7,07\n", NODES, r"e\.csv, row 6: unknown node '07'"),
        (EDGES + "7\n", None, r"e\.csv, row 5: the edge has no target"),
        (EDGES + '"7,NA\nNA,7\n', None, r"e\.csv, row 5: a quoted cell is not closed"),
        ('u,v,name\n1,2,"High St\n2,3,Low St\n', None, r"e\.csv, row 2: a quoted cell"),
        ("n1,n2\nn2,n3\n", None, r"e\.csv, row 1: 'n2' is also a node"),
        ("u,v\n", "id;x;y\na;950;1.234\n", r"n\.csv, row 2: .* decimals or thousands"),
        ("u,v\n1,2\n", "id,x,y\n1,0,0\n2,1,1\nTotal,1,1\n", r"n\.csv, row 4: 'Total' is in no"),
        (EDGES, NODES + "Total,2003.5,5\n", r"n\.csv, row 7: 'Total' has no edge, .* sums"),
        ("u,v,length\n-,-,m\n1,2,5\n", None, r"e\.csv, row 2: '-' .* row of units"),
        ("u,v\n(from),[to]\n1,2\n", None, r"e\.csv, row 2: '\(from\)' .* row of units"),
        ("u,v\n1,2\n", "id,age\nText,years\n1,5\n2,6\n", r"n\.csv, row 2: 'Text' .* row of units"),
        ("\n", None, r"e\.csv: the file is empty"),
        ("source,target\n", None, r"e\.csv: the network has no nodes"),
        (EDGES, "Title\n" + NODES + "7,1,1\n", r"n\.csv, row 8: the id '7' is repeated from row 4"),
        (EDGES, NODES + ",1,1\n", r"n\.csv, row 7: the node has no id"),
        (EDGES, NODES + "z,inf,1\n", r"n\.csv, row 7: node 'z' has x = 'inf', .* finite"),
        (EDGES, NODES + "z,1,3 m\n", r"n\.csv, row 7: node 'z' has y = '3 m', .* not a number"),
        (EDGES, NODES + "z,1,5,2,5\n", r"n\.csv, row 7: 5 cells under a header of 3"),
        (EDGES, NODES + 'z,"1,5",2\n', r"n\.csv, row 7: .* another decimal mark"),
        ("u,v\n", 'id,x,y\na,"1,234",2\n', r"n\.csv, row 2: .* decimals or thousands"),
        ("u,v\n", "id,x,north\na,1,2\n", r"n\.csv, row 1: 'x' has no y column"),
        ("u,v\n", "id,x,y,X\na,1,2,3\n", r"n\.csv, row 1: each of \['x', 'X'\]"),
        (EDGES + "7,\x1b[31m{}\n", NODES, r"unknown node '\\x1b\[31m{}'"),
    ],
)
def test_table_error_names_file_and_row(read_tables, edges, nodes, message):
    with pytest.raises(pgpu.PgpuError, match=message):
        read_tables(edges, nodes)


def test_last_isolated_node_is_reported(read_tables):
    summary = summarize_input(read_tables(nodes=NODES + "Total,7,5\n"))
    isolated = dict(format_input_rows(summary))["isolated"]
    assert isolated == "2 nodes with no edge, the last being 'Total'"


def test_loops_and_repeats_are_dropped_and_counted(read_tables):
    net = read_tables(EDGES + "7,007\n7,7\n007,7\n")
    assert_matches_sample(net)
    assert (net.loops, net.repeats) == (1, 2)


def test_node_ids_may_equal_column_names(read_tables):
    net = read_tables("source,target\nsource,a\na,target\nsource,target\n", None)
    assert len(net.edges) == 3


def test_coordinates_are_optional(read_tables):
    assert (read_tables(nodes=None).nodes, read_tables(nodes=None).xy) == (4, None)
    net = read_tables(nodes="id\n007\n7\nNA\né\nalone\n")
    assert (net.nodes, net.xy) == (5, None)


@pytest.mark.parametrize("suffix", [".npz", ".graphml", ".csv"])
@pytest.mark.parametrize("spatial", [True, False])
@pytest.mark.parametrize("edges", [[(2, 0)], []])
def test_write_read_round_trip_is_exact(tmp_path, suffix, spatial, edges):
    xy = [[0.1 + 0.2, 1e-310], [-1e300, 1 / 3], [5.0, 2**-30], [1.0, 1.0]] if spatial else None
    net = pgpu.Network(xy=xy, edges=edges, nodes=4)
    pgpu.write(net, tmp_path / f"net.v2{suffix}")
    restored = pgpu.read(tmp_path / f"net.v2{suffix}")
    assert (restored.nodes, restored.edges.tolist()) == (4, net.edges.tolist())
    assert (restored.xy.tolist() if spatial else restored.xy) == xy


@pytest.mark.parametrize("suffix", [".npz", ".graphml", ".csv"])
def test_blurred_positions_are_not_measured_after_a_round_trip(tmp_path, suffix):
    pgpu.write(pgpu.Apollonian(n=500, beta=-1).build(1), tmp_path / f"net{suffix}")
    with pytest.raises(pgpu.PgpuError):
        pgpu.crossings(pgpu.read(tmp_path / f"net{suffix}"))


def test_graphml_from_networkx_with_mixed_types(read_graph):
    graph = nx.Graph()
    for name, (x, y) in zip(["007", "7", "NA", "é", "alone"], XY, strict=True):
        graph.add_node(name, x=x, y=y)
    graph.add_edges_from([("007", "7"), ("NA", "é"), ("7", "NA")])
    net = read_graph(graph)
    assert (list(net.ids), net.xy.tolist(), len(net.edges)) == (list(graph), XY, 3)


def test_graphml_from_igraph(tmp_path):
    graph = igraph.Graph(5, [(0, 1), (1, 0), (2, 2), (2, 3)], directed=True)
    graph.vs["x"], graph.vs["y"] = zip(*XY, strict=True)
    graph.write_graphml(str(tmp_path / "g.graphml"))
    net = pgpu.read(tmp_path / "g.graphml")
    assert (net.xy.tolist(), net.edges.tolist()) == (XY, [[0, 1], [2, 3]])
    assert (net.loops, net.repeats) == (1, 1)


def make_street_graph(*curves):
    """Return an OSMnx-style graph in which a straight edge a-b would cross the edge c-d."""
    graph = nx.MultiDiGraph(crs="epsg:4326")
    for name, x, y in [("a", 0, 0), ("b", 4, 0), ("c", 2, -1), ("d", 2, 1)]:
        graph.add_node(name, x=str(x), y=str(y))
    graph.add_edges_from([("c", "d"), ("d", "c")])
    for u, v, points in curves:
        graph.add_edge(u, v, geometry=f"LINESTRING ({points})")
    return graph


@pytest.mark.parametrize(
    ("curves", "crossings"),
    [
        ([("a", "b", "0 0, 1 2, 3 2, 4 0"), ("b", "a", "4 0, 3 2, 1 2, 0 0")], 0),
        ([("b", "a", "0 0, 1 2, 3 2, 4 0")], 0),
        ([("a", "b", "0 0, 4 0")], 1),
        ([("a", "b", "0 0, 2 9, 4 0"), ("a", "b", "0 0, 2 0.5, 4 0")], 1),
        ([("a", "b", "0 0, 0 0, 1 2, 1 2, 3 2, 4 0, 4 0"), ("a", "c", "0 0, 0 0, 2 -1")], 0),
        ([("a", "b", "1e-7 -1e-7, 1 2, 3 2, 4 0"), ("a", "c", "0 1e-7, 1 -1, 2 -1")], 0),
    ],
    ids=["two-way", "drawn backward", "straight", "shortest", "repeated points", "rounded ends"],
)
def test_crossings_follow_edge_geometry(read_graph, curves, crossings):
    assert pgpu.crossings(read_graph(make_street_graph(*curves))) == crossings


def test_table_geometry_column_is_read(read_tables):
    edges = 'u,v,key,geometry\na,b,0,"LINESTRING (0 0, 2 3, 4 0)"\nc,d,0,\n'
    assert pgpu.crossings(read_tables(edges, "osmid,y,x\na,0,0\nb,0,4\nc,-1,2\nd,1,2\n")) == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0 0, 2 3, 4 0", "500 500, 502 503, 504 500", "does not end at the edge's nodes"),
        ("2 3", "2 nan", "is not one LINESTRING"),
        ("LINESTRING", "LINE", "is not one LINESTRING"),
        ('target="b"', 'target="z"', "unknown node 'z'"),
        ('node id="d"', 'node id="c"', "the id 'c' is repeated from line"),
        (">-1<", ">low<", "node 'c' has y = 'low'"),
        ("</graphml>", "", "this is not XML"),
        ("</graphml>", "<graph/></graphml>", "a second <graph>"),
        ("<graphml", '<!DOCTYPE g [<!ENTITY e "e">]><graphml', "entity declarations"),
    ],
)
def test_graphml_error_names_line(read_graph, old, new, message):
    with pytest.raises(pgpu.PgpuError, match=rf"g\.graphml, line \d+: .*{message}"):
        read_graph(
            make_street_graph(("a", "b", "0 0, 2 3, 4 0")), lambda text: text.replace(old, new)
        )


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"links": [[0, 1]]}, "no array 'edges'"),
        ({"edges": [[0.5, 1]]}, "pairs of integers"),
        ({"edges": np.array([{}])}, "Object arrays"),
        ({"edges": [[0, 1], [1, 2]], "xy": np.zeros((2, 2))}, r"edges\[1\]: node 2 is not"),
        ({"edges": [[0, 1]], "xy": [[0, 0], [1, np.nan]]}, "finite"),
        ({"edges": [[0, 2 * 10**9]]}, "exceeds the limit"),
    ],
)
def test_invalid_npz_is_rejected(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(pgpu.PgpuError, match=rf"a\.npz.*{message}"):
        pgpu.read(tmp_path / "a.npz")


def test_oversized_files_are_rejected_before_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr(detection, "MAX_BYTES", 10_000)
    (tmp_path / "e.csv").write_bytes(b"\xff" * 10_001)
    np.savez_compressed(tmp_path / "a.npz", edges=np.zeros((10_000, 2), int))
    (tmp_path / "e.gz").write_bytes(gzip.compress(b"1 2\n" * 5_000))
    for name in ("e.csv", "a.npz", "e.gz"):
        with pytest.raises(pgpu.PgpuError, match="bytes exceeds the limit"):
            pgpu.read(tmp_path / name)
