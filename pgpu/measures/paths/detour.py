"""Detour and efficiency: shortest route lengths relative to straight-line distances."""

import math

import numpy as np

from pgpu.graph.geodesy import compute_distances
from pgpu.graph.network import MAX_NODES, Graph, Network, as_network
from pgpu.measures.base import Column, Measure, MeasureValues, SizeEstimate
from pgpu.measures.components import find_component_roots
from pgpu.measures.paths.preprocessing import renumber_graph
from pgpu.measures.paths.routes import (
    RouteWorkspace,
    build_route_workspace,
    compute_route_lengths,
    estimate_ratio,
)
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.sampling import shuffle_prefix
from pgpu.runtime.validation import MAX_SEED, validate_integer
from pgpu_kernels.types import int64, uint64

# These settings are stored with the values.
EXACT_NODES = 2_500
SOURCES = 512
# The number of (source, target) pairs per compiled call.
_PAIRS_PER_CALL = 2**15


class Detour(float):
    """The mean of route length over straight distance, as a float.

    efficiency: the mean of straight distance over route length.
    sampled: whether they are estimates. error, efficiency_error: standard errors, 0 if exact.
    """

    efficiency = math.nan
    sampled = False
    error = 0.0
    efficiency_error = 0.0


def _build_workspace(net: Network) -> tuple[RouteWorkspace, Floats, Ints]:
    """Renumber the nodes by component and for memory locality.

    Return a workspace, the positions, and the first node of each component followed by `net.nodes`.
    """
    graph = renumber_graph(net.edges, np.ones(net.nodes, np.int32))
    order = np.argsort(graph.new_indices, kind="stable")
    new_indices = np.empty(net.nodes, np.int32)
    new_indices[order] = np.arange(net.nodes)
    workspace = build_route_workspace(new_indices[net.edges], net.lengths, net.nodes)
    roots = find_component_roots(net)[order]
    return workspace, net.get_points()[order], np.flatnonzero(np.diff(roots, prepend=-1, append=-1))


@compiled_in_place
def _sum_ratios(
    workspace: RouteWorkspace,
    sources: Ints,
    straight: Floats,
    sums: Floats,
    start: int,
    stop: int,
    unordered: bool,
) -> None:
    """Store per source Σ route / straight, its term count, Σ straight / route and its term count.

    Nodes `start` to `stop` − 1 include the components of `sources`, and the last of them are the
    columns of `straight`. If `unordered`, only targets after the source count.
    """
    skipped = stop - straight.shape[1]
    for row, source in enumerate(sources):
        compute_route_lengths(workspace, int64(source), start, stop)
        detours = efficiencies = 0.0
        connected_count = pair_count = 0
        for target in range(source + 1 if unordered else 0, stop):
            route = workspace.route_lengths[uint64(target)]
            distance = straight[row, uint64(target - skipped)]
            if distance > 0:
                pair_count += 1
                if route < math.inf:
                    connected_count += 1
                    detours += route / distance
                    efficiencies += distance / route
        sums[row, 0], sums[row, 1] = detours, connected_count
        sums[row, 2], sums[row, 3] = efficiencies, pair_count


def _sum_over_components(workspace: RouteWorkspace, xy: Floats, bounds: Ints, crs: str) -> Floats:
    """Return the sums of `_sum_ratios` for every node, in time proportional to the connected pairs.

    `bounds` has the first node of each component, and then the node count.
    """
    nodes, sizes = np.arange(len(xy), dtype=np.int32), np.diff(bounds)
    starts, stops = bounds[:-1].repeat(sizes), bounds[1:].repeat(sizes)
    sums, first = np.empty((len(xy), 4)), 0
    while first < len(xy):
        check_cancelled()
        widths = stops[first : first + math.isqrt(_PAIRS_PER_CALL)] - first
        pair_counts = widths * np.arange(1, len(widths) + 1)  # For each block size.
        end = first + max(int(pair_counts.searchsorted(_PAIRS_PER_CALL)), 1)
        block, start, stop = slice(first, end), int(starts[first]), int(stops[end - 1])
        straight = np.ascontiguousarray(compute_distances(xy[block, None], xy[first:stop], crs))
        _sum_ratios(workspace, nodes[block], straight, sums[block], start, stop, True)
        stops[block], first = stop, end
    # Each target from a source's `stop` up has no route, and counts unless their positions match.
    offsets = np.unique(xy[:, 0] + 1j * xy[:, 1], return_inverse=True)[1] * len(xy)
    low, high = np.sort(offsets + nodes).searchsorted([offsets + stops, offsets + len(xy)])
    sums[:, 3] += len(xy) - stops - (high - low)
    return sums


def _sum_over_sample(
    workspace: RouteWorkspace, xy: Floats, count: int, seed: int, crs: str
) -> Floats:
    """Return the sums of `_sum_ratios` for `count` random sources."""
    sources, sums = np.arange(len(xy), dtype=np.int32), np.empty((count, 4))
    shuffle_prefix(sources, count, seed)
    block_size = 1 + _PAIRS_PER_CALL // (len(xy) + 1)
    for first in range(0, count, block_size):
        check_cancelled()
        block = slice(first, min(first + block_size, count))
        straight = np.ascontiguousarray(compute_distances(xy[sources[block], None], xy, crs))
        _sum_ratios(workspace, sources[block], straight, sums[block], 0, len(xy), False)
    return sums


def detour(net: Graph, sources: int | None = None, seed: int = 1) -> Detour:
    """Return the mean, over connected pairs, of shortest route length over straight distance.

    Routes follow any curves, and on the Earth both lengths are geodesic. Pairs of nodes at the same
    position are excluded.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
        A network with positions.
    sources : int, optional
        The number of random sources for an estimate, used if it is less than the number of nodes.
        By default the result is exact.
    seed : int, default 1
        The seed for sampling the sources.

    Returns
    -------
    Detour
        A float, NaN if no pair is connected. Its `efficiency` is the mean of straight distance over
        route length, in which a pair with no route counts as 0. It also has `sampled`, `error` and
        `efficiency_error`.

    Raises
    ------
    UndefinedError
        If the network has no usable positions.

    Examples
    --------
    >>> import pgpu
    >>> corner = pgpu.Network(xy=[(0, 0), (3, 0), (3, 4)], edges=[(0, 1), (1, 2)])
    >>> found = pgpu.detour(corner)  # The ratios are 1, 1 and 7/5.
    >>> round(found, 4), round(found.efficiency, 4)
    (1.1333, 0.9048)
    """
    net = as_network(net)
    seed = validate_integer("seed", seed, 0, MAX_SEED)
    count = net.nodes if sources is None else validate_integer("sources", sources, 2, MAX_NODES)
    workspace, xy, bounds = _build_workspace(net)
    if exact := count >= net.nodes:
        sums = _sum_over_components(workspace, xy, bounds, net.crs)
    else:
        sums = _sum_over_sample(workspace, xy, count, seed, net.crs)
    unsampled = 0 if exact else 1 - count / net.nodes
    mean, error = estimate_ratio(sums[:, 0], sums[:, 1], unsampled)
    result = Detour(mean)
    result.sampled, result.error = not exact, error
    result.efficiency, result.efficiency_error = estimate_ratio(sums[:, 2], sums[:, 3], unsampled)
    return result


def _compute_values(net: Network, key: int) -> MeasureValues:
    # A sample can miss the large components of a fragmented network, whose exact value is cheap.
    pair_count = np.square(np.bincount(find_component_roots(net))).sum()
    is_cheap = pair_count <= max(EXACT_NODES**2, SOURCES * net.nodes)
    result = detour(net, None if is_cheap else SOURCES, key)
    return {
        "detour": float(result),
        "detour_sampled": result.sampled,
        "detour_error": result.error,
        "efficiency": result.efficiency,
        "efficiency_sampled": result.sampled,
        "efficiency_error": result.efficiency_error,
    }


def _estimate_seconds(size: SizeEstimate) -> float:
    sources = SOURCES if size.nodes > EXACT_NODES else size.nodes
    out_of_cache = 1 + min(size.nodes / 200_000, 2)
    return 3e-4 + sources * (2e-8 * size.nodes + 6e-9 * size.usual_edges) * out_of_cache


DETOUR = Measure(
    name="detour",
    columns=(
        Column(
            "detour",
            heading="\ndetour",
            form=".3f",
            about="the shortest route's length over the straight distance, averaged over the "
            "connected pairs of nodes",
        ),
        Column("detour_error", averaged=False),
        Column(
            "efficiency",
            heading="effi-\nciency",
            form=".3f",
            log_axis=False,
            about="the straight distance over the shortest route's length, averaged over all "
            "pairs of nodes, with 0 for a pair that has no route",
        ),
        Column("efficiency_error", averaged=False),
    ),
    compute=_compute_values,
    seconds=_estimate_seconds,
    memory=lambda size: 220 * size.nodes + 130 * size.max_edges + 4_000_000,
    spatial=True,
    version=2,
    settings={"exact_nodes": EXACT_NODES, "sources": SOURCES},
)
