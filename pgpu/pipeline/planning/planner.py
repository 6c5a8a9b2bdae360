"""Group requests by point, and derive the tasks whose results are not yet stored."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pgpu.errors import ParameterError
from pgpu.measures import MANDATORY_MEASURE, get_measure
from pgpu.measures.base import Measure
from pgpu.measures.custom import get_sort_key
from pgpu.models.base import Model
from pgpu.pipeline.planning.request import Request
from pgpu.pipeline.planning.tasks import Task, get_network_filename
from pgpu.store.database import Store
from pgpu.store.definitions import Definition, define_measure, define_model

# The time to fit one point and write its table rows, which dominates in a fine grid.
OUTPUT_SECONDS_PER_POINT = 5e-3


# The number of replicates requested for each measure of a point.
type ReplicateCounts = dict[Measure, int]


def group_by_point(requests: Sequence[Request]) -> dict[Model, ReplicateCounts]:
    """Merge `requests` by model label and measure name, keeping the largest replicate count."""
    models: dict[str, Model] = {}
    measures: dict[str, Measure] = {}
    points: dict[Model, ReplicateCounts] = {}
    for request in requests:
        counts = points.setdefault(models.setdefault(request.model.label, request.model), {})
        for measure in (measures.setdefault(each.name, each) for each in request.measures):
            counts[measure] = max(counts.get(measure, 0), request.replicates)
    if len(points) < len(models):  # Python's 1 equals True, but their networks differ.
        labels = {model: label for label, model in models.items()}
        label, model = next(item for item in models.items() if labels[item[1]] != item[0])
        problem = f"has the points {label} and {labels[model]}, which compare equal"
        raise ParameterError("models", f"{problem}; use only Booleans or only numbers")
    return points


def collect_definitions(requests: Sequence[Request]) -> list[Definition]:
    """Return the definition of each model and measure in `requests`. Names must be unique."""
    models = {type(request.model): request.model for request in requests}
    measures = dict.fromkeys(measure for request in requests for measure in request.measures)
    definitions: dict[tuple[str, str], Definition] = {}
    for definition in (*map(define_model, models.values()), *map(define_measure, measures)):
        if definitions.setdefault((definition.kind, definition.name), definition) != definition:
            raise ParameterError(
                f"{definition.kind}s",
                f"contains two different {definition.kind}s called {definition.name}",
            )
    return list(definitions.values())


def _iter_missing_work(
    model: Model,
    counts: ReplicateCounts,
    replicates: range,
    store: Store | None,
    save_directory: Path | None,
) -> Iterator[tuple[tuple[Measure, ...], bool]]:
    """Yield, for each of `replicates`, its measures to compute and whether to save its file."""
    measures = sorted(counts, key=get_sort_key)
    stored = {(r, name) for r, name, _ in store.iter_measure_rows(model.label)} if store else set()
    mandatory = get_measure(MANDATORY_MEASURE)
    for replicate in replicates:
        missing = tuple(
            m for m in measures if replicate < counts[m] and (replicate, m.name) not in stored
        )
        is_unsaved = save_directory and (
            (mandatory in missing and not model.built_in)  # A file may be of an earlier version.
            or not (save_directory / get_network_filename(model, replicate)).exists()
        )
        if mandatory not in missing and (missing or (is_unsaved and not model.built_in)):
            missing = mandatory, *missing  # `RegrowthValidator` compares it with the stored one.
        yield missing, bool(is_unsaved)


def plan_remaining_tasks(
    points: dict[Model, ReplicateCounts],
    replicates_by_point: dict[Model, range],
    seed: int,
    store: Store | None,
    save_directories: Mapping[str, Path],
) -> list[Task]:
    """Return tasks for the measures and network files that are missing, slowest networks first.

    `save_directories` has the directory for each model name whose networks are to be saved.
    """
    tasks = []
    for model, assigned in replicates_by_point.items():
        start, save_directory = 0, save_directories.get(model.name)
        missing_work = _iter_missing_work(model, points[model], assigned, store, save_directory)
        for (missing, is_unsaved), group in itertools.groupby(missing_work):
            replicates = assigned[start : (start := start + sum(1 for _ in group))]
            if missing or is_unsaved:
                tasks.append(
                    Task(model, seed, replicates, missing, save_directory if is_unsaved else None)
                )
    return sorted(tasks, key=lambda task: -task.seconds)
