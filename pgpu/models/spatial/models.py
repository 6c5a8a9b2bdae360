"""The six standard spatial models, and their cost estimates."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from pgpu.errors import ParameterError
from pgpu.graph.network import Network
from pgpu.models.base import MAX_N, Model
from pgpu.models.parameters import parameter
from pgpu.runtime.arrays import Ints

if TYPE_CHECKING:
    from pgpu.models.spatial.positions import Positions

_MAX_EDGES = 10**9  # Twice the edge count must fit in int32.


@dataclass(frozen=True)
class SpatialModel(Model):
    """A rule that joins n uniform points of a region.

    The points depend only on the seed, the replicate, `n` and `region`, so subclasses share them.
    """

    n: int = parameter(10_000, "nodes", low=2, high=MAX_N)
    _: KW_ONLY
    region: str = parameter(
        "square",
        "where the points lie",
        choices=("square", "disc", "triangle"),
        added_later=True,
    )

    def __post_init__(self) -> None:
        if self.max_edges > _MAX_EDGES:
            problem = f"must be smaller: {self.label} can have {self.max_edges:,} edges"
            raise ParameterError("n", f"{problem}, and the limit is {_MAX_EDGES:,}")

    def _get_stream_label(self, purpose: str) -> str:
        return f"spatial n={self.n} region={self.region}" if purpose == "growth" else self.label

    def _scale_seconds(self, cached_seconds: float, exponent: float = 0.1) -> float:
        """Add the fixed cost, and that of cache misses, which grows as n^`exponent` above 10⁴."""
        return 8e-5 + cached_seconds * math.pow(max(self.n / 1e4, 1), exponent)

    @abstractmethod
    def _build_edges(self, positions: "Positions", key: int) -> Ints:
        """Return the edges for `positions`, as an int32 array of two columns."""

    def build(self, key: int) -> Network:
        from pgpu.models.spatial.positions import draw_positions

        positions = draw_positions(self.n, self.region, key)
        return Network(xy=positions.xy, edges=self._build_edges(positions, key), adopt=True)


@dataclass(frozen=True)
class _MeanDegreeModel(SpatialModel):
    """A model whose edge count is random, with a given mean away from the boundary."""

    mean_degree: float = parameter(
        6.0, "the mean degree, far from the boundary", low=0, high=10_000
    )

    @classmethod
    def get_fit_ranges(cls, max_mean_degree: float) -> dict[str, tuple[float, float]]:
        return {"mean_degree": (0.5, max_mean_degree)}

    @property
    def usual_edges(self) -> float:
        return self.n * min(self.mean_degree, self.n - 1) / 2

    @property
    def max_edges(self) -> int:
        # The margin is over ten standard deviations, of the positions' effect and of the edges'.
        mean = self.usual_edges
        margin = 20 + 10 * math.sqrt(mean) + 4 * mean / math.sqrt(self.n)
        return min(math.ceil(mean + margin), math.comb(self.n, 2))

    def memory(self) -> int:
        return 48 * self.n + 8 * self.max_edges


@dataclass(frozen=True)
class RandomGeometric(_MeanDegreeModel):
    """Join every pair of uniform points within the radius r.

    Parameters
    ----------
    n : int
        The number of nodes.
    mean_degree : float
        Sets r by π r² (n − 1) / area = `mean_degree`. The boundary lowers the actual mean.
    region : {"square", "disc", "triangle"}

    Examples
    --------
    >>> import pgpu
    >>> pgpu.grow(pgpu.RandomGeometric(n=10, mean_degree=100))
    Network(nodes=10, edges=45)
    """

    name = "random-geometric"

    @property
    def nearby_edges(self) -> float:
        return min(self.usual_edges, self.mean_degree**2)

    @property
    def usual_hops(self) -> float:
        return 1 + 1.4 * math.sqrt(self.n / max(self.mean_degree, 4.5))

    def seconds(self) -> float:
        return self._scale_seconds(4e-8 * self.n + 8e-9 * self.usual_edges, 0.2)

    def _build_edges(self, positions: "Positions", key: int) -> Ints:
        from pgpu.models.spatial.geometric import find_close_pairs

        squared_radius = self.mean_degree * positions.area / (math.pi * (self.n - 1))
        return find_close_pairs(positions.points, squared_radius, self.max_edges)


@dataclass(frozen=True)
class Waxman(_MeanDegreeModel):
    """Join each pair of uniform points at distance d with probability β exp(−d / s).

    Parameters
    ----------
    n : int
        The number of nodes.
    mean_degree : float
        Sets s by 2π β s² (n − 1) / area = `mean_degree`. The boundary lowers the actual mean.
    beta : float
        The probability at distance 0. A smaller value gives longer edges.
    region : {"square", "disc", "triangle"}

    Examples
    --------
    >>> import pgpu
    >>> pgpu.grow(pgpu.Waxman(n=100, mean_degree=4, beta=0.5)).nodes
    100
    """

    beta: float = parameter(
        0.5, "the probability of an edge at distance 0, up to 1", label="β", low=1e-9, high=1
    )

    name = "waxman"

    @classmethod
    def get_fit_ranges(cls, max_mean_degree: float) -> dict[str, tuple[float, float]]:
        return super().get_fit_ranges(max_mean_degree) | {"beta": (0.01, 1)}

    @property
    def nearby_edges(self) -> float:
        return min(self.usual_edges, 4 * self.mean_degree**2 / self.beta)

    @property
    def usual_hops(self) -> float:
        return math.log(self.n) + 0.2 * math.sqrt(self.n * self.beta / max(self.mean_degree, 1.5))

    def seconds(self) -> float:
        return self._scale_seconds(2e-7 * self.n + 1.4e-7 * self.usual_edges)

    def _build_edges(self, positions: "Positions", key: int) -> Ints:
        from pgpu.models.spatial.positions import WAXMAN_STREAM, draw_key
        from pgpu.models.spatial.waxman import sample_waxman_edges

        scale = math.sqrt(self.mean_degree * positions.area / (math.tau * self.beta * (self.n - 1)))
        key = draw_key(key, WAXMAN_STREAM)
        return sample_waxman_edges(positions.points, self.beta, scale, key, self.max_edges)


@dataclass(frozen=True)
class Delaunay(SpatialModel):
    """The Delaunay triangulation of uniform points.

    Parameters
    ----------
    n : int
        The number of nodes.
    region : {"square", "disc", "triangle"}

    Examples
    --------
    >>> import pgpu
    >>> pgpu.crossings(pgpu.grow(pgpu.Delaunay(n=100, region="disc")))
    0
    """

    name = "delaunay"

    @property
    def usual_hops(self) -> float:
        return 1 + 0.27 * math.sqrt(self.n)

    def seconds(self) -> float:
        return self._scale_seconds(2.8e-7 * self.n)

    def memory(self) -> int:
        return 140 * self.n

    def _build_edges(self, positions: "Positions", key: int) -> Ints:
        from pgpu.models.spatial.proximity import find_delaunay_edges

        return find_delaunay_edges(positions.points)


@dataclass(frozen=True)
class BetaSkeleton(SpatialModel):
    """Join two uniform points p and q if no other is inside their lune.

    The lune is the intersection of the two discs of radius β·|pq| / 2 whose centres are
    p + (β/2)(q − p) and q + (β/2)(p − q).

    Parameters
    ----------
    n : int
        The number of nodes.
    beta : float
        From 1, which gives the Gabriel graph, to 2, the relative neighbourhood graph.
    region : {"square", "disc", "triangle"}

    Examples
    --------
    >>> import pgpu
    >>> pgpu.clustering(pgpu.grow(pgpu.BetaSkeleton(n=100, beta=2)))
    0.0
    """

    beta: float = parameter(
        1.0, "from 1, the Gabriel graph, to 2, relative neighbours", label="β", low=1, high=2
    )

    name = "beta-skeleton"

    @property
    def usual_edges(self) -> float:
        return 2 * self.n / self.beta**0.65

    @property
    def usual_hops(self) -> float:
        return 1 + 0.47 * math.sqrt(self.n * self.beta)

    def seconds(self) -> float:
        return self._scale_seconds((3.2e-7 if self.beta == 1 else 4.7e-7) * self.n)

    def memory(self) -> int:
        return 140 * self.n

    def _build_edges(self, positions: "Positions", key: int) -> Ints:
        from pgpu.models.spatial.proximity import find_skeleton_edges

        return find_skeleton_edges(positions.points, self.beta)


@dataclass(frozen=True)
class SpanningTree(SpatialModel):
    """The Euclidean minimum spanning tree of uniform points.

    Parameters
    ----------
    n : int
        The number of nodes.
    region : {"square", "disc", "triangle"}

    Examples
    --------
    >>> import pgpu
    >>> pgpu.grow(pgpu.SpanningTree(n=100))
    Network(nodes=100, edges=99)
    """

    name = "spanning-tree"

    @property
    def max_edges(self) -> int:
        return self.n - 1

    @property
    def usual_hops(self) -> float:
        return 1.3 * math.pow(self.n, 0.61)

    def seconds(self) -> float:
        return self._scale_seconds(4.7e-7 * self.n)

    def memory(self) -> int:
        return 140 * self.n

    def _build_edges(self, positions: "Positions", key: int) -> Ints:
        from pgpu.models.spatial.proximity import find_spanning_tree_edges

        return find_spanning_tree_edges(positions.points)


@dataclass(frozen=True)
class SpatialPreferential(SpatialModel):
    """Join each uniform point to m earlier ones, drawn with weight degree × distance^−decay.

    Growth starts from a clique of m + 1 nodes. A node's m targets are drawn in turn, without
    replacement.

    Parameters
    ----------
    n : int
        The number of nodes, including the clique.
    m : int
        Edges per new node, from 1 to 100.
    decay : float
        From 0, which gives the Barabási–Albert model, to 20.
    region : {"square", "disc", "triangle"}

    Examples
    --------
    >>> import pgpu
    >>> pgpu.grow(pgpu.SpatialPreferential(n=100, m=2, decay=3))
    Network(nodes=100, edges=197)
    """

    m: int = parameter(2, "edges that each new node brings", low=1, high=100)
    decay: float = parameter(2.0, "the weight is degree / distance to this power", low=0, high=20)

    name = "spatial-preferential"

    def __post_init__(self) -> None:
        if self.m >= self.n:
            raise ParameterError("m", f"must be less than n = {self.n}, got {self.m}")
        super().__post_init__()

    @classmethod
    def get_fit_ranges(cls, max_mean_degree: float) -> dict[str, tuple[float, float]]:
        return {"m": (1, min(max_mean_degree / 2, 100))}

    @property
    def max_edges(self) -> int:
        return self.m * self.n - math.comb(self.m + 1, 2)

    @property
    def nearby_edges(self) -> float:
        return self.m * math.pow(self.n, min(max(2 - self.decay / 2, 0.3), 1))

    def seconds(self) -> float:
        return self._scale_seconds(5e-7 * (self.n + self.max_edges), 0.3)

    def memory(self) -> int:
        return 2**17 + 170 * self.n + 32 * self.max_edges

    def _build_edges(self, positions: "Positions", key: int) -> Ints:
        from pgpu.models.spatial.positions import ATTACHMENT_STREAM, draw_key
        from pgpu.models.spatial.preferential import sample_preferential_edges

        key = draw_key(key, ATTACHMENT_STREAM)
        return sample_preferential_edges(positions.points, self.m, self.decay, key)
