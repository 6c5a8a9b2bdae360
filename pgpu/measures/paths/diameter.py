"""The exact diameter, usually from a few breadth-first searches.

A *candidate* is a node that may be an endpoint of a shortest path longer than any found so far. A
search from x bounds the distance between candidates v and w by d(v, x) + d(x, w), which prunes most
nodes if x is central. Searches therefore alternate between the likeliest candidate and the
likeliest centre (after Takes and Kosters 2011). Once these prune few nodes, their distances are
kept as `landmarks`, which bound each pair. The fallback is a bit-parallel search from 512 sources
at a time: in a small world from the hubs near the candidates, and then from the candidates.
"""

from typing import overload

import numpy as np

from pgpu.graph.network import Graph, as_network
from pgpu.measures.base import Column, Measure, SizeEstimate
from pgpu.measures.paths.bit_parallel import (
    LANES,
    MAX_BATCHED_WEIGHT,
    MAX_SHALLOW_DEPTH,
    BfsWorkspace,
    allocate_bfs_workspace,
    compute_eccentricities,
    search_from_node,
    search_from_sources,
    sum_distances,
)
from pgpu.measures.paths.landmarks import MAX_LANDMARKS, Landmarks
from pgpu.measures.paths.preprocessing import (
    Component,
    RenumberedGraph,
    get_component,
    renumber_graph,
)
from pgpu.measures.paths.weighted import compute_route_diameter
from pgpu.runtime.arrays import Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place

# The iterations, of two searches each, that always precede a bit-parallel search.
_MIN_ITERATIONS = 3
# This many small components take at most a fraction of a second.
_COMPONENTS_PER_CALL = 200
_SEARCHED = 2**31 - 1
# In a small world, landmarks are worth their searches only with more candidates than this, and only
# in a component so large that a bit-parallel search is limited by main memory.
HUB_LANDMARK_MIN_CANDIDATES, HUB_LANDMARK_MIN_NODES = 12 * LANES, 2**17
# The fraction of candidates that must have no partner for pruning by landmarks to be worthwhile:
# while more landmarks can be added, and afterwards.
_MIN_PRUNED_FRACTION_EARLY, _MIN_PRUNED_FRACTION_LATE = 0.75, 0.25


@compiled_in_place
def compute_eccentricity(bfs: BfsWorkspace, component: Component, centre: int) -> int:
    return search_from_node(bfs, component, centre)


@compiled_in_place
def _search_from_sources(bfs: BfsWorkspace, component: Component, sources: Ints) -> None:
    search_from_sources(bfs, component, sources)


@compiled_in_place
def find_max_distance(bfs: BfsWorkspace, component: Component) -> int:
    return sum_distances(bfs, component)


@compiled_in_place
def _search_small_components(bfs: BfsWorkspace, graph: RenumberedGraph, max_distance: int) -> int:
    """Search from every node of each component that has at most LANES nodes."""
    for k in range(len(graph.components)):
        component = get_component(graph, k)
        size = component.stop - component.start
        if size <= LANES and min(size - 1, 2 * component.depth) > max_distance:
            for lane in range(LANES):
                bfs.lanes[lane] = component.start + lane if lane < size else -1
            search_from_node(bfs, component, component.start)
            max_distance = max(max_distance, sum_distances(bfs, component))
    return max_distance


class DiameterSearch:
    """The search of one component. Node indices are relative to the component's start.

    upper_bounds: per candidate, an upper bound on its distance to the other candidates.
    lower_bounds: per node, a lower bound on its eccentricity, or _SEARCHED.
    landmarks: once this is set, each scalar search adds a landmark.
    """

    def __init__(self, bfs: BfsWorkspace, component: Component, max_distance: int) -> None:
        self.workspace, self.component, self.max_distance = bfs, component, max_distance
        size = component.stop - component.start
        self.depths = bfs.depths[component.start : component.stop]
        self.candidates, self.lower_bounds = np.arange(size), np.zeros(size, np.int32)
        self.upper_bounds = np.full(size, size, np.int64)
        self.landmarks: Landmarks | None = None

    def _filter_candidates(self, kept: np.ndarray) -> None:
        self.candidates, self.upper_bounds = self.candidates[kept], self.upper_bounds[kept]

    def _prune_by_depths(self, depths: Ints) -> None:
        distances = depths[self.candidates]
        np.minimum(
            self.upper_bounds, distances + np.int64(distances.max(initial=0)), out=self.upper_bounds
        )
        self._filter_candidates((self.upper_bounds > self.max_distance) & (distances > 0))

    def _search_from(self, node: int) -> int:
        check_cancelled()
        eccentricity = compute_eccentricity(
            self.workspace, self.component, self.component.start + node
        )
        self.max_distance = max(self.max_distance, eccentricity)
        bounds = np.maximum(self.depths, eccentricity - self.depths)
        np.maximum(self.lower_bounds, bounds, out=self.lower_bounds)
        self.lower_bounds[node] = _SEARCHED
        self._prune_by_depths(self.depths)
        if self.landmarks:
            self.landmarks.add_landmark(self.candidates, self.depths[self.candidates])
        return eccentricity

    def _search_lanes(self, nodes: Ints) -> int:
        check_cancelled()
        self.workspace.lanes[:] = -1
        self.workspace.lanes[: len(nodes)] = self.component.start + nodes
        eccentricity = find_max_distance(self.workspace, self.component)
        self.max_distance = max(self.max_distance, eccentricity)
        return eccentricity

    def _needs_hub_landmarks(self) -> bool:
        return (
            not self.landmarks
            and len(self.depths) > HUB_LANDMARK_MIN_NODES
            and len(self.candidates) > HUB_LANDMARK_MIN_CANDIDATES
        )

    def _search_hubs(self, degrees: Ints) -> None:
        """Search from batches of hubs, which in a small world prune the candidates near them."""
        starts = self.workspace.starts[self.component.start : self.component.stop + 1]
        neighbours = self.workspace.neighbours[starts[0] : starts[-1]] - self.component.start
        keys = degrees << 32 | np.arange(len(degrees))
        best_neighbour = np.maximum.reduceat(keys[neighbours], starts[:-1] - starts[0])
        local_hub = np.maximum(best_neighbour, keys) & 0xFFFFFFFF
        for hub_of in (local_hub[local_hub], local_hub):
            while (old_count := len(self.candidates)) > 2 * LANES:
                candidate_counts = np.bincount(hub_of[self.candidates], minlength=len(degrees))
                candidate_counts[self.lower_bounds == _SEARCHED] = 0
                hubs = np.argpartition(-candidate_counts, LANES - 1)[:LANES]
                self.lower_bounds[hubs] = _SEARCHED
                radii = compute_eccentricities(self.workspace, self._search_lanes(hubs))
                for radius in np.unique(radii):
                    sources = (self.component.start + hubs[radii == radius]).astype(np.int32)
                    _search_from_sources(self.workspace, self.component, sources)
                    bounds = self.depths[self.candidates] + radius
                    np.minimum(self.upper_bounds, bounds, out=self.upper_bounds)
                self._filter_candidates(self.upper_bounds > self.max_distance)
                pruned = old_count - len(self.candidates)
                if pruned < old_count // 6 and self._needs_hub_landmarks():
                    return
                if pruned < 2 * LANES:
                    break

    def _prune_by_landmarks(self, landmarks: Landmarks, fraction: float) -> None:
        """Prune the unpartnered `fraction` of candidates, within the cost of searching them."""
        budget = int(fraction * len(self.candidates) * (len(self.depths) // 8 + LANES))
        self._filter_candidates(
            landmarks.find_partnered(self.candidates, self.max_distance, budget)
        )

    def _add_hub_landmarks(self, degrees: Ints) -> None:
        """Add the hubs as landmarks: in a small world, they lie near most shortest paths."""
        for hub in np.argpartition(-degrees, MAX_LANDMARKS)[: MAX_LANDMARKS - 1]:
            self._search_from(int(hub))

    def _add_path_landmarks(self, landmarks: Landmarks) -> None:
        """Add landmarks at the endpoints and midpoints of the paths that may be longest."""
        while len(self.candidates):
            partnered, fraction = landmarks.sample_partnered(self.candidates, self.max_distance)
            if fraction >= _MIN_PRUNED_FRACTION_EARLY:
                self._prune_by_landmarks(landmarks, fraction)
            if landmarks.count == MAX_LANDMARKS or not len(self.candidates):
                return
            node = int(partnered[0] if len(partnered) else self.candidates[0])
            partner = landmarks.find_likeliest_partner(node, self.candidates)
            self._search_from(node)
            (halfway,) = (self.depths == self.depths[partner] // 2).nonzero()
            self._search_from(partner)
            self._search_from(int(halfway[self.depths[halfway].argmin()]))

    def _search_candidate_batch(self, centre_depths: Ints) -> None:
        """Search from the most remote candidates or, in a deep component, from those near one."""
        if not len(self.candidates):
            return
        distances = self.landmarks.distance_sums if self.landmarks else centre_depths
        remoteness = distances[self.candidates]
        if self.component.depth > MAX_SHALLOW_DEPTH:
            outermost = int(self.candidates[remoteness.argmax()])
            compute_eccentricity(self.workspace, self.component, self.component.start + outermost)
            remoteness = -self.depths[self.candidates]
        batch = np.argpartition(-remoteness, min(LANES, len(remoteness)) - 1)[:LANES]
        self._search_lanes(self.candidates[batch])
        self.upper_bounds[batch] = 0
        self._filter_candidates(self.upper_bounds > self.max_distance)
        self._prune_by_depths(centre_depths)
        if self.landmarks and len(self.candidates) > LANES:
            _, fraction = self.landmarks.sample_partnered(self.candidates, self.max_distance)
            if fraction >= _MIN_PRUNED_FRACTION_LATE:
                self._prune_by_landmarks(self.landmarks, fraction)

    def run(self) -> int:
        """Return the greater of the component's diameter and the initial `max_distance`."""
        starts = self.workspace.starts[self.component.start : self.component.stop + 1]
        degrees = np.diff(starts)
        if (degrees == 2).all():  # A ring, in which no search prunes another node.
            return max(self.max_distance, self.component.depth)
        radius, iteration = self._search_from(int(degrees.argmax())), 0
        centre_depths = self.depths.copy()
        while old_count := len(self.candidates):
            self._search_from(int(self.candidates[self.upper_bounds.argmax()]))
            if len(self.candidates):
                (central,) = (self.lower_bounds == self.lower_bounds.min()).nonzero()
                eccentricity = self._search_from(int(central[degrees[central].argmax()]))
                if eccentricity < radius:
                    radius, centre_depths = eccentricity, self.depths.copy()
            iteration, remaining = iteration + 1, len(self.candidates)
            is_shallow = self.component.depth <= MAX_SHALLOW_DEPTH
            # Each level of a bit-parallel search costs about as much as one scalar search.
            cost = min(radius, MAX_SHALLOW_DEPTH) * (1 if is_shallow else 4)
            small_world = is_shallow and self.component.weight <= MAX_BATCHED_WEIGHT
            if iteration < _MIN_ITERATIONS:
                continue
            if iteration == _MIN_ITERATIONS and small_world and remaining > 2 * LANES:
                self._search_hubs(degrees)
                if self._needs_hub_landmarks():
                    self.landmarks = Landmarks(centre_depths, 2 * radius)
                    self._add_hub_landmarks(degrees)
                    self._search_candidate_batch(centre_depths)
                    self._search_hubs(degrees)
            elif not (small_world or self.landmarks) and 2 * remaining > MAX_LANDMARKS * (
                old_count - remaining
            ):
                self.landmarks = Landmarks(centre_depths, 2 * radius)
                self._add_path_landmarks(self.landmarks)
            elif 2 * min(remaining, LANES) > cost * (old_count - remaining):
                self._search_candidate_batch(centre_depths)
        return self.max_distance


@overload
def diameter(net: Graph, *, weight: None = None) -> int: ...
@overload
def diameter(net: Graph, *, weight: str) -> float: ...
def diameter(net: Graph, *, weight: str | None = None) -> float:
    """Return the exact diameter: the maximum distance between two connected nodes.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
    weight : "length", optional
        Measure paths by their edges' lengths, which needs positions. The default is hops.

    Returns
    -------
    int, or float with `weight`
        0 if there is no edge.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.diameter(pgpu.Network(edges=[(0, 1), (1, 2), (3, 4)]))
    2
    """
    net = as_network(net)
    if weight is not None:
        return compute_route_diameter(net, weight)
    graph = renumber_graph(net.edges, np.ones(net.nodes, np.int32))
    bfs, components = allocate_bfs_workspace(graph), graph.components
    max_distance = int(components[:, 3].max(initial=0))
    for row in components[components[:, 1] - components[:, 0] > LANES].tolist():
        if 2 * (component := Component(*row)).depth > max_distance:
            max_distance = DiameterSearch(bfs, component, max_distance).run()
    for first in range(0, len(components), _COMPONENTS_PER_CALL):
        check_cancelled()
        chunk = graph._replace(components=components[first : first + _COMPONENTS_PER_CALL])
        max_distance = _search_small_components(bfs, chunk, max_distance)
    return max_distance


def _estimate_seconds(size: SizeEstimate) -> float:
    edges, cycles = size.usual_edges, max(size.usual_edges - size.nodes, 0)
    searches = min(cycles, edges / 2) * min(5e-8 + 2.2e-12 * size.nodes, 6e-7)  # Cache misses.
    # Freely crossing edges make a random graph, in which many nodes need their own search.
    return 1e-4 + 4e-8 * edges + searches + 1e-11 * size.nearby_edges * cycles


DIAMETER = Measure(
    name="diameter",
    columns=(
        Column(
            "diameter",
            heading="dia-\nmeter",
            form=".1f",
            about="the most hops between two nodes that are connected",
        ),
    ),
    compute=lambda net, key: {"diameter": diameter(net)},
    seconds=_estimate_seconds,
    memory=lambda size: (330 + 5 * MAX_LANDMARKS) * size.nodes + 40 * size.max_edges + 20_000,
)
