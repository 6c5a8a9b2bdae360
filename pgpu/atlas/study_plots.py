"""The figures of the studies."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from pgpu.plot.charts import measure
from pgpu.plot.style import (
    COLOURS,
    FOREGROUND,
    Style,
    add_legend_below,
    legend,
    panels,
    series,
    set_log_scale,
    set_panel_title,
)
from pgpu.runtime.arrays import Floats, Ints

_SCATTER_STYLE: Style = {"linestyle": "none", "markersize": 3, "markeredgewidth": 0}
_LOOKS_LABEL = "mean looks of the power-law search"


def plot_power_list(quotas: Ints) -> Figure:
    figure, (ax,) = panels()
    ax.plot(*np.unique(quotas, return_counts=True), **series(0), **_SCATTER_STYLE)
    set_log_scale(ax)
    ax.set(xlabel="degree quota", ylabel="nodes")
    return figure


def plot_bag_searches(families: Mapping[str, Floats]) -> Figure:
    """Plot `families`, each an array of two rows: sizes and mean looks."""
    figure, (pooled, by_family) = panels(2)
    pooled.plot(*np.concatenate(list(families.values()), axis=1), **series(0), **_SCATTER_STYLE)
    for index, (name, points) in enumerate(families.items()):
        dashes = "--" if index % 2 else "-"
        by_family.plot(
            *points, dashes, **series(index // 2, label=name), markersize=3.2, linewidth=1
        )
    add_legend_below(by_family)
    for ax, name in (pooled, "Pooled"), (by_family, "By family"):
        set_log_scale(ax)
        set_panel_title(ax, name)
        ax.set(xlabel="nodes N", ylabel=_LOOKS_LABEL)
    return figure


def plot_class_searches(selections: Mapping[str, Mapping[str, Sequence[float]]]) -> Figure:
    """Plot a panel for each of `selections`, which maps classes to their datasets' mean looks."""
    figure, axes = panels(len(selections), size=(5.2, 3.3))
    for ax, (name, classes) in zip(axes, selections.items(), strict=True):
        for index, looks in enumerate(classes.values()):
            offsets = np.linspace(-0.42, 0.42, len(looks) + 2)[1:-1]
            ax.plot(index + offsets, np.sort(looks), **series(index), **_SCATTER_STYLE)
        set_log_scale(ax, "y")
        set_panel_title(ax, name)
        ax.set_xticks(range(len(classes)), list(classes), fontsize=9, rotation=45)
        ax.set(xlim=(-0.6, len(classes) - 0.4), ylabel=_LOOKS_LABEL)
    return figure


def plot_ranked_searches(means: Mapping[str, Floats]) -> Figure:
    """Plot `means`, each search's mean looks per graph, ranked by the first search."""
    figure, axes = panels(2)
    order = np.lexsort(list(means.values())[::-1])
    set_log_scale(axes[1])
    for ax, scale in zip(axes, ("Linear", "Log-log"), strict=True):
        for index, (name, looks) in enumerate(means.items()):
            ranks = np.arange(len(order)) + 1
            ax.plot(
                ranks, looks[order], **series(index), **_SCATTER_STYLE, label=name, zorder=5 - index
            )
        set_panel_title(ax, scale)
        legend(ax, loc="upper left")
        ax.set(xlabel="graph, ranked by the power-law search", ylabel="mean looks")
    return figure


def plot_small_worlds(probabilities: Floats, clustering: Floats, path: Floats) -> Figure:
    """Plot `clustering` and `path` relative to P = 0. Each has a row for SmW+ and one for SmW-."""
    figure, axes = panels(2)
    names = [f"{quantity}, SmW{sign}" for quantity in ("clustering", "path") for sign in "+-"]
    set_log_scale(axes[1], "x")
    for ax, scale, location in zip(
        axes, ("Linear", "Log-X"), ("upper right", "lower left"), strict=True
    ):
        for index, (name, values) in enumerate(zip(names, [*clustering, *path], strict=True)):
            ax.plot(probabilities, values, **series(index), **_SCATTER_STYLE, label=name)
        set_panel_title(ax, scale)
        legend(ax, loc=location, markerscale=2)
        ax.set(xlabel="probability P of a shortcut", ylabel="relative to P = 0", ylim=(0, 1.1))
    return figure


def plot_planar_searches(
    chi: Sequence[float], curves: Mapping[str, Floats], baselines: Mapping[str, Sequence[float]]
) -> Figure:
    """Plot a panel for each of `curves`, an array of two rows: means and standard deviations.

    `baselines` maps each reference dataset to its mean in each panel.
    """
    figure, axes = panels(len(curves), 2, (4.6, 3))
    dashes = ("--", "-.", ":", (0, (7, 2)))
    for panel, (ax, (name, (mean, deviation))) in enumerate(zip(axes, curves.items(), strict=True)):
        measure(chi, mean, deviation, ax, color=FOREGROUND, label="planar growth")
        for index, (baseline, values) in enumerate(baselines.items()):
            ax.axhline(values[panel], color=COLOURS[index], linestyle=dashes[index], label=baseline)
        set_panel_title(ax, name)
        set_log_scale(ax, "y")
        ax.set(xlabel="χ", ylabel="hops" if panel == len(curves) - 1 else "mean looks")
        add_legend_below(ax)
    return figure
