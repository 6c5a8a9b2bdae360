"""Validate and lock an output directory: one seed, one writer, and no foreign file overwritten."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

import filelock

from pgpu.errors import ParameterError, PgpuError
from pgpu.runtime.files import LOCK_NAME, validate_file_locking, validate_writable_directory
from pgpu.store.database import Store
from pgpu.store.overflow import RunStore
from pgpu.store.snapshots import load_snapshot
from pgpu_kernels.draws import STREAM_VERSION


def validate_stream_version(store: Store, directory: Path) -> None:
    """Raise if `store` has a different stream version, so that its seeds give other networks."""
    if (stream_version := store.get_seed_and_stream_version()[1]) != STREAM_VERSION:
        problem = (
            f"random stream version {stream_version}, and this pgpu has version {STREAM_VERSION}"
        )
        raise PgpuError(f"{directory} was made with {problem}; choose another directory")


def _validate_seed_and_stream(store: Store, directory: Path, seed: int) -> None:
    validate_stream_version(store, directory)
    if (stored_seed := store.get_seed_and_stream_version()[0]) != seed:
        remedy = f"use seed {stored_seed} or another directory"
        raise ParameterError(
            "seed", f"is {seed}, but {directory} was made with seed {stored_seed}; {remedy}"
        )


def _validate_output_patterns(
    directory: Path, patterns: Collection[str], registered: Collection[str]
) -> None:
    for pattern in patterns:
        if pattern not in registered and (path := next(directory.glob(pattern), None)):
            problem = f"already holds {path.relative_to(directory)}, which this run would overwrite"
            raise ParameterError("out", f"{directory} {problem}; choose another directory")


@contextlib.contextmanager
def inspect_directory(
    directory: Path | None, seed: int, patterns: Collection[str]
) -> Iterator[Store | None]:
    """Validate `directory` without modifying it. Yield a snapshot of its store, if it has one."""
    if directory is None:
        yield None
        return
    validate_writable_directory(directory)
    with load_snapshot(directory) as snapshot:
        if not snapshot.is_uninitialized:
            _validate_seed_and_stream(snapshot, directory, seed)
        _validate_output_patterns(
            directory, patterns, () if snapshot.is_uninitialized else snapshot.get_output_patterns()
        )
        yield None if snapshot.is_uninitialized else snapshot


@contextlib.contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    # The operating system releases the lock when its process dies, so it is never stale.
    lock = filelock.FileLock(directory / LOCK_NAME, timeout=0)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        validate_file_locking(directory)
        lock.acquire()
    except filelock.Timeout:
        raise ParameterError("out", f"{directory} is in use by another sweep") from None
    except OSError as error:
        raise ParameterError("out", f"{directory} cannot be written: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def open_run_store(directory: Path | None, seed: int) -> Iterator[RunStore]:
    """Lock `directory` and yield its store, or an in-memory store if `directory` is None."""
    lock = _lock_directory(directory) if directory else contextlib.nullcontext()
    with lock, RunStore(directory) as store:
        if store.is_uninitialized:
            store.initialize(seed, STREAM_VERSION)
        _validate_seed_and_stream(store, store.path.parent, seed)
        store.upgrade_format()
        store.merge_overflow()
        yield store
