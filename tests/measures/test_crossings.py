import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import Delaunay

import pgpu
from pgpu.errors import UndefinedError
from pgpu.geometry.segments.exact import compute_orientation
from pgpu.geometry.segments.pairs import list_pairs
from pgpu.geometry.segments.plane_sweep import is_crossing_free
from pgpu.graph.curves import Bends
from pgpu.measures.crossings.count import find_crossing_points
from pgpu.measures.crossings.measure import CROSSINGS
from tests.naive.crossings import find_crossing_pairs

FLOATS = st.floats(allow_nan=False, allow_infinity=False)
EXTREMES = st.sampled_from([0.0, -0.0, 5e-324, -1e-310, 1e-160, 0.1, 1.0, 1e160, 1.7e308, -1.7e308])


def simplify_edges(pairs):
    pairs = np.sort(pairs, axis=1)
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def triangulate(xy):
    return simplify_edges(Delaunay(xy).simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))


def list_crossings(net):
    pairs = [tuple(sorted(p)) for batch in list_pairs(net.xy, net.edges) for p in batch.tolist()]
    assert len(pairs) == len(set(pairs)) == pgpu.crossings(net)
    return set(pairs)


def list_shapely_crossings(net):
    """Return the crossing pairs by Shapely. The nodes must have distinct positions."""
    lines = shapely.linestrings(net.xy[net.edges])
    e, f = shapely.STRtree(lines).query(lines, "intersects")
    e, f = e[e < f], f[e < f]
    is_crossing = (net.edges[e, :, None] != net.edges[f, None]).all(axis=(1, 2))
    is_crossing[~is_crossing] = ~shapely.touches(lines[e[~is_crossing]], lines[f[~is_crossing]])
    return set(zip(e[is_crossing].tolist(), f[is_crossing].tolist(), strict=True))


@st.composite
def drawings(draw, coordinates):
    xy = draw(st.lists(st.tuples(coordinates, coordinates), min_size=2, max_size=9))
    pairs = st.sampled_from(list(combinations(range(len(xy)), 2)))
    return pgpu.Network(xy=xy, edges=draw(st.lists(pairs, unique=True, max_size=10)))


@pytest.mark.parametrize(
    ("xy", "edges", "count"),
    [
        pytest.param([(0, 0), (2, 2), (0, 2), (2, 0)], [(0, 1), (2, 3)], 1, id="an X"),
        pytest.param([(0, 0), (2, 0), (1, 0), (1, 1)], [(0, 1), (2, 3)], 1, id="a T"),
        pytest.param([(0, 0), (2, 2), (1, 1), (3, 3)], [(0, 1), (2, 3)], 1, id="overlap"),
        pytest.param([(0, 0), (1, 1), (2, 2), (3, 3)], [(0, 1), (2, 3)], 0, id="in line, apart"),
        pytest.param([(0, 0), (1, 1), (2, 2)], [(0, 1), (1, 2)], 0, id="straight through"),
        pytest.param([(0, 0), (1, 1), (2, 2)], [(0, 1), (0, 2)], 1, id="overlap from one node"),
        pytest.param([(0, 0), (1, 1), (1, 1), (2, 0)], [(0, 1), (2, 3)], 1, id="one position"),
        pytest.param([(0, 0), (0, 0), (1, 1)], [(0, 1), (1, 2)], 0, id="no length"),
        pytest.param([(0, 0), (2, 2), (1, 1)], [(0, 1)], 0, id="isolated node on an edge"),
        pytest.param([(0, 0), (2, 0), (1, 5e-324), (1, 1)], [(0, 1), (2, 3)], 0, id="just short"),
    ],
)
def test_degenerate_cases_follow_the_documented_rules(xy, edges, count):
    assert pgpu.crossings(pgpu.Network(xy=xy, edges=edges)) == count


@given(st.lists(FLOATS | EXTREMES, min_size=4, max_size=4), st.floats(0, 1), st.integers(-1, 1))
@settings(max_examples=500)
def test_orientation_is_exact_for_nearly_collinear_points(ends, fraction, direction):
    ax, ay, bx, by = map(Fraction, ends)
    cx, cy = (float(p + Fraction(fraction) * (q - p)) for p, q in ((ax, bx), (ay, by)))
    cx = math.nextafter(cx, direction * 1e308) if direction else cx
    exact = (bx - ax) * (Fraction(cy) - ay) - (by - ay) * (Fraction(cx) - ax)
    assert np.sign(compute_orientation(*ends, cx, cy)) == (exact > 0) - (exact < 0)


@pytest.mark.parametrize(
    "coordinates",
    [st.integers(0, 3), st.integers(0, 5).map(lambda k: 0.1 * k), EXTREMES, FLOATS],
    ids=["coarse", "tenths", "extreme", "any"],
)
@given(data=st.data())
@settings(max_examples=150)
def test_small_drawings_match_the_definition(coordinates, data):
    net = data.draw(drawings(coordinates))
    assert list_crossings(net) == find_crossing_pairs(net.xy, net.edges)


@pytest.mark.parametrize("scale", [1, 0.1, 5e-324, 1e-200, 1e307, (1e300, 1e-300)])
def test_many_leaves_of_a_coarse_grid_match_the_definition(scale):
    rng = np.random.default_rng(1)
    xy = rng.integers(-6, 7, (90, 2)) * np.array(scale)
    hub = np.column_stack([np.zeros(89, int), np.arange(1, 90)])
    net = pgpu.Network(xy=xy, edges=simplify_edges(np.vstack([hub, rng.integers(0, 90, (70, 2))])))
    assert list_crossings(net) == find_crossing_pairs(net.xy, net.edges)


@pytest.mark.parametrize("seed", range(8))
def test_plane_sweep_detects_a_single_crossing_edge(seed):
    rng = np.random.default_rng(seed)
    xy = np.unique(rng.integers(0, 12 if seed % 2 else 2**30, (80, 2)), axis=0).astype(float)
    edges = triangulate(xy)
    edges = edges[rng.random(len(edges)) < 0.1 * (seed + 1)]
    assert is_crossing_free(xy, edges.astype(np.int32))
    for extra in rng.integers(0, len(xy), (60, 2)):
        net = pgpu.Network(xy=xy, edges=simplify_edges(np.vstack([edges, extra])))
        assert is_crossing_free(net.xy, net.edges) == (not list_shapely_crossings(net))


@pytest.mark.parametrize(("n", "chi"), [(3000, 0), (3000, 0.3), (1000, 0.9), (400, 1)])
def test_grown_networks_match_shapely(n, chi):
    net = pgpu.PlanarGrowth(n=n, chi=chi).build(1)
    assert list_crossings(net) == list_shapely_crossings(net)
    assert (pgpu.crossings(net) == 0) == (chi == 0)


def test_a_hub_on_a_grid_with_a_far_node_matches_shapely():
    xy = np.vstack([np.indices((21, 21)).reshape(2, -1).T, [(1e30, math.pi * 1e30)]])
    star = np.column_stack([np.full(442, 220), np.arange(442)])
    net = pgpu.Network(xy=xy, edges=simplify_edges(np.vstack([star, [(0, 100), (5, 441)]])))
    assert list_crossings(net) == list_shapely_crossings(net)


def test_convex_complete_graph_has_n_choose_4_crossings():
    x = np.arange(130.0)
    net = pgpu.Network(xy=np.column_stack([x, x**2]), edges=list(combinations(range(130), 2)))
    assert pgpu.crossings(net) == math.comb(130, 4)
    assert 500 <= len(find_crossing_points(net, 1000)) <= 1000


def test_pair_of_curved_edges_counts_at_most_once():
    def count_crossings(*bends):
        curve = Bends(np.array(bends, float), np.zeros(len(bends), int))
        xy = [(0, 0), (4, 0), (2, -1), (2, 1)]
        return pgpu.crossings(pgpu.Network(xy=xy, edges=[(0, 1), (2, 3)], bends=curve))

    assert count_crossings((2, 3)) == 0
    assert count_crossings((2, 0.5)) == 1
    assert count_crossings((3, 0.5), (1, -0.5)) == 1
    assert count_crossings((3, 3), (1, 3)) == 0  # It crosses only itself.


@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_crossing_points_are_the_intersections(scale):
    xy = np.array([(0, 0), (4, 4), (0, 2), (2, 0), (3, 3), (5, 5)]) * scale
    points = find_crossing_points(pgpu.Network(xy=xy, edges=[(0, 1), (2, 3), (4, 5)])) / scale
    np.testing.assert_allclose(np.sort(points, axis=0), [(1, 1), (3.5, 3.5)])


def test_edgeless_network_has_nan_crossings_per_edge_and_no_points():
    net = pgpu.Network(xy=[(0, 0)], edges=[])
    assert math.isnan(CROSSINGS.compute(net, 0)["crossings_per_edge"])
    assert find_crossing_points(net).shape == (0, 2)


@pytest.mark.parametrize("measure", [pgpu.crossings, pgpu.angles, pgpu.strength])
def test_missing_or_imprecise_positions_raise(measure):
    with pytest.raises(UndefinedError, match="no positions"):
        measure(pgpu.Network(edges=[(0, 1)]))
    with pytest.raises(UndefinedError, match="too fine"):
        measure(pgpu.Network(edges=[(0, 1)], xy=[(0, 0), (0, 0)], blurred="too fine"))
