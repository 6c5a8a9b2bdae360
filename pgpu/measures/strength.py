"""A node's strength: the total length of its edges."""

import math

import numpy as np

from pgpu.graph.network import Graph, Network, as_network
from pgpu.measures.base import Column, Measure, MeasureValues
from pgpu.runtime.arrays import Floats


def strength(net: Graph) -> Floats:
    """Return the sum of the `lengths` of each node's edges: along curves, in metres on the Earth.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
        A network with positions.

    Returns
    -------
    ndarray of float, shape (nodes,)

    Raises
    ------
    UndefinedError
        If the network has no usable positions.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.strength(pgpu.Network(xy=[(0, 0), (3, 4), (3, 0)], edges=[(0, 1), (1, 2)]))
    array([5., 9., 4.])
    """
    net = as_network(net)
    return np.bincount(net.edges.ravel(), np.repeat(net.lengths, 2), net.nodes).astype(np.float64)


def _compute_values(net: Network, key: int) -> MeasureValues:
    strengths = strength(net) if net.nodes else np.array([math.nan])
    with np.errstate(over="ignore"):
        return {"mean_strength": float(strengths.mean()), "max_strength": float(strengths.max())}


STRENGTH = Measure(
    name="strength",
    columns=(
        Column(
            "mean_strength",
            heading="mean\nstrength",
            form=".3g",
            about="the total length of a node's edges, averaged over nodes",
        ),
        Column("max_strength", about="the largest total length of one node's edges"),
    ),
    compute=_compute_values,
    seconds=lambda size: 4e-8 * size.usual_edges,
    memory=lambda size: 88 * size.max_edges + 16 * size.nodes,
    spatial=True,
)
