"""The options that say what a file is, and formats' escapes and extensions."""

import json

import networkx as nx
import numpy as np
import pytest
import scipy.io

import pgpu


def get_named_edges(net):
    return [[str(net.ids[end]) for end in edge] for edge in net.edges]


@pytest.mark.parametrize(
    ("text", "options", "edges"),
    [
        ("a:b\nb:c\n", {"delimiter": ":"}, ["ab", "bc"]),
        ("1 2 0,5\n2 3 1,5\n", {"delimiter": "space"}, ["12", "23"]),
        ("u,v\n~a,b~,c\n", {"quote": "~"}, [("a,b", "c")]),
        ('u,v\n"a,b\n', {"quote": "none"}, [('"a', "b")]),
        ("u,v\n'a,b',c\n", {}, [("a,b", "c")]),
        ("u,v\n's-Gravenhage,'t Zand\n", {}, [("'s-Gravenhage", "'t Zand")]),
        ("u,v\n#a,b\nc,b\n", {"comment": "none"}, [("#a", "b"), "cb"]),
        ("u,v\n#a,b\nc,b\n", {"comment": "#"}, ["cb"]),
        ("Von,Nach\nEly,Eye\n", {"header": True}, [("Ely", "Eye")]),
        ("von;nach;km\n1;2;0,5\n", {"header": True}, ["12"]),
        ("u,v\nv,w\n", {"header": False}, ["uv", "vw"]),
        ("u,v\nv,w\n", {"header": True}, ["vw"]),
        ("s t\n1 2\n", {"header": False}, ["st", "12"]),
        ("1 2\n# spur\n2 3\n", {"header": False}, ["12", "23"]),
        ('1,2,"1,200.5"\n2,3,NA\n', {}, ["12", "23"]),
        ('wkt,\n"LINESTRING (0 0, 1 1)",\n', {}, ["01"]),
        ("% sym\n1 2 1 999\n2 3 1 998\n", {}, ["12", "23"]),
        ("key;node1id;node2id\n7;1;2\n", {}, ["12"]),
        ("1 2\n", {"format": "edge-list", "name": "a.gml"}, ["12"]),
        ("5 0 0 0 0 1 -1\n9 0 1 1 1 1 5\n", {"format": "swc"}, ["59"]),
        ("4,9,7,1\n7,1,3,3\n", {"format": "segments"}, ["01", "12"]),
    ],
)
def test_options_describe_a_table(read, text, options, edges):
    assert get_named_edges(read(text, **options)) == list(map(list, edges))


@pytest.mark.parametrize(
    "options",
    [
        {"format": "xlsx"},
        {"delimiter": "ab"},
        {"quote": ","},
        {"header": "yes"},
        {"z": "flat"},
        {"snap": -1},
        {"snap": 1},
        {"layer": "a"},
        {"z_column": "h"},
    ],
)
def test_invalid_option_is_named(read, options):
    with pytest.raises(pgpu.ParameterError, match=f"^{next(iter(options))} "):
        read("u,v\n1,2\n", **options)


def test_gml_strings_are_decoded_and_never_rewritten(read):
    labels = ["Nîmes & Sète", '"a"', "&#65;", "pos 1 pos 2", "graphics [ x 1 y 2 ]", "\ngraph ["]
    graph = nx.path_graph(labels)
    nx.set_node_attributes(graph, {label: (k, 0) for k, label in enumerate(labels)}, "pos")
    net = read('# A 5" nail\n' + "\n".join(nx.generate_gml(graph)))
    assert (net.ids, net.lengths.tolist()) == (labels, [1] * 5)
    net = read('graph [ node [ id 1 graphics [ text "x 7 ]" x 1 y 2 ] ] ]')
    assert net.xy.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "extension",
    [
        '<port name="p"><data key="x">50</data></port>',
        '<o:node id="c"/><o:data key="x">50</o:data>',
        '<data xmlns="other" key="x">50</data>',
        '<data key="note"><graph><node id="c"/></graph></data>',
    ],
)
def test_graphml_ignores_ports_and_foreign_elements(read, extension):
    net = read(
        '<graphml xmlns="g" xmlns:o="other" xmlns:same="g"><graph>'
        f'<node id="a"><data key="x">0</data><data key="y">0</data>{extension}</node>'
        '<same:node id="b"><data key="x">6</data><data key="y">8</data></same:node>'
        '<edge source="a" target="b"/></graph></graphml>'
    )
    assert (net.ids, net.lengths.tolist()) == (["a", "b"], [10])


def test_graph_nested_in_an_edge_is_flattened(read):
    inner = '<graph><node id="c"/><edge source="c" target="a"/></graph>'
    outer = f'<node id="a"/><node id="b"/><edge source="a" target="b">{inner}</edge>'
    net = read(f"<graphml><graph>{outer}</graph></graphml>")
    assert get_named_edges(net) == [["a", "b"], ["c", "a"]]


def test_lines_in_geometry_collections_are_read(read):
    def collect(*geometries):
        return {"type": "GeometryCollection", "geometries": geometries}

    first, second = ({"type": "LineString", "coordinates": [[0, 0], [k, 1]]} for k in (1, 2))
    point = {"type": "Point", "coordinates": [5, 5]}
    net = read(json.dumps({"type": "Feature", "geometry": collect(first, collect(second, point))}))
    assert (net.degrees.tolist(), net.reading["features_skipped"]) == ([2, 1, 1], 1)


@pytest.mark.parametrize(
    ("field", "entry", "edge_count"),
    [
        ("pattern", "1 2 ", 1),
        ("real", "+1 2 +1.5e+0", 1),
        ("integer", "1 2 0.25", 1),
        ("real", "1 2 1/3", 1),
        ("real", "1 2 -0.0", 0),
        ("real", "\t1   2\t1.0D+00  \n\n", 1),
        ("real", "  1   2   0.0", 0),
        ("pattern", "1 2 0", 1),
        ("complex", "1 2 0.0 2", 1),
        ("pattern", "1 2.5", None),
        ("real", "1 2 0,5", None),
        ("real", "1 2.5 3", None),
    ],
)
def test_matrix_market_entry_without_final_newline(read, field, entry, edge_count):
    text = f"%%MatrixMarket matrix coordinate {field} general\n2 2 1\n{entry}"
    if edge_count is None:
        with pytest.raises(pgpu.PgpuError, match="two integer indices and a number"):
            read(text)
    else:
        assert len(read(text).edges) == edge_count


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
def test_matrix_market_array_lists_values_by_column(tmp_path, symmetry):
    matrix = np.tril(np.random.default_rng(1).integers(2, size=(7, 7)), -1)
    transposed = {"general": 0, "symmetric": 1, "skew-symmetric": -1}[symmetry] * matrix.T
    scipy.io.mmwrite(tmp_path / "a.mtx", matrix + transposed, symmetry=symmetry)
    assert sorted(pgpu.read(tmp_path / "a.mtx").edges.tolist()) == np.argwhere(matrix).tolist()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("3 3 2\n1 2\n", "expected 2 entries, got 1"),
        ("3 3 2\n1 2\n0 1\n", "entry 2: each index must be from 1 to 3"),
        ("3 3 1\n1 4\n", "entry 1: each index"),
        ("3\n", "line of sizes"),
    ],
)
def test_matrix_market_entries_must_match_sizes(read, rows, message):
    with pytest.raises(pgpu.PgpuError, match=message):
        read(f"%%MatrixMarket matrix coordinate pattern general\n{rows}")
