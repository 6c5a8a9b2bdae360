"""Plots of distributions and of measures."""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pgpu.plot.style import (
    COLOURS,
    FOREGROUND,
    Style,
    StyleValue,
    get_or_create_axes,
    series,
    set_log_scale,
)

if TYPE_CHECKING:
    from pgpu.fitting.power_law import PowerLawFit

_MAX_MARKERS = 120


def cumulative_degrees(
    histogram: ArrayLike,
    ax: Axes | None = None,
    *,
    fit: "PowerLawFit | None" = None,
    fit_label: str = "",
    **style: StyleValue,
) -> Axes:
    """Plot P(K ≥ k) over all the data, on logarithmic axes.

    Parameters
    ----------
    histogram : array_like
        The number of nodes of each degree, starting at degree 0.
    ax : Axes, optional
        Where to draw; by default on a new figure.
    fit : PowerLawFit, optional
        Adds its power law as a dashed line, from xmin to the largest degree.
    fit_label : str, optional
        The legend label of that line. An unlabelled line takes the colour of the data.
    **style
        For Matplotlib's `plot`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy, pgpu
    >>> degrees = pgpu.grow(pgpu.PlanarGrowth(n=1000)).degrees
    >>> ax = pgpu.plot.cumulative_degrees(numpy.bincount(degrees), fit=pgpu.fit_power_law(degrees))
    >>> ax.get_ylabel()
    'P(K ≥ k)'
    """
    ax = get_or_create_axes(ax)
    counts = np.asarray(histogram)
    degrees = np.flatnonzero(counts[1:]) + 1
    fractions = counts[::-1].cumsum()[::-1][degrees] / counts.sum()
    if len(degrees) > _MAX_MARKERS:
        # Subsample evenly along the curve, omitting markers that would overlap.
        arc_length = np.log(degrees / fractions)
        steps = np.round(
            _MAX_MARKERS * (arc_length - arc_length[0]) / (arc_length[-1] - arc_length[0])
        )
        indices = np.union1d(np.unique(steps, return_index=True)[1], [len(degrees) - 1])
        degrees, fractions = degrees[indices], fractions[indices]
    plot_style = series(0, linestyle="none", markersize=3.6, markeredgewidth=0) | style
    ax.plot(degrees, fractions, **plot_style)
    if not len(degrees):  # With no edges, the logarithmic axes would have no range.
        ax.update_datalim([(1, 1)])
    if fit is not None:
        fit_degrees = np.unique(np.geomspace(fit.xmin, degrees[-1], 24).round())
        fit_fractions = fit.compute_survival(fit_degrees) * fit.n_tail / counts.sum()
        colour = FOREGROUND if fit_label else plot_style["color"]
        ax.plot(
            fit_degrees, fit_fractions, "--", color=colour, linewidth=0.9, label=fit_label, zorder=3
        )
    if ax.get_xscale() != "log" or ax.get_yscale() != "log":
        set_log_scale(ax)
    ax.set_xlabel("degree k")
    ax.set_ylabel("P(K ≥ k)")
    return ax


def measure(
    x: ArrayLike,
    mean: ArrayLike,
    spread: ArrayLike | None = None,
    ax: Axes | None = None,
    **style: StyleValue,
) -> Axes:
    """Plot a measure against a parameter.

    Parameters
    ----------
    x, mean : array_like
        The parameter and the measure at each point.
    spread : array_like, optional
        The half-length of the error bar at each point.
    ax : Axes, optional
        Where to draw; by default on a new figure.
    **style
        For Matplotlib's `errorbar`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pgpu
    >>> ax = pgpu.plot.measure([0, 0.5, 1], [0.49, 0.12, 0.01], [0.02, 0.01, 0.01])
    >>> labels = ax.set(xlabel="χ", ylabel="my measure")
    """
    ax = get_or_create_axes(ax)
    plot_style = series(0, markersize=4, linewidth=1, elinewidth=0.8, capsize=2) | style
    errors = None if spread is None else np.nan_to_num(np.asarray(spread, float))
    ax.errorbar(x, np.asarray(mean, float), errors, **plot_style)
    return ax


def max_degree_references(
    sizes: Collection[float],
    ax: Axes | None = None,
    *,
    power_law: tuple[float, float, float] | None = None,
    m: float | None = None,
) -> Axes:
    """Plot the paper's two curves of the largest degree against n.

    Parameters
    ----------
    sizes : sequence of float
        The curves span the range of these values of n.
    ax : Axes, optional
        Where to draw; by default on a new figure.
    power_law : (α, n, k), optional
        Draws n^(1/(α − 1)), scaled to pass through degree k at size n.
    m : float, optional
        Draws m·Hₙ, the expected maximum of exponential degrees with m edges per node.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pgpu
    >>> ax = pgpu.plot.max_degree_references([100, 10_000], power_law=(3, 100, 20), m=2)
    >>> [line.get_label() for line in ax.lines]
    ['power law, α = 3.00', 'exponential, 2·Hₙ']
    """
    ax = get_or_create_axes(ax)
    n = np.geomspace(min(sizes), max(sizes), 40)
    if power_law is not None:
        alpha, size, degree = power_law
        curve = degree * (n / size) ** (1 / (alpha - 1))
        ax.plot(n, curve, "--", color=FOREGROUND, linewidth=1, label=f"power law, α = {alpha:.2f}")
    if m is not None:
        harmonic = np.log(n + 0.5) + np.euler_gamma + 1 / (24 * (n + 0.5) ** 2)
        ax.plot(
            n, m * harmonic, ":", color=FOREGROUND, linewidth=1.3, label=f"exponential, {m:g}·Hₙ"
        )
    set_log_scale(ax)
    ax.set(xlabel="n", ylabel="max degree")
    return ax


def angles(histogram: ArrayLike, ax: Axes | None = None, **style: StyleValue) -> Axes:
    """Plot the density of the angles between successive edges.

    Parameters
    ----------
    histogram : array_like
        Counts in equal bins over 0…2π, such as a sweep's `angle_histogram`.
    ax : Axes, optional
        Where to draw; by default on a new figure.
    **style
        For Matplotlib's `stairs`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy, pgpu
    >>> radians = pgpu.angles(pgpu.grow(pgpu.PlanarGrowth(n=300)))
    >>> ax = pgpu.plot.angles(numpy.histogram(radians, 72, (0, 2 * numpy.pi))[0])
    """
    ax = get_or_create_axes(ax)
    counts = np.asarray(histogram, float)
    density = counts * len(counts) / (math.tau * max(counts.sum(), 1))
    bins = np.linspace(0, math.tau, len(counts) + 1)
    plot_style: Style = {"fill": True, "color": COLOURS[0]} | style
    ax.stairs(density, bins, **plot_style)
    ax.set_xticks(np.linspace(0, math.tau, 5), ["0", "π/2", "π", "3π/2", "2π"])
    ax.set(xlim=(-0.03, math.tau + 0.03), xlabel="angle ω (radians)", ylabel="probability density")
    return ax
