"""The `Measure` declaration: the only interface that sweeps, tables and reports have to one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, SupportsIndex

import numpy as np

from pgpu.errors import UndefinedError
from pgpu.graph.network import Network
from pgpu.measures import MEASURES, get_measure
from pgpu.runtime.validation import validate_choice

if TYPE_CHECKING:
    from pgpu.gpu.device import Gpu, ProgressCallback
    from pgpu.gpu.union import DisjointUnion

# One measure's result for one network. Numbers, booleans and strings become columns of its row,
# with NaN for "undefined". Arrays, such as histograms, are stored separately.
type MeasureValues = dict[str, Any]
# Computes the values of each network in a GPU batch, given each network's sampling key.
type BatchFunction = Callable[[DisjointUnion, Sequence[int], ProgressCallback], list[MeasureValues]]


# Tables hold a large integer as a float64, and its sum over the replicates must not overflow.
_MAX_INTEGER = 10**299


def validate_scalar(name: str, value: object) -> None:
    """Raise `ValueError` unless a table can have the cell `value` in a column called `name`."""
    if not isinstance(value, str | int | float | None):
        raise ValueError(f"{name!a} must be a number or a string, got {type(value).__name__}")
    if isinstance(value, int) and abs(value) > _MAX_INTEGER:
        raise ValueError(f"{name!a} is an integer beyond ±1e299; use its logarithm")
    try:
        (name + value if isinstance(value, str) else name).encode()
    except UnicodeEncodeError:
        raise ValueError(f"{name!a} has a lone surrogate, which UTF-8 cannot encode") from None


class HostValues(dict[str, object]):
    """Values that a `BatchFunction` computed on the CPU, for a network its kernels reject."""


def are_values_equal(first: MeasureValues, second: MeasureValues) -> bool:
    """Return whether `first` and `second` are exactly equal, treating NaN as equal to NaN."""
    return first.keys() == second.keys() and all(
        np.array_equal(value, second[name], equal_nan=np.asarray(value).dtype.kind == "f")
        for name, value in first.items()
    )


class SizeEstimate(Protocol):
    """The size attributes that a measure's cost estimates can use. Every model provides them."""

    @property
    def nodes(self) -> int: ...
    @property
    def max_edges(self) -> int: ...
    @property
    def nearby_edges(self) -> float: ...
    @property
    def usual_edges(self) -> float: ...
    @property
    def usual_hops(self) -> float: ...


@dataclass(frozen=True)
class Column:
    """Declares how one scalar value of a measure is summarised and displayed.

    Parameters
    ----------
    name : str
        The column name. Columns `NAME_sampled` and `NAME_error` mark the value as an estimate.
    label : str, optional
        The label in a report. The default is `name`, with spaces for underscores.
    heading, form : str, optional
        The two-line heading and the format spec in the terminal, which prints the column only if
        it has a heading.
    usual : float, optional
        The terminal omits the column if every mean equals this value.
    averaged, plotted : bool, optional
        Whether the summary has its mean and standard deviation, and whether a report plots them.
    log_axis : bool, optional
        Whether a plot may use a logarithmic axis.
    extreme : bool, optional
        Whether this is the maximum degree, which has known scaling laws.
    about : str, optional
        The description in a report.
    scales : bool, optional
        Whether a report fits its scaling with network size, given three sizes or more.

    Examples
    --------
    >>> import pgpu
    >>> pgpu.Column("leaves", label="nodes of degree 1").averaged
    True
    """

    name: str
    label: str = ""
    heading: str = ""
    form: str = ".4g"
    usual: float | None = None
    averaged: bool = True
    plotted: bool = True
    log_axis: bool = True
    extreme: bool = False
    about: str = ""
    scales: bool = False


@dataclass(frozen=True)
class Curve:
    """Declares how one array of a measure is pooled over replicates and plotted.

    Parameters
    ----------
    name : str
        The name of the array.
    caption, x_label, y_label : str, optional
        The figure's text. The axis labels default to "index" and `name`.
    pooling : "mean", "share", "tail" or "samples", default "mean"
        "mean" averages y over the replicates that have a finite value at that x. Two sum y as
        counts: "share" gives the fraction at each x, and "tail" the fraction at x or above.
        "samples" is for raw values, such as one per edge, and gives the fraction at x or above.
    paired : bool, optional
        If True, the array has a row of x, a row of y and an optional row of weights for the mean.
        By default it is one-dimensional and holds y only.
    start, step : float, optional
        The first x and the spacing of x, unless `paired`.
    log : "", "x", "y" or "xy", optional
        The logarithmic axes.
    joined : bool, optional
        If False, the plot has markers and no line.
    superseded_by : str, optional
        The name of another curve, which a report draws instead wherever it is stored.

    Examples
    --------
    >>> import numpy as np, pgpu
    >>> degree_counts = pgpu.Measure(
    ...     "degree_counts",
    ...     lambda net, key: {"degree_counts": np.bincount(net.degrees)},
    ...     curves=(pgpu.Curve("degree_counts", x_label="degree", pooling="tail"),),
    ... )
    >>> model = pgpu.Apollonian(50)
    >>> tail = pgpu.sweep(model, 2, measures=[degree_counts]).curve(model, "degree_counts")
    >>> tail.x[:4].tolist(), tail.mean[:4].tolist()  # Every node has degree 3 or more.
    ([0.0, 1.0, 2.0, 3.0], [1.0, 1.0, 1.0, 1.0])
    """

    name: str
    caption: str = ""
    x_label: str = "index"
    y_label: str = ""
    pooling: str = "mean"
    paired: bool = False
    start: float = 0.0
    step: float = 1.0
    log: str = ""
    joined: bool = True
    superseded_by: str = ""

    def __post_init__(self) -> None:
        validate_choice("pooling", self.pooling, ("mean", "share", "tail", "samples"))
        validate_choice("log", self.log, ("", "x", "y", "xy"))


@dataclass(frozen=True)
class GpuImplementation:
    """The GPU implementations of a measure. Each returns the CPU's values bit for bit.

    native, cugraph: the implementations that use pgpu's kernels and cuGraph.
    prefers_cugraph: whether `--metrics auto` selects cuGraph when it is installed.
    memory: peak device bytes for one network, excluding the batch's own arrays.
    check: replaces the default validation against the CPU, whose networks have no positions.
    worth_upload: False if computing on the CPU is faster than uploading the network.
    """

    native: BatchFunction
    cugraph: BatchFunction | None = None
    prefers_cugraph: bool = False
    memory: Callable[[SizeEstimate], int] = lambda size: 0
    check: "Callable[[Gpu], None] | None" = None
    worth_upload: bool = True


@dataclass(frozen=True, eq=False)
class Measure:
    """A measure with its columns, cost and version. `sweep` also accepts a plain function.

    Parameters
    ----------
    name : str
        The name in `--measures` and in the store.
    compute : callable
        `compute(net, key)` returns a dict of numbers and arrays by name, where the integer `key`
        seeds any random sampling. It raises `UndefinedError` if the measure is undefined for `net`.
    columns, curves : tuple, optional
        The `Column` of each number and the `Curve` of each array. A column that is given as a
        string, or is not listed, has the default options.
    seconds, memory : callable, optional
        Functions of a model, which has `nodes` and `max_edges`. They return the approximate time
        on one core and an upper bound on peak bytes.
    spatial : bool, optional
        Whether the measure needs positions.
    version, settings : optional
        Stored with the values, which are recomputed if either changes.
    gpu : GpuImplementation, optional
        The GPU kernels, for built-in measures only.
    stored : callable, optional
        Returns an upper bound on the compressed bytes of one network's arrays, plus 150 for each.
    terms : dict, optional
        Definitions of the terms that the columns' `about` strings use.

    Examples
    --------
    >>> import pgpu
    >>> leaves = pgpu.Measure(
    ...     "leaves",
    ...     lambda net, key: {"leaves": (net.degrees == 1).sum()},
    ...     columns=(pgpu.Column("leaves", label="nodes of degree 1"),),
    ... )
    >>> pgpu.sweep(pgpu.Apollonian(50), 2, measures=[leaves]).realisations.leaves.tolist()
    [0, 0]
    """

    name: str
    compute: Callable[[Network, int], MeasureValues]
    columns: tuple[Column, ...] = ()
    curves: tuple[Curve, ...] = ()
    seconds: Callable[[SizeEstimate], float] = lambda size: 2e-6 * size.max_edges
    memory: Callable[[SizeEstimate], int] = lambda size: 500 * (size.nodes + size.max_edges)
    spatial: bool = False
    version: int | str = 1
    settings: dict[str, int | float | str] = field(default_factory=dict)
    gpu: GpuImplementation | None = None
    stored: Callable[[SizeEstimate], int] = lambda size: 0
    terms: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        columns = (Column(column) if isinstance(column, str) else column for column in self.columns)
        object.__setattr__(self, "columns", tuple(columns))

    @property
    def built_in(self) -> bool:
        return MEASURES.get(self.name, "").startswith("pgpu.") and get_measure(self.name) is self

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        # Every process has the same built-in measures, so they are pickled by name.
        return (get_measure, (self.name,)) if self.built_in else super().__reduce_ex__(protocol)

    def evaluate(self, net: Network, key: int) -> MeasureValues:
        """Return the values for `net`. If undefined, return None for each and a `NAME_note`."""
        try:
            return self.compute(net, key)
        except UndefinedError as error:
            empty = dict.fromkeys(column.name for column in self.columns if column.averaged)
            return empty | {f"{self.name}_note": str(error)}
