"""Connected components, by union–find over the edge list."""

import numpy as np

from pgpu.graph.network import Graph, Network, as_network
from pgpu.measures.base import Column, GpuImplementation, Measure
from pgpu.runtime.arrays import Ints, as_read_only
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.graphs.passes import serial_cas, union_endpoints
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import uint32


@jitable
def merge_by_size(parents: Ints, sizes: Ints, first_root: int, second_root: int) -> int:
    """Attach the smaller of two distinct trees to the larger, and return the common root."""
    a, b = uint32(first_root), uint32(second_root)
    child, root = (a, b) if sizes[a] < sizes[b] else (b, a)
    parents[child] = root
    sizes[root] += sizes[child]
    return root


@compiled_in_place
def _merge_components(endpoints: Ints, parents: Ints) -> int:
    union_endpoints(endpoints, parents, 0, 1, serial_cas)
    root_count = 0
    for node in range(len(parents)):  # A parent has a lower index, so it points to its root.
        parents[node] = parents[np.uint32(parents[node])]
        root_count += parents[node] == node
    return root_count


def find_roots(edges: Ints, node_count: int) -> Ints:
    """Return, for each node of the int32 `edges`, the lowest node index in its component."""
    roots = np.arange(node_count, dtype=np.int32)
    _merge_components(as_read_only(edges.ravel()), roots)
    return roots


def find_component_roots(net: Network) -> Ints:
    return find_roots(net.edges, net.nodes)


def components(net: Graph) -> int:
    """Return the number of connected components. An isolated node counts as one.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph

    Returns
    -------
    int

    Examples
    --------
    >>> import pgpu
    >>> pgpu.components(pgpu.Network(edges=[(0, 1), (2, 3)], nodes=5))
    3
    """
    net = as_network(net)
    return _merge_components(net.edges.ravel(), np.arange(net.nodes, dtype=np.int32))


COMPONENTS = Measure(
    name="components",
    columns=(
        Column(
            "components",
            heading="compo-\nnents",
            form=".1f",
            usual=1,
            about="the number of connected pieces",
        ),
    ),
    compute=lambda net, key: {"components": components(net)},
    seconds=lambda size: 5e-9 * size.usual_edges,
    memory=lambda size: 4 * size.nodes,
    gpu=GpuImplementation(
        lambda union, keys, on_progress: [
            {"components": count} for count in union.count_components()
        ],
        memory=lambda size: 32 * size.nodes,
    ),
)
