import importlib
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from bench import build_child_environment

# Commands and workers that the tests start must run this checkout, installed or not.
os.environ.update(build_child_environment())

# A shell ignores SIGINT in its background jobs, which would hang the tests of Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def run_pgpu(tmp_path):
    """Run `pgpu` in a new process, in a temporary directory."""

    def run(*arguments, **environment):
        command = [sys.executable, "-m", "pgpu_cli", *map(str, arguments)]
        env = os.environ | environment
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


USER_MODULE_SOURCE = """
from dataclasses import dataclass
import numpy as np
import pgpu

LEAF = 1

@dataclass(frozen=True)
class Tree(pgpu.Model):
    n: int = 40
    pull: float = 1

    def build(self, key):
        if not self.n:
            raise ValueError("no nodes")
        rng, newer = np.random.default_rng(key), np.arange(1, self.n)
        older = (newer * rng.random(self.n - 1) ** self.pull).astype(int)
        return pgpu.Network(edges=np.column_stack([newer, older]), xy=rng.random((self.n, 2)))

def is_leaf(degrees):
    return degrees == LEAF

def leaves(net):
    return is_leaf(net.degrees).sum()
"""


@pytest.fixture
def user_module(tmp_path, monkeypatch):
    """Import a user's module from `mine.py` in the temporary directory."""
    (tmp_path / "mine.py").write_text(USER_MODULE_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield importlib.import_module("mine")
    del sys.modules["mine"]
