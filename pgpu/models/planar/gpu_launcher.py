"""Grow a batch of planar networks, whose parameters may differ, on a GPU."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from pgpu.errors import DeviceError
from pgpu.gpu.batch import DeviceBatch
from pgpu.gpu.device import DeviceArray, Gpu, ProgressCallback
from pgpu.models.planar.direct_engine import grow_directly
from pgpu.models.planar.gpu_windows import WindowLauncher
from pgpu.models.planar.growth_state import (
    GrowthState,
    check_rejection_limit,
    finalize_network,
    initialize_growth,
)
from pgpu.models.planar.rank_order_engine import grow_in_rank_order
from pgpu.models.planar.step_size import generate_step_sizes
from pgpu.models.planar.workspace_layout import (
    DEFAULT_TUNING,
    SearchTuning,
    choose_nodes_per_cell,
    compute_index_starts,
    copy_slices,
)
from pgpu.runtime.arrays import Ints
from pgpu_kernels.geometry.predicates import LATTICE_SIDE
from pgpu_kernels.geometry.regions import REGION_CODES
from pgpu_kernels.planar import exhaustive_kernel
from pgpu_kernels.planar.attempts import EDGE_COUNT, NEXT_NODE, REJECTION_COUNT
from pgpu_kernels.planar.batch import EDGE_START, POINT_START, GrowthBatch
from pgpu_kernels.planar.random_stream import MAX_SAMPLES

_TIME_EXPONENTS = {"indexed": 1.2, "exhaustive": 2.0}  # A network's time is n to this power.


class PlanarModel(Protocol):
    """The attributes of `PlanarGrowth` that the launcher reads."""

    @property
    def n(self) -> int: ...
    @property
    def m(self) -> float: ...
    @property
    def chi(self) -> float: ...
    @property
    def region(self) -> str: ...
    @property
    def nodes(self) -> int: ...
    @property
    def max_edges(self) -> int: ...


def estimate_device_bytes(model: PlanarModel, engine: str = "indexed") -> int:
    """Return the peak device memory for one network, apart from the warps' shared scratch memory.

    The output batch is built after the workspace is freed, and is smaller than it.
    """
    nodes, edges = model.nodes, model.max_edges
    power_count = min(edges, int(44 / max(1 - model.chi, 1e-9))) + 2  # χᵏ < 2⁻⁶² beyond this.
    network_bytes = 8 * (nodes + edges + power_count) + 4096
    if engine == "exhaustive":
        return network_bytes + 48 * (nodes + MAX_SAMPLES) + 32 * edges
    density = choose_nodes_per_cell(nodes, model.chi, REGION_CODES[model.region])
    return network_bytes + 4 * int(compute_index_starts(nodes, edges, power_count, density)[-1])


def grow_batch(
    gpu: Gpu,
    models: Sequence[PlanarModel],
    keys: Sequence[int],
    on_progress: ProgressCallback | None = None,
    engine: str = "indexed",
) -> DeviceBatch:
    """Grow one network per model and key. `on_progress(fraction)` may raise to cancel."""
    verify_kernel(gpu, engine)
    states = [
        initialize_growth(model.n, model.m, model.chi, key, region=model.region)
        for model, key in zip(models, keys, strict=True)
    ]
    return run_kernel(gpu, states, on_progress, engine)


@functools.cache
def verify_kernel(gpu: Gpu, engine: str) -> None:
    """Raise `DeviceError` unless `gpu` grows a small batch exactly as the CPU does.

    The CPU uses the rank-order engine, which shares no search code with the kernels.
    """
    cases = [
        (1.5, 0.0, LATTICE_SIDE, "square"),
        (3.0, 0.0, LATTICE_SIDE, "square"),
        (2.0, 0.5, LATTICE_SIDE, "disc"),
        (2.0, 0.9, LATTICE_SIDE, "triangle"),
        (2.0, 0.3, 64, "square"),
    ]
    n = 1 if gpu.simulated else 400
    states = [initialize_growth(n, m, chi, 1, side, region=name) for m, chi, side, name in cases]
    on_gpu = run_kernel(gpu, states, None, engine).download()
    for (m, chi, side, name), net in zip(cases, on_gpu, strict=True):
        growth = initialize_growth(n, m, chi, 1, side, region=name)
        grow_in_rank_order(growth, growth.parameters.node_count)
        expected = finalize_network(growth)
        same_edges = np.array_equal(net.edges, expected.edges)
        if not (same_edges and np.array_equal(net.positions(), expected.positions())):
            raise DeviceError(
                f"{gpu.name} and the CPU grew different networks at m={m}, chi={chi}, so the GPU's "
                "results cannot be trusted; use --device cpu"
            )


def run_kernel(
    gpu: Gpu,
    states: Sequence[GrowthState],
    on_progress: ProgressCallback | None = None,
    engine: str = "indexed",
    tuning: SearchTuning = DEFAULT_TUNING,
) -> DeviceBatch:
    """Complete `states` in steps that are short enough for a progress bar and for Ctrl-C."""
    for growth in states:
        if growth.allows_all_crossings:
            grow_directly(growth)
    batch, offsets = _upload_batch(gpu, states)
    final_counts = np.diff(offsets[:, POINT_START])
    progress, exponent = np.array([growth.progress for growth in states]), _TIME_EXPONENTS[engine]
    advance = (
        WindowLauncher(gpu, states, batch, progress, tuning).advance
        if engine == "indexed"
        else _prepare_exhaustive_kernel(gpu, states, batch, progress)
    )
    while (progress[:, NEXT_NODE] < final_counts).any():
        advance()
        progress[:] = gpu.copy_to_host(batch.progress)
        for network in np.flatnonzero(progress[:, REJECTION_COUNT]).tolist():
            check_rejection_limit(states[network].parameters, progress[network])
        if on_progress:
            done, total = progress[:, NEXT_NODE] ** exponent, final_counts**exponent
            on_progress(float(done.sum() / total.sum()))
    del advance  # Free the workspace.
    return _build_output(gpu, states, batch, offsets)


def _build_output(
    gpu: Gpu, states: Sequence[GrowthState], batch: GrowthBatch, offsets: Ints
) -> DeviceBatch:
    """Scale the points to the unit square, and drop the unused rows of the edge array."""
    xp, node_starts = gpu.xp, offsets[:, POINT_START].copy()
    xy = batch.points.view(np.int32).reshape(-1, 2)[:, ::-1].astype(np.float64, order="C")
    first = 0
    for side, group in itertools.groupby(growth.parameters.lattice_side for growth in states):
        stop = first + len(list(group))
        xy[int(node_starts[first]) : int(node_starts[stop])] /= side
        first = stop
    is_used = batch.edges[:, 1] >= 0
    edge_ends = xp.cumsum(is_used)[xp.asarray(offsets[1:, EDGE_START] - 1)]
    edge_starts = np.concatenate([[0], gpu.copy_to_host(edge_ends)])
    return DeviceBatch(gpu, batch.edges[is_used], xy, node_starts, edge_starts)


def _upload_slices(gpu: Gpu, slices: Sequence[Ints], starts: Ints) -> DeviceArray:
    """Return a device array of `starts[-1]` rows: `slices[k]` at `starts[k]`, and otherwise −1."""
    array = gpu.xp.full((int(starts[-1]), *slices[0].shape[1:]), -1, slices[0].dtype)
    copy_slices(gpu.xp, array, slices, starts[:-1])
    return array


def _upload_batch(gpu: Gpu, states: Sequence[GrowthState]) -> tuple[GrowthBatch, Ints]:
    """Allocate the batch on the device, and copy only the existing nodes and edges to it."""
    xp = gpu.xp
    sizes = [(state.parameters.node_count, len(state.edges), len(state.powers)) for state in states]
    offsets = np.cumsum([(0, 0, 0), *sizes], axis=0)
    points = [state.points[: state.progress[NEXT_NODE]] for state in states]
    edges = [state.edges[: state.progress[EDGE_COUNT]] for state in states]
    batch = GrowthBatch(
        parameters=xp.asarray(np.array([state.parameters for state in states], np.int64)),
        starts=xp.asarray(offsets),
        progress=xp.asarray(np.array([state.progress for state in states])),
        points=_upload_slices(gpu, points, offsets[:, POINT_START]),
        edges=_upload_slices(gpu, edges, offsets[:, EDGE_START]),
        powers=xp.asarray(np.concatenate([state.powers for state in states])),
    )
    return batch, offsets


def _prepare_exhaustive_kernel(
    gpu: Gpu, states: Sequence[GrowthState], batch: GrowthBatch, progress: Ints
) -> Callable[[], None]:
    """Return a function that runs one step. The caller keeps `progress` up to date."""
    edge_starts = np.cumsum([0, *(len(state.edges) for state in states)])
    candidate_starts = np.cumsum(
        [0, *(2 * (state.parameters.node_count + MAX_SAMPLES) for state in states)]
    )
    endpoints = [state.points[state.edges[: state.progress[EDGE_COUNT]]] for state in states]
    workspace = exhaustive_kernel.ExhaustiveWorkspace(
        tails=_upload_slices(gpu, [pairs[:, 0] for pairs in endpoints], edge_starts),
        heads=_upload_slices(gpu, [pairs[:, 1] for pairs in endpoints], edge_starts),
        near_tails=gpu.xp.empty(int(edge_starts[-1]), np.int64),
        near_heads=gpu.xp.empty(int(edge_starts[-1]), np.int64),
        candidates=gpu.xp.empty((int(candidate_starts[-1]), 3), np.int64),
        candidate_starts=gpu.xp.asarray(candidate_starts),
    )
    kernel, threads = exhaustive_kernel.grow_exhaustively, exhaustive_kernel.THREADS_PER_BLOCK
    step_sizes = generate_step_sizes(progress)
    return lambda: gpu.launch(
        kernel, len(states), batch, workspace, next(step_sizes), threads=threads
    )
