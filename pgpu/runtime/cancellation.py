"""Cooperative cancellation of worker threads, the counterpart of Ctrl-C in the main thread.

Python cannot interrupt another thread. Long computations are therefore split into compiled calls
of a fraction of a second each, and the loop around them calls `check_cancelled`.
"""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar

_CANCEL_EVENT: ContextVar[threading.Event | None] = ContextVar("cancel_event", default=None)


class Cancelled(BaseException):
    """Unwinds a cancelled thread. `except Exception` does not catch it."""


def check_cancelled() -> None:
    """Raise `Cancelled` if the event of the enclosing `cancel_on` block is set."""
    if (event := _CANCEL_EVENT.get()) is not None and event.is_set():
        raise Cancelled


@contextlib.contextmanager
def cancel_on(event: threading.Event) -> Iterator[None]:
    """Exit the block at the first `check_cancelled` after `event` is set, and continue after it."""
    token = _CANCEL_EVENT.set(event)
    try:
        with contextlib.suppress(Cancelled):
            yield
    finally:
        _CANCEL_EVENT.reset(token)
