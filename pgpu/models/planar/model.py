"""The planar growth model, and the cost estimates of its engines."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

from pgpu.gpu.batch import DeviceBatch
from pgpu.gpu.device import Gpu, ProgressCallback
from pgpu.graph.network import Network
from pgpu.models.base import MAX_N, CpuEngine, Engine, GpuEngine, Model
from pgpu.models.parameters import parameter

# On any device, `auto` does not use the exhaustive engine above this n, since it is quadratic.
MAX_AUTO_EXHAUSTIVE_N = 50_000


@dataclass(frozen=True)
class PlanarGrowth(Model):
    """Random points join earlier ones by straight edges, which cross only if χ is above 0.

    Parameters
    ----------
    n : int
        The number of nodes added to a planar initial network of ten.
    m : float
        Edges per new node, from 1 to 3. The fractional part is the probability of one more.
    chi : float
        An edge that would cross k others is allowed with probability χᵏ.
    region : {"square", "disc", "triangle"}
        Where the points lie: the unit square, its inscribed disc, or an equilateral triangle.

    References
    ----------
    Haslett, Bullock and Brede, *Planar growth generates scale-free networks*, sections 2.1 and 4.

    Examples
    --------
    >>> import pgpu
    >>> net = pgpu.grow(pgpu.PlanarGrowth(n=100, m=2, chi=0))
    >>> net.nodes, pgpu.crossings(net)
    (110, 0)
    """

    n: int = parameter(10_000, "nodes added to the ten at the start", low=1, high=MAX_N)
    m: float = parameter(2.0, "edges that each new node brings, up to 3", low=1, high=3)
    chi: float = parameter(
        0.0,
        "the chance that each crossing is allowed: 0 for none, 1 for all",
        label="χ",
        low=0,
        high=1,
    )
    region: str = parameter(
        "square", "where the points lie", choices=("square", "disc", "triangle"), added_later=True
    )

    name = "planar"

    @classmethod
    def study(cls) -> list[Self]:
        """Return the paper's two series: m at χ = 0, and χ at m = 2."""
        return [cls(m=m / 2) for m in range(2, 7)] + [cls(chi=chi / 10) for chi in range(1, 11)]

    @property
    def nodes(self) -> int:
        return self.n + 10

    @property
    def max_edges(self) -> int:
        return self.nodes * math.ceil(self.m)

    @property
    def nearby_edges(self) -> float:
        return min(self.max_edges, 2_000 / max(1 - self.chi, 1e-12)) if self.chi else 0

    def engines(self) -> list[Engine]:
        is_small = self.n <= MAX_AUTO_EXHAUSTIVE_N
        build_exhaustively = functools.partial(self.build, engine="exhaustive")
        return [
            CpuEngine("indexed", self.seconds(), self.build),
            CpuEngine("exhaustive", self.seconds("exhaustive"), build_exhaustively, is_small),
            self._make_gpu_engine("indexed", automatic=True),
            self._make_gpu_engine("exhaustive", automatic=is_small),
        ]

    def _make_gpu_engine(self, name: str, automatic: bool) -> GpuEngine:
        grow, check = functools.partial(_grow_on_gpu, name), functools.partial(_verify_gpu, name)
        memory = functools.partial(_estimate_device_bytes, name, self)
        return GpuEngine(name, self._get_gpu_cost(name), grow, memory, check, automatic)

    def _estimate_search_work(self) -> float:
        """Return the indexed search's work per node, relative to that at χ = ½ and n = 10⁴."""
        base_work = (0.8 + 0.12 / (1 - self.chi)) * (self.m / 2) ** 0.5 * (self.n / 1e4) ** 0.25
        # Near m = 3, unless most crossings are allowed, many attempts find too few nodes.
        return base_work * (1 + 1.5 * (1 - self.chi) * max(self.m - 2, 0) ** 2)

    def _get_gpu_cost(self, engine: str) -> float:
        """Rank `engine`. When nearly every crossing is allowed, the index only adds work."""
        if self.chi == 1:
            return math.inf
        prunes = self.chi <= 0.95 or self.n * (1 - self.chi) > 15
        return 1 if engine == ("indexed" if prunes else "exhaustive") else 2

    def seconds(self, engine: str = "indexed") -> float:
        if self.chi == 1:
            return 1e-4 + 2e-8 * self.n
        if engine == "exhaustive":
            return 1e-4 + self.n * (1e-5 + 8e-9 * self.n)
        if self.n <= 30:
            return 5e-5 + 2e-6 * self.n
        if self.chi == 0:
            return 3e-4 + 4e-7 * self.n
        rank_order_seconds = 1e-6 + 1.5e-10 * self.n * self.m**1.5 * (
            1 + 28 * (1 - self.chi) ** 0.3
        )
        grid_seconds = 4.5e-6 * self._estimate_search_work()
        return 2e-4 + self.n * (
            min(grid_seconds, rank_order_seconds) if self.chi > 0.95 else grid_seconds
        )

    def memory(self) -> int:
        if self.chi in (0, 1):
            return 2**20 + (60 if self.chi else 200) * self.nodes
        return 2**23 + 120 * self.nodes + 110 * self.max_edges

    def build(self, key: int, engine: str = "indexed") -> Network:
        from pgpu.models.planar.engines import CPU_ENGINES
        from pgpu.models.planar.growth_state import finalize_network, initialize_growth

        growth = initialize_growth(self.n, self.m, self.chi, key, region=self.region)
        CPU_ENGINES[engine](growth)
        return finalize_network(growth)


# These defer importing the launcher, and with it numba-cuda, until a GPU is used.
def _grow_on_gpu(
    engine: str,
    gpu: Gpu,
    models: Sequence[Model],
    keys: Sequence[int],
    on_progress: ProgressCallback | None,
) -> DeviceBatch:
    from pgpu.models.planar.gpu_launcher import grow_batch

    return grow_batch(gpu, cast(Sequence[PlanarGrowth], models), keys, on_progress, engine)


def _verify_gpu(engine: str, gpu: Gpu) -> None:
    from pgpu.models.planar.gpu_launcher import verify_kernel

    verify_kernel(gpu, engine)


def _estimate_device_bytes(engine: str, model: PlanarGrowth) -> int:
    from pgpu.models.planar.gpu_launcher import estimate_device_bytes

    return estimate_device_bytes(model, engine)
