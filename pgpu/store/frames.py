"""Build DataFrames from per-point columns, with dtypes that do not depend on the order of runs."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

# A number, boolean or string, depending on the column; or None for a missing value.
type Cell = Any
type Row = dict[str, Cell]
# The columns of one point, all of the same length.
type ColumnBlock = dict[str, list[Cell]]


def _to_typed_column(values: list[Cell]) -> object:
    """Convert `values` to a column: nullable if they are integers or booleans, text if mixed."""
    import pandas as pd

    types = set(map(type, values))
    has_missing = type(None) in types
    types.discard(type(None))
    if types == {int} and max(map(abs, filter(None, values)), default=0) < 2**63:
        return pd.array(values, "Int64") if has_missing else np.array(values, np.int64)
    if types == {bool}:
        return pd.array(values, "boolean") if has_missing else np.array(values, bool)
    if types <= {bool, int, float}:
        return np.array(values, float)
    return [None if value is None else str(value) for value in values]


def concatenate_blocks(
    points: Sequence[Row], blocks: Sequence[ColumnBlock], seed: int
) -> "pd.DataFrame":
    """Concatenate `blocks`, prefixing each row with its entry of `points` and with `seed`."""
    import pandas as pd

    sizes = [len(next(iter(block.values()))) for block in blocks]
    columns = {}
    for name in dict.fromkeys(itertools.chain(["model"], *points)):
        repeated = ([point.get(name)] * size for point, size in zip(points, sizes, strict=True))
        columns[name] = _to_typed_column(list(itertools.chain.from_iterable(repeated)))
    columns["seed"] = np.full(sum(sizes), seed, np.int64)
    for name in dict.fromkeys(itertools.chain(*blocks)):
        parts = (b.get(name) or [None] * n for b, n in zip(blocks, sizes, strict=True))
        columns[name] = _to_typed_column(list(itertools.chain.from_iterable(parts)))
    return pd.DataFrame(columns)
