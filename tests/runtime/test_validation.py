import dataclasses

import numpy as np
import pytest

import pgpu
from pgpu.models import MODELS, get_model_class
from pgpu.models.parameters import get_parameters


@dataclasses.dataclass(frozen=True)
class UserModel(pgpu.Model):
    n: int = 1
    real: float = 0
    anything: object = None

    def build(self, key):
        raise NotImplementedError


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.longdouble])
def test_numpy_float_parameter_uses_shortest_decimal(dtype):
    for model in map(get_model_class, MODELS):
        for name, declared in get_parameters(model).items():
            if declared.kind is float:
                value = next(v for v in (2.3, 1.3, 0.3) if declared.low <= v <= declared.high)
                assert model(**{name: dtype(value)}).label == model(**{name: value}).label
    user_model = UserModel(dtype(1000), dtype(0.3), (dtype(0.1), dtype("inf")))
    assert user_model.label == "UserModel n=1000 real=0.3 anything=(0.1, inf)"


@pytest.mark.parametrize("replicates", [-1, 0, 1.5, "2"])
def test_select_rejects_invalid_replicate_count(replicates):
    results = pgpu.sweep(pgpu.Bag(20), 2, measures=[])
    with pytest.raises(pgpu.ParameterError, match="replicates must be a"):
        results.select(results.models, replicates)
