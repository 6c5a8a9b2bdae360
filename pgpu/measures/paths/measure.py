"""Path length as a measure of a sweep."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pgpu.gpu.device import ProgressCallback
from pgpu.measures.base import Column, GpuImplementation, Measure, MeasureValues, SizeEstimate
from pgpu.measures.paths.path_length import EXACT_NODES, SOURCES, compute_path_values

if TYPE_CHECKING:
    from pgpu.gpu.union import DisjointUnion


def _estimate_seconds(size: SizeEstimate) -> float:
    nodes, edges, hops = size.nodes, size.usual_edges, size.usual_hops
    if nodes > EXACT_NODES:  # Distant sources have no visits in common.
        return (1.5e-6 if hops > 30 else 1e-7) * edges
    core = min(nodes, 4 * max(edges - nodes, 0))  # The approximate size after peeling trees.
    # A node is visited once per distinct distance from the sources of a batch.
    visits = min(0.6 * hops, 55 + 1600 * hops / nodes)
    return 1e-4 + 2e-8 * edges + 6e-10 * nodes * hops + 1e-11 * core * (1.2 * edges + visits * core)


# The launcher is imported lazily because it needs numba-cuda, which is optional.
def _compute_on_gpu(
    union: "DisjointUnion",
    keys: Sequence[int],
    on_progress: ProgressCallback,
    cugraph: bool = False,
) -> list[MeasureValues]:
    from pgpu.measures.paths import gpu_launcher

    search = gpu_launcher.search_with_cugraph if cugraph else gpu_launcher.search_with_kernels
    return gpu_launcher.compute_path_lengths(union, keys, search, on_progress)


def _estimate_device_bytes(size: SizeEstimate) -> int:
    from pgpu.measures.paths.gpu_launcher import WORDS_PER_PASS

    return (48 + 8 * WORDS_PER_PASS) * size.nodes + 64 * size.max_edges


PATH_LENGTH = Measure(
    name="path_length",
    columns=(
        Column(
            "path_length",
            heading="path\nlength",
            form=".2f",
            scales=True,
            about="the mean hops on a shortest path, over all connected pairs of nodes",
        ),
        Column("path_length_error", averaged=False),
    ),
    compute=compute_path_values,
    seconds=_estimate_seconds,
    memory=lambda size: 230 * size.nodes + 40 * size.max_edges,
    settings={"exact_nodes": EXACT_NODES, "sources": SOURCES},
    # cuGraph needs one call per source, whereas the native kernels search from all in one pass.
    gpu=GpuImplementation(
        _compute_on_gpu,
        functools.partial(_compute_on_gpu, cugraph=True),
        memory=_estimate_device_bytes,
    ),
)
