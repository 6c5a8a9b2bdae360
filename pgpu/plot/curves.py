"""Plots of the measures' distributions and curves: of one network, or pooled over a sweep.

Measure modules import Numba, so each is imported only by the function that plots it.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pgpu.errors import ParameterError
from pgpu.measures.base import Curve
from pgpu.measures.pooling import PooledCurve, compute_log_histogram, pool_curve
from pgpu.plot.style import StyleValue, get_or_create_axes, series, set_log_scale
from pgpu.runtime.validation import validate_choice

if TYPE_CHECKING:
    from pgpu.measures.by_degree import ByDegree
    from pgpu.measures.robustness import Robustness

_MAX_MARKERS = 30  # A longer joined curve has a few markers, which identify its series.
MAX_CURVE_POINTS = 2000  # A longer curve is subsampled evenly.


def find_drawable_indices(pooled: PooledCurve) -> np.ndarray:
    """Return the indices of the points that are finite, and positive on logarithmic axes."""
    mask, log = np.isfinite(pooled.mean), pooled.curve.log
    mask &= ((pooled.x > 0) | ("x" not in log)) & ((pooled.mean > 0) | ("y" not in log))
    return np.flatnonzero(mask)


def curve(pooled: PooledCurve, ax: Axes | None = None, **style: StyleValue) -> Axes:
    """Plot a pooled curve of a sweep, with ± one standard error between replicates.

    Logarithmic axes omit zeros. A curve of more than 2,000 points is subsampled evenly.

    Parameters
    ----------
    pooled : PooledCurve
        From `Results.curve`.
    ax : Axes, optional
        Where to draw; by default on a new figure.
    **style
        For Matplotlib's `plot`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pgpu
    >>> model = pgpu.PlanarGrowth(n=300)
    >>> results = pgpu.sweep(model, 3, measures="by_degree")
    >>> pgpu.plot.curve(results.curve(model, "clustering_by_degree")).get_ylabel()
    'clustering C(k)'
    """
    if not isinstance(pooled, PooledCurve):
        raise _make_argument_error("pooled", pooled, "the result of Results.curve")
    ax, declaration, indices = get_or_create_axes(ax), pooled.curve, find_drawable_indices(pooled)
    if len(indices) > MAX_CURVE_POINTS:
        spacing = np.geomspace if "x" in declaration.log else np.linspace
        numbers = np.unique(spacing(1, len(indices), MAX_CURVE_POINTS).round()).astype(int)
        indices = indices[numbers - 1]
    x, y, error = pooled.x[indices], pooled.mean[indices], pooled.error[indices]
    plot_style = series(0, linewidth=1.2, markersize=3.6, markeredgewidth=0) | style
    if not declaration.joined:
        plot_style.setdefault("linestyle", "none")
    elif len(x) > _MAX_MARKERS:
        plot_style.setdefault("markevery", 0.12)
    colour = ax.plot(x, y, **plot_style)[0].get_color()
    # Clamp the lower bound, since y - error may be zero or negative on a logarithmic axis.
    low, high = np.maximum(y - error, y / 3) if "y" in declaration.log else y - error, y + error
    if declaration.joined and len(x) > _MAX_MARKERS:
        ax.fill_between(x, low, high, color=colour, alpha=0.25, linewidth=0)
    else:
        has_error = np.isfinite(error)
        ax.vlines(
            x[has_error], low[has_error], high[has_error], colors=[colour], linewidth=0.7, alpha=0.6
        )
    if len(x):
        set_log_scale(
            ax, "".join(k for k in declaration.log if getattr(ax, f"get_{k}scale")() != "log")
        )
        if "x" not in declaration.log and (x % 1 == 0).all():
            integer_locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
            ax.xaxis.set_major_locator(integer_locator)
    ax.set_xlabel(declaration.x_label, parse_math=False)
    ax.set_ylabel(declaration.y_label or declaration.name.replace("_", " "), parse_math=False)
    return ax


def _make_argument_error(name: str, value: object, expected: str) -> ParameterError:
    hint = "; use plot.curve for a sweep's pooled curve" * isinstance(value, PooledCurve)
    return ParameterError(name, f"must be {expected}, got a {type(value).__name__}{hint}")


def _validate_nonnegative_vector(name: str, value: ArrayLike, example: str) -> np.ndarray:
    """Return `value` as a 1-D array of non-negative numbers, or raise a `ParameterError`."""
    array = np.asarray(value)
    if array.ndim != 1 or array.dtype.kind not in "iuf" or not (array >= 0).all():
        raise _make_argument_error(name, value, f"numbers of 0 or more, such as {example}")
    return array


def _plot_single_array(
    declaration: Curve, array: np.ndarray, ax: Axes | None, style: dict[str, StyleValue]
) -> Axes:
    return curve(pool_curve(declaration, [array]), ax, **style)


def betweenness(by_node: ArrayLike, ax: Axes | None = None, **style: StyleValue) -> Axes:
    """Plot the fraction of nodes whose betweenness is b or more, on logarithmic axes.

    Parameters
    ----------
    by_node : array_like
        From `pgpu.betweenness`.
    ax, **style
        As for `curve`, which plots the same quantity for a sweep.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.plot.betweenness(pgpu.betweenness(pgpu.grow(pgpu.PlanarGrowth(n=300)))).get_ylabel()
    'P(B ≥ b)'
    """
    from pgpu.measures.betweenness.measure import DISTRIBUTION

    values = _validate_nonnegative_vector("by_node", by_node, "pgpu.betweenness(net)")
    return _plot_single_array(DISTRIBUTION, compute_log_histogram(values), ax, style)


def lengths(by_edge: ArrayLike, ax: Axes | None = None, **style: StyleValue) -> Axes:
    """Plot the fraction of edges whose length is ℓ or more, on logarithmic axes.

    Parameters
    ----------
    by_edge : array_like
        A network's `lengths`.
    ax, **style
        As for `curve`, which plots the same quantity for a sweep.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.plot.lengths(pgpu.grow(pgpu.PlanarGrowth(n=300)).lengths).get_xlabel()
    'edge length ℓ'
    """
    from pgpu.measures.lengths import LENGTH_DISTRIBUTION

    values = _validate_nonnegative_vector("by_edge", by_edge, "net.lengths")
    return _plot_single_array(LENGTH_DISTRIBUTION, compute_log_histogram(values), ax, style)


def cores(by_node: ArrayLike, ax: Axes | None = None, **style: StyleValue) -> Axes:
    """Plot the fraction of nodes in each k-shell, on a logarithmic axis.

    Parameters
    ----------
    by_node : array_like of int
        From `pgpu.cores`.
    ax, **style
        As for `curve`, which plots the same quantity for a sweep.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.plot.cores([2, 2, 2, 1]).lines[0].get_ydata().tolist()
    [0.25, 0.75]
    """
    from pgpu.measures.cores import SHELL_SIZES

    values = _validate_nonnegative_vector("by_node", by_node, "pgpu.cores(net)")
    return _plot_single_array(SHELL_SIZES, np.bincount(values), ax, style)


def by_degree(
    found: "ByDegree", name: str = "clustering", ax: Axes | None = None, **style: StyleValue
) -> Axes:
    """Plot a mean over the nodes of each degree, on logarithmic axes.

    Parameters
    ----------
    found : ByDegree
        From `pgpu.by_degree`.
    name : "clustering", "neighbour_degree" or "strength", default "clustering"
    ax, **style
        As for `curve`, which plots the same quantity for a sweep.

    Examples
    --------
    >>> import pgpu
    >>> means = pgpu.by_degree(pgpu.grow(pgpu.PlanarGrowth(n=300)))
    >>> pgpu.plot.by_degree(means, "strength").get_ylabel()
    'strength s(k)'
    """
    from pgpu.measures.by_degree import CURVES, ByDegree

    if not isinstance(found, ByDegree):
        raise _make_argument_error("found", found, "the result of pgpu.by_degree")
    return _plot_single_array(
        CURVES[validate_choice("name", name, CURVES)], found.to_curve_array(name), ax, style
    )


def robustness(
    found: "Robustness", ax: Axes | None = None, *, log: bool = False, **style: StyleValue
) -> Axes:
    """Plot the largest component against the nodes removed, both as fractions of all nodes.

    Parameters
    ----------
    found : Robustness
        From `pgpu.robustness`.
    log : bool, optional
        Whether the x axis is logarithmic, which shows an early collapse under removal by degree.
    ax, **style
        As for `curve`, which plots the same quantity for a sweep.

    Examples
    --------
    >>> import pgpu
    >>> net = pgpu.grow(pgpu.PlanarGrowth(n=300))
    >>> ax = pgpu.plot.robustness(pgpu.robustness(net), label="at random")
    >>> ax = pgpu.plot.robustness(pgpu.robustness(net, "degree"), ax, color="red")
    """
    from pgpu.measures.robustness import Robustness, make_removal_curve

    if not isinstance(found, Robustness):
        raise _make_argument_error("found", found, "the result of pgpu.robustness")
    node_count = len(found.order)
    declaration = replace(make_removal_curve(steps=node_count), log="x" * log)
    return _plot_single_array(declaration, found.largest / node_count, ax, style)
