"""Format an analysis as text, for both the terminal and the report."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pgpu.analysis.analysis import Analysis
from pgpu.fitting.findings import FINDING_DESCRIPTIONS, has_power_law
from pgpu.measures.base import MeasureValues
from pgpu.reports.numbers import format_with_error

if TYPE_CHECKING:
    from pgpu.analysis.model_fit.goodness import MeasureComparison

COMPARISON_HEADER = ("measure", "observed", "model mean ± sd", "z", "percentile", "verdict")


def format_label(column: str) -> str:
    return column.replace("_", " ")


def _format_number(value: float | None, digits: int = 6, missing: str = "undefined") -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return missing if value is None or math.isnan(value) else f"{value:,.{digits}g}"


def _format_value(values: MeasureValues, column: str) -> str:
    value = values[column]
    text = value if isinstance(value, str) else _format_number(value)
    if not values.get(f"{column}_sampled"):
        return text
    error = values.get(f"{column}_error")
    return f"{text if error is None else format_with_error(value, error)} (sampled)"


def format_exponent_rows(values: MeasureValues) -> list[tuple[str, str]]:
    """Return rows for the finding on the degree tail, and for any power law and its drift."""
    if values["alpha"] is None:
        return [("power law", f"no fit: {values['fit_note']}")]
    rows = [("degrees", FINDING_DESCRIPTIONS[values["finding"]])]
    if not has_power_law(values):
        return rows
    xmin = f"xmin {values['xmin']}{', as given' * values['xmin_fixed']}"
    alpha = format_with_error(values["alpha"], values["alpha_error"])
    tail = f"tail of {values['n_tail']:,}, KS {values['ks']:.3g}"
    rows.append(("power law", f"α = {alpha} ({xmin}, {tail})"))
    if values["alpha_drifts"]:
        shifted = format_with_error(values["alpha_shifted"], values["alpha_shifted_error"])
        rows.append(("drift", f"α is still drifting with xmin; a shifted law gives {shifted}"))
    return rows


def format_measure_rows(analysis: Analysis) -> list[tuple[str, str]]:
    """Return a row for each measure with its value, or the reason why it is undefined."""
    values = analysis.measures
    rows: list[tuple[str, str]] = []
    unmeasured: dict[str, list[str]] = {}
    for measure, columns in analysis.columns.items():
        if reason := values.get(f"{measure}_note"):
            unmeasured.setdefault(reason, []).append(format_label(measure))
        else:
            rows += [
                (c.label or format_label(c.name), _format_value(values, c.name)) for c in columns
            ]
    rows += [
        ("not measured", f"{', '.join(names)}: {reason}") for reason, names in unmeasured.items()
    ]
    rows += [
        ("curve", f"{format_label(name)}: in the JSON and the report") for name in analysis.curves
    ]
    return [*rows, *format_exponent_rows(values)]


def describe_comparison(analysis: Analysis) -> list[str]:
    """Return sentences on whether the model fits and at which χ, or why there is no comparison."""
    if (comparison := analysis.comparison) is None:
        note = analysis.comparison_note
        return [f"No comparison with planar growth: {note}."] if note else []
    model, (low, high) = comparison.model, comparison.interval
    lines = [
        f"Proper crossings alone give χ = {comparison.chi:g} (95% interval {low:g} to {high:g}).",
        f"Compared with {comparison.replicates:,} networks of planar growth: "
        f"{model.nodes:,} nodes, m = {model.m:g}, χ = {model.chi:g}.",
    ]
    if (
        comparison.chi == 1
        and comparison.measure_comparisons["crossings_per_edge"].verdict == "above"
    ):
        lines[0] = "The network has more crossings per edge than any χ gives; χ = 1 comes nearest."
    if comparison.reduced:
        lines.append(
            f"That is fewer than the network's {analysis.network.nodes:,} nodes, so measures that "
            "depend on size are not comparable."
        )
    if comparison.misfits:
        names = ", ".join(map(format_label, comparison.misfits))
        return [f"The model does not fit. Outside its 99% range: {names}.", *lines]
    return ["The model fits: each measure compared lies within its 99% range.", *lines]


def format_comparison_rows(comparisons: Mapping[str, "MeasureComparison"]) -> list[tuple[str, ...]]:
    """Return one row per measure, with the columns of `COMPARISON_HEADER`."""
    return [
        (
            format_label(name),
            _format_number(result.observed, 4).replace("-", "−"),
            format_with_error(result.mean, result.sd),
            "–" if math.isnan(result.z) else f"{result.z:+z,.1f}".replace("-", "−"),
            _format_number(result.percentile, 3, "–"),
            result.verdict,
        )
        for name, result in comparisons.items()
    ]
