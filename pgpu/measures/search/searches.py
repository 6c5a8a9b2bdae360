"""Local searches between sampled pairs of nodes, and the distances from the sampled sources.

A *look* from a node covers every node within distance 2, so it finds the target exactly when the
node is within distance 2 of the target. Those nodes are marked once for each pair, which makes a
look one comparison. Neighbour lists are sorted once, which makes the greedy searches depth-first
traversals. One BFS from the source gives its distances, the component from which the target is
drawn, and the visiting order of the breadth-first search.
"""

import math
import statistics
from typing import NamedTuple

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.graph.network import MAX_NODES, Graph, Network, as_network
from pgpu.measures.adjacency import build_adjacency
from pgpu.measures.base import Column, Measure, MeasureValues, SizeEstimate
from pgpu.measures.search.reach import compute_reach, sort_neighbours
from pgpu.measures.traversal import run_bfs
from pgpu.runtime.arrays import Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu.runtime.sampling import shuffle_prefix
from pgpu.runtime.validation import MAX_SEED, validate_integer
from pgpu_kernels.draws import draw, scale_to_integer
from pgpu_kernels.graphs.passes import AdjacencyLists
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import int64

DEFAULT_SAMPLE_COUNT = 100
# A sweep stores these for every sample, as `search_NAME_samples`, as well as their means.
STORED_SERIES = ("power_law", "depth_first", "breadth_first", "highest_degree", "shortest")

_MAX_EDGES_PER_CALL = 2**20  # Summed over samples. Cancellation is checked between calls.


class Searches(NamedTuple):
    """Integer arrays with one element for each sample. `summary()` returns a sweep's columns.

    power_law, depth_first, breadth_first: each search's number of looks, including the source's.
    highest_degree: the same for a power-law search that chooses by degree instead of reach.
    shortest: the distance from source to target.
    level_max, level_sum, level_median: statistics of the distances from the source.
    component: the number of nodes in the source's component.
    degree, triangles: the source's degree and triangle count.
    """

    source: Ints
    target: Ints
    power_law: Ints
    depth_first: Ints
    breadth_first: Ints
    highest_degree: Ints
    shortest: Ints
    level_max: Ints
    level_sum: Ints
    level_median: Ints
    component: Ints
    degree: Ints
    triangles: Ints

    def summary(self) -> dict[str, float]:
        """Return the sample means, the characteristic path length and the largest distance."""
        wedges = np.maximum(1, self.degree * (self.degree - 1) // 2)
        per_sample = {f"search_{name}": getattr(self, name) for name in STORED_SERIES} | {
            "sample_level_max": self.level_max,
            "sample_level_mean": self.level_sum / (self.component - 1),
            "sample_level_median": self.level_median,
            "sample_clustering": self.triangles / wedges,
        }
        return {
            name: math.fsum(values.tolist()) / len(values) for name, values in per_sample.items()
        } | {
            "char_path": statistics.median_low((self.level_sum / self.component).tolist()),
            "sample_diameter": int(self.level_max.max()),
        }


class _SearchWorkspace(NamedTuple):
    level: Ints  # For each node: its distance from the source. Reset to -1 between samples.
    queue: Ints  # The BFS queue, reused as the depth-first stack.
    near_target: Ints  # For each node: the last sample whose target was within distance 2.
    visited: Ints  # For each node: the last traversal that visited it.
    cursor: Ints  # For each node: its first arc that this traversal has not tried.
    shuffled: Ints  # For each arc: the neighbour, as permuted by the random traversal.


def search(net: Graph, seed: int = 1, samples: int = DEFAULT_SAMPLE_COUNT) -> Searches:
    """Count the looks that four local searches take between random pairs of nodes.

    A look from a node covers every node within distance 2. The sources are distinct nodes that have
    a neighbour, and each target is another node of its source's component.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
    seed : int, default 1
        The seed of the pairs and of the depth-first search's choices.
    samples : int, default 100
        The number of pairs, limited to the number of possible sources.

    Returns
    -------
    Searches
        Arrays with one element for each pair. Its `summary()` returns a sweep's columns.

    Raises
    ------
    UndefinedError
        If there is no edge.

    Examples
    --------
    >>> import networkx, pgpu
    >>> result = pgpu.search(networkx.star_graph(9), samples=3)  # One look covers a star.
    >>> result.power_law.tolist(), result.summary()["search_breadth_first"]
    ([1, 1, 1], 1.0)
    """
    net = as_network(net)
    key = validate_integer("seed", seed, 0, MAX_SEED)
    samples = validate_integer("samples", samples, 1, MAX_NODES)
    if not len(net.edges):
        raise UndefinedError("a network with no edges has nothing to search")
    lists, n = build_adjacency(net), net.nodes
    degrees = np.diff(lists.starts)
    sources = np.flatnonzero(degrees).astype(np.int32)
    samples = min(samples, len(sources))
    shuffle_prefix(sources, samples, int(draw(key, 0)))
    result = Searches(*np.zeros((len(Searches._fields), samples), np.int64))
    result.source[:], result.degree[:] = sources[:samples], degrees[sources[:samples]]
    by_degree = sort_neighbours(lists, degrees)
    workspace = _SearchWorkspace(
        level=np.full(n, -1, np.int32),
        queue=np.empty(n + 1, np.int32),
        near_target=np.full(n, -1, np.int32),
        visited=np.full(n, -1, np.int64),
        cursor=np.empty(n, np.int64),
        shuffled=np.empty_like(lists.neighbours),
    )
    by_reach = sort_neighbours(lists, compute_reach(by_degree))
    chunk_size = 1 + _MAX_EDGES_PER_CALL // len(net.edges)
    for first in range(0, samples, chunk_size):
        check_cancelled()
        sample_range = first, min(first + chunk_size, samples)
        _run_searches(
            lists, by_reach, by_degree, workspace, result, sample_range, int(draw(key, 1))
        )
    return result


@jitable
def _run_depth_first(
    lists: AdjacencyLists,
    workspace: _SearchWorkspace,
    source: int,
    sample: int,
    walk_id: int,
    key: int,
) -> int:
    """Return a depth-first search's look count: in list order, or random order if `key` ≥ 0."""
    starts, neighbours = lists
    path, near_target, visited = workspace.queue, workspace.near_target, workspace.visited
    cursor, shuffled = workspace.cursor, workspace.shuffled
    node, depth, looks, draw_count = source, -1, 1, 0
    while near_target[node] != sample:
        depth += 1
        path[depth], visited[node], cursor[node] = node, walk_id, starts[node]
        if key >= 0:
            for arc in range(starts[node], starts[node + 1]):
                shuffled[arc] = neighbours[arc]
        while visited[node] == walk_id:
            current = path[depth]
            arc = cursor[current]
            if arc == starts[current + 1]:
                depth -= 1
                continue
            cursor[current] += 1
            node = neighbours[arc]
            if key >= 0:
                other = arc + scale_to_integer(draw(key, draw_count), starts[current + 1] - arc)
                draw_count += 1
                node, shuffled[other] = shuffled[other], shuffled[arc]
        looks += 1
    return looks


@compiled_in_place
def _run_searches(
    lists: AdjacencyLists,
    by_reach: AdjacencyLists,
    by_degree: AdjacencyLists,
    workspace: _SearchWorkspace,
    result: Searches,
    sample_range: tuple[int, int],
    key: int,
) -> None:
    starts, neighbours = lists
    level, queue, near_target = workspace.level, workspace.queue, workspace.near_target
    for sample in range(sample_range[0], sample_range[1]):
        source = result.source[sample]
        size = run_bfs(lists, source, level, queue)
        target = queue[1 + scale_to_integer(draw(key, 2 * sample), size - 1)]
        for arc in range(starts[target], starts[target + 1]):
            neighbour = neighbours[arc]
            near_target[neighbour] = sample
            for second_arc in range(starts[neighbour], starts[neighbour + 1]):
                near_target[neighbours[second_arc]] = sample
        looks = 1
        while near_target[queue[looks - 1]] != sample:
            looks += 1

        neighbour_links = level_sum = 0
        for arc in range(starts[source], starts[source + 1]):
            neighbour = neighbours[arc]
            for second_arc in range(starts[neighbour], starts[neighbour + 1]):
                neighbour_links += level[neighbours[second_arc]] == 1
        result.target[sample], result.shortest[sample] = target, level[target]
        result.level_max[sample] = level[queue[size - 1]]
        result.level_median[sample] = level[queue[size // 2]]
        for index in range(size):
            node = np.uint32(queue[index])
            level_sum += level[node]
            level[node] = -1
        result.level_sum[sample], result.component[sample] = level_sum, size
        result.triangles[sample], result.breadth_first[sample] = neighbour_links // 2, looks

        walk_id, no_key, random_key = 3 * sample, int64(-1), draw(key, 2 * sample + 1)
        result.power_law[sample] = _run_depth_first(
            by_reach, workspace, source, sample, walk_id, no_key
        )
        result.highest_degree[sample] = _run_depth_first(
            by_degree, workspace, source, sample, walk_id + 1, no_key
        )
        result.depth_first[sample] = _run_depth_first(
            lists, workspace, source, sample, walk_id + 2, random_key
        )


def _compute_values(net: Network, key: int) -> MeasureValues:
    result = search(net, key)
    return result.summary() | {
        f"search_{name}_samples": getattr(result, name) for name in STORED_SERIES
    }


def _estimate_seconds(size: SizeEstimate) -> float:
    cache_miss_factor = 1 + min(size.nodes / 400_000, 4)
    return 3e-4 + (2e-7 * size.usual_edges + 2e-6 * size.nodes) * cache_miss_factor


SEARCH = Measure(
    name="search",
    columns=(
        Column(
            "search_power_law",
            "power-law search",
            "power-law\nsearch",
            ".1f",
            about="mean looks to find a target, going to the neighbour with most nodes in view",
        ),
        Column(
            "search_depth_first",
            "depth-first search",
            "depth-first\nsearch",
            ".1f",
            about="mean looks to find a target, going to a random unvisited neighbour",
        ),
        Column(
            "search_breadth_first",
            "breadth-first search",
            "breadth-first\nsearch",
            ".1f",
            about="mean looks to find a target, spreading out from the source",
        ),
        Column(
            "search_highest_degree",
            about="mean looks to find a target, going to the neighbour of highest degree",
        ),
        Column("search_shortest", about="the mean hops between the searches' sources and targets"),
        Column(
            "sample_level_max", about="the most hops from a sampled node, averaged over the sample"
        ),
        Column(
            "sample_level_mean", about="the mean hops from a sampled node, averaged over the sample"
        ),
        Column(
            "sample_level_median",
            about="the median hops from a sampled node, averaged over the sample",
        ),
        Column("sample_clustering", about="the mean clustering of the sampled nodes"),
        Column("char_path", about="the median, over the sampled nodes, of the mean hops from each"),
        Column("sample_diameter", about="the most hops from any sampled node"),
    ),
    settings={"samples": DEFAULT_SAMPLE_COUNT},
    terms={
        "look": "a search's visit to one node, from which it sees every node within two hops. "
        "It ends when it sees its target. Each network is searched from up to "
        f"{DEFAULT_SAMPLE_COUNT} sampled nodes"
    },
    compute=_compute_values,
    seconds=_estimate_seconds,
    memory=lambda size: 36 * size.max_edges + 120 * size.nodes,
    stored=lambda size: 3500,
)
