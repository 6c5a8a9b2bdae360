"""Node and edge betweenness: exact, or estimated from random sources.

Pendant trees are peeled off first, and the pairs that a node's subtrees separate are counted
directly. Only the remaining 2-core is searched, with each node weighted by the size of its trees.
"""

import math
from collections.abc import Iterator

import numpy as np

from pgpu.graph.network import MAX_NODES, Graph, Network, as_network
from pgpu.measures.adjacency import list_half_edges
from pgpu.measures.betweenness.brandes import (
    LANES,
    BrandesWorkspace,
    accumulate_batched,
    accumulate_sequentially,
    allocate_workspace,
)
from pgpu.measures.betweenness.weighted import accumulate_routes, build_step_workspace
from pgpu.measures.paths.bit_parallel import MAX_SHALLOW_DEPTH
from pgpu.measures.paths.preprocessing import (
    Component,
    PeeledGraph,
    RenumberedGraph,
    get_component,
    peel_trees,
    renumber_graph,
    split_tree_edges,
)
from pgpu.measures.paths.routes import get_edge_weights
from pgpu.measures.traversal import run_bfs, run_multi_source_bfs
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.validation import MAX_SEED, validate_integer
from pgpu_kernels.draws import draw, scale_to_integer
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import int64

# The number of (source, arc) pairs that take about a tenth of a second.
WORK_PER_CALL = 60_000_000


def _count_tree_pairs(peeled: PeeledGraph) -> Floats:
    """Count, per node, the pairs that it separates with at least one node in its pendant trees."""
    weights, is_pendant = peeled.weights.astype(np.int64), peeled.parents >= 0
    same_subtree = np.zeros_like(weights)
    np.add.at(same_subtree, peeled.parents[is_pendant], weights[is_pendant] ** 2)
    descendants = weights - 1
    pairs = (descendants**2 - same_subtree) // 2 + descendants * (peeled.component_sizes - weights)
    return pairs.astype(float)


@jitable
def _is_bipartite(
    graph: RenumberedGraph, component: Component, workspace: BrandesWorkspace
) -> bool:
    (starts, neighbours), depths, bipartite = graph.adjacency, workspace.depths, True
    run_bfs(graph.adjacency, component.start, depths, workspace.queue)
    for node in range(component.start, component.stop):
        for arc in range(starts[node], starts[node + 1]):
            bipartite &= depths[neighbours[arc]] != depths[node]
    for node in range(component.start, component.stop):
        depths[node] = -1
    return bipartite


@jitable
def _select_nearby_sources(
    graph: RenumberedGraph,
    centre: int,
    pending: Ints,
    same_side: bool,
    sources: Ints,
    workspace: BrandesWorkspace,
) -> int:
    """Fill `sources` with nodes near `centre` that have pending weight, and return their number."""
    depths, queue, max_visited = workspace.depths, workspace.queue, 8 * LANES
    while True:
        queue[0], depths[centre], count = centre, 0, 0
        size = run_multi_source_bfs(graph.adjacency, int64(1), depths, queue, max_visited)
        for node in queue[:size]:
            if count < LANES and pending[node] and not (same_side and depths[node] % 2):
                sources[count] = node
                count += 1
            depths[node] = -1
        if count == LANES or size < max_visited:
            return count
        max_visited *= 4


@compiled_in_place
def _accumulate_sources(
    graph: RenumberedGraph,
    component: Component,
    sources: Ints,
    workspace: BrandesWorkspace,
    totals: Floats,
    batched: bool,
) -> None:
    if not (batched and accumulate_batched(graph, component, sources, workspace, totals)):
        accumulate_sequentially(graph, component, sources, workspace, totals)


@compiled_in_place
def _accumulate_components(
    graph: RenumberedGraph,
    pending: Ints,
    sources: Ints,
    workspace: BrandesWorkspace,
    totals: Floats,
) -> int:
    """Add to `totals` for about WORK_PER_CALL, and return the number of components completed.

    Returning early lets the caller check for cancellation.
    """
    work, starts = 0, graph.adjacency.starts
    for k in range(len(graph.components)):
        component = get_component(graph, k)
        # In a bipartite graph, sources on opposite sides never reach a node at the same level.
        same_side = component.stop - component.start > LANES and _is_bipartite(
            graph, component, workspace
        )
        for centre in graph.order[component.start : component.stop]:
            if pending[centre]:
                if work > WORK_PER_CALL:
                    return k
                work += LANES * (starts[component.stop] - starts[component.start])
                count = _select_nearby_sources(
                    graph, centre, pending, same_side, sources, workspace
                )
                for lane in range(LANES):
                    workspace.factors[lane] = pending[sources[lane]] if lane < count else 0
                for source in sources[:count]:
                    pending[source] = 0
                _accumulate_sources(graph, component, sources[:count], workspace, totals, count > 1)
    return len(graph.components)


@compiled_in_place
def _draw_integers(bound: int, key: int, first: int, sampled: Ints) -> None:
    for i in range(len(sampled)):
        sampled[i] = scale_to_integer(draw(key, first + i), bound)


class BetweennessSolver:
    """A preprocessed network. The cost of an exact result grows with `core_pair_count`."""

    def __init__(self, net: Network, weight: str | None = None) -> None:
        lengths = None if weight is None else get_edge_weights(net, weight)
        self._edges, self._peeled = net.edges, peel_trees(net)
        self._tree_pairs = _count_tree_pairs(self._peeled)
        graph = self._graph = renumber_graph(self._peeled.edges, self._peeled.weights)
        self.core_pair_count = int(((graph.components[:, 1] - graph.components[:, 0]) ** 2).sum())
        self._step_workspace = None
        if lengths is not None:
            is_core, _ = split_tree_edges(net.edges, self._peeled)
            core_edges = graph.new_indices.take(self._peeled.edges)
            self._step_workspace = build_step_workspace(graph, core_edges, lengths[is_core])

    def _map_to_nodes(self, totals: Floats) -> Floats:
        """Convert `totals` to betweenness. Nodes outside the 2-core have index −1, which is 0."""
        return self._tree_pairs + totals[self._graph.new_indices] / 2

    def _accumulate_all(self, workspace: BrandesWorkspace) -> Floats:
        graph, totals = self._graph, np.zeros(len(self._tree_pairs) + 1)
        if self._step_workspace:
            sources = graph.order[graph.order >= 0]
            factors = graph.weights[sources].astype(float)
            accumulate_routes(graph, self._step_workspace, workspace, sources, factors, totals)
            return totals
        pending, sources = graph.weights.copy(), np.empty(LANES, np.int32)
        while len(graph.components):
            check_cancelled()
            completed = _accumulate_components(graph, pending, sources, workspace, totals)
            graph = graph._replace(components=graph.components[completed:])
        return totals

    def compute_exact(self) -> Floats:
        if not self.core_pair_count:
            return self._tree_pairs
        return self._map_to_nodes(self._accumulate_all(allocate_workspace(self._graph)))

    def compute_exact_by_edge(self) -> Floats:
        self._accumulate_all(workspace := allocate_workspace(self._graph, by_edge=True))
        core_edges = self._graph.new_indices.take(self._peeled.edges)
        _, half_edges = list_half_edges(core_edges, len(self._tree_pairs))
        is_core, tree_pairs = split_tree_edges(self._edges, self._peeled)
        by_edge = tree_pairs.astype(float)
        by_edge[is_core] = np.bincount(half_edges >> 1, workspace.arc_totals) / 2
        return by_edge

    def _accumulate_sample(
        self, sampled: Ints, factor: float, workspace: BrandesWorkspace, totals: Floats
    ) -> None:
        graph = self._graph
        if self._step_workspace:
            factors = np.full(len(sampled), factor)
            accumulate_routes(graph, self._step_workspace, workspace, sampled, factors, totals)
            return
        component_indices = np.searchsorted(graph.components[:, 0], sampled, side="right") - 1
        for index in np.unique(component_indices):
            component = Component(*graph.components[index].tolist())
            members = sampled[component_indices == index]
            batched = component.depth <= MAX_SHALLOW_DEPTH
            for batch in [members] if batched else members[:, None]:
                check_cancelled()
                workspace.factors[:] = (np.arange(LANES) < len(batch)) * factor
                _accumulate_sources(graph, component, batch, workspace, totals, batched)

    def iter_estimates(self, sources: int, key: int) -> Iterator[tuple[int, Floats]]:
        """Yield (source count, estimate): independent and unbiased, from up to LANES sources each.

        Sources are drawn uniformly, with replacement, from the components that have a 2-core.
        """
        graph, workspace = self._graph, allocate_workspace(self._graph)
        cumulative_weights = graph.weights[: graph.components[-1, 1]].cumsum(dtype=np.int64)
        for first in range(0, sources, LANES):
            draws = np.empty(min(LANES, sources - first), np.int64)
            _draw_integers(int(cumulative_weights[-1]), key, first, draws)
            sampled = np.searchsorted(cumulative_weights, draws, side="right").astype(np.int32)
            totals = np.zeros(len(self._tree_pairs) + 1)
            self._accumulate_sample(
                sampled, cumulative_weights[-1] / len(sampled), workspace, totals
            )
            yield len(sampled), self._map_to_nodes(totals)


def betweenness(
    net: Graph, sources: int | None = None, seed: int = 1, *, weight: str | None = None
) -> Floats:
    """Return each node's betweenness centrality.

    That is the fraction of the shortest paths between two other nodes that pass through it, summed
    over the pairs. Each unordered pair counts once, as in igraph, and the sum is not normalised.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
    sources : int, optional
        The number of random sources for an unbiased estimate, used if that is less work than the
        exact result. By default the result is exact.
    seed : int, default 1
        The seed for sampling the sources.
    weight : "length", optional
        Measure paths by their edges' lengths, which needs positions. The default is hops.
        Paths tie if their lengths agree to 1 part in 10¹⁰.

    Returns
    -------
    ndarray of float, shape (nodes,)

    Examples
    --------
    >>> import networkx, pgpu
    >>> pgpu.betweenness(networkx.path_graph(4))
    array([0., 2., 2., 0.])
    >>> pgpu.betweenness(networkx.cycle_graph(4))
    array([0.5, 0.5, 0.5, 0.5])
    """
    seed = validate_integer("seed", seed, 0, MAX_SEED)
    count = MAX_NODES if sources is None else validate_integer("sources", sources, 1, MAX_NODES)
    solver = BetweennessSolver(as_network(net), weight)
    if count >= math.isqrt(solver.core_pair_count):
        return solver.compute_exact()
    return np.asarray(
        sum(size / count * estimate for size, estimate in solver.iter_estimates(count, seed))
    )


def compute_edge_betweenness(net: Graph, weight: str | None = None) -> Floats:
    """Return each edge's fraction of the shortest paths between two nodes, summed over the pairs.

    The result is exact. Each unordered pair counts once, as in igraph.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
    weight : "length", optional
        As for `betweenness`.

    Returns
    -------
    ndarray of float, shape (edges,)
        In the order of `net.edges`. Another library's graph is first converted to a `Network`,
        which drops loops and repeated edges.

    Examples
    --------
    >>> import networkx, pgpu
    >>> pgpu.compute_edge_betweenness(networkx.path_graph(4))
    array([3., 4., 3.])
    """
    return BetweennessSolver(as_network(net), weight).compute_exact_by_edge()
