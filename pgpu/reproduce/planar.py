"""Planar growth and its reference cases: Figures 1, 2 and 4, and the initial network."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pgpu import plot
from pgpu.models.apollonian.model import Apollonian
from pgpu.models.no_growth.model import NoGrowth
from pgpu.models.planar.model import PlanarGrowth
from pgpu.pipeline.planning.request import Request
from pgpu.plot.style import StyleValue, set_panel_title
from pgpu.reports.common_blocks import HARMONIC_DEFINITION
from pgpu.reproduce.checks import Check, check_number, check_statement
from pgpu.reproduce.main_results import BOTH_NEEDED, CROSSOVER, SCALE_FREE
from pgpu.reproduce.study import (
    Part,
    PartFigure,
    PartOutput,
    Scale,
    SizedModel,
    Study,
    list_size_series,
)


def make_reference_cases(scale: Scale) -> dict[str, SizedModel]:
    """Return planar growth at m = 2, and its variants without planarity and without growth."""
    return {
        "planar growth": PlanarGrowth(scale.planar),
        "no planarity": PlanarGrowth(scale.planar, chi=1),
        "no growth": NoGrowth(scale.no_growth),
    }


def list_reference_cases_by_size(scale: Scale) -> list[SizedModel]:
    """Return every reference case at every size."""
    return [
        point for model in make_reference_cases(scale).values() for point in list_size_series(model)
    ]


def plot_against_size(
    ax: Axes, study: Study, model: SizedModel, column: str, **style: StyleValue
) -> None:
    """Plot the mean and standard deviation of `column` for `model` at each size."""
    points = list_size_series(model)
    mean, sd = study.get_mean_and_sd(points, column)
    plot.measure([point.n for point in points], mean, sd, ax, **style)


def draw_reference_curves(ax: Axes, study: Study) -> Sequence[Line2D]:
    """Draw both max-degree curves, scaling the power law by least squares on the logarithms."""
    points = list_size_series(PlanarGrowth(study.scale.planar))
    sizes, means = [point.n for point in points], study.get_mean_and_sd(points, "max_degree")[0]
    size, degree = np.exp(np.log([sizes, means]).mean(axis=1))
    law = (study.get_fit(points[-1]).alpha, size, degree)
    return plot.max_degree_references(sizes, ax, power_law=law, m=2).lines[-2:]


def _check_curve(what: str, study: Study, model: SizedModel, curve: Line2D) -> Check:
    points = list_size_series(model)
    mean, sd = study.get_mean_and_sd(points, "max_degree")
    expected = np.exp(
        np.interp(np.log([p.n for p in points]), *np.log(np.asarray(curve.get_data())))
    )
    is_close, ratios = abs(mean - expected) <= 2 * sd, mean / expected
    ours = f"{ratios.min():.2f} to {ratios.max():.2f} times the curve"
    test = "the curve is within 2 standard deviations of the mean at every size"
    return check_statement(what, "matches", ours, is_close.all(), test)


def check_no_planarity(study: Study) -> Check:
    """Check the degree distribution at χ = 1, which Figures 2 and 6 both show."""
    model = make_reference_cases(study.scale)["no planarity"]
    check = study.check_shape("degrees, no planarity (χ = 1)", model, power_law=False)
    return check.as_evidence_for(BOTH_NEEDED, CROSSOVER)


def _request_starts(scale: Scale) -> list[Request]:
    return [Request(PlanarGrowth(1, m), scale.starts, ()) for m in (2, 3)]


def _build_start(study: Study) -> PartOutput:
    yield f"The mean degree of the ten starting nodes, over {study.scale.starts:,} starts."
    for m, published in (2, "3.99"), (3, "4.2"):
        # n = 1 gives the initial network plus one node, which adds exactly m edges.
        edges, sd = study.get_mean_and_sd([PlanarGrowth(1, m)], "edges")[:, 0].tolist()
        what = f"mean degree of the start, m = {m}"
        yield replace(
            check_number(what, published, (edges - m) / 5, sd / 5, study.scale.starts),
            any_size=True,
        )


def _build_figure1(study: Study) -> PartOutput:
    net = study.grow_network(PlanarGrowth(500))
    figure, axes = plot.panels(5, 3, (3.1, 3.3), (0.1, 0.1, 0.1, 0.3))
    for ax, letter, n in zip(axes, "abcde", (0, 50, 100, 250, 500), strict=True):
        plot.network(net.at_size(n + 10), ax, zoom=(0, 0, 1, 1))
        set_panel_title(ax, f"({letter}) n = {n}")
    yield PartFigure(
        figure,
        "One planar network with m = 2 as it grows from its ten starting nodes. Within a panel, a "
        "node's area is in proportion to its degree.",
    )


def _build_figure2(study: Study) -> PartOutput:
    cases, apollonian = make_reference_cases(study.scale), Apollonian(study.scale.apollonian)
    figure, (left, right) = plot.panels(2, size=(5.4, 4.2))
    for index, (name, model) in enumerate((cases | {"Apollonian": apollonian}).items()):
        style = plot.series(index) | (study.get_fit_keywords(model) if model == apollonian else {})
        label = f"{name}, n = {model.parameters['n']:,}"
        plot.cumulative_degrees(study.get_histogram(model), left, label=label, **style)
        if not isinstance(model, Apollonian):
            plot_against_size(
                right, study, model, "max_degree", label=name, linestyle="none", **style
            )
    power_curve, exponential_curve = draw_reference_curves(right, study)
    for ax, text, location in (left, "(a)", "upper right"), (right, "(b)", "upper left"):
        set_panel_title(ax, text)
        plot.legend(ax, loc=location, handletextpad=0.3, borderaxespad=0)
    yield PartFigure(
        figure,
        "(a) The share of nodes of degree k or more, pooled over the networks, with the fit to "
        "Apollonian growth dashed. (b) The largest degree, as mean and standard deviation. The "
        "dashed curve is n^(1/(α − 1)), scaled to the planar means; the dotted one is m·Hₙ, "
        f"which exponential degrees would give, where {HARMONIC_DEFINITION}.",
    )
    planar = cases["planar growth"]
    yield study.check_exponent("α, planar growth", "2.83 ± 0.01", planar)
    yield study.check_exponent("α, Apollonian growth", "2.77 ± 0.01", apollonian)
    yield study.check_shape("degrees, planar growth", planar, True).as_evidence_for(SCALE_FREE)
    yield check_no_planarity(study)
    yield study.check_shape("degrees, no growth", cases["no growth"], False).as_evidence_for(
        BOTH_NEEDED
    )
    yield study.check_shape("degrees, Apollonian growth", apollonian, True)
    what = "max degree of planar growth, and the power law"
    yield _check_curve(what, study, planar, power_curve).as_evidence_for(SCALE_FREE)
    what = "max degree with no planarity, and m·Hₙ"
    yield _check_curve(what, study, cases["no planarity"], exponential_curve)


def _find_peaks(fractions: np.ndarray) -> list[str]:
    """Return those of 0, π and 2π whose density is 20% above that at π/6 to either side."""
    peaks, step = [], len(fractions) // 12
    for name, index in ("0", 0), ("π", len(fractions) // 2), ("2π", len(fractions) - 1):
        neighbours = [fractions[i] for i in (index - step, index + step) if 0 <= i < len(fractions)]
        peaks += [name] * bool(
            fractions[max(index - 1, 0) : index + 1].max() > 1.2 * max(neighbours)
        )
    return peaks


def _check_angles(
    planar: np.ndarray, no_planarity: np.ndarray, no_growth: np.ndarray
) -> PartOutput:
    test = "a peak stands a fifth above the angles π/6 to either side"
    for name, fractions, claimed in [
        ("planar growth", planar, "0, π, 2π"),
        ("no planarity", no_planarity, "0"),
    ]:
        peaks = ", ".join(_find_peaks(fractions))
        yield check_statement(
            f"peaks of the angles, {name}", claimed, peaks or "none", peaks == claimed, test
        )
    peak_bin = int(planar.argmax())
    ours = f"bin {peak_bin + 1} of {len(planar)}"
    yield check_statement(
        "largest peak, planar growth", "at 0", ours, peak_bin == 0, "the first bin is fullest"
    )
    coarse = no_planarity.reshape(12, -1).sum(axis=1)
    rises = [f"{math.tau * i / 12:.1f}" for i in range(5, 12) if coarse[i] > coarse[i - 1]]
    ours = f"rises at ω = {', '.join(rises)}" if rises else "none"
    test = "beyond 3π/4, some bin of width π/6 is fuller than the one before"
    yield check_statement(
        "bump at wide angles, no planarity", "a small bump", ours, bool(rises), test
    )
    planar_distance, no_planarity_distance = (
        abs(no_growth - other).sum() / 2 for other in (planar, no_planarity)
    )
    ours = (
        f"{planar_distance:.3f} from planar growth, {no_planarity_distance:.3f} from no planarity"
    )
    test = "in total variation, it is less than half as far from planar growth"
    yield check_statement(
        "angles, no growth",
        "like planar growth",
        ours,
        planar_distance < no_planarity_distance / 2,
        test,
    )


def _build_figure4(study: Study) -> PartOutput:
    figure, axes = plot.panels(6, 3, (3.5, 3.4), (0.75, 0.55, 0.2, 0.3))
    all_fractions = []
    for index, (name, model) in enumerate(make_reference_cases(study.scale).items()):
        side = 0.01 if name == "no planarity" else 0.35
        low, high = 0.5 - side / 2, 0.5 + side / 2
        plot.network(study.grow_network(model), axes[index], zoom=(low, low, high, high))
        set_panel_title(axes[index], f"({'abc'[index]}) {name}, {side} × {side}")
        counts = study.get_histogram(model, "angle_histogram")
        plot.angles(counts, axes[index + 3], color=plot.series(index)["color"])
        set_panel_title(axes[index + 3], f"({'def'[index]}) {name}")
        all_fractions.append(counts / counts.sum())
    yield PartFigure(
        figure,
        "(a) to (c) A patch at the centre of one network of each kind, with m = 2. (d) to (f) The "
        "angles between successive edges around a node, pooled over the networks.",
    )
    yield from _check_angles(*all_fractions)


START = Part("The start", _request_starts, _build_start)
FIGURE1 = Part(
    "Figure 1: a network as it grows",
    lambda s: s.build_requests([PlanarGrowth(500)]),
    _build_figure1,
)
FIGURE2 = Part(
    "Figure 2: degrees, with and without growth and planarity",
    lambda s: s.build_requests([*list_reference_cases_by_size(s), Apollonian(s.apollonian)]),
    _build_figure2,
)
FIGURE4 = Part(
    "Figure 4: angles",
    lambda s: s.build_requests(make_reference_cases(s).values(), "angles"),
    _build_figure4,
)
