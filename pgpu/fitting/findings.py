"""The findings about a degree distribution's tail: their stored values and descriptions."""

from collections.abc import Mapping

TOO_FEW, EXPONENTIAL, CUT_OFF, PLAUSIBLE = "too few", "exponential", "cut-off", "plausible"
SHORT_TAIL = "short tail"
FINDING_DESCRIPTIONS = {
    TOO_FEW: "too few distinct degrees to say",
    EXPONENTIAL: "an exponential is likelier",
    SHORT_TAIL: "the tail ends before a power law begins",
    CUT_OFF: "a cut-off is likelier",
    PLAUSIBLE: "a power law is plausible",
}
# The log-likelihood gain that a redundant parameter exceeds with probability 0.01: χ²₁(0.99) / 2.
SIGNIFICANT_LOG_RATIO = 3.32
# These notes are ASCII, since terminals also show them.
FINDING_RULE_NOTE = (
    "A power law, which may be shifted to (k + s)^-alpha, is plausible if its tail has 10 distinct "
    "degrees, it is clearly likelier than an exponential, a power law with an exponential cut-off "
    "is not clearly likelier than it, and 10 nodes reach degree 3s. Findings depend on the amount "
    "of data, so a change between neighbouring points is not a transition."
)
DRIFT_NOTE = (
    "alpha still changes as xmin is raised, so it is biased by more than its error. The shifted "
    "law, (k + s)^-alpha, estimates its limit, but can overshoot in small networks."
)
# The columns that a summary or an analysis gets from `Exponent.to_columns`.
FIT_COLUMNS = (
    *("alpha", "alpha_error", "alpha_sigma", "xmin", "xmin_fixed", "n_tail", "ks"),
    *("alpha_shifted", "alpha_shifted_error", "degree_shift", "xmin_shifted", "alpha_drifts"),
    *("finding", "power_law_fits", "fit_note"),
)
type FitColumns = dict[str, float | bool | str | None]


def has_power_law(row: Mapping[str, object]) -> bool:
    """Test whether the exponents in `row`, which has `FIT_COLUMNS`, may be printed or plotted."""
    return row["finding"] == PLAUSIBLE


def describe_alpha_error(xmin_fixed: bool) -> str:
    """Return a sentence that explains how `alpha_error` is computed."""
    method = "with xmin fixed" if xmin_fixed else "that chooses xmin for each resample"
    return f"Its error is from a bootstrap {method}."


def make_no_fit_columns(reason: str, xmin_fixed: bool) -> FitColumns:
    """Return the values of `FIT_COLUMNS` for degrees that cannot be fitted."""
    known: FitColumns = {"xmin_fixed": xmin_fixed, "finding": TOO_FEW, "fit_note": reason}
    return dict.fromkeys(FIT_COLUMNS) | known
