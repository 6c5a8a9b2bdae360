import threading
import time
from concurrent.futures import ThreadPoolExecutor

from pgpu.runtime.cores import CorePool, borrow_idle_cores, get_default_core_count, use_cores


def count_idle_cores():
    with borrow_idle_cores() as count:
        return count


def test_only_a_thread_in_a_pool_borrows_cores():
    assert count_idle_cores() == 0
    with use_cores(4):
        with borrow_idle_cores() as count:
            assert (count, count_idle_cores()) == (3, 0)
        with use_cores(9):
            assert (count_idle_cores(), get_default_core_count()) == (3, 1)
    assert count_idle_cores() == 0


def test_busy_cores_never_exceed_the_pool_size():
    pool, lock, busy_counts = CorePool(3), threading.Lock(), [0]

    def run_job(index):
        with pool.occupy_core(), borrow_idle_cores() as count:
            with lock:
                busy_counts.append(busy_counts[-1] + 1 + count)
            time.sleep(0.001)
            with lock:
                busy_counts.append(busy_counts[-1] - 1 - count)

    def run_with_priority(index):
        with pool.prioritize_thread():
            run_job(index)

    with ThreadPoolExecutor(6) as executor:
        jobs = [executor.submit(run_job if k % 7 else run_with_priority, k) for k in range(200)]
        for job in jobs:
            job.result(60)
    assert (max(busy_counts), len(busy_counts)) == (3, 401)
