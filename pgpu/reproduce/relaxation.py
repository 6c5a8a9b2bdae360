"""Allowing crossings with probability χ: Figures 5, 6 and 7."""

import numpy as np

from pgpu import plot
from pgpu.models.planar.model import PlanarGrowth
from pgpu.plot.style import Style, set_log_scale, set_panel_title
from pgpu.reports.common_blocks import HARMONIC_DEFINITION
from pgpu.reports.numbers import format_with_error
from pgpu.reproduce.checks import check_linear, check_monotonic, check_statement
from pgpu.reproduce.main_results import CROSSOVER
from pgpu.reproduce.planar import check_no_planarity, draw_reference_curves, plot_against_size
from pgpu.reproduce.study import Part, PartFigure, PartOutput, Scale, Study, list_size_series


def list_chi_models(scale: Scale) -> list[PlanarGrowth]:
    """Return the models of Table 3, with χ from 0 to 1."""
    return [PlanarGrowth(scale.planar, chi=tenths / 10) for tenths in range(11)]


def _list_crossing_models(scale: Scale) -> list[PlanarGrowth]:
    return [PlanarGrowth(scale.planar, chi=0.01), *list_chi_models(scale)[1:]]


def _build_figure5(study: Study) -> PartOutput:
    points = _list_crossing_models(study.scale)
    chi = [point.chi for point in points]
    mean, sd = study.get_mean_and_sd(points, "crossings_per_edge")
    ax = plot.measure(chi, mean, sd)
    set_log_scale(ax, "y")
    ax.set(xlabel="crossing probability χ", ylabel="crossings per edge")
    yield PartFigure(
        ax.figure,
        "Crossings per edge at m = 2, as mean and standard deviation. The first point is χ = 0.01, "
        "since there are no crossings at χ = 0.",
    )
    yield study.check_mean("edges of a network, χ = 0.5", "20020", points[5], "edges")
    what = "logarithm of the crossings, χ = 0.1 to 0.9"
    yield check_linear(what, "roughly linear", chi[1:-1], np.log(mean[1:-1]))
    *steps, last = mean[2:] / mean[1:-1]
    ours = f"{last:.0f}-fold, after steps of at most {max(steps):.1f}-fold"
    test = "the last step is over twice any other"
    yield check_statement(
        "crossings beyond χ = 0.9", "a far steeper rise", ours, last > 2 * max(steps), test
    )


def _build_figure6(study: Study) -> PartOutput:
    points = list_chi_models(study.scale)
    figure, (left, right) = plot.panels(2, size=(5.4, 4.2))
    for index, model in enumerate(points):
        style: Style = plot.graded(index, len(points)) | {"label": f"χ = {model.chi:g}"}
        fit = {} if model.chi else study.get_fit_keywords(model)
        plot.cumulative_degrees(study.get_histogram(model), left, **style | fit)
        plot_against_size(right, study, model, "max_degree", capsize=0, elinewidth=0.5, **style)
    draw_reference_curves(right, study)
    set_panel_title(left, "(a)")
    set_panel_title(right, "(b)")
    plot.legend(left, loc="lower left")
    right.set_ylim(top=2 * right.get_ylim()[1])  # Leave room for the legend.
    plot.legend(right, loc="upper left", ncols=2)
    yield PartFigure(
        figure,
        "(a) The share of nodes of degree k or more at each χ, with the fit at χ = 0 dashed. (b) "
        "The largest degree against size, as mean and standard deviation, "
        f"with the reference curves of Figure 2, in which {HARMONIC_DEFINITION}.",
    )
    for model in points[7:-1]:
        yield study.check_shape(f"degrees, χ = {model.chi:g}", model, power_law=model.chi <= 0.7)
    yield check_no_planarity(study)
    max_degrees = study.get_mean_and_sd(points, "max_degree")[0]
    yield check_monotonic("max degree as χ rises", max_degrees, rising=False).as_evidence_for(
        CROSSOVER
    )


def _build_figure7(study: Study) -> PartOutput:
    points = list_chi_models(study.scale)
    figure, axes = plot.panels(2)
    means = []
    for ax, letter, column in zip(axes, "ab", ("assortativity", "clustering"), strict=True):
        mean, sd = study.get_mean_and_sd(points, column)
        ax.axhline(0, color="0.8", linewidth=0.6)
        plot.measure([point.chi for point in points], mean, sd, ax)
        ax.set(xlabel="crossing probability χ", ylabel=column)
        set_panel_title(ax, f"({letter})")
        means.append(mean)
    yield PartFigure(
        figure, "(a) Assortativity and (b) clustering at m = 2, as mean and standard deviation."
    )
    assortativity, clustering = means
    yield check_monotonic("assortativity as χ rises", assortativity, rising=True)
    first, last = assortativity[[0, -1]]
    ours = f"{format_with_error(first)} and {format_with_error(last)}"
    claimed = "negative, then positive"
    yield check_statement(
        "assortativity at χ = 0 and 1", claimed, ours, first < 0 < last, "the signs are these"
    )
    yield study.check_mean("clustering, χ = 0", "0.49", points[0], "clustering")
    yield check_monotonic("clustering as χ rises", clustering, rising=False)
    last, test = clustering[-1], "it is below 0.01"
    yield check_statement("clustering, χ = 1", "negligible", f"{last:.4f}", last < 0.01, test)


FIGURE5 = Part(
    "Figure 5: crossings",
    lambda s: s.build_requests(_list_crossing_models(s), "crossings"),
    _build_figure5,
)
FIGURE6 = Part(
    "Figure 6: degrees as planarity is relaxed",
    lambda s: s.build_requests(
        point for model in list_chi_models(s) for point in list_size_series(model)
    ),
    _build_figure6,
)
FIGURE7 = Part(
    "Figure 7: assortativity and clustering as planarity is relaxed",
    lambda s: s.build_requests(list_chi_models(s), "assortativity", "clustering"),
    _build_figure7,
)
