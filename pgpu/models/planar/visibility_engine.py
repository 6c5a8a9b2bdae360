"""Planar growth at χ = 0, where the eligible nodes are those visible from the new position.

A constrained triangulation finds them in constant time, so point location dominates the cost.
Positions do not depend on the network, so those of a whole *epoch* are located in advance, each by
a short walk from the previous position in its column. A few more steps then locate it exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from pgpu.geometry.triangulation import (
    RESERVED_CORNERS,
    allocate_mesh,
    find_visible_nodes,
    get_node,
    insert_constrained_edge,
    insert_node,
    is_point_free,
    locate_point,
    locate_points,
    prefetch_neighbours,
)
from pgpu.models.planar.growth_state import GrowthState
from pgpu.runtime.arrays import Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import always_inline, compiled_in_place
from pgpu_kernels.geometry.predicates import pack_point, unpack_point
from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.attempts import (
    ATTEMPT,
    EDGE_COUNT,
    NEXT_NODE,
    REJECTED,
    Progress,
    load_progress,
    make_attempt_loop,
    save_progress,
)
from pgpu_kernels.planar.random_stream import (
    INITIAL_NODES,
    NO_RANK,
    GrowthParameters,
    draw_edge_count,
    draw_pair_key,
    draw_position,
    draw_rank,
    unpack_node,
)
from pgpu_kernels.types import Count, Index, int64, uint64

_ATTEMPTS_PER_CALL = 2**17  # Cancellation is checked between calls.
_EPOCH_GROWTH = 10  # The factor by which an epoch multiplies the node count.
_BATCH_SIZE = 128  # The number of interleaved walks.


@compiled_in_place
def _triangulate_initial_network(growth: GrowthState, mesh: Ints) -> None:
    for node in range(INITIAL_NODES):
        insert_node(
            mesh,
            growth.points,
            locate_point(mesh, growth.points, int64(0), growth.points[node]),
            node,
        )
    for edge in range(growth.progress[EDGE_COUNT]):
        corner = 0
        while (
            corner & 3 == 3
            or 8 <= corner < RESERVED_CORNERS
            or get_node(mesh, corner) != growth.edges[edge, 0]
        ):
            corner += 1
        insert_constrained_edge(mesh, growth.points, corner, int64(growth.edges[edge, 1]))


class _Epoch(NamedTuple):
    """The coming attempts: each position, and the triangle that contained it at the start."""

    first_attempt: int
    targets: Ints
    triangles: Ints
    # For each of those triangles, where its last position was located. Its own index is a poor
    # hint: flips can move it around a hull vertex, from where a walk crosses the whole network.
    hints: Ints


class _WalkBuffers(NamedTuple):
    """The arrays in which `locate_points` runs interleaved walks."""

    triangles: Ints
    active: Ints


class _SweepWorkspace(NamedTuple):
    """Scratch space for locating the positions row by row."""

    column_hints: Ints  # For each column, the triangle where its last walk ended.
    targets: Ints  # The positions of one row.
    walks: _WalkBuffers


class _VisibilityWorkspace(NamedTuple):
    """The triangulation, and scratch space for the attempts."""

    mesh: Ints
    visible_nodes: Ints  # This and `wedges` are for `find_visible_nodes`.
    wedges: Ints
    walks: _WalkBuffers  # For the positions of the next `_BATCH_SIZE` attempts.


@compiled_in_place
def _sort_into_rows(params: GrowthParameters, epoch: _Epoch, order: Ints, stops: Ints) -> None:
    """Draw the epoch's positions, and counting-sort them by row. Row r ends at `stops[r]`."""
    scale = (len(stops) - 1) / params.lattice_side
    for k in range(len(order)):
        epoch.targets[k] = draw_position(params, epoch.first_attempt + k)
        stops[int64(unpack_point(epoch.targets[k])[1] * scale) + 1] += 1
    for row in range(1, len(stops)):
        stops[row] += stops[row - 1]
    for k in range(len(order)):
        target_row = int64(unpack_point(epoch.targets[k])[1] * scale)
        order[stops[target_row]] = k
        stops[target_row] += 1


@compiled_in_place
def _locate_epoch_positions(
    growth: GrowthState, mesh: Ints, epoch: _Epoch, order: Ints, stops: Ints, sweep: _SweepWorkspace
) -> None:
    """Sweep the rows upward. Each walk starts where the last one in its column ended."""
    hints, targets, (triangles, active) = sweep
    scale, start = len(hints) / growth.parameters.lattice_side, int64(0)
    for column in range(len(hints)):
        bottom_point = pack_point(int64(column / scale), 0)
        hints[column] = locate_point(mesh, growth.points, int64(hints[column - 1]), bottom_point)
    for stop in stops:
        size = stop - start
        for k in range(size):
            targets[k] = epoch.targets[order[start + k]]
        for k in range(size):
            triangles[k] = hints[uint64(unpack_point(targets[k])[0] * scale)]
        locate_points(mesh, growth.points, triangles[:size], targets, active)
        for k in range(size):
            hints[uint64(unpack_point(targets[k])[0] * scale)] = triangles[k]
            epoch.triangles[order[start + k]] = triangles[k]
        start = stop


@inlined
def _relocate_batch(
    points: Ints, workspace: _VisibilityWorkspace, epoch: _Epoch, index: Index
) -> None:
    """Locate the next batch in the current triangulation, which also warms the CPU cache."""
    batch, active = workspace.walks
    origins = epoch.triangles[index : index + _BATCH_SIZE]
    for k in range(len(origins)):
        batch[k] = epoch.hints[origins[k] >> 2]
    locate_points(workspace.mesh, points, batch[: len(origins)], epoch.targets[index:], active)
    for k in range(len(origins)):
        epoch.hints[origins[k] >> 2] = batch[k]


@always_inline
def _run_attempt(
    state: tuple[GrowthState, _VisibilityWorkspace, _Epoch], progress: Progress
) -> Count:
    growth, workspace, epoch = state
    params, points, edges = growth.parameters, growth.points, growth.edges
    mesh, visible_nodes, batch = workspace.mesh, workspace.visible_nodes, workspace.walks.triangles
    index = progress.attempt - epoch.first_attempt
    if index % _BATCH_SIZE == 0:
        _relocate_batch(points, workspace, epoch, index)
    prefetch_neighbours(mesh, int64(batch[(index + 4) % _BATCH_SIZE]))
    p, pair_key = epoch.targets[uint64(index)], draw_pair_key(params, progress.attempt)
    triangle = locate_point(mesh, points, int64(batch[index % _BATCH_SIZE]), p)
    if not is_point_free(mesh, points, triangle, p):
        return REJECTED
    first = second = third = NO_RANK
    for k in range(find_visible_nodes(mesh, points, triangle, p, visible_nodes, workspace.wedges)):
        rank = (
            draw_rank(pair_key, visible_nodes[k])
            if visible_nodes[k] < progress.next_node
            else NO_RANK
        )
        third = min(third, max(second, rank))
        second = min(second, max(first, rank))
        first = min(first, rank)
    required_edges = draw_edge_count(params, progress.next_node)
    if (first if required_edges == 1 else second if required_edges == 2 else third) == NO_RANK:
        return REJECTED
    points[progress.next_node] = p
    corner = insert_node(mesh, points, triangle, progress.next_node)
    for edge in range(progress.edge_count, progress.edge_count + required_edges):
        edges[edge, 0], edges[edge, 1] = progress.next_node, unpack_node(first)
        corner = insert_constrained_edge(mesh, points, corner, unpack_node(first))
        first, second = second, third
    return required_edges


_run_attempts = make_attempt_loop(_run_attempt, always_inline)


@compiled_in_place
def _run_step(
    growth: GrowthState, workspace: _VisibilityWorkspace, epoch: _Epoch, max_attempts: int
) -> None:
    params, progress = growth.parameters, load_progress(growth.progress)
    progress = _run_attempts(
        (growth, workspace, epoch), params, progress, params.node_count, max_attempts
    )
    save_progress(growth.progress, progress)


def _prepare_epoch(growth: GrowthState, mesh: Ints, size: int) -> _Epoch:
    hints = np.arange(0, RESERVED_CORNERS + 8 * growth.progress[NEXT_NODE], 4, dtype=np.uint32)
    first = int(growth.progress[ATTEMPT])
    epoch = _Epoch(first, np.empty(size, np.int64), np.empty(size, np.uint32), hints)
    column_count = math.isqrt(size)
    order, stops = np.empty(size, np.uint32), np.zeros(2 * column_count + 1, np.int64)
    _sort_into_rows(growth.parameters, epoch, order, stops)
    max_row_size = np.diff(stops, prepend=0).max()
    walks = _WalkBuffers(*np.empty((2, max_row_size), np.uint32))
    sweep = _SweepWorkspace(
        np.zeros(column_count, np.uint32), np.empty(max_row_size, np.int64), walks
    )
    _locate_epoch_positions(growth, mesh, epoch, order, stops, sweep)
    return epoch


def grow_by_visibility(growth: GrowthState) -> None:
    params, progress = growth.parameters, growth.progress
    mesh = allocate_mesh(growth.points, params.node_count, params.lattice_side)
    capacity, walks = params.node_count + 8, _WalkBuffers(*np.zeros((2, _BATCH_SIZE), np.uint32))
    workspace = _VisibilityWorkspace(
        mesh, np.empty(capacity, np.int64), np.empty((capacity, 3), np.int64), walks
    )
    _triangulate_initial_network(growth, mesh)
    while growth.should_continue(params.node_count):
        # Epochs are sized backward from the final size, so that the last one is full.
        stop = params.node_count
        while stop > 2 * _EPOCH_GROWTH * progress[NEXT_NODE]:
            stop //= _EPOCH_GROWTH
        # Allow for rejections, since a second sweep for a few positions costs nearly as much.
        size = 64 + int(
            (stop - progress[NEXT_NODE]) * min(progress[ATTEMPT] / progress[NEXT_NODE], 1.1)
        )
        epoch = _prepare_epoch(growth, mesh, size)
        for start in range(0, size, _ATTEMPTS_PER_CALL):
            check_cancelled()
            _run_step(growth, workspace, epoch, min(size - start, _ATTEMPTS_PER_CALL))
