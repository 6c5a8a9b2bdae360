"""A batch of networks in device memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pgpu.gpu.device import DeviceArray, Gpu
from pgpu.graph.network import Network
from pgpu.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class DeviceBatch:
    """Networks whose arrays are concatenated without padding.

    edges: device int32 (all edges, 2); each network numbers its nodes from 0.
    xy: device float64 (all nodes, 2), as in `Network.xy`; None unless every network has positions.
    node_starts, edge_starts: host int64; network k has rows starts[k] to starts[k + 1].
    """

    gpu: Gpu
    edges: DeviceArray
    xy: DeviceArray | None
    node_starts: Ints
    edge_starts: Ints

    def __len__(self) -> int:
        return len(self.node_starts) - 1

    @classmethod
    def upload(cls, gpu: Gpu, networks: Sequence[Network]) -> Self:
        """Copy `networks` from the host to `gpu`."""
        positions = [net.xy for net in networks if net.xy is not None and not net.blurred]
        spatial = len(positions) == len(networks)
        return cls(
            gpu,
            gpu.xp.asarray(np.concatenate([net.edges for net in networks])),
            gpu.xp.asarray(np.concatenate(positions)) if spatial else None,
            np.cumsum([0, *(net.nodes for net in networks)]),
            np.cumsum([0, *(len(net.edges) for net in networks)]),
        )

    def download(self) -> list[Network]:
        """Copy the networks to the host."""
        edges = np.split(self.gpu.copy_to_host(self.edges), self.edge_starts[1:-1])
        xy: Sequence[Floats | None] = [None] * len(self)
        if self.xy is not None:
            xy = np.split(self.gpu.copy_to_host(self.xy), self.node_starts[1:-1])
        sizes = np.diff(self.node_starts).tolist()
        return [
            Network(edges=e, xy=p, nodes=n, adopt=True)
            for e, p, n in zip(edges, xy, sizes, strict=True)
        ]
