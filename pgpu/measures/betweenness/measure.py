"""Betweenness as a measure of a sweep.

The maximum and the Gini coefficient both weight the nodes by rank. Sampling noise biases both
upward, since it also determines the ranks. Ranking by the *other* groups of sources biases both
downward, since the true ranks maximise them. The estimate is therefore the midpoint of the two, and
its error includes half of their difference.
"""

import math
from collections.abc import Callable

import numpy as np

from pgpu.measures.base import Column, Curve, Measure, MeasureValues, SizeEstimate
from pgpu.measures.betweenness.totals import BetweennessSolver
from pgpu.measures.betweenness.weighted import TIE_TOLERANCE
from pgpu.measures.pooling import compute_log_histogram
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.cancellation import check_cancelled

# These settings are stored with the values.
EXACT_NODES = 25_000
WEIGHTED_EXACT_NODES = 5_000
SOURCES = 512

# A statistic of the first array, with the nodes ranked by the second.
type Statistic = Callable[[Floats, Floats], float]


def _compute_maximum(values: Floats, ranking: Floats) -> float:
    return float(values[ranking.argmax()]) if len(values) else math.nan


def _compute_gini(values: Floats, ranking: Floats) -> float:
    if not (total := float(values.sum())):
        return math.nan
    # A stable sort and a sum give the same result on every processor, unlike a dot product.
    ranked, n = values[np.argsort(ranking, kind="stable")], len(values)
    return float((ranked * np.arange(1 - n, n, 2)).sum()) / (n * total)


def _estimate_statistic(
    statistic: Statistic, groups: list[Floats], mean: Floats
) -> tuple[float, float]:
    held_out = []
    for group in groups:
        check_cancelled()
        held_out.append(statistic(group, mean - group / len(groups)))
    high, low = statistic(mean, mean), float(np.mean(held_out))
    sampling_error = float(np.std(held_out, ddof=1)) / math.sqrt(len(groups))
    return (high + low) / 2, math.hypot(sampling_error, (high - low) / 2)


def _compute_values(
    solver: BetweennessSolver, degrees: Ints, key: int, name: str, exact_nodes: int
) -> MeasureValues:
    sampled = solver.core_pair_count > exact_nodes**2
    groups = [estimate for _, estimate in solver.iter_estimates(SOURCES, key)] if sampled else []
    by_node = np.asarray(sum(groups)) / len(groups) if sampled else solver.compute_exact()
    values: MeasureValues = {}
    statistics = {f"max_{name}": _compute_maximum, f"{name}_gini": _compute_gini}
    for column, statistic in statistics.items():
        if sampled:
            value, error = _estimate_statistic(statistic, groups, by_node)
        else:
            value = statistic(by_node, by_node)
            error = 0 * value  # NaN if `value` is NaN.
        values |= {column: value, f"{column}_sampled": sampled, f"{column}_error": abs(error)}
    counts = np.bincount(degrees)
    (k,) = counts.nonzero()
    means = np.bincount(degrees, by_node)[k] / counts[k]
    return values | {
        f"{name}_distribution": compute_log_histogram(by_node),
        f"{name}_by_degree": np.array([k, means, counts[k]]),
    }


def _estimate_seconds(size: SizeEstimate) -> float:
    cycles = max(size.usual_edges - size.nodes, 0)
    is_ring_like = size.usual_hops > size.nodes / 10  # A ring has no trees to peel.
    core_nodes = size.nodes if is_ring_like else min(size.nodes, 2 * cycles)
    searches = 7e-6 if core_nodes > EXACT_NODES else 1.2e-9 * core_nodes
    searches *= 5 if is_ring_like else 1
    return 3e-4 + 1e-7 * size.usual_edges + searches * (core_nodes + cycles)


def _estimate_weighted_seconds(size: SizeEstimate) -> float:
    sources = SOURCES if size.nodes > WEIGHTED_EXACT_NODES else size.nodes
    out_of_cache = 1 + min(size.nodes / 200_000, 2)
    return 5e-4 + sources * (3e-8 * size.nodes + 1e-8 * size.usual_edges) * out_of_cache


def _make_columns(name: str, short_label: str) -> tuple[Column, ...]:
    label = name.replace("_", " ")
    return (
        Column(
            f"max_{name}",
            heading=f"max\n{short_label}",
            form=".3g",
            about=f"the largest {label} of a node",
        ),
        Column(f"max_{name}_error", averaged=False),
        Column(
            f"{name}_gini",
            f"Gini of {label}",
            f"{short_label}\nGini",
            ".3f",
            log_axis=False,
            about=f"0 if all nodes have equal {label}, and near 1 if a few have all of it",
        ),
        Column(f"{name}_gini_error", averaged=False),
    )


def _make_curves(name: str, exact_nodes: int) -> tuple[Curve, Curve]:
    label = name.replace("_", " ")
    note = f"Past about {exact_nodes:,} nodes it is estimated from {SOURCES} sources"
    distribution = Curve(
        f"{name}_distribution",
        f"The share of nodes whose {label} is b or more. {note}, which distorts the low end.",
        x_label=f"{label} b",
        y_label="P(B ≥ b)",
        pooling="tail",
        paired=True,
        log="xy",
    )
    return distribution, Curve(
        f"{name}_by_degree",
        f"The mean {label} of the nodes of each degree. {note}.",
        x_label="degree k",
        y_label=f"mean {label} b(k)",
        paired=True,
        log="xy",
        joined=False,
    )


DISTRIBUTION, BY_DEGREE = _make_curves("betweenness", EXACT_NODES)
BETWEENNESS = Measure(
    name="betweenness",
    columns=_make_columns("betweenness", "betw."),
    curves=(DISTRIBUTION, BY_DEGREE),
    terms={
        "betweenness": "a node's share of the shortest paths between two others, summed over the "
        "unordered pairs"
    },
    compute=lambda net, key: _compute_values(
        BetweennessSolver(net), net.degrees, key, "betweenness", EXACT_NODES
    ),
    seconds=_estimate_seconds,
    memory=lambda size: 870 * size.nodes + 320 * size.max_edges + 200_000,
    stored=lambda size: int(700 + 14 * size.max_edges**0.5 + size.nodes / 12),
    settings={"exact_nodes": EXACT_NODES, "sources": SOURCES},
)
WEIGHTED_BETWEENNESS = Measure(
    name="weighted_betweenness",
    columns=_make_columns("weighted_betweenness", "w. betw."),
    curves=_make_curves("weighted_betweenness", WEIGHTED_EXACT_NODES),
    terms={
        "weighted betweenness": "a node's share of the shortest paths, by the lengths of their "
        "edges, between two others, summed over the unordered pairs"
    },
    compute=lambda net, key: _compute_values(
        BetweennessSolver(net, "length"),
        net.degrees,
        key,
        "weighted_betweenness",
        WEIGHTED_EXACT_NODES,
    ),
    seconds=_estimate_weighted_seconds,
    memory=lambda size: BETWEENNESS.memory(size) + 50 * size.nodes + 60 * size.max_edges,
    stored=BETWEENNESS.stored,
    settings={"exact_nodes": WEIGHTED_EXACT_NODES, "sources": SOURCES, "ties": TIE_TOLERANCE},
    spatial=True,
)
