"""An SQLite connection whose waits for a lock are logged and interruptible."""

import contextlib
import logging
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from pgpu.errors import PgpuError
from pgpu.runtime.files import diagnose_write_failure, validate_file_locking

# SQLite's busy handler delays signal handling, so each wait in it is limited to this timeout.
_BUSY_TIMEOUT_SECONDS = 0.2
_WARNING_DELAY_SECONDS = 1.0
_LOG = logging.getLogger(__name__)


class BusyError(Exception):
    """The database is locked by another connection, and the caller requested not to wait."""


@contextlib.contextmanager
def translate_sqlite_errors(path: Path) -> Iterator[None]:
    """Convert an `sqlite3.DatabaseError` to a `PgpuError` that names `path`."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorname", "")
        if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_FSYNC"):
            # SQLite has a code for ENOSPC, but does not expose any other errno.
            cause = "the disk is full" if code == "SQLITE_FULL" else diagnose_write_failure(path)
            remedy = "What was stored is safe: fix the cause and run this again"
            raise PgpuError(f"cannot write {path}: {cause}. {remedy}") from error
        if code.startswith("SQLITE_IOERR"):
            validate_file_locking(path.parent)
        raise PgpuError(f"cannot use {path} as a pgpu store: {error}") from error


def warn_locked(path: Path, consequence: str) -> None:
    """Log that `path` is locked. Python prints this to standard error unless logging is set up."""
    holder = "another program, such as one with a query or a transaction left open"
    _LOG.warning("%s is locked by %s. %s", path, holder, consequence)


class Connection(sqlite3.Connection):
    """A connection to `path` in the SQLite open mode `ro`, `rw`, `rwc` or `memory`."""

    def __init__(self, path: Path, mode: str) -> None:
        uri = f"{path.resolve().as_uri()}?mode={mode}"
        super().__init__(uri, timeout=_BUSY_TIMEOUT_SECONDS, uri=True)
        self._path = path

    def _execute_once(self, statement: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        try:
            return super().execute(statement, values)
        except sqlite3.OperationalError as error:
            if getattr(error, "sqlite_errorname", "") != "SQLITE_BUSY":
                raise
        raise BusyError

    def execute(self, statement: str, values: Sequence[object] = ()) -> sqlite3.Cursor:  # type: ignore[override]
        """Execute `statement`, retrying while the database is locked. Warn once of a long wait."""
        warning_time = time.monotonic() + _WARNING_DELAY_SECONDS
        while True:
            try:
                return self._execute_once(statement, values)
            except BusyError:
                if time.monotonic() > warning_time:
                    validate_file_locking(self._path.parent)  # SQLite reports ENOLCK as busy.
                    warn_locked(self._path, "Waiting for the lock to be released.")
                    warning_time = float("inf")
                time.sleep(_BUSY_TIMEOUT_SECONDS / 4)  # A pending writer blocks new readers.

    @contextlib.contextmanager
    def transaction(self, wait: bool = True) -> Iterator[None]:
        """Open a transaction that takes the exclusive lock first, so no later statement blocks.

        A nested call joins the enclosing transaction. Without `wait`, a lock raises `BusyError`.
        """
        if self.in_transaction:
            yield
            return
        with self:
            (self.execute if wait else self._execute_once)("BEGIN EXCLUSIVE")
            yield
