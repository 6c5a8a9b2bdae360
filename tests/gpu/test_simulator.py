"""Behaviour of the CUDA simulator on which the other tests rely."""

import time

import numpy as np
import pytest


class SlowLength:
    """A shape that delays a thread inside its allocation, so that the others race with it."""

    def __index__(self):
        time.sleep(0.05)
        return 1


def test_concurrent_threads_get_the_same_shared_array(gpu):
    if not gpu.simulated:
        pytest.skip("a device allocates shared memory at compile time")
        global cuda  # The simulator replaces this name in a kernel's globals.
    from pgpu_kernels.cuda_api import cuda

    @cuda.jit
    def allocate():
        firsts.append(cuda.shared.array(SlowLength(), np.int32))
        seconds.append(cuda.shared.array(SlowLength(), np.int32))

    firsts, seconds = [], []
    allocate[1, gpu.threads_per_block]()
    assert len(firsts) == len(seconds) == gpu.threads_per_block
    assert all(array is firsts[0] for array in firsts)
    assert all(array is seconds[0] for array in seconds)
    assert firsts[0] is not seconds[0]
    assert firsts[0][0] < 0  # A poison value, which exposes reads of uninitialised memory.
