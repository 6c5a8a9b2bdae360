"""The five pictures of a dataset, as small PNG images.

An atlas has thousands, and Matplotlib spends most of its time on ticks and text. Each kind
therefore reuses one figure and blits: axis limits are rounded up to a few values, the background is
cached per pair of limits, and only the data is redrawn. No picture depends on an earlier one.
"""

import functools
import io
import math
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from PIL import Image

from pgpu.atlas.entries import SEARCHES
from pgpu.atlas.least_squares import LeastSquaresFit
from pgpu.graph.network import Network
from pgpu.measures.search.levels import levels
from pgpu.models.base import Model
from pgpu.plot.layout import compute_layout
from pgpu.plot.style import COLOURS, FOREGROUND, StyleValue, legend, panels, series, set_log_scale
from pgpu.runtime.arrays import Floats, Ints

type _Limits = tuple[float, float]

_DPI = 144
_RED, _BLUE = "#D7191C", "#2C6FBB"
# Indexed by level: the root, levels 1, 2 and 3, and all deeper levels.
_FILLS = np.array([_RED, "#1A9850", "#FFE135", "white", "white"])
_BORDERS = np.array([FOREGROUND, FOREGROUND, FOREGROUND, _RED, FOREGROUND])


class _ReusableFigure:
    """A figure that caches its background and redraws only its data."""

    def __init__(
        self, size: tuple[float, float], margins: tuple[float, float, float, float]
    ) -> None:
        figure, (self.ax,) = panels(size=size, margins=margins)
        figure.set_dpi(_DPI)
        self._canvas = FigureCanvasAgg(figure)
        self._backgrounds: dict[tuple[_Limits, _Limits], object] = {}

    def add_line(self, **style: StyleValue) -> Line2D:
        """Add an empty line or set of markers, excluded from the cached background."""
        return self.ax.plot([], [], animated=True, **style)[0]

    def render_png(self, xlim: _Limits, ylim: _Limits, artists: Sequence[Artist]) -> bytes:
        self.ax.set_xlim(xlim)
        self.ax.set_ylim(ylim)
        if (xlim, ylim) not in self._backgrounds:
            self._canvas.draw()
            self._backgrounds[xlim, ylim] = self._canvas.copy_from_bbox(self.ax.figure.bbox)
        self._canvas.restore_region(self._backgrounds[xlim, ylim])
        for artist in artists:
            self.ax.draw_artist(artist)
        image = Image.fromarray(np.asarray(self._canvas.buffer_rgba()))
        # A palette makes the file a third of the size, and faster to compress.
        quantized = image.quantize(64, Image.Quantize.FASTOCTREE)
        palette = np.array(quantized.getpalette("RGB")).reshape(-1, 3)
        palette[palette.min(axis=1) > 248] = 255  # Restore the white that quantization tints.
        quantized.putpalette(palette.astype(np.uint8).tobytes())
        quantized.save(buffer := io.BytesIO(), "png", compress_level=4)
        return buffer.getvalue()


def _create_chart(xlabel: str, ylabel: str, log: str = "") -> _ReusableFigure:
    figure = _ReusableFigure((3.7, 2.9), (0.72, 0.52, 0.15, 0.3))
    set_log_scale(figure.ax, log)
    figure.ax.set(xlabel=xlabel, ylabel=ylabel)
    return figure


def _add_legend_above(figure: _ReusableFigure) -> None:
    legend(figure.ax, loc="lower right", bbox_to_anchor=(1.05, 1), ncols=3, handletextpad=0.3)


def _round_up(value: float) -> float:
    """Return the smallest of 5, 10, 20, 50, … that is at least `value`."""
    decade = 10 ** math.floor(math.log10(max(value, 5)))
    return next(step * decade for step in (1, 2, 5, 10) if step * decade >= max(value, 5))


@functools.cache
def _get_network_figure() -> tuple[_ReusableFigure, Line2D, PathCollection]:
    figure = _ReusableFigure((3.4, 3.4), (0.08, 0.08, 0.08, 0.08))
    figure.ax.set_axis_off()
    markers = figure.ax.scatter([], [], linewidths=0.7, animated=True, clip_on=False)
    return figure, figure.add_line(), markers


def render_network(model: Model, key: int, tree_only: bool) -> bytes:
    """Render the network coloured by level, with all edges or, if `tree_only`, parent links."""
    net = model.build(key)
    level = levels(net).level
    if tree_only:
        level_edges = net.edges[level[net.edges[:, 0]] != level[net.edges[:, 1]]]
        children = np.where(
            level[level_edges[:, 0]] > level[level_edges[:, 1]],
            level_edges[:, 0],
            level_edges[:, 1],
        )
        net = Network(edges=level_edges[np.unique(children, return_index=True)[1]], trusted=True)
    xy = compute_layout(net)
    xy = (xy - (xy.min(axis=0) + xy.max(axis=0)) / 2) / np.ptp(xy, axis=0).max()
    figure, lines, markers = _get_network_figure()
    polyline = np.concatenate([xy[net.edges], np.full((len(net.edges), 1, 2), np.nan)], axis=1)
    lines.set_data(*polyline.reshape(-1, 2).T)
    lines.set(
        color=_RED if tree_only else _BLUE, linewidth=np.clip(8 / len(polyline) ** 0.5, 0.2, 0.8)
    )
    order = np.argsort(-level, kind="stable")
    colour_index = np.minimum(level[order], 4)
    markers.set(offsets=xy[order], facecolor=_FILLS[colour_index], edgecolor=_BORDERS[colour_index])
    markers.set_sizes(min(60, 280 / net.nodes**0.5) * np.where(colour_index, 1, 2.2))
    return figure.render_png((-0.51, 0.51), (-0.51, 0.51), [lines, markers])


@functools.cache
def _get_histogram_figure(
    with_list: bool, with_fit: bool
) -> tuple[_ReusableFigure, Line2D, Line2D, Line2D]:
    figure = _create_chart("degree", "nodes", "xy")
    points = figure.add_line(**series(0), linestyle="none", markersize=3.5, markeredgewidth=0)
    fitted = figure.add_line(color=COLOURS[1], linewidth=1.8, label="least squares" * with_fit)
    nominal = figure.add_line(
        color=FOREGROUND, linestyle="--", linewidth=1, label="the list's γ" * with_list
    )
    _add_legend_above(figure)
    return figure, points, fitted, nominal


def render_degree_histogram(
    counts: Ints, fit: LeastSquaresFit | None, nominal: Floats | None
) -> bytes:
    """Render `counts` by degree, `fit`, and a power list's line between the points `nominal`."""
    figure, points, fitted, nominal_line = _get_histogram_figure(
        nominal is not None, fit is not None
    )
    degrees = np.flatnonzero(counts)
    points.set_data(degrees, counts[degrees])
    nominal_line.set_data(([], []) if nominal is None else nominal)
    fitted.set_data([], [])
    if fit:
        ends = np.array([fit.min_degree, degrees[-1]])
        fitted.set_data(ends, fit.height * (ends / fit.min_degree) ** -fit.exponent)
    xlim = 0.9, 1.1 * _round_up(int(degrees[-1]))
    ylim = 0.7, 1.3 * _round_up(int(counts.sum()))
    return figure.render_png(xlim, ylim, [fitted, nominal_line, points])


@functools.cache
def _get_levels_figure() -> tuple[_ReusableFigure, Line2D]:
    figure = _create_chart("level: distance from the root", "nodes")
    for axis in (figure.ax.xaxis, figure.ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    return figure, figure.add_line(color=COLOURS[0], solid_capstyle="butt", snap=False)


def render_level_histogram(counts: Ints) -> bytes:
    """Render the node `counts` by level as a bar chart."""
    figure, bars = _get_levels_figure()
    max_level = _round_up(len(counts) - 1)
    # Each bar is a thick segment of one NaN-separated polyline.
    bars.set_data(np.arange(len(counts)).repeat(3), np.outer(counts, [0, 1, np.nan]).ravel())
    margin = max(0.6, max_level / 50)
    spacing = 72 / _DPI * figure.ax.bbox.width / (max_level + 2 * margin)
    bars.set_linewidth(0.8 * spacing if max_level <= 50 else spacing + 0.4)
    return figure.render_png(
        (-margin, max_level + margin), (0, _round_up(int(counts.max()))), [bars]
    )


@functools.cache
def _get_searches_figure() -> tuple[_ReusableFigure, list[Line2D]]:
    figure = _create_chart("sample, ranked by the power-law search", "looks", "y")
    style = {"linestyle": "none", "markersize": 3, "markeredgewidth": 0}
    names = enumerate(SEARCHES.values())
    groups = [figure.add_line(**series(index), **style, label=name) for index, name in names]
    _add_legend_above(figure)
    return figure, groups


def render_searches(looks: Ints) -> bytes:
    """Render the looks per sample. `looks` has a row for each of the three searches."""
    figure, groups = _get_searches_figure()
    ranked, samples = looks[:, np.lexsort(looks[::-1])], looks.shape[1]
    for group, values in zip(groups, ranked, strict=True):
        group.set_data(np.arange(samples), values)
    ylim = 0.85, 1.15 * _round_up(int(looks.max()))
    return figure.render_png((-2, samples + 1), ylim, groups[::-1])
