"""Compare a dry run's estimate with the CPU time on one core. The target is a factor of three."""

import math
import time
from collections.abc import Iterator

import pgpu
from bench.timing import Settings, Timing
from pgpu.measures.custom import MeasuresLike
from pgpu.pipeline.run import preview_pipeline
from pgpu.sweeps import build_sweep_requests

MODELS = [
    pgpu.PlanarGrowth(10_000, 2, 0),
    pgpu.PlanarGrowth(10_000, 2, 0.5),
    pgpu.PlanarGrowth(100_000, 3, 0.05),
    pgpu.PlanarGrowth(10_000, 1, 0),
    pgpu.PlanarGrowth(100_000, 2, 1),
    pgpu.NoGrowth(),
    pgpu.NoGrowth(50_000),
    pgpu.Apollonian(),
    pgpu.Apollonian(10_000, -math.inf),
    pgpu.Apollonian(10**6, -1),
    pgpu.PowerList(),
    pgpu.PowerList(20_000),
    pgpu.PowerList(20_000, wiring="TdL+"),
    pgpu.PowerList(200_000, wiring="TdL+"),
    pgpu.PowerList(20_000, wiring="TdS-"),
    pgpu.Bag(100),
    pgpu.Bag(200_000),
    pgpu.SmallWorld(25_000, 2, 0),
    pgpu.SmallWorld(25_000, 4, 0),
    pgpu.SmallWorld(25_000, 4, 0.01),
    pgpu.SmallWorld(200_000),
]
_MIN_SECONDS = 0.3
# The diameter's cost depends most on the network's structure, so it is also timed alone.
_MEASURES = {"": None, "diameter, ": ("diameter",)}


def _estimate_seconds(model: pgpu.Model, replicates: int, measures: MeasuresLike | None) -> float:
    return preview_pipeline(build_sweep_requests(model, replicates, measures)).seconds


def collect_timings(settings: Settings) -> Iterator[Timing]:
    warm_up_models = [
        pgpu.Apollonian(30_000),
        pgpu.Apollonian(30_000, -1),
        pgpu.PlanarGrowth(3000, 2, 0.5),
    ]
    warm_up_models += [type(model)(**model.parameters | {"n": 2000}) for model in MODELS]
    for prefix, measures in _MEASURES.items():
        pgpu.sweep(warm_up_models, 1, measures=measures, device="cpu")  # Load the compiled code.
        for model in MODELS:
            replicates = math.ceil(_MIN_SECONDS / _estimate_seconds(model, 100, measures) * 100)
            start = time.process_time()
            pgpu.sweep(model, replicates, measures=measures, device="cpu", workers=1)
            elapsed, estimate = (
                time.process_time() - start,
                _estimate_seconds(model, replicates, measures),
            )
            name = f"{prefix}{replicates} of {model.label}"
            note = "" if 1 / 3 <= elapsed / estimate <= 3 else "MISSED"
            yield Timing(name, elapsed, "dry run", estimate, note=note)
