"""Apollonian growth and its extremes: Figures 8 and 9, the deterministic network, and β < 0."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from pgpu import plot
from pgpu.models.apollonian.model import Apollonian
from pgpu.pipeline.planning.request import Request
from pgpu.plot.style import COLOURS, FOREGROUND, set_panel_title
from pgpu.reproduce.checks import check_number, check_statement
from pgpu.reproduce.study import Part, PartFigure, PartOutput, Scale, Study

_TWO_NODES = Apollonian(2, trisect=True)
_BRANCH_STYLE = {"arrowstyle": "-", "color": FOREGROUND, "shrinkA": 11, "shrinkB": 12}


def compute_degree_spectrum(generations: int) -> np.ndarray:
    """Return the exact degree histogram of the deterministic network after `generations`."""
    counts = np.zeros(3 * 2 ** (generations - 1) + 1, np.int64)
    ages = np.arange(generations)
    counts[3 * 2**ages] = 3 ** ages[::-1]
    counts[2**generations + 1] += 3  # The three corners of the initial triangle.
    return counts


def _make_deterministic_model(scale: Scale) -> Apollonian:
    return Apollonian((3**scale.generations - 1) // 2, math.inf, trisect=True)


def _make_high_beta_model(scale: Scale) -> Apollonian:
    return Apollonian(scale.weighted, 100, trisect=True)


def _draw_label(ax: Axes, xy: tuple[float, float], text: str, colour: str = "") -> None:
    """Draw `text` in a circle for a node, or in a square of `colour` for a face."""
    box = {"boxstyle": "square" if colour else "circle", "facecolor": colour or "white"}
    ax.text(*xy, text, ha="center", va="center", fontsize=11, bbox=box | {"edgecolor": FOREGROUND})


def _build_figure8(study: Study) -> PartOutput:
    net = study.grow_network(_TWO_NODES)
    xy, split = net.positions(), sorted(net.edges[-3:].min(axis=1).tolist())
    faces = [[a, b, 3] for a, b in ((0, 1), (1, 2), (0, 2)) if [a, b, 3] != split]
    faces += [[*np.delete(split, i), 4] for i in range(3)]
    root, inner, leaves = (0, 2), (1, 1), [(-1, 1), (0, 1), (0.2, 0), (1, 0), (1.8, 0)]
    figure, (left, right) = plot.panels(2, size=(4.2, 3.7), margins=(0.1, 0.1, 0.1, 0.3))
    for index, (face, leaf, name) in enumerate(zip(faces, leaves, "ABCDE", strict=True)):
        tint = f"{COLOURS[index]}77"
        left.fill(*xy[face].T, facecolor=tint, edgecolor=FOREGROUND)
        left.annotate(name, tuple(xy[face].mean(axis=0)), ha="center", va="center", fontsize=11)
        right.annotate("", leaf, root if index < 2 else inner, arrowprops=_BRANCH_STYLE)
        _draw_label(right, leaf, name, tint)
    right.annotate("", inner, root, arrowprops=_BRANCH_STYLE)
    for name, node, position in ("1", 3, root), ("2", 4, inner):
        _draw_label(left, tuple(xy[node]), name)
        _draw_label(right, position, name)
    left.set_aspect("equal")
    right.set(xlim=(-1.4, 2.2), ylim=(-0.3, 2.3))
    for ax, text in (left, "(a)"), (right, "(b)"):
        ax.set_axis_off()
        set_panel_title(ax, text)
    yield PartFigure(
        figure,
        "(a) Apollonian growth after two nodes, and (b) the same as a ternary tree. Each node "
        "splits a face in three, so the nodes are the tree's branch points and the faces A to E "
        "are its leaves.",
    )


def _build_figure9(study: Study) -> PartOutput:
    model = _make_high_beta_model(study.scale)
    generations = round(math.log(2 * model.n + 1, 3))
    observed, exact = study.get_histogram(model), compute_degree_spectrum(generations)
    label = f"β = 100, trisected, n = {model.n:,}"
    ax = plot.panels(size=(5.6, 4.2))[1][0]
    plot.cumulative_degrees(
        observed, ax, color=FOREGROUND, label=label, **study.get_fit_keywords(model)
    )
    ring_style = plot.series(
        1, marker="o", markerfacecolor="none", markeredgewidth=1.2, markersize=8
    )
    label = f"deterministic, n = {exact.sum() - 3:,}"
    plot.cumulative_degrees(exact, ax, label=label, **ring_style)
    plot.legend(ax, loc="upper right")
    yield PartFigure(
        ax.figure,
        "The share of nodes of degree k or more when large faces are strongly favoured and "
        "trisected. The dashed line is the likeliest power law, which cannot follow the steps. "
        "Rings follow the formula for the deterministic Apollonian network nearest in size.",
    )
    yield study.check_exponent("α, β = 100 with trisection", "2.85 ± 0.01", model)
    ratios = [
        observed[k:].sum() / observed.sum() / (exact[k:].sum() / exact.sum())
        for k in exact.nonzero()[0]
    ]
    ours, meets_lower_bound = f"{min(ratios):.2f} to {max(ratios):.2f} times", min(ratios) > 1 / 1.5
    test = "at each of its degrees, P(K ≥ k) is within a factor of 1.5"
    what = "the steps, and the deterministic network's"
    yield check_statement(
        what, "match closely", ours, meets_lower_bound and max(ratios) < 1.5, test
    )


def _build_deterministic(study: Study) -> PartOutput:
    model, generations = _make_deterministic_model(study.scale), study.scale.generations
    observed, exact = study.get_histogram(model), compute_degree_spectrum(generations)
    yield f"One network of n = {model.n:,}, in which the largest face is always trisected."
    is_equal = np.array_equal(observed, exact)
    ours = f"{'equal' if is_equal else 'not equal'} in its {np.count_nonzero(exact)} degrees"
    check = check_statement(
        "degree spectrum", "equals the formula", ours, is_equal, "every count is equal"
    )
    yield replace(check, any_size=True)
    steps = np.flatnonzero(observed)[:4]
    slope = np.polyfit(np.log(steps), np.log(observed[steps]), 1)[0]
    check = check_number("α, from the counts at the first four steps", "2.585", 1 - float(slope), 0)
    yield replace(check, any_size=True)


def _list_beta_sign_models(scale: Scale) -> list[Apollonian]:
    return [Apollonian(scale.planar, beta) for beta in (-1, 0, 1)]


def _build_negative_beta(study: Study) -> PartOutput:
    ax, models = plot.panels()[1][0], _list_beta_sign_models(study.scale)
    for index, model in enumerate(models):
        label = f"β = {model.beta:g}".replace("-", "−")
        plot.cumulative_degrees(study.get_histogram(model), ax, label=label, **plot.series(index))
    plot.legend(ax, loc="upper right")
    yield PartFigure(
        ax.figure,
        f"The share of nodes of degree k or more in Apollonian growth at n = {models[0].n:,}. At "
        "β = −1 the small faces are favoured. The paper names no value of β, and shows no figure.",
    )
    yield study.check_shape("degrees, β = −1", models[0], power_law=False)


FIGURE8 = Part(
    "Figure 8: a triangulation as a tree", lambda s: s.build_requests([_TWO_NODES]), _build_figure8
)
FIGURE9 = Part(
    "Figure 9: towards the deterministic network",
    lambda s: s.build_requests([_make_high_beta_model(s)]),
    _build_figure9,
)
DETERMINISTIC = Part(
    "The deterministic Apollonian network",
    lambda s: [Request(_make_deterministic_model(s), 1, ())],
    _build_deterministic,
)
NEGATIVE_BETA = Part(
    "Negative β", lambda s: s.build_requests(_list_beta_sign_models(s)), _build_negative_beta
)
