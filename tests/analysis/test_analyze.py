import json

import igraph
import numpy as np
import pytest

import pgpu
from pgpu.analysis import comparison
from pgpu.analysis.formatting import describe_comparison, format_measure_rows


def make_grid(side):
    xy = np.indices((side, side)).reshape(2, -1).T
    return pgpu.Network(
        xy=xy, edges=igraph.Graph.Lattice([side] * 2, circular=False).get_edgelist()
    )


def run_comparison(net, **options):
    return pgpu.analyze(net, compare=True, device="cpu", **options)


def test_values_match_sweep_row():
    model = pgpu.PlanarGrowth(n=600, chi=0.3)
    results = pgpu.sweep([model], replicates=1, device="cpu")
    values = pgpu.analyze(pgpu.grow(model, device="cpu")).to_dict()
    row = results.realisations.iloc[0].drop(["model", "replicate", *model.parameters]).to_dict()
    row |= results.summary.iloc[0][["alpha", "alpha_sigma", "xmin", "n_tail", "ks"]].to_dict()
    assert {name: values[name] for name in row} == row


def test_undefined_measures_are_null_with_a_note():
    ring = pgpu.Network(edges=[(k, (k + 1) % 30) for k in range(30)])
    values = json.loads(run_comparison(ring).to_json())
    assert [values[name] for name in ("crossings", "assortativity", "alpha", "chi")] == [None] * 4
    assert "no positions" in values["crossings_note"]
    assert "no positions" in values["comparison_note"]
    assert "50" in values["fit_note"]


def test_path_length_is_sampled_for_large_networks():
    values = pgpu.analyze(make_grid(160)).measures
    assert values["path_length_sampled"]
    assert values["path_length"] == pytest.approx(2 * 160 / 3, abs=4 * values["path_length_error"])


@pytest.mark.parametrize("chi", [0.2, 0.5, 0.8])
def test_the_chi_of_a_grown_network_is_recovered(chi):
    result = run_comparison(pgpu.PlanarGrowth(n=1500, chi=chi).build(7), replicates=10).comparison
    assert result.chi == pytest.approx(chi, abs=0.03)
    assert result.interval[0] <= chi <= result.interval[1] < result.interval[0] + 0.06
    assert result.misfits == []


def test_a_grid_has_no_crossings_and_does_not_fit():
    analysis = run_comparison(make_grid(20))
    result = analysis.comparison
    assert result.chi == result.interval[0] == 0 < result.interval[1] < 0.02
    assert result.model == pgpu.PlanarGrowth(n=390, m=1.9)
    assert result.measure_comparisons["clustering"].verdict == "below"
    assert result.measure_comparisons["path_length"].verdict == "above"
    assert "does not fit" in describe_comparison(analysis)[0]


def test_crossing_rate_above_model_range_is_reported():
    angles = np.arange(61) * 2 * np.pi / 61
    edges = [(k, (k + step) % 61) for k in range(61) for step in (29, 30)]
    analysis = run_comparison(
        pgpu.Network(xy=np.column_stack([np.cos(angles), np.sin(angles)]), edges=edges)
    )
    assert analysis.comparison.chi == 1
    assert "more crossings per edge than any χ" in describe_comparison(analysis)[1]


def test_large_network_is_compared_at_reduced_size(monkeypatch):
    monkeypatch.setattr(comparison, "MAX_NODES", 200)
    analysis = run_comparison(make_grid(20))
    assert analysis.to_dict()["comparison"]["nodes"] == 200
    assert analysis.comparison.measure_comparisons["path_length"].verdict == "not comparable"
    assert "fewer than the network's 400 nodes" in " ".join(describe_comparison(analysis))


@pytest.mark.parametrize("graph", [igraph.Graph.Full(21), igraph.Graph.Tree(21, 2)])
def test_mean_degree_outside_model_range_is_reported(graph):
    net = pgpu.Network(xy=[(k, k * k) for k in range(21)], edges=graph.get_edgelist())
    assert "outside the model's range" in run_comparison(net).comparison_note


@pytest.mark.parametrize("edges", [[], [(0, 1)]])
def test_report_handles_degenerate_network(tmp_path, edges):
    run_comparison(pgpu.Network(xy=[(1, 1), (1, 1)], edges=edges), out=tmp_path)
    assert "No comparison" in (tmp_path / "report.html").read_text("utf-8")


def test_only_an_earlier_analysis_is_overwritten(tmp_path):
    pgpu.analyze(make_grid(3), out=tmp_path)
    pgpu.analyze(make_grid(4), out=tmp_path)
    assert json.loads((tmp_path / "analysis.json").read_text())["nodes"] == 16
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(pgpu.ParameterError, match=r"already holds a report\.html"):
        pgpu.analyze(make_grid(3), out=tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_chi_is_matched_to_proper_crossings_only():
    grid = make_grid(12)
    duplicated = pgpu.Network(xy=[*grid.xy, *grid.xy], edges=[*grid.edges, *grid.edges + 144])
    analysis = run_comparison(duplicated, replicates=2)
    assert analysis.measures["crossings"] > 0 == analysis.comparison.chi
    assert analysis.to_dict()["read"]["nodes_sharing_a_position"] == 288


def test_size_dependent_chi_is_undefined_above_max_nodes(monkeypatch):
    monkeypatch.setattr(comparison, "MAX_NODES", 200)
    assert (
        "depends on size"
        in run_comparison(pgpu.PlanarGrowth(n=300, chi=0.95).build(1)).comparison_note
    )


def test_report_includes_input_summary(tmp_path):
    (tmp_path / "e.csv").write_text("u,v\na,b\n")
    (tmp_path / "e.nodes.csv").write_text("id,x,y,lon,lat\na,0,0,179,0\nb,1,1,-179,0\n")
    pgpu.analyze(tmp_path / "e.csv", x_column="lon", y_column="lat", out=tmp_path / "out")
    result = json.loads((tmp_path / "out/analysis.json").read_text())["read"]
    assert (result["crs"], result["unit"]) == ("EPSG:4326", "metre")
    assert result["other_columns"] == {"position": [["x", "y"]]}
    assert "--x-column &#39;x&#39;" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.parametrize("option", ["nodes", "encoding", "layer", "x_column"])
def test_file_options_are_rejected_for_a_graph(option):
    with pytest.raises(TypeError, match=f"^{option} does not apply"):
        pgpu.analyze(make_grid(3), **{option: "value"})


@pytest.mark.parametrize("compare", [pgpu.NoGrowth(300, 2), "no"])
def test_compare_must_be_boolean(compare):
    with pytest.raises(pgpu.ParameterError, match=r"True or False.*fit_models"):
        pgpu.analyze(make_grid(3), compare=compare)


def test_upper_chi_for_no_crossings_is_the_poisson_bound():
    result = run_comparison(make_grid(20), replicates=2).comparison
    model = pgpu.PlanarGrowth(390, 1.9, result.interval[1])
    rows = pgpu.sweep(model, 200, measures="crossings", device="cpu").realisations
    assert rows.crossings.mean() == pytest.approx(-np.log(0.025), rel=0.25)


def test_alpha_is_not_shown_without_a_power_law():
    analysis = pgpu.analyze(pgpu.grow(pgpu.PlanarGrowth(3000, 2, 1)))
    assert analysis.measures["alpha"] > 1
    assert "α" not in str(format_measure_rows(analysis))
