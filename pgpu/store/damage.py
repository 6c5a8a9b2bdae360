"""Find and remove the stored values that cannot be read, so that the others still can."""

import itertools
import json
from collections.abc import Iterator, Sequence

from pgpu.errors import PgpuError
from pgpu.measures import MANDATORY_MEASURE
from pgpu.measures.base import validate_scalar
from pgpu.store.database import Store
from pgpu.store.definitions import MEASURE

_MAX_LISTED_ROWS = 3
_BATCH_SIZE = 1000
_DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def _are_plainly_valid(rows: Sequence[bytes]) -> bool:
    """Return True only if all the JSON `rows` are valid. It is much faster than checking each."""
    text = b",".join(rows)
    has_long_integer = b"0" * 299 in text.translate(_DIGITS_TO_ZEROS)
    is_nested = b"[" in text or text.count(b"{") != len(rows)
    if has_long_integer or is_nested or b"\\ud" in text.lower():  # The last is a surrogate.
        return False
    try:
        return list(map(type, json.loads(f"[{text.decode()}]"))) == [dict] * len(rows)
    except ValueError:
        return False


def _iter_damaged_rows(store: Store) -> Iterator[tuple[tuple[str, int, str], str]]:
    """Yield the (label, replicate, measure) of each damaged row, and the cause."""
    is_valid = all(map(_are_plainly_valid, itertools.batched(store.iter_raw_fields(), _BATCH_SIZE)))
    for label, replicate, measure, fields in () if is_valid else store.iter_raw_field_rows():
        try:
            for name, value in json.loads(fields.decode()).items():
                validate_scalar(name, value)
        except (AttributeError, ValueError) as error:
            yield (label, replicate, measure), str(error)
    for label, measure, name, replicate, packed in store.iter_array_rows():
        try:
            if packed.unpack().dtype.kind not in "biufc":
                yield (label, replicate, measure), f"{name} has the dtype {packed.dtype}"
        except PgpuError as error:
            yield (label, replicate, measure), f"{name}: {error.__cause__}"


def remove_damaged_rows(store: Store) -> str:
    """Delete each measure's values that are unreadable. Return a description, or "" for none."""
    causes = dict(_iter_damaged_rows(store))
    all_measures = [each.name for each in store.get_definitions() if each.kind == MEASURE]
    with store.transaction():
        for label, replicate, measure in causes:
            # A network without the mandatory measure cannot be in the tables.
            for name in all_measures if measure == MANDATORY_MEASURE else [measure]:
                store.remove_values(label, replicate, name)
    descriptions = [
        f"{measure} of replicate {replicate} of {label} ({cause})"
        for (label, replicate, measure), cause in causes.items()
    ]
    if (omitted_count := len(causes) - _MAX_LISTED_ROWS) > 0:
        descriptions[_MAX_LISTED_ROWS:] = [f"and {omitted_count:,} more"]
    return ", ".join(descriptions)
