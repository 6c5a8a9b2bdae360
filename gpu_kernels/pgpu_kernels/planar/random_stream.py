"""The counter-based random stream of planar growth. Engines can read its draws in any order.

Each position drawn is an *attempt*. An attempt gives each earlier node a *rank* and an *acceptance
variate*, uniform on [0, PROBABILITY_ONE). A node k crossings away is eligible if its variate is
below χᵏ, and the eligible nodes of lowest rank are connected.

A distant node is eligible only if its variate is very small, and *sparse sampling* finds such nodes
without a scan. It draws a Poisson number of uniform node indices, so each node is sampled
independently with a small probability p. Sampled nodes draw their variate below p and the others
above p, so the variate is still uniform. An engine tests the sampled nodes, and otherwise searches
only while χᵏ > p. It may also test a sampled node as unsampled, since that variate is never lower.

All decisions use integers, so the CPU and the GPU agree bit for bit.
"""

from decimal import Context
from itertools import accumulate
from math import factorial
from typing import NamedTuple

import numpy as np

from pgpu_kernels.draws import draw, scale_to_integer
from pgpu_kernels.geometry.regions import draw_point
from pgpu_kernels.inlining import jitable
from pgpu_kernels.types import (
    Bits,
    Chance,
    Count,
    Flag,
    Int,
    Key,
    Node,
    Point,
    Powers,
    Rank,
    int64,
    uint64,
)

PROBABILITY_ONE = 2**62  # Probabilities are fixed-point integers with this denominator.
RANK_KEY_LIMIT = 2**31  # A rank has a key below this in its high half, and a node in its low half.
NO_RANK = 2**63 - 1
INITIAL_NODES = 10

# Sparse sampling has rounds of 32 samples on average: one up to 1,024 nodes, and one more for each
# doubling. This balances the number of sampled nodes to test against the area to search.
_MEAN_ROUND_SAMPLES, _MAX_ROUND_SAMPLES, _MAX_ROUNDS = 32, 128, 18
_ROUND_COUNTS = np.maximum(1, np.arange(28) - 9)
MAX_SAMPLES = _MAX_ROUND_SAMPLES * _MAX_ROUNDS

_POSITION, _PAIRS, _SAMPLING, _EDGE_COUNT = range(4)
_INITIAL_PAIRS = 2**62


def _compute_scaled_exp(numerator: int, denominator: int = 1) -> int:
    """Return PROBABILITY_ONE² e^(−numerator / denominator), identically on every platform."""
    context = Context(prec=60)
    return int(
        context.multiply(context.exp(context.divide(-numerator, denominator)), PROBABILITY_ONE**2)
    )


_POISSON_PMF = [
    _compute_scaled_exp(_MEAN_ROUND_SAMPLES) * _MEAN_ROUND_SAMPLES**k // factorial(k)
    for k in range(_MAX_ROUND_SAMPLES)
]
_POISSON_CDF = np.array([total // PROBABILITY_ONE for total in accumulate(_POISSON_PMF)], np.int64)
_SAMPLING_PROBABILITIES = np.array(
    [
        PROBABILITY_ONE
        - _compute_scaled_exp(_MEAN_ROUND_SAMPLES * int(n), 2**bits) // PROBABILITY_ONE
        for bits, n in enumerate(_ROUND_COUNTS)
    ],
    np.int64,
)


class GrowthParameters(NamedTuple):
    """The parameters of one network, as the integers that compiled code uses."""

    key: int
    node_count: int  # The final count, including the initial nodes.
    min_edges: int  # ⌊m⌋
    extra_edge_probability: int  # m − ⌊m⌋
    lattice_side: int  # LATTICE_SIDE, or less in tests.
    max_rejections: int  # Growth fails after this many consecutive rejections.
    region: int  # A code from `geometry.regions`.


class Attempt(NamedTuple):
    """The draws for one position, in a network that has `node_count` nodes so far."""

    point: Point
    node_count: Count
    pair_key: Key
    sampling_key: Key
    sampling_range: Count  # Samples are below this: `node_count` rounded up to a power of two.
    sampling_probability: Chance
    sample_count: Count


@jitable
def get_max_edges(params: GrowthParameters) -> Count:
    """Return ⌈m⌉."""
    return params.min_edges + int64(params.extra_edge_probability > 0)


@jitable
def draw_edge_count(params: GrowthParameters, node: Node) -> Count:
    """Return the number of edges that the new `node` requires."""
    return params.min_edges + int64(
        draw(params.key, 4 * node + _EDGE_COUNT) >> 1 < params.extra_edge_probability
    )


@jitable
def draw_position(params: GrowthParameters, attempt: Int) -> Point:
    bits = draw(params.key, 4 * attempt + _POSITION)
    return draw_point(bits, params.lattice_side, params.region)


@jitable
def draw_pair_key(params: GrowthParameters, attempt: Int) -> Key:
    """Return the key from which `attempt` draws its ranks and acceptance variates."""
    return draw(params.key, 4 * attempt + _PAIRS)


@jitable
def draw_initial_pair_key(params: GrowthParameters) -> Key:
    """Return the key that ranks the node pairs of the initial network."""
    return draw(params.key, _INITIAL_PAIRS)


@jitable
def draw_rank(pair_key: Key, node: Node) -> Rank:
    return draw(pair_key, node) >> 32 << 32 | int64(node)


@jitable
def unpack_node(rank: Rank) -> Node:
    return rank & 0xFFFFFFFF


@jitable
def _sample_poisson(bits: Bits) -> Count:
    count, step = int64(0), _MAX_ROUND_SAMPLES // 2
    while step:
        count += step * int64(_POISSON_CDF[count + step - 1] <= bits >> 1)
        step >>= 1
    return count


@jitable
def _ceil_log2(node_count: Count) -> Count:
    """Return the smallest b with 2ᵇ ≥ `node_count`, which must be at least 2."""
    exponent = 0
    for power in range(4, -1, -1):
        exponent += (1 << exponent + (1 << power) < node_count) << power
    return exponent + 1


@jitable
def get_sampling_probability(node_count: Count) -> Chance:
    return _SAMPLING_PROBABILITIES[_ceil_log2(node_count)]


@jitable
def get_sampling_range(node_count: Count) -> Count:
    return 1 << _ceil_log2(node_count)


@jitable
def draw_attempt_keys(params: GrowthParameters, attempt: Int, node_count: Count) -> Attempt:
    """Return an attempt without its samples, whose count is slow to draw."""
    bits = _ceil_log2(node_count)
    point, pair_key = draw_position(params, attempt), draw_pair_key(params, attempt)
    sampling_key = draw(params.key, 4 * attempt + _SAMPLING)
    probability = _SAMPLING_PROBABILITIES[bits]
    return Attempt(point, node_count, pair_key, sampling_key, 1 << bits, probability, int64(0))


@jitable
def draw_attempt(params: GrowthParameters, attempt: Int, node_count: Count) -> Attempt:
    point, _, pair_key, sampling_key, limit, probability, count = draw_attempt_keys(
        params, attempt, node_count
    )
    for round_index in range(_ROUND_COUNTS[_ceil_log2(node_count)]):
        count += _sample_poisson(draw(sampling_key, 2 * round_index))
    return Attempt(point, node_count, pair_key, sampling_key, limit, probability, count)


def get_max_samples(node_count: Count) -> Count:
    """Return the most samples that an attempt can draw in a network of up to `node_count`."""
    return _MAX_ROUND_SAMPLES * int(_ROUND_COUNTS[(node_count - 1).bit_length()])


@jitable
def draw_sampled_node(attempt: Attempt, sample: Int) -> Node:
    """Return the node index of `sample`. Callers ignore an index ≥ `attempt.node_count`."""
    return draw(attempt.sampling_key, 2 * sample + 1) & attempt.sampling_range - 1


@jitable
def draw_acceptance_variate(attempt: Attempt, node: Node, is_sampled: Flag) -> Chance:
    low, width = (
        (0, attempt.sampling_probability)
        if is_sampled
        else (attempt.sampling_probability, PROBABILITY_ONE - attempt.sampling_probability)
    )
    fraction = draw(attempt.pair_key, node) & 0x7FFFFFFF
    return low + (width >> 31) * fraction + ((width & 0x7FFFFFFF) * fraction >> 31)


@jitable
def is_eligible(powers: Powers, variate: Chance, crossings: Count) -> bool:
    """Test `variate` < χᵏ for k = `crossings`. The last of `powers` applies to all larger k."""
    return variate < powers[uint64(min(crossings, len(powers) - 1))]


@jitable
def draw_uniform_neighbour(
    pair_key: Key, node_count: Count, edge_index: Int, first: Node, second: Node
) -> Node:
    """Return neighbour `edge_index` at χ = 1, skipping the previous ones, `first` and `second`."""
    node = scale_to_integer(draw(pair_key, edge_index), node_count - edge_index)
    if edge_index == 1:
        node += node >= first
    elif edge_index == 2:
        node += node >= min(first, second)
        node += node >= max(first, second)
    return node
