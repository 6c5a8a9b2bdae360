"""Round a measurement to the precision of its error."""

import math


def round_to_error(value: float, error: float) -> tuple[str, str]:
    """Round both to the first significant digit of `error`, or to two if those are below 25.

    An `error` of 10 or more keeps two significant digits.
    """
    if not 1e-6 <= error < math.inf:
        return f"{value:.2g}" if abs(value) < 1e-4 else f"{value:.7g}", f"{error:.1g}"
    digits = -math.floor(math.log10(error / (2.5 if error < 10 else 10)))
    value, error, decimals = round(value, digits), round(error, digits), max(digits, 0)
    return f"{value:z,.{decimals}f}", f"{error:,.{decimals}f}"
