"""Read files in the forms that common network tools write."""

import gzip
import json
import pickle
import struct
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import shapely

import pgpu

PAW_EDGES = {("1", "2"), ("2", "3"), ("1", "3"), ("3", "4")}
SQUARE = {"a": (0, 0), "b": (2, 0), "c": (2, 2), "d": (0, 2)}
METRES_PER_DEGREE = 6378137 * np.pi / 180  # Along the equator.


def get_id_pairs(net):
    return {tuple(sorted(str(net.ids[end]) for end in edge)) for edge in net.edges}


PAW_FILES = {
    "bare": "1 2\n2 3\n3 1\n3 4\n",
    "bare with commas": "1,2,0.5\n2,3,1\n3,1,2\n3,4,1",
    "bare under a title": "My paw, 2024\n\n1 2\n2 3\n3 1\n3 4\n",
    "pandas under a title": "My paw,,\n,0,1\n0,1,2\n1,2,3\n2,3,1\n3,3,4\n",
    "two unknown names": "von;nach\n1;2\n2;3\n3;1\n3;4\n",
    "SNAP": "# Edges from a to b\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n3\t1\n3\t4\n",
    "KONECT": "% sym positive\n% 4 4 4\n1 2  7 \n2\t3 7\n3 1 1.5\n3 4\n",
    "NetworkX": "1 2 {}\n2 3 {'a': 1, 'b': 2}\n3 1 {'a': 1}\n3 4 {}\n",
    "a header in a comment": "# weight source target\n7 1 2\n7 2 3\n7 3 1\n9 3 4\n",
    "a labelled comment": "# Columns: source target\n1 2 7\n2 3 7\n3 1 7\n3 4 7\n",
    "prose": "# target or source\n1 2 7\n2 3 7\n3 1 7\n3 4 7\n",
    "a late comment": "1 2\n# from to\n2 3\n3 1\n3 4\n",
    "a long preamble": "# So.\n" * 300 + "w,u,v\n7,1,2\n#Or,not\n7,2,3\n7,3,1\n7,3,4 # last\n",
    "savetxt": "# source target w\n" + "1.0e+00,2.0e+00,7\n2.0,3.0,7\n3,1,7\n3,4,7\n",
    "a column called #": "#,source,target\n7,1,2\n8,2,3\n9,3,1\n10,3,4\n",
    "comments": 'u v\n1 2 # first\n#9 9\n2 3\n  % a "quote\n#two words\n3 1\n####\n3 4\n',
    "an edge commented out": "u,v\n1,2\n#2,4\n2,3\n3,1\n3,4\n",
    "row names": '"from" "to"\n"1" 1 2\n"2" 2 3\n"5" 3 1\n"6" 3 4\n',
    "Matrix Market": "%%MatrixMarket matrix coordinate real symmetric\n% paw\n4 4 5\n"
    "2 1 1\n3 2 1\n3 1 -2\n4 3 1\n4 1 0\n",
    "Pajek": "% paw\n*Vertices 4\n*Arcs\n1 2 1\n*Edgeslist\n3 1 2 4\n*Partition p\n*Vertices 4\n",
    "Pajek with relations": 'A paw\n*Vertices 4\n1 "1" [1-3]\n*Arcs :1 "a"\n1 2 1 c Red\n2 3\n'
    "*Edges\n2: 3 1\n2: 3 4\n",
    "GML": 'Creator "me"\ngraph [\n'
    + "".join(f'node [ id {k} label "same" ]\n' for k in "1234")
    + "".join(f"edge [ source {a} target {b} ]\n" for a, b in PAW_EDGES)
    + "]",
    "GraphML": "\n".join(nx.generate_graphml(nx.Graph(PAW_EDGES))),
}


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("variant", PAW_FILES)
def test_text_format_is_detected_from_contents(read, variant, compress):
    net = read(compress(PAW_FILES[variant].encode()), name="out.paw")
    assert (get_id_pairs(net), net.nodes, net.repeats) == (PAW_EDGES, 4, 0)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("u,v\n#a,#b\n# a remark\n#b,c\n", {"#a", "#b", "c"}),
        ("#a #b\n#b #c\n", {"#a", "#b", "#c"}),
        ('u,v\n"#a",bob\nann,bob\n', {"#a", "ann", "bob"}),
        ("u,v\na,b\n#note, with, commas\n", {"a", "b"}),
        ("u,v\ns,1\n1,2\n2,3\n3,t\n", {"s", "1", "2", "3", "t"}),
        ("u,v\nleft,right\nsum,up\n", {"left", "right", "sum", "up"}),
        ('u,v\n"a\n# b",c\n', {"a\n# b", "c"}),
        ("u,v\n1e+05,100000\n007,7.0\n7,12e3\n", {"100000", "007", "7", "12e3"}),
        ("u,v\n1.0,1\n1.1,1.10\n", {"1.0", "1", "1.1", "1.10"}),
        ("u;v\n1.000;1\n", {"1.000", "1"}),
        ("n0 n1\nn1 n2\nn2 n0\n", {"n0", "n1", "n2"}),
        ("u,v\na,b\nTotal,Shell\n", {"a", "b", "Total", "Shell"}),
        ("a b\nb c\n1 2\n", {"a", "b", "c", "1", "2"}),
        ("New York,Ely\nEly,San Jose\n", {"New York", "Ely", "San Jose"}),
        ("% bip unweighted\n1 1\n1 2\n", {"left 1", "right 1", "right 2"}),
    ],
)
def test_ids_are_distinguished_from_comments_and_each_other(read, text, ids):
    assert set(read(text).ids) == ids


def test_titles_and_comments_are_counted(read):
    reading = read("Roads\n\n# Of 2024\nu,v\n1,2\n% More\n2,3\n").reading
    assert (reading["titles"], reading["comments"]) == (1, 2)


def test_columns_can_be_selected_by_number(read):
    assert (
        get_id_pairs(read("9 1 2\n8 2 3\n7 3 1\n6 3 4\n", source_column=2, target_column="3"))
        == PAW_EDGES
    )
    assert len(read("Von,Nach\nEly,Diss\n", source_column=1, target_column=2).edges) == 2
    assert len(read("n1,n2\nn2,n3\n", source_column=1, target_column=2, header=False).edges) == 2


RING = [(k // 2, (k // 2 + 2 + k % 2) % 12) for k in range(24)]


@pytest.mark.parametrize("sep", ",\t ")
@pytest.mark.parametrize(
    ("row", "index"),
    [("{} {}", True), ("{} {} 1", True), ("{} {} 0.5", False), ("n{} n{}", False)],
)
def test_pandas_default_header_is_not_an_edge(read, row, index, sep):
    table = pd.DataFrame([row.format(*edge).split() for edge in RING])
    net = read(table.to_csv(index=index, sep=sep))
    assert get_id_pairs(net) == {tuple(sorted(edge)) for edge in table[[0, 1]].to_numpy()}
    assert (net.loops, net.repeats, net.reading["header"]) == (0, 0, True)


def test_edge_may_equal_pandas_default_header(read):
    assert get_id_pairs(read(",0,1\n0,0,1\n1,2,3\n")) == {("0", "1"), ("2", "3")}


def test_header_option_resolves_possible_pandas_header(read):
    text = pd.DataFrame(RING).to_csv(index=False)
    assert len(read(text, header=True).edges) == 24
    assert len(read(text, source_column=0, target_column=1).edges) == 24
    assert len(read(text, header=False).edges) == len(read("# Edges\n" + text).edges) == 25


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n2 3\n",
        "0 1\n5 6\n6 7\n",
        "0 1 2\n1 2 0.5\n",
        "0 1 1\n0 2 2\n0 3 1\n",
        "1 2 2\n2 3 3\n3 4 1\n",
    ],
)
def test_short_edge_lists_are_not_mistaken_for_other_tables(read, text):
    assert get_id_pairs(read(text)) == {tuple(row.split()[:2]) for row in text.splitlines()}


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (pd.DataFrame(RING).to_csv(header=False), "e.csv", "columns 1 and 2, or 2 and 3"),
        ("".join(f"900 {a} {b}\n" for a, b in RING), "e.txt", "or 2 and 3"),
        ("a -> b\nb -> c\nc -> a\n", "e.txt", "third cell is not a number"),
        ("0,1\n70,80\n80,90\n", "e.csv", "pandas writes; give --header"),
        (pd.DataFrame(1 - np.eye(3)).to_csv(), "e.csv", "adjacency matrix"),
        (pd.DataFrame(1 - np.eye(4, dtype=int)).to_csv(index=False), "e.csv", "pandas writes"),
        ("1 2 3 4 5\n2 3 4 5 1\n", "e.txt", "up to 5 cells"),
        ("1 2;\n2 3;\n", "e.txt", "part of a cell"),
        (
            pd.DataFrame([(5, 6), (6, 7), (7, 5), (7, 8), (8, 5)]).to_csv(header=False),
            "e",
            "2 and 3",
        ),
        ("[1, 2]\n[2, 3]\n", "e.txt", "part of a cell"),
        ("9 4\n1 2\n2 3\n3 1\n1 3\n", "e.txt", "numbers of nodes and edges"),
        ("3 3 2\n1 2\n2 3\n", "e.txt", "differ in width"),
        ("u,v\n1,2\n2,3\nTotal,5\n", "e.csv", "row 4: 'Total' .* totals"),
        ("u,v\n1,2\nSumme,5\n2,3\n", "e.csv", "row 3: 'Summe' .* totals"),
        ("| u | v |\n|---|---|\n| 1 | 2 |\n", "e.md", "row 2: '---'"),
        ("Von,Nach\nEly,Diss\nEly,Eye\n", "e.csv", "in another row; give --header"),
        ("key,a,b\n1,5,6\n2,6,7\n", "e.csv", "no header names"),
        ("u,v\na,b\n#a,c\nb,c\n", "e.csv", "row 3: this row may be data or a comment"),
        ("# A\nkey1 key2 score\nP1 P2 900\n", "e.txt", "no header names"),
        ("u,v\n1,2\n2,NA\n", "e.csv", "row 3: 'NA' may be a missing id"),
        ("0 1 1\n1 0 0\n1 0 0\n", "e.txt", "adjacency matrix"),
        ("1 2 3 4\n2 3\n3\n4\n", "e.txt", "up to 4 cells"),
        ("0.5 1.5\n2 2\n", "e.txt", "may be a coordinate"),
        ("1 2 0,5\n2 3 1,5\n", "e.txt", "see --delimiter"),
        ("4,9,7,1\n7,1,3,3\n", "e.csv", "up to 4 cells.* segments"),
        ("x1,y1,x2,y2\n1,1,2,2\n#REF!,1,3,3\n", "e.csv", "row 3: .*'#REF!'"),
        pytest.param("7," * 3000, "e.csv", "columns or attributes are too many", id="wide"),
        pytest.param("wkt\n" + "GEOMETRYCOLLECTION(" * 50_000, "e.csv", "not one LINE", id="deep"),
        ('""', "e.csv", "no header names"),
        ("Ely Diss\nKings Lynn Ely\n", "e.txt", "differ in width"),
        ("1 Ely\n2 Diss\n#\n1 2\n", "e.txt", "may start a section"),
        ("# ely\ndiss 4\n# diss\neye 7\n", "e.txt", "may start a section"),
        ("go,stop\nstart,end\nend,go\n", "e.csv", "also a node"),
        ('*Vertices\n1 "a"\n2 "b"\n*Edges\n1 2\n', "e.net", "Vertices has no count"),
        ("3 4\n1 2\n2 3\n3 1\n1 3\n", "e.txt", "numbers of nodes and edges"),
        ("3 3\n2 3\n1 3\n1 2\n", "e.graph", "not supported; give --no-header"),
        ('<?xml version="1.0"?>\n<gexf/>', "e.xml", "not GraphML"),
        ('{"nodes": [], "links": []}', "e.json", "this is JSON"),
        ("digraph g {\n a -> b\n}", "e.txt", "give --format"),
        (pickle.dumps([1]), "e.gpickle", "not utf-8 text"),
        (bytes(range(256)), "e.odd", "not utf-8 text"),
        (gzip.compress(b"1 2\n" * 99)[:-9], "e.gz", "truncated"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 3\n", "e.mtx", "not square"),
        ("graph [ node [ id 1 ] ]\ngraph [ node [ id 1 ] ]", "e.gml", "several graphs"),
        ("*Vertices 2000000000\n*Edges\n", "e.net", "exceeds the limit"),
        ("graph [\nnode [ id 1 ]\nedge [ source 1 target 2 ] ]", "e.gml", "GML .*line 3"),
    ],
)
def test_unsupported_or_ambiguous_input_is_identified(read, text, name, message):
    with pytest.raises(pgpu.PgpuError, match=message):
        read(text, name=name)


def make_square_nodes(header, row):
    return header + "".join(row.format(name, *xy) for name, xy in SQUARE.items())


@pytest.mark.parametrize(
    "nodes",
    [
        make_square_nodes("", "{} {} {}\n"),
        make_square_nodes(",x,y\n", "{},{},{}\n"),
        make_square_nodes(",0,1\n", "{},{},{}\n"),
        make_square_nodes("0,1,2\n", "{},{},{}\n"),
        make_square_nodes('"x" "y"\n', '"{}" {} {}\n'),
        make_square_nodes(",geometry\n", "{},POINT ({} {})\n"),
        make_square_nodes("# index, _pos\n", '{},"array([{}., {}.])"\n'),
        make_square_nodes(",name,x,y\n", "{},same,{},{}\n"),
        make_square_nodes("id,place\n", "{},SRID=32618;POINT Z ({} {} 9)\n"),
        make_square_nodes("id,pos\n", '{},"({}, {}.0)"\n'),
        make_square_nodes("id,x,y,pos\n", "{},,,[{}. {}.]\n"),
        "id,geom\n" + "".join(f"{k},{shapely.Point(p).wkb_hex}\n" for k, p in SQUARE.items()),
    ],
)
def test_position_column_variants(read, nodes):
    assert read("u,v\na,c\nb,d\n", nodes).xy.tolist() == list(map(list, SQUARE.values()))


def make_graphml(keys, node, edge=""):
    nodes = "".join(f'<node id="{name}">{node(*xy)}</node>' for name, xy in SQUARE.items())
    edges = f'<edge source="a" target="c">{edge}</edge><edge source="b" target="d"/>'
    return f'<graphml xmlns:y="y"><graph>{keys}{nodes}{edges}</graph></graphml>'


DRAWINGS = {
    "graph-tool": make_graphml(
        '<key id="k" for="node" attr.name="pos"/><key id="c" for="edge" attr.name="route"/>',
        lambda x, y: f'<data key="k">{float(x).hex()}, {float(y).hex()}</data>',
        '<data key="c">LINESTRING (2 2, 2 4, -2 4, -2 0, 0 0)</data>',
    ),
    "yEd": make_graphml(
        "",
        lambda x, y: f'<data><y:Geometry x="{x / 2}" y="{y - 3}" width="{x}" height="6"/></data>',
        '<data><y:Point x="-2" y="0"/><y:Point x="-2" y="4"/><y:Point x="2" y="4"/></data>',
    ),
    "GML": make_square_nodes(
        "graph [", 'node [ id {1}{2}1 label "{0}" graphics [ x {1} y {2} w 9 ] ]\n'
    )
    + "edge [ source 201 target 021 ] edge [ source 001 target 221 graphics [ Line ["
    + "".join(f" point [ x {x} y {y} ]" for x, y in [(0, 0), (-2, 0), (-2, 4), (2, 4), (2, 2)])
    + " ] ] ] ]",
}


@pytest.mark.parametrize("variant", DRAWINGS)
def test_editor_geometry_gives_positions_and_bends(read, variant):
    net = read(DRAWINGS[variant])
    assert dict(zip(net.ids, map(tuple, net.xy.tolist()), strict=True)) == SQUARE
    assert (pgpu.crossings(net), net.lengths.max()) == (0, 12)


def make_yed_node(name, x, inside=""):
    drawing = f'<data><y:Shape><y:Geometry x="{x}" y="0"/></y:Shape></data>'
    return f'<node id="{name}">{drawing}{inside and f"<graph>{inside}</graph>"}</node>'


GROUPED = {
    "GraphML": '<graphml xmlns:y="y"><graph>'
    + make_yed_node(
        "outer",
        9,
        make_yed_node("a", 1)
        + make_yed_node("joined", 2, make_yed_node("b", 3))
        + '<edge source="a" target="b"/>',
    )
    + make_yed_node("alone", 4)
    + '<edge source="b" target="joined"/></graph></graphml>',
    "GML": "graph ["
    + "".join(
        f' node [ id {x} label "{name}" graphics [ y 0 w 5 x {x} ] {"isGroup 1" * (x in (9, 2))} ]'
        for name, x in {"outer": 9, "a": 1, "joined": 2, "b": 3, "alone": 4}.items()
    )
    + " edge [ source 1 target 3 ] edge [ source 3 target 2 ] ]",
}


@pytest.mark.parametrize("variant", GROUPED)
def test_group_node_is_kept_only_if_it_is_an_endpoint(read, variant):
    net = read(GROUPED[variant])
    assert (net.ids, net.xy[:, 0].tolist()) == (["a", "joined", "b", "alone"], [1, 2, 3, 4])
    assert (get_id_pairs(net), net.reading["groups"]) == ({("a", "b"), ("b", "joined")}, 1)


def test_large_xml_preserves_text_and_line_numbers(read):
    x = "0" * 20_000  # Expat reports long text in several chunks.
    data = '<data key="x">{}{}</data><data key="y">0</data>'.format
    nodes = "".join(f'<node id="{k}">{data(x * (k == 7), k)}</node>\n' for k in range(9000))
    text = f'<graphml><graph>{nodes}<edge source="0" target="{{}}"/></graph></graphml>'
    assert read(text.format(1)).xy[:, 0].tolist() == list(range(9000))
    with pytest.raises(pgpu.PgpuError, match="line 9001: unknown node"):
        read(text.format(-1))


def test_networkx_gml_has_its_positions_and_pajek_has_none_by_default(read):
    graph = nx.Graph(["ac", "bd"])
    assert read("\n".join(nx.generate_pajek(graph))).xy is None
    nx.set_node_attributes(graph, SQUARE, "pos")
    assert pgpu.crossings(read("\n".join(nx.generate_gml(graph)))) == 1


def test_shortest_parallel_edge_is_kept(read):
    edges = 'u,v,shape\na,b,"LINESTRING (0 0, 1 5, 2 0)"\nb,a,\n'
    assert read(edges, make_square_nodes("id,x,y\n", "{},{},{}\n")).lengths.tolist() == [2]


def test_positions_are_inferred_from_curves_in_either_direction(read):
    net = read('u,v,wkt\na,b,"LINESTRING (0 0, 1 1, 2 0)"\nb,c,"LINESTRING (2 2, 2 0)"\n')
    assert net.xy.tolist() == [[0, 0], [2, 0], [2, 2]]
    net = read('WKT,name\n"LINESTRING (0 0, 1 1, 2 0)",p\n"LINESTRING (2 2, 2 0)",q\n')
    assert net.edges.tolist() == [[0, 1], [2, 1]]


def test_only_a_minority_of_curves_may_be_misaligned(read):
    edges = "u,v,wkt\n" + "".join(
        f'{k},{k + 1},"LINESTRING ({k} 0, {k + 1} 0)"\n' for k in range(9)
    )
    nodes = "id,x,y\n" + "".join(f"{k},{k},{{}}\n" for k in range(10))
    reading = read(edges, nodes.format(*[0] * 9, 1)).reading
    assert (reading["curves_moved"], reading["furthest_move"]) == (1, 1)
    with pytest.raises(pgpu.PgpuError, match="same coordinates"):
        read(edges, nodes.format(*[1] * 10))


@pytest.mark.parametrize(
    ("nodes", "options", "reason"),
    [
        ("id,x,y\na,0,0\nb,NA,\n", {}, "no position for 1 of the 2 nodes, namely 'b'"),
        ("id,lon,lat\na,0,0\nb,5,95\n", {}, r"\(5, 95\) is not a longitude and a latitude"),
        ("id,x,y\na,0,0\nb,5e5,5\n", {"crs": "EPSG:4326"}, "is not a longitude"),
    ],
)
def test_invalid_positions_affect_only_spatial_measures(read, nodes, options, reason):
    net = read("u,v\na,b\n", nodes, **options)
    assert pgpu.clustering(net) == 0
    with pytest.raises(pgpu.PgpuError, match=reason):
        pgpu.strength(net)


@pytest.mark.parametrize(
    ("header", "curve", "options", "length"),
    [
        ("Longitude,Latitude", "", {}, METRES_PER_DEGREE),
        ("Longitude (°E),Latitude [deg]", "", {}, METRES_PER_DEGREE),
        ("stop_lon,stop_lat", "", {}, METRES_PER_DEGREE),
        ("lon,lat", "", {"x_column": "lat", "y_column": "lon"}, METRES_PER_DEGREE),
        ("lon,lat", "", {"crs": "none"}, 359),
        ("x,y", "", {}, 359),
        ("x,y", "", {"crs": "EPSG:4326"}, METRES_PER_DEGREE),
        ("x,y", "SRID=4326;LINESTRING (179.5 0, 180 0, -179.5 0)", {}, METRES_PER_DEGREE),
    ],
)
def test_geographic_crs_detection(read, header, curve, options, length):
    net = read(f'u,v,geom\na,b,"{curve}"\n', f"id,{header}\na,179.5,0\nb,-179.5,0\n", **options)
    assert net.lengths == pytest.approx([length])


def test_osmnx_graph_matches_its_graphml_file(read):
    graph = nx.MultiDiGraph(crs="epsg:4326")
    graph.add_nodes_from((name, {"x": x, "y": y}) for name, (x, y) in SQUARE.items())
    graph.add_edge("a", "b", geometry=shapely.LineString([(0, 0), (1, 5), (2, 0)]))
    graph.add_edge("c", "a", geometry=shapely.LineString([(2, 2), (0, 3), (-1, 2), (0, 0)]))
    graph.add_edges_from(["ba", "bd"])
    converted = pgpu.Network.from_networkx(graph)
    assert converted.lengths.min() == pytest.approx(2 * METRES_PER_DEGREE)
    assert not pgpu.Network.from_networkx(graph, pos=SQUARE).geographic
    for _, _, attributes in graph.edges(data=True):
        attributes |= {name: str(value) for name, value in attributes.items()}
    saved = read("\n".join(nx.generate_graphml(graph)))
    assert saved.lengths.tolist() == converted.lengths.tolist()
    assert pgpu.crossings(saved) == pgpu.crossings(graph) == 0


STREETS = shapely.from_wkt(
    ["LINESTRING (0 0, 1 0, 2 0)", "MULTILINESTRING ((2 0, 3 0), (3 0, 4 0), (5 0, 6 0))"]
)


def write_layer(path, **options):
    layer_options = {
        "geometry_type": "MultiLineString",
        "crs": "EPSG:4326",
        "promote_to_multi": True,
    }
    pyogrio.raw.write(path, shapely.to_wkb(STREETS), [], [], **layer_options, **options)


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
def test_layer_nodes_are_line_endpoints(tmp_path, suffix):
    write_layer(tmp_path / f"streets{suffix}")
    net = pgpu.read(tmp_path / f"streets{suffix}")
    assert net.xy[:, 0].tolist() == [0, 2, 4, 5, 6]
    assert net.lengths / METRES_PER_DEGREE == pytest.approx([2, 2, 1])


@pytest.mark.parametrize(
    ("kind", "points", "length"),
    [
        (2, [0, 0, 3, 4, 6, 0], 10),
        (1002, [0, 0, 9, 3, 4, 8, 6, 0, 7], 10),
        (2002, [0, 0, 9, 3, 4, 8, 6, 0, 7], 10),
        (8, [0, 0, 3, 3, 6, 0], 3 * np.pi),
    ],
    ids=["plain", "heights", "measures", "an arc"],
)
def test_wkb_line_types_are_read(tmp_path, kind, points, length):
    line = struct.pack(f"<BII{len(points)}d", 1, kind, 3, *points)
    lines = np.array([line, shapely.LineString([(6, 0), (6, 2)]).wkb], object)
    pyogrio.raw.write(tmp_path / "a.gpkg", lines, [], [], geometry_type="Unknown", crs="EPSG:32631")
    net = pgpu.read(tmp_path / "a.gpkg")
    assert net.xy.tolist() == [[0, 0], [6, 0], [6, 2]]
    assert net.lengths == pytest.approx([length, 2], rel=1e-3)


def test_lines_join_at_antimeridian_and_empty_lines_are_skipped(read):
    def read_layer(*lines):
        shapes = [{"type": "LineString", "coordinates": line} for line in lines]
        features = [{"type": "Feature", "geometry": shape} for shape in shapes]
        return read(json.dumps({"type": "FeatureCollection", "features": features}))

    assert read_layer([[179, 0], [180, 0]], [[-180, 0], [-179, 0]]).nodes == 3
    assert read_layer([[0, 0], [1, 0]], [], [[5, 5]]).reading["features_skipped"] == 2


def test_geojson_may_be_compressed_and_contain_other_geometry(read):
    shapes = [shapely.geometry.mapping(each) for each in (shapely.Point(0, 0), STREETS[0])]
    features = [{"type": "Feature", "geometry": shape} for shape in (*shapes, None)]
    net = read(
        gzip.compress(json.dumps({"type": "FeatureCollection", "features": features}).encode())
    )
    assert net.lengths == pytest.approx([2 * METRES_PER_DEGREE])
    assert net.reading["features_skipped"] == 2


def test_line_split_at_antimeridian_is_one_edge(read):
    parts = [[[179, 0], [180, 0]], [[-180, 0], [-178, 0]]]
    net = read(json.dumps({"type": "MultiLineString", "coordinates": parts}))
    assert net.lengths == pytest.approx([3 * METRES_PER_DEGREE])
    with pytest.raises(pgpu.PgpuError, match="has no lines"):
        read(json.dumps({"type": "FeatureCollection", "features": []}))


def test_corrupt_geopackage_is_rejected(tmp_path):
    lines = shapely.to_wkb(shapely.linestrings(np.arange(8000).reshape(-1, 2, 2)))
    layer_options = {"geometry_type": "LineString", "crs": "EPSG:32631", "SPATIAL_INDEX": "NO"}
    pyogrio.raw.write(path := tmp_path / "a.gpkg", lines, [], [], **layer_options)
    data = bytearray(path.read_bytes())
    page = data.index(lines[1000]) // 4096 * 4096
    data[page : page + 4096] = bytes(4096)
    path.write_bytes(data)
    with pytest.raises(pgpu.PgpuError, match="cannot be read"):
        pgpu.read(path)


def test_multiple_layers_require_layer_option(tmp_path):
    for layer in ("roads", "rails"):
        write_layer(tmp_path / "a.gpkg", layer=layer)
    with pytest.raises(pgpu.PgpuError, match="--layer"):
        pgpu.read(tmp_path / "a.gpkg")
    assert pgpu.read(tmp_path / "a.gpkg", layer="rails").reading["other_layers"] == ["roads"]


def test_missing_gis_extra_gives_install_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyogrio.raw", None)
    with pytest.raises(pgpu.PgpuError, match=r'pip install "\.\[gis\]"'):
        read(json.dumps({"type": "FeatureCollection", "features": []}))


@pytest.mark.parametrize("variant", [".csv", ".graphml", ".npz", "networkx", "igraph"])
def test_curves_and_crs_survive_round_trip(tmp_path, variant):
    bends = [(0.1 + 0.2, 1 / 3), (1, 1)], [1, 1]
    net = pgpu.Network(
        edges=[(0, 1), (2, 1)], xy=[(0, 0), (2, 0), (0, 2)], bends=bends, crs="WGS84"
    )
    if variant.startswith("."):
        restored = pgpu.read(pgpu.write(net, tmp_path / f"a{variant}")[0])
    else:
        restored = getattr(pgpu.Network, f"from_{variant}")(getattr(net, f"to_{variant}")())
    assert restored.crs == "WGS84"
    assert restored.lengths == pytest.approx(net.lengths, rel=1e-15)


def test_xml_syntax_variants(read):
    text = """<?xml version='1.0' encoding='latin-1'?><!-- <node/> --><g:graphml xmlns:g="g">
    <g:key id="k" attr.name='x' for="node"><g:default>5</g:default></g:key><g:graph>
    <g:node note=' id="no" > ' id = 'é&amp;&#x41;'><g:data key="y"><![CDATA[ 1 ]]></g:data></g:node>
    <g:node
    id="b"><g:data key="k">2<!-- > -->5</g:data><g:data key="y">0</g:data></g:node>
    <g:edge target="b" source="é&amp;A" /></g:graph></g:graphml>"""
    net = read(text.encode("latin-1"))
    assert (net.ids, net.xy.tolist(), len(net.edges)) == (["é&A", "b"], [[5, 1], [25, 0]], 1)
