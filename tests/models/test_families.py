import hashlib
from random import Random

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgpu
from pgpu import Bag, PowerList, SmallWorld, parse_model
from pgpu.errors import ParameterError
from pgpu.models.families.names import format_dataset_name
from pgpu.models.families.power_list import WIRINGS
from pgpu.models.families.random_wiring import wire_at_random
from tests.naive import families as naive
from tests.naive.search import to_graph

KEYS = st.integers(0, 2**63 - 1)
# Densmore's list for K = 1 and γ = 2.1: the counts of degrees 1 to 100.
PUBLISHED_COUNTS = [
    *(7819, 1824, 778, 425, 266, 182, 131, 99, 77, 62, 51, 42, 36, 31, 27, 23, 20, 18, 16, 14, 13),
    *(12, 11, 10, 9, 8, 8, 7, 7, 6, 6, 5, 5, 5),
    *[4] * 5 + [3] * 7 + [2] * 12 + [1] * 41 + [0],
]


def build_validated_graph(model, key):
    """Return the graph, after asserting that it is simple and connected."""
    net = model.build(key)
    assert net.edges.dtype == np.int32
    assert net.xy is None
    graph = to_graph(pgpu.Network(edges=net.edges, nodes=model.n))
    assert nx.is_connected(graph)
    assert len(net.edges) <= model.max_edges
    return graph


@st.composite
def draw_power_list(draw, wirings=WIRINGS):
    n = draw(st.integers(2, 80))
    k = draw(st.integers(1, min(3, n - 1)) | st.integers(1, n - 1))
    gamma = draw(st.sampled_from([0.1, 1, 1.8, 2, 2.5, 3, 6, 20]))
    return PowerList(n, k, gamma, draw(st.sampled_from(wirings)))


def test_quotas_match_the_published_power_list():
    model = PowerList(n=12159, k=1, gamma=2.1)
    assert np.bincount(model.quotas, minlength=101)[1:].tolist() == PUBLISHED_COUNTS
    assert model.stubs == 34014


def test_quotas_match_the_published_dataset():
    quotas = [11, 10, 9, 8, 7] + [6] * 2 + [5] * 3 + [4] * 5 + [3] * 10
    assert PowerList(n=25, k=3, gamma=2.2).quotas.tolist() == quotas


@given(draw_power_list())
def test_quotas_match_exact_arithmetic(model):
    assert model.quotas.tolist() == naive.compute_quotas(model.n, model.k, model.gamma)


@settings(max_examples=600)
@given(draw_power_list(), KEYS)
def test_quotas_bound_the_degrees(model, key):
    degrees = np.array([degree for _, degree in build_validated_graph(model, key).degree])
    quotas = model.quotas
    if model.wiring.startswith("TdS"):
        degrees = np.sort(degrees)[::-1]
    if "+" in model.wiring:
        assert (degrees >= quotas).all()
    elif model.k >= 2:
        assert (degrees <= quotas).all()


@pytest.mark.parametrize("wiring", ["RdE-", "RdN-"])
def test_connecting_cycles_and_isolated_nodes_respects_quotas(wiring):
    model = PowerList(n=13, k=2, gamma=20, wiring=wiring)
    for key in range(500):
        assert max(degree for _, degree in build_validated_graph(model, key).degree) == 2


def test_filling_terminates_when_a_subdividing_node_is_adjacent_to_all_others():
    model = PowerList(n=3, k=1, gamma=1.1, wiring="RdN+")
    for key in range(200):
        degrees = [degree for _, degree in build_validated_graph(model, key).degree]
        assert (degrees >= model.quotas).all()


@given(draw_power_list(["TdL+", "TdL-"]))
def test_top_down_matches_its_definition(model):
    expected = naive.wire_top_down(model.quotas, "+" in model.wiring)
    assert nx.utils.edges_equal(build_validated_graph(model, 0).edges, expected.edges)


@settings(max_examples=200)
@given(st.integers(2, 200), st.data(), st.sampled_from([1e-9, 0.5, 1, 1e9]), KEYS)
def test_bag_is_simple_and_connected(n, data, bias, key):
    k = data.draw(st.integers(1, min(2, n - 1)) | st.integers(1, n - 1))
    n0 = data.draw(st.integers(k, n))
    graph = build_validated_graph(Bag(n, k, n0, bias), key)
    assert all(graph.degree(node) >= k for node in range(n0, n))
    assert k > 1 or nx.is_tree(graph)


@settings(max_examples=200)
@given(st.integers(3, 60), st.data(), st.sampled_from([0, 0.1, 0.5, 1]), KEYS)
def test_small_worlds_are_simple_and_connected(n, data, p, key):
    k = 2 * data.draw(st.integers(1, (n - 1) // 2))
    ring = nx.circulant_graph(n, range(1, k // 2 + 1))
    assert len(build_validated_graph(SmallWorld(n, k, p, "SmW-"), key).edges) == n * k // 2
    assert not nx.difference(ring, build_validated_graph(SmallWorld(n, k, p, "SmW+"), key)).edges


def assert_same_edge_probabilities(build, build_reference, runs=1500):
    random = Random(1)
    actual = sum(nx.to_numpy_array(to_graph(build(key))) for key in range(runs)) / runs
    nodes = range(len(actual))
    expected = sum(nx.to_numpy_array(build_reference(random), nodes) for _ in range(runs)) / runs
    pooled = (actual + expected) / 2
    assert (abs(actual - expected) <= 4 * np.sqrt(2 * pooled * (1 - pooled) / runs)).all()


@pytest.mark.parametrize("wiring", ["RdE-", "RdN-"])
@pytest.mark.parametrize("use_urn", [True, False])
def test_random_wiring_matches_naive_edge_probabilities(wiring, use_urn):
    model = PowerList(n=9, k=3, gamma=1, wiring=wiring)  # Its hub makes it always connected.
    quotas, by_stubs = model.quotas.tolist(), wiring == "RdE-"

    def build_without_urn(key):
        edges = wire_at_random(model.quotas, by_stubs, False, key, use_urn=False)
        return pgpu.Network(edges=edges, nodes=model.n)

    assert_same_edge_probabilities(
        model.build if use_urn else build_without_urn,
        lambda random: naive.wire_random_pairs(quotas, by_stubs, random),
    )


@pytest.mark.parametrize("parameters", [(10, 2, 2, 1), (10, 1, 4, 0.3)])
def test_bag_matches_naive_edge_probabilities(parameters):
    assert_same_edge_probabilities(
        Bag(*parameters).build, lambda random: naive.grow_bag(*parameters, random)
    )


@pytest.mark.parametrize("wiring", ["SmW+", "SmW-"])
def test_small_world_matches_naive_edge_probabilities(wiring):
    model, keep_ring = SmallWorld(12, 4, 0.6, wiring), wiring == "SmW+"
    assert_same_edge_probabilities(
        model.build, lambda random: naive.grow_small_world(12, 4, 0.6, keep_ring, random)
    )


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("RdE+500-3-2.2", "16ca5c8c9a9b"),
        ("RdE-500-1-3.0", "473620abf91d"),
        ("RdN+500-2-1.8", "bbc643dfa77a"),
        ("RdN-500-2-6.0", "75d5e21679c5"),
        ("TdL+500-3-2.2", "bd870899659c"),
        ("TdL-500-4-2.0", "39e51135e5c9"),
        ("TdS+500-3-2.5", "2b05b6a9de94"),
        ("TdS-500-2-1.8", "04ed0f5cd974"),
        ("Bag500-1-2", "a8d2d4e6f73b"),
        ("Bag500-3-6", "7e8a708b0069"),
        ("SmW+500-4-0.1", "e8860376aca1"),
        ("SmW-500-6-0.5", "2d99e1a1c5ac"),
    ],
)
def test_network_digest_is_stable(name, digest):
    model = parse_model(name)
    edges = model.build(model.key(1, 0)).edges.astype("<i4")
    assert hashlib.sha256(edges.tobytes()).hexdigest()[:12] == digest


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("RdN-100-3-2.2", PowerList(100, 3, 2.2, "RdN-")),
        ("TdL+1000-8-3.0", PowerList(1000, 8, 3, "TdL+")),
        ("Bag1000-2-4", Bag(1000, 2, 4)),
        ("Bag25-3-3", Bag(25, 3)),
        ("SmW-500-10-0.05", SmallWorld(500, 10, 0.05, "SmW-")),
        ("SmW+300-6-0.00001", SmallWorld(300, 6, 1e-5)),
    ],
)
def test_dataset_names_round_trip(name, model):
    assert parse_model(name).label == model.label
    assert parse_model(f" {name.upper().replace('-', '−')} ") == model
    assert format_dataset_name(model) == name


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("RdE+25-25-2.2", "K < N"),
        ("SmW+25-3-0.1", "must be even"),
        ("SmW+25-4-1.1", "from 0 to 1"),
        ("Bag25-4-3", "K <= N0"),
        ("Bag25-2-2.5", "n0 must be .* got 2.5"),
        ("RdE25-3-2.2", "N-K-gamma"),
        ("RdE+25-3", "N-K-gamma"),
        ("", "a class"),
        ("RdE+X-3-2.2", "family or class"),
        ("RdE+100000000-8-1.0", "the limit"),
    ],
)
def test_invalid_name_error_states_the_constraint(name, message):
    with pytest.raises(ParameterError, match=message):
        parse_model(name)
