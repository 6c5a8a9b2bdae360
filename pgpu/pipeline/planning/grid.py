"""Build a parameter grid from axis strings such as `2`, `0,0.5`, `0:1:0.1` and `1:1e3:log4`.

Ranges are inclusive and use decimal arithmetic, so `0:1:0.1` contains exactly the literal 0.3.
The number of points is validated before the grid is built, so an oversized grid fails immediately.
"""

import dataclasses
import inspect
import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal, DecimalException
from typing import NamedTuple

from pgpu.errors import ParameterError, PgpuError
from pgpu.models import MODELS, get_model_class
from pgpu.models.base import MAX_N, Model
from pgpu.models.parameters import Parameter, ParameterValue, get_parameters
from pgpu.plugins.loading import load_object, wrap_user_errors
from pgpu.runtime.limits import format_memory_shortage, get_available_memory

MAX_POINTS = 100_000
_BYTES_PER_POINT = 10_000
_MAX_MAGNITUDE = Decimal("1e300")


class _ValueRange(NamedTuple):
    """A lazy sequence of `size` values. `get_value` returns the value at a zero-based index."""

    get_value: Callable[[int], ParameterValue]
    size: int


def _convert_decimal(value: Decimal) -> int | float:
    is_integral = value.is_finite() and value == value.to_integral_value()
    return int(value) if is_integral else float(value)


def _parse_decimal(name: str, text: str) -> Decimal:
    try:
        number = Decimal(text.replace("−", "-").replace("∞", "inf"))
    except DecimalException:
        number = Decimal("nan")
    if number.is_nan():
        problem = "must be a number, a comma list, or a range as start:stop:step or start:stop:logN"
        raise ParameterError(name, f"{problem}, got {text!r}")
    if number.is_finite() and number.copy_abs() > _MAX_MAGNITUDE:
        raise ParameterError(name, f"is too large, got {text}")
    return number


def _parse_log_range(name: str, text: str, value_type: type | None) -> _ValueRange:
    """Parse `start:stop:logN` as N geometrically spaced values, rounded if they are integers."""
    *bounds, count_text = text.split(":")
    numbers = [_parse_decimal(name, part) for part in bounds]
    count_match = re.fullmatch(r"log(\d{1,30})", count_text.strip().lower())
    is_positive = all(1 / _MAX_MAGNITUDE <= number <= _MAX_MAGNITUDE for number in numbers)
    if len(numbers) != 2 or not is_positive or not count_match or int(count_match[1]) < 2:
        problem = "log range must be start:stop:logN, with both ends above 0 and N of 2 or more"
        raise ParameterError(name, f"{problem}, got {text!r}")
    (start, stop), steps = numbers, int(count_match[1]) - 1
    is_integer = value_type is int or (
        value_type is None and all(n == n.to_integral_value() for n in numbers)
    )

    def get_value(index: int) -> int | float:
        value = start * (stop / start) ** (Decimal(index) / steps)
        # Round to 12 digits, so that a value such as 0.01 equals its literal.
        return round(value) if is_integer else _convert_decimal(Decimal(f"{value:.12g}"))

    return _ValueRange(get_value, steps + 1)


def _parse_range(name: str, text: str, value_type: type | None) -> _ValueRange:
    if re.search(r":\s*log", text, re.IGNORECASE):
        return _parse_log_range(name, text, value_type)
    numbers = [_parse_decimal(name, part) for part in text.split(":")]
    if len(numbers) == 1:
        return _ValueRange(lambda _: _convert_decimal(+numbers[0]), 1)
    if len(numbers) != 3 or not all(n.is_finite() for n in numbers) or not float(numbers[2]):
        problem = "range must be start:stop:step, all finite and the step not 0"
        raise ParameterError(name, f"{problem}, got {text!r}")
    start, stop, step = numbers
    if (size := math.floor((stop - start) / step) + 1) < 1:
        raise ParameterError(name, f"range {text} is empty: the step has the wrong sign")
    return _ValueRange(lambda index: _convert_decimal(start + index * step), size)


def _resolve_model(name: str) -> tuple[type[Model], dict[str, ParameterValue] | None]:
    """Return the model class for `name`, and its parameters if `name` denotes a single point."""
    if name.lower() in MODELS:
        return get_model_class(name.lower()), None
    if ":" in name:
        loaded = load_object("model", name)
    elif re.search(r"[\d+]", name) and not name.endswith(".py"):
        from pgpu.models.families.names import parse_model

        loaded = parse_model(name)
    else:
        problem = (
            f"must be one of {', '.join(MODELS)}, a name such as RdE+25-3-2.2, or FILE.py:NAME"
        )
        raise ParameterError("model", f"{problem}, got {name!r}")
    if isinstance(loaded, Model):
        return type(loaded), loaded.parameters
    if not (isinstance(loaded, type) and issubclass(loaded, Model)) or inspect.isabstract(loaded):
        raise ParameterError(
            "model", f"{name} must be a subclass of pgpu.Model with a method build"
        )
    return loaded, None


def _validate_network_size(
    model_class: type[Model], fixed: dict[str, ParameterValue], n: object
) -> None:
    has_size_limit = (
        "n" in get_parameters(model_class) and get_parameters(model_class)["n"].high == MAX_N
    )
    if has_size_limit and isinstance(n, int | float) and MAX_N < n < math.inf:
        required_bytes = model_class(**fixed | {"n": 10**6}).memory() * (n / 10**6)
        shortage = format_memory_shortage(required_bytes, get_available_memory())
        problem = f"must be at most {MAX_N:,}, got {n:.12g}"
        raise ParameterError("n", f"{problem}: one network would need {shortage}")


def _parse_keyword(text: str, parameter: Parameter) -> ParameterValue:
    if parameter.kind is str and not parameter.optional:
        return text
    keywords = {"none": None} | ({} if parameter.kind is str else {"true": True, "false": False})
    return keywords.get(text.lower(), text)


def _parse_axis_item(name: str, text: str, parameter: Parameter) -> _ValueRange:
    keyword = _parse_keyword(text, parameter)
    is_numeric = parameter.kind in (int, float) or (
        parameter.kind is None and re.match(r"[-−+]?(\.?\d|inf$|∞)", text)
    )
    if is_numeric and keyword is not None:
        return _parse_range(name, text, parameter.kind)
    return _ValueRange(lambda _: keyword, 1)


def _parse_axis(name: str, text: str, parameter: Parameter) -> list[_ValueRange]:
    """Parse the comma-separated numbers, ranges, keywords and strings of the axis `name`."""
    if re.search(r"\d,0\d\d\b(?!\.)", text) and parameter.kind is not str:
        problem = "must not contain a thousands separator: write 10000 or 1e4"
        raise ParameterError(name, f"{problem}, got {text!r}")
    return [_parse_axis_item(name, item.strip(), parameter) for item in text.split(",")]


def _validate_grid_size(sizes: Mapping[str, int]) -> None:
    if (point_count := math.prod(sizes.values())) > MAX_POINTS:
        axes = " by ".join(f"--{name}" for name, size in sizes.items() if size > 1)
        shortage = format_memory_shortage(
            min(point_count * _BYTES_PER_POINT, 1e300), get_available_memory()
        )
        problem = f"has {Decimal(point_count):.3g} points, and the limit is {MAX_POINTS:,}"
        raise PgpuError(f"the grid of {axes} {problem}: it would need {shortage}")


def _create_model_factory(
    model_class: type[Model], given: Mapping[str, object]
) -> Callable[..., Model]:
    """Return a constructor of `model_class`, after checking `given` for required parameters."""
    for field in dataclasses.fields(model_class):
        required = field.init and field.default is field.default_factory is dataclasses.MISSING
        if required and field.name not in given:
            problem = (
                f"must give {field.name}=VALUES, since {model_class.name} has no default for it"
            )
            raise ParameterError("set", problem)

    def create_model(**parameters: ParameterValue) -> Model:
        with wrap_user_errors(
            f"making {model_class.name} with {parameters}", passthrough=ParameterError
        ):
            return model_class(**parameters)

    return model_class if model_class.__module__.startswith("pgpu.") else create_model


def _build_model_grid(
    model_class: type[Model],
    point: dict[str, ParameterValue] | None,
    axes: Mapping[str, str],
    flags: Mapping[str, bool],
    study: bool,
) -> list[Model]:
    declared = get_parameters(model_class)
    # Leave defaults to the model: one may depend on an axis, as `Bag.n0` depends on `k`.
    fixed = (point or {}) | dict(flags)
    create_model = _create_model_factory(model_class, {**fixed, **axes})
    if study and point is None:
        with wrap_user_errors(f"the study of {model_class.name}", passthrough=ParameterError):
            return [dataclasses.replace(each, **flags) for each in model_class.study()]
    ranges = {name: _parse_axis(name, text, declared[name]) for name, text in axes.items()}
    _validate_grid_size({name: sum(each.size for each in axis) for name, axis in ranges.items()})
    values = {
        name: [each.get_value(index) for each in axis for index in range(each.size)]
        for name, axis in ranges.items()
    }
    for n in values.get("n", ()):
        _validate_network_size(model_class, fixed, n)
    points = itertools.product(*values.values())
    return [create_model(**fixed | dict(zip(axes, p, strict=True))) for p in points]


def _select_settings[T](model_class: type[Model], settings: Mapping[str, T]) -> dict[str, T]:
    """Return the `settings` that apply to `model_class`. `MODEL.NAME` overrides `NAME`."""
    prefix = f"{model_class.name}."
    return {
        name: settings.get(prefix + name, value)
        for key, value in settings.items()
        if (name := key.removeprefix(prefix)) in get_parameters(model_class)
    }


def build_grid(
    models: str | Sequence[str],
    axes: Mapping[str, str],
    flags: Mapping[str, bool],
    study: bool = True,
) -> list[Model]:
    """Return the Cartesian product of the `axes` that each model has, without duplicates.

    models: each is a model name, a dataset name such as `RdE+25-3-2.2`, or `FILE.py:NAME`.
    axes: the values of each `NAME`, or of `MODEL.NAME` for one model. Some model must have it.
    flags: boolean parameters that apply to every point that has them.
    study: if `axes` is empty, return each model's `study()` instead of its default point.
    """
    names = [models] if isinstance(models, str) else models
    resolved = [_resolve_model(name.strip()) for name in names]
    classes = dict.fromkeys(model_class for model_class, _ in resolved)
    for name in (*axes, *flags):
        if not any(_select_settings(model_class, {name: ""}) for model_class in classes):
            descriptions = ", or of ".join(
                f"{each.name}, which has {', '.join(get_parameters(each)) or 'none'}"
                for each in classes
            )
            raise ParameterError(name, f"is not a parameter of {descriptions}")
    points = []
    for model_class, point in resolved:
        own_axes = _select_settings(model_class, axes)
        own_flags = _select_settings(model_class, flags)
        try:
            points += _build_model_grid(model_class, point, own_axes, own_flags, study and not axes)
        except ParameterError as error:
            name, key = error.parameter, f"{model_class.name}.{error.parameter}"
            if key in axes:
                raise ParameterError(key, error.problem) from None
            if len(classes) == 1 or name not in axes:
                raise
            remedy = f"give it its own values with --set {key}=VALUES"
            problem = f"of {model_class.name} {error.problem}; {remedy}"
            raise ParameterError(name, problem) from None
    # Not by equality: Python's 1 equals True, but their networks differ.
    return list({(type(point), point.label): point for point in points}.values())
