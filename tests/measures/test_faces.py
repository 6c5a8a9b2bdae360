"""Faces, against Shapely's polygons and pyproj's geodesic areas."""

import math

import numpy as np
import pyproj
import pytest
import shapely

import pgpu
from pgpu.errors import UndefinedError
from pgpu.graph.network import Network
from pgpu.measures import get_measure
from tests.measures.graphs import make_ring

SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def polygonize(net):
    return shapely.get_parts(shapely.polygonize(shapely.linestrings(net.xy[net.edges])))


def assert_faces_equal(faces, areas, perimeters, side_counts, rtol=1e-9):
    for actual, expected in [
        (faces.area, areas),
        (faces.perimeter, perimeters),
        (faces.side_count, side_counts),
        (faces.shape_factor * faces.side_count, 4 * np.pi * areas / perimeters**2 * side_counts),
    ]:
        np.testing.assert_allclose(np.sort(actual), np.sort(expected), rtol=rtol)


def assert_matches_shapely(net):
    faces, polygons = pgpu.find_faces(net), polygonize(net)
    assert len(faces) == len(net.edges) - net.nodes + pgpu.components(net)
    ring_counts = shapely.get_num_interior_rings(polygons) + 1
    side_counts = shapely.get_num_coordinates(polygons) - ring_counts
    assert_faces_equal(faces, shapely.area(polygons), shapely.length(polygons), side_counts)


def drop_edges(net, fraction, seed):
    kept = np.random.default_rng(seed).random(len(net.edges)) >= fraction
    return Network(edges=net.edges[kept], xy=net.xy)


def make_triangulated_grid(side):
    index = np.arange(side**2).reshape(side, side)
    pairs = (index[1:], index[:-1]), (index[:, 1:], index[:, :-1]), (index[1:, 1:], index[:-1, :-1])
    edges = np.vstack([np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs])
    return Network(edges=edges, xy=np.column_stack(np.divmod(index.ravel(), side)))


@pytest.mark.parametrize("fraction", [0, 0.3, 0.55, 0.7, 1])
def test_thinned_networks_match_shapely(fraction):
    grid = make_triangulated_grid(25)
    far_grid = Network(edges=grid.edges, xy=grid.xy / 3 + 1e9)
    for seed in range(3):
        for net in (grid, far_grid, pgpu.grow(pgpu.PlanarGrowth(600, 2.5), seed=seed)):
            assert_matches_shapely(drop_edges(net, fraction, seed))


def test_nested_components_and_bridges_are_excluded():
    xy = np.vstack([SQUARE * 4, SQUARE * 3, SQUARE * 2, SQUARE])
    edges = np.vstack([*(make_ring(4).edges + 4 * k for k in range(4)), [(4, 8)]])
    assert_matches_shapely(net := Network(edges=edges, xy=xy))
    assert sorted(pgpu.find_faces(net).area) == [4, 12, 20, 28]


def test_a_curved_edge_is_one_side():
    bends = [(0, -2), (2, 0), (1.5, 0.5)], [0, 1, 1]
    faces = pgpu.find_faces(Network(edges=make_ring(4).edges, xy=SQUARE, bends=bends))
    assert (faces.area.tolist(), faces.side_count.tolist()) == ([6], [4])
    assert faces.perimeter == pytest.approx([4 + 4 * math.sqrt(2)])


def test_a_zero_length_leaf_is_ignored():
    net = Network(edges=[*make_ring(4).edges, (0, 4)], xy=[*SQUARE, SQUARE[0]])
    assert (pgpu.crossings(net), pgpu.find_faces(net).side_count.tolist()) == (0, [4])


@pytest.mark.parametrize(
    ("origin", "extent"), [((2.3, 48.8), 0.02), ((179.5, -60), 1), ((-20, 10), 30), ((0, 88), 1)]
)
def test_geographic_faces_match_geodesic_polygons(origin, extent):
    grid = drop_edges(make_triangulated_grid(8), 0.25, seed=1)
    lon_lat = (grid.xy / 7 * extent + origin + 180) % 360 - 180
    geod, expected = pyproj.Geod(ellps="WGS84"), []
    for polygon in polygonize(grid):
        assert not polygon.interiors
        nodes = (np.array(polygon.exterior.coords[:-1]) @ (8, 1)).astype(int)
        expected.append((*np.abs(geod.polygon_area_perimeter(*lon_lat[nodes].T)), len(nodes)))
    faces = pgpu.find_faces(Network(edges=grid.edges, xy=lon_lat, crs="EPSG:4326"))
    assert_faces_equal(faces, *np.transpose(expected), rtol=1e-7 + 2e-5 * extent)


def test_a_face_may_contain_a_pole():
    lon_lat = np.array([(0, 89), (120, 89), (-120, 89)])
    faces = pgpu.find_faces(Network(edges=make_ring(3).edges, xy=lon_lat, crs="EPSG:4326"))
    area, _ = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*lon_lat.T)
    assert faces.area == pytest.approx([area], rel=1e-5)


@pytest.mark.parametrize(
    ("xy", "crs", "reason"),
    [
        (SQUARE[[0, 2, 1, 3]], "", "cross"),
        ([(0, 0), (2, 0), (1, 1), (1, 0)], "", "touch"),
        ([(7, 0), (7, 2), (8, 1), (7, 1)], "EPSG:4326", "touch"),
        ([(0, 1), (90, 1), (180, 1), (-90, -1)], "EPSG:4326", "outer"),
        (None, "", "no positions"),
    ],
)
def test_undefined_faces_give_the_reason(xy, crs, reason):
    net = Network(edges=make_ring(4).edges, xy=xy, crs=crs)
    with pytest.raises(UndefinedError, match=reason):
        pgpu.find_faces(net)
    assert reason in get_measure("faces").evaluate(net, 1)["faces_note"]


@pytest.mark.parametrize("crs", ["", "EPSG:4326"])
@pytest.mark.parametrize("nodes", [0, 4])
def test_edgeless_network_has_no_face(nodes, crs):
    row = get_measure("faces").evaluate(Network(edges=[], xy=SQUARE[:nodes], crs=crs), 1)
    assert (row["faces"], math.isnan(row["mean_face_area"])) == (0, True)


def test_a_sweep_pools_the_faces_of_all_replicates():
    model = pgpu.PlanarGrowth(200)
    results = pgpu.sweep(model, 3, measures="faces", workers=1)
    replicates = [polygonize(net) for net in pgpu.ensemble(model, 3)]
    rows, polygons = results.rows(model), np.concatenate(replicates)
    assert rows.faces.tolist() == list(map(len, replicates))
    np.testing.assert_allclose(rows.mean_face_area, [shapely.area(p).mean() for p in replicates])
    areas, tail = shapely.area(polygons), results.curve(model, "face_area_distribution")
    np.testing.assert_allclose(tail.mean, (areas >= tail.x[:, None]).mean(axis=1))
    sides = results.curve(model, "face_sides_distribution")
    assert (sides.x * sides.mean).sum() == pytest.approx(
        np.average(rows.mean_face_sides, weights=rows.faces)
    )
    shapes = results.curve(model, "shape_factor_histogram")
    expected = np.mean(4 * np.pi * areas / shapely.length(polygons) ** 2)
    assert (shapes.x * shapes.mean).sum() == pytest.approx(expected, abs=0.002)
