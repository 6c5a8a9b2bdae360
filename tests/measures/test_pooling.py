"""Curves: pooling over replicates, and plotting from the store."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pgpu
from pgpu.errors import ParameterError, UndefinedError
from pgpu.measures import MEASURES
from pgpu.measures.pooling import compute_log_histogram, pool_curve
from pgpu.reports.sweep import regenerate_report

MODEL, BAG = pgpu.PlanarGrowth(150), pgpu.Bag(150)


def test_mean_pooling_gives_the_standard_error_of_the_mean():
    arrays = np.random.default_rng(1).random((5, 4))
    result = pool_curve(pgpu.Curve("a", start=1, step=2), [*arrays, np.array([np.nan] * 4 + [7])])
    assert (result.x.tolist(), result.replicates.tolist()) == ([1, 3, 5, 7, 9], [5, 5, 5, 5, 1])
    np.testing.assert_allclose(result.mean, [*arrays.mean(axis=0), 7])
    np.testing.assert_allclose(result.error, [*stats.sem(arrays), np.nan])


def test_missing_counts_are_pooled_as_zero():
    counts = [np.array([1, 3]), np.array([2, 0, 2])]
    shares = pool_curve(pgpu.Curve("a", pooling="share"), counts)
    np.testing.assert_allclose(shares.mean, [3 / 8, 3 / 8, 2 / 8])
    np.testing.assert_allclose(shares.error, stats.sem([[1 / 4, 3 / 4, 0], [1 / 2, 0, 1 / 2]]))
    assert pool_curve(pgpu.Curve("a", pooling="tail"), counts).mean.tolist() == [1, 5 / 8, 2 / 8]


def test_log_bins_are_aligned_at_any_scale():
    result = compute_log_histogram([0, 8 - 1e-14, 8, 8.9, 9, 2.0**-900, 2.0**900 * 1.01])
    assert result.tolist() == [[0, 2.0**-900, 8, 9, 2.0**900], [1, 1, 3, 1, 1]]


def test_pooled_interval_has_nominal_coverage():
    rng, curve, covered = np.random.default_rng(2), pgpu.Curve("a", paired=True), []
    for _ in range(400):  # The nodes of a network share an offset, and their number varies.
        nodes = rng.integers(5, 50, 20)
        means = rng.normal(size=20) + rng.normal(size=20) / np.sqrt(nodes)
        result = pool_curve(curve, np.array([np.ones(20), means, nodes]).T[:, :, None])
        covered.append(abs(result.mean[0]) < 2.09 * result.error[0])
    assert 0.91 <= np.mean(covered) <= 0.98


def test_invalid_pooling_mode_raises():
    with pytest.raises(ParameterError, match="pooling"):
        pgpu.Curve("a", pooling="sum")


def custom(net):
    return {"oldest": net.degrees[:20], "square": np.eye(2)}


@pytest.fixture(scope="module")
def stored_sweep(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("all")
    return output_directory, pgpu.sweep(
        MODEL, 3, measures=["all", custom], out=output_directory, workers=1
    )


def test_all_selects_the_applicable_measures_for_any_worker_count(stored_sweep):
    assert set(stored_sweep[1].provenance["measures"]) == {*MEASURES, "custom"}
    both = pgpu.sweep([MODEL, BAG], 3, measures="all", workers=2)
    rows = both.rows(MODEL)
    pd.testing.assert_frame_equal(rows, stored_sweep[1].rows(MODEL)[rows.columns], check_exact=True)
    columns = set(pgpu.sweep(BAG, 1, measures="all").realisations)
    assert {"diameter", "max_core", "max_betweenness"} <= columns == set(both.rows(BAG))
    assert not {"detour", "mean_edge_length"} & columns


def test_sweep_curves_pool_the_nodes_of_all_replicates(stored_sweep):
    results, nets = pgpu.load(stored_sweep[0]), list(pgpu.ensemble(MODEL, 3))
    lengths = np.concatenate([net.lengths for net in nets])
    result = results.curve(MODEL, "length_distribution")
    np.testing.assert_allclose(result.mean, (lengths >= result.x[:, None]).mean(axis=1))
    degrees = np.concatenate([net.degrees for net in nets])
    local = np.concatenate([net.to_igraph().transitivity_local_undirected() for net in nets])
    result = results.curve(MODEL, "clustering_by_degree")
    np.testing.assert_allclose(result.mean, [local[degrees == k].mean() for k in result.x])
    with pytest.raises(UndefinedError, match="not a curve"):
        results.curve(MODEL, "custom_square")


def test_the_report_draws_every_curve_from_the_store(stored_sweep):
    regenerate_report(stored_sweep[0])
    plotted = {path.stem.removeprefix("planar-") for path in stored_sweep[0].glob("figures/*.png")}
    assert {curve.name for curve in stored_sweep[1].column_schema.curves} - plotted == {
        "custom_square",
        "largest_component_degree",
    }
    assert {
        "custom_oldest",
        "angle_histogram",
        "shell_sizes",
        "largest_component_degree_fine",
    } <= plotted


def test_a_plot_has_the_values_and_their_errors(stored_sweep):
    result = stored_sweep[1].curve(MODEL, "custom_oldest")
    ax = pgpu.plot.curve(result)
    np.testing.assert_array_equal(ax.lines[0].get_xydata().T, [result.x, result.mean])
    ends = np.array(ax.collections[0].get_segments())[:, :, 1].T
    np.testing.assert_allclose(ends, [result.mean - result.error, result.mean + result.error])
    ax = pgpu.plot.betweenness([0, 0, 1, 4])
    assert (ax.get_xscale(), ax.lines[0].get_xydata().tolist()) == ("log", [[1, 0.5], [4, 0.25]])


@pytest.mark.parametrize(
    "name", ["curve", "betweenness", "lengths", "cores", "by_degree", "robustness"]
)
def test_plotting_a_network_raises_with_the_expected_type(name):
    with pytest.raises(ParameterError, match=r"must be .*, got a Network"):
        getattr(pgpu.plot, name)(pgpu.grow(MODEL))
