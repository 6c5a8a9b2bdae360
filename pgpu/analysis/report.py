"""The HTML report of an analysis."""

import functools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from pgpu import plot
from pgpu.analysis.analysis import Analysis
from pgpu.analysis.comparison import GrowthComparison
from pgpu.analysis.formatting import (
    COMPARISON_HEADER,
    describe_comparison,
    format_comparison_rows,
    format_label,
    format_measure_rows,
)
from pgpu.analysis.input_summary import format_input_rows
from pgpu.analysis.model_fit.goodness import MeasureComparison
from pgpu.fitting.findings import has_power_law
from pgpu.measures.crossings.count import find_crossing_points
from pgpu.measures.pooling import PooledCurve
from pgpu.plot.style import COLOURS, set_panel_title
from pgpu.reports.charts import Chart, write_page_with_charts
from pgpu.reports.common_blocks import (
    CLOSING_SECTION_LINKS,
    FIT_TERMS,
    add_referenced_terms,
    build_command_section,
    build_files_section,
    format_count,
    format_list,
)
from pgpu.reports.curve_figures import build_curve_chart
from pgpu.reports.exponents import describe_finding
from pgpu.reports.figure_directory import save_figures
from pgpu.reports.page import Answer, Badge, Block, Heading, Table, Terms, Text

_MAX_CROSSING_MARKERS = 20_000
_MAX_CROSSINGS_TO_SAMPLE = 100_000_000  # Sampling from more is slow and uninformative.
_VERDICT_STYLES = {"within": "good", "below": "bad", "above": "bad"}
COMPARISON_NOTE = (
    "sd is their standard deviation, z the distance from their mean in those, and the percentile "
    "the share of them that lie below."
)
_MODEL_DESCRIPTION = (
    "The model is planar growth: random points in a square each join m earlier ones, and χ is the "
    "chance that each crossing is allowed, from 0 for none to 1 for all."
)


def write_report(analysis: Analysis, path: Path) -> None:
    """Write a self-contained page to `path`, and its figure files in the same directory."""
    save = functools.partial(save_figures, path.parent)
    write_page_with_charts(
        path, f"Analysis of {analysis.name}", _build_blocks(analysis), save, CLOSING_SECTION_LINKS
    )


def _build_summary(analysis: Analysis) -> Answer:
    values = analysis.measures
    size = [format_count(values["nodes"], "node"), format_count(values["edges"], "edge")]
    if (crossings := values.get("crossings")) is not None:
        size.append(
            "about " * bool(values.get("crossings_sampled")) + format_count(crossings, "crossing")
        )
    network = " ".join([f"The network has {format_list(size)}.", *describe_finding(values)])
    sentences = describe_comparison(analysis)
    if analysis.comparison is None:
        return Answer(network, [*map(Text, sentences)])
    return Answer(sentences[0], [Text([_MODEL_DESCRIPTION, *sentences[1:]]), Text(network)])


def _build_glossary(analysis: Analysis) -> Terms:
    columns = (
        column for measure_columns in analysis.columns.values() for column in measure_columns
    )
    definitions = {c.label or format_label(c.name): c.about for c in columns if c.about}
    shown = {name for name, _ in format_measure_rows(analysis)}
    fit = FIT_TERMS if has_power_law(analysis.measures) else {}
    return Terms(
        add_referenced_terms({k: v for k, v in definitions.items() if k in shown}, analysis.terms)
        | fit
    )


def build_comparison_table(comparisons: Mapping[str, MeasureComparison], caption: str) -> Table:
    """Return the table of `comparisons`, with each verdict beside its measure."""
    return Table(
        [COMPARISON_HEADER[0], COMPARISON_HEADER[-1], *COMPARISON_HEADER[1:-1]],
        [
            [name, Badge(verdict, _VERDICT_STYLES.get(verdict, "plain")), *numbers]
            for name, *numbers, verdict in format_comparison_rows(comparisons)
        ],
        caption,
    )


def _build_comparison_blocks(comparison: GrowthComparison) -> Iterator[Block | Chart]:
    yield Heading("Comparison with planar growth")
    caption = "Each measure against the range that holds 99% of the model's networks."
    yield build_comparison_table(comparison.measure_comparisons, f"{caption} {COMPARISON_NOTE}")
    yield _plot_comparison(comparison)


def _build_blocks(analysis: Analysis) -> Iterator[Block | Chart]:
    yield _build_summary(analysis)
    if analysis.comparison:
        yield from _build_comparison_blocks(analysis.comparison)
    yield Heading("What was read")
    yield Table(("what", "as read"), format_input_rows(analysis.reading))
    yield Heading("Measures", anchor="pgpu-analysis")
    yield Table(("measure", "value"), format_measure_rows(analysis))
    yield _build_glossary(analysis)
    if "angle_histogram" in analysis.histograms:
        yield Heading("Drawing")
        yield _plot_network(analysis)
    if analysis.measures["edges"]:
        yield Heading("Distributions")
        yield from _plot_distributions(analysis)
    for name, pooled in analysis.curves.items():
        if pooled.curve.superseded_by in analysis.curves:
            continue
        if chart := build_curve_chart(name, pooled.curve, [("", [(pooled, {})])]):
            yield chart
        else:
            reason = _explain_missing_figure(pooled)
            yield Text(f"The curve {format_label(name)} has no figure, since {reason}.")
    yield from build_command_section(analysis.command)
    yield from build_files_section({"analysis.json": "These numbers at full precision"})


def _explain_missing_figure(pooled: PooledCurve) -> str:
    return "logarithmic axes leave out zeros" if len(pooled.x) else "it has no values"


def _plot_network(analysis: Analysis) -> Chart:
    count = analysis.measures["crossings"]
    marks: np.ndarray = np.empty((0, 2))
    if count and count <= _MAX_CROSSINGS_TO_SAMPLE:
        marks = find_crossing_points(analysis.network, _MAX_CROSSING_MARKERS)
    caption = "No edges cross." if count == 0 else "There are too many crossings to mark."
    if count is None:
        caption = f"Crossings are not marked: {analysis.measures['crossings_note']}."
    if len(marks):
        marked = "each crossing" if len(marks) == count else f"an even sample of {len(marks):,}"
        about = "about " * bool(analysis.measures.get("crossings_sampled"))
        caption = f"Crossings: {about}{count:,}. Orange crosses mark {marked}."
    figure = plot.network(analysis.network, marks=marks).figure
    return Chart("network", figure, caption)


def _plot_distributions(analysis: Analysis) -> Iterator[Chart]:
    comparison = analysis.comparison
    model_label = f"planar growth, χ = {comparison.chi:g}" if comparison else ""
    degrees = analysis.histograms["degree_histogram"]
    fit = analysis.fit if has_power_law(analysis.measures) else None
    ax = plot.cumulative_degrees(degrees, fit=fit, label="observed", zorder=3)
    if comparison:
        plot.cumulative_degrees(
            comparison.ensemble.histogram(comparison.model), ax, label=model_label, **plot.series(1)
        )
        plot.legend(ax)
    fitted = " The dashed line is the fitted power law." if fit else ""
    yield Chart("degrees", ax.figure, f"The share of nodes whose degree K is k or more.{fitted}")
    if (angles := analysis.histograms.get("angle_histogram")) is not None and angles.any():
        ax = plot.angles(angles, label="observed")
        if comparison:
            pooled = comparison.ensemble.histogram(comparison.model, "angle_histogram")
            plot.angles(pooled, ax, fill=False, color=COLOURS[1], linewidth=1.4, label=model_label)
            plot.legend(ax)
        yield Chart("angles", ax.figure, "Angles between successive edges around a node.")


def _plot_comparison(comparison: GrowthComparison) -> Chart:
    shown = {
        name: p for name, p in comparison.measure_comparisons.items() if not np.isnan(p.percentile)
    }
    figure, axes = plot.panels(len(shown), 3, size=(3.5, 1.2), margins=(0.3, 0.35, 0.3, 0.35))
    for ax, (name, result) in zip(axes, shown.items(), strict=False):
        values = comparison.ensemble.realisations[name].to_numpy(float)
        ax.axvspan(result.low, result.high, color=COLOURS[1], alpha=0.15, linewidth=0)
        ax.plot(values, np.linspace(0.15, 0.85, len(values)), ".", color=COLOURS[1], markersize=4)
        ax.axvline(result.observed, color=COLOURS[0], linewidth=2)
        ax.set(yticks=[], ylim=(0, 1))
        ax.spines["left"].set_visible(False)
        ax.locator_params("x", nbins=4)
        set_panel_title(ax, format_label(name))
    caption = (
        "The observed value (blue line) among the model's networks (dots), with their 99% range "
        "shaded."
    )
    return Chart("comparison", figure, caption)
