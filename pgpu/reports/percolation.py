"""The section of a sweep's report on the percolation threshold of each series of sizes."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from pgpu import plot
from pgpu.errors import ParameterError, UndefinedError
from pgpu.fitting.threshold import ThresholdFit, fit_threshold
from pgpu.plot.style import add_legend_below
from pgpu.reports.charts import Chart
from pgpu.reports.numbers import format_with_error
from pgpu.reports.page import Block, Heading, Text
from pgpu.reports.scaling import SizeSeries
from pgpu.reports.sweep_points import MAX_SERIES, subsample_evenly
from pgpu.store.results import Results


def fit_thresholds(results: Results, all_series: Sequence[SizeSeries]) -> dict[str, ThresholdFit]:
    """Return the fit of each of `all_series` that has percolation peaks, by its name."""
    fits = {}
    for series in all_series if "percolation_peak" in results.column_schema.columns else ():
        with contextlib.suppress(ParameterError, UndefinedError):
            fits[series.name] = fit_threshold(results, series.points)
    return fits


def describe_threshold(name: str, fit: ThresholdFit) -> str:
    """Return a sentence on `fit`, for the series `name`, which may be empty."""
    qualifier = f" for {name}" * bool(name)
    if not fit.resolved:
        return f"No percolation threshold is resolved{qualifier}: {fit.reason}."
    threshold = format_with_error(fit.threshold, fit.error)
    return f"The percolation threshold{qualifier} is a share {threshold} of the edges."


def build_threshold_section(fits: Mapping[str, ThresholdFit]) -> Iterator[Block | Chart]:
    """Yield a sentence for each of `fits`, and a chart of up to `MAX_SERIES` extrapolations."""
    if not fits:
        return
    yield Heading("Percolation threshold", "percolation")
    yield from (Text(describe_threshold(name, fit)) for name, fit in fits.items())
    figure, (ax,) = plot.panels(size=(5.2, 3.6))
    for index, (name, fit) in enumerate(subsample_evenly(list(fits.items()), MAX_SERIES)):
        style = plot.series(index, linestyle="none")
        plot.measure(fit.spreads, fit.peaks, fit.peak_errors, ax, label=name, **style)
        if fit.resolved:
            spread = max(fit.spreads)
            line = fit.threshold, fit.threshold + fit.slope * spread
            ax.plot([0, spread], line, "--", color=style["color"], linewidth=1)
            plot.measure([0], [fit.threshold], [fit.error], ax, fillstyle="none", **style)
    ax.axvline(0, color="0.8", linewidth=0.6, zorder=0)
    ax.set(xlabel="spread of the peak", ylabel="share of the edges at the peak")
    add_legend_below(ax)
    caption = (
        "Edges are added in random order, and the mean size of the components other than the "
        "largest has a peak. Its position is drawn against its standard deviation, which shrinks "
        "with size. Where a threshold is resolved, a dashed line extrapolates to it, and the error "
        "of the hollow marker includes that extrapolation."
    )
    yield Chart("percolation-threshold", figure, caption)
