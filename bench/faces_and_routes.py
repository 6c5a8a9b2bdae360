"""Time faces, paths by length and percolation against Shapely and igraph, on prebuilt inputs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import shapely

import pgpu
from bench.measures import compare_with_peers, time_adaptively
from bench.spatial import make_street_grid
from bench.timing import Settings, Timing
from pgpu.graph.network import Network

_LARGE = 100_000


def _time_paths(name: str, net: Network) -> Iterator[Timing]:
    """Time searches from a sample of sources. Both libraries are linear in the source count."""
    graph, weights = net.to_igraph(), net.lengths.tolist()
    own_count, peer_count = (32, 3) if net.nodes > _LARGE else (512, 100)
    sources = np.random.default_rng(1).choice(net.nodes, peer_count).tolist()
    search_seconds = time_adaptively(lambda: graph.closeness(sources, weights=weights))
    brandes_seconds = time_adaptively(lambda: graph.betweenness(weights=weights, sources=sources))
    note = f"peer scaled from {peer_count} sources"
    for function, seconds, target in [
        (pgpu.betweenness, brandes_seconds, 3),
        (pgpu.path_length, search_seconds, 2),
    ]:
        function(make_street_grid(9), 2, weight="length")
        own_seconds = time_adaptively(partial(function, net, own_count, weight="length"))
        description = f"{function.__name__} by length from {own_count} sources, {name}"
        peer_seconds = seconds * own_count / peer_count
        yield Timing(description, own_seconds, "igraph", peer_seconds, target, note)
    pgpu.diameter(make_street_grid(9), weight="length")
    own_seconds = time_adaptively(partial(pgpu.diameter, net, weight="length"))
    scale = net.nodes / peer_count
    yield Timing(
        f"diameter by length, {name}", own_seconds, "igraph", search_seconds * scale, 2, note
    )
    if net.nodes <= _LARGE:
        pgpu.compute_edge_betweenness(make_street_grid(9))
        own_seconds = time_adaptively(partial(pgpu.compute_edge_betweenness, net))
        peer_seconds = time_adaptively(lambda: graph.edge_betweenness(sources=sources)) * scale
        yield Timing(
            f"edge betweenness in hops, {name}", own_seconds, "igraph", peer_seconds, 2, note
        )


def _time_linear_measures(name: str, net: Network) -> Iterator[Timing]:
    polygonize = partial(shapely.polygonize, shapely.linestrings(net.positions()[net.edges]))
    yield compare_with_peers(
        f"faces, {name}", partial(pgpu.find_faces, net), {"Shapely": polygonize}, 10
    )
    pgpu.simulate_percolation(net)
    seconds = time_adaptively(partial(pgpu.simulate_percolation, net))
    note = f"{seconds / len(net.edges) * 1e9:.0f} ns an edge"
    yield Timing(f"percolation in one order, {name}", seconds, note=note)


def collect_timings(settings: Settings) -> Iterator[Timing]:
    networks = {
        "n = 10,000, χ = 0": pgpu.grow(pgpu.PlanarGrowth(10_000)),
        "Delaunay, n = 10,000": pgpu.grow(pgpu.Delaunay(10_000)),
        "100 × 100 roads": make_street_grid(100),
        "n = 300,000, χ = 0": pgpu.grow(pgpu.PlanarGrowth(300_000)),
        "548 × 548 roads": make_street_grid(548),
    }
    for name, net in networks.items():
        yield from _time_linear_measures(name, net)
        yield from _time_paths(name, net)
