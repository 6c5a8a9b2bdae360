"""The mutable state that all the threads of a local run share."""

import enum
import logging
import threading

from pgpu.errors import PgpuError
from pgpu.gpu.device import summarise_error

_LOG = logging.getLogger(__name__)


class _GpuStatus(enum.Enum):
    IDLE = enum.auto()  # Absent, starting, or backing off after being too slow.
    ACTIVE = enum.auto()
    DISABLED = enum.auto()  # After an error, for the rest of the run.


class RunState:
    """Owns the flags of a run. Other classes read them, and change them only through its methods.

    gpu_required: CPU threads may not take jobs that the GPU can do, and a GPU error is fatal.
    finished: set when the run completes, fails or is cancelled. It cancels every worker thread.
    error: the exception that ended the run, if any.
    gpu_results_invalid: the GPU has disagreed with the CPU, so all of its results are discarded.
    condition: guards this state and the job queue, so that `finish` wakes every waiting thread.
    """

    def __init__(self, gpu_required: bool) -> None:
        self.gpu_required = gpu_required
        self.finished = threading.Event()
        self.error: BaseException | None = None
        self.gpu_results_invalid = False
        self.condition = threading.Condition()
        self._gpu_status = _GpuStatus.ACTIVE if gpu_required else _GpuStatus.IDLE

    def finish(self, error: BaseException | None = None) -> None:
        """End the run. Later calls have no effect, since their errors result from cancellation."""
        with self.condition:
            if not self.finished.is_set():
                self.error = error
                self.finished.set()
                self.condition.notify_all()

    @property
    def gpu_active(self) -> bool:
        """Whether the GPU is taking jobs."""
        return self._gpu_status is _GpuStatus.ACTIVE

    def set_gpu_active(self, active: bool) -> None:
        """Record whether the GPU is taking jobs, unless it has been disabled."""
        with self.condition:
            if self._gpu_status is not _GpuStatus.DISABLED:
                self._gpu_status = _GpuStatus.ACTIVE if active else _GpuStatus.IDLE

    def invalidate_gpu_results(self) -> None:
        """Record that the GPU has disagreed with the CPU."""
        self.gpu_results_invalid = True

    def handle_gpu_error(self, error: Exception) -> None:
        """Raise `error` if the GPU is required. Otherwise disable the GPU, and warn once."""
        if self.gpu_required:
            raise error
        with self.condition:
            previous, self._gpu_status = self._gpu_status, _GpuStatus.DISABLED
        if previous is not _GpuStatus.DISABLED and not self.finished.is_set():
            cause = strip_advice(error) if isinstance(error, PgpuError) else summarise_error(error)
            _LOG.warning("Going on without the GPU: %s", cause)


def strip_advice(error: Exception | str) -> str:
    """Return a GPU error's cause. The advice after the semicolon applies only if it is fatal."""
    return str(error).split("; ")[0]
