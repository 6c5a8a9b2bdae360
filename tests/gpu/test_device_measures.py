"""Every backend gives the same values as the CPU, bit for bit."""

import networkx as nx
import numpy as np
import pytest

from pgpu.errors import DeviceError
from pgpu.gpu import cugraph
from pgpu.gpu.batch import DeviceBatch
from pgpu.gpu.union import DisjointUnion
from pgpu.graph.network import Network
from pgpu.measures import get_measure
from pgpu.measures import gpu_batch as measures
from pgpu.measures.base import HostValues
from pgpu.measures.gpu_batch import (
    DEVICE_MEASURES,
    measure_batch,
    select_backends,
    validate_gpu_measure,
)
from pgpu.measures.paths import gpu_launcher as device_path_length
from pgpu.measures.paths import path_length
from pgpu.models.planar.model import PlanarGrowth
from tests.gpu import fake_cugraph
from tests.measures.graphs import (
    attach_trees,
    make_disjoint_union,
    make_ring,
    make_shapes,
    shuffle_network,
    to_network,
)

TOPOLOGICAL_MEASURES = [name for name in DEVICE_MEASURES if name != "crossings"]
HUB_NETWORK = to_network(nx.powerlaw_cluster_graph(37, 2, 0.7, seed=1))
EDGE_CASE_NETWORKS = [
    Network(edges=[], nodes=2),
    Network(edges=[(0, 1), (2, 3)]),
    make_ring(5),
    Network(edges=[(0, 1), (1, 2), (2, 0), (2, 3)]),
    Network(edges=[]),
    HUB_NETWORK,
    shuffle_network(HUB_NETWORK),
    to_network(nx.complete_graph(7)),
    Network(edges=[(0, 1)], nodes=3),
]


@pytest.fixture
def fake_library(monkeypatch):
    monkeypatch.setattr(cugraph, "load_library", lambda gpu: fake_cugraph)
    validate_gpu_measure.cache_clear()
    yield fake_cugraph
    validate_gpu_measure.cache_clear()


@pytest.fixture(params=["native", "fake", "cugraph"])
def metrics(request, gpu):
    if request.param == "fake":
        request.getfixturevalue("fake_library")
    elif request.param == "cugraph" and isinstance(reason := cugraph.load_library(gpu), str):
        pytest.skip(reason)
    return "native" if request.param == "native" else "cugraph"


def assert_matches_cpu(gpu, networks, names, metrics):
    keys = [dict.fromkeys(names, k) for k in range(len(networks))]
    rows = measure_batch(DeviceBatch.upload(gpu, networks), names, keys, metrics)
    expected = [
        {name: get_measure(name).compute(net, k) for name in names}
        for k, net in enumerate(networks)
    ]
    np.testing.assert_equal(rows, expected)
    return rows


def test_edge_case_networks_match_the_cpu(gpu, metrics):
    assert_matches_cpu(gpu, EDGE_CASE_NETWORKS, TOPOLOGICAL_MEASURES, metrics)


def test_a_batch_without_edges_matches_the_cpu(gpu, metrics):
    assert_matches_cpu(gpu, [Network(edges=[], nodes=3)], TOPOLOGICAL_MEASURES, metrics)


def test_grown_networks_match_the_cpu(gpu, metrics):
    n = 4 if gpu.simulated else 3000 if metrics == "native" else 150
    networks = [PlanarGrowth(n, m, chi).build(1) for m, chi in [(1, 0), (3, 0), (2, 0.6)]]
    assert_matches_cpu(gpu, networks, DEVICE_MEASURES, metrics)


def test_a_batch_mixes_sampled_and_exact_path_lengths(gpu, metrics, monkeypatch):
    monkeypatch.setattr(path_length, "MAX_SMALL_NODES", 12)
    monkeypatch.setattr(path_length, "EXACT_NODES", 12)
    monkeypatch.setattr(path_length, "SOURCES", 10)
    networks = [
        HUB_NETWORK,
        make_ring(9),
        make_disjoint_union(make_ring(20), make_ring(3)),
        make_disjoint_union(*[make_ring(3)] * 5),
    ]
    rows = assert_matches_cpu(gpu, networks, ["path_length"], metrics)
    assert [row["path_length"]["path_length_sampled"] for row in rows] == [True, False, True, False]


def test_a_deep_network_goes_to_the_cpu(gpu, metrics, monkeypatch):
    monkeypatch.setattr(device_path_length, "MAX_LEVELS", 4)
    networks = [make_ring(n) for n in (7, 8, 9, 10, 5)]  # Their diameters are 3, 4, 4, 5 and 2.
    rows = assert_matches_cpu(gpu, networks, ["path_length"], metrics)
    computed_on_cpu = [isinstance(row["path_length"], HostValues) for row in rows]
    assert computed_on_cpu == [False, True, True, True, False]


def test_sources_may_need_several_passes(gpu, monkeypatch):
    monkeypatch.setattr(device_path_length, "WORDS_PER_PASS", 2)
    monkeypatch.setattr(device_path_length, "SMALL_BATCH_WORDS", 1)
    assert_matches_cpu(
        gpu, [make_ring(4), attach_trees(HUB_NETWORK, 40), HUB_NETWORK], ["path_length"], "native"
    )


def test_large_networks_match_the_cpu(gpu):
    if gpu.simulated:
        pytest.skip("too large for the simulator")
    large = [PlanarGrowth(200_000, m).build(1) for m in (1, 3)]
    assert_matches_cpu(
        gpu,
        [*make_shapes().values(), *large, shuffle_network(large[1])],
        TOPOLOGICAL_MEASURES,
        "auto",
    )


def test_auto_leaves_path_length_to_the_native_kernel(gpu, fake_library, monkeypatch):
    assert select_backends("auto", gpu)["path_length"] == "native"
    assert_matches_cpu(gpu, [HUB_NETWORK], TOPOLOGICAL_MEASURES, "auto")
    fake_library.CALLS.clear()
    assert_matches_cpu(gpu, [HUB_NETWORK], TOPOLOGICAL_MEASURES, "auto")
    assert fake_library.CALLS == ["triangle_count"]
    monkeypatch.setattr(path_length, "MAX_SMALL_NODES", 12)
    monkeypatch.setattr(path_length, "EXACT_NODES", 12)
    monkeypatch.setattr(path_length, "SOURCES", 5)
    assert_matches_cpu(gpu, [HUB_NETWORK, make_ring(11), HUB_NETWORK], ["path_length"], "auto")
    assert fake_library.CALLS == ["triangle_count"]


def test_missing_cugraph_falls_back_or_gives_the_install_command(gpu, monkeypatch):
    monkeypatch.setattr(cugraph, "load_library", lambda gpu: "cuGraph is not installed")
    assert set(select_backends("auto", gpu).values()) == {"native"}
    with pytest.raises(DeviceError, match=r'not installed.*pip install "\.\[cugraph1[23]\]"'):
        select_backends("cugraph", gpu)


@pytest.mark.parametrize(
    ("text", "raised"), [("std::bad_alloc: out_of_memory", MemoryError), ("other", DeviceError)]
)
def test_cugraph_errors_are_translated(gpu, fake_library, monkeypatch, text, raised):
    def fail(*arguments):
        raise RuntimeError(f"CUGRAPH_UNKNOWN_ERROR {text}")

    monkeypatch.setattr(fake_library, "triangle_count", fail)
    with pytest.raises(raised, match=text):
        assert_matches_cpu(gpu, [HUB_NETWORK], ["clustering"], "cugraph")


@pytest.mark.parametrize("name", TOPOLOGICAL_MEASURES)
def test_a_wrong_kernel_is_caught_before_its_first_use(gpu, monkeypatch, name):
    class Faulty(DisjointUnion):
        def __init__(self, batch):
            nets = [Network(edges=net.edges[:-2], nodes=net.nodes) for net in batch.download()]
            super().__init__(DeviceBatch.upload(gpu, nets))

    monkeypatch.setattr(measures, "DisjointUnion", Faulty)
    validate_gpu_measure.cache_clear()
    with pytest.raises(DeviceError, match=f"disagree on {name}"):
        assert_matches_cpu(gpu, [HUB_NETWORK], [name], "native")


def test_progress_is_monotonic_and_the_callback_can_cancel(gpu):
    batch = DeviceBatch.upload(gpu, [make_ring(9)])
    keys, fractions = [dict.fromkeys(TOPOLOGICAL_MEASURES, 1)], []
    measure_batch(batch, TOPOLOGICAL_MEASURES, keys, on_progress=fractions.append)
    assert fractions == sorted(fractions)
    assert (len(fractions) > len(TOPOLOGICAL_MEASURES) + 4, fractions[-1]) == (True, 1)
    with pytest.raises(ZeroDivisionError):
        measure_batch(batch, ["path_length"], keys, on_progress=lambda fraction: 1 / 0)
