"""Group, select and label the points of a sweep, which may have several models.

A `ParameterLine` is a set of points of one model that differ in exactly one parameter. Every sweep,
grid or not, is decomposed into lines, and points on no line are drawn individually.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pgpu.measures.base import Column
from pgpu.models.parameters import ParameterValue
from pgpu.reports.numbers import format_value
from pgpu.store.column_schema import ColumnSchema
from pgpu.store.frames import Row
from pgpu.store.points import Point, get_sort_key

type SummaryRows = Mapping[Point, Row]
type ParameterLine = list[Point]

MAX_SERIES = 12  # Per panel: the number of distinct colours.
SIZE_PARAMETER = "n"


def get_plotted_columns(schema: ColumnSchema, rows: SummaryRows) -> list[Column]:
    """Return the plotted columns of `schema` that occur in `rows`."""
    present = {key for row in rows.values() for key in row}
    return [c for c in schema.columns.values() if c.plotted and f"{c.name}_count" in present]


def group_by_model(points: Iterable[Point]) -> dict[str, list[Point]]:
    """Return `points` by model name."""
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(point.name, []).append(point)
    return groups


def find_swept_parameters(points: Sequence[Point]) -> list[str]:
    """Return the names of the parameters whose values differ among `points`, of one model."""
    return [k for k in points[0].parameters if len({p.parameters[k] for p in points}) > 1]


def format_parameters(schema: ColumnSchema, model: Point, names: Sequence[str]) -> str:
    """Format the parameters `names` of `model`, as in `m = 2, χ = 0.5`."""
    pairs = (
        (schema.get_parameter_label(model.name, name), model.parameters[name]) for name in names
    )
    return ", ".join(f"{label} = {format_value(value)}" for label, value in pairs)


def label_points(schema: ColumnSchema, points: Iterable[Point], omit: str = "") -> dict[Point, str]:
    """Label `points` by the model and the parameters, except `omit`, that distinguish them."""
    labels, by_model = {}, group_by_model(points)
    for name, members in by_model.items():
        swept = [parameter for parameter in find_swept_parameters(members) if parameter != omit]
        for point in members:
            parts = name * (len(by_model) > 1), format_parameters(schema, point, swept)
            labels[point] = ", ".join(filter(None, parts))
    return labels


def subsample_evenly[T](items: Sequence[T], max_count: int) -> list[T]:
    """Return up to `max_count` evenly spaced `items`, including the first and the last."""
    return [items[round(i)] for i in np.linspace(0, len(items) - 1, min(max_count, len(items)))]


def _group_along(points: Iterable[Point], parameter: str) -> list[ParameterLine]:
    """Partition `points` into groups that differ only in `parameter`, each sorted by it."""
    groups: dict[tuple[ParameterValue, ...], ParameterLine] = {}
    for point in points:
        others = (value for name, value in point.parameters.items() if name != parameter)
        groups.setdefault((point.name, *others), []).append(point)
    return [
        sorted(group, key=lambda point: get_sort_key(point.parameters.get(parameter)))
        for group in groups.values()
    ]


def find_parameter_lines(
    points: Sequence[Point],
) -> tuple[dict[str, list[ParameterLine]], ParameterLine]:
    """Return the lines along each swept parameter, and the points that are on no line."""
    lines: dict[str, list[ParameterLine]] = {}
    for members in group_by_model(points).values():
        for parameter in find_swept_parameters(members):
            groups = _group_along(members, parameter)
            lines.setdefault(parameter, []).extend(group for group in groups if len(group) > 1)
    on_lines = {point for group in lines.values() for line in group for point in line}
    return lines, [point for point in points if point not in on_lines]


def select_largest_sizes(points: Sequence[Point]) -> list[Point]:
    """Return the largest of each group of `points` that differ only in size."""
    return [group[-1] for group in _group_along(points, SIZE_PARAMETER)]


def select_compared_points(points: Sequence[Point]) -> list[Point]:
    """Return the largest sizes of `points`, subsampled to `MAX_SERIES` but with every model."""
    by_model = group_by_model(largest := select_largest_sizes(points))
    quota = MAX_SERIES if len(largest) <= MAX_SERIES else max(1, MAX_SERIES // len(by_model))
    return [point for members in by_model.values() for point in subsample_evenly(members, quota)]
