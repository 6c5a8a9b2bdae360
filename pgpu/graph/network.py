"""The `Network` class: a simple undirected graph with optional node positions."""

from collections.abc import Hashable, Sequence
from dataclasses import InitVar, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pgpu.errors import ParameterError, UndefinedError
from pgpu.graph.conversion import (
    Positions,
    convert_graph,
    extract_igraph,
    extract_networkx,
    is_graph_of,
)
from pgpu.graph.curves import Bends, EdgeSegments, Geometries, split_edges
from pgpu.graph.geodesy import compute_distances, get_crs_error, is_geographic, resolve_crs
from pgpu.runtime.arrays import Floats, Ints, as_read_only
from pgpu.runtime.validation import validate_integer

if TYPE_CHECKING:
    import igraph
    import networkx
    import scipy.sparse

MAX_NODES = 2**31 - 1


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Network:
    """A simple undirected graph on the nodes 0, 1, …, with positions if it is spatial.

    In a grown network, nodes and edges are in order of creation. The arrays are read-only copies
    of the arguments.

    Parameters
    ----------
    edges : array_like of int, shape (edges, 2)
        The node indices of each edge, without loops or repeated pairs. Stored as int32.
    xy : array_like of float, shape (nodes, 2), optional
        The node positions. Stored as float64.
    z : array_like of float, shape (nodes,), optional
        The third coordinate. Lengths use it, and measures of a plane drawing are undefined.
    nodes : int, optional
        The node count. Defaults to `len(xy)`, or else the largest node index plus one.
    facts : dict, optional
        Values that the model reports for this network, stored as extra columns of its row.
    blurred : str, optional
        The reason why the positions cannot be measured, if they cannot.
    ids : sequence, optional
        The label of each node in the source file or graph.
    loops, repeats : int, optional
        The numbers of loops and repeated edges dropped from the source file or graph.
    bends : (points, edge), optional
        The interior points of curved edges and the edge index of each, sorted by edge and then
        from source to target. They have three coordinates if there is a `z`. By default every
        edge is straight.
    crs : str, optional
        The coordinate system of the positions, such as "EPSG:4326". If it is geographic, x is the
        longitude and y the latitude, and measures are taken on the Earth.
    reading : dict, optional
        Metadata about how the source was read, which `pgpu analyze` reports.
    trusted : bool, optional
        Skip validation, for arrays that are known to be valid. Invalid ones can crash Python.
    adopt : bool, optional
        For pgpu's engines: also skip the copy, for new arrays that no other code will modify.

    Raises
    ------
    ParameterError
        For a loop, a repeated edge, an unknown node, or a position that is not finite.

    Examples
    --------
    >>> import pgpu
    >>> net = pgpu.Network(edges=[(0, 1), (1, 2)], xy=[(0, 0), (1, 0), (1, 1), (0, 1)])
    >>> net
    Network(nodes=4, edges=2)
    >>> net.degrees
    array([1, 2, 1, 0])
    """

    edges: Ints
    xy: Floats | None = None
    z: Floats | None = None
    nodes: int = -1
    facts: dict[str, Any] = field(default_factory=dict)
    blurred: str = ""
    ids: Sequence[Hashable] = ()
    loops: int = 0
    repeats: int = 0
    bends: Bends | None = None
    crs: str = ""
    reading: dict[str, Any] = field(default_factory=dict)
    trusted: InitVar[bool] = False
    adopt: InitVar[bool] = False

    if TYPE_CHECKING:  # The constructor accepts array-likes, but the fields are arrays.

        def __init__(
            self,
            *,
            edges: ArrayLike,
            xy: ArrayLike | None = None,
            z: ArrayLike | None = None,
            nodes: int = -1,
            facts: dict[str, Any] = ...,
            blurred: str = "",
            ids: Sequence[Hashable] = (),
            loops: int = 0,
            repeats: int = 0,
            bends: tuple[ArrayLike, ArrayLike] | None = None,
            crs: str = "",
            reading: dict[str, Any] = ...,
            trusted: bool = False,
            adopt: bool = False,
        ) -> None: ...

    def __post_init__(self, trusted: bool, adopt: bool) -> None:
        trusted = trusted or adopt
        xy = self.xy if trusted or self.xy is None else _validate_positions(self.xy)
        edges = self.edges if trusted else _to_edge_array(self.edges)
        nodes = self.nodes
        if nodes == -1:
            nodes = int(edges.max(initial=-1)) + 1 if xy is None else len(xy)
        if not trusted:
            nodes = validate_integer("nodes", nodes, 0, MAX_NODES)
            if xy is not None and len(xy) != nodes:
                raise ParameterError("xy", f"has {len(xy)} rows for {nodes} nodes")
            if len(self.ids) not in (0, nodes):
                raise ParameterError("ids", f"has {len(self.ids)} labels for {nodes} nodes")
            _validate_edges(edges, nodes)
            if self.z is not None:
                _validate_z(self.z, xy)
            if self.bends is not None:
                _validate_bends(self.bends, len(edges), 2 if self.z is None else 3)
            if not self.blurred and (problem := get_crs_error(self.crs, xy)):
                raise ParameterError("crs", f"cannot be used: {problem}")
        vars(self).update(xy=xy, edges=edges, nodes=nodes, facts=dict(self.facts))
        if not adopt:
            vars(self)["ids"] = list(self.ids)
        self._freeze_arrays(copy=None if adopt else True)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._freeze_arrays(copy=None)  # Unpickling and deep copying create writable arrays.

    def _freeze_arrays(self, copy: bool | None) -> None:
        """Make the arrays read-only, because compiled code uses them without bounds checks."""
        vars(self)["edges"] = as_read_only(np.array(self.edges, np.int32, order="C", copy=copy))
        for name, values in (("xy", self.xy), ("z", self.z)):
            if values is not None:
                vars(self)[name] = as_read_only(np.array(values, np.float64, order="C", copy=copy))
        if self.bends is not None:
            xy = np.array(self.bends[0], np.float64, copy=copy)
            edge = np.array(self.bends[1], np.int64, copy=copy)
            vars(self)["bends"] = Bends(as_read_only(xy), as_read_only(edge))

    def __repr__(self) -> str:
        return f"Network(nodes={self.nodes}, edges={len(self.edges)})"

    @property
    def degrees(self) -> Ints:
        """The number of edges at each node."""
        return np.bincount(self.edges.ravel(), minlength=self.nodes)

    @property
    def coordinates(self) -> dict[str, Floats]:
        """The columns `x`, `y` and any `z` by name, or an empty dict without positions."""
        columns = {} if self.xy is None else {"x": self.xy[:, 0], "y": self.xy[:, 1]}
        return columns if self.z is None else columns | {"z": self.z}

    def positions(self) -> Floats:
        """Return `xy`, for a measure that requires a drawing in the plane.

        Raises
        ------
        UndefinedError
            If there are no positions, they are `blurred`, or the network has a `z`. A sweep stores
            the reason in the row.

        Examples
        --------
        >>> import pgpu
        >>> pgpu.grow(pgpu.PlanarGrowth(n=100)).positions()[:3].shape
        (3, 2)
        """
        points = self.get_points()
        if self.z is not None:
            raise UndefinedError("the network is three-dimensional; --z drop projects it onto x, y")
        return points

    def get_points(self) -> Floats:
        """Return `xy`, with any `z` as a third column, for a measure that requires only distances.

        Raises `UndefinedError` if there are no usable positions.

        Examples
        --------
        >>> import pgpu
        >>> pgpu.Network(edges=[], xy=[(1, 2)], z=[3]).get_points()
        array([[1., 2., 3.]])
        """
        if self.xy is None or self.blurred:
            raise UndefinedError(self.blurred or "the network has no positions")
        return self.xy if self.z is None else np.column_stack([self.xy, self.z])

    def drop_z(self) -> "Network":
        """Return the projection of the network onto x and y, as `--z drop` does.

        Examples
        --------
        >>> import pgpu
        >>> net = pgpu.Network(edges=[(0, 1)], xy=[(0, 0), (3, 0)], z=[0, 4])
        >>> net.lengths, net.drop_z().lengths
        (array([5.]), array([3.]))
        """
        if self.z is None or self.xy is None:
            return self
        bends = None
        if self.bends is not None:  # The ends of a vertical segment become one point.
            xy, ends, _ = split_edges(self.xy, self.edges, Bends(self.bends.xy, self.bends.edge))
            previous, target = xy[ends[ends[:, 1] >= self.nodes, 0]], self.edges[self.bends.edge, 1]
            points = self.bends.xy
            kept = (points != previous).any(axis=1) & (points != xy[target]).any(axis=1)
            bends = Bends(points[kept], self.bends.edge[kept]) if kept.any() else None
        return replace(self, z=None, bends=bends, reading=self.reading | {"z": "dropped"})

    @property
    def geographic(self) -> bool:
        """Whether the positions are longitudes and latitudes."""
        return is_geographic(self.crs)

    @property
    def lengths(self) -> Floats:
        """The length of each edge, along any curve; in metres if the network is `geographic`.

        Raises `UndefinedError` if there are no usable positions.
        """
        return split_edges(self.get_points(), self.edges, self.bends).compute_edge_lengths(self.crs)

    def straight_distances(self, node: ArrayLike, others: ArrayLike | None = None) -> Floats:
        """Return straight-line distances, or geodesic ones in metres if the network is geographic.

        Parameters
        ----------
        node : int or array_like of int
        others : array_like of int, optional
            Defaults to all nodes. Broadcast against `node`, so a column vector gives a matrix.

        Returns
        -------
        ndarray of float

        Examples
        --------
        >>> import pgpu
        >>> pgpu.Network(edges=[], xy=[(0, 0), (3, 4), (3, 0)]).straight_distances(0)
        array([0., 5., 3.])
        """
        xy = self.get_points()
        ends = xy if others is None else xy[np.asarray(others)]
        return compute_distances(xy[np.asarray(node)], ends, self.crs)

    def at_size(self, nodes: int | None = None, *, edges: int | None = None) -> "Network":
        """Return an earlier state: the subgraph induced by the first `nodes` nodes.

        Parameters
        ----------
        nodes : int, optional
            The number of nodes to keep, including those of the initial network.
        edges : int, optional
            The number of leading edges to keep, for a model that creates all its nodes first.

        Returns
        -------
        Network
            It has no `facts`, and inherits `blurred`.

        Examples
        --------
        >>> import pgpu
        >>> pgpu.grow(pgpu.Apollonian(100)).at_size(4)
        Network(nodes=4, edges=6)
        """
        node_count = (
            self.nodes if nodes is None else validate_integer("nodes", nodes, 0, self.nodes)
        )
        edge_count = None if edges is None else validate_integer("edges", edges, 0, len(self.edges))
        kept = np.flatnonzero(np.maximum(*self.edges[:edge_count].T) < node_count)
        return Network(
            edges=self.edges[kept],
            bends=None if self.bends is None else self.bends.select_edges(kept),
            crs=self.crs,
            xy=None if self.xy is None else self.xy[:node_count].copy(),
            z=None if self.z is None else self.z[:node_count].copy(),
            nodes=node_count,
            blurred=self.blurred,
            ids=self.ids[:node_count],
            adopt=True,
        )

    @staticmethod
    def from_networkx(
        graph: "networkx.Graph", *, pos: Positions | None = None, crs: str | None = None
    ) -> "Network":
        """Convert a NetworkX graph to a simple undirected network.

        Nodes are numbered in the graph's order, and `ids` keeps their labels. Directions and
        weights are ignored. Loops and repeated edges are dropped, and counted in `loops` and
        `repeats`. As in a graph from OSMnx, an edge follows its `geometry`, of repeated edges the
        shortest is kept, and the graph's `crs` is the coordinate system. Those two attributes are
        ignored if `pos` gives other positions.

        Parameters
        ----------
        graph : networkx.Graph
            It may be directed, or a multigraph.
        pos : str, tuple of str, dict, array_like or False, optional
            The name of a node attribute of 2D or 3D points, an attribute name for each axis, the
            positions by label or in node order, or False for none. The default is `x`, `y` and any
            `z`, or else `pos`, or else a longitude and a latitude. If these exist but are invalid,
            measures that need positions report the reason.
        crs : str, optional
            A coordinate system that overrides the graph's, or "none" for a plane.

        Returns
        -------
        Network

        Examples
        --------
        >>> import networkx, pgpu
        >>> graph = networkx.DiGraph([("a", "b"), ("b", "a"), ("b", "c")])
        >>> net = pgpu.Network.from_networkx(graph, pos={"a": (0, 0), "b": (3, 4), "c": (3, 0)})
        >>> net.ids, net.edges.tolist(), net.repeats
        (['a', 'b', 'c'], [[0, 1], [1, 2]], 1)
        """
        return Network(**convert_graph(extract_networkx(graph), pos, crs), adopt=True)

    @staticmethod
    def from_igraph(
        graph: "igraph.Graph", *, pos: Positions | None = None, crs: str | None = None
    ) -> "Network":
        """Convert an igraph graph to a simple undirected network with the same node indices.

        Parameters
        ----------
        graph : igraph.Graph
            It is simplified as by `from_networkx`. Its vertices' names become `ids`.
        pos : str, tuple of str, dict, array_like or False, optional
            As for `from_networkx`. It may be an `igraph.Layout`.
        crs : str, optional
            As for `from_networkx`.

        Returns
        -------
        Network

        Examples
        --------
        >>> import igraph, pgpu
        >>> graph = igraph.Graph.Full(4)
        >>> pgpu.crossings(pgpu.Network.from_igraph(graph, pos=graph.layout_circle()))
        1
        """
        return Network(**convert_graph(extract_igraph(graph), pos, crs), adopt=True)

    def to_networkx(self, use_ids: bool = False) -> "networkx.Graph":
        """Convert to a NetworkX graph, with any positions as `x`, `y` and `z`, and `ids` as `name`.

        With positions, each edge has a `length`, and a curved edge has a Shapely `geometry`.
        Any `crs` is an attribute of the graph.

        Parameters
        ----------
        use_ids : bool, default False
            Whether the nodes are the `ids`, instead of the indices 0, 1, ….

        Examples
        --------
        >>> import pgpu
        >>> pgpu.Network(edges=[(0, 1)], xy=[(0, 0), (3, 4)]).to_networkx().nodes[1]
        {'x': 3.0, 'y': 4.0}
        """
        import networkx

        graph = networkx.empty_graph(self.nodes)
        for name, values in self._get_node_attributes().items():
            networkx.set_node_attributes(graph, dict(enumerate(values)), name)
        graph.add_edges_from(pairs := list(zip(*self.edges.T.tolist(), strict=True)))
        for name, column in self._get_edge_attributes().items():
            edge_values = zip(pairs, column, strict=True)
            networkx.set_edge_attributes(
                graph, {e: v for e, v in edge_values if v is not None}, name
            )
        if self.crs:
            graph.graph["crs"] = self.crs
        if use_ids and len(set(self.ids)) < len(self.ids):
            raise ParameterError("use_ids", "requires distinct ids")
        return networkx.relabel_nodes(graph, dict(enumerate(self.ids))) if use_ids else graph

    def to_igraph(self) -> "igraph.Graph":
        """Convert to an igraph graph in the same order, with the attributes of `to_networkx`.

        Examples
        --------
        >>> import pgpu
        >>> pgpu.Network(edges=[(0, 1)], xy=[(0, 0), (3, 4)]).to_igraph().vs["x"]
        [0.0, 3.0]
        """
        import igraph

        graph = igraph.Graph(n=self.nodes, edges=zip(*self.edges.T.tolist(), strict=True))
        for name, values in self._get_node_attributes().items():
            graph.vs[name] = values
        for name, column in self._get_edge_attributes().items():
            graph.es[name] = column
        if self.crs:
            graph["crs"] = self.crs
        return graph

    def _get_node_attributes(self) -> dict[str, list[object]]:
        attributes = {axis: values.tolist() for axis, values in self.coordinates.items()}
        return attributes | {"name": list(self.ids)} if len(self.ids) else attributes

    def _get_edge_attributes(self) -> dict[str, list[object]]:
        if self.xy is None or self.blurred:
            return {}
        attributes = {"length": self.lengths.tolist()}
        if self.bends is not None:
            attributes["geometry"] = make_linestrings(self).tolist()
        return attributes

    def to_scipy(self) -> "scipy.sparse.csr_array":
        """Return the symmetric adjacency matrix, with an int64 1 for each edge in each direction.

        Examples
        --------
        >>> import pgpu
        >>> pgpu.Network(edges=[(0, 1)], xy=[(0, 0), (3, 4)]).to_scipy().toarray().tolist()
        [[0, 1], [1, 0]]
        """
        import scipy.sparse

        ends = self.edges.ravel(), self.edges[:, ::-1].ravel()
        ones = np.ones(self.edges.size, np.int64)
        return scipy.sparse.csr_array((ones, ends), shape=(self.nodes, self.nodes))


# The types that every function of a network accepts.
type Graph = Network | networkx.Graph | igraph.Graph


def as_network(graph: Graph, parameter: str = "net", crs: str | None = None) -> Network:
    """Convert `graph` to a `Network`, unless it is one. Error messages name `parameter`."""
    if isinstance(graph, Network):
        return graph if crs is None else replace(graph, crs=resolve_crs(crs, "", False))
    if is_graph_of("networkx", graph):
        return Network.from_networkx(graph, crs=crs)
    if is_graph_of("igraph", graph):
        return Network.from_igraph(graph, crs=crs)
    problem = f"must be a Network, or a NetworkX or igraph graph, got a {type(graph).__name__}"
    raise ParameterError(parameter, problem)


def get_edge_segments(net: Network) -> EdgeSegments:
    """Return the straight segments of all edges. Raise `UndefinedError` as `positions` does."""
    return split_edges(net.positions(), net.edges, net.bends)


def make_linestrings(net: Network) -> Geometries:
    """Return a 2D or 3D Shapely line for each curved edge, and None for each straight one."""
    return split_edges(net.get_points(), net.edges, net.bends).to_linestrings()


def _validate_positions(value: ArrayLike) -> Floats:
    try:
        xy = np.asarray(value, np.float64)
    except (TypeError, ValueError) as error:
        raise ParameterError("xy", f"must hold pairs of numbers: {error}") from None
    if xy.ndim != 2 or xy.shape[1] != 2:
        raise ParameterError("xy", f"must have shape (nodes, 2), got {xy.shape}")
    if not (finite := np.isfinite(xy).all(axis=1)).all():
        raise ParameterError("xy", f"must be finite, but node {finite.argmin()} is not")
    return xy


def _validate_z(value: ArrayLike, xy: Floats | None) -> None:
    z = np.asarray(value)
    if xy is None or z.shape != (len(xy),) or z.dtype.kind not in "iuf" or not np.isfinite(z).all():
        raise ParameterError("z", "must have one finite number for each row of xy")


def _to_edge_array(value: ArrayLike) -> Ints:
    try:
        edges = np.asarray(value)
    except ValueError as error:
        raise ParameterError("edges", f"must hold pairs of node indices: {error}") from None
    if not edges.size:
        return np.empty((0, 2), np.int32)
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        actual = f"{edges.dtype} of shape {edges.shape}"
        raise ParameterError("edges", f"must be integers of shape (edges, 2), got {actual}")
    return edges


def _validate_bends(bends: Bends, edge_count: int, axis_count: int) -> None:
    xy, edge = map(np.asarray, bends)
    if xy.shape != (edge.size, axis_count) or edge.ndim != 1 or not np.isfinite(xy).all():
        raise ParameterError(
            "bends", f"must be finite {axis_count}D points, with one edge index for each"
        )
    if edge.dtype.kind not in "iu" or (np.diff(edge, prepend=0, append=edge_count - 1) < 0).any():
        raise ParameterError("bends", f"must be sorted by edge index, from 0 to {edge_count - 1}")


def _validate_edges(edges: Ints, node_count: int) -> None:
    if (out_of_range := (edges < 0) | (edges >= node_count)).any():
        problem = f"must join nodes 0 to {node_count - 1}, got node {edges[out_of_range][0]}"
        raise ParameterError("edges", problem)
    a, b = edges.astype(np.int64).T
    if (a == b).any():
        raise ParameterError("edges", f"must have no loop, got one at node {a[a == b][0]}")
    pairs = np.sort(np.minimum(a, b) * node_count + np.maximum(a, b))
    if len(repeats := pairs[1:][pairs[1:] == pairs[:-1]]):
        pair = divmod(int(repeats[0]), node_count)
        raise ParameterError("edges", f"must list each pair once, got {pair} again")
