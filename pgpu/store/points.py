"""Deserialize stored parameter points without the code of user-defined models."""

import json
from dataclasses import dataclass

from pgpu.models import MODELS, get_model_class
from pgpu.models.base import Model
from pgpu.models.parameters import ParameterValue
from pgpu.store.definitions import BUILT_IN_MODEL_VERSION, Definition


@dataclass(frozen=True, eq=False, repr=False)
class StoredModel:
    """A stored point of a user-defined model. It compares equal to the original model."""

    name: str
    label: str
    parameters: dict[str, ParameterValue]

    def __getattr__(self, name: str) -> ParameterValue:
        try:
            return vars(self)["parameters"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model | StoredModel) and other.label == self.label

    def __hash__(self) -> int:
        return hash(tuple(self.parameters.values()))  # Matches the hash of the model's dataclass.

    def __repr__(self) -> str:
        return f"StoredModel({self.label})"


type Point = Model | StoredModel


def _convert_lists_to_tuples(value: list | ParameterValue) -> ParameterValue:
    return tuple(map(_convert_lists_to_tuples, value)) if isinstance(value, list) else value


def deserialize_point(model: Definition, label: str, parameters: str) -> Point:
    """Return a built-in model or a `StoredModel`. No name outside `MODELS` is ever imported."""
    values = {
        name: _convert_lists_to_tuples(value) for name, value in json.loads(parameters).items()
    }
    if model.version == BUILT_IN_MODEL_VERSION and model.name in MODELS:
        return get_model_class(model.name)(**values)
    return StoredModel(model.name, label, values)


def get_sort_key(value: ParameterValue) -> tuple[object, ...]:
    """Return a key that orders parameter values of mixed types."""
    if isinstance(value, tuple):
        return 3, *map(get_sort_key, value)
    return (0,) if value is None else (2, value) if isinstance(value, str) else (1, value)
