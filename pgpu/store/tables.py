"""Write the Parquet, CSV and JSON files that are derived from a store."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pgpu.fitting.value_counts import ValueCounts
from pgpu.runtime.files import write_atomically
from pgpu.store.points import Point
from pgpu.store.results import Results

if TYPE_CHECKING:
    import pandas as pd

TABLE_FILES = (
    "realisations.parquet",
    "summary.csv",
    "degree_histograms.csv",
    "alpha_by_xmin.csv",
    "provenance.json",
)
TABLE_IMPORTS = ("pandas", "pyarrow.parquet")
_POINTS_PER_CHUNK = 50
type _ColumnArrays = dict[str, np.ndarray]


def _escape_formula(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def _write_csv(chunks: "Iterable[pd.DataFrame]", path: Path) -> None:
    """Write `chunks` to `path` as one table with one header."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        for index, table in enumerate(chunks):
            text_columns = table.select_dtypes(exclude=["number", "bool"]).columns
            escaped = table.assign(
                **{name: table[name].map(_escape_formula) for name in text_columns}
            )
            escaped.rename(columns=_escape_formula).to_csv(file, index=False, header=not index)


def _iter_table_chunks(
    results: Results, get_columns: Callable[[Point], _ColumnArrays]
) -> "Iterator[pd.DataFrame]":
    """Yield a table with many rows per point in chunks, since it may not fit in memory."""
    models = results.models
    # Build the leading columns for all points at once, so that all chunks have the same dtypes.
    leading = results.build_table({model: {"replicate": [0]} for model in models})
    leading = leading.drop(columns="replicate", errors="ignore")
    for start in range(0, max(len(models), 1), _POINTS_PER_CHUNK):
        blocks = list(map(get_columns, models[start : start + _POINTS_PER_CHUNK]))
        sizes = [len(next(iter(block.values()))) for block in blocks]
        names = blocks[0] if blocks else ()
        rows = leading.iloc[start + np.repeat(np.arange(len(blocks)), sizes)]
        yield rows.assign(**{k: np.concatenate([block[k] for block in blocks]) for k in names})


def _count_degrees(results: Results, model: Point) -> _ColumnArrays:
    degrees = np.flatnonzero(counts := results.histogram(model))
    return {"degree": degrees, "count": np.asarray(counts)[degrees]}


def _compute_xmin_fits(results: Results, model: Point) -> _ColumnArrays:
    from pgpu.fitting.power_law import tabulate_fits_by_xmin

    return tabulate_fits_by_xmin(ValueCounts.from_histogram(results.histogram(model)))


def write_tables(results: Results, directory: Path) -> None:
    """Atomically replace each of `TABLE_FILES` in `directory`."""
    rows, summary, histograms, by_xmin, provenance = (directory / name for name in TABLE_FILES)
    # Write the bytes here, because Arrow rejects a path that is not valid UTF-8.
    with write_atomically(rows) as temporary_path:
        temporary_path.write_bytes(results.realisations.to_parquet(index=False))
    _write_csv([results.summary], summary)
    _write_csv(_iter_table_chunks(results, functools.partial(_count_degrees, results)), histograms)
    _write_csv(_iter_table_chunks(results, functools.partial(_compute_xmin_fits, results)), by_xmin)
    with write_atomically(provenance) as temporary_path:
        temporary_path.write_text(json.dumps(results.provenance, indent=2) + "\n")
