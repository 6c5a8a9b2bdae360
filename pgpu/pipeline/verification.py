"""Check that stored values can be reproduced, before a run adds others to them.

A fingerprint cannot see everything that user code depends on, such as a data file. So a sample of
its stored networks is recomputed and compared, as is every network that a new measure regrows.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from pgpu.errors import PgpuError
from pgpu.graph.digest import NETWORK_DIGEST
from pgpu.measures import MANDATORY_MEASURE, MEASURES, get_measure
from pgpu.measures.base import Measure
from pgpu.measures.custom import get_sort_key
from pgpu.models.base import Model
from pgpu.pipeline.execution.local import Heartbeats
from pgpu.pipeline.planning.tasks import Task, get_network_filename
from pgpu.store.database import Store
from pgpu.store.definitions import MEASURE, MODEL, Definition, define_measure
from pgpu.store.merging import are_arrays_different, are_values_close
from pgpu.store.records import PackedArrays, Record
from pgpu.store.results import DEGREE_HISTOGRAM

# One in this many stored replicates of each point is recomputed, starting with the oldest.
_SAMPLE_INTERVAL = 100
_DIGEST_KEY = MANDATORY_MEASURE, NETWORK_DIGEST
# Networks of built-in models have no digest, nor do those that release 0.2.0 stored.
_IDENTITY_KEYS = (MANDATORY_MEASURE, DEGREE_HISTOGRAM), _DIGEST_KEY

type _Deliver = Callable[[Record], None]


def _read_records(store: Store, label: str) -> dict[int, Record]:
    """Return the stored values of the point `label`, by replicate."""
    records = defaultdict[int, Record](lambda: Record(label, 0, "", 0.0, {}, {}))
    for replicate, measure, fields in store.iter_measure_rows(label):
        records[replicate].fields[measure] = fields
    for key, by_replicate in store.get_arrays(label).items():
        for replicate, array in by_replicate.items():
            records[replicate].arrays[key] = array
    return dict(records)


def _is_same_network(new: PackedArrays, old: PackedArrays) -> bool:
    keys = (key for key in _IDENTITY_KEYS if key in new and key in old)
    return not any(are_arrays_different(new[key], old[key]) for key in keys)


def _make_regrowth_error(record: Record) -> PgpuError:
    return PgpuError(
        f"the regrown network is not the stored one, at replicate {record.replicate} of "
        f"{record.label}. A model's build must depend only on its key, which pgpu.check_model "
        "tests. If its code or data have changed, use another output directory"
    )


def _are_records_close(new: Record, old: Record, measure: Measure) -> bool:
    new_values, old_values = (record.unpack_values(measure.name) for record in (new, old))
    if measure.built_in:  # An earlier release stored no digest, and fewer arrays.
        old_values.pop(NETWORK_DIGEST, None)
        new_values = {name: value for name, value in new_values.items() if name in old_values}
    return are_values_close(new_values, old_values)


def _iter_stored_models(store: Store, requested: Iterable[Model]) -> Iterator[Model]:
    """Yield every stored point that this run can grow, since they will all share its tables."""
    by_label = {model.label: model for model in requested}
    classes = {model.name: type(model) for model in by_label.values()}
    for point in store.get_points():
        model = by_label.get(point.label, point)
        if not isinstance(model, Model) and point.name in classes:
            with contextlib.suppress(Exception):  # The user's constructor may now reject it.
                model = classes[point.name](**point.parameters)
        if isinstance(model, Model) and model.label == point.label:
            yield model


def _iter_sample(
    store: Store, model: Model, measures: Sequence[Measure]
) -> Iterator[tuple[Task, Record]]:
    """Yield a task and the stored values for each replicate of `model` that is to be checked."""
    records, seed = _read_records(store, model.label), store.get_seed_and_stream_version()[0]
    names = [measure.name for measure in measures if not measure.built_in]
    names += [] if model.built_in else [MANDATORY_MEASURE]
    stored = ([r for r, record in records.items() if name in record.fields] for name in names)
    for replicate in sorted({r for replicates in stored for r in replicates[::_SAMPLE_INTERVAL]}):
        record = records[replicate]
        # Without a digest, the built-in measures are the only evidence of a user's network.
        needs_all = not model.built_in and _DIGEST_KEY not in record.arrays
        needed = (m for m in measures if needs_all or m.name in (MANDATORY_MEASURE, *names))
        stored_measures = tuple(measure for measure in needed if measure.name in record.fields)
        yield Task(model, seed, [replicate], stored_measures), record


def find_stale_definitions(
    store: Store,
    points: Mapping[Model, Iterable[Measure]],
    compute: Callable[[Sequence[Task]], list[Record]],
) -> dict[Definition, str]:
    """Return the user code in `points` that no longer gives its stored values, with the evidence.

    Raise `PgpuError` if a model gives two networks for one key, since recomputing would not help.
    """
    measures = {measure for each in points.values() for measure in each}
    if all(model.built_in for model in points) and all(m.built_in for m in measures):
        return {}
    definitions = {(each.kind, each.name): each for each in store.get_definitions()}
    for (kind, name), definition in definitions.items():
        is_built_in = kind == MEASURE and name in MEASURES
        if is_built_in and define_measure(get_measure(name))[:4] == definition[:4]:
            measures.add(get_measure(name))
    sample = {
        (model.label, task.replicates[0]): (task, record)
        for model in _iter_stored_models(store, points)
        for task, record in _iter_sample(store, model, sorted(measures, key=get_sort_key))
    }
    stale: dict[Definition, str] = {}
    for new in compute([task for task, _ in sample.values()]) if sample else ():
        task, old = sample[new.label, new.replicate]
        model = definitions[MODEL, task.model.name]
        is_same = _is_same_network(new.arrays, old.arrays)
        if not (is_same or model in stale) and (
            task.model.built_in or not _is_same_network(compute([task])[0].arrays, new.arrays)
        ):
            raise _make_regrowth_error(new)
        changed = [m for m in task.measures if not _are_records_close(new, old, m)]
        evidence = f": replicate {new.replicate} of {new.label} now gives other values"
        if not task.model.built_in and (not is_same or any(m.built_in for m in changed)):
            stale.setdefault(model, evidence)
            continue
        for measure in (m for m in changed if not m.built_in):
            cause = " (its data changed, or it draws random numbers without its key)"
            stale.setdefault(definitions[MEASURE, measure.name], evidence + cause)
    return stale


class RegrowthValidator:
    """Rejects the record of a network that `tasks` grow again, unless it is the same network."""

    def __init__(self, tasks: Sequence[Task], store: Store | None) -> None:
        self._tasks = tasks
        # With Dask, the client regrows the networks that it saves, so those are compared too.
        self._saved_labels = {t.label for t in tasks if t.save_directory and not t.model.built_in}
        self._expected: dict[tuple[str, int], PackedArrays] = {
            (label, replicate): {k: record.arrays[k] for k in _IDENTITY_KEYS if k in record.arrays}
            for label in {task.label for task in tasks}
            for replicate, record in (_read_records(store, label) if store else {}).items()
        }

    def compute(self, compute: Callable[[_Deliver], Heartbeats], deliver: _Deliver) -> Heartbeats:
        """Run `compute(deliver)`, and raise `PgpuError` instead of delivering a wrong record."""
        rejected: list[Record] = []

        def validate_record(record: Record) -> None:
            key = record.label, record.replicate
            if record.label in self._saved_labels:
                self._expected.setdefault(key, record.arrays)
            expected = self._expected.get(key)
            is_valid = (
                not expected or record.is_rollback or _is_same_network(record.arrays, expected)
            )
            (deliver if is_valid else rejected.append)(record)

        try:
            with contextlib.closing(compute(validate_record)) as heartbeats:
                for heartbeat in heartbeats:
                    if rejected:
                        break
                    yield heartbeat
        finally:
            for record in rejected:
                self._delete_saved_network(record)
        if rejected:
            raise _make_regrowth_error(rejected[0])

    def _delete_saved_network(self, record: Record) -> None:
        for task in self._tasks:
            if (
                task.save_directory
                and task.label == record.label
                and record.replicate in task.replicates
            ):
                filename = get_network_filename(task.model, record.replicate)
                (task.save_directory / filename).unlink(missing_ok=True)
