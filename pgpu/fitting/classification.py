"""Classify a tail as one of five findings, which say whether its exponent is meaningful.

Comparing with a plain power law gives errors in both directions. Many true power-law tails, such as
those of preferential attachment, are curved for decades on a log-log plot, so that an exponential
fits better. Conversely, the xmin scan can pick a tail so short that an exponential looks straight.
The shifted law, (k + s)^−α, avoids both: it has a power-law tail, follows the curvature, and tends
to an exponential as s grows. The alternatives are therefore compared with it, on the longest tail
that some law fits. A body that no law fits is excluded from the comparison.

The shifted law's slope on a log-log plot is α·k / (k + s), so it is a power law only for k ≫ s. If
the data end before that, they show only its curved part, which many lighter tails resemble.
"""

from pgpu.fitting.exponential_tails import compute_cutoff_ks_distance, fit_cutoff, fit_exponential
from pgpu.fitting.findings import (
    CUT_OFF,
    EXPONENTIAL,
    PLAUSIBLE,
    SHORT_TAIL,
    SIGNIFICANT_LOG_RATIO,
    TOO_FEW,
)
from pgpu.fitting.power_law import PowerLawFit, ShiftedFit, fit_shifted, fit_value_counts
from pgpu.fitting.value_counts import ValueCounts

MIN_DISTINCT_VALUES = 10
# A shifted law needs this many values from this multiple of s up, where its slope is ¾ of α.
MIN_ASYMPTOTIC_COUNT, ONSET_FACTOR = 10, 3


def _choose_comparison_xmin(
    value_counts: ValueCounts, fit: PowerLawFit, shifted: ShiftedFit
) -> int:
    """Return the lower xmin of the two fits, or a lower one where a cut-off has a smaller KS."""
    start, min_distance = min(fit.xmin, shifted.xmin), min(fit.ks, shifted.ks)
    previous_xmin = 0
    for xmin in map(int, value_counts.values[value_counts.values < start]):
        if xmin >= 1.4 * previous_xmin:
            tail, previous_xmin = value_counts.select_tail(xmin), xmin
            cutoff = fit_cutoff(tail, fit_value_counts(tail, xmin))
            if compute_cutoff_ks_distance(tail, xmin, cutoff) < min_distance:
                return xmin
    return start


def classify_tail(
    value_counts: ValueCounts, fit: PowerLawFit, shifted: ShiftedFit | None, xmin_fixed: bool
) -> str:
    """Return the finding for `value_counts`, given its plain and shifted fits."""
    if shifted is None or len(value_counts.values) < MIN_DISTINCT_VALUES:
        return TOO_FEW
    xmin = fit.xmin if xmin_fixed else _choose_comparison_xmin(value_counts, fit, shifted)
    values, counts = tail = value_counts.select_tail(xmin)
    fit = fit if fit.xmin == xmin else fit_value_counts(tail, xmin)
    shifted = shifted if shifted.xmin == xmin else fit_shifted(tail, xmin) or shifted
    plain = counts @ fit.compute_log_likelihoods(values)
    power_law = max(plain, counts @ shifted.compute_log_likelihoods(values))
    exponential = counts @ fit_exponential(tail, xmin).log_likelihoods
    if power_law < exponential + SIGNIFICANT_LOG_RATIO:
        return EXPONENTIAL if exponential > plain else TOO_FEW
    if len(values) < MIN_DISTINCT_VALUES:
        return TOO_FEW
    cutoff = counts @ fit_cutoff(tail, fit).log_likelihoods
    if cutoff > power_law + SIGNIFICANT_LOG_RATIO:
        return CUT_OFF
    is_short = counts[values >= ONSET_FACTOR * shifted.shift].sum() < MIN_ASYMPTOTIC_COUNT
    return SHORT_TAIL if is_short and power_law > plain + SIGNIFICANT_LOG_RATIO else PLAUSIBLE
