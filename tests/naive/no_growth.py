"""A reference implementation of docs/no-growth.md. It imports nothing from pgpu."""

import numpy as np

from tests.naive.planar import get_orientation, is_on_segment


def find_unobstructed_pairs(xy):
    """Return every pair, larger node first, whose segment passes through no other node."""
    pairs = np.column_stack(np.tril_indices(len(xy), -1))
    return pairs[is_on_segment(xy, xy[pairs[:, :1]], xy[pairs[:, 1:]]).sum(axis=1) == 2]


def remove_blocked_pairs(xy, pairs, edge):
    """Return `pairs` without `edge` and those that cross it. No other contact is possible."""
    p, q, (a, b) = xy[pairs[:, 0]], xy[pairs[:, 1]], xy[edge]
    crossing = (get_orientation(p, q, a) * get_orientation(p, q, b) < 0) & (
        get_orientation(a, b, p) * get_orientation(a, b, q) < 0
    )
    return pairs[~crossing & (pairs != edge).any(axis=1)]


def generate_plane_graph(n, max_edges, side, rng):
    xy = np.column_stack(np.divmod(rng.choice(side * side, n, replace=False), side))
    pairs, edges = rng.permutation(find_unobstructed_pairs(xy)), []
    while len(pairs) and len(edges) < max_edges:
        edges.append(pairs[0])
        pairs = remove_blocked_pairs(xy, pairs, pairs[0])
    return xy, np.array(edges)


def replay_edges(xy, edges, rng):
    """Replay `edges` in order, requiring each to be allowed when it is added.

    Return each edge's quantile by length among the pairs then allowed, which is uniform if the
    order is random, and the number of pairs still allowed at the end.
    """
    pairs, quantiles = find_unobstructed_pairs(xy), []
    pairs = pairs[np.argsort(((xy[pairs[:, 0]] - xy[pairs[:, 1]]) ** 2).sum(axis=1))]
    for edge in edges:
        (index,) = np.flatnonzero((pairs == edge).all(axis=1))
        quantiles.append((index + rng.random()) / len(pairs))
        pairs = remove_blocked_pairs(xy, pairs, edge)
    return quantiles, len(pairs)
