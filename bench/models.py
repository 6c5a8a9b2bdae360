"""Apollonian growth, the no-growth model, and writing networks to files."""

import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import networkit
import pandas as pd

import pgpu
from bench.timing import Settings, Timing, measure_seconds, run_command
from pgpu.graph.network import Network

_OTHER_BETAS = (0.4, 0, 100, math.inf, -0.001, -0.05, -1, -math.inf)


def collect_timings(settings: Settings) -> Iterator[Timing]:
    yield from _time_apollonian()
    yield from _time_no_growth(settings)
    with tempfile.TemporaryDirectory() as directory:
        yield from _time_writing(Path(directory))


def _time_apollonian() -> Iterator[Timing]:
    def time_peer(n: int) -> tuple[str, float]:
        generator = networkit.generators.DorogovtsevMendesGenerator(n)
        return "NetworKit Dorogovtsev–Mendes", measure_seconds(generator.generate, runs=5)

    million = time_peer(10**6)
    models = [pgpu.Apollonian(10**6, beta) for beta in (1, *_OTHER_BETAS)]
    models += [pgpu.Apollonian(10**6, beta, trisect=True) for beta in (1, math.inf, -1)]
    for model in models:
        target = 1 if model == models[0] else 0.25
        yield Timing(model.label, measure_seconds(partial(pgpu.grow, model)), *million, target)
    for n in (137, 300_000):
        model = pgpu.Apollonian(n, 0.4)
        yield Timing(model.label, measure_seconds(partial(model.build, 1)), *time_peer(n))
    model = pgpu.Apollonian(10**7)
    yield Timing(model.label, measure_seconds(partial(pgpu.grow, model), runs=1, warm_up=False))


def _time_no_growth(settings: Settings) -> Iterator[Timing]:
    for n, m in ((137, 1.3), (2_000, 2), (10_000, 2), (100_000, 2), (100_000, 2.9999)):
        model = pgpu.NoGrowth(n, m)
        own_seconds = measure_seconds(partial(pgpu.grow, model))
        if settings.baseline_module and n <= 10_000:
            peer_seconds = measure_seconds(
                partial(settings.baseline_module.no_growth, n, m, 1), 1, n < 10_000
            )
            yield Timing(
                model.label,
                own_seconds,
                "external baseline",
                peer_seconds,
                10 if n == 10_000 else None,
            )
        else:
            yield Timing(model.label, own_seconds)


def _write_with_pandas(net: Network, directory: Path) -> None:
    pd.DataFrame(net.edges).to_csv(directory / "edges.csv", index=False)
    pd.DataFrame(net.xy).to_csv(directory / "nodes.csv")


def _time_writing(directory: Path) -> Iterator[Timing]:
    net = pgpu.grow(pgpu.Apollonian(10**6))
    peers = {
        ".graphml": (
            "igraph",
            partial(net.to_igraph().write_graphml, str(directory / "b.graphml")),
        ),
        ".csv": ("pandas", partial(_write_with_pandas, net, directory)),
    }
    for suffix in (".npz", ".graphml", ".csv", ".png"):
        description = f"Write 10⁶ nodes and 3 × 10⁶ edges as {suffix}"
        own_seconds = measure_seconds(partial(pgpu.write, net, directory / f"a{suffix}"))
        if suffix in peers:
            name, peer = peers[suffix]
            yield Timing(
                description, own_seconds, name, measure_seconds(peer, runs=1, warm_up=False), 2
            )
        else:
            yield Timing(description, own_seconds)
    for suffix in (".npz", ".png"):
        command = partial(run_command, "grow", "--out", directory / f"c{suffix}")
        yield Timing(f"`pgpu grow --out c{suffix}`", measure_seconds(command), note="with start-up")
