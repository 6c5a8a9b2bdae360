"""Run code that holds the GIL in a subprocess, through a loky executor with one worker.

Unlike `multiprocessing`, loky does not re-execute the main module, so a script needs no `__main__`
guard. User code is pickled by value: the subprocess runs the version in this process's memory,
even if its source files have changed since.
"""

import contextlib
import gc
import multiprocessing
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import TYPE_CHECKING, Any, Self

from pgpu.errors import PgpuError
from pgpu.plugins.serialization import deserialize_callable, serialize
from pgpu.runtime.cancellation import check_cancelled

if TYPE_CHECKING:
    from multiprocessing.synchronize import Semaphore

# The memory of an idle worker process: NumPy, Numba and the compiled code.
WORKER_PROCESS_BYTES = 200_000_000
_POLL_SECONDS = 0.05
_SPAWN_LOCK = threading.Lock()
# In a worker process: a counter of generated items, which the parent can read after a crash.
_item_counter: "Semaphore"


class WorkerDiedError(PgpuError):
    """A worker process terminated during a call, after it had generated `item_count` items."""

    item_count = 0


@contextlib.contextmanager
def _configure_spawning() -> Iterator[None]:
    """Temporarily set the state that loky's worker and resource trackers inherit at startup."""
    with _SPAWN_LOCK, contextlib.ExitStack() as stack:
        # A Dask worker is daemonic, and `multiprocessing` forbids such a process to have children
        # because they could be orphaned. `_exit_with_parent` prevents that.
        process = multiprocessing.current_process()
        stack.callback(setattr, process, "daemon", process.daemon)
        process.daemon = False
        # Ctrl-C must not interrupt the child before `_initialize_worker` ignores it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        variables = {
            # A file such as `random.py` in the working directory must not shadow a module.
            "PYTHONSAFEPATH": "1",
            # If this process is killed, the tracker removes its semaphores without a warning.
            "PYTHONWARNINGS": f"{os.environ.get('PYTHONWARNINGS', '')},ignore:resource_tracker",
        }
        for name, value in variables.items():
            if name in os.environ:
                stack.callback(os.environ.update, {name: os.environ[name]})
            else:
                stack.callback(os.environ.pop, name)
            os.environ[name] = value
        yield


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_POLL_SECONDS)
    os._exit(0)


def _initialize_worker(parent_pid: int, recursion_limit: int, item_counter: "Semaphore") -> None:
    global _item_counter
    _item_counter = item_counter
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    sys.setrecursionlimit(recursion_limit)
    gc.set_threshold(50_000)  # Compilation allocates many objects.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # Keep what user code prints out of the parent's standard output.
    sys.stdout = sys.stderr
    threading.Thread(target=_exit_with_parent, args=[parent_pid], daemon=True).start()


def _call_function(payload: bytes) -> object:
    return deserialize_callable(payload)()


def _collect_items(payload: bytes) -> tuple[list[Any], Exception | None]:
    """Return the items that the pickled generator function yields, and its exception if any."""
    items: list[object] = []
    try:
        generate: Callable[[], Iterable[object]] = deserialize_callable(payload)
        for item in generate():
            items.append(item)
            _item_counter.release()
    except Exception as error:
        return items, error
    return items, None


def _describe_exit(error: futures.BrokenExecutor) -> str:
    """Return the signal or exit status, which loky reports only as text, such as `{EXIT(3)}`."""
    if not (match := re.search(r"\((-?\d+)\)\}", str(error))):
        return str(error).partition(". ")[0]
    status = int(match[1])
    return str(signal.strsignal(-status)) if status < 0 else f"exit status {status}"


class WorkerProcess:
    """A subprocess for one thread at a time. It ends with its `with` block, or with this process.

    A call raises `WorkerDiedError` if the subprocess crashes, and `Cancelled` if the calling thread
    is cancelled while it waits.
    """

    def __init__(self) -> None:
        import loky  # Most runs start no subprocess.

        with _configure_spawning():
            self._item_counter = loky.backend.get_context().Semaphore(0)
            self._executor = loky.ProcessPoolExecutor(
                max_workers=1,
                initializer=_initialize_worker,
                initargs=(os.getpid(), sys.getrecursionlimit(), self._item_counter),
                # By default loky restarts a worker that grows by 300 MB, as compilation can.
                env={"LOKY_MAX_MEMORY_LEAK_SIZE": str(sys.maxsize)},
            )
            self._executor.submit(os.getpid)  # The first submission starts the process.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._executor.shutdown(kill_workers=True)

    def is_alive(self) -> bool:
        """Return whether the subprocess still answers calls."""
        try:
            self._run_remotely(os.getpid)
        except WorkerDiedError:
            return False
        return True

    def _run_remotely[T](self, function: Callable[..., T], *args: object) -> T:
        try:
            future = self._executor.submit(function, *args)
            while not futures.wait([future], _POLL_SECONDS).done:
                check_cancelled()
            return future.result()
        except futures.BrokenExecutor as error:
            raise WorkerDiedError(f"a worker process ended ({_describe_exit(error)})") from None

    def _reset_item_counter(self) -> int:
        """Set the counter to zero, and return its previous value."""
        count = 0
        while self._item_counter.acquire(False):
            count += 1
        return count

    def call(self, function: Callable[[], object]) -> object:
        """Return `function()`, evaluated in the subprocess."""
        return self._run_remotely(_call_function, serialize(function))

    def stream_results[T](
        self, generate: Callable[[], Iterable[T]], user_code: Iterable[object] = ()
    ) -> Iterator[T]:
        """Exhaust `generate()` in the subprocess, then yield its items and raise its exception.

        The packages that define `user_code` are pickled by value, as in `serialize`.
        """
        self._reset_item_counter()
        try:
            items, error = self._run_remotely(_collect_items, serialize(generate, user_code))
        except WorkerDiedError as crash:
            crash.item_count = self._reset_item_counter()
            raise
        yield from items
        if error:
            raise error
