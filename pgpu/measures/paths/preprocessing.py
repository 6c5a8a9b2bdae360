"""Prepare a network for many searches: peel off its pendant trees, and renumber the rest.

The node to which a tree is attached receives the tree's node count as weight. The new indices are
ordered by component, then degree, then BFS order, which makes loops over neighbours predictable and
improves memory locality.
"""

from typing import NamedTuple

import numpy as np

from pgpu.graph.network import Network
from pgpu.measures.adjacency import build_neighbour_lists, count_occurrences
from pgpu.measures.components import find_component_roots
from pgpu.measures.traversal import run_bfs
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.graphs.passes import AdjacencyLists, serial_add
from pgpu_kernels.inlining import jitable

# Nodes of this degree or more share one sort key.
_HIGH_DEGREE = 12


class PeeledGraph(NamedTuple):
    """A network without its pendant trees. All fields but `edges` are per node."""

    edges: Ints  # The edges of the 2-core.
    weights: Ints  # The number of its descendants in pendant trees, plus one.
    component_sizes: Ints
    parents: Ints  # Its parent in a pendant tree, or −1.


class Component(NamedTuple):
    """Nodes `start` to `stop` − 1, their total weight, and the BFS depth from one of them."""

    start: int
    stop: int
    weight: int
    depth: int


class RenumberedGraph(NamedTuple):
    """A graph with new node indices, in which each node represents `weights` nodes."""

    adjacency: AdjacencyLists
    weights: Ints
    new_indices: Ints  # Per original node, its new index, or −1 if it is isolated.
    order: Ints  # The new indices, in BFS order.
    components: Ints  # One row per `Component`.


@jitable
def get_component(graph: RenumberedGraph, index: int) -> Component:
    """Return row `index` of `graph.components`."""
    row = graph.components[index]
    return Component(row[0], row[1], row[2], row[3])


@compiled_in_place
def _remove_leaves(edges: Ints, degrees: Ints, neighbour_xor: Ints, peeled: PeeledGraph) -> int:
    """Fill `peeled`, and return its edge count. The XOR of a leaf's neighbours is its parent."""
    core_edges, weights, _, parents = peeled
    for i in range(len(edges)):
        neighbour_xor[edges[i, 0]] ^= edges[i, 1]
        neighbour_xor[edges[i, 1]] ^= edges[i, 0]
    for node in range(len(degrees) - 1, -1, -1):
        leaf = node
        while degrees[leaf] == 1:
            parent = parents[leaf] = neighbour_xor[leaf]
            weights[parent] += weights[leaf]
            neighbour_xor[parent] ^= leaf
            degrees[parent] -= 1
            degrees[leaf] = 0
            leaf = parent
    edge_count = 0
    for i in range(len(edges)):
        core_edges[edge_count, 0], core_edges[edge_count, 1] = edges[i, 0], edges[i, 1]
        edge_count += (degrees[edges[i, 0]] > 0) & (degrees[edges[i, 1]] > 0)
    return edge_count


def peel_trees(net: Network) -> PeeledGraph:
    """Remove leaves repeatedly until none is left."""
    roots = find_component_roots(net)
    sizes = count_occurrences(roots, net.nodes).take(roots)
    weights, parents = np.ones(net.nodes, np.int32), np.full(net.nodes, -1, np.int32)
    peeled = PeeledGraph(np.empty(net.edges.shape, np.int32), weights, sizes, parents)
    edge_count = _remove_leaves(
        net.edges, count_occurrences(net.edges, net.nodes), np.zeros_like(parents), peeled
    )
    return peeled._replace(edges=peeled.edges[:edge_count])


def split_tree_edges(edges: Ints, peeled: PeeledGraph) -> tuple[np.ndarray, Ints]:
    """Return per edge whether it is in the 2-core, and otherwise the pairs that it separates."""
    is_core = (peeled.parents[edges] < 0).all(axis=1)
    subtree_sizes = peeled.weights[edges].min(axis=1).astype(np.int64) * ~is_core
    return is_core, subtree_sizes * (peeled.component_sizes[edges[:, 0]] - subtree_sizes)


@compiled_in_place
def _assign_indices(
    graph: RenumberedGraph, keys: Ints, offsets: Ints, depths: Ints, queue: Ints
) -> int:
    """Fill the indices of `graph`, sorting each component by `keys`. Return the component count."""
    count = start = 0
    for root in range(len(keys)):
        if depths[root] >= 0 or not keys[root]:
            continue
        size = run_bfs(graph.adjacency, root, depths, queue)
        for k in range(len(offsets)):
            offsets[k] = 0
        for node in queue[:size]:
            offsets[keys[node]] += 1
        stop, weight = start, 0
        for k in range(len(offsets)):
            offsets[k], stop = stop, stop + offsets[k]
        for i in range(size):
            node = queue[i]
            graph.new_indices[node] = graph.order[start + i] = serial_add(offsets, keys[node], 1)
            weight += graph.weights[node]
        row = graph.components[count]
        row[0], row[1], row[2], row[3] = start, stop, weight, depths[queue[size - 1]]
        count, start = count + 1, stop
    return count


def renumber_graph(edges: Ints, weights: Ints) -> RenumberedGraph:
    """Renumber the graph with `edges`, whose nodes have the int32 `weights`."""
    node_count = len(weights)
    adjacency = build_neighbour_lists(edges, node_count)
    keys = np.minimum(adjacency.starts[1:] - adjacency.starts[:-1], _HIGH_DEGREE)
    new_indices, order, depths = np.full((3, node_count), -1, np.int32)
    graph = RenumberedGraph(
        adjacency, weights, new_indices, order, np.empty((node_count // 2, 4), np.int64)
    )
    offsets, queue = np.empty(_HIGH_DEGREE + 1, np.int32), np.empty(node_count + 1, np.int32)
    count = _assign_indices(graph, keys, offsets, depths, queue)
    new_weights = np.zeros(node_count + 1, np.int32)  # The extra element absorbs index −1.
    new_weights[new_indices] = weights
    adjacency = build_neighbour_lists(new_indices.take(edges), node_count)
    return RenumberedGraph(
        adjacency, new_weights[:node_count], new_indices, order, graph.components[:count]
    )
