import random
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest

import pgpu
from pgpu.errors import UserCodeError


def make_model_class(build_network, **attributes):
    """Return a model class without parameters, whose `build` returns `build_network(key)`."""
    return type(
        "Mine", (pgpu.Model,), {"build": lambda self, key: build_network(key), **attributes}
    )


def build_tree(rng, **options):
    return pgpu.Network(edges=[(k, int(rng.random() * k)) for k in range(1, 30)], **options)


def test_labels_are_equal_only_for_equal_points():
    @dataclass(frozen=True)
    class Mine(pgpu.Model):
        n: int = 10
        p: "float | None" = 1
        tag: object = "a"

        def build(self, key):
            return nx.path_graph(self.n)

    assert Mine(1e1, np.float64(0.1 * 3)).label == "Mine n=10 p=0.3 tag=a"
    assert Mine(p=1).key(1, 0) == Mine(p=1.0).key(1, 0)
    assert Mine(tag=(1, (2.0, 0.5))).label == Mine(tag=(1.0, (2, 0.5))).label
    tags = [1, "1", None, "None", "a b", (1, 2), "(1, 2)"]
    assert len({Mine(tag=tag).label for tag in tags}) == len(tags)
    assert pgpu.grow(Mine(p=None)).nodes == 10
    for invalid in ({"n": 2.5}, {"p": "x"}, {"tag": print}):
        with pytest.raises(pgpu.ParameterError, match=f"^{next(iter(invalid))} must"):
            Mine(**invalid)


def test_subclass_inherits_limits_but_not_the_name():
    @dataclass(frozen=True)
    class Mine(pgpu.PlanarGrowth):
        m: float = 3
        extra: int = pgpu.parameter(0, added_later=True)

    assert Mine(5).label == "Mine n=5 m=3.0 chi=0.0"
    assert Mine(5, extra=1).label.endswith(" extra=1")
    with pytest.raises(pgpu.ParameterError, match="m must be a number from 1 to 3"):
        Mine(m=4)


def test_invalid_declarations_are_rejected():
    with pytest.raises(pgpu.ParameterError, match="parameter called key"):
        make_model_class(None, __annotations__={"key": int})
    with pytest.raises(pgpu.ParameterError, match="cannot define label"):
        make_model_class(None, label="My model")
    with pytest.raises(pgpu.ParameterError, match="nodes as a number or a @property"):
        make_model_class(None, nodes=lambda self: 3)
    with pytest.raises(pgpu.ParameterError, match="the InitVar k"):
        make_model_class(None, __annotations__={"k": "InitVar[int]"})
    with pytest.raises(pgpu.ParameterError, match=r"under @dataclass\(frozen=True\)"):
        make_model_class(None, __annotations__={"n": int}, n=5)()
    with pytest.raises(pgpu.ParameterError, match="a built-in model uses"):
        pgpu.sweep(make_model_class(None, name="planar")())
    with pytest.raises(pgpu.ParameterError, match="two different models called Mine"):
        pgpu.sweep([make_model_class(lambda key: 1)(), make_model_class(lambda key: 2)()])


def test_check_model_accepts_a_valid_model(user_module):
    assert pgpu.check_model(user_module.Tree)
    assert pgpu.check_model(make_model_class(lambda key: nx.path_graph(3)), random=False)


@pytest.mark.parametrize(
    ("model_class", "message"),
    [
        (make_model_class(lambda key: build_tree(random.Random())), "not deterministic"),
        (make_model_class(lambda key: build_tree(random.Random(1))), "replicates would be equal"),
        (
            make_model_class(lambda key: build_tree(random.Random(key)), max_edges=5),
            "max_edges = 5",
        ),
        (
            make_model_class(lambda key: pgpu.Network(edges=np.int32([(0, 0)]), trusted=True)),
            "loop",
        ),
    ],
)
def test_check_model_reports_the_defect(model_class, message):
    with pytest.raises(pgpu.ParameterError, match=message):
        pgpu.check_model(model_class)


def test_check_model_rejects_a_build_that_returns_none():
    with pytest.raises(UserCodeError, match=r"result of build must be .*NoneType"):
        pgpu.check_model(make_model_class(lambda key: None))
