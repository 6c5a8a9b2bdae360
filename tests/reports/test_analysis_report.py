import re
import shlex

import networkx as nx
import pytest

import pgpu
from pgpu.reports.curve_figures import build_curve_chart


def read_report(directory):
    return (directory / "report.html").read_text("utf-8")


def test_misfit_is_reported_first_and_rejected_fit_is_not_drawn(tmp_path):
    net = pgpu.grow(pgpu.NoGrowth(300))
    analysis = pgpu.analyze(net, compare=True, replicates=8, out=tmp_path, device="cpu")
    assert analysis.fit
    assert not analysis.measures["power_law_fits"]
    page = read_report(tmp_path)
    assert "<strong>The model does not fit." in page
    assert page.index("does not fit") < page.index("χ = ")
    assert "fitted power law" not in page
    assert analysis.command == "pgpu.analyze(network, compare=True, replicates=8, seed=1)"


def test_second_analysis_deletes_stale_figures(tmp_path):
    pgpu.analyze(pgpu.grow(pgpu.PlanarGrowth(100)), out=tmp_path)
    assert (tmp_path / "figures/network.pdf").exists()
    pgpu.analyze(nx.karate_club_graph(), out=tmp_path)
    assert {path.stem for path in tmp_path.glob("figures/[!.]*")} == {"degrees"}


def test_command_reproduces_python_analysis(tmp_path, run_pgpu, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-it's $x.csv").write_text("to b,from a,c\n1,2,3\n2,3,5\n")
    columns = {"source_column": "from a", "target_column": "c"}
    analysis = pgpu.analyze(
        "-it's $x.csv", seed=4, scheduler="tcp://me:secret@localhost", **columns
    )
    assert "secret" not in analysis.to_json()
    assert (
        run_pgpu(*shlex.split(analysis.command)[1:], "--json").stdout.strip() == analysis.to_json()
    )


@pytest.mark.parametrize("nodes", [0, 3])
def test_a_network_with_no_edges_is_drawn_and_reported(tmp_path, nodes):
    for suffix in "png", "pdf", "svg":
        (file,) = pgpu.write(nx.empty_graph(nodes), tmp_path / f"empty.{suffix}")
        assert file.stat().st_size
    pgpu.analyze(nx.empty_graph(nodes), out=tmp_path)
    assert f"The network has {nodes} nodes and 0 edges." in read_report(tmp_path)


def test_glossary_includes_referenced_terms(tmp_path):
    pgpu.analyze(nx.karate_club_graph(), measures=["search", "betweenness", "levels"], out=tmp_path)
    assert {"look", "betweenness", "root"} <= set(
        re.findall("<dt>(.*?)</dt>", read_report(tmp_path))
    )


def test_missing_curve_figure_is_explained(tmp_path):
    pgpu.analyze(nx.cycle_graph(9), measures="by_degree", out=tmp_path)
    assert "clustering by degree has no figure, since logarithmic axes" in read_report(tmp_path)
    assert read_report(tmp_path).count("has no figure") == 1


def test_tick_labels_do_not_overlap_axis_label():
    net = pgpu.Network(edges=[(0, 1), (1, 2)], xy=[(0, 0), (1.1e5, 0), (2.2e5, 0)])
    pooled = pgpu.analyze(net, measures="by_degree").curves["strength_by_degree"]
    figure = build_curve_chart("strength", pooled.curve, [("", [(pooled, {})])]).figure
    figure.draw_without_rendering()
    axis = figure.axes[0].yaxis
    ticks = min(tick.get_window_extent().x0 for tick in axis.get_ticklabels())
    assert axis.label.get_window_extent().x1 < ticks
