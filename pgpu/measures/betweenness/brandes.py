"""Brandes's (2001) dependency accumulation, for up to 32 sources in one component at once.

A node's *dependency* is the fraction of the shortest paths from a source that pass through it,
summed over the targets. A bit-parallel BFS lists the *steps* of those paths, level by level: each
is an arc, with a bit for each source whose paths use it. A forward pass over the steps counts the
paths and a backward pass accumulates the dependencies, without branches and with one source per
vector lane. Nearby sources have most of their steps in common.

If they have too few in common, or a path count would overflow, the sources run one at a time.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from pgpu.measures.paths.preprocessing import Component, RenumberedGraph
from pgpu.runtime.arrays import Floats, Ints
from pgpu_kernels.inlining import inlined, jitable
from pgpu_kernels.simd.rows import (
    FLOAT_LANES,
    add_row_masked,
    allocate_aligned_rows,
    store_quotients,
    sum_dependencies,
)
from pgpu_kernels.types import int64, uint32, uint64

LANES = FLOAT_LANES  # The number of sources in a batch.
# The capacity of the step list. With many more steps, a batch is no faster than single sources.
MAX_STEPS_PER_EDGE = 16
_TAIL, _HEAD, _BITS, _ARC, _FIELD_COUNT = range(5)
# Only ratios matter, so counts start tiny: a 550 × 550 grid has more than 2¹⁰²⁴ shortest paths.
_UNIT_PATH_COUNT, _MAX_PATH_COUNT = 2.0**-960, 2.0**960
# For a single source, a count is a mantissa times 2**exponent, and the exponent grows by this step.
_EXPONENT_STEP = 500
_NO_STEP = 2**62


class BrandesWorkspace(NamedTuple):
    """The arrays of one batch of sources."""

    steps: Ints  # _FIELD_COUNT values per step.
    visited: Ints  # Per node, the bits of the sources that have reached it.
    arriving: Ints  # Per node, the bits of the sources that reach it at the current level.
    frontier: Ints  # The nodes of the current level.
    frontier_bits: Ints  # The bits that each of them propagates.
    first_arc_steps: Ints  # Per arc, the index of its first step.
    first_outgoing_steps: Ints  # Per node, the index of the first step that leaves it.
    path_counts: Floats  # Per node and lane, the number of shortest paths.
    path_weights: Floats  # Per node and lane, the target weight that each of those paths carries.
    mantissas: Floats  # This and the next two are per node, for a single source.
    exponents: Ints
    dependencies: Floats
    factors: Floats  # Per lane, the multiplier of its source's dependencies.
    depths: Ints  # This and `queue` are for a scalar BFS, after which depths are reset to −1.
    queue: Ints
    arc_totals: Floats  # Per arc, the sum of its dependencies. It is empty unless `by_edge`.


def allocate_workspace(graph: RenumberedGraph, by_edge: bool = False) -> BrandesWorkspace:
    """Allocate a workspace that fits any component of `graph`."""
    node_count, arc_count = len(graph.weights), len(graph.adjacency.neighbours)
    steps = np.empty(_FIELD_COUNT * (MAX_STEPS_PER_EDGE * arc_count // 2 + node_count), np.uint32)
    visited, arriving, frontier, frontier_bits = np.empty((4, node_count + 1), np.uint32)
    arc_steps, outgoing_steps, exponents = (
        np.empty(size, np.int64) for size in (arc_count, node_count, node_count)
    )
    path_counts, path_weights = (
        allocate_aligned_rows(node_count, LANES, np.float64) for _ in range(2)
    )
    mantissas, dependencies = np.empty((2, node_count))
    step_arrays = steps, visited, arriving, frontier, frontier_bits, arc_steps, outgoing_steps
    depths, queue = np.full((2, node_count + 1), -1, np.int32)
    return BrandesWorkspace(
        *step_arrays,
        path_counts,
        path_weights,
        mantissas,
        exponents,
        dependencies,
        np.zeros(LANES),
        depths,
        queue,
        np.zeros(arc_count * by_edge),
    )


@inlined
def _get_field_index(step: int, field: int) -> int:
    return uint64(_FIELD_COUNT * step + field)


@inlined
def write_step(steps: Ints, step: int, tail: int, head: int, bits: int, arc: int) -> None:
    steps[_get_field_index(step, _TAIL)], steps[_get_field_index(step, _HEAD)] = tail, head
    steps[_get_field_index(step, _BITS)], steps[_get_field_index(step, _ARC)] = bits, arc


@inlined
def _read_step(steps: Ints, step: int) -> tuple[int, int, int]:
    return (
        steps[_get_field_index(step, _TAIL)],
        steps[_get_field_index(step, _HEAD)],
        steps[_get_field_index(step, _BITS)],
    )


@jitable
def _list_steps(
    graph: RenumberedGraph, component: Component, sources: Ints, workspace: BrandesWorkspace
) -> int:
    """Fill `workspace.steps`, and return their number, or −1 if they do not fit."""
    starts, neighbours = graph.adjacency
    steps, visited, arriving = workspace.steps, workspace.visited, workspace.arriving
    frontier, frontier_bits = workspace.frontier, workspace.frontier_bits
    for node in range(uint64(component.start), uint64(component.stop)):
        visited[node] = arriving[node] = 0
    max_steps = MAX_STEPS_PER_EDGE * (starts[component.stop] - starts[component.start]) // 2
    frontier_size = step_count = 0
    for lane, source in enumerate(sources):
        frontier[frontier_size] = source
        frontier_size += not arriving[source]  # A node may fill several lanes.
        arriving[source] |= 1 << lane
    while frontier_size:
        for i in range(uint64(frontier_size)):
            node = frontier[i]
            frontier_bits[i] = arriving[node]
            visited[node] |= arriving[node]
            arriving[node] = 0
        level_start = step_count
        for i in range(uint64(frontier_size)):
            if step_count > max_steps:
                return -1
            tail, tail_bits = frontier[i], frontier_bits[i]
            for arc in range(uint64(starts[tail]), uint64(starts[uint64(tail + 1)])):
                head = uint32(neighbours[arc])
                new_bits = uint32(tail_bits & ~visited[head])
                write_step(steps, step_count, tail, head, new_bits, arc)
                step_count += new_bits != 0
        frontier_size = 0
        for step in range(level_start, step_count):
            _, head, new_bits = _read_step(steps, step)
            frontier[uint64(frontier_size)] = head
            frontier_size += not arriving[head]
            arriving[head] |= new_bits
    return step_count


@jitable
def _merge_steps(
    graph: RenumberedGraph, component: Component, workspace: BrandesWorkspace, step_count: int
) -> int:
    """Merge each step into the next on its arc, unless a step leaves its head in between.

    Far from the sources, their paths coincide a few levels apart, and so merge to one step per
    edge. Move the remaining steps to the end of the list, and return the index of the first.
    """
    steps, starts = workspace.steps, graph.adjacency.starts
    arc_steps, outgoing_steps = workspace.first_arc_steps, workspace.first_outgoing_steps
    for node in range(uint64(component.start), uint64(component.stop)):
        outgoing_steps[node] = _NO_STEP
    for arc in range(uint64(starts[component.start]), uint64(starts[component.stop])):
        arc_steps[arc] = _NO_STEP
    first = step_count
    for step in range(step_count - 1, -1, -1):
        tail, head, bits = _read_step(steps, step)
        arc = steps[_get_field_index(step, _ARC)]
        kept = arc_steps[arc] >= outgoing_steps[head]
        # Writing unconditionally avoids a branch. A step that is not kept is overwritten.
        write_step(steps, first - 1, tail, head, 0, arc)
        first -= kept
        step_index = arc_steps[arc] = first if kept else arc_steps[arc]
        steps[_get_field_index(step_index, _BITS)] |= bits
        outgoing_steps[tail] = min(outgoing_steps[tail], step_index)
    return first


@register_jitable(error_model="numpy", no_cfunc_wrapper=True)
def accumulate_batched(
    graph: RenumberedGraph,
    component: Component,
    sources: Ints,
    workspace: BrandesWorkspace,
    totals: Floats,
) -> bool:
    """Add the dependencies of `sources` to `totals`. On overflow, add nothing and return False."""
    step_count = _list_steps(graph, component, sources, workspace)
    if step_count < 0:
        return False
    first_step = _merge_steps(graph, component, workspace, step_count)
    steps, weights = workspace.steps, graph.weights
    path_counts, path_weights = workspace.path_counts, workspace.path_weights
    start, stop = uint64(component.start), uint64(component.stop)
    for node in range(start, stop):
        for lane in range(LANES):
            path_counts[node, lane] = 0.0 if lane < len(sources) else 1.0
    for lane, source in enumerate(sources):
        path_counts[source, lane] = _UNIT_PATH_COUNT
    for step in range(first_step, step_count):
        tail, head, bits = _read_step(steps, step)
        add_row_masked(path_counts, head, tail, bits)
    for node in range(start, stop):
        if not store_quotients(path_counts, path_weights, node, weights[node], _MAX_PATH_COUNT):
            return False
    for step in range(step_count - 1, first_step - 1, -1):
        tail, head, bits = _read_step(steps, step)
        add_row_masked(path_weights, tail, head, bits)
    if len(workspace.arc_totals):
        for step in range(first_step, step_count):
            tail, head, bits = _read_step(steps, step)
            flow = 0.0
            for lane in range(LANES):
                term = path_counts[tail, lane] * path_weights[head, lane] * workspace.factors[lane]
                flow += term if bits >> lane & 1 else 0.0
            workspace.arc_totals[steps[_get_field_index(step, _ARC)]] += flow
    for lane, source in enumerate(sources):  # No path passes through its own source.
        path_weights[source, lane] = weights[source] / path_counts[source, lane]
    for node in range(start, stop):
        totals[node] += sum_dependencies(
            path_counts, path_weights, node, weights[node], workspace.factors
        )
    return True


@register_jitable(error_model="numpy", no_cfunc_wrapper=True)
def accumulate_steps(
    graph: RenumberedGraph,
    component: Component,
    source: int,
    factor: float,
    step_count: int,
    workspace: BrandesWorkspace,
    totals: Floats,
) -> None:
    """Add `factor` times the dependencies of `source`, given its steps, without overflow."""
    steps, dependencies, arc_totals = workspace.steps, workspace.dependencies, workspace.arc_totals
    mantissas, exponents = workspace.mantissas, workspace.exponents
    start, stop = uint64(component.start), uint64(component.stop)
    for node in range(start, stop):
        mantissas[node] = dependencies[node] = exponents[node] = 0
    mantissas[source] = 1
    for step in range(step_count):
        tail, head, _ = _read_step(steps, step)
        if exponents[head] == exponents[tail] and mantissas[tail] < 2.0**_EXPONENT_STEP:
            mantissas[head] += mantissas[tail]
        else:
            carry = _EXPONENT_STEP * (mantissas[tail] >= 2.0**_EXPONENT_STEP)
            exponent = max(exponents[head], exponents[tail] + carry)
            mantissas[head] = math.ldexp(mantissas[head], exponents[head] - exponent)
            mantissas[head] += math.ldexp(mantissas[tail], exponents[tail] - exponent)
            exponents[head] = exponent
    for step in range(step_count - 1, -1, -1):
        tail, head, _ = _read_step(steps, step)
        ratio = mantissas[tail] / mantissas[head]
        if exponents[head] != exponents[tail]:
            ratio = math.ldexp(ratio, exponents[tail] - exponents[head])
        flow = ratio * (graph.weights[head] + dependencies[head])
        dependencies[tail] += flow
        if len(arc_totals):
            arc_totals[steps[_get_field_index(step, _ARC)]] += factor * flow
    dependencies[source] = 0
    for node in range(start, stop):
        totals[node] += factor * dependencies[node]


@jitable
def accumulate_sequentially(
    graph: RenumberedGraph,
    component: Component,
    sources: Ints,
    workspace: BrandesWorkspace,
    totals: Floats,
) -> None:
    """Add the dependencies of `sources` to `totals` one source at a time."""
    for lane, source in enumerate(sources):
        step_count = _list_steps(graph, component, sources[lane : lane + 1], workspace)
        factor = workspace.factors[lane]
        accumulate_steps(graph, component, int64(source), factor, step_count, workspace, totals)
