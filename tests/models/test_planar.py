import hashlib
import itertools

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import pgpu
from pgpu.errors import PlacementError
from pgpu.models.planar.engines import CPU_ENGINES
from pgpu.models.planar.growth_state import finalize_network, initialize_growth
from pgpu.models.planar.rank_order_engine import grow_in_rank_order
from pgpu.models.planar.serial_engine import grow_serially
from pgpu.models.planar.threaded_engine import grow_in_windows
from pgpu.models.planar.visibility_engine import grow_by_visibility
from pgpu.models.planar.workspace_layout import SearchTuning
from pgpu.runtime.cores import CorePool
from tests.naive import planar as naive

keys = st.integers(0, 2**63 - 1)
m_values = st.sampled_from([1.0, 1.1, 1.5, 2.0, 2.5, 3.0])
chi_values = st.sampled_from([0.0, 0.0, 1e-30, 1e-6, 0.1, 0.5, 0.9, 0.999, 1.0])
regions = st.sampled_from(["square", "disc", "triangle"])


# The indexed engine chooses among these by speed, and each must be correct at any size and χ.
METHODS = {
    "rank order": lambda growth: grow_in_rank_order(growth, growth.parameters.node_count),
    "small cells": lambda growth: list(grow_serially(growth, SearchTuning(nodes_per_cell=1))),
    "large cells": lambda growth: list(grow_serially(growth, SearchTuning(nodes_per_cell=300))),
    "windows": grow_in_windows,
}


def list_engines(chi):
    return [*CPU_ENGINES, *(METHODS if chi < 1 else ()), *[grow_by_visibility] * (chi == 0)]


def run_engine(engine, *case):
    """Return the lattice positions and edges, or the error for the node that was not placed."""
    try:
        growth = initialize_growth(*case)
        (CPU_ENGINES | METHODS).get(engine, engine)(growth)
        net = finalize_network(growth)
    except PlacementError as error:
        return str(error).split(" in ")[0]
    return np.rint(net.xy * growth.parameters.lattice_side).tolist(), net.edges.tolist()


def assert_engines_match_naive_model(*case):
    try:
        expected = tuple(array.tolist() for array in naive.grow(*case))
    except naive.RejectionLimitError as error:
        expected = f"no legal position for node {error}"
    for engine in list_engines(case[2]):
        assert run_engine(engine, *case) == expected, engine


def assert_engines_agree(*case):
    first, *others = (run_engine(engine, *case) for engine in list_engines(case[2]))
    assert [other == first for other in others] == [True] * len(others)


@pytest.mark.parametrize(
    ("m", "chi"), [(1, 0), (1.5, 0), (3, 0), (2, 0.1), (2.5, 0.5), (2, 0.9), (3, 0.99), (2.5, 1)]
)
def test_engines_match_naive_model(m, chi):
    assert_engines_match_naive_model(130, m, chi, 7)


@pytest.mark.parametrize("region", ["disc", "triangle"])
@pytest.mark.parametrize(("m", "chi"), [(2, 0), (2.5, 0.4), (2, 1)])
def test_engines_match_naive_model_in_each_region(m, chi, region):
    assert_engines_match_naive_model(100, m, chi, 7, 2**30, 1000, region)


@given(st.integers(1, 20), m_values, chi_values, keys, st.integers(2, 12), regions)
def test_engines_match_naive_model_on_a_coarse_lattice(n, m, chi, key, side, region):
    assert_engines_match_naive_model(n, m, chi, key, side, 12, region)


sides = st.sampled_from([16, 31, 64, 200, 2**30, 2**30])


@given(st.integers(50, 700), m_values, chi_values, keys, sides, regions)
def test_engines_agree(n, m, chi, key, side, region):
    assert_engines_agree(n, m, chi, key, side, 200, region)


@settings(max_examples=120)
@given(
    st.tuples(
        st.integers(5, 400),
        m_values,
        st.sampled_from([0.0, 1e-9, 0.1, 0.5, 0.9, 0.99]),
        keys,
        sides,
        st.sampled_from([12, 200]),
        regions,
    ),
    st.builds(
        SearchTuning,
        nodes_per_cell=st.sampled_from([None, 1, 300]),
        capacity=st.sampled_from([16, 100, 4096]),
        window_size=st.none() | st.integers(1, 150),
        bitmap_limit=st.sampled_from([0, 32]),
    ),
    st.integers(1, 3),
)
def test_tuning_and_thread_count_never_change_the_network(case, tuning, thread_count):
    """Small capacities overflow, and a `bitmap_limit` of 0 selects the hash table."""
    expected = run_engine("rank order", *case)
    assert run_engine(lambda growth: list(grow_serially(growth, tuning)), *case) == expected
    with CorePool(thread_count).occupy_core():
        assert run_engine(lambda growth: grow_in_windows(growth, tuning), *case) == expected


@pytest.mark.parametrize(("m", "chi", "region"), [(2, 0.5, "square"), (2.5, 0.1, "triangle")])
def test_large_network_is_the_same_on_several_cores(m, chi, region):
    model = pgpu.PlanarGrowth(40_000, m, chi, region)
    serial, threaded = (pgpu.grow(model, device="cpu", workers=count) for count in (1, 2))
    assert np.array_equal(serial.edges, threaded.edges)
    assert np.array_equal(serial.xy, threaded.xy)


def test_windows_can_take_over_from_the_serial_engine():
    def switch_engines(growth):
        list(itertools.islice(grow_serially(growth), 4))
        assert 10 < growth.progress[0] < 2000
        grow_in_windows(growth)

    case = 2000, 2.5, 1e-6, 78
    assert run_engine(switch_engines, *case) == run_engine("rank order", *case)


@pytest.mark.parametrize(
    ("m", "chi"), [(1, 0), (3, 0), (1.3, 0.05), (2, 0.6), (3, 0.97), (2, 0.9999)]
)
def test_engines_agree_on_larger_networks(m, chi):
    assert_engines_agree(4000, m, chi, 3)


def test_engines_agree_where_the_hull_stays_small():
    """Nearly half of this network's positions are outside its hull, and a few are accepted."""
    assert_engines_agree(1500, 3, 1e-6, 78)


def test_grid_overflow_rebuilds_with_larger_cells():
    """Near χ = 1 an edge has an entry in each row, which exceeds the capacity of a fine grid."""
    case = 2500, 3, 0.999, 1
    expected, tuning = run_engine("rank order", *case), SearchTuning(nodes_per_cell=1)
    assert run_engine("small cells", *case) == expected
    assert run_engine(lambda growth: grow_in_windows(growth, tuning), *case) == expected


@pytest.mark.parametrize("engine", CPU_ENGINES)
def test_full_lattice_raises_placement_error(engine):
    growth = initialize_growth(100, 2.0, 0.0, 1, side=6)
    CPU_ENGINES[engine](growth)
    with pytest.raises(PlacementError, match="100,000 attempts"):
        finalize_network(growth)


@pytest.mark.parametrize("side", [128, 2**30])
@pytest.mark.parametrize("m", [1.0, 1.5, 2.0, 3.0])
def test_network_at_chi_zero_is_a_plane_graph(m, side):
    growth = initialize_growth(1500, m, 0.0, 5, side)
    CPU_ENGINES["indexed"](growth)
    net = finalize_network(growth)
    assert len(np.unique(net.xy, axis=0)) == net.nodes
    assert shapely.multilinestrings(net.xy[net.edges]).is_simple


@given(st.integers(1, 30), m_values, chi_values, st.integers(0, 1000))
def test_networks_are_simple_and_connected(n, m, chi, seed):
    net = pgpu.grow(pgpu.PlanarGrowth(n, m, chi), seed)
    pgpu.Network(xy=net.xy, edges=net.edges)  # Raises for a self-loop or a duplicate edge.
    added_edges = np.bincount(net.edges[:, 0])
    assert net.nodes == n + 10
    assert (net.edges[:, 0] > net.edges[:, 1]).all()
    assert (added_edges[1:] > 0).all()
    assert set(added_edges[10:]) <= {np.floor(m), np.ceil(m)}


def test_network_digest_is_unchanged():
    digest = hashlib.sha256()
    for m, chi in itertools.product([1, 2.5], [0, 0.4, 1]):
        net = pgpu.grow(pgpu.PlanarGrowth(500, m, chi), seed=1, replicate=2)
        digest.update(net.xy.astype("<f8").tobytes() + net.edges.astype("<i4").tobytes())
    assert digest.hexdigest()[:16] == "3e25039290656da1"


def test_equal_parameters_give_equal_models_and_networks():
    literal, computed = pgpu.PlanarGrowth(50, 2, 0.3), pgpu.PlanarGrowth(50.0, 2.0, 0.1 * 3)
    assert literal == computed
    assert np.array_equal(pgpu.grow(literal).edges, pgpu.grow(computed).edges)


@pytest.mark.parametrize(
    ("name", "value"),
    [("m", 4), ("m", 0.5), ("chi", -1), ("chi", np.nan), ("n", 0), ("n", 2.5), ("n", "9")],
)
def test_parameter_error_names_the_parameter(name, value):
    with pytest.raises(pgpu.ParameterError, match=f"^{name} must"):
        pgpu.PlanarGrowth(**{name: value})
