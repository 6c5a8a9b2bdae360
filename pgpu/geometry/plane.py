"""`Plane`: a plane graph that user code grows one node at a time, with no crossings."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pgpu.errors import ParameterError
from pgpu.geometry.plane_index import (
    ADDED,
    HIDDEN,
    OCCUPIED,
    REPEATED,
    UNKNOWN,
    add_node,
    allocate_index,
    is_position_free,
    list_visible,
)
from pgpu.graph.network import Network
from pgpu.runtime.arrays import Floats, Ints
from pgpu_kernels.geometry.predicates import LATTICE_SIDE

MAX_NODES = 2 * 10**8  # The triangulation's links are 32 bits.
_INITIAL_CAPACITY = 64
_MAX_COORDINATE = 1e100  # Products of coordinates neither overflow nor underflow.


class Plane:
    """A rectangle in which nodes are placed one by one, joined by edges that never cross.

    Positions are rounded to a square lattice, on which every predicate is exact. The spacing is
    2⁻³⁰ in the unit square, and never more than 2⁻²⁹ of the longer side.

    Parameters
    ----------
    x, y : pair of float, default (0, 1)
        The minimum and maximum coordinate, inclusive.

    Examples
    --------
    >>> import pgpu
    >>> plane = pgpu.Plane()
    >>> plane.add(0.25, 0.5), plane.add(0.5, 0.75), plane.add(0.5, 0.25, [1])
    (0, 1, 2)
    >>> plane.visible(0.75, 0.5).tolist()  # The edge hides node 0.
    [1, 2]
    >>> plane.add(0.75, 0.5, [1, 2])
    3
    >>> plane.network()
    Network(nodes=4, edges=3)
    """

    def __init__(self, x: tuple[float, float] = (0, 1), y: tuple[float, float] = (0, 1)) -> None:
        x, y = _validate_interval("x", x), _validate_interval("y", y)
        # The spacing is a power of two, so lattice points are exact floats and stay collinear.
        fraction, exponent = math.frexp(max(x[1] - x[0], y[1] - y[0]))
        spacing = math.ldexp(1 / LATTICE_SIDE, exponent - (fraction == 0.5))
        self._x_axis, self._y_axis = _LatticeAxis("x", *x, spacing), _LatticeAxis("y", *y, spacing)
        self._node_count = self._edge_count = 0
        self._index = allocate_index(_INITIAL_CAPACITY)
        self._xy: Floats = np.empty((_INITIAL_CAPACITY, 2))
        self._degrees: Ints = np.empty(_INITIAL_CAPACITY, np.int64)
        # By Euler's formula, a plane graph has fewer than three edges for each node.
        self._edges: Ints = np.empty((3 * _INITIAL_CAPACITY, 2), np.int32)

    def __repr__(self) -> str:
        return f"Plane(nodes={self._node_count}, edges={self._edge_count})"

    @property
    def nodes(self) -> int:
        """The number of nodes so far."""
        return self._node_count

    @property
    def xy(self) -> Floats:
        """The rounded positions, as a read-only view of shape (nodes, 2)."""
        return _make_read_only(self._xy[: self._node_count])

    @property
    def edges(self) -> Ints:
        """The edges in order of creation, as a read-only view of rows (newer node, older node)."""
        return _make_read_only(self._edges[: self._edge_count])

    @property
    def degrees(self) -> Ints:
        """The degree of each node, as a read-only view that is valid until the next `add`."""
        return _make_read_only(self._degrees[: self._node_count])

    def is_free(self, x: float, y: float) -> bool:
        """Return whether (`x`, `y`) is on no node and no edge, so that a node can be added there.

        Parameters
        ----------
        x, y : float
            A position in the rectangle.

        Examples
        --------
        >>> plane = Plane()
        >>> plane.add(0, 0), plane.add(1, 1, [0])
        (0, 1)
        >>> plane.is_free(0.5, 0.5), plane.is_free(0.5, 0.6)
        (False, True)
        """
        return is_position_free(
            self._index, self._x_axis.to_index(x) << 32 | self._y_axis.to_index(y)
        )

    def visible(self, x: float, y: float) -> Ints:
        """Return the nodes visible from (`x`, `y`). A new node there can join any subset of them.

        Parameters
        ----------
        x, y : float
            A position in the rectangle.

        Returns
        -------
        ndarray of int
            The nodes, ascending, whose segment to the position meets no edge and no other node.

        Raises
        ------
        ParameterError
            If the position is outside the rectangle, or on a node or an edge.

        Examples
        --------
        >>> plane = Plane()
        >>> plane.add(0.25, 0.5), plane.add(0.5, 0.5)
        (0, 1)
        >>> plane.visible(0.75, 0.5).tolist(), plane.visible(0.75, 0.6).tolist()
        ([1], [0, 1])
        """
        point = self._x_axis.to_index(x) << 32 | self._y_axis.to_index(y)
        count = list_visible(self._index, self._node_count, point)
        if count == OCCUPIED:
            raise self._make_occupied_error(x, y)
        visible_nodes = self._index.visible_nodes[:count].copy()
        visible_nodes.sort()
        return visible_nodes

    def add(self, x: float, y: float, nodes: ArrayLike = ()) -> int:
        """Add a node at (`x`, `y`), with an edge to each of `nodes`.

        Parameters
        ----------
        x, y : float
            A position in the rectangle.
        nodes : int or sequence of int, optional
            The nodes to join, each visible from the position.

        Returns
        -------
        int
            The index of the new node, starting from 0.

        Raises
        ------
        ParameterError
            If the position is outside the rectangle or on a node or an edge, or if a node is
            unknown, repeated or hidden. The plane is then unchanged.

        Examples
        --------
        >>> plane = Plane(x=(-5, 5), y=(0, 2))
        >>> first = plane.add(-4, 1)
        >>> plane.add(3, 2, [first])
        1
        >>> plane.edges.tolist()
        [[1, 0]]
        """
        column, row, node = self._x_axis.to_index(x), self._y_axis.to_index(y), self._node_count
        targets = _validate_nodes(nodes)
        if node == len(self._xy):
            self._grow_capacity()
        free_edge_rows = self._edges[self._edge_count :]
        point = column << 32 | row
        status, invalid_index = add_node(
            self._index, node, point, targets, free_edge_rows, self._degrees
        )
        if status == OCCUPIED:
            raise self._make_occupied_error(x, y)
        if status != ADDED:
            problem = {
                UNKNOWN: f"must be among the {node:,} nodes so far, numbered from 0, got {{}}",
                REPEATED: "must name each node once, got {} again",
                HIDDEN: f"must be visible from ({x}, {y}), but an edge or a node hides node {{}}",
            }[status]
            raise ParameterError("nodes", problem.format(targets[invalid_index]))
        self._xy[node] = self._x_axis.to_coordinate(column), self._y_axis.to_coordinate(row)
        self._node_count, self._edge_count = node + 1, self._edge_count + len(targets)
        return node

    def network(self) -> Network:
        """Return a copy of the current graph as a `Network`.

        Examples
        --------
        >>> Plane().network()
        Network(nodes=0, edges=0)
        """
        return Network(xy=self.xy.copy(), edges=self.edges.copy(), trusted=True)

    def _grow_capacity(self) -> None:
        if self._node_count == MAX_NODES:
            raise ParameterError("nodes", f"must not exceed {MAX_NODES:,} in one plane")
        capacity = min(2 * self._node_count, MAX_NODES)
        self._index, self._edges, self._degrees, self._xy = (
            allocate_index(capacity, self._index),
            np.resize(self._edges, (3 * capacity, 2)),
            np.resize(self._degrees, capacity),
            np.resize(self._xy, (capacity, 2)),
        )

    def _make_occupied_error(self, x: float, y: float) -> ParameterError:
        rounded = (
            self._x_axis.to_coordinate(self._x_axis.to_index(x)),
            self._y_axis.to_coordinate(self._y_axis.to_index(y)),
        )
        matches = np.flatnonzero((self.xy == rounded).all(axis=1))
        obstacle = f"node {matches[0]}" if len(matches) else "an edge"
        return ParameterError("position", f"must be free, but ({x}, {y}) is on {obstacle}")


class _LatticeAxis:
    """One axis of the lattice: the multiples of `spacing` from `low` to `high`."""

    def __init__(self, name: str, low: float, high: float, spacing: float) -> None:
        self.name, self.low, self.high, self.spacing = name, low, high, spacing
        if high - low < spacing:
            problem = f"must span at least the lattice's spacing, {spacing:g}, got {low, high}"
            raise ParameterError(name, problem)
        self.first_multiple = math.ceil(low / spacing)
        self.max_index = min(math.floor(high / spacing) - self.first_multiple, LATTICE_SIDE)

    def to_index(self, value: float) -> int:
        """Return the index of the lattice line nearest to `value`."""
        try:
            inside = self.low <= (number := float(value)) <= self.high
        except (TypeError, ValueError, OverflowError):
            inside = False
        if not inside:
            problem = f"must be a number from {self.low} to {self.high}, got {value}"
            raise ParameterError(self.name, problem)
        index = round(number / self.spacing) - self.first_multiple
        return 0 if index < 0 else self.max_index if index > self.max_index else index

    def to_coordinate(self, index: int) -> float:
        return (self.first_multiple + index) * self.spacing


def _validate_interval(name: str, value: tuple[float, float]) -> tuple[float, float]:
    try:
        low, high = map(float, value)
    except (TypeError, ValueError, OverflowError):
        raise ParameterError(name, f"must be two numbers, (low, high), got {value!r}") from None
    limit = _MAX_COORDINATE
    if not (low >= -limit and high <= limit and high - low >= 1 / limit):
        problem = f"must have high - low ≥ {1 / limit:g}, within ±{limit:g}, got {value!r}"
        raise ParameterError(name, problem)
    return low, high


def _validate_nodes(value: ArrayLike) -> Ints:
    try:
        indices = np.array(value, ndmin=1)
        is_valid = indices.ndim == 1 and (indices.dtype.kind in "iu" or not indices.size)
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ParameterError("nodes", f"must be a sequence of node numbers, got {value!r}")
    return indices.astype(np.int64, copy=False)


def _make_read_only[A: np.ndarray](view: A) -> A:
    view.setflags(write=False)
    return view
