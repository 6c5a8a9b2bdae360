"""A rule written in Python on `pgpu.Plane`: each point joins the two nearest nodes that it sees."""

from collections.abc import Iterator

import numpy as np

import pgpu
from bench.timing import Settings, Timing, measure_seconds
from pgpu.runtime.arrays import Floats


def join_nearest(positions: Floats) -> pgpu.Network:
    plane = pgpu.Plane()
    for x, y in positions:
        visible = plane.visible(x, y)
        distances = np.hypot(*(plane.xy[visible] - (x, y)).T)
        plane.add(x, y, visible[np.argsort(distances)[:2]])
    return plane.network()


def make_layouts(n: int) -> dict[str, Floats]:
    rng = np.random.default_rng(1)
    uniform = rng.random((n, 2))
    centres = rng.uniform(0.1, 0.9, (10, 2))[rng.integers(10, size=n)]
    return {
        "uniform": uniform,
        "in ten clusters": rng.normal(centres, 0.002),
        "sorted by x": uniform[uniform[:, 0].argsort()],
        "in order along a line": np.linspace((0, 0.5), (1, 0.5), n),
        "along a line, with one off it": np.r_[
            [(0.5, 0.9)], np.linspace((0, 0.5), (1, 0.5), n - 1)
        ],
        "along a slanted line": np.linspace((0.123, 0.9), (0.77, 0.05), n),
    }


def collect_timings(settings: Settings) -> Iterator[Timing]:
    def time_rule(positions: Floats) -> float:
        return measure_seconds(lambda: join_nearest(positions), warm_up=False)

    join_nearest(make_layouts(10)["uniform"])
    for (name, small_layout), large_layout in zip(
        make_layouts(10**4).items(), make_layouts(10**5).values(), strict=True
    ):
        small, target = time_rule(small_layout), 1 if name == "uniform" else None
        yield Timing(f"10,000 points, {name}", small, "the limit", 0.5, target)
        yield Timing(
            f"100,000 points, {name}", time_rule(large_layout), "15 of 10,000", 15 * small, target
        )
