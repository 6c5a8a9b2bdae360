"""Show a run's progress and cancel it on a signal, or print its plan."""

import contextlib
import math
import os
import shlex
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pgpu.pipeline.recording.progress import ProgressDisplay, describe_plan, format_duration
from pgpu.runtime.limits import format_bytes

if TYPE_CHECKING:
    from pgpu.pipeline.planning.plan import Plan


@contextlib.contextmanager
def monitor_run(output_directory: Path | None = None) -> Iterator[ProgressDisplay]:
    """Show progress. On SIGINT or SIGTERM, unwind, print how to resume, and exit."""
    display = ProgressDisplay()

    def handle_signal(signal_number: int, frame: object) -> None:
        # Ignore a second signal, which would interrupt the saving of completed results.
        if not display.cancellation_signal:
            display.cancellation_signal = signal_number
            raise KeyboardInterrupt

    previous_handlers = {
        signal_number: signal.signal(signal_number, handle_signal)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield display
    except BaseException:
        # An interrupted import or compilation may raise a different exception.
        if not display.cancellation_signal:
            raise
        display.close()
        command = shlex.join(["pgpu", *sys.argv[1:]])
        hint = f" Completed results are saved in {output_directory}. To resume, run:\n  {command}"
        print(f"Stopped.{hint if output_directory else ''}", file=sys.stderr, flush=True)
        sys.stdout.flush()
        # A thread may still be running compiled code, which interpreter shutdown would unload.
        os._exit(128 + display.cancellation_signal)
    finally:
        display.close()
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


def print_plan(plan: "Plan") -> None:
    """Print `plan`, for `--dry-run`."""
    for model, requested in plan.requested.items():
        print(f"{model.label}: {plan.remaining[model]:,} of {requested:,} left")
    print(*describe_plan(plan), sep="\n")
    print(f"Time: roughly {format_duration(math.ceil(plan.seconds))} of one CPU core")
    print(
        f"Memory: about {format_bytes(plan.memory)}, of {format_bytes(plan.memory_limit)} available"
    )
