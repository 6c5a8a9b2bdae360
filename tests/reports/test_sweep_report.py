import html
import math
import re

import numpy as np
import pytest

import pgpu
from pgpu import Apollonian, Bag, NoGrowth, PlanarGrowth
from pgpu.errors import PgpuError
from pgpu.measures import MEASURES, get_measure
from pgpu.plot.style import COLOURS
from pgpu.reports import charts
from pgpu.reports.numbers import format_with_error
from pgpu.reports.page import Badge, Heading, Link, Picture, Table, Text, write_page
from pgpu.reports.sweep import regenerate_report, write_report


@pytest.fixture
def figures(monkeypatch):
    """Record every figure that is rendered for a page."""
    recorded, render = [], charts._render_pdfs
    monkeypatch.setattr(charts, "_render_pdfs", lambda f, b: recorded.append(f) or render(f, b))
    return recorded


def sweep_and_report(models, directory, measures=("clustering",), replicates=2):
    results = pgpu.sweep(models, replicates, measures=measures, device="cpu")
    return results, write_report(results, directory).read_text(encoding="utf-8")


def test_all_text_is_html_escaped(tmp_path):
    markup = '"><script>{{ 1 + 1 }}'
    cells = [markup, Link(markup, markup), [Badge(markup, markup)]]
    blocks = [
        Heading(markup, markup),
        Text(cells),
        Table([markup], [cells], markup),
        Picture(markup, markup),
    ]
    page = write_page(tmp_path / "page.html", markup, blocks, [Link(markup, markup)]).read_text()
    assert "<script" not in page
    assert page.count("&#34;&gt;&lt;script&gt;{{ 1 + 1 }}") == 23


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (2.8567, 0.0146, "2.857 ± 0.015"),
        (-0.0591, 0.004, "−0.059 ± 0.004"),
        (2320.4, 31.0, "2,320 ± 31"),
        (3_456_789_012.0, 161_119_242.0, "3,460,000,000 ± 160,000,000"),
        (-0.0001, 0.05, "0.00 ± 0.05"),
        (0.49612, math.nan, "0.4961"),
        (None, None, "–"),
    ],
)
def test_numbers_are_rounded_to_their_error(value, error, text):
    assert format_with_error(value, error) == text


def test_each_measure_is_drawn_against_each_axis(tmp_path, figures):
    along_m = [PlanarGrowth(200, m) for m in (1.5, 2, 3)]
    results, page = sweep_and_report([*along_m, PlanarGrowth(200, 2, chi=1)], tmp_path)
    panels = {(ax.get_xlabel(), ax.get_ylabel()): ax for figure in figures for ax in figure.axes}
    measures = ("max degree", "clustering")
    assert {labels for labels in panels if "α" not in labels[1]} == {
        ("degree k", "P(K ≥ k)"),
        *((x, y) for x in "mχ" for y in measures),
    }
    ((line, _, (bars,)),) = panels["m", "clustering"].containers
    summary = results.select(along_m).summary
    assert list(line.get_ydata()) == list(summary.clustering_mean)
    assert [(b[1, 1] - b[0, 1]) / 2 for b in bars.get_segments()] == pytest.approx(
        list(summary.clustering_se)
    )
    assert all(url.startswith("data:") for url in re.findall(r'src="([^"]*)"', page))


def test_report_handles_mixed_models_missing_fits_and_infinite_parameters(tmp_path, figures):
    models = [Apollonian(100, beta) for beta in (-math.inf, 0, math.inf)]
    models += [NoGrowth(20), PlanarGrowth(100), PlanarGrowth(300), Bag(100)]
    _, page = sweep_and_report(models, tmp_path, ("angles",), replicates=1)
    assert page.count('<h2 id="model-') == 4
    assert "no fit: a fit needs 50 degrees" in page
    axes = [ax for figure in figures for ax in figure.axes]
    beta = next(ax for ax in axes if ax.get_xlabel() == "β")
    assert [tick.get_text() for tick in beta.get_xticklabels()] == ["−∞", "0", "∞"]
    size = next(ax for ax in axes if (ax.get_xlabel(), ax.get_ylabel()) == ("n", "max degree"))
    assert "exponential, 2·Hₙ" in [text.get_text() for text in size.get_legend().get_texts()]


def test_large_sweep_is_fully_tabulated_and_subsampled_in_figures(tmp_path):
    models = [PlanarGrowth(n, 1 + k / 10, chi=1) for n in range(50, 63) for k in range(10)]
    _, page = sweep_and_report(models, tmp_path, (), replicates=1)
    assert page.count("<tr><td") == 2 * 130 + 2 * 10  # Fits, means, and two laws for each m.
    assert "10 of the 130 points are shown" in page
    assert "12 of the 13 lines are shown" in page


def test_isolated_points_are_drawn_unconnected(tmp_path, figures):
    sweep_and_report([PlanarGrowth(100, 1.5), PlanarGrowth(200, 3)], tmp_path)
    ax = next(ax for figure in figures for ax in figure.axes if ax.get_ylabel() == "clustering")
    assert list(ax.lines[0].get_xdata()) == [100, 200]
    assert ax.lines[0].get_linestyle() == "None"


def extract_captions(page):
    return " ".join(re.findall("<figcaption>(.*?)<span", page))


def test_captions_describe_only_the_markers_drawn(tmp_path, figures):
    _, page = sweep_and_report(
        [PlanarGrowth(300, m, chi=1) for m in (1, 2)], tmp_path, replicates=1
    )
    assert "plausible for the degrees at 0 of 2 points" in page
    assert not [line for line in figures[0].axes[0].lines if line.get_linestyle() == "--"]
    assert not [ax for figure in figures for ax in figure.axes if "α" in ax.get_ylabel()]
    assert re.findall("</span></td>(.*)</tr>", page) == ['<td class="short">–</td>' * 5] * 2
    assert not re.search("dashed|ring|zeros|Hₙ", extract_captions(page))
    _, page = sweep_and_report([Bag(5000, k) for k in (1, 2)], tmp_path)
    assert "plausible for the degrees at 2 of 2 points" in page
    assert "dashed" in extract_captions(page)
    assert "left out" not in extract_captions(page)


def test_a_sampled_value_is_marked_and_its_symbols_are_defined(tmp_path, figures):
    models = [PlanarGrowth(n, 1, chi=1) for n in (100, 26_000)]
    _, page = sweep_and_report(models, tmp_path, ["path_length"], replicates=1)
    ax = next(ax for figure in figures for ax in figure.axes if ax.get_ylabel() == "path length")
    assert list(ax.lines[-1].get_xdata()) == [26_000]
    assert "A ring marks an estimate" in extract_captions(page)
    assert page.count(">~") == 1
    assert "Hₙ = 1 + 1/2" in extract_captions(page)
    assert {"m", "χ", "α", "xmin", "path length"} <= set(re.findall("<dt>(.*?)</dt>", page))


def test_long_line_is_subsampled(tmp_path, figures, monkeypatch):
    monkeypatch.setattr("pgpu.reports.sweep.MAX_TABLE_ROWS", 50)
    _, page = sweep_and_report([Bag(n) for n in range(10, 310)], tmp_path, (), replicates=1)
    ax = next(ax for figure in figures for ax in figure.axes if ax.get_xlabel() == "n")
    assert len(ax.lines[0].get_xdata()) == 100
    assert ax.lines[0].get_xdata()[[0, -1]].tolist() == [10, 309]
    assert "at most 100 of its points" in page
    assert "the first 50 points" in page


def test_repeated_commands_are_listed_once(tmp_path):
    for n in 30, 40, 30:
        pgpu.sweep(Bag(n), 1, out=tmp_path, measures=(), device="cpu")
    (lines,) = re.findall("<code>(.*)</code>", (tmp_path / "report.html").read_text("utf-8"), re.S)
    assert re.findall(r"--n (\d+)", lines) == ["40", "30"]


def test_every_built_in_measure_on_a_page_is_defined():
    columns = [column for name in MEASURES for column in get_measure(name).columns]
    assert [c.name for c in columns if c.plotted and c.averaged and not c.about] == []


def test_report_command_regenerates_an_identical_page(tmp_path, run_pgpu):
    pgpu.sweep(PlanarGrowth(100), 2, out=tmp_path / "s", measures=(), device="cpu")
    page = tmp_path / "s" / "report.html"
    before = page.read_bytes()
    page.unlink()
    assert run_pgpu("report", "s").returncode == 0
    assert page.read_bytes() == before


def test_directory_without_a_sweep_raises(tmp_path):
    with pytest.raises(PgpuError, match="holds no sweep"):
        regenerate_report(tmp_path)
    assert not list(tmp_path.iterdir())


def test_captions_describe_weighted_means_and_sampled_orders(tmp_path):
    _, page = sweep_and_report([Bag(100), Bag(200)], tmp_path, ("by_degree", "robustness"))
    assert "is pooled over the replicates" in page
    assert "mean over the replicates" not in page
    assert "an estimate from a sample." in page
    assert "sample of nodes" not in page


def test_opening_reports_a_peak_between_the_ends(tmp_path):
    def height(net):
        return {20: 1.0, 30: 7.0, 40: 1.0}[net.nodes]

    _, page = sweep_and_report([Bag(n) for n in (20, 30, 40)], tmp_path, [height], replicates=1)
    assert "from 1 to 1 (with a peak of 7 at n = 30)" in page


def test_several_models_open_with_one_table_and_one_figure(tmp_path, figures):
    models = [model(n) for model in (PlanarGrowth, Apollonian, Bag) for n in (100, 200)]
    results, page = sweep_and_report(models, tmp_path)
    first_section = html.unescape(page.split("<h2")[1])
    assert (first_section.count("<table>"), first_section.count("<img")) == (1, 1)
    for model in models[1::2]:
        row = results.summary_row(model)
        expected = format_with_error(row["clustering_mean"], row["clustering_se"])
        assert re.search(f">{model.name}</a>.*>{expected}<", first_section)
    legend = figures[0].axes[0].get_legend()
    assert [t.get_text().split(":")[0] for t in legend.texts] == ["planar", "apollonian", "bag"]
    assert re.sub("(?s)<details>.*?</details>", "", page).count("<img") == 1


def test_twelve_series_have_distinct_colours_and_a_legend_in_each_panel(tmp_path, figures):
    models = [PlanarGrowth(n, 1 + k / 6, chi=1) for n in (30, 60) for k in range(12)]
    sweep_and_report(models, tmp_path, replicates=1)
    panels = [ax for figure in figures for ax in figure.axes if ax.get_xlabel() == "n"]
    assert panels
    for ax in panels:
        lines = [container[0] for container in ax.containers]
        assert len({line.get_color() for line in lines}) == 12
        assert len({line.get_marker() for line in lines}) == 12
        assert len(ax.get_legend().texts) >= 12
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in COLOURS])
    distances = np.linalg.norm(channels[:, None] - channels, axis=2)
    assert distances[np.triu_indices(12, 1)].min() > 60


def test_no_report_keeps_the_tables_and_deletes_a_stale_report(tmp_path, run_pgpu):
    directory = tmp_path / "s"
    pgpu.sweep(Bag(50), 1, out=directory, measures=(), device="cpu", report=False)
    assert not list(directory.glob("[rf][ei][pg]*"))
    assert regenerate_report(directory).exists()
    options = "--model bag --n 60 --replicates 1 --measures degrees --device cpu --out s"
    process = run_pgpu("sweep", *options.split(), "--no-report")
    assert process.returncode == 0, process.stderr
    assert not re.search("report.html|figures/", process.stdout)
    assert not [*directory.glob("report.html"), *directory.glob("figures/[!.]*")]
    assert (directory / "summary.csv").read_text().count("\nbag,") == 2
