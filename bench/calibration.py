"""Calibrate `pgpu.fit_models` on networks of known origin: `python -m bench.calibration`.

All fits share one cache of simulations. Each result equals that of `pgpu.fit_models` with
`--fit-seed`, which takes many times as long for all the networks.
"""

import argparse
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator

import networkx

import pgpu
from bench.timing import Settings, Timing, measure_seconds
from pgpu.analysis.model_fit.candidates import create_candidates
from pgpu.analysis.model_fit.goodness import DEFAULT_REPLICATES, CandidateFit, rank_candidates
from pgpu.analysis.model_fit.simulation import Simulator
from pgpu.analysis.model_fit.statistics import DEFAULT_FIT_MEASURES, observe_network
from pgpu.pipeline.planning.request import ExecutionConfig

NODES = 1000
# Each model has points inside its ranges, and at their ends.
ORIGINS: list[list[pgpu.Model]] = [
    [
        pgpu.PlanarGrowth(NODES - 10, m, chi)
        for m, chi in [(2, 0), (1.37, 0.083), (2.61, 0.46), (1.82, 0.87)]
    ],
    [pgpu.NoGrowth(NODES, m) for m in (1.234, 2.347)],
    [pgpu.Apollonian(NODES - 3, beta) for beta in (0.37, 1.9)],
    [pgpu.RandomGeometric(NODES, degree) for degree in (3.3, 6.1)],
    [pgpu.Waxman(NODES, degree, beta) for degree, beta in [(5.7, 0.47), (3.6, 0.93), (4.4, 0.13)]],
    [pgpu.Delaunay(NODES)],
    [pgpu.BetaSkeleton(NODES, beta) for beta in (1, 1.17, 1.63, 2)],
    [pgpu.SpanningTree(NODES)],
    [pgpu.SpatialPreferential(NODES, m, decay) for m, decay in [(2, 2.1), (3, 4.7), (1, 0.6)]],
]


def make_lattice(rows: int, columns: int) -> pgpu.Network:
    graph = networkx.grid_2d_graph(rows, columns)
    return pgpu.Network.from_networkx(graph, pos={node: node for node in graph})


def fit_network(net: pgpu.Network, simulator: Simulator) -> list[CandidateFit]:
    candidates = create_candidates(None, {}, net.nodes, len(net.edges))
    observation = observe_network(net, DEFAULT_FIT_MEASURES, simulator.seed, "the network")
    return rank_candidates(candidates, observation, simulator, DEFAULT_REPLICATES)


def collect_timings(settings: Settings) -> Iterator[Timing]:
    pgpu.fit_models(pgpu.grow(pgpu.BetaSkeleton(50)), device="cpu")  # Load the compiled code.
    net = pgpu.grow(pgpu.PlanarGrowth(NODES - 10, 2, 0.5))
    seconds = measure_seconds(lambda: pgpu.fit_models(net, device="cpu", workers=2), 1, False)
    yield Timing("`fit_models`, 1,000 nodes, two cores", seconds, "the limit", 30, 1)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.calibration", description=__doc__)
    parser.add_argument("--networks", type=int, default=24, help="networks of each model")
    parser.add_argument("--seed", type=int, default=2027, help="the seed of those networks")
    parser.add_argument("--fit-seed", type=int, default=1, help="the seed of the simulations")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    simulator = Simulator(options.fit_seed, ExecutionConfig(options.workers))
    names = [points[0].name for points in ORIGINS]
    print("| Origin | " + " | ".join([*names, "Ranked first", "Intervals that cover"]) + " |")
    print("|---" * (len(names) + 3) + "|")
    totals = Counter[str]()
    for name, points in zip(names, ORIGINS, strict=True):
        counts = defaultdict[str, int](int)
        origins = itertools.islice(itertools.cycle(points), options.networks)
        for replicate, origin in enumerate(origins):
            fits = fit_network(pgpu.grow(origin, options.seed, replicate), simulator)
            for fit in fits:
                counts[fit.model.name] += fit.fits
            own = next(fit for fit in fits if fit.model.name == name)
            counts["fits"] += own.fits
            counts["first"] += own is fits[0]
            for parameter, (_, low, high) in own.parameters.items():
                if isinstance(value := getattr(origin, parameter), float):  # Integers are easier.
                    counts["intervals"] += 1
                    counts["covered"] += low <= value <= high
        coverage = f"{counts['covered']} of {counts['intervals']}" if counts["intervals"] else "–"
        cells = [name, *(counts[each] for each in names), counts["first"], coverage]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
        totals.update(counts)
    print(f"\nThe true model fits {totals['fits']} of {len(names) * options.networks} networks.")
    print(f"Intervals cover {totals['covered']} of {totals['intervals']} real parameters.")
    lattice_fits = fit_network(make_lattice(25, NODES // 25), simulator)
    print(f"Models that fit a square lattice: {sum(fit.fits for fit in lattice_fits)}.")


if __name__ == "__main__":
    main()
