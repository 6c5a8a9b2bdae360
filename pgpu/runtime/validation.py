"""Validators for user-supplied values. Each returns its value in canonical form."""

import math
from collections.abc import Collection
from numbers import Real

import numpy as np

from pgpu.errors import ParameterError

MAX_SEED = MAX_REPLICATES = 2**63 - 1


def _validate_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ParameterError(name, f"must be a number, got {value!r}")
    return value.item() if isinstance(value, np.generic) else value  # type: ignore[return-value]


def validate_integer(name: str, value: object, low: int, high: int) -> int:
    """Return `value` as an int in [`low`, `high`]. An integral float such as 1e4 is accepted."""
    number = _validate_number(name, value)
    if not low <= number <= high or number != int(number):
        raise ParameterError(name, f"must be an integer from {low:,} to {high:,}, got {value}")
    return int(number)


def validate_float(
    name: str, value: object, low: float = -math.inf, high: float = math.inf
) -> float:
    """Return `value` as a float in [`low`, `high`], rounded to 12 digits so that 3 * 0.1 == 0.3."""
    if isinstance(value, np.float16 | np.float32):  # Use its shortest decimal representation.
        value = float(np.format_float_scientific(value))
    number = float(f"{float(_validate_number(name, value)):.12g}") + 0.0
    if not low <= number <= high:
        raise ParameterError(name, f"must be a number from {low:g} to {high:g}, got {value}")
    return number


def validate_choice(name: str, value: str, options: Collection[str]) -> str:
    """Return `value` if it is one of `options`."""
    if value not in options:
        raise ParameterError(name, f"must be one of {', '.join(options)}, got {value!r}")
    return value
