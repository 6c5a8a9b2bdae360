"""Build the summary row of a point: the fit to its pooled degrees, and per-column statistics."""

import math
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.fitting.findings import make_no_fit_columns
from pgpu.fitting.value_counts import ValueCounts
from pgpu.models.base import derive_stream_key
from pgpu.store.frames import Cell, ColumnBlock, Row
from pgpu.store.records import PackedArray

if TYPE_CHECKING:
    from pgpu.fitting.exponent import Exponent

# Each averaged column NAME has the summary columns NAME_mean, NAME_se, NAME_sd and NAME_count.
STATISTIC_SUFFIXES = ("mean", "se", "sd", "count")

# The fit to the pooled degrees, or the reason why there is none.
type PooledFit = Exponent | str


def sum_histograms(histograms: Iterable[PackedArray]) -> np.ndarray:
    """Sum `histograms`, which share their first bin and dimensionality but may differ in shape."""
    total = None
    for counts in map(PackedArray.unpack, histograms):
        if total is None:
            total = np.zeros(counts.shape, np.int64)
        if (
            counts.ndim == total.ndim == 1
            and counts.dtype == total.dtype
            and len(counts) <= len(total)
        ):
            total[: len(counts)] += counts  # The common case, which needs no resizing.
            continue
        if counts.ndim != total.ndim:
            raise UndefinedError(f"cannot sum arrays of {total.ndim} and {counts.ndim} dimensions")
        shape, dtype = tuple(map(max, total.shape, counts.shape)), np.result_type(total, counts)
        if (shape, dtype) != (total.shape, total.dtype):
            total, previous = np.zeros(shape, dtype), total
            total[tuple(map(slice, previous.shape))] = previous
        total[tuple(map(slice, counts.shape))] += counts
    return np.zeros(0, np.int64) if total is None else total


def fit_pooled_degrees(
    histograms: Iterable[PackedArray], label: str, seed: int, xmin: int | None
) -> PooledFit:
    """Fit a power law to the degree `histograms` of a point, given in replicate order."""
    from pgpu.fitting.exponent import MAX_GROUPS, estimate_pooled_exponent

    # The fit would form the same groups, but far more slowly.
    packed = list(histograms)
    groups = (packed[first::MAX_GROUPS] for first in range(min(len(packed), MAX_GROUPS)))
    value_counts = (ValueCounts.from_histogram(sum_histograms(group)) for group in groups)
    try:
        return estimate_pooled_exponent(
            value_counts, xmin, derive_stream_key(label, seed, 0, "bootstrap")
        )
    except UndefinedError as reason:
        return str(reason)


def _compute_statistics(name: str, column: list[Cell]) -> Row:
    values = [value for value in column if isinstance(value, int | float) and value == value]
    count, deviation = len(values), math.nan
    if math.hypot(*values) < 1e153:  # The sum of squares is finite.
        mean = math.fsum(values) / count if count else math.nan
        if count and min(values) == max(values):
            mean = float(values[0])
        if count > 1:
            squares = math.fsum((value - mean) * (value - mean) for value in values)
            deviation = math.sqrt(squares / (count - 1))
    else:  # `fsum` raises where `sum` returns infinity or NaN.
        mean = sum(value / count for value in values)
    statistics = mean, deviation / math.sqrt(max(count, 1)), deviation, count
    return {f"{name}_{suffix}": x for suffix, x in zip(STATISTIC_SUFFIXES, statistics, strict=True)}


def build_summary_row(
    block: ColumnBlock, averaged: Collection[str], pooled: PooledFit, xmin_fixed: bool
) -> Row:
    """Return the summary of `block`, with statistics for those `averaged` columns that it has."""
    row: Row = {"replicates": len(block["replicate"])}
    row |= (
        make_no_fit_columns(pooled, xmin_fixed) if isinstance(pooled, str) else pooled.to_columns()
    )
    for name in averaged:
        if name in block:
            row |= _compute_statistics(name, block[name])
    # A boolean column, such as `saturated`, is summarised by its number of true values.
    for name, column in block.items():
        if name not in averaged and any(isinstance(value, bool) for value in column):
            row[name] = column.count(True)
    return row
