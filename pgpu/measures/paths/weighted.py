"""The mean and the maximum length of the shortest routes between connected nodes."""

import math

import numpy as np

from pgpu.graph.network import Network
from pgpu.measures.paths.preprocessing import (
    Component,
    RenumberedGraph,
    get_component,
    peel_trees,
    renumber_graph,
    split_tree_edges,
)
from pgpu.measures.paths.routes import (
    WORK_PER_CALL,
    RouteWorkspace,
    build_route_workspace,
    compute_route_lengths,
    estimate_ratio,
    get_edge_weights,
    iter_source_blocks,
)
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.sampling import shuffle_prefix
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import int64, uint64

# Shrinking each bound by more than its rounding error lets exact ties be pruned, as in a grid.
_BOUND_FACTOR = 1 - 1e-13


@compiled_in_place
def _sum_block(
    graph: RenumberedGraph, routes: RouteWorkspace, sources: Ints, indices: Ints, sums: Floats
) -> None:
    for row in range(len(sources)):
        start, stop, weight, _ = get_component(graph, indices[row])
        compute_route_lengths(routes, int64(sources[row]), start, stop)
        total = 0.0
        for node in range(uint64(start), uint64(stop)):
            total += graph.weights[node] * routes.route_lengths[node]
        sums[row, 0], sums[row, 1] = total, weight - 1


def _sum_route_lengths(edges: Ints, lengths: Floats, weights: Ints, sources: Ints) -> Floats:
    """Return rows of the sum and the number of each source's routes to nodes with `weights`."""
    graph = renumber_graph(edges, weights)
    routes = build_route_workspace(graph.new_indices.take(edges), lengths, len(weights))
    has_edges = graph.new_indices[sources] >= 0
    searched, sums = graph.new_indices[sources[has_edges]], np.zeros((len(sources), 2))
    searched_sums = np.empty((len(searched), 2))
    for block, indices in iter_source_blocks(graph, searched):
        _sum_block(graph, routes, searched[block], indices, searched_sums[block])
    sums[has_edges] = searched_sums
    return sums.T


def compute_mean_route_length(
    net: Network, weight: str, source_count: int, seed: int
) -> tuple[float, float]:
    """Return the mean and its standard error. It is exact if `source_count` covers every node."""
    lengths, nodes = get_edge_weights(net, weight), np.arange(net.nodes, dtype=np.int32)
    if source_count < net.nodes:
        shuffle_prefix(nodes, source_count, seed)
        sums, counts = _sum_route_lengths(
            net.edges, lengths, np.ones_like(nodes), nodes[:source_count]
        )
        mean, error = estimate_ratio(sums, counts, 1 - source_count / net.nodes)
        return mean, error if np.count_nonzero(counts) > 1 else math.nan
    peeled = peel_trees(net)
    if not (pair_count := int(peeled.component_sizes.sum(dtype=np.int64)) - net.nodes):
        return math.nan, math.nan
    is_core, tree_pairs = split_tree_edges(net.edges, peeled)
    sums, _ = _sum_route_lengths(peeled.edges, lengths[is_core], peeled.weights, nodes)
    return float(2 * (tree_pairs * lengths).sum() + (sums * peeled.weights).sum()) / pair_count, 0.0


@jitable
def _tighten_bounds(
    routes: RouteWorkspace, component: Component, source: int, bounds: Floats, longest: float
) -> tuple[float, int, int]:
    """Search from `source`. Return `longest`, the best candidate or −1, and the likeliest centre.

    `bounds` has a column per node: an upper bound on its distance to the candidates, which makes it
    a candidate if above `longest`; and a lower bound on its eccentricity, or infinity if searched.
    """
    start, stop, distances = component.start, component.stop, routes.route_lengths
    compute_route_lengths(routes, source, start, stop)
    eccentricity = radius = 0.0
    for node in range(uint64(start), uint64(stop)):
        eccentricity = max(eccentricity, distances[node])
        radius = max(radius, distances[node] * (bounds[0, node] > longest))
    longest = max(longest, eccentricity)
    bounds[0, source], bounds[1, source] = 0, math.inf
    candidate, centre, max_upper, min_lower = -1, source, longest, math.inf
    for node in range(uint64(start), uint64(stop)):
        upper = bounds[0, node] = min(bounds[0, node], (distances[node] + radius) * _BOUND_FACTOR)
        lower = bounds[1, node] = max(
            bounds[1, node], distances[node], eccentricity - distances[node]
        )
        if upper > max_upper:
            candidate, max_upper = int64(node), upper
        if lower < min_lower:
            centre, min_lower = int64(node), lower
    return longest, candidate, centre


@compiled_in_place
def _search_components(
    graph: RenumberedGraph,
    routes: RouteWorkspace,
    bounds: Floats,
    index: int,
    source: int,
    longest: float,
    work: int,
) -> tuple[int, int, float]:
    """Search about `work` arcs, and return the next `index`, `source` and `longest`."""
    while index < len(graph.components) and work > 0:
        component = get_component(graph, index)
        work -= 2 * (routes.starts[component.stop] - routes.starts[component.start])
        longest, candidate, _ = _tighten_bounds(routes, component, source, bounds, longest)
        if candidate >= 0:
            longest, candidate, source = _tighten_bounds(
                routes, component, candidate, bounds, longest
            )
        if candidate < 0:
            index, source = index + 1, component.stop
    return index, source, longest


def compute_route_diameter(net: Network, weight: str) -> float:
    """Return the longest shortest route, by alternating searches as for the diameter in hops."""
    lengths = get_edge_weights(net, weight)
    graph = renumber_graph(net.edges, np.ones(net.nodes, np.int32))
    routes = build_route_workspace(graph.new_indices.take(net.edges), lengths, net.nodes)
    bounds, state = np.repeat([[math.inf], [0]], net.nodes, axis=1), (0, 0, 0.0)
    while state[0] < len(graph.components):
        check_cancelled()
        state = _search_components(graph, routes, bounds, *state, WORK_PER_CALL)
    return state[2]
