"""The `lengths` measure: the total, mean and distribution of edge lengths."""

import math

import numpy as np

from pgpu.graph.network import Network
from pgpu.measures.base import Column, Curve, Measure, MeasureValues
from pgpu.measures.pooling import compute_log_histogram


def _compute_values(net: Network, key: int) -> MeasureValues:
    lengths = net.lengths
    with np.errstate(over="ignore"):
        total = float(lengths.sum())
    return {
        "total_edge_length": total,
        "mean_edge_length": total / len(lengths) if len(lengths) else math.nan,
        LENGTH_DISTRIBUTION.name: compute_log_histogram(lengths),
    }


LENGTH_DISTRIBUTION = Curve(
    "length_distribution",
    "The share of edges whose length is ℓ or more.",
    x_label="edge length ℓ",
    y_label="P(L ≥ ℓ)",
    pooling="tail",
    paired=True,
    log="xy",
)
LENGTHS = Measure(
    name="lengths",
    columns=(
        Column("total_edge_length", about="the sum of the lengths of the edges"),
        Column(
            "mean_edge_length",
            heading="edge\nlength",
            form=".3g",
            about="the length of an edge, along any curve, averaged over edges",
        ),
    ),
    curves=(LENGTH_DISTRIBUTION,),
    compute=_compute_values,
    seconds=lambda size: 3e-5 + 3e-8 * size.usual_edges,
    memory=lambda size: 100 * size.max_edges + 200_000,
    stored=lambda size: 1500,
    spatial=True,
)
