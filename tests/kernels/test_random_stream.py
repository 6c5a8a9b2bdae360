"""The random stream's distributions. Seeds are fixed, and each check would pass 999 in 1,000."""

import numpy as np
import pytest
from numba import njit
from scipy import stats

from pgpu.models.planar.growth_state import initialize_growth
from pgpu_kernels.draws import draw
from pgpu_kernels.planar.random_stream import (
    PROBABILITY_ONE,
    draw_acceptance_variate,
    draw_attempt,
    draw_pair_key,
    draw_rank,
    draw_sampled_node,
    draw_uniform_neighbour,
)
from tests.naive import planar as naive

PARAMETERS = initialize_growth(1, 2.0, 0.0, key=2027).parameters


@njit
def draw_variates(params, index, node_count):
    attempt = draw_attempt(params, index, node_count)
    is_sampled = np.zeros(attempt.sampling_range, np.bool_)
    for sample in range(attempt.sample_count):
        is_sampled[draw_sampled_node(attempt, sample)] = True
    return np.array(
        [draw_acceptance_variate(attempt, node, is_sampled[node]) for node in range(node_count)]
    )


def test_draws_are_splitmix64():
    assert draw(0, 0) == 0xE220A8397B1DCDAF >> 1  # Its published first output.
    assert njit(lambda: draw(2**63 - 1, 2**62))() == naive.draw(2**63 - 1, 2**62)


@pytest.mark.parametrize("node_count", [10, 33, 1025, 5000])
def test_variates_match_naive_model(node_count):
    assert draw_variates(PARAMETERS, 5, node_count).tolist() == list(
        naive.draw_variates(PARAMETERS.key, 5, node_count)
    )


@pytest.mark.parametrize("node_count", [10, 64, 300, 5000])
def test_variates_are_uniform_including_the_lower_tail(node_count):
    variates = (
        np.array(
            [
                draw_variates(PARAMETERS, index, node_count)
                for index in range(2_000_000 // node_count)
            ]
        )
        / PROBABILITY_ONE
    )
    bin_edges = np.r_[0, 2.0 ** np.arange(-16, 0, 0.5), 1]
    assert (
        stats.chisquare(
            np.histogram(variates, bin_edges)[0], np.diff(bin_edges) * variates.size
        ).pvalue
        > 1e-3
    )
    # The variates are independent if their minimum has the Beta(1, node_count) distribution.
    assert stats.kstest(variates.min(axis=1), stats.beta(1, node_count).cdf).pvalue > 1e-3
    assert stats.chisquare((variates < 0.1).sum(axis=0)).pvalue > 1e-3


def test_rank_is_independent_of_variate():
    table = np.zeros((12, 12))
    for index in range(3000):
        first = np.argmin([draw_rank(draw_pair_key(PARAMETERS, index), node) for node in range(12)])
        table[first, draw_variates(PARAMETERS, index, 12).argmin()] += 1
    assert stats.chisquare(table.ravel()).pvalue > 1e-3


def test_neighbours_at_chi_one_are_uniform_without_replacement():
    counts = np.zeros((5, 5, 5))
    for index in range(3000):
        neighbours = [0, 0]
        for edge_index in range(3):
            neighbours.append(
                draw_uniform_neighbour(
                    draw_pair_key(PARAMETERS, index), 5, edge_index, neighbours[-1], neighbours[-2]
                )
            )
        assert len(set(neighbours[2:])) == 3
        counts[tuple(neighbours[2:])] += 1
    assert np.count_nonzero(counts) == 60
    assert stats.chisquare(counts[counts > 0]).pvalue > 1e-3
