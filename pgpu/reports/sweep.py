"""Write a sweep's self-contained `report.html` and its figure files."""

import functools
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pgpu.errors import PgpuError
from pgpu.fitting.findings import has_power_law
from pgpu.fitting.threshold import ThresholdFit
from pgpu.measures.base import Column
from pgpu.models.base import Model
from pgpu.reports.charts import Chart, write_page_with_charts
from pgpu.reports.common_blocks import (
    CLOSING_SECTION_LINKS,
    FIT_TERMS,
    STORE_FILES,
    add_referenced_terms,
    build_command_section,
    build_files_section,
    format_count,
    format_list,
)
from pgpu.reports.distribution_figures import (
    build_degrees_chart,
    build_distribution_charts,
    style_panel,
)
from pgpu.reports.exponents import FIT_HEADER, format_fit_caption, format_fit_cells
from pgpu.reports.figure_directory import save_figures
from pgpu.reports.numbers import format_value, format_with_error
from pgpu.reports.page import Answer, Block, Heading, Inline, Link, Table, Terms, Text
from pgpu.reports.percolation import build_threshold_section, describe_threshold, fit_thresholds
from pgpu.reports.scaling import SizeSeries, build_scaling_section, describe_growth, fit_size_series
from pgpu.reports.sweep_findings import (
    describe_compared_degrees,
    describe_degrees,
    describe_measures,
)
from pgpu.reports.sweep_points import (
    SummaryRows,
    find_swept_parameters,
    format_parameters,
    get_plotted_columns,
    group_by_model,
    label_points,
    select_compared_points,
)
from pgpu.reports.trend_figures import build_trend_charts
from pgpu.runtime.files import validate_path
from pgpu.store.column_schema import ColumnSchema
from pgpu.store.definitions import describe_model
from pgpu.store.frames import Row
from pgpu.store.points import Point
from pgpu.store.results import Results, load
from pgpu.store.snapshots import load_snapshot

REPORT_NAME = "report.html"
MAX_TABLE_ROWS = 1000
_MAX_TABLE_COLUMNS = 8  # Per table of means, so that it fits a narrow window.
_MAX_COMMANDS = 20
_MAX_TITLE_MODELS = 3
_MAX_OPENING_THRESHOLDS = 3


class _LazySummaryRows(Mapping[Point, Row]):
    """Summary rows computed on demand, with a bounded cache to limit memory on a large grid."""

    def __init__(self, results: Results, models: Sequence[Point]) -> None:
        self._models = models
        self._get_row = functools.lru_cache(2 * MAX_TABLE_ROWS)(results.summary_row)

    def __getitem__(self, model: Point) -> Row:
        return self._get_row(model)

    def __iter__(self) -> Iterator[Point]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)


def _format_mean_cell(row: Row, name: str) -> str:
    text = format_with_error(row.get(f"{name}_mean"), row.get(f"{name}_se"))
    count = row.get(f"{name}_count")
    count_note = f" ({count})" if count and count < row["replicates"] else ""
    return f"{'~' if row.get(f'{name}_sampled') else ''}{text}{count_note}"


def _format_means_caption(cells: Iterable[Inline]) -> str:
    text = "".join(map(str, cells))
    return (
        "Mean ± standard error over the networks."
        + " A count in brackets says how many had a value." * ("(" in text)
        + " ~ marks an estimate from a sample." * ("~" in text)
    )


def _build_tables(
    schema: ColumnSchema, rows: SummaryRows, columns: Sequence[Column], is_collapsed: bool
) -> Iterator[Block]:
    name, swept = next(iter(rows)).name, find_swept_parameters(list(rows))
    shown = dict(itertools.islice(rows.items(), MAX_TABLE_ROWS))
    is_truncated = len(rows) > MAX_TABLE_ROWS
    truncation_note = (
        f" These are the first {MAX_TABLE_ROWS:,} points of summary.csv." * is_truncated
    )
    labels = [schema.get_parameter_label(name, parameter) for parameter in swept]
    key_columns = [
        [format_value(model.parameters[parameter]) for model in shown] for parameter in swept
    ]
    counts = [f"{row['replicates']:,}" for row in shown.values()]
    replicate_note = f" Each point has {counts[0]}." * (len(set(counts)) == 1)
    if not replicate_note:
        labels, key_columns = [*labels, "networks"], [*key_columns, counts]

    def make_table(header: Sequence[str], cells: Iterable[Sequence[Inline]], caption: str) -> Table:
        lines = [[*(key[i] for key in key_columns), *values] for i, values in enumerate(cells)]
        summary = f"Table of {format_list(header)}" * is_collapsed
        return Table([*labels, *header], lines, caption + truncation_note, summary)

    yield make_table(
        FIT_HEADER, map(format_fit_cells, shown.values()), format_fit_caption(shown.values())
    )
    means = [
        (c.label, [_format_mean_cell(row, c.name) for row in shown.values()], "") for c in columns
    ]
    for flag, meaning in schema.get_flag_descriptions(name).items():
        if any(flag_counts := [row.get(flag, 0) for row in shown.values()]):
            means.append(
                (flag, [*map(str, flag_counts)], f" {flag.capitalize()} networks {meaning}.")
            )
    width = max(3, _MAX_TABLE_COLUMNS - len(key_columns))
    for start in range(0, len(means), width):
        header, cells, notes = zip(*means[start : start + width], strict=True)
        caption = _format_means_caption(itertools.chain(*cells)) + replicate_note
        yield make_table(header, zip(*cells, strict=True), caption + "".join(notes))


def _build_measure_terms(schema: ColumnSchema, columns: Sequence[Column]) -> Terms:
    meanings = {column.label: column.about for column in columns if column.about}
    terms = (term for each in schema.measures.values() for term in each.get("terms", {}).items())
    return Terms(FIT_TERMS | add_referenced_terms(meanings, dict(terms)))


def _describe_model(schema: ColumnSchema, points: Sequence[Point]) -> Iterator[Block]:
    first, swept = points[0], find_swept_parameters(points)
    fixed = format_parameters(schema, first, [k for k in first.parameters if k not in swept])
    description = schema.models[first.name]
    if isinstance(first, Model):  # The stored text may be from an earlier release.
        description = json.loads(describe_model(type(first), built_in=False))
    if text := description.get("about", "") + f" Here {fixed}." * bool(fixed):
        yield Text(text)
    meanings = description.get("meanings", {}).items()
    yield Terms({schema.get_parameter_label(first.name, k): meaning for k, meaning in meanings})


def _build_comparison_section(
    results: Results, rows: SummaryRows, columns: Sequence[Column]
) -> Iterator[Block | Chart]:
    schema, points = results.column_schema, select_compared_points(list(rows))
    cells = [
        [
            Link(label, f"#model-{point.name}"),
            format_with_error(rows[point]["nodes_mean"]),
            format_with_error(2 * rows[point]["edges_mean"] / max(rows[point]["nodes_mean"], 1)),
            format_fit_cells(rows[point])[1]
            if has_power_law(rows[point])
            else rows[point]["finding"],
            *(_format_mean_cell(rows[point], column.name) for column in columns),
        ]
        for point, label in label_points(schema, points).items()
    ]
    header = ["model", "nodes", "mean degree", "α, or finding", *(c.label for c in columns)]
    caption = _format_means_caption(cell for row in cells for cell in row[4:])
    if len(points) < len(rows):
        caption += f" These are {len(points)} of the {len(rows):,} points, at their largest size."
    yield Heading("Comparison of the models", "comparison")
    yield Table(header, cells, caption)
    yield build_degrees_chart("comparison", results, rows, [style_panel(schema, points)])


def _build_answer(
    schema: ColumnSchema,
    rows: SummaryRows,
    columns: Sequence[Column],
    all_series: Sequence[SizeSeries],
    thresholds: Mapping[str, ThresholdFit],
) -> Answer:
    growth = describe_growth(all_series)
    if growth and len(all_series) > 1:
        growth.insert(0, "This is how the measures scale with the number of nodes, N.")
    if len(thresholds) <= _MAX_OPENING_THRESHOLDS:
        growth += itertools.starmap(describe_threshold, thresholds.items())
    if len(group_by_model(rows)) > 1:
        degrees = [describe_compared_degrees(schema, rows)]
    else:
        main_finding, *others = describe_degrees(schema, rows)
        degrees = (
            [" ".join([main_finding, *others])] if growth else [main_finding, " ".join(others)]
        )
    lead, *details = *growth, *degrees, *describe_measures(schema, rows, columns)
    return Answer(lead, [Text(detail) for detail in details if detail])


def _build_repeat_section(results: Results) -> list[Block]:
    commands = [run.get("command") for run in reversed(results.provenance["runs"])]
    # Order commands by their last use, since the last run's xmin applies to the whole directory.
    distinct = [command for command in dict.fromkeys(commands) if command][::-1]
    line_count = sum(len(command.splitlines()) for command in distinct)
    notes = [
        "No directory, shard or device is named, since none changes a result." * bool(distinct),
        "This directory holds the networks of all these runs together." * (line_count > 1),
        "provenance.json lists the earlier ones." * (len(distinct) > _MAX_COMMANDS),
        "An earlier pgpu ran here, and recorded no command." * (None in commands),
    ]
    return build_command_section(
        "\n".join(distinct[-_MAX_COMMANDS:]), " ".join(filter(None, notes))
    )


def _build_report_blocks(results: Results, directory: Path) -> Iterator[Block | Chart]:
    schema, provenance = results.column_schema, results.provenance
    rows, by_model = _LazySummaryRows(results, results.models), group_by_model(results.models)
    columns, all_series = get_plotted_columns(schema, rows), fit_size_series(results, rows)
    is_comparison, has_scaling = len(by_model) > 1, any(series.scalings for series in all_series)
    thresholds = fit_thresholds(results, all_series)
    yield _build_answer(schema, rows, columns, all_series, thresholds)
    if is_comparison:
        yield from _build_comparison_section(results, rows, columns)
    else:
        yield from _describe_model(schema, results.models)
    network_count = sum(row["replicates"] for row in rows.values())
    yield Text(
        f"The directory holds {format_count(network_count, 'network')} at "
        f"{format_count(len(rows), 'point')}, a point being one choice of the parameters. The "
        f"seed is {provenance['seed']}, in random stream version {provenance['stream_version']}."
    )
    yield from build_scaling_section(results, rows, all_series)
    yield from build_threshold_section(thresholds)
    sections = {
        "Distributions": build_distribution_charts(
            results, rows, not (is_comparison or has_scaling)
        ),
        "Measures": build_trend_charts(schema, rows, columns, is_comparison or has_scaling),
    }
    for title, charts in sections.items():
        if first_chart := next(charts, None):
            yield from (Heading(title, title.lower()), first_chart)
            yield from charts
    for name, points in by_model.items():
        model_rows = _LazySummaryRows(results, points) if is_comparison else rows
        yield Heading(name if is_comparison else "Fits and means", f"model-{name}")
        yield from _describe_model(schema, points) if is_comparison else ()
        model_columns = get_plotted_columns(schema, model_rows)
        yield from _build_tables(schema, model_rows, model_columns, is_comparison)
    yield from (Heading("Definitions", "definitions"), _build_measure_terms(schema, columns))
    yield from _build_repeat_section(results)
    # An interrupted sweep has not written its tables yet.
    yield from build_files_section(
        {k: v for k, v in STORE_FILES.items() if (directory / k).exists()}
    )


def write_report(results: Results, directory: Path) -> Path:
    """Write `report.html` and its figures to `directory`, each atomically. Return its path."""
    names = list(group_by_model(results.models))
    prefix = names[0] if len(names) == 1 else "models"
    blocks = (
        replace(block, name=f"{prefix}-{block.name}") if isinstance(block, Chart) else block
        for block in _build_report_blocks(results, directory)
    )
    subject = format_list(names) if len(names) <= _MAX_TITLE_MODELS else f"{len(names)} models"
    title, save = f"pgpu sweep: {subject}", functools.partial(save_figures, directory)
    return write_page_with_charts(
        directory / REPORT_NAME, title, blocks, save, CLOSING_SECTION_LINKS
    )


def regenerate_report(directory: str | os.PathLike[str]) -> Path:
    """Rewrite the report from the stored results in `directory`, even of an unfinished sweep."""
    results, path = load(directory), validate_path("folder", directory)
    with load_snapshot(path) as store:
        outputs = store.get_output_patterns()
    if "comparison.csv" in outputs:
        remedy = "run `pgpu reproduce` on it again to regenerate its report"
        raise PgpuError(f"{path} holds a reproduction of the paper: {remedy}")
    if REPORT_NAME not in outputs and (path / REPORT_NAME).exists():
        raise PgpuError(f"{path / REPORT_NAME} is not a sweep's report: move or rename it first")
    if not results.models:
        raise PgpuError(f"{path} holds no finished network yet")
    return write_report(results, path)
