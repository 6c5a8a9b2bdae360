import inspect
import math

import numpy as np
import pytest
from typer.testing import CliRunner

import pgpu
from pgpu.models import MODELS, get_model_class
from pgpu_cli.app import app
from pgpu_cli.grow import grow


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        (pgpu.PlanarGrowth(60, 1.5, 0.3), "--m 1.5 --chi 0.3 --engine exhaustive"),
        (pgpu.NoGrowth(60, 2.9), "--model no-growth --m 2.9"),
        (pgpu.Apollonian(60, -math.inf, True), "--model apollonian --beta -inf --trisect"),
        (pgpu.Bag(60), "--model bag"),
    ],
    ids=str,
)
def test_grow_reproduces_a_sweep_row(model, arguments, tmp_path):
    row = pgpu.sweep([model], 3, seed=7, measures=["clustering"]).realisations.iloc[2]
    command = f"grow --n 60 --seed 7 --replicate 2 {arguments} --out".split()
    result = CliRunner().invoke(app, [*command, str(tmp_path / "a.npz")], catch_exceptions=False)
    assert f"edges: {row.edges}, max degree: {row.max_degree}" in result.stdout
    with np.load(tmp_path / "a.npz") as saved:
        assert (
            pgpu.clustering(pgpu.Network(edges=saved["edges"], nodes=int(saved["nodes"])))
            == row.clustering
        )


def test_every_parameter_of_every_model_is_an_option():
    names = {name for model in MODELS for name in get_model_class(model)().parameters}
    assert names <= set(inspect.signature(grow).parameters)


def test_grow_writes_several_files_with_zoom(run_pgpu, tmp_path):
    command = "grow --model apollonian --n 99 --beta -1 --engine indexed --out a.csv --out a.svg"
    result = run_pgpu(*command.split(), "--zoom", "-0.1, 0, 0.5, 0.5")
    assert result.returncode == 0, result.stderr
    assert {file.name for file in tmp_path.iterdir()} == {"a.csv", "a.nodes.csv", "a.svg"}
    assert "too thin for float64" in result.stdout
    assert "one engine" in result.stdout


@pytest.mark.parametrize(
    "arguments",
    ["--out a.txt", "--out missing/a.npz", "--zoom 0,0,1,1", "--chi 0,1", "--replicate -1"],
)
def test_invalid_options_fail_before_growth(arguments, run_pgpu, tmp_path):
    # Growing this network would take hours.
    result = run_pgpu("grow", "--n", "1e6", "--engine", "exhaustive", *arguments.split())
    assert result.returncode == 2
    assert result.stderr.startswith(f"error: {arguments.split()[0]} ")
    assert result.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())
