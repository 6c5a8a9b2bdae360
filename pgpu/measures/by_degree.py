"""Clustering, neighbours' degree and strength, each averaged over the nodes of one degree."""

import contextlib
from dataclasses import dataclass

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.graph.network import Graph, Network, as_network
from pgpu.measures.adjacency import count_occurrences
from pgpu.measures.base import Curve, Measure, MeasureValues
from pgpu.measures.clustering import count_triangles_by_degree
from pgpu.runtime.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class ByDegree:
    """Means over the nodes of each degree.

    degree, nodes: the degrees that occur, ascending, and the number of nodes with each.
    clustering: C(k), the fraction of neighbour pairs that are adjacent; NaN below degree 2.
    neighbour_degree: kₙₙ(k), the degree of a neighbour; NaN at degree 0.
    strength: s(k), the total length of a node's edges; None without usable positions.
    """

    degree: Ints
    nodes: Ints
    clustering: Floats
    neighbour_degree: Floats
    strength: Floats | None

    def to_curve_array(self, name: str) -> Floats:
        """Return the field `name` in a sweep's stored form: rows of degree, mean and node count."""
        if (means := getattr(self, name)) is None:
            raise UndefinedError(f"{name} needs positions, which the network lacks")
        return np.array([self.degree, means, self.nodes])


def by_degree(net: Graph) -> ByDegree:
    """Return clustering C(k), neighbour degree kₙₙ(k) and strength s(k) for each degree k.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph

    Returns
    -------
    ByDegree
        Arrays of each `degree` that occurs, the `nodes` that have it, and their mean `clustering`,
        `neighbour_degree` and `strength`. The last is None without usable positions.

    Examples
    --------
    >>> import pgpu
    >>> net = pgpu.Network(edges=[(0, 1), (1, 2), (2, 0), (2, 3)])  # A triangle with a tail
    >>> result = pgpu.by_degree(net)
    >>> result.degree, result.clustering.round(2), result.neighbour_degree.round(2)
    (array([1, 2, 3]), array([ nan, 1.  , 0.33]), array([3.  , 2.5 , 1.67]))
    """
    net = as_network(net)
    degrees = count_occurrences(net.edges, net.nodes)
    counts = np.bincount(degrees)
    (k,) = counts.nonzero()
    nodes, (source, target) = counts[k], degrees.take(net.edges.T).astype(np.intp)

    def average_by_degree(at_source: np.ndarray, at_target: np.ndarray) -> Floats:
        """Sum per-edge values at each endpoint, and average the sums over each degree's nodes."""
        sums = np.bincount(source, at_source, len(counts)) + np.bincount(
            target, at_target, len(counts)
        )
        return sums[k] / nodes

    strength = None
    with np.errstate(all="ignore"):
        with contextlib.suppress(UndefinedError):
            lengths = net.lengths
            strength = average_by_degree(lengths, lengths)
        clustering = count_triangles_by_degree(net, degrees)[k] / (k * (k - 1) // 2) / nodes
        return ByDegree(k, nodes, clustering, average_by_degree(target, source) / k, strength)


def _compute_values(net: Network, key: int) -> MeasureValues:
    result = by_degree(net)
    defined = (name for name in CURVES if getattr(result, name) is not None)
    return {CURVES[name].name: result.to_curve_array(name) for name in defined}


CURVES = {
    name: Curve(
        f"{name}_by_degree",
        f"{meaning}, averaged over the nodes of each degree.",
        x_label="degree k",
        y_label=label,
        paired=True,
        log="xy",
        joined=False,
    )
    for name, label, meaning in [
        ("clustering", "clustering C(k)", "The share of pairs of neighbours that are joined"),
        ("neighbour_degree", "neighbours' degree kₙₙ(k)", "The degree of a neighbour"),
        ("strength", "strength s(k)", "The total length of a node's edges"),
    ]
}
BY_DEGREE = Measure(
    name="by_degree",
    curves=tuple(CURVES.values()),
    compute=_compute_values,
    seconds=lambda size: 1.5e-4 + 4e-8 * size.usual_edges,
    memory=lambda size: 120 * size.max_edges + 56 * size.nodes + 20_000,
    stored=lambda size: int(900 + 24 * size.max_edges**0.5 + size.nodes / 8),
)
