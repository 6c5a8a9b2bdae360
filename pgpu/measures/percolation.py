"""Bond percolation: one union–find pass over the edges in random order (Newman and Ziff 2000)."""

import math
from dataclasses import dataclass

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.graph.network import Graph, as_network
from pgpu.measures.base import Column, Curve, Measure, MeasureValues
from pgpu.measures.components import merge_by_size
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.sampling import shuffle_prefix
from pgpu.runtime.validation import MAX_SEED, validate_integer
from pgpu_kernels.draws import draw
from pgpu_kernels.graphs.passes import find_root
from pgpu_kernels.types import int64

# A sweep averages ORDER_COUNT edge orders, and samples the curves at STEP_COUNT equal steps.
ORDER_COUNT, STEP_COUNT = 16, 200


@dataclass(frozen=True, eq=False)
class Percolation:
    """One order of adding the edges. The curves have a value after 0, 1, … all additions.

    order: the indices into `net.edges`, in order of addition.
    largest_fraction: the fraction of the nodes in the largest component.
    mean_size: Σs² / Σs over the sizes s of the other components, or 0 if there is none.
    """

    order: Ints
    largest_fraction: Floats
    mean_size: Floats

    @property
    def edge_fraction(self) -> Floats:
        """The fraction of the edges added, at each point of the curves."""
        return np.arange(len(self.mean_size)) / len(self.order)

    @property
    def peak(self) -> float:
        """The fraction of the edges added when `mean_size` first reaches its maximum."""
        return int(self.mean_size.argmax()) / len(self.order)


@compiled_in_place
def _add_edges(edges: Ints, parents: Ints, sizes: Ints, curves: Floats) -> None:
    """Fill the rows of `curves` with `largest_fraction` and `mean_size` after each of `edges`."""
    node_count = square_sum = len(parents)
    largest = 1
    for index in range(len(edges)):
        a, b = find_root(parents, edges[index, 0]), find_root(parents, edges[index, 1])
        if a != b:
            square_sum += 2 * int64(sizes[a]) * sizes[b]
            largest = max(largest, sizes[merge_by_size(parents, sizes, a, b)])
        curves[0, index + 1] = largest / node_count
        curves[1, index + 1] = (square_sum - largest * largest) / max(node_count - largest, 1)


def simulate_percolation(net: Graph, seed: int = 1) -> Percolation:
    """Add the edges to the isolated nodes in one random order, and record the component sizes.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
    seed : int, default 1
        The seed of the order.

    Returns
    -------
    Percolation
        The `order` of the edges; the curves `largest_fraction` and `mean_size` (Σs² / Σs over the
        other components) against `edge_fraction`; and the `peak` of the second curve.

    Raises
    ------
    UndefinedError
        If there is no edge.

    Examples
    --------
    >>> import networkx, pgpu
    >>> result = pgpu.simulate_percolation(networkx.star_graph(3))
    >>> result.largest_fraction.tolist(), result.mean_size.tolist()
    ([0.25, 0.5, 0.75, 1.0], [1.0, 1.0, 1.0, 0.0])
    """
    net, seed = as_network(net), validate_integer("seed", seed, 0, MAX_SEED)
    if not len(net.edges):
        raise UndefinedError("percolation needs at least one edge")
    order, curves = np.arange(len(net.edges), dtype=np.int32), np.empty((2, len(net.edges) + 1))
    shuffle_prefix(order, len(order), seed)
    curves[:, 0] = 1 / net.nodes, 1
    parents, sizes = np.arange(net.nodes, dtype=np.int32), np.ones(net.nodes, np.int32)
    _add_edges(net.edges.take(order, axis=0), parents, sizes, curves)
    return Percolation(order, *curves)


def _compute_values(net: Graph, key: int) -> MeasureValues:
    peaks, totals = np.empty(ORDER_COUNT), np.zeros((2, STEP_COUNT + 1))
    for sample in range(ORDER_COUNT):
        check_cancelled()
        result = simulate_percolation(net, int(draw(key, sample)))
        added = np.arange(STEP_COUNT + 1) * len(result.order) // STEP_COUNT
        peaks[sample] = result.peak
        totals += result.largest_fraction[added], result.mean_size[added]
    spread = float(peaks.std(ddof=1))
    # The jackknife needs no assumption about the distribution of the peaks, which is skewed.
    leave_one_out = [np.delete(peaks, sample).std(ddof=1) for sample in range(ORDER_COUNT)]
    return {
        "percolation_peak": float(peaks.mean()),
        "percolation_peak_sampled": True,
        "percolation_peak_error": spread / math.sqrt(ORDER_COUNT),
        "percolation_spread": spread,
        "percolation_spread_sampled": True,
        "percolation_spread_error": float(np.std(leave_one_out)) * math.sqrt(ORDER_COUNT - 1),
        **dict(zip(_CURVE_LABELS, totals / ORDER_COUNT, strict=True)),
    }


_CURVE_LABELS = {
    "percolation_largest_fraction": "share in the largest component",
    "percolation_mean_size": "mean size of the other components",
}
PERCOLATION = Measure(
    name="percolation",
    columns=(
        Column(
            "percolation_peak",
            heading="percol.\npeak",
            form=".3f",
            log_axis=False,
            about="the share of the edges, added in random order, at which the mean size "
            "Σs² / Σs of the components other than the largest peaks",
        ),
        Column("percolation_peak_error", averaged=False),
        Column(
            "percolation_spread",
            about="the standard deviation of the percolation peak between orders of the edges",
        ),
        Column("percolation_spread_error", averaged=False),
    ),
    curves=tuple(
        Curve(
            name,
            f"The {label} as edges are added at random, over {ORDER_COUNT} orders in each network.",
            x_label="share of edges added",
            y_label=label,
            step=1 / STEP_COUNT,
        )
        for name, label in _CURVE_LABELS.items()
    ),
    compute=_compute_values,
    seconds=lambda size: 1e-3 + ORDER_COUNT * 2e-8 * size.usual_edges,
    memory=lambda size: 8 * size.nodes + 60 * size.max_edges + 20_000,
    stored=lambda size: 3600,
    settings={"orders": ORDER_COUNT, "steps": STEP_COUNT},
)
