"""The units of work: a task is a set of replicates of one model, and a job is one network."""

import contextlib
import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from pgpu.graph.network import Network
from pgpu.measures import MANDATORY_MEASURE
from pgpu.measures.base import Measure, MeasureValues
from pgpu.measures.custom import evaluate_measure, normalize_values
from pgpu.models.base import CpuEngine, Model, derive_stream_key
from pgpu.plugins.loading import wrap_user_errors
from pgpu.store.records import Record, serialize_values

# The Python overhead per network, independent of its size.
PYTHON_OVERHEAD_SECONDS = 3e-4
# One device's results for a job, by measure name.
type ResultSnapshot = dict[str, MeasureValues]


def get_network_filename(model: Model, replicate: int) -> str:
    """Return the filename under which a sweep saves `replicate` of `model`."""
    name = quote(model.label.replace(" ", "_"), safe="=+")
    # File systems allow 255 bytes, and a quoted string can contain both spaces and underscores.
    if len(name) > 180 or "%27" in name or "%22" in name:
        name = f"{name[:160]}_{hashlib.blake2b(model.label.encode(), digest_size=8).hexdigest()}"
    return f"{name}_replicate={replicate}.npz"


@dataclass(frozen=True)
class Task:
    """Replicates that need the same `measures`, and that are saved in `save_directory` if set."""

    model: Model
    seed: int
    replicates: Sequence[int]
    measures: tuple[Measure, ...]
    save_directory: Path | None = None

    @cached_property
    def label(self) -> str:
        return self.model.label

    @cached_property
    def user_code(self) -> list[object]:
        """The user's model class and measure functions in this task. They hold the GIL."""
        model = [] if self.model.built_in else [type(self.model)]
        return [*model, *(measure.compute for measure in self.measures if not measure.built_in)]

    @cached_property
    def seconds(self) -> float:
        """The estimated time for one network on one core."""
        measure_seconds = sum(measure.seconds(self.model) for measure in self.measures)
        return PYTHON_OVERHEAD_SECONDS + self.model.seconds() + measure_seconds

    @cached_property
    def needs_host(self) -> bool:
        """Whether the network is needed on the host: to be saved, measured there, or returned."""
        gpu_only = self.measures and all(measure.gpu for measure in self.measures)
        return bool(self.save_directory) or not gpu_only

    @cached_property
    def network_bytes(self) -> int:
        return 16 * self.model.nodes + 8 * self.model.max_edges

    @cached_property
    def memory(self) -> int:
        """The peak bytes for one network, during its growth or any one of its measures."""
        measure_bytes = [measure.memory(self.model) for measure in self.measures]
        return max(self.model.memory(), self.network_bytes + max(measure_bytes, default=0))


def count_networks(tasks: Iterable[Task]) -> Counter[Model]:
    """Return the number of networks in `tasks` for each model."""
    counts: Counter[Model] = Counter()
    for task in tasks:
        counts[task.model] += len(task.replicates)
    return counts


def estimate_total_seconds(tasks: Iterable[Task]) -> float:
    """Return the estimated time for all the networks of `tasks` on one core."""
    return sum(task.seconds * len(task.replicates) for task in tasks)


@dataclass
class SharedJobState:
    """The results so far of a job that runs on both devices, and whether one has been delivered."""

    snapshots: list[ResultSnapshot] = field(default_factory=list)
    is_delivered: bool = False


@dataclass(slots=True)
class Job:
    """One network in progress.

    growth_engine: the device and engine that grew it. network: set while it is in host memory.
    facts: the values that growth reported. results: the values of the completed measures.
    backends: the backend of each measure that ran on a GPU.
    shared: the state that duplicates share. The first of them to finish is delivered.
    is_validation: whether this duplicate is only compared, and never delivered.
    """

    task: Task
    replicate: int
    growth_engine: str = ""
    network: Network | None = None
    facts: MeasureValues = field(default_factory=dict)
    results: dict[str, MeasureValues] = field(default_factory=dict)
    backends: dict[str, str] = field(default_factory=dict)
    shared: SharedJobState | None = None
    is_validation: bool = False

    def copy(self) -> "Job":
        values = self.facts, dict(self.results), self.backends
        return Job(
            self.task, self.replicate, self.growth_engine, self.network, *values, self.shared
        )

    def duplicate(self) -> "Job":
        """Return a copy for the other device, whose results will be compared with this job's."""
        self.shared = self.shared or SharedJobState()
        return self.copy()

    @property
    def is_delivered(self) -> bool:
        """Whether a duplicate has finished first."""
        return self.shared is not None and self.shared.is_delivered

    def derive_key(self, purpose: str = "growth") -> int:
        return derive_stream_key(self.task.label, self.task.seed, self.replicate, purpose)

    @property
    def name(self) -> str:
        return f"replicate {self.replicate} of {self.task.label}"

    @property
    def missing_measures(self) -> list[Measure]:
        return [measure for measure in self.task.measures if measure.name not in self.results]

    @property
    def device_measures(self) -> tuple[str, ...]:
        """The names of the missing measures that can run on a GPU."""
        net = self.network  # The kernels support only straight edges in a plane.
        unsupported = net is not None and (
            net.blurred or net.bends is not None or net.geographic or net.z is not None
        )
        return tuple(
            m.name for m in self.missing_measures if m.gpu and not (unsupported and m.spatial)
        )

    def grow_network(self, engine: CpuEngine) -> None:
        """Grow the network on the CPU."""
        is_user_model = not self.task.model.built_in
        with (
            wrap_user_errors(f"growing {self.name}") if is_user_model else contextlib.nullcontext()
        ):
            self.network = engine.grow(self.derive_key())
            self.facts = normalize_values(self.network.facts) if self.network.facts else {}
        self.growth_engine = f"{engine.device} {engine.name}"

    def compute_measure(self, measure: Measure) -> None:
        """Compute `measure` on the CPU, and store its values in `results`."""
        assert self.network is not None
        key = self.derive_key(measure.name)
        self.results[measure.name] = (
            evaluate_measure(measure, self.network, key, self.name)
            if self.task.user_code
            else measure.evaluate(self.network, key)
        )

    def make_record(self) -> Record:
        """Save the network if the task requests it, and return the serialized results."""
        task = self.task
        if (values := self.results.get(MANDATORY_MEASURE)) is not None:
            values |= {f"fact_{k}" if k in values else k: fact for k, fact in self.facts.items()}
        if self.network is not None and task.save_directory:
            from pgpu.io.write import write

            task.save_directory.mkdir(parents=True, exist_ok=True)
            path = task.save_directory / get_network_filename(task.model, self.replicate)
            write(self.network, path)
        fields, arrays = serialize_values(self.results)
        backends = tuple(self.backends.items())
        return Record(
            task.label, self.replicate, self.growth_engine, task.seconds, fields, arrays, backends
        )

    def delete_saved_network(self) -> None:
        """Delete the file that `make_record` wrote, if any."""
        if directory := self.task.save_directory:
            filename = get_network_filename(self.task.model, self.replicate)
            (directory / filename).unlink(missing_ok=True)
