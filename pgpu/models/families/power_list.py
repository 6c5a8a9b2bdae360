"""Networks whose target degrees follow a power law."""

from dataclasses import dataclass

import numpy as np

from pgpu.graph.network import Network
from pgpu.models.families.base import FamilyModel
from pgpu.models.families.quotas import compute_quotas, count_nodes_by_quota
from pgpu.models.parameters import parameter
from pgpu.runtime.arrays import Ints

WIRINGS = ("RdE+", "RdE-", "RdN+", "RdN-", "TdL+", "TdL-", "TdS+", "TdS-")


@dataclass(frozen=True)
class PowerList(FamilyModel):
    """Assign n nodes power-law target degrees, called quotas, and add edges to meet them.

    Parameters
    ----------
    n : int
        The number of nodes.
    k : int
        The smallest quota, less than n.
    gamma : float
        The exponent: the number of nodes of quota q is proportional to q^-gamma.
    wiring : str
        Random by stubs (RdE) or by nodes (RdN), or top-down with the quotas sorted (TdL) or
        shuffled (TdS). With the suffix "+" no degree is below its quota; with "-" none is above.

    References
    ----------
    Densmore, *An Exploration of Power-Law Networks*.

    Examples
    --------
    >>> import pgpu
    >>> int(pgpu.PowerList(n=25, k=3, gamma=2.2).quotas.min())
    3
    """

    k: int = 3
    gamma: float = parameter(2.2, "exponent of the degree quotas", label="γ", low=0.1, high=20)
    wiring: str = parameter("RdE+", "RdE+, TdL- and so on", choices=WIRINGS)

    name = "power-list"

    def __post_init__(self) -> None:
        self._validate_degree()
        self._validate_edge_count()

    @property
    def quotas(self) -> Ints:
        """The power list: the target degree of each node, in descending order."""
        return compute_quotas(self.n, self.k, self.gamma)

    @property
    def stubs(self) -> int:
        """The sum of the quotas: twice the edge count if every quota is met exactly."""
        counts = count_nodes_by_quota(self.n, self.k, self.gamma)
        return int(counts @ np.arange(self.k, self.k + len(counts)))

    @property
    def max_edges(self) -> int:
        # An edge uses two stubs, or one if it exceeds a quota. At k = 1, a connecting edge may
        # use none.
        return self.stubs // (1 if "+" in self.wiring else 2) + (self.n if self.k == 1 else 0)

    @property
    def usual_edges(self) -> float:
        return max(self.stubs / 2, self.n)

    @property
    def usual_hops(self) -> float:
        # Top-down wiring links nearby nodes of a chain. If shuffled, hubs provide shortcuts.
        shuffled_factor = 0.6 * min(1, max(0, self.gamma - 2) / 1.5) ** 2
        chain_factor = {"TdL": 1, "TdS": shuffled_factor}.get(self.wiring[:3], 0)
        return super().usual_hops + chain_factor * 0.25 * self.n / self.k**0.6

    def seconds(self) -> float:
        return 5e-5 + self.stubs * (5e-8 if self.wiring.startswith("Rd") else 3e-9)

    def memory(self) -> int:
        return 28 * self.stubs + 80 * self.n

    def build(self, key: int) -> Network:
        from pgpu.models.families.random_wiring import wire_at_random
        from pgpu.models.families.top_down import wire_top_down
        from pgpu.runtime.sampling import shuffle_prefix

        quotas, method, complete = self.quotas, self.wiring[:3], "+" in self.wiring
        if method == "TdS":
            shuffle_prefix(quotas, self.n, key)
        if method.startswith("Td"):
            edges = wire_top_down(quotas, complete)
        else:
            edges = wire_at_random(quotas, method == "RdE", complete, key)
        return Network(edges=edges, nodes=self.n, adopt=True)
