"""The `shape` measure: ratios that do not depend on the unit, origin or orientation."""

import contextlib
import math

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.geometry.segments.arcs import to_unit_vectors
from pgpu.graph.geodesy import to_degrees
from pgpu.graph.network import Network
from pgpu.measures.angles import angles
from pgpu.measures.base import Column, Measure, MeasureValues
from pgpu.runtime.arrays import Floats, Ints


def _compute_variation(values: Floats | Ints) -> float:
    """Return the coefficient of variation of the non-negative `values`."""
    return float((values / values.mean()).std()) if values.any() else math.nan


def _compute_relative_length(net: Network, lengths: Floats) -> float:
    from scipy.spatial import KDTree

    if not lengths.any():
        return math.nan
    points = net.get_points()
    if net.geographic:
        points = to_unit_vectors(to_degrees(points[:, :2], net.crs))
    points = points / np.abs(points).max()  # Squared distances must not overflow or underflow.
    nearest = KDTree(points, balanced_tree=False).query(points, [2])[1][:, 0]
    spacing = net.straight_distances(np.arange(net.nodes), nearest).mean()
    return float(lengths.mean() / spacing) if spacing else math.nan


def _compute_values(net: Network, key: int) -> MeasureValues:
    values = {column.name: math.nan for column in SHAPE.columns}
    values["degree_cv"] = _compute_variation(net.degrees)
    with contextlib.suppress(UndefinedError):
        values["edge_length_cv"] = _compute_variation(lengths := net.lengths)
        values["relative_edge_length"] = _compute_relative_length(net, lengths)
        values["angle_cv"] = _compute_variation(angles(net))
    return values


SHAPE = Measure(
    name="shape",
    columns=(
        Column("degree_cv", about="the standard deviation of the degrees over their mean"),
        Column("edge_length_cv", about="the standard deviation of edge lengths over their mean"),
        Column(
            "relative_edge_length",
            about="the mean edge length over the mean distance from a node to the nearest other",
        ),
        Column("angle_cv", about="the standard deviation of the angles at nodes over their mean"),
    ),
    compute=_compute_values,
    seconds=lambda size: 1e-4 + 5e-7 * size.nodes + 1.5e-7 * size.usual_edges,
    memory=lambda size: 200 * size.max_edges + 150 * size.nodes,
    spatial=True,
)
