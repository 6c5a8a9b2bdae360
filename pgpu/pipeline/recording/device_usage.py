"""Track which device and engine grew and measured each network, for the provenance."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from pgpu.store.database import Provenance
from pgpu.store.records import Record
from pgpu.store.shards import format_ranges

# The growth engine, and the (measure, backend) pair of each measure computed on a GPU.
type _GpuUsageKey = tuple[str, tuple[tuple[str, str], ...]]


@dataclass(frozen=True)
class _ReplicateSet:
    members: frozenset[int] = frozenset()

    @cached_property
    def range_text(self) -> str:
        """The members as comma-separated ranges, such as `0-7,12`."""
        return format_ranges(sorted(self.members))


@dataclass(frozen=True)
class DeviceUsage:
    """Network counts by growth engine, and the replicates of each point that used a GPU."""

    counts_by_engine: Counter[str] = field(default_factory=Counter)
    gpu_replicates: dict[_GpuUsageKey, dict[str, _ReplicateSet]] = field(default_factory=dict)

    def with_records(self, records: Iterable[Record]) -> "DeviceUsage":
        """Return a copy with `records` added, or subtracted if they are rollbacks."""
        counts, changed = self.counts_by_engine.copy(), dict[tuple[_GpuUsageKey, str], set[int]]()
        on_gpu = {key: dict(points) for key, points in self.gpu_replicates.items()}
        for record in records:
            counts[record.growth_engine] += -1 if record.is_rollback else 1
            if record.uses_gpu:
                key = record.growth_engine, record.backends
                changed.setdefault((key, record.label), set()).add(record.replicate)
        for (key, label), replicates in changed.items():
            # XOR is sufficient: a replicate is added only if absent, and removed only if present.
            before = on_gpu.setdefault(key, {}).pop(label, _ReplicateSet())
            if members := before.members ^ replicates:
                on_gpu[key][label] = _ReplicateSet(members)
        return DeviceUsage(+counts, {key: points for key, points in on_gpu.items() if points})

    def to_provenance(self) -> Provenance:
        """Return the provenance entries that docs/results.md describes."""
        return {
            "networks": dict(self.counts_by_engine),
            "backends": {
                name: backend for _, backends in self.gpu_replicates for name, backend in backends
            },
            "on_gpu": [
                {
                    "growth": engine,
                    "measures": dict(backends),
                    "replicates": {
                        label: replicates.range_text for label, replicates in points.items()
                    },
                }
                for (engine, backends), points in self.gpu_replicates.items()
            ],
        }
