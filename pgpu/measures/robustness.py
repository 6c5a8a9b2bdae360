"""The size of the largest component as nodes are removed.

The nodes are reinserted in reverse order, so one union–find pass gives the whole curve (Newman and
Ziff 2000).
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from pgpu.errors import ParameterError, UndefinedError
from pgpu.graph.conversion import is_graph_of
from pgpu.graph.network import Graph, Network, as_network
from pgpu.measures.adjacency import build_neighbour_lists, count_occurrences
from pgpu.measures.base import Column, Curve, Measure, MeasureValues
from pgpu.measures.components import merge_by_size
from pgpu.runtime.arrays import Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.sampling import shuffle_prefix
from pgpu.runtime.validation import MAX_SEED, validate_choice, validate_integer
from pgpu_kernels.draws import draw
from pgpu_kernels.graphs.passes import AdjacencyLists, find_root

# A sweep averages ORDER_COUNT removal orders, and samples the curve at STEP_COUNT equal steps.
ORDER_COUNT, STEP_COUNT = 16, 100
# Networks with hubs collapse within the first step of removal by degree, so a finer curve adds 20
# points per decade. Its x values are multiples of 1 / _DENOMINATOR, whatever the network's size.
_DENOMINATOR = 10**9
_EQUAL_STEPS = np.arange(STEP_COUNT + 1) * (_DENOMINATOR // STEP_COUNT)
_GEOMETRIC_STEPS = np.outer(10 ** np.arange(7), np.geomspace(10, 100, 21).round().astype(np.int64))
_STRATEGY_LABELS = {"random": "at random", "degree": "by degree"}


@dataclass(frozen=True, eq=False)
class Robustness:
    """order: the nodes in order of removal.
    largest: the size of the largest component after 0, 1, … n removals.
    """

    order: Ints
    largest: Ints

    @property
    def area(self) -> float:
        """The mean fraction of the nodes in the largest component after each removal; below ½."""
        return int(self.largest[1:].sum()) / len(self.order) ** 2


@compiled_in_place
def _orient_by_removal_order(edges: Ints, order: Ints, ranks: Ints, arcs: Ints) -> None:
    """Relabel each node by its index in `order`, and direct each edge from the lower label."""
    for rank, node in enumerate(order):
        ranks[np.uint32(node)] = rank
    for i in range(len(edges)):
        a, b = ranks[np.uint32(edges[i, 0])], ranks[np.uint32(edges[i, 1])]
        arcs[i, 0], arcs[i, 1] = min(a, b), max(a, b)


@compiled_in_place
def _reinsert_nodes(arcs: AdjacencyLists, parents: Ints, sizes: Ints, largest: Ints) -> None:
    starts, neighbours = arcs
    for node in range(len(parents) - 1, -1, -1):
        root = parents[node] = node
        sizes[node] = 1
        for arc in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            other = find_root(parents, neighbours[arc])
            if other != root:
                root = merge_by_size(parents, sizes, root, other)
        largest[node] = max(largest[node + 1], sizes[root])


def _draw_order(net: Network, strategy: str, key: int) -> Ints:
    order = np.arange(net.nodes, dtype=np.int32)
    shuffle_prefix(order, net.nodes, key)
    if strategy == "random":
        return order
    degrees = count_occurrences(net.edges, net.nodes)
    max_degree = int(degrees.max())
    by_degree = np.column_stack([max_degree - degrees[order], order])
    # Grouping the nodes by `max_degree - degree` is a stable counting sort.
    return build_neighbour_lists(by_degree, max_degree + 1, directed=True).neighbours


def _validate_order(order: ArrayLike, node_count: int) -> Ints:
    array = np.asarray(order)
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise ParameterError("order", f"must be random, degree or node numbers, got {order!r:.60}")
    if not np.array_equal(np.sort(array), np.arange(node_count)):
        raise ParameterError("order", f"must list each of the nodes 0 to {node_count - 1} once")
    return array.astype(np.int32)


def _validate_labels(graph: Iterable[Hashable]) -> None:
    if any(label != index for index, label in enumerate(graph)):
        raise ParameterError(
            "order",
            "could mean labels or node numbers, which differ in this graph; pass "
            "Network.from_networkx(graph), and give each node's index in list(graph)",
        )


def robustness(net: Graph, order: str | ArrayLike = "random", seed: int = 1) -> Robustness:
    """Return the size of the largest component as the nodes are removed one by one.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
    order : "random", "degree" or array_like of int, default "random"
        "degree" removes nodes by descending degree in the original network, with ties in random
        order. An array must list every node index once.
    seed : int, default 1
        The seed of the random order, or of the tie-breaking.

    Returns
    -------
    Robustness
        The removal `order`, the size of the `largest` component after 0, 1, … n removals, and the
        `area` under that curve, with both axes as fractions of the nodes.

    Raises
    ------
    UndefinedError
        If there is no node.

    Examples
    --------
    >>> import networkx, pgpu
    >>> attack = pgpu.robustness(networkx.star_graph(4), order="degree")
    >>> attack.largest.tolist(), attack.area
    ([5, 1, 1, 1, 1, 0], 0.16)
    """
    if not isinstance(order, str) and is_graph_of("networkx", net):
        _validate_labels(cast(Iterable[Hashable], net))
    net, seed = as_network(net), validate_integer("seed", seed, 0, MAX_SEED)
    if not net.nodes:
        raise UndefinedError("a network with no nodes has none to remove")
    if isinstance(order, str):
        nodes = _draw_order(net, validate_choice("order", order, _STRATEGY_LABELS), seed)
    else:
        nodes = _validate_order(order, net.nodes)
    arcs, largest = np.empty(net.edges.shape, np.int32), np.zeros(net.nodes + 1, np.int64)
    ranks, sizes = np.empty((2, net.nodes), np.int32)
    _orient_by_removal_order(net.edges, nodes, ranks, arcs)
    _reinsert_nodes(build_neighbour_lists(arcs, net.nodes, directed=True), ranks, sizes, largest)
    return Robustness(nodes, largest)


def _compute_values(net: Network, key: int) -> MeasureValues:
    values: MeasureValues = {}
    early_steps = _GEOMETRIC_STEPS[_GEOMETRIC_STEPS * net.nodes >= _DENOMINATOR]
    fine_steps = np.union1d(_EQUAL_STEPS, early_steps)
    removed = np.r_[
        _EQUAL_STEPS * net.nodes // _DENOMINATOR,
        -(-fine_steps * net.nodes // _DENOMINATOR),  # Rounding up matches `Robustness.area`.
    ]
    for index, strategy in enumerate(_STRATEGY_LABELS):
        areas, totals = [], np.zeros(len(removed))
        for sample in range(ORDER_COUNT):
            check_cancelled()
            result = robustness(net, strategy, int(draw(key, index * ORDER_COUNT + sample)))
            areas.append(result.area)
            totals += result.largest[removed]
        means, fine_means = np.split(totals / (ORDER_COUNT * net.nodes), [STEP_COUNT + 1])
        values |= {
            f"robustness_{strategy}": math.fsum(areas) / ORDER_COUNT,
            f"robustness_{strategy}_sampled": True,
            f"robustness_{strategy}_error": float(np.std(areas, ddof=1)) / math.sqrt(ORDER_COUNT),
            f"largest_component_{strategy}": means,
        }
        if strategy == "degree":
            values[_FINE_CURVE.name] = np.array([fine_steps / _DENOMINATOR, fine_means])
    return values


def _make_columns(strategy: str) -> tuple[Column, Column]:
    name, label = f"robustness_{strategy}", _STRATEGY_LABELS[strategy]
    about = f"the mean share of the nodes in the largest component, as all are removed {label}"
    area = Column(name, f"robustness {label}", f"robust.\n{strategy}", ".3f", about=about)
    return area, Column(f"{name}_error", averaged=False)


def make_removal_curve(strategy: str = "", steps: int = STEP_COUNT) -> Curve:
    """Declare the curve for a sweep's removal `strategy`, or for any order if that is empty."""
    label = f" {_STRATEGY_LABELS[strategy]}" if strategy else ""
    return Curve(
        f"largest_component_{strategy}",
        f"The largest component as nodes are removed{label}, "
        f"over {ORDER_COUNT} orders in each network.",
        x_label=f"share of nodes removed{label}",
        y_label="share in the largest component",
        step=1 / steps,
    )


_DEGREE_CURVE = make_removal_curve("degree")
_FINE_CURVE = replace(_DEGREE_CURVE, name="largest_component_degree_fine", paired=True, log="x")
ROBUSTNESS = Measure(
    name="robustness",
    columns=tuple(column for strategy in _STRATEGY_LABELS for column in _make_columns(strategy)),
    curves=(
        make_removal_curve("random"),
        replace(_DEGREE_CURVE, superseded_by=_FINE_CURVE.name),
        _FINE_CURVE,
    ),
    compute=_compute_values,
    seconds=lambda size: 8e-4 + 2 * ORDER_COUNT * 1e-8 * (size.nodes + size.usual_edges),
    memory=lambda size: 64 * size.nodes + 12 * size.max_edges + 20_000,
    stored=lambda size: 5500,
    settings={"orders": ORDER_COUNT, "steps": STEP_COUNT},
)
