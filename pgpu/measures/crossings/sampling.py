"""Estimate the crossings of a network that has too many to count, alike on the CPU and the GPU.

Each edge joins one of G groups at random, and only the crossings within groups are counted. Each of
the C crossings is then included with probability 1/G, and any two inclusions are independent, even
if they share an edge. So G times the count is unbiased, and its variance is exactly (G − 1)·C.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pgpu.measures.base import MeasureValues
from pgpu.runtime.arrays import Ints
from pgpu.runtime.jit import compiled_in_place
from pgpu_kernels.draws import draw, scale_to_integer

# A count is exact unless both limits are exceeded. The second is checked on a pilot sample.
EXACT_EDGES, EXACT_CROSSINGS_PER_EDGE = 50_000, 250
MEAN_GROUP_SIZE = 512

# Arrays of ascending edge indices, within each of which crossings are counted. None is all edges.
type EdgeGroups = list[Ints] | None


@compiled_in_place
def _fill_random_integers(out: Ints, bound: int, key: int, first_counter: int) -> None:
    for index in range(len(out)):
        out[index] = scale_to_integer(draw(key, first_counter + index), bound)


def _draw_pilot(edge_count: int, key: int) -> list[Ints]:
    """Return one group with about 16 crossings for each crossing per edge, if a pilot is needed."""
    if edge_count <= EXACT_EDGES:
        return []
    indices = np.empty(4 * math.isqrt(edge_count), np.int64)
    _fill_random_integers(indices, edge_count, key, edge_count)
    return [np.unique(indices)]


def _draw_groups(edge_count: int, key: int, pilot: list[Ints], pilot_count: int) -> EdgeGroups:
    """Partition the edges, or return None if the `pilot_count` crossings allow an exact count."""
    if not pilot or pilot_count * edge_count <= EXACT_CROSSINGS_PER_EDGE * len(pilot[0]) ** 2:
        return None
    labels, group_count = np.empty(edge_count, np.int64), edge_count // MEAN_GROUP_SIZE
    _fill_random_integers(labels, group_count, key, 0)
    order = np.sort(labels << 32 | np.arange(edge_count)) & 0xFFFFFFFF
    return np.split(order, np.bincount(labels, minlength=group_count).cumsum()[:-1])


def make_crossing_values(
    name: str, count: int, edge_count: int, groups: EdgeGroups
) -> MeasureValues:
    factor = 1 if groups is None else len(groups)
    estimate, error = factor * count, math.sqrt((factor - 1) * factor * count)
    return {
        name: estimate,
        f"{name}_sampled": groups is not None,
        f"{name}_error": error,
        f"{name}_per_edge": estimate / (edge_count or math.nan),
        f"{name}_per_edge_sampled": groups is not None,
        f"{name}_per_edge_error": error / (edge_count or math.nan),
    }


def compute_crossing_values(
    name: str,
    edge_counts: Sequence[int],
    keys: Sequence[int],
    count_in_groups: Callable[[Sequence[EdgeGroups]], list[int]],
) -> list[MeasureValues]:
    """Return the columns of the measure `name` for each network of a batch.

    `count_in_groups` takes the groups of each network, and returns each network's total count.
    """
    pilots = list(map(_draw_pilot, edge_counts, keys))
    pilot_counts = count_in_groups(pilots) if any(pilots) else [0] * len(pilots)
    groups = list(map(_draw_groups, edge_counts, keys, pilots, pilot_counts))
    rows = zip(count_in_groups(groups), edge_counts, groups, strict=True)
    return [make_crossing_values(name, *row) for row in rows]
