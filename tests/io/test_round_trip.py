"""Write random networks in every format and read them back, intact and then corrupted."""

import contextlib
import gzip

import networkx as nx
import numpy as np
import pyogrio.raw
import pytest
import scipy.io
import shapely

import pgpu

ID_TEMPLATES = ("{}", "n{}", "#{}", '"{}", é', "={} & <b>", "0{}", "a'{} %")
FORMATS = ("csv", "graphml", "npz", "gml", "net", "mtx", "swc", "txt.gz", "tsv")
LAYER_FORMATS = ("geojson", "gpkg", "shp")


def make_network(rng, is_tree=False):
    count = int(rng.integers(3, 20))
    edges = {(int(rng.integers(node)), node) for node in range(1, count)}
    edges |= {tuple(sorted(rng.choice(count, 2, False).tolist())) for _ in range(9 * (not is_tree))}
    template = rng.choice(ID_TEMPLATES)
    return pgpu.Network(
        edges=rng.permutation(sorted(edges)),
        xy=rng.normal(size=(count, 2)) * 10.0 ** rng.integers(-3, 6),
        z=rng.normal(size=count) if rng.random() < 0.5 else None,
        ids=[template.format(k) for k in rng.permutation(count) + 1],
    )


def write_network(net, path):
    """Write `net`, and return the ids and points that the file holds, or None for either."""
    suffix, points, numbers = path.name[2:], net.get_points(), np.arange(net.nodes) + 1
    if suffix in ("csv", "graphml", "npz"):
        pgpu.write(net, path)
        return net.ids, points
    if suffix == "gml":
        nx.write_gml(net.to_networkx(use_ids=True), path)
        return net.ids, points
    if suffix == "mtx":
        scipy.io.mmwrite(path, net.to_scipy() * 0.5, symmetry="symmetric")
        return numbers, None
    if suffix == "txt.gz":
        nx.write_edgelist(nx.Graph((net.edges + 100).tolist()), path)
        return numbers + 99, None
    if suffix in LAYER_FORMATS:
        lines = shapely.to_wkb(shapely.linestrings(points[net.edges]))
        options = {"crs": "EPSG:32631", "geometry_type": "LineString" + " Z" * (net.z is not None)}
        pyogrio.raw.write(path, lines, [], [], **options)
        return None, points
    if suffix == "net":
        rows = [["*Vertices", net.nodes], *([k, f"v{k}", *points[k - 1]] for k in numbers)]
        rows, ids = [*rows, ["*Edges"], *(net.edges + 1)], [f"v{k}" for k in numbers]
    elif suffix == "swc":
        parents = {child: parent for parent, child in net.edges + 1}
        rows = [[k, 0, *[*points[k - 1], 0][:3], 1, parents.get(k, -1)] for k in numbers]
        ids = numbers
    else:
        header = [f"{axis}_{end}" for end in ("start", "end") for axis in net.coordinates]
        rows, ids = [header, *points[net.edges].reshape(len(net.edges), -1)], None
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return ids, points


@pytest.mark.parametrize("suffix", FORMATS + LAYER_FORMATS)
def test_random_networks_read_back(tmp_path, suffix):
    for seed in range(4 if suffix in LAYER_FORMATS else 12):
        net = make_network(np.random.default_rng(seed), is_tree=suffix == "swc")
        ids, points = write_network(net, path := tmp_path / f"a.{suffix}")
        restored = pgpu.read(path, z="keep")
        if ids is None:
            distances = np.linalg.norm(restored.get_points()[:, None] - points, axis=2)
            indices = distances.argmin(axis=1)
        else:
            indices = np.array([list(map(str, ids)).index(str(each)) for each in restored.ids])
        assert sorted(indices) == list(range(net.nodes))
        assert nx.utils.edges_equal(indices[restored.edges].tolist(), net.edges.tolist())
        if points is not None:
            tolerance = 1e-12 if suffix == "geojson" else 0  # GDAL writes 15 digits.
            np.testing.assert_allclose(restored.get_points(), points[indices], tolerance, tolerance)


def test_conversions_keep_ids(read, tmp_path):
    net = read("u,v\nEly,=1+1\n")
    assert list(net.to_networkx(use_ids=True).edges) == [("Ely", "=1+1")]
    assert net.to_networkx().nodes[0]["name"] == "Ely"
    assert pgpu.Network.from_igraph(net.to_igraph()).ids == net.ids
    assert '" =1+1"' in pgpu.write(net, tmp_path / "a.csv")[0].read_text()
    ambiguous = pgpu.Network(edges=[(0, 1)], ids=[7, "7"])
    assert pgpu.read(pgpu.write(ambiguous, tmp_path / "a.csv")[0]).ids == ["0", "1"]


def corrupt_bytes(data, rng):
    tokens = [b"", b'"', b"\n", b"#", b"\0", b"-", b" ", b",", b"[", b"<a>", b"9" * 12, b"1e999"]
    for _ in range(rng.integers(1, 4)):
        start, source = rng.integers(len(data) + 1, size=2)
        choices = [*tokens, rng.bytes(1), data[source : source + 30]]
        stop = start + rng.choice([0, 1, 3, 20, len(data)], p=[0.3, 0.4, 0.15, 0.1, 0.05])
        data = data[:start] + choices[rng.integers(len(choices))] + data[stop:]
    return data


@pytest.mark.parametrize("suffix", [*FORMATS, "geojson"])
def test_corrupt_file_gives_valid_network_or_read_error(tmp_path, suffix):
    rng, path = np.random.default_rng(1), tmp_path / f"a.{suffix}"
    write_network(make_network(rng, is_tree=True), path)
    original = gzip.decompress(path.read_bytes()) if suffix == "txt.gz" else path.read_bytes()
    for _ in range(25):
        path.write_bytes(corrupt_bytes(original, rng))
        with contextlib.suppress(pgpu.PgpuError):
            net = pgpu.read(path)
            assert 0 <= net.edges.min(initial=0) <= net.edges.max(initial=0) < net.nodes
            assert net.xy is None or np.isfinite(net.xy).all()
