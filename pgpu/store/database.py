"""The SQLite database of a sweep. docs/results.md describes the format.

Every change is one transaction with a rollback journal, so a crash or a full disk leaves the last
committed state. (A write-ahead log needs shared memory, which network file systems lack, and needs
free disk space even for reading.) Stored values are immutable.

A model or measure can have several stored definitions. The one most recently requested is
*current*. Only its values are read; those of the others are kept until they are requested again.
"""

import contextlib
import functools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from pgpu.errors import PgpuError
from pgpu.store.connection import Connection, translate_sqlite_errors
from pgpu.store.definitions import MEASURE, MODEL, Definition
from pgpu.store.points import Point, deserialize_point
from pgpu.store.records import PackedArray, Record
from pgpu.store.schema import APPLICATION_ID, FORMAT_VERSION, create_schema, migrate_format_1

STORE_NAME = "results.sqlite"
# The JSON object that describes a run, as in docs/results.md.
type Provenance = dict[str, Any]
_CURRENT_POINTS = "points JOIN definitions ON definitions.id = model AND current"
_POINT_ID = f"(SELECT points.id FROM {_CURRENT_POINTS} WHERE label = ?)"
_MEASURE_ID = f"(SELECT id FROM definitions WHERE kind = '{MEASURE}' AND name = ? AND current)"
_POINT_FILTER = f"CROSS JOIN definitions d ON d.id = measure AND current WHERE point = {_POINT_ID}"
_CURRENT_JOINS = (
    "CROSS JOIN definitions d ON d.id = measure AND d.current CROSS JOIN points p ON p.id = point "
    "CROSS JOIN definitions m ON m.id = p.model AND m.current"
)
_ROW_FILTER = f"point = {_POINT_ID} AND replicate = ? AND measure = {_MEASURE_ID}"
_RAW_FIELDS = "CAST(ifnull(fields, '') AS BLOB)"

# Rows for copying between stores. They use names, because ids differ between stores.
type PointRow = tuple[str, str, str]  # label, parameters, model
type FieldRow = tuple[str, int, str, str]  # label, replicate, measure, fields
type ArrayRow = tuple[str, str, str, int, PackedArray]  # label, measure, name, replicate, array
type RequestRow = tuple[str, bytes]  # digest, data


class Store:
    """An open store. As a context manager, it closes on exit and translates SQLite errors."""

    def __init__(self, path: Path | None, mode: str = "ro") -> None:
        """Open `path` in the `Connection` mode `mode`, or an in-memory store if `path` is None."""
        self.path = path or Path(STORE_NAME)
        with contextlib.ExitStack() as stack:
            stack.enter_context(translate_sqlite_errors(self.path))
            self._connection = Connection(self.path, mode if path else "memory")
            stack.callback(self._connection.close)
            if not self.is_uninitialized:
                self._validate_format()
            self._exit_stack = stack.pop_all()
        self.transaction, self.close = self._connection.transaction, self._connection.close

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._exit_stack.__exit__(error_type, error, traceback)

    def _query_scalar(self, query: str, *values: object) -> int:
        return self._connection.execute(query, values).fetchone()[0]

    def _validate_format(self) -> None:
        if self._query_scalar("PRAGMA application_id") != APPLICATION_ID:
            raise PgpuError(f"{self.path} is another program's database; choose another directory")
        if not 1 <= (version := self._query_scalar("PRAGMA user_version")) <= FORMAT_VERSION:
            problem = f"has format {version}, and this pgpu reads formats up to {FORMAT_VERSION}"
            raise PgpuError(f"{self.path} {problem}; upgrade pgpu")

    @property
    def is_uninitialized(self) -> bool:
        """Whether the database has no tables: it is new, or its first run was killed early."""
        return not self._query_scalar("SELECT count(*) FROM sqlite_master")

    @property
    def size_bytes(self) -> int:
        return self._query_scalar("PRAGMA page_count") * self._query_scalar("PRAGMA page_size")

    def count_points_and_networks(self) -> tuple[int, int]:
        """Return the number of points and the number of networks."""
        query = "SELECT count(*) FROM (SELECT DISTINCT point, replicate FROM measures)"
        return self._query_scalar("SELECT count(*) FROM points"), self._query_scalar(query)

    def initialize(self, seed: int, stream_version: int) -> None:
        """Create the tables of an uninitialized store."""
        create_schema(self._connection, seed, stream_version)

    def upgrade_format(self) -> None:
        """Migrate a store of an older format to `FORMAT_VERSION`."""
        if not self.is_uninitialized and self._query_scalar("PRAGMA user_version") < FORMAT_VERSION:
            migrate_format_1(self._connection)

    def create_snapshot(self) -> "Store":
        """Return an in-memory copy in the current format, to read while a sweep keeps writing."""
        snapshot = Store(self.path, "memory")
        with self._connection:
            self._connection.execute("BEGIN")
            # This query acquires the read lock. `backup` would wait for it without a warning.
            if not self.is_uninitialized:
                self._connection.backup(snapshot._connection)
        snapshot.upgrade_format()
        return snapshot

    def activate_definitions(self, definitions: Iterable[Definition]) -> list[Definition]:
        """Mark `definitions` as current, and return the definitions that they replace."""
        current = {
            (definition.kind, definition.name): definition for definition in self.get_definitions()
        }
        replaced = []
        for new in definitions:
            old = current.get((new.kind, new.name), new)
            if (old.version, old.settings) != (new.version, new.settings):
                replaced.append(old)
            deactivate = "UPDATE definitions SET current = 0 WHERE kind = ? AND name = ?"
            self._connection.execute(deactivate, (new.kind, new.name))
            self._connection.execute(
                "INSERT INTO definitions VALUES (NULL, ?, ?, ?, ?, ?, 1) "
                "ON CONFLICT (kind, name, version, settings) "
                "DO UPDATE SET description = excluded.description, current = 1",
                new,
            )
        return replaced

    def retire_definition(self, definition: Definition) -> int:
        """Rename the version of `definition` so that no run reuses its values. Return its id."""
        rows = self._connection.execute(
            "UPDATE definitions SET current = 0, version = version || ' replaced ' || id "
            "WHERE (kind, name, version, settings) = (?, ?, ?, ?) RETURNING id",
            definition[:4],
        )
        return rows.fetchall()[0][0]

    def add_points(self, points: Iterable[PointRow]) -> None:
        """Insert `points` under the current definitions of their models."""
        self._connection.executemany(
            "INSERT OR IGNORE INTO points SELECT NULL, ?, id, ? FROM definitions "
            f"WHERE kind = '{MODEL}' AND name = ? AND current",
            points,
        )

    def add_requests(self, requests: Iterable[RequestRow]) -> None:
        """Insert `requests`, each of which describes an entire sweep with all its shards."""
        self._connection.executemany("INSERT OR IGNORE INTO requests VALUES (?, ?)", requests)

    def register_outputs(self, patterns: Iterable[str]) -> None:
        """Record the glob patterns of the files that pgpu is about to write."""
        self._connection.executemany("INSERT OR IGNORE INTO outputs VALUES (?)", zip(patterns))

    def add_run(self, provenance: Provenance) -> None:
        self._connection.execute("INSERT INTO runs VALUES (NULL, ?)", [json.dumps(provenance)])

    def set_runs(self, runs: Iterable[Provenance]) -> None:
        self._connection.execute("DELETE FROM runs")
        for run in runs:
            self.add_run(run)

    def add_records(self, records: Sequence[Record], provenance: Provenance) -> None:
        """Insert `records` and update the latest run's `provenance`, in one transaction."""
        with self.transaction():
            # Look up each id once, since a subquery for each row would double the time.
            get_point = functools.cache(
                functools.partial(self._query_scalar, f"SELECT {_POINT_ID}")
            )
            get_measure = functools.cache(
                functools.partial(self._query_scalar, f"SELECT {_MEASURE_ID}")
            )
            self._connection.executemany(
                "INSERT OR IGNORE INTO measures VALUES (?, ?, ?, ?)",
                (
                    (get_point(record.label), record.replicate, get_measure(measure), fields)
                    for record in records
                    for measure, fields in record.fields.items()
                ),
            )
            self._connection.executemany(
                "INSERT OR IGNORE INTO arrays VALUES (?, ?, ?, ?, ?, ?, ?)",
                (
                    (get_point(record.label), get_measure(measure), name, record.replicate, *array)
                    for record in records
                    for (measure, name), array in record.arrays.items()
                ),
            )
            update = "UPDATE runs SET provenance = ? WHERE id = (SELECT max(id) FROM runs)"
            self._connection.execute(update, [json.dumps(provenance)])

    def insert_fields(self, row: FieldRow) -> str | None:
        """Insert `row` and return None, or return the stored fields if its key already exists."""
        insert = f"INSERT OR IGNORE INTO measures VALUES ({_POINT_ID}, ?, {_MEASURE_ID}, ?)"
        if self._connection.execute(insert, row).rowcount:
            return None
        query = f"SELECT fields FROM measures WHERE {_ROW_FILTER}"
        return self._connection.execute(query, row[:3]).fetchone()[0]

    def insert_array(self, row: ArrayRow) -> PackedArray | None:
        """Insert `row` and return None, or return the stored array if its key already exists."""
        insert = f"INSERT OR IGNORE INTO arrays VALUES ({_POINT_ID}, {_MEASURE_ID}, ?, ?, ?, ?, ?)"
        if self._connection.execute(insert, (*row[:4], *row[4])).rowcount:
            return None
        condition = (
            f"point = {_POINT_ID} AND measure = {_MEASURE_ID} AND name = ? AND replicate = ?"
        )
        query = f"SELECT dtype, shape, data FROM arrays WHERE {condition}"
        return PackedArray(*self._connection.execute(query, row[:4]).fetchone())

    def iter_point_rows(self) -> Iterator[PointRow]:
        return self._connection.execute(f"SELECT label, parameters, name FROM {_CURRENT_POINTS}")

    def iter_field_rows(self) -> Iterator[FieldRow]:
        return self._connection.execute(
            f"SELECT label, replicate, d.name, fields FROM measures {_CURRENT_JOINS}"
        )

    def iter_raw_field_rows(self) -> Iterator[tuple[str, int, str, bytes]]:
        """Yield the rows of `iter_field_rows`, with fields that are not decoded from UTF-8."""
        return self._connection.execute(
            f"SELECT label, replicate, d.name, {_RAW_FIELDS} FROM measures {_CURRENT_JOINS}"
        )

    def iter_raw_fields(self) -> Iterator[bytes]:
        """Yield only the undecoded fields of every row, including those of older definitions."""
        return (row[0] for row in self._connection.execute(f"SELECT {_RAW_FIELDS} FROM measures"))

    def iter_array_rows(self) -> Iterator[ArrayRow]:
        columns = "label, d.name, a.name, replicate, dtype, shape, data"
        rows = self._connection.execute(f"SELECT {columns} FROM arrays a {_CURRENT_JOINS}")
        return (
            (label, measure, name, r, PackedArray(*array))
            for label, measure, name, r, *array in rows
        )

    def iter_request_rows(self) -> Iterator[RequestRow]:
        return self._connection.execute("SELECT digest, data FROM requests ORDER BY digest")

    def iter_max_replicates(self) -> Iterator[tuple[str, int | None]]:
        """Yield the label and the highest stored replicate of each point."""
        subquery = "SELECT max(replicate) FROM measures WHERE point = points.id"
        return self._connection.execute(f"SELECT label, ({subquery}) FROM {_CURRENT_POINTS}")

    def remove_records(self, records: Sequence[Record]) -> None:
        """Delete the values of `records`, after their GPU has failed validation."""
        with self.transaction():
            for record in records:
                for measure in record.fields:
                    self.remove_values(record.label, record.replicate, measure)

    def remove_values(self, label: str, replicate: int, measure: str) -> None:
        """Delete the fields and arrays of `measure` for one network."""
        for table in "measures", "arrays":
            statement = f"DELETE FROM {table} WHERE {_ROW_FILTER}"
            self._connection.execute(statement, (label, replicate, measure))

    def get_seed_and_stream_version(self) -> tuple[int, int]:
        return self._connection.execute("SELECT seed, stream_version FROM sweep").fetchone()

    def get_output_patterns(self) -> set[str]:
        """Return the glob patterns of the files that pgpu may overwrite."""
        return {pattern for (pattern,) in self._connection.execute("SELECT pattern FROM outputs")}

    def get_runs(self) -> list[Provenance]:
        """Return the provenance of each run, oldest first."""
        rows = self._connection.execute("SELECT provenance FROM runs ORDER BY id")
        return [json.loads(text) for (text,) in rows]

    def get_definitions(self) -> list[Definition]:
        """Return the current definitions."""
        query = f"SELECT {', '.join(Definition._fields)} FROM definitions WHERE current"
        return list(map(Definition._make, self._connection.execute(query)))

    def get_points(self) -> list[Point]:
        """Return every requested point of the current model definitions."""
        models = {
            definition.name: definition
            for definition in self.get_definitions()
            if definition.kind == MODEL
        }
        rows = self.iter_point_rows()
        return [deserialize_point(models[name], label, values) for label, values, name in rows]

    def iter_measure_rows(self, label: str) -> Iterator[tuple[int, str, str]]:
        """Yield (replicate, measure, fields) for the point `label`, ordered by replicate."""
        query = f"SELECT replicate, name, fields FROM measures {_POINT_FILTER} ORDER BY replicate"
        return self._connection.execute(query, [label])

    def get_arrays(self, label: str) -> dict[tuple[str, str], dict[int, PackedArray]]:
        """Return the arrays of the point `label`, keyed by (measure, name), then by replicate."""
        columns = "SELECT d.name, a.name, replicate, dtype, shape, data FROM arrays a"
        query = f"{columns} {_POINT_FILTER} ORDER BY measure, a.name, replicate"
        arrays: dict[tuple[str, str], dict[int, PackedArray]] = {}
        for measure, name, replicate, *packed in self._connection.execute(query, [label]):
            arrays.setdefault((measure, name), {})[replicate] = PackedArray(*packed)
        return arrays
