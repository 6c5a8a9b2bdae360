"""Count the crossings of a batch on the GPU. Networks off the lattice fall back to the CPU."""

import functools
from collections.abc import Sequence

import numpy as np

from pgpu.errors import DeviceError, UndefinedError
from pgpu.gpu.batch import DeviceBatch
from pgpu.gpu.device import DeviceArray, Gpu, Kernel, ProgressCallback
from pgpu.graph.network import Network
from pgpu.measures.base import HostValues, MeasureValues
from pgpu.measures.crossings.count import count_in_groups, crossings
from pgpu.measures.crossings.sampling import EdgeGroups, compute_crossing_values
from pgpu.runtime.arrays import Ints
from pgpu_kernels.draws import draw, scale_to_integer
from pgpu_kernels.geometry.crossing_kernels import (
    LEAF_SIZE,
    BatchArrays,
    EdgeHierarchy,
    compute_bounding_boxes,
    compute_edge_keys,
    count_edge_crossings,
    gather_sorted_edges,
)
from pgpu_kernels.geometry.predicates import LATTICE_SIDE

# Limits on the leaves tested for each edge and on the edges, which bound a launch's duration.
MAX_LEAVES_PER_LAUNCH, MAX_EDGES_PER_LAUNCH = 2**11, 2**20


def count_crossings(
    batch: DeviceBatch, keys: Sequence[int], on_progress: ProgressCallback | None = None
) -> list[MeasureValues]:
    """Return each network's columns. `on_progress` gets the fraction done, and can raise."""
    if (positions := batch.xy) is None:
        raise UndefinedError("the batch has no positions")
    validate_gpu_crossings(batch.gpu)
    nodes, edges, to_host = batch.node_starts, batch.edge_starts, batch.gpu.copy_to_host
    host_indices: set[int] = set()

    def count_in_batch(groups: Sequence[EdgeGroups]) -> list[int]:
        parts, owners = _split_batch(batch, groups)
        is_pilot = all(each is not None and len(each) <= 1 for each in groups)
        part_counts, off_lattice = run_kernels(parts, None if is_pilot else on_progress)
        counts = np.zeros(len(batch), np.int64)
        np.add.at(counts, owners, part_counts)
        for k in np.unique(owners[off_lattice > 0]).tolist():
            xy, ends = positions[nodes[k] : nodes[k + 1]], batch.edges[edges[k] : edges[k + 1]]
            net = Network(xy=to_host(xy), edges=to_host(ends), trusted=True)
            counts[k] = count_in_groups(net, groups[k])
            host_indices.add(k)
            if on_progress and not is_pilot:
                on_progress(1.0)
        return counts.tolist()

    rows = compute_crossing_values("crossings", np.diff(edges).tolist(), keys, count_in_batch)
    return [HostValues(row) if k in host_indices else row for k, row in enumerate(rows)]


def _split_batch(batch: DeviceBatch, groups: Sequence[EdgeGroups]) -> tuple[DeviceBatch, Ints]:
    """Return a batch with each of `groups` as a network, and the index in `batch` of each.

    The groups of one network share its rows of `xy`, so only `run_kernels` can use the result.
    """
    if all(each is None for each in groups):
        return batch, np.arange(len(batch))
    xp, starts, sizes, rows = batch.gpu.xp, batch.edge_starts, [], []
    owners: list[int] = []
    for k, each in enumerate(groups):
        edges = batch.edges[starts[k] : starts[k + 1]]
        sizes += [len(edges)] if each is None else list(map(len, each))
        owners += [k] * (len(sizes) - len(owners))
        if each is None or each:
            rows.append(edges if each is None else edges[xp.asarray(np.concatenate(each))])
    node_starts, edge_starts = batch.node_starts[[*owners, -1]], np.cumsum([0, *sizes])
    parts = DeviceBatch(batch.gpu, xp.concatenate(rows), batch.xy, node_starts, edge_starts)
    return parts, np.array(owners)


@functools.cache
def validate_gpu_crossings(gpu: Gpu) -> None:
    """Raise `DeviceError` unless the GPU's counts equal the CPU's, on coarse and fine lattices."""
    node_count = 7 if gpu.simulated else 300
    edges = np.array([(a, a + step) for step in (1, 3) for a in range(node_count - step)])
    networks = [
        Network(
            xy=np.reshape(
                [scale_to_integer(draw(side, k), side) / side for k in range(2 * node_count)],
                (-1, 2),
            ),
            edges=edges,
        )
        for side in (4, 32, LATTICE_SIDE)
    ]
    counts, _ = run_kernels(DeviceBatch.upload(gpu, networks))
    if counts.tolist() != [crossings(net) for net in networks]:
        raise DeviceError(
            f"{gpu.name} and the CPU disagree on crossings, so the GPU's results cannot be "
            "trusted; use --device cpu"
        )


def run_kernels(
    batch: DeviceBatch, on_progress: ProgressCallback | None = None
) -> tuple[Ints, Ints]:
    """Return each network's counts of crossings and of off-lattice edges.

    A network with an off-lattice edge is skipped, and its crossing count is 0.
    """
    gpu, xp, edge_count = batch.gpu, batch.gpu.xp, int(batch.edge_starts[-1])
    starts = (xp.asarray(s, np.int64) for s in (batch.node_starts, batch.edge_starts))
    networks = BatchArrays(
        xp.ascontiguousarray(batch.xy), xp.ascontiguousarray(batch.edges), *starts
    )
    off_lattice, sums = xp.zeros(len(batch), np.int64), xp.zeros(len(batch) + 1, np.int64)
    if edge_count:
        tree = _build_edge_tree(gpu, networks, off_lattice)
    for start in range(0, edge_count, MAX_EDGES_PER_LAUNCH):
        stop, max_pending, pending = min(start + MAX_EDGES_PER_LAUNCH, edge_count), 1, 1
        while pending:
            sums[-1:] = 0
            _launch_threads(
                gpu,
                stop - start,
                count_edge_crossings,
                tree,
                networks.edge_starts,
                start,
                stop,
                MAX_LEAVES_PER_LAUNCH,
                sums,
            )
            pending = int(sums[-1])
            max_pending = max(max_pending, pending)
            if on_progress:
                on_progress((stop - (stop - start) * pending / max_pending) / edge_count)
    return gpu.copy_to_host(sums)[:-1], gpu.copy_to_host(off_lattice)


def _launch_threads(gpu: Gpu, thread_count: int, kernel: Kernel, *arguments: object) -> None:
    gpu.launch(kernel, -(-thread_count // gpu.threads_per_block), *arguments)


def _build_edge_tree(gpu: Gpu, networks: BatchArrays, off_lattice: DeviceArray) -> EdgeHierarchy:
    """Sort the edges spatially, and build a 4-ary hierarchy of bounding boxes over them."""
    xp, edge_count = gpu.xp, len(networks.edges)
    keys = xp.empty(edge_count, np.int64)
    _launch_threads(gpu, edge_count, compute_edge_keys, networks, keys, off_lattice)
    order = xp.argsort(keys)
    widths = [-(-edge_count // LEAF_SIZE)]
    while widths[-1] > 4:
        widths.append(-(-widths[-1] // 4))
    levels = np.cumsum([0, *widths], dtype=np.int64).tolist()
    coordinates = xp.zeros((widths[0] * LEAF_SIZE, 4), np.int32)
    ends = xp.empty((edge_count, 2), np.int32)
    low, high = xp.empty((2, levels.pop(), 4), np.int32)
    tree = EdgeHierarchy(coordinates, ends, low, high, xp.asarray(levels, np.int64), keys)
    _launch_threads(gpu, edge_count, gather_sorted_edges, networks, order, off_lattice, tree)
    children = coordinates[:edge_count], coordinates[:edge_count], LEAF_SIZE
    for start, width in zip(levels, widths, strict=True):
        _launch_threads(gpu, width, compute_bounding_boxes, *children, tree, start)
        children = low[start : start + width], high[start : start + width], 4
    return tree
