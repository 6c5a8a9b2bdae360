"""The input of both growth kernels: a batch of networks in device memory."""

from typing import NamedTuple

from pgpu_kernels.inlining import inlined
from pgpu_kernels.planar.random_stream import GrowthParameters
from pgpu_kernels.types import Index, IntArray, Points, Powers

POINT_START, EDGE_START, POWER_START = range(3)


class GrowthBatch(NamedTuple):
    """Each network owns one row, or one slice, of every array."""

    parameters: IntArray  # int64 (networks, 7): the fields of a `GrowthParameters`.
    starts: IntArray  # int64 (networks + 1, 3): the slice offsets, by `POINT_START`, etc.
    progress: IntArray  # int64 (networks, 4): the fields of a `Progress`.
    points: Points
    edges: IntArray
    powers: Powers


@inlined
def load_parameters(batch: GrowthBatch, network: Index) -> GrowthParameters:
    row = batch.parameters[network]
    return GrowthParameters(row[0], row[1], row[2], row[3], row[4], row[5], row[6])
