"""The disjoint union of a batch on the device, and the measures that are sums by degree."""

from functools import cached_property

import numpy as np

from pgpu.gpu.batch import DeviceBatch
from pgpu.gpu.device import DeviceArray
from pgpu.graph.network import MAX_NODES, Network
from pgpu.runtime.arrays import Ints
from pgpu_kernels.graphs import kernels
from pgpu_kernels.graphs.passes import AdjacencyLists


class DisjointUnion:
    """A batch of networks as one graph.

    endpoints: the flat edge list, with nodes indexed across the whole batch.
    slots: each node's index in sums by degree, which is slot_starts[k] + degree in network k.
    """

    def __init__(self, batch: DeviceBatch) -> None:
        gpu, xp = batch.gpu, batch.gpu.xp
        launch = self._launch = gpu.launch_grid_stride
        self.batch, self.gpu, self.node_count = batch, gpu, int(batch.node_starts[-1])
        self.sizes: list[int] = np.diff(batch.node_starts).tolist()
        if max(self.node_count + len(batch), batch.edges.size) >= MAX_NODES:
            raise MemoryError(
                f"a batch of {self.node_count:,} nodes is too large for int32 indices"
            )
        self.node_starts = xp.asarray(batch.node_starts, np.int64)
        local_endpoints, endpoint_starts = (
            batch.edges.ravel(),
            xp.asarray(2 * batch.edge_starts, np.int64),
        )
        self.endpoints = xp.empty(len(local_endpoints), np.int32)
        starts = endpoint_starts, self.node_starts
        launch(
            kernels.offset_endpoints, len(local_endpoints), local_endpoints, *starts, self.endpoints
        )
        self.degrees = self._count_occurrences(self.endpoints, self.node_count)
        max_degrees, self.slots = (
            xp.zeros(len(batch), np.int32),
            xp.empty(self.node_count, np.int32),
        )
        launch(
            kernels.find_max_degrees, self.node_count, self.degrees, self.node_starts, max_degrees
        )
        self.slot_starts = np.cumsum([0, *(gpu.copy_to_host(max_degrees) + 1)], dtype=np.int64)
        starts = self.node_starts, xp.asarray(self.slot_starts)
        launch(kernels.compute_degree_slots, self.node_count, self.degrees, *starts, self.slots)

    def _count_occurrences(self, items: DeviceArray, size: int, stride: int = 1) -> DeviceArray:
        counts = self.gpu.xp.zeros(size, np.int32)
        self._launch(kernels.count_values, len(items) // stride, items, counts, stride)
        return counts

    def _allocate_sums(self) -> DeviceArray:
        return self.gpu.xp.zeros(int(self.slot_starts[-1]), np.int64)

    def _split_by_network(self, sums: DeviceArray) -> list[Ints]:
        return np.split(self.gpu.copy_to_host(sums).astype(np.int64), self.slot_starts[1:-1])

    def build_adjacency_lists(self, endpoints: DeviceArray, stride: int = 1) -> AdjacencyLists:
        """Build unordered adjacency lists. With `stride=2`, each edge is one directed arc."""
        xp, arc_count = self.gpu.xp, len(endpoints) // stride
        adjacency = AdjacencyLists(
            xp.zeros(self.node_count + 1, np.int64), xp.empty(arc_count, np.int32)
        )
        counts = self._count_occurrences(endpoints, self.node_count, stride)
        adjacency.starts[1:] = xp.cumsum(counts, dtype=np.int64) - counts
        self._launch(kernels.build_adjacency_lists, arc_count, endpoints, adjacency, stride)
        return adjacency

    def sum_by_network(self, values: DeviceArray) -> Ints:
        """Return each network's sum of the per-node `values`."""
        xp = self.gpu.xp
        prefix_sums = xp.zeros(self.node_count + 1, np.int64)
        prefix_sums[1:] = xp.cumsum(values, dtype=np.int64)
        return np.diff(self.gpu.copy_to_host(prefix_sums[self.node_starts]))

    def sum_by_degree(self, nodes: DeviceArray, values: DeviceArray) -> list[Ints]:
        """Return each network's sums, by degree, of `values`, which belong to `nodes`."""
        sums, values = self._allocate_sums(), values.astype(np.int64)
        self._launch(kernels.scatter_add, len(nodes), self.slots[nodes], values, sums)
        return self._split_by_network(sums)

    @cached_property
    def degree_histograms(self) -> list[Ints]:
        """For each network, the number of nodes of each degree."""
        return self._split_by_network(
            self._count_occurrences(self.slots, int(self.slot_starts[-1]))
        )

    def count_triangles_by_degree(self) -> list[Ints]:
        """Return each network's sums, by degree, of the nodes' triangle counts."""
        arcs, sums = self.gpu.xp.empty_like(self.endpoints), self._allocate_sums()
        self._launch(kernels.orient_edges, len(arcs) // 2, self.endpoints, self.slots, arcs)
        oriented = self.build_adjacency_lists(arcs, stride=2)
        self._launch(kernels.count_triangles, self.node_count, oriented, self.slots, sums)
        return self._split_by_network(sums)

    def sum_neighbour_degrees(self) -> list[Ints]:
        """Return each network's sums of second-endpoint degrees, by first-endpoint degree."""
        sums, edge_count = self._allocate_sums(), len(self.endpoints) // 2
        self._launch(
            kernels.sum_neighbour_degrees,
            edge_count,
            self.endpoints,
            self.degrees,
            self.slots,
            sums,
        )
        return self._split_by_network(sums)

    def count_components(self) -> list[int]:
        """Return each network's number of connected components."""
        nodes = self.gpu.xp.arange(self.node_count, dtype=np.int32)
        parents = nodes.copy()
        self._launch(kernels.merge_components, len(self.endpoints) // 2, self.endpoints, parents)
        return self.sum_by_network(parents == nodes).tolist()

    def download_network(self, k: int) -> Network:
        """Copy the edges of network `k` to the host."""
        start, stop = self.batch.edge_starts[k : k + 2].tolist()
        edges = self.gpu.copy_to_host(self.batch.edges[start:stop])
        return Network(edges=edges, nodes=self.sizes[k], adopt=True)
