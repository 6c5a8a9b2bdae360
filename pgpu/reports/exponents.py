"""Format a point's power-law fit as table cells and sentences."""

from collections.abc import Collection

from pgpu.fitting.findings import (
    DRIFT_NOTE,
    FINDING_DESCRIPTIONS,
    FINDING_RULE_NOTE,
    PLAUSIBLE,
    TOO_FEW,
    describe_alpha_error,
    has_power_law,
)
from pgpu.reports.numbers import format_with_error
from pgpu.reports.page import Badge, Inline
from pgpu.store.frames import Row

FIT_HEADER = ("finding", "α", "drifting to", "xmin", "tail size", "KS distance")
_FINDING_TONES = {PLAUSIBLE: "good", TOO_FEW: "plain"}


def typeset_sentence(sentence: str) -> str:
    """Replace the ASCII notation that `sentence` uses for terminals with Unicode symbols."""
    return sentence.replace("alpha", "α").replace("^-", "^−")


def format_fit_cells(row: Row) -> list[Inline]:
    """Return the cells of `row` for the columns in `FIT_HEADER`."""
    if row["alpha"] is None:
        return [f"no fit: {row['fit_note']}", *"–––––"]
    badge = Badge(FINDING_DESCRIPTIONS[row["finding"]], _FINDING_TONES.get(row["finding"], "bad"))
    if not has_power_law(row):
        return [badge, *"–––––"]
    drift = (row["alpha_shifted"], row["alpha_shifted_error"]) if row["alpha_drifts"] else (None,)
    return [
        badge,
        format_with_error(row["alpha"], row["alpha_error"]),
        format_with_error(*drift),
        f"{row['xmin']:,}",
        f"{row['n_tail']:,}",
        f"{row['ks']:.4f}",
    ]


def format_fit_caption(rows: Collection[Row]) -> str:
    """Return the caption for a table of the fits in `rows`."""
    fixed = any(row["xmin_fixed"] for row in rows)
    xmin = "which this run fixed" if fixed else "chosen for the least KS distance"
    drifts = any(has_power_law(row) and row["alpha_drifts"] for row in rows)
    return typeset_sentence(
        f"α is fitted to each point's pooled degrees from xmin up, {xmin}, and is given only where "
        "a power law is plausible. "
        f"{describe_alpha_error(fixed)} "
        + f"Where a second value is given, {DRIFT_NOTE} " * drifts
        + FINDING_RULE_NOTE
    )


def describe_exponent(row: Row) -> str:
    """Return caption text giving the α, drift and finding in `row`."""
    if not has_power_law(row):
        return f"By maximum likelihood, {FINDING_DESCRIPTIONS[row['finding']]}"
    alpha = format_with_error(row["alpha"], row["alpha_error"])
    text = f"Maximum likelihood from degree {row['xmin']} gives the exponent {alpha}"
    if row["alpha_drifts"]:
        shifted = format_with_error(row["alpha_shifted"], row["alpha_shifted_error"])
        text += f", which still drifts towards {shifted} as that degree is raised"
    return f"{text}; {FINDING_DESCRIPTIONS[row['finding']]}"


def describe_finding(row: Row) -> list[str]:
    """Return a sentence on the finding in `row`, and a second one if α drifts."""
    if row["alpha"] is None:
        return [f"The degrees have no fit: {row['fit_note']}."]
    exponent = f", with the exponent α = {format_with_error(row['alpha'], row['alpha_error'])}"
    finding = FINDING_DESCRIPTIONS[row["finding"]] + exponent * has_power_law(row)
    lead = f"For the tail of the degrees, {finding}."
    if not (has_power_law(row) and row["alpha_drifts"]):
        return [lead]
    shifted = format_with_error(row["alpha_shifted"], row["alpha_shifted_error"])
    return [lead, f"α still drifts with xmin, where the tail starts, and is heading for {shifted}."]
