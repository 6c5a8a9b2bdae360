"""The tree of faces of Apollonian growth, and its conversion to a network.

A *split* inserts a node in a face. Child k of the split is that face with corner k replaced by the
node, and its fraction of the area is the node's barycentric coordinate k. So faces can be sampled
from the area fractions alone, and positions computed afterwards.

Face 4·s + k is child k of split s. All random draws of a split derive from its own key.
"""

from typing import NamedTuple

import numpy as np

from pgpu.graph.network import Network
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.draws import draw, scale_to_uniform
from pgpu_kernels.inlining import jitable
from pgpu_kernels.prefetch import prefetch

# The first counter of each draw from a split's key. Counters 0 to 2 give its children's keys.
POSITION_COUNTER, WAITING_TIME_COUNTER, SELECTION_COUNTER = 3, 5, 8

# Above this |β|, the smallest representable difference in area already determines every choice.
MAX_BETA = 2.0**60

_PREFETCH_DISTANCE = 16  # In splits.
_INITIAL_TRIANGLE = ((0.0, 0.0), (1.0, 0.0), (0.5, 0.8660254037844386))
_MIN_AREA_FRACTION = 2.0**-53
# Eight times the float64 spacing below 1, which exceeds the rounding error of an orientation test.
_MIN_HEIGHT = 2.0**-50


class Splits(NamedTuple):
    """The face and the key of each split, in order. Split 0 divides the initial triangle."""

    faces: Ints
    keys: Ints


@jitable
def draw_area_fraction(key: int, child: int, trisect: bool) -> float:
    """Return the fraction of a face's area that goes to `child` in the split with this `key`."""
    u = scale_to_uniform(draw(key, POSITION_COUNTER))
    v = scale_to_uniform(draw(key, POSITION_COUNTER + 1))
    fraction = min(u, v) if child == 0 else 1 - max(u, v) if child == 1 else abs(u - v)
    return 1 / 3 if trisect else max(fraction, _MIN_AREA_FRACTION)


@jitable
def _is_nondegenerate(ax: float, ay: float, bx: float, by: float) -> bool:
    """Test whether triangle (0, 0), a, b is anticlockwise and higher than the rounding error."""
    return ax * by - ay * bx > _MIN_HEIGHT * max(max(abs(ax), abs(ay)), max(abs(bx), abs(by)))


@compiled_in_place
def _write_edges(faces: Ints, edges: Ints) -> None:
    """Write each node's three edges to `edges`, which also records the corners of its face."""
    for split in range(len(faces)):
        prefetch(edges, 6 * (faces[min(split + _PREFETCH_DISTANCE, len(faces) - 1)] >> 2) + 8)
        parent, child = faces[split] >> 2, faces[split] & 3
        for k in range(3):
            inherited = parent + 3 if k == child else edges[3 * parent + 3 + k, 1]
            edges[3 * split + 3 + k, 0] = split + 3
            edges[3 * split + 3 + k, 1] = inherited if split else k


@compiled_in_place
def _write_positions(keys: Ints, trisect: bool, edges: Ints, xy: Floats) -> int:
    """Write the positions to `xy`. Return how many nodes created a face too thin for float64."""
    degenerate_count = 0
    for node in range(3, len(xy)):
        for k in range(3):
            prefetch(xy, 2 * edges[min(3 * (node + _PREFETCH_DISTANCE) + k, len(edges) - 1), 1])
        a, b, c = edges[3 * node - 6, 1], edges[3 * node - 5, 1], edges[3 * node - 4, 1]
        ax, ay, bx, by, cx, cy = xy[a, 0], xy[a, 1], xy[b, 0], xy[b, 1], xy[c, 0], xy[c, 1]
        u = draw_area_fraction(keys[node - 3], 0, trisect)
        v = draw_area_fraction(keys[node - 3], 1, trisect)
        x = xy[node, 0] = cx + u * (ax - cx) + v * (bx - cx)
        y = xy[node, 1] = cy + u * (ay - cy) + v * (by - cy)
        ax, ay, bx, by, cx, cy = ax - x, ay - y, bx - x, by - y, cx - x, cy - y
        is_valid = (
            _is_nondegenerate(ax, ay, bx, by)
            & _is_nondegenerate(bx, by, cx, cy)
            & _is_nondegenerate(cx, cy, ax, ay)
        )
        degenerate_count += not is_valid
    return degenerate_count


def assemble_network(splits: Splits, trisect: bool) -> Network:
    """Return the network: the initial triangle, then one node and three edges for each split."""
    n = len(splits.faces)
    xy, edges = np.empty((n + 3, 2)), np.empty((3 * n + 3, 2), np.int32)
    xy[:3], edges[:3] = _INITIAL_TRIANGLE, ((1, 0), (2, 0), (2, 1))
    _write_edges(splits.faces, edges)
    reason = ""
    if degenerate_count := _write_positions(splits.keys, trisect, edges, xy):
        reason = (
            f"the faces around {degenerate_count:,} of the nodes are too thin for float64, "
            "so the positions cannot be measured, though the edges are right"
        )
    return Network(xy=xy, edges=edges, blurred=reason, adopt=True)
