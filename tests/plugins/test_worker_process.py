"""User code gives the same results in a worker process, which never outlives its parent."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import types

import psutil
import pytest

from pgpu.plugins.serialization import SerializationError, serialize
from pgpu.plugins.worker_process import WorkerDiedError, WorkerProcess
from pgpu.runtime.cancellation import cancel_on

SETTINGS = "K = 1\ndef read(): return K"
CODE = """
import functools, random, numpy as np, settings
from random import choice
from numpy.random import rand

@functools.cache
def depth(k):
    return k and 1 + depth(k - 1)

class Lazy:
    @functools.cached_property
    def value(self):
        return 3

def caches():
    return depth(5), Lazy().value

def global_generators():
    random.seed(1), np.random.seed(1)
    return choice(range(1000)), rand()

def assignment_to_a_module():
    settings.K = 5
    return settings.read()

def local_import():
    import settings as again
    from settings import read
    again.K = 7
    return read(), settings.read()

def computed_name():
    return globals()["dep" + "th"](4)
"""


@pytest.fixture(scope="module")
def worker_process():
    with WorkerProcess() as process:
        yield process


@pytest.mark.parametrize(
    "name",
    ["caches", "global_generators", "assignment_to_a_module", "local_import", "computed_name"],
)
def test_subprocess_result_matches_local_result(worker_process, monkeypatch, name):
    for module_name, source in ("settings", SETTINGS), ("notebook", CODE):
        monkeypatch.setitem(sys.modules, module_name, module := types.ModuleType(module_name))
        exec(source, vars(module))
    function = getattr(module, name)
    assert list(worker_process.stream_results(lambda: [function()], [function])) == [function()]


def test_unpickling_in_sender_keeps_class_methods():
    class Mine:
        def method(self):
            return 1

    before = Mine.method
    assert pickle.loads(serialize(Mine))().method() == 1
    assert Mine.method is before


def test_serialization_error_names_cause(worker_process):
    class Fragile:
        def __reduce__(self):
            return int, ("a word",)

    for obj, cause in (threading.Lock(), "lock"), (Fragile(), "a word"):
        with pytest.raises(SerializationError, match=f"^your code cannot be sent .*{cause}"):
            list(worker_process.stream_results(lambda obj=obj: [obj]))


def test_subprocess_inherits_recursion_limit():
    original_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(5432)
    try:
        process = WorkerProcess()
    finally:
        sys.setrecursionlimit(original_limit)
    with process:
        assert list(process.stream_results(lambda: [sys.getrecursionlimit()])) == [5432]


def test_items_before_an_exception_are_yielded(worker_process):
    items = worker_process.stream_results(lambda: (1 // k for k in (1, 0)))
    assert next(items) == 1
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_crash_reports_signal_and_item_count():
    def generate():
        yield from range(3)
        os.kill(os.getpid(), signal.SIGKILL)

    with WorkerProcess() as process:
        assert list(process.stream_results(lambda: range(5))) == [0, 1, 2, 3, 4]
        assert process.is_alive()
        with pytest.raises(WorkerDiedError, match=r"ended \(Killed") as exc_info:
            list(process.stream_results(generate))
        assert exc_info.value.item_count == 3
        assert not process.is_alive()


def test_cancellation_kills_busy_subprocess():
    event = threading.Event()
    with cancel_on(event), WorkerProcess() as process:
        pid = process.call(os.getpid)
        event.set()
        process.call(lambda: time.sleep(600))
    assert not psutil.pid_exists(pid)


def test_spawning_restores_environment():
    before = dict(os.environ)
    with WorkerProcess():
        assert os.environ == before


def test_subprocesses_exit_silently_when_parent_is_killed(tmp_path):
    """They must also ignore a file in the working directory that shadows a standard module."""
    (tmp_path / "random.py").write_text("raise SystemExit('imported')")
    script = """
import os, signal, time
from pgpu.plugins.worker_process import WorkerProcess
WorkerProcess().call(lambda pid=os.getpid(): (os.kill(pid, signal.SIGKILL), time.sleep(200)))
"""
    # Every subprocess inherits stderr, so this returns only when all of them have exited.
    result = subprocess.run(
        [sys.executable, "-P", "-c", script], cwd=tmp_path, capture_output=True, timeout=100
    )
    assert (result.returncode, result.stderr) == (-signal.SIGKILL, b"")
