"""Single-source shortest routes, where an edge counts with its length instead of as one hop."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgpu.errors import ParameterError, UndefinedError
from pgpu.graph.network import Network
from pgpu.measures.adjacency import list_half_edges
from pgpu.measures.paths.preprocessing import RenumberedGraph
from pgpu.measures.pooling import compute_ratio_error
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu_kernels.draws import draw, scale_to_integer
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import uint32, uint64

# Each round expands the pending nodes that are no farther than the nearest of this many samples.
_PROBE_COUNT = 4
# The number of (source, arc) pairs that take about a tenth of a second.
WORK_PER_CALL = 8_000_000


class RouteWorkspace(NamedTuple):
    """Adjacency lists with a length per arc, and the arrays for searching them."""

    starts: Ints
    neighbours: Ints
    lengths: Floats
    route_lengths: Floats  # Per node, the shortest found so far.
    pending: Ints  # The nodes whose route has shortened since they were last expanded.
    frontier: Ints  # The nodes that the current round expands.
    is_pending: Ints


def get_edge_weights(net: Network, weight: str) -> Floats:
    """Validate the public parameter `weight`, and return its value for each edge."""
    if not isinstance(weight, str) or weight != "length":
        raise ParameterError("weight", f'must be "length", or None for hops, got {weight!r:.60}')
    lengths = net.lengths
    if not float(lengths.max(initial=0)) * len(lengths) < math.inf:
        raise UndefinedError("the edges are so long that route lengths could overflow float64")
    return lengths


def build_route_workspace(edges: Ints, lengths: Floats, node_count: int) -> RouteWorkspace:
    """Return a workspace whose arcs are in the order of `build_neighbour_lists`."""
    starts, half_edges = list_half_edges(edges, node_count)
    pending, frontier = np.empty((2, node_count + 1), np.int32)
    scratch = np.empty(node_count), pending, frontier, np.zeros(node_count, np.uint8)
    return RouteWorkspace(starts, edges.ravel()[half_edges ^ 1], lengths[half_edges >> 1], *scratch)


def estimate_ratio(sums: Floats, terms: Floats, unsampled: float) -> tuple[float, float]:
    """Return Σ sums / Σ terms and its standard error. `unsampled` is a fraction of the nodes."""
    if not (total := terms.sum()):
        return math.nan, math.nan
    with np.errstate(all="ignore"):
        mean = sums.sum() / total
        squared_residuals = np.array(((sums - mean * terms) ** 2).sum())
        error = compute_ratio_error(squared_residuals, np.array(total), np.array(len(sums)))
    return float(mean), float(error) * math.sqrt(unsampled) if unsampled else 0.0


def iter_source_blocks(graph: RenumberedGraph, sources: Ints) -> Iterator[tuple[slice, Ints]]:
    """Yield slices of `sources` of about WORK_PER_CALL, with their component indices."""
    indices = np.searchsorted(graph.components[:, 0], sources, side="right") - 1
    arc_counts = np.diff(graph.adjacency.starts[graph.components[:, :2]]).ravel()
    blocks = arc_counts[indices].cumsum() // WORK_PER_CALL
    first = 0
    for stop in (np.flatnonzero(np.diff(blocks, append=-1)) + 1).tolist():
        check_cancelled()
        yield slice(first, stop), indices[first:stop]
        first = stop


@jitable
def compute_route_lengths(workspace: RouteWorkspace, source: int, start: int, stop: int) -> None:
    """Fill `route_lengths[start:stop]`, which covers the component of `source`, as Dijkstra would.

    A heap causes branch mispredictions. Instead, each round expands about the nearest fifth of the
    pending nodes, in any order. The few that were expanded too early become pending again.
    """
    starts, neighbours, lengths, route_lengths, pending, frontier, is_pending = workspace
    for target in range(uint64(start), uint64(stop)):
        route_lengths[target] = math.inf
    route_lengths[source], pending[0], size, draw_count = 0.0, source, 1, 0
    while size:
        limit = math.inf
        for _ in range(_PROBE_COUNT * (size > _PROBE_COUNT)):
            limit = min(limit, route_lengths[pending[scale_to_integer(draw(0, draw_count), size)]])
            draw_count += 1
        count = kept = 0
        for i in range(uint64(size)):
            node = uint32(pending[i])
            frontier[uint64(count)] = pending[uint64(kept)] = node
            is_near = route_lengths[node] <= limit
            count, kept = count + is_near, kept + 1 - is_near
        size = kept
        for i in range(uint64(count)):
            node = uint32(frontier[i])
            node_length, is_pending[node] = route_lengths[node], 0
            for arc in range(uint64(starts[node]), uint64(starts[uint64(node + 1)])):
                neighbour = uint32(neighbours[arc])
                old_length, new_length = route_lengths[neighbour], node_length + lengths[arc]
                is_added = (new_length < old_length) > is_pending[neighbour]
                route_lengths[neighbour] = min(old_length, new_length)
                pending[uint64(size)] = neighbour
                is_pending[neighbour] += is_added
                size += is_added
