"""Levels: each node's distance from the root, which is the node of highest degree."""

from dataclasses import dataclass

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.graph.network import Graph, Network, as_network
from pgpu.measures.adjacency import build_adjacency
from pgpu.measures.base import Column, Measure, MeasureValues
from pgpu.measures.traversal import run_bfs
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.graphs.passes import AdjacencyLists


@dataclass(frozen=True, eq=False)
class Levels:
    """root: the node of highest degree. Ties go to the lowest index.
    level: each node's distance from the root, or -1 if it is in another component.
    counts: the number of nodes at each level, from level 0.

    `max`, `mean` and `median` are over the root's component, excluding the root.
    """

    root: int
    level: Ints
    counts: Ints

    @property
    def max(self) -> int:
        return len(self.counts) - 1

    @property
    def mean(self) -> float:
        return int(self.counts @ np.arange(len(self.counts))) / int(self.counts[1:].sum())

    @property
    def median(self) -> int:
        """The lower median."""
        return int(np.searchsorted(self.counts.cumsum(), self.counts.sum() // 2 + 1))


def levels(net: Graph) -> Levels:
    """Return each node's level: its distance from the root, which is the node of highest degree.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph

    Returns
    -------
    Levels
        The `root`, each node's `level`, the `counts` by level,
        and their `max`, `mean` and `median`.

    Raises
    ------
    UndefinedError
        If there is no edge.

    Examples
    --------
    >>> import pgpu
    >>> net = pgpu.Network(edges=[(0, 1), (1, 2), (2, 0), (2, 3)])  # A triangle with a tail
    >>> result = pgpu.levels(net)
    >>> result.root, result.level.tolist(), result.max
    (2, [1, 1, 0, 1], 1)
    """
    net = as_network(net)
    if not len(net.edges):
        raise UndefinedError("a network with no edges has no levels")
    lists = build_adjacency(net)
    root = int(np.diff(lists.starts).argmax())
    level = np.full(net.nodes, -1, np.int32)
    _fill_levels(lists, root, level, np.empty(net.nodes + 1, np.int32))
    return Levels(root, level, np.bincount(level[level >= 0]))


@compiled_in_place
def _fill_levels(lists: AdjacencyLists, root: int, level: Ints, queue: Ints) -> None:
    run_bfs(lists, root, level, queue)


def _compute_values(net: Network, key: int) -> MeasureValues:
    result = levels(net)
    return {
        "root": result.root,
        "level_max": result.max,
        "level_mean": result.mean,
        "level_median": result.median,
        "level_histogram": result.counts,
    }


LEVELS = Measure(
    name="levels",
    columns=(
        Column(
            "root",
            averaged=False,
            about="the node of highest degree, by its number from 0 and not by its id in a file",
        ),
        Column(
            "level_max",
            "deepest level",
            about="the most hops from the root, which is the node of highest degree",
        ),
        Column(
            "level_mean",
            "mean level",
            "mean\nlevel",
            ".2f",
            about="the mean hops from the node of highest degree",
        ),
        Column(
            "level_median", "median level", about="the median hops from the node of highest degree"
        ),
    ),
    compute=_compute_values,
    seconds=lambda size: 1e-8 * size.usual_edges,
    memory=lambda size: 10 * size.max_edges + 48 * size.nodes,
    stored=lambda size: int(200 + 6 * size.usual_hops + size.nodes / 25),
)
