"""Count crossings with pgpu and with Shapely's STRtree."""

import functools
import math
from collections.abc import Iterator

import numpy as np
import shapely

import pgpu
from bench.timing import Settings, Timing, measure_seconds
from pgpu.graph.network import Network
from pgpu.measures.crossings.measure import CROSSINGS


def make_road_network(edge_count: int) -> Network:
    """Return a street grid with about `edge_count` edges, jittered so that a few of them cross."""
    side = math.isqrt(edge_count // 2) + 1
    node = np.arange(side * side).reshape(side, side)
    rng = np.random.default_rng(edge_count)
    xy = np.indices((side, side)).reshape(2, -1).T + rng.normal(0, 0.25, (side * side, 2))
    streets = [np.column_stack([n[1:].ravel(), n[:-1].ravel()]) for n in (node, node.T)]
    return Network(xy=80 * xy + (5e5, 4e6), edges=rng.permutation(np.vstack(streets)))


def _count_with_strtree(net: Network) -> int:
    """Count crossings with Shapely, omitting overlaps between edges that share a node."""
    lines = np.asarray(shapely.linestrings(net.positions()[net.edges]))
    first, second = shapely.STRtree(lines).query(lines)
    first, second = first[first < second], second[first < second]
    disjoint = (net.edges[first, :, None] != net.edges[second, None]).all(axis=(1, 2))
    return int(shapely.intersects(lines[first[disjoint]], lines[second[disjoint]]).sum())


def _compare_with_shapely(description: str, net: Network) -> Timing:
    counts = []
    peer_seconds = measure_seconds(
        lambda: counts.append(_count_with_strtree(net)), runs=1, warm_up=False
    )
    assert counts == [pgpu.crossings(net)]
    own_seconds = measure_seconds(lambda: pgpu.crossings(net), warm_up=False)
    return Timing(
        f"Crossings, {description}",
        own_seconds,
        "Shapely",
        peer_seconds,
        2,
        f"{counts[0]:,} crossings",
    )


def collect_timings(settings: Settings) -> Iterator[Timing]:
    yield (million := _compare_with_shapely("10⁶ road edges", make_road_network(10**6)))
    for edge_count, name in ((10**5, "10⁵"), (10**7, "10⁷")):
        elapsed = measure_seconds(
            functools.partial(pgpu.crossings, make_road_network(edge_count)), 1, edge_count < 10**6
        )
        note = f"{elapsed / million.seconds:.3g} times the time of 10⁶"
        yield Timing(f"Crossings, {name} road edges", elapsed, note=note)
    for n, m, chi in (
        (137, 1.3, 0.4),
        (10**4, 2, 0),
        (10**4, 2, 0.5),
        (10**4, 3, 0.97),
        (1500, 2, 1),
    ):
        net = pgpu.PlanarGrowth(n, m, chi).build(5)
        yield _compare_with_shapely(f"n = {n:,}, m = {m}, χ = {chi}", net)
    yield _compare_with_shapely(
        "Apollonian, n = 10,000", pgpu.Apollonian(n=10**4, beta=0.4).build(5)
    )
    for model in (pgpu.PlanarGrowth(chi=1), pgpu.PlanarGrowth(10**6), pgpu.Apollonian(n=10**6)):
        elapsed = measure_seconds(functools.partial(pgpu.crossings, model.build(5)), warm_up=False)
        yield Timing(f"Crossings, {model.label}", elapsed)
    for n in 10**5, 10**6:
        net = pgpu.PlanarGrowth(n, chi=1).build(5)
        elapsed = measure_seconds(functools.partial(CROSSINGS.compute, net, 1), 1, n < 10**6)
        yield Timing(f"Sampled crossings, n = {n:,}, χ = 1", elapsed)
