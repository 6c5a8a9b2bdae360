"""The figures of distributions in a sweep's report: the degrees, and the measures' curves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from matplotlib.axes import Axes

from pgpu import plot
from pgpu.fitting.findings import FINDING_DESCRIPTIONS, has_power_law
from pgpu.plot.style import Style, add_legend_below, set_panel_title
from pgpu.reports.charts import Chart
from pgpu.reports.curve_figures import build_curve_charts
from pgpu.reports.sweep_points import (
    MAX_SERIES,
    SummaryRows,
    find_parameter_lines,
    format_parameters,
    group_by_model,
    label_points,
    select_compared_points,
    select_largest_sizes,
    subsample_evenly,
)
from pgpu.reports.xmin_chart import build_xmin_chart
from pgpu.store.column_schema import ColumnSchema
from pgpu.store.frames import Row
from pgpu.store.points import Point
from pgpu.store.results import Results

# A panel's title, and the style of each of its points.
type PointPanel = tuple[str, dict[Point, Style]]

MAX_PANELS = 6
_MAX_EXPANDED_CURVES = 2


def _group_into_panels(points: Sequence[Point]) -> list[list[Point]]:
    """Cover `points` greedily with lines, longest first, then with groups of isolated points."""
    lines, isolated = find_parameter_lines(points)
    groups, seen = [], set[Point]()
    for line in sorted((line for group in lines.values() for line in group), key=len, reverse=True):
        if not seen.issuperset(line):
            groups.append(subsample_evenly(line, MAX_SERIES))
            seen.update(line)
    groups += [isolated[i : i + MAX_SERIES] for i in range(0, len(isolated), MAX_SERIES)]
    return subsample_evenly(groups, MAX_PANELS)


def style_panel(schema: ColumnSchema, points: Sequence[Point]) -> PointPanel:
    """Return a panel of `points`, titled with what they share and labelled with what differs."""
    first, is_one_model = points[0], len(group_by_model(points)) == 1
    shared = [
        k for k, v in first.parameters.items() if all(p.parameters.get(k) == v for p in points)
    ]
    title = [first.name * is_one_model, format_parameters(schema, first, shared)]
    styles = {
        point: (plot.graded(i, len(points)) if is_one_model else plot.series(i)) | {"label": label}
        for i, (point, label) in enumerate(label_points(schema, points).items())
    }
    return ", ".join(filter(None, title)), styles


def _draw_degrees(ax: Axes, results: Results, point: Point, row: Row, style: Style) -> None:
    fit = results.fit(point) if has_power_law(row) else None
    finding = f"α = {fit.alpha:.2f}" if fit else row["finding"]
    label = ": ".join(filter(None, [style["label"], finding]))
    plot.cumulative_degrees(results.histogram(point), ax, fit=fit, **style | {"label": label})


def _format_degrees_caption(rows: Sequence[Row]) -> str:
    rejected = {row["finding"]: None for row in rows if not has_power_law(row)}
    meanings = " or ".join(f"“{finding}” ({FINDING_DESCRIPTIONS[finding]})" for finding in rejected)
    dashed = " Where a power law is plausible, a dashed line is its fit, of exponent α."
    return (
        "The share of nodes whose degree K is k or more, pooled over the networks of each point."
        + dashed * any(map(has_power_law, rows))
        + f" No fit is drawn for a point marked {meanings}." * bool(rejected)
    )


def build_degrees_chart(
    name: str, results: Results, rows: SummaryRows, panels: Sequence[PointPanel], note: str = ""
) -> Chart:
    """Return a chart of the cumulative degrees in `panels`. `note` ends the caption."""
    figure, axes = plot.panels(len(panels), size=(5.2, 3.9))
    for ax, (title, styles) in zip(axes, panels, strict=True):
        for point, style in styles.items():
            _draw_degrees(ax, results, point, rows[point], style)
        set_panel_title(ax, title)
        add_legend_below(ax)
    caption = _format_degrees_caption([rows[point] for _, styles in panels for point in styles])
    return Chart(name, figure, caption + note)


def build_distribution_charts(
    results: Results, rows: SummaryRows, is_expanded: bool
) -> Iterator[Chart]:
    """Yield charts of the degrees, the curves and α against xmin. Few are shown if `is_expanded`.

    If anything but the size is swept, only the largest sizes are drawn.
    """
    points, schema = list(rows), results.column_schema
    largest = select_largest_sizes(points)
    compared = [select_compared_points(points)] if len(group_by_model(points)) > 1 else []
    groups = [] if compared == [largest] else _group_into_panels(largest if largest[1:] else points)
    panels = [style_panel(schema, group) for group in compared + groups]
    drawn_count = len({point for _, styles in panels for point in styles})
    note = f" {drawn_count} of the {len(points):,} points are shown." * (drawn_count < len(points))
    if groups:  # The comparison of the models already shows the degrees of `compared`.
        chart = build_degrees_chart("degrees", results, rows, panels[len(compared) :], note)
        yield chart if is_expanded else replace(chart, summary="Degrees")
    curve_charts = list(build_curve_charts(results, panels, note))
    is_expanded &= len(curve_charts) <= _MAX_EXPANDED_CURVES
    yield from (replace(chart, summary="") if is_expanded else chart for chart in curve_charts)
    yield from build_xmin_chart(results, rows, panels, note)
