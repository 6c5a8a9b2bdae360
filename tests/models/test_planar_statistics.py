"""Compare ensembles with an independent program that follows the paper's loop literally.

Its values are means and standard deviations of 20 networks at n = 10⁴. A mean here must lie within
four standard errors of the difference, plus half the last digit given.
"""

import numpy as np
import pytest

import pgpu

REPLICATES = 6
MEASURES = ["clustering", "assortativity", "path_length", "max_degree", "crossings_per_edge"]
ROUNDING = np.array([0.0005, 0.0005, 0.005, 0.5, 0.0005])
EXPECTED = {
    (1, 0): ([0, -0.028, 10.89, 91, 0], [0, 0.006, 0.43, 19, 0]),
    (1.5, 0): ([0.217, -0.028, 7.54, 149, 0], [0.005, 0.006, 0.28, 37, 0]),
    (2, 0): ([0.496, -0.040, 6.21, 233, 0], [0.005, 0.004, 0.13, 35, 0]),
    (3, 0): ([0.784, -0.059, 5.04, 399, 0], [0.001, 0.004, 0.08, 61, 0]),
    (2, 0.1): ([0.460, -0.033, 6.32, 210, 0.095], [0.004, 0.004, 0.16, 34, 0.002]),
    (2, 0.5): ([0.208, 0.037, 6.93, 107, 1.498], [0.005, 0.009, 0.13, 22, 0.017]),
    (2, 0.9): ([0.023, 0.145, 6.96, 31, 16.51], [0.002, 0.006, 0.03, 4, 0.08]),
    (2, 1): ([0.0005, 0.155, 6.39, 25, 2320], [0, 0.008, 0.01, 2, 25]),
}


@pytest.mark.parametrize(("m", "chi"), EXPECTED)
def test_measures_agree_with_the_literal_procedure(m, chi):
    rows = pgpu.sweep([pgpu.PlanarGrowth(10_000, m, chi)], REPLICATES, seed=1).realisations
    mean, std = map(np.array, EXPECTED[m, chi])
    tolerance = 4 * std * np.sqrt(1 / 20 + 1 / REPLICATES) + ROUNDING
    np.testing.assert_array_less(abs(rows[MEASURES].mean().to_numpy(float) - mean), tolerance)


@pytest.mark.parametrize(("m", "degree"), [(2, 3.99), (3, 4.21)])
def test_mean_degree_of_the_initial_network(m, degree):
    networks = pgpu.ensemble(pgpu.PlanarGrowth(1, m), 2000)
    assert np.mean([(net.edges[:, 0] < 10).sum() / 5 for net in networks]) == pytest.approx(
        degree, abs=0.025
    )
