"""Proper crossings, and crossings on the Earth."""

import itertools

import numpy as np
import pytest
import shapely

import pgpu
from pgpu.measures.crossings.count import find_crossing_points

EARTH = "EPSG:4326"


def make_degenerate_drawing(seed, nodes=14, edges=30):
    """Return positions and edges on a coarse lattice, where many edges touch or overlap."""
    rng = np.random.default_rng(seed)
    all_pairs = np.array(list(itertools.combinations(range(nodes), 2)))
    return rng.integers(-2, 3, (nodes, 2)).astype(float), rng.permutation(all_pairs)[:edges]


def project_to_sphere(xy, seed):
    """Apply a random inverse gnomonic projection, which maps lines to great circles."""
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    x, y, z = rotation @ np.column_stack([xy, np.ones(len(xy))]).T
    return np.degrees(np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]))


@pytest.mark.parametrize("seed", range(20))
def test_proper_crossings_match_shapely(seed):
    xy, edges = make_degenerate_drawing(seed)
    lines = shapely.linestrings(xy[edges])
    lines = lines[shapely.length(lines) > 0]
    expected = shapely.crosses(lines[:, None], lines).sum() // 2
    assert pgpu.proper_crossings(pgpu.Network(xy=xy, edges=edges)) == expected


@pytest.mark.parametrize("scale", [1, 1e-5])
@pytest.mark.parametrize("seed", range(10))
def test_arc_crossings_match_their_gnomonic_projection(seed, scale):
    xy, edges = make_degenerate_drawing(seed)
    plane = pgpu.Network(xy=xy, edges=edges)
    earth = pgpu.Network(xy=project_to_sphere(xy * scale, seed), edges=edges, crs=EARTH)
    assert pgpu.crossings(earth) == pgpu.crossings(plane) == len(find_crossing_points(earth))
    assert pgpu.proper_crossings(earth) == pgpu.proper_crossings(plane)


@pytest.mark.parametrize(
    ("xy", "points"),
    [
        ([(170, 0), (-170, 0), (0, -10), (0, 10)], []),
        ([(170, 0), (-170, 0), (175, -10), (175, 10)], [(175, 0)]),
        ([(-60, 60), (60, 60), (0, 55), (0, 65)], []),
    ],
)
def test_geographic_edge_is_the_shortest_arc(xy, points):
    net = pgpu.Network(xy=xy, edges=[(0, 1), (2, 3)], crs=EARTH)
    assert find_crossing_points(net) == pytest.approx(np.reshape(points, (-1, 2)))


def test_antipodal_edge_raises():
    with pytest.raises(pgpu.PgpuError, match="opposite sides"):
        pgpu.crossings(pgpu.Network(xy=[(0, 10), (180, -10)], edges=[(0, 1)], crs=EARTH))


def test_geographic_angles_account_for_latitude():
    # At 60° north a degree of longitude is about half a degree of latitude.
    xy = [(10, 60), (10.002, 60.001), (9.998, 60.001)]
    angles = pgpu.angles(pgpu.Network(xy=xy, edges=[(0, 1), (0, 2)], crs=EARTH))
    assert np.degrees(angles) == pytest.approx([90, 270], abs=0.1)


@pytest.mark.parametrize("crs", ["", EARTH])
@pytest.mark.parametrize(
    ("first", "second", "proper"),
    [
        ([(-1, 0), (1, 0)], [(0, -1), (0, 0), (1, 1)], 1),
        ([(-1, 0), (1, 0)], [(0, -1), (0, 0), (1, -1)], 0),
        ([(-1, 0), (0, 0), (1, 0)], [(0, -1), (0, 0), (0, 1)], 1),
        ([(-1, 0), (0, 0), (0, 1)], [(-1, 1), (0, 0), (1, 0)], 1),
        ([(-1, 0), (0, 0), (0, 1)], [(0, -1), (0, 0), (1, 0)], 0),
        ([(-1, 0), (0, 0), (0, 1)], [(0, 0), (1, 1), (2, 1)], 0),
        ([(-2, 0), (2, 0)], [(-1, -1), (0, 1), (1, -1)], 1),
    ],
)
def test_a_curve_may_pass_through_another_at_a_bend(first, second, proper, crs):
    for a, b in itertools.product([first, first[::-1]], [second, second[::-1]]):
        for p, q in ((a, b), (b, a)):
            bends = p[1:-1] + q[1:-1], [0] * (len(p) - 2) + [1] * (len(q) - 2)
            xy = [p[0], p[-1], q[0], q[-1]]
            net = pgpu.Network(xy=xy, edges=[(0, 1), (2, 3)], bends=bends, crs=crs)
            assert (pgpu.crossings(net), pgpu.proper_crossings(net)) == (1, proper)
