"""Degree assortativity (Newman 2002), computed in integers with one final division.

Sums of cubed degrees overflow int64 when hubs are large. The pass over the edges therefore sums
neighbour degrees by degree, and the few products use Python's unbounded integers when necessary.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pgpu.gpu.device import ProgressCallback
from pgpu.graph.network import Graph, as_network
from pgpu.measures.adjacency import count_occurrences
from pgpu.measures.base import Column, GpuImplementation, Measure, MeasureValues
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.graphs.passes import accumulate_neighbour_degrees, serial_add

if TYPE_CHECKING:
    from pgpu.gpu.union import DisjointUnion


@compiled_in_place
def _sum_neighbour_degrees(ends: Ints, degrees: Ints, sums: Ints) -> None:
    accumulate_neighbour_degrees(ends, degrees, degrees, sums, 0, 1, serial_add)


def compute_degree_correlation(histogram: Ints, neighbour_sums: Ints) -> float:
    """Return the assortativity from the degree `histogram` and the summed neighbour degrees."""
    (present,) = histogram.nonzero()
    stubs = histogram[present] * present
    stub_count = int(stubs.sum())
    k = present if stub_count * len(histogram) ** 2 < 2**63 else present.astype(object)
    total, squares = int(stubs.dot(k)), int((stubs * k).dot(k))
    products = 2 * int(neighbour_sums[present].dot(k))
    variance = stub_count * squares - total * total
    return (stub_count * products - total * total) / variance if variance else math.nan


def assortativity(net: Graph) -> float:
    """Return the Pearson correlation of the degrees at the two endpoints of an edge.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph

    Returns
    -------
    float
        NaN if those degrees are all equal, as in a ring, or if there is no edge.

    Examples
    --------
    >>> import networkx, pgpu
    >>> pgpu.assortativity(networkx.star_graph(5))
    -1.0
    """
    net = as_network(net)
    degrees = count_occurrences(net.edges, net.nodes)
    neighbour_sums = np.zeros(int(degrees.max(initial=0)) + 1, np.int64)
    _sum_neighbour_degrees(net.edges.ravel(), degrees, neighbour_sums)
    return compute_degree_correlation(
        count_occurrences(degrees, len(neighbour_sums)), neighbour_sums
    )


def _compute_on_gpu(
    union: "DisjointUnion", keys: Sequence[int], on_progress: ProgressCallback
) -> list[MeasureValues]:
    values = map(compute_degree_correlation, union.degree_histograms, union.sum_neighbour_degrees())
    return [{"assortativity": value} for value in values]


ASSORTATIVITY = Measure(
    name="assortativity",
    columns=(
        Column(
            "assortativity",
            heading="assort-\nativity",
            form=".3f",
            about="the correlation between the degrees at the two ends of an edge",
        ),
    ),
    compute=lambda net, key: {"assortativity": assortativity(net)},
    seconds=lambda size: 4e-9 * size.usual_edges,
    memory=lambda size: 16 * size.nodes,
    gpu=GpuImplementation(_compute_on_gpu),
)
