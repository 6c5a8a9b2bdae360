"""The figure of α against xmin in a sweep's report."""

from collections.abc import Iterator, Mapping, Sequence

from pgpu import plot
from pgpu.fitting.findings import has_power_law
from pgpu.plot.style import Style, add_legend_below, set_log_scale, set_panel_title
from pgpu.reports.charts import Chart
from pgpu.store.frames import Row
from pgpu.store.points import Point
from pgpu.store.results import Results

# A panel's title, and the style of each point.
type XminPanel = tuple[str, Mapping[Point, Style]]


def build_xmin_chart(
    results: Results, rows: Mapping[Point, Row], panels: Sequence[XminPanel], note: str
) -> Iterator[Chart]:
    """Yield a chart of the points in `panels` that have a power law, if any.

    `note` ends the caption.
    """
    fitted = (
        (title, {m: s for m, s in styles.items() if has_power_law(rows[m])})
        for title, styles in panels
    )
    if not (panels := [(title, styles) for title, styles in fitted if styles]):
        return
    figure, axes = plot.panels(len(panels), size=(5.2, 3.4))
    for ax, (title, styles) in zip(axes, panels, strict=True):
        for model, style in styles.items():
            plot.alpha_by_xmin(
                results.alpha_by_xmin(model), ax, chosen=rows[model]["xmin"], **style
            )
        if ax.dataLim.ymax > 3 * ax.dataLim.ymin > 0:
            set_log_scale(ax, "y")
        set_panel_title(ax, title)
        add_legend_below(ax)
    marker = "chosen for the least KS distance" if results.xmin is None else "that this run fixed"
    caption = (
        "The exponent α that is fitted from each degree xmin up, where a power law is plausible. A "
        "marker is at the xmin "
        f"{marker}, and a band is one standard error at a given xmin. A power law levels off, "
        "until the network's size cuts it short; a curve that only rises has not reached one."
    )
    yield Chart("alpha-by-xmin", figure, caption + note, "α against xmin")
