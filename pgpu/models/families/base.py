"""The base class of Densmore's models, with n nodes, a degree parameter k, and no positions."""

from dataclasses import dataclass

from pgpu.errors import ParameterError
from pgpu.models.base import MAX_N, Model
from pgpu.models.parameters import parameter

# The index of every edge endpoint must fit in int32.
MAX_EDGES = 1_000_000_000


@dataclass(frozen=True)
class FamilyModel(Model):
    """A model of simple, connected networks."""

    n: int = parameter(1000, "nodes", low=2, high=MAX_N)
    k: int = parameter(2, "base degree", low=1, high=MAX_N)

    spatial = False

    def _validate_degree(self) -> None:
        if self.k >= self.n:
            raise ParameterError("k", f"must be less than n (K < N), got K={self.k}, N={self.n}")

    def _validate_edge_count(self) -> None:
        if self.max_edges > MAX_EDGES:
            problem = f"is too large: {self.label} may have over {MAX_EDGES:,} edges, the limit"
            raise ParameterError("n", problem)

    @property
    def nodes(self) -> int:
        return self.n
