"""Time the spatial measures against igraph and NetworKit. All start from the edge list."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import igraph
import networkit as nk
import numpy as np

import pgpu
from bench.measures import Call, compare_with_peers, make_lattice, time_adaptively, to_networkit
from bench.timing import Settings, Timing, measure_seconds
from pgpu.graph.network import Network
from pgpu.measures import get_measure
from pgpu.measures.betweenness.brandes import LANES, allocate_workspace
from pgpu.measures.betweenness.totals import _accumulate_components
from pgpu.measures.paths.detour import SOURCES
from pgpu.measures.paths.preprocessing import peel_trees, renumber_graph

_LARGE = 100_000


def _to_igraph(net: Network) -> igraph.Graph:
    return igraph.Graph(net.nodes, zip(*net.edges.T.tolist(), strict=True))  # Its quickest way.


def _compute_lengths(net: Network) -> np.ndarray:
    xy = net.positions()
    return np.hypot(*(xy[net.edges[:, 0]] - xy[net.edges[:, 1]]).T)


def make_street_grid(side: int, edge_fraction: float = 0.8) -> Network:
    """Return a jittered square grid that has `edge_fraction` of its edges."""
    rng, edges = np.random.default_rng(1), make_lattice(side, side).edges
    xy = np.column_stack(np.divmod(np.arange(side**2), side)) + rng.random((side**2, 2)) / 2
    return Network(edges=edges[rng.random(len(edges)) < edge_fraction], xy=xy)


def _select_sources(net: Network) -> list[int]:
    return np.linspace(0, net.nodes - 1, 8 if net.nodes > _LARGE else 200, dtype=int).tolist()


def _extrapolate_betweenness(net: Network) -> float:
    """Estimate the time of exact betweenness from four ranges of sources across the run."""
    peeled = peel_trees(net)
    layout = renumber_graph(peeled.edges, peeled.weights)
    workspace, totals, lanes = (
        allocate_workspace(layout),
        np.zeros(net.nodes + 1),
        np.empty(LANES, np.int32),
    )
    core, elapsed, done = layout.order[: layout.components[-1, 1]], 0.0, 0
    for fraction in (0.1, 0.4, 0.6, 0.9):
        pending_weights = layout.weights.copy()
        pending_weights[core[: int(fraction * len(core))]] = 0
        before = np.count_nonzero(pending_weights[core])
        elapsed += measure_seconds(
            partial(_accumulate_components, layout, pending_weights, lanes, workspace, totals),
            1,
            warm_up=False,
        )
        done += int(before - np.count_nonzero(pending_weights[core]))
    return elapsed * len(core) / done


def _time_betweenness(name: str, net: Network) -> Timing:
    graph, sources = _to_igraph(net), _select_sources(net)
    peer = time_adaptively(lambda: graph.betweenness(sources=sources)) * net.nodes / len(sources)
    pgpu.betweenness(make_street_grid(5))
    large = net.nodes > _LARGE
    own_seconds = (
        _extrapolate_betweenness(net) if large else time_adaptively(partial(pgpu.betweenness, net))
    )
    note = f"peer scaled from {len(sources)} sources" + ", and pgpu from about 250" * large
    return Timing(f"exact betweenness, {name}", own_seconds, "igraph", peer, 5, note)


def _time_detour(name: str, net: Network) -> Timing:
    graph, lengths, sources = _to_igraph(net), _compute_lengths(net), _select_sources(net)
    nk_graph = nk.Graph(net.nodes, weighted=True)
    nk_graph.addEdges((lengths, tuple(np.ascontiguousarray(net.edges.T, np.uint64))))
    weights = lengths.tolist()
    search = nk.distance.Dijkstra
    peers: dict[str, Call] = {  # Closeness finds the paths without listing them.
        "igraph": lambda: graph.closeness(sources, weights=weights),
        "NetworKit": lambda: [search(nk_graph, s, storePaths=False).run() for s in sources],
    }
    count = 64 if net.nodes > _LARGE else SOURCES
    timing = compare_with_peers(
        f"detour from {count} sources, {name}", partial(pgpu.detour, net, count), peers
    )
    note = f"peer scaled from {len(sources)} sources, for the routes alone"
    return replace(
        timing, peer_seconds=(timing.peer_seconds or 0) * count / len(sources), note=note
    )


def _compute_igraph_by_degree(net: Network) -> object:
    graph = _to_igraph(net)
    degrees = np.array(graph.degree())
    by_node = (
        graph.transitivity_local_undirected(mode="zero"),
        graph.strength(weights=_compute_lengths(net)),
    )
    return graph.knn()[1], [np.bincount(degrees, each) for each in by_node]


def _compute_igraph_robustness(net: Network) -> object:
    """Find the components at ten points of the curve, since neither peer has the whole curve."""
    graph = _to_igraph(net)
    order = np.argsort(graph.degree())
    parts = (order[: net.nodes * tenths // 10].tolist() for tenths in range(1, 11))
    return [max(graph.induced_subgraph(part).connected_components().sizes()) for part in parts]


def _time_linear_measures(name: str, net: Network) -> Iterator[Timing]:
    exact = nk.distance.DiameterAlgo.EXACT
    peers: dict[str, dict[str, Call]] = {
        "by_degree": {"igraph": partial(_compute_igraph_by_degree, net)},
        "diameter": {"NetworKit": lambda: nk.distance.Diameter(to_networkit(net), exact).run()},
        "cores": {
            "igraph": lambda: _to_igraph(net).coreness(),
            "NetworKit": lambda: nk.centrality.CoreDecomposition(to_networkit(net)).run(),
        },
    }
    for measure, peer_calls in peers.items():
        yield compare_with_peers(
            f"{measure}, {name}", partial(getattr(pgpu, measure), net), peer_calls
        )
    own_call: Call = partial(pgpu.robustness, net, "degree")
    timing = compare_with_peers(
        f"robustness, {name}", own_call, {"igraph": partial(_compute_igraph_robustness, net)}
    )
    yield replace(timing, note="the whole curve, against ten of its points")
    own_call = partial(get_measure("lengths").evaluate, net, 1)
    timing = compare_with_peers(
        f"lengths, {name}", own_call, {"NumPy": partial(_compute_lengths, net)}
    )
    yield replace(timing, target=None, note="with the distribution; neither peer has lengths")


def collect_timings(settings: Settings) -> Iterator[Timing]:
    nk.setNumberOfThreads(1)
    networks = {
        "n = 10,000, χ = 0": pgpu.grow(pgpu.PlanarGrowth(10_000)),
        "n = 10,000, χ = 1": pgpu.grow(pgpu.PlanarGrowth(10_000, chi=1)),
        "100 × 100 roads": make_street_grid(100),
        "100 × 100 grid": make_street_grid(100, edge_fraction=1),
        "n = 300,000, χ = 0": pgpu.grow(pgpu.PlanarGrowth(300_000)),
        "548 × 548 roads": make_street_grid(548),
    }
    for name, net in networks.items():
        yield _time_betweenness(name, net)
        yield _time_detour(name, net)
        yield from _time_linear_measures(name, net)
