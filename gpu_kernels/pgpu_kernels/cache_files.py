"""The files of the compile cache: one per compiled function, with a checksum.

Numba keeps an index beside numbered files. Two processes that compile concurrently, for different
types or processors, can then take the same number and load each other's code, and a corrupt file
makes every later run fail. Here a file is named after its key and written atomically. A corrupt or
unwritable file only causes recompilation.
"""

import contextlib
import hashlib
import os
import pickle
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

from numba.core import config
from numba.core.serialize import dumps

_SUFFIX = ".code"
_CHECKSUM_BYTES = 16
_PROBE_BYTES = 2**20  # Larger than the code of any one function.
_MISS_CALLBACK: ContextVar[Callable[[], object] | None] = ContextVar("on_miss", default=None)


def get_cache_directory() -> Path:
    """Return the root of the compile cache, which has a subdirectory per module."""
    if config.CACHE_DIR:
        return Path(config.CACHE_DIR).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pgpu").absolute()


@contextlib.contextmanager
def on_cache_miss(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` before this thread compiles a function. It may raise to prevent that."""
    token = _MISS_CALLBACK.set(callback)
    try:
        yield
    finally:
        _MISS_CALLBACK.reset(token)


def _compute_checksum(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=_CHECKSUM_BYTES).digest()


def _read_verified(file: Path) -> bytes | None:
    """Return the payload of `file`, or None if it is missing or corrupt."""
    try:
        data = file.read_bytes()
    except OSError:
        return None
    checksum, payload = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
    return payload if checksum == _compute_checksum(payload) else None


class CacheFiles:
    """The cache files of one function. Replaces Numba's `IndexDataCacheFile`.

    Numba supplies the keys: the argument types, the processor or device, and a function hash.
    """

    def __init__(self, directory: Path, name: str) -> None:
        self._directory, self._name = directory, name

    def _get_path(self, key: object) -> Path:
        digest = _compute_checksum(repr(key).encode()).hex()
        return self._directory / f"{self._name}.{digest}{_SUFFIX}"

    def load(self, key: object) -> object:
        if payload := _read_verified(self._get_path(key)):
            stored_key, code = pickle.loads(payload)
            if stored_key == key:  # Two types may have the same repr.
                return code
        if callback := _MISS_CALLBACK.get():
            callback()
        return None

    def save(self, key: object, code: object) -> None:
        payload, temporary_path = dumps((key, code)), self._directory / f"{uuid.uuid4().hex}.tmp"
        with contextlib.suppress(OSError):
            self._directory.mkdir(parents=True, exist_ok=True)
            try:
                temporary_path.write_bytes(_compute_checksum(payload) + payload)
                temporary_path.replace(self._get_path(key))
            finally:
                temporary_path.unlink(missing_ok=True)


def diagnose_cache() -> str:
    """Return why the compile cache cannot be written, or an empty string if it can."""
    try:
        (directory := get_cache_directory()).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=directory) as probe:
            probe.write(os.urandom(_PROBE_BYTES))
    except OSError as error:
        return f"{directory} cannot be written ({error.strerror})"
    except RuntimeError:
        return "there is no home directory"
    return ""


def remove_corrupt_files() -> int:
    """Delete the files that fail their checksum from a writable cache, and return their number."""
    corrupt_files = [
        file for file in get_cache_directory().glob(f"pgpu*/*{_SUFFIX}") if not _read_verified(file)
    ]
    for file in corrupt_files:
        with contextlib.suppress(OSError):
            file.unlink()
    return len(corrupt_files)
