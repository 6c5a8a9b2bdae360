import os
import subprocess
import sys
import types

import pytest

from pgpu.plugins.fingerprint import compute_fingerprint

CODE = """
import functools, threading
import numba, numpy as np
import helper

TABLE, NAMES, LOCK = np.arange(3), {"a", "b"}, threading.Lock()

class Settings:
    power = 2
    @property
    def shift(self):
        return 5

@numba.njit
def compiled(x):
    return x + 7

@functools.cache
def cached(x):
    return cached(x - 1) if x else 11

def scaled(factor):
    return lambda x: factor * x

double = scaled(13)

def measure(net, offset=17):
    import later
    with LOCK:
        parts = [compiled(k) for k in TABLE]
    return parts, cached(1), double(1), Settings().shift, helper.used(), later.LATE, NAMES

def unrelated():
    return 19
"""
OTHER_MODULES = {"helper": "def used(): return 23\ndef unused(): return 29", "later": "LATE = 31"}


def fingerprint_source(monkeypatch, old="", new="", code=CODE):
    for name, source in [*OTHER_MODULES.items(), ("notebook", code)]:
        module = types.ModuleType(name)
        monkeypatch.setitem(sys.modules, name, module)
        exec(source.replace(old, new), vars(module))
    return compute_fingerprint(module.measure)


@pytest.mark.parametrize(
    "old",
    ["arange(3", "power = 2", "return 5", "x + 7", "else 11", "(13", "=17", "23", "31", '"b'],
)
def test_reachable_change_alters_fingerprint(monkeypatch, old):
    assert fingerprint_source(monkeypatch, old, f"{old}0") != fingerprint_source(monkeypatch)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("19", "0"),
        ("29", "0"),
        ("import helper", "import helper\n\n\n# A comment."),
        ("    import later", '    """A docstring."""\n    import later'),
    ],
)
def test_unreachable_change_keeps_fingerprint(monkeypatch, old, new):
    assert fingerprint_source(monkeypatch, old, new) == fingerprint_source(monkeypatch)


IMPORTS = """
import functools, sys, numba, numpy as np, pgpu, helper
from dataclasses import dataclass
"""
MODEL = """
@dataclass(frozen=True)
class Parent(pgpu.Model):
    k: int = 3
    late: int = pgpu.parameter(5, added_later=True)
    def build(self, key): return self.k
class measure(Parent):
    def build(self, key): return super().build(key)
"""
DECORATED = """
class Scaled:
    def __init__(self, function, by):
        functools.update_wrapper(self, function)
        self.by = by
    def __call__(self, net): return self.by
measure = Scaled(lambda net: 1, 3)
"""
BY_NAME = "def rule(): return 3\nmeasure = lambda name: "
USE = "\nmeasure = lambda net: f(net)"


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("measure = lambda net: np.random.gamma(1, scale=2)", "scale", "size"),
        ("from math import sqrt as f" + USE, "math", "cmath"),
        ("from networkx import average_clustering as f" + USE, "x ", "x.algorithms.approximation "),
        ("measure = functools.wraps(max)(functools.partial(max, 3))", "3", "4"),
        (DECORATED, "3", "4"),
        ("@dataclass(init=False)\nclass f:\n def __init__(self): self.k = 3" + USE, "3", "4"),
        ("class f:\n def __new__(cls): return 3" + USE, "3", "4"),
        ("class M(type): k = 3\nclass f(metaclass=M): pass" + USE, "3", "4"),
        ("class D(dict): pass\nf = D()\nf.k = 3" + USE, "3", "4"),
        ("f = functools.singledispatch(abs)\nf.register(int, lambda x: 3)" + USE, "3", "4"),
        ("f = numba.njit(fastmath=False)(lambda x: x)" + USE, "False", "True"),
        ("f = np.frompyfunc(lambda x: 3, 1, 1)" + USE, "3", "4"),
        ("import pandas\nf = pandas.DataFrame({'a': ['x', 3]})" + USE, "3", "4"),
        ("f = lambda module: module.used()\nmeasure = lambda net: f(helper)", "23", "24"),
        (BY_NAME + "globals()[name]()", "3", "4"),
        (BY_NAME + "getattr(sys.modules[__name__], name)()", "3", "4"),
        (MODEL, "(5", "(6"),
        (MODEL, "k: int", "k: float"),
        ("f = {'a': 3}.values()" + USE, "3", "4"),
        ("G = 3\nmeasure = lambda net: globals()['G']", "3", "4"),
        ("K = 3\nmeasure = lambda table: table.query('d > @K')", "3", "4"),
    ],
)
def test_indirect_change_alters_fingerprint(monkeypatch, code, old, new):
    code = IMPORTS + code
    before = fingerprint_source(monkeypatch, code=code)
    assert fingerprint_source(monkeypatch, code=code) == before
    assert fingerprint_source(monkeypatch, old, new, code) != before


@pytest.mark.parametrize(("old", "new"), [("= 3", "= 4"), ("@dataclass", "\n\n@dataclass")])
def test_parameter_default_and_line_number_keep_fingerprint(monkeypatch, old, new):
    code = IMPORTS + MODEL
    expected = fingerprint_source(monkeypatch, code=code)
    assert fingerprint_source(monkeypatch, old, new, code) == expected


def test_parameter_added_to_a_built_in_base_keeps_fingerprint(monkeypatch):
    code = IMPORTS + MODEL.replace("    late:", "    __module__ = 'pgpu.models'\n    late:")
    without = fingerprint_source(monkeypatch, "late: int =", "#", code)
    assert fingerprint_source(monkeypatch, code=code) == without


def test_fingerprint_is_equal_across_processes():
    script = """
import enum, sys, networkx as nx
from random import choice
from numpy.random import rand
from pgpu.plugins.fingerprint import compute_fingerprint as fingerprint
Kind = enum.Enum("Kind", "a b c d e f")
KINDS, GRAPH = set(Kind), nx.path_graph(3)
if sys.argv[1] == "2":
    GRAPH.degree[0]
print(fingerprint(lambda net: (choice, rand, KINDS, GRAPH)))
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script, seed], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


def test_code_with_unreadable_state_never_has_an_equal_fingerprint():
    chain, generator = None, (k for k in range(3))
    for _ in range(sys.getrecursionlimit()):
        chain = [chain]
    for code in (lambda net: chain), (lambda net: generator):
        assert compute_fingerprint(code) != compute_fingerprint(code)
