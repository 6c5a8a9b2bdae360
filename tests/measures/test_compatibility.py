"""Stores and programs of release 0.2.0, which had fewer curves and fewer built-in measures."""

import numpy as np
import pytest

import pgpu
from pgpu.graph.digest import NETWORK_DIGEST
from pgpu.measures.custom import resolve_measures
from pgpu.reports.curve_figures import build_curve_charts
from tests.store.test_migration import execute_sql


def test_robustness_of_an_older_store_survives_a_later_sweep(tmp_path):
    older, newer = pgpu.Bag(100), pgpu.Bag(200)
    options = {"measures": "robustness", "out": tmp_path, "report": False}
    pgpu.sweep(older, 2, **options)
    execute_sql(
        tmp_path,
        """DELETE FROM arrays WHERE name = 'largest_component_degree_fine';
        UPDATE definitions SET version = '1', settings = '{"orders": 16, "steps": 100}'
            WHERE name = 'robustness'""",
    )
    pgpu.sweep(newer, 2, **options)
    results = pgpu.load(tmp_path)
    for model in (older, newer):
        total = results.histogram(model, "largest_component_degree")
        assert (total.shape, total[0], total[-1]) == ((101,), 2, 0)
    charts = build_curve_charts(results, [(str(m.n), {m: {}}) for m in (older, newer)], "")
    panel_counts = {chart.name: sum(bool(ax.lines) for ax in chart.figure.axes) for chart in charts}
    assert panel_counts == {
        "largest_component_random": 2,
        "largest_component_degree": 1,
        "largest_component_degree_fine": 1,
    }


def test_older_robustness_does_not_make_a_user_model_stale(tmp_path, user_module):
    model, options = user_module.Tree(30), {"out": tmp_path, "report": False, "workers": 1}
    pgpu.sweep(model, 1, measures="robustness", **options)
    execute_sql(
        tmp_path, f"DELETE FROM arrays WHERE name LIKE '%_fine' OR name = '{NETWORK_DIGEST}'"
    )
    assert "robustness_degree" in pgpu.sweep(model, 1, measures="cores", **options).rows(model)


@pytest.mark.parametrize("name", ["percolation", "weighted_betweenness", "faces", "shape"])
def test_user_measure_may_have_the_name_of_a_later_built_in_measure(name, tmp_path):
    measure = pgpu.Measure(name, lambda net, key: {name: 7, "counts": np.bincount(net.degrees)})
    pgpu.sweep(model := pgpu.Bag(50), 2, measures=[measure], out=tmp_path, report=False)
    results = pgpu.load(tmp_path)
    assert results.rows(model)[name].tolist() == [7, 7]
    assert results.histogram(model, "counts").sum() == 100
    assert [each for each in resolve_measures(["all", measure]) if each.name == name] == [measure]
    with pytest.raises(pgpu.errors.ParameterError, match="two measures"):
        resolve_measures([name, measure])
