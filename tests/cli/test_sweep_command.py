import sys

import pandas as pd
import pytest

import pgpu
from pgpu.measures.paths import path_length
from pgpu.pipeline.recording import progress
from pgpu.reports.sweep import regenerate_report
from pgpu.runtime.rounding import round_to_error
from pgpu_cli import app
from pgpu_cli.model_options import parse_model_options
from pgpu_cli.summary_table import format_mean_with_error, format_summary


@pytest.fixture
def run_sweep(tmp_path, monkeypatch, capsys):
    """Run `pgpu sweep` in this process, and return its exit code, stdout and stderr."""

    def run_command(arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["pgpu", "sweep", "--device=cpu", *arguments.split()])
        with pytest.raises(SystemExit) as exit_info:
            app.main()
        out, err = capsys.readouterr()
        if isinstance(code := exit_info.value.code, str):
            return 1, out, f"{err}{code}\n"
        return code, out, err

    return run_command


def get_summary_text(models, replicates, **options):
    lines = list(format_summary(pgpu.sweep(models, replicates, device="cpu", **options)))
    assert all(len(text) <= 80 for text in lines)
    return " ".join(" ".join(lines).split())


def test_a_sweep_prints_its_summary_and_writes_its_files(run_sweep, tmp_path):
    code, out, err = run_sweep("--n 200 --chi 0,0.5,0.50 --replicates 2 --search")
    assert code == 0
    assert "Work: 2 points, 4 networks\nDevice: CPU" in err
    assert "4 of 4 networks, 100%" in err
    assert out.isascii()
    assert "planar, n = 200, m = 2, region = square, replicates = 2" in out
    directory = tmp_path / "pgpu-results"
    for row in pd.read_csv(directory / "summary.csv").itertuples():
        assert row.clustering_se == pytest.approx(row.clustering_sd / 2**0.5)
        assert format_mean_with_error(row.clustering_mean, row.clustering_se, ".4f") in out
        assert (
            format_mean_with_error(row.search_power_law_mean, row.search_power_law_se, ".1f") in out
        )
    listed = out.partition("Wrote to pgpu-results:")[2].replace(",", " ").split()
    assert set(listed) == {path.name + "/" * path.is_dir() for path in directory.glob("[!.]*")}
    _, out, _ = run_sweep("--n 200 --chi 0,1 --replicates 3 --dry-run")
    assert "chi=0.0: 1 of 3 left\nplanar n=200 m=2.0 chi=1.0: 3 of 3 left" in out


def test_dry_run_writes_no_files(run_sweep, tmp_path):
    code, out, _ = run_sweep("--dry-run")
    assert code == 0
    assert out.count("20 of 20 left") == 15
    assert all(word in out for word in ("300 networks", "Device: CPU", "Memory: about"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments",
    [
        "--m 4",
        "--chi -1",
        "--chi nan",
        "--chi 0.5:0.1:0.1",
        "--n 0",
        "--n 2.5",
        "--n 1e12",
        "--n 0:100:log3",
        "--xmin 0",
        "--xmin 2.5",
        "--replicates 0",
        "--replicates many",
        "--seed -1",
        "--seed 1e999999",
        "--workers 0",
        "--device gpu",
        "--engine quick",
        "--metrics other",
        "--measures clustering,girth",
        "--model lattice",
        "--model RdE+25-30-2.2",
        "--beta 1",
        "--set chi",
        "--set chi=2",
        "--set girth=1",
        "--model missing.py:Mine",
        "--measures no_such_module:mine",
        "--trisect",
        "--chi 0 --model apollonian",
        "--wiring Rd --model power-list",
        "--out /dev/null/results",
    ],
)
def test_invalid_value_gives_a_one_line_error_naming_the_option(run_sweep, tmp_path, arguments):
    code, out, err = run_sweep(arguments)
    assert code != 0
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith(f"error: {arguments.split()[0]} ")
    assert not list(tmp_path.iterdir())


def test_single_model_options_reject_multiple_values():
    assert parse_model_options({"model": ["planar"]}, single=True) == [pgpu.PlanarGrowth()]
    trisected = parse_model_options({"model": ["apollonian"], "trisect": True}, single=True)
    assert trisected == [pgpu.Apollonian(trisect=True)]
    with pytest.raises(pgpu.ParameterError, match="chi takes one value"):
        parse_model_options({"model": ["planar"], "n": ["50"], "chi": ["0,1"]}, single=True)


def test_repeated_axis_concatenates_its_values():
    points = parse_model_options({"model": ["planar"], "n": ["100", "200"], "set": ["n=300"]})
    assert [point.n for point in points] == [100, 200, 300]


def test_the_summary_gives_the_finding_and_any_drift():
    options = {"replicates": 10, "measures": []}
    assert "a power law is plausible" in get_summary_text(pgpu.PlanarGrowth(5000), **options)
    text = get_summary_text(pgpu.PlanarGrowth(5000, 2, 1), **options)
    assert "an exponential is likelier" in text
    assert "drifting" not in text
    assert "finding an exponential is likelier" in text  # The table has no other column.
    exponent = pgpu.sweep(model := pgpu.Bag(20_000, bias=4), **options).exponent(model)
    numbers = (
        *round_to_error(exponent.alpha, exponent.error),
        str(exponent.fit.xmin),
        *round_to_error(exponent.shifted.alpha, exponent.shifted_error),
    )
    assert " ".join(numbers) in get_summary_text(model, **options)


def test_a_mean_has_its_error_in_units_of_its_last_digit():
    assert format_mean_with_error(0.49551, 0.00112, ".4f") == "0.4955(11)"
    assert format_mean_with_error(2306.936, 3.619, ".3f") == "2306.9(36)"
    assert format_mean_with_error(1.2346e7, 2e4, ".4g") == "1.235(2)e+07"
    assert format_mean_with_error(25.2, 0.2, ".0f") == "25.2(2)"
    assert format_mean_with_error(0.5, 0.002, ".4g") == "0.500(2)"
    assert format_mean_with_error(3, 0, ".1f") == "3.0"
    assert format_mean_with_error(3, float("nan"), ".1f") == "3.0"


def test_a_small_error_does_not_print_as_zero():
    assert round_to_error(2.72261, 0.0004) == ("2.7226", "0.0004")
    assert round_to_error(2.72261, 3e-7) == ("2.72261", "3e-07")


def test_summary_notes_results_of_earlier_runs(run_sweep):
    def get_note(arguments):
        return " ".join(run_sweep(f"--n 100 {arguments}")[1].split()).partition("planar,")[0]

    assert not get_note("--chi 0,1 --replicates 3 --measures clustering")
    assert not get_note("--chi 0,1 --replicates 3 --measures clustering")
    earlier = "1 other point; 1 more replicate of the points asked for; the measure clustering."
    assert earlier in get_note("--chi 0 --replicates 2 --measures degrees")


def test_fixed_xmin_persists_until_the_next_run(run_sweep, tmp_path):
    arguments, directory = "--n 2000 --replicates 2 --measures degrees", tmp_path / "pgpu-results"
    run_sweep(arguments)
    chosen = (directory / "summary.csv").read_text()
    assert "from 13 up, as --xmin asked" in run_sweep(f"{arguments} --xmin 13")[1]
    results = pgpu.load(directory)
    assert results.xmin == results.fit(results.models[0]).xmin == 13
    table = pd.read_csv(directory / "summary.csv")
    columns = ["alpha", "alpha_error", "xmin", "xmin_fixed"]
    pd.testing.assert_frame_equal(table[columns], results.summary[columns])
    assert "which this run fixed" in regenerate_report(directory).read_text()
    run_sweep(arguments)
    assert (directory / "summary.csv").read_text() == chosen


def test_the_summary_marks_a_sampled_path_length():
    model = pgpu.PlanarGrowth(path_length.EXACT_NODES)
    assert "~ Path length is estimated" in get_summary_text(model, 1, measures=["path_length"])


def test_the_summary_counts_saturated_replicates():
    model = pgpu.NoGrowth(100, 2.85)
    saturated_count = sum(len(net.edges) < 285 for net in pgpu.ensemble(model, 10))
    assert f"Saturated: {saturated_count} of 10 replicates" in get_summary_text(
        model, 10, measures=[]
    )


def test_the_summary_counts_the_replicates_that_had_a_value():
    model = pgpu.SmallWorld(20, 2, 0.05)
    irregular_count = sum(len(net.edges) > 20 for net in pgpu.ensemble(model, 10))
    text = get_summary_text(model, 10)
    assert f"({irregular_count}) " in text
    assert "Only k of the replicates had a value" in text


def test_summary_explains_an_undefined_measure():
    text = get_summary_text(pgpu.Apollonian(2000, -1), 2, measures=["crossings"])
    assert "2 of the networks have no crossings value. In the first, the faces" in text


def test_wide_summary_is_split_into_several_tables():
    models = [pgpu.PowerList(100, 2, 2.25, "RdE+"), pgpu.PowerList(1000, 3, 2.125, "TdS-")]
    assert (
        get_summary_text(models, 1, measures=["search", "levels", "clustering"]).count("TdS-") == 3
    )


def test_progress_logs_the_remaining_time_periodically(monkeypatch, capsys):
    display = progress.ProgressDisplay()
    for second in range(21):
        monkeypatch.setattr(progress.time, "monotonic", lambda now=second: now)
        display.show_progress("networks", 5 * second, 100)
    monkeypatch.undo()
    lines = capsys.readouterr().err.splitlines()
    assert lines == ["50 of 100 networks, 50%, 0:00:10 left", "100 of 100 networks, 100%"]


def test_options_that_take_lists_may_be_repeated(run_sweep, tmp_path):
    arguments = "--model bag --model apollonian --n 20 --n 30 --replicates 1"
    run_sweep(f"{arguments} --measures clustering --measures components,clustering --out .")
    results = pgpu.load(tmp_path)
    assert results.models == [
        model_class(n) for model_class in (pgpu.Apollonian, pgpu.Bag) for n in (20, 30)
    ]
    assert set(results.provenance["measures"]) == {"degrees", "components", "clustering"}
