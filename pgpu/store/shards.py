"""Partition a sweep into shards, and find the requested networks that a store is missing.

Networks are assigned round-robin, point by point. Two shards therefore differ by at most one
network per point, and by at most one in total. The assignment uses no time estimate and is part of
the store's format, so that shards computed on different machines can be merged.
"""

import hashlib
import itertools
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Self

from pgpu.errors import ParameterError
from pgpu.measures import MANDATORY_MEASURE
from pgpu.models.base import Model
from pgpu.runtime.validation import validate_integer
from pgpu.store.database import Store

MAX_SHARDS = 1_000_000
_MAX_LISTED_POINTS = 10
# The number of replicates requested for each measure of a point, by measure name.
type RequestedCounts = Mapping[str, int]


class Shard(NamedTuple):
    """Shard `number` of `total`, counted from 0."""

    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


def parse_shard(value: str | Iterable[int] | None) -> Shard | None:
    """Parse a shard given as `"3/10"` or `(3, 10)`."""
    if value is None:
        return None
    try:
        number, count = map(int, value.split("/")) if isinstance(value, str) else value
        total = validate_integer("shard", count, 1, MAX_SHARDS)
        return Shard(validate_integer("shard", number, 0, total - 1), total)
    except (TypeError, ValueError):
        problem = f"must be I/N, with I from 0 to N - 1 and N at most {MAX_SHARDS:,}"
        raise ParameterError("shard", f"{problem}, got {value!r}") from None


def _compute_digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


class ShardPlan(NamedTuple):
    """An entire sweep. `points` maps each label to its replicate counts, in assignment order."""

    shards: int
    points: dict[str, RequestedCounts]

    @classmethod
    def from_points(cls, points: Mapping[Model, RequestedCounts], shards: int) -> Self:
        # Order points of equal size by hash. A regular order could have the same period as the
        # shards, and assign all the slow values of an axis to one shard.
        order = sorted(points, key=lambda model: (-model.nodes, _compute_digest(model.label)))
        return cls(shards, {model.label: dict(sorted(points[model].items())) for model in order})

    def serialize(self) -> tuple[str, bytes]:
        """Return the plan as a row of the `requests` table."""
        text = json.dumps(self._asdict())
        return _compute_digest(text).hex(), zlib.compress(text.encode())

    @classmethod
    def deserialize(cls, data: bytes) -> Self:
        return cls(**json.loads(zlib.decompress(data)))

    def _iter_first_shards(self) -> Iterator[tuple[str, int, int]]:
        """Yield each point's label, its replicate count, and the shard of its replicate 0."""
        assigned_count = 0
        for label, requested in self.points.items():
            yield label, (replicates := max(requested.values())), assigned_count % self.shards
            assigned_count += replicates

    def get_replicates(self, shard_index: int) -> dict[str, range]:
        """Return the replicates of shard `shard_index` by label, omitting points with none."""
        assignments = (
            (label, range((shard_index - first_shard) % self.shards, replicates, self.shards))
            for label, replicates, first_shard in self._iter_first_shards()
        )
        return {label: assigned for label, assigned in assignments if assigned}

    def find_unfinished_shards(self, store: Store) -> list[int]:
        """Return the shards that have a missing or incomplete network in `store`."""
        unfinished = set()
        for label, replicates, first_shard in self._iter_first_shards():
            complete = Counter(
                r % self.shards for r in _iter_complete_replicates(store, label, self.points[label])
            )
            for first in range(min(self.shards, replicates)):
                if complete[first] < len(range(first, replicates, self.shards)):
                    unfinished.add((first_shard + first) % self.shards)
        return sorted(unfinished)


def _iter_complete_replicates(
    store: Store, label: str, requested: RequestedCounts
) -> Iterator[int]:
    """Yield the requested replicates of `label` that have all their requested measures."""
    for replicate, rows in itertools.groupby(store.iter_measure_rows(label), lambda row: row[0]):
        required = {name for name, replicates in requested.items() if replicate < replicates}
        if required and required <= {name for _, name, _ in rows}:
            yield replicate


def format_ranges(numbers: Iterable[int]) -> str:
    """Format `numbers` as ranges such as `1,4-6`, the job-array syntax of batch schedulers."""
    groups = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


class MissingWork(NamedTuple):
    """The requested work that a store does not contain.

    networks: the number of missing or incomplete networks, by label.
    shards: the unfinished shards of each sharded sweep, such as `1,4-6 of 10`.
    """

    networks: dict[str, int]
    shards: list[str]

    @classmethod
    def from_store(cls, store: Store) -> Self:
        """Compare the contents of `store` with all its recorded requests."""
        plans = [ShardPlan.deserialize(data) for _, data in store.iter_request_rows()]
        requested: dict[str, Counter[str]] = defaultdict(Counter)
        # Format 1 has no requests, but gaps below the highest replicate can still be detected.
        for label, max_replicate in store.iter_max_replicates():
            requested[label][MANDATORY_MEASURE] = (max_replicate or 0) + 1
        for plan in plans:
            for label, counts in plan.points.items():
                requested[label] |= Counter(counts)
        networks = {}
        for label in sorted(requested):
            complete = sum(1 for _ in _iter_complete_replicates(store, label, requested[label]))
            if missing_count := max(requested[label].values()) - complete:
                networks[label] = missing_count
        sharded = (plan for plan in plans if plan.shards > 1 and networks)
        shards = ((plan.find_unfinished_shards(store), plan.shards) for plan in sharded)
        return cls(
            networks,
            [f"{format_ranges(numbers)} of {total}" for numbers, total in shards if numbers],
        )

    def format_lines(self) -> Iterator[str]:
        """Yield the lines of a human-readable report."""
        if not (total := sum(self.networks.values())):
            yield "Nothing is missing."
            return
        yield f"Missing: {total:,} network{'s' * (total > 1)}, in whole or in part."
        for label, count in itertools.islice(self.networks.items(), _MAX_LISTED_POINTS):
            yield f"  {count:,} of {label}"
        if (omitted_count := len(self.networks) - _MAX_LISTED_POINTS) > 0:
            yield f"  and some at {omitted_count:,} more points, which provenance.json lists"
        yield from (f"Shards to run again: {text}" for text in self.shards)
