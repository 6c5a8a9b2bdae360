"""A recorded command must parse back to the requests that produced it."""

import math
import shlex
import subprocess
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import pgpu
from pgpu import Apollonian, Bag, PlanarGrowth
from pgpu.measures import DEFAULT_MEASURES
from pgpu.pipeline import run
from pgpu.pipeline.planning.command import format_sweep_command
from pgpu.pipeline.planning.planner import group_by_point
from pgpu.pipeline.planning.request import Request
from pgpu_cli.app import app


@dataclass(frozen=True)
class TextModel(pgpu.Model):
    word: str = ""
    anything: object = None

    def build(self, key):
        return pgpu.Network(edges=[(0, 1)])


def format_command(requests):
    return format_sweep_command(group_by_point(requests), 7)


def parse_requests(text):
    requests = []

    def capture_requests(parsed, seed, *rest, **keywords):
        assert seed == 7
        requests.extend(parsed)
        raise SystemExit(0)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "preview_pipeline", capture_requests)
        for line in text.splitlines():
            result = CliRunner().invoke(app, [*shlex.split(line)[1:], "--dry-run"])
            assert result.exit_code == 0, line
    return group_by_point(requests)


def test_default_sweep_and_large_grid_format_as_one_line():
    study = format_command([Request(model) for model in PlanarGrowth.study()])
    assert study == "pgpu sweep --replicates 20 --seed 7 --model planar"
    grid = [PlanarGrowth(n, 2, k / 1000) for n in (100, 20) for k in range(1001)]
    assert format_command([Request(model, 3, ()) for model in grid]).endswith(
        "--model planar --n 20,100 --m 2 --chi 0:1:0.001 --measures degrees"
    )


MODELS = st.one_of(
    st.builds(PlanarGrowth, st.integers(1, 6), st.sampled_from([1, 2.5]), st.floats(0, 1)),
    st.builds(Apollonian, st.just(9), st.sampled_from([-math.inf, -1, 1e-9, 1e22]), st.booleans()),
    st.builds(Bag, st.integers(20, 25), st.integers(1, 2)),
    st.builds(pgpu.PowerList, wiring=st.sampled_from(["RdE+", "TdL-"])),
)
MEASURES = st.sampled_from([(), ("search",), ("clustering", "angles"), DEFAULT_MEASURES])


@given(
    st.lists(
        st.tuples(st.lists(MODELS, min_size=1), st.integers(1, 2), MEASURES), min_size=1, max_size=2
    )
)
def test_requests_round_trip_through_command(groups):
    requests = [Request(model, count, names) for models, count, names in groups for model in models]
    assert parse_requests(format_command(requests)) == group_by_point(requests)


def test_string_parameters_are_shell_quoted(tmp_path):
    word = "it's $(touch made) `touch made`; <b>"
    line = format_command([Request(TextModel(word))])
    shell_function = 'pgpu() { printf "%s\\n" "$@"; }; '
    result = subprocess.run(
        ["sh", "-c", shell_function + line], cwd=tmp_path, capture_output=True, text=True
    )
    assert f"word={word}" in result.stdout.splitlines()
    assert not any(tmp_path.iterdir())


def test_command_reproduces_sweep_of_user_code(user_module, tmp_path, monkeypatch, run_pgpu):
    monkeypatch.chdir(tmp_path)
    models = [user_module.Tree(30, pull) for pull in (1, 2.5)]
    first = pgpu.sweep(models, 2, 5, measures={"tips": user_module.leaves}, device="cpu")
    line = first.provenance["runs"][0]["command"]
    assert line == (
        "pgpu sweep --replicates 2 --seed 5 --model mine.py:Tree --set n=30 --set pull=1,2.5 "
        "--measures tips=mine.py:leaves"
    )
    assert run_pgpu(*shlex.split(line)[1:]).returncode == 0
    assert_frame_equal(pgpu.load("pgpu-results").realisations, first.realisations)


@pytest.mark.parametrize("value", [(1, math.inf), "a,b", "None", 2.0])
def test_value_without_shell_syntax_gives_python_call(value):
    def edges(net):
        return len(net.edges)

    first = pgpu.sweep(TextModel("w", value), 2, measures={"size": edges}, device="cpu")
    repeated = eval(first.provenance["runs"][0]["command"])
    assert repeated.models[0].label == first.models[0].label
    assert_frame_equal(repeated.realisations, first.realisations)
    assert format_command([Request(TextModel("w", value))]).startswith("pgpu.sweep(")


def test_command_for_irregular_points_has_bounded_length():
    text = format_command([Request(PlanarGrowth(n, 2, 1 / n)) for n in range(1, 2000)])
    assert len(text) < 400
    assert "1,999 pgpu.PlanarGrowth points" in text
