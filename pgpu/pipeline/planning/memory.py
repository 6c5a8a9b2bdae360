"""Upper bounds on the peak memory of results while the tables and the report are built."""

import json
from collections.abc import Iterable, Mapping

from pgpu.measures.base import Measure
from pgpu.models.base import Model
from pgpu.store.database import Store

_BYTES_PER_POINT, _BYTES_PER_ROW, _BYTES_PER_CELL = 9000, 600, 100
# Each column has several statistics, stored in the summary rows, the DataFrame and the report.
_SUMMARY_CELLS_PER_COLUMN = 8
# Each array has a copy in the store, a copy in `Results`, and a temporary copy.
_ARRAY_COPY_COUNT = 3


def _estimate_bytes(point_count: int, row_count: int, column_count: int, array_bytes: int) -> int:
    cell_count = column_count * (row_count + _SUMMARY_CELLS_PER_COLUMN * point_count)
    return (
        point_count * _BYTES_PER_POINT
        + row_count * _BYTES_PER_ROW
        + cell_count * _BYTES_PER_CELL
        + array_bytes * _ARRAY_COPY_COUNT
    )


def estimate_planned_bytes(
    points: Mapping[Model, Iterable[Measure]], row_counts: Mapping[Model, int]
) -> int:
    """Return the bound for `row_counts` rows per point, with the measures in `points`."""
    measures = {measure for model in row_counts for measure in points[model]}
    column_count = len({name for model in row_counts for name in model.parameters})
    column_count += sum(len(measure.columns) + 1 for measure in measures)
    array_bytes = sum(n * m.stored(model) for model, n in row_counts.items() for m in points[model])
    return _estimate_bytes(len(row_counts), sum(row_counts.values()), column_count, array_bytes)


def estimate_results_bytes(store: Store) -> int:
    """Return the bound for loading all the results in `store`."""
    descriptions = (json.loads(each.description) for each in store.get_definitions())
    column_count = sum(
        len(each.get("columns", each.get("labels", ()))) + 1 for each in descriptions
    )
    return _estimate_bytes(*store.count_points_and_networks(), column_count, store.size_bytes)
