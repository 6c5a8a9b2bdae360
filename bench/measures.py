"""Time the topological measures against the faster of igraph and NetworKit, on prebuilt graphs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import igraph
import networkit as nk
import numpy as np

import pgpu
from bench.timing import Settings, Timing, measure_seconds
from pgpu.graph.network import Network
from pgpu.measures.paths.path_length import SOURCES

type Call = Callable[[], object]


def to_networkit(net: Network) -> Any:
    graph = nk.Graph(net.nodes)
    graph.addEdges(tuple(np.ascontiguousarray(net.edges.T, np.uint64)))
    return graph


def _to_igraph(net: Network) -> Any:
    return igraph.Graph(net.nodes, net.edges)


def time_adaptively(function: Call) -> float:
    """Return the median time of many calls if `function` is fast, or of one call if it is slow."""
    first = measure_seconds(function, runs=1, warm_up=False)
    return (
        first
        if first > 1
        else measure_seconds(function, runs=int(min(99, 1 + 0.3 / first)), warm_up=False)
    )


def compare_with_peers(
    name: str, own_call: Call, peers: dict[str, Call], target: float = 2
) -> Timing:
    own_call()
    best, peer = min((time_adaptively(function), peer) for peer, function in peers.items())
    return Timing(name, time_adaptively(own_call), peer, best, target)


def _time_local_measures(name: str, net: Network) -> Iterator[Timing]:
    ig_graph, nk_graph = _to_igraph(net), to_networkit(net)

    def compute_nk_assortativity() -> float:
        degrees = nk.centrality.DegreeCentrality(nk_graph).run().scores()
        return nk.correlation.Assortativity(nk_graph, degrees).run().getCoefficient()

    peers: dict[str, dict[str, Call]] = {
        "components": {
            "igraph": lambda: len(ig_graph.connected_components()),
            "NetworKit": lambda: (
                nk.components.ConnectedComponents(nk_graph).run().numberOfComponents()
            ),
        },
        "clustering": {
            "igraph": lambda: ig_graph.transitivity_avglocal_undirected(mode="zero"),
            "NetworKit": lambda: nk.centrality.LocalClusteringCoefficient(nk_graph, True).run(),
        },
        "assortativity": {
            "igraph": lambda: ig_graph.assortativity_degree(directed=False),
            "NetworKit": compute_nk_assortativity,
        },
    }
    # A peer's graph already holds the degrees and the neighbours, which pgpu's time includes.
    build_seconds = min(time_adaptively(partial(make, net)) for make in (_to_igraph, to_networkit))
    for measure, peer_calls in peers.items():
        timing = compare_with_peers(
            f"{measure}, {name}", partial(getattr(pgpu, measure), net), peer_calls
        )
        speedup = (build_seconds + (timing.peer_seconds or 0)) / timing.seconds
        yield replace(timing, note=f"{speedup:.3g}× if the peer also starts from the edge list")


def _time_exact_paths(name: str, net: Network, target: float = 2) -> Timing:
    ig_graph, nk_graph = _to_igraph(net), to_networkit(net)
    peers: dict[str, Call] = {"igraph": ig_graph.average_path_length}
    if net.nodes < 5000:  # It keeps every distance, and is the slower of the two.
        peers["NetworKit"] = lambda: nk.distance.APSP(nk_graph).run()
    return compare_with_peers(
        f"exact path length, {name}", partial(pgpu.path_length, net), peers, target
    )


def _time_sampled_paths(name: str, net: Network) -> Timing:
    ig_graph, nk_graph = _to_igraph(net), to_networkit(net)
    sources = np.linspace(0, net.nodes - 1, 16, dtype=int).tolist()
    peers: dict[str, Call] = {
        "igraph": lambda: ig_graph.closeness(sources),
        "NetworKit": lambda: [
            nk.distance.BFS(nk_graph, s, storePaths=False).run() for s in sources
        ],
    }
    timing = compare_with_peers("", partial(pgpu.path_length, net, SOURCES), peers)
    scaled = (timing.peer_seconds or 0) * SOURCES / len(sources)
    description = f"path length from {SOURCES} sources, {name}"
    return Timing(
        description,
        timing.seconds,
        timing.peer,
        scaled,
        2,
        f"peer scaled from {len(sources)} sources",
    )


def make_lattice(*sides: int, circular: bool = False) -> Network:
    return Network(edges=np.array(igraph.Graph.Lattice(sides, circular=circular).get_edgelist()))


def collect_timings(settings: Settings) -> Iterator[Timing]:
    nk.setNumberOfThreads(1)

    def grow_network(n: int, m: float, chi: float = 0) -> tuple[str, Network]:
        return f"n = {n:,}, m = {m}, χ = {chi}", pgpu.grow(pgpu.PlanarGrowth(n, m, chi), seed=11)

    for m, chi in [(1, 0), (1.3, 0), (2, 0), (2, 0.5), (2, 1), (3, 0), (3, 0.97)]:
        yield _time_exact_paths(*grow_network(10_000, m, chi), target=60)
    yield _time_exact_paths(*grow_network(137, 2))
    yield _time_exact_paths(*grow_network(1_000, 1.7))
    yield _time_exact_paths("100 × 100 grid", make_lattice(100, 100))
    yield _time_exact_paths("3 × 3,000 strip", make_lattice(3, 3000))
    yield _time_exact_paths("ring of 10,000", make_lattice(10_000, circular=True))
    large = grow_network(300_000, 2.4)
    yield _time_sampled_paths(*large)
    yield _time_sampled_paths("500 × 500 grid", make_lattice(500, 500))
    apollonian = "Apollonian, n = 1,000,000", pgpu.grow(pgpu.Apollonian(10**6, beta=0.4))
    for name, net in [
        grow_network(137, 2),
        grow_network(10_000, 2),
        grow_network(10_000, 1.3, 1),
        large,
        apollonian,
    ]:
        yield from _time_local_measures(name, net)
