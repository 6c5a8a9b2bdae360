"""Node count, edge count and degree histogram, which every sweep computes."""

import numpy as np

from pgpu.measures.base import Column, GpuImplementation, Measure, MeasureValues
from pgpu.runtime.arrays import Ints


def compute_degree_values(histogram: Ints) -> MeasureValues:
    """Return the values from `histogram`, the node counts for degrees 0 to the maximum."""
    return {
        "nodes": int(histogram.sum()),
        "edges": int(histogram @ np.arange(len(histogram))) // 2,
        "max_degree": len(histogram) - 1,
        "degree_histogram": histogram.astype(np.int64),
    }


DEGREES = Measure(
    name="degrees",
    columns=(
        Column("nodes", plotted=False),
        Column("edges", plotted=False),
        Column(
            "max_degree",
            heading="max\ndegree",
            form=".0f",
            extreme=True,
            scales=True,
            about="the most edges at any one node",
        ),
    ),
    compute=lambda net, key: compute_degree_values(np.bincount(net.degrees, minlength=1)),
    seconds=lambda size: 5e-9 * size.usual_edges,
    memory=lambda size: 16 * (size.max_edges + size.nodes),
    stored=lambda size: int(200 + 2 * size.max_edges**0.5 + size.nodes / 25),
    gpu=GpuImplementation(
        lambda union, keys, on_progress: list(map(compute_degree_values, union.degree_histograms)),
        worth_upload=False,
    ),
)
