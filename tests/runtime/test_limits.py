import threading

import pytest

from pgpu.runtime import limits


@pytest.fixture
def container(tmp_path, monkeypatch):
    def configure(membership, files):
        (tmp_path / "membership").write_text(membership)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
        monkeypatch.setattr(limits, "CGROUP_MEMBERSHIP_FILE", tmp_path / "membership")
        monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64), raising=False)

    return configure


def test_cgroup_v2_parent_limits_apply(container):
    files = {
        "pod/job/cpu.max": "max 100000\n",
        "pod/job/memory.max": "max\n",
        "pod/cpu.max": "250000 100000\n",
        "pod/memory.max": "9000\n",
        "pod/memory.current": "5000\n",
        "pod/memory.stat": "anon 3500\ninactive_file 1000\nactive_file 500\n",
    }
    container("0::/pod/job\n", files)
    assert (limits.get_available_cores(), limits.get_available_memory()) == (3, 5500)


def test_cgroup_v1_limits_apply_with_only_container_cgroup_mounted(container):
    files = {
        "cpu,cpuacct/cpu.cfs_quota_us": "200000\n",
        "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        "memory/memory.limit_in_bytes": "9000\n",
        "memory/memory.usage_in_bytes": "5000\n",
        "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 1000\n",
    }
    container("4:memory:/docker/1\n2:cpu,cpuacct:/docker/1\n", files)
    assert (limits.get_available_cores(), limits.get_available_memory()) == (2, 5000)


def test_all_cores_are_available_without_quota(container):
    container("1:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"})
    assert limits.get_available_cores() == 64


def test_memory_semaphore_blocks_until_released():
    semaphore, entered = limits.MemorySemaphore(10), threading.Event()

    def enter():
        with semaphore.reserve(11):
            entered.set()

    with semaphore.reserve(6), semaphore.reserve(4):
        threading.Thread(target=enter).start()
        assert not entered.wait(0.05)
    assert entered.wait(30)
