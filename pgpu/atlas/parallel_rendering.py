"""Render pictures in worker processes. Threads would not help, as Matplotlib holds the GIL."""

import contextlib
import functools
import operator
import queue
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor

from pgpu.plugins.worker_process import WorkerProcess
from pgpu.runtime.limits import get_available_memory

type Renderer = Callable[[], bytes]

_PICTURES_PER_PROCESS = 150  # Fewer would not amortize the start-up time of a process.
_PICTURES_PER_TASK = 4
_PROCESS_BYTES = 500_000_000


def render_pictures(
    renderers: Sequence[Renderer], workers: int, pictures_per_process: int = _PICTURES_PER_PROCESS
) -> Generator[bytes, None, None]:
    """Yield the result of each of `renderers`, in order. Closing the generator cancels the rest.

    It starts up to `workers` processes, with at least `pictures_per_process` pictures for each.
    """
    process_count = min(
        workers, len(renderers) // pictures_per_process, get_available_memory() // _PROCESS_BYTES
    )
    if process_count < 2:
        yield from map(operator.call, renderers)
        return
    idle: queue.SimpleQueue[WorkerProcess] = queue.SimpleQueue()

    def render_batch(start: int) -> list[bytes]:
        batch, process = renderers[start : start + _PICTURES_PER_TASK], idle.get()
        try:
            return list(process.stream_results(functools.partial(map, operator.call, batch)))
        finally:
            idle.put(process)

    with contextlib.ExitStack() as stack:
        for _ in range(process_count):
            idle.put(stack.enter_context(WorkerProcess()))
        pool = ThreadPoolExecutor(process_count)
        stack.callback(pool.shutdown, cancel_futures=True)
        for images in pool.map(render_batch, range(0, len(renderers), _PICTURES_PER_TASK)):
            yield from images
