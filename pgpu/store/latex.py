"""Format a sweep's summary as a LaTeX `tabular` that needs no package."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping

from pgpu.errors import ParameterError
from pgpu.fitting.findings import has_power_law
from pgpu.runtime.rounding import round_to_error
from pgpu.runtime.validation import validate_choice
from pgpu.store.column_schema import ColumnSchema
from pgpu.store.frames import Row
from pgpu.store.points import Point

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATH_SYMBOLS = {
    **dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK_NAMES.split(), strict=True)),
    **{"∞": "infty", "±": "pm", "×": "times", "≤": "le", "≥": "ge", "ℓ": "ell"},
}
_ESCAPES = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # Braces prevent ligatures, and stop a row's first character from being an argument of \\.
    **{character: f"{{{character}}}" for character in "[*-`'"},
    **{character: f"${character}$" for character in "<>|"},
    **{character: f"$\\{name}$" for character, name in _MATH_SYMBOLS.items()},
    **{"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", '"': r'\texttt{"}'},
    **{"−": "$-$", "–": "{--}", "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}"},
}
# The accent command for each combining character.
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def _escape_character(character: str) -> str:
    if character in _ESCAPES or " " <= character <= "~":
        return _ESCAPES.get(character, character)
    decomposed = unicodedata.normalize("NFD", character)
    if decomposed[0].isascii() and decomposed[1:] in _ACCENTS:
        return f"\\{_ACCENTS[decomposed[1:]]}{{{decomposed[0]}}}"
    return " " if character.isspace() else f"(U+{ord(character):04X})"


def escape_latex(text: str) -> str:
    """Return ASCII LaTeX that prints `text`. A character with no command prints its code point."""
    return "".join(map(_escape_character, unicodedata.normalize("NFC", text)))


def _format_number(text: str) -> str:
    """Convert Python's formatting of a number to LaTeX's math mode."""
    text = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text)
    return text.replace(",", "{,}").replace("inf", r"\infty")


def _format_parameter(value: object) -> str:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return f"${_format_number(f'{value:,.12g}')}$" if is_number else escape_latex(str(value))


def _format_cell(row: Row, name: str) -> str:
    if name == "alpha":
        mean, error = (row["alpha"], row["alpha_error"]) if has_power_law(row) else (math.nan, 0)
    else:
        mean, error = row.get(f"{name}_mean", math.nan), row.get(f"{name}_se")
    if math.isnan(mean):
        return "--"
    exact = f"{mean:,.0f}" if 1000 <= abs(mean) < 1e9 else f"{mean:.4g}"
    numbers = round_to_error(mean, error) if error and math.isfinite(error) else [exact]
    text = r"{\sim}" * bool(row.get(f"{name}_sampled")) + r" \pm ".join(
        map(_format_number, numbers)
    )
    count = row.get(f"{name}_count", row["replicates"])
    return f"${text}$" + f" ({count})" * (count < row["replicates"])


def format_latex_table(
    schema: ColumnSchema, rows: Mapping[Point, Row], columns: str | Iterable[str] | None
) -> str:
    """Return a table of `columns` for the summary `rows`. See `Results.to_latex`."""
    labels = {"alpha": "α"} | {name: column.label for name, column in schema.columns.items()}
    if columns is None:
        columns = ["alpha", *(name for name, column in schema.columns.items() if column.heading)]
    requested = [columns] if isinstance(columns, str) else columns
    if not (names := [validate_choice("columns", name, labels) for name in requested]):
        raise ParameterError("columns", f"must name at least one of {', '.join(labels)}")
    keys: list[list[str]] = []  # The leading columns, each starting with its heading.
    if len({point.name for point in rows}) > 1:
        keys.append(["model", *(escape_latex(point.name) for point in rows)])
    for name in schema.parameter_names:
        points = [point for point in rows if name in point.parameters]
        if len({repr(point.parameters[name]) for point in points}) > 1:
            label = escape_latex(schema.get_parameter_label(points[0].name, name))
            keys.append([label, *(_format_parameter(p.parameters.get(name, "–")) for p in rows)])
    values = [
        [escape_latex(labels[name]), *(_format_cell(row, name) for row in rows.values())]
        for name in names
    ]
    header, *body = (" & ".join(cells) + r" \\" for cells in zip(*keys, *values, strict=True))
    begin = rf"\begin{{tabular}}{{{'l' * len(keys)}{'r' * len(values)}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])
