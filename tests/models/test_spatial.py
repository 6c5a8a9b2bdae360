"""The standard spatial models, against SciPy and against their definitions."""

import dataclasses
import hashlib
import itertools
import math
import threading
import tracemalloc

import numpy as np
import pytest
from scipy import spatial, stats
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

import pgpu
from pgpu.models.spatial import positions
from pgpu.models.spatial.geometric import find_close_pairs
from pgpu.models.spatial.preferential import sample_preferential_edges
from pgpu.models.spatial.proximity import find_delaunay_edges, find_skeleton_edges
from pgpu.models.spatial.waxman import sample_waxman_edges
from pgpu.runtime.cancellation import cancel_on

AREAS = {"square": 1, "disc": math.pi / 4, "triangle": math.sqrt(3) / 4}
MODEL_CLASSES = [
    pgpu.RandomGeometric,
    pgpu.Waxman,
    pgpu.Delaunay,
    pgpu.BetaSkeleton,
    pgpu.SpanningTree,
    pgpu.SpatialPreferential,
]
SIDE = 2**30


def to_edge_set(edges):
    edge_set = {(max(a, b), min(a, b)) for a, b in np.asarray(edges).tolist()}
    assert len(edge_set) == len(edges)
    return edge_set


def pack_points(lattice):
    lattice = np.asarray(lattice, np.int64)
    return lattice[:, 0] << 32 | lattice[:, 1]


def find_naive_skeleton(xy, beta):
    edges = []
    for a, b in itertools.combinations(range(len(xy)), 2):
        step = beta * (xy[b] - xy[a]) / 2
        others = np.delete(xy, [a, b], axis=0)
        distances = [((others - centre) ** 2).sum(1) for centre in (xy[a] + step, xy[b] - step)]
        if not (np.maximum(*distances) < (step**2).sum()).any():
            edges.append((a, b))
    return to_edge_set(edges)


@pytest.mark.parametrize("region", AREAS)
def test_models_share_positions_but_not_measure_streams(region):
    models = [model_class(200, region=region) for model_class in MODEL_CLASSES]
    models += [pgpu.Waxman(200, 3, 1, region=region), pgpu.BetaSkeleton(200, 2, region=region)]
    xy, *others = [pgpu.grow(model, seed=3, replicate=2).xy for model in models]
    assert all(np.array_equal(xy, other) for other in others)
    assert not np.array_equal(xy, pgpu.grow(models[0], seed=3, replicate=1).xy)
    assert len({model.key(3, 2, "search") for model in models}) == len(models)


def test_positions_are_uniform_in_their_region():
    x, y = pgpu.grow(pgpu.RandomGeometric(5000, 0, region="disc")).xy.T
    area_fractions = [4 * ((x - 0.5) ** 2 + (y - 0.5) ** 2)]
    x, y = pgpu.grow(pgpu.RandomGeometric(5000, 0, region="triangle")).xy.T
    width = 1 - 2 * y / math.sqrt(3)
    area_fractions += [width**2, 0.5 + (x - 0.5) / width]
    for values in area_fractions:
        assert 0 <= values.min() <= values.max() <= 1
        assert stats.kstest(values, "uniform").pvalue > 1e-3


def test_coincident_positions_are_drawn_again(monkeypatch):
    keys, draw_points = [], positions._draw_points

    def draw_duplicate_once(key, region, points, xy):
        draw_points(key, region, points, xy)
        if not keys:
            points[7] = points[2]
        keys.append(key)

    monkeypatch.setattr(positions, "_draw_points", draw_duplicate_once)
    assert len(set(positions.draw_positions(10, "square", 1).points)) == 10
    assert len(set(keys)) == 2


@pytest.mark.parametrize("region", AREAS)
@pytest.mark.parametrize(("n", "degree"), [(2, 1), (9, 500), (90, 0), (300, 70), (5000, 6)])
def test_random_geometric_equals_scipy(n, degree, region):
    model = pgpu.RandomGeometric(n, degree, region=region)
    net = pgpu.grow(model)
    radius = math.sqrt(degree * AREAS[region] / (math.pi * (n - 1)))
    assert to_edge_set(net.edges) == to_edge_set(list(spatial.KDTree(net.xy).query_pairs(radius)))
    assert len(net.edges) <= model.max_edges


def test_radius_is_inclusive_and_edge_array_grows():
    points = pack_points([(0, 0), (3, 4), (6, 8), (6, 9)])
    assert to_edge_set(find_close_pairs(points, 25, capacity=1)) == {(1, 0), (2, 1), (3, 2)}


@pytest.mark.parametrize("region", AREAS)
def test_delaunay_equals_scipy(region):
    for n, seed in [(5000, 1), *itertools.product((3, 4, 7, 70), range(10))]:
        net = pgpu.grow(pgpu.Delaunay(n, region=region), seed=seed)
        triangles = spatial.Delaunay(net.xy).simplices.tolist()
        expected = {pair for each in triangles for pair in itertools.combinations(sorted(each), 2)}
        assert to_edge_set(net.edges) == to_edge_set(list(expected))


def test_delaunay_handles_collinear_and_cocircular_points():
    rng = np.random.default_rng(1)
    line = rng.permutation(30)
    edges = find_delaunay_edges(pack_points(np.column_stack([line, line])))
    assert to_edge_set(line[edges]) == {(k + 1, k) for k in range(29)}
    for spacing in (1, (SIDE - 1) // 11):
        lattice = rng.permutation(list(itertools.product(range(12), repeat=2)))
        edges = find_delaunay_edges(pack_points(spacing * lattice))
        squared_lengths = (np.diff(lattice[edges], axis=1) ** 2).sum(axis=(1, 2))
        assert np.bincount(squared_lengths).tolist() == [0, 2 * 11 * 12, 11 * 11]
        assert pgpu.crossings(pgpu.Network(edges=edges, xy=lattice)) == 0


@pytest.mark.parametrize(("shift", "diagonal"), [(1, (3, 1)), (-1, (2, 0))])
def test_delaunay_is_exact_for_nearly_cocircular_points(shift, diagonal):
    # Points 1, 2 and 3 are on a circle about the origin. Point 0 is off it by one part in 10¹⁷.
    x, y = 2 * 16_001**2 - 1, 2 * 16_001
    first, on_circle = ((x + 1, 1), (x + 1, 0)) if shift > 0 else ((x + 1, 0), (x, y))
    assert sum(v * v for v in first) - sum(v * v for v in on_circle) == shift
    a, b = on_circle
    corners = np.array([first, (-b, a), (-a, -b), (b, -a)]) + SIDE // 2
    for order in map(np.array, itertools.permutations(range(4))):
        edges = to_edge_set(order[find_delaunay_edges(pack_points(corners[order]))])
        assert edges == {(1, 0), (2, 1), (3, 2), (3, 0), diagonal}


@pytest.mark.parametrize("region", AREAS)
@pytest.mark.parametrize("beta", [1, 1.3, 2])
def test_skeleton_equals_definition(beta, region):
    for n in (2, 3, 90):
        net = pgpu.grow(pgpu.BetaSkeleton(n, beta, region=region))
        assert to_edge_set(net.edges) == find_naive_skeleton(net.xy, beta)


@pytest.mark.parametrize("beta", [1.5, 2])
def test_skeleton_ignores_nodes_on_lune_boundary(beta):
    lattice = np.random.default_rng(2).permutation(list(itertools.product(range(12), repeat=2)))[
        :60
    ]
    edges = find_skeleton_edges(pack_points(lattice * (SIDE // 12)), beta)
    assert to_edge_set(edges) == find_naive_skeleton(lattice, beta)


def test_relative_neighbourhood_graph_equals_kd_tree_search():
    delaunay = pgpu.grow(pgpu.Delaunay(3000))
    p, q = delaunay.xy[delaunay.edges.T]
    tree, radii = spatial.KDTree(delaunay.xy), np.hypot(*(p - q).T) * (1 - 1e-12)
    discs = zip(tree.query_ball_point(p, radii), tree.query_ball_point(q, radii), strict=True)
    expected = delaunay.edges[[set(near_p).isdisjoint(near_q) for near_p, near_q in discs]]
    assert to_edge_set(pgpu.grow(pgpu.BetaSkeleton(3000, 2)).edges) == to_edge_set(expected)


@pytest.mark.parametrize("region", AREAS)
@pytest.mark.parametrize("n", [2, 3, 500])
def test_spanning_tree_equals_scipy(n, region):
    net = pgpu.grow(pgpu.SpanningTree(n, region=region))
    expected = minimum_spanning_tree(squareform(pdist(net.xy))).nonzero()
    assert to_edge_set(net.edges) == to_edge_set(np.transpose(expected))


@pytest.mark.parametrize(
    ("beta", "scale", "reach"), [(1, 0.08, None), (0.5, 0.08, 1), (0.3, 0.1, 0), (0.01, 5, None)]
)
def test_waxman_pairs_have_exact_probabilities(beta, scale, reach):
    n, trial_count = 80, 2000
    points, xy, _ = positions.draw_positions(n, "square", 1)
    counts, edge_counts = np.zeros((n, n)), []
    for key in range(trial_count):
        edges = sample_waxman_edges(points, beta, scale * SIDE, key, n * n, reach)
        counts[edges[:, 1], edges[:, 0]] += 1
        edge_counts.append(len(edges))
    observed, p = counts[np.triu_indices(n, 1)], beta * np.exp(-pdist(xy) / scale)
    assert observed.sum() == sum(edge_counts)  # There are no loops or repeated edges.
    variances = trial_count * p * (1 - p)
    residuals = observed - trial_count * p
    is_common = variances > 10
    assert (
        1e-3 < stats.chi2.sf((residuals**2 / variances)[is_common].sum(), is_common.sum()) < 0.999
    )
    for group in np.array_split(np.argsort(p), 10):
        assert abs(residuals[group].sum()) < 4 * math.sqrt(variances[group].sum())
    assert np.var(edge_counts) == pytest.approx((p * (1 - p)).sum(), rel=0.12)


@pytest.mark.parametrize("region", AREAS)
def test_waxman_edge_count_follows_mean_degree(region):
    n, beta = 4200, 0.2
    net = pgpu.grow(pgpu.Waxman(n, 20, beta, region=region))
    scale = math.sqrt(20 * AREAS[region] / (2 * math.pi * beta * (n - 1)))
    expected = beta * np.exp(-pdist(net.xy) / scale).sum()
    assert abs(len(to_edge_set(net.edges)) - expected) < 4 * math.sqrt(expected)


@pytest.mark.parametrize(("m", "decay"), [(1, 0), (2, 2), (3, 5), (2, 20)])
def test_preferential_targets_have_exact_probabilities(m, decay):
    # Each target's randomised quantile, given the earlier ones, is independent and uniform.
    rng, quantiles = np.random.default_rng(0), []
    for key in range(12):
        points, xy, _ = positions.draw_positions(500, "square", key)
        edges = sample_preferential_edges(points, m, decay, key)
        assert to_edge_set(edges[: math.comb(m + 1, 2)]) == to_edge_set(
            list(itertools.combinations(range(m + 1), 2))
        )
        degrees, distances = np.full(500, m), squareform(pdist(xy))
        for node, new_edges in enumerate(edges[math.comb(m + 1, 2) :].reshape(-1, m, 2), m + 1):
            weights = degrees[:node] * distances[node, :node] ** -decay
            ranks = distances[node, :node] if key % 2 else degrees[:node] + xy[:node, 0]
            for source, target in new_edges:
                assert source == node
                assert weights[target] > 0
                below = weights[ranks < ranks[target]].sum()
                quantiles.append((below + rng.random() * weights[target]) / weights.sum())
                weights[target] = 0
                degrees[target] += 1
    for half in np.reshape(quantiles, (6, 2, -1)).swapaxes(0, 1):
        assert stats.kstest(half.ravel(), "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    "model",
    [
        *(model_class(3) for model_class in MODEL_CLASSES),
        pgpu.Waxman(50, 0),
        pgpu.Waxman(50, 10_000, 1),
        pgpu.Waxman(500, 1e-300, 1e-9),
        pgpu.SpatialPreferential(2, 1),
        pgpu.SpatialPreferential(130, 100, 20),
    ],
    ids=lambda model: model.label,
)
def test_extreme_parameters_give_valid_networks(model):
    net = pgpu.grow(model)
    assert pgpu.Network(edges=net.edges, xy=net.xy).nodes == model.n
    assert len(net.edges) <= model.max_edges


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        (pgpu.Delaunay(), {"n": 1}, "n must"),
        (pgpu.Delaunay(), {"region": "torus"}, "region must"),
        (pgpu.BetaSkeleton(), {"beta": 0.9}, "beta must"),
        (pgpu.Waxman(), {"beta": 0}, "beta must"),
        (pgpu.Waxman(), {"n": 10**8, "mean_degree": 100}, "the limit is 1,000,000,000"),
        (pgpu.RandomGeometric(), {"mean_degree": math.inf}, "mean_degree must"),
        (pgpu.SpatialPreferential(), {"n": 5, "m": 5}, "m must be less than n = 5"),
        (pgpu.SpatialPreferential(), {"n": 10**8, "m": 50}, "the limit is 1,000,000,000"),
        (pgpu.SpatialPreferential(), {"decay": -1}, "decay must"),
    ],
)
def test_invalid_parameters_are_rejected(model, changes, message):
    with pytest.raises(pgpu.ParameterError, match=message):
        dataclasses.replace(model, **changes)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (pgpu.RandomGeometric(5000), "988fa67a6f360b95"),
        (pgpu.Waxman(5000), "7560346f3748ebd8"),
        (pgpu.Waxman(500, 3, 0.01, region="triangle"), "72af32875e8e9d2e"),
        (pgpu.Delaunay(5000), "e997690d6bdc2b32"),
        (pgpu.BetaSkeleton(5000, 1.5, region="disc"), "69f5ff8d691c3ce3"),
        (pgpu.SpanningTree(5000), "5fea10e9c50b6341"),
        (pgpu.SpatialPreferential(5000), "d642a10c8e61f592"),
        (pgpu.SpatialPreferential(500, 5, 7.5), "570a94f054374c58"),
    ],
)
def test_seed_keeps_its_network(model, expected):
    net = pgpu.grow(model)
    assert hashlib.sha256(net.xy.tobytes() + net.edges.tobytes()).hexdigest()[:16] == expected


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
def test_growth_is_cancellable(model_class):
    event = threading.Event()
    event.set()
    with cancel_on(event):
        model_class(300).build(1)
        pytest.fail("build ignored the cancellation")


@pytest.mark.parametrize(
    "model",
    [
        *(model_class(2**15) for model_class in MODEL_CLASSES),
        pgpu.BetaSkeleton(2**15, 1.01),
        pgpu.RandomGeometric(2**15, 0.1),
        pgpu.Waxman(2000, 300),
        pgpu.SpatialPreferential(2**11, 40),
    ],
    ids=lambda model: model.label,
)
def test_memory_estimate_is_a_close_upper_bound(model):
    dataclasses.replace(model, n=50).build(1)  # Load or compile the code.
    tracemalloc.start()
    try:
        model.build(1)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.memory() / 2 < peak_bytes < model.memory() + 2**16
