"""Shorten the GIL switch interval while one thread runs Python code for a long time."""

import contextlib
import sys
import threading
from collections.abc import Iterator

_LOCK = threading.Lock()
# One saved interval per active context. The first, popped last, is the process's original value.
_saved_intervals: list[float] = []


@contextlib.contextmanager
def shorten_switch_interval() -> Iterator[None]:
    """Avoid the default 5 ms wait for the GIL after every compiled call and every stored row."""
    with _LOCK:
        _saved_intervals.append(sys.getswitchinterval())
        sys.setswitchinterval(min(_saved_intervals[0], 1e-4))
    try:
        yield
    finally:
        with _LOCK:
            interval = _saved_intervals.pop()
            if not _saved_intervals:
                sys.setswitchinterval(interval)
