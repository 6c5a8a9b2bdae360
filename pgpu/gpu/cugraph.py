"""Triangle counts and distances from cuGraph, for the disjoint union of a batch.

Written against pylibcugraph 26.10, which reads an array's pointer and length and ignores its
strides, so every array passed to it is a contiguous int32 copy. It does not check that sources are
ascending and in distinct components: here each comes from a different network, in order.
"""

import contextlib
import functools
import importlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from pgpu.errors import DeviceError
from pgpu.gpu.device import DeviceArray, Gpu, is_out_of_memory, summarise_error
from pgpu.runtime.arrays import Ints

if TYPE_CHECKING:
    from pgpu.gpu.union import DisjointUnion

UNREACHED = np.iinfo(np.int32).max


@functools.cache
def load_library(gpu: Gpu) -> Any:
    """Return the module `pylibcugraph`, or a string that says why it cannot be used."""
    if gpu.simulated:
        return "cuGraph does not run in the CUDA simulator"
    try:
        return importlib.import_module("pylibcugraph")
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "pylibcugraph":
            return "cuGraph is not installed"
        return f"cuGraph does not load ({summarise_error(error)})"


@contextlib.contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TypeError, ValueError) as error:
        summary = summarise_error(error)
        if is_out_of_memory(error):
            raise MemoryError(summary) from error
        raise DeviceError(f"cuGraph failed ({summary}); use --metrics native") from error


class CugraphGraph:
    """A cuGraph graph. This class makes all of pgpu's calls to the library."""

    @_translate_errors()
    def __init__(self, union: "DisjointUnion") -> None:
        xp, library = union.gpu.xp, load_library(union.gpu)
        heads = xp.ascontiguousarray(union.endpoints.reshape(-1, 2)[:, ::-1]).ravel()
        nodes = xp.arange(union.node_count, dtype=np.int32)  # Includes isolated nodes.
        union.gpu.release_memory()
        self._library, self._handle = library, library.ResourceHandle()
        properties = library.GraphProperties(is_symmetric=True, is_multigraph=False)
        self._graph = library.SGGraph(
            self._handle, properties, union.endpoints, heads, renumber=False, vertices_array=nodes
        )

    @_translate_errors()
    def count_triangles(self) -> tuple[DeviceArray, DeviceArray]:
        """Return the nodes, in cuGraph's order, and the triangle count of each."""
        return self._library.triangle_count(self._handle, self._graph, None, False)

    @_translate_errors()
    def compute_distances(
        self, sources: DeviceArray, limit: int
    ) -> tuple[DeviceArray, DeviceArray]:
        """Return the nodes and their distances from `sources`, with UNREACHED beyond `limit`."""
        # direction_optimizing, depth_limit, compute_predecessors, do_expensive_check
        options = False, limit, False, False
        distances, _, nodes = self._library.bfs(self._handle, self._graph, sources, *options)
        return nodes, distances


def count_triangles_by_degree(union: "DisjointUnion") -> list[Ints]:
    """Return the result of `union.count_triangles_by_degree()`, computed by cuGraph."""
    if not len(union.endpoints):
        return union.count_triangles_by_degree()
    return union.sum_by_degree(*CugraphGraph(union).count_triangles())
