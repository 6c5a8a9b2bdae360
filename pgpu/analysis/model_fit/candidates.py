"""A candidate of a fit: a model class at the network's size, and the ranges of its parameters."""

import inspect
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from pgpu.errors import ParameterError
from pgpu.models import MODELS, get_model_class
from pgpu.models.base import Model
from pgpu.models.parameters import ParameterValue, get_parameters
from pgpu.plugins.loading import load_object, wrap_user_errors
from pgpu.runtime.arrays import Floats

MAX_AXES = 4
type ModelLike = str | type[Model] | Model
# By NAME or MODEL.NAME: a fixed value, or the (low, high) range of a numeric parameter.
type ParameterSettings = Mapping[str, ParameterValue]


class Axis(NamedTuple):
    """The range of a parameter, mapped to coordinates in [0, 1].

    The map is quadratic at both ends. It therefore resolves values such as χ = 10⁻⁴, and makes the
    square root of a count that vanishes at an end linear in the coordinate.
    """

    low: float
    high: float
    is_integer: bool = False

    def to_values(self, coordinates: ArrayLike) -> Floats:
        values = (
            self.low + (self.high - self.low) * np.sin(np.multiply(coordinates, np.pi / 2)) ** 2
        )
        # Rounding keeps the last bits of `sin`, which vary by platform, out of the stream key.
        decimals = 0 if self.is_integer else 10 - math.floor(math.log10(self.high - self.low))
        return values.round(decimals).clip(self.low, self.high)

    def to_coordinates(self, values: ArrayLike) -> Floats:
        return (
            np.arcsin(np.sqrt(np.subtract(values, self.low) / (self.high - self.low))) * 2 / np.pi
        )


@dataclass(frozen=True)
class Candidate:
    """The parameters in `axes` are estimated. The others are in `fixed` or keep their defaults."""

    model_class: type[Model]
    fixed: Mapping[str, ParameterValue]
    axes: Mapping[str, Axis]

    def create_model(self, values: Iterable[float]) -> Model:
        """Return the model with one of `values` for each axis."""
        parameters = {**self.fixed, **dict(zip(self.axes, map(float, values), strict=True))}
        subject = f"making {self.model_class.name} with {parameters}"
        with wrap_user_errors(subject, passthrough=ParameterError):
            return self.model_class(**parameters)

    def create_valid_models(self, points: Iterable[Iterable[float]]) -> dict[Model, Floats]:
        """Map each model to its point in `points`, omitting the points that its class rejects."""
        models, errors = {}, []
        for point in points:
            try:
                models[self.create_model(point)] = np.array(point, float)
            except ParameterError as error:
                errors.append(error)
        if not models:
            raise ParameterError("models", f"has {self.model_class.name}, whose {errors[0]}")
        return models


def _resolve_model(spec: object) -> tuple[type[Model], dict[str, ParameterValue]]:
    """Return the class that `spec` names, and its parameters if it is an instance."""
    if isinstance(spec, str):
        spec = load_object("model", spec) if ":" in spec else get_model_class(spec)
    if isinstance(spec, Model):
        return type(spec), spec.parameters
    if not (isinstance(spec, type) and issubclass(spec, Model)) or inspect.isabstract(spec):
        raise ParameterError("models", f"must contain models, their classes or names, got {spec!r}")
    return spec, {}


def _create_candidate(
    spec: ModelLike, settings: ParameterSettings, node_count: int, max_mean_degree: float
) -> Candidate:
    model_class, fixed = _resolve_model(spec)
    declared, axes = dict(get_parameters(model_class)), {}
    if not declared.pop("n", None):
        raise ParameterError("models", f"has {model_class.name}, which needs a size parameter n")
    defaults = {**model_class.get_fit_ranges(max_mean_degree), **fixed}
    for name, declaration in declared.items():
        key, is_numeric = f"{model_class.name}.{name}", declaration.kind in (int, float)
        default = (declaration.low, declaration.high) if is_numeric else declaration.default
        setting = settings.get(key, settings.get(name, defaults.get(name, default)))
        if not (is_numeric and isinstance(setting, tuple | list)):
            fixed[name] = declaration.validate_value(key, setting)
            continue
        is_range = len(setting) == 2 and all(isinstance(end, int | float) for end in setting)
        if not (is_range and -math.inf < setting[0] < setting[1] < math.inf):
            problem = f"must give {key} a value or a finite range from low to high, got {setting}"
            raise ParameterError("parameters", problem)
        low, high = (cast(float, declaration.validate_value(key, end)) for end in setting)
        axes[name] = Axis(low, high, declaration.kind is int)
        fixed.pop(name, None)
    if len(axes) > MAX_AXES:
        problem = f"must fix all but {MAX_AXES} of {', '.join(axes)} in {model_class.name}"
        raise ParameterError("parameters", problem)
    # A model such as planar growth adds its n nodes to an initial network.
    unsized = Candidate(model_class, fixed | {"n": node_count}, axes)
    diagonal = ([float(axis.to_values(t / 4)) for axis in axes.values()] for t in range(5))
    extra_nodes = next(iter(unsized.create_valid_models(diagonal))).nodes - node_count
    return Candidate(model_class, fixed | {"n": node_count - extra_nodes}, axes)


def create_candidates(
    models: Iterable[ModelLike] | None,
    settings: ParameterSettings,
    node_count: int,
    edge_count: int,
) -> list[Candidate]:
    """Return a candidate for each of `models`, by default the built-in spatial ones."""
    if models is None:
        models = [name for name in MODELS if get_model_class(name).spatial]
    # The bound takes few values, so that fits to similar networks share their simulations.
    max_mean_degree = 10 * 2 ** math.ceil(math.log2(max(0.3 * edge_count / node_count, 1)))
    try:
        candidates = [_create_candidate(m, settings, node_count, max_mean_degree) for m in models]
    except ParameterError as error:
        if "." not in error.parameter:
            raise
        raise ParameterError(
            "parameters", f"has an invalid {error.parameter}: it {error.problem}"
        ) from None
    if not candidates:
        raise ParameterError("models", "must contain at least one model")
    known_names = {
        prefix + name
        for candidate in candidates
        for name in {*candidate.fixed, *candidate.axes} - {"n"}
        for prefix in ("", f"{candidate.model_class.name}.")
    }
    if unknown_names := settings.keys() - known_names:
        problem = f"has {min(unknown_names)}, which is not an adjustable parameter of any model"
        raise ParameterError("parameters", problem)
    return candidates
