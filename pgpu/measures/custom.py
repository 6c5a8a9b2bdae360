"""Resolve a user's measure argument (a name, a function or a file reference) to a `Measure`."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from pgpu.errors import ParameterError
from pgpu.graph.network import Network
from pgpu.measures import (
    ALL_MEASURES_KEYWORD,
    MANDATORY_MEASURE,
    MEASURES,
    RESERVED_MEASURE_NAMES,
    get_measure,
)
from pgpu.measures.base import Measure, MeasureValues, validate_scalar
from pgpu.plugins.loading import load_object, wrap_user_errors

# Takes a network and optionally a `key`. Returns a number, an array, or a dict of these.
type MeasureFunction = Callable[..., object]
type MeasureLike = str | MeasureFunction | Measure
type MeasuresLike = MeasureLike | Iterable[MeasureLike] | Mapping[str, MeasureLike]

# SQLite rejects a row of 10⁹ bytes, and zlib can expand its input slightly.
_MAX_ARRAY_BYTES = 900_000_000


def _flatten_result(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _flatten_result(f"{name}_{key}" if name else str(key), item)
    elif value is None or isinstance(value, str | int | float):
        yield name, value
    elif isinstance(value, Real) and not isinstance(value, Integral):  # Such as a Fraction.
        yield name, float(value)
    elif np.ma.is_masked(value):  # Masked elements become NaN.
        yield from _flatten_result(name, np.ma.filled(np.ma.asarray(value) * 1.0, np.nan))
    else:
        array = np.array(value)  # Copy, since the user's function may mutate it later.
        if array.dtype.kind not in ("biufc" if array.ndim else "biuf"):
            type_name = (
                f"{type(value).__name__} of {array.dtype}" if array.ndim else type(value).__name__
            )
            raise TypeError(
                f"{name} must be a number, an array of numbers or a dict, got {type_name}"
            )
        if array.nbytes > _MAX_ARRAY_BYTES:
            raise ValueError(
                f"{name} has {array.nbytes:,} bytes; the limit is {_MAX_ARRAY_BYTES:,}"
            )
        yield (
            name,
            array if array.ndim else (float(array) if array.dtype.kind == "f" else array.item()),
        )


def normalize_values(result: object, name: str = "") -> MeasureValues:
    """Convert a user's `result` to scalars and arrays. A dict's entries are named `NAME_KEY`."""
    if not name and not isinstance(result, Mapping):
        raise TypeError(f"Measure.compute must return a dict, got {type(result).__name__}")
    entries = list(_flatten_result(name, result))
    if len(values := dict(entries)) < len(entries):
        raise ValueError(f"the returned dict has a duplicate name among: {', '.join(values)}")
    for entry_name, value in entries:
        validate_scalar(entry_name, None if isinstance(value, np.ndarray) else value)
    return values


def evaluate_measure(measure: Measure, net: Network, key: int, subject: str) -> MeasureValues:
    """Evaluate `measure`. An error in user code is wrapped, naming the network as `subject`."""
    if measure.built_in:
        return measure.evaluate(net, key)
    with wrap_user_errors(f"measuring {measure.name} on {subject}"):
        return normalize_values(measure.evaluate(net, key))


@dataclass(frozen=True)
class _Adapter:
    """Adapts a user's function to `Measure.compute`. The class name is in stored fingerprints."""

    __wrapped__: MeasureFunction
    name: str
    takes_key: bool

    def __call__(self, net: Network, key: int) -> MeasureValues:
        options = {"key": key} if self.takes_key else {}
        return normalize_values(self.__wrapped__(net, **options), self.name)


def _requires_key(name: str, function: MeasureFunction) -> bool:
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some compiled functions have no signature.
        return False
    key = signature.parameters.get("key")
    takes_key = key is not None and key.default is key.empty
    try:
        signature.bind(None, **({"key": 0} if takes_key else {}))
    except TypeError as error:
        raise ParameterError("measures", f"{name} must take one network: {error}") from None
    return takes_key


def _validate_user_name(name: object) -> str:
    example = 'as in {"my_name": function}, or my_name=FILE.py:FUNCTION on the command line'
    if not isinstance(name, str) or not re.fullmatch(r"\w+", name):
        problem = f"needs a name made of letters, digits and _, got {name!r}"
        raise ParameterError("measures", f"{problem}: name the measure, {example}")
    if name in RESERVED_MEASURE_NAMES:
        problem = f"{name} is the name of a built-in measure"
        raise ParameterError("measures", f"{problem}: use another name, {example}")
    return name


def resolve_measure(spec: object, name: str | None = None) -> Measure:
    """Resolve `spec` to one measure, renamed to `name` if that is given."""
    if isinstance(spec, str):
        if ":" not in spec:
            spec = get_measure(spec.strip())
        else:
            if match := re.fullmatch(r"\s*(\w+)\s*=(.*)", spec):
                name, spec = match.groups()
            spec = load_object("measures", spec)
    if isinstance(spec, Measure):
        if name in (None, spec.name) and spec.name in MEASURES and spec is get_measure(spec.name):
            return spec
        if spec.built_in:
            raise ParameterError("measures", f"{spec.name} is built in, and cannot be renamed")
        name = _validate_user_name(name or spec.name)
        return spec if name == spec.name else replace(spec, name=name)
    if not callable(spec):
        problem = f"must contain names or functions of a network, got {type(spec).__name__}"
        raise ParameterError("measures", problem)
    function_name = getattr(spec, "__name__", type(spec).__name__)
    is_pgpu_function = str(getattr(spec, "__module__", "")).startswith("pgpu.measures.")
    if is_pgpu_function and function_name in MEASURES and name in (None, function_name):
        return get_measure(function_name)
    name = _validate_user_name(name or getattr(spec, "__name__", spec))
    return Measure(name, _Adapter(spec, name, _requires_key(name, spec)))


def get_sort_key(measure: Measure) -> tuple[int, str]:
    """Return the key for column order: built-in measures as registered, then others by name."""
    return list(MEASURES).index(measure.name) if measure.built_in else 10**6, measure.name


def resolve_measures(specs: MeasuresLike, spatial: bool = True) -> tuple[Measure, ...]:
    """Return the measures in `specs`, plus the mandatory one, in column order.

    "all" omits a built-in measure whose name a user's measure has, and if `spatial` is False, those
    that need positions.
    """
    includes_all = False
    if isinstance(specs, Mapping):
        requested = [resolve_measure(spec, name) for name, spec in specs.items()]
    else:
        requested = []
        spec_list = specs if isinstance(specs, Iterable) and not isinstance(specs, str) else [specs]
        for spec in {id(spec): spec for spec in spec_list}.values():
            if isinstance(spec, str) and spec.strip() == ALL_MEASURES_KEYWORD:
                includes_all = True
            else:
                requested.append(resolve_measure(spec))
    by_name: dict[str, Measure] = {}
    for measure in (get_measure(MANDATORY_MEASURE), *requested):
        if by_name.setdefault(measure.name, measure) is not measure:
            raise ParameterError("measures", f"contains two measures named {measure.name}")
    for measure in map(get_measure, MEASURES if includes_all else ()):
        if spatial or not measure.spatial:
            by_name.setdefault(measure.name, measure)
    return tuple(sorted(by_name.values(), key=get_sort_key))
