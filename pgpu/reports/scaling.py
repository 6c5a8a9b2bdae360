"""The section of a sweep's report on how measures scale with network size."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from pgpu import plot
from pgpu.fitting.findings import has_power_law
from pgpu.fitting.scaling import (
    LAWS,
    MIN_SIZES,
    POWER,
    UNDECIDED_NOTE,
    ScalingFit,
    choose_scaling_law,
    fit_scaling,
)
from pgpu.measures.base import Column
from pgpu.plot.style import Style, add_legend_below, set_log_scale, set_panel_title
from pgpu.reports.charts import Chart
from pgpu.reports.numbers import format_with_error
from pgpu.reports.page import Badge, Block, Heading, Inline, Table, Text
from pgpu.reports.sweep_points import (
    MAX_SERIES,
    SIZE_PARAMETER,
    ParameterLine,
    SummaryRows,
    find_parameter_lines,
    label_points,
    subsample_evenly,
)
from pgpu.runtime.arrays import Floats
from pgpu.store.frames import Row
from pgpu.store.results import Results

MAX_COLLAPSES, MAX_FITTED_SERIES = 4, 200
_MAX_ACCEPTED_MISFIT = 4
_MIN_REPLICATES_FOR_ERROR = 5  # With fewer, a standard error is too noisy to use as a weight.
_METHOD_CAPTION = (
    "N is the number of nodes. Each law is fitted to the means by weighted least squares. The "
    "misfit is chi-square for each degree of freedom: near 1 if the law holds, and otherwise the "
    "errors are widened by its root. Degrees with the exponent α have a largest that grows as N to "
    "the power 1/(α − 1), which gives the last column where a power law is plausible."
)


class _MeasureScaling(NamedTuple):
    """One measure over a series of sizes, with a fit in `fits` for each of `LAWS`.

    law: the law that fits clearly better, if either does.
    has_power_law: whether the degrees at the largest size have a plausible power law.
    """

    column: Column
    sizes: Floats
    means: Floats
    errors: Floats | None
    fits: list[ScalingFit]
    law: str | None
    has_power_law: bool

    @property
    def residual_units(self) -> Floats:
        """The unit of each residual: its standard error if known, or else 1% of its mean."""
        return self.means / 100 if self.errors is None else self.errors

    @property
    def accepted_fits(self) -> list[ScalingFit]:
        return [fit for fit in self.fits if self.law in (None, fit.law)]

    def format_implied_alpha(self, fit: ScalingFit) -> str:
        """Return the α that `fit` implies for the degrees, or "" if it implies none."""
        is_cutoff_law = self.column.extreme and self.has_power_law and fit.law == self.law == POWER
        if not (is_cutoff_law and fit.slope > 2 * fit.slope_error):
            return ""
        return format_with_error(1 + 1 / fit.slope, fit.slope_error / fit.slope**2)


class SizeSeries(NamedTuple):
    """`points` in ascending size. `name` has the model and swept parameters that they share."""

    name: str
    points: ParameterLine
    scalings: list[_MeasureScaling]


def _compute_standard_errors(rows: Sequence[Row], name: str) -> Floats | None:
    """Return the standard errors of column `name`, pooling the deviation for small samples."""
    means, deviations, counts = (
        np.array([row[f"{name}_{statistic}"] for row in rows], float)
        for statistic in ("mean", "sd", "count")
    )
    if not (known := deviations > 0).any():
        return None
    relative_variances = (deviations[known] / means[known]) ** 2
    pooled = means * math.sqrt(np.average(relative_variances, weights=counts[known] - 1))
    deviations = np.where(known & (counts >= _MIN_REPLICATES_FOR_ERROR), deviations, pooled)
    return deviations / np.sqrt(counts)


def _fit_measure_scaling(rows: Sequence[Row], column: Column) -> _MeasureScaling | None:
    rows = [row for row in rows if 0 < row.get(f"{column.name}_mean", 0) < math.inf]
    sizes, means = (np.array([row[f"{k}_mean"] for row in rows]) for k in ("nodes", column.name))
    if len(set(sizes)) < MIN_SIZES or len(set(means)) == 1:
        return None
    errors = _compute_standard_errors(rows, column.name)
    fits = [fit_scaling(sizes, means, errors, law) for law in LAWS]
    law = choose_scaling_law(sizes, means, errors)
    return _MeasureScaling(column, sizes, means, errors, fits, law, has_power_law(rows[-1]))


def _iter_size_lines(rows: SummaryRows) -> Iterator[tuple[str, ParameterLine]]:
    """Yield each line along `n`, or along another parameter that at least doubles the nodes."""
    for parameter, lines in find_parameter_lines(list(rows))[0].items():
        for line in lines:
            line = sorted(line, key=lambda point: rows[point]["nodes_mean"])
            sizes = [rows[point]["nodes_mean"] for point in line]
            if (
                sizes[0]
                and len(set(sizes)) >= MIN_SIZES
                and (parameter == SIZE_PARAMETER or sizes[-1] >= 2 * sizes[0])
            ):
                yield parameter, line


def fit_size_series(results: Results, rows: SummaryRows) -> list[SizeSeries]:
    """Fit up to `MAX_FITTED_SERIES` of the series in `rows` with at least `MIN_SIZES` sizes."""
    schema, all_series = results.column_schema, []
    columns = [column for column in schema.columns.values() if column.scales]
    lines = subsample_evenly(list(_iter_size_lines(rows)), MAX_FITTED_SERIES)
    labels = {parameter: label_points(schema, rows, omit=parameter) for parameter in dict(lines)}
    for parameter, line in lines:
        scalings = (_fit_measure_scaling([rows[p] for p in line], column) for column in columns)
        all_series.append(SizeSeries(labels[parameter][line[0]], line, [s for s in scalings if s]))
    return all_series


def _describe_scaling(scaling: _MeasureScaling) -> str:
    fits = scaling.accepted_fits
    if all(abs(fit.slope) <= 2 * fit.slope_error for fit in fits):
        return f"{scaling.column.label} does not clearly change with N"
    slopes = ((fit.law, format_with_error(fit.slope, fit.slope_error)) for fit in fits)
    laws = [f"N^({b})" if law == POWER else f"({b}) ln N" for law, b in slopes]
    verb = "grows" if fits[0].slope > 0 else "falls"
    text = f"{scaling.column.label} {verb} as {' or as '.join(laws)}"
    if (misfit := min(fit.chi_square for fit in fits)) > _MAX_ACCEPTED_MISFIT:
        return f"{text}, but only roughly, with a misfit of {misfit:,.0f}"
    implied_alpha = scaling.format_implied_alpha(fits[0])
    return text + f", which implies α = {implied_alpha}" * bool(implied_alpha)


def describe_growth(all_series: Sequence[SizeSeries]) -> list[str]:
    """Return a sentence with the laws of each of `all_series`, for up to `MAX_SERIES` of them."""
    sentences = []
    for series in subsample_evenly([each for each in all_series if each.scalings], MAX_SERIES):
        text = "; ".join(map(_describe_scaling, series.scalings))
        sentences.append(f"{series.name}: {text}." if series.name else f"With N nodes, {text}.")
    is_undecided = any(" or as " in sentence for sentence in sentences)
    return sentences + [f"Where two laws are given, {UNDECIDED_NOTE}."] * is_undecided


def _format_law_row(scaling: _MeasureScaling, fit: ScalingFit) -> list[Inline]:
    if fit.law != POWER:
        law, a = "a + b ln N", format_with_error(fit.intercept, fit.intercept_error)
    else:
        factor = math.exp(min(fit.intercept, 700))
        law, a = "a Nᵇ", format_with_error(factor, factor * fit.intercept_error)
    slope = format_with_error(fit.slope, fit.slope_error)
    misfit = "–" if math.isnan(fit.chi_square) else f"{fit.chi_square:,.1f}"
    undecided = "undecided" * (scaling.law is None)
    badge = Badge("nearer", "good") if fit.law == scaling.law else undecided
    implied_alpha = scaling.format_implied_alpha(fit) or "–"
    return [scaling.column.label, law, a, slope, misfit, badge, implied_alpha]


def _draw_scaling(
    fit_ax: Axes, residual_ax: Axes, scaling: _MeasureScaling, style: Style, is_only_series: bool
) -> None:
    sizes, means = scaling.sizes, scaling.means
    plot.measure(sizes, means, scaling.errors, fit_ax, linestyle="none", zorder=3, **style)
    size_grid = np.geomspace(sizes[0], sizes[-1], 40)
    for index, fit in enumerate(scaling.fits if is_only_series else scaling.accepted_fits):
        curve = fit.at(size_grid)
        curve[curve < means.min() / 2] = np.nan  # Hide a logarithmic fit as it approaches zero.
        fit_style = plot.series(index + 1, label=fit.law) if is_only_series else dict(style)
        fit_style.update(linestyle="-" if fit.law == POWER else "--", linewidth=1)
        if index and not is_only_series:
            del fit_style["label"]  # A series has one legend entry.
        residual_ax.plot(sizes, fit.residuals / scaling.residual_units, markersize=4, **fit_style)
        fit_style.update(marker="", label=fit.law * is_only_series)
        fit_ax.plot(size_grid, curve, **fit_style)


def _build_growth_charts(all_series: Sequence[SizeSeries]) -> Iterator[Chart]:
    scalings = [scaling for series in all_series for scaling in series.scalings]
    columns = list(dict.fromkeys(scaling.column for scaling in scalings))
    figure, fit_axes = plot.panels(len(columns), size=(5.2, 3.6))
    residual_figure, residual_axes = plot.panels(len(columns), size=(5.2, 3.1))
    for column, fit_ax, residual_ax in zip(columns, fit_axes, residual_axes, strict=True):
        residual_ax.axhline(0, color="0.8", linewidth=0.6)
        for index, series in enumerate(all_series):
            for scaling in (each for each in series.scalings if each.column == column):
                style = plot.series(index, label=series.name)
                _draw_scaling(fit_ax, residual_ax, scaling, style, len(all_series) == 1)
        is_log_y = column.extreme or fit_ax.dataLim.ymax > 10 * fit_ax.dataLim.ymin
        for ax, label in (fit_ax, column.label), (residual_ax, f"residual of {column.label}"):
            set_log_scale(ax, "xy" if ax is fit_ax and is_log_y else "x")
            ax.set(xlabel="nodes N", label=column.name)
            ax.set_ylabel(label, parse_math=False)
            add_legend_below(ax)
    has_errors = any(scaling.errors is not None for scaling in scalings)
    key = "A solid line is a power of N, and a dashed one a logarithm."
    key += " A law that fits clearly worse is left out." * (len(all_series) > 1)
    bars = ", with bars of one standard error" * has_errors
    yield Chart("growth", figure, f"The means against size{bars}. {key}")
    caption = f"Mean minus fit, in standard errors, or in % of the mean without replicates. {key}"
    yield Chart("residuals", residual_figure, caption, "Residuals")


def _draw_collapse(
    ax: Axes, results: Results, series: SizeSeries, rows: SummaryRows, cutoff_fit: ScalingFit
) -> None:
    largest = rows[series.points[-1]]
    alpha, shift = largest["alpha"], 0.0
    if largest["alpha_drifts"]:
        alpha, shift = largest["alpha_shifted"], largest["degree_shift"]
    for index, point in enumerate(shown := subsample_evenly(series.points, MAX_SERIES)):
        size, histogram = rows[point]["nodes_mean"], results.histogram(point)
        style = plot.graded(index, len(shown)) | {"marker": "", "label": f"N = {size:,.0f}"}
        plot.collapse(histogram, alpha, float(cutoff_fit.at(size)), ax, shift=shift, **style)
    law = f"α = {alpha:.2f}" + f", shift {shift:.2f}".replace("-", "−") * bool(shift)
    set_panel_title(ax, ": ".join(filter(None, [series.name, law])))
    ax.set_xlabel("k / fitted max degree")
    add_legend_below(ax)


def _build_collapse_chart(
    results: Results, rows: SummaryRows, all_series: Sequence[SizeSeries]
) -> Iterator[Chart]:
    """Yield the data collapse of some of the series whose degrees have a power law, if any do."""
    cutoffs = [
        (series, scaling.fits[0])
        for series in all_series
        for scaling in series.scalings
        if scaling.column.extreme and scaling.has_power_law
    ]
    if not (shown := subsample_evenly(cutoffs, MAX_COLLAPSES)):
        return
    figure, axes = plot.panels(len(shown), size=(5.2, 3.6))
    for ax, (series, cutoff_fit) in zip(axes, shown, strict=True):
        _draw_collapse(ax, results, series, rows, cutoff_fit)
    caption = (
        "The share of nodes of degree k or more is divided by the power law of the largest "
        "networks, and k by the fitted power of N. If that law holds up to a cut-off, the tails "
        "fall on one curve, which is level until it drops."
    ) + f" {len(shown)} of {len(cutoffs)} series are shown." * (len(shown) < len(cutoffs))
    yield Chart("collapse", figure, caption, "Collapse of the degrees")


def build_scaling_section(
    results: Results, rows: SummaryRows, all_series: Sequence[SizeSeries]
) -> Iterator[Block | Chart]:
    """Yield the figures, fits and data collapse of `all_series`, from `fit_size_series`."""
    if not (fitted := [series for series in all_series if series.scalings]):
        return
    yield Heading("Scaling with size", "scaling")
    if len(fitted) > MAX_SERIES:
        yield Text(
            f"Of {len(fitted)} fitted series of sizes, {MAX_SERIES} are described and drawn."
        )
    yield from _build_growth_charts(subsample_evenly(fitted, MAX_SERIES))
    yield from _build_collapse_chart(results, rows, fitted)
    is_multiple = len(fitted) > 1
    table: list[list[Inline]] = [
        [*[series.name] * is_multiple, *_format_law_row(scaling, fit)]
        for series in fitted
        for scaling in series.scalings
        for fit in scaling.fits
    ]
    header = ["measure", "law", "a", "b", "misfit", "of the two", "implied α"]
    summary = "The table of fitted laws" * is_multiple
    yield Table(["points"] * is_multiple + header, table, _METHOD_CAPTION, summary)
