"""The command that a page prints must run, and must write the same page again."""

import html
import re
import shlex

import pytest
from typer.testing import CliRunner

import pgpu
from pgpu.atlas.build import Atlas
from pgpu.pipeline.planning.request import ExecutionConfig
from pgpu.reproduce.run import Reproduction
from pgpu_cli.app import app

CPU = ExecutionConfig(device="cpu")


def write_sweep(directory):
    models = [pgpu.Bag(40), pgpu.Bag(60, 3), pgpu.PlanarGrowth(50, chi=0.5)]
    pgpu.sweep(models, 2, seed=3, out=directory, measures="clustering", xmin=2, device="cpu")


def write_analysis(directory):
    pgpu.write(pgpu.grow(pgpu.Bag(40)), "it's a net.npz")
    pgpu.analyze("it's a net.npz", seed=3, out=directory, device="cpu")


def write_reproduction(directory):
    Reproduction("fig8,deterministic", quick=True).run(directory, seed=3, execution=CPU)


def write_atlas(directory):
    Atlas(["RdE+25-3-2.2"], directory, seed=3).build(CPU)


def read_pages(directory):
    return {p.relative_to(directory): p.read_text("utf-8") for p in directory.rglob("*.html")}


@pytest.mark.parametrize("write", [write_sweep, write_analysis, write_reproduction, write_atlas])
def test_printed_commands_repeat_the_report(write, tmp_path, monkeypatch):
    def run_commands(text, *options):
        for line in html.unescape(text).splitlines():
            result = CliRunner().invoke(app, [*shlex.split(line)[1:], "--device", "cpu", *options])
            assert result.exit_code == 0, result.output

    monkeypatch.chdir(tmp_path)
    write(tmp_path / "original")
    pages = read_pages(tmp_path / "original")
    blocks = [re.findall("(?s)<code>(.*?)</code>", page) for page in pages.values()]
    (repeat_commands,) = {page_blocks[-1] for page_blocks in blocks}
    run_commands(repeat_commands, "--out", "repeated")
    assert read_pages(tmp_path / "repeated") == pages
    for full_run_command in blocks[0][:-1]:
        run_commands(full_run_command, "--out", "full")
        assert "reproduced</h1>" in (tmp_path / "full/report.html").read_text("utf-8")
