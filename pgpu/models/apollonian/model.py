"""Apollonian growth."""

import math
from dataclasses import dataclass
from typing import Self

from pgpu.graph.network import Network
from pgpu.models.base import MAX_N, Model
from pgpu.models.parameters import parameter


@dataclass(frozen=True)
class Apollonian(Model):
    """Split the faces of a triangle n times, each chosen in proportion to area^β.

    The new node joins the three corners of its face, so there are n + 3 nodes and 3n + 3 edges.

    Parameters
    ----------
    n : int
        The number of nodes added.
    beta : float
        Any number. 0 gives the random Apollonian network. ∞ always selects the largest face and
        −∞ the smallest, with ties broken uniformly at random.
    trisect : bool
        Put each node at its face's centroid, not uniformly in it. With β = ∞ and
        n = (3ᵍ − 1)/2 that gives the deterministic Apollonian network of g generations.

    References
    ----------
    Haslett, Bullock and Brede, *Planar growth generates scale-free networks*, section 5.1.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.grow(pgpu.Apollonian(n=100, beta=0))
    Network(nodes=103, edges=303)
    """

    n: int = parameter(100_000, "nodes added", low=1, high=MAX_N)
    beta: float = parameter(
        1.0,
        "a face is chosen in proportion to its area to this power; may be inf or -inf",
        label="β",
    )
    trisect: bool = parameter(False, "each node goes at its face's centroid, not at random")

    name = "apollonian"

    @classmethod
    def study(cls) -> list[Self]:
        """Return the points of the paper's Table 4."""
        return [cls(beta=beta) for beta in (1e-3, 1e-2, 0.1, 1, 10, 100, math.inf)]

    @classmethod
    def get_fit_ranges(cls, mean_degree: float) -> dict[str, tuple[float, float]]:
        return {"beta": (0, 8)}  # Below 0, nested faces become too small to have positions.

    @property
    def nodes(self) -> int:
        return self.n + 3

    @property
    def max_edges(self) -> int:
        return 3 * self.n + 3

    @property
    def usual_hops(self) -> float:
        # For β < 0 each split creates the next preferred faces, so the nodes are deeply nested.
        nested_fraction = math.exp(-((0.25 / -self.beta) ** 1.2)) if self.beta < -0.01 else 0
        return super().usual_hops + 0.06 * self.n * nested_fraction

    def seconds(self) -> float:
        return 3e-4 + self.n * (2.5e-7 if self.beta < 0 else 1e-7)

    def memory(self) -> int:
        return 110 * self.nodes

    def build(self, key: int) -> Network:
        from pgpu.models.apollonian.faces import assemble_network
        from pgpu.models.apollonian.sum_tree import sample_splits_by_weight
        from pgpu.models.apollonian.waiting_times import sample_splits_by_time

        sample_splits = sample_splits_by_weight if self.beta < 0 else sample_splits_by_time
        return assemble_network(sample_splits(self.n, self.beta, self.trisect, key), self.trisect)
