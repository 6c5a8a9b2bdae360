"""The standard spatial models, against the quickest equivalent in SciPy, igraph or NumPy."""

import math
from collections.abc import Iterator
from functools import partial

import igraph
import numpy as np
from scipy import spatial

import pgpu
from bench.timing import Settings, Timing, measure_seconds
from pgpu.runtime.arrays import Floats, Ints


def _find_close_pairs(xy: Floats, radius: float) -> Ints:
    return spatial.KDTree(xy, balanced_tree=False).query_pairs(radius, output_type="ndarray")


def _sample_truncated_waxman(xy: Floats) -> Ints:
    """Sample the default Waxman model within 10 decay lengths, which omits 0.05% of its edges."""
    scale = math.sqrt(6 / (math.pi * (len(xy) - 1)))
    pairs, z = _find_close_pairs(xy, 10 * scale), xy @ (1, 1j)
    probabilities = 0.5 * np.exp(-abs(z[pairs[:, 0]] - z[pairs[:, 1]]) / scale)
    return pairs[np.random.default_rng(1).random(len(pairs)) < probabilities]


def _attach_preferentially(xy: Floats) -> Floats:
    """Grow the default preferential model in quadratic time, and return its degrees."""
    rng, (x, y), degrees = np.random.default_rng(1), xy.T.copy(), np.full(len(xy), 2.0)
    for node in range(3, len(xy)):
        weights = degrees[:node] / ((x[:node] - x[node]) ** 2 + (y[:node] - y[node]) ** 2)
        for _ in range(2):
            prefix_sums = weights.cumsum()
            target = prefix_sums.searchsorted(rng.random() * prefix_sums[-1])
            weights[target] = 0
            degrees[target] += 1
    return degrees


def _time_models(n: int) -> Iterator[Timing]:
    is_small = n <= 10**4
    time_call = partial(measure_seconds, runs=5 if is_small else 1, warm_up=is_small)

    def time_model(
        model: pgpu.Model, peer: str = "", seconds: float | None = None, target: float = 3
    ) -> Timing:
        return Timing(model.label, time_call(partial(pgpu.grow, model)), peer, seconds, target)

    xy, radius = np.random.default_rng(1).random((n, 2)), math.sqrt(6 / (math.pi * (n - 1)))
    seconds, peer = min(
        (time_call(partial(_find_close_pairs, xy, radius)), "SciPy KDTree"),
        (time_call(partial(igraph.Graph.GRG, n, radius)), "igraph GRG"),
    )
    yield time_model(pgpu.RandomGeometric(n), peer, seconds)
    seconds = time_call(partial(spatial.Delaunay, xy))
    yield time_model(pgpu.Delaunay(n), "SciPy Delaunay", seconds, 10)
    # In SciPy these subgraphs start from the triangulation, so its time is a lower bound.
    for subgraph in (pgpu.BetaSkeleton(n, 1), pgpu.BetaSkeleton(n, 2), pgpu.SpanningTree(n)):
        yield time_model(subgraph, "SciPy Delaunay alone", seconds)
    for model, peer, function in (
        (pgpu.Waxman(n), "SciPy KDTree with a cut-off", _sample_truncated_waxman),
        (pgpu.SpatialPreferential(n), "NumPy", _attach_preferentially),
    ):
        # At n = 10⁶ the first peer needs over 10 GB, and the second over an hour.
        yield (
            time_model(model, peer, time_call(partial(function, xy)))
            if is_small
            else time_model(model)
        )


def collect_timings(settings: Settings) -> Iterator[Timing]:
    for n in (10**4, 10**6):
        yield from _time_models(n)
