"""The mean local clustering coefficient.

Each edge is directed toward its endpoint of higher degree, so each triangle is found once, from its
lowest node. No out-degree then exceeds √(2·edges), and hubs add no cost (Chiba and Nishizeki 1985).
Triangles are summed by the degree of each node, in integers, so the result is bit-identical for any
node numbering and on any device.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pgpu.gpu import cugraph
from pgpu.graph.network import Graph, Network, as_network
from pgpu.measures.adjacency import build_neighbour_lists, count_occurrences
from pgpu.measures.base import Column, GpuImplementation, Measure, MeasureValues
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.graphs.passes import (
    AdjacencyLists,
    accumulate_triangles,
    orient_by_degree,
    serial_add,
)

if TYPE_CHECKING:
    from pgpu.gpu.union import DisjointUnion


@compiled_in_place
def _orient_edges(endpoints: Ints, degrees: Ints, arcs: Ints) -> None:
    orient_by_degree(endpoints, degrees, arcs, 0, 1)


@compiled_in_place
def _count_triangles(
    starts: Ints, heads: Ints, degrees: Ints, marks: Ints, triangles: Ints
) -> None:
    accumulate_triangles(AdjacencyLists(starts, heads), degrees, marks, triangles, 0, 1, serial_add)


def count_triangles_by_degree(net: Network, degrees: Ints) -> Ints:
    """Return the per-node triangle counts, summed by degree. `degrees` must be int32."""
    arcs = np.empty(net.edges.size, np.int32)
    _orient_edges(net.edges.ravel(), degrees, arcs)
    oriented = build_neighbour_lists(arcs, net.nodes, directed=True)
    triangles = np.zeros(int(degrees.max(initial=0)) + 1, np.int64)
    _count_triangles(*oriented, degrees, np.full(net.nodes, -1, np.int32), triangles)
    return triangles


def compute_mean_clustering(triangles: Ints, node_count: int) -> float:
    """Return the mean clustering. `triangles[k]` sums the triangles at the nodes of degree k."""
    (k,) = triangles.nonzero()
    return (
        math.fsum((triangles[k] / (k * (k - 1) // 2)).tolist()) / node_count
        if node_count
        else math.nan
    )


def clustering(net: Graph) -> float:
    """Return the mean, over all nodes, of the fraction of neighbour pairs that are adjacent.

    A node of degree below 2 counts as 0. This is not transitivity.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph

    Returns
    -------
    float
        NaN if there is no node.

    Examples
    --------
    >>> import pgpu
    >>> net = pgpu.Network(edges=[(0, 1), (1, 2), (2, 0), (2, 3)])  # A triangle with a tail
    >>> round(pgpu.clustering(net), 4)
    0.5833
    """
    net = as_network(net)
    triangles = count_triangles_by_degree(net, count_occurrences(net.edges, net.nodes))
    return compute_mean_clustering(triangles, net.nodes)


def _compute_batch_values(triangles: Sequence[Ints], union: "DisjointUnion") -> list[MeasureValues]:
    return [{"clustering": value} for value in map(compute_mean_clustering, triangles, union.sizes)]


CLUSTERING = Measure(
    name="clustering",
    columns=(
        Column(
            "clustering",
            heading="\nclustering",
            form=".4f",
            log_axis=False,
            about="the share of a node's pairs of neighbours that are joined, averaged over nodes",
        ),
    ),
    compute=lambda net, key: {"clustering": clustering(net)},
    seconds=lambda size: 2e-8 * size.usual_edges,
    memory=lambda size: 12 * size.max_edges + 32 * size.nodes,
    gpu=GpuImplementation(
        native=lambda union, keys, on_progress: _compute_batch_values(
            union.count_triangles_by_degree(), union
        ),
        cugraph=lambda union, keys, on_progress: _compute_batch_values(
            cugraph.count_triangles_by_degree(union), union
        ),
        prefers_cugraph=True,
        # The per-edge term is cuGraph's peak: it sorts both directions of every edge.
        memory=lambda size: 48 * size.nodes + 96 * size.max_edges,
    ),
)
