"""Read 10⁶ edges in each format, with pgpu and with the fastest of the usual readers.

Each peer also numbers the nodes, and removes loops and repeated edges.
"""

import functools
import gzip
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import igraph
import networkit
import numpy as np
import pandas as pd
import pyogrio.raw
import scipy.io
import scipy.sparse
import shapely

import pgpu
from bench.crossings import make_road_network
from bench.timing import Settings, Timing, measure_seconds, run_command
from pgpu.graph.network import Network
from pgpu.graph.snapping import count_near_ends
from pgpu.runtime.arrays import Ints

EDGES = 10**6


def _compare_readers(name: str, path: Path, peer: str, reader: Callable[[str], object]) -> Timing:
    own_seconds = measure_seconds(functools.partial(pgpu.read, path), 1, warm_up=False)
    peer_seconds = measure_seconds(functools.partial(reader, str(path)), 1, warm_up=False)
    return Timing(
        f"Read {name}", own_seconds, peer, peer_seconds, 2, f"{path.stat().st_size / 1e6:.0f} MB"
    )


def _build_simple_graph(sources: Ints, targets: Ints) -> None:
    """Build a sparse matrix with one entry for each adjacent pair of distinct nodes."""
    pairs = (
        np.minimum(sources, targets)[not_loop := sources != targets],
        np.maximum(sources, targets)[not_loop],
    )
    scipy.sparse.csr_array((np.ones(len(pairs[0]), bool), pairs))


def _read_with_igraph(path: str) -> None:
    bare = path.endswith(".txt")
    (igraph.Graph.Read_Edgelist(path, directed=False) if bare else igraph.read(path)).simplify()


def _read_with_networkit(path: str) -> None:
    networkit.graphio.SNAPGraphReader().read(path).removeSelfLoops()  # It reads no edge twice.


def _read_with_scipy(path: str) -> None:
    matrix = scipy.sparse.coo_array(scipy.io.mmread(path, spmatrix=False))
    _build_simple_graph(matrix.row, matrix.col)


def _read_snap_with_pandas(path: str) -> None:
    ends = pd.read_csv(path, sep="\t", comment="#", header=None).to_numpy()
    _build_simple_graph(*pd.factorize(ends.ravel("F"))[0].reshape(2, -1))


def _read_with_pandas(path: str) -> None:
    """Read ids as text and floats exactly, as pgpu does, but validate nothing."""
    nodes = Path(path).with_suffix(".nodes.csv")
    table = pd.read_csv(nodes, dtype={"id": str}, na_filter=False, float_precision="round_trip")
    ends = pd.read_csv(path, dtype=str, na_filter=False)
    _build_simple_graph(
        *pd.Index(table["id"]).get_indexer(ends.to_numpy().ravel()).reshape(-1, 2).T
    )


def _read_with_pyogrio(path: str) -> None:
    """Read the lines as GeoPandas does, and put a node at each distinct endpoint."""
    lines = shapely.from_wkb(pyogrio.raw.read(path)[2])
    points = shapely.get_coordinates(lines).view(complex).ravel()
    stops = (sizes := shapely.get_num_coordinates(lines)).cumsum()
    _build_simple_graph(
        *pd.factorize(points[np.append(stops - sizes, stops - 1)])[0].reshape(2, -1)
    )


def _time_formats(net: Network, directory: Path) -> Iterator[Timing]:
    table = pgpu.write(net, directory / "a.csv")[0]
    yield _compare_readers("CSV, with nodes", table, "pandas", _read_with_pandas)
    graph = net.to_igraph()
    del graph.es["length"]
    graph.write_edgelist(str(bare := directory / "bare.txt"))
    yield _compare_readers("a bare edge list", bare, "igraph", _read_with_igraph)
    rows = b"# Roads\n# FromNodeId\tToNodeId\n" + bare.read_bytes().replace(b" ", b"\t")
    (snap := directory / "snap.txt").write_bytes(rows)
    yield _compare_readers("SNAP", snap, "NetworKit", _read_with_networkit)
    (compressed := directory / "snap.txt.gz").write_bytes(gzip.compress(rows, 1))
    yield _compare_readers("SNAP under gzip", compressed, "pandas", _read_snap_with_pandas)
    scipy.io.mmwrite(matrix := directory / "a.mtx", net.to_scipy(), symmetry="symmetric")
    yield _compare_readers("Matrix Market", matrix, "SciPy", _read_with_scipy)
    scipy.io.mmwrite(real := directory / "real.mtx", net.to_scipy() / 3, symmetry="symmetric")
    yield _compare_readers("real Matrix Market", real, "SciPy", _read_with_scipy)
    yield _compare_readers(
        "GraphML", pgpu.write(net, directory / "a.graphml")[0], "igraph", _read_with_igraph
    )
    for name, suffix in (("GML", ".gml"), ("Pajek", ".net")):
        graph.write(str(directory / f"a{suffix}"))
        yield _compare_readers(name, directory / f"a{suffix}", "igraph", _read_with_igraph)
    lines = shapely.to_wkb(shapely.linestrings(net.positions()[net.edges]))
    for name, suffix in (("GeoPackage", ".gpkg"), ("shapefile", ".shp"), ("GeoJSON", ".geojson")):
        options = {"geometry_type": "LineString", "crs": "EPSG:32631"}
        pyogrio.raw.write(directory / f"a{suffix}", lines, [], [], **options)
        yield _compare_readers(name, directory / f"a{suffix}", "pyogrio", _read_with_pyogrio)


def _time_snapping(net: Network, directory: Path) -> Iterator[Timing]:
    """Read segments whose ends miss each other by a small distance, at two sizes."""
    for count in (10**4, 10**5):
        ends = net.positions()[net.edges[:count]].reshape(-1, 4)
        distance = float(np.median(net.lengths)) / 1000
        ends += np.random.default_rng(1).random(ends.shape) * distance / 2
        path = directory / "segments.csv"
        np.savetxt(path, ends, delimiter=",", header="x1,y1,x2,y2", comments="")
        elapsed = measure_seconds(functools.partial(pgpu.read, path, snap=distance), 1)
        yield Timing(f"Read and snap {count:,} segments", elapsed)
    count_ends = functools.partial(count_near_ends, net.positions(), net.edges, None, distance, "")
    yield Timing("Count the ends near other lines", measure_seconds(count_ends, 1, warm_up=False))


def _time_geodesic_measures(net: Network) -> Iterator[Timing]:
    xy = (net.positions() - np.mean(net.positions(), axis=0)) / 1e5 + (10, 50)
    geographic = Network(xy=xy, edges=net.edges, crs="EPSG:4326")
    for measure in (pgpu.crossings, pgpu.strength, pgpu.angles):
        measure(geographic.at_size(100))
        elapsed = measure_seconds(functools.partial(measure, geographic), 1, warm_up=False)
        yield Timing(f"`{measure.__name__}` in longitude and latitude", elapsed)


def collect_timings(settings: Settings) -> Iterator[Timing]:
    net = make_road_network(EDGES)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        list(_time_formats(make_road_network(10), directory))  # Load the libraries.
        yield from _time_formats(net, directory)
        yield from _time_snapping(net, directory)
        analyze = functools.partial(run_command, "analyze", directory / "a.csv")
        yield Timing("`pgpu analyze` on the CSV", measure_seconds(analyze, 1))
        (grown,) = pgpu.write(pgpu.PlanarGrowth(chi=0.35).build(5), directory / "grown.npz")
        arguments = ("analyze", grown, "--compare", "--workers", 1, "--out", directory / "report")
        elapsed = measure_seconds(lambda: run_command(*arguments), 1, warm_up=False)
        yield Timing("`pgpu analyze --compare --out`, n = 10⁴", elapsed)
    yield from _time_geodesic_measures(net)
