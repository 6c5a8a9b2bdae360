"""Densmore's generators and searches, and the atlas."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import igraph
import networkit

import pgpu
from bench.timing import Settings, Timing, measure_seconds, run_command
from pgpu.models.families.power_list import WIRINGS
from tests.naive.search import run_searches, to_graph

MILLION = 10**6


def _generate_barabasi_albert(n: int, k: int) -> Any:
    return networkit.generators.BarabasiAlbertGenerator(k, n).generate()


def _time_generators() -> Iterator[Timing]:
    for n, k, n0 in (MILLION, 2, 2), (MILLION, 1, 2), (MILLION, 8, 16), (13_700, 5, 7):
        yield Timing(
            f"Bag{n}-{k}-{n0}",
            measure_seconds(partial(pgpu.grow, pgpu.Bag(n, k, n0))),
            "NetworKit's Barabási–Albert",
            measure_seconds(partial(_generate_barabasi_albert, n, k)),
            target=1 if n == MILLION else None,
        )
    power_list = pgpu.PowerList(30_000, 3, 2.4, "RdE-")
    degrees = power_list.quotas.tolist()
    degrees[0] -= power_list.stubs % 2
    yield Timing(
        "RdE-30000-3-2.4",
        measure_seconds(partial(pgpu.grow, power_list)),
        "igraph's connected Degree_Sequence",
        measure_seconds(
            partial(igraph.Graph.Degree_Sequence, degrees, method="vl"), 1, warm_up=False
        ),
    )
    yield Timing(
        "SmW-300000-6-0.15",
        measure_seconds(partial(pgpu.grow, pgpu.SmallWorld(300_000, 6, 0.15, "SmW-"))),
        "igraph's Watts_Strogatz",
        measure_seconds(partial(igraph.Graph.Watts_Strogatz, 1, 300_000, 3, 0.075)),
    )


def _time_scaling() -> Iterator[Timing]:
    names = [f"{wiring}X-3-2.2" for wiring in WIRINGS]
    for name in *names, "RdN+X-1-1.8", "RdE-X-1-3.0", "BagX-3-6", "SmW+X-6-0.2", "SmW-X-6-0.2":
        small, large = (pgpu.parse_model(name.replace("X", str(n))) for n in (10**5, MILLION))
        small_seconds = measure_seconds(partial(pgpu.grow, small))
        large_seconds = measure_seconds(partial(pgpu.grow, large), 1, warm_up=False)
        edge_ratio = large.max_edges / small.max_edges
        note = f"{large_seconds / small_seconds:.0f}× N = 10⁵, for {edge_ratio:.0f}× the edges"
        yield Timing(name.replace("X", str(MILLION)), large_seconds, note=note)


def _time_naive_searches(net: Any) -> float:
    result, graph = pgpu.search(net), to_graph(net)
    pairs = result.source.tolist(), result.target.tolist()
    return measure_seconds(lambda: list(run_searches(graph, *pairs, 1)), 1, warm_up=False)


def _time_searches() -> Iterator[Timing]:
    for name in "RdE+2000-3-2.2", "RdN-2000-8-1.8", "Bag2000-2-4", "SmW-2000-4-0.05", "Bag137-3-5":
        net = pgpu.grow(pgpu.parse_model(name))
        yield Timing(
            f"Searches on {name}",
            measure_seconds(partial(pgpu.search, net)),
            "naive NetworkX",
            _time_naive_searches(net),
            target=50 if net.nodes == 2000 else None,
        )
    net = pgpu.grow(pgpu.Bag(300_000, 2))
    yield Timing(
        "Searches on Bag300000-2-2", measure_seconds(partial(pgpu.search, net), 1, warm_up=False)
    )


def _time_atlas() -> Iterator[Timing]:
    with tempfile.TemporaryDirectory() as parent:
        run_command("atlas", "Bag25-2-2", "--out", Path(parent, "warm"))
        directory = Path(parent, "full")
        build = partial(run_command, "atlas", "--workers", 1, "--out", directory)
        elapsed = measure_seconds(build, 1, warm_up=False)
        size = sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
        picture_count = len(list(directory.rglob("*.png")))
        yield Timing(
            "`pgpu atlas`", elapsed, note=f"{picture_count:,} pictures, {size / 1e6:.0f} MB"
        )
        yield Timing(
            "`pgpu atlas` again, with nothing left", measure_seconds(build, 1, warm_up=False)
        )


def collect_timings(settings: Settings) -> Iterator[Timing]:
    networkit.setNumberOfThreads(1)
    for section in _time_generators, _time_scaling, _time_searches, _time_atlas:
        yield from section()
