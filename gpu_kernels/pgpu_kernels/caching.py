"""Cache compiled code in the user's cache directory, and invalidate it when any source changes.

Numba would cache it beside the source, where `pip uninstall` leaves it behind. Numba also checks
only the file that defines a cached function, not the files of its callees. Its cache files are
named after the function, so a digest of every transitively imported source is added to that name.
"""

import functools
import hashlib
import importlib.util
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numba
import numpy as np
from numba.core import config
from numba.core.caching import CacheImpl

from pgpu_kernels.cache_files import CacheFiles, get_cache_directory

_PGPU_IMPORT = re.compile(rb"^from (pgpu\w*\.[\w.]+) import", re.MULTILINE)


@functools.cache
def _read_source(module: str) -> bytes:
    spec = importlib.util.find_spec(module)
    assert spec is not None
    return Path(str(spec.origin)).read_bytes()


@functools.cache
def _compute_digest(module: str) -> str:
    modules = [module]
    for name in modules:
        imported = {match.decode() for match in _PGPU_IMPORT.findall(_read_source(name))}
        modules += sorted(imported.difference(modules))
    # Environments share the cache directory, and Numba's own key omits the bounds-check setting.
    compiler = f"{numba.__version__} {np.__version__} {bool(config.BOUNDSCHECK)}".encode()
    sources = b"".join(map(_read_source, modules))
    return hashlib.blake2b(compiler + sources, digest_size=6).hexdigest()


class _Locator:
    """Numba's cache locator for the functions passed to `jit_with_cache`, and no others."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._directory = get_cache_directory() / function.__module__
        self._py_file = function.__code__.co_filename  # Numba names it in a warning.
        self._line_number = function.__code__.co_firstlineno
        self._digest = _compute_digest(function.__module__)

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self | None:
        return getattr(function, "_pgpu_locator", None)

    def ensure_cache_path(self) -> None:
        """Do nothing, so that a full or read-only cache still loads. `CacheFiles` creates it."""

    def get_cache_path(self) -> str:
        return str(self._directory)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return str(self._line_number)


def register_locator(cache_class: Any) -> None:
    """Add pgpu's locator to a `CacheImpl` class. Numba and numba-cuda each have one."""
    cache_class._locator_classes.insert(0, _Locator)


register_locator(CacheImpl)


def jit_with_cache(jit: Callable[..., Any], function: Callable[..., Any], **options: Any) -> Any:
    """Apply `jit` with caching. Import callees as `from package.module import name`."""
    function.__qualname__ += "_" + _compute_digest(function.__module__)
    try:
        vars(function)["_pgpu_locator"] = _Locator(function)
    except RuntimeError:  # There is no home directory, so every run compiles.
        return jit(**options)(function)
    dispatcher = jit(cache=True, **options)(function)
    if cache := getattr(dispatcher, "_cache", None):  # The simulator compiles nothing.
        cache._cache_file = CacheFiles(Path(cache.cache_path), cache._impl.filename_base)
    return dispatcher
