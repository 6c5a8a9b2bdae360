"""Selection of several models in one command."""

from typer.testing import CliRunner

import pgpu
from pgpu_cli.app import app
from pgpu_cli.model_options import parse_model_options


def test_sweep_takes_models_with_different_axes(tmp_path):
    command = (
        "sweep --model delaunay,waxman --model beta-skeleton --n 30 --beta 2 --region disc "
        "--set waxman.beta=0.1 --replicates 2 --measures degrees --workers 1 --device cpu --out"
    )
    result = CliRunner().invoke(app, [*command.split(), str(tmp_path)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert pgpu.load(tmp_path).models == [
        pgpu.Waxman(30, beta=0.1, region="disc"),
        pgpu.Delaunay(30, region="disc"),
        pgpu.BetaSkeleton(30, 2, region="disc"),
    ]


def test_model_path_may_contain_a_comma(tmp_path):
    path = tmp_path / "a,b" / "comma_model.py"
    path.parent.mkdir()
    path.write_text("import pgpu\npoint = pgpu.Delaunay(7)\n")
    assert parse_model_options({"model": [f"{path}:point"]}) == [pgpu.Delaunay(7)]
