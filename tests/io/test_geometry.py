"""Three dimensions, rows with both ends' coordinates, and lines that nearly meet."""

import json

import networkx as nx
import numpy as np
import pytest
import shapely

import pgpu
from pgpu.analysis.input_summary import format_input_rows, summarize_input
from pgpu.graph import snapping

STAIR_NODES = "id,x,y,z\na,0,0,0\nb,1,2,2\nc,1,2,9\n"
STAIR_FILES = {
    "node table": ("u,v\na,b\nb,c\n", STAIR_NODES),
    "points": ("u,v\na,b\nb,c\n", "id,p\na,POINT Z(0 0 0)\nb,POINT Z(1 2 2)\nc,POINT Z(1 2 9)\n"),
    "segments": ("X1,Y1,Z1,X2,Y2,Z2\n0,0,0,1,2,2\n1,2,2,1,2,9\n", None),
    "curves": ('wkt\n"LINESTRING Z (0 0 0,1 2 2)"\n"LINESTRING Z (1 2 2,1 2 9)"\n', None),
    "Pajek": ("*Vertices 3\n1 a 0 0 0\n2 b 1 2 2\n3 c 1 2 9\n*Edges\n1 2\n2 3\n", None),
}


@pytest.mark.parametrize("variant", STAIR_FILES)
def test_z_is_kept_unless_dropped(read, variant):
    net = read(*STAIR_FILES[variant])
    assert (net.z.tolist(), pgpu.strength(net)) == ([0, 2, 9], pytest.approx([3, 10, 7]))
    for measure in (pgpu.crossings, pgpu.proper_crossings, pgpu.angles):
        with pytest.raises(pgpu.errors.UndefinedError, match="three-dimensional; --z drop"):
            measure(net)
    projected = read(*STAIR_FILES[variant], z="drop")
    assert (projected.z, projected.lengths.sum()) == (None, pytest.approx(5**0.5))


def test_detour_uses_z(read):
    assert pgpu.detour(read(*STAIR_FILES["node table"])) == pytest.approx((2 + 10 / 86**0.5) / 3)


def test_swc_joins_each_point_to_its_parent(read):
    rows = ["# Two trees", "3 2 0 4 3 .5 1", "1 1 0 0 0 2 -1", "4 2 2 0 0 .5 1", "8 1 9 9 9 1 -1"]
    net = read("\n".join(rows), name="cell.SWC")
    assert (net.ids, net.degrees.tolist()) == (["3", "1", "4", "8"], [1, 2, 1, 0])
    assert net.lengths.tolist() == [5, 2]
    with pytest.raises(pgpu.PgpuError, match="row 2: unknown node '7'"):
        read("1 1 0 0 0 2 -1\n2 1 0 0 1 2 7\n", name="cell.swc")


def test_constant_z_is_a_plane_and_missing_z_is_reported(read):
    assert read("u,v\na,b\n", "id,x,y,z\na,0,0,4\nb,1,0,4\n").z is None
    net = read("u,v\na,b\n", STAIR_NODES + "d,1,1,\n")
    assert "no z for 1 of the 4 nodes" in net.blurred
    assert read("u,v\na,b\n", STAIR_NODES.replace("z", "h"), z_column="h").lengths == [3]


def test_curve_without_z_has_a_uniform_slope(read):
    net = read('u,v,wkt\na,b,"LINESTRING (3 1, 3 0, 0 0)"\n', "id,x,y,z\na,0,0,0\nb,3,1,3\n")
    assert (net.bends.points.tolist(), net.lengths) == ([[3, 0, 2.25]], pytest.approx([5]))
    assert net.drop_z().lengths == [4]


def test_graphs_keep_z():
    graph = nx.Graph(["ab"])
    nx.set_node_attributes(graph, {"a": (0, 0, 0), "b": (2, 3, 6)}, "pos")
    net = pgpu.Network.from_networkx(graph)
    assert pgpu.strength(net.to_networkx()) == pytest.approx([7, 7])
    assert pgpu.Network.from_igraph(net.to_igraph()).at_size(2).z.tolist() == [0, 6]
    assert pgpu.Network.from_networkx(net.to_networkx(), pos=("x", "y")).z is None
    with pytest.raises(pgpu.ParameterError, match=r"^z "):
        pgpu.Network(edges=[], xy=[(0, 0)], z=[1, 2])


def format_layer(*lines):
    return json.dumps({"type": "MultiLineString", "coordinates": lines})


def test_layer_is_projected_unless_heights_separate_ends(read):
    ramp = format_layer([[0, 0, 0], [4, 0, 3]])
    assert read(ramp, crs="none").lengths == [4]
    assert summarize_input(read(ramp))["z"] == "dropped"
    assert read(ramp, crs="none", z="keep").lengths == [5]
    overpass = format_layer(*([[0, 0, z], [x, z, z]] for x in (1, -1) for z in (0, 5)))
    with pytest.raises(pgpu.PgpuError, match=r"not z, as at \(0, 0\); give --z keep"):
        read(overpass)
    assert [pgpu.components(read(overpass, z=z)) for z in ("keep", "drop")] == [2, 1]


def test_rows_give_ids_and_both_ends_coordinates(read):
    net = read("from,to,from_lat,from_lon,to_lat,to_lon\np,q,0,0,0,1\nr,q,0,3,0,1\n")
    assert (net.ids, net.xy[:, 0].tolist()) == (["p", "r", "q"], [0, 3, 1])
    assert net.lengths == pytest.approx(np.radians([1, 2]) * 6378137)
    with pytest.raises(pgpu.PgpuError, match="does not end at the edge's nodes"):
        read("u,v,x1,y1,x2,y2\np,q,0,0,1,0\nq,r,50,0,51,0\nr,s,51,0,52,0\n")


def format_lines(lines):
    return "wkt\n" + "".join(f'"{shapely.LineString(line).wkt}"\n' for line in lines)


def test_near_ends_are_reported_and_snapped(read):
    lines = [[(0, 0), (20, 0), (20, 20)], [(20, 20.06), (20, 50)], [(8, 9), (8, 0.05)]]
    net = read(format_lines(lines))
    assert pgpu.components(net) == 3
    junctions = dict(format_input_rows(summarize_input(net)))["junctions"]
    assert junctions == "2 ends lie on or near other lines; --snap 0.3 joins them"
    assert pgpu.components(read(format_lines(lines), snap=0.055)) == 2
    net = read(format_lines(lines), snap=0.1)
    assert (pgpu.components(net), sorted(net.lengths)) == (1, pytest.approx([8, 9, 30, 32]))
    assert (net.reading["ends_snapped"], summarize_input(net)["ends_near_lines"]) == (2, 0)


@pytest.mark.parametrize("seed", range(5))
def test_snapping_undershoots_matches_noding_by_shapely(read, seed):
    rng = np.random.default_rng(seed)
    rungs = [
        [(x, row), (x, row + 1)]
        for row in range(4)
        for x in rng.choice(np.arange(1, 40), 6, replace=False) / 2
    ]
    rails = [[(0, row), (10, row), (20, row)] for row in range(5)]
    noded = shapely.get_parts(
        shapely.line_merge(shapely.node(shapely.MultiLineString(rails + rungs)))
    )
    shortened = np.array(rungs) + rng.uniform(0, 0.004, (len(rungs), 2, 1)) * [(0, 1), (0, -1)]
    net = read(format_lines([*rails, *shortened]), snap=0.01)
    assert sorted(net.lengths) == pytest.approx(sorted(shapely.length(noded)))
    assert (pgpu.components(net), pgpu.crossings(net)) == (1, 0)


def test_snapping_keeps_short_lines_and_respects_z_and_metres(read):
    chain = [[(k / 100, 0), ((k + 1) / 100, 0)] for k in range(50)]
    assert len(read(format_lines(chain), snap=0.015).edges) == 50
    bridge = format_lines([[(0, 0, 0), (9, 0, 0)], [(4, 0, 5), (4, 7, 5)]])
    assert [pgpu.components(read(bridge, snap=1, z=z)) for z in ("keep", "drop")] == [2, 1]
    # At 60° north, 1e-5 degrees of longitude is 0.56 m.
    river = format_lines([[(5, 59), (5, 61)], [(5.00001, 60), (6, 60)]])
    components = [pgpu.components(read(river, snap=snap, crs="EPSG:4326")) for snap in (0.5, 0.6)]
    assert components == [2, 1]


def test_streets_are_split_at_shared_vertices_but_not_at_bridges(read):
    avenues = [[(x, y) for y in range(5)] for x in (1, 2, 3)]
    streets = [[(x, y) for x in range(5)] for y in (1, 2, 3)]
    text = format_lines([*avenues, *streets, [(0, 0.5), (4, 0.5)]])
    net = read(text)
    junctions = dict(format_input_rows(summarize_input(net)))["junctions"]
    assert junctions == "lines share 9 vertices without a node; --snap 0.04 joins them"
    snapped = read(text, snap=0)
    assert (pgpu.components(net), pgpu.components(snapped)) == (7, 2)
    assert (sorted(snapped.lengths), pgpu.crossings(snapped)) == ([1] * 24 + [4], 3)
    star = read(format_lines([avenues[0], streets[0], [(1, 1), (9, 9)]]), snap=0)
    assert (star.degrees.max(), len(star.edges), star.loops) == (5, 5, 0)


def test_count_of_near_ends_is_a_lower_bound_above_the_limit(read, monkeypatch):
    net = read(format_lines([[(0, 0), (101, 0)], *([(x, 0), (x, 9)] for x in range(1, 101))]))
    assert summarize_input(net)["ends_near_lines"] == 100
    monkeypatch.setattr(snapping, "_MAX_COUNTED_ENDS", 5)
    summary = summarize_input(net)
    assert 5 <= summary["ends_near_lines"] < 100
    assert dict(format_input_rows(summary))["junctions"].startswith("at least ")
