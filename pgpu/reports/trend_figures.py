"""The figures of the measures against each swept parameter, in a sweep's report."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pgpu import plot
from pgpu.fitting.findings import has_power_law
from pgpu.measures import DEFAULT_MEASURES
from pgpu.measures.base import Column
from pgpu.plot.style import Style, add_legend_below, set_log_scale
from pgpu.reports.charts import Chart
from pgpu.reports.common_blocks import HARMONIC_DEFINITION, format_list
from pgpu.reports.numbers import format_value, format_with_error
from pgpu.reports.sweep_points import (
    MAX_SERIES,
    SIZE_PARAMETER,
    ParameterLine,
    SummaryRows,
    find_parameter_lines,
    find_swept_parameters,
    group_by_model,
    label_points,
    subsample_evenly,
)
from pgpu.store.column_schema import ColumnSchema
from pgpu.store.points import Point, get_sort_key

MAX_POINTS_PER_LINE = 100
_MAX_EXPANDED_PANELS = 3  # Per parameter.
_MAX_LISTED_COLUMNS = 6  # In the summary of a collapsed chart.
_ISOLATED_LABEL = "single points"
_EXPONENT_COLUMN = Column("alpha", "exponent α")
_ERROR_BAR_NOTE = "Every bar is one standard error."
_OMITTED_ZEROS_NOTE = "A logarithmic axis leaves out zeros."
_OMITTED_EXPONENT_NOTE = "α is left out where a power law is not plausible."
_SAMPLED_NOTE = "A ring marks an estimate from a sample."
_RING_STYLE: Style = {"linestyle": "none", "marker": "o", "fillstyle": "none", "markersize": 10}


def _configure_x_axis(ax: Axes, values: list[Any]) -> dict[Any, float]:
    """Scale the x axis for the sorted parameter `values`, and return the position of each."""
    if all(type(value) in (int, float) and math.isfinite(value) for value in values):
        if 0 < 30 * values[0] <= values[-1] and np.median(values) < values[-1] / 4:
            set_log_scale(ax, "x")
        elif len(values) <= 6 and min(np.diff(values)) > (values[-1] - values[0]) / 7:
            ax.set_xticks(values, map(format_value, values))
        return {value: value for value in values}
    positions = {value: float(index) for index, value in enumerate(values)}
    tick_values = subsample_evenly(values, 12)
    rotation = 30 * (sum(len(format_value(value)) + 1 for value in tick_values) > 30)
    labels = map(format_value, tick_values)
    ax.set_xticks(
        [positions[value] for value in tick_values], labels, rotation=rotation, parse_math=False
    )
    ax.tick_params("x", labelsize=8, pad=1)
    return positions


def _get_means_and_errors(rows: SummaryRows, line: ParameterLine, name: str) -> np.ndarray:
    """Return two rows, the means and errors of column `name`, with NaN for missing values."""
    keys = ("alpha", "alpha_error") if name == "alpha" else (f"{name}_mean", f"{name}_se")
    values = np.array([[rows[model].get(key) for model in line] for key in keys], float)
    is_shown = [name != "alpha" or has_power_law(rows[model]) for model in line]
    return np.where(np.isfinite(values) & is_shown, values, np.nan)


def _draw_reference_curves(ax: Axes, rows: SummaryRows, line: ParameterLine, name: str) -> str:
    row, sizes = rows[line[-1]], np.array([model.parameters["n"] for model in line], float)
    law = (row["alpha"], sizes[-1], row[f"{name}_mean"]) if has_power_law(row) else None
    edges_per_node = round(row["edges_mean"] / max(row["nodes_mean"], 1), 2)
    plot.max_degree_references(sizes, ax, power_law=law, m=edges_per_node)
    return (
        f"The dotted curve is the largest degree that exponential degrees would give with "
        f"{edges_per_node:g} edges a node, where {HARMONIC_DEFINITION}."
        + " The dashed one is a power law's, n to the power 1/(α − 1)."
        * bool(law)
    )


def _draw_measure(
    ax: Axes, rows: SummaryRows, parameter: str, column: Column, lines: Mapping[str, ParameterLine]
) -> list[str]:
    """Plot `column` against `parameter`, and return a caption sentence per marker type used."""
    name, values = column.name, {m.parameters[parameter] for line in lines.values() for m in line}
    positions, notes = _configure_x_axis(ax, sorted(values, key=get_sort_key)), []
    means, errors = _get_means_and_errors(
        rows, [model for line in lines.values() for model in line], name
    )
    positive = means[means > 0]
    is_log_scale = not (means < 0).any() and len(positive) and positive.max() > 100 * positive.min()
    if is_log_scale := is_log_scale and column.log_axis:
        set_log_scale(ax, "y")
        notes += [_OMITTED_ZEROS_NOTE] * bool((means == 0).any())
    notes += [_ERROR_BAR_NOTE] * bool((errors > 0).any())
    notes += [_OMITTED_EXPONENT_NOTE] * bool(name == "alpha" and np.isnan(means).any())
    for index, (label, line) in enumerate(lines.items()):
        x = np.array([positions[model.parameters[parameter]] for model in line])
        mean, error_bars = _get_means_and_errors(rows, line, name)
        y = np.where(mean > 0, mean, np.nan) if is_log_scale else mean
        if np.isnan(y).all():
            continue
        style = plot.series(index, linestyle="none" if label == _ISOLATED_LABEL else "-")
        plot.measure(x, y, error_bars, ax, label=label * (len(lines) > 1), **style)
        is_sampled = [bool(rows[model].get(f"{name}_sampled")) for model in line]
        if (mask := np.isfinite(y) & is_sampled).any():
            ax.plot(x[mask], y[mask], **style | _RING_STYLE)
            notes.append(_SAMPLED_NOTE)
    first_label, first_line = next(iter(lines.items()))
    is_size_axis = parameter == SIZE_PARAMETER and all(type(n) is int and n > 0 for n in values)
    if column.extreme and is_size_axis and first_label != _ISOLATED_LABEL and len(positive):
        notes.append(_draw_reference_curves(ax, rows, first_line, name))
        notes += [f"These curves are for {first_label}."] * (len(lines) > 1)
    ax.set_ylabel(column.label, parse_math=False)
    return notes


def _select_columns(
    schema: ColumnSchema, rows: SummaryRows, points: list[Point], columns: Sequence[Column]
) -> tuple[list[Column], list[str]]:
    """Return the `columns` that vary over `points` in order of interest, and the others' values."""
    varying, constant = [], []
    for column in [_EXPONENT_COLUMN, *columns]:
        means, errors = _get_means_and_errors(rows, points, column.name)
        if (means == means[0]).all() and not (errors > 0).any():
            constant.append(f"{column.label} = {format_with_error(means[0])}")
        elif not np.isnan(means).all():
            varying.append(column)
    # If the user added only a few measures to the default ones, those come first.
    added = schema.measures.keys() - DEFAULT_MEASURES
    preferred = added if len(added) <= _MAX_EXPANDED_PANELS else set()
    names = {name for (measure, _), name in schema.column_names.items() if measure in preferred}
    varying.sort(key=lambda column: (column.name not in names, column.usual is not None))
    return varying, constant


def build_trend_charts(
    schema: ColumnSchema, rows: SummaryRows, columns: Sequence[Column], is_size_shown: bool
) -> Iterator[Chart]:
    """Yield charts of α and `columns` against each swept parameter, all but a few collapsed.

    is_size_shown: whether another section shows the scaling, so that those against size collapse.
    """
    all_lines, isolated = find_parameter_lines(list(rows))
    swept = {name: find_swept_parameters(points) for name, points in group_by_model(rows).items()}
    for parameter, parameter_lines in all_lines.items():
        labels = label_points(schema, rows, omit=parameter)
        singles = [point for point in isolated if parameter in swept[point.name]]
        shown_lines = subsample_evenly(parameter_lines, MAX_SERIES - bool(singles))
        full_lines = {labels[line[0]]: line for line in shown_lines}
        full_lines |= {_ISOLATED_LABEL: singles} if singles else {}
        lines = {k: subsample_evenly(line, MAX_POINTS_PER_LINE) for k, line in full_lines.items()}
        points = [point for line in lines.values() for point in line]
        if len({point.parameters[parameter] for point in points}) < 2:
            continue
        varying, constant = _select_columns(schema, rows, points, columns)
        label = schema.get_parameter_label(points[0].name, parameter)
        only_label = next(iter(lines)) if len(lines) == len(parameter_lines) == 1 else ""
        lead = f"The measures against {label}{f' for {only_label}' * bool(only_label)}."
        notes = [f"Throughout, {format_list(constant)}."] if constant else []
        if len(shown_lines) < len(parameter_lines):
            notes.append(f"{len(shown_lines)} of the {len(parameter_lines):,} lines are shown.")
        if lines != full_lines:
            notes.append(f"A line shows at most {MAX_POINTS_PER_LINE} of its points.")
        split = 0 if is_size_shown and parameter == SIZE_PARAMETER else _MAX_EXPANDED_PANELS
        for group, is_collapsed in (varying[:split], False), (varying[split:], True):
            if not group:
                continue
            figure, axes = plot.panels(len(group), 3, (3.5, 2.8), (0.8, 0.6, 0.15, 0.1))
            marker_notes = []
            for ax, column in zip(axes, group, strict=True):
                marker_notes += _draw_measure(ax, rows, parameter, column, lines)
                ax.set_xlabel(label, parse_math=False)
                ax.set_label(column.name)
                add_legend_below(ax)
            caption = " ".join([lead, *dict.fromkeys(marker_notes), *notes])
            names = [column.label for column in group]
            if len(names) > _MAX_LISTED_COLUMNS + 1:
                names[_MAX_LISTED_COLUMNS:] = [f"{len(names) - _MAX_LISTED_COLUMNS} more"]
            summary = f"Against {label}: {format_list(names)}"
            yield Chart(f"against-{parameter}", figure, caption, summary * is_collapsed)
