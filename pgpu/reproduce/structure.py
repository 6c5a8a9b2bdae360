"""Path length, clustering and assortativity of planar growth: Figure 3 and section 3.1."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from pgpu import plot
from pgpu.models.planar.model import PlanarGrowth
from pgpu.plot.style import set_log_scale, set_panel_title
from pgpu.reproduce import main_results
from pgpu.reproduce.checks import check_linear, check_monotonic, check_statement
from pgpu.reproduce.planar import (
    list_reference_cases_by_size,
    make_reference_cases,
    plot_against_size,
)
from pgpu.reproduce.study import (
    PAPER,
    Part,
    PartFigure,
    PartOutput,
    Scale,
    SizedModel,
    Study,
    list_size_series,
)

_SMALL_WORLD_MEASURES = ("path_length", "clustering")


def list_m_models(scale: Scale) -> list[PlanarGrowth]:
    """Return the models of Table 1, with m from 1 to 3."""
    return [PlanarGrowth(scale.planar, m) for m in (1, 1.5, 2, 2.5, 3)]


def _plot_small_world(study: Study, cases: Mapping[str, SizedModel]) -> Figure:
    figure, axes = plot.panels(2)
    for ax, letter, column in zip(axes, "ab", _SMALL_WORLD_MEASURES, strict=True):
        for index, (name, model) in enumerate(cases.items()):
            plot_against_size(ax, study, model, column, label=name, **plot.series(index))
        set_log_scale(ax, "x")
        ax.set(xlabel="n", ylabel=column.replace("_", " "))
        set_panel_title(ax, f"({letter})")
        plot.legend(ax, loc="best")
    axes[1].set_ylim(bottom=-0.02)
    return figure


def _check_small_world(study: Study, model: PlanarGrowth) -> PartOutput:
    points, label = list_size_series(model), f"m = {model.m:g}"
    log_sizes = np.log([point.n for point in points])
    lengths = study.get_mean_and_sd(points, "path_length")[0]
    path_check = check_linear(
        f"path length against ln n, {label}", "roughly linear", log_sizes, lengths
    )
    clustering = study.get_summary_row(model)["clustering_mean"]
    baseline = 2 * model.m / model.nodes
    ours = f"{clustering:.3f}, or {clustering / baseline:,.0f} times a random graph's"
    test = "at the largest size, it is over 100 times a random graph's"
    clustering_check = check_statement(
        f"clustering, {label}", "high", ours, clustering > 100 * baseline, test
    )
    yield from (
        check.as_evidence_for(main_results.SMALL_WORLD) for check in (path_check, clustering_check)
    )


def _build_figure3(study: Study) -> PartOutput:
    yield PartFigure(
        _plot_small_world(study, make_reference_cases(study.scale)),
        "(a) Path length and (b) clustering against size at m = 2, as mean and standard deviation. "
        "Networks without growth are mostly in pieces; their path length is over connected pairs.",
    )
    yield from _check_small_world(study, PlanarGrowth(study.scale.planar))


def _build_small_world(study: Study) -> PartOutput:
    cases = {f"m = {model.m:g}": model for model in list_m_models(study.scale)[2:]}
    yield PartFigure(
        _plot_small_world(study, cases),
        "(a) Path length and (b) clustering of planar growth for m ≥ 2, as mean and standard "
        "deviation. The paper states these results without showing them.",
    )
    for model in cases.values():
        yield from _check_small_world(study, model)


def _build_assortativity(study: Study) -> PartOutput:
    points = list_m_models(study.scale)
    m, (mean, sd) = [point.m for point in points], study.get_mean_and_sd(points, "assortativity")
    ax = plot.measure(m, mean, sd, label=f"pgpu, n = {study.scale.planar:,}")
    style = plot.series(1, linestyle="none", markerfacecolor="white")
    label = f"the paper, n = {PAPER.planar:,}"
    plot.measure([1, 3], [-0.029, -0.066], [0.006, 0.002], ax, label=label, **style)
    ax.set(xlabel="m", ylabel="assortativity", xticks=m)
    plot.legend(ax, loc="best")
    yield PartFigure(
        ax.figure,
        "The assortativity of planar growth, as mean and standard deviation, with the two values "
        "that the paper quotes.",
    )
    for model, published in (points[0], "-0.029 ± 0.006"), (points[-1], "-0.066 ± 0.002"):
        yield study.check_mean(f"assortativity, m = {model.m:g}", published, model, "assortativity")
    yield check_monotonic("assortativity as m rises", mean, rising=False)
    yield check_linear("assortativity against m", "roughly linear", m, mean)


FIGURE3 = Part(
    "Figure 3: path length and clustering",
    lambda s: s.build_requests(list_reference_cases_by_size(s), *_SMALL_WORLD_MEASURES),
    _build_figure3,
)
SMALL_WORLD = Part(
    "Small worlds for m ≥ 2",
    lambda s: s.build_requests(
        [point for model in list_m_models(s)[2:] for point in list_size_series(model)],
        *_SMALL_WORLD_MEASURES,
    ),
    _build_small_world,
)
ASSORTATIVITY = Part(
    "Assortativity against m",
    lambda s: s.build_requests(list_m_models(s), "assortativity"),
    _build_assortativity,
)
