"""Declaration, validation and canonical formatting of model parameters.

A point's stream key is a hash of its formatted values, so 2 and 2.0 must format identically.
"""

import dataclasses
import functools
import inspect
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from pgpu.errors import ParameterError
from pgpu.measures.base import validate_scalar
from pgpu.runtime.validation import MAX_SEED, validate_choice, validate_float, validate_integer

type ParameterValue = bool | int | float | str | tuple[ParameterValue, ...] | None

_TYPES_BY_NAME = {"bool": bool, "int": int, "float": float, "str": str}


@dataclass(frozen=True)
class Parameter:
    """The declaration of a model's field: the arguments of `parameter`, and the field's type.

    kind: the annotated type if it is bool, int, float or str, otherwise None.
    optional: whether the value may be None.
    """

    about: str = ""
    label: str = ""
    low: float = -math.inf
    high: float = math.inf
    choices: Sequence[str] = ()
    added_later: bool = False
    kind: type | None = None
    optional: bool = False
    default: object = None

    def validate_value(self, name: str, value: object) -> ParameterValue:
        """Return `value` in canonical form, or raise `ParameterError` for the parameter `name`."""
        if value is None and self.optional:
            return None
        if self.kind is int:
            return validate_integer(
                name, value, int(max(self.low, -MAX_SEED)), int(min(self.high, MAX_SEED))
            )
        if self.kind is float:
            return validate_float(name, value, self.low, self.high)
        if self.kind is bool and not isinstance(value, bool | np.bool_):
            raise ParameterError(name, f"must be True or False, got {value!r}")
        if self.kind is str and not isinstance(value, str):
            raise ParameterError(name, f"must be a string, got {value!r}")
        return _to_storable_value(
            name, validate_choice(name, str(value), self.choices) if self.choices else value
        )


def parameter[Default](
    default: Default,
    about: str = "",
    *,
    label: str = "",
    low: float = -math.inf,
    high: float = math.inf,
    choices: Sequence[str] = (),
    added_later: bool = False,
) -> Default:
    """Declare a model's field with a valid range and a label. A plain default value also works.

    Parameters
    ----------
    default : bool, int, float or str
    about : str, optional
        A short description, for the command line's help.
    label : str, optional
        The parameter's name in a report, such as "χ".
    low, high, choices : optional
        The valid values: an inclusive range, or a list of strings.
    added_later : bool, optional
        If true, the parameter is left out of the stream key while it has its default value, so
        that adding it to a model does not change existing networks.

    Examples
    --------
    >>> import dataclasses, pgpu
    >>> @dataclasses.dataclass(frozen=True)
    ... class Path(pgpu.Model):
    ...     n: int = pgpu.parameter(10, "nodes", low=2, high=1000)
    ...     def build(self, key):
    ...         return pgpu.Network(edges=[(k, k + 1) for k in range(self.n - 1)])
    >>> Path(n=1e2)
    Path(n=100)
    """
    declaration = Parameter(about, label, low, high, choices, added_later)
    return dataclasses.field(default=default, metadata={Parameter: declaration})


def _to_storable_value(name: str, value: object) -> ParameterValue:
    """Convert `value` to built-in types that the store can load without the model's code."""
    if value is None or isinstance(value, bool | np.bool_):
        return None if value is None else bool(value)
    if isinstance(value, str | Integral):
        scalar = str.__str__(value) if isinstance(value, str) else int(value)
        try:
            validate_scalar(name, scalar)
        except ValueError as error:
            raise ParameterError(name, f"cannot be stored: {error}") from None
        return scalar
    if isinstance(value, Real):
        return validate_float(name, value)
    if isinstance(value, tuple | list):
        return tuple(_to_storable_value(name, item) for item in value)
    problem = "must be a number, a string, True, False, None or a tuple of these"
    raise ParameterError(name, f"{problem}, got {type(value).__name__}")


def _get_declaration(model: type, field: "dataclasses.Field[object]") -> Parameter:
    # A subclass that overrides only the default inherits the rest of the declaration.
    fields = (vars(base).get("__dataclass_fields__", {}).get(field.name) for base in model.mro())
    declarations = (
        each.metadata[Parameter] for each in fields if each and Parameter in each.metadata
    )
    # Parse the annotation as text, since a string annotation may contain undefined names.
    annotation = field.type.__name__ if isinstance(field.type, type) else str(field.type)
    type_names = set(re.findall(r"\w+", annotation)) - {"typing"}
    optional_names = type_names & {"None", "Optional"}
    kind = _TYPES_BY_NAME.get(" ".join(type_names - optional_names))
    optional = bool(optional_names) or field.default is None
    return dataclasses.replace(
        next(declarations, Parameter()), kind=kind, optional=optional, default=field.default
    )


@functools.lru_cache(maxsize=256)
def get_parameters(model: type) -> dict[str, Parameter]:
    """Return the declarations of the fields of the class `model`, in order.

    Raise `ParameterError` if instances with different parameter values could compare equal.
    """
    fields = [field for field in dataclasses.fields(model) if field.init]
    class_attributes = vars(
        next(base for base in model.mro() if "__dataclass_fields__" in vars(base))
    )
    all_compared = class_attributes["__dataclass_params__"].eq and all(
        field.compare for field in fields
    )
    lacks_decorator = "__dataclass_fields__" not in vars(model) and any(
        "ClassVar" not in str(kind) for kind in inspect.get_annotations(model).values()
    )
    if lacks_decorator or not all_compared:
        problem = "must be declared under @dataclass(frozen=True), with every field compared"
        raise ParameterError("model", f"{model.__name__} {problem}")
    return {field.name: _get_declaration(model, field) for field in fields}


def _convert_integral_floats(value: ParameterValue) -> ParameterValue:
    if isinstance(value, tuple):
        return tuple(map(_convert_integral_floats, value))
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e12:
        return int(value)
    return value


def format_label_value(value: ParameterValue, declaration: Parameter) -> str:
    """Format `value` for `Model.label`. A string is quoted if it could be read as another type."""
    if declaration.kind is None:  # The value was not converted, but 2 and 2.0 must give one label.
        value = _convert_integral_floats(value)
    is_unambiguous = isinstance(value, str) and re.fullmatch(
        r"(?!(None|True|False|inf)$)[^\W\d][\w+.-]*", value
    )
    return str(value) if is_unambiguous else repr(value)
