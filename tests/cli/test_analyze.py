import json

import pgpu


def test_json_matches_report_and_file_name_is_escaped(run_pgpu, tmp_path):
    net, name = pgpu.PlanarGrowth(n=150, chi=0.4).build(1), "<img src=x>$_{.csv"
    pgpu.write(net, tmp_path / name)
    process = run_pgpu("analyze", name, "--json", "--compare", "--out", "out", "--device", "cpu")
    assert process.returncode == 0, process.stderr
    values = json.loads(process.stdout)
    assert values["crossings"] == pgpu.crossings(net)
    assert values["chi_low"] < 0.4 < values["chi_high"]
    assert json.loads((tmp_path / "out/analysis.json").read_text()) == values
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "<img src=x>" not in page
    assert "&lt;img src=x&gt;" in page
    assert page.count("<figcaption>") == 4


def test_text_output_lists_dropped_edges_and_undefined_measures(run_pgpu, tmp_path):
    (tmp_path / "e.csv").write_text("one;other\na;b\nb;c\nc;a\nc;d\nd;d\nb;a\na;c\n")
    process = run_pgpu("analyze", "e.csv", "--source-column", "one", "--target-column", "other")
    for text in ("0.583333", "1 loop and 2 repeated edges", "no positions", "no fit: "):
        assert text in process.stdout


def test_extra_and_user_measures_appear_in_all_outputs(run_pgpu, tmp_path):
    pgpu.write(net := pgpu.PlanarGrowth(n=150).build(1), tmp_path / "net.csv")
    (tmp_path / "mine.py").write_text(
        "def seed(net): return 7\ndef old(net): return net.degrees[:3]"
    )
    user_measures = "mine.py:old,mine.py:seed"
    process = run_pgpu(
        "analyze", "net.csv", "--measures", "all", "--measures", user_measures, "--out", "out"
    )
    assert process.returncode == 0, process.stderr
    assert f"{pgpu.detour(net):.6g}" in process.stdout
    values = json.loads((tmp_path / "out/analysis.json").read_text())
    assert (values["diameter"], values["seed"], values["seed.seed"]) == (pgpu.diameter(net), 1, 7)
    assert values["curves"]["old"] == {"x": [0, 1, 2], "y": net.degrees[:3].tolist()}
    assert f"shape,{user_measures}" in values["command"]
    figure_names = {path.stem for path in tmp_path.glob("out/figures/*.png")}
    assert {"old", "strength_by_degree", "shell_sizes"} <= set(values["curves"])
    assert values["curves"].keys() - figure_names == {"largest_component_degree"}  # Superseded.


def test_invalid_file_gives_one_line_error(run_pgpu, tmp_path):
    (tmp_path / "e.csv").write_text("source,target\na,b\n")
    (tmp_path / "n.csv").write_text("id,x,y\na,0,0\n")
    process = run_pgpu("analyze", "e.csv", "--nodes", "n.csv", "--out", "out")
    assert process.returncode == 1
    assert process.stderr == "error: e.csv, row 2: unknown node 'b': it is not a node of n.csv\n"
    assert not (tmp_path / "out").exists()


def test_reading_options_apply_and_are_recorded(run_pgpu, tmp_path):
    (tmp_path / "e.txt").write_text("0:0:0:9:0:0\n4:0.1:2:4:5:2\n")
    options = ["--format", "segments", "--delimiter", ":", "--no-header", "--z", "drop"]
    process = run_pgpu("analyze", "e.txt", "--json", *options, "--snap", "0.2")
    values = json.loads(process.stdout)
    assert (values["edges"], values["components"], values["crossings"]) == (3, 1, 0)
    assert " ".join(options) in values["command"]
