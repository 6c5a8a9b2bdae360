"""The `crossings` and `proper_crossings` measures."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pgpu.gpu.device import Gpu, ProgressCallback
from pgpu.graph.network import Network
from pgpu.measures.base import Column, GpuImplementation, Measure, MeasureValues, SizeEstimate
from pgpu.measures.crossings.count import count_in_groups
from pgpu.measures.crossings.sampling import (
    EXACT_CROSSINGS_PER_EDGE,
    EXACT_EDGES,
    compute_crossing_values,
    make_crossing_values,
)
from pgpu.measures.small_networks import count_small_crossings, is_small_plane_network

if TYPE_CHECKING:
    from pgpu.gpu.union import DisjointUnion


def _estimate_seconds(size: SizeEstimate) -> float:
    nearby = size.nearby_edges
    if size.usual_edges > EXACT_EDGES:  # About a tenth of the nearby edges are crossings.
        nearby = min(nearby, 10 * EXACT_CROSSINGS_PER_EDGE)
    return size.usual_edges * (4e-7 + 1e-10 * nearby if nearby else 1.5e-7)


def _compute_values(name: str, net: Network, key: int) -> MeasureValues:
    if name == "crossings" and is_small_plane_network(net):
        exact_count = count_small_crossings(net.positions(), net.edges)
        return make_crossing_values(name, exact_count, len(net.edges), None)
    count = functools.partial(count_in_groups, net, proper=name == "proper_crossings")
    return compute_crossing_values(name, [len(net.edges)], [key], lambda batch: [count(*batch)])[0]


# The launcher is imported lazily because it needs numba-cuda, which is optional.
def _compute_on_gpu(
    union: "DisjointUnion", keys: Sequence[int], on_progress: ProgressCallback
) -> list[MeasureValues]:
    from pgpu.measures.crossings.gpu_launcher import count_crossings

    return count_crossings(union.batch, keys, on_progress)


def _validate_gpu(gpu: Gpu) -> None:
    from pgpu.measures.crossings.gpu_launcher import validate_gpu_crossings

    validate_gpu_crossings(gpu)


CROSSINGS = Measure(
    name="crossings",
    columns=(
        Column("crossings", plotted=False, about="the pairs of edges that cross"),
        Column("crossings_error", averaged=False),
        Column(
            "crossings_per_edge",
            heading="crossings\nper edge",
            form=".3f",
            about="the pairs of edges that cross, over the number of edges",
        ),
        Column("crossings_per_edge_error", averaged=False),
    ),
    compute=functools.partial(_compute_values, "crossings"),
    seconds=_estimate_seconds,
    memory=lambda size: 130 * size.max_edges + 60 * size.nodes,
    spatial=True,
    gpu=GpuImplementation(
        _compute_on_gpu, memory=lambda size: 112 * size.max_edges, check=_validate_gpu
    ),
)

# Every crossing in a built-in model is proper, so this is not a default measure.
PROPER_CROSSINGS = Measure(
    name="proper_crossings",
    columns=(
        Column(
            "proper_crossings",
            plotted=False,
            about="the pairs of edges that pass through each other, and do not merely touch",
        ),
        Column("proper_crossings_error", averaged=False),
        Column("proper_crossings_per_edge", about="the proper crossings over the number of edges"),
        Column("proper_crossings_per_edge_error", averaged=False),
    ),
    compute=functools.partial(_compute_values, "proper_crossings"),
    seconds=_estimate_seconds,
    memory=CROSSINGS.memory,
    spatial=True,
)
