"""The store of a running sweep, which keeps saving results while another program locks its file.

Records that cannot be committed go to a second database in the same directory, the *overflow*.
Readers combine both, and the next writer to acquire the lock merges the overflow into the store.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from pgpu.models.base import Model
from pgpu.store.connection import BusyError, warn_locked
from pgpu.store.database import STORE_NAME, Provenance, RequestRow, Store
from pgpu.store.definitions import Definition
from pgpu.store.merging import merge_store
from pgpu.store.records import Record

OVERFLOW_NAME = "results.overflow.sqlite"


class RunStore(Store):
    """A writable store. While `has_overflow` is true, its queries miss the overflow's records."""

    def __init__(self, directory: Path | None) -> None:
        super().__init__(directory and directory / STORE_NAME, "rwc")
        self._overflow_path = self.path.with_name(OVERFLOW_NAME)
        self.has_overflow = directory is not None and self._overflow_path.exists()
        self._provenance: Provenance | None = None
        self._has_warned = False

    def begin_run(
        self,
        definitions: Sequence[Definition],
        models: Iterable[Model],
        request: RequestRow,
        output_patterns: Iterable[str],
        provenance: Provenance,
    ) -> None:
        """Record the metadata of a new run in one transaction."""
        points = [(model.label, json.dumps(model.parameters), model.name) for model in models]
        with self.transaction():
            self.activate_definitions(definitions)
            self.add_points(points)
            self.add_requests([request])
            self.register_outputs(output_patterns)
            self.add_run(provenance)
            # Cache what an overflow needs, since a lock may make this database unreadable.
            self._overflow_metadata = self.get_seed_and_stream_version(), definitions, points

    def add_records(self, records: Sequence[Record], provenance: Provenance) -> None:
        """Insert `records` without blocking. If the store is locked, write them to the overflow."""
        self._provenance = provenance
        self._connection.rollback()  # A signal may have interrupted the previous call.
        try:
            self.merge_overflow(wait=False)
            with self.transaction(wait=False):
                super().add_records(records, provenance)
        except BusyError:
            self._write_overflow(records)

    def _write_overflow(self, records: Sequence[Record]) -> None:
        self.has_overflow = True
        with Store(self._overflow_path, "rwc") as overflow, overflow.transaction():
            if overflow.is_uninitialized:
                seed_and_version, definitions, points = self._overflow_metadata
                overflow.initialize(*seed_and_version)
                overflow.activate_definitions(definitions)
                overflow.add_points(points)
            overflow.add_records(records, {})
        if not self._has_warned:
            warn_locked(self.path, f"Meanwhile, finished networks are safe in {OVERFLOW_NAME}.")
            self._has_warned = True

    def merge_overflow(self, wait: bool = True) -> None:
        """Move the overflow's records into the store. A crash can leave duplicates, but no loss."""
        if not self.has_overflow:
            return
        with self.transaction(wait):
            with Store(self._overflow_path, "rwc") as overflow:
                if not overflow.is_uninitialized:
                    merge_store(self, overflow)
            if self._provenance:
                super().add_records([], self._provenance)
        self._overflow_path.unlink()
        self.has_overflow = False
