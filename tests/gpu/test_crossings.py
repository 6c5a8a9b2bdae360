import math

import numpy as np
import pytest

import pgpu
from pgpu.errors import DeviceError
from pgpu.gpu.batch import DeviceBatch
from pgpu.measures.crossings import gpu_launcher as launcher
from pgpu.measures.crossings import sampling
from pgpu.measures.crossings.measure import CROSSINGS
from pgpu_kernels.geometry.predicates import LATTICE_SIDE
from tests.naive.crossings import find_crossing_pairs


def make_lattice_network(nodes, side, seed):
    """Return random edges between lattice points with coordinates in [0, 1], inclusive."""
    rng = np.random.default_rng(seed)
    pairs = np.unique(np.sort(rng.integers(0, nodes, (2 * nodes, 2))), axis=0)
    xy = rng.integers(0, side + 1, (nodes, 2)) / side
    return pgpu.Network(xy=xy, edges=pairs[pairs[:, 0] != pairs[:, 1]])


def count_with_kernels(gpu, networks, on_progress=None):
    """Count the crossings with the kernels, and assert that there is no CPU fallback."""
    counts, off_lattice = launcher.run_kernels(DeviceBatch.upload(gpu, networks), on_progress)
    assert not off_lattice.any()
    return counts.tolist()


def test_a_mixed_batch_matches_the_definition(gpu):
    edgeless = pgpu.Network(xy=[(0, 0)], edges=[])
    networks = [
        edgeless,
        make_lattice_network(9, 2, 1),
        edgeless,
        make_lattice_network(20, 8, 2),
        make_lattice_network(14, LATTICE_SIDE, 3),
        edgeless,
    ]
    assert count_with_kernels(gpu, networks) == [
        len(find_crossing_pairs(n.xy, n.edges)) for n in networks
    ]


def test_gap_below_float_precision_is_resolved(gpu):
    # The third node is 1/(2³⁰√2) of a step off the long edge: the determinant is 1 in 2⁶⁰.
    side = LATTICE_SIDE
    xy = np.array([(0, 0), (side, side - 1), (side - 1, side - 2), (side, 0), (0, side)]) / side
    networks = [pgpu.Network(xy=xy, edges=[(0, 1), (2, far)]) for far in (3, 4)]
    assert count_with_kernels(gpu, networks) == [0, 1]


def test_grown_networks_match_the_cpu(gpu):
    n = 25 if gpu.simulated else 10_000
    networks = [pgpu.PlanarGrowth(n=n, chi=chi).build(1) for chi in (0, 0.5, 1)]
    assert count_with_kernels(gpu, networks) == list(map(pgpu.crossings, networks))


def test_short_launches_resume_and_report_progress(gpu, monkeypatch):
    monkeypatch.setattr(launcher, "MAX_LEAVES_PER_LAUNCH", 1)
    monkeypatch.setattr(launcher, "MAX_EDGES_PER_LAUNCH", 13)
    net, fractions = make_lattice_network(16, 16, 4), []
    assert count_with_kernels(gpu, [net], fractions.append) == [pgpu.crossings(net)]
    assert len(fractions) > math.ceil(len(net.edges) / 13)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_networks_off_the_lattice_are_counted_by_the_cpu(gpu):
    net = make_lattice_network(9, 4, 5)
    networks = [pgpu.Network(xy=net.xy * k, edges=net.edges) for k in (0.1, 1, -1, 1e300)]
    rows = launcher.count_crossings(DeviceBatch.upload(gpu, networks), [1] * 4)
    assert [row["crossings"] for row in rows] == list(map(pgpu.crossings, networks))


def test_sampled_and_exact_rows_of_one_batch_match_the_cpu(gpu, monkeypatch):
    monkeypatch.setattr("pgpu.measures.small_networks.MAX_SMALL_EDGES", 0)
    monkeypatch.setattr(sampling, "EXACT_EDGES", 20)
    monkeypatch.setattr(sampling, "EXACT_CROSSINGS_PER_EDGE", 1)
    monkeypatch.setattr(sampling, "MEAN_GROUP_SIZE", 6)
    dense = make_lattice_network(20, 64, 1)
    off_lattice = pgpu.Network(xy=dense.xy / 10, edges=dense.edges)
    networks = [make_lattice_network(8, 8, 2), dense, pgpu.PlanarGrowth(5).build(1), off_lattice]
    fractions = []
    rows = launcher.count_crossings(DeviceBatch.upload(gpu, networks), range(4), fractions.append)
    assert rows == list(map(CROSSINGS.compute, networks, range(4)))
    assert [row["crossings_sampled"] for row in rows] == [False, True, False, True]
    assert [type(row) is dict for row in rows] == [True, True, True, False]
    assert fractions == sorted(fractions)


def test_mismatch_with_the_cpu_raises(gpu, monkeypatch):
    monkeypatch.setattr(launcher, "crossings", lambda net: -1)
    with pytest.raises(DeviceError, match="disagree on crossings"):
        launcher.validate_gpu_crossings.__wrapped__(gpu)
