import re

import numpy as np
import pytest
from scipy import special

import pgpu
from pgpu.reports.charts import Chart
from pgpu.reports.numbers import format_with_error
from pgpu.reports.page import Table
from pgpu.reports.scaling import build_scaling_section, describe_growth, fit_size_series


def build_scaling_blocks(models, replicates, measures=()):
    results = pgpu.sweep(models, replicates, measures=measures, device="cpu")
    rows = {model: results.summary_row(model) for model in results.models}
    series = fit_size_series(results, rows)
    return [*describe_growth(series), *build_scaling_section(results, rows, series)]


def parse_cell(cell):
    return float(cell.partition(" ±")[0].replace("−", "-"))


def test_preferential_attachment_max_degree_scales_as_sqrt_n():
    blocks = build_scaling_blocks(
        [pgpu.Bag(n, bias=1e-9) for n in (300, 1000, 3000, 10_000)], 20, ["path_length"]
    )
    (table,) = (block for block in blocks if isinstance(block, Table))
    rows = {tuple(row[:2]): dict(zip(table.header, row, strict=True)) for row in table.rows}
    power, logarithm = rows["max degree", "a Nᵇ"], rows["max degree", "a + b ln N"]
    assert parse_cell(power["b"]) == pytest.approx(0.5, abs=0.05)
    assert parse_cell(power["implied α"]) == pytest.approx(3, abs=0.2)
    assert parse_cell(power["misfit"]) < 4 < parse_cell(logarithm["misfit"])
    assert (power["of the two"].text, logarithm["of the two"]) == ("nearer", "")
    assert ("path length", "a + b ln N") in rows
    assert [b.name for b in blocks if isinstance(b, Chart)] == ["growth", "residuals", "collapse"]
    assert f"max degree grows as N^({power['b']})" in blocks[0]


def test_two_sizes_give_no_section():
    assert not build_scaling_blocks([pgpu.Bag(n, k) for n in (100, 200) for k in (1, 2, 3)], 2)


@pytest.mark.parametrize("replicates", [1, 3])
def test_only_a_power_law_has_a_collapse_or_an_implied_exponent(replicates):
    models = [pgpu.PlanarGrowth(n, chi=chi) for n in (1, 300, 5000) for chi in (0, 1)]
    blocks = build_scaling_blocks(models, replicates)
    growth, _, collapse = (block for block in blocks if isinstance(block, Chart))
    assert ("bars" in growth.caption) == (replicates > 1)
    assert [ax.get_title("left")[:6] for ax in collapse.figure.axes] == ["χ = 0:"]
    assert [row[-1] for row in blocks[-1].rows if row[0] == "χ = 1"] == ["–", "–"]
    assert blocks[1].startswith("χ = 1: max degree")
    assert "α" not in blocks[1]


def test_close_sizes_mark_neither_law():
    blocks = build_scaling_blocks([pgpu.Bag(n) for n in (200, 300, 450)], 20)
    assert "cannot tell" in blocks[1]
    assert [row[-2:] for row in blocks[-1].rows] == [["undecided", "–"]] * 2


def test_shifted_power_law_collapses_to_a_horizontal_line():
    weights = np.r_[0, (np.arange(1, 200) + 5.0) ** -3, special.zeta(3, 205)]
    (line,) = pgpu.plot.collapse(weights, 3, cutoff=100, shift=5).lines
    assert line.get_xdata()[[0, -1]] == pytest.approx([0.01, 2])
    assert np.ptp(np.log(line.get_ydata())) < 0.01


def test_report_opens_with_the_laws_and_the_percolation_threshold(tmp_path):
    lattices = [pgpu.Delaunay(n) for n in (250, 500, 1000, 2000, 4000)]
    bags = [pgpu.Bag(n) for n in (250, 500, 1000, 2000, 4000)]
    results = pgpu.sweep(lattices + bags, 10, measures="percolation", out=tmp_path, device="cpu")
    opening = re.search('(?s)"answer">(.*?)</div>', (tmp_path / "report.html").read_text("utf-8"))[
        1
    ]
    assert re.search(r"bag: max degree grows as N\^\(0.\d+ ± 0.\d+\)", opening)
    fit = pgpu.fit_threshold(results, lattices)
    assert f"delaunay is a share {format_with_error(fit.threshold, fit.error)} of" in opening
    assert "No percolation threshold is resolved for bag" in opening


def test_area_under_the_drawn_removal_curve_matches_the_table():
    results = pgpu.sweep(model := pgpu.PlanarGrowth(3000), 2, measures="robustness", device="cpu")
    ax = pgpu.plot.curve(results.curve(model, "largest_component_degree_fine"))
    x, y = ax.lines[0].get_data()
    assert ax.get_xscale() == "log"
    assert np.trapezoid(y, x) == pytest.approx(results.summary.robustness_degree_mean[0], rel=0.1)
    ax = pgpu.plot.robustness(pgpu.robustness(pgpu.grow(model), "degree"), log=True)
    assert ax.lines[0].get_xdata()[:3] * 3010 == pytest.approx([1, 2, 3])
