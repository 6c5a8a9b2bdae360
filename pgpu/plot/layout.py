"""A deterministic layout for drawing a network that has no positions."""

import random

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.graph.network import Network
from pgpu.runtime.arrays import Floats

_MAX_KAMADA_KAWAI_NODES = 1000  # Its cost is quadratic in the node count.
MAX_LAYOUT_SIZE = 300_000


def compute_layout(net: Network) -> Floats:
    """Lay out `net` with Kamada–Kawai, as neato does; above 1,000 nodes, Fruchterman–Reingold."""
    if (size := net.nodes + len(net.edges)) > MAX_LAYOUT_SIZE:
        limit = f"at most {MAX_LAYOUT_SIZE:,} nodes plus edges, got {size:,}"
        raise UndefinedError(f"a network with no positions can be drawn with {limit}")
    if not net.nodes:
        return np.zeros((0, 2))
    import igraph

    graph = igraph.Graph(net.nodes, net.edges.tolist())
    igraph.set_random_number_generator(random.Random(1))
    try:
        if net.nodes <= _MAX_KAMADA_KAWAI_NODES:
            layout = graph.layout_kamada_kawai(maxiter=20 * net.nodes)
        else:
            layout = graph.layout_fruchterman_reingold(niter=min(500, 5_000_000 // net.nodes))
    finally:
        igraph.set_random_number_generator(random)
    return np.array(layout.coords, float).reshape(-1, 2)
