"""The angles between successive edges around a node."""

import math

import numpy as np

from pgpu.graph.geodesy import compute_bearings
from pgpu.graph.network import Graph, Network, as_network, get_edge_segments
from pgpu.measures.base import Curve, Measure, MeasureValues
from pgpu.runtime.arrays import Floats

ANGLE_BINS = 72


def angles(net: Graph) -> Floats:
    """Return the angles between successive edges around each node of degree 2 or more.

    A curved edge has the direction of its first segment. A zero-length edge has no direction and
    is skipped. In a geographic network, these are the true angles on the Earth.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
        A network with positions.

    Returns
    -------
    ndarray of float
        Radians, ordered by node and then anticlockwise. The angles at each node sum to 2π.

    Raises
    ------
    UndefinedError
        If the network has no usable positions.

    Examples
    --------
    >>> import pgpu
    >>> corner = pgpu.Network(xy=[(0, 0), (1, 0), (0, 1)], edges=[(0, 1), (0, 2)])
    >>> pgpu.angles(corner).round(3)
    array([1.571, 4.712])
    """
    net = as_network(net)
    segments = get_edge_segments(net)
    ends, bearings = segments.ends, compute_bearings(*segments.get_endpoints(), net.crs)
    starts_at_node = (ends < net.nodes) & ~np.isnan(bearings)
    nodes, bearings = ends[starts_at_node], bearings[starts_at_node]
    order = np.argsort(bearings)
    sort_keys = np.sort(nodes[order].astype(np.int64) << 32 | np.arange(len(order)))
    bearings = bearings[order][sort_keys & 0xFFFFFFFF]
    counts = np.bincount(nodes)
    counts = counts[counts > 0]
    last = np.cumsum(counts) - 1
    next_bearings = np.roll(bearings, -1)
    next_bearings[last] = bearings[last - counts + 1] + math.tau
    return (next_bearings - bearings)[np.repeat(counts > 1, counts)]


def _compute_values(net: Network, key: int) -> MeasureValues:
    # A grid's angles lie on bin boundaries. The offset stops rounding error from choosing the bin.
    bins = (angles(net) * (ANGLE_BINS / math.tau) + 1e-9).astype(np.int64)
    return {"angle_histogram": np.bincount(bins.clip(0, ANGLE_BINS - 1), minlength=ANGLE_BINS)}


ANGLES = Measure(
    name="angles",
    curves=(
        Curve(
            "angle_histogram",
            "Angles between successive edges around a node.",
            x_label="angle ω (degrees)",
            y_label=f"share in each bin of {360 / ANGLE_BINS:g}°",
            pooling="share",
            start=180 / ANGLE_BINS,
            step=360 / ANGLE_BINS,
        ),
    ),
    compute=_compute_values,
    seconds=lambda size: 1e-7 * size.usual_edges,
    memory=lambda size: 160 * size.max_edges + 24 * size.nodes,
    stored=lambda size: 450,
    spatial=True,
)
