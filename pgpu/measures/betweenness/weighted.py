"""Brandes's algorithm with edge lengths: list the steps of the shortest routes from each source.

A route search gives the distances. The steps are the arcs that attain them, within a tolerance,
because equal routes can differ by rounding. They are sorted topologically without branches.
"""

from typing import NamedTuple

import numpy as np

from pgpu.measures.betweenness.brandes import BrandesWorkspace, accumulate_steps, write_step
from pgpu.measures.paths.preprocessing import Component, RenumberedGraph, get_component
from pgpu.measures.paths.routes import (
    RouteWorkspace,
    build_route_workspace,
    compute_route_lengths,
    iter_source_blocks,
)
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import int64, uint32, uint64

# Routes tie if their lengths differ by at most this fraction.
TIE_TOLERANCE = 1e-10


class StepWorkspace(NamedTuple):
    """The arrays for sorting the steps from one source. A step's number is its index in `arcs`."""

    routes: RouteWorkspace
    tails: Ints  # Per arc, the node that it leaves.
    arcs: Ints  # Per step, its arc.
    siblings: Ints  # Per step, the next step with the same head, or −1.
    queue: Ints  # The steps in reverse topological order.
    first_incoming: Ints  # Per node, the first step that enters it, or −1.
    outgoing_counts: Ints  # Per node, its outgoing steps that have not been dequeued.


@compiled_in_place
def _raise_short_lengths(graph: RenumberedGraph, routes: RouteWorkspace) -> None:
    """Make each arc longer than the tolerance of any route, so that the steps form no cycle."""
    for index in range(len(graph.components)):
        start, stop, _, _ = get_component(graph, index)
        compute_route_lengths(routes, start, start, stop)
        eccentricity = 1e-290  # For a component whose lengths are all 0.
        for node in range(start, stop):
            eccentricity = max(eccentricity, routes.route_lengths[node])
        for arc in range(routes.starts[start], routes.starts[stop]):
            routes.lengths[arc] = max(routes.lengths[arc], 4 * TIE_TOLERANCE * eccentricity)


def build_step_workspace(graph: RenumberedGraph, edges: Ints, lengths: Floats) -> StepWorkspace:
    """Return a workspace for `graph`, whose renumbered `edges` have `lengths`."""
    node_count = len(graph.weights)
    routes = build_route_workspace(edges, lengths, node_count)
    _raise_short_lengths(graph, routes)
    tails = np.arange(node_count, dtype=np.int32).repeat(np.diff(routes.starts))
    per_step = np.empty((3, len(edges) + 1), np.int32)
    per_node = np.empty((2, node_count), np.int32)
    return StepWorkspace(routes, tails, *per_step, *per_node)


@jitable
def _list_steps(workspace: StepWorkspace, component: Component, steps: Ints) -> int:
    """Fill `steps` from `route_lengths`, in topological order, and return their number."""
    routes, tails, arcs, siblings, queue, first_incoming, outgoing_counts = workspace
    heads, distances = routes.neighbours, routes.route_lengths
    start, stop, step_count = uint64(component.start), uint64(component.stop), 0
    for arc in range(uint64(routes.starts[start]), uint64(routes.starts[stop])):
        arcs[uint64(step_count)] = arc
        length = distances[uint32(tails[arc])] + routes.lengths[arc]
        step_count += length <= distances[uint32(heads[arc])] * (1 + TIE_TOLERANCE)
    for node in range(start, stop):
        first_incoming[node], outgoing_counts[node] = -1, 0
    for step in range(uint64(step_count)):
        arc = uint32(arcs[step])
        siblings[step] = first_incoming[uint32(heads[arc])]
        first_incoming[uint32(heads[arc])] = step
        outgoing_counts[uint32(tails[arc])] += 1
    size = 0
    for node in range(start, stop):
        queue[uint64(size)] = first_incoming[node]
        size += outgoing_counts[node] == 0
    for index in range(step_count):
        step = uint32(queue[uint64(index)])
        arc = uint32(arcs[step])
        tail = uint32(tails[arc])
        write_step(steps, step_count - 1 - index, tail, uint32(heads[arc]), uint32(1), arc)
        queue[uint64(size)] = siblings[step]
        size += siblings[step] >= 0
        outgoing_counts[tail] -= 1
        queue[uint64(size)] = first_incoming[tail]
        size += (outgoing_counts[tail] == 0) & (first_incoming[tail] >= 0)
    return step_count


@compiled_in_place
def _accumulate_block(
    graph: RenumberedGraph,
    step_workspace: StepWorkspace,
    workspace: BrandesWorkspace,
    sources: Ints,
    indices: Ints,
    factors: Floats,
    totals: Floats,
) -> None:
    for row in range(len(sources)):
        component, source = get_component(graph, indices[row]), int64(sources[row])
        compute_route_lengths(step_workspace.routes, source, component.start, component.stop)
        step_count = _list_steps(step_workspace, component, workspace.steps)
        accumulate_steps(graph, component, source, factors[row], step_count, workspace, totals)


def accumulate_routes(
    graph: RenumberedGraph,
    step_workspace: StepWorkspace,
    workspace: BrandesWorkspace,
    sources: Ints,
    factors: Floats,
    totals: Floats,
) -> None:
    """Add the dependencies of the int32 `sources`, multiplied by `factors`, to `totals`."""
    for block, indices in iter_source_blocks(graph, sources):
        _accumulate_block(
            graph, step_workspace, workspace, sources[block], indices, factors[block], totals
        )
