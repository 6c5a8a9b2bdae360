"""Compute networks that all the shards of a sweep have in common, for their merge to compare.

Shards with equal fingerprints can still differ, if their user code read different data files or
environment variables. So each records what that code gives for replicate 0 of the smallest points.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from pgpu.graph.network import Network
from pgpu.measures import MANDATORY_MEASURE
from pgpu.measures.base import Measure, MeasureValues
from pgpu.models.base import Model
from pgpu.pipeline.planning.tasks import Task
from pgpu.store.definitions import MEASURE, MODEL, REFERENCE_VALUES, Definition
from pgpu.store.merging import are_values_close
from pgpu.store.records import Record

# For this many networks in a shard, each model has one more reference point.
_NETWORKS_PER_POINT = 100
# A shard this large computes each reference twice, to detect code that is not deterministic.
_MIN_NETWORKS_TO_REPEAT = 10


def _summarize_array(array: np.ndarray) -> list[float]:
    """Return two checksums of `array`. Unlike a hash, they are stable under rounding errors."""
    numbers = array.astype(np.complex128).view(np.float64) if array.dtype.kind == "c" else array
    finite = np.nan_to_num(numbers.astype(np.float64).ravel(), posinf=1, neginf=-1)
    return [float(np.abs(finite).sum()), float(finite @ np.cos(np.arange(finite.size)))]


def _summarize_network(net: Network, key: int) -> MeasureValues:
    arrays = {"edges": net.edges, "xy": net.xy, "z": net.z}
    checksums = {name: _summarize_array(a) for name, a in arrays.items() if a is not None}
    return {"nodes": net.nodes, "checksums": checksums, "facts": net.facts}


# The space in its name prevents a collision with a user's measure.
_NETWORK_SUMMARY = Measure("network summary", _summarize_network)


def _plan_tasks(
    points: Mapping[Model, Iterable[Measure]], seed: int, network_count: int
) -> list[Task]:
    replicates = [0, 0] if network_count >= _MIN_NETWORKS_TO_REPEAT else [0]
    tasks = defaultdict[str, list[Task]](list)
    for model in sorted(points, key=lambda model: (model.nodes, model.label)):
        measures = [m for m in points[model] if m.name == MANDATORY_MEASURE or not m.built_in]
        measures += [] if model.built_in else [_NETWORK_SUMMARY]
        task = Task(model, seed, replicates, tuple(measures))
        if task.user_code and len(tasks[model.name]) <= network_count // _NETWORKS_PER_POINT:
            tasks[model.name].append(task)
    return [task for model_tasks in tasks.values() for task in model_tasks]


def _summarize_values(record: Record, measure: str) -> MeasureValues:
    return {
        name: _summarize_array(value) if isinstance(value, np.ndarray) else value
        for name, value in record.unpack_values(measure).items()
    }


def add_reference_values(
    definitions: Iterable[Definition],
    points: Mapping[Model, Iterable[Measure]],
    seed: int,
    network_count: int,
    compute: Callable[[Sequence[Task]], list[Record]],
) -> list[Definition]:
    """Return `definitions`, with reference values for a shard of `network_count` networks."""
    tasks = {task.label: task for task in _plan_tasks(points, seed, network_count)}
    references = defaultdict[tuple[str, str], dict[str, MeasureValues]](dict)
    for record in compute(list(tasks.values())) if tasks else ():
        task = tasks[record.label]
        for measure in (each for each in task.measures if not each.built_in):
            key = (
                (MODEL, task.model.name) if measure is _NETWORK_SUMMARY else (MEASURE, measure.name)
            )
            values = _summarize_values(record, measure.name)
            if not are_values_close(references[key].setdefault(task.label, values), values):
                del references[key][task.label]  # It would differ between any two shards.
    return [
        each._replace(
            description=json.dumps(json.loads(each.description) | {REFERENCE_VALUES: by_label})
        )
        if (by_label := references.get((each.kind, each.name)))
        else each
        for each in definitions
    ]
