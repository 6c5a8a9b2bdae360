"""A SciPy emulation of the pylibcugraph 26.10 calls that pgpu makes, written from its source.

A test that passes with this has not run cuGraph. Where the library would silently return wrong
results, as for a strided array or unsorted sources, this fails an assertion.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from pgpu.gpu.device import find_gpu

CALLS = []


def _copy_to_host(array):
    gpu = find_gpu()
    if not isinstance(array, gpu.xp.ndarray):
        raise TypeError("does not support __cuda_array_interface__")
    assert array.ndim == 1
    assert array.flags.c_contiguous, "the library takes a pointer and a length"
    return gpu.copy_to_host(array)


class ResourceHandle:
    def __init__(self, handle=None):
        assert handle is None


class GraphProperties:
    def __init__(self, is_symmetric=False, is_multigraph=False):
        self.is_symmetric, self.is_multigraph = is_symmetric, is_multigraph


class SGGraph:
    def __init__(
        self,
        resource_handle,
        graph_properties,
        src_or_offset_array,
        dst_or_index_array,
        weight_array=None,
        store_transposed=False,
        renumber=False,
        *,
        vertices_array=None,
    ):
        assert isinstance(resource_handle, ResourceHandle)
        assert (weight_array, store_transposed, renumber) == (None, False, False)
        tails, heads = _copy_to_host(src_or_offset_array), _copy_to_host(dst_or_index_array)
        self.properties, self.dtype = graph_properties, tails.dtype
        # Without `vertices_array`, the highest node is the highest that has an edge.
        nodes = np.arange(max(tails.max(), heads.max()) + 1, dtype=self.dtype)
        if vertices_array is not None:
            nodes = _copy_to_host(vertices_array)
        assert heads.dtype == nodes.dtype == self.dtype
        assert np.array_equal(np.sort(nodes), np.arange(len(nodes)))
        ones = np.ones(len(tails), np.int64)
        self.matrix = sparse.csr_array((ones, (tails, heads)), (len(nodes), len(nodes)))
        if graph_properties.is_symmetric:
            assert not (self.matrix != self.matrix.T).nnz, "both directions must be listed"
        # Results are in an internal order, on which callers must not rely.
        self.order = np.argsort(-self.matrix.sum(axis=1), kind="stable")

    def make_results(self, values):
        xp = find_gpu().xp
        return [xp.asarray(a.astype(self.dtype)) for a in (self.order, values[self.order])]


def triangle_count(resource_handle, graph, start_list, do_expensive_check):
    CALLS.append("triangle_count")
    assert isinstance(resource_handle, ResourceHandle)
    assert start_list is None
    if not graph.properties.is_symmetric or graph.properties.is_multigraph:
        raise RuntimeError("CUGRAPH_UNKNOWN_ERROR: undirected simple graphs only")
    matrix = graph.matrix
    return tuple(graph.make_results(((matrix @ matrix) * matrix).sum(axis=1) // 2))


def bfs(
    handle,
    graph,
    sources,
    direction_optimizing,
    depth_limit,
    compute_predecessors,
    do_expensive_check,
):
    CALLS.append("bfs")
    assert isinstance(handle, ResourceHandle)
    assert not compute_predecessors
    sources = _copy_to_host(sources)
    if sources.dtype != graph.dtype or not np.isin(sources, graph.order).all():
        raise ValueError("one or more vertices are invalid")
    if not len(sources):
        raise RuntimeError("CUGRAPH_UNKNOWN_ERROR: input should have at least one source")
    assert (np.diff(sources) > 0).all(), "sources must ascend"
    limit = depth_limit if depth_limit > 0 else np.inf
    # All the sources share one frontier.
    hops = csgraph.dijkstra(graph.matrix, indices=sources, limit=limit, min_only=True)
    nodes, hops = graph.make_results(np.where(np.isinf(hops), np.iinfo(graph.dtype).max, hops))
    return hops, nodes[:0], nodes
