import doctest
import pickle
from fractions import Fraction

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import pgpu
from pgpu.geometry import plane as module
from tests.naive.crossings import intersect_segments


def list_visible_naively(plane, position):
    """Return the visible nodes in rational arithmetic, or None if `position` is occupied."""
    p, *points = (tuple(map(Fraction, xy)) for xy in [position, *plane.xy.tolist()])
    obstacles = [(points[a], points[b]) for a, b in plane.edges] + [(q, q) for q in points]
    if any(intersect_segments(p, p, *ends) for ends in obstacles):
        return None
    return [
        node
        for node, q in enumerate(points)
        if all(intersect_segments(p, q, *ends) <= {q} for ends in obstacles)
    ]


def get_state(plane):
    return plane.xy.tolist(), plane.edges.tolist(), plane.degrees.tolist()


@given(st.sampled_from([2, 4, 8, 2**30]), st.sampled_from([0, 6, 14]), st.integers(0, 2**32))
def test_visibility_and_errors_match_the_definition(side, collinear_count, seed):
    rng, plane = np.random.default_rng(seed), pgpu.Plane()
    positions = rng.integers(0, side + 1, (14, 2)) / side
    positions[:collinear_count, 1] = [positions[:collinear_count, 0], 0, 0.5][seed % 3]
    for x, y in positions.tolist():
        expected, before = list_visible_naively(plane, (x, y)), get_state(plane)
        assert plane.is_free(x, y) == (expected is not None)
        if expected is None:
            for call in plane.visible, plane.add:
                with pytest.raises(pgpu.ParameterError, match=r"is on (node|an edge)"):
                    call(x, y)
            continue
        assert plane.visible(x, y).tolist() == expected
        for hidden in set(range(plane.nodes)) - set(expected):
            with pytest.raises(pgpu.ParameterError, match=f"hides node {hidden}$"):
                plane.add(x, y, [*expected[:1], hidden])
        assert get_state(plane) == before
        assert plane.add(x, y, rng.permutation(expected)[: rng.integers(4)]) == len(before[0])


@pytest.mark.parametrize("seed", range(12))
def test_visibility_along_a_long_row_matches_shapely(seed):
    # Views along the row cross hundreds of triangles, so they use the hierarchy of hulls.
    rng, plane, steps = np.random.default_rng(seed), pgpu.Plane((0, 512), (0, 512)), np.arange(400)
    row = np.c_[steps, 100 + steps * (seed % 2)]
    others = np.unique(rng.integers(0, 8, (2 + seed, 2)) * 64 + (0, 36), axis=0)
    positions = np.insert(row, rng.integers(0, 200, len(others)), others, axis=0)
    for x, y in (position for position in positions if plane.is_free(*position)):
        visible = plane.visible(x, y)
        if plane.nodes > 100 and plane.nodes % 20 == 0:
            obstacles = [*shapely.points(plane.xy), *shapely.linestrings(plane.xy[plane.edges])]
            rays = shapely.linestrings([((x, y), q) for q in plane.xy])
            pairs = shapely.STRtree(obstacles).query(rays, "intersects")
            is_clear = shapely.relate_pattern(
                rays[pairs[0]], np.take(obstacles, pairs[1]), "FF*******"
            )
            assert set(visible) == set(range(plane.nodes)) - set(pairs[0][~is_clear])
        is_off_row = y != 100 + x * (seed % 2)
        plane.add(x, y, rng.permutation(visible)[: 2 if is_off_row else int(rng.random() < 0.01)])


UNIFORM = np.random.default_rng(1).random((600, 2))
LAYOUTS = {
    "uniform": UNIFORM,
    "sorted": UNIFORM[UNIFORM[:, 0].argsort()],
    "clustered": 0.3 + UNIFORM**3 / 100,
    "rows": np.mgrid[:25, :24].reshape(2, -1).T / 32,
    "nearly a line": np.linspace((0, 0.1), (1, 0.4), 600),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("x", "y"), [((0, 1), (0, 1)), ((-7.3, 1e3), (5e6, 5e6 + 300.1))])
def test_visibility_matches_shapely_in_any_rectangle(layout, x, y):
    plane, rng = pgpu.Plane(x, y), np.random.default_rng(2)
    low, high = np.transpose([x, y])
    positions = low + LAYOUTS[layout] * (high - low)
    for position in positions:
        plane.add(*position, rng.permutation(plane.visible(*position))[:2])
    net = plane.network()
    lines = shapely.multilinestrings(net.xy[net.edges])
    assert lines.is_simple
    assert pgpu.crossings(net) == 0
    assert np.abs(net.xy - positions).max() <= (high - low).max() / 2**29
    assert ((low <= net.xy) & (net.xy <= high)).all()
    assert np.array_equal(plane.degrees, net.degrees)
    probe = low + (high - low) * (0.4321, 0.3456)
    visible = plane.visible(*probe)
    plane.add(*probe)
    segments = shapely.linestrings([(plane.xy[-1], q) for q in net.xy])
    assert np.array_equal(
        visible, np.flatnonzero(shapely.relate_pattern(segments, lines, "FF*******"))
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1.5, 0.5), "x must be a number from 0.0 to 1.0, got 1.5"),
        ((0.5, np.nan), "y must be a number from 0.0 to 1.0, got nan"),
        ((None, 0.5), "x must be a number"),
        ((1e-12, 0), "is on node 0"),
        ((0.5, 0.5), "is on an edge"),
        ((0.5, 0.1, [0, 2]), "among the 2 nodes so far, numbered from 0, got 2"),
        ((0.5, 0.1, [-1]), "got -1"),
        ((0.5, 0.1, [1, 0, 1]), "each node once, got 1 again"),
        ((0.5, 0.1, [0.5]), "node numbers"),
        ((0.5, 0.1, [True, False]), "node numbers"),
        ((0.5, 0.1, [[0], [0, 1]]), "node numbers"),
    ],
)
def test_invalid_add_raises_and_leaves_the_plane_unchanged(arguments, message):
    plane = pgpu.Plane()
    plane.add(1, 1, plane.add(0, 0))
    before = get_state(plane)
    with pytest.raises(pgpu.ParameterError, match=message):
        plane.add(*arguments)
    assert get_state(plane) == before
    assert plane.add(0.5, 0.1, [1, 0]) == 2


@pytest.mark.parametrize("y", [(1, 0), (0, 0), (0, np.inf), (np.nan, 1), 3, (0, 1e-12)])
def test_invalid_rectangle_raises(y):
    with pytest.raises(pgpu.ParameterError, match=r"^y must"):
        pgpu.Plane(y=y)


def test_views_are_read_only_and_copies_are_independent():
    plane = pgpu.Plane()
    plane.add(1, 1, plane.add(0, 0))
    net, copy = plane.network(), pickle.loads(pickle.dumps(plane))
    for view in plane.xy, plane.edges, plane.degrees:
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 1
    copy.add(0, 1, [0])
    assert (net.nodes, plane.nodes, copy.degrees.tolist()) == (2, 2, [2, 1, 1])


def test_docstring_examples_pass():
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed  # noqa: PT018
