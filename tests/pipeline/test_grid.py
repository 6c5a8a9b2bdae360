import itertools
import math

import pytest

import pgpu
from pgpu.pipeline.planning.grid import build_grid


def test_default_grid_is_the_two_series_of_the_paper():
    points = build_grid("planar", {}, {})
    assert {(p.m, p.chi) for p in points} == (
        {(m, 0) for m in (1, 1.5, 2, 2.5, 3)} | {(2, k / 10) for k in range(11)}
    )
    assert [p.n for p in points] == [10_000] * 15


def test_axes_form_cartesian_product_with_defaults():
    points = build_grid("planar", {"n": "1e2, 200", "chi": "0:1:0.5"}, {})
    assert points == [pgpu.PlanarGrowth(n, 2, chi) for n in (100, 200) for chi in (0, 0.5, 1)]


def test_range_values_equal_decimal_literals():
    points = build_grid("planar", {"chi": "0:0.3:0.1,0.30,.3", "m": "2,2.0"}, {})
    assert [p.chi for p in points] == [0, 0.1, 0.2, 0.3]
    assert points[-1].key(1, 0) == pgpu.PlanarGrowth(m=2, chi=0.1 + 0.2).key(1, 0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1:0:-0.5", [1, 0.5, 0]),
        ("0:1:0.4", [0, 0.4, 0.8]),
        ("2:2:1", [2]),
        ("1e-3:100:log6", [0.001, 0.01, 0.1, 1, 10, 100]),
        ("4:1:log3,0", [4, 2, 1, 0]),
        ("1:10:log3", [1, 3.16227766017, 10]),
        ("-inf,−1,1e-3,∞", [-math.inf, -1, 0.001, math.inf]),
        ("0,0.001,0.01", [0, 0.001, 0.01]),
    ],
)
def test_ranges_and_lists_are_parsed(text, expected):
    assert [p.beta for p in build_grid("apollonian", {"beta": text}, {})] == expected


@pytest.mark.parametrize(
    "text",
    [
        "0.5:0.1:0.1",
        "0:1:0",
        "0:1",
        "0:inf:1",
        "",
        "0,",
        "nan",
        "half",
        "-1",
        "1e999",
        "0:1:1e-999",
    ],
)
def test_invalid_axis_error_names_parameter(text):
    with pytest.raises(pgpu.ParameterError, match=r"^chi "):
        build_grid("planar", {"chi": text}, {})


def test_thousands_separator_is_rejected():
    with pytest.raises(pgpu.ParameterError, match="write 10000"):
        build_grid("planar", {"n": "10,050"}, {})


def test_flag_applies_to_every_study_point():
    points = build_grid("apollonian", {}, {"trisect": True})
    assert [p.beta for p in points] == [p.beta for p in pgpu.Apollonian.study()]
    assert all(p.trisect for p in points)


def test_axes_override_parameters_of_dataset_name():
    assert build_grid("RdE+25-3-2.2", {}, {}) == [pgpu.PowerList(25, 3, 2.2, "RdE+")]
    assert build_grid("TdL-25-4-2.5", {"n": "50"}, {}) == [pgpu.PowerList(50, 4, 2.5, "TdL-")]
    assert [p.n0 for p in build_grid("bag", {"k": "1,4"}, {})] == [1, 4]
    assert [p.wiring for p in build_grid("small-world", {"wiring": "SmW+, SmW-"}, {})] == [
        "SmW+",
        "SmW-",
    ]


def test_oversized_grid_error_gives_estimate_and_limit():
    with pytest.raises(pgpu.ParameterError, match=r"at most 100,000,000.*\d TB .* available"):
        build_grid("planar", {"n": "1e12"}, {})
    with pytest.raises(pgpu.PgpuError, match=r"1\.00e\+9 points.*limit is 100,000.* TB "):
        build_grid("planar", {"n": "1:1000:1", "m": "1:1.999:0.001", "chi": "0:0.999:0.001"}, {})


def test_integer_log_range_is_rounded():
    sizes = [p.n for p in build_grid("planar", {"n": "1e3:1e6:log7"}, {})]
    assert sizes == [1000, 3162, 10_000, 31_623, 100_000, 316_228, 1_000_000]
    assert [p.n for p in build_grid("planar", {"n": "1:3:log20"}, {})] == [1, 2, 3]


@pytest.mark.parametrize(
    "text", ["0:9:log3", "-1:9:log3", "1:inf:log3", "1:9:log1", "1:9:log", "1:9:log2.5", "9:log3"]
)
def test_invalid_log_range_is_rejected(text):
    with pytest.raises(pgpu.ParameterError, match="n log range must be start:stop:logN"):
        build_grid("planar", {"n": text}, {})


def test_axis_applies_to_the_models_that_have_it():
    axes = {"n": "50", "chi": "0,1", "beta": "2"}
    assert build_grid(["planar", "delaunay", "apollonian"], axes, {"trisect": True}) == [
        pgpu.PlanarGrowth(50, chi=0),
        pgpu.PlanarGrowth(50, chi=1),
        pgpu.Delaunay(50),
        pgpu.Apollonian(50, 2, trisect=True),
    ]


def test_studies_run_only_if_no_model_has_an_axis():
    models = ["planar", "waxman"]
    assert build_grid(models, {}, {}) == [*pgpu.PlanarGrowth.study(), pgpu.Waxman()]
    assert build_grid(models, {"beta": "1"}, {}) == [pgpu.PlanarGrowth(), pgpu.Waxman(beta=1)]


@pytest.mark.parametrize("name", ["chi", "delaunay.beta", "planar.n"])
def test_axis_that_no_model_has_is_rejected(name):
    message = f"{name} is not a parameter of delaunay, which has n, region, or of waxman, which"
    with pytest.raises(pgpu.ParameterError, match=message):
        build_grid(["delaunay", "waxman"], {name: "1"}, {})


def test_qualified_axis_overrides_shared_axis():
    models = ["waxman", "beta-skeleton"]
    with pytest.raises(pgpu.ParameterError, match=r"beta of waxman must.*--set waxman\.beta="):
        build_grid(models, {"beta": "2"}, {})
    for axes in itertools.permutations([("beta", "2"), ("waxman.beta", "0.1")]):
        expected = [pgpu.Waxman(beta=0.1), pgpu.BetaSkeleton(beta=2)]
        assert build_grid(models, dict(axes), {}) == expected


def test_values_that_compare_equal_but_have_different_labels_are_both_kept(tmp_path):
    source = "import dataclasses, pgpu\n@dataclasses.dataclass(frozen=True)\nclass M(pgpu.Model):\n"
    (path := tmp_path / "m.py").write_text(f"{source} v: object = 0\n def build(self, key): ...")
    points = build_grid(f"{path}:M", {"v": "1,true,1"}, {})
    assert [point.label for point in points] == ["M v=1", "M v=True"]
