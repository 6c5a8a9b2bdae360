"""Report progress on standard error: a bar in a terminal or notebook, and lines in a log."""

import contextlib
import datetime
import logging
import math
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

    from pgpu.pipeline.planning.plan import Plan, Status

_LOG_INTERVAL_SECONDS = 10
_COMPILING_MESSAGE = (
    "Compiling for this machine, which takes some seconds. Later runs reuse the code."
)


def format_duration(seconds: float) -> str:
    """Format `seconds` as H:MM:SS."""
    return str(datetime.timedelta(seconds=round(min(seconds, 1e12))))


def describe_plan(plan: "Plan") -> list[str]:
    """Return a line that counts the points and networks in `plan`, followed by its notes."""
    requested, remaining = sum(plan.requested.values()), plan.remaining.total()
    text = f"Work: {len(plan.requested):,} point{'s' * (len(plan.requested) > 1)}"
    text += f", {requested:,} network{'s' * (requested > 1)}"
    text += f", as shard {plan.shard}" if plan.shard else ""
    text += f"; {requested - remaining:,} done, {remaining:,} left" if remaining < requested else ""
    return [text, *plan.change_notes, *plan.executor_notes]


class ProgressDisplay:
    """A `progress` callback for a run. `show_progress` reports the other phases of a command.

    bar: draw a bar even if standard error is not a terminal, and keep it after completion.
    """

    def __init__(self, bar: bool = False) -> None:
        self._force_bar = bar
        self.cancellation_signal = 0
        self._plan: Plan | None = None
        self._bar: tqdm | None = None
        self._phase = ""
        self._first_sample: tuple[float, float] | None = None
        self._last_log_time = 0.0
        self._reported_compiling = False
        self._log_redirection = contextlib.ExitStack()

    def __call__(self, status: "Status") -> None:
        if status.plan is not self._plan:
            self.close()
            self._plan = status.plan
            print(*describe_plan(status.plan), sep="\n", file=sys.stderr)
        if status.compiling and not self._reported_compiling:
            self._reported_compiling = True
            (print if self._bar is None else self._bar.write)(_COMPILING_MESSAGE, file=sys.stderr)
        if status.total:
            note = "compiling" if status.compiling else None
            if not note and status.remaining_seconds is not None:
                note = f"{format_duration(status.remaining_seconds)} left"
            self.show_progress("networks", status.done, status.total, status.fraction, note)

    def show_progress(
        self,
        unit: str,
        done: int,
        total: int,
        fraction: float | None = None,
        note: str | None = None,
    ) -> None:
        """Report that `done` of `total` items, named `unit`, are finished: `fraction` of the work.

        `note` replaces the remaining time, which is otherwise extrapolated from `fraction`.
        """
        # Python ignores a KeyboardInterrupt raised in a C callback or finaliser, so raise it again.
        if self.cancellation_signal:
            raise KeyboardInterrupt
        fraction = done / max(total, 1) if fraction is None else fraction
        now = time.monotonic()
        if unit != self._phase:
            self.close()
            self._phase, self._first_sample, self._last_log_time = unit, None, now
        suffix = (
            f", {note}" if note and done < total else self._format_remaining_time(now, fraction)
        )
        text = f"{done:,} of {total:,} {unit}, {fraction:.0%}{suffix}"
        if self._force_bar or sys.stderr.isatty():
            self._draw_bar(text, fraction)
            if done == total and not self._force_bar:
                self.close()
        elif now - self._last_log_time >= _LOG_INTERVAL_SECONDS or (
            done == total and self._last_log_time < math.inf
        ):
            print(text, file=sys.stderr)
            self._last_log_time = math.inf if done == total else now

    def _format_remaining_time(self, now: float, fraction: float) -> str:
        # Measure from the first result, to exclude import and compilation time.
        if fraction and not self._first_sample:
            self._first_sample = now, fraction
        if not self._first_sample or not self._first_sample[1] < fraction < 1:
            return ""
        total_seconds = (now - self._first_sample[0]) / (fraction - self._first_sample[1])
        return f", {format_duration(total_seconds * (1 - fraction))} left"

    def _draw_bar(self, text: str, fraction: float) -> None:
        from tqdm import tqdm
        from tqdm.contrib.logging import logging_redirect_tqdm

        if self._bar is None:
            # Route log messages through tqdm, so that they do not overwrite the bar.
            self._log_redirection.enter_context(logging_redirect_tqdm([logging.getLogger("pgpu")]))
            bar_format = "{elapsed} |{bar:24}| {desc}"
            self._bar = tqdm(
                desc=text, total=1, bar_format=bar_format, leave=self._force_bar, file=sys.stderr
            )
        self._bar.n = fraction
        self._bar.set_description_str(text)

    def close(self) -> None:
        """Close the progress bar, if one is open."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None
            self._log_redirection.close()
