"""The mean number of hops between connected nodes: exact, or from a sample of sources.

Sampled sources are divided into groups, each searched as one word of bits. The estimate is the
ratio of hops to pairs, and its standard error comes from the variance between the groups.
"""

import math
from collections.abc import Callable

import numpy as np

from pgpu.graph.network import MAX_NODES, Graph, Network, as_network
from pgpu.measures.base import MeasureValues
from pgpu.measures.paths.bit_parallel import LANES
from pgpu.measures.paths.distances import sum_all_distances, sum_group_distances
from pgpu.measures.small_networks import MAX_SMALL_NODES, sum_small_distances
from pgpu.runtime.arrays import Ints
from pgpu.runtime.sampling import shuffle_prefix
from pgpu.runtime.validation import MAX_SEED, validate_integer
from pgpu_kernels.graphs.passes import WORD_BITS
from pgpu_kernels.simd.rows import WORDS

# These settings are stored with the values. Changing the grouping needs a new measure version.
EXACT_NODES = 25_000
SOURCES = 512


class PathLength(float):
    """A float with the attributes `sampled` and `error` (the standard error, or 0 if exact)."""

    sampled = False
    error = 0.0


def sample_groups(node_count: int, source_count: int, key: int) -> Ints:
    """Sample distinct sources uniformly, round-robin into rows of WORD_BITS padded with −1."""
    order = np.arange(node_count, dtype=np.int32)
    shuffle_prefix(order, source_count, key)
    lanes = np.full(math.ceil(source_count / LANES) * LANES, -1, np.int32)
    lanes[:source_count] = order[:source_count]
    return lanes.reshape(WORD_BITS, len(lanes) // LANES * WORDS).T.copy()


def make_exact_values(hops: int, pairs: int) -> MeasureValues:
    """Return the column values, given the sums over all sources."""
    return {
        "path_length": hops / pairs if pairs else math.nan,
        "path_length_sampled": False,
        "path_length_error": 0.0 if pairs else math.nan,
    }


def make_sampled_values(
    hops: Ints, pairs: Ints, source_count: int, node_count: int
) -> MeasureValues:
    """Return the column values, given the sums for each group from `sample_groups`."""
    groups = list(zip(hops.tolist(), pairs.tolist(), strict=True))[:source_count]
    total_hops, total_pairs = map(sum, zip(*groups, strict=True))
    mean = error = math.nan
    if total_pairs:
        mean = total_hops / total_pairs
    if np.count_nonzero(pairs) > 1:
        # The variance of a ratio estimator under cluster sampling without replacement, in integers.
        squared_residuals = sum((h * total_pairs - p * total_hops) ** 2 for h, p in groups)
        scale = (len(groups) - 1) * node_count * total_pairs**4
        error = math.sqrt(squared_residuals * len(groups) * (node_count - source_count) / scale)
    return {"path_length": mean, "path_length_sampled": True, "path_length_error": error}


def sample_sweep_groups(node_count: int, key: int) -> Ints | None:
    """Return the source groups that a sweep samples, or None if its result is exact."""
    return sample_groups(node_count, SOURCES, key) if node_count > EXACT_NODES else None


def make_sweep_values(
    hops: Ints, pairs: Ints, node_count: int, get_network: Callable[[], Network]
) -> MeasureValues:
    """Return the column values, given the sums for each group from `sample_sweep_groups`.

    A sample can miss the few large components of a fragmented network. If it implies no more pairs
    than a network of EXACT_NODES has, the exact value is affordable, and is returned instead.
    """
    if int(pairs.sum()) * node_count <= SOURCES * EXACT_NODES**2:
        return make_exact_values(*sum_all_distances(get_network()))
    return make_sampled_values(hops, pairs, SOURCES, node_count)


def path_length(
    net: Graph, sources: int | None = None, seed: int = 1, *, weight: str | None = None
) -> PathLength:
    """Return the mean distance over the ordered pairs of connected nodes.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
    sources : int, optional
        The number of random sources for an estimate, used if it is less than the number of nodes.
        By default the result is exact.
    seed : int, default 1
        The seed for sampling the sources.
    weight : "length", optional
        Measure paths by their edges' lengths, which needs positions. The default is hops.

    Returns
    -------
    PathLength
        A float, NaN if no pair is connected, with the attributes `sampled` and `error`.

    Examples
    --------
    >>> import networkx, pgpu
    >>> pgpu.path_length(networkx.path_graph(5))
    2.0
    >>> estimate = pgpu.path_length(pgpu.grow(pgpu.PlanarGrowth(n=2000)), sources=512)
    >>> estimate.sampled, estimate.error < 0.1
    (True, True)
    """
    net = as_network(net)
    seed = validate_integer("seed", seed, 0, MAX_SEED)
    count = net.nodes if sources is None else validate_integer("sources", sources, 2, MAX_NODES)
    if weight is not None:  # Imported lazily, because the default sweep does not need it.
        from pgpu.measures.paths.weighted import compute_mean_route_length

        mean, error = compute_mean_route_length(net, weight, count, seed)
        values: MeasureValues = {
            "path_length": mean,
            "path_length_sampled": count < net.nodes,
            "path_length_error": error,
        }
    elif count >= net.nodes:
        values = make_exact_values(*sum_all_distances(net))
    else:
        sums = sum_group_distances(net, sample_groups(net.nodes, count, seed))
        values = make_sampled_values(*sums, count, net.nodes)
    result = PathLength(values["path_length"])
    result.sampled, result.error = values["path_length_sampled"], values["path_length_error"]
    return result


def compute_path_values(net: Network, key: int) -> MeasureValues:
    """Compute the column values on the CPU."""
    if net.nodes <= MAX_SMALL_NODES:
        return make_exact_values(*sum_small_distances(net))
    if (groups := sample_sweep_groups(net.nodes, key)) is None:
        return make_exact_values(*sum_all_distances(net))
    return make_sweep_values(*sum_group_distances(net, groups), net.nodes, lambda: net)
