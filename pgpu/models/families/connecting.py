"""Connect every component of a graph to the largest, called the main component.

Nodes and edges are grouped by component, with the main one first and the others ordered by their
lowest node. They are merged in that order, so the main component is always a prefix of each list,
plus the edges added so far.

An edge outside a spanning forest is a *cycle edge*. Replacing a cycle edge a–b and an edge c–d of
another component by a–c and b–d merges the two and preserves every degree. Then a–c belongs to the
forest, and b–d does if c–d did, so the forest is never recomputed.
"""

from typing import NamedTuple

import numpy as np

from pgpu.measures.adjacency import build_neighbour_lists
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.sampling import sample_preferential
from pgpu_kernels.draws import draw, scale_to_integer
from pgpu_kernels.graphs.passes import find_root
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import Count, Edge, Index, IntArray


class _Groups(NamedTuple):
    """The members of component i are `members[starts[i]:starts[i + 1]]`."""

    starts: Ints
    members: Ints


class _Components(NamedTuple):
    nodes: _Groups
    edges: _Groups
    cycle_edges: _Groups


def connect_components(
    edges: Ints, n: int, key: int, bias: float = 1.0, quotas: Ints | None = None
) -> Ints:
    """Return the edges of a connected graph: `edges`, possibly rewired, then any added edges.

    A component is connected by a new edge whose ends are sampled with weight degree + `bias`. With
    `quotas`, that is done only if neither an edge swap nor subdividing an edge with an isolated
    node is possible.
    """
    component, is_cycle_edge = np.arange(n, dtype=np.int32), np.zeros(len(edges), bool)
    component_count = _label_components(edges, component, is_cycle_edge)
    if component_count == 1:
        return edges
    sizes = np.bincount(component)
    rank = np.arange(component_count, dtype=np.int32)
    rank[: sizes.argmax()] += 1
    rank[sizes.argmax()] = 0
    component = rank[component]
    edge_component = component[edges[:, 0]]
    if quotas is None:
        is_cycle_edge[:], quotas = False, np.zeros(n, np.int32)
    components = _Components(
        nodes=_group_by_component(np.arange(n), component, component_count),
        edges=_group_by_component(np.arange(len(edges)), edge_component, component_count),
        cycle_edges=_group_by_component(
            np.flatnonzero(is_cycle_edge), edge_component[is_cycle_edge], component_count
        ),
    )
    all_edges = np.concatenate([edges, np.empty((component_count - 1, 2), np.int32)])
    return all_edges[: _merge_components(all_edges, components, quotas, bias, key)]


@compiled_in_place
def _label_components(edges: Ints, parent: Ints, is_cycle_edge: IntArray) -> int:
    """Write each node's component to `parent`, by union–find, and return the component count."""
    for edge in range(len(edges)):
        a, b = find_root(parent, edges[edge, 0]), find_root(parent, edges[edge, 1])
        is_cycle_edge[edge] = a == b
        parent[max(a, b)] = min(a, b)
    count = 0
    for node in range(len(parent)):
        if parent[node] == node:
            parent[node] = count
            count += 1
        else:
            parent[node] = parent[parent[node]]
    return count


def _group_by_component(items: Ints, component: Ints, count: int) -> _Groups:
    pairs = np.stack([component, items], axis=1, dtype=np.int32)
    return _Groups(*build_neighbour_lists(pairs, count, directed=True))


@jitable
def _get_member(groups: _Groups, component: Index, index: Index) -> Index:
    return groups.members[groups.starts[component] + index]


@jitable
def _count_members(groups: _Groups, component: Index) -> Count:
    return groups.starts[component + 1] - groups.starts[component]


@jitable
def _get_main_edge(edges: _Groups, component: Index, index: Index) -> Edge:
    """Return the main component's edge at `index` before `component` is merged, added ones last."""
    original_count = edges.starts[component]
    return (
        edges.members[index]
        if index < original_count
        else len(edges.members) + index - original_count
    )


@compiled_in_place
def _merge_components(
    ends: Ints, components: _Components, quotas: Ints, bias: float, key: int
) -> int:
    """Rewire and append to the edge list `ends` until it is connected. Return the edge count."""
    nodes, edges, cycles = components
    edge_count = len(edges.members)
    main_cycles = cycles.starts[1]  # The main component's are a prefix of `cycles.members`.
    for component in range(1, len(nodes.starts) - 1):
        own_bits, main_bits = draw(key, 3 * component), draw(key, 3 * component + 1)
        side = draw(key, 3 * component + 2) & 1
        own_edges, own_cycles = _count_members(edges, component), _count_members(cycles, component)
        main_edges = edges.starts[component] + edge_count - len(edges.members)
        first_node = nodes.members[nodes.starts[component]]

        if own_cycles or (own_edges and main_cycles):
            for index in range(own_cycles):
                cycles.members[main_cycles + index] = _get_member(cycles, component, index)
            if own_cycles:
                index = main_cycles + scale_to_integer(own_bits, own_cycles)
                other = _get_main_edge(edges, component, scale_to_integer(main_bits, main_edges))
            else:
                index = scale_to_integer(main_bits, main_cycles)
                other = _get_member(edges, component, scale_to_integer(own_bits, own_edges))
            cycle_edge = cycles.members[index]
            main_cycles += own_cycles - 1
            cycles.members[index] = cycles.members[main_cycles]
            ends[cycle_edge, 1], ends[other, side] = ends[other, side], ends[cycle_edge, 1]
        elif not own_edges and quotas[first_node] >= 2:
            other = _get_main_edge(edges, component, scale_to_integer(main_bits, main_edges))
            ends[edge_count, 0], ends[edge_count, 1] = first_node, ends[other, side]
            ends[other, side] = first_node
            edge_count += 1
        else:
            sample = sample_preferential(
                own_bits, 2 * own_edges, _count_members(nodes, component), bias
            )
            if sample < 2 * own_edges:
                ends[edge_count, 0] = ends[_get_member(edges, component, sample // 2), sample % 2]
            else:
                ends[edge_count, 0] = _get_member(nodes, component, sample - 2 * own_edges)
            sample = sample_preferential(main_bits, 2 * main_edges, nodes.starts[component], bias)
            if sample < 2 * main_edges:
                ends[edge_count, 1] = ends[
                    _get_main_edge(edges, component, sample // 2), sample % 2
                ]
            else:
                ends[edge_count, 1] = nodes.members[sample - 2 * main_edges]
            edge_count += 1
    return edge_count
