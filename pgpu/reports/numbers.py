"""Format parameter values and measurements for display."""

import math

from pgpu.models.parameters import ParameterValue
from pgpu.runtime.rounding import round_to_error


def format_value(value: ParameterValue) -> str:
    """Format the parameter `value`, to 12 significant digits if it is a number."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return f"{value:,.12g}".replace("inf", "∞").replace("-", "−")


def format_with_error(value: float | None, error: float | None = None) -> str:
    """Format `value ± error` using `round_to_error`. A missing `value` gives a dash."""
    if value is None or math.isnan(value):
        return "–"
    if not error or not math.isfinite(error):
        text = f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
    else:
        text = " ± ".join(round_to_error(value, error))
    return text.replace("-", "−")
