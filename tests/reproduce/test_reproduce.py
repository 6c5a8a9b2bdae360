import re

import pandas as pd
import pytest

import pgpu
from pgpu.errors import ParameterError, PgpuError
from pgpu.pipeline.planning.planner import group_by_point
from pgpu.pipeline.planning.request import ExecutionConfig
from pgpu.reports.sweep import regenerate_report
from pgpu.reproduce.apollonian import compute_degree_spectrum
from pgpu.reproduce.checks import check_linear, check_monotonic, check_number, check_statement
from pgpu.reproduce.main_results import SCALE_FREE
from pgpu.reproduce.overview import describe_main_result
from pgpu.reproduce.run import Reproduction
from pgpu.reproduce.xmin import add_alternative_xmin

CPU = ExecutionConfig(device="cpu")


@pytest.mark.parametrize(
    ("published", "ours", "z", "verdict"),
    [
        ("2.83 ± 0.01", (2.85, 0.01), 0.02 / 0.015, "agrees"),
        ("2.83 ± 0.01", (2.87, 0.01), 0.04 / 0.015, "marginal"),
        ("2.83 ± 0.01", (2.78, 0.01), 0.05 / 0.015, "differs"),
        ("2.7e3", (2790, 0), 1.8, "agrees"),
        ("271", (301, 10), 30 / 200.25**0.5, "marginal"),
        # These overlap as standard deviations, but not as standard errors of 20 samples.
        ("-0.066 ± 0.002", (-0.059, 0.004, 20), 0.007 / 1.25e-6**0.5, "differs"),
    ],
)
def test_check_number_z_score_and_verdict(published, ours, z, verdict):
    check = check_number("x", published, *ours)
    assert (check.z, check.verdict) == (pytest.approx(z), verdict)


def test_monotonic_and_linear_checks_can_pass_and_fail():
    assert check_monotonic("x", [1, 2, 3], rising=True).verdict == "agrees"
    assert check_monotonic("x", [1, 3, 2], rising=True).verdict == "differs"
    assert check_linear("x", "", [1, 2, 3], [2, 4, 6.1]).verdict == "agrees"
    assert check_linear("x", "", [1, 2, 3], [1, 2, 30]).verdict == "differs"


def test_deterministic_degree_spectrum():
    spectrum = compute_degree_spectrum(3)
    assert {k: count for k, count in enumerate(spectrum) if count} == {3: 9, 6: 3, 9: 3, 12: 1}


def test_full_run_requests_paper_sizes_and_only_required_measures():
    requested = group_by_point(Reproduction().requests).items()
    points = {
        model: {measure.name: n for measure, n in counts.items()} for model, counts in requested
    }
    assert points[pgpu.Apollonian(500_000)] == {"degrees": 20}
    assert points[pgpu.PlanarGrowth(10_000, 2, 0.01)] == {"degrees": 20, "crossings": 20}
    assert pgpu.Apollonian(265_720, float("inf"), trisect=True) in points
    assert sorted(m.n for m in points if m.name == "no-growth")[::4] == [100, 2000]


@pytest.fixture(scope="module")
def quick_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("quick")
    return directory, Reproduction(quick=True).run(directory, execution=CPU)


def test_every_figure_and_table_is_written(quick_run):
    directory, _ = quick_run
    for n in range(1, 10):
        assert (directory / f"fig{n}.png").read_bytes().startswith(b"\x89PNG")
        assert (directory / f"fig{n}.pdf").read_bytes().startswith(b"%PDF")
    tables = [pd.read_csv(directory / f"table{n}.csv") for n in range(1, 5)]
    assert [table.alpha.count() for table in tables] == [5, 8, 11, 7]
    expected = pgpu.sweep(pgpu.PlanarGrowth(600), 5, measures=(), device="cpu").summary.alpha[0]
    assert [tables[0].alpha[2], tables[1].alpha[0], tables[2].alpha[0]] == pytest.approx(
        [expected] * 3
    )


def test_report_has_no_external_links(quick_run):
    page = (quick_run[0] / "report.html").read_text(encoding="utf-8")
    anchors = {f"#{name}" for name in re.findall(r' id="([^"]*)"', page)}
    urls = re.findall(r'(?:src|href)="([^"]*)"', page)
    files = {path.name for path in quick_run[0].iterdir()}
    assert all(url in anchors | files or url.startswith("data:") for url in urls)
    assert page.count("<figcaption>") == 12


def test_small_sizes_get_a_verdict_only_where_size_does_not_matter(quick_run):
    table = pd.read_csv(quick_run[0] / "comparison.csv")
    compared = table[table.verdict != "not compared"]
    assert list(compared["part"]) == ["start"] * 2 + ["deterministic"] * 2
    assert "differs" not in set(compared.verdict)


def test_a_second_run_grows_nothing_and_a_sweep_report_cannot_replace_it(quick_run):
    assert Reproduction(quick=True).preview(quick_run[0], execution=CPU).remaining.total() == 0
    with pytest.raises(PgpuError, match="holds a reproduction"):
        regenerate_report(quick_run[0])


def test_part_output_is_independent_of_other_stored_results(quick_run, tmp_path, run_pgpu):
    pgpu.sweep(pgpu.PlanarGrowth(600), 9, out=tmp_path / "some", measures=(), device="cpu")
    process = run_pgpu("reproduce", "--quick", "--only", "Fig5, table3", "--out", "some")
    assert process.returncode == 0, process.stderr
    written = sorted(path.name for path in (tmp_path / "some").glob("[ft][ia]*.*"))
    assert written == ["fig5.pdf", "fig5.png", "table3.csv"]
    for name in written:
        assert (tmp_path / "some" / name).read_bytes() == (quick_run[0] / name).read_bytes()


def test_assortativity_differs_at_paper_size(tmp_path):
    checks = Reproduction("assortativity").run(tmp_path, execution=CPU)["assortativity"]
    assert (checks[1].paper_value, checks[1].verdict) == (-0.066, "differs")
    assert checks[1].value == pytest.approx(-0.059, abs=0.003)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<h1>The planar-growth paper, reproduced</h1>" in page
    sections = dict(re.findall('(?s)<h2 id="([^"]*)">(.*?)(?=<h2)', page))
    rows = re.findall("<tr>.*>differs<.*</tr>", sections["differences"])
    assert len(rows) == sum(check.verdict == "differs" for check in checks)
    for row in rows:
        description, anchor = re.match('<tr><td>(.*?) in <a href="#(.*?)"', row).groups()
        assert "<img" in sections[anchor]
        assert description in sections[anchor]


def test_quick_run_says_so_and_gives_the_command_of_the_full_run(quick_run):
    page = (quick_run[0] / "report.html").read_text("utf-8")
    assert "quick" in re.search("<h1>(.*)</h1>", page)[1]
    assert re.search("<code>(.*)</code>", page)[1] == "pgpu reproduce --seed 1"
    assert all("quick run" in caption for caption in re.findall("<figcaption>.*", page))


def test_a_number_that_the_paper_gives_three_times_is_counted_once(quick_run):
    table = pd.read_csv(quick_run[0] / "comparison.csv", dtype=str, na_filter=False)
    repeated = table[table.paper == "2.83 ± 0.01"]
    assert list(repeated["part"] + ":" + repeated.repeat_of) == [
        "fig2:",
        "table1:fig2",
        "table3:fig2",
    ]
    assert (table.repeat_of != "").sum() == 6
    page = (quick_run[0] / "report.html").read_text("utf-8")
    assert f"Of {len(table) - 6} comparisons" in page
    assert "is not tested here" in page
    assert "<code>pgpu reproduce --quick --seed 1</code>" in page


@pytest.mark.parametrize(
    ("outcomes", "ending"),
    [([True, True], ", holds."), ([True, False], ", holds in part."), ([False], "does not hold.")],
)
def test_main_result_verdict_depends_only_on_its_evidence(outcomes, ending):
    evidence = [
        check_statement("", "", "", holds, "").as_evidence_for(SCALE_FREE) for holds in outcomes
    ]
    unrelated = check_statement("", "", "", False, "")
    assert describe_main_result({"fig2": [*evidence, unrelated]}).endswith(ending)


def test_other_xmin_is_reported_only_if_it_resolves_the_discrepancy():
    def check_at(xmin):
        return check_number("α", "2.80 ± 0.01", 2.7 + xmin / 50, 0.01)

    assert (
        add_alternative_xmin(check_at(10), 10, check_at).other_xmin
        == "2.820 at xmin 6, in place of 10"
    )
    assert not add_alternative_xmin(check_at(5), 5, check_at).other_xmin
    imprecise = check_number("α", "2.80 ± 0.01", 2.9, 1)
    assert not add_alternative_xmin(check_at(10), 10, lambda xmin: imprecise).other_xmin


@pytest.mark.parametrize("only", ["fig10", "", ","])
def test_unknown_part_raises_parameter_error(only):
    with pytest.raises(ParameterError, match=r"only must .* fig1, fig2"):
        Reproduction(only)


def test_user_figure_is_not_overwritten(tmp_path):
    (tmp_path / "fig1.png").write_text("mine")
    with pytest.raises(ParameterError, match=r"already holds fig1\.png"):
        Reproduction("fig1").run(tmp_path, execution=CPU)
    assert (tmp_path / "fig1.png").read_text() == "mine"
