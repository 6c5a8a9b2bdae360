import json
import math
import shlex
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.stats

import pgpu
from bench.calibration import make_lattice
from pgpu.analysis.model_fit.candidates import create_candidates
from pgpu.analysis.model_fit.goodness import compare_measure
from pgpu.analysis.model_fit.simulation import Simulator
from pgpu.analysis.model_fit.statistics import DEFAULT_FIT_MEASURES, observe_network
from pgpu.pipeline.planning.request import ExecutionConfig

PLANE_MODELS = ["delaunay", "beta-skeleton", "spanning-tree"]


@pytest.fixture(scope="module")
def skeleton():
    return pgpu.grow(pgpu.BetaSkeleton(200, 1.3), seed=11)


def run_fit(net, models, **options):
    return pgpu.fit_models(net, models, **{"replicates": 30, "device": "cpu"} | options)


def test_true_model_is_ranked_first_and_others_name_their_failures(skeleton):
    fit = run_fit(skeleton, PLANE_MODELS)
    assert fit.ranking.model[0] == "beta-skeleton"
    assert fit.ranking.fits.tolist() == [True, False, False]
    assert all("edges" in failed for failed in fit.ranking.failed[1:])
    estimate, low, high = fit.candidates[0].parameters["beta"]
    assert 1.1 < low < min(estimate, 1.3) <= max(estimate, 1.3) < high < 1.5


def test_integer_and_real_parameters_are_recovered():
    net = pgpu.grow(pgpu.SpatialPreferential(200, 3, 2.7), seed=11)
    (fit,) = run_fit(net, pgpu.SpatialPreferential).candidates
    assert fit.fits
    assert fit.parameters["m"] == (3, 3, 3)
    assert 2 < fit.parameters["decay"].low < 2.7 < fit.parameters["decay"].high < 3.5


def test_interval_has_the_width_of_the_exact_binomial_interval():
    net = pgpu.grow(pgpu.PlanarGrowth(400, 1.5, 1), seed=11)
    fit = run_fit(net, "planar", measures="degrees", parameters={"chi": 1})
    _, low, high = fit.candidates[0].parameters["m"]
    assert fit.candidates[0].model.nodes == net.nodes
    assert high - low == pytest.approx(2 * 1.96 * math.sqrt(0.25 / 400), rel=0.3)


def test_no_model_fits_a_lattice():
    fit = run_fit(make_lattice(10, 12), PLANE_MODELS)
    assert fit.to_dict()["best"] is None
    assert fit.describe()[0].startswith("No model fits.")


def test_default_candidates_are_the_models_with_positions():
    names = {candidate.model_class.name for candidate in create_candidates(None, {}, 100, 200)}
    assert names == {
        *("planar", "no-growth", "apollonian", "random-geometric", "waxman"),
        *("spatial-preferential", *PLANE_MODELS),
    }


@pytest.mark.parametrize("crs", ["", "EPSG:4326"])
def test_default_statistics_are_invariant_under_similarity(skeleton, crs):
    rotation = np.array([[0.6, 0.8], [-0.8, 0.6]])
    xy = skeleton.xy @ rotation * 3e4 + 5e6
    if crs:  # At latitude 60, a degree of longitude is half as long.
        xy = skeleton.xy * (0.02, 0.01) + (25, 60)
    moved = pgpu.Network(edges=skeleton.edges, xy=xy, crs=crs)
    expected, actual = (observe_network(n, DEFAULT_FIT_MEASURES, 1, "") for n in (skeleton, moved))
    assert len(expected.values) == 10
    assert actual.values == pytest.approx(expected.values, rel=2e-3 if crs else 1e-9)


def test_shape_of_a_lattice_has_known_values():
    shape = observe_network(make_lattice(2, 3), "shape", 1, "")
    assert dict(zip(shape.names, shape.values.values(), strict=True)) == pytest.approx(
        {
            "degree_cv": scipy.stats.variation([2, 2, 2, 2, 3, 3]),
            "edge_length_cv": 0,
            "relative_edge_length": 1,
            "angle_cv": scipy.stats.variation([90, 270] * 4 + [90, 90, 180] * 2),
        }
    )


def test_undefined_and_unit_dependent_columns_are_omitted(skeleton):
    observation = observe_network(skeleton, ["clustering", "lengths"], 1, "")
    assert observation.names == ["clustering"]
    assert "unit of length" in observation.omitted["mean_edge_length"]
    fit = run_fit(pgpu.Network(edges=skeleton.edges), pgpu.Delaunay)
    assert "no positions" in fit.omitted["proper_crossings"]


def test_model_fails_on_a_statistic_that_it_lacks(skeleton):
    (fit,) = run_fit(skeleton, pgpu.SmallWorld(50, 4, 0.1)).candidates
    assert (fit.model.n, fit.statistics["angle_cv"].verdict) == (200, "undefined")
    assert "angle_cv" in fit.failed


def test_parameter_points_have_independent_positions(skeleton):
    def request_samples():
        return (yield {pgpu.BetaSkeleton(200, 1.5 + k * 1e-9): 1 for k in range(10)})

    observation = observe_network(skeleton, "shape", 1, "")
    simulator = Simulator(1, ExecutionConfig(device="cpu"))
    (samples,) = simulator.run_searches([request_samples()], observation)
    assert len(np.unique(np.vstack(samples), axis=0)) == 10


def test_p_value_matches_student_t_and_accepts_a_rare_simulated_value():
    values = np.random.default_rng(1).normal(size=30)
    expected = scipy.stats.ttest_ind([4.0], values).pvalue
    assert compare_measure(4.0, values, 10**9, 0.01).p_value == pytest.approx(expected)
    assert compare_measure(1, np.array([0] * 99 + [1]), 1000, 0.01).verdict == "within"
    assert compare_measure(1, np.zeros(100), 1000, 0.01).verdict == "above"


@dataclass(frozen=True)
class Sizeless(pgpu.Model):
    def build(self, key):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": []}, "at least one model"),
        ({"models": [3]}, "must contain models"),
        ({"models": [Sizeless]}, "needs a size parameter n"),
        ({"parameters": {"chii": 0}}, "chii, which is not an adjustable"),
        ({"parameters": {"chi": (0.5, 0.1)}}, "planar.chi a value or a finite range"),
        ({"parameters": {"beta": (0.2, 0.8)}}, "has an invalid beta-skeleton.beta"),
        ({"measures": "lengths"}, "depends on the unit"),
    ],
)
def test_invalid_arguments_are_named(skeleton, options, message):
    with pytest.raises(pgpu.ParameterError, match=message):
        pgpu.fit_models(skeleton, **options)


def test_user_model_and_measure_are_fitted_from_the_command_line(user_module, run_pgpu, tmp_path):
    pgpu.write(pgpu.grow(user_module.Tree(150, 2), seed=11), tmp_path / "net.csv")
    arguments = ["fit", "net.csv", "--model", "mine.py:Tree", "--measures", "mine.py:leaves"]
    assert run_pgpu(*arguments).stderr.startswith("error: --set must give Tree.pull a value or")
    process = run_pgpu(*arguments, "--set", "pull=0.5:6", "--json", "--workers", "1")
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    (entry,) = result["ranking"]
    assert (entry["fits"], list(entry["statistics"])) == (True, ["leaves"])
    assert 0.5 < entry["parameters"]["pull"]["low"] < 2 < entry["parameters"]["pull"]["high"] < 6
    assert {"mine.py:Tree", "pull=0.5:6.0", "mine.py:leaves"} < set(shlex.split(result["command"]))


def test_fit_resumes_from_its_directory_and_writes_a_report(skeleton, tmp_path):
    statuses = []
    first = run_fit(skeleton, PLANE_MODELS, out=tmp_path, workers=2)
    second = run_fit(skeleton, PLANE_MODELS, out=tmp_path, progress=statuses.append)
    assert {status.total for status in statuses} == {0}
    assert first.to_json() == second.to_json() == run_fit(skeleton, PLANE_MODELS).to_json()
    assert json.loads((tmp_path / "fit.json").read_text()) == first.to_dict()
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "The only model that fits is beta-skeleton." in page
    assert "Its parameters, with 95% intervals, are beta = " in page
    assert (tmp_path / "figures/networks.pdf").exists()
    with pytest.raises(pgpu.ParameterError, match="not from an earlier analysis"):
        pgpu.analyze(skeleton, out=tmp_path)
