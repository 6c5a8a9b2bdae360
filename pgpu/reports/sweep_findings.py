"""Summarize a sweep's findings in a few sentences for the top of its report."""

import math
from collections.abc import Iterator, Sequence

from pgpu.fitting.findings import FINDING_DESCRIPTIONS, PLAUSIBLE, has_power_law
from pgpu.measures.base import Column
from pgpu.reports.common_blocks import format_count, format_list
from pgpu.reports.exponents import describe_finding
from pgpu.reports.numbers import format_value, format_with_error
from pgpu.reports.sweep_points import (
    SIZE_PARAMETER,
    ParameterLine,
    SummaryRows,
    find_parameter_lines,
    format_parameters,
    group_by_model,
    label_points,
    select_compared_points,
)
from pgpu.store.column_schema import ColumnSchema
from pgpu.store.frames import Row
from pgpu.store.points import Point

_MAX_ITEMS_PER_SENTENCE = 5  # Points or measures.
_MAX_DESCRIBED_PARAMETERS = 3
_SIGNIFICANCE_THRESHOLD = 3  # In standard errors.


def _format_alpha(row: Row, point: str) -> str:
    drift = "; still drifting" * bool(row["alpha_drifts"])
    return f"{format_with_error(row['alpha'], row['alpha_error'])} ({point}{drift})"


def _format_mean(row: Row, column: Column) -> str:
    sampled = "about " * bool(row.get(f"{column.name}_sampled"))
    mean, error = row[f"{column.name}_mean"], row[f"{column.name}_se"]
    if 0 < error < math.inf:  # Keep no digit beyond the error's second.
        mean = round(mean, 1 - math.floor(math.log10(error))) + 0.0
    return sampled + format_with_error(float(f"{mean:.3g}"))


def _has_finite_mean(row: Row, column: Column) -> bool:
    return math.isfinite(row.get(f"{column.name}_mean", math.nan))


def describe_degrees(schema: ColumnSchema, rows: SummaryRows) -> list[str]:
    """Return sentences on the degree distributions in `rows`, the main finding first."""
    if len(rows) == 1:
        return describe_finding(*rows.values())
    labels, drift_count = label_points(schema, rows), 0
    by_finding: dict[str, dict[Point, float]] = {
        finding: {} for finding in reversed(FINDING_DESCRIPTIONS)
    }
    for model, row in rows.items():
        by_finding[row["finding"]][model] = row["alpha"]
        drift_count += bool(row["alpha_drifts"] and has_power_law(row))
    alphas = by_finding.pop(PLAUSIBLE)
    lead = f"A power law is plausible for the degrees at {len(alphas):,} of {len(rows):,} points"
    if alphas:
        extremes = dict.fromkeys(select(alphas, key=alphas.__getitem__) for select in (min, max))
        texts = [_format_alpha(rows[m], labels[m]) for m in extremes]
        lead += (
            f". Its exponent α {'runs from' if len(extremes) > 1 else 'is'} {' to '.join(texts)}"
        )
    sentences = [f"{lead}."]
    for finding, models in by_finding.items():
        if models:
            listed_models = models if len(models) <= _MAX_ITEMS_PER_SENTENCE else ()
            point_list = "; ".join(labels[model] for model in listed_models)
            location = format_count(len(models), "point") + f" ({point_list})" * bool(point_list)
            sentences.append(f"At {location}, the finding is “{FINDING_DESCRIPTIONS[finding]}”.")
    if drift_count:
        sentences.append(
            f"At {drift_count:,} of the plausible points, α still drifts with xmin, where the "
            "tail starts, so it is biased: the table of fits says where it is heading."
        )
    return sentences


def describe_compared_degrees(schema: ColumnSchema, rows: SummaryRows) -> str:
    """Return a sentence naming the points in the comparison of models that have a power law."""
    labels = label_points(schema, select_compared_points(list(rows)))
    names = [label for point, label in labels.items() if has_power_law(rows[point])]
    listing = f": {'; '.join(names)}" * bool(names)
    return (
        f"A power law is plausible for the degrees of {len(names)} of the {len(labels)} models "
        f"compared below{listing}."
    )


def _is_significant_change(first: Row, last: Row, column: Column) -> bool:
    mean, error = f"{column.name}_mean", f"{column.name}_se"
    # With one replicate the error is NaN, so any change is significant.
    tolerance = _SIGNIFICANCE_THRESHOLD * math.hypot(first[error], last[error])
    is_within_error = abs(last[mean] - first[mean]) <= tolerance
    return not is_within_error and _format_mean(first, column) != _format_mean(last, column)


def _describe_change(
    schema: ColumnSchema, rows: SummaryRows, line: ParameterLine, parameter: str, column: Column
) -> str:
    """Describe the ends of `line` and any clear extremum between them, or return "" if level."""
    first, last, extrema = rows[line[0]], rows[line[-1]], []
    if not (_has_finite_mean(first, column) and _has_finite_mean(last, column)):
        return ""
    means = {p: rows[p][f"{column.name}_mean"] for p in line if _has_finite_mean(rows[p], column)}
    for noun, select in ("peak", max), ("minimum", min):
        row = rows[point := select(means, key=means.__getitem__)]
        if all(_is_significant_change(end, row, column) for end in (first, last)):
            location = format_parameters(schema, point, [parameter])
            extrema.append(f"a {noun} of {_format_mean(row, column)} at {location}")
    if not extrema and not _is_significant_change(first, last, column):
        return ""
    change = f"{column.label} from {_format_mean(first, column)} to {_format_mean(last, column)}"
    return f"{change} (with {format_list(extrema)})" if extrema else change


def describe_measures(
    schema: ColumnSchema, rows: SummaryRows, columns: Sequence[Column]
) -> Iterator[str]:
    """Describe the means of a single point, or their change along each parameter's longest line."""
    models = list(rows)
    if len(models) == 1:
        row = rows[models[0]]
        if means := [
            f"{c.label} {_format_mean(row, c)}" for c in columns if _has_finite_mean(row, c)
        ]:
            yield f"The means are {format_list(means[:_MAX_ITEMS_PER_SENTENCE])}."
    lines = find_parameter_lines(models)[0]
    if len(group_by_model(models)) > 1:  # No one model represents the change with size.
        lines.pop(SIZE_PARAMETER, None)
    for parameter in [name for name in lines if lines[name]][:_MAX_DESCRIBED_PARAMETERS]:
        line = max(reversed(lines[parameter]), key=len)
        changes = [
            text for c in columns if (text := _describe_change(schema, rows, line, parameter, c))
        ]
        low, high = (format_value(model.parameters[parameter]) for model in (line[0], line[-1]))
        fixed = label_points(schema, models, omit=parameter)[line[0]]
        span = f"From {schema.get_parameter_label(line[0].name, parameter)} = {low} to {high}"
        summary = format_list(changes[:_MAX_ITEMS_PER_SENTENCE]) if changes else ""
        summary = summary.replace(" from ", " goes from ", 1)
        yield f"{span}{f' for {fixed}' * bool(fixed)}, {summary or 'no mean clearly changes'}."
