"""The state that all engines of planar growth share, with its initialisation and finalisation."""

import functools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from pgpu.errors import PlacementError
from pgpu.graph.network import Network
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.cancellation import check_cancelled
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.geometry.predicates import LATTICE_SIDE, count_crossing, get_offset, unpack_point
from pgpu_kernels.geometry.regions import REGION_CODES
from pgpu_kernels.inlining import jitable
from pgpu_kernels.planar.attempts import (
    EDGE_COUNT,
    NEXT_NODE,
    REJECTION_COUNT,
    Progress,
    save_progress,
)
from pgpu_kernels.planar.random_stream import (
    INITIAL_NODES,
    NO_RANK,
    PROBABILITY_ONE,
    GrowthParameters,
    draw_initial_pair_key,
    draw_pair_key,
    draw_position,
    draw_rank,
    unpack_node,
)
from pgpu_kernels.types import Points, Powers, int64

# Any position inside the hull is legal, so on the full lattice this many consecutive rejections
# have a probability below e⁻¹⁰⁰, even if the initial network covers a thousandth of the square.
MAX_REJECTIONS = 100_000
FRAME_POINT_COUNT = 4  # Extra points for the frame that surrounds a triangulation.
_POWERS_PER_CHECK = 2**14  # Near χ = 1 there is a power for each edge, which can take seconds.


class GrowthState(NamedTuple):
    """A partly grown network, in arrays that are allocated for its final size."""

    parameters: GrowthParameters
    powers: Powers  # χᵏ × PROBABILITY_ONE, terminated by 0. At χ = 1 it has only k = 0.
    points: Points
    edges: Ints
    progress: Ints  # The fields of a `Progress`.

    @property
    def allows_all_crossings(self) -> bool:
        """Whether χ = 1."""
        return len(self.powers) == 1

    def should_continue(self, node_count: int) -> bool:
        """Return whether growth is below `node_count` and `max_rejections`. Raise if cancelled."""
        check_cancelled()
        return bool(
            self.progress[NEXT_NODE] < node_count
            and self.progress[REJECTION_COUNT] < self.parameters.max_rejections
        )


@functools.lru_cache(maxsize=64)
def _compute_powers(chi: float, edge_count: int) -> Powers:
    ratio, powers = Fraction(repr(chi)), [PROBABILITY_ONE]
    while powers[-1] and len(powers) <= edge_count:
        if len(powers) % _POWERS_PER_CHECK == 0:
            check_cancelled()
        powers.append(powers[-1] * ratio.numerator // ratio.denominator)
    return np.array([*powers, 0], np.int64)


@functools.lru_cache(maxsize=64)
def _split_edge_count(m: float) -> tuple[int, int]:
    """Return the probability of an extra edge, and the initial network's edge count."""
    exact_m = Fraction(repr(m))
    return int(exact_m % 1 * PROBABILITY_ONE), math.ceil(INITIAL_NODES * exact_m)


def initialize_growth(
    n: int,
    m: float,
    chi: float,
    key: int,
    side: int = LATTICE_SIDE,
    max_rejections: int = MAX_REJECTIONS,
    region: str = "square",
) -> GrowthState:
    """Build the initial network. `m` and `chi` are read as decimals, so 10 × 1.1 is exactly 11."""
    extra_edge_probability, initial_edges = _split_edge_count(m)
    params = GrowthParameters(
        key,
        n + INITIAL_NODES,
        int(m),
        extra_edge_probability,
        side,
        max_rejections,
        REGION_CODES[region],
    )
    edge_capacity = params.node_count * math.ceil(m)
    points = np.empty(params.node_count + FRAME_POINT_COUNT, np.int64)
    edges = np.empty((edge_capacity, 2), np.int32)
    progress = np.zeros(4, np.int64)
    _build_initial_network(params, initial_edges, points, edges, progress)
    check_rejection_limit(params, progress)
    powers = (
        _compute_powers(chi, edge_capacity) if chi < 1 else np.array([PROBABILITY_ONE], np.int64)
    )
    return GrowthState(params, powers, points, edges, progress)


def check_rejection_limit(params: GrowthParameters, progress: Ints) -> None:
    """Raise `PlacementError` if `progress` has reached `params.max_rejections`."""
    if progress[REJECTION_COUNT] >= params.max_rejections:
        node, limit = progress[NEXT_NODE], params.max_rejections
        raise PlacementError(f"no legal position for node {node} in {limit:,} attempts")


def finalize_network(growth: GrowthState) -> Network:
    """Return the `Network` of a state that an engine has completed."""
    check_rejection_limit(growth.parameters, growth.progress)
    xy = np.empty((growth.parameters.node_count, 2))
    _to_unit_square(growth.points, growth.parameters.lattice_side, xy)
    return Network(xy=xy, edges=growth.edges[: growth.progress[EDGE_COUNT]], adopt=True)


@compiled_in_place
def _to_unit_square(points: Ints, side: int, xy: Floats) -> None:
    for node in range(len(xy)):
        x, y = unpack_point(points[node])
        xy[node, 0], xy[node, 1] = x / side, y / side


@jitable
def _can_connect(points: Ints, edges: Ints, edge_count: int, u: int, v: int) -> bool:
    """Return whether nodes `u` and `v` are not yet adjacent, and an edge would cross nothing."""
    for edge in range(edge_count):
        a, b = edges[edge, 0], edges[edge, 1]
        # Use as the origin an endpoint that this edge does not share.
        origin, target = (v, u) if u == a or u == b else (u, v)  # noqa: SIM109
        p = points[origin]
        if count_crossing(
            get_offset(p, points[target]), get_offset(p, points[a]), get_offset(p, points[b])
        ):
            return False
    return points[u] != points[v]


@compiled_in_place
def _build_initial_network(
    params: GrowthParameters, max_edges: int, points: Ints, edges: Ints, progress: Ints
) -> None:
    points[0] = draw_position(params, 0)
    node, edge_count, attempt, rejections = 1, int64(0), 1, 0
    while node < INITIAL_NODES and rejections < params.max_rejections:
        point, pair_key = draw_position(params, attempt), draw_pair_key(params, attempt)
        points[node], lowest = point, NO_RANK
        for earlier in range(node):
            if draw_rank(pair_key, earlier) < lowest and _can_connect(
                points, edges, edge_count, node, earlier
            ):
                lowest = draw_rank(pair_key, earlier)
        attempt, rejections = attempt + 1, rejections + 1
        if lowest != NO_RANK:
            edges[edge_count, 0], edges[edge_count, 1] = node, unpack_node(lowest)
            node, edge_count, rejections = node + 1, edge_count + 1, 0
    pair_key, previous = draw_initial_pair_key(params), -1
    while node == INITIAL_NODES and edge_count < max_edges:
        lowest = NO_RANK
        for newer in range(INITIAL_NODES):
            for pair in range(newer * INITIAL_NODES, newer * INITIAL_NODES + newer):
                if previous < draw_rank(pair_key, pair) < lowest:
                    lowest = draw_rank(pair_key, pair)
        if lowest == NO_RANK:
            break
        newer, older = unpack_node(lowest) // INITIAL_NODES, unpack_node(lowest) % INITIAL_NODES
        previous = lowest
        if _can_connect(points, edges, edge_count, newer, older):
            edges[edge_count, 0], edges[edge_count, 1] = newer, older
            edge_count += 1
    save_progress(progress, Progress(node, edge_count, attempt, rejections))
