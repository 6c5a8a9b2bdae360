import io
import math

import matplotlib
import numpy as np
import pytest
import shapely
from IPython.core.formatters import DisplayFormatter
from matplotlib.figure import Figure
from matplotlib.image import imread

import pgpu
from pgpu import plot
from pgpu.errors import ParameterError
from pgpu.plot.images import render_figure
from pgpu.plot.style import set_log_scale


def get_drawn_segments(ax):
    return np.concatenate([line.get_xydata() for line in ax.lines]).reshape(-1, 3, 2)[:, :2]


def make_path_network(size):
    xy = np.random.RandomState(1).rand(size, 2)
    return pgpu.Network(xy=xy, edges=np.column_stack([np.arange(size - 1), np.arange(1, size)]))


def test_cumulative_degrees_cover_all_the_data_and_the_fit_starts_on_them():
    data = np.random.RandomState(2).zipf(2.5, 2000)
    fit, ax = pgpu.fit_power_law(data, xmin=3), Figure().subplots()
    assert plot.cumulative_degrees(np.bincount(data), ax, fit=fit) is ax
    points, line = (each.get_xydata() for each in ax.lines)
    assert points == pytest.approx(np.array([(k, (data >= k).mean()) for k in np.unique(data)]))
    assert line[0] == pytest.approx(points[2])
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")


@pytest.mark.parametrize("exponent", [1024, -1060])
def test_extreme_float64_coordinates_render_identically(exponent):
    corners = np.array([(-0.75, -0.75), (0.75, 0.75), (0.75, -0.25), (-0.25, 0.75)])

    def render(exponent):
        net = pgpu.Network(xy=np.ldexp(corners, exponent), edges=[(0, 1), (2, 3)])
        ax = plot.network(net, marks=np.ldexp([(0.25, 0.25)], exponent))
        return render_figure(ax.figure, "png", dpi=30)

    assert render(exponent) == render(0)


def test_reference_curves_match_their_formulas():
    ax = plot.max_degree_references([100, 10_000], power_law=(3, 100, 7), m=2)
    power, exponential = (line.get_ydata() for line in ax.lines)
    assert power[[0, -1]] == pytest.approx([7, 70])
    assert exponential[0] == pytest.approx(2 * sum(1 / i for i in range(1, 101)))


def test_angle_density_integrates_to_one():
    (steps,) = plot.angles([5, 1, 0, 2]).patches
    assert steps.get_data().values.sum() * math.tau / 4 == pytest.approx(1)


def test_zoom_clipping_matches_shapely():
    net, window = make_path_network(300), (0.4, 0.5, 0.45, 0.6)
    inside = shapely.clip_by_rect(shapely.linestrings(net.xy[net.edges]), *window)
    shown = get_drawn_segments(plot.network(net, zoom=window))
    assert shown.reshape(-1, 2) == pytest.approx(shapely.get_coordinates(inside))


@pytest.mark.parametrize("zoom", [(0, 0, 1), (1, 0, 0, 1), (0, 0, math.nan, 1), 2, "abcd"])
def test_invalid_zoom_raises_parameter_error(zoom):
    with pytest.raises(ParameterError, match="zoom must be left, bottom, right, top"):
        plot.network(make_path_network(3), zoom=zoom)


def test_dense_network_is_shaded_by_density_without_saturating():
    ax = plot.network(make_path_network(40_000), marks=[(0.5, 0.5)])
    grey = imread(io.BytesIO(render_figure(ax.figure, "png", dpi=50)))[:, :, :3].mean(axis=2)
    assert 0.2 < grey[100:150, 100:150].mean() < grey[15:35, 15:35].mean() < 1


@pytest.mark.parametrize(
    "net",
    [
        pgpu.Network(xy=np.zeros((0, 2)), edges=[]),
        pgpu.Network(xy=[(1e17, 1e17)] * 2, edges=[(0, 1)]),
        pgpu.Network(xy=[(0, 0), (1, 0)], edges=[(0, 1)]),
        pgpu.Network(edges=[(0, 1), (1, 2)]),
    ],
)
def test_degenerate_networks_are_drawn(net):
    assert render_figure(plot.network(net).figure, "png", dpi=30).startswith(b"\x89PNG")


@pytest.mark.parametrize("file_format", ["png", "svg", "pdf"])
def test_rendering_is_deterministic_and_restores_rc_params(file_format):
    before = dict(matplotlib.rcParams.copy())
    first, second = (
        render_figure(plot.measure([1, 2], [3, 4]).figure, file_format, 40) for _ in range(2)
    )
    assert first == second
    assert dict(matplotlib.rcParams.copy()) == before


@pytest.mark.parametrize(
    ("limits", "labels"),
    [
        ((90, 5500), "100 200 500 1000 2000 5000"),
        ((900, 22_000), "10³ 2×10³ 5×10³ 10⁴ 2×10⁴"),
        ((9e-4, 1.1), "10⁻³ 10⁻² 10⁻¹ 10⁰"),
    ],
)
def test_log_axis_uses_one_notation(limits, labels):
    set_log_scale(ax := plot.panels()[1][0])
    ax.set_xlim(limits)
    shown = [
        t.get_text() for t in ax.get_xticklabels() if limits[0] < t.get_position()[0] < limits[1]
    ]
    assert " ".join(shown) == labels


def test_a_notebook_shows_new_axes_and_figures_as_images():
    figure, (ax,) = plot.panels()
    for shown in (figure, plot.legend(plot.measure([1, 2], [3, 4], ax=ax))):
        picture = DisplayFormatter().format(shown)[0]["image/png"]
        assert imread(io.BytesIO(picture)).shape[:2] == (700, 920)
    # User-created axes are left to pyplot; otherwise they would be displayed twice.
    user_axes = plot.measure([1, 2], [3, 4], ax=Figure().subplots())
    assert "image/png" not in DisplayFormatter().format(user_axes)[0]
