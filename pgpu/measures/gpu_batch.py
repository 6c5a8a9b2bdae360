"""Measure a batch on the GPU. Only sums and histograms are downloaded, and rows equal the CPU's."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from pgpu.errors import DeviceError
from pgpu.gpu import cugraph
from pgpu.gpu.batch import DeviceBatch
from pgpu.gpu.device import Gpu, ProgressCallback
from pgpu.gpu.driver import (
    CUDA_PACKAGES,
    find_driver,
    format_install_command,
    get_installed_versions,
)
from pgpu.gpu.union import DisjointUnion
from pgpu.graph.network import Network
from pgpu.measures import MEASURES, get_measure
from pgpu.measures.base import (
    BatchFunction,
    GpuImplementation,
    MeasureValues,
    SizeEstimate,
    are_values_equal,
)
from pgpu.runtime.validation import validate_choice
from pgpu_kernels.draws import draw, scale_to_integer

DEVICE_MEASURES: dict[str, GpuImplementation] = {
    name: implementation for name in MEASURES if (implementation := get_measure(name).gpu)
}
METRICS_CHOICES = ("auto", "cugraph", "native")


def select_backends(metrics: str, gpu: Gpu | None) -> dict[str, str]:
    """Map each measure to "native" or "cugraph". Raise if `metrics` needs a missing cuGraph."""
    backends = dict.fromkeys(DEVICE_MEASURES, "native")
    if validate_choice("metrics", metrics, METRICS_CHOICES) == "native":
        return backends
    library = cugraph.load_library(gpu) if gpu else "no GPU is in use"
    if not isinstance(library, str):
        for name, measure in DEVICE_MEASURES.items():
            if measure.cugraph and (measure.prefers_cugraph or metrics == "cugraph"):
                backends[name] = "cugraph"
    elif metrics == "cugraph":
        install = format_install_command(
            "cugraph", find_driver(), get_installed_versions(*CUDA_PACKAGES)
        )
        raise DeviceError(
            f"--metrics cugraph needs a GPU and cuGraph, but {library}; "
            f"on a machine with a GPU, run in pgpu's source directory: {install}"
        )
    return backends


def estimate_measure_memory(size: SizeEstimate, names: Sequence[str]) -> int:
    """Return the peak device bytes to measure one network, excluding the batch's own arrays."""
    peak = max((DEVICE_MEASURES[name].memory(size) for name in names), default=0)
    return 16 * size.nodes + 8 * size.max_edges + peak


def _get_batch_function(name: str, backend: str) -> BatchFunction:
    return getattr(DEVICE_MEASURES[name], backend)


def _make_validation_network(node_count: int, key: int) -> Network:
    """Build a network with triangles, hubs, leaves, an isolated node and two other components."""
    parents = [scale_to_integer(draw(key, node), 1 + node // 4) for node in range(node_count - 3)]
    edges = [(node, parents[node]) for node in range(1, node_count - 3)]
    edges += [
        (parents[parents[node]], node) for node in range(4, node_count - 3, 2) if parents[node]
    ]
    return Network(
        edges=np.array([*edges, (1, 2), (node_count - 2, node_count - 3)]), nodes=node_count
    )


@functools.cache
def validate_gpu_measure(gpu: Gpu, name: str, backend: str) -> None:
    """Raise `DeviceError` unless `backend` reproduces the CPU's values on a small batch."""
    if check := DEVICE_MEASURES[name].check:
        return check(gpu)
    node_count = 9 if gpu.simulated else 40 if backend == "cugraph" else 1500
    networks = [
        _make_validation_network(node_count, 1),
        _make_validation_network(node_count + 3, 2),
    ]
    rows = _get_batch_function(name, backend)(
        DisjointUnion(DeviceBatch.upload(gpu, networks)), [1, 1], lambda _: None
    )
    for net, row in zip(networks, rows, strict=True):
        if not are_values_equal(get_measure(name).compute(net, 1), row):
            remedy = "--metrics native" if backend == "cugraph" else "--device cpu"
            raise DeviceError(
                f"{gpu.name} and the CPU disagree on {name} ({backend}), so the GPU's results "
                f"cannot be trusted; use {remedy}"
            )


def measure_batch(
    batch: DeviceBatch,
    names: Sequence[str],
    keys: Sequence[Mapping[str, int]],
    metrics: str = "auto",
    on_progress: ProgressCallback | None = None,
) -> list[dict[str, MeasureValues]]:
    """Return `results`, where `results[k][name]` measures network k with the key `keys[k][name]`.

    Raises `MemoryError` if the batch is too large for the device.
    """
    backends, union = select_backends(metrics, batch.gpu), DisjointUnion(batch)
    results: list[dict[str, MeasureValues]] = [{} for _ in keys]

    def report_progress(done_count: int, fraction: float) -> None:
        if on_progress:
            on_progress((done_count + fraction) / len(names))

    for done_count, name in enumerate(names):
        backend = backends[validate_choice("measures", name, backends)]
        validate_gpu_measure(batch.gpu, name, backend)
        on_measure_progress = functools.partial(report_progress, done_count)
        rows = _get_batch_function(name, backend)(
            union, [key[name] for key in keys], on_measure_progress
        )
        for result, row in zip(results, rows, strict=True):
            result[name] = row
        on_measure_progress(1.0)
    return results
