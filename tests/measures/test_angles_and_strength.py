import math

import numpy as np
import pytest

import pgpu
from pgpu.graph.curves import Bends
from pgpu.measures.angles import ANGLE_BINS, ANGLES
from pgpu.measures.strength import STRENGTH


def test_angles_and_strength_match_a_loop_over_nodes():
    net = pgpu.PlanarGrowth(n=200, m=1.5, chi=0.5).build(3)
    gaps, lengths = [], []
    for node, position in enumerate(net.xy):
        offsets = [net.xy[a + b - node] - position for a, b in net.edges if node in (a, b)]
        lengths.append(sum(math.hypot(*step) for step in offsets))
        bearings = sorted(math.atan2(dy, dx) for dx, dy in offsets)
        if len(bearings) > 1:
            gaps += np.diff([*bearings, bearings[0] + math.tau]).tolist()
    np.testing.assert_allclose(pgpu.angles(net), gaps)
    np.testing.assert_allclose(pgpu.strength(net), lengths)
    expected = {"mean_strength": np.mean(lengths), "max_strength": max(lengths)}
    assert STRENGTH.compute(net, 0) == pytest.approx(expected)


@pytest.mark.parametrize("rotation", [0, 0.1, 1, 2.5])
def test_right_angles_share_one_bin_at_any_rotation(rotation):
    arms = rotation + np.arange(4) * math.pi / 2
    xy = np.vstack([np.column_stack([np.cos(arms), np.sin(arms)]), [0, 0]])
    net = pgpu.Network(xy=xy, edges=[(4, arm) for arm in range(4)])
    assert ANGLES.compute(net, 0)["angle_histogram"][ANGLE_BINS // 4] == 4


def test_zero_length_edge_has_no_angle():
    net = pgpu.Network(xy=[(0, 0), (0, 0), (1, 0), (0, 1)], edges=[(0, 1), (0, 2), (0, 3)])
    np.testing.assert_allclose(pgpu.angles(net), [math.pi / 2, 3 * math.pi / 2])


def test_curved_edge_uses_first_segment_direction_and_total_length():
    bends = Bends(np.array([(0.0, 3.0)]), np.array([0]))
    net = pgpu.Network(xy=[(0, 0), (4, 0), (1, 0)], edges=[(0, 1), (0, 2)], bends=bends)
    np.testing.assert_allclose(pgpu.angles(net), [math.pi / 2, 3 * math.pi / 2])
    np.testing.assert_allclose(pgpu.strength(net), [9, 8, 1])


def test_isolated_nodes_have_no_angles_and_no_strength():
    net = pgpu.Network(xy=[(0, 0), (1, 1)], edges=[])
    assert len(pgpu.angles(net)) == 0
    assert pgpu.strength(net).tolist() == [0, 0]
