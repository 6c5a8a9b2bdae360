"""Represent degrees as distinct values with counts, which is the input of every fit."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple, Self, cast

import numpy as np

from pgpu.errors import ParameterError
from pgpu.graph.conversion import is_graph_of
from pgpu.graph.network import Graph, Network, as_network
from pgpu.runtime.arrays import Floats, Ints
from pgpu.runtime.validation import validate_integer

type Counts = Iterable[float]  # Degrees or their histogram: integer values of any numeric type.
type Degrees = Counts | Graph
MAX_VALUE = 2**53  # float64 represents every integer up to this.
# NumPy's overloads for these arguments and results cannot be expressed in one signature.
type _Index = Any
type _ArrayOrScalar = Any


class Histogram(np.ndarray):
    """An array of node counts by degree, marked so that a fit does not interpret it as degrees.

    Indexing it, or arithmetic on it, returns a plain array.
    """

    def __getitem__(self, index: _Index) -> _ArrayOrScalar:
        return np.asarray(self)[index]

    def __array_wrap__(
        self, array: np.ndarray, context: object = None, return_scalar: bool = False, /
    ) -> _ArrayOrScalar:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class ValueCounts(NamedTuple):
    """Distinct positive integers in ascending order, and the count of each, both as float64."""

    values: Floats
    counts: Floats

    @classmethod
    def from_degrees(cls, degrees: Degrees) -> Self:
        """Count `degrees`, ignoring zeros, which are outside the support of a power law."""
        if _is_graph(degrees):
            degrees = as_network(cast(Graph, degrees), "degrees").degrees
        # pandas names the result of `value_counts` "count".
        if isinstance(degrees, Counter) or getattr(degrees, "name", None) == "count":
            problem = "is ambiguous as a Counter or value_counts(): pass it as histogram= if its "
            raise ParameterError("degrees", f"{problem}keys are degrees, or else pass its values")
        data, largest = _validate_integers("degrees", degrees)
        if largest <= 4 * len(data) + 1000:
            return cls._from_valid_histogram(np.bincount(data))
        values, counts = np.unique(data[data > 0], return_counts=True)
        return cls(values.astype(np.float64), counts.astype(np.float64))

    @classmethod
    def from_histogram(cls, histogram: Counts) -> Self:
        """Convert `histogram`: node counts from degree 0 up, or a mapping or Series by degree."""
        if not hasattr(histogram, "items"):
            return cls._from_valid_histogram(_validate_integers("histogram", histogram)[0])
        items = list(histogram.items())
        keys, counts = (_validate_integers("histogram", [x[k] for x in items])[0] for k in (0, 1))
        is_used = (keys > 0) & (counts > 0)
        values, indices = np.unique(keys[is_used], return_inverse=True)
        return cls(values * 1.0, np.bincount(indices, counts[is_used]) * 1.0)

    @classmethod
    def from_degrees_or_histogram(cls, degrees: Degrees | None, histogram: Counts | None) -> Self:
        """Convert `degrees` or `histogram`, exactly one of which must be given."""
        if degrees is not None and histogram is None:
            if isinstance(degrees, Histogram):
                return cls.from_histogram(degrees)
            return cls.from_degrees(degrees)
        if degrees is None and histogram is not None:
            return cls.from_histogram(histogram)
        raise ParameterError("degrees", "or histogram must be given, but not both")

    @classmethod
    def _from_valid_histogram(cls, histogram: Ints) -> Self:
        (indices,) = histogram[1:].nonzero()
        return cls(indices + 1.0, histogram[1:][indices].astype(np.float64))

    def select_tail(self, xmin: int) -> "ValueCounts":
        """Return the values from `xmin` up, with their counts."""
        first = np.searchsorted(self.values, xmin)
        return ValueCounts(self.values[first:], self.counts[first:])

    def compute_tail_sizes(self) -> Floats:
        """Return, for each value, the total count of it and all larger values."""
        return self.counts[::-1].cumsum()[::-1].copy()


def _is_graph(value: object) -> bool:
    return isinstance(value, Network) or any(is_graph_of(x, value) for x in ("networkx", "igraph"))


def _validate_integers(name: str, values: Degrees) -> tuple[Ints, int]:
    """Return `values` as an int64 array and its maximum, or raise `ParameterError` for `name`."""
    requirement = "must be a flat sequence of integers from 0 to 2^53"
    if isinstance(values, Mapping | Set) or _is_graph(values):  # These iterate over their keys.
        advice = ": pass its values" * isinstance(values, Mapping)
        raise ParameterError(name, f"{requirement}, got a {type(values).__name__}{advice}")
    try:
        data = np.asarray(values if hasattr(values, "__array__") else list(cast(Counts, values)))
    except (TypeError, ValueError):
        raise ParameterError(name, f"{requirement}, got {type(values).__name__}") from None
    if data.ndim != 1 or data.dtype.kind not in "iuf":
        raise ParameterError(name, f"{requirement}, got {data.dtype} of shape {data.shape}")
    smallest, largest = data.min(initial=0).item(), data.max(initial=0).item()
    if not smallest >= 0 or largest > MAX_VALUE:
        raise ParameterError(name, f"{requirement}, got {largest if smallest >= 0 else smallest}")
    if data.dtype.kind == "f" and (fractional := data[data != np.floor(data)]).size:
        raise ParameterError(name, f"{requirement}, got {fractional[0]}")
    return data.astype(np.int64, copy=False), int(largest)


def validate_xmin(xmin: int | None) -> int | None:
    """Return a user's `xmin` as an int. None, which requests the scan, is passed through."""
    return None if xmin is None else validate_integer("xmin", xmin, 1, MAX_VALUE)
