"""Time power-law fits against `powerlaw` and igraph, and time drawing."""

import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import igraph
import numpy as np
import powerlaw

import pgpu
from bench.timing import Settings, Timing, measure_seconds
from pgpu.plot.images import render_figure
from pgpu.reports.sweep import write_report

ALTERNATIVES = ("exponential", "stretched_exponential", "lognormal", "truncated_power_law")


def _pool_degrees(model: Any, replicates: int) -> np.ndarray:
    return np.concatenate([net.degrees for net in pgpu.ensemble(model, replicates, 77, "cpu")])


def _fit_with_powerlaw(degrees: np.ndarray, xmin: int | None = None) -> Any:
    """Fit with `powerlaw`'s fast defaults, but with no upper bound on α."""
    ranges = {"alpha": [0, None]}
    return powerlaw.Fit(degrees, discrete=True, xmin=xmin, parameter_ranges=ranges, verbose=0)


def _fit_with_igraph(degrees: list[int], precision: float = 0.5) -> Any:
    """Fit with igraph, which always resamples 0.25 / `precision`² times: once by default."""
    return igraph.power_law_fit(degrees, method="discrete", p_precision=precision)


def _time_fits(name: str, degrees: np.ndarray, target: float | None) -> Iterator[Timing]:
    description, own_seconds = (
        f"Fit, {name}",
        measure_seconds(partial(pgpu.fit_power_law, degrees), runs=9),
    )
    yield Timing(
        description,
        own_seconds,
        "igraph",
        measure_seconds(partial(_fit_with_igraph, degrees.tolist()), 1, False),
        2,
    )
    if target:
        yield Timing(
            description,
            own_seconds,
            "powerlaw",
            measure_seconds(partial(_fit_with_powerlaw, degrees), 1, False),
            target,
        )


def _time_tests(degrees: np.ndarray, large: np.ndarray) -> Iterator[Timing]:
    def compare() -> None:
        fit = _fit_with_powerlaw(degrees, pgpu.fit_power_law(degrees).xmin)
        for alternative in ALTERNATIVES:
            fit.distribution_compare("power_law", alternative)

    own_seconds, peer_seconds = (
        measure_seconds(partial(pgpu.compare_distributions, degrees)),
        measure_seconds(compare, 1, False),
    )
    yield Timing("Four comparisons, 200,000 degrees", own_seconds, "powerlaw", peer_seconds, 2)
    yield Timing(
        "Four comparisons, 10⁷ degrees", measure_seconds(partial(pgpu.compare_distributions, large))
    )
    single_network = degrees[:10_010]
    peer_seconds = measure_seconds(
        partial(_fit_with_igraph, single_network.tolist(), (0.25 / 1000) ** 0.5), 1, False
    )
    own_seconds = measure_seconds(partial(pgpu.goodness_of_fit, single_network))
    yield Timing("1,000 resamples, 10⁴ degrees", own_seconds, "igraph", peer_seconds, 2)
    yield Timing(
        "1,000 resamples, 10⁷ degrees", measure_seconds(partial(pgpu.goodness_of_fit, large), 1)
    )


def _render_png(net: Any) -> bytes:
    return render_figure(pgpu.plot.network(net).figure, "png")


def _time_drawing() -> Iterator[Timing]:
    points = [pgpu.PlanarGrowth(1000, p.m, p.chi) for p in pgpu.PlanarGrowth.study()]
    results = pgpu.sweep(points, 5, device="cpu")
    with tempfile.TemporaryDirectory() as directory:
        yield Timing(
            "Report of 15 points, with PDF and PNG figures",
            measure_seconds(partial(write_report, results, Path(directory))),
        )
    for chi in (0, 1):
        net = pgpu.grow(pgpu.PlanarGrowth(500_000, chi=chi), device="cpu")
        yield Timing(
            f"Drawing of 10⁶ edges, χ = {chi}", measure_seconds(partial(_render_png, net), 1)
        )


def collect_timings(settings: Settings) -> Iterator[Timing]:
    degrees, large = (
        _pool_degrees(pgpu.PlanarGrowth(), 20),
        _pool_degrees(pgpu.Apollonian(500_000, 0.4), 20),
    )
    with warnings.catch_warnings(action="ignore"):
        yield from _time_fits("200,000 pooled degrees", degrees, 20)
        yield from _time_fits("n = 137, m = 1.3", _pool_degrees(pgpu.PlanarGrowth(137, 1.3), 1), 2)
        yield from _time_fits(
            "n = 3 × 10⁵, β = 0.4", _pool_degrees(pgpu.Apollonian(300_000, 0.4), 1), None
        )
        yield Timing("Fit, 10⁷ pooled degrees", measure_seconds(partial(pgpu.fit_power_law, large)))
        yield from _time_tests(degrees, large)
    yield from _time_drawing()
