"""Core numbers, by peeling one shell at a time, in linear time."""

import numpy as np

from pgpu.graph.network import Graph, Network, as_network
from pgpu.measures.adjacency import build_adjacency
from pgpu.measures.base import Column, Curve, Measure, MeasureValues
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.graphs.passes import AdjacencyLists


@compiled_in_place
def _peel_shells(lists: AdjacencyLists, degrees: Ints, remaining: Ints, queue: Ints) -> None:
    """Reduce `degrees` in place to the core numbers.

    `remaining` must list every node, and `queue` needs one extra element. A node is scanned once
    for each shell up to its own, which is at most its degree plus one times.
    """
    starts, neighbours = lists
    size, shell = len(remaining), 0
    while size:
        head = tail = kept = 0
        for i in range(np.uint64(size)):
            node = np.uint32(remaining[i])
            queue[np.uint64(tail)] = remaining[np.uint64(kept)] = node
            tail += degrees[node] == shell
            kept += degrees[node] > shell
        while head < tail:
            node = np.uint32(queue[np.uint64(head)])
            head += 1
            for arc in range(np.uint64(starts[node]), np.uint64(starts[np.uint64(node + 1)])):
                neighbour = np.uint32(neighbours[arc])
                queue[np.uint64(tail)] = neighbour
                tail += degrees[neighbour] == shell + 1
                degrees[neighbour] -= degrees[neighbour] > shell
        size, shell = kept, shell + 1


def cores(net: Graph) -> Ints:
    """Return each node's core number: the largest k such that the node is in the k-core.

    The k-core is what remains after nodes of degree below k are removed repeatedly. The nodes with
    core number k form the k-shell.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph

    Returns
    -------
    ndarray of int, shape (nodes,)

    Examples
    --------
    >>> import pgpu
    >>> net = pgpu.Network(edges=[(0, 1), (1, 2), (2, 0), (2, 3)])  # A triangle with a tail
    >>> pgpu.cores(net).tolist()
    [2, 2, 2, 1]
    """
    net = as_network(net)
    lists = build_adjacency(net)
    degrees = np.diff(lists.starts).astype(np.int32)
    _peel_shells(
        lists, degrees, np.arange(net.nodes, dtype=np.int32), np.empty(net.nodes + 1, np.int32)
    )
    return degrees.astype(np.int64)


def _compute_values(net: Network, key: int) -> MeasureValues:
    sizes = np.bincount(cores(net), minlength=1)
    return {"max_core": len(sizes) - 1, SHELL_SIZES.name: sizes}


SHELL_SIZES = Curve(
    "shell_sizes",
    "The share of the nodes in each shell: those that are in the k-core but not the next.",
    x_label="core number k",
    y_label="share of nodes",
    pooling="share",
    log="y",
)
CORES = Measure(
    name="cores",
    columns=(
        Column(
            "max_core",
            heading="max\ncore",
            form=".1f",
            about="the largest k for which some nodes each have k neighbours among themselves",
        ),
    ),
    curves=(SHELL_SIZES,),
    compute=_compute_values,
    seconds=lambda size: 5e-5 + 1.2e-8 * size.usual_edges,
    memory=lambda size: 40 * size.nodes + 8 * size.max_edges + 10_000,
    stored=lambda size: int(200 + 2 * size.max_edges**0.5),
)
