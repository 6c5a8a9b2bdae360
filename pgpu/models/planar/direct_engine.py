"""Planar growth at χ = 1, where every earlier node is eligible and no search is needed."""

from pgpu.models.planar.growth_state import GrowthState
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.planar.attempts import ATTEMPT, EDGE_COUNT, NEXT_NODE
from pgpu_kernels.planar.random_stream import (
    draw_edge_count,
    draw_pair_key,
    draw_position,
    draw_uniform_neighbour,
)


@compiled_in_place
def grow_directly(growth: GrowthState) -> None:
    params, _, points, edges, progress = growth
    edge_count, attempt = progress[EDGE_COUNT], progress[ATTEMPT]
    for node in range(progress[NEXT_NODE], params.node_count):
        points[node], pair_key = draw_position(params, attempt), draw_pair_key(params, attempt)
        first = second = 0
        for edge_index in range(draw_edge_count(params, node)):
            first, second = draw_uniform_neighbour(pair_key, node, edge_index, first, second), first
            edges[edge_count, 0], edges[edge_count, 1] = node, first
            edge_count += 1
        attempt += 1
    progress[NEXT_NODE], progress[EDGE_COUNT], progress[ATTEMPT] = (
        params.node_count,
        edge_count,
        attempt,
    )
