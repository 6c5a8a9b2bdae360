"""Plots that test an exponent: against xmin, and across sizes."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pgpu.plot.style import COLOURS, Style, StyleValue, get_or_create_axes, set_log_scale

if TYPE_CHECKING:
    import pandas as pd


def alpha_by_xmin(
    table: "pd.DataFrame", ax: Axes | None = None, *, chosen: int | None = None, **style: StyleValue
) -> Axes:
    """Plot the fitted α against xmin, in a band of ± `alpha_sigma`. A true power law levels off.

    Parameters
    ----------
    table : pandas.DataFrame
        From `Results.alpha_by_xmin`, for one point.
    ax : Axes, optional
        Where to draw; by default on a new figure.
    chosen : int, optional
        The xmin to highlight with a marker.
    **style
        For Matplotlib's `plot`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pgpu
    >>> results = pgpu.sweep(model := pgpu.Bag(n=1000), 3, measures=[])
    >>> ax = pgpu.plot.alpha_by_xmin(results.alpha_by_xmin(model), chosen=results.fit(model).xmin)
    >>> ax.get_xlabel()
    'xmin'
    """
    ax = get_or_create_axes(ax)
    xmin, alpha, sigma = (np.asarray(table[k], float) for k in ("xmin", "alpha", "alpha_sigma"))
    # An xmin absent from the table selects the same tail as the next larger degree in it.
    marked = [] if chosen is None else np.flatnonzero(xmin >= chosen)[:1].tolist()
    plot_style: Style = {
        "color": COLOURS[0],
        "marker": "o",
        "markersize": 5,
        "linewidth": 1,
    } | style
    ax.plot(xmin, alpha, markevery=marked, **plot_style)
    band = np.r_[xmin, xmin[::-1]], np.r_[alpha - sigma, (alpha + sigma)[::-1]]
    ax.fill(*band, color=plot_style["color"], alpha=0.15, linewidth=0)
    if ax.get_xscale() != "log":
        set_log_scale(ax, "x")
    ax.set(xlabel="xmin", ylabel="α from xmin up")
    return ax


def collapse(
    histogram: ArrayLike,
    alpha: float,
    cutoff: float,
    ax: Axes | None = None,
    *,
    shift: float = 0,
    **style: StyleValue,
) -> Axes:
    """Plot P(K ≥ k) divided by that of a power law, against k / `cutoff`.

    If the degrees follow that law up to a cut-off, the tails of all sizes fall on one curve.

    Parameters
    ----------
    histogram : array_like
        The number of nodes of each degree, starting at degree 0.
    alpha : float
        The exponent, which should be the same for every size.
    cutoff : float
        The scale of the largest degree at this size.
    ax : Axes, optional
        Where to draw; by default on a new figure.
    shift : float, optional
        For the shifted law, (k + shift)^−α.
    **style
        For Matplotlib's `plot`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy, pgpu
    >>> degrees = pgpu.grow(pgpu.Apollonian(n=10_000, beta=0)).degrees
    >>> ax = pgpu.plot.collapse(numpy.bincount(degrees), alpha=3, cutoff=10_000**0.5)
    """
    ax = get_or_create_axes(ax)
    counts = np.asarray(histogram)
    degrees = np.flatnonzero(counts)
    degrees = degrees[(degrees > 0) & (degrees + shift > 0.5)]
    fractions = counts[::-1].cumsum()[::-1][degrees] / counts.sum()
    # The sum of k^−α from k upward is approximately the integral from k − ½.
    rescaled = fractions * (degrees + shift - 0.5) ** (alpha - 1)
    plot_style: Style = {"color": COLOURS[0], "linewidth": 1.1} | style
    ax.plot(degrees / cutoff, rescaled, **plot_style)
    set_log_scale(ax)
    ax.set(xlabel="k / cut-off", ylabel="P(K ≥ k) / power law")
    return ax
