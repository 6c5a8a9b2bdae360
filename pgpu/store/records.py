"""The serialized results of one network, as workers send them and the store saves them."""

import functools
import json
import zlib
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from pgpu.errors import PgpuError
from pgpu.measures.base import MeasureValues

# Replicates share a few shapes, and parsing one takes longer than decompressing a small array.
_parse_shape = functools.lru_cache(1024)(json.loads)


class PackedArray(NamedTuple):
    """A serialized array: its dtype, such as `<i8`, its JSON shape, and its compressed bytes."""

    dtype: str
    shape: str
    data: bytes

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        return cls(array.dtype.str, str(list(array.shape)), zlib.compress(array.tobytes(), 1))

    def unpack(self) -> np.ndarray:
        try:
            flat = np.frombuffer(zlib.decompress(self.data), self.dtype)
            return flat.reshape(_parse_shape(self.shape)).copy()
        except (zlib.error, TypeError, ValueError) as error:
            raise PgpuError(f"the store holds a damaged array: {error}") from error


# Keyed by (measure name, array name).
type PackedArrays = dict[tuple[str, str], PackedArray]
_PLACEHOLDER_ARRAY = PackedArray("", "", b"")


class Record(NamedTuple):
    """The results of replicate `replicate` of the point `label`.

    growth_engine: the device and engine that grew the network, for the provenance.
    planned_seconds: its estimated cost, for progress reporting.
    fields: the columns of each measure, as a JSON object.
    backends: the (measure, backend) pair of each measure computed on a GPU.
    is_rollback: whether it cancels an earlier record of the run, whose values must be deleted.
    """

    label: str
    replicate: int
    growth_engine: str
    planned_seconds: float
    fields: dict[str, str]
    arrays: PackedArrays
    backends: tuple[tuple[str, str], ...] = ()
    is_rollback: bool = False

    @property
    def uses_gpu(self) -> bool:
        """Whether a GPU grew the network or computed any of its measures."""
        return self.growth_engine.startswith("cuda") or bool(self.backends)

    def unpack_values(self, measure: str) -> MeasureValues:
        """Return the fields and arrays of `measure`, by name."""
        arrays = {k[1]: array.unpack() for k, array in self.arrays.items() if k[0] == measure}
        return json.loads(self.fields[measure]) | arrays

    def to_rollback(self) -> Self:
        """Return the record that cancels this one. It keeps the keys and omits the values."""
        fields = dict.fromkeys(self.fields, "")
        arrays = dict.fromkeys(self.arrays, _PLACEHOLDER_ARRAY)
        return self._replace(fields=fields, arrays=arrays, is_rollback=True)


_encode_json = json.JSONEncoder(separators=(",", ":"), default=lambda scalar: scalar.item()).encode


def serialize_values(results: Mapping[str, MeasureValues]) -> tuple[dict[str, str], PackedArrays]:
    """Serialize the `results` of each measure as the `fields` and `arrays` of a record."""
    fields, arrays = {}, {}
    for measure, values in results.items():
        columns = {}
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                arrays[measure, name] = PackedArray.from_array(value)
            else:
                columns[name] = value
        fields[measure] = _encode_json(columns)
    return fields, arrays
