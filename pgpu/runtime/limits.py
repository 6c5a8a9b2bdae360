"""CPU and memory limits of this process, including those of containers."""

import contextlib
import math
import os
import sys
import threading
from collections.abc import Collection, Iterator
from pathlib import Path

import psutil

from pgpu.errors import PgpuError

# Memory that a run allocates after planning: pandas, Matplotlib, and Numba if it must compile.
LIBRARY_BYTES = 600_000_000
# Libraries and threads reserve far more address space than they use, and `ulimit -v` counts it.
_COMPILER_VIRTUAL_BYTES = 200_000_000
_LIBRARY_VIRTUAL_BYTES = {
    "scipy.special": 100_000_000,
    "pandas": 300_000_000,
    "matplotlib": 250_000_000,
}
_THREAD_VIRTUAL_BYTES, _BLAS_THREAD_VIRTUAL_BYTES, _MAX_BLAS_THREADS = 80_000_000, 45_000_000, 64
# Arrow's default allocator reserves this much at once, unless the variable is set to `system`.
ARROW_POOL_VARIABLE, _ARROW_VIRTUAL_BYTES = "ARROW_DEFAULT_MEMORY_POOL", 2**30
CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")


def _iter_cgroups(controller: str) -> Iterator[Path]:
    """Yield this process's cgroups (version 1 or 2) and their ancestors, whose limits apply too."""
    membership = CGROUP_MEMBERSHIP_FILE.read_text() if CGROUP_MEMBERSHIP_FILE.exists() else ""
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root, relative_path = CGROUP_ROOT / controllers, Path(path.lstrip("/"))
            yield from (root / directory for directory in (relative_path, *relative_path.parents))


def _read_tokens(cgroup: Path, *files: str) -> list[str]:
    """Return the whitespace-separated tokens of those `files` that exist in `cgroup`."""
    tokens = []
    for name in files:
        with contextlib.suppress(OSError):
            tokens += (cgroup / name).read_text().split()
    return tokens


def get_available_cores() -> int:
    """Return the number of cores allowed by CPU affinity and cgroup quotas."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    for cgroup in _iter_cgroups("cpu"):
        quota = _read_tokens(cgroup, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if quota and quota[0].isdigit():
            limits.append(math.ceil(int(quota[0]) / int(quota[1])))
    return min(limits)


def get_available_memory() -> int:
    """Return the number of bytes that this process can still allocate."""
    limits = [psutil.virtual_memory().available]
    for cgroup in _iter_cgroups("memory"):
        limit = _read_tokens(cgroup, "memory.max", "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            used = sum(map(int, _read_tokens(cgroup, "memory.current", "memory.usage_in_bytes")))
            tokens = _read_tokens(cgroup, "memory.stat")
            stat = dict(zip(tokens[::2], tokens[1::2], strict=True))
            # The kernel reclaims the page cache before it kills a process.
            cache_keys = ("active_file", "inactive_file")
            cache = sum(int(stat.get(f"total_{key}", stat.get(key, 0))) for key in cache_keys)
            limits.append(int(limit[0]) - used + cache)
    if address_limit := get_address_space_limit():
        limits.append(address_limit - psutil.Process().memory_info().vms)
    return max(0, min(limits))


def get_address_space_limit() -> int:
    """Return the `ulimit -v` limit in bytes, or 0 if it is not set."""
    return (
        max(0, psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) if hasattr(psutil, "RLIMIT_AS") else 0
    )


def get_resident_memory() -> int:
    """Return the resident set size of this process in bytes."""
    return psutil.Process().memory_info().rss


def _estimate_address_space(threads: int, unused: Collection[str] = ()) -> int:
    """Estimate the bytes mapped once a run has loaded its libraries, excluding its data."""
    to_load = _LIBRARY_VIRTUAL_BYTES.keys() - {*sys.modules, *unused}
    pending_bytes = sum(_LIBRARY_VIRTUAL_BYTES[name] for name in to_load)
    if "scipy.special" not in sys.modules:
        pending_bytes += _BLAS_THREAD_VIRTUAL_BYTES * min(get_available_cores(), _MAX_BLAS_THREADS)
    if "pyarrow.parquet" not in sys.modules and os.environ.get(ARROW_POOL_VARIABLE) != "system":
        pending_bytes += _ARROW_VIRTUAL_BYTES
    pending_bytes += _COMPILER_VIRTUAL_BYTES + threads * _THREAD_VIRTUAL_BYTES
    return psutil.Process().memory_info().vms + pending_bytes


def get_free_address_space(threads: int) -> int:
    """Return the bytes that `ulimit -v` leaves for the data of a run on `threads` threads."""
    limit = get_address_space_limit()
    return limit - _estimate_address_space(threads) if limit else sys.maxsize


def require_address_space(needed: int, threads: int, unused: Collection[str] = ()) -> None:
    """Raise `PgpuError` if a run with `needed` bytes of data would exceed `ulimit -v`.

    The check runs in advance because a library that exhausts the address space may crash or hang.
    `unused` names the libraries that the run will not load.
    """
    limit = get_address_space_limit()
    if limit and (total := _estimate_address_space(threads, unused) + needed) > limit:
        problem = f"this run would need about {format_bytes(total)} of address space"
        remedy = "raise it" + ", or use fewer workers" * (threads > 1)
        raise PgpuError(f"{problem}, and `ulimit -v` allows {format_bytes(limit)}; {remedy}")


def format_bytes(size: float) -> str:
    """Format `size` in decimal units, such as `1.5 GB`."""
    for unit in ("bytes", "kB", "MB", "GB", "TB", "PB"):
        if size < 999.5 or unit == "PB":
            break
        size /= 1000
    return f"{size:.3g} {unit}"


def format_memory_shortage(needed: float, limit: int) -> str:
    """Format the `needed` and available bytes for an error message."""
    return f"about {format_bytes(needed)} of memory, and {format_bytes(limit)} is available"


def require_memory(operation: str, needed: float, limit: int) -> None:
    """Raise `PgpuError`, naming `operation`, if `needed` bytes exceed `limit`."""
    if needed > limit:
        raise PgpuError(f"{operation} would need {format_memory_shortage(needed, limit)}")


class MemorySemaphore:
    """Blocks threads until their reservations fit in `limit` bytes. One is always admitted."""

    def __init__(self, limit: int) -> None:
        self.limit, self._reserved_bytes = limit, 0
        self._condition = threading.Condition()

    @contextlib.contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        with self._condition:
            self._condition.wait_for(
                lambda: not self._reserved_bytes or self._reserved_bytes + size <= self.limit
            )
            self._reserved_bytes += size
        try:
            yield
        finally:
            with self._condition:
                self._reserved_bytes -= size
                self._condition.notify_all()
