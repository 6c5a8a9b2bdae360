"""Share a fixed number of cores between jobs, so that a large job can use the idle ones."""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar

from pgpu.runtime.limits import get_available_cores

# Fewer remaining nodes would not repay loading a threaded engine and rebuilding its index.
MIN_PARALLEL_NODES = 25_000


class CorePool:
    """Limits the threads that compute at once to `core_count`. Waiting is first in, first out."""

    def __init__(self, core_count: int) -> None:
        self._idle_count = core_count
        self._waiting_threads: list[int] = []
        self._priority_threads: set[int] = set()
        self._condition = threading.Condition()

    def _acquire_core(self) -> None:
        with self._condition:
            waiting = self._waiting_threads
            waiting.append(thread := threading.get_ident())
            try:
                self._condition.wait_for(lambda: waiting.index(thread) < self._idle_count)
            finally:
                waiting.remove(thread)
            self._idle_count -= 1

    @contextlib.contextmanager
    def occupy_core(self) -> Iterator[None]:
        """Wait for a core. Within the block, `borrow_idle_cores` borrows from this pool."""
        self._acquire_core()
        token = _CURRENT_POOL.set(self)
        try:
            yield
        finally:
            _CURRENT_POOL.reset(token)
            self.release_cores(1)

    @contextlib.contextmanager
    def prioritize_thread(self) -> Iterator[None]:
        """Within the block, other jobs that try to borrow cores are suspended and lend theirs."""
        self._priority_threads.add(threading.get_ident())
        try:
            yield
        finally:
            with self._condition:
                self._priority_threads.remove(threading.get_ident())
                self._condition.notify_all()

    def acquire_idle_cores(self) -> int:
        """Take every core that no job occupies or waits for, and return their count."""
        with self._condition:
            if self._priority_threads and threading.get_ident() not in self._priority_threads:
                self.release_cores(1)
                self._condition.wait_for(lambda: not self._priority_threads)
                self._acquire_core()
            count = max(self._idle_count - len(self._waiting_threads), 0)
            self._idle_count -= count
        return count

    def release_cores(self, count: int) -> None:
        with self._condition:
            self._idle_count += count
            self._condition.notify_all()


_CURRENT_POOL: ContextVar[CorePool | None] = ContextVar("core_pool", default=None)


def get_current_pool() -> CorePool | None:
    """Return the pool in which this thread occupies a core, if any."""
    return _CURRENT_POOL.get()


def get_default_core_count() -> int:
    """Return the available cores, or 1 inside a pool, whose other cores belong to other jobs."""
    return 1 if get_current_pool() else get_available_cores()


def use_cores(count: int) -> contextlib.AbstractContextManager[None]:
    """Occupy a core in a new pool of `count` cores, unless this thread is already in a pool."""
    return contextlib.nullcontext() if get_current_pool() else CorePool(count).occupy_core()


@contextlib.contextmanager
def borrow_idle_cores() -> Iterator[int]:
    """Yield the number of extra threads that the caller may run: 0 outside `occupy_core`.

    A new job may be waiting for one of them, so the block should last a fraction of a second.
    """
    pool = get_current_pool() or CorePool(0)
    count = pool.acquire_idle_cores()
    try:
        yield count
    finally:
        pool.release_cores(count)
