"""Divide growth into steps that are short enough for a progress bar and for Ctrl-C."""

import math
import time
from collections.abc import Iterator

from pgpu.runtime.arrays import Ints
from pgpu_kernels.planar.attempts import ATTEMPT

STEP_SECONDS = 0.15


def generate_step_sizes(progress: Ints) -> Iterator[int]:
    """Yield the attempt count for each step, scaled by the duration of the previous step.

    `progress` is one network's counters, or has one row per network. The caller updates it.
    """
    step_size = max_step_size = 16
    while True:
        start_time, start_attempts = time.perf_counter(), progress[..., ATTEMPT].sum()
        yield step_size
        scale = STEP_SECONDS / (time.perf_counter() - start_time + 1e-9)
        # A step that was spent building the index does not measure the time per attempt.
        if progress[..., ATTEMPT].sum() - start_attempts >= step_size:
            max_step_size = math.ceil(step_size * min(scale, 2))
        step_size = min(math.ceil(step_size * scale), max_step_size)
