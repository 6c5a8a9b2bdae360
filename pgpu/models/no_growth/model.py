"""The planar model without growth."""

import math
from dataclasses import dataclass
from fractions import Fraction
from types import MappingProxyType

from pgpu.errors import ParameterError
from pgpu.graph.network import Network
from pgpu.models.base import MAX_N, Model
from pgpu.models.parameters import parameter


@dataclass(frozen=True)
class NoGrowth(Model):
    """Place n nodes at once, then join pairs in random order unless the edge would cross another.

    It stops at ⌈nm⌉ edges. If that many do not fit, the result is a full triangulation and its
    `facts["saturated"]` is true. The network is usually disconnected.

    Parameters
    ----------
    n : int
        The number of nodes.
    m : float
        Edges per node, above 0. nm may not exceed 3n − 6, the maximum for a plane graph.

    References
    ----------
    Haslett, Bullock and Brede, *Planar growth generates scale-free networks*.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.grow(pgpu.NoGrowth(n=100, m=2))
    Network(nodes=100, edges=200)
    """

    n: int = parameter(2_000, "nodes", low=3, high=MAX_N)
    m: float = parameter(2.0, "edges for each node, up to 3", low=0, high=3)

    name = "no-growth"
    flags = MappingProxyType(
        {"saturated": "ended as full triangulations, short of the edges asked"}
    )

    def __post_init__(self) -> None:
        limit = 3 * self.n - 6
        if not 0 < self.max_edges <= limit:
            max_m = math.floor(limit / self.n * 1e8) / 1e8
            raise ParameterError(
                "m",
                f"must be above 0 and at most {max_m:.9g} without growth, since a plane graph on "
                f"n = {self.n:,} nodes has at most 3n - 6 = {limit:,} edges, got {self.m:.12g}",
            )

    @property
    def nodes(self) -> int:
        return self.n

    @property
    def max_edges(self) -> int:
        # Use exact decimal arithmetic: in floating point, 100 × 1.1 exceeds 110.
        return math.ceil(self.n * Fraction(str(self.m)))

    @property
    def usual_hops(self) -> float:
        return 1.3 * self.n**0.27

    def seconds(self) -> float:
        return 5e-4 + 5e-6 * self.n

    def memory(self) -> int:
        return 400 * self.n

    def build(self, key: int) -> Network:
        from pgpu.models.no_growth.rounds import generate_plane_graph

        lattice, edges = generate_plane_graph(self.n, self.max_edges, key)
        facts = {"saturated": len(edges) < self.max_edges}
        return Network(xy=lattice / 2**30, edges=edges, facts=facts, adopt=True)
