"""Each long computation checks for cancellation before it completes."""

import threading

import pytest

import pgpu
from pgpu.measures import get_measure
from pgpu.models.planar.growth_state import initialize_growth
from pgpu.runtime.cancellation import cancel_on

MODELS = [
    *(pgpu.PlanarGrowth(300, 2, chi) for chi in (0, 0.5, 0.999)),
    pgpu.Apollonian(300, 1),
    pgpu.NoGrowth(300),
    pgpu.PowerList(300),
]
MEASURES = ["path_length", "crossings", "search", "betweenness", "diameter", "detour", "robustness"]
MEASURES += ["weighted_betweenness", "percolation"]


def completes_when_cancelled(function):
    event = threading.Event()
    event.set()
    with cancel_on(event):
        function()
        return True
    return False


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.label)
def test_growth_is_cancellable(model):
    assert not completes_when_cancelled(lambda: model.build(1))


def test_large_power_table_is_cancellable():
    assert not completes_when_cancelled(lambda: initialize_growth(50_000, 3, 0.999999, key=1))


@pytest.mark.parametrize("name", MEASURES)
def test_measure_is_cancellable(name):
    net = pgpu.grow(pgpu.PlanarGrowth(300, 2, 1))
    assert not completes_when_cancelled(lambda: get_measure(name).compute(net, 1))
