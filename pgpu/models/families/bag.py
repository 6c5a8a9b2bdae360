"""Barabási–Albert graphs."""

from dataclasses import dataclass
from typing import cast

from pgpu.errors import ParameterError
from pgpu.graph.network import Network
from pgpu.models.base import MAX_N
from pgpu.models.families.base import FamilyModel
from pgpu.models.parameters import parameter


@dataclass(frozen=True)
class Bag(FamilyModel):
    """Start from isolated nodes, and link each new node to k others by preferential attachment.

    Each remaining component is then connected to the largest by one edge.

    Parameters
    ----------
    n : int
        The number of nodes, including the initial ones.
    k : int
        The number of edges of each new node, less than n.
    n0 : int, optional
        The number of initial nodes, from k to n. Defaults to k.
    bias : float
        A node's attachment weight is its degree plus `bias`.

    References
    ----------
    Densmore, *An Exploration of Power-Law Networks*.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.Bag(n=100, k=3)
    Bag(n=100, k=3, n0=3, bias=1.0)
    """

    n0: int = parameter(cast(int, None), "nodes at the start", low=0, high=MAX_N)
    bias: float = parameter(1.0, "added to a degree to give its weight", low=1e-9, high=1e9)

    name = "bag"

    def __post_init__(self) -> None:
        self._validate_degree()
        if self.n0 is None:
            object.__setattr__(self, "n0", self.k)
        if not self.k <= self.n0 <= self.n:
            values = f"K={self.k}, N0={self.n0}, N={self.n}"
            raise ParameterError("n0", f"must be from k to n (K <= N0 <= N), got {values}")
        self._validate_edge_count()

    @property
    def max_edges(self) -> int:
        return (self.n - self.n0) * self.k + self.n0 - 1

    def seconds(self) -> float:
        return 1e-4 + 3e-8 * self.max_edges

    def memory(self) -> int:
        return 36 * self.max_edges + 80 * self.n

    def build(self, key: int) -> Network:
        from pgpu.models.families.bag_engine import grow_bag

        edges = grow_bag(self.n, self.k, self.n0, self.bias, key)
        return Network(edges=edges, nodes=self.n, adopt=True)
