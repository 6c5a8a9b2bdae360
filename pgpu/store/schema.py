"""The store's tables, and the migration from format 1. docs/results.md describes them."""

import contextlib
import json
from collections.abc import Iterator

from pgpu.measures import get_measure
from pgpu.models import get_model_class
from pgpu.store.connection import Connection
from pgpu.store.definitions import (
    BUILT_IN_MODEL_VERSION,
    MEASURE,
    MODEL,
    Definition,
    describe_measure,
    describe_model,
)

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"pgpu")
_METADATA_TABLES = """
CREATE TABLE sweep (seed INTEGER NOT NULL, stream_version INTEGER NOT NULL);
CREATE TABLE runs (id INTEGER PRIMARY KEY, provenance TEXT NOT NULL);
CREATE TABLE outputs (pattern TEXT PRIMARY KEY);
"""
_RESULT_TABLES = """
CREATE TABLE requests (digest TEXT PRIMARY KEY, data BLOB);
CREATE TABLE definitions (
    id INTEGER PRIMARY KEY, kind TEXT, name TEXT, version TEXT, settings TEXT, description TEXT,
    current INTEGER, UNIQUE (kind, name, version, settings));
CREATE TABLE points (
    id INTEGER PRIMARY KEY, label TEXT, model INTEGER, parameters TEXT, UNIQUE (label, model));
CREATE TABLE measures (
    point INTEGER, replicate INTEGER, measure INTEGER, fields TEXT,
    PRIMARY KEY (point, replicate, measure)) WITHOUT ROWID;
CREATE TABLE arrays (
    point INTEGER, measure INTEGER, name TEXT, replicate INTEGER, dtype TEXT, shape TEXT, data BLOB,
    PRIMARY KEY (point, measure, name, replicate)) WITHOUT ROWID;
"""

# The built-ins of format 1. Do not update these when a measure's version or settings change.
_FORMAT_1_MODELS = ("planar", "no-growth", "apollonian", "power-list", "bag", "small-world")
_FORMAT_1_SETTINGS: dict[str, dict[str, int]] = {
    **{name: {} for name in ("degrees", "components", "clustering", "assortativity")},
    **{name: {} for name in ("crossings", "angles", "strength", "levels")},
    "path_length": {"exact_nodes": 25_000, "sources": 512},
    "search": {"samples": 100},
}
_FORMAT_1_ARRAY_MEASURES = {"angle_histogram": "angles", "level_histogram": "levels"}
# Format 1 has no fingerprints of user code, so those values are displayed but never reused.
UNKNOWN_VERSION = "unknown"
_UNKNOWN_DEFINITION_FIELDS = UNKNOWN_VERSION, "{}", '{"rank": null}'


@contextlib.contextmanager
def _open_schema_transaction(db: Connection) -> Iterator[None]:
    """Change the tables and `user_version` in one transaction, so a crash rolls back both."""
    with db.transaction():
        yield
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _execute_statements(db: Connection, statements: str) -> None:
    for statement in statements.split(";"):  # `executescript` would commit first.
        db.execute(statement)


def create_schema(db: Connection, seed: int, stream_version: int) -> None:
    """Create the tables of an uninitialized store."""
    with _open_schema_transaction(db):
        _execute_statements(
            db, f"PRAGMA application_id = {APPLICATION_ID}; {_METADATA_TABLES} {_RESULT_TABLES}"
        )
        db.execute("INSERT INTO sweep VALUES (?, ?)", (seed, stream_version))


def _build_format_1_definitions(models: list[str], measures: list[str]) -> Iterator[Definition]:
    for name in models:
        if name in _FORMAT_1_MODELS:
            description = describe_model(get_model_class(name), built_in=True)
            yield Definition(MODEL, name, BUILT_IN_MODEL_VERSION, "{}", description)
        else:
            yield Definition(MODEL, name, *_UNKNOWN_DEFINITION_FIELDS)
    for name in measures:
        if name in _FORMAT_1_SETTINGS:
            settings = json.dumps(_FORMAT_1_SETTINGS[name], sort_keys=True)
            yield Definition(MEASURE, name, "1", settings, describe_measure(get_measure(name)))
        else:
            yield Definition(MEASURE, name, *_UNKNOWN_DEFINITION_FIELDS)


def _infer_array_measure(array: str, measures: list[str]) -> str:
    """Infer the measure that produced `array` from their names, since format 1 omits it."""
    if _FORMAT_1_ARRAY_MEASURES.get(array) in measures:
        return _FORMAT_1_ARRAY_MEASURES[array]
    user_measures = [
        name for name in measures if name not in _FORMAT_1_SETTINGS and array != "degree_histogram"
    ]
    prefix_matches = [name for name in measures if array.startswith(name)]
    return next(iter([*prefix_matches, *user_measures, "degrees"]))


def migrate_format_1(db: Connection) -> None:
    """Migrate a store from format 1 to `FORMAT_VERSION`, in one transaction."""

    def select_distinct(column: str, table: str) -> list[str]:
        return [name for (name,) in db.execute(f"SELECT DISTINCT {column} FROM {table} ORDER BY 1")]

    with _open_schema_transaction(db):
        models, measures = (
            select_distinct("model", "points"),
            select_distinct("measure", "measures"),
        )
        arrays, tables = select_distinct("name", "arrays"), ("points", "measures", "arrays")
        _execute_statements(
            db, "".join(f"ALTER TABLE {name} RENAME TO old_{name};" for name in tables)
        )
        _execute_statements(db, _RESULT_TABLES)
        db.executemany(
            "INSERT INTO definitions VALUES (NULL, ?, ?, ?, ?, ?, 1)",
            _build_format_1_definitions(models, measures),
        )
        _execute_statements(
            db,
            f"""INSERT INTO points SELECT old.id, label, d.id, parameters FROM old_points old
                JOIN definitions d ON kind = '{MODEL}' AND name = old.model;
            INSERT INTO measures SELECT point, replicate, d.id, fields FROM old_measures old
                JOIN definitions d ON kind = '{MEASURE}' AND name = old.measure""",
        )
        db.executemany(
            f"""INSERT INTO arrays SELECT point, d.id, old.name, replicate, dtype, '[-1]', data
            FROM old_arrays old, definitions d
            WHERE old.name = ? AND kind = '{MEASURE}' AND d.name = ?""",
            [(array, _infer_array_measure(array, measures)) for array in arrays],
        )
        _execute_statements(db, "".join(f"DROP TABLE old_{name};" for name in tables))
