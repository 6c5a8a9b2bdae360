"""Read a store into memory without modifying its files, even after a crash or during a run."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from pgpu.errors import PgpuError
from pgpu.store.database import STORE_NAME, Store
from pgpu.store.merging import merge_store
from pgpu.store.overflow import OVERFLOW_NAME


def _recover_snapshot(path: Path) -> Store | None:
    """Roll back an interrupted commit in a copy of `path`. Return None if the journal changed."""
    journal = path.with_name(f"{path.name}-journal")
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(FileNotFoundError):
        journal_bytes = journal.read_bytes()
        copy_path = shutil.copyfile(path, Path(scratch, path.name))
        if journal.read_bytes() == journal_bytes:
            Path(scratch, journal.name).write_bytes(journal_bytes)
            with Store(copy_path, "rw") as store:
                return store.create_snapshot()
    return None


def _read_snapshot(path: Path) -> Store:
    while path.exists():
        try:
            with Store(path, "ro") as store:
                return store.create_snapshot()
        except PgpuError as error:
            if getattr(error.__cause__, "sqlite_errorname", "") == "SQLITE_READONLY_ROLLBACK":
                if snapshot := _recover_snapshot(path):
                    return snapshot
            elif path.exists():
                raise
    return Store(None)


def load_snapshot(directory: Path) -> Store:
    """Return a copy of the store and overflow in `directory`. It may be uninitialized."""
    # Read the overflow first, because records move from the overflow to the store.
    with _read_snapshot(directory / OVERFLOW_NAME) as overflow, contextlib.ExitStack() as stack:
        snapshot = stack.enter_context(_read_snapshot(directory / STORE_NAME))
        if not (overflow.is_uninitialized or snapshot.is_uninitialized):
            merge_store(snapshot, overflow)
        stack.pop_all()
        return snapshot
