"""Copy the values of one store into another, skipping duplicates and rejecting conflicts."""

import json
from collections.abc import Iterator

import numpy as np

from pgpu.errors import PgpuError
from pgpu.measures.base import MeasureValues
from pgpu.store.database import Store
from pgpu.store.definitions import MEASURE, REFERENCE_VALUES, Definition
from pgpu.store.frames import Row
from pgpu.store.records import PackedArray

# Relative. An iterative solver or another BLAS library changes the last digits of a float.
_TOLERANCE = 1e-9


class ConflictError(PgpuError):
    """Two stores conflict. The message gives both values, and the caller adds the paths."""


def are_values_close(first: MeasureValues, second: MeasureValues) -> bool:
    """Return whether `first` and `second` are equal, apart from rounding errors in floats."""

    def is_close(new: np.ndarray, old: np.ndarray) -> bool:
        if new.shape != old.shape or not {new.dtype.kind, old.dtype.kind} <= {"f", "c"}:
            return np.array_equal(new, old)
        scale = np.abs(old[np.isfinite(old)]).max(initial=0)
        return np.allclose(new, old, _TOLERANCE, 1e-3 * _TOLERANCE * scale, equal_nan=True)

    return first.keys() == second.keys() and all(
        is_close(np.asarray(value), np.asarray(second[name])) for name, value in first.items()
    )


def _validate_reference_values(new: Definition, old: Definition) -> None:
    new_values, old_values = (
        json.loads(each.description).get(REFERENCE_VALUES, {}) for each in (new, old)
    )
    for label in sorted(new_values.keys() & old_values.keys()):
        if not are_values_close(new_values[label], old_values[label]):
            raise ConflictError(
                f"the {new.kind} {new.name} gave them different values for replicate 0 of {label}."
                " Run the shards again, with the same data files and environment, and with random"
                " numbers seeded by the key"
            )


def _format_version(definition: Definition) -> str:
    return definition.version + f" with {definition.settings}" * (definition.settings != "{}")


def _find_new_definitions(target: Store, source: Store) -> Iterator[Definition]:
    existing = {(each.kind, each.name): each for each in target.get_definitions()}
    for new in source.get_definitions():
        if (old := existing.get((new.kind, new.name))) is None:
            yield new
        elif _format_version(old) != _format_version(new):
            versions = f"version {_format_version(new)} instead of {_format_version(old)}"
            raise ConflictError(
                f"the {new.kind} {new.name} has {versions}. Run the older sweep again, with the "
                "same pgpu, Python and code as the newer"
            )
        else:
            _validate_reference_values(new, old)


def _describe_field_differences(new: Row, old: Row, is_built_in: bool) -> str:
    # A later release may add columns to a built-in measure without changing its version.
    names = new.keys() & old.keys() if is_built_in else new.keys() | old.keys()
    # Compare the reprs, so that NaN equals NaN.
    pairs = ((name, repr(new.get(name)), repr(old.get(name))) for name in sorted(names))
    return ", ".join(f"{name} = {a} instead of {b}" for name, a, b in pairs if a != b)


def are_arrays_different(new: PackedArray, old: PackedArray) -> bool:
    """Compare by value: another zlib version or format 1 may encode an equal array differently."""
    return new != old and not np.array_equal(new.unpack(), old.unpack(), equal_nan=True)


def _copy_values(target: Store, source: Store) -> None:
    measures = (each for each in source.get_definitions() if each.kind == MEASURE)
    built_in = {each.name for each in measures if json.loads(each.description)["rank"] is not None}
    for row in source.iter_field_rows():
        label, replicate, measure, text = row
        fields = json.loads(text)  # Parse first, so that corrupt JSON is never copied.
        if (old := target.insert_fields(row)) and (
            differences := _describe_field_differences(fields, json.loads(old), measure in built_in)
        ):
            raise ConflictError(f"replicate {replicate} of {label} has {differences}")
    for array in source.iter_array_rows():
        label, _, name, replicate, packed = array
        if (existing := target.insert_array(array)) and are_arrays_different(packed, existing):
            raise ConflictError(f"replicate {replicate} of {label} has a different {name}")


def merge_store(target: Store, source: Store) -> None:
    """Copy the requests and current values of `source` into `target`, in one transaction."""
    with target.transaction():
        target.activate_definitions(list(_find_new_definitions(target, source)))
        target.add_requests(source.iter_request_rows())
        target.add_points(source.iter_point_rows())
        try:
            _copy_values(target, source)
        except (AttributeError, ValueError) as error:
            raise ConflictError(f"a stored value is damaged: {error}") from error
