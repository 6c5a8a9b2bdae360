"""Format a sweep's summary as ASCII text at most 80 columns wide, for terminals and logs."""

import itertools
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from pgpu.fitting.findings import (
    DRIFT_NOTE,
    FINDING_DESCRIPTIONS,
    FINDING_RULE_NOTE,
    describe_alpha_error,
    has_power_law,
)
from pgpu.runtime.rounding import round_to_error

if TYPE_CHECKING:
    from pgpu.measures.base import Column
    from pgpu.pipeline.planning.request import Request
    from pgpu.store.points import Point
    from pgpu.store.results import Results

LINE_WIDTH = 80
MAX_ROWS = 100
type _SummaryRow = dict[str, Any]  # Each value has its own column's type.
type _TextColumn = list[str]  # Two heading lines and then the cells, all of equal width.


def _format_column(heading: str, cells: Sequence[str]) -> _TextColumn:
    # If any cell has the suffix ~, pad the others so that the digits stay aligned.
    if any(cell.endswith("~") for cell in cells):
        cells = [cell if cell.endswith("~") else f"{cell} " for cell in cells]
    lines = [*heading.rpartition("\n")[::2], *cells]
    return [line.rjust(max(map(len, lines))) for line in lines]


def _format_value(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def format_mean_with_error(mean: float, error: float, form: str) -> str:
    """Format `mean` by the spec `form`, with `error` in units of the last digit: 0.496(2)."""
    text = f"{mean:{form}}"
    if not (0 < error < math.inf and (parts := re.fullmatch(r"-?[\d,]+\.?(\d*)(e.\d+)?", text))):
        return text
    decimals, exponent = len(parts[1]), parts[2] or ""
    mean, error = (number / float(f"1{exponent}") for number in (mean, error))
    # Use the precision of `form`, unless the error would then have no digits or more than two.
    min_decimals = math.ceil(-math.log10(2 * error))
    decimals = max(0, min(max(decimals, min_decimals), min_decimals + 1, decimals + 3))
    return f"{mean:.{decimals}f}({round(error * 10**decimals) or 1}){exponent}"


def _format_mean_cell(row: _SummaryRow, name: str, form: str) -> str:
    if not (count := row.get(f"{name}_count")):
        return "-"
    prefix = f"({count}) " if count < row["replicates"] else ""
    mean = format_mean_with_error(row[f"{name}_mean"], row[f"{name}_se"], form)
    return f"{prefix}{mean}{'~' if row.get(f'{name}_sampled') else ''}"


def _format_estimate_columns(
    heading: str, pairs: Sequence[tuple[float, float] | None]
) -> Iterator[_TextColumn]:
    """Yield a column of values and a column of their errors, rounded to the error's precision."""
    texts = [round_to_error(*pair) if pair else ("-", "-") for pair in pairs]
    for title, cells in zip((heading, "\nerror"), zip(*texts, strict=True), strict=True):
        decimals = [len(cell.lstrip("-0123456789,")) for cell in cells]
        yield _format_column(
            title, [c + " " * (max(decimals) - n) for c, n in zip(cells, decimals, strict=True)]
        )


def _format_exponent_columns(rows: Sequence[_SummaryRow]) -> Iterator[_TextColumn]:
    if not any(map(has_power_law, rows)):
        return
    alphas = [(r["alpha"], r["alpha_error"]) if has_power_law(r) else None for r in rows]
    yield from _format_estimate_columns("\nalpha", alphas)
    yield _format_column("\nxmin", [str(r["xmin"]) if has_power_law(r) else "-" for r in rows])
    if any(row["alpha_drifts"] for row in rows):
        shifted = [
            r["alpha_drifts"] and (r["alpha_shifted"], r["alpha_shifted_error"]) for r in rows
        ]
        yield from _format_estimate_columns("drifting\nto", shifted)


def _format_finding_column(
    rows: Sequence[_SummaryRow], left_columns: Sequence[_TextColumn]
) -> _TextColumn:
    """Use the findings' descriptions if they fit beside `left_columns`, or else their names."""
    names = [row["finding"] for row in rows]
    free_width = LINE_WIDTH - sum(len(column[0]) + 2 for column in left_columns)
    descriptions = [FINDING_DESCRIPTIONS[name] for name in names]
    lines = ["", "finding", *(descriptions if max(map(len, descriptions)) <= free_width else names)]
    return [line.ljust(max(map(len, lines))) for line in lines]


def _format_mean_columns(
    rows: Sequence[_SummaryRow], columns: "Sequence[Column]"
) -> Iterator[_TextColumn]:
    for column in columns:
        means = [row[f"{column.name}_mean"] for row in rows if f"{column.name}_mean" in row]
        if any(mean != column.usual for mean in means):
            yield _format_column(
                column.heading, [_format_mean_cell(row, column.name, column.form) for row in rows]
            )


def _join_columns(keys: list[_TextColumn], values: Iterable[_TextColumn]) -> Iterator[str]:
    """Yield the lines of as many tables as `LINE_WIDTH` requires, each starting with `keys`."""
    tables: list[list[_TextColumn]] = [[]]
    for column in values:
        if tables[-1] and sum(len(c[0]) + 2 for c in [*keys, *tables[-1], column]) - 2 > LINE_WIDTH:
            tables.append([])
        tables[-1].append(column)
    for table in filter(None, tables):
        yield from ("  ".join(cells).rstrip() for cells in zip(*keys, *table, strict=True))
        yield ""


def _get_printed_columns(results: "Results") -> "list[Column]":
    return [column for column in results.column_schema.columns.values() if column.heading]


def _format_model_tables(
    results: "Results", models: "Sequence[Point]", rows: Sequence[_SummaryRow]
) -> Iterator[str]:
    axes = {
        name: [_format_value(m.parameters[name]) for m in models] for name in models[0].parameters
    }
    axes = {results.column_schema.parameter_names[name]: cells for name, cells in axes.items()}
    axes["replicates"] = [str(row["replicates"]) for row in rows]
    fixed = [f"{name} = {cells[0]}" for name, cells in axes.items() if len(set(cells)) == 1]
    yield ", ".join([models[0].name, *fixed])
    keys = [
        _format_column(f"\n{name}", cells) for name, cells in axes.items() if len(set(cells)) > 1
    ]
    exponents = list(_format_exponent_columns(rows))
    yield from _join_columns(keys, [*exponents, _format_finding_column(rows, keys + exponents)])
    yield from _join_columns(keys, _format_mean_columns(rows, _get_printed_columns(results)))


def _format_notes(results: "Results", rows: "dict[Point, _SummaryRow]") -> Iterator[str]:
    fixed = "" if results.xmin is None else f" from {results.xmin} up, as --xmin asked"
    error_note = describe_alpha_error(results.xmin is not None)
    shown = f"alpha is fitted to the pooled degrees{fixed}, and shown if a power law is plausible."
    yield f"{shown} {error_note}" if any(map(has_power_law, rows.values())) else shown
    if any(row["alpha_drifts"] for row in rows.values()):
        yield f"Drifting: {DRIFT_NOTE}"
    yield f"Finding: {FINDING_RULE_NOTE}"
    example = " 0.496(2) has the standard error 0.002."
    has_replicates = any(row["replicates"] > 1 for row in rows.values())
    yield f"The other columns are means.{example * has_replicates}"
    table = results.realisations
    names = [column.name for column in _get_printed_columns(results)]
    for column in _get_printed_columns(results):
        if any(row.get(f"{column.name}_sampled") for row in rows.values()):
            errors = table.get(f"{column.name}_error")
            error = (
                ""
                if errors is None
                else f"; the standard error for one network is at most {errors.max():.2g}"
            )
            yield f"~ {column.label.capitalize()} is estimated from a sample{error}."
    counts = ((row.get(f"{n}_count"), row["replicates"]) for row in rows.values() for n in names)
    if any(count and count < replicates for count, replicates in counts):
        yield "(k) Only k of the replicates had a value."
    for model, row in rows.items():
        if row["fit_note"]:
            yield f"No fit for {model.label}: {row['fit_note']}."
        for flag, description in results.column_schema.get_flag_descriptions(model.name).items():
            if row.get(flag):
                prefix = f"{row[flag]} of {row['replicates']} replicates of {model.label}"
                yield f"{flag.capitalize()}: {prefix} {description}."
        for name in names:
            if row.get(f"{name}_count") == 0:
                yield f"No replicate of {model.label} had a value of {name}."
    for name in table.columns[table.columns.str.endswith("_note")]:
        if name in results.column_schema.columns or not len(reasons := table[name].dropna()):
            continue
        networks = f"{len(reasons):,} of the networks have no {name.removesuffix('_note')} value"
        yield f"{networks}. In the first, {reasons.iloc[0]}."


def _describe_earlier_runs(results: "Results", requests: "Sequence[Request]") -> Iterator[str]:
    """Yield a note on the points, replicates and measures in `results` but not in `requests`."""
    requested: dict[str, int] = {}
    for request in requests:
        requested[request.model.label] = max(
            request.replicates, requested.get(request.model.label, 0)
        )
    stored = dict(zip((m.label for m in results.models), results.summary.replicates, strict=True))
    names = {measure.name for request in requests for measure in request.measures}
    extras = []
    if points := len(stored.keys() - requested.keys()):
        extras.append(f"{points:,} other point{'s' * (points > 1)}")
    if extra := sum(max(stored.get(label, 0) - count, 0) for label, count in requested.items()):
        extras.append(f"{extra:,} more replicate{'s' * (extra > 1)} of the points asked for")
    if others := [name for name in results.column_schema.measures if name not in names]:
        extras.append(f"the measure{'s' * (len(others) > 1)} {', '.join(others)}")
    if extras:
        note = f"This summary includes earlier runs in the same directory: {'; '.join(extras)}."
        yield from textwrap.wrap(f"{note} For this run alone, give a new --out.", LINE_WIDTH)
        yield ""


def format_summary(results: "Results", requests: "Sequence[Request]" = ()) -> Iterator[str]:
    """Yield the lines of each model's tables, then the notes. `requests` are the current run's."""
    if requests:
        yield from _describe_earlier_runs(results, requests)
    rows = {model: results.summary_row(model) for model in results.models[:MAX_ROWS]}
    for _, group in itertools.groupby(rows, key=lambda model: model.name):
        models = list(group)
        yield from _format_model_tables(results, models, [rows[model] for model in models])
    if omitted_count := len(results.models) - len(rows):
        yield f"summary.csv has {omitted_count:,} more points."
    for note in _format_notes(results, rows):
        yield from textwrap.wrap(note, LINE_WIDTH, subsequent_indent="  ")
