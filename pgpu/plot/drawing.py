"""Draw a network in the plane."""

import math
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike

from pgpu.errors import ParameterError
from pgpu.graph.geodesy import wrap_longitudes
from pgpu.graph.network import Graph, as_network, get_edge_segments
from pgpu.plot.layout import compute_layout
from pgpu.plot.style import COLOURS, FOREGROUND, panels
from pgpu.runtime.arrays import Floats

type Window = tuple[float, float, float, float]  # Left, bottom, right, top.

# Above these counts, lines and markers overlap illegibly, render slowly and make large files.
_MAX_SEGMENTS = 30_000
_MAX_MARKERS = 12_000
# Coordinates with a larger exponent are rescaled: Matplotlib's limits overflow or underflow there.
_MAX_BINARY_EXPONENT = 500


def network(
    net: Graph,
    ax: Axes | None = None,
    *,
    zoom: Window | None = None,
    marks: ArrayLike | None = None,
    xy: ArrayLike | None = None,
) -> Axes:
    """Draw a network, with nodes whose area grows with their degree.

    With over 30,000 edges in view, the drawing is an image shaded by the density of edges.

    Parameters
    ----------
    net : Network, networkx.Graph or igraph.Graph
    ax : Axes, optional
        Where to draw; by default on a new figure.
    zoom : (left, bottom, right, top), optional
        The window to show.
    marks : array_like, shape (points, 2), optional
        Points to highlight, such as crossings.
    xy : array_like, shape (nodes, 2), optional
        Positions that override `net.xy`. If both are missing, a layout is computed.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pgpu
    >>> ax = pgpu.plot.network(pgpu.grow(pgpu.PlanarGrowth(n=300)), zoom=(0, 0, 0.5, 0.5))
    >>> ax.figure.savefig("corner.png")
    """
    net = as_network(net).drop_z()
    marks = None if marks is None else np.asarray(marks, float)
    if xy is None and net.xy is None:
        xy = compute_layout(net)
    if xy is None and not net.blurred:
        vertices, endpoints, _ = get_edge_segments(net)
        if net.geographic and zoom is None and len(vertices):
            marks = None if marks is None else wrap_longitudes(marks, vertices)
            vertices = wrap_longitudes(vertices, vertices)
    else:
        vertices, endpoints = np.asarray(net.xy if xy is None else xy, float), net.edges
    exponent = math.frexp(np.abs(vertices).max(initial=0))[1]
    if zoom is None and abs(exponent) > _MAX_BINARY_EXPONENT:
        vertices = np.ldexp(vertices, -exponent)
        marks = None if marks is None else np.ldexp(marks, -exponent)
    points = vertices[: net.nodes]
    window = _compute_bounding_window(vertices) if zoom is None else validate_window(zoom)
    if ax is None:
        ax = panels(size=(7, 7), margins=(0.1, 0.1, 0.1, 0.1))[1][0]
    draw_segments(ax, vertices[endpoints], window)
    inside = np.flatnonzero(((points >= window[:2]) & (points <= window[2:])).all(axis=1))
    if 0 < len(inside) <= _MAX_MARKERS:
        area_per_degree = min(_get_short_side_points(ax) ** 2 / (250 * len(inside)), 4)
        areas = np.minimum(area_per_degree * np.maximum(net.degrees[inside], 1), 150)
        x, y = points[inside].T
        ax.scatter(x, y, areas, color=COLOURS[0], linewidths=0, zorder=3, clip_on=False)
    if marks is not None and len(marks):
        ax.plot(
            *marks.T,
            "x",
            color=COLOURS[1],
            markersize=np.clip(60 / math.sqrt(len(marks)), 1, 6),
            markeredgewidth=np.clip(15 / math.sqrt(len(marks)), 0.3, 1.3),
            rasterized=len(marks) > _MAX_MARKERS,
            zorder=4,
        )
    ax.set(xlim=window[::2], ylim=window[1::2], aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set(visible=zoom is not None, color="0.6", linewidth=0.6)
    return ax


def validate_window(zoom: Iterable[float | str]) -> Window:
    """Return `zoom` as four floats, or raise a `ParameterError`."""
    problem = f"must be left, bottom, right, top with left < right and bottom < top, got {zoom}"
    try:
        left, bottom, right, top = map(float, zoom)
    except (TypeError, ValueError):
        raise ParameterError("zoom", problem) from None
    if not (0 < right - left < math.inf and 0 < top - bottom < math.inf):
        raise ParameterError("zoom", problem)
    return left, bottom, right, top


def draw_segments(ax: Axes, segments: Floats, window: Window) -> None:
    """Draw `segments`, of shape (segments, 2 endpoints, 2 coordinates), clipped to `window`."""
    low, size = np.array(window[:2]), np.subtract(window[2:], window[:2])
    clipped = _clip_to_unit_square((segments - low) / size)
    if len(clipped) > _MAX_SEGMENTS:
        from pgpu.plot.density import compute_density_image

        colormap = LinearSegmentedColormap.from_list("ink", ["white", "#5B8FB9", FOREGROUND])
        extent = (window[0], window[2], window[1], window[3])
        image = compute_density_image(clipped, size[1] / size[0])
        ax.imshow(image, colormap, vmin=0, vmax=1, origin="lower", extent=extent)
        return
    # Choose the line width so that the lines cover about a fifth of the axes.
    length = np.hypot(*(clipped[:, 1] - clipped[:, 0]).T).sum()
    width = np.clip(0.2 * _get_short_side_points(ax) / max(length, 1), 0.02, 0.7)
    # A NaN-separated polyline renders several times faster than a collection; Agg limits its size.
    polyline = np.concatenate([clipped * size + low, np.full((len(clipped), 1, 2), np.nan)], axis=1)
    for start in range(0, len(polyline), 2000):
        ax.plot(*polyline[start : start + 2000].reshape(-1, 2).T, color=FOREGROUND, linewidth=width)


def _get_short_side_points(ax: Axes) -> float:
    """Return the length of the shorter side of `ax`, in points."""
    return 72 * min(ax.bbox.size) / ax.figure.dpi


def _compute_bounding_window(points: Floats) -> Window:
    if not len(points):
        return 0, 0, 1, 1
    low, high = points.min(axis=0), points.max(axis=0)
    margin = 0.02 * (high - low).max() or max(1, np.abs(low).max())
    return low[0] - margin, low[1] - margin, high[0] + margin, high[1] + margin


def _clip_to_unit_square(segments: Floats) -> Floats:
    """Clip `segments` to the unit square, dropping those outside it."""
    if not len(segments) or (segments.min() >= 0 and segments.max() <= 1):
        return segments
    start, direction = segments[:, 0], segments[:, 1] - segments[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        at_zero, at_one = -start / direction, (1 - start) / direction
    t_enter = np.maximum(np.maximum(*np.minimum(at_zero, at_one).T), 0)
    t_exit = np.minimum(np.minimum(*np.maximum(at_zero, at_one).T), 1)
    is_visible = t_enter < t_exit
    t = np.column_stack([t_enter[is_visible], t_exit[is_visible]])
    return start[is_visible, None] + t[:, :, None] * direction[is_visible, None]
