"""Small worlds with preferential shortcuts."""

import math
from dataclasses import dataclass

from pgpu.errors import ParameterError
from pgpu.graph.network import Network
from pgpu.models.families.base import FamilyModel
from pgpu.models.parameters import parameter

WIRINGS = ("SmW+", "SmW-")


@dataclass(frozen=True)
class SmallWorld(FamilyModel):
    """Build a ring lattice node by node, with shortcuts to earlier nodes weighted by degree + 1.

    Parameters
    ----------
    n : int
        The number of nodes.
    k : int
        The degree of the lattice, even and less than n.
    p : float
        The probability of a shortcut for each ring edge.
    wiring : str
        With "SmW+" a shortcut is added to its ring edge, and with "SmW-" it replaces that edge.

    References
    ----------
    Densmore, *An Exploration of Power-Law Networks*.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.grow(pgpu.SmallWorld(n=100, k=4, p=0))
    Network(nodes=100, edges=200)
    """

    k: int = 4
    p: float = parameter(0.1, "probability of a shortcut", low=0, high=1)
    wiring: str = parameter("SmW+", "SmW+ or SmW-", choices=WIRINGS)

    name = "small-world"

    def __post_init__(self) -> None:
        self._validate_degree()
        if self.k % 2:
            raise ParameterError("k", f"must be even in a small world, got K={self.k}")
        self._validate_edge_count()

    @property
    def max_edges(self) -> int:
        return self.n * self.k // (1 if self.wiring == "SmW+" else 2)

    @property
    def usual_edges(self) -> float:
        return self.n * self.k / 2 * (1 + self.p * (self.wiring == "SmW+"))

    @property
    def usual_hops(self) -> float:
        shortcuts, ring_hops = self.n * self.k / 2 * self.p, self.n / (2 * self.k)
        return super().usual_hops + ring_hops * math.log(math.e + 2 * shortcuts) / (1 + shortcuts)

    def seconds(self) -> float:
        return self.n * self.k * (3e-9 + 2.5e-8 * self.p)

    def memory(self) -> int:
        return 9 * self.max_edges + 8 * self.n

    def build(self, key: int) -> Network:
        from pgpu.models.families.small_world_engine import grow_small_world

        edges = grow_small_world(self.n, self.k, self.p, self.wiring == "SmW+", key)
        return Network(edges=edges, nodes=self.n, adopt=True)
