import numpy as np
import pytest

import pgpu
from pgpu.errors import UndefinedError
from pgpu.plot.layout import compute_layout


@pytest.mark.parametrize("n", [2, 60, 1200])
def test_layout_is_deterministic_with_distinct_positions(n):
    net = pgpu.Bag(n, 1).build(1)
    assert len(np.unique(compute_layout(net), axis=0)) == n
    assert (compute_layout(net) == compute_layout(net)).all()


def test_oversized_network_raises():
    with pytest.raises(UndefinedError, match="at most 300,000"):
        compute_layout(pgpu.Bag(200_000).build(1))
