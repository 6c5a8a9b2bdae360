"""A generic figure for each `Curve` that a measure declares."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pgpu import plot
from pgpu.errors import UndefinedError
from pgpu.measures.base import Curve
from pgpu.measures.pooling import PooledCurve
from pgpu.plot.curves import MAX_CURVE_POINTS, find_drawable_indices
from pgpu.plot.style import Style, add_legend_below, set_panel_title
from pgpu.reports.charts import Chart
from pgpu.store.points import Point
from pgpu.store.results import Results

# A panel's title, and its (curve, style) pairs.
type CurvePanel = tuple[str, list[tuple[PooledCurve, Style]]]

_POOLING_CAPTIONS = {
    "mean": "Each value is pooled over the replicates that have one",
    "share": "The replicates' counts are pooled",
    "tail": "The replicates' counts are pooled",
    "samples": "The replicates' values are pooled as one distribution",
}


def build_curve_chart(
    name: str, declaration: Curve, panels: Sequence[CurvePanel], note: str = ""
) -> Chart | None:
    """Return a chart of `panels`, or None if none is drawable. `note` ends the caption."""
    drawn_panels = []
    for title, curves in panels:
        if drawable := [entry for entry in curves if len(find_drawable_indices(entry[0]))]:
            drawn_panels.append((title, drawable))
    if not drawn_panels:
        return None
    # The left margin fits a tick label such as 1.25×10⁵, which lengths in metres produce.
    figure, axes = plot.panels(len(drawn_panels), size=(5.2, 3.6), margins=(1.05, 0.55, 0.2, 0.3))
    for ax, (title, curves) in zip(axes, drawn_panels, strict=True):
        for pooled, style in curves:
            plot.curve(pooled, ax, **style)
        set_panel_title(ax, title)
        add_legend_below(ax)
    drawn = [pooled for _, curves in drawn_panels for pooled, _ in curves]
    caption = declaration.caption or f"The array {declaration.name}."
    if any(pooled.replicates.max() > 1 for pooled in drawn):
        pooling = _POOLING_CAPTIONS[declaration.pooling]
        caption += f" {pooling}, with one standard error between them either side."
    if declaration.log and any(
        len(find_drawable_indices(pooled)) < len(pooled.x) for pooled in drawn
    ):
        caption += " Logarithmic axes leave out zeros."
    if any(len(find_drawable_indices(pooled)) > MAX_CURVE_POINTS for pooled in drawn):
        caption += f" Up to {MAX_CURVE_POINTS:,} points of each curve are drawn."
    return Chart(name, figure, caption + note)


def _has_array(results: Results, model: Point, name: str) -> bool:
    """Return whether every replicate of `model` has the array `name`."""
    try:
        return len(results.arrays(model, name)) == len(results.rows(model))
    except UndefinedError:
        return False


def _iter_pooled_curves(
    results: Results, curve: Curve, styles: Mapping[Point, Style]
) -> Iterator[tuple[PooledCurve, Style]]:
    for model, style in styles.items():
        if not _has_array(results, model, curve.superseded_by):
            with contextlib.suppress(UndefinedError):
                yield results.curve(model, curve.name), style


def build_curve_charts(
    results: Results, groups: Sequence[tuple[str, Mapping[Point, Style]]], note: str
) -> Iterator[Chart]:
    """Yield a collapsed chart per declared curve, with a panel per (title, styles) in `groups`."""
    for declaration in results.column_schema.curves:
        name = declaration.name
        panels = [
            (title, list(_iter_pooled_curves(results, declaration, s))) for title, s in groups
        ]
        if chart := build_curve_chart(name, declaration, panels, note):
            summary = f"{declaration.y_label or name} against {declaration.x_label}"
            yield replace(chart, summary=summary[0].upper() + summary[1:])
