"""The plan of a run, and the status that it reports while it executes."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pgpu.models.base import Model

if TYPE_CHECKING:
    from pgpu.store.shards import Shard


@dataclass(frozen=True)
class Plan:
    """The work of a run and its estimated cost.

    requested, remaining: per point, the number of networks requested and still to compute.
    seconds: the estimated single-core time of the remaining networks.
    memory, memory_limit: the bytes that the run needs on this machine, and the bytes available.
    executor_notes: lines that describe the workers and devices, and what `auto` selected.
    change_notes: lines that name the models and measures whose stored values are stale.
    shard: the shard that this plan covers, or None for the entire sweep.
    """

    requested: dict[Model, int]
    remaining: Counter[Model]
    seconds: float
    memory: int
    memory_limit: int
    executor_notes: list[str]
    change_notes: list[str]
    shard: "Shard | None" = None


@dataclass(frozen=True)
class Status:
    """The progress of a run, as passed to its `progress` callback.

    done, total: the number of networks that this run has finished, and has to compute.
    fraction: the completed fraction of the work, weighted by estimated cost.
    remaining_seconds: the estimated time to completion, or None before the first result.
    compiling: whether the workers are waiting for compilation.
    """

    plan: Plan
    done: int
    total: int
    fraction: float
    remaining_seconds: float | None = None
    compiling: bool = False
