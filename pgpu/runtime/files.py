"""Path validation, diagnosis of a file system, and atomic file writes."""

import contextlib
import errno
import fcntl
import hashlib
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pgpu.errors import ParameterError, PgpuError

TEMPORARY_PREFIX = ".pgpu-draft-"
LOCK_NAME = ".pgpu.lock"
_MAX_NAME_BYTES = 255


def validate_path(parameter: str, value: str | os.PathLike[str]) -> Path:
    """Return `value` as a path. As in a shell, `~name` is expanded only if that user exists."""
    if not isinstance(value, str | os.PathLike) or "\0" in (text := os.fsdecode(value)):
        raise ParameterError(parameter, f"must be a path, got {value!r}")
    path = Path(os.path.expanduser(text))  # noqa: PTH111
    if any(len(os.fsencode(part)) > _MAX_NAME_BYTES for part in path.parts):
        raise ParameterError(parameter, f"has a name of more than {_MAX_NAME_BYTES} bytes: {path}")
    return path


def validate_writable_directory(directory: Path) -> None:
    """Raise `ParameterError` unless `directory` is writable or can be created."""
    nearest = next(
        path for path in (directory, *directory.absolute().parents) if os.path.lexists(path)
    )
    if not nearest.is_dir():
        raise ParameterError("out", f"must be a directory, but {nearest} is not one")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ParameterError("out", f"must be a writable directory, but {nearest} is not writable")


def validate_file_locking(directory: Path) -> None:
    """Raise `PgpuError` if the file system of `directory` does not support POSIX locks."""
    # Closing any descriptor of the database would release this process's locks on it.
    path = directory / LOCK_NAME
    try:
        with path.open("rb") if path.exists() else tempfile.TemporaryFile(dir=directory) as file:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            problem = f"the file system of {directory} cannot lock files ({error.strerror})"
            remedy = "enable its locks, or use a directory on a local disk and copy it"
            raise PgpuError(f"{problem}; {remedy}") from error


def diagnose_write_failure(path: Path) -> str:
    """Return why extending `path` failed, by repeating the write in a temporary file beside it."""
    try:
        with tempfile.TemporaryFile(dir=path.parent) as file:
            os.pwrite(file.fileno(), bytes(1), path.stat().st_size + 2**20)
            os.fsync(file.fileno())
    except OSError as error:
        return str(error.strerror)
    return "the write failed, as it does on a stale network mount or over a quota"


def get_write_error(path: Path) -> str:
    """Return the reason why a file cannot be written at `path`, or "" if it can."""
    file = Path(os.path.realpath(path)) if path.is_symlink() else path
    if file.is_symlink():
        return f"{path} is a symbolic link loop"
    if not file.parent.is_dir():
        return f"there is no directory {file.parent}"
    if not os.access(file.parent, os.W_OK | os.X_OK):
        return f"the directory {file.parent} is read-only"
    if file.exists() and not file.is_file():
        return f"{file} is {'a directory' if file.is_dir() else 'a device or a pipe'}"
    return ""


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, then rename it to `path` atomically.

    If `path` is a symbolic link, its target is replaced. An existing file keeps its mode and,
    where permitted, its owner and group.
    """
    prefix, remedy = f"cannot write {path}", "No data was lost; fix the cause and run again"
    if problem := get_write_error(path):
        raise PgpuError(f"{prefix}: {problem}. {remedy}")
    target = Path(os.path.realpath(path))
    # The name is deterministic, so the next run deletes a file left by a killed process.
    digest = hashlib.blake2b(os.fsencode(target.name), digest_size=8).hexdigest()
    temporary_path = target.with_name(f"{TEMPORARY_PREFIX}{digest}{path.suffix}")
    try:
        temporary_path.unlink(missing_ok=True)
        if old_stat := target.stat() if target.exists() else None:
            temporary_path.touch(0o600)  # The existing file may be private.
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        if old_stat:
            for owners in (-1, old_stat.st_gid), (old_stat.st_uid, -1):
                with contextlib.suppress(OSError, AttributeError):  # Windows has no `os.chown`.
                    os.chown(temporary_path, *owners)
            temporary_path.chmod(stat.S_IMODE(old_stat.st_mode))
        temporary_path.replace(target)
    except OSError as error:
        raise PgpuError(f"{prefix}: {error.strerror or error}. {remedy}") from error
    finally:
        temporary_path.unlink(missing_ok=True)
